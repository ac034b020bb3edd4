"""Checking computed indices at each draw, where they might leave their arrays."""

from dataclasses import replace

from lacewing.graph.index_guards import guard_indices
from lacewing.planning.planned_graph import (
    PlannedGraph,
)


def apply(planned: PlannedGraph) -> PlannedGraph:
    core, guards = guard_indices(planned.core, planned.slots)
    return replace(planned.with_core(core), guards=guards)
