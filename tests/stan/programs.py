"""Short ways to check a Stan program and to read its tree."""

import pytest

from lacewing.common.errors import LacewingError, Source
from lacewing.languages.stan import syntax
from lacewing.languages.stan.checker import check
from lacewing.languages.stan.parser import parse

DATA = """data {
  int n; real x; vector[n] v; row_vector[n] r; matrix[n, n] m; array[n] int ns; array[n] real xs;
  array[n] vector[n] vs; array[n, n] matrix[n, n] ms; tuple(int, vector[n]) t;
}
"""


def checked(text):
    return check(parse(Source("model.stan", text)))


def refusal(text):
    with pytest.raises(LacewingError) as caught:
        checked(text)
    return caught.value


def expression(text, functions=""):
    """The checked form of an expression over the variables of DATA."""
    program = checked(f"functions {{ {functions} }} {DATA} transformed data {{ print({text}); }}")
    return program.transformed_data[0].arguments[0]


def shown(node):
    """An expression as text, with all its brackets and promotions."""
    match node:
        case None:
            return ""
        case syntax.Literal():
            return repr(node.value)
        case syntax.Variable() | syntax.FunctionReference():
            return node.name
        case syntax.Promotion():
            return f"real({shown(node.operand)})"
        case syntax.Unary():
            return f"({node.operator}{shown(node.operand)})"
        case syntax.Binary():
            return f"({shown(node.left)} {node.operator} {shown(node.right)})"
        case syntax.Conditional():
            return f"({shown(node.condition)} ? {shown(node.then)} : {shown(node.otherwise)})"
        case syntax.Call():
            return f"{node.name}({', '.join(map(shown, node.arguments))})"
        case syntax.Index():
            return f"{shown(node.base)}[{', '.join(map(shown, node.indexes))}]"
        case syntax.Slice():
            return f"{shown(node.lower)}:{shown(node.upper)}"
        case syntax.Member():
            return f"{shown(node.base)}.{node.position}"
    return f"<{', '.join(map(shown, node.items))}>"
