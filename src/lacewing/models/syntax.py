"""Reading formulas into syntax trees, and writing them back as text."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lark import Token, v_args
from lark.exceptions import UnexpectedCharacters, UnexpectedToken
from lark.visitors import Transformer_NonRecursive

from lacewing.common.errors import LacewingError, Location, Source
from lacewing.languages.parsing import END, load_parser

Node = Any
MOST_TOKENS = 1_000  # with the depth, keeps the recursion over a tree within Python's limit
DEEPEST = 30


@dataclass
class Name:
    text: str
    is_quoted: bool = True


@dataclass
class Literal:
    value: float | str
    text: str


@dataclass
class Brackets:
    inner: Node


@dataclass
class Unary:
    sign: str
    right: Node


@dataclass
class Binary:
    left: Node
    sign: str
    right: Node


@dataclass
class Call:
    callee: str
    args: tuple[Node, ...]


@dataclass
class Line(Call):
    """The straight part of the smooth s(x), which is x less its mean."""


@v_args(inline=True)
class _TreeBuilder(Transformer_NonRecursive):
    def name(self, token: Token) -> Name:
        return Name(token.strip("`"), token.type == "QUOTED_NAME")

    def number(self, token: Token) -> Literal:
        return Literal(float(token), f"{float(token):.15g}")

    def string(self, token: Token) -> Literal:
        return Literal(token[1:-1], str(token))

    def brackets(self, inner: Node) -> Brackets:
        return Brackets(inner)

    def unary(self, sign: Token, right: Node) -> Unary:
        return Unary(str(sign), right)

    def binary(self, left: Node, sign: Token, right: Node) -> Binary:
        return Binary(left, sign.replace("**", "^"), right)

    def assignment(self, name: Name, value: Node) -> Binary:
        return Binary(name, "=", value)

    def call(self, callee: Name, *args: Node) -> Call:
        return Call(callee.text, args)


def parse(text: str) -> Node:
    if not isinstance(text, str):
        raise LacewingError(f"a formula is text, not {type(text).__name__}")
    state, depth, signs = load_parser(Path(__file__).with_name("formula.lark")).parse_interactive(text), 0, 0
    try:
        for count, token in enumerate(state.iter_parse(), 1):
            signs = signs + 1 if token.type == "SIGN" else 0
            depth += (token == "(") - (token == ")")
            if max(depth, signs) > DEEPEST or count >= MOST_TOKENS:
                raise LacewingError("the formula is too long, or too deeply nested")
        return _TreeBuilder().transform(state.feed_eof())
    except UnexpectedCharacters as error:
        found, position = error.char, error.pos_in_stream or 0
    except UnexpectedToken as error:
        found, position = ("", len(text)) if error.token.type == END else (error.token, error.token.start_pos or 0)
    cause = f"{found} is not expected here" if found else "it ends too early"
    mend = "Write a formula such as y ~ x + (1|group), with `backquotes` around a name that has spaces or signs."
    raise LacewingError(cause, Location(Source("the formula", text.replace("\n", " ")), 1, position + 1), mend)


def parse_terms(text: str) -> Node:
    """A right-hand side, with or without its ~."""
    return parse(text.strip().removeprefix("~") if isinstance(text, str) else text)


def column_name(node: Node) -> str | None:
    return node.text if isinstance(node, Name) else None


def is_binary(node: Node, *signs: str) -> bool:
    return isinstance(node, Binary) and node.sign in signs


def split_call(node: Node) -> tuple[str | None, list[Node], dict[str, Node]]:
    """The name, arguments and named arguments of a call. The name is None for any other node."""
    if not isinstance(node, Call):
        return None, [], {}
    named = {arg.left.text: arg.right for arg in node.args if is_binary(arg, "=")}
    return node.callee, [arg for arg in node.args if not is_binary(arg, "=")], named


def listed(node: Node) -> list[Node]:
    """The items of c(a, b), or the one node."""
    callee, args, _ = split_call(node)
    return args if callee == "c" else [node]


def constant(node: Node) -> float | None:
    """The value of a number, which may have a sign."""
    if isinstance(node, Unary) and (value := constant(node.right)) is not None:
        return -value if node.sign == "-" else value
    return node.value if isinstance(node, Literal) and not isinstance(node.value, str) else None


def text_of(node: Node) -> str:
    match node:
        case Binary(left, sign, right):
            return (sign if sign in ("^", ":", "=") else f" {sign} ").join([text_of(left), text_of(right)])
        case Unary(sign, right):
            return sign + text_of(right)
        case Brackets(inner):
            return f"({text_of(inner)})"
        case Call(callee, args):
            return f"{callee}({', '.join(map(text_of, args))})"
    return str(node.text)
