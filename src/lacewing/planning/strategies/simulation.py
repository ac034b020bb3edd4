"""Unknowns outside the core are drawn from their distributions, once the rest is known."""

from lacewing.planning.planned_graph import (
    CONJUGATE,
    INTEGRATED,
    SIMULATED,
    PlannedGraph,
)


def apply(planned: PlannedGraph) -> PlannedGraph:
    outside = ~planned.slots.written_by(planned.core)
    planned = planned.claim(outside & planned.slots.marking(planned.conditioned), INTEGRATED, CONJUGATE)
    return planned.claim(outside, SIMULATED, "nothing observed depends on it")
