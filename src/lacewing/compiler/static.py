"""Values that follow from constant data alone, computed with NumPy over all iterations at once."""

import math
from collections.abc import Mapping

import numpy as np

from lacewing.compiler.ir import Node, Scalar
from lacewing.compiler.operations import IDENTITIES, OPERATIONS

MOST_ITERATIONS = 20_000_000


def loops_of(node: Node) -> list[Node]:
    """The loops that a static value varies with, outermost first."""
    return sorted(node.static or (), key=lambda loop: loop.block.depth)


def is_affordable(node: Node) -> bool:
    return node.static is not None and 0 < math.prod(loop.args[1] for loop in node.static) <= MOST_ITERATIONS


def narrowed(length: Scalar) -> Scalar:
    """An integer that follows from the data, as a number if it never varies, and else with its exact bounds."""
    if not isinstance(length, Node) or not is_affordable(length):
        return length
    values = evaluate(length)
    least, greatest = int(values.min()), int(values.max())
    if least == greatest:
        return least
    length.bounds = least, greatest
    return length


def spread(node: Node, loops: list[Node], fixed: Mapping[Node, int] | None = None) -> np.ndarray:
    """The values of a static node, with an axis for each of the given loops, which it need not all vary with."""
    lengths = [loop.args[1] if loop in (node.static or ()) else 1 for loop in loops]
    return np.broadcast_to(evaluate(node, fixed).reshape(lengths), [loop.args[1] for loop in loops])


def evaluate(node: Node, fixed: Mapping[Node, int] | None = None) -> np.ndarray:
    """The values of a static node, with an axis for each of its loops whose index is not `fixed`."""
    known = {loop: np.asarray(index) for loop, index in (fixed or {}).items()}
    loops = [loop for loop in loops_of(node) if loop not in known]

    def values(value: Scalar) -> np.ndarray:
        if not isinstance(value, Node):
            return np.asarray(value)
        if value not in known:
            known[value] = compute(value)
        return known[value]

    def compute(value: Node) -> np.ndarray:
        if value.op == "for":
            start, count = value.args
            return np.arange(start, start + count).reshape([-1 if loop is value else 1 for loop in loops])
        if value.op == "load":
            # An index out of range belongs to an iteration that skips the load, or fails before it.
            loaded = value.args[0].memory.data.take(values(value.args[1]), mode="clip")
            return loaded.astype({"float": np.float64, "int": np.int64}[value.type or ""], copy=False)
        if value.op == "table":
            shape = [loop.args[1] if loop in value.args[1:] else 1 for loop in loops]
            return value.args[0].memory.data.reshape(shape)
        if value.op in IDENTITIES:
            return values(value.args[0])
        function = value.attr.compute if value.op == "external" else OPERATIONS[value.op].compute
        return np.asarray(function(*map(values, value.args)))

    with np.errstate(all="ignore"):
        result = np.broadcast_to(values(node), [loop.args[1] for loop in loops])
    known.clear()  # the closures above form a cycle, which would keep the arrays until a collection
    return result
