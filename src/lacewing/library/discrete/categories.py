"""Choices among a list of categories, which are numbered from 1, or among a range of whole numbers."""

from math import inf

from lacewing.compiler.intrinsics import Rng, Vector, exp, floor, log
from lacewing.compiler.kernels import kernel
from lacewing.library.distribution import Distribution, Kernel
from lacewing.library.links import log1m_logistic, log_inverse_cloglog, log_logistic, log_normal_cdf, logit
from lacewing.library.special import log1m_exp, log_diff_exp
from lacewing.library.univariate import is_whole, univariate
from lacewing.library.weights import are_weights, draw_position, sum_of, total_weight


@kernel(checked=False)
def _categorical_density(x: float, weights: Vector) -> float:
    return log(weights[int(x) - 1]) - log(total_weight(weights))


@kernel(checked=False)
def _categorical_tail(upper: bool, x: float, weights: Vector) -> float:
    part = sum_of(lambda k: weights[k] if (k >= x if upper else k < x) else 0.0, len(weights))
    return log(part) - log(total_weight(weights))


categorical = univariate(
    "categorical",
    "weights that are not negative and not all 0",
    is_valid=are_weights,
    support=lambda weights: (1.0, weights.shape[0]),
    log_density=_categorical_density,
    log_tail=_categorical_tail,
    draw=lambda rng, weights: draw_position(rng, weights) + 1.0,
    discrete=True,
    parameter_ranks=(1,),
)


@kernel
def _uniform_tail(is_upper: bool, x: float, lower: float, upper: float) -> float:
    return log((upper - x if is_upper else x - lower + 1.0) / (upper - lower + 1.0))


discrete_uniform = univariate(
    "discrete_uniform",
    "whole numbers as bounds, the lower not above the upper",
    is_valid=lambda lower, upper: is_whole(lower) & is_whole(upper) & (lower <= upper),
    support=lambda lower, upper: (lower, upper),
    log_density=lambda x, lower, upper: -log(upper - lower + 1.0),
    log_tail=_uniform_tail,
    draw=lambda rng, lower, upper: lower + floor((upper - lower + 1.0) * rng.random()),
    discrete=True,
)


@kernel(checked=False)
def _are_in_order(eta: float, cutpoints: Vector) -> bool:
    return sum_of(lambda k: 0.0 if cutpoints[k] <= cutpoints[k + 1] else 1.0, len(cutpoints) - 1) == 0


def _ordinal(
    name: str, log_cdf: Kernel, log_between: Kernel, draw_noise: Kernel, log_ccdf: Kernel | None = None
) -> Distribution:
    """The category is 1 more than the number of cutpoints below eta plus noise, which is symmetric by default."""
    log_above = log_ccdf or (lambda gap: log_cdf(-gap))

    @kernel(checked=False)
    def log_density(x: float, eta: float, cutpoints: Vector) -> float:
        lower = cutpoints[int(x) - 2] if x > 1 else -inf
        upper = cutpoints[int(x) - 1] if x <= len(cutpoints) else inf
        return log_between(eta, lower, upper)

    @kernel(checked=False)
    def log_tail(upper: bool, x: float, eta: float, cutpoints: Vector) -> float:
        gap = cutpoints[int(x) - 1] - eta
        return log_above(gap) if upper else log_cdf(gap)

    @kernel(checked=False)
    def draw(rng: Rng, eta: float, cutpoints: Vector) -> float:
        latent = eta + draw_noise(rng)
        return 1.0 + sum_of(lambda k: 1.0 if cutpoints[k] < latent else 0.0, len(cutpoints))

    return univariate(
        name,
        "cutpoints in increasing order",
        is_valid=_are_in_order,
        support=lambda eta, cutpoints: (1.0, cutpoints.shape[0] + 1),
        log_density=log_density,
        log_tail=log_tail,
        draw=draw,
        discrete=True,
        parameter_ranks=(0, 1),
    )


@kernel
def _logistic_between(eta: float, lower: float, upper: float) -> float:
    """The difference of the two CDFs, as a product that cannot cancel."""
    return log_logistic(upper - eta) + log1m_logistic(lower - eta) + log1m_exp(lower - upper)


@kernel
def _normal_between(eta: float, lower: float, upper: float) -> float:
    near, far = (eta - lower, eta - upper) if lower > eta else (upper - eta, lower - eta)
    return log_diff_exp(log_normal_cdf(near), log_normal_cdf(far))


@kernel
def _minimum_between(eta: float, lower: float, upper: float) -> float:
    """Outliving the lower end, and then not the upper."""
    rest = log_inverse_cloglog(upper - eta + log1m_exp(lower - upper)) if upper < inf else 0.0
    return rest - exp(lower - eta)


ordered_cloglog = _ordinal(
    "ordered_cloglog",
    log_inverse_cloglog,
    _minimum_between,
    lambda rng: log(rng.standard_exponential()),
    lambda gap: -exp(gap),
)
ordered_logistic = _ordinal("ordered_logistic", log_logistic, _logistic_between, lambda rng: logit(rng.random()))
ordered_probit = _ordinal("ordered_probit", log_normal_cdf, _normal_between, lambda rng: rng.standard_normal())
