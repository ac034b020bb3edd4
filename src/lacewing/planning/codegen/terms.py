"""A graph's density term by term, as a function of the values of its unknowns."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np
import scipy

from lacewing.common.arrays import Floats, Ints
from lacewing.common.errors import LacewingError
from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Module
from lacewing.compiler.jit import Compiled
from lacewing.graph.dependencies import Dependencies
from lacewing.graph.emission import Cursor, each_row
from lacewing.graph.expressions import Read, is_constant, reads
from lacewing.graph.frames import Frame, Storage
from lacewing.graph.likelihood import hidden_likelihood, likelihood
from lacewing.graph.opaque import is_opaque
from lacewing.graph.prediction import load_row
from lacewing.graph.simulation import run_forward
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, Factor, RandomVariable, Statement, only, rows_and_slots
from lacewing.graph.supports import bound, fixed_bounds
from lacewing.library import continuous
from lacewing.library.restriction import Confined, any_count, interval, stretched_flat, whole_numbers
from lacewing.planning.codegen.fusion import fuse
from lacewing.planning.planned_graph import PlannedGraph
from lacewing.target.joint import Elements, Terms, Unknowns, call_by_row
from lacewing.target.scales import SCALES


class Factorisation:
    """Of the part of a planned graph that the data depend on, with censored values integrated out."""

    def __init__(self, planned: PlannedGraph, counts: Collection[str]) -> None:
        self.core, self.counts = planned.core, counts
        self.slots = slots = planned.slots.copy()
        self.draws = only(RandomVariable, planned.core)
        is_named = slots.marking(*(v.slots for v in slots.variables.values()))
        # An unknown with no name is not recorded, so what is defined from it stands in for it.
        self.is_hidden = is_hidden = slots.written_by(self.draws) & ~is_named
        definitions = only(Definition, planned.core)
        self.stand_ins = [part for s in definitions for part in s.where(s.reading(is_hidden) & s.writing(is_named))]
        self.columns = np.flatnonzero((slots.written_by(self.draws) & is_named) | slots.written_by(self.stand_ins))
        is_column = slots.marking(self.columns)
        self.definitions = [part for s in definitions for part in s.where(~s.writing(is_column))]

    @cached_property
    def factors(self) -> list[Factor]:
        """The likelihood comes first. An opaque constraint is left out: it may read all, and so tie all together."""
        slots, others = self.slots, only(Factor, self.core)
        priors = [draw.as_factor(draw.target, "constraint" if _is_flat(draw) else "prior") for draw in self.draws]
        kept = [
            *sorted(likelihood(self.core), key=lambda factor: factor.subject[0]),
            *(f for f in others if f.role in ("prior", "jacobian") or (f.role == "constraint" and not is_opaque(f))),
            *(f for f in priors if f.is_prior or (isinstance(f.distribution, Confined) and reads(*f.args))),
        ]
        return [
            part
            for factor in kept
            for part in factor.where(_says_something(factor, slots) & ~factor.reading(self.is_hidden))
            if not (self.stand_ins and part.is_prior and slots.written_by(self.stand_ins)[part.subject].all())
        ]

    @cached_property
    def unknowns(self) -> Unknowns:
        ends, discrete = np.full((2, self.slots.count), np.nan), self.slots.marking()
        for draw in self.draws:
            law = draw.distribution
            discrete[draw.slots] = law.discrete
            if law.rank and law.constraint == "none":
                ends[:, draw.slots] = [[-np.inf], [np.inf]]
            elif not law.rank and (
                law.discrete or all(is_constant(bound(law, draw.args, draw.count, side)) for side in (0, 1))
            ):
                ends[:, draw.slots] = fixed_bounds(law, draw.args, draw.count)
        return Unknowns(_elements(self.slots, self.columns), discrete[self.columns], *ends[:, self.columns])

    @cached_property
    def terms(self) -> Terms:
        """The terms of one observation, as on the two sides of a branch, are added up."""
        factors, slots = self.factors, self.slots
        roles = np.repeat(np.array([f.role for f in factors], str), [f.count for f in factors])
        subjects = np.concatenate([np.zeros(0, int), *(factor.subject for factor in factors)])
        elements, is_likelihood, size = _elements(slots, subjects), roles == "likelihood", len(subjects)
        elements = replace(elements, names=np.where(roles == "constraint", "", elements.names))
        keys = np.where(is_likelihood & (elements.names != ""), subjects, slots.count + np.arange(size))
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        adding = _adding(places, len(firsts))

        observed, incomplete = [factor for factor in factors if factor.role == "likelihood"], None
        for definition in self.stand_ins[:1]:
            name = slots.name(definition.slots[0])
            incomplete = LacewingError(f"the effects {name} cannot be integrated out", definition.location)
        jacobian = np.concatenate([np.zeros(0), *(_log_jacobians(factor, slots) for factor in factors)]) @ adding
        counts = {*self.counts, *(slots.name(f.subject[0]) for f in factors if f.distribution.discrete)}
        return Terms(
            self._evaluator(places, np.arange(len(firsts))),
            partial(self._evaluator, places),
            elements.take(firsts),
            is_likelihood[firsts],
            scipy.sparse.csr_array(adding.T @ self._dependence() > 0),
            next(filter(None, (_why_not_scored(factor, slots) for factor in observed)), None),
            incomplete,
            counts,
            jacobian,
        )

    def _evaluator(self, places: Ints, terms: Ints) -> Callable[[Floats], Floats]:
        """`places` says which term each row of the factors adds to."""
        is_wanted = np.isin(places, terms, kind="table")
        masks = np.split(is_wanted, np.cumsum([factor.count for factor in self.factors])[:-1])
        factors = [part for factor, mask in zip(self.factors, masks, strict=False) for part in factor.where(mask)]
        own, compiled = np.searchsorted(terms, places[is_wanted]), cache(partial(self._compile, factors))
        size, is_in_order = len(own), bool((np.diff(own) > 0).all())
        adding = None if is_in_order else _adding(own, len(terms))

        def evaluate(points: Floats) -> Floats:
            values = call_by_row(compiled(), "terms", compiled().workspace(), points, size)
            return values if adding is None else values @ adding

        return evaluate

    def _compile(self, factors: list[Factor]) -> Compiled:
        slots, module = self.slots.copy(), Module()
        offsets = np.cumsum([0, *(factor.count for factor in factors)])
        # Each factor's subjects become its places in the row, which follow it through fusion.
        numbered = [replace(f, subject=np.arange(f.count) + at) for f, at in zip(factors, offsets, strict=False)]
        statements = fuse([*self.definitions, *numbered], slots, np.zeros(0, int))
        storage = Storage(module, slots)
        with module.function("terms") as builder:
            frame, size, width = Frame(storage), len(self.columns), int(offsets[-1])
            load_row(frame, self.columns, Array(builder.parameter(0, size), (size,)))
            run_forward(frame, list(only(Definition, statements)))
            row = Array(builder.parameter(1, width, writable=True), (width,))
            for factor in only(Factor, statements):
                with each_row(factor.count) as cursor:
                    _write_term(frame, factor, cursor, row)
        storage.finish()
        return Compiled(module)

    def _dependence(self) -> scipy.sparse.csr_array:
        sources = [
            RandomVariable(count=len(self.columns), location=factor.location, target=Read(self.columns),
                 distribution=continuous.flat, args=())
            for factor in self.factors[:1]
        ]  # fmt: skip
        count = sum(factor.count for factor in self.factors)
        if not sources or not len(self.columns):
            return scipy.sparse.csr_array((count, len(self.columns)), dtype=bool)
        statements: list[Statement] = [*self.factors, *sources, *self.definitions]
        dependencies = Dependencies(statements, self.slots.count)
        reached = dependencies.influence(dependencies.writer[self.columns], np.iinfo(np.int32).max)
        assert reached is not None
        return scipy.sparse.csr_array(reached[:, :count].T)


def _adding(places: Ints, count: int) -> scipy.sparse.csr_array:
    return scipy.sparse.csr_array((np.ones(len(places)), (np.arange(len(places)), places)), (len(places), count))


def _write_term(frame: Frame, factor: Factor, cursor: Cursor, row: Array) -> None:
    term = factor.distribution.log_density(*(frame.value(expr, cursor) for expr in factor.inputs))
    row.write([cursor.pick(factor.subject)], term)


def _is_flat(draw: RandomVariable) -> bool:
    law = draw.distribution
    law = law.base if isinstance(law, Confined) and not law.is_normalised else law
    return law in (continuous.flat, any_count, whole_numbers, stretched_flat) or (law.rank > 0 and not law.parameters)


def _why_not_scored(factor: Factor, slots: Slots) -> LacewingError | None:
    """Why its rows are not the likelihoods of single observations on their own scale."""
    name = slots.name(factor.subject[0])
    if not name and slots.known[factor.subject[0]] and np.isnan(slots.values[factor.subject[0]]):
        return hidden_likelihood(factor)
    if set(factor.transforms) <= SCALES.keys():
        return None
    cause = f"{name} cannot be scored on its own scale, since the Jacobian of this transform is not known."
    return LacewingError(cause, factor.location, "Make the transformed outcome in transformed data.")


@np.errstate(all="ignore")
def _log_jacobians(factor: Factor, slots: Slots) -> Floats:
    """By row, of observations that are modelled as in `log(y) ~ normal(m, s)`."""
    result = np.zeros(factor.count)
    if factor.role == "likelihood" and factor.transforms and not _why_not_scored(factor, slots):
        rows, own = rows_and_slots(factor.outcome)
        rows, values = rows[slots.known[own]], slots.values[own][slots.known[own]]
        for scale in map(SCALES.__getitem__, factor.transforms):
            np.add.at(result, rows, scale.log_slope(values))
            values = scale.of(values)
    return result


def _says_something(factor: Factor, slots: Slots) -> np.ndarray:
    """The interval of a value that was seen is no further observation."""
    return factor.reading(~slots.known) | (factor.distribution is not interval)


def _elements(slots: Slots, chosen: Ints) -> Elements:
    variables = list(slots.variables.values())
    starts, stops = np.array([[v.start for v in variables], [v.span.stop for v in variables]], int).reshape(2, -1)
    owners = np.searchsorted(starts, chosen, "right") - 1
    names = np.where(chosen < stops[owners], np.array([v.name for v in variables], str)[owners], "")
    return Elements(names, chosen - starts[owners], {v.name: v.shape for v in variables})
