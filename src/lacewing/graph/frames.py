"""Statements to IR: where slots are stored, and the loops that run statements in order."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from lacewing.common.arrays import Ints, Mask
from lacewing.compiler.arrays import Array, for_each
from lacewing.compiler.builder import Module, current
from lacewing.compiler.control import Variable, loop, when
from lacewing.compiler.intrinsics import equal
from lacewing.compiler.ir import Memory, Node, Scalar
from lacewing.graph.dependencies import Dependencies, in_order
from lacewing.graph.emission import Cursor, depth_of, each_row, elements, emit, even_strides
from lacewing.graph.expressions import Block, Call, Expr, Read, distinct_rows, is_uniform, outer_reads
from lacewing.graph.opaque import OpaqueFunction
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, Statement, slots_of

FEWEST_FOR_GRID = 16
SHORTEST_MEAN_RUN = 4

Action = Callable[[Any, Cursor], None]


class Runs(NamedTuple):
    """Rows of several statements in a given order, as runs of consecutive rows.

    A statement whose runs are short has one for each row. A loop would cost it more to compile and to enter than it
    saved, and its gradient would need a tape for each run.
    """

    firsts: Ints  # places in the order
    which: Ints
    starts: Ints
    stops: Ints
    looped: list[int]  # the statements with longer runs

    @staticmethod
    def of(which: Ints, rows: Ints, is_first: Mask) -> "Runs":
        is_looped = np.bincount(which) >= SHORTEST_MEAN_RUN * np.bincount(which, is_first)
        firsts = np.flatnonzero(is_first | ~is_looped[which])
        stops = rows[firsts] + np.diff(firsts, append=len(rows))
        return Runs(firsts, which[firsts], rows[firsts], stops, np.flatnonzero(is_looped).tolist())


class Storage:
    """One array for the slots that code uses, laid out in order of first use, so that most loops are contiguous."""

    def __init__(self, module: Module, slots: Slots) -> None:
        self.module = module
        self.slots = slots
        self.memory = module.slot(np.dtype(float))
        self.memory.written_once = True
        self.count = 0
        self._positions = np.zeros(0, np.int32)

    def positions(self, slots: Ints) -> Ints:
        if len(self._positions) < self.slots.count:
            self._positions = np.pad(self._positions, (0, self.slots.count - len(self._positions)), constant_values=-1)
        if len(slots) > 1 and is_uniform(slots):
            return np.broadcast_to(self.positions(slots[:1])[0], len(slots))
        fresh = slots[self._positions[slots] < 0]
        if len(fresh):
            fresh = fresh[distinct_rows(fresh)[0]]
            self._positions[fresh] = np.arange(self.count, self.count + len(fresh))
            self.count += len(fresh)
            self.memory.size = self.count
        return self._positions[slots]

    def array(self) -> Array:
        return Array(current().pointer(self.memory), (self.count,))

    def finish(self) -> None:
        stored = np.flatnonzero(self._positions >= 0)
        initial = np.zeros(self.count)
        initial[self._positions[stored]] = self.slots.values[stored]
        self.memory.size = self.count
        self.module.initial[self.memory] = initial


class LocalStorage(Storage):
    """For the given slots, within one call of the function being built. Several threads can then run it at once."""

    def __init__(self, outer: Storage, groups: Sequence[Ints]) -> None:
        self.module, self.slots, self.count, self._positions = outer.module, outer.slots, 0, np.zeros(0, np.int32)
        self.memory = Memory("float")
        for slots in groups:
            self.positions(slots)
        self.pointer = current().allocate("float", self.count, zeroed=False)
        self.memory = self.pointer.memory
        self.memory.written_once = True

    def array(self) -> Array:
        assert self.count == self.memory.size
        return Array(self.pointer, (self.count,))


class Frame:
    """Reading and writing slots within one function."""

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self.floor = 0  # a load comes before the loops that it does not vary with, but not outside this depth
        self.scalars: dict[int, Scalar] = {}  # what was stored outside loops, so that the simplifier can see it

    def place(self, slots: Ints) -> tuple[Array, Ints]:
        positions = self.storage.positions(slots)
        return self.storage.array(), positions

    def load(self, slots: Ints, cursor: Cursor) -> Scalar:
        array, positions = self.place(slots)
        position, builder = cursor.pick(positions), current()
        if array.pointer.memory is self.storage.memory and not isinstance(position, Node) and position in self.scalars:
            return self.scalars[position]
        with builder.at(max(depth_of(position), self.floor)):
            return array.element([position])

    def value(self, expr: Expr, cursor: Cursor) -> Any:
        if isinstance(expr, Block) and isinstance(expr.body, Read) and len(expr.starts) == 1 and expr.count:
            # One array that lies in one piece can go to BLAS and the like with no copy.
            array, positions = self.place(expr.body.slots)
            if len(positions) == expr.sizes[0] and (np.diff(positions) == 1).all():
                return Array(array.pointer, expr.shape, int(positions[0]))
        if isinstance(expr, Call) and isinstance(expr.function, OpaqueFunction):
            return expr.function.kernel(*(self.value(arg, cursor) for arg in expr.args))
        return emit(expr, cursor, self.load)

    def store(self, target: Read | Block, cursor: Cursor, value: Any) -> None:
        positions = self.storage.positions(slots_of(target))
        array = self.storage.array()
        if isinstance(target, Block):
            places = elements(target, cursor, lambda inner: inner.pick(positions))
            for_each(places.shape, lambda *index: array.write([places.element(index)], value.element(index)))
            return
        position = cursor.pick(positions)
        array.write([position], value)
        if current().depth == 0:
            self.scalars[position] = value

    def define(self, definition: Definition, cursor: Cursor) -> None:
        self.store(definition.target, cursor, self.value(definition.value, cursor))

    def run(self, statements: Sequence[Statement], action: Action) -> None:
        """Apply the action to every row, each after the rows that it reads."""
        for group, is_recursive in in_order(statements, self.storage.slots.count):
            if is_recursive:
                self._run_recursion(group, action)
            else:
                statement, shape = self._as_grid(group[0])
                with each_row(*shape) as cursor:
                    action(statement, cursor)

    def _as_grid(self, statement: Statement) -> tuple[Statement, tuple[int, ...]]:
        """Rows that come from two loops go back into two, the longer inside, if no index then needs a table."""
        count = statement.count
        if count < FEWEST_FOR_GRID:
            return statement, (count,)
        patterns = [self.place(read.slots)[1] for expr in statement.inputs for read in outer_reads(expr)]
        for uneven in (pattern for pattern in patterns if even_strides(pattern, (count,)) is None):
            steps = np.diff(uneven)
            inner = int(np.argmax(steps != steps[0])) + 1
            shape = count // inner, inner
            if count % inner or any(even_strides(pattern, shape) is None for pattern in patterns):
                break
            if inner >= min(shape[0], FEWEST_FOR_GRID):
                return statement, shape
            return statement.take(np.arange(count).reshape(shape).T.ravel()), shape[::-1]
        return statement, (count,)

    def _run_recursion(self, group: list[Statement], action: Action) -> None:
        """The order of the rows is data: a list of runs of rows, each from one statement."""
        dependencies = Dependencies(group, self.storage.slots.count)
        levels = dependencies.split(dependencies.levels())
        ordered = [s.take(np.argsort(own, kind="stable")) for s, own in zip(group, levels, strict=True)]
        keys = np.concatenate([np.sort(own) * len(group) + k for k, own in enumerate(levels)])
        order = np.argsort(keys, kind="stable")
        which = keys[order] % len(group)
        runs = Runs.of(which, order - dependencies.offsets[which], np.diff(which, prepend=-1) != 0)
        with each_run(len(runs.firsts)) as run:
            self.dispatch_run(ordered, runs, run, action)

    def dispatch_run(self, statements: Sequence[Statement], runs: Runs, run: Cursor, action: Action) -> None:
        start, stop = run.pick(runs.starts), run.pick(runs.stops)
        self.dispatch(statements, run.pick(runs.which), start, action, dict.fromkeys(runs.looped, stop))

    def dispatch(
        self, statements: Sequence[Statement], chosen: Scalar, start: Scalar, action: Action, stops: dict[int, Scalar]
    ) -> None:
        """Apply the action to a row of the chosen statement, or to a run of rows where that has a stop."""
        for k, statement in enumerate(statements):
            with when(equal(chosen, k)):
                self.floor = current().depth
                with loop(start, stops[k]) if k in stops else single_row(start, statement.count) as row:
                    action(statement, Cursor((statement.count,), (row,)))
        self.floor = 0


@contextmanager
def single_row(row: Scalar, count: int) -> Iterator[Scalar]:
    """What follows from the row must stay in the present branch, since in others it is no row of this statement."""
    if not isinstance(row, Node):
        yield min(row, count - 1)
        return
    own = Variable(row).get()
    own.bounds = 0, count - 1
    yield own


@contextmanager
def each_run(count: int) -> Iterator[Cursor]:
    if count == 1:
        yield Cursor((1,), (0,))
    else:
        with loop(0, count) as index:
            yield Cursor((count,), (index,))
