"""The syntax tree of a BUGS model. Operators are calls, by their symbols."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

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
    keywords: tuple[str, ...] = ()  # where any argument has a name: that of each, or ""


Node: TypeAlias = Number | Name | Apply

ELEMENT, WHOLE_AXIS = "[", "[]"  # the calls that index the value of an expression, and that stand for an empty index
PLACEHOLDER = "a variable of a functional"  # the call that defines the x of F(x), and the C and t of D(C, t)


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
    conditions: tuple[tuple[Node, bool], ...] = ()  # the test of each `if` around it, and the answer that it needs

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
    shows_nimble: bool = False  # it has syntax that only NIMBLE allows
    is_plain: bool = False  # its branches are chosen, and its calls give their arguments by position


def parts_of(node: Node | None) -> list[Node]:
    parts = node.indices if isinstance(node, Name) else node.args if isinstance(node, Apply) else ()
    return [part for part in parts if part is not None]


def names_in(node: Node | None) -> Iterator[Name]:
    if isinstance(node, Name):
        yield node
    for part in parts_of(node):
        yield from names_in(part)


def calls_in(node: Node | None) -> Iterator[Apply]:
    if isinstance(node, Apply):
        yield node
    for part in parts_of(node):
        yield from calls_in(part)


def with_calls(relation: Relation, change: Callable[[Apply], Node]) -> Relation:
    """The relation with each call of a function changed, the inner ones first. A distribution is no such call."""

    def inside(node: Any) -> Any:
        if isinstance(node, Name):
            return replace(node, indices=tuple(map(changed, node.indices)))
        return replace(node, args=tuple(map(changed, node.args))) if isinstance(node, Apply) else node

    def changed(node: Any) -> Any:
        return change(inside(node)) if isinstance(node, Apply) else inside(node)

    bounds = relation.bounds
    return replace(
        relation,
        target=inside(relation.target),
        value=(inside if relation.is_stochastic else changed)(relation.value),
        loops=tuple(Loop(loop.counter, changed(loop.values)) for loop in relation.loops),
        bounds=bounds and Bounds(bounds.kind, changed(bounds.lower), changed(bounds.upper)),
    )
