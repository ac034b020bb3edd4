"""Drawing some of a graph's variables many times, given values for others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lacewing.common.arrays import CACHED_VALUES, Floats, Ints, Mask, blocks_of
from lacewing.common.errors import LacewingError
from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Module
from lacewing.compiler.jit import Compiled
from lacewing.graph.dependencies import needed_for
from lacewing.graph.emission import each_row
from lacewing.graph.expressions import Read, reads, with_body
from lacewing.graph.frames import Frame, Storage
from lacewing.graph.graph import Graph
from lacewing.graph.simulation import run_forward
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, Factor, RandomVariable, Statement, Writer, only, slots_of
from lacewing.library import continuous
from lacewing.library.distribution import Distribution
from lacewing.library.restriction import Confined, confined
from lacewing.target.joint import Arrays, call_by_row


@dataclass(frozen=True, eq=False, kw_only=True)
class Undrawable(Distribution):
    error: LacewingError


def undrawable(error: LacewingError) -> Undrawable:
    return Undrawable("flat", (), lambda x: 0.0, error=error)


@dataclass(frozen=True, eq=False)
class _Mean(Distribution):
    """Its draw is the mean of another law."""


class Simulator:
    """Draws some slots once for each of `count` runs. Taken in blocks of runs, that needs little memory.

    `censored` marks the slots whose bounds, if they are not normalised, say what was seen of them.
    """

    def __init__(
        self, graph: Graph, outputs: Ints, given: Arrays, censored: Mask, count: int, rng: np.random.Generator
    ) -> None:
        slots, columns = graph.slots, _columns(graph, given, count)
        is_given = slots.marking(*(own for own, _, _ in columns))
        writers = only(Writer, graph.statements)
        open_rows = [part for writer in writers for part in writer.where(writer.writing(~is_given & ~slots.known))]
        statements = [_drawable(s, graph, censored) for s in needed_for(open_rows, slots.marking(outputs))]
        is_drawn = slots.written_by(statements)
        _refuse_constraints(graph, is_drawn)
        inputs = np.concatenate([np.zeros(0, np.int32), *(own[~is_drawn[own]] for own, _, _ in columns)])
        self._given = [(array, places[~is_drawn[own]]) for own, array, places in columns]
        self._compiled = _compile(slots, statements, inputs, outputs)
        self._workspace, self._runs, self._width = self._compiled.workspace(rng), np.zeros((count, 0)), len(outputs)
        self.blocks = list(blocks_of(count, len(inputs) + len(outputs)))
        self.is_random = not all(isinstance(s.distribution, _Mean) for s in only(RandomVariable, statements))

    def run(self, block: slice) -> Floats:
        """A row for each run of the block."""
        parts = [self._runs[block], *(array[block].take(places, axis=1) for array, places in self._given)]
        return call_by_row(self._compiled, "simulate", self._workspace, np.hstack(parts), self._width)

    def whole(self) -> Floats:
        if len(self._runs) * sum(len(places) for _, places in self._given) <= CACHED_VALUES:
            return self.run(slice(None))
        rows = np.empty((len(self._runs), self._width))
        for block in self.blocks:
            rows[block] = self.run(block)
        return rows


def simulate(
    graph: Graph, wanted: Sequence[str], given: Arrays, censored: Mask, count: int, rng: np.random.Generator
) -> dict[str, Floats]:
    if derived := set(wanted) - graph.slots.variables.keys():
        slots, quantities = graph.slots.copy(), [q for q in graph.quantities() if q.name in derived]
        graph = replace(graph, slots=slots, statements=[*graph.statements, *graph.derive(slots, quantities)])
    variables = [graph.slots.variables[name] for name in wanted]
    outputs = np.concatenate([variable.slots for variable in variables])
    rows = Simulator(graph, outputs, given, censored, count, rng).whole()
    parts = np.split(rows, np.cumsum([variable.size for variable in variables])[:-1], axis=1)
    return {v.name: part.reshape(count, *v.shape) for v, part in zip(variables, parts, strict=True)}


def with_fitted(graph: Graph, outputs: Ints, seen: Floats) -> tuple[Graph, Ints]:
    """The drawn `outputs` fixed at what was `seen`, and slots for their means given what comes before each.

    Those slots get draws where a law has no mean.
    """
    slots, twins, fitted = graph.slots.copy(), np.arange(graph.slots.count), []
    is_output = slots.marking(outputs)
    for part in (part for s in only(Writer, graph.statements) for part in s.where(s.writing(is_output))):
        twins[part.slots] = slots.allocate(len(part.slots))
        own = Read(twins[slots_of(part.target)])
        fitted.append(replace(part, target=own if isinstance(part.target, Read) else with_body(part.target, own)))
    slots.set(outputs, seen)
    # Stan's outcomes are copies of draws that have slots of their own.
    copied = (part.value.slots for part in only(Definition, fitted) if isinstance(part.value, Read))
    is_fitted = slots.marking(twins[outputs], *copied)
    statements = [_at_mean(statement, is_fitted) for statement in (*graph.statements, *fitted)]
    return replace(graph, slots=slots, statements=statements), twins[outputs]


def _at_mean(statement: Statement, is_fitted: Mask) -> Statement:
    if not isinstance(statement, RandomVariable) or not statement.writing(is_fitted).any():
        return statement
    law, mean = statement.distribution, statement.distribution.mean
    if mean is None:
        return statement
    return replace(statement, distribution=_Mean(law.name, law.parameters, law.log_density, lambda _, *a: mean(*a)))


def _compile(slots: Slots, statements: list[Statement], inputs: Ints, outputs: Ints) -> Compiled:
    module = Module()
    storage = Storage(module, slots)
    with module.function("simulate") as builder:
        frame = Frame(storage)
        load_row(frame, inputs, Array(builder.parameter(0, len(inputs)), (len(inputs),)))
        run_forward(frame, statements)
        row = Array(builder.parameter(1, len(outputs), writable=True), (len(outputs),))
        with each_row(len(outputs)) as cursor:
            row.write([cursor.row], frame.load(outputs, cursor))
    storage.finish()
    return Compiled(module)


def load_row(frame: Frame, slots: Ints, row: Array) -> None:
    """Store a vector's values in the slots."""
    if len(slots):
        positions = frame.storage.positions(slots)
        with each_row(len(slots)) as cursor:
            frame.storage.array().write([cursor.pick(positions)], row.element([cursor.row]))


