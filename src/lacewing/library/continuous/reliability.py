"""Lifetimes whose hazards rise, fall or take the shape of a bathtub."""

from math import inf

from lacewing.compiler.intrinsics import Rng, exp, log, log1p, sqrt
from lacewing.compiler.kernels import kernel
from lacewing.library.continuous.lifetimes import tail_from_log_hazard
from lacewing.library.distribution import Distribution, Kernel, from_zero
from lacewing.library.links import (
    LOG_EPSILON,
    log_inverse_cloglog,
    log_logistic,
    log_normal_cdf,
    logit,
    probit,
    softplus,
)
from lacewing.library.special import expm1, lambert_w0, log1m_exp, log_add_exp, log_diff_exp, times_log
from lacewing.library.special.gaussian import LOG_ROOT_TWO_PI
from lacewing.library.special.logs import LOG_TWO
from lacewing.library.univariate import are_positive, univariate


def _lifetime(
    name: str,
    parameters: str,
    log_density: Kernel,
    log_tail: Kernel,
    quantile: Kernel | None,
    draw: Kernel | None = None,
) -> Distribution:
    return univariate(
        name,
        "positive parameters",
        parameters=tuple(parameters.split()),
        is_valid=are_positive,
        support=from_zero,
        log_density=log_density,
        log_tail=log_tail,
        draw=draw or (lambda rng, *given: quantile(rng.random(), *given)),  # type: ignore[misc]
        quantile=quantile,
    )


def _by_hazard(name: str, parameters: str, log_hazard: Kernel, log_cumulative: Kernel, time_to: Kernel) -> Distribution:
    """`time_to` inverts the cumulative hazard."""
    return _lifetime(
        name,
        parameters,
        lambda x, *given: log_hazard(x, *given) - exp(log_cumulative(x, *given)),
        lambda upper, x, *given: tail_from_log_hazard(upper, log_cumulative(x, *given)),
        lambda p, *given: time_to(-log1p(-p), *given),
    )


def _by_odds(name: str, parameters: str, log_odds: Kernel, log_slope: Kernel, time_to: Kernel) -> Distribution:
    """The odds are those of failure by x. `log_slope` is of the odds themselves, and `time_to` inverts their log."""
    return _lifetime(
        name,
        parameters,
        lambda x, *given: log_slope(x, *given) - 2.0 * softplus(log_odds(x, *given)),
        lambda upper, x, *given: log_logistic((-1.0 if upper else 1.0) * log_odds(x, *given)),
        lambda p, *given: time_to(logit(p), *given),
    )


@kernel
def _log_expm1(log_y: float) -> float:
    """log(exp(y) - 1), from the log of y."""
    return exp(log_y) + log_inverse_cloglog(log_y)


@kernel
def _log_of_power_slope(x: float, shape: float, rate: float) -> float:
    """Of the derivative of (rate x)^shape."""
    return (log(shape) + log(rate)) + times_log(shape - 1.0, log(rate) + log(x))


@kernel
def _root(value: float, degree: float) -> float:
    return exp(log(value) / degree)


gompertz = _by_hazard(
    "gompertz",
    "growth rate",
    lambda x, growth, rate: log(rate) + growth * x,
    lambda x, growth, rate: (log(rate) - log(growth)) + _log_expm1(log(growth) + log(x)),
    lambda total, growth, rate: log1p(total * growth / rate) / growth,
)

linear_failure_rate = _by_hazard(
    "linear_failure_rate",
    "rate slope",
    lambda x, rate, slope: log(rate + slope * x),
    lambda x, rate, slope: log(x) + log(rate + 0.5 * slope * x),
    lambda total, rate, slope: 2.0 * total / (rate + sqrt(rate * rate + 2.0 * slope * total)),
)

# Burr's type XII, which survives to x with probability (1 + x^shape)^-power.
burr = _by_hazard(
    "burr",
    "power shape",
    lambda x, power, shape: log(power) + _log_of_power_slope(x, shape, 1.0) - softplus(shape * log(x)),
    lambda x, power, shape: log(power) + log(softplus(shape * log(x))),
    lambda total, power, shape: exp(_log_expm1(log(total / power)) / shape),
)

# Smith and Bain's, with the cumulative hazard exp((rate x)^shape) - 1.
exponential_power = _by_hazard(
    "exponential_power",
    "shape rate",
    lambda x, shape, rate: _log_of_power_slope(x, shape, rate) + exp(shape * (log(rate) + log(x))),
    lambda x, shape, rate: _log_expm1(shape * (log(rate) + log(x))),
    lambda total, shape, rate: _root(log1p(total), shape) / rate,
)

# Its cumulative hazard is (1 + x^shape)^power - 1.
power_weibull = _by_hazard(
    "power_weibull",
    "shape power",
    lambda x, shape, power: log(power) + _log_of_power_slope(x, shape, 1.0) + (power - 1.0) * softplus(shape * log(x)),
    lambda x, shape, power: _log_expm1(log(power) + log(softplus(shape * log(x)))),
    lambda total, shape, power: _root(expm1(log1p(total) / power), shape),
)

# Its cumulative hazard is rate x^shape exp(growth x).
modified_weibull = _by_hazard(
    "modified_weibull",
    "rate shape growth",
    lambda x, rate, shape, growth: log(rate) + log(shape + growth * x) + times_log(shape - 1.0, log(x)) + growth * x,
    lambda x, rate, shape, growth: log(rate) + shape * log(x) + growth * x,
    lambda total, rate, shape, growth: shape / growth * lambert_w0(growth / shape * _root(total / rate, shape)),
)


