"""The integrator: a leapfrog step, which is split into finer ones where it would change the energy too much.

One step size then serves both the bulk of a posterior and a funnel or tail of high curvature, which a chain would
otherwise seldom enter and slowly leave. A split step counts only if the way back would be split alike, which keeps
the target exact (Bou-Rabee, Carpenter, Kleppe and Liu 2025, the within-orbit adaptive leapfrog).

Momenta and forces are in the metric's standard coordinates, so the kinetic energy is half a sum of squares.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.compiler.intrinsics import Vector, is_finite
from lacewing.compiler.kernels import kernel
from lacewing.compiler.rounding import best_under_any_rounding
from lacewing.target.metric import Metric

Density = Callable[..., float]

CALM_RANGE = 3.0  # of the energy, within one step
DIVERGENT_ERROR = 1000.0
FINEST_SPLIT = 32
SPLIT_THAT_FINDS_WALL = 4  # a coarser step may leave the support only by overshooting

MOVED, IRREVERSIBLE, HIT_WALL, DIVERGED, OVERFLOWED = range(5)

# Rows of `Tree.positions` and `Tree.forces`, after the trajectory's two ends.
CANDIDATES, BEFORE_STEP, PROBE = 2, 4, 5
# Rows of `Tree.momenta`. From FIRST on there are three groups, each with a row for each depth.
ENDS, TOTAL, SCRATCH, FIRST = 0, 2, 4, 6


class Tree(NamedTuple):
    positions: Floats
    forces: Floats
    momenta: Floats
    work: Floats

    @staticmethod
    def allocate(width: int, max_depth: int) -> "Tree":
        positions, forces = np.zeros((2, PROBE + 1, width))
        return Tree(positions, forces, np.zeros((FIRST + 3 * (max_depth + 1), width)), np.zeros(width))


class Step(NamedTuple):
    outcome: int
    log_density: float
    energy: float
    gradients: int


@kernel(checked=False)
def copy_point(tree: Tree, source: int, row: int) -> None:
    for i in range(len(tree.work)):
        tree.positions[row, i] = tree.positions[source, i]
        tree.forces[row, i] = tree.forces[source, i]


@kernel(checked=False)
def measure_force(density: Density, metric: Metric, position: Vector, force: Vector, work: Vector) -> float:
    for i in range(len(work)):
        work[i] = 0.0
    log_density = density(position, work)
    metric.apply_transpose(work, force)
    return log_density


@kernel(checked=False)
def leapfrog(
    density: Density, metric: Metric, tree: Tree, point: int, source: int, row: int, step: float
) -> tuple[float, float]:
    """Advance a point, taking the momentum from one row to another. Gives the log density and the energy."""
    position, force, work = tree.positions[point], tree.forces[point], tree.work
    before, after = tree.momenta[source], tree.momenta[row]
    for i in range(len(work)):
        work[i] = after[i] = before[i] + 0.5 * step * force[i]
    metric.apply(work, step, position)
    log_density = measure_force(density, metric, position, force, work)
    kinetic = 0.0
    for i in range(len(work)):
        momentum = after[i] + 0.5 * step * force[i]
        after[i] = momentum
        kinetic += momentum * momentum
    return log_density, 0.5 * kinetic - log_density


@kernel(checked=False)
def split_step(
    density: Density, metric: Metric, tree: Tree, end: int, source: int, row: int, step: float, energy: float
) -> Step:
    """Take a step again from BEFORE_STEP, in the fewest parts that keep the energy calm. Then try the way back.

    A calm path that ends in no density has met a wall of the support, unless it is only the arithmetic that ends there.
    """
    parts, forward, outcome, gradients = 2, True, MOVED, 0
    log_density = 0.0
    while parts > 0 and outcome == MOVED:
        point, momentum = (end, row) if forward else (PROBE, SCRATCH)
        copy_point(tree, BEFORE_STEP if forward else end, point)
        tree.momenta[momentum] = tree.momenta[source if forward else row]
        # The finest split is taken even where it is not calm, or a jump in the density could never be crossed.
        allowed = DIVERGENT_ERROR if parts == FINEST_SPLIT else CALM_RANGE
        low = high = reached = energy
        reached_density, taken = 0.0, 0
        while taken < parts and high - low <= allowed and is_finite(reached):
            part = (step if forward else -step) / parts
            reached_density, reached = leapfrog(density, metric, tree, point, momentum, momentum, part)
            low, high = (min(low, reached), max(high, reached)) if is_finite(reached) else (low, high)
            taken += 1
        gradients += taken
        is_calm = is_finite(reached) and high - low <= allowed
        is_cut_off = not is_finite(reached) and high - low <= CALM_RANGE and parts >= SPLIT_THAT_FINDS_WALL
        beyond = lambda: density(tree.positions[point], tree.work)  # noqa: B023, E731
        at_wall = is_cut_off and not is_finite(best_under_any_rounding(beyond))
        if not forward:
            outcome, parts = IRREVERSIBLE if is_calm or at_wall else MOVED, parts // 2
        elif is_calm:
            log_density, energy, forward, parts = reached_density, reached, False, parts // 2
        else:
            failure = OVERFLOWED if is_cut_off else DIVERGED
            outcome, parts = HIT_WALL if at_wall else failure if parts == FINEST_SPLIT else MOVED, 2 * parts
    return Step(outcome, log_density, energy, gradients)
