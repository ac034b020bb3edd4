"""How much work goes into a draw, from how far the last window of warm-up moved in each of its own.

No choice here bears on the posterior, and none reads the clock.
"""

from typing import NamedTuple

import numpy as np

from lacewing.common.arrays import Floats, Ints
from lacewing.inference.chain import DEPTH, STEPS
from lacewing.inference.first_check import FIRST_DRAWS, is_costly
from lacewing.inference.metric import leapfrog_cost
from lacewing.target.target import Target

BEARABLE_SLOWNESS, MOST_DOUBLINGS = 5.0, 2
ALWAYS_HALVED, TOO_SLOW_TO_HALVE, SLOW = 0.05, 0.55, 0.35  # lag-1 correlations of the slowest coordinate
MOST_HALVED = {0: 0.0, 1: 0.0, 2: 0.5}  # by depth, since single steps alone walk at random
SET_UP_COST = 3e9  # about what a model takes to compile and to warm up, in the units of `Compiled.costs`
MOST_REPEATS = 12
STRETCH = 0.7  # a slow coordinate has several time scales, so its correlation falls more slowly than a power
USUAL_CHAINS = 4


class Pace(NamedTuple):
    least_depth: int = 0  # a tree that turns sooner goes on to this depth
    half_depth: int = 0
    halved: float = 0.0  # the share of trees that end at that depth
    repeats: int = 0  # further transitions in each draw
    repeated: int = 0  # draws that have them. A longer run has enough draws without, and would only wait longer.


@np.errstate(all="ignore")
def lag_correlations(positions: Floats) -> Floats:
    """Of each coordinate with its value one draw before, about the mean of all chains."""
    squared_jumps = np.mean(np.diff(positions, axis=1) ** 2, axis=(0, 1))
    return np.nan_to_num(1 - 0.5 * squared_jumps / positions.var(axis=(0, 1)), nan=-1.0, neginf=-1.0)


def is_worth_flows(target: Target, positions: Floats) -> bool:
    """They take two more windows of warm-up."""
    return bool(lag_correlations(positions).max(initial=-1) > (TOO_SLOW_TO_HALVE if is_costly(target) else SLOW))


def slow_coordinates(positions: Floats) -> Ints:
    """The slowest first."""
    correlations = lag_correlations(positions)
    return np.argsort(-correlations, kind="stable")[: np.count_nonzero(correlations > 0.7 * SLOW)]


@np.errstate(all="ignore")
def choose_pace(target: Target, stats: Floats, positions: Floats) -> Pace:
    correlation, depth = lag_correlations(positions).max(initial=-1), int(np.median(stats[..., DEPTH]))
    if target.has_slow_directions:
        # Trees turn with the many quick coordinates, while a slow one walks at random. A longer one takes it further.
        doublings = np.ceil(np.log2(2 / max(1 - correlation, 1e-9) / BEARABLE_SLOWNESS) / 2)
        return Pace(least_depth=int(depth + min(doublings, MOST_DOUBLINGS)) if doublings > 0 else 0)
    if is_costly(target):
        # A tree that turns in a normal posterior ends near its start's mirror image, which leaves squares as they were.
        # One of half the length does better, but for slow coordinates.
        share = np.clip((TOO_SLOW_TO_HALVE - correlation) / (TOO_SLOW_TO_HALVE - ALWAYS_HALVED), 0, 1)
        return Pace(half_depth=depth - 1, halved=min(float(share), MOST_HALVED.get(depth, 1.0)))
    if target.transitions or not correlation > SLOW:
        return Pace()
    cost = leapfrog_cost(target.compiled.costs["density"], target.dimension) * stats[..., STEPS].mean()
    return Pace(repeats=_best_count(correlation, cost * USUAL_CHAINS * FIRST_DRAWS) - 1, repeated=2 * FIRST_DRAWS)


def _best_count(correlation: float, cost: float) -> int:
    """Of transitions in a draw, for the most effective draws in the whole wait. `cost` is of one in every draw."""
    counts = np.arange(1, MOST_REPEATS + 1)
    left = correlation ** (counts**STRETCH)
    rates = (1 - left) / (1 + left) / (SET_UP_COST + cost * counts)
    return int(counts[np.argmax(rates >= 0.9 * rates.max())])
