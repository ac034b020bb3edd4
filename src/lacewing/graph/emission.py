"""Expressions to IR."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from lacewing.common.arrays import Ints
from lacewing.compiler.algebra import convert
from lacewing.compiler.arrays import Array, Computed
from lacewing.compiler.builder import current
from lacewing.compiler.control import loop
from lacewing.compiler.ir import Node, Scalar, is_scalar
from lacewing.graph.expressions import Block, Call, Column, Const, Expr, Length, Read, is_uniform


@dataclass(frozen=True)
class Cursor:
    """The row that code is being made for, as indices into a grid of rows."""

    shape: tuple[int, ...]
    index: tuple[Scalar, ...]

    @property
    def row(self) -> Scalar:
        return sum(i * math.prod(self.shape[k + 1 :]) for k, i in enumerate(self.index))

    def pick(self, numbers: Length) -> Scalar:
        """This row's integer: by arithmetic where they are evenly spaced, else from a table."""
        if isinstance(numbers, int):
            return numbers
        if not len(numbers):
            return 0
        if not isinstance(self.row, Node):
            return int(numbers[self.row])
        strides = even_strides(numbers, self.shape)
        if strides is None:
            return Array.constant(numbers).element([self.row])
        return sum(i * stride for i, stride in zip(self.index, strides, strict=True)) + int(numbers[0])


def even_strides(numbers: Ints, shape: tuple[int, ...]) -> list[int] | None:
    strides = []
    for axis in range(len(shape)):
        steps = np.diff(numbers.reshape(shape), axis=axis).ravel()
        if len(steps) and not is_uniform(steps):
            return None
        strides.append(int(steps[0]) if len(steps) else 0)
    return strides


@contextmanager
def each_row(*shape: int) -> Iterator[Cursor]:
    with ExitStack() as stack:
        yield Cursor(shape, tuple(0 if n == 1 else stack.enter_context(loop(0, n, independent=True)) for n in shape))


Loader = Callable[[Ints, Cursor], Scalar]


def emit(expr: Expr, cursor: Cursor, load: Loader) -> Any:
    """A scalar, or a lazy array."""
    match expr:
        case Const(value):
            return np.float64(value)
        case Column(values):
            if len(values) == 0 or is_uniform(values):
                # These few decide the shape of the code. Other data stay out of it, so that it can be reused.
                value = values[0] if len(values) else np.float64(0)
                return value if value in (0, 1, math.inf, -math.inf) else Array.constant(values[:1]).element([0])
            return Array.constant(values).element([cursor.row])
        case Read(slots):
            return load(slots, cursor) if len(slots) else np.float64(0)
        case Call(function, args):
            result = function.kernel(*(emit(arg, cursor, load) for arg in args))
            return convert(result, "float") if is_scalar(result) else result
        case Block():
            return elements(expr, cursor, lambda inner: emit(expr.body, inner, load))


def elements(block: Block, cursor: Cursor, at: Callable[[Cursor], Any]) -> Computed:
    """This row's array, with `at` giving the element for a row of the block's body."""
    start, shape = cursor.pick(block.starts), tuple(map(cursor.pick, block.shape))

    def element(*index: Scalar) -> Any:
        return at(Cursor((block.count,), (start + Cursor(shape, index).row,)))

    return Computed(shape, element)


def depth_of(index: Scalar) -> int:
    return min(index.block.depth, current().depth) if isinstance(index, Node) else 0
