"""The IR as text, for people and tests to read. Values are numbered in order, so equal functions print alike."""

from collections.abc import Iterator

from lacewing.compiler.ir import Block, LoopFacts, Node, Scalar

_MEMORY_FLAGS = ("narrow", "frozen", "written_once", "zeroed", "poisoned", "kept")


def format_function(root: Block, marked: Node | None = None) -> str:
    """A line for each node, with its blocks indented beneath it. An arrow points at the `marked` one."""
    numbers: dict[Node, int] = {}

    def name(value: Scalar) -> str:
        return f"%{numbers.setdefault(value, len(numbers))}" if isinstance(value, Node) else str(value)

    def lines(block: Block, indent: str) -> Iterator[str]:
        for node in block.body:
            result = f"{name(node)}: {type_name(node)} = " if node.type else ""
            facts = ", ".join(_facts(node))
            words = [node.op, ", ".join(map(name, node.args)), facts and f"[{facts}]", "<--" * (node is marked)]
            yield indent + result + " ".join(filter(None, words))
            for position, inner in enumerate(node.blocks):
                if position and inner.body:
                    yield indent + "else"
                yield from lines(inner, indent + "  ")

    return "\n".join(lines(root, ""))


def type_name(node: Node) -> str:
    """A pointer to known memory is named after its elements, as in `float*`."""
    return f"{node.memory.element}*" if hasattr(node, "memory") else node.type or "void"


def _facts(node: Node) -> Iterator[str]:
    if isinstance(node.attr, LoopFacts):
        yield from (flag for flag in ("independent", "keeps_memory") if getattr(node.attr, flag))
        if node.attr.shares:
            yield f"shares {node.attr.shares}"
    elif node.op == "global":
        yield "state" if node.memory.data is None else "constant"
    elif node.attr is not None:
        yield str(node.attr)
    if node.op in ("global", "parameter") and node.memory.size is not None:
        yield f"size {node.memory.size}"
    if node.op in ("global", "parameter", "alloc"):
        yield from (flag for flag in _MEMORY_FLAGS if getattr(node.memory, flag))
