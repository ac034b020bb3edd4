"""Finding a computed index that can leave its array or land in a gap. Sampling would silently shun such values."""

from collections.abc import Iterator

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.graph.dependencies import Dependencies, needed_for
from lacewing.graph.expressions import Block, Call, Read, is_constant, reads, rows_reading, take, walk
from lacewing.graph.folding import call, constant_values, known_values, refold, settle_all
from lacewing.graph.functions import CHOOSE, INDEX_TOLERANCE
from lacewing.graph.graph import Graph
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, RandomVariable, Statement, only
from lacewing.graph.supports import fixed_bounds
from lacewing.library.discrete import categorical

STEPS_FROM_THE_LEAST = (0, 1, 2, np.inf)


def check_computed_indices(graph: Graph) -> None:
    """Work the indices out with the discrete unknowns at some of the values that they can surely take."""
    parts = [(s, part) for s in graph.statements for expr in s.inputs for part in walk(expr)]
    choices = [(s, part) for s, part in parts if isinstance(part, Call) and part.function is CHOOSE]
    if not choices:
        return
    wanted = graph.slots.marking(*(read.slots for _, choice in choices for read in reads(*choice.args[1:])))
    definitions = only(Definition, needed_for(only(Definition, graph.statements), wanted))
    wanted |= graph.slots.marking(*(read.slots for definition in definitions for read in reads(definition.value)))
    is_void = ~graph.slots.known & ~graph.slots.written_by(graph.statements)
    for draws in _jointly_possible(graph, wanted):
        for step in STEPS_FROM_THE_LEAST:
            slots = graph.slots.copy()
            for draw in draws:
                values = _possible_values(draw, step, graph.slots)
                slots.set(draw.slots[np.isfinite(values)], values[np.isfinite(values)])
            settle_all(definitions, slots)
            for statement, choice in choices:
                _check_choice(statement, choice, slots, is_void)


def _jointly_possible(graph: Graph, wanted: np.ndarray) -> Iterator[list[RandomVariable]]:
    """Unknowns that follow other discrete ones may rule out each other's values, so each of those goes alone."""
    discrete = [
        d for d in only(RandomVariable, graph.statements) if d.distribution.discrete and isinstance(d.target, Read)
    ]
    if used := [draw for draw in discrete if wanted[draw.slots].any()]:
        dependencies = Dependencies([*only(Definition, graph.statements), *discrete], graph.slots.count)
        following = dependencies.slots_of(dependencies.descendants(~dependencies.is_definition))
        yield [draw for draw in used if not draw.reading(following).any()]
        yield from ([draw] for draw in used if draw.reading(following).any())


def _possible_values(draw: RandomVariable, step: float, slots: Slots) -> Floats:
    """Not finite where there is no such value, or it may have no weight."""
    lower, upper = fixed_bounds(draw.distribution, draw.args, draw.count)
    values = np.where(np.isinf(upper) & (step > 0), np.nan, np.minimum(lower + step, upper))
    if draw.distribution is categorical and isinstance(weights := draw.args[0], Block):
        weight = weights.element(values.astype(int) - 1)
        return np.where((known_values(weight, draw.count, slots) == 0) | isinstance(weight, Call), np.nan, values)
    return values


def _check_choice(statement: Statement, choice: Call, slots: Slots, is_void: np.ndarray) -> None:
    options, *indices = choice.args
    assert isinstance(options, Block)
    count = len(options.starts)
    rows = np.flatnonzero(~np.logical_or.reduce([rows_reading(index, ~slots.known, count) for index in indices]))
    if not len(rows):
        return
    options, settled = take(options, rows), [refold(take(index, rows), len(rows), slots) for index in indices]
    assert isinstance(options, Block) and all(map(is_constant, settled))
    for index, own, size in zip(indices, settled, options.shape, strict=True):
        values = constant_values(own, len(rows))
        for row in np.flatnonzero(np.abs(values - np.clip(np.rint(values), 1, size)) > INDEX_TOLERANCE)[:1]:
            subject = f"the index {slots.label(index.slots[rows[row]])}" if isinstance(index, Read) else "an index"
            cause = (
                f"{subject} can be {values[row]:g}, but it must be from 1 to {np.broadcast_to(size, len(rows))[row]}"
            )
            mend = "Indices start at 1, so add 1 to an indicator." if values[row] == 0 else None
            raise LacewingError(cause, statement.location, mend)
    if isinstance(chosen := call(CHOOSE, (options, *settled), len(rows)), Read):
        for slot in chosen.slots[is_void[chosen.slots]][:1]:
            raise LacewingError(f"an index can choose {slots.label(slot)}, which has no value", statement.location)
