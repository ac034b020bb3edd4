"""Who depends on whom, row by row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import numpy as np
import scipy  # its subpackages load on first use

from lacewing.common.arrays import Ints, Mask
from lacewing.compiler.intrinsics import Vector
from lacewing.compiler.kernels import kernel
from lacewing.compiler.native import native
from lacewing.graph.expressions import is_uniform, reads, row_slots
from lacewing.graph.statements import Definition, Statement, only


class Dependencies:
    """The rows of some statements as the nodes of a graph, numbered through the statements in order."""

    def __init__(self, statements: Sequence[Statement], slot_count: int) -> None:
        self.statements = statements
        self.offsets = np.cumsum([0, *(statement.count for statement in statements)])
        self.size = int(self.offsets[-1])
        self.writer = np.full(slot_count, -1, np.int32)
        for statement, offset in zip(statements, self.offsets, strict=False):
            rows, slots = statement.outputs()
            self.writer[slots] = rows + offset

    @cached_property
    def _edges(self) -> tuple[Ints, Ints]:
        """Readers, and the writers of what they read. A pair may be repeated."""
        rows, writers = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]
        for statement, offset in zip(self.statements, self.offsets.tolist(), strict=False):
            for expr in statement.inputs:
                for own, slots in row_slots(expr):
                    writer = self.writer[slots]
                    rows.append(own[writer >= 0] + offset)
                    writers.append(writer[writer >= 0])
        return np.concatenate(rows, dtype=np.int32), np.concatenate(writers)

    @cached_property
    def parents(self) -> scipy.sparse.csr_array:
        return scipy.sparse.csr_array((np.ones(len(self._edges[0]), bool), self._edges), (self.size, self.size))

    @cached_property
    def children(self) -> scipy.sparse.csr_array:
        return self.parents.T.tocsr()

    def nodes(self, test: Callable[[Statement], Mask | bool]) -> Mask:
        masks = [np.broadcast_to(test(statement), statement.count) for statement in self.statements]
        return np.concatenate([np.zeros(0, bool), *masks])

    @cached_property
    def is_definition(self) -> Mask:
        return self.nodes(lambda statement: isinstance(statement, Definition))

    def writers_of(self, slots: Ints | Mask) -> Mask:
        marked = np.zeros(self.size + 1, bool)
        marked[self.writer[slots]] = True
        return marked[:-1]

    def slots_of(self, nodes: Mask) -> Mask:
        return np.append(nodes, False)[self.writer]

    def split(self, nodes: Ints) -> list[Ints]:
        return np.split(nodes, self.offsets[1:-1]) if self.statements else []

    def select(self, nodes: Mask) -> list[Statement]:
        return [part for s, mask in zip(self.statements, self.split(nodes), strict=True) for part in s.where(mask)]

    def locate(self, node: int) -> tuple[Statement, int]:
        position = int(np.searchsorted(self.offsets, node, "right")) - 1
        return self.statements[position], node - int(self.offsets[position])

    def ancestors(self, nodes: Mask, through: Mask | None = None) -> Mask:
        """The nodes and all that they depend on. Beyond the first, only nodes in `through` are passed through."""
        return _reach(*self._edges, nodes, through)

    def sources_of(self, slots: Mask) -> Mask:
        """The written slots among these, and those that they are defined from."""
        writers = self.writers_of(slots)
        return self.slots_of(writers | self.ancestors(writers & self.is_definition, self.is_definition))

    def descendants(self, nodes: Mask, through: Mask | None = None) -> Mask:
        return _reach(*self._edges[::-1], nodes, through)

    def influence(self, sources: Ints, most: int) -> scipy.sparse.csr_array | None:
        """A row for each source: itself, and the nodes that it reaches through definitions. None if over `most`."""
        shape = len(sources), self.size
        reached = front = scipy.sparse.csr_array(
            (np.ones(len(sources), bool), (np.arange(len(sources)), sources)), shape
        )
        onward = self.children
        passing = scipy.sparse.csr_array(scipy.sparse.diags_array(self.is_definition, dtype=bool) @ self.children)
        while front.nnz:
            front = scipy.sparse.csr_array((front @ onward) > reached)
            reached, onward = reached + front, passing
            if reached.nnz > most:
                return None
        return reached

    def cycles(self) -> Ints:
        """For each node, a number shared by those on a common cycle, or -1."""
        labels = scipy.sparse.csgraph.connected_components(self.parents, connection="strong")[1]
        return np.where((np.bincount(labels)[labels] > 1) | self.parents.diagonal(), labels, -1)

    def levels(self) -> Ints:
        """The longest chain of dependence above each node. There must be no cycle."""
        levels, waiting = np.zeros(self.size, np.int64), np.diff(self.parents.indptr).astype(np.int64)
        edges = (part.astype(np.int64) for part in (self.children.indptr, self.children.indices))
        native(_deepen)(*edges, waiting, np.argsort(waiting > 0, kind="stable"), int((waiting == 0).sum()), levels)
        return levels


@kernel(checked=False)
def _deepen(edges: Vector, children: Vector, waiting: Vector, queue: Vector, queued: int, levels: Vector) -> None:
    """Kahn's algorithm. The queue starts with the nodes that wait for none."""
    done = 0
    while done < queued:
        node = queue[done]
        for edge in range(edges[node], edges[node + 1]):
            child = children[edge]
            levels[child] = max(levels[child], levels[node] + 1)
            waiting[child] = waiting[child] - 1
            if waiting[child] == 0:
                queue[queued] = child
                queued = queued + 1
        done = done + 1


