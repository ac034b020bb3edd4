"""Expressions over the rows of a statement."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lacewing.common.arrays import Floats, Ints, Mask

Length: TypeAlias = "int | Ints"  # the same in every row, or by row

LONG = 10_000


@dataclass(frozen=True, eq=False)
class Function:
    name: str
    kernel: Callable[..., Any]
    steps_in: slice | None = None  # the arguments in which it has jumps
    is_link: bool = False  # a density gains from seeing it, as its log is known exactly
    takes_log: bool = False  # of its arguments
    is_test: bool = False  # it gives 0 or 1
    may_be_infinite: bool = False
    reduces_by: np.ufunc | None = None


@dataclass(frozen=True, eq=False)
class Const:
    """A number of the model's text."""

    value: float


@dataclass(frozen=True, eq=False)
class Column:
    """Data, by row."""

    values: Floats


@dataclass(frozen=True, eq=False)
class Read:
    slots: Ints


@dataclass(frozen=True, eq=False)
class Call:
    function: Function
    args: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class Block:
    """An array in each row. Its elements are consecutive rows of `body`, row-major from that row's start.

    Rows may share an array. Each of the body's `count` rows belongs to some array.
    """

    body: Expr
    count: int
    starts: Ints
    shape: tuple[Length, ...]

    @staticmethod
    def packed(body: Expr, rows: int, shape: tuple[Length, ...]) -> Block:
        """Arrays that follow one another in the body."""
        shape = tuple(map(settled, shape))
        sizes = np.broadcast_to(math.prod(shape), rows)
        return Block(body, int(sizes.sum()), np.cumsum(sizes) - sizes, shape)

    @property
    def sizes(self) -> Ints:
        return np.broadcast_to(math.prod(self.shape), len(self.starts))

    def members(self) -> tuple[Ints, Ints]:
        """For every element of every row's array: that row, and its row in the body."""
        owners, offsets = spread(self.sizes)
        return owners, self.starts[owners] + offsets

    def unshared(self) -> Block:
        inner = self.members()[1]
        is_packed = len(inner) == self.count and bool((np.diff(inner) == 1).all())
        return self if is_packed else Block.packed(take(self.body, inner), len(self.starts), self.shape)

    def element(self, offsets: Length) -> Expr:
        return take(self.body, self.starts + offsets)


Expr: TypeAlias = Const | Column | Read | Call | Block


def settled(length: Length) -> Length:
    if isinstance(length, int) or not np.ndim(length):
        return int(length)
    return length if len(length) and (length != length[0]).any() else int(length[0]) if len(length) else 0


def spread(sizes: Ints) -> tuple[Ints, Ints]:
    """For groups of the given sizes laid end to end: each item's group, and its place within it."""
    owners = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    return owners, np.arange(len(owners), dtype=np.int32) - (np.cumsum(sizes) - sizes).astype(np.int32)[owners]


def picked(values: NDArray[Any], rows: Ints) -> NDArray[Any]:
    """`values[rows]`, with no copy where that is all of a long array in order, or one value throughout."""
    if len(rows) > LONG and (values.strides == (0,) or is_uniform(rows)):
        return np.broadcast_to(values[rows[0]], len(rows))
    is_whole = len(values) == len(rows) > LONG and rows[0] == 0 and bool((np.diff(rows) == 1).all())
    return values if is_whole else values[rows]


def take(expr: Expr, rows: Ints) -> Expr:
    """The expression for some rows, in any order and with repeats."""
    match expr:
        case Column(values):
            return Column(picked(values, rows))
        case Read(slots):
            return Read(picked(slots, rows))
        case Call(function, args):
            return Call(function, tuple(take(arg, rows) for arg in args))
        case Block(body, _, starts, shape):
            sizes = expr.sizes[rows]
            kept, first, inverse = np.unique(np.where(sizes, starts[rows], -1), return_index=True, return_inverse=True)
            owners, offsets = spread(sizes[first])
            new_starts = (np.cumsum(sizes[first]) - sizes[first])[inverse]
            lengths = tuple(n if isinstance(n, int) else settled(n[rows]) for n in shape)
            return Block(take(body, kept[owners] + offsets), len(owners), new_starts, lengths)
    return expr


