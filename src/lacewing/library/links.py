"""Link functions and their inverses. An inverse carries exact logs of p and 1 - p, for the densities that take it."""

from lacewing.compiler.intrinsics import exp, external, log, log1p, log1p_unit, with_logs, with_partials
from lacewing.compiler.kernels import kernel
from lacewing.library.special.gaussian import ROOT_TWO_PI, scaled_normal_tail
from lacewing.library.special.logs import expm1, log1m_exp

LOG_EPSILON = -37.0  # below it, 1 + exp(x) rounds to 1


@kernel
def _logistic_and_complement(x: float) -> tuple[float, float]:
    odds = exp(-abs(x))
    larger = 1.0 / (1.0 + odds)
    return (odds * larger, larger) if x < 0 else (larger, odds * larger)


@kernel
def softplus(x: float) -> float:
    """log(1 + exp(x))."""
    return with_partials((0.0 if x < 0 else x) + log1p_unit(exp(-abs(x))), (x, _logistic_and_complement(x)[0]))


@kernel
def log_logistic(x: float) -> float:
    return with_partials((x if x < 0 else 0.0) - log1p_unit(exp(-abs(x))), (x, _logistic_and_complement(x)[1]))


@kernel
def log1m_logistic(x: float) -> float:
    return -softplus(x)


@kernel
def logistic(x: float) -> float:
    p, q = _logistic_and_complement(x)
    return with_logs(with_partials(p, (x, p * q)), log_logistic(x), log1m_logistic(x))


@kernel
def logit(p: float) -> float:
    return log(p) - log1p(-p)


@kernel
def log_normal_cdf(x: float) -> float:
    """Nearly all the work depends on |x| alone, so it is shared with that for -x."""
    scaled, bell = scaled_normal_tail(abs(x)), exp(-0.5 * abs(x) * abs(x))
    tail = scaled * bell
    if x < 0:
        value, numerator, denominator = log(scaled) - 0.5 * x * x, 1.0, scaled
    else:
        value, numerator, denominator = -log1p_unit(tail / (1.0 - tail)), bell, 1.0 - tail
    return with_partials(value, (x, numerator / (ROOT_TWO_PI * denominator)))


@kernel
def normal_cdf(x: float) -> float:
    bell = exp(-0.5 * abs(x) * abs(x))
    tail = scaled_normal_tail(abs(x)) * bell
    p = with_partials(tail if x < 0 else 1.0 - tail, (x, bell * (1 / ROOT_TWO_PI)))
    return with_logs(p, log_normal_cdf(x), log_normal_cdf(-x))


@kernel
def probit(p: float) -> float:
    x = external("special", "ndtri")(p)
    return with_partials(x, (p, ROOT_TWO_PI * exp(0.5 * x * x)))


@kernel
def cloglog(p: float) -> float:
    return log(-log1p(-p))


@kernel
def log_inverse_cloglog(x: float) -> float:
    return x if x < LOG_EPSILON else log1m_exp(-exp(x))


@kernel
def inverse_cloglog(x: float) -> float:
    return with_logs(-expm1(-exp(x)), log_inverse_cloglog(x), -exp(x))
