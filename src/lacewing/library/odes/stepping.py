"""What the solvers share in checking a problem and choosing steps."""

import math
from collections.abc import Callable

from lacewing.compiler.intrinsics import Matrix, Vector, exp, is_finite, log
from lacewing.compiler.kernels import kernel

Derivative = Callable[[float, Vector], Vector]

SAFETY = 0.9
FIRST_SHARE = 1e-3  # of the whole span, for the first step
LEAST_GROWTH, MOST_GROWTH = 0.2, 5.0


@kernel
def is_well_posed(start: float, times: Vector, relative: float, absolute: float) -> bool:
    faults = 0
    for k in range(len(times)):
        faults += int(not (start if k == 0 else times[k - 1]) <= times[k] < math.inf)
    return faults == 0 and is_finite(start) and relative > 0 and absolute > 0


@kernel
def span_of(start: float, times: Vector) -> float:
    """The length of time to cover, or 1 if there is none, so that it can set the scale of steps."""
    span = times[len(times) - 1] - start if len(times) > 0 else 0.0
    return span if span > 0 else 1.0


@kernel
def worse(error: float, other: float) -> float:
    """The larger error, with NaN as an infinite one."""
    return max(error, other if other >= 0 else math.inf)


@kernel
def growth(error: float, order: int) -> float:
    """The factor for the next step, after an error in units of the tolerance that goes as the step to this power."""
    return min(max(SAFETY * exp(-log(error) / order), LEAST_GROWTH), MOST_GROWTH)


@kernel
def can_advance(step: float, t: float, span: float) -> bool:
    return step > 1e-15 * max(abs(t), 1e-15 * span)


@kernel(checked=False)
def combine(weights: Vector, by_stage: Matrix, i: int) -> float:
    """A weighted sum over the stages, for one element of the state."""
    result = 0.0
    for stage in range(len(weights)):
        result += weights[stage] * by_stage[stage, i]
    return result
