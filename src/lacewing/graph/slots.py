"""The slots of a model: their names, and the values of those that are known."""

from __future__ import annotations

import bisect
import copy
import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from lacewing.common.arrays import Floats, Ints, Mask
from lacewing.common.errors import element_label
from lacewing.graph.expressions import LONG, Block, Column, Expr, Read, is_uniform, picked, with_body
from lacewing.graph.statements import Statement


@dataclass(frozen=True)
class Variable:
    name: str
    start: int
    shape: tuple[int, ...]
    data: Floats | None = field(default=None, compare=False)  # where it has no slots: all its values, flat

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.size)

    @property
    def slots(self) -> Ints:
        return np.arange(self.start, self.start + self.size, dtype=np.int32)

    def count_of(self, slots: Ints) -> int:
        """How many of the slots are its own."""
        return int(((slots >= self.start) & (slots < self.span.stop)).sum())


class Slots:
    """Slots between the variables are anonymous: they hold parts of expressions."""

    def __init__(self) -> None:
        self.count = 0
        self.variables: dict[str, Variable] = {}
        self._values = np.zeros(256)
        self._known = np.zeros(256, bool)

    @property
    def values(self) -> Floats:
        return self._values[: self.count]

    @property
    def known(self) -> Mask:
        return self._known[: self.count]

    def copy(self) -> Slots:
        twin = copy.copy(self)
        twin._values, twin._known = self.values.copy(), self.known.copy()
        twin.variables = dict(self.variables)
        return twin

    def allocate(self, count: int) -> Ints:
        start, self.count = self.count, self.count + count
        if self.count > len(self._values):
            room = (0, self.count + self.count // 16 - len(self._values))
            self._values, self._known = np.pad(self._values, room), np.pad(self._known, room)
        self._values[start : self.count] = np.nan
        return np.arange(start, self.count, dtype=np.int32)

    def declare(self, name: str, shape: tuple[int, ...]) -> Variable:
        self.variables.pop(name, None)  # they stay in the order of their slots
        self.variables[name] = Variable(name, self.count, shape)
        self.allocate(math.prod(shape))
        return self.variables[name]

    def set(self, slots: Ints | slice, values: Floats | float) -> None:
        self._values[slots], self._known[slots] = values, True

    def read(self, slots: Ints) -> Expr:
        if len(slots) > LONG and is_uniform(slots):
            slots = np.broadcast_to(slots[0], len(slots))
        return Column(picked(self._values, slots)) if self._known[slots].all() else Read(slots)

    def resolve(self, target: Read | Block) -> Expr:
        """A target as a value."""
        if isinstance(target, Read):
            return self.read(target.slots)
        assert isinstance(target.body, Read)
        return with_body(target, self.read(target.body.slots))

    def marking(self, *groups: Ints) -> Mask:
        marked = np.zeros(self.count, bool)
        for slots in groups:
            marked[slots] = True
        return marked

    def written_by(self, statements: Iterable[Statement]) -> Mask:
        return self.marking(*(statement.slots for statement in statements))

    def variable_at(self, slot: int) -> Variable | None:
        variables = list(self.variables.values())
        position = bisect.bisect_right(variables, slot, key=lambda variable: variable.start) - 1
        return variables[position] if position >= 0 and slot < variables[position].span.stop else None

    def name(self, slot: int) -> str:
        variable = self.variable_at(slot)
        return variable.name if variable else ""

    def label(self, slot: int) -> str:
        variable = self.variable_at(slot)
        if variable is None:
            return "a part of an expression"
        return element_label(variable.name, [int(i) for i in np.unravel_index(slot - variable.start, variable.shape)])
