"""A limit on a count of indicators, such as "no group is empty", as a chain of running totals that can be summed out.

The totals stop growing once past the limit, so each has few values. They are bound so tightly that one-at-a-time
updates could never move them, so the chain is of use only if all of it is summed.
"""

from dataclasses import replace

import numpy as np

from lacewing.common.arrays import Ints
from lacewing.graph.dependencies import Dependencies
from lacewing.graph.expressions import Block, Call, Const, Read, is_constant, spread
from lacewing.graph.folding import constant_values
from lacewing.graph.functions import CAPPED_SUM, SUBTRACT, SUM
from lacewing.graph.products import definition_of
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, Factor, RandomVariable, Statement, only
from lacewing.library.discrete import bernoulli
from lacewing.library.restriction import any_count, interval
from lacewing.planning.planned_graph import (
    PlannedGraph,
)
from lacewing.planning.strategies.summation import with_all_summed

HIGHEST_LIMIT = 4


def apply(planned: PlannedGraph) -> PlannedGraph:
    """Only where such limits are all that stands in the way of summing."""
    slots, known = planned.slots, planned.slots.count
    factors = [f for f in only(Factor, planned.core) if f.distribution is interval and all(map(is_constant, f.args))]
    if not factors:
        return planned
    limits = {factor: limit for factor in factors if (limit := _as_limit(factor, planned.dependencies, slots))}
    chains: dict[Statement, list[Statement]] = {f: _chain(f, *limit, slots) for f, limit in limits.items()}
    chained = [part for statement in planned.core for part in chains.get(statement, [statement])]
    return with_all_summed(planned, chained, known) if limits else planned


def _is_indicator(statement: Statement) -> bool:
    if isinstance(statement, Definition):
        return isinstance(statement.value, Call) and statement.value.function.is_test
    return isinstance(statement, RandomVariable) and statement.distribution is bernoulli


def _as_limit(factor: Factor, dependencies: Dependencies, slots: Slots) -> tuple[Read, Ints, Const] | None:
    """The indicators, their number in each row, and the total past which nothing changes."""
    ends = np.array([constant_values(end, factor.count) for end in factor.args])
    cap = np.floor(ends[np.isfinite(ends)].max(initial=0)) + 1
    match definition_of(factor.value, dependencies) if isinstance(factor.value, Read) else factor.value:
        case Call(function, (Block(Read()) as terms,)) if function is SUM and cap <= HIGHEST_LIMIT + 1:
            read = terms.unshared().body
            assert isinstance(read, Read)
            is_indicator = slots.written_by(filter(_is_indicator, dependencies.statements)) | np.isin(
                slots.values, (0, 1)
            )
            if terms.sizes.all() and is_indicator[read.slots].all():
                return read, terms.sizes, Const(float(cap))
    return None


def _chain(factor: Factor, terms: Read, sizes: Ints, cap: Const, slots: Slots) -> list[Statement]:
    (owners, places), count = spread(sizes), len(terms.slots)
    totals, zero = slots.allocate(count), slots.allocate(1)
    slots.set(zero, 0.0)
    slip = Call(SUBTRACT, (Read(totals), Call(CAPPED_SUM, (Read(np.where(places > 0, totals - 1, zero)), terms, cap))))
    return [
        RandomVariable(count=count, location=factor.location, target=Read(totals), distribution=any_count, args=(cap,)),
        replace(factor.take(owners), value=slip, args=(Const(-0.5), Const(0.5))),
        replace(factor, value=Read(totals[np.cumsum(sizes) - 1])),
    ]
