"""Censoring by bounds on an unknown, or by its CDF, in place of a wall that samplers would run into."""

from dataclasses import replace

import numpy as np

from lacewing.common.arrays import Ints
from lacewing.graph.dependencies import Dependencies, statement_writers
from lacewing.graph.expressions import Const, Read, take
from lacewing.graph.folding import call
from lacewing.graph.functions import ADD, FLOOR
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Factor, RandomVariable, Statement, only
from lacewing.graph.supports import tighter
from lacewing.library.restriction import Confined, confined, interval
from lacewing.planning.planned_graph import (
    PlannedGraph,
)


def apply(planned: PlannedGraph) -> PlannedGraph:
    """An interval that is observed for an unknown becomes part of its distribution, unless that makes a cycle."""
    statements, slots = planned.core, planned.slots
    for factor in only(Factor, statements):
        if factor.distribution is interval and isinstance(factor.value, Read) and not factor.is_prior:
            others = [statement for statement in statements if statement is not factor]
            rewritten = _absorb(factor, factor.value.slots, others, slots)
            has_fixed_ends = not replace(factor, value=Const(0.0)).reading(~slots.known).any()
            if has_fixed_ends or Dependencies(rewritten, slots.count).cycles().max(initial=-1) < 0:
                statements = rewritten
    return planned.with_core(statements)


def _absorb(factor: Factor, subjects: Ints, statements: list[Statement], slots: Slots) -> list[Statement]:
    writers = statement_writers(statements, slots.count)
    row_of = np.full(slots.count, -1)
    row_of[subjects] = np.arange(factor.count)
    is_absorbed, result = np.zeros(factor.count, bool), list[Statement]()
    for position, draw in enumerate(statements):
        if not (isinstance(draw, RandomVariable) and isinstance(draw.target, Read) and position in writers[subjects]):
            result.append(draw)
            continue
        result += draw.where(row_of[draw.slots] < 0)
        for part in draw.where(row_of[draw.slots] >= 0):
            rows, law = row_of[part.slots], part.distribution
            is_absorbed[rows] = True
            ends = [take(end, rows) for end in factor.args]
            if law.discrete:  # the interval is open below
                ends[0] = call(ADD, (call(FLOOR, (ends[0],), part.count), Const(1.0)), part.count)
            args = part.args
            if isinstance(law, Confined) and not law.is_normalised:
                ends = tighter(ends, args, part.count)
                law, args = law.base, args[2:]
            result.append(replace(part, distribution=confined(law, False), args=(*ends, *args)))
    return [*result, *factor.where(~is_absorbed)]
