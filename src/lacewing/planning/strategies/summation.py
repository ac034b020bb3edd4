"""Summing out discrete unknowns, which are then drawn exactly. Those that cannot be take one-at-a-time updates."""

from dataclasses import replace

import numpy as np

from lacewing.common.arrays import Mask
from lacewing.graph.dependencies import needed_for
from lacewing.graph.statements import RandomVariable, Statement, only
from lacewing.graph.supports import fixed_bounds
from lacewing.planning.planned_graph import (
    ENUMERATION,
    SLICE,
    STEPS,
    SUMMED,
    Obstacle,
    PlannedGraph,
)
from lacewing.planning.strategies.pruning import with_only
from lacewing.planning.summing.selection import Summed, choose_summed
from lacewing.target.plan import SamplerChoice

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


def with_all_summed(planned: PlannedGraph, statements: list[Statement], known: int) -> PlannedGraph:
    """With other statements for the core, if it cannot be summed as it is but can be so.

    Their unknowns in the slots from `known` on are bound so tightly that one-at-a-time updates could never move them.
    """
    slots, discrete = planned.slots, planned.discrete & planned.unclaimed
    if planned.choice != SamplerChoice() or planned.by(*STEPS).any() or not discrete.any():
        return planned
    if not choose_summed(planned.core, slots, discrete, planned.widening)[1]:
        return planned
    unknowns = slots.written_by(only(RandomVariable, statements))
    core, discrete[known:] = needed_for(statements, unknowns), unknowns[known:]
    summed, refused = choose_summed(core, slots, discrete, planned.widening)
    return planned if refused else claim_summed(with_only(planned, core, statements), summed)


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
