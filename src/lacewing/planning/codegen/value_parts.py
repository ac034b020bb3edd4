"""Log densities with a costly part that only the observed value and shared parameters decide.

Set apart, that part is worked out once for each distinct value, and not for each row.
"""

from math import inf

import numpy as np

from lacewing.common.arrays import Ints
from lacewing.compiler.intrinsics import lgamma, log, log1p
from lacewing.compiler.kernels import kernel
from lacewing.graph.expansion import Part
from lacewing.graph.expressions import Block, Expr, Function, is_constant, is_uniform, take
from lacewing.graph.folding import call, constant_values
from lacewing.graph.statements import Factor
from lacewing.library import discrete
from lacewing.library.discrete.trials import times_count
from lacewing.library.links import log_logistic
from lacewing.library.special import log1m_exp, log_rising
from lacewing.library.univariate import is_not_negative, is_probability

FEWEST_ROWS = 100


@kernel
def _log_ways(count: float, size: float) -> float:
    if size == 0:
        return 0.0 if count == 0 else -inf
    return log_rising(size, count) - lgamma(count + 1.0) if is_not_negative(size) else -inf


@kernel
def _log_chances(count: float, size: float, p: float) -> float:
    return size * log(p) + times_count(count, log1p(-p)) if is_probability(p) and log(p) > -inf else -inf


@kernel
def _log_gap(lower: float, upper: float) -> float:
    return log1m_exp(lower - upper) if lower < upper else -inf


_WAYS = Function("dnegbin", _log_ways, may_be_infinite=True)
_CHANCES = Function("dnegbin", _log_chances, may_be_infinite=True, takes_log=True)
_GAP = Function("dordered.logit", _log_gap, may_be_infinite=True)
_BELOW = Function("dordered.logit", lambda low, high: log_logistic(high - low), may_be_infinite=True)


def by_value(factor: Factor) -> list[Part] | None:
    """None where the density has no such part."""
    law, rows = factor.distribution, np.arange(factor.count, dtype=np.int32)
    is_known = law is discrete.negative_binomial or law is discrete.ordered_logistic
    if not is_known or factor.count < FEWEST_ROWS or not is_constant(factor.value):
        return None
    values = constant_values(factor.value, factor.count)
    if not (np.isfinite(values).all() and (values >= 0).all() and (values % 1 == 0).all()):
        return None
    if law is discrete.negative_binomial:
        return [_part(_WAYS, rows, factor.value, factor.args[0]), _part(_CHANCES, rows, *factor.inputs)]
    eta, cutpoints = factor.args
    assert isinstance(cutpoints, Block)
    last = cutpoints.sizes[0] + 1
    # With every category seen at the same cutpoints, the gaps hold them all in order, as the density would.
    if not is_uniform(cutpoints.starts) or not is_uniform(cutpoints.sizes) or set(values) != set(range(1, last + 1)):
        return None

    def cutpoint(own: Ints, shift: int) -> Expr:
        return take(cutpoints.body, cutpoints.starts[0] + values[own].astype(np.int32) - 1 + shift)

    above, below, inner = rows[values > 1], rows[values < last], rows[(values > 1) & (values < last)]
    return [
        _part(_BELOW, above, cutpoint(above, -1), take(eta, above)),
        _part(_BELOW, below, take(eta, below), cutpoint(below, 0)),
        *([_part(_GAP, inner, cutpoint(inner, -1), cutpoint(inner, 0))] if len(inner) else []),
    ]


def _part(function: Function, rows: Ints, *args: Expr) -> Part:
    return Part(rows, np.ones(len(rows)), call(function, args, len(rows)))
