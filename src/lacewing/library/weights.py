"""Vectors of weights, which need not sum to 1."""

from collections.abc import Callable
from math import inf
from typing import Any

from lacewing.compiler.intrinsics import Rng, Vector
from lacewing.compiler.kernels import kernel

MOST_UNROLLED = 8


def _unrolled(count: Any) -> tuple[int, ...]:
    return tuple(range(count)) if isinstance(count, int) and count <= MOST_UNROLLED else ()


@kernel
def sum_of(term: Callable[[int], float], count: int) -> float:
    """A short sum is written out, so that it is shared, and leaves loops that it does not vary with."""
    total = 0.0
    if _unrolled(count):
        for k in _unrolled(count):
            total += term(k)
    else:
        for k in range(count):
            total += term(k)
    return total


@kernel(checked=False)
def total_weight(weights: Vector) -> float:
    return sum_of(lambda k: weights[k], len(weights))


@kernel(checked=False)
def are_weights(weights: Vector) -> bool:
    negative = sum_of(lambda k: 1.0 if weights[k] < 0 else 0.0, len(weights))
    return negative == 0 and 0 < total_weight(weights) < inf


@kernel(checked=False)
def draw_position(rng: Rng, weights: Vector) -> int:
    """From 0. Rounding never picks a position of no weight."""
    remaining = rng.random() * total_weight(weights)
    chosen = 0
    for k in range(len(weights)):
        if remaining >= 0 and weights[k] > 0:
            chosen = k
        remaining = remaining - weights[k]
    return chosen
