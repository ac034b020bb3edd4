"""Copying a finished function into another module, for a pass that adds code of its own after some nodes."""

from dataclasses import replace

from lacewing.compiler.builder import Module, current
from lacewing.compiler.ir import Block, Node, Scalar


def module_beside(module: Module) -> Module:
    """An empty module with the same memories and failures, into which the other's functions can be copied."""
    return Module(memories=list(module.memories), initial=dict(module.initial), failures=list(module.failures))


class Copier:
    """Appends the forward sweep to the function being built. The original has been through `tabulate`."""

    def __init__(self) -> None:
        self.copies: dict[Node, Node] = {}

    def copy_of(self, value: Scalar) -> Scalar:
        return self.copies[value] if isinstance(value, Node) else value

    def block(self, block: Block) -> None:
        for node in block.body:
            if node.op != "backward":
                self.node(node)

    def node(self, node: Node) -> None:
        builder = current()
        attr = replace(node.attr) if node.op in ("for", "while") else node.attr
        copy = self.copies[node] = Node(node.op, tuple(map(self.copy_of, node.args)), node.type, attr)
        copy.bounds = node.bounds
        if hasattr(node, "memory"):
            copy.memory = node.memory
        for inner in node.blocks:
            copy.block = builder.new_block(copy)
            with builder.inside(copy.block):
                self.block(inner)
        builder.append(copy)
