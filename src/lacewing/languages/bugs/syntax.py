"""The syntax tree of a BUGS model. Operators are calls, by their symbols."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from lacewing.common.errors import Location


@dataclass(frozen=True)
class Number:
    value: float
    location: Location = field(compare=False)


@dataclass(frozen=True)
class Name:
    name: str
    indices: tuple[Node | None, ...]  # None where one is left empty
    location: Location = field(compare=False)


@dataclass(frozen=True)
class Apply:
    name: str
    args: tuple[Node, ...]
    location: Location = field(compare=False)


Node: TypeAlias = Number | Name | Apply


@dataclass(frozen=True)
class Loop:
    counter: str
    values: Node


@dataclass(frozen=True)
class Bounds:
    kind: str  # T, I or C
    lower: Node | None
    upper: Node | None


@dataclass(frozen=True, eq=False)
class Relation:
    """`target <- value`, with any link inverted, or `target ~ value`, where the value applies a distribution."""

    target: Name
    value: Node
    loops: tuple[Loop, ...]
    is_stochastic: bool = False
    bounds: Bounds | None = None

    @property
    def parts(self) -> list[Node]:
        ends = (self.bounds.lower, self.bounds.upper) if self.bounds else ()
        parts = (*(loop.values for loop in self.loops), *self.target.indices, self.value, *ends)
        return [part for part in parts if part is not None]

    def names_read(self) -> list[Name]:
        counters = {loop.counter for loop in self.loops}
        return [name for part in self.parts for name in names_in(part) if name.indices or name.name not in counters]


@dataclass
class Model:
    declarations: list[Name]
    data: list[Relation]
    relations: list[Relation]
    ambiguous_range: Location | None  # the first that JAGS and OpenBUGS read differently


def parts_of(node: Node | None) -> list[Node]:
    parts = node.indices if isinstance(node, Name) else node.args if isinstance(node, Apply) else ()
    return [part for part in parts if part is not None]


def names_in(node: Node | None) -> Iterator[Name]:
    if isinstance(node, Name):
        yield node
    for part in parts_of(node):
        yield from names_in(part)
