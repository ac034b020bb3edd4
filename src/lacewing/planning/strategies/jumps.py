"""Slicing the continuous unknowns in which the density has jumps. Gradients cannot see those."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from lacewing.common.arrays import Mask
from lacewing.graph.dependencies import Dependencies
from lacewing.graph.expressions import Call, Expr, reads, rows_reading, walk
from lacewing.graph.statements import Factor, RandomVariable, Statement, only
from lacewing.graph.supports import bounding_parameters, fixed_bounds
from lacewing.planning.planned_graph import (
    SLICE,
    STEPS,
    Obstacle,
    PlannedGraph,
)

BY_NUTS = "moved by NUTS"


def apply(planned: PlannedGraph) -> PlannedGraph:
    """Stepping one unknown can put a wall in the way of another, so this goes on until nothing changes."""
    scalars, left_to_us = planned.real_scalars, planned.unknowns(planned.is_auto)
    while True:
        count = len(planned.claims)
        abrupt = behind_jumps(planned.dependencies, planned.by(*STEPS)) & scalars & left_to_us
        planned = planned.refuse(partial(_jumps, planned, abrupt)).claim(abrupt, SLICE, "the density has jumps in it")
        dragged, reason = _dragged(planned) & scalars, "its bounds depend on an unknown that moves in steps"
        planned = planned.refuse(partial(_bounds, planned, dragged, reason)).claim(dragged, SLICE, reason)
        if len(planned.claims) == count:
            return planned


def _dragged(planned: PlannedGraph) -> Mask:
    moved, dragged = planned.following(planned.discrete | planned.by(*STEPS)), planned.slots.marking()
    for draw in only(RandomVariable, planned.core):
        for end in _bounding_inputs(draw):
            dragged[draw.slots[rows_reading(end, moved, draw.count)[draw.outputs()[0]]]] = True
    return dragged


def _jumps(planned: PlannedGraph, abrupt: Mask) -> Iterator[Obstacle]:
    left, stepped = abrupt & planned.unclaimed, planned.by(*STEPS)
    for statement in planned.core:
        if left.any() and (found := left & behind_jumps(planned.dependencies, stepped, [statement])).any():
            yield Obstacle(np.flatnonzero(found), BY_NUTS, "this statement makes the density jump", statement)
            left &= ~found


def _bounds(planned: PlannedGraph, dragged: Mask, reason: str) -> Iterator[Obstacle]:
    left = dragged & planned.unclaimed
    for draw in only(RandomVariable, planned.core):
        yield Obstacle(draw.slots[left[draw.slots]], BY_NUTS, reason, draw)


def _bounding_inputs(statement: RandomVariable | Factor) -> list[Expr]:
    law = statement.distribution
    return [statement.args[k] for k in bounding_parameters(law, 0) | bounding_parameters(law, 1)]


def _abrupt_inputs(statement: Statement, stepped: Mask) -> Iterator[Expr]:
    for expr in statement.inputs:
        for part in walk(expr):
            if isinstance(part, Call) and part.function.steps_in:
                yield from part.args[part.function.steps_in]
    if isinstance(statement, Factor):
        yield from _bounding_inputs(statement)
        has_ends = (
            _bounding_inputs(statement)
            or np.isfinite(fixed_bounds(statement.distribution, statement.args, statement.count)).any()
        )
        if has_ends and statement.distribution.rank == 0:
            yield statement.value
    elif isinstance(statement, RandomVariable):
        # NUTS's own unknowns move along with their bounds.
        for draw in statement.where(statement.writing(stepped) | statement.distribution.discrete):
            yield from _bounding_inputs(draw)


def behind_jumps(dependencies: Dependencies, stepped: Mask, within: list[Statement] | None = None) -> Mask:
    """The slots that reach a step, a computed index or the end of a support, anywhere or `within` some statements."""
    marked = np.zeros(len(stepped), bool)
    for statement in within or dependencies.statements:
        for read in reads(*_abrupt_inputs(statement, stepped)):
            marked[read.slots] = True
    return dependencies.sources_of(marked) if marked.any() else marked
