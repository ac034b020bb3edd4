"""The compiled functions of a program that is run as Stan runs it."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError, element_label
from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Module, current
from lacewing.compiler.control import Variable, add_to_target
from lacewing.compiler.jit import Compiled
from lacewing.compiler.merging import merge_repeated_iterations
from lacewing.compiler.passes import estimate_cost
from lacewing.compiler.sharing import differentiate_in_shares
from lacewing.compiler.workspace import Workspace
from lacewing.languages.stan import syntax
from lacewing.languages.stan.lifting.opaque import staging
from lacewing.languages.stan.lifting.program import Program, checks_of
from lacewing.languages.stan.lifting.slicing import declared
from lacewing.languages.stan.lowering.declarations import Part, parts, parts_of
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.lowering.usage import calls_builtin
from lacewing.languages.stan.proportionality import with_roles
from lacewing.languages.stan.runtime.context import Context
from lacewing.languages.stan.runtime.values import Value, converted, copy_into, leaves, map_leaves, stored, unwrapped
from lacewing.languages.stan.verbatim.coordinates import lay_out
from lacewing.target.target import Inits, Target

WORTH_OPTIMISING = 1e8  # operations, over all calls of a function
ROUNDING = 1e-4  # relative; values that were written with few digits are still a simplex or a correlation matrix


class Row:
    """Whole variables end to end, each in row-major order."""

    def __init__(self, declarations: Iterable[syntax.Declaration]) -> None:
        self.declarations = list(declarations)
        self.parts = {part.name: part for declaration in self.declarations for part in parts_of(declaration)}
        self.spans: dict[str, slice] = {}
        self.width = 0
        for name, part in self.parts.items():
            self.spans[name] = slice(self.width, self.width + math.prod(part.fixed_shape))
            self.width = self.spans[name].stop

    def join(self, values: Mapping[str, Floats]) -> Floats:
        """With NaN for the variables that are not given."""
        row = np.full(self.width, np.nan)
        for name in values.keys() & self.spans:
            row[self.spans[name]] = values[name].ravel()
        return row

    def label(self, column: int) -> str:
        name = next(name for name, span in self.spans.items() if column < span.stop)
        index = np.unravel_index(column - self.spans[name].start, self.parts[name].fixed_shape)
        return element_label(name, [*map(int, index)])

    def view(self, row: Array, part: Part) -> Array:
        return Array(row.pointer, part.fixed_shape, self.spans[part.name].start)


class Verbatim:
    """`unknowns` are the parameters and then the data that have gaps. `derived` are all else that Stan writes out."""

    def __init__(self, program: Program) -> None:
        self.program, tree = program, with_roles(program.tree, program.gaps, everywhere=True)
        self.transformed = [*tree.transformed_parameters, *checks_of(tree.transformed_parameters)]
        self.model, self.generated = tree.model, [*tree.generated_quantities, *checks_of(tree.generated_quantities)]
        self.unknowns = Row([*tree.parameters, *(gaps.declaration for gaps in program.gaps.values())])
        self.derived = Row(declared([*tree.transformed_parameters, *tree.generated_quantities]).values())
        coordinates, self.dimension = lay_out(tree.parameters)
        self.coordinates = {own.part.name: own for own in coordinates}
        # Each is compiled once, however many chains ask.
        self.scoring, self.deriving = cache(self._scoring), cache(self._deriving)

    def require_real_unknowns(self, method: str) -> None:
        for name in (name for name in self.unknowns.parts if name not in self.coordinates):
            what = "has missing values" if name in self.program.gaps else "is an integer parameter"
            raise LacewingError(f"{name} {what}, which {method} does not allow.", mend="Use the default sampler.")

    def target(self, jacobian: bool = True) -> Target:
        """Its `record` writes a row of the unknowns."""
        module, block = Module(), [*self.transformed, *self.model]
        with module.function("density") as builder, staging():
            running = Variable(0.0) if calls_builtin(block, "target") else None
            position = _argument(0, self.dimension)
            self._frame(Context(running=running, jacobian=jacobian), block, position).run_block(block)
            if running is not None:
                add_to_target(running.get())
            merge_repeated_iterations(module, builder.open[0])
            differentiate_in_shares(builder, "density", position.pointer, _argument(1, self.dimension, True).pointer)
        with module.function("record"), staging():
            frame = self._frame(Context(scores=False), [], _argument(0, self.dimension))
            _write(frame, self.unknowns, _argument(1, self.unknowns.width, True))

        def start(workspace: Workspace, position: Floats, inits: Inits, failures: int) -> None:
            if inits:
                self.place(self.unknowns.join(inits), position)

        return Target(Compiled(module), self.dimension, self._label, start, lambda _, position: self.explain(position))

    def _label(self, coordinate: int) -> str:
        return next(name for name, own in self.coordinates.items() if coordinate in own.positions)

    def place(self, row: Floats, position: Floats) -> tuple[Floats, LacewingError | None]:
        """Set the coordinates of the values that are not NaN. Gives all the values, and what is wrong with any."""
        workspace, values = self._placing.workspace(), row.copy()
        self._placing.call("main", workspace, values, position)
        if isinstance(failure := workspace.take_failure(), LacewingError):
            return values, failure
        is_changed = ~np.isnan(row) & ~np.isclose(values, row, ROUNDING, ROUNDING)
        for name, own in self.coordinates.items():
            span = self.unknowns.spans[name]
            if not np.isfinite(position[own.positions]).all() or is_changed[span].any():
                if own.part.declared.kind != own.part.declared.type.base:
                    return values, LacewingError(f"{name} is not a valid {own.part.declared.kind}.", own.location)
                column = span.start + np.argmax(is_changed[span] | ~np.isfinite(position[own.positions]).ravel())
                cause = f"{self.unknowns.label(int(column))} is {row[column]:g}, which is not inside its bounds."
                return values, LacewingError(cause, own.location)
        return values, None

    @cached_property
    def _placing(self) -> Compiled:
        def build() -> None:
            row = _argument(0, self.unknowns.width, True)
            frame = self._frame(Context(scores=False), [], _argument(1, self.dimension, True), row)
            for name, own in self.coordinates.items():
                copy_into(self.unknowns.view(row, own.part), _bound(frame, name))

        return _compiled(build, 1)

    def _scoring(self, calls: int) -> Compiled:
        """main(unknowns, position) gives the log density with the Jacobian, and writes the position."""

        def build() -> None:
            block, running = [*self.transformed, *self.model], Variable(0.0)
            position, row = _argument(1, self.dimension, True), _argument(0, self.unknowns.width)
            self._frame(Context(scores=False, running=running, prints=False), block, position, row).run_block(block)
            add_to_target(running.get())

        return _compiled(build, calls)

    def _deriving(self, calls: int) -> Compiled:
        """main(unknowns, derived). A rejection leaves the generated quantities, or all that is derived, unwritten."""

        def build() -> None:
            row, count = _argument(1, self.derived.width, True), len(declared(self.transformed))
            block = [*self.transformed, *self.generated]
            frame = self._frame(Context(scores=False), block, None, _argument(0, self.unknowns.width))
            frame.run_block(self.transformed, later=[*self.generated, *map(_reading, self.derived.declarations)] * 2)
            _write(frame, self.derived, row, slice(count))
            frame.run_block(self.generated, later=[*map(_reading, self.derived.declarations)])
            _write(frame, self.derived, row, slice(count, None))

        return _compiled(build, calls)

    def explain(self, position: Floats) -> LacewingError:
        """Why the density at a position is not finite."""

        def build() -> None:
            block, context = [*self.transformed, *self.model], Context(running=Variable(0.0), diagnosing=True)
            self._frame(context, block, _argument(0, self.dimension)).run_block(block)

        try:
            compiled = _compiled(build, 1)
            compiled.call("main", workspace := compiled.workspace(), position)
            workspace.raise_failure()
        except LacewingError as error:
            return error
        return LacewingError("Each term of the log density is finite, but the gradient or a transform is not.")

    def _frame(
        self, context: Context, block: Sequence[syntax.Statement], position: Array | None, row: Array | None = None
    ) -> Frame:
        """With the unknowns bound: to the row, to the position, or to the position once the row has been put in it."""
        context.shared = current().module.notes
        frame = self.program.constants.frame(context, [*self.unknowns.declarations, *block])

        def value(part: Part) -> Value:
            given = None if row is None else self.unknowns.view(row, part)
            if position is not None and part.name in self.coordinates:
                return self.coordinates[part.name].value(frame, position, given)
            assert given is not None
            return stored(converted(given, "int")) if part.declared.kind == "int" else given

        for declaration in self.unknowns.declarations:
            values = map_leaves(value, parts(declaration.name, declaration.declared))
            frame.flow.bindings[declaration.name] = unwrapped(values)
        return frame


def _argument(number: int, size: int, writable: bool = False) -> Array:
    return Array(current().parameter(number, size, writable), (size,))


def _reading(declaration: syntax.Declaration) -> syntax.Statement:
    return syntax.Action(declaration.location, [syntax.Variable(declaration.location, declaration.name)], print)


def _bound(frame: Frame, name: str) -> Value:
    variable, *members = name.split(".")
    value = frame.flow.bindings[variable]
    for member in members:
        value = value[int(member) - 1]
    return unwrapped(value)


def _write(frame: Frame, layout: Row, row: Array, chosen: slice = slice(None)) -> None:
    for declaration in layout.declarations[chosen]:
        values = leaves(unwrapped(frame.flow.bindings[declaration.name]))
        for part, value in zip(parts_of(declaration), values, strict=True):
            copy_into(layout.view(row, part), value)


def _compiled(build: Callable[[], None], calls: int) -> Compiled:
    module = Module()
    with module.function("main"), staging():
        build()
    return Compiled(module, quick=calls * estimate_cost(module.functions["main"]) < WORTH_OPTIMISING)
