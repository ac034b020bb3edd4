"""A log density as a weighted sum of parts that do not involve the observed value, so that many rows share them."""

import math
from dataclasses import dataclass

import numpy as np

from lacewing.common.arrays import Floats, Ints
from lacewing.compiler.intrinsics import log, log1p, select
from lacewing.compiler.kernels import kernel
from lacewing.compiler.operations import log_gamma
from lacewing.graph.expressions import Block, Call, Expr, Function, is_constant, take
from lacewing.graph.folding import call, constant_values
from lacewing.graph.functions import CHOOSE, density_of
from lacewing.graph.statements import Factor
from lacewing.library import discrete, multivariate
from lacewing.library.weights import are_weights, total_weight


@kernel
def _minus_log_total(weights: object) -> float:
    return -log(total_weight(weights)) if are_weights(weights) else -math.inf


# Each is -inf or NaN wherever the whole density would be, so that no part needs another beside it.
_LOG = Function("log", log, takes_log=True)
_LOG_CHANCE = Function("log", lambda p: select(p > 1, -math.inf, log(p)), takes_log=True)
_LOG_COMPLEMENT = Function("log", lambda p: select(p < 0, -math.inf, log1p(-p)), takes_log=True)
_MINUS_RATE = Function("-", lambda rate: select(rate < 0, -math.inf, -rate))
_NORMALISER = Function("log", _minus_log_total)


@dataclass
class Part:
    """`value` has a row for each of `rows`, which are the factor's. Weights are positive, so -inf stays -inf."""

    rows: Ints
    weights: Floats
    value: Expr


def _log_factorial(counts: Floats) -> Floats:
    return np.where((counts >= 0) & (counts % 1 == 0), log_gamma(counts + 1), math.inf)


def _part(function: Function, argument: Expr, weights: Floats, rows: Ints | None = None) -> Part:
    kept = np.flatnonzero(weights > 0)
    return Part(kept if rows is None else rows[kept], weights[kept], call(function, (take(argument, kept),), len(kept)))


@np.errstate(invalid="ignore")  # infinite counts give NaN, which rejects them
def expand(factor: Factor) -> tuple[Floats, list[Part]] | None:
    """A constant for each row, and the parts. None where the distribution does not come apart."""
    law, count, args = factor.distribution, factor.count, factor.args
    ones = np.ones(count)
    if law is discrete.categorical:
        chosen = call(CHOOSE, (args[0], factor.value), count)
        return np.zeros(count), [_part(_LOG, chosen, ones), _part(_NORMALISER, args[0], ones)]
    if not is_constant(factor.value):
        return None
    if law is multivariate.multinomial and is_constant(args[1]):
        assert isinstance(factor.value, Block) and isinstance(args[0], Block)
        seen, trials = factor.value.unshared(), constant_values(args[1], count)
        counts, owners = constant_values(seen.body, seen.count), seen.members()[0]
        ways = _log_factorial(np.abs(np.floor(trials))) - np.bincount(owners, _log_factorial(counts), count)
        parts = [_part(_LOG, args[0].unshared().body, counts, owners), _part(_NORMALISER, args[0], trials)]
        return np.where(np.bincount(owners, counts, count) == trials, ways, -math.inf), parts
    if law is discrete.poisson:
        counts = constant_values(factor.value, count)
        return -_log_factorial(counts), [_part(_LOG, args[0], counts), _part(_MINUS_RATE, args[0], ones)]
    if law is discrete.bernoulli or (law is discrete.binomial and is_constant(args[0])):
        counts, trials = (
            constant_values(factor.value, count),
            ones if len(args) == 1 else constant_values(args[0], count),
        )
        ways = _log_factorial(np.abs(np.floor(trials))) - _log_factorial(counts) - _log_factorial(trials - counts)
        return ways, [_part(_LOG_CHANCE, args[-1], counts), _part(_LOG_COMPLEMENT, args[-1], trials - counts)]
    return None


def whole(factor: Factor) -> Part:
    value = call(density_of(factor.distribution), factor.inputs, factor.count)
    assert isinstance(value, Call) or is_constant(value)
    return Part(np.arange(factor.count, dtype=np.int32), np.broadcast_to(1.0, factor.count), value)