def rebuilt(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """The expression with each of its immediate parts changed."""
    if isinstance(expr, Call):
        return Call(expr.function, tuple(map(change, expr.args)))
    return with_body(expr, change(expr.body)) if isinstance(expr, Block) else expr


def renamed(expr: Expr, names: Ints) -> Expr:
    """The expression reading, in place of each slot, the one that `names` gives for it."""
    if isinstance(expr, Read):
        slots = picked(names, expr.slots)
        return expr if (slots == expr.slots).all() else Read(slots)
    return rebuilt(expr, lambda part: renamed(part, names))


def walk(expr: Expr) -> Iterator[Expr]:
    yield expr
    for part in expr.args if isinstance(expr, Call) else (expr.body,) if isinstance(expr, Block) else ():
        yield from walk(part)


def reads(*exprs: Expr) -> list[Read]:
    return [part for expr in exprs for part in walk(expr) if isinstance(part, Read)]


def outer_reads(expr: Expr) -> list[Read]:
    """The reads that have the expression's own rows."""
    return [part for part in _operands(expr) if isinstance(part, Read)]


def is_constant(expr: Expr) -> bool:
    return isinstance(expr.body if isinstance(expr, Block) else expr, Const | Column)


def are_same(a: Expr, b: Expr) -> bool:
    match a, b:
        case Const(x), Const(y):
            return x == y
        case (Column(xs), Column(ys)) | (Read(xs), Read(ys)):
            return bool(np.array_equal(xs, ys))
        case Call(f, first), Call(g, second):
            return f is g and len(first) == len(second) and all(map(are_same, first, second))
        case Block(), Block():
            places = zip((a.starts, *a.shape), (b.starts, *b.shape), strict=False)
            return len(a.shape) == len(b.shape) and all(np.array_equal(*p) for p in places) and are_same(a.body, b.body)
    return False


def row_slots(expr: Expr) -> Iterator[tuple[Ints, Ints]]:
    """Pairs of arrays: a row, and a slot that it reads."""
    match expr:
        case Read(slots):
            yield np.arange(len(slots), dtype=np.int32), slots
        case Call(_, args):
            for arg in args:
                yield from row_slots(arg)
        case Block() if reads(expr):
            owners = spread(expr.sizes)[0]
            for inner, slots in row_slots(expr.unshared().body):
                yield owners[inner], slots


def rows_reading(expr: Expr, marked: Mask, count: int) -> Mask:
    """Which rows read a marked slot."""
    match expr:
        case Read(slots):
            return marked[slots]
        case Call(_, args):
            return np.logical_or.reduce([rows_reading(arg, marked, count) for arg in args])
        case Block(body, inner_count, starts):
            running = np.append(0, np.cumsum(rows_reading(body, marked, inner_count)))
            return running[starts + expr.sizes] > running[starts]
    return np.zeros(count, bool)


def mix(keys: Ints) -> NDArray[np.uint64]:
    """Scramble 64-bit keys (the SplitMix finaliser). A million different rows collide with probability 3e-8."""
    x = keys.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        x ^= x >> np.uint64(shift)
        x *= np.uint64(factor)
    return x ^ (x >> np.uint64(31))


def _chained(keys: Ints, more: Ints) -> NDArray[np.uint64]:
    """Neither order nor nesting may cancel, as they would under a plain sum or exclusive or."""
    return mix(keys * np.uint64(3) + mix(more))


def fingerprints(exprs: tuple[Expr, ...], count: int) -> NDArray[np.uint64]:
    """Equal for rows in which the expressions are the same."""
    keys = np.zeros(count, np.uint64)
    for part in (part for expr in exprs for part in _operands(expr)):
        match part:
            case Column(values) if not is_uniform(values):
                keys = _chained(keys, np.ascontiguousarray(values, np.float64).view(np.uint64))
            case Read(slots) if not is_uniform(slots):
                keys = _chained(keys, slots)
            case Block():
                first, inverse = distinct_rows(part.starts + (part.sizes.astype(np.int64) << 32))
                owners, offsets = spread(part.sizes[first])
                inner = fingerprints((part.body,), part.count)[part.starts[first][owners] + offsets]
                sums = np.zeros(len(first), np.uint64)
                np.add.at(sums, owners, _chained(inner, offsets))
                keys = _chained(_chained(keys, sums[inverse]), np.broadcast_to(part.shape[0], count))
    return keys


def _operands(expr: Expr) -> Iterator[Expr]:
    """What the calls start from, in the expression's own rows."""
    for arg in expr.args if isinstance(expr, Call) else ():
        yield from _operands(arg)
    if not isinstance(expr, Call):
        yield expr


def distinct_rows(keys: Ints) -> tuple[Ints, Ints]:
    """The first row with each key, in order of appearance, and each row's position among those."""
    order = np.argsort(keys)
    is_new = np.append(True, np.diff(keys[order]) != 0)[: len(keys)]
    leaders = np.empty(len(keys), np.int64)
    leaders[order] = np.minimum.reduceat(order, np.flatnonzero(is_new))[np.cumsum(is_new) - 1] if len(keys) else 0
    is_first = leaders == np.arange(len(keys))
    return np.flatnonzero(is_first), (np.cumsum(is_first) - 1)[leaders]


def totals(groups: Ints, amounts: Floats | None, count: int = 0) -> Floats:
    """The sum of the amounts, or else the number of items, in each of at least `count` groups."""
    return np.bincount(groups, amounts, count).astype(float, copy=False)


def distinct(numbers: Ints) -> Ints:
    """In ascending order. NumPy's `unique` hashes, which is many times slower than this on large arrays."""
    ordered = np.sort(numbers)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]]


def is_uniform(values: NDArray[Any]) -> bool:
    return len(values) > 0 and values[0] == values[-1] and bool((values == values[0]).all())


def with_body(block: Block, body: Expr) -> Block:
    return replace(block, body=body)
