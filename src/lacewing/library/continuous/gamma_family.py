"""The gamma distribution, and those of powers and ratios of gamma variables."""

import dataclasses
from math import inf, nan

from lacewing.compiler.intrinsics import Rng, exp, lgamma, log
from lacewing.compiler.kernels import kernel
from lacewing.library.distribution import Distribution, Kernel, from_zero
from lacewing.library.links import softplus
from lacewing.library.special import log_beta, log_beta_tail, log_gamma_tail, times_log
from lacewing.library.univariate import are_positive, univariate
from lacewing.library.variates import log_gamma_variate, logit_beta_variate


def _family(
    name: str, domain: str, log_density: Kernel, log_tail: Kernel, log_draw: Kernel, mean: Kernel | None = None
) -> Distribution:
    @kernel
    def draw(rng: Rng, *parameters: float) -> float:
        """With exp outside the guard, the compiler still has the log of a draw that underflows."""
        return exp(log_draw(rng, *parameters) if are_positive(*parameters) else nan)

    guarded = univariate(
        name, domain, is_valid=are_positive, support=from_zero, log_density=log_density, log_tail=log_tail, draw=draw
    )
    return dataclasses.replace(guarded, draw=draw, mean=mean)


@kernel
def _gamma_density(x: float, shape: float, rate: float) -> float:
    return (shape * log(rate) - lgamma(shape)) + times_log(shape - 1.0, log(x)) - rate * x


gamma = _family(
    "gamma",
    "a positive shape and a positive rate",
    log_density=_gamma_density,
    log_tail=lambda upper, x, shape, rate: log_gamma_tail(upper, shape, log(x) + log(rate)),
    log_draw=lambda rng, shape, rate: log_gamma_variate(rng, shape) - log(rate),
    mean=lambda shape, rate: shape / rate,
)

chi_square = _family(
    "chi_square",
    "positive degrees of freedom",
    log_density=lambda x, df: _gamma_density(x, 0.5 * df, 0.5),
    log_tail=lambda upper, x, df: log_gamma_tail(upper, 0.5 * df, log(x) - log(2.0)),
    log_draw=lambda rng, df: log_gamma_variate(rng, 0.5 * df) + log(2.0),
)


@kernel
def _inverse_gamma_density(x: float, shape: float, scale: float) -> float:
    if log(x) == -inf:
        return -inf
    return (shape * log(scale) - lgamma(shape)) - (shape + 1.0) * log(x) - scale * (1.0 / x)


inverse_gamma = _family(
    "inverse_gamma",
    "a positive shape and a positive scale",
    log_density=_inverse_gamma_density,
    log_tail=lambda upper, x, shape, scale: log_gamma_tail(not upper, shape, log(scale) - log(x)),
    log_draw=lambda rng, shape, scale: log(scale) - log_gamma_variate(rng, shape),
)


@kernel
def _generalised_gamma_density(x: float, shape: float, rate: float, power: float) -> float:
    """(rate x)^power is gamma with this shape and rate 1."""
    log_scaled = log(x) + log(rate)
    log_height = log(power) + log(rate) - lgamma(shape)
    return log_height + times_log(power * shape - 1.0, log_scaled) - exp(power * log_scaled)


generalised_gamma = _family(
    "generalised_gamma",
    "a positive shape, rate and power",
    log_density=_generalised_gamma_density,
    log_tail=lambda upper, x, shape, rate, power: log_gamma_tail(upper, shape, power * (log(x) + log(rate))),
    log_draw=lambda rng, shape, rate, power: log_gamma_variate(rng, shape) / power - log(rate),
)


@kernel
def _f_density(x: float, df1: float, df2: float) -> float:
    log_ratio = log(df1) - log(df2)
    log_odds = log(x) + log_ratio
    log_height = log_ratio - log_beta(0.5 * df1, 0.5 * df2)
    return log_height + times_log(0.5 * df1 - 1.0, log_odds) - (0.5 * (df1 + df2)) * softplus(log_odds)


@kernel
def _f_tail(upper: bool, x: float, df1: float, df2: float) -> float:
    return log_beta_tail(upper, 0.5 * df1, 0.5 * df2, log(x) + (log(df1) - log(df2)))


@kernel
def _f_log_draw(rng: Rng, df1: float, df2: float) -> float:
    return logit_beta_variate(rng, 0.5 * df1, 0.5 * df2) + (log(df2) - log(df1))


f = _family("f", "positive degrees of freedom", _f_density, _f_tail, _f_log_draw)

generalised_f = univariate(
    "generalised_f",
    "positive degrees of freedom and a positive scale",
    is_valid=lambda df1, df2, location, scale: are_positive(df1, df2, scale),
    support=lambda df1, df2, location, scale: (location, inf),
    log_density=lambda x, df1, df2, location, scale: _f_density((x - location) / scale, df1, df2) - log(scale),
    log_tail=lambda upper, x, df1, df2, location, scale: _f_tail(upper, (x - location) / scale, df1, df2),
    draw=lambda rng, df1, df2, location, scale: location + scale * exp(_f_log_draw(rng, df1, df2)),
)
