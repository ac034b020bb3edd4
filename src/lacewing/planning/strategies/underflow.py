"""Slicing on the log or logit scale, where an unknown's mass can lie nearer to a bound than a double can."""

from dataclasses import replace

from lacewing.graph.expressions import Read
from lacewing.graph.statements import RandomVariable, Statement
from lacewing.planning.planned_graph import (
    SLICE,
    PlannedGraph,
)
from lacewing.planning.unconstraining import Unconstrained, may_underflow


def apply(planned: PlannedGraph) -> PlannedGraph:
    sliced, core, found = planned.by(SLICE), list[Statement](), list[Unconstrained]()
    for draw in planned.core:
        if not (isinstance(draw, RandomVariable) and isinstance(draw.target, Read) and may_underflow(draw)):
            core.append(draw)
            continue
        rows = draw.writing(sliced)
        parts = [Unconstrained.of(part, planned.slots) for part in draw.where(rows)]
        core += [*draw.where(~rows), *(statement for part in parts for statement in part.statements)]
        found += parts
    if not found:
        return planned
    planned = replace(planned.with_core(core), unconstrained=found)
    for part in found:
        planned = planned.claim(planned.slots.marking(part.free), SLICE, "")
    return planned
