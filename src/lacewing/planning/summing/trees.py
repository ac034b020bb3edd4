"""Recognising open populations: counts that matter only through totals, each of which follows from one other."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from lacewing.common.arrays import Floats, Ints, Mask
from lacewing.graph.dependencies import Dependencies, defined_from
from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import Call, Const, Expr, Read, distinct_rows, is_constant, mix, rows_reading
from lacewing.graph.folding import constant_values, is_always
from lacewing.graph.functions import ADD
from lacewing.graph.linear import Expander
from lacewing.graph.products import Line, as_line
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, Factor, RandomVariable, Statement, only
from lacewing.library import discrete

MOST_RECRUITING = 2  # Poisson counts in one total


class NoTree(Exception):
    """With the reason, and the statement at fault."""


class Link(NamedTuple):
    """A count or an observation, whose trials or rate are a line in a total. Its slots are -1 where there is none."""

    statement: RandomVariable | Factor
    line: Line

    @property
    def is_binomial(self) -> bool:
        return self.statement.distribution is discrete.binomial


@dataclass
class Trees:
    rest: list[Statement]  # the core without the counts and their observations
    members: list[Link]
    observations: list[Link]
    totals: Ints  # by slot: the total that a count is part of, or that a sum stands for
    parents: Ints  # by total, or -1


def find_trees(core: list[Statement], slots: Slots, counts: Mask, fixed: Mask) -> Trees:
    """Raises `NoTree` if the counts form none. No rate may depend on the `fixed` unknowns, or on the counts."""
    following, added = defined_from(core, counts), list[Statement]()
    is_sum = _sums(core, counts)
    involved = [s for s in core if s.reading(following).any() or counts[s.slots].any()]
    named = [_with_named_sums(s, is_sum, slots, added) for s in involved]
    core = [*(s for s in core if s not in involved), *named, *added]
    counts, fixed = (np.pad(mask, (0, slots.count - len(mask))) for mask in (counts, fixed))
    is_sum, following, abrupt = _sums(core, counts), defined_from(core, counts), defined_from(core, counts | fixed)
    dependencies, rest, links = Dependencies(core, slots.count), list[Statement](), list[Link]()
    for statement in core:
        if not isinstance(statement, RandomVariable | Factor):
            rest.append(statement)
            continue
        reading = statement.reading(following)
        is_own = statement.writing(counts) if isinstance(statement, RandomVariable) else reading
        if (reading & ~is_own).any():
            raise NoTree("this unknown depends on it", statement)
        rest += statement.where(~is_own)
        links += [_link(part, is_sum, abrupt, dependencies) for part in statement.where(reading)]
        links += [_link(part, None, abrupt, dependencies) for part in statement.where(is_own & ~reading)]
    members = [link for link in links if isinstance(link.statement, RandomVariable)]
    totals = _totals(links, core, slots, counts)
    observations = [link for link in links if isinstance(link.statement, Factor)]
    return Trees(rest, members, observations, totals, _parents(members, totals))


def _is_sum(expr: Expr, is_sum: Mask) -> bool:
    if isinstance(expr, Call):
        return expr.function is ADD and all(_is_sum(arg, is_sum) for arg in expr.args)
    return isinstance(expr, Read) and bool(is_sum[expr.slots].all())


def _sums(core: list[Statement], counts: Mask) -> Mask:
    """The counts, and the slots that are defined as sums of them."""
    is_sum, left = counts.copy(), only(Definition, core)
    while found := [definition for definition in left if _is_sum(definition.value, is_sum)]:
        left = [definition for definition in left if definition not in found]
        for definition in found:
            is_sum[definition.slots] = True
    return is_sum


def _with_named_sums(statement: Statement, is_sum: Mask, slots: Slots, added: list[Statement]) -> Statement:
    builder = ExpressionBuilder(slots, added, statement.count, statement.location)

    def named(expr: Expr) -> Expr:
        if not isinstance(expr, Call):
            return expr
        return builder.stored(expr) if _is_sum(expr, is_sum) else Call(expr.function, tuple(map(named, expr.args)))

    return statement if isinstance(statement, Definition) and is_sum[statement.slots].all() else statement.map(named)


def _link(statement: RandomVariable | Factor, is_sum: Mask | None, abrupt: Mask, dependencies: Dependencies) -> Link:
    """`is_sum` is None where the statement reads no count."""
    law, count = statement.distribution, statement.count
    if law not in (discrete.poisson, discrete.binomial) or (law is discrete.binomial and is_sum is None):
        raise NoTree("this is neither a Poisson count nor a binomial share of a count", statement)
    first = statement.args[0]
    if is_sum is None:
        line = Line(np.full(count, -1), Const(0.0), first)
    elif not ((line := as_line(first, count, is_sum, dependencies)) and is_sum[line.slots].all()):  # type: ignore[assignment]
        raise NoTree("this is not linear in one total of counts", statement)
    is_observed = isinstance(statement, Factor)
    is_proportional = is_always(line.offset, 0)
    is_plain = is_proportional and is_always(line.slope, 1)
    if not (is_plain if law is discrete.binomial else is_proportional or not is_observed):
        raise NoTree("this is not in proportion to one total of counts", statement)
    if any(rows_reading(part, abrupt, count).any() for part in (*line[1:], *statement.args[1:])):
        raise NoTree("a rate here depends on a discrete unknown", statement)
    if isinstance(statement, Factor) and not (is_constant(statement.value) and _are_counts(seen(statement))):
        raise NoTree("this is no observed count", statement)
    return Link(statement, line)


def seen(observation: Statement) -> Floats:
    return constant_values(observation.inputs[0], observation.count)


def _are_counts(values: Floats) -> bool:
    return bool(((values >= 0) & (values == np.floor(values))).all())


def _totals(links: list[Link], core: list[Statement], slots: Slots, counts: Mask) -> Ints:
    used = np.setdiff1d(np.concatenate([link.line.slots for link in links]), [-1])
    expander, first = Expander(len(used), core, slots), links[0].statement
    reading = Definition(count=len(used), location=first.location, target=Read(used), value=Read(used))
    expander.add(reading, np.arange(len(used)), np.ones(len(used)))
    terms = expander.terms()
    matrix = scipy.sparse.csr_array((terms.weights, (terms.sums, terms.slots)), (len(used), slots.count))
    leaders, numbers = distinct_rows(np.add.reduceat(mix(matrix.indices), matrix.indptr[:-1]) if len(used) else used)
    shares = np.bincount(matrix[leaders].indices, minlength=slots.count)
    for link in links:
        if (terms.weights != 1).any() or (shares[link.statement.slots] != 1).any():
            raise NoTree("this count is not part of just one total", link.statement)
    totals = np.full(slots.count + 1, -1)
    totals[used], totals[terms.slots] = numbers, numbers[terms.sums]
    return totals


def _parents(members: list[Link], totals: Ints) -> Ints:
    parents, kinds = np.full(totals.max() + 1, -1), np.zeros((2, totals.max() + 1), int)
    for link in members:
        np.maximum.at(parents, totals[link.statement.slots], totals[link.line.slots])
        np.add.at(kinds[int(link.is_binomial)], totals[link.statement.slots], 1)
    for link in members:
        own, parent = totals[link.statement.slots], totals[link.line.slots]
        is_mixed = ((parent >= 0) & (parent != parents[own])).any()
        if is_mixed or kinds[0, own].max() > MOST_RECRUITING or kinds[1, own].max() > 1:
            raise NoTree("its total draws on more than one earlier total", link.statement)
    return parents
