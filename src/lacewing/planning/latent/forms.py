"""The linear steps of a trace as sums over variables, which are chosen so that the sums are short.

A state of a recursion would be a sum over all earlier shocks. So it becomes a variable, and its own shock is solved
for, which is the centred form of the model. A long sum becomes a variable too, tied to its terms by a constraint.
"""

from typing import NamedTuple

import numpy as np

from lacewing.common.arrays import Floats, Ints, Mask
from lacewing.compiler.intrinsics import Matrix, Vector
from lacewing.compiler.kernels import kernel
from lacewing.compiler.native import native
from lacewing.compiler.tracing import DIVIDE, MULTIPLY, SUBTRACT
from lacewing.planning.latent.monomials import Table
from lacewing.planning.latent.steps import HYPER, LINEAR, Steps, derivatives

SHORTEST_RECURSION = 8
LONGEST_SUM = 64  # of effects in arrays
MOST_CONSTRAINTS = 64
MOST_SCALES = 16  # in a row; a longer run is a recursion, which would take quadratic time to follow
LEAST_TO_OPTIMISE = 500_000  # nodes
DEFINED, NEVER = -1, 2**30  # generations: of a node that is no variable, and of one that is never solved for
_USES, _HEIGHT, _DEPTH, _LENGTH, _VERDICT = range(5)
_RECURRENT, _LONG = 1, 2


class Sums(NamedTuple):
    """Each node is a variable, or the sum of a span of edges. Node 0 is the constant, and the effects follow it."""

    spans: Ints
    generations: Ints  # how many exchanges lie behind a variable
    links: Ints  # of an edge: its node and its monomial
    amounts: Floats


class Expanded(NamedTuple):
    ends: Ints  # of each sum, after a 0
    nodes: Ints
    monomials: Ints
    amounts: Floats


