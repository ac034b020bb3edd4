"""The definitions that lead from some variables to some values, as straight-line code for one row."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from lacewing.common import limits
from lacewing.common.arrays import Mask
from lacewing.common.errors import LacewingError, Location
from lacewing.compiler.algebra import convert
from lacewing.compiler.arrays import Array
from lacewing.compiler.ir import is_scalar
from lacewing.graph.dependencies import Dependencies
from lacewing.graph.expression_builder import in_row
from lacewing.graph.expressions import Block, Call, Column, Const, Expr, Read
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition

# Each step names its kind, and refers to earlier steps by position. The last names the result.
Tape: TypeAlias = tuple[tuple[Any, ...], ...]


class Recorder:
    """`varying` marks the variables and what `definitions` derive from them. All else is an input."""

    def __init__(self, definitions: list[Definition], varying: Mask, slots: Slots) -> None:
        self.varying, self.slots = varying, slots
        self.dependencies = Dependencies(definitions, len(varying))

    def record(self, values: Expr, variables: Sequence[Expr], row: int, location: Location) -> tuple[Tape, list[int]]:
        """The tape, and the slots of its inputs."""
        self.steps: list[tuple[Any, ...]] = []
        self.inputs, self.location = [self._constant(0.0)], location  # never none, so that they make an array
        own = [int(body.slots[k]) for body, rows in (_members(v, row) for v in variables) for k in rows]  # type: ignore[union-attr]
        self.seen: dict[object, int] = {slot: self._add("variable", k) for k, slot in enumerate(own)}
        self._add("result", self._value(values, row, 0))
        return tuple(self.steps), self.inputs

    def _add(self, *step: Any) -> int:
        if len(self.steps) >= limits.FUNCTION_STEPS:
            cause = f"the function that is solved here has more than the limit of {limits.FUNCTION_STEPS:,} operations"
            raise LacewingError(cause, self.location)
        self.steps.append(step)
        return len(self.steps) - 1

    def _constant(self, value: float) -> int:
        self.slots.set(slot := self.slots.allocate(1), value)
        return int(slot[0])

    def _input(self, slot: int) -> int:
        self.inputs.append(slot)
        return self._add("input", len(self.inputs) - 1)

    def _value(self, expr: Expr, row: int, depth: int) -> int:
        if depth > limits.NESTING:
            cause = f"the function that is solved here depends on itself, or is nested more than {limits.NESTING} deep"
            raise LacewingError(cause, self.location)
        match expr:
            case Const(value):
                return self._add("number", value)
            case Column(values):
                return self._input(self._constant(values[row]))
            case Read(slots):
                if (slot := int(slots[row])) not in self.seen:
                    self.seen[slot] = self._defined(slot, depth + 1) if self.varying[slot] else self._input(slot)
                return self.seen[slot]
            case Call(function, args):
                return self._add("call", function, *(self._value(arg, row, depth + 1) for arg in args))
        shape, (body, rows) = tuple(in_row(n, row) for n in expr.shape), _members(expr, row)
        if isinstance(body, Column) or (isinstance(body, Read) and not self.varying[body.slots[rows]].any()):
            # A table, such as that of interp.lin, is read where it lies.
            first = len(self.inputs)
            self.inputs += [
                int(body.slots[k]) if isinstance(body, Read) else self._constant(body.values[k]) for k in rows
            ]
            return self._add("inputs", first, shape)
        return self._add("array", shape, *(self._value(body, k, depth + 1) for k in rows))

    def _defined(self, slot: int, depth: int) -> int:
        if (node := int(self.dependencies.writer[slot])) < 0:
            cause = (
                f"the function that is solved here reads {self.slots.label(slot)}, which is not one of its variables"
            )
            raise LacewingError(cause, self.location)
        definition, row = self.dependencies.locate(node)
        assert isinstance(definition, Definition)
        if (definition, row) not in self.seen:
            self.seen[definition, row] = self._value(definition.value, row, depth)
        if not isinstance(target := definition.target, Block):
            return self.seen[definition, row]
        body, rows = _members(target, row)
        assert isinstance(body, Read)
        index = np.unravel_index(np.argmax(body.slots[rows] == slot), [in_row(n, row) for n in target.shape])
        return self._add("element", self.seen[definition, row], *map(int, index))


def _members(expr: Expr, row: int) -> tuple[Expr, range]:
    if not isinstance(expr, Block):
        return expr, range(row, row + 1)
    return expr.body, range(expr.starts[row], expr.starts[row] + expr.sizes[row])


def _stored_array(values: Sequence[Any]) -> Array:
    array = Array.allocate((len(values),), zeroed=False)
    for k, value in enumerate(values):
        array.write([k], convert(value, "float"))
    return array


def played(tape: Tape, inputs: Any, variables: Sequence[Any]) -> Any:
    values: list[Any] = []
    value: Any
    for step in tape[:-1]:
        match step:
            case "number", number:
                value = np.float64(number)
            case "variable", k:
                value = variables[k]
            case "input", k:
                value = inputs.element([k])
            case "inputs", first, shape:
                value = inputs.part([first], [math.prod(shape)]).reshape(*shape)
            case "array", shape, *parts:
                value = _stored_array([values[k] for k in parts]).reshape(*shape)
            case "element", k, *index:
                value = values[k].element(index)
            case _, function, *args:
                value = function.kernel(*(values[k] for k in args))
        values.append(convert(value, "float") if is_scalar(value) else value)
    return values[tape[-1][1]]
