"""Sufficient statistics for normal observations with one scale, whose residuals are linear in the unknowns.

The residuals are D v, where D is data and v holds the unknowns and a 1. An orthogonal map of the rows leaves the sum
of their squares as it is, so D gives way to the triangle of its QR decomposition. Terms such as `effect[group[i]]`
are first reduced group by group. Unlike sums of squares and products, this loses no digits to cancellation.
"""

import math
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import current
from lacewing.compiler.control import add_to_target, loop
from lacewing.compiler.intrinsics import log, select
from lacewing.compiler.ir import Node, Scalar, is_op
from lacewing.compiler.rows import Rows

FEWEST_ROWS = 16
MOST_COLUMNS = 200
MOST_UNROLLED_COLUMNS = 6


class _Element(NamedTuple):
    """An unknown in memory. The position is a number, or a node where it varies by row."""

    pointer: Node
    position: Scalar


Form = dict[Node | _Element | None, Any]  # each unknown's coefficient by row; None stands for 1


class _NotLinear(Exception):
    pass


def add_reduced_normal(residual: Scalar, scale: Scalar) -> bool:
    """Add the log densities of all rows of the open loops, ahead of those loops. False where that does not pay."""
    rows = Rows.enclosing()
    if math.prod(rows.shape) < FEWEST_ROWS or not _is_invariant(scale, rows):
        return False
    try:
        form = _Expansion(rows).of(residual)
    except _NotLinear:
        return False
    count = len(rows.values(0))
    columns = {unknown: np.array(np.broadcast_to(c, count), float) for unknown, c in form.items()}
    if count < FEWEST_ROWS or not all(np.isfinite(column).all() for column in columns.values()):
        return False
    gathered = [key for key in columns if isinstance(key, _Element) and isinstance(key.position, Node)]
    positions = [rows.values(key.position) for key in gathered]
    first_rows, groups = _grouped(positions, count)
    if 2 * (len(first_rows) * len(gathered) + len(columns)) > count:
        return False
    with current().at(rows.depth):
        precision = 1.0 / scale
        shared = {key: _value(key) for key in columns if key not in gathered}
        for leader in range(len(gathered)):
            row = _eliminate(columns, gathered[leader], groups)
            with loop(0, len(first_rows)) as group:
                unknowns = dict(shared)
                for key, position in zip(gathered[leader:], positions[leader:], strict=True):
                    unknowns[key] = current().load(key.pointer, Array.constant(position[first_rows]).element([group]))
                deviation = sum(Array.constant(row[key]).element([group]) * value for key, value in unknowns.items())
                add_to_target(-0.5 * (deviation * precision) ** 2)
        if shared:
            triangle = np.asarray(np.linalg.qr(np.column_stack([columns[key] for key in shared]), mode="r"))
            _add_squares(triangle, list(shared.values()), precision)
        add_to_target(select(scale > 0, -count * (log(scale) + 0.5 * math.log(2 * math.pi)), -math.inf))
    return True


def _is_invariant(value: Scalar, rows: Rows) -> bool:
    return not isinstance(value, Node) or value.block.depth <= rows.depth


def _value(unknown: Node | _Element | None) -> Scalar:
    return current().load(*unknown) if isinstance(unknown, _Element) else 1.0 if unknown is None else unknown


def _grouped(positions: list[np.ndarray], count: int) -> tuple[np.ndarray, np.ndarray]:
    """The first row with each combination of positions, and each row's combination."""
    first_rows, groups = np.zeros(1, int), np.zeros(count, int)
    for position in positions:
        _, first_rows, groups = np.unique(groups * (position.max() + 1) + position, True, True)
    return first_rows, groups


def _eliminate(columns: Form, leader: _Element, groups: np.ndarray) -> Form:
    """A Gram-Schmidt step within each group. Gives the groups' new rows, and takes the leader out of the columns."""
    column = columns.pop(leader)
    lengths = np.sqrt(np.bincount(groups, column**2))
    direction = column / np.where(lengths > 0, lengths, 1.0)[groups]
    row: Form = {leader: lengths}
    for key, other in columns.items():
        row[key] = np.bincount(groups, direction * other)
        other -= direction * row[key][groups]
    return row


