"""A finite mixture of normal distributions."""

from collections.abc import Callable
from math import inf

from lacewing.compiler.intrinsics import Rng, Vector, detach, exp, is_finite, log
from lacewing.compiler.kernels import kernel
from lacewing.library.continuous.location_scale import normal
from lacewing.library.links import log_normal_cdf
from lacewing.library.univariate import are_positive, univariate
from lacewing.library.weights import are_weights, draw_position, sum_of, total_weight


@kernel
def _is_valid(means: Vector, sds: Vector, weights: Vector) -> bool:
    if len(means) != len(weights) or len(sds) != len(weights):
        return False
    faults = sum_of(lambda k: 0.0 if is_finite(means[k]) and are_positive(sds[k]) else 1.0, len(sds))
    return faults == 0 and are_weights(weights)


@kernel
def _log_mean(log_term: Callable[[int], float], weights: Vector) -> float:
    largest = -inf
    for k in range(len(weights)):
        largest = max(largest, log(weights[k]) + log_term(k))
    shift = detach(largest) if largest > -inf else 0.0
    total = sum_of(lambda k: exp(log(weights[k]) + log_term(k) - shift), len(weights))
    return shift + log(total) - log(total_weight(weights))


@kernel
def _density(x: float, means: Vector, sds: Vector, weights: Vector) -> float:
    return _log_mean(lambda k: normal.log_density(x, means[k], sds[k]), weights)


@kernel
def _tail(upper: bool, x: float, means: Vector, sds: Vector, weights: Vector) -> float:
    return _log_mean(lambda k: log_normal_cdf((means[k] - x if upper else x - means[k]) / sds[k]), weights)


@kernel
def _draw(rng: Rng, means: Vector, sds: Vector, weights: Vector) -> float:
    k = draw_position(rng, weights)
    return means[k] + sds[k] * rng.standard_normal()


normal_mixture = univariate(
    "normal_mixture",
    "vectors of one length, with positive sds, and weights that are not negative and not all 0",
    is_valid=_is_valid,
    log_density=_density,
    log_tail=_tail,
    draw=_draw,
    parameter_ranks=(1, 1, 1),
)
