"""A coefficient that an indicator switches is narrow when on, and as wide as its prior when off. No step suits both."""

from lacewing.graph.products import switched
from lacewing.library.discrete import bernoulli
from lacewing.library.distribution import real_line
from lacewing.planning.planned_graph import (
    ENUMERATION,
    SLICE,
    PlannedGraph,
)


def apply(planned: PlannedGraph) -> PlannedGraph:
    indicators = planned.unknowns(lambda draw: draw.distribution is bernoulli) & planned.unclaimed
    if not indicators.any():
        return planned
    real = planned.unknowns(lambda draw: draw.distribution.support is real_line and planned.is_auto(draw))
    own, switches = switched(planned.dependencies, indicators, real & planned.real_scalars)
    planned = planned.claim(planned.slots.marking(own), SLICE, "an indicator switches it on and off")
    return planned.claim(planned.slots.marking(switches), ENUMERATION, "it switches a coefficient on and off")
