"""What is left of a conjugate pair once its unknown is integrated out. Each gives the posterior's parameters."""

import math
from dataclasses import dataclass, replace

import numpy as np

from lacewing.common.arrays import Floats, Ints
from lacewing.compiler.intrinsics import Matrix, log, log1p, zeros
from lacewing.compiler.kernels import kernel
from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import (
    Block,
    Column,
    Const,
    Expr,
    Function,
    distinct_rows,
    fingerprints,
    is_constant,
    spread,
    take,
    totals,
)
from lacewing.graph.folding import constant_values
from lacewing.graph.functions import ADD, CHOLESKY, DOT, MULTIPLY, SUBTRACT
from lacewing.graph.statements import Factor, RandomVariable
from lacewing.library import discrete, matrices, multivariate
from lacewing.library.discrete.trials import times_count
from lacewing.library.distribution import Distribution
from lacewing.library.restriction import stated_likelihood
from lacewing.library.special import log_rising
from lacewing.library.staging import indices
from lacewing.library.weights import sum_of


@kernel
def _gamma_marginal(events: float, exposure: float, shape: float, rate: float) -> float:
    value = log_rising(shape, events) - shape * log1p(exposure / rate) - times_count(events, log(rate + exposure))
    return value if shape > 0 and rate > 0 else -math.inf


@kernel
def _of_exposure(events: float, exposure: float) -> float:
    return -math.inf if exposure < 0 else times_count(events, log(exposure))


@kernel(checked=False)
def _with_scatter(matrix: Matrix, deviations: Matrix) -> Matrix:
    size, result = len(matrix), zeros(matrix.shape)
    for i in indices(0, size, size):
        for j in indices(0, i + 1, size):
            total = matrix[i, j]
            for row in range(len(deviations)):
                total += deviations[row, i] * deviations[row, j]
            result[i, j] = total
            result[j, i] = total
    return result


@kernel
def _wishart_marginal(count: float, df: float, before: Matrix, after: Matrix) -> float:
    value = df * matrices.log_diagonal_sum(before) - (df + count) * matrices.log_diagonal_sum(after)
    return (
        value + sum_of(lambda k: log_rising(0.5 * (df - k), 0.5 * count), len(before))
        if df > len(before) - 1
        else -math.inf
    )


_SQUARE = Function("wishart", matrices.times_transpose)
_WITH_SCATTER = Function("wishart", _with_scatter)
_WISHART_MARGINAL = Function("wishart", _wishart_marginal)
_GAMMA_MARGINAL = Function("gamma", _gamma_marginal)
_OF_EXPOSURE = Function("poisson", _of_exposure, takes_log=True)


@dataclass
class Child:
    """Observations whose parameter is a row of the draw."""

    factor: Factor
    owners: Ints  # by row: that of the draw, or -1 where the parameter is something else
    others: list[Expr]  # what else they read: a rate's multipliers, or a normal's value and mean


def _observe(draw: RandomVariable, builder: ExpressionBuilder, law: Distribution, value: Expr, *args: Expr) -> None:
    builder.statements.append(replace(draw, distribution=law, args=args).as_factor(value, "likelihood"))


def _counted(children: list[Child], count: int, of: int) -> Floats:
    """Of the factors' values (0) or first arguments (1), by row of the draw."""
    amounts = [
        constant_values(c.factor.inputs[of], c.factor.count) if len(c.factor.inputs) > 2 * of else None
        for c in children
    ]
    return sum((totals(c.owners, a, count) for c, a in zip(children, amounts, strict=True)), np.zeros(count))


def of_beta(draw: RandomVariable, children: list[Child], builder: ExpressionBuilder) -> tuple[Expr, ...]:
    successes, trials = _counted(children, draw.count, 0), _counted(children, draw.count, 1)
    _observe(draw, builder, discrete.beta_binomial, Column(successes), Column(trials), *draw.args)
    return builder.call(ADD, draw.args[0], Column(successes)), builder.call(
        ADD, draw.args[1], Column(trials - successes)
    )


