"""Gibbs updates of integer unknowns, for a density that can only be evaluated as a whole."""

from collections.abc import Callable
from math import inf

from lacewing.compiler.intrinsics import Rng, Vector, exp, floor, is_nan, log, zeros
from lacewing.compiler.kernels import kernel

WIDEST_RANGE = 16  # that is enumerated in full
WINDOW = 8
STRIDE_FACTOR, MOST_STRIDE_STEPS = 4, 10


@kernel
def draw_by_logs(rng: Rng, logs: Vector) -> int:
    """A position with probability in proportion to exp(logs), or -1 where none is possible."""
    best, chosen = -inf, -1
    for k in range(len(logs)):
        key = logs[k] - log(rng.standard_exponential())
        if key > best:
            best, chosen = key, k
    return chosen


@kernel(checked=False)
def sweep(rng: Rng, state: Vector, lower: Vector, upper: Vector, log_density: Callable[[], float]) -> None:
    """Redraw each element from its conditional distribution.

    In a wide range the draw is among a few evenly spaced values. The spacing is random, and the present value is as
    likely to be any of them, so each of them would have chosen the same window with the same probability.
    """
    logs = zeros(WIDEST_RANGE)
    for element in range(len(state)):
        first, stride, count = lower[element], 1, upper[element] - lower[element] + 1
        present = state[element]
        if count > WIDEST_RANGE:
            steps = min(floor(rng.standard_exponential()), MOST_STRIDE_STEPS)
            stride, count = int(exp(steps * log(STRIDE_FACTOR)) + 0.5), WINDOW
            first = present - stride * int(WINDOW * rng.random())
        for k in range(count):
            state[element] = first + k * stride
            value = log_density() if lower[element] <= state[element] <= upper[element] else -inf
            logs[k] = -inf if is_nan(value) else value
        chosen = draw_by_logs(rng, logs[:count])
        state[element] = present if chosen < 0 else first + chosen * stride
