"""Running a function so that it lists each operation on its input, and running only what some of them need.

A trace shows how single numbers depend on each other, through memory, loops and branches alike. It is a list of steps.
Step 0 stands for every constant, and steps 1 to n for the elements of the input.
"""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lacewing.common.arrays import Floats
from lacewing.compiler.activity import differentiable_inputs, find_active
from lacewing.compiler.algebra import convert
from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Module, current
from lacewing.compiler.control import Variable, add_to_target, loop
from lacewing.compiler.copying import Copier, module_beside
from lacewing.compiler.derivatives import partial
from lacewing.compiler.intrinsics import minimum, select
from lacewing.compiler.ir import WRITES, Block, KernelError, Memory, Node, Scalar, is_op
from lacewing.compiler.jit import Compiled
from lacewing.compiler.passes import estimate_cost, remove_dead_code, tabulate

# Arithmetic keeps the values of its two operands, and the rest keep their derivatives by them.
ADD, SUBTRACT, MULTIPLY, DIVIDE = range(4)
CHOICE = 4  # the first operand, which a test of the second has chosen
OTHER = 5
OPAQUE = 6  # a routine of LAPACK, or a test that decides which terms there are; it has no derivatives
RESULT = 7  # adds its operand to the function's result

_ARITHMETIC = {"add": ADD, "sub": SUBTRACT, "mul": MULTIPLY, "div": DIVIDE}
LEAST_COST_TO_OPTIMISE = 3e6


class Trace(NamedTuple):
    """A row for each step."""

    links: NDArray[np.int32]  # its operation, its two operands' steps, and its origin in the code
    numbers: Floats  # one for each operand, and its value


class Tracer:
    """For a function of a vector, not yet differentiated. It raises KernelError if that calls more than LAPACK."""

    def __init__(self, module: Module, root: Block, source: Memory) -> None:
        remove_dead_code(root, keep_derivatives=True)
        tabulate(module, root)
        remove_dead_code(root, keep_derivatives=True)
        self.module, self.root, self.source, self.size = module, root, source, source.size or 0
        self.active, self.cost = find_active(root, source), estimate_cost(root)
        self._length = self.size + int(self.cost) + 2
        for node in root.walk():
            if node.op == "call" and getattr(node.attr, "library", None) not in ("blas", "lapack"):
                raise KernelError("a function that calls others cannot be traced")
            if node.op in WRITES and node.args[0].op != "alloc" and node.args[0].memory in self.active:
                raise KernelError("a function that keeps values between calls cannot be traced")

    @property
    def calls_lapack(self) -> bool:
        return any(node.op == "call" and node.attr.library == "lapack" for node in self.root.walk())

    @property
    def may_join_elements(self) -> bool:
        """False where each loop reads one element of the input at a time, which is seen without compiling."""
        for outer in (node for node in self.root.walk() if node.op in ("for", "while")):
            loads = [node for node in outer.blocks[0].walk() if node.op == "load" and node in self.active]
            if len(loads) > 1 or any(load.block is not outer.blocks[0] for load in loads):
                return True
        return False

    @cached_property
    def _compiled(self) -> Compiled:
        traced = module_beside(self.module)
        self._memories = [traced.slot(np.dtype(kind)) for kind in (np.int32, np.float64, np.int64)]
        with traced.function("trace") as builder:
            links, numbers, room = (builder.pointer(memory) for memory in self._memories)
            writer = _Writer(self.active, self.source, links, numbers, builder.load(room))
            writer.block(self.root)
            builder.effect("store", room, 0, writer.count.get())
        self._origins = writer.origins
        return Compiled(traced, quick=self.cost < LEAST_COST_TO_OPTIMISE)

    def run(self, point: Floats, most_steps: int) -> Trace | None:
        """None where the result is not finite, or there are too many steps."""
        workspace, room = self._compiled.workspace(), min(self._length + 1, most_steps)
        trace, length = Trace(np.zeros((room, 4), np.int32), np.zeros((room, 3))), np.array([room])
        arrays: list[np.ndarray] = [trace.links, trace.numbers, length]
        for memory, array in zip(self._memories, arrays, strict=True):
            workspace.bind(memory, array)
        if not np.isfinite(self._compiled.call("trace", workspace, point)) or length[0] >= most_steps:
            return None
        self._length = int(length[0])
        if self._length >= room:
            return self.run(point, most_steps)
        trace.numbers[1 : self.size + 1, 2] = point
        return Trace(trace.links[: self._length], trace.numbers[: self._length])

    def listing(self, operands: Collection[tuple[int, int]]) -> Compiled:
        """A function `values(point, row)`, which lists all the values of some operands and gives their number.

        An operand is an origin and a side. The row begins with its own length.
        """
        module = module_beside(self.module)
        with module.function("values") as builder:
            lister = _Lister({self._origins[origin][side] for origin, side in operands}, module, self.root)
            lister.row = Array(builder.parameter(1, None, writable=True), (1,))
            lister.count, lister.last = Variable(1), convert(lister.row.element([0]), "int") - 1
            lister.block(self.root)
            add_to_target(lister.count.get())
        remove_dead_code(module.functions["values"], keep_derivatives=False)
        return Compiled(module, quick=estimate_cost(module.functions["values"]) < 1000)


