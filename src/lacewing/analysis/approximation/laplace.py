"""Laplace's approximation: a normal with the curvature of the density at its mode."""

from collections import deque
from collections.abc import Iterable

from lacewing.analysis.approximation.climbing import (
    LogDensity,
    Point,
    Rules,
    newton,
    quasi_newton,
    scaled_eigenvalues,
)
from lacewing.analysis.approximation.normals import Normal
from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError

MOST_COORDINATES = 5000
LEAST_CURVATURE = 1e-12  # of a direction, where each coordinate has 1
NEWTON_STEPS = 20
SAME_MODE = 0.1  # in the log density of the approximation
NEGLIGIBLE_LOG_MASS = 15.0


def curvature_at(density: LogDensity, mode: Floats) -> Floats:
    _verify_size(len(mode))
    return density.curvature(mode)


def normal_at(mode: Floats, curvature: Floats) -> Normal:
    scales, sizes, directions = scaled_eigenvalues(curvature)
    if not (sizes > LEAST_CURVATURE).all():
        raise LacewingError(
            "the density does not fall away on every side of its mode, so it has no Laplace approximation",
            mend="A hierarchical model often has no mode. Sample the posterior instead.",
        )
    return Normal(mode, scales, directions, sizes**-0.5)


def at_modes(density: LogDensity, starts: Iterable[Point]) -> list[Normal]:
    """An approximation at each mode that the starts lead to, unless its mass is negligible."""
    found: list[tuple[float, Normal]] = []
    faults = []
    for start in starts:
        _verify_size(len(start.position))
        ((point, _),) = deque(quasi_newton(density, start, Rules(history_size=20)), 1)
        if any(normal.log_peak - normal.log_density(point.position) < SAME_MODE for _, normal in found):
            continue
        ((point, _),) = deque(newton(density, point, NEWTON_STEPS), 1)
        try:
            normal = normal_at(point.position, density.curvature(point.position))
            found.append((point.value - normal.log_peak, normal))
        except LacewingError as error:
            faults.append(error)
    if not found:
        raise faults[0]
    greatest = max(mass for mass, _ in found)
    return [normal for mass, normal in found if mass > greatest - NEGLIGIBLE_LOG_MASS]


def _verify_size(dimension: int) -> None:
    if dimension > MOST_COORDINATES:
        cause = f"there are {dimension:,} parameters, and the limit for a Laplace approximation is {MOST_COORDINATES:,}"
        raise LacewingError(cause, mend="Use pathfinder.")
