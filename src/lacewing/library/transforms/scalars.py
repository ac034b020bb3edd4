"""Numbers between bounds. A test of a bound that is known at compile time leaves no code."""

import math

from lacewing.compiler.intrinsics import exp, log
from lacewing.compiler.kernels import kernel
from lacewing.library.links import log1m_logistic, log_logistic, logistic


@kernel
def bounded(u: float, lower: float, upper: float) -> tuple[float, float]:
    """The value and the log Jacobian."""
    if upper == math.inf:
        return (u, 0.0) if lower == -math.inf else (lower + exp(u), u)
    if lower == -math.inf:
        return upper - exp(u), u
    width = upper - lower
    return lower + width * logistic(u), log(width) + log_logistic(u) + log1m_logistic(u)


@kernel
def unbounded(x: float, lower: float, upper: float) -> float:
    """Infinite on a bound, and NaN beyond it."""
    if upper == math.inf:
        return float(x) if lower == -math.inf else log(x - lower)
    if lower == -math.inf:
        return log(upper - x)
    return log(x - lower) - log(upper - x)


def affine(u: float, offset: float, multiplier: float) -> tuple[float, float]:
    return offset + multiplier * u, log(multiplier)


def unaffine(x: float, offset: float, multiplier: float) -> float:
    return (x - offset) / multiplier
