"""Putting expressions together, with slots of their own for the parts that must be stored."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from lacewing.common import limits
from lacewing.common.arrays import Ints
from lacewing.common.errors import LacewingError, Location
from lacewing.graph.expressions import (
    Block,
    Call,
    Expr,
    Function,
    Length,
    Read,
    distinct_rows,
    fingerprints,
    is_constant,
    settled,
    spread,
    take,
)
from lacewing.graph.folding import call, settle
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, Statement


def check_size(count: float, location: Location) -> None:
    if not count <= limits.ARRAY_ELEMENTS:
        raise LacewingError(f"this makes {count:.3g} elements, and the limit is {limits.ARRAY_ELEMENTS:,}", location)


def shared(block: Block, rows: Ints) -> Block:
    """As `take`, where every row is taken."""
    shape = tuple(n if isinstance(n, int) else n[rows] for n in block.shape)
    return Block(block.body, block.count, block.starts[rows], shape)


def in_row(length: Length, row: int) -> int:
    return length if isinstance(length, int) else int(length[row])


@dataclass
class ExpressionBuilder:
    """Makes expressions with `count` rows, and adds any definitions that they need to `statements`."""

    slots: Slots
    statements: list[Statement] = field(repr=False)
    count: int
    location: Location

    def with_rows(self, count: int) -> "ExpressionBuilder":
        check_size(count, self.location)
        return ExpressionBuilder(self.slots, self.statements, count, self.location)

    def call(self, function: Function, *args: Expr) -> Expr:
        return call(function, args, self.count)

    def define(self, target: Read | Block, value: Expr) -> None:
        definition = Definition(count=self.count, location=self.location, target=target, value=value)
        self.statements.extend(settle(definition, self.slots))

    def stored(self, value: Expr) -> Expr:
        if is_constant(value) or isinstance(value, Read):
            return value
        slots = self.slots.allocate(self.count)
        self.define(Read(slots), value)
        return self.slots.read(slots)

    def array_call(self, function: Function, args: Sequence[Expr], shape: tuple[Length, ...]) -> Block:
        """A call that gives an array. It is made once for each distinct set of arguments."""
        first, inverse = distinct_rows(fingerprints(tuple(args), self.count))
        lengths = tuple(n if isinstance(n, int) else settled(n[first]) for n in shape)
        size = int(np.broadcast_to(math.prod(lengths), len(first)).sum())
        check_size(size, self.location)
        target = Block.packed(Read(self.slots.allocate(size)), len(first), lengths)
        self.with_rows(len(first)).define(target, Call(function, tuple(take(arg, first) for arg in args)))
        result = self.slots.resolve(target)
        assert isinstance(result, Block)
        return shared(result, inverse)

    def as_vector(self, value: Expr) -> Block:
        """A scalar as a vector of one, or an array in row-major order."""
        if isinstance(value, Block):
            return Block(value.body, value.count, value.starts, (settled(value.sizes),))
        return Block(value, self.count, np.arange(self.count), (1,))

    def concatenated(self, parts: Sequence[Expr]) -> Block:
        vectors = [self.as_vector(part).unshared() for part in parts]
        sizes = np.sum([vector.sizes for vector in vectors], axis=0)
        whole = Block.packed(Read(self.slots.allocate(int(sizes.sum()))), self.count, (sizes,))
        assert isinstance(whole.body, Read)
        starts = whole.starts
        for vector in vectors:
            owners, offsets = spread(vector.sizes)
            self.with_rows(vector.count).define(Read(whole.body.slots[starts[owners] + offsets]), vector.body)
            starts = starts + vector.sizes
        return Block(self.slots.read(whole.body.slots), whole.count, whole.starts, whole.shape)

    def transposed(self, block: Block) -> Block:
        """With the order of the axes reversed."""
        owners, offsets = spread(block.sizes)
        source = np.zeros_like(offsets)
        for length in (n if isinstance(n, int) else n[owners] for n in block.shape):
            offsets, index = np.divmod(offsets, length)
            source = source * length + index
        return Block.packed(take(block.body, block.starts[owners] + source), self.count, block.shape[::-1])