def _product(builder: ExpressionBuilder, terms: list[Expr]) -> Expr:
    return builder.call(MULTIPLY, _product(builder, terms[:-1]), terms[-1]) if terms else Const(1.0)


def of_gamma(draw: RandomVariable, children: list[Child], builder: ExpressionBuilder) -> tuple[Expr, ...]:
    events = Column(_counted(children, draw.count, 0))
    exposure: Expr = Const(0.0)
    for child in children:
        rows = builder.with_rows(child.factor.count)
        fixed = _product(rows, [term for term in child.others if is_constant(term)])
        varying = _product(rows, [term for term in child.others if not is_constant(term)])
        value = rows.call(_OF_EXPOSURE, child.factor.value, rows.call(MULTIPLY, fixed, varying))
        builder.statements.append(replace(child.factor, distribution=stated_likelihood, args=(value,)))
        first, inverse = distinct_rows(fingerprints((Column(child.owners * 1.0), varying), rows.count))
        order = np.argsort(child.owners[first], kind="stable")
        weights = Column(totals(inverse, constant_values(fixed, rows.count))[order])
        bodies = weights, builder.with_rows(len(first)).stored(take(varying, first[order]))
        sizes = np.bincount(child.owners[first], minlength=draw.count)
        exposure = builder.call(
            ADD, exposure, builder.call(DOT, *(Block.packed(body, draw.count, (sizes,)) for body in bodies))
        )
    exposure = builder.stored(exposure)
    _observe(draw, builder, stated_likelihood, Const(0.0), builder.call(_GAMMA_MARGINAL, events, exposure, *draw.args))
    return builder.call(ADD, draw.args[0], events), builder.call(ADD, draw.args[1], exposure)


def of_dirichlet(draw: RandomVariable, children: list[Child], builder: ExpressionBuilder) -> tuple[Expr, ...]:
    assert isinstance(draw.args[0], Block)
    alpha = draw.args[0].unshared()
    counts = np.zeros(alpha.count)
    for child in children:
        if isinstance(seen := child.factor.value, Block):
            (rows, places), seen = spread(seen.sizes), seen.unshared()
            np.add.at(counts, alpha.starts[child.owners[rows]] + places, constant_values(seen.body, seen.count))
        else:
            np.add.at(counts, alpha.starts[child.owners] + constant_values(seen, child.factor.count).astype(int) - 1, 1)
    trials = Column(np.add.reduceat(counts, alpha.starts))
    _observe(
        draw, builder, multivariate.dirichlet_multinomial, replace(alpha, body=Column(counts)), draw.args[0], trials
    )
    return (replace(alpha, body=builder.with_rows(alpha.count).call(ADD, alpha.body, Column(counts))),)


def of_wishart(draw: RandomVariable, children: list[Child], builder: ExpressionBuilder) -> tuple[Expr, ...]:
    df, factor = draw.args
    assert isinstance(factor, Block)
    matrix, total = builder.array_call(_SQUARE, [factor], factor.shape), np.zeros(draw.count)
    for child in children:
        value, mean = (take(part, np.argsort(child.owners, kind="stable")) for part in child.others)
        assert isinstance(value, Block) and isinstance(mean, Block)
        elements = builder.with_rows(int(value.sizes.sum()))
        body = elements.stored(elements.call(SUBTRACT, value.unshared().body, mean.unshared().body))
        counts = np.bincount(child.owners, minlength=draw.count)
        deviations = Block.packed(body, draw.count, (counts, factor.shape[0]))
        matrix, total = builder.array_call(_WITH_SCATTER, [matrix, deviations], factor.shape), total + counts
    after = builder.array_call(CHOLESKY, [matrix], factor.shape)
    _observe(
        draw, builder, stated_likelihood, Const(0.0), builder.call(_WISHART_MARGINAL, Column(total), df, factor, after)
    )
    return builder.call(ADD, df, Column(total)), after
