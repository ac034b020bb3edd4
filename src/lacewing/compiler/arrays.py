"""Arrays and records as compiled code sees them. They index as NumPy's do, from 0, but do not wrap around."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lacewing.common import limits
from lacewing.common.errors import LacewingError
from lacewing.compiler.algebra import apply, convert
from lacewing.compiler.builder import current, is_read_only
from lacewing.compiler.control import loop, require
from lacewing.compiler.ir import KernelError, Node, Scalar, Type, is_scalar, type_of

Shape = tuple[Scalar, ...]


class View:
    """Something with a shape and elements. A slice, a row and a transpose are views of it."""

    shape: Shape

    def element(self, index: Sequence[Scalar]) -> Scalar:
        """The element at an index that is known to be in range."""
        raise NotImplementedError

    def part(self, starts: Sequence[Scalar], lengths: Sequence[Scalar | None]) -> View:
        """The box from `starts` on, without the axes whose length is None."""

        def element(*inner: Scalar) -> Scalar:
            rest = iter(inner)
            return self.element([s if n is None else s + next(rest) for s, n in zip(starts, lengths, strict=True)])

        return Computed(tuple(n for n in lengths if n is not None), element)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Scalar:
        return math.prod(self.shape)

    @property
    def T(self) -> View:
        return Computed(self.shape[::-1], lambda *index: self.element(index[::-1]))

    def __getitem__(self, key: Any) -> Any:
        starts, lengths = self.locate(key)
        return self.element(starts) if all(n is None for n in lengths) else self.part(starts, lengths)

    def __iter__(self) -> Any:
        raise KernelError("an array can be looped over, but not unpacked")

    def locate(self, key: Any) -> tuple[list[Scalar], list[Scalar | None]]:
        keys = key if isinstance(key, tuple) else (key,)
        if len(keys) > self.ndim:
            raise KernelError(f"{len(keys)} indices for an array of {self.ndim} dimensions")
        starts: list[Scalar] = []
        lengths: list[Scalar | None] = []
        for item, size in zip([*keys, *[slice(None)] * (self.ndim - len(keys))], self.shape, strict=True):
            if isinstance(item, slice):
                if item.step is not None:
                    raise KernelError("a slice cannot have a step")
                start = _as_index(0 if item.start is None else item.start, size)
                stop = size if item.stop is None else _as_index(item.stop, size)
                if item != slice(None):
                    _check((start >= 0) & (start <= stop), start, size)
                    _check(stop <= size, stop, size)
                starts.append(start)
                lengths.append(stop - start)
            else:
                index = _as_index(item, size)
                _check((index >= 0) & (index < size), index, size)
                starts.append(index)
                lengths.append(None)
        return starts, lengths


def _as_index(value: Scalar, size: Scalar) -> Scalar:
    if type_of(value) == "float":
        raise KernelError("an index must be an integer; convert it with int()")
    value = convert(value, "int")
    return size + value if not isinstance(value, Node) and value < 0 else value


def _check(in_range: Scalar, index: Scalar, size: Scalar) -> None:
    builder = current()
    if builder.checks_indices:
        place = builder.context

        def explain(index: float, size: float) -> Exception:
            return LacewingError(f"{place}: index {index:.0f} is outside an array of length {size:.0f}")

        require(in_range, explain, index, size)


class Computed(View):
    """Elements made on demand by a function of the index, so that loops over them fuse."""

    def __init__(self, shape: Shape, function: Callable[..., Scalar]) -> None:
        self.shape = shape
        self.function = function

    def element(self, index: Sequence[Scalar]) -> Scalar:
        return self.function(*index)


class Array(View):
    """Elements in memory, row-major unless strides are given."""

    def __init__(self, pointer: Node, shape: Shape, offset: Scalar = 0, strides: Shape | None = None) -> None:
        self.pointer = pointer
        self.shape = shape
        self.offset = offset
        self.strides = tuple(math.prod(shape[k + 1 :]) for k in range(len(shape))) if strides is None else strides

    @staticmethod
    def allocate(shape: Shape, element: Type = "float", zeroed: bool = True) -> Array:
        def explain(size: float) -> Exception:
            return LacewingError(f"an array of {size:.0f} elements is outside the limit of {limits.ARRAY_ELEMENTS:,}")

        if any(type_of(length) == "float" for length in shape):
            raise KernelError("the size of an array must be an integer")
        size = math.prod(convert(length, "float") for length in shape)  # integers could wrap around
        valid = size <= limits.ARRAY_ELEMENTS
        for length in shape:
            valid = apply("and", valid, length >= 0)
        if valid is False and not isinstance(size, Node):
            raise explain(size)
        require(valid, explain, size)
        return Array(current().allocate(element, math.prod(shape), zeroed), shape)

    @staticmethod
    def constant(values: np.ndarray) -> Array:
        builder = current()
        return Array(builder.pointer(builder.module.constant(values)), values.shape)

    @property
    def type(self) -> Type:
        return self.pointer.memory.element

    @property
    def T(self) -> Array:
        return Array(self.pointer, self.shape[::-1], self.offset, self.strides[::-1])

    def reshape(self, *shape: Scalar) -> Array:
        """The same memory in another shape of the same size. The array must be contiguous."""
        return Array(self.pointer, shape, self.offset)

    def freeze(self) -> None:
        """Promise that the memory is not written again in this block, so that loads from it can leave loops."""
        self.pointer.memory.frozen = current().open[-1]

    def position(self, index: Sequence[Scalar]) -> Scalar:
        return sum((i * stride for i, stride in zip(index, self.strides, strict=True)), start=0) + self.offset

    def address(self) -> Node:
        return current().effect("address", self.pointer, self.offset, type="pointer")

    def element(self, index: Sequence[Scalar]) -> Scalar:
        return current().load(self.pointer, self.position(index))

    def part(self, starts: Sequence[Scalar], lengths: Sequence[Scalar | None]) -> Array:
        strides = tuple(stride for stride, n in zip(self.strides, lengths, strict=True) if n is not None)
        return Array(self.pointer, tuple(n for n in lengths if n is not None), self.position(starts), strides)

    def write(self, index: Sequence[Scalar], value: Scalar, op: str = "store") -> None:
        """Store at an index that is known to be in range, or add there where `op` is "accumulate"."""
        builder = current()
        if is_read_only(self.pointer.memory, builder):
            raise KernelError("this array is read-only")
        builder.effect(op, self.pointer, self.position(index), convert(value, self.type))

    def __setitem__(self, key: Any, value: Any) -> None:
        self.update(key, value, "store")

    def update(self, key: Any, value: Any, op: str) -> None:
        """Write a scalar, or an array of the same shape that does not overlap the place written."""
        place = self.part(*self.locate(key))
        if not is_scalar(value):
            if value.ndim != place.ndim:
                raise KernelError(f"cannot assign {value.ndim} dimensions to {place.ndim}")
            for given, wanted in zip(value.shape, place.shape, strict=True):
                _check(apply("eq", given, wanted), given, wanted)
        for_each(place.shape, lambda *i: place.write(i, value if is_scalar(value) else value.element(i), op))


def for_each(shape: Shape, body: Callable[..., None], *outer: Scalar) -> None:
    """Call `body` with each index of the shape, in row-major order. No call may depend on an earlier one."""
    if not shape:
        body(*outer)
    elif shape[0] == 1:
        for_each(shape[1:], body, *outer, 0)
    else:
        with loop(0, shape[0], independent=True) as index:
            for_each(shape[1:], body, *outer, index)


class Record:
    """The fields of a NumPy record, each a float64 or an int64."""

    def __init__(self, fields: dict[str, Array]) -> None:
        self.__dict__["_fields"] = fields

    def __getattr__(self, name: str) -> Scalar:
        return self._field(name).element(())

    def __setattr__(self, name: str, value: Scalar) -> None:
        self._field(name).write((), value)

    def _field(self, name: str) -> Array:
        if name not in self._fields:
            raise AttributeError(f"the record has no field {name}")
        return self._fields[name]
