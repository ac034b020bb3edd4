"""A limit on a count of indicators, such as "no group is empty", as a chain of running totals that can be summed out.

The totals stop growing once past the limit, so each has few values. They are bound so tightly that one-at-a-time
updates could never move them, so the chain is of use only if all of it is summed.
"""

from dataclasses import replace

import numpy as np

from lacewing.common.arrays import Ints
from lacewing.compiler.intrinsics import minimum
from lacewing.graph.dependencies import Dependencies
from lacewing.graph.expressions import Block, Call, Const, Function, Read, is_constant, spread
from lacewing.graph.folding import constant_values
from lacewing.graph.functions import SUM
from lacewing.graph.products import definition_of
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, Factor, RandomVariable, Statement
from lacewing.library.discrete import bernoulli
from lacewing.library.restriction import any_count, interval

HIGHEST_LIMIT = 4

_SLIP = Function("sum", lambda total, before, term, cap: total - minimum(before + term, cap))


def _is_indicator(statement: Statement) -> bool:
    if isinstance(statement, Definition):
        return isinstance(statement.value, Call) and statement.value.function.is_test
    return isinstance(statement, RandomVariable) and statement.distribution is bernoulli


def as_chain(factor: Statement, dependencies: Dependencies, slots: Slots) -> list[Statement]:
    """The statement itself, where it is no such limit."""
    if not (isinstance(factor, Factor) and factor.distribution is interval and all(map(is_constant, factor.args))):
        return [factor]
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
                return _chain(factor, read, terms.sizes, Const(float(cap)), slots)
    return [factor]


def _chain(factor: Factor, terms: Read, sizes: Ints, cap: Const, slots: Slots) -> list[Statement]:
    (owners, places), count = spread(sizes), len(terms.slots)
    totals, zero = slots.allocate(count), slots.allocate(1)
    slots.set(zero, 0.0)
    slip = Call(_SLIP, (Read(totals), Read(np.where(places > 0, totals - 1, zero)), terms, cap))
    return [
        RandomVariable(count=count, location=factor.location, target=Read(totals), distribution=any_count, args=(cap,)),
        replace(factor.take(owners), value=slip, args=(Const(-0.5), Const(0.5))),
        replace(factor, value=Read(totals[np.cumsum(sizes) - 1])),
    ]
