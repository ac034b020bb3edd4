"""Where each parameter lies in Stan's vector of unconstrained numbers, and the code that maps to and from it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lacewing.common.arrays import Ints
from lacewing.common.errors import Location
from lacewing.compiler.arrays import Array
from lacewing.compiler.control import when
from lacewing.compiler.intrinsics import is_nan, negation
from lacewing.compiler.ir import Scalar
from lacewing.languages.stan import syntax
from lacewing.languages.stan.builtins.constraints import TRANSFORMS, require_possible_size
from lacewing.languages.stan.lowering.declarations import Part, modifier, parts_of
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.runtime.context import Site
from lacewing.languages.stan.runtime.values import Local, Value, copy_into, each, element_of, item
from lacewing.library import transforms


@dataclass(frozen=True)
class Coordinates:
    """Of one part of a parameter. A type such as a simplex has one axis of them, after the axes of its arrays."""

    part: Part
    location: Location
    start: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def positions(self) -> Ints:
        axes = np.indices(self.shape, sparse=True)
        return np.asarray(self.start + sum(axis * stride for axis, stride in zip(axes, self.strides, strict=True)))

    def value(self, frame: Frame, position: Array, given: Array | None = None) -> Value:
        """Adds the log Jacobian. The coordinates are first set from those of the `given` values that are not NaN."""
        free, declared = Array(position.pointer, self.shape, self.start, self.strides), self.part.declared
        is_plain = not (declared.lower or declared.upper or declared.offset or declared.multiplier)
        if is_plain and given is None and declared.kind not in TRANSFORMS:
            return free
        result = Local.fresh(self.part.fixed_shape, "float")
        with Site(self.location, frame.context, self.part.name).locating():
            (self._by_container if declared.kind in TRANSFORMS else self._by_element)(frame, free, given, result)
        result.pointer.memory.written_once = True
        result.freeze()
        return result

    def _by_element(self, frame: Frame, free: Array, given: Array | None, result: Local) -> None:
        declared = self.part.declared
        forward, backward = transforms.bounded, transforms.unbounded
        ends = (declared.lower, -math.inf), (declared.upper, math.inf)
        if declared.offset or declared.multiplier:
            forward, backward = transforms.affine, transforms.unaffine  # type: ignore[assignment]
            ends = (declared.offset, 0.0), (declared.multiplier, 1.0)
        values = [modifier(frame, self.part, expression, default, self.shape) for expression, default in ends]

        def one(*index: Scalar) -> None:
            arguments = [element_of(value, index) for value in values]
            if given is not None:
                with when(negation(is_nan(given.element(index)))):
                    free.write(index, backward(given.element(index), *arguments))
            value, log_jacobian = forward(free.element(index), *arguments)
            frame.context.add_jacobian(log_jacobian)
            result.write(index, value)

        each(self.shape, one)

    def _by_container(self, frame: Frame, free: Array, given: Array | None, result: Local) -> None:
        transform, outer = TRANSFORMS[self.part.declared.kind], self.shape[:-1]

        def one(*index: Scalar) -> None:
            own = item(free, *index)
            if given is not None and self.shape[-1]:
                wanted = item(given, *index)
                with when(negation(is_nan(wanted.element([0] * wanted.ndim)))):
                    copy_into(own, transform.unconstrain(wanted))
            value, log_jacobian = transform.constrain(own, self.part.fixed_shape[len(outer) :])
            frame.context.add_jacobian(log_jacobian)
            copy_into(item(result, *index), value)

        each(outer, one, unrolled=1)


def lay_out(parameters: Sequence[syntax.Declaration]) -> tuple[list[Coordinates], int]:
    """The coordinates of every real part, and their number. Arrays run row by row, but matrices column by column."""
    found, start = [], 0
    for declaration in parameters:
        for part, place in zip(parts_of(declaration), _places(declaration.declared, start, (), ()), strict=True):
            if part.declared.kind != "int":
                found.append(Coordinates(part, declaration.location, *place))
        start += _free_size(declaration.declared)
    return found, start


def _sizes(sizes: Sequence[syntax.Expression]) -> tuple[int, ...]:
    return tuple(int(size.value) for size in sizes if isinstance(size, syntax.Literal))


def _inner_shape(declared: syntax.DeclaredType) -> tuple[int, ...]:
    """Of the coordinates of one element of the arrays."""
    if declared.members:
        return (sum(map(_free_size, declared.members)),)
    if declared.kind in TRANSFORMS:
        require_possible_size(declared.kind, _sizes(declared.sizes), declared.location)
        return (TRANSFORMS[declared.kind].free_size(_sizes(declared.sizes)),)
    return (0,) if declared.kind == "int" else _sizes(declared.sizes)


def _free_size(declared: syntax.DeclaredType) -> int:
    return math.prod(_sizes(declared.array_sizes) + _inner_shape(declared))


def _places(
    declared: syntax.DeclaredType, start: int, shape: tuple[int, ...], strides: tuple[int, ...]
) -> Iterator[tuple[int, tuple[int, ...], tuple[int, ...]]]:
    """The start, shape and strides of each part, within arrays of tuples that have the given ones."""
    arrays, inner = _sizes(declared.array_sizes), _inner_shape(declared)
    shape += arrays
    strides += tuple(math.prod(arrays[k + 1 :] + inner) for k in range(len(arrays)))
    if not declared.members:
        yield start, shape + inner, strides + (1, *inner)[: len(inner)]
    for member in declared.members:
        yield from _places(member, start, shape, strides)
        start += _free_size(member)
