"""One transition of the no-U-turn sampler, with multinomial sampling (Betancourt 2017).

Momenta and forces are in the metric's standard coordinates, so the kinetic energy is half a sum of squares.
The tree is built leaf by leaf. After leaf n, one subtree is completed for each trailing 1 bit of n.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lacewing.compiler.intrinsics import Rng, Vector, exp, is_finite
from lacewing.compiler.kernels import kernel
from lacewing.inference.metric import Floats, Metric, stretch

DEEPEST = 20
DIVERGENT_ERROR = 1000.0
CALM_ERROR = 20.0  # leaving the support with less energy error than this is hitting a wall, not diverging

# Rows of `Tree.momenta`. The first leaf of a pending subtree is in the row numbered by its count of 1 bits, and
# the last in LAST plus its count of trailing ones, so no momentum is copied while a subtree grows.
ENDS, TOTAL, SCRATCH, FIRST = 0, 2, 4, 6
# Rows of `Tree.positions` and `Tree.forces`, after the two ends.
CANDIDATES = 2


class Tree(NamedTuple):
    positions: Floats
    forces: Floats
    momenta: Floats
    work: Floats

    @staticmethod
    def allocate(width: int, max_depth: int) -> "Tree":
        momenta = np.zeros((FIRST + 3 * (max_depth + 1), width))
        return Tree(np.zeros((4, width)), np.zeros((4, width)), momenta, np.zeros(width))


class Transition(NamedTuple):
    log_density: float
    energy: float
    depth: int
    steps: int
    acceptance: float
    diverged: bool
    hit_wall: bool
    at_max_depth: bool


@kernel(checked=False)
def measure_force(
    density: Callable[..., float], metric: Metric, position: Vector, force: Vector, work: Vector
) -> float:
    for i in range(len(work)):
        work[i] = 0.0
    log_density = density(position, work)
    for i in range(len(work)):
        force[i] = work[i] * metric.scales[i]
    stretch(metric, force)
    return log_density


@kernel(checked=False)
def _leapfrog(
    density: Callable[..., float], metric: Metric, tree: Tree, end: int, source: int, row: int, step: float
) -> tuple[float, float]:
    """Advance one end, taking the momentum from one row to another. Gives the log density and kinetic energy."""
    position, force, work = tree.positions[end], tree.forces[end], tree.work
    before, after = tree.momenta[source], tree.momenta[row]
    for i in range(len(work)):
        work[i] = after[i] = before[i] + 0.5 * step * force[i]
    stretch(metric, work)
    for i in range(len(work)):
        position[i] += step * metric.scales[i] * work[i]
    log_density = measure_force(density, metric, position, force, work)
    kinetic = 0.0
    for i in range(len(work)):
        momentum = after[i] + 0.5 * step * force[i]
        after[i] = momentum
        kinetic += momentum * momentum
    return log_density, 0.5 * kinetic


@kernel(checked=False)
def _merge_turns(momenta: Vector, left: tuple[int, int, int], right: tuple[int, int, int], joined: int) -> bool:
    """Join two stretches, each given by the rows of its first, last and summed momenta.

    The whole is tested for a U-turn, and so is each part with the nearest point of the other.
    """
    whole_first = whole_last = left_first = left_last = right_first = right_last = 0.0
    for i in range(momenta.shape[1]):
        a, b, left_sum = momenta[left[0], i], momenta[left[1], i], momenta[left[2], i]
        c, d, right_sum = momenta[right[0], i], momenta[right[1], i], momenta[right[2], i]
        momenta[joined, i] = left_sum + right_sum
        whole_first += a * (left_sum + right_sum)
        whole_last += d * (left_sum + right_sum)
        left_first += a * (left_sum + c)
        left_last += c * (left_sum + c)
        right_first += b * (right_sum + b)
        right_last += d * (right_sum + b)
    return min(whole_first, whole_last, left_first, left_last, right_first, right_last) <= 0


@kernel(checked=False)
def _count_ones(n: int) -> tuple[int, int]:
    """All the 1 bits, and the trailing ones."""
    ones = trailing = 0
    unbroken = True
    while n > 0:
        half = n // 2
        unbroken = unbroken and n != 2 * half
        ones += n - 2 * half
        trailing += int(unbroken)
        n = half
    return ones, trailing


@kernel(checked=False)
def _copy_point(tree: Tree, source: int, row: int) -> None:
    for i in range(len(tree.work)):
        tree.positions[row, i] = tree.positions[source, i]
        tree.forces[row, i] = tree.forces[source, i]


@kernel(checked=False)
def transition(
    density: Callable[..., float],
    metric: Metric,
    tree: Tree,
    rng: Rng,
    dimension: int,
    log_density: float,
    step: float,
    max_depth: int,
) -> Transition:
    """Move the point in row CANDIDATES of the tree, whose log density is given."""
    momenta = tree.momenta
    last_rows = FIRST + (len(momenta) - FIRST) // 3
    sum_rows = last_rows + (len(momenta) - FIRST) // 3
    kinetic = 0.0
    for i in range(dimension):
        momentum = rng.standard_normal()
        momenta[ENDS, i] = momenta[ENDS + 1, i] = momenta[TOTAL, i] = momentum
        kinetic += 0.5 * momentum * momentum
    for end in range(2):
        _copy_point(tree, CANDIDATES, end)
    energy = initial_energy = kinetic - log_density
    chosen = depth = steps = 0
    weight, accepted, error = 1.0, 0.0, 0.0
    leaves = 1
    diverged = hit_wall = turned = False

    while depth < max_depth and not turned:
        end = int(rng.random() < 0.5)
        row = ENDS + end
        summed = 0
        subtree_weight = candidate_density = candidate_energy = 0.0
        for leaf in range(leaves):
            ones, completed = _count_ones(leaf)
            source, row = row, last_rows + completed if completed else FIRST + ones
            new_density, kinetic = _leapfrog(density, metric, tree, end, source, row, step if end else -step)
            steps += 1
            hit_wall = not is_finite(new_density) and abs(error) < CALM_ERROR
            error = kinetic - new_density - initial_energy
            if not (error < DIVERGENT_ERROR and is_finite(error)):
                diverged, turned = not hit_wall, True
                break
            leaf_weight = exp(min(-error, 600.0))
            accepted += min(leaf_weight, 1.0)
            subtree_weight += leaf_weight
            if rng.random() * subtree_weight <= leaf_weight:
                _copy_point(tree, end, CANDIDATES + 1 - chosen)
                candidate_density, candidate_energy = new_density, initial_energy + error

            summed = first = row
            for level in range(completed):
                left_first = FIRST + ones - level - 1
                left = (
                    (left_first, last_rows + level, sum_rows + level) if level else (left_first, left_first, left_first)
                )
                joined = sum_rows + completed if level + 1 == completed else SCRATCH + level % 2
                turned = _merge_turns(momenta, left, (first, row, summed), joined) or turned
                first, summed = left_first, joined
            if turned:
                break
        if turned:
            break

        # Favouring the new half over the old moves the draw further, and keeps the target (biased progressive sampling).
        if rng.random() * weight < subtree_weight:
            chosen, log_density, energy = 1 - chosen, candidate_density, candidate_energy
        weight += subtree_weight
        old = (ENDS + 1 - end, ENDS + end, TOTAL + depth % 2)
        turned = _merge_turns(momenta, old, (FIRST, row, summed), TOTAL + (depth + 1) % 2)
        momenta[ENDS + end] = momenta[row]
        depth += 1
        leaves *= 2

    if chosen:
        _copy_point(tree, CANDIDATES + 1, CANDIDATES)
    acceptance = accepted / steps if steps else math.nan
    return Transition(log_density, energy, depth, steps, acceptance, diverged, hit_wall, not turned)