class _Writer(Copier):
    """Each value with a derivative gets the number of its step, and each such memory a twin that holds those."""

    def __init__(self, active: set[Node | Memory], source: Memory, links: Node, numbers: Node, room: Node) -> None:
        super().__init__()
        self.active, self.source, self.last = active, source, room - 1
        self.links, self.numbers = Array(links, (room, 4)), Array(numbers, (room, 3))
        self.count = Variable((source.size or 0) + 1)
        self.steps: dict[Node, Scalar] = {}
        self.twins: dict[Memory, Node] = {}
        self.origins: list[tuple[Scalar, ...]] = [()]  # the operands of arithmetic, in the original function

    def note(
        self, operation: int, steps: tuple[Scalar, Scalar], numbers: tuple[Scalar, ...], origin: tuple[Scalar, ...] = ()
    ) -> Scalar:
        step = self.count.get()
        self.count.set(step + 1)
        self.origins += [origin] * bool(origin)
        row = minimum(step, self.last)
        for k, link in enumerate((operation, *steps, len(self.origins) - 1 if origin else 0)):
            self.links.write([row, k], link)
        for k, number in enumerate(numbers):
            self.numbers.write([row, k], number)
        return step

    def step_of(self, value: Scalar) -> Scalar:
        return self.steps.get(value, 0) if isinstance(value, Node) else 0

    def node(self, node: Node) -> None:
        builder, args = current(), node.args
        if node.op in WRITES and args[0].memory in self.active:
            self._write(node)
        if node.op == "if" and any(inner.op == "target" for block in node.blocks for inner in block.walk()):
            for tested in self._traced_behind(args[0], set()):
                self.note(RESULT, (self.note(OPAQUE, (0, self.steps[tested]), ()), 0), (1.0, 0.0))
        super().node(node)
        if node.op == "alloc" and node.memory in self.active:
            self.twins[node.memory] = builder.allocate("int", self.copy_of(args[0]))
        elif node.op == "target" and args[0] in self.steps:
            self.note(RESULT, (self.steps[args[0]], 0), (1.0, 0.0))
        elif node.op == "call":
            self._mix([arg.args[0] for arg in args if arg.args[0].memory in self.active])
        elif node in self.active or (node.op == "load" and args[0].memory in self.active):  # a test may read it
            self.steps[node] = self._step(node)

    def _write(self, node: Node) -> None:
        builder, twin = current(), self.twins[node.args[0].memory]
        (pointer, index, value), step = map(self.copy_of, node.args), self.step_of(node.args[2])
        if node.op == "accumulate":
            before = builder.append(Node("load", (pointer, index), "float"))
            step = self.note(
                ADD, (builder.load(twin, index), step), (before, value, before + value), (node, node.args[2])
            )
        builder.effect("store", twin, index, step)

    def _mix(self, pointers: list[Node]) -> None:
        """All the elements depend on all the others."""
        joined = Variable(0)
        for pointer in pointers:
            with loop(0, self.copy_of(pointer.args[0])) as k:
                joined.set(self.note(OPAQUE, (joined.get(), current().load(self.twins[pointer.memory], k)), ()))
        for pointer in pointers:
            with loop(0, self.copy_of(pointer.args[0])) as k:
                current().effect("store", self.twins[pointer.memory], k, joined.get())

    def _step(self, node: Node) -> Scalar:
        args, copy = node.args, self.copies[node]
        if node.op == "load":
            memory = args[0].memory
            return copy.args[1] + 1 if memory is self.source else current().load(self.twins[memory], copy.args[1])
        if node.op == "with_logs":
            return self.step_of(args[0])
        if node.op == "neg":
            return self.note(MULTIPLY, (self.step_of(args[0]), 0), (copy.args[0], -1.0, copy))
        if node.op in _ARITHMETIC:
            steps = self.step_of(args[0]), self.step_of(args[1])
            return self.note(_ARITHMETIC[node.op], steps, (*copy.args, copy), args)
        if node.op == "select":
            step = select(copy.args[0], self.step_of(args[1]), self.step_of(args[2]))
            is_guard = any(not isinstance(arm, Node) and not np.isfinite(arm) for arm in args[1:])
            for tested in () if is_guard else dict.fromkeys(self._traced_behind(args[0], set())):
                step = self.note(CHOICE, (step, self.steps[tested]), (1.0, 0.0, copy))
            return step
        step, inputs = 0, [arg for arg in differentiable_inputs(node) if arg in self.steps]
        for position in range(1, len(args), 2) if node.op == "with_partials" else range(len(args)):
            if isinstance(args[position], Node) and args[position] in inputs:
                derivative = partial(node, position, self.copy_of)
                step = self.note(OTHER, (step, self.steps[args[position]]), (1.0, derivative, copy))
        return step

    def _traced_behind(self, value: Scalar, seen: set[Node]) -> Iterator[Node]:
        if isinstance(value, Node) and value not in seen:
            seen.add(value)
            if value in self.steps:
                yield value
            elif not is_op(value, "load", "table", "for"):
                for arg in value.args:
                    yield from self._traced_behind(arg, seen)


class _Lister(Copier):
    """It leaves out the tests that reject a point, which would keep all the arithmetic alive."""

    row: Array
    count: Variable
    last: Scalar

    def __init__(self, wanted: set[Scalar], module: Module, root: Block) -> None:
        super().__init__()
        self.wanted, self.failures = wanted, module.failures
        self.needs_tests = any(node.op == "while" for node in root.walk())  # one may be all that ends a loop

    def node(self, node: Node) -> None:
        is_rejection = node.op == "fail" and node.attr is not None and not self.failures[node.attr].fatal
        if node.op == "target" or (is_rejection and not self.needs_tests):
            return
        if node.op == "accumulate" and node in self.wanted:  # it stands for the sum before it
            self._list(current().append(Node("load", tuple(map(self.copy_of, node.args[:2])), "float")))
        super().node(node)
        if node.type and node in self.wanted:
            self._list(self.copies[node])

    def _list(self, value: Node) -> None:
        place = self.count.get()
        self.row.write([minimum(place, self.last)], value)
        self.count.set(place + 1)
