"""Skewed relatives of the normal and Laplace distributions."""

from lacewing.compiler.intrinsics import Rng, exp, log, log1p, sqrt
from lacewing.compiler.kernels import kernel
from lacewing.library.links import log_normal_cdf, normal_cdf
from lacewing.library.special import log_add_exp, log_diff_exp, owens_t
from lacewing.library.special.gaussian import LOG_ROOT_TWO_PI
from lacewing.library.special.logs import LOG_TWO
from lacewing.library.special.sums import log_integral
from lacewing.library.univariate import are_positive, either_tail, univariate

SMALLEST_EXACT_DIFFERENCE = 1e-4


@kernel
def _skew_normal_density(x: float, location: float, scale: float, shape: float) -> float:
    z = (x - location) * (1.0 / scale)
    return (LOG_TWO - LOG_ROOT_TWO_PI - log(scale)) - 0.5 * (z * z) + log_normal_cdf(shape * z)


@kernel
def _skew_normal_tail(upper: bool, x: float, location: float, scale: float, shape: float) -> float:
    z = (x - location) * (1.0 / scale)
    is_above = z > 0
    z, shape = (-z, -shape) if is_above else (z, shape)
    mass = normal_cdf(z) - 2.0 * owens_t(z, shape)
    if mass > SMALLEST_EXACT_DIFFERENCE:
        log_mass = log(mass)
    else:
        steepness = sqrt(1.0 + max(shape, 0.0) ** 2)
        log_reach = -log(steepness * (1.0 - steepness * z))
        log_mass = log_integral(lambda s: _skew_normal_density(z - exp(s), 0.0, 1.0, shape) + s, log_reach, 0.5)
    return either_tail(upper, is_above, log_mass)


@kernel
def _skew_normal_draw(rng: Rng, location: float, scale: float, shape: float) -> float:
    z = rng.standard_normal()
    return location + scale * (z if rng.standard_normal() < shape * z else -z)


skew_normal = univariate(
    "skew_normal",
    "a positive scale",
    is_valid=lambda location, scale, shape: are_positive(scale),
    log_density=_skew_normal_density,
    log_tail=_skew_normal_tail,
    draw=_skew_normal_draw,
)


@kernel
def _log_carried_past(x: float, mean: float, sd: float, rate: float) -> float:
    """The log probability that the normal part is below x and the exponential part takes the sum past it."""
    z, shift = (x - mean) * (1.0 / sd), rate * sd
    return shift * (0.5 * shift - z) + log_normal_cdf(z - shift)


@kernel
def _exp_modified_normal_tail(upper: bool, x: float, mean: float, sd: float, rate: float) -> float:
    z, carried = (x - mean) * (1.0 / sd), _log_carried_past(x, mean, sd, rate)
    if upper:
        return log_add_exp(log_normal_cdf(-z), carried)
    return log_diff_exp(log_normal_cdf(z), min(carried, log_normal_cdf(z)))


exp_modified_normal = univariate(
    "exp_modified_normal",
    "a positive sd and a positive rate",
    is_valid=lambda mean, sd, rate: are_positive(sd, rate),
    log_density=lambda x, mean, sd, rate: log(rate) + _log_carried_past(x, mean, sd, rate),
    log_tail=_exp_modified_normal_tail,
    draw=lambda rng, mean, sd, rate: mean + sd * rng.standard_normal() + rng.standard_exponential() / rate,
)


@kernel
def _skew_laplace_decay(x: float, location: float, scale: float, skewness: float) -> float:
    z = (x - location) * (2.0 / scale)
    return z * (skewness - 1.0 if z < 0 else skewness)


@kernel
def _skew_laplace_density(x: float, location: float, scale: float, skewness: float) -> float:
    """The skewness is the probability below the location."""
    log_height = LOG_TWO + log(skewness) + log1p(-skewness) - log(scale)
    return log_height - _skew_laplace_decay(x, location, scale, skewness)


@kernel
def _skew_laplace_tail(upper: bool, x: float, location: float, scale: float, skewness: float) -> float:
    log_side = log1p(-skewness) if x >= location else log(skewness)
    return either_tail(upper, x >= location, log_side - _skew_laplace_decay(x, location, scale, skewness))


@kernel
def _skew_laplace_quantile(p: float, location: float, scale: float, skewness: float) -> float:
    if p < skewness:
        return location + 0.5 * scale * (log(p) - log(skewness)) / (1.0 - skewness)
    return location + 0.5 * scale * (log1p(-skewness) - log1p(-p)) / skewness


skew_laplace = univariate(
    "skew_laplace",
    "a positive scale and a skewness between 0 and 1",
    is_valid=lambda location, scale, skewness: are_positive(scale, skewness, 1.0 - skewness),
    log_density=_skew_laplace_density,
    log_tail=_skew_laplace_tail,
    draw=lambda rng, *parameters: _skew_laplace_quantile(rng.random(), *parameters),
    quantile=_skew_laplace_quantile,
)
