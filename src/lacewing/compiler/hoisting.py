"""Computing a costly value once for each distinct input, ahead of the loops that ask for it again and again.

The builder already moves a value out of the loops that it does not vary with, from the innermost outwards. This finds
the rest: `log(p[i, k])` inside a loop over people, or `lgamma(y[n] + shape)` where few counts are distinct.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from lacewing.compiler import static
from lacewing.compiler.algebra import convert
from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Module, ahead_of
from lacewing.compiler.control import loop
from lacewing.compiler.ir import WRITES, Block, Memory, Node, Scalar, is_op
from lacewing.compiler.merging import distinct_rows
from lacewing.compiler.operations import OPERATIONS
from lacewing.compiler.passes import GUESSED_ITERATIONS
from lacewing.compiler.verifier import verified

COSTS = {"exp": 1, "log": 1, "log1p": 1, "log1p_unit": 1, "lgamma": 3, "external": 3}
COST_OF_GATHER = 1  # with the scatter of its adjoint
LEAST_REPEATS = 4
LEAST_SAVING = 32  # in all, or the extra loop is not worth compiling
MOST_CELLS = 4_000_000
MOST_COMPARED = 4  # inputs; more are seldom all alike

Inputs = frozenset[Node]


@dataclass
class _Cases:
    """The distinct values of some inputs, and which of them each iteration of their loops has."""

    loops: list[Node]
    values: dict[Node, np.ndarray]
    count: int
    chosen: np.ndarray | None  # None where each iteration has a case of its own


@verified
def hoist_repeated_work(module: Module, root: Block) -> None:
    """Call this on a finished function without dead code, before it is differentiated."""

    def visit(block: Block) -> None:
        for node in list(block.body):
            if node.op in ("for", "while"):
                _Nest(module, node).hoist()
            for inner in node.blocks if node.op != "backward" else ():
                visit(inner)

    visit(root)


class _Nest:
    """A loop, and the values in it that vary only through inputs that follow from the data."""

    def __init__(self, module: Module, outer: Node) -> None:
        self.module, self.outer = module, outer
        self.nodes = list(outer.blocks[0].walk())
        self.inputs: dict[Node, Inputs] = {}
        self.costly: dict[Node, frozenset[Node]] = {}  # what goes into each value
        self.distinct: dict[Inputs, _Cases | None] = {}
        self.every: dict[Inputs, _Cases] = {}

    def hoist(self) -> None:
        if not any(node.op in COSTS and node.static is None for node in self.nodes):
            return
        self._survey()
        pays = {node: cases for node in self.costly if (cases := self._paying(node))}
        needed = {arg for node in self.nodes if node not in pays for arg in node.args if isinstance(arg, Node)}
        groups: dict[int, list[Node]] = defaultdict(list)
        for node in pays:
            if node in needed:
                groups[id(pays[node])].append(node)
        tables = [(node, table) for group in groups.values() for node, table in self._fill(group, pays[group[0]])]
        for node, table in tables:
            self._read(node, table, pays[node])

    def _survey(self) -> None:
        inside, written = {self.outer, *self.nodes}, self._written()
        for node in (self.outer, *self.nodes):
            args = [arg for arg in node.args if isinstance(arg, Node) and arg in inside]
            if node.static is not None:
                if node.static <= inside and node.type in ("float", "int", "bool"):
                    self.inputs[node] = frozenset([node])
            elif self._can_repeat(node, written) and all(arg in self.inputs for arg in args):
                self.inputs[node] = frozenset().union(*(self.inputs[arg] for arg in args))
                own = [node] if node.op in COSTS else []
                if costly := frozenset(own).union(*(self.costly.get(arg, ()) for arg in args)):
                    self.costly[node] = costly

    def _written(self) -> set[Memory]:
        written = set(self.module.memories if any(node.op == "call" for node in self.nodes) else ())
        for node in self.nodes:
            if node.op in (*WRITES, "swap", "address", "backward"):
                written |= {pointer.memory for pointer in node.args[: None if node.blocks else 1]}
        return written

    def _can_repeat(self, node: Node, written: set[Memory]) -> bool:
        around = [block.owner for block in self._blocks_around(node)]
        if any(is_op(owner, "backward") for owner in around):
            return False
        if node.op == "load":
            pointer, index = node.args
            is_known = not isinstance(index, Node) or (index.static is not None and index in self.inputs)
            return is_known and bool(pointer.memory.size) and pointer.memory not in written
        # A branch may be all that keeps an outside function from arguments that it cannot take.
        return node.op in OPERATIONS or (node.op == "external" and not any(is_op(owner, "if") for owner in around))

    def _blocks_around(self, node: Node) -> list[Block]:
        blocks = [node.block]
        while blocks[-1].owner is not self.outer and blocks[-1].parent:
            blocks.append(blocks[-1].parent)
        return blocks

    def _paying(self, node: Node) -> _Cases | None:
        owners = [block.owner for block in self._blocks_around(node)]
        loops = [owner for owner in owners if owner is not None and owner.op != "if"]
        runs = math.prod(GUESSED_ITERATIONS if each.static is None else each.args[1] for each in loops)
        cost = sum(COSTS[part.op] for part in self.costly[node])
        if node.type != "float" or runs * cost < LEAST_SAVING:
            return None
        inputs = self.inputs[node]
        if inputs not in self.distinct and cost > COST_OF_GATHER:
            self.distinct[inputs] = _distinct_cases(self._in_order(inputs))
        cases = self.distinct[inputs] if cost > COST_OF_GATHER else None
        if cases is None and 0 < LEAST_REPEATS * _iterations(inputs) <= min(runs, MOST_CELLS):
            cases = self.every.get(inputs) or self.every.setdefault(inputs, _every_case(self._in_order(inputs)))
        return cases if cases and cost * (runs - cases.count) >= LEAST_SAVING else None

    def _in_order(self, inputs: Inputs) -> list[Node]:
        """The text of the code is its key in the cache, so it must not depend on the order of a set."""
        return [node for node in self.inputs if node in inputs]

    def _fill(self, group: list[Node], cases: _Cases) -> list[tuple[Node, Array]]:
        copies: dict[Node, Scalar] = {}

        def copy(value: Scalar) -> Scalar:
            if not isinstance(value, Node) or value not in self.inputs:
                return value
            if value in cases.values and value not in copies:
                copies[value] = convert(Array.constant(cases.values[value]).element([case]), value.type or "float")
            elif value not in copies:
                args = (value.args[0], within(*value.args)) if value.op == "load" else tuple(map(copy, value.args))
                copies[value] = builder.repeat(value, args)
            return copies[value]

        def within(pointer: Node, index: Scalar) -> Scalar:
            """An index out of range belongs to an iteration that skips the load, or fails before it."""
            last = (pointer.memory.size or 0) - 1
            if not isinstance(index, Node):
                return min(max(index, 0), last)
            return Array.constant(cases.values[index].clip(0, last)).element([case])

        with ahead_of(self.module, self.outer) as builder:
            tables = [Array.allocate((cases.count,), zeroed=False) for _ in group]
            with loop(0, cases.count, independent=True) as case:
                for node, table in zip(group, tables, strict=True):
                    table.write([case], copy(node))
            for table in tables:
                table.pointer.memory.written_once = True
                table.freeze()
        return list(zip(group, tables, strict=True))

    def _read(self, node: Node, table: Array, cases: _Cases) -> None:
        with ahead_of(self.module, node):
            steps, shape = [each - each.args[0] for each in cases.loops], tuple(each.args[1] for each in cases.loops)
            if cases.chosen is None:
                index = table.reshape(*shape).position(steps)
            else:
                index = Array.constant(cases.chosen.reshape(shape)).element(steps)
        node.op, node.args, node.attr = "load", (table.pointer, index), "pure"


def _loops_of(inputs: Iterable[Node]) -> list[Node]:
    return sorted({each for node in inputs for each in node.static or ()}, key=lambda each: each.block.depth)


def _iterations(inputs: Iterable[Node]) -> int:
    return math.prod(each.args[1] for each in _loops_of(inputs))


def _every_case(inputs: list[Node]) -> _Cases:
    loops = _loops_of(inputs)
    return _Cases(loops, {node: static.spread(node, loops).ravel() for node in inputs}, _iterations(inputs), None)


def _distinct_cases(inputs: list[Node]) -> _Cases | None:
    if len(inputs) > MOST_COMPARED or not 0 < len(inputs) * _iterations(inputs) <= MOST_CELLS:
        return None
    every = _every_case(inputs)
    distinct = distinct_rows([column[:, None] for column in every.values.values()], every.count)
    if distinct is None or LEAST_REPEATS * len(distinct[0]) > every.count:
        return None
    kept, chosen = distinct
    return _Cases(every.loops, {node: column[kept] for node, column in every.values.items()}, len(kept), chosen)
