"""The explicit Runge-Kutta pair of orders 5 and 4 by Dormand and Prince (1980), with Shampine's dense output.

Steps chosen for the state alone can be far too long for its gradient: a system at rest shows no error at all. So a
twin that starts a little way off is solved alongside, and the gap between the two is held to the tolerance as well.
"""

import numpy as np

from lacewing.compiler.intrinsics import Matrix, Vector, computed, copy, detach, zeros
from lacewing.compiler.kernels import kernel
from lacewing.library.matrices.forms import spoil_unless
from lacewing.library.odes.stepping import (
    FIRST_SHARE,
    Derivative,
    can_advance,
    combine,
    growth,
    is_well_posed,
    span_of,
    worse,
)
from lacewing.library.staging import indices

STAGES = 7
NODES = np.array([0, 1 / 5, 3 / 10, 4 / 5, 8 / 9, 1, 1])
TABLEAU = np.array([
    [0, 0, 0, 0, 0, 0, 0],
    [1 / 5, 0, 0, 0, 0, 0, 0],
    [3 / 40, 9 / 40, 0, 0, 0, 0, 0],
    [44 / 45, -56 / 15, 32 / 9, 0, 0, 0, 0],
    [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729, 0, 0, 0],
    [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656, 0, 0],
    [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84, 0],
])  # fmt: skip
ERROR_WEIGHTS = np.array([71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40])
# Of the quartic term that the dense output adds to Hermite's cubic.
DENSE_WEIGHTS = np.array([
    -12715105075 / 11282082432, 0, 87487479700 / 32700410799, -10690763975 / 1880347072,
    701980252875 / 199316789632, -1453857185 / 822651844, 69997945 / 29380423,
])  # fmt: skip

TWIN_OFFSET = 1e-5
ROUNDING = 1e-14
LEAST_GAP = 2e-15  # a twin that merged with the state would stop warning of unstable steps
MOST_STEPS_IN_ALL = 200_000  # each stays in memory until the reverse sweep


@kernel(checked=False)
def solve_nonstiff(
    derivative: Derivative,
    initial: Vector,
    start: float,
    times: Vector,
    relative: float,
    absolute: float,
    most_steps: int,
) -> Matrix:
    """`most_steps` limits the steps from one of the times to the next."""
    n, count = len(initial), len(times)
    solution = zeros((count, n))
    state, reached, slopes = copy(initial), zeros(n), zeros((STAGES, n))
    twin, twin_reached, twin_slopes = _twin_of(state, absolute / relative), zeros(n), zeros((STAGES, n))
    t, span = float(start), detach(span_of(start, times))
    step = FIRST_SHARE * span
    done, attempts, recent_attempts = 0, 0, 0
    healthy = is_well_posed(start, times, relative, absolute)
    while healthy and done < count:
        remaining = times[count - 1] - t
        is_last = remaining <= step
        h = detach(remaining if is_last and remaining > 0 else step)
        for stage in range(STAGES):
            if stage > 0 or attempts == 0:  # the first slope is the last of the step before
                _advance(reached, state, slopes, stage, h)
                slopes[stage] = derivative(t + NODES[stage] * h, reached)
                _advance(twin_reached, twin, twin_slopes, stage, h)
                twin_slopes[stage] = _detached(derivative(t + NODES[stage] * h, twin_reached))
        error = 0.0
        for i in indices(0, n, n):
            size, gap = max(abs(state[i]), abs(reached[i])), abs(twin_reached[i] - reached[i])
            own = h * combine(ERROR_WEIGHTS, slopes, i)
            of_gap = h * combine(ERROR_WEIGHTS, twin_slopes, i) - own
            allowed = absolute + relative * size
            error = worse(error, abs(own) / allowed)
            # `max` passes over NaN, as the twin is free to leave the equation's domain.
            error = max(error, abs(of_gap) / (TWIN_OFFSET * allowed + relative * gap + ROUNDING * size))
        attempts += 1
        recent_attempts += 1
        if error <= 1:
            while done < count and (is_last or times[done] <= t + h):
                _interpolate(solution[done], state, reached, slopes, h, (times[done] - t) / h)
                done += 1
                recent_attempts = 0
            t += h
            for i in indices(0, n, n):
                state[i], slopes[0, i] = reached[i], slopes[STAGES - 1, i]
                twin[i], twin_slopes[0, i] = twin_reached[i], twin_slopes[STAGES - 1, i]
                if abs(twin[i] - state[i]) < LEAST_GAP * abs(state[i]):
                    twin[i] = detach((1 - LEAST_GAP) * state[i])
        step = detach(h * growth(error, 5))
        healthy = recent_attempts < most_steps and attempts < MOST_STEPS_IN_ALL and can_advance(step, t, span)
    return spoil_unless(done == count, solution)


@kernel
def _detached(values: Vector) -> Vector:
    return computed(len(values), lambda i: detach(values[i]))


@kernel
def _twin_of(state: Vector, typical: float) -> Vector:
    """Each element moves by a share of its own, towards 0 or up from it, which most domains allow."""
    twin = zeros(len(state))
    for i in range(len(state)):
        share = TWIN_OFFSET * (1 - 0.5 * (i * 0.618 % 1))
        twin[i] = detach(share * typical if state[i] == 0 else (1 - share) * state[i])
    return twin


@kernel(checked=False)
def _advance(reached: Vector, state: Vector, slopes: Matrix, stage: int, h: float) -> None:
    for i in indices(0, len(state), len(state)):
        mean_slope = 0.0
        for earlier in range(stage):
            mean_slope += TABLEAU[stage, earlier] * slopes[earlier, i]
        reached[i] = state[i] + h * mean_slope


@kernel(checked=False)
def _interpolate(row: Vector, state: Vector, reached: Vector, slopes: Matrix, h: float, share: float) -> None:
    for i in range(len(state)):
        change = reached[i] - state[i]
        quadratic = h * slopes[0, i] - change
        cubic = change - h * slopes[STAGES - 1, i] - quadratic
        quartic = h * combine(DENSE_WEIGHTS, slopes, i)
        row[i] = state[i] + share * (change + (1 - share) * (quadratic + share * (cubic + (1 - share) * quartic)))
