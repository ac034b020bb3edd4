"""A subset of a given size, as indicators, with probability in proportion to the product of its members' weights."""

import math

from lacewing.compiler.intrinsics import Matrix, Rng, Vector, computed, exp, log, zeros
from lacewing.compiler.kernels import kernel
from lacewing.library.distribution import Distribution, unit_interval
from lacewing.library.matrices.forms import spoil_unless
from lacewing.library.multivariate.common import impossible_unless, is_count
from lacewing.library.special import log_add_exp, xlogy
from lacewing.library.vectors import total
from lacewing.library.weights import are_weights


@kernel
def _log_totals(weights: Vector, size: int) -> Matrix:
    """At [i, m], the log of the total weight of all subsets of m among the first i items."""
    totals = zeros((len(weights) + 1, size + 1))
    totals[0, 1:] = -math.inf
    for i in range(len(weights)):
        log_weight = log(weights[i])
        for m in range(1, size + 1):
            totals[i + 1, m] = log_add_exp(totals[i, m], log_weight + totals[i, m - 1])
    return totals


@kernel
def _is_valid(weights: Vector, size: float) -> bool:
    available = total(computed(len(weights), lambda k: float(weights[k] > 0)))
    return are_weights(weights) and is_count(size) and size <= available


@kernel
def _log_density(x: Vector, weights: Vector, size: float) -> float:
    assert len(x) == len(weights), "the sizes of the indicators and the weights do not match"
    strays = total(computed(len(x), lambda k: float(x[k] != 0 and x[k] != 1)))
    valid = _is_valid(weights, size) and strays == 0 and total(x) == size
    members = int(size) if valid else 0
    log_weight = total(computed(len(x), lambda k: xlogy(x[k], weights[k])))
    return impossible_unless(valid, log_weight - _log_totals(weights, members)[len(x), members])


@kernel
def _draw(rng: Rng, weights: Vector, size: float) -> Vector:
    valid = _is_valid(weights, size)
    left = int(size) if valid else 0
    totals = _log_totals(weights, left)
    x = zeros(len(weights))
    for i in range(len(weights) - 1, -1, -1):
        if left > 0 and rng.random() >= exp(totals[i, left] - totals[i + 1, left]):
            x[i] = 1.0
            left -= 1
    return spoil_unless(valid, x)


sample_without_replacement = Distribution(
    "sample_without_replacement",
    ("weights", "size"),
    _log_density,
    _draw,
    support=unit_interval,
    domain="weights that are not negative, and a whole size no larger than the number of positive weights",
    discrete=True,
    rank=1,
    parameter_ranks=(1, 0),
)