class Forms:
    def __init__(self, steps: Steps, inputs: int, is_large: Mask, scaling: Ints) -> None:
        """`is_large` is by effect. `scaling` are further steps that multiply or divide by a hyperparameter's value."""
        self.steps, (links, numbers) = steps, steps.trace
        linear = np.flatnonzero(steps.kinds == LINEAR)
        self.count, self.effects = len(linear) + 1, len(is_large)
        self.budget = 3 * self.count + 3_000_000  # of edges that are followed
        self.nodes = np.zeros(len(links), np.int32)
        self.nodes[linear] = 1 + np.arange(len(linear))
        read = np.append(linear[linear > inputs], scaling)
        which, sides = np.nonzero((steps.kinds[links[read, 1:3]] == HYPER) & (links[read, :1] <= DIVIDE))
        self.values, firsts, sources = np.unique(numbers[read[which], sides], True, True)
        self.operands = np.column_stack([links[read[which[firsts]], 3], sides[firsts]])  # where each comes from
        self.table = Table.of(len(self.values), 2 * len(self.values) + 4 * self.budget)
        self.factors = np.zeros(len(links), np.int32)  # the monomial that a step adds, or multiplies by
        self.factors[read[which]] = 1 + sources
        quotients = read[links[read, 0] == DIVIDE]
        self.factors[quotients] = self.table.times(np.zeros(len(quotients), np.int32), self.factors[quotients], -1)

        room = 2 * self.count + 3 * MOST_CONSTRAINTS + 2 * self.budget
        spans = 2 * (np.arange(self.count + MOST_CONSTRAINTS)[:, None] + [0, 1])
        self.sums = Sums(spans, np.full(len(spans), DEFINED), np.zeros((room, 2), np.int32), np.zeros(room))
        self.sums.generations[: self.effects + 1] = np.append(NEVER, np.where(is_large, 0, NEVER))
        self._add_edges(linear[linear > inputs])
        self.log_volume = 0.0  # of the map from the variables to the effects
        self.constraints: Ints = np.zeros(0, int)
        self.exchanged: Ints = np.zeros(0, int)  # the monomial of each shock that was solved for

    @np.errstate(all="ignore")
    def _add_edges(self, defined: Ints) -> None:
        (operations, *operands), (first, second) = (
            self.steps.trace.links[defined, :3].T,
            self.steps.trace.numbers[defined, :2].T,
        )
        is_sum, is_scale = operations <= SUBTRACT, np.isin(operations, (MULTIPLY, DIVIDE))
        for side, partial in enumerate(derivatives(operations, first, second)):
            edges = slice(2 * (self.effects + 1) + side, 2 * self.count, 2)
            self.sums.links[edges, 0] = nodes = self.nodes[operands[side]]
            self.sums.links[edges, 1] = np.where(np.where(nodes, is_scale, is_sum), self.factors[defined], 0)
            self.sums.amounts[edges] = np.where(nodes, partial, np.where(is_sum, partial * (first, second)[side], 0))

    def peeled(self, steps: Ints, weights: Floats, scales: Ints) -> Ints:
        """The nodes of which these steps are multiples. The factors go into the weights and scales."""
        nodes: Ints = self.nodes[steps]
        pending = np.arange(len(steps))
        for _ in range(MOST_SCALES):
            edges: Ints = 2 * nodes[pending, None] + [0, 1]
            is_used = self.sums.amounts[edges] != 0
            is_multiple = (is_used.sum(axis=1) == 1) & (self.sums.links[edges, 0] * is_used).any(axis=1)
            pending, edges = pending[is_multiple], edges[is_multiple][is_used[is_multiple]]
            nodes[pending], weights[pending] = self.sums.links[edges, 0], weights[pending] * self.sums.amounts[edges]
            scales[pending] = self.table.times(scales[pending], self.sums.links[edges, 1])
        return nodes

    def expand(self, rows: Ints) -> Expanded | None:
        """Choose the variables. Gives the rows, the effects and the constraints, unless they are too long."""
        sums, facts, quick = self.sums, np.zeros((self.count, 5), np.int32), self.count < LEAST_TO_OPTIMISE
        facts[rows, _USES] = 1
        facts[: self.effects + 1, _LENGTH] = sums.generations[: self.effects + 1] == 0
        is_row = facts[:, _USES].copy()
        native(_survey, quick)(sums, self.effects + 1, is_row, facts)
        recurrent, long = (np.flatnonzero(facts[:, _VERDICT] == verdict) for verdict in (_RECURRENT, _LONG))
        if len(long) > min(MOST_CONSTRAINTS, facts[long, _LENGTH].min(initial=NEVER) / 4):
            long = long[:0]  # so many are no exception: the model is dense
        self.constraints, top = self.count + np.arange(len(long)), 2 * self.count
        for node, constraint in zip(long, self.constraints, strict=True):
            sums.links[top : top + 3] = *sums.links[2 * node : 2 * node + 2], (node, 0)
            sums.amounts[top : top + 3] = *sums.amounts[2 * node : 2 * node + 2], -1.0
            sums.spans[constraint], sums.generations[node] = (top, top := top + 3), NEVER
        wanted = np.concatenate([recurrent, rows, 1 + np.arange(self.effects), self.constraints])
        ends, self.exchanged = np.full(len(wanted) + 1, top), np.zeros(len(recurrent), int)
        stack = np.zeros((2 * self.budget, 2), np.int32), np.zeros(2 * self.budget)
        seen = np.zeros(len(sums.spans), np.int32)
        if not native(_expand, quick)(sums, self.table, wanted, ends, self.exchanged, stack, seen, self.budget):
            return None
        first, last = ends[len(recurrent)], ends[-1]
        is_pivot = sums.links[ends[0] : first, 0] == np.repeat(recurrent, np.diff(ends[: len(recurrent) + 1]))
        self.log_volume = float(np.log(np.abs(sums.amounts[ends[0] : first][is_pivot])).sum())
        nodes, monomials = sums.links[first:last].T
        return Expanded(ends[len(recurrent) :] - first, nodes, monomials, sums.amounts[first:last])