@kernel
def _flexible_hazard(x: float, late: float, early: float) -> float:
    return -inf if x == 0 else log(late * x * x + early) - 2.0 * log(x) + (late * x - early / x)


@kernel
def _flexible_time(total: float, late: float, early: float) -> float:
    root = sqrt(log(total) ** 2 + 4.0 * late * early)
    return (log(total) + root) / (2.0 * late) if total > 1 else 2.0 * early / (root - log(total))


flexible_weibull = _by_hazard(
    "flexible_weibull", "late early", _flexible_hazard, lambda x, late, early: late * x - early / x, _flexible_time
)

# Marshall and Olkin's extension: the Weibull's odds of survival, times the tilt.
tilted_weibull = _by_odds(
    "tilted_weibull",
    "shape rate tilt",
    lambda x, shape, rate, tilt: _log_expm1(shape * (log(rate) + log(x))) - log(tilt),
    lambda x, shape, rate, tilt: _log_of_power_slope(x, shape, rate) + exp(shape * (log(rate) + log(x))) - log(tilt),
    lambda log_odds, shape, rate, tilt: _root(softplus(log_odds + log(tilt)), shape) / rate,
)

logistic_exponential = _by_odds(
    "logistic_exponential",
    "shape rate",
    lambda x, shape, rate: shape * _log_expm1(log(rate) + log(x)),
    lambda x, shape, rate: log(shape) + log(rate) + rate * x + times_log(shape - 1.0, _log_expm1(log(rate) + log(x))),
    lambda log_odds, shape, rate: softplus(log_odds / shape) / rate,
)


@kernel
def _exponentiated_density(x: float, shape: float, rate: float, power: float) -> float:
    log_scaled = log(rate) + log(x)
    log_hazard = shape * log_scaled
    log_shortfall = 0.0 if log_hazard < LOG_EPSILON else log_inverse_cloglog(log_hazard) - log_hazard
    near_zero = (log(power) + log(shape) + log(rate)) + times_log(shape * power - 1.0, log_scaled)
    return near_zero + (power - 1.0) * log_shortfall - exp(log_hazard)


@kernel
def _exponentiated_tail(upper: bool, x: float, shape: float, rate: float, power: float) -> float:
    log_hazard = shape * (log(rate) + log(x))
    log_cdf = power * log_inverse_cloglog(log_hazard)
    if not upper:
        return log_cdf
    far = log(power) - exp(log_hazard)
    return far if max(far, -exp(log_hazard)) < LOG_EPSILON else log1m_exp(log_cdf)


# The Weibull's CDF to a power. A shape of 1 gives the generalised exponential, and of 2 Burr's type X.
exponentiated_weibull = _lifetime(
    "exponentiated_weibull",
    "shape rate power",
    _exponentiated_density,
    _exponentiated_tail,
    lambda p, shape, rate, power: _root(-log1m_exp(log(p) / power), shape) / rate,
)


@kernel
def _fatigue_score(x: float, shape: float, scale: float) -> float:
    return (x - scale) / (shape * sqrt(x) * sqrt(scale))


@kernel
def _fatigue_density(x: float, shape: float, scale: float) -> float:
    log_slope = log(x + scale) - 1.5 * log(x) - (LOG_TWO + log(shape) + 0.5 * log(scale))
    return -inf if x == 0 else log_slope - LOG_ROOT_TWO_PI - 0.5 * _fatigue_score(x, shape, scale) ** 2


@kernel
def _fatigue_time(z: float, shape: float, scale: float) -> float:
    half = 0.5 * shape * abs(z)
    ratio = (half + sqrt(half * half + 1.0)) ** 2
    return scale * ratio if z > 0 else scale / ratio


birnbaum_saunders = _lifetime(
    "birnbaum_saunders",
    "shape scale",
    _fatigue_density,
    lambda upper, x, shape, scale: log_normal_cdf((-1.0 if upper else 1.0) * _fatigue_score(x, shape, scale)),
    lambda p, shape, scale: _fatigue_time(probit(p), shape, scale),
)


@kernel
def _inverse_gaussian_density(x: float, mean: float, shape: float) -> float:
    log_height = 0.5 * log(shape) - LOG_ROOT_TWO_PI - 1.5 * log(x)
    return -inf if x == 0 else log_height - 0.5 * shape * (x / mean - 1.0) ** 2 / x


@kernel
def _inverse_gaussian_tail(upper: bool, x: float, mean: float, shape: float) -> float:
    root = sqrt(shape / x)
    z, reflected = root * (x / mean - 1.0), 2.0 * shape / mean + log_normal_cdf(-root * (x / mean + 1.0))
    if upper:
        return log_diff_exp(log_normal_cdf(-z), min(reflected, log_normal_cdf(-z)))
    return min(log_add_exp(log_normal_cdf(z), reflected), 0.0)


@kernel
def _inverse_gaussian_draw(rng: Rng, mean: float, shape: float) -> float:
    """Michael, Schucany and Haas (1976): a choice between the two times that have the same normal score."""
    smaller = _fatigue_time(-abs(rng.standard_normal()), sqrt(mean / shape), mean)
    return smaller if rng.random() * (mean + smaller) <= mean else mean * mean / smaller


inverse_gaussian = _lifetime(
    "inverse_gaussian", "mean shape", _inverse_gaussian_density, _inverse_gaussian_tail, None, _inverse_gaussian_draw
)
