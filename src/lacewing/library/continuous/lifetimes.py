"""Distributions on a half line whose CDFs and quantiles have closed forms."""

from math import inf

from lacewing.compiler.intrinsics import exp, is_finite, lgamma, log, log1p, sqrt
from lacewing.compiler.kernels import kernel
from lacewing.library.distribution import from_zero
from lacewing.library.links import (
    cloglog,
    log1m_logistic,
    log_inverse_cloglog,
    log_logistic,
    log_normal_cdf,
    logit,
    probit,
    softplus,
)
from lacewing.library.special import expm1, log1m_exp, times_log
from lacewing.library.special.gaussian import LOG_ROOT_TWO_PI
from lacewing.library.special.logs import LOG_TWO
from lacewing.library.univariate import are_positive, univariate


@kernel
def _tail_from_hazard(upper: bool, cumulative_hazard: float) -> float:
    return -cumulative_hazard if upper else log1m_exp(-cumulative_hazard)


@kernel
def tail_from_log_hazard(upper: bool, log_cumulative_hazard: float) -> float:
    return -exp(log_cumulative_hazard) if upper else log_inverse_cloglog(log_cumulative_hazard)


exponential = univariate(
    "exponential",
    "a positive rate",
    is_valid=are_positive,
    support=from_zero,
    log_density=lambda x, rate: log(rate) - rate * x,
    log_tail=lambda upper, x, rate: -rate * x if upper else log_inverse_cloglog(log(rate) + log(x)),
    draw=lambda rng, rate: rng.standard_exponential() / rate,
    quantile=lambda p, rate: -log1p(-p) / rate,
    mean=lambda rate: 1.0 / rate,
)


@kernel
def _weibull_density(x: float, shape: float, log_rate: float) -> float:
    return (log(shape) + log_rate) + times_log(shape - 1.0, log(x)) - exp(log_rate + shape * log(x))


weibull = univariate(
    "weibull",
    "a positive shape and a positive scale",
    is_valid=are_positive,
    support=from_zero,
    log_density=lambda x, shape, scale: _weibull_density(x, shape, -shape * log(scale)),
    log_tail=lambda upper, x, shape, scale: tail_from_log_hazard(upper, shape * (log(x) - log(scale))),
    draw=lambda rng, shape, scale: scale * exp(log(rng.standard_exponential()) / shape),
    quantile=lambda p, shape, scale: scale * exp(cloglog(p) / shape),
    mean=lambda shape, scale: scale * exp(lgamma(1.0 + 1.0 / shape)),
)

# Its cumulative hazard is rate x^shape. The rate is exp(eta) in a regression, and only its log is used.
weibull_rate = univariate(
    "weibull_rate",
    "a positive shape and a positive rate",
    is_valid=lambda shape, rate: are_positive(shape) & is_finite(log(rate)),
    support=from_zero,
    log_density=lambda x, shape, rate: _weibull_density(x, shape, log(rate)),
    log_tail=lambda upper, x, shape, rate: tail_from_log_hazard(upper, log(rate) + shape * log(x)),
    draw=lambda rng, shape, rate: exp((log(rng.standard_exponential()) - log(rate)) / shape),
    quantile=lambda p, shape, rate: exp((cloglog(p) - log(rate)) / shape),
    mean=lambda shape, rate: exp(lgamma(1.0 + 1.0 / shape) - log(rate) / shape),
)

rayleigh = univariate(
    "rayleigh",
    "a positive scale",
    is_valid=are_positive,
    support=from_zero,
    log_density=lambda x, scale: log(x) - 2.0 * log(scale) - 0.5 * (x * (1.0 / scale)) ** 2,
    log_tail=lambda upper, x, scale: tail_from_log_hazard(upper, 2.0 * (log(x) - log(scale)) - LOG_TWO),
    draw=lambda rng, scale: scale * sqrt(2.0 * rng.standard_exponential()),
    quantile=lambda p, scale: scale * sqrt(-2.0 * log1p(-p)),
)


