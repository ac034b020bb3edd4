"""A normal unknown with one normal observation, as that observation and then the unknown given it.

Where the noise may be small, the data pin such an unknown ever more tightly, which is a funnel that no fixed centring
removes. State-space and measurement-error models have it. An unknown with no other child leaves the density.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from lacewing.common.arrays import Ints, Mask
from lacewing.compiler.intrinsics import sqrt
from lacewing.graph.dependencies import Dependencies, in_order
from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import Expr, Function, is_constant, take
from lacewing.graph.functions import ADD, MULTIPLY, SUBTRACT
from lacewing.graph.products import Line, as_line
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Factor, RandomVariable, Statement, only
from lacewing.library import continuous
from lacewing.planning.planned_graph import (
    INTEGRATED,
    Obstacle,
    PlannedGraph,
)

_SPREAD = Function("sd", lambda slope, sd, noise: sqrt((slope * sd) ** 2 + noise**2))
_SHARE = Function("/", lambda sd, noise, spread: sd * noise / spread)
_GAIN = Function("/", lambda slope, sd, spread: slope * (sd / spread) ** 2)


def apply(planned: PlannedGraph) -> PlannedGraph:
    for draw in only(RandomVariable, planned.core):
        if draw.distribution is continuous.normal and draw.count > 1 and planned.is_auto(draw):
            if result := _reverse(draw, planned.core, planned.slots):
                planned = replace(planned.with_core(result[0]), conditioned=np.append(planned.conditioned, result[1]))
            else:
                planned = planned.refuse(partial(_obstacles, draw, planned))
    return planned


def _obstacles(draw: RandomVariable, planned: PlannedGraph) -> Iterator[Obstacle]:
    found = _observations(draw, planned.core, planned.slots)
    for factor, line in found[:1]:
        if not _observed_once(found, planned.slots)[line.slots].any():
            reason = "its elements each have more than one observation, such as these"
        elif _has_known_scales(draw, factor):
            reason = "its scale and that of this observation are both known, so there is no funnel to remove"
        else:
            reason = "the slope, offset or noise of this observation depends on it too"
        yield Obstacle(draw.slots, INTEGRATED, reason, factor)


def _observations(draw: RandomVariable, statements: list[Statement], slots: Slots) -> list[tuple[Factor, Line]]:
    """The normal observations whose means are linear in the draw."""
    factors = [f for f in only(Factor, statements) if f.distribution is continuous.normal and is_constant(f.value)]
    if not factors:
        return []
    dependencies, marked = Dependencies(statements, slots.count), slots.marking(draw.slots)
    return [(f, line) for f in factors if (line := as_line(f.args[0], f.count, marked, dependencies))]


def _observed_once(found: list[tuple[Factor, Line]], slots: Slots) -> Mask:
    return np.bincount(np.concatenate([line.slots for _, line in found]), minlength=slots.count) == 1


def _has_known_scales(draw: RandomVariable, factor: Factor) -> bool:
    return is_constant(draw.args[1]) and is_constant(factor.args[1])


def _reverse(draw: RandomVariable, statements: list[Statement], slots: Slots) -> tuple[list[Statement], Ints] | None:
    """The statements with the draw's rows reversed where they can be, and the slots of those rows."""
    if not (found := _observations(draw, statements, slots)):
        return None
    marked = slots.marking(draw.slots) & _observed_once(found, slots)
    row_of = np.zeros(slots.count, int)
    row_of[draw.slots] = np.arange(draw.count)
    result, done = [s for s in statements if s is not draw], slots.marking()
    for factor, line in found:
        rows = np.flatnonzero(marked[line.slots])
        if len(rows) and not _has_known_scales(draw, factor):
            result.remove(factor)
            result += factor.where(~marked[line.slots])
            done[line.slots[rows]] = True
            builder = ExpressionBuilder(slots, result, len(rows), draw.location)
            slope, offset = take(line.slope, rows), take(line.offset, rows)
            _swap(draw.take(row_of[line.slots[rows]]), factor.take(rows), slope, offset, builder)
    result += draw.where(~done[draw.slots])
    # The slope, the offset or the noise may itself depend on the unknown.
    recursions = (group for group, is_recursive in in_order(result, slots.count) if is_recursive)
    is_valid = done.any() and all(Dependencies(group, slots.count).cycles().max() < 0 for group in recursions)
    return (result, np.flatnonzero(done)) if is_valid else None


def _swap(draw: RandomVariable, factor: Factor, slope: Expr, offset: Expr, builder: ExpressionBuilder) -> None:
    (mean, sd), noise, offset = draw.args, factor.args[1], builder.stored(offset)
    expected, spread = (
        builder.call(ADD, offset, builder.call(MULTIPLY, slope, mean)),
        builder.call(_SPREAD, slope, sd, noise),
    )
    shift = builder.call(
        MULTIPLY, builder.call(_GAIN, slope, sd, spread), builder.call(SUBTRACT, factor.value, expected)
    )
    builder.statements.append(replace(factor, args=(expected, spread)))
    builder.statements.append(
        replace(draw, args=(builder.call(ADD, mean, shift), builder.call(_SHARE, sd, noise, spread)))
    )
