"""Updates of several unknowns at once, for where none of them can move alone.

`change(k, x)` sets unknown k and gives the log density of its blanket without the terms that are impossible. Those
differences add up to the change in the whole, even by way of impossible states. `is_possible(k)` then tests the end.
"""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

from lacewing.compiler.intrinsics import Rng, Vector, exp, floor, is_finite
from lacewing.compiler.kernels import kernel

LOG_LONGEST_TRANSFER = 4.0


class Unknowns(NamedTuple):
    value: Callable[[int], float]
    change: Callable[[int, float], float]
    is_possible: Callable[[int], bool]
    note_freedom: Callable[[int], None]  # that it could have had another value
    lower: Vector
    upper: Vector


@kernel(checked=False)
def _rise(unknowns: Unknowns, k: int, x: float) -> float:
    before = unknowns.change(k, unknowns.value(k))
    return unknowns.change(k, x) - before


@kernel(checked=False)
def _settle(rng: Rng, unknowns: Unknowns, moved: Vector, before: Vector, log_ratio: float) -> None:
    """Metropolis's test. If it fails, the moved unknowns get their values back."""
    is_possible = is_finite(log_ratio)
    for k in moved:
        is_possible = is_possible and unknowns.is_possible(k)
    for place in range(len(moved)):
        if is_possible and unknowns.value(moved[place]) != before[place]:
            unknowns.note_freedom(moved[place])
    if not (is_possible and log_ratio > -rng.standard_exponential()):
        for place in range(len(moved)):
            unknowns.change(moved[place], before[place])


@kernel(checked=False)
def swap(rng: Rng, unknowns: Unknowns, group: Vector, moved: Vector, before: Vector) -> None:
    """Two of a group of discrete unknowns exchange their values, or move by the same amount, mostly in opposite ways.

    An exchange leaves the group with the same values, so the search for a partner that differs is symmetric.
    """
    first = int(len(group) * rng.random())
    i = j = group[first]
    is_exchange, tries = rng.random() < 0.5, 0
    while tries < (len(group) if is_exchange else 1) and unknowns.value(i) == unknowns.value(j):
        second = int((len(group) - 1) * rng.random())
        j, tries = group[second + int(second >= first)], tries + 1
    x, y = unknowns.value(i), unknowns.value(j)
    longest = min(unknowns.upper[i] - unknowns.lower[i], unknowns.upper[j] - unknowns.lower[j])
    step = min(floor(exp(LOG_LONGEST_TRANSFER * rng.random() ** 3)), longest) * (1.0 if rng.random() < 0.5 else -1.0)
    new_x, new_y = (y, x) if is_exchange else (x + step, y + step if rng.random() < 0.25 else y - step)
    is_inside = unknowns.lower[i] <= new_x <= unknowns.upper[i] and unknowns.lower[j] <= new_y <= unknowns.upper[j]
    if is_inside and new_x != x:
        moved[0], moved[1], before[0], before[1] = i, j, x, y
        _settle(rng, unknowns, moved[:2], before, _rise(unknowns, i, new_x) + _rise(unknowns, j, new_y))


@kernel(checked=False)
def redraw(
    rng: Rng, unknowns: Unknowns, prior: Callable[[int, bool], tuple[float, float]], family: Vector, before: Vector
) -> None:
    """The first of the family takes another of its few values, and the rest are drawn from their priors given that.

    `prior(k, draws)` gives a draw from k's prior, or else its present value, and the log of the prior there.
    """
    parent, log_ratio = family[0], 0.0
    for place in range(len(family)):
        before[place] = unknowns.value(family[place])
        if place > 0:
            log_ratio += prior(family[place], False)[1]
    other = unknowns.lower[parent] + floor((unknowns.upper[parent] - unknowns.lower[parent]) * rng.random())
    log_ratio += _rise(unknowns, parent, other + float(other >= before[0]))
    for k in family[1:]:
        x, log_prior = prior(k, True)
        if unknowns.lower[k] <= x <= unknowns.upper[k]:
            log_ratio += _rise(unknowns, k, x) - log_prior
        else:
            log_ratio += -inf
    _settle(rng, unknowns, family, before, log_ratio)
