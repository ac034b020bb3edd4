"""BUGS text to a syntax tree."""

import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lark import Token, Tree

from lacewing.common import limits
from lacewing.common.errors import LacewingError, Location, Source
from lacewing.languages.bugs.syntax import Apply, Bounds, Loop, Model, Name, Node, Number, Relation, parts_of
from lacewing.languages.parsing import load_parser, parse_text

INVERSE_LINKS = {"log": "exp", "logit": "ilogit", "probit": "phi", "cloglog": "icloglog"}
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_PRECEDENCE = {"||": 1, "&&": 2, **dict.fromkeys(_COMPARISONS, 4), "+": 5, "-": 5, "*": 6, "/": 6, "%*%": 7, ":": 8}
_PRECEDENCE |= {"^": 10, "**": 10}
_PREFIX_PRECEDENCE = {"!": 3, "-": 9, "+": 9}
_LONGEST_FLAT_SUM = 16


def parse_tree(source: Source) -> Tree:
    try:
        return parse_text(load_parser(Path(__file__).with_name("grammar.lark")), source)
    except LacewingError as error:
        line = source.text.split("\n")[error.location.line - 1] if error.location else ""
        if re.search(r"\b(if|while)\s*\(", line.partition("#")[0]):
            mend = "BUGS has no if or while. Use ifelse(test, a, b), or step()."
            raise LacewingError(error.cause, error.location, mend) from None
        raise


def read_tree(tree: Tree, source: Source, ranges_bind_loosely: bool) -> Model:
    """In OpenBUGS's reading, where ranges bind loosely, 1:n-1 is 1:(n-1). In JAGS's it is (1:n)-1."""
    reader = _Reader(source, ranges_bind_loosely)
    parts: dict[str, Any] = {str(part.data): part.children for part in tree.children}
    return Model(
        [reader.variable(entry, 0) for entry in parts.get("declarations", ())],
        list(reader.block(parts["data"][-1], ())) if "data" in parts else [],
        list(reader.block(parts["model"][-1], ())),
        reader.ambiguous_range,
    )


