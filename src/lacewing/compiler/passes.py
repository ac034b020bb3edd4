"""Passes over a finished function: dropping dead code, and computing ahead what depends on data alone."""

from collections import defaultdict

import numpy as np

from lacewing.compiler import static
from lacewing.compiler.builder import Builder, Module
from lacewing.compiler.ir import WRITES, Block, Node, bounds_of
from lacewing.compiler.operations import ELEMENTARY, OPERATIONS
from lacewing.compiler.verifier import verified

COST_OF_EXP, COST_OF_CALL, GUESSED_ITERATIONS = 25, 200, 10


@verified
def remove_dead_code(root: Block, keep_derivatives: bool) -> None:
    """Drop what no result depends on: values, local memory that is never read, and loops left with nothing to do."""
    writers: dict[Node, list[Node]] = defaultdict(list)
    pending: list[Node] = []

    def survey(block: Block) -> None:
        for node in block.body:
            if node.op == "backward" and not keep_derivatives:
                continue
            if node.op in WRITES and node.args[0].op == "alloc":
                writers[node.args[0]].append(node)
            elif node.op in (*WRITES, "target", "fail", "call", "swap", "choose_share", "set_rounding"):
                pending.append(node)
            for inner in node.blocks:
                survey(inner)

    survey(root)
    live: set[Node] = set()
    while pending:
        node = pending.pop()
        if node in live:
            continue
        live.add(node)
        if node.op == "with_logs" or (node.op == "with_partials" and not keep_derivatives):
            node.args = node.args[:1]
        pending += [arg for arg in node.args if isinstance(arg, Node)]
        pending += writers.get(node, ())
        home = node.block.parent if node.op == "for" else node.block
        if home is not None and home.owner is not None:
            pending.append(home.owner)

    def sweep(block: Block) -> None:
        block.body = [node for node in block.body if node in live]
        for node in block.body:
            for inner in node.blocks:
                sweep(inner)

    sweep(root)


@verified
def tabulate(module: Module, root: Block) -> None:
    """Replace costly work on constant data by a table of its results, with a row for each iteration."""
    nodes = list(root.walk())
    costly: set[Node] = set()
    for node in nodes:
        if node.static is not None and node.op != "for":
            is_costly = node.op == "external" or (node.op in OPERATIONS and OPERATIONS[node.op].costly)
            if is_costly or any(isinstance(arg, Node) and arg in costly for arg in node.args):
                costly.add(node)
    used = {arg for node in nodes if node not in costly for arg in node.args if isinstance(arg, Node)}
    chosen = [node for node in nodes if node in costly and node in used and node.type != "bool"]
    tables = [(node, np.array(static.evaluate(node))) for node in chosen if static.is_affordable(node)]
    rest, root.body = root.body, []
    builder = Builder(module, root)
    for node, values in tables:
        pointer = builder.pointer(module.constant(values))
        node.op, node.args, node.attr = "table", (pointer, *static.loops_of(node)), None
        node.bounds = pointer.memory.bounds
    root.body += rest


def estimate_cost(block: Block) -> float:
    """Roughly the arithmetic operations in one run of a block. Unlike a clock, it is the same on every run."""
    cost = 0.0
    for node in block.body:
        inner = sum(map(estimate_cost, node.blocks))
        if node.op in ("for", "while"):
            least, most = (bounds_of(node.args[1]) if node.op == "for" else None) or (0, GUESSED_ITERATIONS)
            inner *= min(max(least, GUESSED_ITERATIONS), most)
        cost += inner + (
            COST_OF_CALL if node.op in ("call", "external") else COST_OF_EXP if node.op in ELEMENTARY else 1
        )
    return cost