def _columns(graph: Graph, given: Arrays, count: int) -> list[tuple[Ints, Floats, Ints]]:
    """For each array: the slots that it gives and that are not data, a row for each run, and their places in it."""
    columns = []
    for name, array in given.items():
        slots, rows = graph.slots.variables[name].slots, array.reshape(count, -1)
        is_used = ~graph.slots.known[slots]
        gaps = np.flatnonzero(np.isnan(rows[:1]).all(axis=0))
        is_used[gaps[np.isnan(rows[:, gaps]).all(axis=0)]] = False
        columns.append((slots[is_used], rows, np.flatnonzero(is_used)))
    return columns


def _drawable(statement: Statement, graph: Graph, censored: Mask) -> Statement:
    if not isinstance(statement, RandomVariable) or statement.distribution.draw is not None:
        return statement
    law, first = statement.distribution, statement.slots[0]
    if isinstance(law, Undrawable):
        raise law.error
    label = graph.slots.label(first) if graph.slots.name(first) else "this variable"
    if isinstance(law, Confined) and not law.is_normalised and law.base.draw is not None:
        if censored[first]:
            return replace(statement, distribution=law.base, args=statement.args[2:])
        if not reads(*statement.args) and law.base.log_cdf is not None:
            return replace(statement, distribution=confined(law.base, True))
        cause = f"{label} cannot be simulated: I(,) is no distribution where it depends on unknowns"
        raise LacewingError(cause, statement.location, "Write T(,) to truncate it.")
    is_flat = getattr(law, "base", law) is continuous.flat
    mend = "Give it a proper prior, or a value." if is_flat else None
    raise LacewingError(f"{label} has no proper distribution to draw from", statement.location, mend)


def _refuse_constraints(graph: Graph, drawn: Mask) -> None:
    for factor in only(Factor, graph.statements):
        if factor.is_prior and (subjects := factor.subject[drawn[factor.subject]]).size:
            cause = f"{graph.slots.label(subjects[0])} cannot be simulated, since a constraint ties it to other values"
            raise LacewingError(cause, factor.location, "Give it a value.")
