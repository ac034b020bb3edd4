"""Cutting the core down to what the data depend on, and what must be sampled all the same."""

from lacewing.graph.dependencies import needed_for
from lacewing.graph.statements import Factor, RandomVariable, Statement, Writer, only
from lacewing.planning.planned_graph import (
    NUTS,
    STEPS,
    PlannedGraph,
)


def apply(planned: PlannedGraph) -> PlannedGraph:
    slots, has_data = planned.slots, bool(only(Factor, planned.core))

    def must_be_sampled(draw: RandomVariable) -> bool:
        is_named = slots.name(draw.slots[0]) in dict(planned.choice.by_name)
        return draw.distribution.draw is None or (not planned.is_auto(draw) and (is_named or not has_data))

    core = needed_for(planned.core, planned.unknowns(must_be_sampled) | planned.by(NUTS, *STEPS))
    return with_only(planned, core, planned.core)


def with_only(planned: PlannedGraph, core: list[Statement], statements: list[Statement]) -> PlannedGraph:
    """The graph whose core is a part of some statements. The rest of them are kept for the record."""
    is_unneeded = ~planned.slots.written_by(core)
    return planned.with_core(core, [part for s in only(Writer, statements) for part in s.where(s.writing(is_unneeded))])
