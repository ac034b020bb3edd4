"""What a history of indicators has come to so far, such as "has not yet entered", as a state that is summed with them.

A product or sum over all earlier times ties a whole history into one factor. As a chain of states, each tied to the one
before, it leaves a sum that grows only with the length, and in which histories that cannot happen drop out.
"""

from dataclasses import replace

import numpy as np

from lacewing.common.arrays import Mask
from lacewing.graph.dependencies import in_order
from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import (
    Block,
    Call,
    Column,
    Const,
    Expr,
    Read,
    distinct_rows,
    fingerprints,
    is_constant,
    mix,
    rows_reading,
    spread,
    take,
    walk,
)
from lacewing.graph.folding import call, constant_values
from lacewing.graph.functions import CAPPED_SUM, MULTIPLY, PRODUCT, SUBTRACT, SUM
from lacewing.graph.intervals import Span, WholeNumbers
from lacewing.graph.statements import Definition, Factor, RandomVariable, Statement, only
from lacewing.library.restriction import any_count, interval
from lacewing.planning.planned_graph import PlannedGraph
from lacewing.planning.strategies.summation import with_all_summed

SHORTEST = 3


def apply(planned: PlannedGraph) -> PlannedGraph:
    """Only where such histories are all that stands in the way of summing."""
    indicators = planned.discrete & planned.unclaimed
    if not indicators.any():
        return planned
    slots, following = planned.slots, planned.following(indicators)
    histories = [s for s in planned.core if any(_is_history(expr, following, s.count) for expr in s.inputs)]
    readers = [d for d in only(Definition, planned.core) if isinstance(d.target, Read) and d.reading(following).any()]
    recursions = [only(Definition, group) for group, is_recursive in in_order(readers, slots.count) if is_recursive]
    if not (histories or recursions):
        return planned
    whole, added = WholeNumbers(planned.core, slots), list[Statement]()
    cut: dict[Statement, Statement] = {}
    for group in recursions:
        whole.ends[:, np.concatenate([definition.slots for definition in group])] = [[0], [1]]
        if not all(_is_indicator(whole.span(definition.value, definition.count)) for definition in group):
            return planned
        for d in group:
            builder, state = ExpressionBuilder(slots, added, d.count, d.location), Read(slots.allocate(d.count))
            _add_state(state, d.value, Const(1.0), builder)
            cut[d] = replace(d, value=state)
    for s in (s for s in histories if s not in cut):
        builder = ExpressionBuilder(slots, added, s.count, s.location)
        cut[s] = s.map(lambda expr: _chained(expr, following, whole, builder))  # noqa: B023
    return (
        with_all_summed(planned, [*(cut.get(s, s) for s in planned.core), *added], len(following)) if added else planned
    )


def _is_indicator(span: Span) -> bool:
    return bool(((span.lower >= 0) & (span.upper <= 1)).all())


def _runs_over(expr: Expr, following: Mask, count: int) -> Block | None:
    """The terms of a sum or product whose rows differ in length, as they do over all times so far."""
    if isinstance(expr, Call) and expr.function in (SUM, PRODUCT) and isinstance(terms := expr.args[0], Block):
        is_fit = terms.sizes.min() < terms.sizes.max() >= SHORTEST
        return terms if is_fit and rows_reading(terms, following, count).any() else None
    return None


def _is_history(expr: Expr, following: Mask, count: int) -> bool:
    return isinstance(expr, Call) and (
        _runs_over(expr, following, count) is not None or any(_is_history(arg, following, count) for arg in expr.args)
    )


def _add_state(state: Read, value: Expr, largest: Expr, builder: ExpressionBuilder) -> None:
    count, location, slip = builder.count, builder.location, Call(SUBTRACT, (state, value))
    builder.statements += [
        RandomVariable(count=count, location=location, target=state, distribution=any_count, args=(largest,)),
        Factor(
            count=count, location=location, value=slip, distribution=interval, args=(Const(-0.5), Const(0.5)),
            subject=state.slots, role="constraint",
        ),
    ]  # fmt: skip


def _cap(test: Call, count: int) -> float:
    """Where it tests one sum against constants: the value of that sum past which its result stays the same."""
    sums = [part for part in walk(test) if isinstance(part, Call) and part.function is SUM]

    def at(expr: Expr, value: int) -> Expr:
        if expr is sums[0]:
            return Const(float(value))
        return (
            call(expr.function, tuple(at(arg, value) for arg in expr.args), count) if isinstance(expr, Call) else expr
        )

    if len(sums) != 1 or not isinstance(terms := sums[0].args[0], Block) or not is_constant(at(test, 0)):
        return np.inf
    results = np.array([constant_values(at(test, value), count) for value in range(terms.sizes.max() + 1)])
    return 1.0 + np.flatnonzero(np.diff(results, axis=0).any(axis=1)).max(initial=0)


def _chained(expr: Expr, following: Mask, whole: WholeNumbers, builder: ExpressionBuilder, cap: float = np.inf) -> Expr:
    """With a state for each distinct beginning of a row's terms. A sum stops growing at the cap."""
    if not isinstance(expr, Call):
        return expr
    cap = _cap(expr, builder.count) if expr.function.is_test else cap
    terms = _runs_over(expr, following, builder.count)
    if terms is None or not _is_indicator(whole.span(terms.body, terms.count)):
        return Call(expr.function, tuple(_chained(arg, following, whole, builder, cap) for arg in expr.args))
    terms, is_sum = terms.unshared(), expr.function is SUM
    owners, places = spread(terms.sizes)
    running = np.append(np.uint64(0), np.cumsum(mix(fingerprints((terms.body,), terms.count) + mix(places))))
    firsts, numbers = distinct_rows(running[1:] - running[terms.starts[owners]])
    states = builder.slots.allocate(len(firsts) + 1)  # the last is the value of no terms
    builder.slots.set(states[-1:], float(not is_sum))
    before = Read(states[np.where(places[firsts] > 0, numbers[firsts - 1], -1)])
    largest, term = Column(np.minimum(places[firsts] + 1.0, cap if is_sum else 1.0)), take(terms.body, firsts)
    value = Call(CAPPED_SUM, (before, term, largest)) if is_sum else Call(MULTIPLY, (before, term))
    _add_state(Read(states[:-1]), value, largest, builder.with_rows(len(firsts)))
    return Read(states[np.where(terms.sizes > 0, numbers[terms.starts + terms.sizes - 1], -1)])
