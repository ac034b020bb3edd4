"""BUGS text to a syntax tree."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from lark import Token, Tree

from lacewing.common import limits
from lacewing.common.errors import LacewingError, Location, Source
from lacewing.languages.bugs.sections import Layout
from lacewing.languages.bugs.syntax import (
    ELEMENT,
    WHOLE_AXIS,
    Apply,
    Bounds,
    Loop,
    Model,
    Name,
    Node,
    Number,
    Relation,
    parts_of,
)
from lacewing.languages.parsing import load_parser, parse_text

INVERSE_LINKS = {"log": "exp", "logit": "ilogit", "probit": "phi", "cloglog": "icloglog"}
FUNCTIONALS = {"F": 1, "D": 2}  # OpenBUGS's F(x) and D(C, t), with their numbers of arguments
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_PRECEDENCE = {"||": 1, "|": 1, "&&": 2, "&": 2, **dict.fromkeys(_COMPARISONS, 4), "+": 5, "-": 5, "*": 6, "/": 6}
_PRECEDENCE |= {"%*%": 7, "%%": 7, "%/%": 7, ":": 8, "^": 10, "**": 10}
_PREFIX_PRECEDENCE = {"!": 3, "-": 9, "+": 9}
_LONGEST_FLAT_SUM = 16
_ENDS = ("lower", "upper")
_NOT_IN_MODELS = re.compile(r"\b(?:(if|while)\s*\(|(function)\s*\(|(LINPRED\w*|FORLOOP|LM)\s*\()|(%\w+%|\[\[|<<-|->)")


def parse_tree(source: Source, layout: Layout) -> Tree:
    try:
        return parse_text(load_parser(Path(__file__).with_name("grammar.lark")), source, layout.code)
    except LacewingError as error:
        line = layout.code.split("\n")[error.location.line - 1].replace("%_%", "") if error.location else ""
        if not (found := _NOT_IN_MODELS.search(line)):
            raise
        if found[1]:
            mend = "BUGS has no while, and if only chooses among statements. Use ifelse(test, a, b), or step()."
            raise LacewingError(error.cause, error.location, mend) from None
        what = f"NIMBLE's macro {found[3]}" if found[3] else f"R's {found[2] or found[4]}"
        raise LacewingError(f"lacewing does not have {what} in a model", error.location) from None


def read_tree(tree: Tree, source: Source, ranges_bind_loosely: bool) -> Model:
    """In OpenBUGS's reading, where ranges bind loosely, 1:n-1 is 1:(n-1). In JAGS's it is (1:n)-1."""
    reader, model = _Reader(source, ranges_bind_loosely), Model([], [], [], None)
    part: Any
    for part in tree.children:
        if part.data == "declarations":
            model.declarations += [reader.variable(entry, 0) for entry in part.children]
        elif part.data == "data":
            model.data += reader.statement(part.children[0], (), ())
        else:
            model.relations += reader.statement(part, (), ())
    return replace(model, ambiguous_range=reader.ambiguous_range, shows_nimble=reader.shows_nimble)


class _Reader:
    def __init__(self, source: Source, ranges_bind_loosely: bool) -> None:
        self.source = source
        self.ranges_bind_loosely = ranges_bind_loosely
        self.ambiguous_range: Location | None = None
        self.shows_nimble = False

    def at(self, token: Token) -> Location:
        return Location(self.source, token.line or 1, token.column or 1)

    def statement(self, tree: Any, loops: tuple[Loop, ...], tests: tuple[tuple[Node, bool], ...]) -> Iterator[Relation]:
        parts = tree.children
        if len(loops) + len(tests) > limits.NESTING:
            cause = f"loops and branches are nested more than {limits.NESTING} deep"
            raise LacewingError(cause, Location(self.source, tree.meta.line, tree.meta.column))
        if tree.data == "block":
            for part in parts:
                yield from self.statement(part, loops, tests)
        elif tree.data == "loop":
            loop = Loop(str(parts[0]), self.chain(parts[1], 0, is_index=True))
            yield from self.statement(parts[2], (*loops, loop), tests)
        elif tree.data == "branch":
            self.shows_nimble, test = True, self.chain(parts[0], 0)
            for part, answer in zip(parts[1:], (True, False), strict=False):
                yield from self.statement(part, loops, (*tests, (test, answer)))
        else:
            for relation in getattr(self, tree.data)(*parts):
                yield replace(relation, loops=loops, conditions=tests)

    def command(self, tree: Any) -> list[Relation]:
        name = tree.children[0]
        mend = "A statement has <- or ~. Calls of R and NIMBLE's macros are not run."
        raise LacewingError(f"{name}() cannot stand alone in a model", self.at(name), mend)

    def definition(self, left: Any, right: Any) -> list[Relation]:
        return [Relation(self.variable(left, 0), self.chain(right, 0), ())]

    def linked_definition(self, left: Any, right: Any) -> list[Relation]:
        link, value = self.call(left, 0), self.chain(right, 0)
        if FUNCTIONALS.get(link.name) == len(link.args) and all(isinstance(arg, Name) for arg in link.args):
            return [Relation(of_functional(link), value, ())]
        return [Relation(self.linked(link, "<-"), Apply(INVERSE_LINKS[link.name], (value,), link.location), ())]

    def linked(self, link: Apply, symbol: str) -> Name:
        if link.name not in INVERSE_LINKS:
            mend = f"The link functions are {', '.join(INVERSE_LINKS)}."
            raise LacewingError(f"{link.name}() cannot stand on the left of {symbol}", link.location, mend)
        if len(link.args) != 1 or not isinstance(link.args[0], Name):
            raise LacewingError(f"{link.name}() on the left of {symbol} must hold one node", link.location)
        return link.args[0]

    def draw(self, left: Any, right: Any, ends: Any = None) -> list[Relation]:
        law, bounds = self.distribution(right)
        if ends:
            kind, *indices = ends.children
            if bounds:
                raise LacewingError("this distribution has bounds already", self.at(kind))
            bounds = Bounds(kind[-1], self.index(indices[0], 0), self.index(indices[1], 0))
        if left.data == "variable":
            return [Relation(self.variable(left, 0), law, (), True, bounds)]
        # As in NIMBLE, logit(p) is drawn under the name logit_p.
        self.shows_nimble, link = True, self.call(left, 0)
        target = self.linked(link, "~")
        drawn = replace(target, name=f"{link.name}_{target.name}")
        inverse = Apply(INVERSE_LINKS[link.name], (drawn,), link.location)
        return [Relation(drawn, law, (), True, bounds), Relation(target, inverse, ())]

    def distribution(self, tree: Any) -> tuple[Apply, Bounds | None]:
        """NIMBLE puts bounds around it, as in T(dnorm(0, 1), 0, )."""
        name, arguments = tree.children
        if name not in ("T", "I"):
            return self.call(tree, 0), None
        self.shows_nimble, parts = True, arguments.children
        law, *ends = [self.chain(part.children[-1], 1) if part.children else None for part in parts]
        is_misnamed = any(part.children[:-1] not in ([], [word]) for part, word in zip(parts[1:], _ENDS, strict=False))
        if not isinstance(law, Apply) or len(ends) > 2 or is_misnamed:
            raise LacewingError(f"{name} is written as {name}(dnorm(0, 1), lower, upper)", self.at(name))
        return law, Bounds("T", *[*ends, None, None][:2])

    def index(self, tree: Any, depth: int) -> Node | None:
        if len(tree.children) > 1:
            raise LacewingError(f"{tree.children[0]} = has no place here", self.at(tree.children[0]))
        return self.chain(tree.children[0], depth + 1, is_index=True) if tree.children else None

    def indices(self, tree: Any, name: str, location: Location, depth: int) -> tuple[Node | None, ...]:
        parts, keeps_axes = tree.children, False
        if len(parts) > limits.DIMENSIONS:
            raise LacewingError(f"{name} has more than {limits.DIMENSIONS} dimensions", location)
        if parts[-1].children[:-1] == ["drop"]:
            flag = self.chain(parts[-1].children[1], depth + 1)
            parts, keeps_axes = parts[:-1], flag in (Name("FALSE", (), location), Name("F", (), location))
        indices = [self.index(part, depth) for part in parts]
        return tuple(Apply("c", (i,), location) if keeps_axes and i else i for i in indices)

    def variable(self, tree: Any, depth: int) -> Name:
        name, *rest = tree.children
        return Name(str(name), self.indices(rest[0], name, self.at(name), depth) if rest else (), self.at(name))

    def element(self, tree: Any, depth: int) -> Apply:
        inner, indices = tree.children
        at = Location(self.source, indices.meta.line, indices.meta.column)
        if depth >= limits.NESTING:
            raise _too_deep(at)
        self.shows_nimble, value = True, self.operand(deque([inner]), depth + 1)
        axes = (index or Apply(WHOLE_AXIS, (), at) for index in self.indices(indices, "this value", at, depth))
        return Apply(ELEMENT, (value, *axes), at)

    def member(self, tree: Any, depth: int) -> Node:
        owner, name = tree.children
        what = f"the function {owner.children[0]}" if owner.data == "call" else f"R's lists, as in ${name}"
        raise LacewingError(f"lacewing does not have {what}", self.at(name))

    def call(self, tree: Any, depth: int) -> Apply:
        name, arguments = tree.children
        parts = [part.children for part in arguments.children]
        if parts != [[]] and not all(parts):
            raise LacewingError(f"argument {parts.index([]) + 1} of {name} is empty", self.at(name))
        args = tuple(self.chain(part[-1], depth + 1) for part in parts if part)
        keywords = tuple(str(part[0]) if len(part) > 1 else "" for part in parts)
        self.shows_nimble |= any(keywords)
        return Apply(str(name), args, self.at(name), keywords if any(keywords) else ())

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
            if item.type == "STRING":
                mend = "A model holds only numbers. Give a number in the data in its place."
                raise LacewingError(f"lacewing does not have text in a model, such as {item[:40]}", self.at(item), mend)
            return Number(float(item.removesuffix("L")), self.at(item))
        if item.data == "prefix":
            symbol = item.children[0]
            inner = self.climb(items, _PREFIX_PRECEDENCE[symbol], self.deeper(depth, symbol))
            return inner if symbol == "+" else Apply(str(symbol), (inner,), self.at(symbol))
        return getattr(self, item.data)(item, depth)

    def deeper(self, depth: int, token: Token) -> int:
        if depth >= limits.NESTING:
            raise _too_deep(self.at(token))
        return depth + 1


def of_functional(call: Apply) -> Name:
    """F(x[1]) and D(C[1], t) as elements of arrays that are called F(x) and D(C, t)."""
    first, *others = (arg for arg in call.args if isinstance(arg, Name))
    return Name(f"{call.name}({', '.join(arg.name for arg in (first, *others))})", first.indices, call.location)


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