class _Reader:
    def __init__(self, source: Source, ranges_bind_loosely: bool) -> None:
        self.source = source
        self.ranges_bind_loosely = ranges_bind_loosely
        self.ambiguous_range: Location | None = None

    def at(self, token: Token) -> Location:
        return Location(self.source, token.line or 1, token.column or 1)

    def block(self, tree: Any, loops: tuple[Loop, ...]) -> Iterator[Relation]:
        for statement in tree.children:
            parts = statement.children
            if statement.data == "block":
                yield from self.block(statement, loops)
            elif statement.data == "loop":
                yield from self.block(parts[2], (*loops, Loop(str(parts[0]), self.chain(parts[1], 0, is_index=True))))
            elif statement.data == "definition":
                yield Relation(self.variable(parts[0], 0), self.chain(parts[1], 0), loops)
            elif statement.data == "linked_definition":
                if parts[0] not in INVERSE_LINKS:
                    mend = f"The link functions are {', '.join(INVERSE_LINKS)}."
                    raise LacewingError(f"{parts[0]}() cannot stand on the left of <-", self.at(parts[0]), mend)
                value = Apply(INVERSE_LINKS[parts[0]], (self.chain(parts[2], 0),), self.at(parts[0]))
                yield Relation(self.variable(parts[1], 0), value, loops)
            else:
                bounds = None
                if len(parts) == 3:
                    kind, lower, upper = parts[2].children
                    bounds = Bounds(str(kind), self.index(lower, 0), self.index(upper, 0))
                yield Relation(self.variable(parts[0], 0), self.call(parts[1], 0), loops, True, bounds)

    def index(self, tree: Any, depth: int) -> Node | None:
        return self.chain(tree.children[0], depth + 1, is_index=True) if tree.children else None

    def variable(self, tree: Any, depth: int) -> Name:
        name, *rest = tree.children
        if rest and len(rest[0].children) > limits.DIMENSIONS:
            raise LacewingError(f"{name} has more than {limits.DIMENSIONS} dimensions", self.at(name))
        return Name(str(name), tuple(self.index(i, depth) for i in rest[0].children) if rest else (), self.at(name))

    def call(self, tree: Any, depth: int) -> Apply:
        name, arguments = tree.children
        return Apply(str(name), tuple(self.chain(arg, depth + 1) for arg in arguments.children), self.at(name))

    def chain(self, tree: Any, depth: int, is_index: bool = False) -> Node:
        items = tree.children
        infixes = {k: item.children[0] for k, item in enumerate(items) if getattr(item, "data", "") == "infix"}
        colons = [k for k, symbol in infixes.items() if symbol == ":"]
        if is_index and len(colons) == 1 and any(_PRECEDENCE[s] < _PRECEDENCE[":"] for s in infixes.values()):
            location = self.at(infixes[colons[0]])
            self.ambiguous_range = self.ambiguous_range or location
            if self.ranges_bind_loosely:
                ends = items[: colons[0]], items[colons[0] + 1 :]
                return _shallow(Apply(":", tuple(self.climb(deque(end), 0, depth + 1) for end in ends), location))
        return _shallow(self.climb(deque(items), 0, depth))

    def climb(self, items: deque[Any], floor: int, depth: int) -> Node:
        """Read operators for as long as they bind more tightly than `floor`."""
        left = self.operand(items, depth)
        while items and (precedence := _PRECEDENCE[items[0].children[0]]) > floor:
            terms: list[tuple[Token, Node]] = []
            while items and _PRECEDENCE[items[0].children[0]] == precedence:
                symbol = items.popleft().children[0]
                depth = self.deeper(depth, symbol) if symbol not in ("+", "-") else depth
                is_power = precedence == _PRECEDENCE["^"]
                terms.append((symbol, self.climb(items, precedence - is_power, depth + 1)))
            if len(terms) > 1 and terms[1][0] in _COMPARISONS:
                raise LacewingError("comparisons cannot be chained", self.at(terms[1][0]), "Join them with &&.")
            left = self.joined(left, terms)
        return left

    def joined(self, left: Node, terms: list[tuple[Token, Node]]) -> Node:
        """A long sum is halved, so that its tree stays shallow."""
        if len(terms) > _LONGEST_FLAT_SUM and terms[0][0] in ("+", "-"):
            half = len(terms) // 2
            symbol, first = terms[half]
            first = Apply("-", (first,), self.at(symbol)) if symbol == "-" else first
            halves = self.joined(left, terms[:half]), self.joined(first, terms[half + 1 :])
            return Apply("+", halves, self.at(symbol))
        for symbol, right in terms:
            left = Apply("^" if symbol == "**" else str(symbol), (left, right), self.at(symbol))
        return left

    def operand(self, items: deque[Any], depth: int) -> Node:
        item = items.popleft()
        if isinstance(item, Token):
            return Number(float(item), self.at(item))
        if item.data == "prefix":
            symbol = item.children[0]
            inner = self.climb(items, _PREFIX_PRECEDENCE[symbol], self.deeper(depth, symbol))
            return inner if symbol == "+" else Apply(str(symbol), (inner,), self.at(symbol))
        read: Any = {"variable": self.variable, "call": self.call, "chain": self.chain}[item.data]
        return read(item, depth)

    def deeper(self, depth: int, token: Token) -> int:
        if depth >= limits.NESTING:
            raise _too_deep(self.at(token))
        return depth + 1


def _shallow(node: Node) -> Node:
    """Sums inside sums make a tree far deeper than its brackets, and the later passes recurse over it."""
    level = [node]
    for _ in range(limits.NESTING + 1):
        if not (level := [part for above in level for part in parts_of(above)]):
            return node
    raise _too_deep(level[0].location)


def _too_deep(location: Location) -> LacewingError:
    cause = f"this expression is nested more than {limits.NESTING} deep"
    return LacewingError(cause, location, "Give names to the inner parts.")
