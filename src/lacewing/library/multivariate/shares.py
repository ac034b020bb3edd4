"""Dividing a whole among categories: the Dirichlet, the multinomial, and their compound."""

import dataclasses
import math

from lacewing.compiler.intrinsics import Rng, Vector, computed, copy, lgamma, zeros
from lacewing.compiler.kernels import kernel
from lacewing.library.distribution import Distribution, unit_interval
from lacewing.library.matrices.forms import spoil_unless
from lacewing.library.multivariate.common import (
    UNIT_TOLERANCE,
    impossible_unless,
    is_count,
)
from lacewing.library.special import log_factorial, log_rising, xlogy
from lacewing.library.staging import indices
from lacewing.library.variates import binomial_variate, log_gamma_variate
from lacewing.library.vectors import cumulative_sum, softmax, total
from lacewing.library.weights import are_weights


@kernel
def _dirichlet_of_rounded(x: Vector, alpha: Vector) -> float:
    assert len(x) == len(alpha), "the sizes of the value and the concentrations do not match"
    result = lgamma(total(alpha))
    for k in indices(0, len(x), len(x)):
        if alpha[k] == 0:
            result += 0.0 if x[k] == 0 else -math.inf
        else:
            result += xlogy(alpha[k] - 1, x[k]) - lgamma(alpha[k])
    return impossible_unless(are_weights(alpha), result)


@kernel
def _dirichlet(x: Vector, alpha: Vector) -> float:
    return impossible_unless(abs(total(x) - 1) <= UNIT_TOLERANCE, _dirichlet_of_rounded(x, alpha))


@kernel
def _draw_dirichlet(rng: Rng, alpha: Vector) -> Vector:
    logs = zeros(len(alpha))
    for k in range(len(alpha)):
        logs[k] = -math.inf if alpha[k] == 0 else log_gamma_variate(rng, alpha[k])
    return copy(softmax(logs))


@kernel
def _log_arrangements(x: Vector, trials: float) -> float:
    """The log of the multinomial coefficient, or -inf unless x are counts that add up to the trials."""
    result = log_factorial(trials)
    for k in range(len(x)):
        result -= log_factorial(x[k]) if is_count(x[k]) else math.inf
    return result if total(x) == trials else -math.inf


@kernel
def _can_share(weights: Vector, trials: float) -> bool:
    """No trials need no weight, as in a cohort that nobody joined."""
    return are_weights(weights) or (trials == 0 and total(computed(len(weights), lambda k: abs(weights[k]))) == 0)


@kernel
def _multinomial(x: Vector, weights: Vector, trials: float) -> float:
    assert len(x) == len(weights), "the sizes of the counts and the weights do not match"
    log_weight = total(computed(len(x), lambda k: xlogy(x[k], weights[k]))) - xlogy(trials, total(weights))
    return impossible_unless(_can_share(weights, trials), _log_arrangements(x, trials) + log_weight)


@kernel
def _draw_multinomial(rng: Rng, weights: Vector, trials: float) -> Vector:
    counts = zeros(len(weights))
    valid = _can_share(weights, trials) and is_count(trials)
    if valid:
        # From the last category back, so that the first with any weight gets a share of exactly 1.
        up_to = cumulative_sum(weights)
        left = float(trials)
        for k in range(len(weights) - 1, -1, -1):
            if weights[k] > 0 and left > 0:
                taken = binomial_variate(rng, left, weights[k] / up_to[k])
                counts[k] = taken
                left -= taken
    return spoil_unless(valid, counts)


@kernel
def _log_rising(alpha: float, count: float) -> float:
    return 0.0 if count == 0 else log_rising(alpha, count)


@kernel
def _dirichlet_multinomial(x: Vector, alpha: Vector, trials: float) -> float:
    assert len(x) == len(alpha), "the sizes of the counts and the concentrations do not match"
    log_weight = total(computed(len(x), lambda k: _log_rising(alpha[k], x[k]))) - _log_rising(total(alpha), trials)
    return impossible_unless(are_weights(alpha), _log_arrangements(x, trials) + log_weight)


@kernel
def _draw_dirichlet_multinomial(rng: Rng, alpha: Vector, trials: float) -> Vector:
    return _draw_multinomial(rng, _draw_dirichlet(rng, alpha), trials)


dirichlet = Distribution(
    "dirichlet",
    ("alpha",),
    _dirichlet,
    _draw_dirichlet,
    support=unit_interval,
    domain="concentrations that are not negative, and not all 0",
    rank=1,
    parameter_ranks=(1,),
    constraint="simplex",
)
dirichlet_of_rounded = dataclasses.replace(dirichlet, log_density=_dirichlet_of_rounded)  # shares need not add up to 1
multinomial = Distribution(
    "multinomial",
    ("weights", "trials"),
    _multinomial,
    _draw_multinomial,
    support=lambda weights, trials: (0.0, trials),
    domain="weights that are not negative and not all 0, and a whole number of trials",
    discrete=True,
    rank=1,
    parameter_ranks=(1, 0),
)
dirichlet_multinomial = Distribution(
    "dirichlet_multinomial",
    ("alpha", "trials"),
    _dirichlet_multinomial,
    _draw_dirichlet_multinomial,
    support=lambda alpha, trials: (0.0, trials),
    domain="concentrations that are not negative and not all 0, and a whole number of trials",
    discrete=True,
    rank=1,
    parameter_ranks=(1, 0),
)
