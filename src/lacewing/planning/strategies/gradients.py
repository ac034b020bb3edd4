"""NUTS, for all that is continuous and still unclaimed."""

from lacewing.planning.planned_graph import (
    NUTS,
    PlannedGraph,
)


def apply(planned: PlannedGraph) -> PlannedGraph:
    return planned.claim(planned.unknowns(lambda draw: not draw.distribution.discrete), NUTS, "continuous")
