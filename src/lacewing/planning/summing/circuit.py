"""Variable elimination as a list of log-sum-exp nodes, each over entries that are linear in leaves and earlier nodes.

An impossible entry is dropped, a node with one entry left is passed on as that entry, and equal nodes are kept once.
So states that the data rule out cost nothing, and equal capture histories are computed together.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from lacewing.common.arrays import Floats, Ints
from lacewing.graph.expressions import distinct_rows, mix, spread, totals
from lacewing.planning.summing.ordering import Round
from lacewing.planning.summing.replication import LogWeights
from lacewing.planning.summing.selection import Summed
from lacewing.planning.summing.tables import Tables

MOST_REMEMBERED = 20_000  # up to this many nodes, those of earlier rounds are reused too


class Conditionals(NamedTuple):
    """How to draw the variables, last eliminated first. A cell is a variable given one state of its neighbours."""

    order: Ints
    neighbour_edges: Ints  # these and the next are by place in `order`
    first_cells: Ints
    neighbours: Ints
    strides: Ints
    nodes: Ints  # by cell, or -1 where there is no choice
    first_choices: Ints  # by cell
    choices: Ints  # the state for each entry of the cell's node


@dataclass
class Circuit:
    """Values are numbered through the leaves and then the nodes. Edges are as in a sparse matrix."""

    leaves: Ints
    stage_edges: Ints  # into nodes
    node_edges: Ints  # into entries
    constants: Floats
    matrix: scipy.sparse.csr_array  # entries by values
    total_constant: float
    total_weights: Floats  # by value
    conditionals: Conditionals


def _widened(matrix: scipy.sparse.csr_array, columns: int) -> scipy.sparse.csr_array:
    return scipy.sparse.csr_array((matrix.data, matrix.indices, matrix.indptr), (matrix.shape[0], columns))


def _edges(sizes: Ints) -> Ints:
    return np.append(0, np.cumsum(sizes)).astype(np.int64)


def _sums(keys: Ints, edges: Ints) -> Ints:
    return np.diff(np.append(np.uint64(0), np.cumsum(keys, dtype=np.uint64))[edges])


def entry_keys(constants: Floats, matrix: scipy.sparse.csr_array) -> Ints:
    """Equal for entries that are the same."""
    terms = mix(mix(matrix.indices) ^ matrix.data.view(np.uint64))
    rounded = np.where(np.abs(constants) < 1e15, constants.clip(-1e15, 1e15).round(11), constants)  # no overflow
    return _sums(terms, matrix.indptr) + mix((rounded + 0.0).view(np.uint64))


class _Elimination:
    def __init__(self, summed: Summed, weights: LogWeights) -> None:
        self.domains, self.tables = summed.domains, Tables(summed.scopes, summed.domains)
        self.constants, self.matrix, self.leaf_count = weights.constants, weights.matrix, len(weights.leaves)
        self.keys = np.zeros(0, np.uint64)  # by node
        self.stages: list[tuple[Ints, Floats, scipy.sparse.csr_array]] = []  # arities, and the entries
        self.cells: list[tuple[Tables, Ints, Ints, Ints]] = []  # by round: tables, then nodes, arities and choices

    def eliminate(self, step: Round) -> None:
        joint, rows, tables, states = step.join(self.tables, self.domains)
        sources, size = self.tables.offsets[tables] + states, int(joint.sizes.sum())
        constants = totals(rows, self.constants[sources], size)
        possible = np.flatnonzero(constants > -np.inf)
        is_possible = constants[rows] > -np.inf
        places = np.searchsorted(possible, rows[is_possible]), sources[is_possible]
        matrix = (
            scipy.sparse.csr_array((np.ones(len(places[0])), places), (len(possible), len(self.constants)))
            @ self.matrix
        )
        left = Tables(step.neighbours, self.domains)
        cells, choices = (column[possible] for column in spread(np.repeat(self.domains[step.variables], left.sizes)))
        arities = np.bincount(cells, minlength=int(left.sizes.sum()))
        constants, matrix, nodes = self._sum(arities, constants[possible], matrix)
        self.cells.append((left, nodes, arities, choices))
        entries = np.flatnonzero(np.repeat(step.owners < 0, self.tables.sizes))
        self.constants = np.append(self.constants[entries], constants)
        self.matrix = scipy.sparse.vstack([_widened(self.matrix[entries], matrix.shape[1]), matrix], "csr")
        self.tables = step.after(self.tables, self.domains)

    def _sum(
        self, arities: Ints, constants: Floats, matrix: scipy.sparse.csr_array
    ) -> tuple[Floats, scipy.sparse.csr_array, Ints]:
        """Each cell's log-sum-exp as a constant and a row of a matrix, and its node."""
        edges, owners = _edges(arities), spread(arities)[0]
        shifts = np.where(arities > 0, np.append(constants, 0.0)[edges[:-1]], -np.inf)
        constants = constants - shifts[owners]
        several = np.flatnonzero(arities > 1)
        keys = _sums(mix(entry_keys(constants, matrix) + mix(spread(arities)[1])), edges)[several]
        recent = self.keys if len(self.keys) <= MOST_REMEMBERED else self.keys[:0]
        first, numbers = distinct_rows(np.append(recent, keys))
        first, numbers = first[len(recent) :] - len(recent), numbers[len(recent) :] + len(self.keys) - len(recent)
        fresh, self.keys = several[first], np.append(self.keys, keys[first])
        if len(fresh):
            members, places = spread(arities[fresh])
            entries = edges[fresh][members] + places
            self.stages.append((arities[fresh], constants[entries], matrix[entries]))
        nodes = np.full(len(arities), -1)
        nodes[several] = numbers
        single, shape = np.flatnonzero(arities == 1), (len(arities), self.leaf_count + len(self.keys))
        passed = (
            scipy.sparse.csr_array((np.ones(len(single)), (single, edges[single])), (shape[0], len(constants))) @ matrix
        )
        made = scipy.sparse.csr_array((np.ones(len(several)), (several, self.leaf_count + nodes[several])), shape)
        return shifts, _widened(passed, shape[1]) + made, nodes


