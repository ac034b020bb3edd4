"""GeoBUGS's Gaussian processes over points in the plane, and predictions from them."""

import functools
from collections.abc import Callable
from typing import Any

from lacewing.common.errors import LacewingError
from lacewing.compiler.intrinsics import computed, copy, maximum, select, sqrt
from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import Block, Expr, Function, Length
from lacewing.graph.functions import ADD, DOT
from lacewing.languages.bugs.distributions import Law, factor_of
from lacewing.languages.bugs.shapes import as_block, conform, require_same
from lacewing.library import continuous, covariances, matrices, multivariate, vectors
from lacewing.library.distribution import Distribution
from lacewing.library.staging import stored

PREDICTIONS = {"spatial.unipred": continuous.normal, "spatial.pred": multivariate.multi_normal}
LEAST_VARIANCE = 1e-10  # as a share of the process's: at a point that was seen there is none, or less by rounding


def _points(x: Any, y: Any) -> Any:
    return computed((x.shape[0], 2), lambda i, k: select(k < 1, x.element([i]), y.element([i])))


def _between(covariance: Callable[..., Any]) -> Function:
    """Of two sets of points, the precision and the other parameters."""
    return Function(
        "covariance",
        lambda x, y, u, v, precision, *rest: covariance(_points(x, y), _points(u, v), 1.0 / sqrt(precision), *rest),
    )


_COVARIANCES = {
    "spatial.exp": _between(
        lambda a, b, sd, decay, power: covariances.powered_exponential_cov(a, b, sd, 1 / decay, power)
    ),
    "spatial.disc": _between(covariances.disc_cov),
}


def _own_factor(name: str, builder: ExpressionBuilder, x: Block, y: Block, *rest: Expr) -> Block:
    return factor_of(builder, builder.array_call(_COVARIANCES[name], [x, y, x, y, *rest], x.shape * 2))


def _translate(name: str, builder: ExpressionBuilder, mean: Block, *args: Any) -> tuple[Expr, Expr]:
    return mean, _own_factor(name, builder, *args)


KRIGING_LAWS = {
    name: Law(multivariate.multi_normal, f"mean[] x[] y[] precision {rest}", functools.partial(_translate, name))
    for name, rest in (("spatial.exp", "decay power"), ("spatial.disc", "diameter"))
}


def _left_over(own: Any, shares: Any) -> Any:
    own, explained = stored(own), matrices.times_transpose(shares.T)
    jitter = LEAST_VARIANCE * own.element([0, 0])
    return copy(computed(own.shape, lambda i, j: own[i, j] - explained[i, j] + select(abs(i - j) < 1, jitter, 0.0)))


def _left_sd(precision: Any, shares: Any) -> Any:
    return sqrt(maximum(1.0 / precision - vectors.dot(shares, shares), LEAST_VARIANCE / precision))


_WHITEN = Function("whiten", matrices.solve_lower)
_SCORES = Function(
    "whiten", lambda factor, seen, mean: matrices.solve_lower(factor, computed(mean.shape, lambda k: seen[k] - mean[k]))
)
_MEANS = Function("spatial.pred", lambda mean, shares, scores: _plus(mean, matrices.multiply_vector(shares.T, scores)))
_LEFT_OVER, _LEFT_SD = Function("spatial.pred", _left_over), Function("spatial.unipred", _left_sd)


def _plus(a: Any, b: Any) -> Any:
    return computed(a.shape, lambda k: a[k] + b[k])


def prediction(
    builder: ExpressionBuilder, name: str, args: list[Expr], process: str, parameters: list[Expr]
) -> tuple[Distribution, tuple[Expr, ...], tuple[Length, ...]]:
    """The law at new points, given the values that `process`, with these parameters, has at its own."""
    if process not in KRIGING_LAWS:
        cause = f"the last argument of {name} must be a node with spatial.exp or spatial.disc"
        raise LacewingError(cause, builder.location)
    mean, x, y, seen = (as_block(builder, arg, 1, f"an argument of {name}") for arg in args)
    old: list[Any] = KRIGING_LAWS[process].conformed(builder, process, parameters)
    is_joint = PREDICTIONS[name].rank > 0
    for vector in (mean, x, y):
        require_same(builder, vector.shape, mean.shape if is_joint else (), f"the mean and the coordinates of {name}")
    require_same(builder, seen.shape, old[0].shape, f"the last argument of {name} and the node with {process}")
    factor, covariance = _own_factor(process, builder, *old[1:]), _COVARIANCES[process]
    cross = builder.array_call(covariance, [*old[1:3], x, y, *old[3:]], (*seen.shape, *x.shape))
    shares = builder.array_call(_WHITEN, [factor, cross], cross.shape)
    scores = builder.array_call(_SCORES, [factor, seen, old[0]], seen.shape)
    if not is_joint:
        shares = builder.as_vector(shares)
        centre = builder.call(ADD, conform(builder, mean, 0, "the mean"), builder.call(DOT, shares, scores))
        return PREDICTIONS[name], (centre, builder.call(_LEFT_SD, old[3], shares)), ()
    own = builder.array_call(covariance, [x, y, x, y, *old[3:]], x.shape * 2)
    spread = factor_of(builder, builder.array_call(_LEFT_OVER, [own, shares], own.shape))
    return PREDICTIONS[name], (builder.array_call(_MEANS, [mean, shares, scores], mean.shape), spread), mean.shape
