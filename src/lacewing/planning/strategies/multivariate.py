"""Multivariate unknowns as scalar ones, on which one-at-a-time updates and centring work."""

from dataclasses import replace

from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import Block, Const, Expr, Read, is_constant
from lacewing.graph.free_elements import free_elements
from lacewing.graph.functions import ADD, DIVIDE, MULTIPLY, RECIPROCAL, SUBTRACT
from lacewing.graph.slots import Slots
from lacewing.graph.statements import RandomVariable, Statement, only, slots_of
from lacewing.library import continuous, multivariate
from lacewing.planning.planned_graph import (
    PlannedGraph,
)
from lacewing.planning.strategies.jumps import behind_jumps

MOST_CONDITIONALS = 6


def apply(planned: PlannedGraph) -> PlannedGraph:
    slots, unclaimed = planned.slots, planned.unclaimed
    arrays = {d for d in only(RandomVariable, planned.core) if isinstance(d.target, Block) and unclaimed[d.slots].any()}
    if not arrays:
        return planned
    abrupt = behind_jumps(planned.dependencies, slots.marking())

    def scalars(draw: Statement) -> list[Statement]:
        if not (isinstance(draw, RandomVariable) and draw in arrays):
            return [draw]
        is_stepped = planned.requested(draw) not in ("auto", "nuts") or abrupt[draw.slots].any()
        if draw.distribution.discrete or (is_stepped and draw.distribution.constraint == "none"):
            return [draw.as_factor(draw.target), *free_elements(draw, slots)]
        return _as_conditionals(draw, slots) if _is_small_random_effect(draw) else [draw]

    return planned.with_core([part for statement in planned.core for part in scalars(statement)])


def _is_small_random_effect(draw: RandomVariable) -> bool:
    is_normal = draw.distribution in (multivariate.multi_normal, multivariate.multi_normal_precision)
    if not is_normal or not isinstance(draw.target, Block) or is_constant(draw.args[1]):
        return False
    return isinstance(size := draw.target.shape[0], int) and size <= MOST_CONDITIONALS


def _as_conditionals(draw: RandomVariable, slots: Slots) -> list[Statement]:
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
