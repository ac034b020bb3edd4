"""The non-central chi-square and t distributions, as mixtures that are summed or integrated numerically."""

from lacewing.compiler.intrinsics import Rng, exp, is_finite, lgamma, log, sqrt
from lacewing.compiler.kernels import kernel
from lacewing.library.distribution import from_zero
from lacewing.library.links import log_normal_cdf
from lacewing.library.special import expm1, log_gamma_tail, times_log, xlogy
from lacewing.library.special.gamma import STIRLING_FROM
from lacewing.library.special.gaussian import LOG_ROOT_TWO_PI
from lacewing.library.special.logs import LOG_TWO
from lacewing.library.special.sums import log_integral, log_sum_around
from lacewing.library.univariate import are_positive, either_tail, is_not_negative, univariate
from lacewing.library.variates import log_gamma_variate, poisson_variate


@kernel
def _log_weight(k: float, noncentrality: float) -> float:
    """Of the central chi-square with 2 k more degrees of freedom."""
    return xlogy(k, 0.5 * noncentrality) - 0.5 * noncentrality - lgamma(k + 1.0)


@kernel
def _likeliest_component(x: float, df: float, noncentrality: float) -> float:
    return 0.25 * (sqrt(df * df + 4.0 * noncentrality * x) - df)


@kernel
def _chi_square_density(x: float, df: float, noncentrality: float) -> float:
    log_half, shape = log(x) - LOG_TWO, 0.5 * df
    return (-0.5 * x - LOG_TWO) + log_sum_around(
        lambda k: _log_weight(k, noncentrality) + times_log(shape + k - 1.0, log_half) - lgamma(shape + k),
        _likeliest_component(x, df, noncentrality),
    )


@kernel
def _chi_square_tail(upper: bool, x: float, df: float, noncentrality: float) -> float:
    likeliest = _likeliest_component(x, df, noncentrality)
    peak = max(likeliest, 0.5 * noncentrality) if upper else min(likeliest, 0.5 * noncentrality)
    log_mass = log_sum_around(
        lambda k: _log_weight(k, noncentrality) + log_gamma_tail(upper, 0.5 * df + k, log(x) - LOG_TWO), peak
    )
    return min(log_mass, 0.0)


@kernel
def _chi_square_draw(rng: Rng, df: float, noncentrality: float) -> float:
    return 2.0 * exp(log_gamma_variate(rng, 0.5 * df + poisson_variate(rng, 0.5 * noncentrality)))


noncentral_chi_square = univariate(
    "noncentral_chi_square",
    "positive degrees of freedom and a noncentrality that is not negative",
    is_valid=lambda df, noncentrality: are_positive(df) & is_not_negative(noncentrality),
    support=from_zero,
    log_density=_chi_square_density,
    log_tail=_chi_square_tail,
    draw=_chi_square_draw,
)


@kernel
def _log_divisor_density(s: float, df: float) -> float:
    """Of s, the log of the root of a chi-square over its degrees of freedom."""
    half = 0.5 * df
    if half > STIRLING_FROM:
        log_height = 0.5 * log(half) - LOG_ROOT_TWO_PI - 1.0 / (12.0 * half)
    else:
        log_height = half * (log(half) - 1.0) - lgamma(half)
    return (LOG_TWO + log_height) + half * (2.0 * s - expm1(2.0 * s))


@kernel
def _likeliest_divisor(t: float, df: float, delta: float) -> tuple[float, float]:
    """The mode of s given t, and the width of that peak."""
    spread, pull = df + t * t, t * delta
    root = sqrt(pull * pull + 4.0 * spread * (df + 1.0))
    divisor = (pull + root) / (2.0 * spread) if pull > 0 else 2.0 * (df + 1.0) / (root - pull)
    return log(divisor), 1.0 / sqrt(spread * divisor * divisor + df + 1.0)


@kernel
def _t_density(x: float, df: float, delta: float, scale: float) -> float:
    """x / scale is (Z + delta) / exp(s), for a standard normal Z."""
    t = x * (1.0 / scale)
    centre, width = _likeliest_divisor(t, df, delta)
    log_mean = log_integral(lambda s: _log_divisor_density(s, df) + s - 0.5 * (t * exp(s) - delta) ** 2, centre, width)
    return log_mean - (LOG_ROOT_TWO_PI + log(scale))


@kernel
def _t_tail(upper: bool, x: float, df: float, delta: float, scale: float) -> float:
    t = x * (1.0 / scale)
    centre, width = _likeliest_divisor(t, df, delta)
    sign = -1.0 if t > delta else 1.0
    log_smaller = log_integral(
        lambda s: _log_divisor_density(s, df) + log_normal_cdf(sign * (t * exp(s) - delta)), centre, width
    )
    return either_tail(upper, t > delta, log_smaller)


@kernel
def _t_draw(rng: Rng, df: float, delta: float, scale: float) -> float:
    return scale * (rng.standard_normal() + delta) * exp(0.5 * (log(0.5 * df) - log_gamma_variate(rng, 0.5 * df)))


# JAGS's dnt(mu, tau, k) has df = k, delta = mu sqrt(tau) and scale = 1 / sqrt(tau).
noncentral_t = univariate(
    "noncentral_t",
    "positive degrees of freedom, a finite delta and a positive scale",
    is_valid=lambda df, delta, scale: are_positive(df, scale) & is_finite(delta),
    log_density=_t_density,
    log_tail=_t_tail,
    draw=_t_draw,
)
