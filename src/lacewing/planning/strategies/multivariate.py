"""Multivariate unknowns as scalar ones."""

from dataclasses import replace

import numpy as np

from lacewing.common.errors import LacewingError
from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import Block, Const, Expr, Read, is_constant, take
from lacewing.graph.functions import ADD, DIVIDE, MULTIPLY, RECIPROCAL, SUBTRACT, SUM
from lacewing.graph.slots import Slots
from lacewing.graph.statements import RandomVariable, Statement, slots_of
from lacewing.library import continuous, multivariate
from lacewing.library.restriction import any_count, confined

MOST_CONDITIONALS = 6


def free_elements(draw: RandomVariable, slots: Slots) -> list[Statement]:
    """The missing elements as unknowns with no density of their own. Where the total is fixed, one is the rest."""
    assert isinstance(draw.target, Block)
    builder, law = ExpressionBuilder(slots, [], draw.count, draw.location), draw.distribution
    owners, targets = draw.outputs()
    is_free = ~slots.known[targets]
    if law.rank > 1:
        cause = f"{slots.label(targets[is_free][0])} is missing, but the rest of its matrix is not"
        raise LacewingError(cause, draw.location, "Give all of the matrix, or none of it.")
    free = RandomVariable(
        count=len(targets), location=draw.location, target=Read(targets), distribution=continuous.flat, args=()
    )
    if law.discrete or law.constraint == "simplex":
        total = draw.args[-1] if law.discrete else Const(1.0)
        last = np.maximum.reduceat(np.where(is_free, np.arange(len(targets)), -1), draw.target.unshared().starts)
        others = Block.packed(slots.read(np.delete(targets, last)), draw.count, (draw.target.sizes - 1,))
        builder.define(Read(targets[last]), builder.call(SUBTRACT, total, builder.call(SUM, others)))
        is_free[last] = False
        if law.discrete:
            free = replace(free, distribution=any_count, args=(take(total, owners),))
        else:
            free = replace(free, distribution=confined(continuous.flat, False), args=(Const(0.0), total))
    return [*builder.statements, *free.where(is_free)]


def is_small_random_effect(draw: RandomVariable) -> bool:
    is_normal = draw.distribution in (multivariate.multi_normal, multivariate.multi_normal_precision)
    if not is_normal or not isinstance(draw.target, Block) or is_constant(draw.args[1]):
        return False
    return isinstance(size := draw.target.shape[0], int) and size <= MOST_CONDITIONALS


def as_conditionals(draw: RandomVariable, slots: Slots) -> list[Statement]:
    """A multivariate normal as a normal for each element given those before, so that each can be centred."""
    mean, factor = draw.args
    assert isinstance(mean, Block) and isinstance(factor, Block) and isinstance(draw.target, Block)
    builder, size = ExpressionBuilder(slots, [], draw.count, draw.location), int(draw.target.sizes[0])
    by_precision = draw.distribution is multivariate.multi_normal_precision
    earlier: dict[int, Expr] = {}  # each element's deviation, or under a covariance its standard score
    for k in reversed(range(size)) if by_precision else range(size):
        target, diagonal = Read(slots_of(draw.target)[draw.target.starts + k]), factor.element(k * size + k)
        shift: Expr = Const(0.0)
        for j, deviation in earlier.items():
            weight = factor.element(j * size + k if by_precision else k * size + j)
            shift = builder.call(ADD, shift, builder.call(MULTIPLY, weight, deviation))
        if by_precision:
            sd = builder.call(RECIPROCAL, diagonal)
            centre = builder.call(SUBTRACT, mean.element(k), builder.call(MULTIPLY, shift, sd))
            earlier[k] = builder.call(SUBTRACT, target, mean.element(k))
        else:
            sd, centre = diagonal, builder.stored(builder.call(ADD, mean.element(k), shift))
            earlier[k] = builder.call(DIVIDE, builder.call(SUBTRACT, target, centre), sd)
        builder.statements.append(replace(draw, target=target, distribution=continuous.normal, args=(centre, sd)))
    return builder.statements
