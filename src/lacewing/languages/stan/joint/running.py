"""Running chosen statements of a program, some of them replaced by actions of an analysis."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from lacewing.compiler.algebra import convert
from lacewing.compiler.arrays import Array, View
from lacewing.languages.stan import syntax
from lacewing.languages.stan.builtins.reshaping import flattened
from lacewing.languages.stan.lifting.pieces import FLATTENING
from lacewing.languages.stan.lowering.declarations import parts, parts_of
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.lowering.usage import root_name
from lacewing.languages.stan.lowering.values import Cheap, Value, map_leaves, transposed
from lacewing.languages.stan.types import VOID


@dataclass(eq=False)
class _Action(syntax.Call):
    act: Callable[[Frame], None] = field(default=lambda frame: None, repr=False)


def action(original: syntax.Statement, act: Callable[[Frame], None]) -> syntax.Statement:
    """A statement that reads what the original does, and that a `Running` frame hands to `act`."""
    inputs = [child for child in syntax.children(original) if not isinstance(child, syntax.Statement)]
    return syntax.CallStatement(original.location, _Action(original.location, "", inputs, act=act, type=VOID))  # type: ignore[arg-type]


class Running(Frame):
    def call(self, call: syntax.Call) -> Value:
        return call.act(self) if isinstance(call, _Action) else super().call(call)


class Row:
    """Variables laid end to end in a vector of reals."""

    def __init__(self, declarations: Sequence[syntax.Declaration]) -> None:
        self.declarations = declarations
        self.shapes = {part.name: part.fixed_shape for d in declarations for part in parts_of(d)}
        sizes = [math.prod(shape) for shape in self.shapes.values()]
        ends = np.cumsum([0, *sizes]).tolist()
        self.spans = {name: slice(start, stop) for name, start, stop in zip(self.shapes, ends, ends[1:], strict=False)}
        self.width: int = ends[-1]

    def view(self, vector: Array, name: str) -> Array:
        return Array(vector.pointer, self.shapes[name], self.spans[name].start)

    def bindings(self, vector: Array) -> dict[str, Value]:
        """Scalars too are views, so that each use reads the vector afresh."""

        def bound(part: Value) -> View:
            reals = self.view(vector, part.name)
            is_int = part.declared.kind == "int"
            return Cheap(reals.shape, lambda *index: convert(reals.element(index), "int")) if is_int else reals

        return {d.name: map_leaves(bound, parts(d.name, d.declared)) for d in self.declarations}

    def places(self, frame: Frame, outcome: syntax.Expression) -> Value:
        """Where in the row each element of an outcome comes from, through indexing and functions of one argument."""
        match outcome:
            case syntax.Promotion(operand=inner) | syntax.Unary(operand=inner):
                return self.places(frame, inner)
            case syntax.Call(name=name, arguments=[inner]):
                found = self.places(frame, inner)
                if name not in FLATTENING or found.ndim == 1:
                    return found
                is_matrix = inner.type.base == "matrix"
                return flattened(transposed(found) if is_matrix else found)
        name = root_name(outcome) or ""
        shape, start = self.shapes[name], self.spans[name].start
        strides = [math.prod(shape[k + 1 :]) for k in range(len(shape))]
        numbers = Cheap(shape, lambda *index: sum(map(operator.mul, index, strides), start=start))
        return frame.nested(frame.flow.bindings | {"$places": numbers}).value(_of_places(outcome))


def _of_places(outcome: syntax.Expression) -> syntax.Expression:
    if isinstance(outcome, syntax.Index):
        return replace(outcome, base=_of_places(outcome.base))
    return syntax.Variable(outcome.location, "$places", type=outcome.type)
