"""Unknowns drawn from their priors, as starts for scouts and to see how far a count can reach."""

import math

import numpy as np

from lacewing.common.arrays import Floats, Ints
from lacewing.compiler.arrays import Array
from lacewing.compiler.batches import call_rows
from lacewing.compiler.builder import Module, current
from lacewing.compiler.intrinsics import RandomSource, floor, is_finite, select
from lacewing.compiler.ir import Scalar
from lacewing.compiler.jit import Compiled
from lacewing.compiler.workspace import Workspace
from lacewing.graph.dependencies import needed_for
from lacewing.graph.emission import Cursor, each_row
from lacewing.graph.expressions import Read
from lacewing.graph.frames import Frame, Storage
from lacewing.graph.prediction import load_row
from lacewing.graph.statements import Coordinate, Definition, RandomVariable, Statement, only
from lacewing.planning.codegen.compilation import Compilation
from lacewing.planning.codegen.coordinates import Position
from lacewing.planning.planned_graph import STEPS, SUMMED

MOST_EVEN_VALUES = 32


class Dispersal:
    """A row holds a position, and then values for `unknowns`. What cannot be drawn keeps its value from the row.

    An unknown with few values takes each alike half of the time, since the data may favour one that is rare a priori.
    """

    def __init__(self, compilation: Compilation, unknowns: Ints, extent: Floats) -> None:
        planned, layout, module = compilation.planned, compilation.layout, Module()
        self.compilation, self.dimension, self.width = compilation, layout.dimension, layout.dimension + len(unknowns)
        draws = [*layout.coordinates, *planned.draws(SUMMED, *STEPS)]
        statements = needed_for([*draws, *only(Definition, compilation.followed.core)], planned.slots.written_by(draws))
        storage, shape = Storage(module, planned.slots), (2, compilation.effect_count)
        self.sites, self.extent = module.state(np.zeros(shape)), module.state(extent.copy())
        with module.function("draw") as builder:
            given, row = (Array(builder.parameter(k, self.width, writable=k > 0), (self.width,)) for k in (0, 1))
            row[:], self.frame = given, Frame(storage)
            self.position = Position(self.frame, row, Array(builder.pointer(self.sites), shape))
            load_row(self.frame, unknowns, row.part([self.dimension], [len(unknowns)]))
            self.frame.run(statements, self._act)
            with each_row(len(unknowns)) as cursor:
                row.write([self.dimension + cursor.row], self.frame.load(unknowns, cursor))
        storage.finish()
        self.compiled = Compiled(module, quick=True)

    def _act(self, statement: Statement, cursor: Cursor) -> None:
        if isinstance(statement, Definition):
            self.frame.define(statement, cursor)
        elif isinstance(statement, Coordinate):
            if statement.effect is None and _is_drawable(statement):
                self._move(statement, cursor)
            self.position.constrain(statement, cursor, scores=False)
        elif isinstance(statement, RandomVariable) and _is_drawable(statement):
            x = self._drawn(statement, cursor)
            self.frame.store(
                statement.target, cursor, select(is_finite(x), x, self.frame.value(statement.target, cursor))
            )

    def _move(self, coordinate: Coordinate, cursor: Cursor) -> None:
        point, place = self.position.point, cursor.pick(coordinate.first)
        extent, before = Array(current().pointer(self.extent), (2, self.dimension)), point.element([place])
        self.position.unconstrain(coordinate, cursor, self._drawn(coordinate, cursor))
        drawn = point.element([place])
        point.write(
            [place], select(abs(drawn - extent.element([0, place])) < extent.element([1, place]), drawn, before)
        )

    def _drawn(self, draw: RandomVariable, cursor: Cursor) -> Scalar:
        law, rng = draw.distribution, RandomSource()
        args = [self.frame.value(arg, cursor) for arg in draw.args]
        assert law.draw is not None
        x = law.draw(rng, *args)
        if not law.discrete:
            return x
        lower, upper = law.support(*args)
        even = lower + floor((upper - lower + 1.0) * rng.random())
        is_even = (upper - lower < MOST_EVEN_VALUES) & (rng.random() < 0.5)
        return select(is_even & (law.log_density(even, *args) > -math.inf), even, x)

    def draw(self, like: Workspace, rows: Floats, holds_position: bool) -> Floats:
        """With the centring and the generator of a chain's workspace."""
        own = self.compiled.workspace(like.generator)
        if self.compilation.sites is not None:
            own.arrays[self.sites][:] = like.arrays[self.compilation.sites]
        own.arrays[self.extent][1] *= not holds_position
        return call_rows(self.compiled, "draw", own, rows, self.width)[1]


def _is_drawable(draw: RandomVariable) -> bool:
    return isinstance(draw.target, Read) and draw.distribution.draw is not None
