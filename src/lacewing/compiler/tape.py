"""Getting values of the forward sweep back in the reverse sweep: by sight, by recomputing, or from a tape.

A reverse block has the depth of the forward block that it mirrors. A saved value has an array of its own, with a
slot per iteration, so that both sweeps vectorise. A `while` loop links one frame per iteration instead.
"""

from dataclasses import dataclass, field

from lacewing.compiler.builder import Builder
from lacewing.compiler.ir import Block, Memory, Node, Scalar, is_op
from lacewing.compiler.operations import OPERATIONS


@dataclass
class Frames:
    """The frames of a `while` loop. Slot 0 links to the previous iteration's."""

    allocation: Node
    current: Node  # the frame of the iteration being reversed
    slots: list[Node] = field(default_factory=list)


def insert_before(anchor: Node, block: Block, node: Node) -> Node:
    node.block = block
    block.body.insert(block.body.index(anchor), node)
    return node


def append_to(block: Block, node: Node) -> Node:
    node.block = block
    block.body.append(node)
    return node


class Tape:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.recovered: dict[Node, Scalar] = {}
        self.positions: dict[Node, Scalar] = {}  # for each loop being reversed: which iteration, from 0
        self.frames: dict[Node, Frames] = {}

    def primal(self, value: Scalar) -> Scalar:
        if self.builder.is_visible(value):
            return value
        if value not in self.recovered:
            with self.builder.at(value.block.depth):
                self.recovered[value] = self._recompute(value) if self._is_cheap(value) else self._restore(value)
        return self.recovered[value]

    def _is_cheap(self, value: Scalar, budget: int = 6) -> bool:
        if self.builder.is_visible(value) or value in self.recovered:
            return True
        if value.op == "load":
            # Local memory that is frozen now may be gone, or filled again, by the time of the reverse sweep.
            repeatable = value.attr == "pure" and self.builder.is_visible(value.args[0])
        else:
            repeatable = value.op == "table" or (value.op in OPERATIONS and not OPERATIONS[value.op].costly)
        cost = 2 if value.type == "float" and value.op in OPERATIONS else 1
        return repeatable and budget > 0 and all(self._is_cheap(arg, budget - cost) for arg in value.args)

    def _recompute(self, value: Node) -> Scalar:
        if value.op == "table":
            return self.builder.load(value.args[0], self._slot(list(value.args[1:])))
        args = tuple(map(self.primal, value.args))
        if value.op == "load":
            return self.builder.load(*args)
        copy = self.builder.pure(value.op, args, value.type or "float", value.attr)
        copy.bounds = value.bounds
        return copy

    def _slot(self, loops: list[Node]) -> Scalar:
        slot: Scalar = 0
        for loop in loops:
            # A loop that is reversed inside its own body still has its index.
            position = loop - loop.args[0] if self.builder.is_visible(loop) else self.positions[loop]
            slot = slot * self.primal(loop.args[1]) + position
        return slot

    def _restore(self, value: Node) -> Node:
        if value.op == "alloc":
            value.memory.kept = True
        owner = value.block.owner
        if owner in self.frames:
            frames = self.frames[owner]
            frames.slots.append(value)
            frames.allocation.args = (len(frames.slots) + 1,)
            frames.allocation.memory.size = len(frames.slots) + 1
            append_to(value.block, Node("store", (frames.allocation, len(frames.slots), value)))
            restored = self.builder.load(frames.current, len(frames.slots), value.type)
        else:
            storage, loops = self._save(value)
            restored = self.builder.load(self.primal(storage), self._slot(loops), value.type)
        restored.bounds = value.bounds
        if value.type == "pointer":
            restored.memory = value.memory
        return restored

    def _save(self, value: Node) -> tuple[Node, list[Node]]:
        """Allocate as far out as the counts of the loops in between are known, and save the value there."""
        block, loops = value.block, list[Node]()
        while True:
            anchor, parent = block.owner, block.parent
            assert anchor is not None and parent is not None
            if anchor.op == "for":
                loops.insert(0, anchor)
            block = parent
            counts = [loop.args[1] for loop in loops]
            is_direct = self.builder.open[block.depth] is block
            varies_here = any(isinstance(count, Node) and count.block is block for count in counts)
            # Outside its branch a count may be any number at all.
            is_guarded = is_op(block.owner, "if") and any(isinstance(count, Node) for count in counts)
            if is_direct or varies_here or is_guarded or block.owner in self.frames:
                break
        storage = Node("alloc", (1, *counts), "pointer")
        storage.memory = Memory(value.type or "float")
        insert_before(anchor, block, storage)
        append_to(value.block, Node("save", (storage, value, *loops)))
        return storage, loops

    def link_frames(self, loop: Node) -> tuple[Node, Node]:
        """Make a `while` loop leave a chain of frames. Gives the frames' allocation, and the last frame's address."""
        parent, body = loop.block, loop.blocks[0]
        head = Node("alloc", (1,), "pointer")
        head.memory = Memory("pointer", 1, zeroed=True)
        insert_before(loop, parent, head)
        frame = Node("alloc", (1,), "pointer")
        frame.memory = Memory("pointer", 1, kept=True)
        append_to(body, frame)
        append_to(body, Node("store", (frame, 0, append_to(body, Node("load", (head, 0), "pointer")))))
        append_to(body, Node("store", (head, 0, frame)))
        last = Node("load", (head, 0), "pointer")
        last.memory, last.block = frame.memory, parent
        parent.body.insert(parent.body.index(loop) + 1, last)
        return frame, last
