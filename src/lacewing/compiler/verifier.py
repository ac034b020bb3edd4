"""The rules of well-formed IR, so that a broken pass is caught at the node that it damaged.

They are checked around every pass where the environment variable LACEWING_VERIFY_IR is set, and never otherwise.
"""

import functools
import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ParamSpec

from lacewing.compiler.builder import Builder
from lacewing.compiler.ir import WRITES, Block, Memory, Node, type_of
from lacewing.compiler.operations import OPERATIONS, Operation
from lacewing.compiler.printer import format_function, type_name

Arguments = ParamSpec("Arguments")


class InvalidIR(Exception):
    """A fault in the compiler, never in a user's model."""


def _pure_signature(operation: Operation) -> str:
    takes = "int|float" if operation.takes == "number" else operation.takes
    second = r" \1" if "{1}" in f"{operation.on_floats}{operation.on_ints}" else ""
    return f"({takes}){second} -> " + (operation.gives or r"\1")


# Regular expressions for the types of the arguments and the result, and then {} for each block.
# Memory of pointers is a frame of the tape, whose slots hold values of any type.
SIGNATURES = {op: _pure_signature(operation) for op, operation in OPERATIONS.items()} | {
    "select": r"bool (int|float|bool) \1 -> \1",
    "with_partials": r"float( float float)* -> float",
    "with_logs": r"float( float float)? -> float",
    "external": r"(float )+-> float",
    "global": r"-> (int|float)\*",
    "parameter": r"-> float\*",
    "generator": r"-> pointer",
    "alloc": r"(int )+-> \w+\*",
    "address": r"\w+\* int -> pointer",
    "adjoint": r"float\* -> float\*",
    "is_set": r"pointer\*? -> bool",
    "load": r"(\w+)\* int -> \1|pointer\* int -> \S+",
    "store": r"(\w+)\* int \1 -> void|pointer\* int \S+ -> void",
    "table": r"(\w+)\*( int)* -> \1",
    "save": r"(\w+)\* \1( int)* -> void|pointer\* \w+\*( int)* -> void",
    "accumulate": r"(int|float)\* int \1 -> void",
    "swap": r"int\* int int -> int",
    "for": r"int int -> int \{\}",
    "while": r"bool\* -> void \{\}",
    "if": r"bool -> void \{\} \{\}",
    "backward": r"(\w+\* )*-> void \{\}",
    "target": r"float -> void",
    "fail": r"(float )*-> void",
    "call": r"((int|float|pointer) )*-> (int|float|void)",
    "choose_share": r"int -> void",
    "share_start": r"-> int",
    "set_rounding": r"int -> void",
}


@dataclass
class _Scope:
    """What is known at a place in a block."""

    block: Block
    values: set[Node] = field(default_factory=set)
    settled: set[Memory] = field(default_factory=set)  # read by pure loads, which a later write would outdate
    in_backward: bool = False


def _inputs(node: Node) -> list[Node]:
    return [arg for arg in node.args if isinstance(arg, Node)]


def _fits_signature(node: Node, scope: _Scope) -> bool:
    types = [type_name(arg) if isinstance(arg, Node) else type_of(arg) for arg in node.args]
    signature = " ".join([*types, "->", type_name(node), *["{}"] * len(node.blocks)])
    return re.fullmatch(SIGNATURES[node.op], signature) is not None


def _knows_its_place(node: Node, scope: _Scope) -> bool:
    block = scope.block
    owns = all((inner.owner, inner.parent, inner.depth) == (node, block, block.depth + 1) for inner in node.blocks)
    return owns and node.block is (node.blocks[0] if node.op == "for" else block)


def _may_write(node: Node, scope: _Scope) -> bool:
    pointer = node.args[0]
    is_input = pointer.op == "parameter" and pointer.memory.frozen is not None
    return pointer.memory.data is None and not is_input and pointer.memory not in scope.settled


def _may_read_early(node: Node, scope: _Scope) -> bool:
    memory = node.args[0].memory
    return node.attr != "pure" or memory.data is not None or memory.frozen is not None


def _has_a_row_per_iteration(node: Node, scope: _Scope) -> bool:
    pointer, *loops = node.args
    is_counted = all(loop.op == "for" and loop.static is not None for loop in loops)
    return is_counted and pointer.memory.size == math.prod(loop.args[1] for loop in loops)


def _is_truly_static(node: Node, scope: _Scope) -> bool:
    return node.static is None or all(arg.static is not None and arg.static <= node.static for arg in _inputs(node))


# What is wrong, the operations that it concerns (all, where none is named), and the test that they must pass.
RULES: list[tuple[str, tuple[str, ...], Callable[[Node, _Scope], bool]]] = [
    ("is no known operation", (), lambda node, scope: node.op in SIGNATURES),
    ("is listed twice", (), lambda node, scope: node not in scope.values),
    ("uses a value that is not defined here", (), lambda node, scope: scope.values.issuperset(_inputs(node))),
    ("has the wrong number or types of arguments, result or blocks", (), _fits_signature),
    ("is not linked to its blocks", (), _knows_its_place),
    ("is marked as following from the data, unlike its arguments", (), _is_truly_static),
    ("writes to read-only memory", (*WRITES, "swap"), _may_write),
    ("is pure, but its memory can change", ("load",), _may_read_early),
    ("has not one row for each iteration", ("table",), _has_a_row_per_iteration),
    ("is outside a backward block", ("adjoint",), lambda node, scope: scope.in_backward),
]


def verify(root: Block, when: str = "here") -> None:
    def visit(scope: _Scope) -> None:
        for node in scope.block.body:
            for fault, ops, holds in RULES:
                if (not ops or node.op in ops) and not holds(node, scope):
                    raise InvalidIR(f"{when}, `{node.op}` {fault}:\n{format_function(root, node)}")
            scope.values.add(node)
            for inner in node.blocks:
                visit(_Scope(inner, scope.values, set(scope.settled), scope.in_backward or node.op == "backward"))
                scope.values.difference_update(inner.body)
            if node.op == "for":  # an index is seen only inside its loop
                scope.values.remove(node)
            elif node.op == "load" and node.attr == "pure":
                scope.settled.add(node.args[0].memory)

    visit(_Scope(root))


def verified(run: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Mark a pass, one of whose arguments is a function's root block or its builder."""

    @functools.wraps(run)
    def checked(*args: Arguments.args, **named: Arguments.kwargs) -> None:
        if not os.environ.get("LACEWING_VERIFY_IR"):
            return run(*args, **named)
        root = next(a.open[0] if isinstance(a, Builder) else a for a in args if isinstance(a, Block | Builder))
        verify(root, f"before {run.__name__}")
        run(*args, **named)
        verify(root, f"after {run.__name__}")

    return checked
