"""Counts that cannot be summed out move together with the continuous unknowns, by way of a smooth stand-in."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import scipy

from lacewing.common.arrays import Floats, Ints, Mask
from lacewing.graph.expressions import Call, Expr, reads, walk
from lacewing.graph.folding import known_values
from lacewing.graph.opaque import Opaque, OpaqueFunction
from lacewing.graph.statements import Factor, RandomVariable, Statement, only
from lacewing.graph.supports import bounding_parameters, fixed_bounds
from lacewing.library import discrete, multivariate, smooth_counts
from lacewing.planning.planned_graph import LINKED, SUMMED, Obstacle, PlannedGraph
from lacewing.planning.smoothing import as_smooth
from lacewing.planning.strategies.summation import MOST_ENUMERATED, step_discrete
from lacewing.planning.summing.selection import choose_summed

FEWEST_VALUES = 5
MOST_NOISE, NOISE_OF_SMALL_COUNT = 12.0, 0.2
GIVEN_UP = 3**6  # the widening by which a run says that too few proposals were accepted
REASON = "too widely linked to sum: NUTS moves a smooth stand-in, and a Metropolis test makes that exact"

_REAL_PARAMETERS = (
    discrete.bernoulli, discrete.categorical, discrete.negative_binomial, discrete.negative_binomial_mean,
)  # fmt: skip


def apply(planned: PlannedGraph) -> PlannedGraph:
    counts = planned.unknowns(lambda draw: planned.is_auto(draw) and _is_count(draw)) & planned.unclaimed
    if not counts.any() or planned.widening >= GIVEN_UP:
        return planned
    smooth = counts & ~_needed_whole(planned, planned.core)
    refused = choose_summed(planned.core, planned.slots, counts, planned.widening)[1]
    if not refused:
        return planned
    groups, dependencies = _groups(planned, counts), planned.dependencies
    seeds = dependencies.writer[np.concatenate([each.slots for each in refused])]
    tied = counts & dependencies.slots_of(np.isin(groups, groups[seeds]))
    linked = _fine_enough(planned, groups, tied & smooth)
    planned = planned.refuse(partial(_obstacles, planned, tied & ~smooth, tied & smooth & ~linked))
    if not linked.any():
        return planned
    planned = planned.refuse(lambda: (Obstacle(each.slots, SUMMED, each.reason, each.culprit()) for each in refused))
    planned = planned.claim(linked, LINKED, REASON)
    beside = (tied | planned.beside(linked)) & planned.discrete
    return step_discrete(planned, beside, "it is linked to counts that cannot be summed", MOST_ENUMERATED)


def _fine_enough(planned: PlannedGraph, groups: Ints, counts: Mask) -> Mask:
    """The counts of as many groups as the stand-in can follow together, or none if those are the fewer.

    What it misses goes as the square of the information on each count, to which an observed count y adds about 1 / y.
    It also misses more of counts that are themselves small, as the observations then are.
    """
    dependencies = planned.dependencies

    def observed(statement: Statement) -> Floats:
        if isinstance(statement, Factor) and statement.distribution in smooth_counts.SOFTENED:
            return known_values(statement.value, statement.count, planned.slots)
        return np.full(statement.count, np.nan)

    own, seen = groups[dependencies.writer[counts]], np.concatenate([observed(s) for s in dependencies.statements])
    size, owners, seen = groups.max() + 1, groups[seen >= 0], seen[seen >= 0]
    sizes, observations = np.bincount(own, minlength=size), np.bincount(owners, minlength=size)
    information = np.bincount(owners, (seen > 0) / np.maximum(seen, 1), size) / np.maximum(sizes, 1)
    smallness = observations / np.maximum(np.bincount(owners, seen + 1, size), 1)
    noise = sizes * (information**2 + NOISE_OF_SMALL_COUNT * smallness**2)
    order = np.argsort(noise, kind="stable")
    kept = np.flatnonzero(counts)[np.isin(own, order[np.cumsum(noise[order]) <= MOST_NOISE])]
    return planned.slots.marking(kept) & (2 * len(kept) > len(own))


def _is_count(draw: RandomVariable) -> bool:
    if not (draw.distribution.discrete and as_smooth(draw)):
        return False
    lower, upper = fixed_bounds(draw.distribution, draw.args, draw.count)
    return bool((upper - lower + 1 >= FEWEST_VALUES).any())


def _whole_inputs(statement: Statement) -> Iterator[Expr]:
    """What would make the stand-in jump, or leave it no density, if it were not a whole number."""
    for part in (part for expr in statement.inputs for part in walk(expr)):
        if isinstance(part, Call) and isinstance(part.function, OpaqueFunction):
            yield from part.args
        elif isinstance(part, Call) and part.function.steps_in:
            yield from part.args[part.function.steps_in]
    if not isinstance(statement, Factor | RandomVariable):
        return
    law = statement.distribution
    if law in smooth_counts.SOFTENED or (isinstance(statement, RandomVariable) and _is_count(statement)):
        return
    if isinstance(statement, Factor) and (law.discrete or bounding_parameters(law, 0) or bounding_parameters(law, 1)):
        yield statement.value
    if law is multivariate.multinomial:
        yield statement.args[1]
    elif isinstance(law, Opaque) or (law.discrete and law not in _REAL_PARAMETERS):
        yield from statement.args
    elif not law.discrete:
        yield from (statement.args[k] for k in bounding_parameters(law, 0) | bounding_parameters(law, 1))


def _needed_whole(planned: PlannedGraph, statements: list[Statement]) -> Mask:
    marked = planned.slots.marking(*(read.slots for s in statements for read in reads(*_whole_inputs(s))))
    return planned.dependencies.sources_of(marked)


def _groups(planned: PlannedGraph, counts: Mask) -> Ints:
    """For each node, a number that is shared by the counts and terms that a chain of terms joins."""
    dependencies = planned.dependencies
    carriers = scipy.sparse.diags_array(dependencies.writers_of(planned.following(counts)), dtype=float)
    links = scipy.sparse.csr_array(dependencies.parents @ carriers)
    links.eliminate_zeros()
    return scipy.sparse.csgraph.connected_components(links, directed=False)[1]


def _obstacles(planned: PlannedGraph, left: Mask, coarse: Mask) -> Iterator[Obstacle]:
    for factor in planned.readers(np.flatnonzero(coarse), only(Factor, planned.core))[:1]:
        yield Obstacle(np.flatnonzero(coarse), LINKED, "these data pin many small counts too closely", factor)
    for statement in planned.core:
        if left.any() and (found := left & _needed_whole(planned, [statement])).any():
            yield Obstacle(np.flatnonzero(found), LINKED, "this statement needs it to be a whole number", statement)
            left = left & ~found
