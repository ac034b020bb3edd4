"""Arithmetic on numbers that are held as their logs."""

from math import inf

from lacewing.compiler.elementary import EXP_TAIL, polynomial
from lacewing.compiler.intrinsics import exp, log, log1p, log1p_unit, with_partials
from lacewing.compiler.kernels import kernel

LOG_TWO = 0.6931471805599453


@kernel
def expm1(x: float) -> float:
    """Within 4 ulps. Unlike the C library's, it lets loops vectorise."""
    value = x + 1.0 * x * x * polynomial(1.0 * x, EXP_TAIL) if abs(x) < 0.5 * LOG_TWO else exp(x) - 1.0
    return with_partials(value, (x, exp(x)))


@kernel
def log1m(x: float) -> float:
    return log1p(-x)


@kernel
def log1m_exp(x: float) -> float:
    """log(1 - exp(x)), for x up to 0."""
    rest = 0.0 - expm1(x)
    inverse = 1.0 / abs(rest)
    rounding = 0.0 if x > -LOG_TWO else (1.0 - rest - exp(x)) * inverse
    return with_partials(log(rest) + rounding, (x, -exp(x) * inverse))


@kernel
def log_add_exp(a: float, b: float) -> float:
    ratio = exp(0.0 if a == b else -abs(a - b))  # equal infinities have no difference
    share = 1.0 / (1.0 + ratio)
    larger, by_a, by_b = (b, ratio * share, share) if a < b else (a, share, ratio * share)
    total = with_partials(larger + log1p_unit(ratio), (a, by_a), (b, by_b))
    return -inf if total == -inf else total  # the choice stops derivatives at a sum of no weight


@kernel
def log_diff_exp(a: float, b: float) -> float:
    """log(exp(a) - exp(b)), for b up to a."""
    return a if b == -inf else a + log1m_exp(b - a)


@kernel
def times_log(x: float, log_y: float) -> float:
    """x log(y), given the log, where 0 log(0) is 0."""
    return x * (0.0 if x == 0 and abs(log_y) == inf else log_y)


@kernel
def xlogy(x: float, y: float) -> float:
    return times_log(x, log(y))
