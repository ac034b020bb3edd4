"""Turning the body of a sum over rows into straight-line code, which vectorises.

Both sides of each branch are computed, and a selection keeps one. Small local arrays become plain values.
"""

import math
from collections.abc import Sequence

from lacewing.compiler.algebra import apply, convert
from lacewing.compiler.builder import Builder, Module, ahead_of
from lacewing.compiler.intrinsics import maximum, minimum, select
from lacewing.compiler.ir import Block, Node, Scalar
from lacewing.compiler.merging import only_adds
from lacewing.compiler.operations import OPERATIONS
from lacewing.compiler.verifier import verified

FEWEST_ITERATIONS = 16
LARGEST_ARRAY = 8


@verified
def straighten_sums(module: Module, root: Block) -> None:
    for loop in [node for node in root.walk() if _is_worth_it(node)]:
        body = loop.blocks[0]
        nodes, body.body = body.body, []
        with ahead_of(module, loop) as builder, builder.inside(body):
            _Straightener(builder).run(nodes, True)


def _is_worth_it(loop: Node) -> bool:
    if loop.op != "for" or loop.static is None or loop.args[1] < FEWEST_ITERATIONS:
        return False
    inside = list(loop.blocks[0].walk())
    return all(map(_can_always_run, inside)) and any(n.op in ("if", "alloc") for n in inside) and only_adds(loop)


def _can_always_run(node: Node) -> bool:
    if node.op == "alloc":
        return 0 < (node.memory.size or 0) <= LARGEST_ARRAY
    if node.op == "load":
        return bool(node.args[0].memory.size)
    return node.op in OPERATIONS or node.op in ("table", "if", "target", "store", "accumulate")


class _Straightener:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.copies: dict[Node, Scalar] = {}
        self.contents: dict[Node, list[Scalar]] = {}

    def run(self, nodes: Sequence[Node], is_reached: Scalar) -> None:
        for node in nodes:
            args = [self.copies.get(arg, arg) if isinstance(arg, Node) else arg for arg in node.args]
            if node.op == "if":
                for block, holds in zip(node.blocks, (args[0], apply("not", args[0])), strict=True):
                    self.run(block.body, apply("and", is_reached, holds))
            elif node.op == "target":
                self.builder.effect("target", select(is_reached, args[0], 0.0))
            elif node.op == "alloc":
                blank = convert(math.nan if node.memory.poisoned else 0, node.memory.element)
                self.contents[node] = [blank] * (node.memory.size or 0)
            elif node.op in ("store", "accumulate"):
                self.write(node.op, is_reached, *args)
            elif node.op == "load":
                self.copies[node] = self.read(node, is_reached, *args)
            else:
                self.copies[node] = self.builder.repeat(node, args)

    def write(self, op: str, is_reached: Scalar, pointer: Node, index: Scalar, value: Scalar) -> None:
        self.contents[pointer] = [
            select(is_written, value if op == "store" else old + value, old) if is_written is not False else old
            for k, old in enumerate(self.contents[pointer])
            for is_written in [apply("and", is_reached, apply("eq", index, k))]
        ]

    def read(self, load: Node, is_reached: Scalar, pointer: Node, index: Scalar) -> Scalar:
        if pointer in self.contents:
            value, *rest = self.contents[pointer]
            for k, other in enumerate(rest, 1):
                value = select(apply("eq", index, k), other, value)
            return value
        if is_reached is not True:  # the branch may be all that kept the index in range
            index = minimum(maximum(index, 0), (pointer.memory.size or 0) - 1)
        return self.builder.repeat(load, (pointer, index))
