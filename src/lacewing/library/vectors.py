"""Reductions, orderings and other functions of vectors. Results are floats, whatever the elements are."""

import math

from lacewing.compiler.intrinsics import Vector, computed, detach, exp, is_finite, is_nan, log, sqrt, zeros
from lacewing.compiler.kernels import kernel
from lacewing.library.staging import finished, indices, stored


@kernel
def total(x: Vector) -> float:
    result = 0.0
    for k in indices(0, len(x), len(x)):
        result += x[k]
    return result


@kernel
def product(x: Vector) -> float:
    result = 1.0
    for k in indices(0, len(x), len(x)):
        result *= x[k]
    return result


@kernel
def mean(x: Vector) -> float:
    return total(x) / len(x) if len(x) > 0 else math.nan


@kernel
def variance(x: Vector) -> float:
    """With n - 1 below the line. That of a single value is 0, as in Stan."""
    values = stored(x)
    centre = detach(mean(values))  # the sum of squares is stationary there
    squares = total(computed(len(x), lambda k: (values[k] - centre) ** 2))
    return squares / max(len(x) - 1, 1) if len(x) > 0 else math.nan


@kernel
def sd(x: Vector) -> float:
    return sqrt(variance(x))


@kernel
def largest(x: Vector) -> float:
    result = -math.inf
    for k in indices(0, len(x), len(x)):
        value = float(x[k])
        if value > result or is_nan(value):
            result = value
    return result


@kernel
def smallest(x: Vector) -> float:
    return -largest(computed(len(x), lambda k: -x[k]))


@kernel
def dot(x: Vector, y: Vector) -> float:
    assert len(x) == len(y), "the vectors differ in length"
    return total(computed(len(x), lambda k: x[k] * y[k]))


@kernel
def _shift_and_log_sum(x: Vector) -> tuple[float, float]:
    """Two parts of log Σ exp(x), kept apart since a large shift would swallow the digits of the other."""
    peak = detach(largest(x))
    shift = peak if is_finite(peak) else 0.0
    return shift, log(total(computed(len(x), lambda k: exp(x[k] - shift))))


@kernel
def log_sum_exp(x: Vector) -> float:
    shift, log_sum = _shift_and_log_sum(stored(x))
    return shift + log_sum


@kernel
def log_softmax(x: Vector) -> Vector:
    values = stored(x)
    shift, log_sum = _shift_and_log_sum(values)
    logs = zeros(len(x))
    for k in indices(0, len(x), len(x)):
        logs[k] = values[k] - shift - log_sum
    return logs


@kernel
def softmax(x: Vector) -> Vector:
    """Lazy and read-only, so that a density that takes the log of an element gets it exactly."""
    logs = finished(log_softmax(x))
    return computed(len(x), lambda k: exp(logs[k]))


@kernel
def cumulative_sum(x: Vector) -> Vector:
    sums = zeros(len(x))
    running = 0.0
    for k in range(len(x)):
        running += x[k]
        sums[k] = running
    return sums


@kernel(checked=False)
def _ascending_positions(values: Vector) -> Vector:
    """A bottom-up merge sort of the positions, from 0. It is stable, and puts NaN last."""
    n = len(values)
    positions, merged = zeros(n, int), zeros(n, int)
    for k in range(n):
        positions[k] = k
    width = 1
    while width < n:
        start = 0
        while start < n:
            middle, stop = min(start + width, n), min(start + 2 * width, n)
            left, right = start, middle
            for k in range(start, stop):
                takes_right = left == middle
                if left < middle and right < stop:
                    a, b = values[positions[left]], values[positions[right]]
                    takes_right = b < a or (is_nan(a) and not is_nan(b))
                merged[k] = positions[right if takes_right else left]
                right += int(takes_right)
                left += int(not takes_right)
            start = stop
        positions[:] = merged
        width *= 2
    return positions


@kernel
def order(x: Vector) -> Vector:
    """The positions, from 1, that put the vector in ascending order. Ties stay in their order."""
    positions = _ascending_positions(stored(x))
    result = zeros(len(x))
    for k in range(len(x)):
        result[k] = positions[k] + 1
    return result


@kernel(checked=False)
def sort(x: Vector) -> Vector:
    values = stored(x)
    positions = _ascending_positions(values)
    result = zeros(len(x))
    for k in range(len(x)):
        result[k] = values[positions[k]]
    return result


@kernel(checked=False)
def rank(x: Vector) -> Vector:
    """From 1. Tied values share the mean of their ranks."""
    values = stored(x)
    positions = _ascending_positions(values)
    ranks = zeros(len(x))
    first = 0
    for stop in range(1, len(x) + 1):
        if stop == len(x) or values[positions[stop]] != values[positions[first]]:
            for k in range(first, stop):
                ranks[positions[k]] = (first + 1 + stop) / 2
            first = stop
    return ranks


@kernel(checked=False)
def interval_of(x: float, cuts: Vector) -> float:
    """The number of cut points before the first that x does not exceed."""
    result = float(len(cuts))
    for k in range(len(cuts) - 1, -1, -1):
        result = float(k) if x <= cuts[k] else result
    return result


@kernel
def interpolate(x: float, xs: Vector, ys: Vector) -> float:
    """The broken line through points in ascending order of `xs`, and level beyond their ends."""
    assert len(xs) == len(ys), "the vectors differ in length"
    low, high = 0, len(xs) - 1
    if x < xs[low]:
        return float(ys[low])
    if x >= xs[high]:
        return float(ys[high])
    while high - low > 1:
        middle = (low + high) // 2
        if x < xs[middle]:
            high = middle
        else:
            low = middle
    return ys[low] + (ys[high] - ys[low]) * (x - xs[low]) / (xs[high] - xs[low])
