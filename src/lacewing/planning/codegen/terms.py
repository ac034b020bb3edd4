"""A graph's density term by term, as a function of the values of its unknowns."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np
import scipy

from lacewing.common.arrays import Floats, Ints
from lacewing.common.errors import LacewingError
from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Module
from lacewing.compiler.jit import Compiled
from lacewing.graph.dependencies import Dependencies
from lacewing.graph.emission import Cursor, each_row
from lacewing.graph.expressions import Read, is_constant
from lacewing.graph.frames import Frame, Storage
from lacewing.graph.prediction import load_row
from lacewing.graph.simulation import run_forward
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, Factor, RandomVariable, Statement, only
from lacewing.graph.supports import bound, fixed_bounds
from lacewing.library import continuous
from lacewing.library.restriction import any_count, interval
from lacewing.planning.codegen.fusion import fuse
from lacewing.planning.planned_graph import PlannedGraph
from lacewing.target.joint import Elements, Terms, Unknowns, call_by_row


class Factorisation:
    """Of the part of a planned graph that the data depend on, with censored values integrated out."""

    def __init__(self, planned: PlannedGraph) -> None:
        self.slots = slots = planned.slots.copy()
        self.draws = only(RandomVariable, planned.core)
        is_named = slots.marking(*(np.arange(v.start, v.span.stop) for v in slots.variables.values()))
        # An unknown with no name is not recorded, so what is defined from it stands in for it.
        is_hidden = slots.written_by(self.draws) & ~is_named
        definitions = only(Definition, planned.core)
        self.stand_ins = [part for s in definitions for part in s.where(s.reading(is_hidden) & s.writing(is_named))]
        self.columns = np.flatnonzero((slots.written_by(self.draws) & is_named) | slots.written_by(self.stand_ins))
        is_column = slots.marking(self.columns)
        self.definitions = [part for s in definitions for part in s.where(~s.writing(is_column))]
        priors = [draw.as_factor(draw.target) for draw in self.draws if not _is_flat(draw)]
        self.factors = [
            part
            for factor in (*only(Factor, planned.core), *priors)
            for part in factor.where(_says_something(factor, slots) & ~factor.reading(is_hidden))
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
        subjects = np.concatenate([np.zeros(0, int), *(factor.subject for factor in self.factors)])
        is_likelihood = np.repeat([not factor.is_prior for factor in self.factors], [f.count for f in self.factors])
        compiled = self._compile()

        def evaluate(points: Floats) -> Floats:
            return call_by_row(compiled, "terms", compiled.workspace(), points, len(subjects))

        incomplete = None
        for definition in self.stand_ins[:1]:
            name = self.slots.name(definition.slots[0])
            incomplete = LacewingError(f"the effects {name} cannot be integrated out", definition.location)
        elements = _elements(self.slots, subjects)
        counts = {self.slots.name(factor.subject[0]) for factor in self.factors if factor.distribution.discrete}
        return Terms(evaluate, elements, is_likelihood.astype(bool), self._dependence(), None, incomplete, counts)

    def _compile(self) -> Compiled:
        slots, module = self.slots.copy(), Module()
        offsets = np.cumsum([0, *(factor.count for factor in self.factors)])
        # Each factor's subjects become its places in the row, which follow it through fusion.
        numbered = [replace(f, subject=np.arange(f.count) + at) for f, at in zip(self.factors, offsets, strict=False)]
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


def _write_term(frame: Frame, factor: Factor, cursor: Cursor, row: Array) -> None:
    term = factor.distribution.log_density(*(frame.value(expr, cursor) for expr in factor.inputs))
    row.write([cursor.pick(factor.subject)], term)


def _is_flat(draw: RandomVariable) -> bool:
    return draw.distribution in (continuous.flat, any_count)


def _says_something(factor: Factor, slots: Slots) -> np.ndarray:
    """The interval of a value that was seen is no further observation."""
    return factor.reading(~slots.known) | (factor.distribution is not interval)


def _elements(slots: Slots, chosen: Ints) -> Elements:
    variables = list(slots.variables.values())
    starts, stops = np.array([[v.start for v in variables], [v.span.stop for v in variables]], int).reshape(2, -1)
    owners = np.searchsorted(starts, chosen, "right") - 1
    names = np.where(chosen < stops[owners], np.array([v.name for v in variables], str)[owners], "")
    return Elements(names, chosen - starts[owners], {v.name: v.shape for v in variables})
