"""Merging the iterations of a loop that read the same data into one, with a weight.

It applies to a loop that only adds to the target. All that an iteration knows of its index comes through values that
follow from the data, so iterations in which those agree add the same amount.
"""

import numpy as np

from lacewing.compiler import static
from lacewing.compiler.builder import Builder, Module
from lacewing.compiler.ir import WRITES, Block, Node, Scalar
from lacewing.compiler.passes import remove_dead_code
from lacewing.compiler.verifier import verified

FEWEST_ITERATIONS = 16
MOST_CELLS = 30_000_000
SAMPLED_ITERATIONS = 2_000


@verified
def merge_repeated_iterations(module: Module, root: Block) -> None:
    """Call this on a finished function, before it is differentiated."""
    remove_dead_code(root, keep_derivatives=True)
    for loop in list(root.walk()):
        if loop.op == "for" and loop.static is not None and loop.args[1] >= FEWEST_ITERATIONS and only_adds(loop):
            _merge(module, root, loop)
            remove_dead_code(root, keep_derivatives=True)


def only_adds(loop: Node) -> bool:
    inside = list(loop.blocks[0].walk())
    local = {node for node in inside if node.op == "alloc"}
    if any(node.op == "call" or (node.op in WRITES and node.args[0] not in local) for node in inside):
        return False
    return any(node.op == "target" for node in inside)


def _inputs(loop: Node) -> list[Node]:
    """The values from the data that vary with the loop and are used by code that is not itself data."""
    users = (node for node in loop.blocks[0].walk() if node.static is None)
    arguments = (arg for node in users for arg in node.args if isinstance(arg, Node))
    return list(dict.fromkeys(arg for arg in arguments if arg.static is not None and loop in arg.static))


def _merge(module: Module, root: Block, loop: Node) -> None:
    inputs, count = _inputs(loop), loop.args[1]
    if loop in inputs or any(node.op == "table" for node in loop.blocks[0].walk()):
        return
    if not all(map(static.is_affordable, inputs)):
        return
    if sum(np.prod([inner.args[1] for inner in node.static or ()]) for node in inputs) > MOST_CELLS:
        return
    values = {node: static.evaluate(node) for node in inputs}
    axes = {node: static.loops_of(node).index(loop) for node in inputs}
    columns = [np.moveaxis(values[node], axes[node], 0).reshape(count, -1) for node in inputs]
    distinct = distinct_rows(columns, count)
    if distinct is None or 2 * len(distinct[0]) > count:
        return
    kept, weights = distinct[0], np.bincount(distinct[1])
    order = np.argsort(kept)  # runs of one group stay together
    kept, weights = kept[order], weights[order]
    loop.args, loop.bounds = (0, len(kept)), (0, len(kept) - 1)
    rest, root.body = root.body, []
    builder = Builder(module, root)
    for node in inputs:
        table = builder.pointer(module.constant(values[node].take(kept, axes[node])))
        _read_from_table(node, table)
    weight = Node("table", (builder.pointer(module.constant(weights.astype(float))), loop), "float")
    root.body += rest
    weight.block, weight.static, weight.bounds = loop.blocks[0], loop.static, (1.0, float(weights.max()))
    loop.blocks[0].body.insert(0, weight)
    for target in [node for node in loop.blocks[0].walk() if node.op == "target"]:
        weigh_target(target, weight)


def distinct_rows(columns: list[np.ndarray], count: int) -> tuple[np.ndarray, np.ndarray] | None:
    """The first row of each kind, and the kind of each row, unless hardly any are alike."""
    if any(_is_mostly_distinct(column) for column in columns):
        return None
    rows = np.ascontiguousarray(np.column_stack([np.zeros(count), *columns]))
    return np.unique(rows.view(f"V{rows.shape[1] * 8}").ravel(), return_index=True, return_inverse=True)[1:]


def weigh_target(target: Node, weight: Scalar) -> None:
    target.args = (_insert_before(target, Node("mul", (weight, *target.args), "float")),)


def _is_mostly_distinct(column: np.ndarray) -> bool:
    """A cheap look that spares sorting a million rows of measurements."""
    sample = column[:: max(1, len(column) // SAMPLED_ITERATIONS), 0]
    return len(sample) >= SAMPLED_ITERATIONS and len(np.unique(sample)) > 0.999 * len(sample)


def _read_from_table(node: Node, table: Node) -> None:
    arguments = (table, *static.loops_of(node))
    if node.type == "bool":
        flag = _insert_before(node, Node("table", arguments, "int"))
        flag.static = node.static
        node.op, node.args, node.attr = "lt", (0, flag), None
    else:
        node.op, node.args, node.attr = "table", arguments, None


def _insert_before(anchor: Node, node: Node) -> Node:
    node.block = anchor.block
    anchor.block.body.insert(anchor.block.body.index(anchor), node)
    return node
