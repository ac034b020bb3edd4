"""Reverse-mode differentiation, from IR to IR.

The adjoint of the target is 1, so a loop or branch that only adds to the target is reversed on the spot, inside
its own body, and needs no tape. Everything else is reversed after the block that contains it.
"""

import math

from lacewing.compiler.activity import differentiable_inputs, find_active
from lacewing.compiler.algebra import apply
from lacewing.compiler.builder import Builder
from lacewing.compiler.control import Variable, branches, loop, repeat_while
from lacewing.compiler.derivatives import partial
from lacewing.compiler.ir import Block, Memory, Node, Scalar, bounds_of
from lacewing.compiler.passes import remove_dead_code, tabulate
from lacewing.compiler.scatter import DeferredScatter, can_defer, finish_scatters
from lacewing.compiler.tape import Frames, Tape
from lacewing.compiler.verifier import verified


@verified
def differentiate(builder: Builder, source: Node, gradient: Node) -> None:
    """Extend a finished function so that it also adds to `gradient` its result's derivatives by `source`."""
    root = builder.open[0]
    remove_dead_code(root, keep_derivatives=True)
    tabulate(builder.module, root)
    remove_dead_code(root, keep_derivatives=True)
    if gradient not in root.body:
        root.body.insert(0, gradient)
    # A fresh builder, since the old one would reuse values that now come later, or not at all.
    with Builder(builder.module, root).activate() as fresh:
        _Differentiator(fresh, source.memory, gradient).fuse(root)


