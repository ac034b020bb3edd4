"""A user's mean curve, such as `top * (1 - exp(-speed * age))`, as BUGS."""

from collections.abc import Mapping

import numpy as np

from lacewing.common.errors import LacewingError
from lacewing.models.priors import number
from lacewing.models.syntax import (
    Binary,
    Brackets,
    Literal,
    Node,
    Unary,
    column_name,
    parse,
    split_call,
    text_of,
)
from lacewing.models.transforms import columns_in

FUNCTIONS = ("abs", "cos", "exp", "ilogit", "log", "sin", "sqrt", "tanh")


def read_curve(text: str, time: str) -> tuple[str, list[str]]:
    """The curve at `time[j]`, and the names of its parameters, which become the elements of `theta`."""
    tree = parse(text)
    parameters = [name for name in dict.fromkeys(columns_in(tree)) if name not in (time, "pi")]
    nodes = {"pi": number(np.pi), time: "time[j]"} | {name: f"theta[{k}]" for k, name in enumerate(parameters, 1)}
    curve = _as_bugs(tree, nodes)
    if time not in columns_in(tree) or not parameters:
        mend = f'Choose "linear" or "free", or write a curve such as "a - b * exp(-c * {time})".'
        raise LacewingError(f"the mean {text_of(tree)} must depend on {time} and on parameters", mend=mend)
    return curve, parameters


def _as_bugs(node: Node, nodes: Mapping[str, str]) -> str:
    callee, args, named = split_call(node)
    if (name := column_name(node)) is not None:
        return nodes[name]
    if callee in FUNCTIONS and len(args) == 1 and not named:
        return f"{callee}({_as_bugs(args[0], nodes)})"
    match node:
        case Literal(value=float(value)) if np.isfinite(value):
            return number(value)
        case Brackets():
            return f"({_as_bugs(node.inner, nodes)})"
        case Unary():
            return f"(-{_as_bugs(node.right, nodes)})" if node.sign == "-" else _as_bugs(node.right, nodes)
        case Binary() if node.sign == "^":
            return f"pow({_as_bugs(node.left, nodes)}, {_as_bugs(node.right, nodes)})"
        case Binary() if node.sign in ("+", "-", "*", "/"):
            return f"{_as_bugs(node.left, nodes)} {node.sign} {_as_bugs(node.right, nodes)}"
    raise LacewingError(f"a curve cannot hold {text_of(node)}", mend=f"Use + - * / ^ and {', '.join(FUNCTIONS)}.")