@kernel
def _frechet_density(x: float, shape: float, scale: float) -> float:
    exponent = shape * (log(scale) - log(x))
    return -inf if log(x) == -inf else log(shape) - log(x) + exponent - exp(exponent)


frechet = univariate(
    "frechet",
    "a positive shape and a positive scale",
    is_valid=are_positive,
    support=from_zero,
    log_density=_frechet_density,
    log_tail=lambda upper, x, shape, scale: tail_from_log_hazard(not upper, shape * (log(scale) - log(x))),
    draw=lambda rng, shape, scale: scale * exp(-log(rng.standard_exponential()) / shape),
    quantile=lambda p, shape, scale: scale * exp(-log(-log(p)) / shape),
)


@kernel
def _lognormal_density(x: float, mean: float, sd: float) -> float:
    z = (log(x) - mean) * (1.0 / sd)
    return -inf if log(x) == -inf else (-LOG_ROOT_TWO_PI - log(sd)) - log(x) - 0.5 * (z * z)


lognormal = univariate(
    "lognormal",
    "a positive sd",
    is_valid=lambda mean, sd: are_positive(sd),
    support=from_zero,
    log_density=_lognormal_density,
    log_tail=lambda upper, x, mean, sd: log_normal_cdf((mean - log(x) if upper else log(x) - mean) * (1.0 / sd)),
    draw=lambda rng, mean, sd: exp(mean + sd * rng.standard_normal()),
    quantile=lambda p, mean, sd: exp(mean + sd * probit(p)),
    mean=lambda mean, sd: exp(mean + 0.5 * sd * sd),
)


@kernel
def _loglogistic_density(x: float, scale: float, shape: float) -> float:
    log_scaled = log(x) - log(scale)
    return (log(shape) - log(scale)) + times_log(shape - 1.0, log_scaled) - 2.0 * softplus(shape * log_scaled)


@kernel
def _loglogistic_tail(upper: bool, x: float, scale: float, shape: float) -> float:
    log_odds = shape * (log(x) - log(scale))
    return log1m_logistic(log_odds) if upper else log_logistic(log_odds)


loglogistic = univariate(
    "loglogistic",
    "a positive scale and a positive shape",
    is_valid=are_positive,
    support=from_zero,
    log_density=_loglogistic_density,
    log_tail=_loglogistic_tail,
    draw=lambda rng, scale, shape: scale * exp(logit(rng.random()) / shape),
    quantile=lambda p, scale, shape: scale * exp(logit(p) / shape),
)

pareto = univariate(
    "pareto",
    "a positive minimum and a positive shape",
    is_valid=are_positive,
    support=lambda minimum, shape: (minimum, inf),
    log_density=lambda x, minimum, shape: (log(shape) + shape * log(minimum)) - (shape + 1.0) * log(x),
    log_tail=lambda upper, x, minimum, shape: _tail_from_hazard(upper, shape * log1p((x - minimum) / minimum)),
    draw=lambda rng, minimum, shape: minimum * exp(rng.standard_exponential() / shape),
    quantile=lambda p, minimum, shape: minimum * exp(-log1p(-p) / shape),
)


@kernel
def _lomax_density(x: float, location: float, scale: float, shape: float) -> float:
    return (log(shape) - log(scale)) - (shape + 1.0) * log1p((x - location) * (1.0 / scale))


lomax = univariate(
    "lomax",
    "a positive scale and a positive shape",
    is_valid=lambda location, scale, shape: are_positive(scale, shape),
    support=lambda location, scale, shape: (location, inf),
    log_density=_lomax_density,
    log_tail=lambda upper, x, location, scale, shape: _tail_from_hazard(upper, shape * log1p((x - location) / scale)),
    draw=lambda rng, location, scale, shape: location + scale * expm1(rng.standard_exponential() / shape),
    quantile=lambda p, location, scale, shape: location + scale * expm1(-log1p(-p) / shape),
)
