"""Summing out discrete unknowns, which are then drawn exactly. Those that cannot be take one-at-a-time updates."""

from dataclasses import replace

import numpy as np

from lacewing.common.arrays import Mask
from lacewing.graph.statements import RandomVariable, only
from lacewing.graph.supports import fixed_bounds
from lacewing.planning.planned_graph import (
    ENUMERATION,
    SLICE,
    SUMMED,
    Obstacle,
    PlannedGraph,
)
from lacewing.planning.summing.selection import Summed, choose_summed

MOST_ENUMERATED = 32


def apply(planned: PlannedGraph) -> PlannedGraph:
    discrete = planned.discrete & planned.unclaimed
    if not discrete.any():
        return planned
    summed, refused = choose_summed(planned.core, planned.slots, discrete, planned.widening)
    planned = planned.refuse(lambda: (Obstacle(each.slots, SUMMED, each.reason, each.culprit()) for each in refused))
    for each in refused:
        planned = step_discrete(planned, planned.slots.marking(each.slots), each.reason, MOST_ENUMERATED)
    return claim_summed(planned, summed)


def claim_summed(planned: PlannedGraph, summed: Summed | None) -> PlannedGraph:
    if summed is None:
        return planned
    for limit in np.unique(summed.upper[summed.is_cut]):
        marked = planned.slots.marking(summed.slots[summed.is_cut & (summed.upper == limit)])
        planned = planned.claim(marked, SUMMED, f"up to {limit}, or further if draws come near; then drawn exactly")
    planned = planned.claim(planned.slots.marking(summed.slots), SUMMED, "few states at a time; then drawn exactly")
    return replace(planned, summed=summed)


def step_discrete(planned: PlannedGraph, marked: Mask, reason: str, most: int) -> PlannedGraph:
    """Enumeration for those with at most so many values, and slicing for the rest."""
    few = planned.slots.marking()
    for draw in only(RandomVariable, planned.core):
        for part in draw.where(draw.writing(marked)):
            lower, upper = fixed_bounds(part.distribution, part.args, part.count)
            few[part.slots] = upper - lower < most
    return planned.claim(marked & few, ENUMERATION, reason).claim(marked, SLICE, reason)
