"""Building functions. A pure value is made once, in the outermost block that has its arguments."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from lacewing.compiler.ir import Block, KernelError, Memory, Node, Scalar, Type, bounds_of

_active: ContextVar[Builder | None] = ContextVar("builder", default=None)


@dataclass(frozen=True)
class Failure:
    """Why a function gave up. `explain` turns the numbers that were recorded into an exception."""

    explain: Callable[..., Exception]
    details: int
    fatal: bool  # else the point is only rejected


@dataclass
class Module:
    """Functions that are compiled together and share a workspace.

    Each takes the workspace and two pointers, and returns the sum of its `target` nodes.
    """

    functions: dict[str, Block] = field(default_factory=dict)
    memories: list[Memory] = field(default_factory=list)
    initial: dict[Memory, np.ndarray] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    # By function. If "seldom" called, only its long loops are worth vectorising. In "lanes", each short loop is to be
    # one vector operation.
    styles: dict[str, Literal["seldom", "lanes"]] = field(default_factory=dict)
    notes: dict[Any, Any] = field(default_factory=dict)  # what the code that builds its functions has in common
    is_compact: bool = False  # no loop is unrolled, which halves the time to compile many loops of unknown length
    _constants: dict[int, tuple[np.ndarray, Memory]] = field(default_factory=dict)

    @contextmanager
    def function(self, name: str) -> Iterator[Builder]:
        self.functions[name] = Block()
        # Constants fold as compiled code would compute them, with no warnings.
        with np.errstate(all="ignore"), Builder(self, self.functions[name]).activate() as builder:
            yield builder

    def constant(self, values: np.ndarray) -> Memory:
        """Read-only data, shared by all workspaces. The code does not depend on its values, but may on its range."""
        if id(values) not in self._constants:
            data = np.ascontiguousarray(values, np.float64 if values.dtype.kind == "f" else None).reshape(-1)
            bounds = (data.min().item(), data.max().item()) if data.size else None
            if data.dtype.kind != "f":
                data = data.astype(np.int32 if bounds and max(map(abs, bounds)) < 2**31 else np.int64, copy=False)
            elif bounds and np.isnan(bounds[0]):
                bounds = None
            memory = self.slot(data.dtype, data.size)
            memory.data, memory.bounds = data, bounds
            self._constants[id(values)] = values, memory  # holding the array keeps its id unique
        return self._constants[id(values)][1]

    def keep_only_used_constants(self) -> None:
        used = {node.attr for root in self.functions.values() for node in root.body if node.op == "global"}
        self.memories = [memory for memory in self.memories if memory.data is None or memory in used]
        self._constants.clear()

    def state(self, initial: np.ndarray) -> Memory:
        """Memory that lasts between calls, of which each workspace has its own copy."""
        memory = self.slot(initial.dtype, initial.size)
        self.initial[memory] = initial
        return memory

    def slot(self, dtype: np.dtype, size: int | None = None) -> Memory:
        """Memory that the caller binds to a workspace."""
        if dtype not in (np.float64, np.int64, np.int32):
            raise KernelError(f"arrays must hold float64, int64 or int32, not {dtype}")
        self.memories.append(Memory("float" if dtype == np.float64 else "int", size, narrow=dtype == np.int32))
        return self.memories[-1]


class Builder:
    """Appends nodes to the open blocks of one function.

    A control node joins its parent only when its body is complete, so whatever is appended to an outer block
    meanwhile lands before it. That is all there is to hoisting.
    """

    def __init__(self, module: Module, root: Block) -> None:
        self.module = module
        self.open = [root]
        self.checks_indices = True
        self.context = ""  # where the code being built comes from, for messages
        self._made: dict[Any, Node] = {}

    @contextmanager
    def activate(self) -> Iterator[Builder]:
        token = _active.set(self)
        try:
            yield self
        finally:
            _active.reset(token)

    @property
    def depth(self) -> int:
        return len(self.open) - 1

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        self.open.append(block)
        try:
            yield
        finally:
            self.open.pop()

    @contextmanager
    def at(self, depth: int) -> Iterator[None]:
        """Append to an enclosing block, ahead of the control node that is being built there."""
        whole, self.open = self.open, self.open[: depth + 1]
        try:
            yield
        finally:
            self.open = whole

    def new_block(self, owner: Node) -> Block:
        block = Block(self.open[-1], owner, self.depth + 1)
        owner.blocks += (block,)
        return block

    def is_visible(self, value: Scalar) -> bool:
        if not isinstance(value, Node):
            return True
        depth = value.block.depth
        return depth <= self.depth and self.open[depth] is value.block

    def append(self, node: Node, depth: int = -1) -> Node:
        """Add a node as it is. A loop index belongs to the loop's body, though the loop is listed in the parent."""
        if not all(map(self.is_visible, node.args)):
            raise KernelError("a value is used outside the loop or branch that made it")
        node.block = node.blocks[0] if node.op == "for" else self.open[depth]
        self.open[depth].body.append(node)
        return node

    def pure(self, op: str, args: tuple[Scalar, ...], type: Type, attr: Any = None, least_depth: int = 0) -> Node:
        key = (op, type, attr, args)
        node = self._made.get(key)
        if node is not None and self.is_visible(node):
            return node
        node = self._made[key] = Node(op, args, type, attr)
        inputs = [arg for arg in args if isinstance(arg, Node)]
        if all(arg.static is not None for arg in inputs):
            node.static = frozenset().union(*(arg.static or () for arg in inputs))
        depth = max([least_depth, *(arg.block.depth for arg in inputs)])
        return self.append(node, min(depth, self.depth))

    def pointer(self, memory: Memory) -> Node:
        """The address of one of the module's memories."""
        node = self.pure("global", (), "pointer", memory)
        node.memory = memory
        if memory.data is None:
            node.static = None
        return node

    def parameter(self, position: int, size: int | None, writable: bool = False) -> Node:
        node = self.pure("parameter", (), "pointer", position)
        if node.static is not None:
            node.static = None
            node.memory = Memory("float", size, frozen=None if writable else self.open[0])
        return node

    def allocate(self, element: Type, size: Scalar = 1, zeroed: bool = True) -> Node:
        node = Node("alloc", (size,), "pointer")
        node.memory = Memory(element, None if isinstance(size, Node) else max(size, 0), zeroed=zeroed)
        return self.append(node)

    def load(self, pointer: Node, index: Scalar = 0, type: Type | None = None) -> Node:
        memory = pointer.memory
        if not is_read_only(memory, self):
            return self.append(Node("load", (pointer, index), type or memory.element))
        reach = bounds_of(index)
        is_safe = reach is not None and memory.size is not None and reach[0] >= 0 and reach[1] < memory.size
        least_depth = self.depth if not is_safe else memory.frozen.depth if memory.frozen else 0
        node = self.pure("load", (pointer, index), memory.element, "pure", least_depth)
        node.bounds = memory.bounds
        return node

    def repeat(self, node: Node, args: Sequence[Scalar]) -> Node:
        """A load or a pure value once more, with other arguments."""
        if node.op == "load":
            return self.load(*args) if node.attr == "pure" else self.effect("load", *args, type=node.type)
        copy = self.pure(node.op, tuple(args), node.type or "float", node.attr)
        copy.bounds = node.bounds
        return copy

    def effect(self, op: str, *args: Scalar, attr: Any = None, type: Type | None = None) -> Node:
        return self.append(Node(op, args, type, attr))


@contextmanager
def ahead_of(module: Module, anchor: Node) -> Iterator[Builder]:
    """A builder for a finished function. Its nodes land just before the anchor, or before a control node around it."""
    cuts: list[tuple[Block, list[Node]]] = []
    node: Node | None = anchor
    while node is not None:
        block = node.block.parent if node.op == "for" else node.block
        assert block is not None
        position = block.body.index(node)
        cuts.insert(0, (block, block.body[position:]))
        block.body, node = block.body[:position], block.owner
    builder = Builder(module, cuts[0][0])
    builder.open = [block for block, _ in cuts]
    with builder.activate():
        yield builder
    for block, rest in cuts:
        block.body += rest


def is_read_only(memory: Memory, builder: Builder) -> bool:
    return memory.data is not None or memory.frozen in builder.open


def is_building() -> bool:
    return _active.get() is not None


def current() -> Builder:
    builder = _active.get()
    if builder is None:
        raise KernelError("no function is being built")
    return builder
