"""Reading formulas into the syntax trees of `formulae`, with R's spellings, and writing them back as text."""

import re
from typing import Any

from formulae import expr
from formulae.parser import ParseError, Parser
from formulae.token import Token

from lacewing.errors import LacewingError, Location, Source

Node = Any
MOST_TOKENS = 1_000  # with the depth, keeps the recursion over a tree within Python's limit
DEEPEST = 30

# The scanner of formulae knows neither 1e6, ^ nor ||, and never returns from an unclosed backquote.
_TOKEN = re.compile(
    r"""\s*(?: (?P<NUMBER>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)
    | (?P<IDENTIFIER>(?:[^\W\d]|\.)[\w.]*)
    | (?P<BQNAME>`[^`]*`) | (?P<STRING>"[^"]*"|'[^']*') | (?P<STAR_STAR>\*\*|\^) | (?P<PIPE>\|\|?)
    | (?P<EQUAL_EQUAL>==) | (?P<BANG_EQUAL>!=) | (?P<LESS_EQUAL><=) | (?P<GREATER_EQUAL>>=) | (?P<LESS><)
    | (?P<GREATER>>) | (?P<EQUAL>=) | (?P<PLUS>\+) | (?P<MINUS>-) | (?P<STAR>\*) | (?P<SLASH>/) | (?P<COLON>:)
    | (?P<TILDE>~) | (?P<COMMA>,) | (?P<LEFT_PAREN>\() | (?P<RIGHT_PAREN>\)) | (?P<EOF>\Z) | (?P<OTHER>.) )""",
    re.VERBOSE,
)


class _Parser(Parser):
    def multiple_interaction(self) -> Node:
        """As in R, -x^2 is -(x^2), and powers group from the right."""
        if self.match(["PLUS", "MINUS"]):
            return expr.Unary(self.previous(), self.multiple_interaction())
        base = self.call()
        return expr.Binary(base, self.previous(), self.multiple_interaction()) if self.match("STAR_STAR") else base


def parse(text: str) -> Node:
    if not isinstance(text, str):
        raise LacewingError(f"a formula is text, not {type(text).__name__}")
    source, tokens, columns, depth = Source("the formula", text.replace("\n", " ")), [], [], 0
    signs = 0
    for match in _TOKEN.finditer(text):
        kind = str(match.lastgroup)
        lexeme = match[kind]
        tokens.append(Token(kind, lexeme, float(lexeme) if kind == "NUMBER" else lexeme[1:-1]))
        columns.append(match.start(kind) + 1)
        signs = signs + 1 if kind in ("PLUS", "MINUS") else 0
        depth += (kind == "LEFT_PAREN") - (kind == "RIGHT_PAREN")
        if max(depth, signs) > DEEPEST or len(tokens) > MOST_TOKENS:
            raise LacewingError("the formula is too long, or too deeply nested")
    parser = _Parser(tokens)
    try:
        tree = parser.parse()
        if parser.at_end():
            return tree
    except ParseError:
        pass
    cause = "it ends too early" if parser.at_end() else f"{parser.peek().lexeme} is not expected here"
    mend = "Write a formula such as y ~ x + (1|group), with `backquotes` around a name that has spaces or signs."
    raise LacewingError(cause, Location(source, 1, columns[parser.current]), mend)


def column_node(name: str) -> Node:
    return expr.QuotedName(Token("BQNAME", f"`{name}`", name))


def column_name(node: Node) -> str | None:
    if isinstance(node, expr.QuotedName):
        return str(node.expression.literal)
    return str(node.name.lexeme) if isinstance(node, expr.Variable) else None


def split_call(node: Node) -> tuple[str | None, list[Node], dict[str, Node]]:
    """The name, arguments and named arguments of a call. The name is None for any other node."""
    if not isinstance(node, expr.Call):
        return None, [], {}
    named = {text_of(arg.name): arg.value for arg in node.args if isinstance(arg, expr.Assign)}
    return text_of(node.callee), [arg for arg in node.args if not isinstance(arg, expr.Assign)], named


def text_of(node: Node) -> str:
    match node:
        case expr.Binary():
            sign = {"STAR_STAR": "^", "COLON": ":"}.get(node.operator.kind, f" {node.operator.lexeme} ")
            return f"{text_of(node.left)}{sign}{text_of(node.right)}"
        case expr.Unary():
            return f"{node.operator.lexeme}{text_of(node.right)}"
        case expr.Grouping():
            return f"({text_of(node.expression)})"
        case expr.Call():
            return f"{text_of(node.callee)}({', '.join(map(text_of, node.args))})"
        case expr.Assign():
            return f"{text_of(node.name)}={text_of(node.value)}"
        case expr.Literal():
            return str(node.lexeme or f"{node.value:.15g}")
    return str(column_name(node))
