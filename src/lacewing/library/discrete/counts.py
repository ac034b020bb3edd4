"""Counts with no upper limit."""

from math import inf

from lacewing.compiler.intrinsics import Rng, exp, floor, lgamma, log, log1p
from lacewing.compiler.kernels import kernel
from lacewing.library.discrete.trials import times_count
from lacewing.library.distribution import from_zero
from lacewing.library.links import logit
from lacewing.library.special import log1m_exp, log_add_exp, log_beta_tail, log_gamma_tail, log_rising
from lacewing.library.univariate import are_positive, either_tail, is_not_negative, is_probability, univariate
from lacewing.library.variates import log_gamma_variate, logit_beta_variate, poisson_variate

LOG_NEGLIGIBLE = -42.0
MOST_TERMS = 100_000


@kernel
def poisson_density(x: float, rate: float) -> float:
    return times_count(x, log(rate)) - rate - lgamma(x + 1.0)


poisson = univariate(
    "poisson",
    "a rate that is not negative",
    is_valid=is_not_negative,
    support=from_zero,
    log_density=poisson_density,
    log_tail=lambda upper, x, rate: log_gamma_tail(not upper, x + 1.0, log(rate)),
    draw=poisson_variate,
    mean=lambda rate: rate,
    discrete=True,
)


@kernel
def _failures_before(rng: Rng, size: float, log_odds: float) -> float:
    """A negative binomial draw, given the log odds of a success."""
    return 0.0 if size == 0 else poisson_variate(rng, exp(log_gamma_variate(rng, size) - log_odds))


@kernel
def _negative_binomial_density(x: float, size: float, p: float) -> float:
    if size == 0:
        return 0.0 if x == 0 else -inf
    return log_rising(size, x) - lgamma(x + 1.0) + size * log(p) + times_count(x, log1p(-p))


@kernel
def _negative_binomial_tail(upper: bool, x: float, size: float, p: float) -> float:
    if size == 0:
        return -inf if upper else 0.0
    return log_beta_tail(upper, size, x + 1.0, logit(p))


negative_binomial = univariate(
    "negative_binomial",
    "a size that is not negative, and a probability above 0 and up to 1",
    is_valid=lambda size, p: is_not_negative(size) & is_probability(p) & (log(p) > -inf),
    support=from_zero,
    log_density=_negative_binomial_density,
    log_tail=_negative_binomial_tail,
    draw=lambda rng, size, p: _failures_before(rng, size, logit(p)),
    mean=lambda size, p: size * (1.0 - p) / p,
    discrete=True,
)


# The number of the trial that is the first success.
geometric = univariate(
    "geometric",
    "a probability above 0 and up to 1",
    is_valid=lambda p: is_probability(p) & (log(p) > -inf),
    support=lambda p: (1.0, inf),
    log_density=lambda x, p: log(p) + times_count(x - 1.0, log1p(-p)),
    log_tail=lambda upper, x, p: x * log1p(-p) if upper else log1m_exp(x * log1p(-p)),
    draw=lambda rng, p: 1.0 + floor(rng.standard_exponential() / abs(log1p(-p))),
    discrete=True,
)


@kernel
def _mean_form_density(x: float, mean: float, dispersion: float) -> float:
    """The variance is mean + mean² / dispersion."""
    log_ways = log_rising(dispersion, x) - lgamma(x + 1.0)
    return log_ways + times_count(x, log(mean) - log(dispersion)) - (x + dispersion) * log1p(mean * (1.0 / dispersion))


negative_binomial_mean = univariate(
    "negative_binomial_mean",
    "a mean that is not negative, and a positive dispersion",
    is_valid=lambda mean, dispersion: is_not_negative(mean) & are_positive(dispersion),
    support=from_zero,
    log_density=_mean_form_density,
    log_tail=lambda upper, x, mean, dispersion: log_beta_tail(upper, dispersion, x + 1.0, log(dispersion) - log(mean)),
    draw=lambda rng, mean, dispersion: _failures_before(rng, dispersion, log(dispersion) - log(mean)),
    mean=lambda mean, dispersion: mean,
    discrete=True,
)


@kernel
def _beta_mixed_density(x: float, size: float, a: float, b: float) -> float:
    """The negative binomial's, where p is beta(a, b)."""
    log_ways = log_rising(size, x) - lgamma(x + 1.0)
    return log_ways + log_rising(a, size) + log_rising(b, x) - log_rising(a + b, size + x)


@kernel
def _beta_mixed_tail(upper: bool, x: float, size: float, a: float, b: float) -> float:
    """P(X > x) is P(G(x + 1) G(a) < G(size) G(b)), for independent gamma variables with those shapes.

    Raising a shape on the left by 1 lowers that by a value of the density. Raising the two in turn gives a series
    that converges geometrically, though the tail falls only as a power.
    """
    is_above = (x + 1.0) * a > size * b
    first, second, third, fourth = (x + 1.0, a, size, b) if is_above else (size, b, x + 1.0, a)
    total = -inf
    for _ in range(MOST_TERMS):
        first, second = (first, second) if first < second else (second, first)
        term = _beta_mixed_density(first, third, second, fourth)
        total = log_add_exp(total, term)
        if not term > total + LOG_NEGLIGIBLE:
            break
        first = first + 1.0
    return either_tail(upper, is_above, total)


beta_negative_binomial = univariate(
    "beta_negative_binomial",
    "a positive size and positive shapes",
    is_valid=are_positive,
    support=from_zero,
    log_density=_beta_mixed_density,
    log_tail=_beta_mixed_tail,
    draw=lambda rng, size, a, b: _failures_before(rng, size, logit_beta_variate(rng, a, b)),
    discrete=True,
)
