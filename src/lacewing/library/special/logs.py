"""Arithmetic on numbers that are held as their logs."""

from math import inf

from lacewing.compiler.intrinsics import exp, external, log, log1p, log1p_unit, with_partials
from lacewing.compiler.kernels import kernel

LOG_TWO = 0.6931471805599453

_expm1 = external("libm", "expm1")


@kernel
def expm1(x: float) -> float:
    return with_partials(_expm1(x), (x, exp(x)))


@kernel
def log1m(x: float) -> float:
    return log1p(-x)


@kernel
def log1m_exp(x: float) -> float:
    """log(1 - exp(x)), for x up to 0."""
    rest = 0.0 - _expm1(x)
    return with_partials(log(rest) if x > -LOG_TWO else log1p(-exp(x)), (x, -exp(x) / rest))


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