class _Differentiator:
    def __init__(self, builder: Builder, source: Memory, gradient: Node) -> None:
        self.builder = builder
        self.tape = Tape(builder)
        self.active = find_active(builder.open[0], source)
        self.shadows: dict[Memory, Node] = {source: gradient}
        self.sums: dict[Node, Scalar] = {}  # adjoint terms from a value's own block
        self.cells: dict[Node, Variable] = {}  # adjoint terms from blocks inside it
        self.never_void: set[Node] = set()  # adjoints that are not zero by structure
        self.fused: set[Node] = set()
        self.scatters: dict[Block, list[DeferredScatter]] = {}
        self.order = {node: position for position, node in enumerate(builder.open[0].walk())}
        self.last_write = {memory: self.order[node] for node in self.order for memory in self._written(node)}

    def _written(self, node: Node) -> list[Memory]:
        pointers = node.args if node.op == "backward" else node.args[:1] if node.op in ("store", "accumulate") else ()
        return [pointer.memory for pointer in pointers if pointer.memory in self.active]

    def _has_derivatives(self, control: Node) -> bool:
        inside = (node for block in control.blocks for node in block.walk())
        return any(self._written(n) or (n.op == "target" and n.args[0] in self.active) for n in inside)

    def _can_fuse(self, control: Node) -> bool:
        inside = [node for block in control.blocks for node in block.walk()]
        local = {node.memory for node in inside if node.op == "alloc"}
        if any(memory not in local for node in inside for memory in self._written(node)):
            return False
        # Reversing a later store would take, and clear, the adjoint that belongs to the value read here.
        read = {node.args[0].memory for node in inside if node.op == "load" and node in self.active} - local
        return all(memory.written_once or self.last_write.get(memory, -1) < self.order[control] for memory in read)

    def fuse(self, block: Block) -> None:
        """Follow the open block's forward sweep by its reverse sweep."""
        forward, block.body = block.body, []
        for node in forward:
            if node.op in ("for", "while", "if") and self._has_derivatives(node) and self._can_fuse(node):
                self.fused.add(node)
                for inner in node.blocks:
                    with self.builder.inside(inner):
                        self.fuse(inner)
            block.body.append(node)
            if node.op == "for":
                finish_scatters(self.scatters.pop(node.blocks[0], ()))
        self.reverse(forward)

    def reverse(self, nodes: list[Node]) -> None:
        primal = self.tape.primal
        for node in reversed(list(nodes)):
            if node.op == "backward":
                if node in self.active:
                    self._replay(node.blocks[0], {})
            elif node.blocks:
                if node not in self.fused and self._has_derivatives(node):
                    {"for": self._reverse_for, "while": self._reverse_while, "if": self._reverse_if}[node.op](node)
            elif node.op == "target":
                self._contribute(node.args[0], 1.0)
            elif self._written(node):
                shadow, index = self._shadow(node.args[0]), primal(node.args[1])
                self._contribute(node.args[2], self.builder.load(shadow, index))
                if node.op == "store" and not node.args[0].memory.written_once:
                    self.builder.effect("store", shadow, index, 0.0)
            elif node in self.sums or node in self.cells:
                self._propagate(node, self._adjoint(node))

    def _adjoint(self, node: Node) -> Scalar:
        own = self.sums.pop(node, 0.0)
        return self._sum(own, self.cells.pop(node).get()) if node in self.cells else own

    def _may_be_void(self, adjoint: Scalar) -> bool:
        return isinstance(adjoint, Node) and adjoint not in self.never_void

    def _sum(self, a: Scalar, b: Scalar) -> Scalar:
        total = apply("add", a, b)
        if isinstance(total, Node) and any(term != 0 and not self._may_be_void(term) for term in (a, b)):
            self.never_void.add(total)
        return total

    def _scale(self, adjoint: Scalar, derivative: Scalar) -> Scalar:
        """An untaken branch or a state of no weight adds exactly zero, even where the derivative is infinite."""
        product = apply("mul", adjoint, derivative)
        bounds = bounds_of(derivative)
        if not self._may_be_void(adjoint):
            if isinstance(product, Node):
                self.never_void.add(product)
            return product
        is_finite = bounds is not None and all(map(math.isfinite, bounds))
        if is_finite and (not isinstance(derivative, Node) or derivative.static is not None):
            return product
        return apply("select", apply("eq", adjoint, 0.0), 0.0, product)

    def _propagate(self, node: Node, adjoint: Scalar) -> None:
        primal = self.tape.primal
        if node.op == "load":
            self._add_to_memory(self._shadow(node.args[0]), primal(node.args[1]), adjoint)
        elif node.op == "select":
            self._contribute(node.args[1], apply("select", primal(node.args[0]), adjoint, 0.0))
            self._contribute(node.args[2], apply("select", primal(node.args[0]), 0.0, adjoint))
        elif node.op == "mul" and node.args[0] is node.args[1]:
            self._contribute(node.args[0], self._scale(self._scale(adjoint, 2.0), primal(node.args[0])))
        else:
            if node.op == "exp":
                self.never_void.discard(adjoint)  # exp(-inf) is zero by structure
            inputs = differentiable_inputs(node)
            positions = range(1, len(node.args), 2) if node.op == "with_partials" else range(len(node.args))
            for position in positions:
                if node.args[position] in inputs and node.args[position] in self.active:
                    self._contribute(node.args[position], self._scale(adjoint, partial(node, position, primal)))

    def _contribute(self, value: Scalar, term: Scalar) -> None:
        if value not in self.active or term == 0:
            return
        if value.block.depth == self.builder.depth:
            self.sums[value] = self._sum(self.sums.get(value, 0.0), term)
            return
        if value not in self.cells:
            with self.builder.at(value.block.depth):
                self.cells[value] = Variable(0.0)
        self.cells[value].add(term)

    def _add_to_memory(self, shadow: Node, index: Scalar, term: Scalar) -> None:
        body = self.builder.open[-1]
        if can_defer(body, shadow, index) and (body.owner in self.fused or body.owner.attr.independent):  # type: ignore[union-attr]
            self.scatters.setdefault(body, []).append(DeferredScatter(self.builder, shadow, index, term))
        else:
            self.builder.effect("accumulate", shadow, index, term)

    def _shadow(self, pointer: Node) -> Node:
        """The adjoints of a memory, allocated when first needed in the block that declares it or its mirror."""
        if pointer.memory not in self.shadows:
            with self.builder.at(pointer.block.depth):
                size = self.tape.primal(pointer.args[0]) if pointer.op == "alloc" else pointer.memory.size
                self.shadows[pointer.memory] = self.builder.allocate("float", size)
        return self.shadows[pointer.memory]

    def _reverse_for(self, node: Node) -> None:
        start, count = map(self.tape.primal, node.args)
        node.attr.keeps_memory = True
        with loop(0, count, node.attr.independent) as step:
            position = step if node.attr.independent else count - 1 - step
            self.tape.positions[node] = position
            self.tape.recovered[node] = start + position
            self.reverse(node.blocks[0].body)
        finish_scatters(self.scatters.pop(step.blocks[0], ()))

    def _reverse_if(self, node: Node) -> None:
        with branches(self.tape.primal(node.args[0])) as mirrors:
            for mirror, block in zip(mirrors, node.blocks, strict=True):
                with self.builder.inside(mirror):
                    self.reverse(block.body)

    def _reverse_while(self, node: Node) -> None:
        builder = self.builder
        node.attr.keeps_memory = True
        forward = list(node.blocks[0].body)
        allocation, last = self.tape.link_frames(node)
        cursor = builder.allocate("pointer", zeroed=False)
        more = Variable(False)

        def move_to(frame: Node) -> None:
            builder.effect("store", cursor, 0, frame)
            more.set(builder.effect("is_set", frame, type="bool"))

        move_to(self.tape.primal(last))
        with repeat_while(more):
            frame = builder.load(cursor)
            frame.memory = allocation.memory
            self.tape.frames[node] = Frames(allocation, frame)
            self.reverse(forward)
            move_to(builder.load(frame, 0))

    def _replay(self, block: Block, copies: dict[Node, Node]) -> None:
        """Copy a hand-written reverse block to where the reverse sweep has got to."""
        builder = self.builder
        for node in block.body:
            if node.op == "adjoint":
                copies[node] = self._shadow(node.args[0])
                continue
            args = tuple(copies[arg] if arg in copies else self.tape.primal(arg) for arg in node.args)
            if node.op == "table":
                copies[node] = builder.load(args[0], self._flat_position(node.args[1:], args[1:]))
                continue
            copy = copies[node] = Node(node.op, args, node.type, node.attr)
            if node.type == "pointer" and hasattr(node, "memory"):
                copy.memory = node.memory
            for inner in node.blocks:
                mirror = builder.new_block(copy)
                copy.block = mirror
                with builder.inside(mirror):
                    self._replay(inner, copies)
            builder.append(copy)

    @staticmethod
    def _flat_position(loops: tuple[Node, ...], indices: tuple[Scalar, ...]) -> Scalar:
        position: Scalar = 0
        for original, index in zip(loops, indices, strict=True):
            position = position * original.args[1] + (index - original.args[0])
        return position
