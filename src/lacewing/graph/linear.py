"""Expressions as weighted sums of slots."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy

from lacewing.common.arrays import Floats, Ints
from lacewing.graph import functions
from lacewing.graph.dependencies import Dependencies
from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import Block, Call, Column, Expr, Read, is_constant, spread, take
from lacewing.graph.folding import constant_values
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, Statement, only

MOST_DEPTH = 100  # of definitions that are looked through
_PRODUCTS = (functions.MULTIPLY, functions.MULTIPLY_INFINITE)


@dataclass(frozen=True)
class Terms:
    """Each is a weight times a slot, and is added to one of the sums."""

    sums: Ints
    slots: Ints
    weights: Floats


class Expander:
    """Finds the terms of some sums. A part that is not linear is one term, with a slot of its own."""

    def __init__(self, count: int, statements: list[Statement], slots: Slots) -> None:
        self.slots = slots
        self.constants = np.zeros(count)
        self.stored: list[Statement] = []
        self._links = Dependencies([d for d in only(Definition, statements) if isinstance(d.target, Read)], slots.count)
        self._found: list[Terms] = []

    def add(self, definition: Definition, sums: Ints, weights: Floats) -> None:
        self._add(
            definition.value, sums, weights, ExpressionBuilder(self.slots, self.stored, len(sums), definition.location)
        )

    def _add(self, expr: Expr, sums: Ints, weights: Floats, builder: ExpressionBuilder) -> None:
        match expr:
            case Read(slots):
                is_known = self.slots.known[slots]
                np.add.at(self.constants, sums[is_known], (weights * self.slots.values[slots])[is_known])
                self._found.append(Terms(sums[~is_known], slots[~is_known], weights[~is_known]))
            case Call(functions.ADD | functions.SUBTRACT as function, (first, second)):
                self._add(first, sums, weights, builder)
                self._add(second, sums, weights if function is functions.ADD else -weights, builder)
            case Call(functions.NEGATE, (only_one,)):
                self._add(only_one, sums, -weights, builder)
            case Call(function, args) if function in _PRODUCTS and any(map(is_constant, args)):
                factor, other = args if is_constant(args[0]) else args[::-1]
                self._add(other, sums, weights * constant_values(factor, len(sums)), builder)
            case Call(functions.DIVIDE, (first, second)) if is_constant(second):
                self._add(first, sums, weights / constant_values(second, len(sums)), builder)
            case Call(functions.SUM, (Block() as terms,)):
                owners = spread(terms.sizes)[0]
                self._add(terms.unshared().body, sums[owners], weights[owners], builder.with_rows(len(owners)))
            case Call(functions.DOT, (Block() as first, Block() as second)):
                product = Call(functions.MULTIPLY, (first.unshared().body, second.unshared().body))
                self._add(Call(functions.SUM, (Block.packed(product, len(sums), first.shape),)), sums, weights, builder)
            case Call():
                self._add(builder.stored(expr), sums, weights, builder)
            case _:
                np.add.at(self.constants, sums, weights * constant_values(expr, len(sums)))

    def _collected(self) -> Terms:
        sums, slots, weights = (
            np.concatenate([np.zeros(0, int), *(getattr(terms, part) for terms in self._found)])
            for part in ("sums", "slots", "weights")
        )
        merged = scipy.sparse.csr_array((weights * 1.0, (sums, slots)), (len(self.constants), self.slots.count)).tocoo()
        return Terms(*(part[merged.data != 0] for part in (merged.row, merged.col, merged.data)))

    def terms(self) -> Terms:
        """With each defined slot replaced by its own terms."""
        dependencies = self._links
        for _ in range(MOST_DEPTH):
            terms = self._collected()
            nodes = np.hstack([dependencies.writer, -1])[np.minimum(terms.slots, len(dependencies.writer))]
            if not (nodes >= 0).any():
                break
            self._found = [Terms(terms.sums[nodes < 0], terms.slots[nodes < 0], terms.weights[nodes < 0])]
            for definition, start in zip(only(Definition, dependencies.statements), dependencies.offsets, strict=False):
                if (own := (nodes >= start) & (nodes < start + definition.count)).any():
                    self.add(definition.take(nodes[own] - start), terms.sums[own], terms.weights[own])
        return self._collected()


def weighted_sums(builder: ExpressionBuilder, matrix: scipy.sparse.csr_array, slots: Ints) -> Expr:
    """For each row of the matrix, its product with the slots."""
    body = builder.with_rows(matrix.nnz).call(functions.MULTIPLY, Column(matrix.data), Read(slots[matrix.indices]))
    terms = Block.packed(body, builder.count, (np.diff(matrix.indptr),))
    return take(body, terms.starts) if (terms.sizes == 1).all() else builder.call(functions.SUM, terms)