def _add_squares(triangle: np.ndarray, unknowns: list[Scalar], precision: Scalar) -> None:
    coefficients, width = Array.constant(triangle), len(unknowns)
    if width <= MOST_UNROLLED_COLUMNS:
        for i in range(len(triangle)):
            deviation = sum(coefficients.element([i, j]) * unknowns[j] for j in range(i, width))
            add_to_target(-0.5 * (deviation * precision) ** 2)
        return
    vector = Array.allocate((width,), zeroed=False)
    for j, unknown in enumerate(unknowns):
        vector.write([j], unknown)
    vector.freeze()
    with loop(0, len(triangle)) as row:
        deviation = Array.allocate(())
        with loop(0, width) as column:
            deviation.write((), coefficients.element([row, column]) * vector.element([column]), "accumulate")
        add_to_target(-0.5 * (deviation.element(()) * precision) ** 2)


class _Expansion:
    """Writes a value as a linear form. `inner` fixes the indices of sums that lie inside a row."""

    def __init__(self, rows: Rows, inner: dict[Node, int] | None = None) -> None:
        self.rows = rows
        self.inner = inner or {}
        self.known: dict[Node, Form] = {}

    def of(self, value: Scalar) -> Form:
        if self._is_data(value):
            return {None: self._data(value)}
        if value not in self.known:
            self.known[value] = self._expand(value)
        if len(self.known[value]) > MOST_COLUMNS:
            raise _NotLinear
        return self.known[value]

    def _is_data(self, value: Scalar) -> bool:
        if not isinstance(value, Node):
            return True
        return value.static is not None and value.static.issubset([*self.rows.loops, *self.inner])

    def _data(self, value: Scalar) -> Any:
        return self.rows.values(value, self.inner) if isinstance(value, Node) else value

    def _expand(self, node: Node) -> Form:
        args = node.args
        if _is_invariant(node, self.rows):
            return {node: 1.0}
        if node.op in ("add", "sub"):
            return _sum([self.of(args[0]), _scaled(self.of(args[1]), 1.0 if node.op == "add" else -1.0)])
        if node.op == "neg":
            return _scaled(self.of(args[0]), -1.0)
        if node.op == "div" and self._is_data(args[1]):
            return _scaled(self.of(args[0]), 1.0 / self._data(args[1]))
        if node.op == "mul" and any(map(self._is_data, args)):
            factor, other = args if self._is_data(args[0]) else args[::-1]
            return _scaled(self.of(other), self._data(factor))
        if node.op == "load" and node.type == "float":
            return self._element(node) if node.attr == "pure" else self._inner_sum(node)
        raise _NotLinear

    def _element(self, load: Node) -> Form:
        pointer, position = load.args
        frozen = pointer.memory.frozen
        if frozen is None or frozen.depth > self.rows.depth or not self._is_data(position):
            raise _NotLinear
        varies_with = (position.static if isinstance(position, Node) else None) or frozenset()
        if varies_with.isdisjoint(self.rows.loops):
            position = int(np.ravel(Rows(0, [], []).values(position, self.inner))[0])
        elif not varies_with.isdisjoint(self.inner):
            raise _NotLinear
        reached = self._data(position)
        if pointer.memory.size is None or np.any((reached < 0) | (reached >= pointer.memory.size)):
            raise _NotLinear
        return {_Element(pointer, position): 1.0}

    def _inner_sum(self, load: Node) -> Form:
        """A variable that is set, added to by one counted loop, and read, as in a row times a vector."""
        pointer = load.args[0]
        if pointer.op != "alloc" or pointer.memory.size != 1 or pointer.block is not load.block:
            raise _NotLinear
        uses = [node for node in load.block.walk() if pointer in node.args]
        if [node.op for node in uses] != ["store", "accumulate", "load"] or uses[0].block is not load.block:
            raise _NotLinear
        index = uses[1].block.owner
        if index is None or not is_op(index, "for") or index.static is None or index.block.parent is not load.block:
            raise _NotLinear
        start, count = index.args
        if count > MOST_COLUMNS:
            raise _NotLinear
        steps = (_Expansion(self.rows, self.inner | {index: start + k}) for k in range(count))
        return _sum([self.of(uses[0].args[2]), *(step.of(uses[1].args[2]) for step in steps)])


def _scaled(form: Form, factor: Any) -> Form:
    return {unknown: coefficient * factor for unknown, coefficient in form.items()}


def _sum(forms: list[Form]) -> Form:
    result: Form = defaultdict(float)
    for form in forms:
        for unknown, coefficient in form.items():
            result[unknown] = result[unknown] + coefficient
    return dict(result)
