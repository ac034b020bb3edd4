"""The normal scores of ranks, for many rows of draws at once."""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

from lacewing.common.arrays import Floats, Ints
from lacewing.compiler.intrinsics import Matrix, Vector, select, zeros
from lacewing.compiler.kernels import kernel
from lacewing.compiler.native import native


def normal_scores(rows: Floats) -> tuple[Floats, Floats, Floats]:
    """Of each value in its row, and of its distance from the row's median; and the rows sorted. All are finite."""
    order, ordered = _sorted(np.ascontiguousarray(rows))
    scores, folded = np.empty((2, rows.size))
    native(_score, brief=True)(order, ordered, _score_table(rows.shape[1]), scores, folded)
    return scores.reshape(rows.shape), folded.reshape(rows.shape), ordered


@lru_cache(maxsize=2)
def _score_table(count: int) -> Floats:
    """Normal scores of the ranks 1, 1.5, 2, ... count; ties give the halves."""
    shares = (np.arange(2, count + 2) / 2 - 3 / 8) / (count + 1 / 4)
    lower = np.fromiter(map(NormalDist().inv_cdf, shares.tolist()), float, count)  # SciPy is slow to import
    return np.append(lower, -lower[-2::-1])


def _sorted(rows: Floats) -> tuple[Ints, Floats]:
    """The flat positions of each row's values in rising order, and those values.

    A sort is several times as fast as `argsort`, so each position rides in the last bits of its value.
    """
    bits, mask = rows.view(np.int64), 2 ** rows.shape[1].bit_length() - 1
    order = (bits >> 63) & (2**63 - 1)
    order ^= bits  # these integers are in the order of the values
    order &= ~mask
    order |= np.arange(rows.shape[1])
    order.sort()
    order &= mask
    order += np.arange(len(rows))[:, None] * rows.shape[1]
    ordered = rows.take(order)
    for row in np.flatnonzero((ordered[:, 1:] < ordered[:, :-1]).any(axis=1)):  # values differ in those bits alone
        again = np.argsort(ordered[row], kind="stable")
        order[row], ordered[row] = order[row, again], ordered[row, again]
    return order, ordered


@kernel(checked=False)
def _score(order: Matrix, ordered: Matrix, table: Vector, scores: Vector, folded: Vector) -> None:
    count = order.shape[1]
    distances, places = zeros(count), zeros(count, int)
    for row in range(len(order)):
        values = ordered[row]
        _scatter(values, order[row], table, scores)
        # The distances fall towards the median from either end, so they need only be merged.
        median, low, high = (values[(count - 1) // 2] + values[count // 2]) / 2, 0, count - 1
        for k in range(count - 1, -1, -1):
            below, above = abs(values[low] - median), abs(values[high] - median)
            is_low = below > above
            distances[k], places[k] = max(below, above), order[row, select(is_low, low, high)]
            low, high = low + int(is_low), high - 1 + int(is_low)
        _scatter(distances, places, table, folded)


@kernel(checked=False)
def _scatter(values: Vector, places: Vector, table: Vector, scores: Vector) -> None:
    """Put the score of each of the rising values in its place. Equal values share their mean rank."""
    first = 0
    while first < len(values):
        last = first
        while last + 1 < len(values) and values[last + 1] == values[first]:
            last = last + 1
        scores[places[first]] = table[first + last]
        if last > first:
            for k in range(first + 1, last + 1):
                scores[places[k]] = table[first + last]
        first = last + 1
