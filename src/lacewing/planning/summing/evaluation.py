"""Code for a circuit: its value, its derivatives by the leaves, and exact draws of what it sums over."""

from math import inf
from typing import Any, NamedTuple

import numpy as np

from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Module, current
from lacewing.compiler.control import add_to_target
from lacewing.compiler.intrinsics import RandomSource, Rng, Vector, detach, exp, log, select, with_partials
from lacewing.compiler.kernels import kernel
from lacewing.graph.emission import each_row
from lacewing.graph.frames import Frame
from lacewing.planning.summing.circuit import Circuit, Conditionals
from lacewing.planning.summing.selection import Summed

NEAR_THE_CUT = 0.75


class _Rows(NamedTuple):
    edges: Vector
    columns: Vector
    weights: Vector


@kernel(checked=False)
def row_sum(rows: _Rows, row: int, start: float, values: Vector) -> float:
    total = start
    for k in range(rows.edges[row], rows.edges[row + 1]):
        total = total + rows.weights[k] * values[rows.columns[k]]
    return total


@kernel(checked=False)
def _forward(
    stages: Vector, nodes: Vector, constants: Vector, rows: _Rows, values: Vector, shares: Vector, totals: Vector
) -> None:
    first = len(values) - len(totals)
    for stage in range(len(stages) - 1):
        for node in range(stages[stage], stages[stage + 1]):
            top = -1e300
            for entry in range(nodes[node], nodes[node + 1]):
                shares[entry] = row_sum(rows, entry, constants[entry], values)
                top = max(top, shares[entry])
            for entry in range(nodes[node], nodes[node + 1]):
                shares[entry] = shares[entry] - top
            values[first + node] = top
        for entry in range(nodes[stages[stage]], nodes[stages[stage + 1]]):
            shares[entry] = exp(shares[entry])
        for node in range(stages[stage], stages[stage + 1]):
            total = 0.0
            for entry in range(nodes[node], nodes[node + 1]):
                total = total + shares[entry]
            totals[node] = total
        for node in range(stages[stage], stages[stage + 1]):
            values[first + node] = values[first + node] + log(totals[node])


@kernel(checked=False)
def _backward(nodes: Vector, seeds: Vector, uses: _Rows, shares: Vector, totals: Vector, flows: Vector) -> None:
    """An entry's flow is the number of times that it is expected to be taken."""
    first = len(seeds) - len(totals)
    for node in range(len(totals) - 1, -1, -1):
        flow = row_sum(uses, first + node, seeds[first + node], flows)
        scale = flow / totals[node] if flow > 0 else 0.0
        for entry in range(nodes[node], nodes[node + 1]):
            flows[entry] = scale * shares[entry]


@kernel(checked=False)
def _draw(rng: Rng, given: Any, nodes: Vector, shares: Vector, totals: Vector, states: Vector) -> None:
    for place in range(len(given.order)):
        cell = given.first_cells[place]
        for k in range(given.neighbour_edges[place], given.neighbour_edges[place + 1]):
            cell = cell + given.strides[k] * states[given.neighbours[k]]
        node, chosen = given.nodes[cell], 0
        if node >= 0:
            remaining = rng.random() * totals[node]
            for entry in range(nodes[node], nodes[node + 1]):
                if shares[entry] > 0:
                    chosen = entry - nodes[node]
                remaining = remaining - shares[entry]
                if remaining < 0:
                    break
        states[given.order[place]] = given.choices[given.first_choices[cell] + chosen]


def constant_rows(matrix: Any) -> _Rows:
    return _Rows(*(Array.constant(part) for part in (matrix.indptr, matrix.indices, matrix.data)))


class Evaluation:
    """The shares of the latest evaluation stay in the workspace, for `draw`."""

    def __init__(self, module: Module, summed: Summed, circuit: Circuit) -> None:
        self.summed, self.circuit = summed, circuit
        self._sizes = len(circuit.constants), len(circuit.node_edges) - 1
        self._memories = [module.state(np.zeros(size)) for size in self._sizes]
        self.near_cut = module.state(np.zeros(2))  # the draws in which a count came near its cut, and all draws

    def _shares_and_totals(self) -> list[Array]:
        return [Array(current().pointer(memory), (n,)) for memory, n in zip(self._memories, self._sizes, strict=True)]

    def add_to_density(self, frame: Frame) -> None:
        circuit, leaves = self.circuit, self.circuit.leaves
        shares, totals = self._shares_and_totals()
        values = Array.allocate(circuit.total_weights.shape, zeroed=False)
        flows = Array.allocate(shares.shape, zeroed=False)
        nodes, seeds = Array.constant(circuit.node_edges), Array.constant(circuit.total_weights)
        with each_row(len(leaves)) as cursor:
            leaf = detach(frame.load(leaves, cursor)) if len(leaves) else 0.0
            values.write([cursor.row], select(leaf > -inf, leaf, -inf))
        if self._sizes[1]:
            stages, constants = Array.constant(circuit.stage_edges), Array.constant(circuit.constants)
            _forward(stages, nodes, constants, constant_rows(circuit.matrix), values, shares, totals)
            uses = constant_rows(circuit.matrix.T.tocsr())
            _backward(nodes, seeds, uses, shares, totals, flows)
        roots = np.flatnonzero(circuit.total_weights)
        add_to_target(Array.constant(np.array([circuit.total_constant])).element([0]))
        with each_row(len(roots)) as cursor:
            add_to_target(seeds.element([cursor.pick(roots)]) * values.element([cursor.pick(roots)]))
        with each_row(len(leaves)) as cursor:
            seed = seeds.element([cursor.row])
            slope = row_sum(uses, cursor.row, seed, flows) if self._sizes[1] else seed
            if len(leaves):
                add_to_target(with_partials(0.0, (frame.load(leaves, cursor), slope)))

    def draw(self, frame: Frame) -> None:
        summed, states = self.summed, Array.allocate(self.summed.slots.shape, "int", zeroed=False)
        given = Conditionals(*map(Array.constant, self.circuit.conditionals))  # type: ignore[arg-type]
        shares, totals = self._shares_and_totals()
        _draw(RandomSource(), given, Array.constant(self.circuit.node_edges), shares, totals, states)
        positions = frame.storage.positions(summed.slots)
        with each_row(len(positions)) as cursor:
            frame.storage.array().write(
                [cursor.pick(positions)], states.element([cursor.row]) + cursor.pick(summed.lower)
            )
        if len(cut := np.flatnonzero(summed.is_cut)):
            _count_near_cut(
                states, cut, (summed.domains[cut] * NEAR_THE_CUT), Array(current().pointer(self.near_cut), (2,))
            )


@kernel(checked=False)
def _count_near_cut(states: Vector, cut: Vector, marks: Vector, counts: Vector) -> None:
    near = 0.0
    for k in range(len(cut)):
        near += float(states[cut[k]] >= marks[k])
    counts[0] += min(near, 1.0)
    counts[1] += 1.0