def _reach(starts: Ints, ends: Ints, nodes: Mask, through: Mask | None) -> Mask:
    """Without SciPy, whose import would double the wait for a small model."""
    if through is not None:
        is_open = (through | nodes)[starts]
        starts, ends = starts[is_open], ends[is_open]
    reached, queue = nodes.astype(np.int32), np.empty(len(nodes), np.int32)
    queue[: reached.sum()] = np.flatnonzero(nodes)
    latest, earlier = np.full(len(nodes), -1, np.int32), np.empty(len(starts), np.int32)
    native(_search, quick=True, brief=True)(starts, ends, latest, earlier, queue, int(reached.sum()), reached)
    return reached > 0


@kernel(checked=False)
def _search(
    starts: Vector, ends: Vector, latest: Vector, earlier: Vector, queue: Vector, queued: int, reached: Vector
) -> None:
    """Breadth first. Each node's edges are first linked into a list, from its `latest` through `earlier` ones."""
    for k in range(len(starts)):
        earlier[k] = latest[starts[k]]
        latest[starts[k]] = k
    done = 0
    while done < queued:
        edge = latest[queue[done]]
        while edge >= 0:
            if not reached[ends[edge]]:
                reached[ends[edge]] = 1
                queue[queued] = ends[edge]
                queued = queued + 1
            edge = earlier[edge]
        done = done + 1


def components(edges: list[tuple[int, int]], count: int) -> list[tuple[list[int], bool]]:
    """Items that depend on one another, with whether they do so in a cycle. An edge runs from earlier to later."""
    try:  # most models have no cycle, and so need not wait for SciPy to be imported
        return _condensed(edges, list(range(count)))
    except CycleError:
        starts, ends = np.array(edges).T
        graph = scipy.sparse.csr_array((np.ones(len(edges)), (starts, ends)), (count, count))
        return _condensed(edges, scipy.sparse.csgraph.connected_components(graph, connection="strong")[1].tolist())


def _condensed(edges: list[tuple[int, int]], labels: list[int]) -> list[tuple[list[int], bool]]:
    members: dict[int, list[int]] = {}
    for item, label in enumerate(labels):
        members.setdefault(label, []).append(item)
    sorter = TopologicalSorter[int](dict.fromkeys(members, ()))
    for start, end in edges:
        if labels[start] != labels[end]:
            sorter.add(labels[end], labels[start])
    cyclic = {labels[start] for start, end in edges if labels[start] == labels[end]}
    return [(members[label], label in cyclic) for label in sorter.static_order()]


def statement_writers(statements: Sequence[Statement], slot_count: int) -> Ints:
    """For each slot, the position of the statement that writes it, or -1."""
    writers = np.full(slot_count, -1, np.int32)
    for position, statement in enumerate(statements):
        writers[statement.slots] = position
    return writers


def present(numbers: Ints) -> list[int]:
    """The distinct numbers, of which there are few, from -1 up."""
    return [int(numbers[0])] if is_uniform(numbers) else (np.flatnonzero(np.bincount(numbers + 1)) - 1).tolist()


def in_order(statements: Sequence[Statement], slot_count: int) -> list[tuple[list[Statement], bool]]:
    """Groups of statements, each after those that it reads, with whether the group is a recursion."""
    writers = statement_writers(statements, slot_count)
    edges = [
        (writer, position)
        for position, statement in enumerate(statements)
        for read in reads(*statement.inputs)
        for writer in present(writers[read.slots])
        if writer >= 0
    ]
    return [([statements[k] for k in group], cyclic) for group, cyclic in components(edges, len(statements))]


def on_cycles(statements: Sequence[Statement], slot_count: int) -> Mask:
    """The slots that depend on themselves."""
    marked = np.zeros(slot_count, bool)
    for group, is_recursive in in_order(statements, slot_count):
        if is_recursive:
            dependencies = Dependencies(group, slot_count)
            marked |= dependencies.slots_of(dependencies.cycles() >= 0)
    return marked


def needed_for(statements: Sequence[Statement], wanted: Mask) -> list[Statement]:
    """The rows that the wanted slots depend on, and the statements that write nothing, in order of dependence."""
    wanted, kept = wanted.copy(), list[Statement]()
    for group, is_recursive in reversed(in_order(statements, len(wanted))):
        if is_recursive:
            dependencies = Dependencies(group, len(wanted))
            group = dependencies.select(dependencies.ancestors(dependencies.writers_of(wanted)))
        elif len(group[0].slots):
            group = group[0].where(group[0].writing(wanted))  # type: ignore[attr-defined]
        for statement in group:
            for read in reads(*statement.inputs):
                wanted[read.slots] = True
        kept += group
    return kept[::-1]


def defined_from(statements: Sequence[Statement], sources: Mask) -> Mask:
    """The marked slots, and those that definitions derive from them."""
    marked = sources.copy()
    for group, is_recursive in in_order(only(Definition, statements), len(marked)) if sources.any() else ():
        if is_recursive:
            dependencies = Dependencies(group, len(marked))
            marked |= dependencies.slots_of(
                dependencies.descendants(np.concatenate([s.reading(marked) for s in group]))
            )
        else:
            rows, slots = group[0].outputs()
            marked[slots] |= group[0].reading(marked)[rows]
    return marked