def build_circuit(summed: Summed, weights: LogWeights) -> Circuit:
    work = _Elimination(summed, weights)
    for step in summed.rounds:
        work.eliminate(step)
    leaf_count, count = work.leaf_count, work.leaf_count + len(work.keys)
    total_weights = totals(work.matrix.indices, work.matrix.data, count)
    is_live, stages, stop = total_weights > 0, [], count
    for arities, constants, matrix in reversed(work.stages):
        nodes, stop = is_live[stop - len(arities) : stop], stop - len(arities)
        entries = np.flatnonzero(np.repeat(nodes, arities))
        is_live[matrix[entries].indices] = True
        stages.append((arities[nodes], constants[entries], _widened(matrix[entries], count)))
    stages = [stage for stage in stages[::-1] if len(stage[0])] or [
        (np.zeros(0, int), np.zeros(0), scipy.sparse.csr_array((0, count)))
    ]
    all_arities, all_constants, matrices = zip(*stages, strict=True)
    live = np.flatnonzero(is_live)
    numbers = np.append(np.where(is_live[leaf_count:], np.cumsum(is_live[leaf_count:]) - 1, -1), -1)
    return Circuit(
        weights.leaves[is_live[:leaf_count]],
        _edges(np.array([len(arities) for arities in all_arities])),
        _edges(np.concatenate(all_arities)),
        np.concatenate(all_constants),
        scipy.sparse.csr_array(scipy.sparse.vstack(matrices, "csr")[:, live]),
        float(work.constants.sum()),
        total_weights[live],
        _conditionals(summed, work, numbers),
    )


def _conditionals(summed: Summed, work: _Elimination, numbers: Ints) -> Conditionals:
    tables, nodes, arities, choices = zip(*work.cells[::-1], strict=True)
    return Conditionals(
        np.concatenate([step.variables for step in summed.rounds[::-1]]),
        _edges(np.concatenate([(left.members >= 0).sum(axis=1) for left in tables])),
        _edges(np.concatenate([left.sizes for left in tables])),
        np.concatenate([left.members[left.members >= 0] for left in tables]),
        np.concatenate([left.strides[left.members >= 0] for left in tables]),
        numbers[np.concatenate(nodes)],
        _edges(np.concatenate(arities)),
        np.concatenate([*choices, [0]]),
    )
