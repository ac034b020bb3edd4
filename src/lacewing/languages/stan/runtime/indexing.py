"""Single indexes, slices and multiple indexes, which count from 1."""

from collections.abc import Sequence
from typing import NamedTuple

from lacewing.compiler.algebra import apply
from lacewing.compiler.arrays import Array, View
from lacewing.compiler.ir import Node, Scalar
from lacewing.languages.stan.runtime.context import Site
from lacewing.languages.stan.runtime.values import (
    Cheap,
    Unset,
    Value,
    at_least_zero,
    each,
    folded,
    is_cheap,
    rearranged,
    stored,
)


class Span(NamedTuple):
    """Both ends are included. None is the first or last element."""

    lower: Scalar | None = None
    upper: Scalar | None = None


Key = Scalar | Span | View


class Selection(Cheap):
    """Some elements of a container, through which it can also be written. An element may be picked twice."""

    def __init__(self, base: View, starts: Sequence[Scalar | View], lengths: Sequence[Scalar | None]) -> None:
        super().__init__(tuple(n for n in lengths if n is not None), lambda *index: base.element(self._within(index)))
        self.base, self.starts, self.lengths = base, starts, lengths

    def _within(self, index: Sequence[Scalar]) -> list[Scalar]:
        rest = iter(index)
        return [
            start
            if length is None
            else folded(start.element([next(rest)])) - 1
            if isinstance(start, View)
            else start + next(rest)
            for start, length in zip(self.starts, self.lengths, strict=True)
        ]

    def write(self, index: Sequence[Scalar], value: Scalar) -> None:
        self.base.write(self._within(index), value)  # type: ignore[attr-defined]


def check_index(
    site: Site, index: Scalar, size: Scalar, axis: int | None = None, position: Scalar | None = None
) -> None:
    def describe(index: int, size: int, *position: int) -> str:
        origin = f", at position {position[0] + 1} of the indexes," if position else ""
        extent = f"its size is {size}" if axis is None else f"its dimension {axis + 1} has size {size}"
        hint = " Indexes start at 1." if index == 0 else " The index was never set." if index == -(2**31) else ""
        return f"The index {index}{origin} is out of range for {site.name}: {extent}.{hint}"

    holds = apply("and", index >= 1, index <= size)
    site.require(holds, describe, index, size, *([] if position is None else [position]))


def select(site: Site, base: View, keys: Sequence[Key]) -> View:
    """The part that the keys pick, which has no dimensions if it is one element. `site.name` names the base."""
    starts: list[Scalar | View] = []
    lengths: list[Scalar | None] = []
    for axis, size in enumerate(base.shape):
        key = keys[axis] if axis < len(keys) else Span()
        start, length = _resolve(site, key, size, axis if base.ndim > 1 else None)
        starts.append(start)
        lengths.append(length)
    if any(
        length is None and _is_outside(start, size)
        for start, length, size in zip(starts, lengths, base.shape, strict=True)
    ):
        # Only a branch that then fails gets here.
        return _Nowhere(tuple(n for n in lengths if n is not None), getattr(base, "type", "float"))
    if any(isinstance(start, View) for start in starts):
        return Selection(stored(base), starts, lengths)
    if isinstance(base, Array):
        return base.part(starts, lengths)
    selection = Selection(base, starts, lengths)
    return selection if is_cheap(base) else rearranged(selection.shape, selection.function, base)


class _Nowhere(Unset):
    def write(self, index: Sequence[Scalar], value: Scalar) -> None:
        pass


def _is_outside(index: Scalar, size: Scalar) -> bool:
    return (isinstance(size, int) and size == 0) or (
        not isinstance(index, Node) and apply("and", index >= 0, index < size) is False
    )


def _resolve(site: Site, key: Key, size: Scalar, axis: int | None) -> tuple[Scalar | View, Scalar | None]:
    if isinstance(key, View):
        indexes = stored(key)
        each(indexes.shape, lambda k: check_index(site, indexes.element([k]), size, axis, k))
        return indexes, indexes.shape[0]
    if not isinstance(key, Span):
        check_index(site, key, size, axis)
        return key - 1, None
    if key.lower is None and key.upper is None:
        return 0, size
    lower, upper = 1 if key.lower is None else key.lower, size if key.upper is None else key.upper
    inside = apply("or", upper < lower, apply("and", lower >= 1, upper <= size))
    site.require(
        inside,
        lambda *n: "The slice {}:{} is out of range for {}, of size {}.".format(*n[:2], site.name, n[2]),
        lower,
        upper,
        size,
    )
    return lower - 1, at_least_zero(upper - lower + 1)


def index(site: Site, base: Value, keys: Sequence[Key]) -> Value:
    """As `select`, for arrays of tuples too."""
    if isinstance(base, tuple):
        return tuple(index(site, member, keys) for member in base)
    return select(site, base, keys)
