"""Pathfinder (Zhang, Carpenter, Gelman and Vehtari 2022): the best of the normals that L-BFGS implies on its way."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from lacewing.analysis.approximation.climbing import LogDensity, Point, Rules, bfgs_update, quasi_newton
from lacewing.analysis.approximation.normals import Normal
from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError

MOST_CURVATURE = 1e12


def find_paths(
    density: LogDensity, starts: Iterable[Point], rules: Rules, trial_draws: int, rng: np.random.Generator
) -> dict[int, Normal]:
    """By the number of its start, the normal with the highest evidence lower bound on each path that has any."""
    found = {}
    for number, start in enumerate(starts):
        highest = (-np.inf, -np.inf)
        for normal in _along_path(density, start, rules):
            positions = normal.draw(trial_draws, rng)
            with np.errstate(all="ignore"):
                ratios = density.values(positions) - normal.log_density(positions)
            # Where the support has walls, every normal may have draws beyond them, and so a bound of -inf.
            is_inside = np.isfinite(ratios)
            if is_inside.any() and (score := (is_inside.mean() > 0.5, ratios[is_inside].mean())) > highest:
                highest, found[number] = score, normal
    if not found:
        raise LacewingError("no path led to a normal approximation", mend="Sample the posterior instead.")
    return found


def _along_path(density: LogDensity, before: Point, rules: Rules) -> Iterator[Normal]:
    variances, pairs = np.ones(len(before.position)), deque[tuple[Floats, Floats]](maxlen=rules.history_size)
    for point, _ in quasi_newton(density, before, rules):
        step, fall, before = point.position - before.position, before.gradient - point.gradient, point
        with np.errstate(all="ignore"):
            if (bend := step @ fall) > 0 and fall @ fall < MOST_CURVATURE * bend:
                # Gilbert and Lemaréchal's diagonal update.
                ratio, scaled = (fall * variances) @ fall / bend, step / variances
                updated = 1 / (ratio / variances + fall**2 / bend - ratio * scaled**2 / (step @ scaled))
                variances = np.where(np.isfinite(updated) & (updated > 0), updated, variances)
                pairs.append((step, fall))
            normal = _implied(point, np.sqrt(variances), pairs)
        if normal is not None:
            yield normal


def _implied(point: Point, scales: Floats, pairs: Sequence[tuple[Floats, Floats]]) -> Normal | None:
    """On these scales the covariance differs from the identity only within the span of the pairs."""
    vectors = np.reshape([(step / scales, fall * scales) for step, fall in pairs], (2 * len(pairs), len(scales)))
    basis, within = np.linalg.qr(vectors.T)
    covariance = np.eye(len(within))
    for step, fall in within.T.reshape(len(pairs), 2, len(within)):
        covariance = bfgs_update(covariance, step, fall)
    if not np.isfinite(covariance).all():
        return None
    sizes, directions = np.linalg.eigh(covariance)
    directions, pull = basis @ directions, scales * point.gradient
    mean = point.position + scales * (pull + directions @ ((sizes - 1) * (pull @ directions)))
    return Normal(mean, scales, directions, np.sqrt(sizes)) if (sizes > 0).all() else None
