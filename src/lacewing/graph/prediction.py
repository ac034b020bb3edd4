"""Drawing some of a graph's variables many times, given values for others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lacewing.common.arrays import Floats, Ints, Mask, blocks_of
from lacewing.common.errors import LacewingError
from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Module
from lacewing.compiler.jit import Compiled
from lacewing.graph.dependencies import needed_for
from lacewing.graph.emission import each_row
from lacewing.graph.expressions import reads
from lacewing.graph.frames import Frame, Storage
from lacewing.graph.graph import Graph
from lacewing.graph.simulation import run_forward
from lacewing.graph.statements import Factor, RandomVariable, Statement, Writer, only
from lacewing.library import continuous
from lacewing.library.distribution import Distribution
from lacewing.library.restriction import Confined, confined
from lacewing.target.joint import Arrays, call_by_row


@dataclass(frozen=True, eq=False, kw_only=True)
class Undrawable(Distribution):
    error: LacewingError


def undrawable(error: LacewingError) -> Undrawable:
    return Undrawable("flat", (), lambda x: 0.0, error=error)


def simulate(
    graph: Graph, wanted: Sequence[str], given: Arrays, censored: Mask, count: int, rng: np.random.Generator
) -> dict[str, Floats]:
    """`censored` marks the slots whose bounds, if they are not normalised, say what was seen of them."""
    if derived := set(wanted) - graph.slots.variables.keys():
        slots, quantities = graph.slots.copy(), [q for q in graph.quantities() if q.name in derived]
        graph = replace(graph, slots=slots, statements=[*graph.statements, *graph.derive(slots, quantities)])
    slots, columns = graph.slots, _columns(graph, given, count)
    is_given = slots.marking(*(own for own, _, _ in columns))
    writers = only(Writer, graph.statements)
    open_rows = [part for writer in writers for part in writer.where(writer.writing(~is_given & ~slots.known))]
    outputs = np.concatenate([graph.slots.variables[name].slots for name in wanted])
    statements = [_drawable(s, graph, censored) for s in needed_for(open_rows, slots.marking(outputs))]
    _refuse_constraints(graph, slots.written_by(statements))
    is_drawn = slots.written_by(statements)
    columns = [(own[~is_drawn[own]], array, places[~is_drawn[own]]) for own, array, places in columns]
    inputs = np.concatenate([np.zeros(0, np.int32), *(own for own, _, _ in columns)])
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
    compiled = Compiled(module)
    workspace, rows = compiled.workspace(rng), np.empty((count, len(outputs)))
    for block in blocks_of(count, len(inputs) + len(outputs)):
        parts = [rows[block, :0], *(array[block].take(places, axis=1) for _, array, places in columns)]
        rows[block] = call_by_row(compiled, "simulate", workspace, np.hstack(parts), len(outputs))
    variables = [slots.variables[name] for name in wanted]
    parts = np.split(rows, np.cumsum([variable.size for variable in variables])[:-1], axis=1)
    return {v.name: part.reshape(count, *v.shape) for v, part in zip(variables, parts, strict=True)}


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
