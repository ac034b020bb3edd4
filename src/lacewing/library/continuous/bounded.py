"""Distributions on an interval or a circle."""

import dataclasses
from math import inf, pi

from lacewing.compiler.intrinsics import Rng, is_finite, log, log1p, sqrt
from lacewing.compiler.kernels import kernel
from lacewing.library.distribution import unit_interval
from lacewing.library.links import log1m_logistic, log_logistic, logistic, logit
from lacewing.library.special import log_beta, log_beta_tail, log_scaled_bessel_i0, sin, times_log
from lacewing.library.special.sums import log_integral
from lacewing.library.univariate import are_positive, either_tail, is_not_negative, univariate
from lacewing.library.variates import logit_beta_variate


@kernel
def _uniform_tail(is_upper: bool, x: float, lower: float, upper: float) -> float:
    return log((upper - x if is_upper else x - lower) / (upper - lower))


uniform = univariate(
    "uniform",
    "finite bounds, the lower below the upper",
    is_valid=lambda lower, upper: are_positive(upper - lower),
    support=lambda lower, upper: (lower, upper),
    log_density=lambda x, lower, upper: -log(upper - lower),
    log_tail=_uniform_tail,
    draw=lambda rng, lower, upper: lower + (upper - lower) * rng.random(),
    quantile=lambda p, lower, upper: lower + (upper - lower) * p,
)


@kernel
def _beta_density(x: float, a: float, b: float) -> float:
    return times_log(a - 1.0, log(x)) + times_log(b - 1.0, log1p(-x)) - log_beta(a, b)


@kernel
def _beta_draw(rng: Rng, a: float, b: float) -> float:
    """It needs no guard, which would hide from the compiler the exact logs of a draw that rounds to 0 or 1."""
    return logistic(logit_beta_variate(rng, a, b))


beta = dataclasses.replace(
    univariate(
        "beta",
        "positive shapes",
        is_valid=are_positive,
        support=unit_interval,
        log_density=_beta_density,
        log_tail=lambda upper, x, a, b: log_beta_tail(upper, a, b, logit(x)),
        draw=_beta_draw,
        mean=lambda a, b: a / (a + b),
    ),
    draw=_beta_draw,
)


@kernel
def _von_mises_density(x: float, mean: float, concentration: float) -> float:
    """Periodic, so that observed angles may lie on any turn."""
    if not (is_not_negative(concentration) and is_finite(x)):
        return -inf
    log_height = -log(2 * pi) - log_scaled_bessel_i0(concentration)
    return log_height - (2.0 * concentration) * sin(0.5 * (x - mean)) ** 2


@kernel
def _von_mises_tail(upper: bool, x: float, mean: float, concentration: float) -> float:
    start = x - mean if x > mean else mean - x
    length = pi - start
    decay = 1.0 + length * (sqrt(concentration) + concentration * sin(start))
    log_smaller = log(length) + log_integral(
        lambda s: (
            _von_mises_density(start + length * logistic(s), 0.0, concentration) + log_logistic(s) + log1m_logistic(s)
        ),
        -log(decay),
        1.0,
    )
    return either_tail(upper, x > mean, log_smaller)


von_mises = dataclasses.replace(
    univariate(
        "von_mises",
        "a concentration that is not negative",
        is_valid=lambda mean, concentration: is_not_negative(concentration),
        support=lambda mean, concentration: (mean - pi, mean + pi),
        log_density=_von_mises_density,
        log_tail=_von_mises_tail,
        draw=lambda rng, mean, concentration: mean + rng.vonmises(0.0, concentration),
    ),
    log_density=_von_mises_density,
)
