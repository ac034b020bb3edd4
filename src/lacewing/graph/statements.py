"""The kinds of statement."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self, TypeVar

import numpy as np

from lacewing.common.arrays import Floats, Ints, Mask
from lacewing.common.errors import Location
from lacewing.graph.expressions import Block, Call, Column, Const, Expr, Read, rows_reading, take
from lacewing.library.distribution import Distribution

_EXPRESSIONS = (Const, Column, Read, Call, Block)

# A constraint only rejects. A Jacobian is a prior that optimisation leaves out. What is stated is no part of the
# density: it is the program's own account of a likelihood that the other factors hide.
Role = Literal["prior", "likelihood", "unclassified", "constraint", "jacobian", "stated"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Statement:
    """A field that is an array has an entry for each row."""

    count: int
    location: Location

    @property
    def inputs(self) -> tuple[Expr, ...]:
        raise NotImplementedError

    def map(self, change: Callable[[Expr], Expr]) -> Self:
        """The statement with each input changed."""
        raise NotImplementedError

    def outputs(self) -> tuple[Ints, Ints]:
        """A row, and a slot that it writes."""
        return np.zeros(0, int), np.zeros(0, int)

    @property
    def slots(self) -> Ints:
        return self.outputs()[1]

    def take(self, rows: Ints) -> Self:
        def taken(item: Any) -> Any:
            if isinstance(item, tuple):
                return tuple(map(taken, item))
            return (
                take(item, rows)
                if isinstance(item, _EXPRESSIONS)
                else item[rows]
                if isinstance(item, np.ndarray)
                else item
            )

        changes: dict[str, Any] = {field.name: taken(getattr(self, field.name)) for field in fields(self)}
        changes["count"] = len(rows)
        return replace(self, **changes)

    def where(self, mask: Mask) -> list[Self]:
        """The statement for some of its rows, or nothing if there are none."""
        return [self] if mask.all() and self.count else [self.take(np.flatnonzero(mask))] if mask.any() else []

    def reading(self, marked: Mask) -> Mask:
        masks = [rows_reading(expr, marked, self.count) for expr in self.inputs]
        return np.logical_or.reduce([np.zeros(self.count, bool), *masks])


@dataclass(frozen=True, eq=False, kw_only=True)
class Writer(Statement):
    target: Read | Block

    def outputs(self) -> tuple[Ints, Ints]:
        return rows_and_slots(self.target)

    @property
    def slots(self) -> Ints:
        return self.target.slots if isinstance(self.target, Read) else self.outputs()[1]

    def writing(self, marked: Mask) -> Mask:
        return rows_reading(self.target, marked, self.count)


@dataclass(frozen=True, eq=False, kw_only=True)
class Definition(Writer):
    """target <- value. Where the target is an array, the value is a call that gives one."""

    value: Expr

    @property
    def inputs(self) -> tuple[Expr, ...]:
        return (self.value,)

    def map(self, change: Callable[[Expr], Expr]) -> Self:
        return replace(self, value=change(self.value))


@dataclass(frozen=True, eq=False, kw_only=True)
class RandomVariable(Writer):
    """target ~ distribution(args), for an unknown target."""

    distribution: Distribution
    args: tuple[Expr, ...]

    @property
    def inputs(self) -> tuple[Expr, ...]:
        return self.args

    def map(self, change: Callable[[Expr], Expr]) -> Self:
        return replace(self, args=tuple(map(change, self.args)))

    def as_factor(self, value: Expr, role: Role = "prior") -> Factor:
        return Factor(
            count=self.count, location=self.location, value=value, distribution=self.distribution, args=self.args,
            subject=first_slots(self.target), role=role,
        )  # fmt: skip


@dataclass(frozen=True, eq=False, kw_only=True)
class Coordinate(RandomVariable):
    """An unknown that is a function of NUTS's position. It adds its prior and Jacobian to the density."""

    first: Ints  # of each row's coordinates
    effect: Ints | None = None  # where it is centred: each row's site


@dataclass(frozen=True, eq=False, kw_only=True)
class Factor(Statement):
    """value ~ distribution(args), for a value that is observed or is given by other statements."""

    value: Expr
    distribution: Distribution
    args: tuple[Expr, ...]
    subject: Ints  # the slot to name in messages
    role: Role = "likelihood"
    outcome: Read | Block | None = None  # the elements that each row is a density of, where `value` may not show them
    transforms: tuple[str, ...] = ()  # the functions between those and their density, the innermost first

    @property
    def is_prior(self) -> bool:
        return self.role == "prior"

    @property
    def inputs(self) -> tuple[Expr, ...]:
        return self.value, *self.args

    def map(self, change: Callable[[Expr], Expr]) -> Self:
        return replace(self, value=change(self.value), args=tuple(map(change, self.args)))


@dataclass(frozen=True, eq=False, kw_only=True)
class Term(Statement):
    """An amount added to the log density, a number of times."""

    value: Expr
    weights: Floats

    @property
    def inputs(self) -> tuple[Expr, ...]:
        return (self.value,)

    def map(self, change: Callable[[Expr], Expr]) -> Self:
        return replace(self, value=change(self.value))


Kind = TypeVar("Kind", bound=Statement)


def only(kind: type[Kind], statements: Iterable[Statement]) -> list[Kind]:
    return [statement for statement in statements if isinstance(statement, kind)]


def slots_of(target: Expr) -> Ints:
    read = target.body if isinstance(target, Block) else target
    assert isinstance(read, Read)
    return read.slots


def rows_and_slots(target: Expr | None) -> tuple[Ints, Ints]:
    """For each element of a target: its row, and its slot."""
    if isinstance(target, Read):
        return np.arange(len(target.slots), dtype=np.int32), target.slots
    assert isinstance(target, Block)
    owners, inner = target.members()
    return owners, slots_of(target)[inner]


def first_slots(target: Read | Block) -> Ints:
    return target.slots if isinstance(target, Read) else slots_of(target)[target.starts]


def by_shape(statement: RandomVariable) -> list[RandomVariable]:
    """Split a ragged statement, so that in each part the target has one shape."""
    if isinstance(statement.target, Read):
        return [statement]
    sizes = statement.target.sizes
    return [part for size in np.unique(sizes) for part in statement.where(sizes == size)]
