"""Copying what depends on summed unknowns, once for each joint state, down to a table of log weights."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import scipy

from lacewing.common.arrays import Floats, Ints
from lacewing.common.errors import Location
from lacewing.graph.dependencies import Dependencies, in_order
from lacewing.graph.expansion import expand, whole
from lacewing.graph.expressions import Block, Call, Column, Expr, Read, distinct, is_constant, reads, spread
from lacewing.graph.folding import call, refold
from lacewing.graph.functions import CHOOSE, MULTIPLY, SUM
from lacewing.graph.statements import Definition, Factor, Statement, only, slots_of
from lacewing.planning.simplifier import Simplifier
from lacewing.planning.summing.selection import Summed, scope_keys
from lacewing.planning.summing.tables import Tables, padded

FEWEST_TERMS, SHORTEST_SUM = 1000, 12


@dataclass
class LogWeights:
    """The entries of the tables in `Summed.scopes`: `constants + matrix @ leaves`, with the leaves in slots."""

    constants: Floats
    matrix: scipy.sparse.csr_array
    leaves: Ints


class Replication:
    """The statements must have no summed unknown in the arguments of a draw."""

    def __init__(self, statements: list[Statement], summed: Summed, simplifier: Simplifier) -> None:
        self.slots, self.simplifier, self.summed = simplifier.slots, simplifier, summed
        self.dependencies = dependencies = Dependencies(statements, self.slots.count)
        reached = dependencies.influence(dependencies.writer[summed.slots], np.iinfo(np.int32).max)
        assert reached is not None
        self.tables = Tables(padded(scipy.sparse.csr_array(reached.T)), summed.domains)
        self.is_copied = self.tables.members[:, 0] >= 0
        self.is_copied_slot = dependencies.slots_of(self.is_copied)
        copied = np.flatnonzero(self.is_copied_slot)
        sizes = self.tables.sizes[dependencies.writer[copied]]
        self.first_copy = np.zeros(self.slots.count, np.int32)
        self.first_copy[copied] = self.slots.allocate(int(sizes.sum()))[np.cumsum(sizes) - sizes]
        owners, states = spread(summed.domains)
        self.slots.set(self.first_copy[summed.slots][owners] + states, (summed.lower[owners] + states).astype(float))
        self.definitions: list[Statement] = []

    def untouched(self) -> list[Statement]:
        return self.dependencies.select(~self.is_copied)

    def run(self) -> LogWeights:
        """Afterwards `definitions` has what the leaves need. The untouched statements must be simplified first."""
        dependencies, scopes = self.dependencies, Tables(self.summed.scopes, self.summed.domains)
        keys = scope_keys(scopes.members)
        by_key = np.argsort(keys)
        offsets = dict(zip(dependencies.statements, dependencies.offsets, strict=False))
        self.constants = np.zeros(int(scopes.sizes.sum()))
        self.uses: list[tuple[Ints, Ints, Floats]] = []  # entries, slots and weights
        for group, _ in in_order(dependencies.statements, len(self.first_copy)):
            copies = [self._copy(s, offsets[s]) for s in group if isinstance(s, Definition | Factor)]
            copies = [copy for copy in copies if copy[0].count]
            self.definitions += self.simplifier.run(only(Definition, (copy for copy, _, _ in copies)), splits=True)
            for factor, nodes, states in copies:
                if isinstance(factor, Factor):
                    own = by_key[np.searchsorted(keys, scope_keys(self.tables.members[nodes]), sorter=by_key)]
                    self._weigh(replace(factor, subject=scopes.offsets[own] + states))
        entries, slots, weights = (np.concatenate(column) for column in zip(*self.uses, strict=True))
        is_known = self.slots.known[slots]
        amounts = np.nan_to_num(weights * self.slots.values[slots], nan=-np.inf, neginf=-np.inf)[is_known]
        self.constants += np.bincount(entries[is_known], amounts, len(self.constants))
        leaves, columns = np.unique(slots[~is_known], return_inverse=True)
        matrix = scipy.sparse.csr_array(
            (weights[~is_known], (entries[~is_known], columns)), (len(self.constants), len(leaves))
        )
        return LogWeights(self.constants, matrix, leaves)

    def _copy(self, statement: Statement, offset: int) -> tuple[Statement, Ints, Ints]:
        rows = np.flatnonzero(self.is_copied[offset : offset + statement.count])
        owners, states = spread(self.tables.sizes[rows + offset])
        nodes, copy = rows[owners] + offset, statement.take(rows[owners])
        if not copy.count:
            return copy, nodes, states
        if isinstance(copy, Definition) and isinstance(copy.target, Block):
            value = copy.value
            assert isinstance(value, Call)
            args = tuple(self._in_state(arg, nodes, states) for arg in value.args)
            copy = replace(copy, value=Call(value.function, args))
        else:
            copy = copy.map(lambda expr: self._in_state(expr, nodes, states))
        if isinstance(copy, Definition):
            target = copy.target.unshared() if isinstance(copy.target, Block) else copy.target
            targets = Read(
                self.first_copy[slots_of(target)] + states[replace(copy, target=target).outputs()[0]].astype(np.int32)
            )
            copy = replace(copy, target=replace(target, body=targets) if isinstance(target, Block) else targets)
        return copy, nodes, states

    def _in_state(self, expr: Expr, nodes: Ints, states: Ints) -> Expr:
        if not any(self.is_copied_slot[read.slots].any() for read in reads(expr)):
            return expr
        match expr:
            case Read(slots):
                rows, result = np.flatnonzero(self.is_copied_slot[slots]), slots.copy()
                own = self.tables.locate(nodes[rows], states[rows], self.tables, self.dependencies.writer[slots[rows]])
                result[rows] = self.first_copy[slots[rows]] + own
                return Read(result)
            case Block():
                block, owners = expr.unshared(), spread(expr.sizes)[0]
                return replace(block, body=self._in_state(block.body, nodes[owners], states[owners]))
            case Call(function, (options, *indices)) if function is CHOOSE:
                # The choice is made first, so that the options that it passes over are not copied.
                indices = [self._known(self._in_state(index, nodes, states), len(nodes)) for index in indices]
                if all(map(is_constant, indices)):
                    return self._in_state(call(CHOOSE, (options, *indices), len(nodes)), nodes, states)
                return Call(CHOOSE, (self._in_state(options, nodes, states), *indices))
            case Call(function, args):
                return Call(function, tuple(self._in_state(arg, nodes, states) for arg in args))
        return expr

    def _known(self, expr: Expr, count: int) -> Expr:
        return refold(self.simplifier.renamed(expr), count, self.slots)

    def _weigh(self, factor: Factor) -> None:
        """The factor's subjects are its entries."""
        for piece in self.simplifier.parts(factor, splits=True):
            constants, parts = expand(piece) or (np.zeros(piece.count), [whole(piece)])
            self.constants += np.bincount(piece.subject, constants, len(self.constants))
            self.uses.append((np.zeros(0, int), np.zeros(0, int), np.zeros(0)))
            for part in parts:
                if count := len(part.rows):
                    target = Read(self.slots.allocate(count))
                    leaf = Definition(count=count, location=piece.location, target=target, value=part.value)
                    self.definitions += self.simplifier.add(leaf, splits=True)
                    uses = piece.subject[part.rows], self.simplifier.names[target.slots], part.weights
                    self.uses.append(self._added_up(*uses, piece.location))

    def _added_up(self, entries: Ints, slots: Ints, weights: Floats, location: Location) -> tuple[Ints, Ints, Floats]:
        """Many terms that belong to one entry alone, as an animal's at each trap, become one leaf.

        Their sum then vectorises, which the circuit's does not.
        """
        order = np.argsort(entries, kind="stable")
        firsts = np.flatnonzero(np.diff(entries[order], prepend=-1))
        is_long = len(slots) >= max(FEWEST_TERMS, SHORTEST_SUM * len(firsts))
        if not is_long or self.slots.known[slots].any() or len(distinct(slots)) < len(slots):
            return entries, slots, weights
        terms = Call(MULTIPLY, (Column(weights[order]), Read(slots[order])))
        total = Call(SUM, (Block.packed(terms, len(firsts), (np.diff(firsts, append=len(order)),)),))
        target = Read(self.slots.allocate(len(firsts)))
        self.definitions.append(Definition(count=len(firsts), location=location, target=target, value=total))
        return entries[order[firsts]], target.slots, np.ones(len(firsts))
