"""Running a graph forward."""

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.compiler.builder import Module
from lacewing.compiler.intrinsics import RandomSource
from lacewing.compiler.jit import Compiled
from lacewing.graph.emission import Cursor
from lacewing.graph.frames import Frame, Storage
from lacewing.graph.graph import Graph
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, RandomVariable, Statement


def run_forward(frame: Frame, statements: list[Statement]) -> None:
    """Work out the definitions, and draw the unknowns from their distributions."""

    def act(statement: Definition | RandomVariable, cursor: Cursor) -> None:
        if isinstance(statement, Definition):
            value = frame.value(statement.value, cursor)
        else:
            assert statement.distribution.draw is not None
            value = statement.distribution.draw(RandomSource(), *(frame.value(arg, cursor) for arg in statement.args))
        frame.store(statement.target, cursor, value)

    frame.run(statements, act)


def simulate_once(graph: Graph, generator: np.random.Generator) -> Floats:
    """A value for every slot, or NaN. What is observed stays as it is, and conditions nothing."""
    statements: list[Statement] = [s for s in graph.statements if isinstance(s, Definition | RandomVariable)]
    for draw in statements:
        if isinstance(draw, RandomVariable) and draw.distribution.draw is None:
            raise LacewingError(
                f"{graph.slots.label(draw.slots[0])} has no proper distribution to draw from", draw.location
            )
    return run_once(statements, graph.slots, generator)


def run_once(statements: list[Statement], slots: Slots, generator: np.random.Generator | None = None) -> Floats:
    module = Module()
    storage = Storage(module, slots)
    with module.function("main"):
        run_forward(Frame(storage), statements)
    written = np.flatnonzero(slots.written_by(statements))
    positions = storage.positions(written)
    storage.finish()
    compiled = Compiled(module, quick=True)
    workspace, values = compiled.workspace(generator), slots.values.copy()
    compiled.call("main", workspace)
    workspace.raise_failure()
    values[written] = workspace.arrays[storage.memory][positions]
    return values
