"""Which values and memories carry derivatives: those that depend on the input and affect the result."""

from collections import defaultdict
from collections.abc import Iterable

from lacewing.compiler.ir import Block, Memory, Node

# Their results are constant almost everywhere, or come from outside the differentiated code.
_FLAT = ("floor", "ceil", "trunc", "round", "int_to_float", "from_bits", "call", "table")

Item = Node | Memory


def differentiable_inputs(node: Node) -> list[Node]:
    if node.type != "float" or node.op in _FLAT or node.op == "load":
        return []
    args = node.args[1::2] if node.op == "with_partials" else node.args
    return [arg for arg in args if isinstance(arg, Node) and arg.type == "float"]


def find_active(root: Block, source: Memory) -> set[Item]:
    """Memory is judged as a whole, regardless of order, which errs on the side of activity."""
    onward: dict[Item, list[Item]] = defaultdict(list)
    back: dict[Item, list[Item]] = defaultdict(list)
    results: list[Item] = []

    def connect(start: object, end: Item) -> None:
        if isinstance(start, Node | Memory):
            onward[start].append(end)
            back[end].append(start)

    def survey(block: Block) -> None:
        for node in block.body:
            if node.op == "load" and node.type == "float":
                connect(node.args[0].memory, node)
            elif node.op in ("store", "accumulate") and node.args[0].memory.element == "float":
                connect(node.args[2], node.args[0].memory)
            elif node.op == "target" and isinstance(node.args[0], Node):
                results.append(node.args[0])
            elif node.op == "backward":
                for pointer in node.args:
                    connect(pointer.memory, node)
                    connect(node, pointer.memory)
                continue
            for arg in differentiable_inputs(node):
                connect(arg, node)
            for inner in node.blocks:
                survey(inner)

    survey(root)
    return _reach([source], onward) & _reach(results, back)


def _reach(starts: Iterable[Item], edges: dict[Item, list[Item]]) -> set[Item]:
    reached: set[Item] = set()
    pending = list(starts)
    while pending:
        item = pending.pop()
        if item not in reached:
            reached.add(item)
            pending += edges.get(item, ())
    return reached
