"""Families on the real line that shift and stretch one standard law."""

import dataclasses
import math
from math import inf, pi

import numpy as np

from lacewing.compiler.intrinsics import Rng, exp, log, log1p, with_partials
from lacewing.compiler.kernels import kernel
from lacewing.library.distribution import Distribution, Kernel
from lacewing.library.links import (
    cloglog,
    log1m_logistic,
    log_inverse_cloglog,
    log_logistic,
    log_normal_cdf,
    logit,
    probit,
)
from lacewing.library.special import atan2, log_beta_tail, log_rising, tan
from lacewing.library.special.gaussian import LOG_ROOT_TWO_PI
from lacewing.library.special.logs import LOG_TWO
from lacewing.library.univariate import are_positive, as_floats, univariate
from lacewing.library.variates import log_gamma_variate

LOG_PI = math.log(pi)


def _family(
    name: str,
    log_density: Kernel,
    log_tail: Kernel,
    quantile: Kernel,
    draw: Kernel | None = None,
    parameters: tuple[str, str] = ("location", "scale"),
    mean: float = 0.0,
) -> Distribution:
    """From functions of the standard law. Draws are by inversion, unless there is a better way."""
    standard_draw = draw or (lambda rng: quantile(rng.random()))
    return univariate(
        name,
        f"a positive {parameters[1]}",
        parameters=parameters,
        is_valid=lambda location, scale: are_positive(scale),
        log_density=lambda x, location, scale: log_density((x - location) * (1.0 / scale)) - log(scale),
        log_tail=lambda upper, x, location, scale: log_tail(upper, (x - location) * (1.0 / scale)),
        draw=lambda rng, location, scale: location + scale * standard_draw(rng),
        quantile=lambda p, location, scale: location + scale * quantile(p),
        mean=lambda location, scale: location + scale * mean,
        location_scale=True,
    )


@kernel
def _normal_density(x: float, mean: float, sd: float) -> float:
    """The guard involves sd alone, so that it leaves the loops of this commonest density along with log(sd)."""
    x, mean, sd = as_floats(x, mean, sd)
    log_height, inverse = (-LOG_ROOT_TWO_PI - log(sd), 1.0 / sd) if sd > 0 else (-inf, 1.0)
    z = (x - mean) * inverse
    return log_height - 0.5 * (z * z)


normal = dataclasses.replace(
    _family(
        "normal",
        log_density=lambda z: _normal_density(z, 0.0, 1.0),
        log_tail=lambda upper, z: log_normal_cdf(-z if upper else z),
        quantile=probit,
        draw=lambda rng: rng.standard_normal(),
        parameters=("mean", "sd"),
    ),
    log_density=_normal_density,
)


@kernel
def _cauchy_tail(upper: bool, z: float) -> float:
    smaller = atan2(1.0, abs(z)) * (1 / pi)
    inward = -z if upper else z
    value = log(smaller) if inward < 0 else log1p(-smaller)
    return with_partials(value, (inward, exp(-LOG_PI - log1p(z * z) - value)))


@kernel
def _cauchy_quantile(p: float) -> float:
    if 0.25 < p < 0.75:
        return tan(pi * (p - 0.5))
    return -1.0 / tan(pi * p) if p < 0.5 else 1.0 / tan(pi * (1.0 - p))


cauchy = _family("cauchy", lambda z: -LOG_PI - log1p(z * z), _cauchy_tail, _cauchy_quantile)

logistic = _family(
    "logistic",
    log_density=lambda z: log_logistic(z) + log1m_logistic(z),
    log_tail=lambda upper, z: log1m_logistic(z) if upper else log_logistic(z),
    quantile=logit,
)


@kernel
def _laplace_tail(upper: bool, z: float) -> float:
    inward = -z if upper else z
    return inward - LOG_TWO if inward < 0 else log1p(-0.5 * exp(-inward))


@kernel
def _laplace_quantile(p: float) -> float:
    return log(2.0 * p) if p < 0.5 else -log(2.0 * (1.0 - p))


laplace = _family("laplace", lambda z: -LOG_TWO - abs(z), _laplace_tail, _laplace_quantile)

gumbel = _family(
    "gumbel",
    log_density=lambda z: -z - exp(-z),
    log_tail=lambda upper, z: log_inverse_cloglog(-z) if upper else -exp(-z),
    quantile=lambda p: -log(-log(p)),
    mean=np.euler_gamma,
)

# The log of a Weibull lifetime.
gumbel_of_minima = _family(
    "gumbel_of_minima",
    log_density=lambda z: z - exp(z),
    log_tail=lambda upper, z: -exp(z) if upper else log_inverse_cloglog(z),
    quantile=cloglog,
    mean=-np.euler_gamma,
)


@kernel
def _student_t_density(x: float, df: float, location: float, scale: float) -> float:
    z = (x - location) * (1.0 / scale)
    log_height = log_rising(0.5 * df, 0.5) - 0.5 * (LOG_PI + log(df)) - log(scale)
    return log_height - (0.5 * (df + 1.0)) * log1p(z * z * (1.0 / df))


@kernel
def _student_t_tail(upper: bool, x: float, df: float, location: float, scale: float) -> float:
    inward = (location - x if upper else x - location) * (1.0 / scale)
    if inward == 0:  # where the route through log |z| has no derivative
        return with_partials(-LOG_TWO, (inward, 2.0 * exp(_student_t_density(0.0, df, 0.0, 1.0))))
    log_smaller = log_beta_tail(False, 0.5 * df, 0.5, log(df) - 2.0 * log(abs(inward))) - LOG_TWO
    return log_smaller if inward < 0 else log1p(-exp(log_smaller))


@kernel
def _student_t_draw(rng: Rng, df: float, location: float, scale: float) -> float:
    return location + scale * rng.standard_normal() * exp(0.5 * (log(0.5 * df) - log_gamma_variate(rng, 0.5 * df)))


student_t = univariate(
    "student_t",
    "positive degrees of freedom and a positive scale",
    is_valid=lambda df, location, scale: are_positive(df, scale),
    log_density=_student_t_density,
    log_tail=_student_t_tail,
    draw=_student_t_draw,
    mean=lambda df, location, scale: location,
    location_scale=True,
)

flat = Distribution("flat", (), log_density=lambda x: 0.0, draw=None)
