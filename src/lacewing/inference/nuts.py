"""One transition of the no-U-turn sampler, with multinomial sampling (Betancourt 2017).

The tree is built leaf by leaf. After leaf n, one subtree is completed for each trailing 1 bit of n. The first leaf of
a pending subtree has its momentum in the row numbered by its count of 1 bits, and the last in the next group of rows,
by its count of trailing ones. So no momentum is copied while a subtree grows.
"""

from typing import NamedTuple

from lacewing.compiler.intrinsics import Rng, Vector, exp, is_finite
from lacewing.compiler.kernels import kernel
from lacewing.inference.leapfrog import (
    BEFORE_STEP,
    CALM_RANGE,
    CANDIDATES,
    DIVERGED,
    DIVERGENT_ERROR,
    ENDS,
    FIRST,
    HIT_WALL,
    IRREVERSIBLE,
    MOVED,
    OVERFLOWED,
    SCRATCH,
    TOTAL,
    Density,
    Tree,
    copy_point,
    leapfrog,
    split_step,
)
from lacewing.target.metric import Metric

DEEPEST = 20


class Trajectory(NamedTuple):
    log_density: float
    energy: float
    depth: int
    steps: int
    acceptance: float
    outcome: int  # of the last leapfrog step
    at_max_depth: bool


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
def transition(
    density: Density,
    metric: Metric,
    tree: Tree,
    rng: Rng,
    dimension: int,
    log_density: float,
    step: float,
    depths: tuple[int, int],
    may_split: bool,
) -> Trajectory:
    """Move the point in row CANDIDATES of the tree, whose log density is given.

    A split step counts as not accepted, so that the step size adapts to need few of them. `depths` are a least and a
    greatest. A tree that turns below the least depth goes on to that depth, and ends there.
    """
    momenta, (least_depth, max_depth) = tree.momenta, depths
    last_rows = FIRST + (len(momenta) - FIRST) // 3
    sum_rows = last_rows + (len(momenta) - FIRST) // 3
    kinetic = 0.0
    for i in range(dimension):
        momentum = rng.standard_normal()
        momenta[ENDS, i] = momenta[ENDS + 1, i] = momenta[TOTAL, i] = momentum
        kinetic += 0.5 * momentum * momentum
    for end in range(2):
        copy_point(tree, CANDIDATES, end)
    energy = initial_energy = kinetic - log_density
    chosen = depth = steps = 0
    weight, accepted, attempted = 1.0, 0.0, 0
    leaves, outcome, turned, has_turned = 1, MOVED, False, False
    left_energy = right_energy = energy

    while depth < max_depth and not turned:
        end = int(rng.random() < 0.5)
        row = ENDS + end
        summed, end_energy = 0, right_energy if end else left_energy
        signed_step = step if end else -step
        subtree_weight = candidate_density = candidate_energy = 0.0
        for leaf in range(leaves):
            ones, completed = _count_ones(leaf)
            source, row = row, last_rows + completed if completed else FIRST + ones
            copy_point(tree, end, BEFORE_STEP)
            new_density, new_energy = leapfrog(density, metric, tree, end, source, row, signed_step)
            steps += 1
            attempted += 1
            is_split = may_split and not abs(new_energy - end_energy) <= CALM_RANGE
            if is_split:
                outcome, new_density, new_energy, gradients = split_step(
                    density, metric, tree, end, source, row, signed_step, end_energy
                )
                steps += gradients
            end_energy, error = new_energy, new_energy - initial_energy
            if outcome == MOVED and not (error < DIVERGENT_ERROR and is_finite(error)):
                outcome = DIVERGED
            if outcome != MOVED:
                turned = True
                break
            leaf_weight = exp(min(-error, 600.0))
            accepted += 0.0 if is_split else min(leaf_weight, 1.0)
            subtree_weight += leaf_weight
            if rng.random() * subtree_weight <= leaf_weight:
                copy_point(tree, end, CANDIDATES + 1 - chosen)
                candidate_density, candidate_energy = new_density, new_energy

            summed = first = row
            for level in range(completed):
                left_first = FIRST + ones - level - 1
                left = (
                    (left_first, last_rows + level, sum_rows + level) if level else (left_first, left_first, left_first)
                )
                joined = sum_rows + completed if level + 1 == completed else SCRATCH + level % 2
                has_turned = _merge_turns(momenta, left, (first, row, summed), joined) or has_turned
                first, summed = left_first, joined
            turned = has_turned and depth >= least_depth
            if turned:
                break
        if turned:
            break

        left_energy, right_energy = (left_energy, end_energy) if end else (end_energy, right_energy)
        # Favouring the new half moves the draw further, and keeps the target (biased progressive sampling).
        if rng.random() * weight < subtree_weight:
            chosen, log_density, energy = 1 - chosen, candidate_density, candidate_energy
        weight += subtree_weight
        old = (ENDS + 1 - end, ENDS + end, TOTAL + depth % 2)
        has_turned = _merge_turns(momenta, old, (FIRST, row, summed), TOTAL + (depth + 1) % 2) or has_turned
        turned = has_turned and depth + 1 >= least_depth
        momenta[ENDS + end] = momenta[row]
        depth += 1
        leaves *= 2

    if chosen:
        copy_point(tree, CANDIDATES + 1, CANDIDATES)
    # Any trajectory may run into a wall, so that speaks against the step size only if it happens at once.
    is_blocked = (outcome == HIT_WALL) + (outcome == OVERFLOWED)
    acceptance = accepted / max(attempted - is_blocked, 1) if outcome != IRREVERSIBLE else 0.0
    return Trajectory(log_density, energy, depth, steps, acceptance, outcome, not turned)