@kernel(checked=False)
def _survey(sums: Sums, first: int, is_row: Vector, facts: Matrix) -> None:
    """Height and depth count the nodes with several uses on the longest paths above and below a node."""
    for node in range(len(facts) - 1, first - 1, -1):
        for edge in range(2 * node, 2 * node + 2 if facts[node, _USES] else 0):
            below = sums.links[edge, 0]
            facts[below, _USES] += 1
            facts[below, _HEIGHT] = max(facts[below, _HEIGHT], facts[node, _HEIGHT] + int(facts[node, _USES] > 1))
    for node in range(first, len(facts)):
        depth = length = 0
        for edge in range(2 * node, 2 * node + 2):
            below = sums.links[edge, 0]
            depth = max(depth, facts[below, _DEPTH] + int(below >= first and facts[below, _USES] > 1))
            length += 1 if facts[below, _VERDICT] else facts[below, _LENGTH]
        height, is_shared = facts[node, _HEIGHT], facts[node, _USES] > 1
        facts[node, _DEPTH], facts[node, _LENGTH] = depth, min(length, NEVER // 2)
        if is_shared and min(depth, height) > 0 and depth + height >= SHORTEST_RECURSION:
            facts[node, _VERDICT] = _RECURRENT
        elif length > LONGEST_SUM and (is_shared or is_row[node] > 0):
            facts[node, _VERDICT] = _LONG


@kernel(checked=False)
def _expand(
    sums: Sums, table: Table, wanted: Vector, ends: Vector, exchanged: Vector, stack: tuple, seen: Vector, budget: int
) -> bool:
    """Append each wanted node's sum over variables to the edges. The first few are then made variables."""
    links, amounts = stack
    top = ends[0]
    for k in range(len(wanted)):
        links[0, 0], links[0, 1], amounts[0] = wanted[k], 0, 1.0
        depth, budget = 1, budget - 1
        while depth > 0 and budget > 0:
            depth -= 1
            node, monomial, amount = links[depth, 0], links[depth, 1], amounts[depth]
            if sums.generations[node] != DEFINED:
                sums.links[top, 0], sums.links[top, 1], sums.amounts[top] = node, monomial, amount
                top += 1
            else:
                for edge in range(sums.spans[node, 0], sums.spans[node, 1]):
                    if sums.amounts[edge] != 0:
                        links[depth, 0], amounts[depth] = sums.links[edge, 0], amount * sums.amounts[edge]
                        links[depth, 1] = table.product(monomial, sums.links[edge, 1], 1)
                        depth, budget = depth + 1, budget - 1
        ends[k + 1] = top
        if k < len(exchanged):
            exchanged[k] = _exchange(sums, table, wanted[k], ends[k], top, seen)
    return budget > 0


@kernel(checked=False)
def _exchange(sums: Sums, table: Table, node: int, start: int, stop: int, seen: Vector) -> int:
    """Solve a node's sum for its earliest variable, and let the node take that one's place. Gives its monomial."""
    for edge in range(start, stop):
        seen[sums.links[edge, 0]] += 1
    pivot, generation = -1, NEVER
    for edge in range(start, stop):
        if seen[sums.links[edge, 0]] == 1 and sums.generations[sums.links[edge, 0]] < generation:
            pivot, generation = edge, sums.generations[sums.links[edge, 0]]
    for edge in range(start, stop):
        seen[sums.links[edge, 0]] = 0
    if pivot < 0:
        return 0
    solved, monomial, amount = sums.links[pivot, 0], sums.links[pivot, 1], sums.amounts[pivot]
    sums.links[pivot, 0], sums.links[pivot, 1], sums.amounts[pivot] = node, 0, -1.0
    for edge in range(start, stop):
        sums.links[edge, 1] = table.product(sums.links[edge, 1], monomial, -1)
        sums.amounts[edge] = -sums.amounts[edge] / amount
    sums.spans[solved, 0], sums.spans[solved, 1] = start, stop
    sums.generations[solved], sums.generations[node] = DEFINED, generation + 1
    return monomial
