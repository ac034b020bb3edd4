"""A block of effects whose posterior, given a few hyperparameters, is nearly normal with a sparse precision.

The effects are linear in the *variables* of the approximation. Those are the effects themselves, but for the states of
a recursion, which stand in for its shocks, and for long sums, which are further variables under a constraint. The
last variable is the constant 1. A *monomial* is a product of values that follow from the hyperparameters, a *column*
is a variable times a monomial, and a *row* is a sum of columns with constant weights.

The log density is a sum of products of two rows, and of other functions of single rows. Each of those functions is
summarised by a *site*, a quadratic in its row. So the precision is a fixed list of entries times monomials.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy

from lacewing.common.arrays import Floats, Ints, Mask
from lacewing.compiler.jit import Compiled
from lacewing.library.sparse_cholesky import Indices, Pattern

Rows = Any  # a `scipy.sparse.csr_array` over the columns

JITTER = 1e-11  # of the diagonal, since a precision may be singular where constraints forbid it to go


class Monomials(NamedTuple):
    """How to compute them, relative to their values at `point`. The first is 1, and then come the sources."""

    point: Floats
    sources: Indices  # places in the row that the compiled function `values` writes
    inverses: Floats  # of their values at the point
    products: Indices  # two earlier monomials, and the power of the second


class Entries(NamedTuple):
    """Each adds an amount times some monomials to a place."""

    links: Indices  # the place, and then the monomials
    amounts: Floats

    @staticmethod
    def of(amounts: Floats, *links: Ints | int) -> Entries:
        return Entries(np.column_stack(np.broadcast_arrays(*links)).astype(np.int32), np.asarray(amounts, float))

    @staticmethod
    def joined(parts: list[Entries]) -> Entries:
        return Entries(*map(np.concatenate, zip(*parts, strict=True)))


class Dense(NamedTuple):
    """Rows with a monomial for each weight, as from the factor of a covariance. BLAS sums their squares."""

    cells: Entries  # of a matrix with a row for each
    weights: Entries  # of the rows
    sums: Entries  # from that matrix's Gram matrix: a place, a cell, and a sign


class Sites(NamedTuple):
    """exp(slope row - precision row² / 2) for each row that needs one."""

    precisions: Floats
    slopes: Floats
    anchor: Floats  # values of the columns, about which crossed effects are taken apart


class Products(NamedTuple):
    left: Rows
    right: Rows
    weights: Floats
    scales: Ints  # a monomial for each


@dataclass
class Squares:
    """Rows that enter as squares: those of normal terms, and then those with sites.

    The square of a row that joins crossed effects gives way to the squares of its `pieces`, which leave the precision
    sparse. `gauges` weigh the pieces into the constraints that make them add up to the row.
    """

    rows: Rows
    weights: Floats  # of the normal terms
    scales: Ints
    pieces: Rows
    owners: Ints
    gauges: Any


@dataclass
class LatentBlock:
    """A place is an entry of the pattern, or beyond those, of a row for each constraint and one for the slopes."""

    hyper: Ints  # coordinates
    effects: Ints
    values: Compiled
    value_count: int
    monomials: Monomials
    variables: Ints  # of each column
    column_monomials: Ints
    squares: Squares
    products: Products  # of two different rows
    constraints: Rows
    to_effects: Rows
    jacobian: Floats  # the power of each monomial in that map's determinant
    log_volume: float  # of that determinant, where the monomials are 1
    is_dense: Mask  # by piece
    width: int  # of the dense rows, in variables
    pattern: Pattern
    # The value of each row with a site, and the slope of the log density in it. None where there is no density.
    measure: Callable[[Floats], Floats | None]
    roots: Ints  # sites with the same root are functions of one number
    is_normal: bool  # so that the approximation is exact
    singles: Ints = field(default_factory=lambda: np.zeros(0, int))  # the effects that are in no large array

    @property
    def constraint_count(self) -> int:
        return int(self.constraints.shape[0] + self.squares.gauges.shape[0])

    @property
    def is_crossed(self) -> bool:
        return bool(self.squares.gauges.shape[0])

    @property
    def empty_sites(self) -> Sites:
        return Sites(np.zeros(len(self.roots)), np.zeros(len(self.roots)), np.zeros(len(self.variables)))

    @cached_property
    def transform(self) -> Entries:
        """Links are a coordinate, a monomial and a variable."""
        rows = self.to_effects.tocoo()
        return Entries.of(rows.data, self.effects[rows.row], self.column_monomials[rows.col], self.variables[rows.col])

    def entries(self, sites: Sites) -> tuple[Entries, Dense | None]:
        """Of the precision, the constraints and the slopes at zero."""
        squares, normal = self.squares, len(self.squares.weights)
        weights = np.append(squares.weights, -0.5 * sites.precisions)
        slopes, shares = np.append(np.zeros(normal), sites.slopes), weights[squares.owners]
        parts = [*self._fixed, self._squared((squares.owners >= normal) & ~self.is_dense, shares)]
        if self.is_crossed:
            slopes += 2 * weights * (squares.rows @ sites.anchor)
            parts.append(self._linear(squares.pieces, -2 * shares * (squares.pieces @ sites.anchor), squares.owners))
            parts.append(
                self._constraints(_weighed(squares.gauges, shares) @ squares.pieces, self.constraints.shape[0])
            )
        parts.append(self._linear(squares.rows, slopes, slice(None)))
        return Entries.joined(parts), self._dense(shares) if self.width else None

    @cached_property
    def _fixed(self) -> list[Entries]:
        squares = self.squares
        weights = np.append(squares.weights, np.zeros(len(self.roots)))[squares.owners]
        normal = self._squared((squares.owners < len(squares.weights)) & ~self.is_dense, weights)
        return [normal, self._quadratic(self.products, False), self._constraints(self.constraints, 0)]

    def _squared(self, chosen: Mask, weights: Floats) -> Entries:
        rows, scales = self.squares.pieces[chosen], self.squares.scales[self.squares.owners[chosen]]
        return self._quadratic(Products(rows, rows, weights[chosen], scales), True)

    def _quadratic(self, products: Products, are_squares: bool) -> Entries:
        columns, scales, left = _by_scale(products.left, products.scales)
        gram = (_weighed(left.T, products.weights) @ products.right).tocoo()
        first, scales, second = columns[gram.row], scales[gram.row], gram.col
        i, j, size = self.variables[first], self.variables[second], self.pattern.size
        low, high = np.minimum(i, j), np.maximum(i, j)
        kept = (low < size) & ((i >= j) if are_squares else True)
        on_diagonal = 2 + 2 * JITTER * bool(self.constraint_count)
        amounts = gram.data * np.where(i == j, on_diagonal, 1 + are_squares) * np.where(high < size, -1, 1)
        monomials = self.column_monomials[first], self.column_monomials[second], scales
        return Entries.of(amounts[kept], self._places(high[kept], low[kept]), *(own[kept] for own in monomials))

    @property
    def _first_slope(self) -> int:
        return len(self.pattern.rows) + self.constraint_count * (self.pattern.size + 1)

    def _places(self, high: Ints, low: Ints) -> Ints:
        return np.where(high < self.pattern.size, self.pattern.places(high, low), self._first_slope + low)

    def _linear(self, rows: Rows, slopes: Floats, owners: Ints | slice) -> Entries:
        columns, scales, rows = _by_scale(rows[slopes != 0], self.squares.scales[owners][slopes != 0])
        totals, variables = slopes[slopes != 0] @ rows, self.variables[columns]
        kept = (totals != 0) & (variables < self.pattern.size)
        places = self._first_slope + variables[kept]
        return Entries.of(totals[kept], places, self.column_monomials[columns[kept]], scales[kept], 0)

    def _constraints(self, rows: Rows, first: int) -> Entries:
        rows = rows.tocoo()
        places = len(self.pattern.rows) + (first + rows.row) * (self.pattern.size + 1) + self.variables[rows.col]
        return Entries.of(rows.data, places, self.column_monomials[rows.col], 0, 0)

    def _dense(self, weights: Floats) -> Dense:
        cells, sums = self._dense_cells
        scales = self.squares.scales[self.squares.owners[self.is_dense]]
        return Dense(cells, Entries.of(-2 * weights[self.is_dense], np.arange(len(scales)), scales), sums)

    @cached_property
    def _dense_cells(self) -> tuple[Entries, Entries]:
        rows = self.squares.pieces[self.is_dense].tocoo()
        variables, positions = np.unique(self.variables[rows.col], return_inverse=True)
        i, j = np.tril_indices(self.width)
        i, j = (index[variables[j] < self.pattern.size] for index in (i, j))
        signs = np.where(variables[i] < self.pattern.size, 1 + JITTER * (i == j) * bool(self.constraint_count), -1.0)
        return (
            Entries.of(rows.data, rows.row * self.width + positions, self.column_monomials[rows.col]),
            Entries.of(signs, self._places(variables[i], variables[j]), i * self.width + j),
        )


def _weighed(matrix: Any, weights: Floats) -> Rows:
    """With each column multiplied by its weight."""
    matrix = matrix.tocsr()
    return scipy.sparse.csr_array((matrix.data * weights[matrix.indices], matrix.indices, matrix.indptr), matrix.shape)


def _by_scale(rows: Rows, scales: Ints) -> tuple[Ints, Ints, Rows]:
    """The rows over a column for each pair of a column and a scale, and those pairs."""
    count = rows.shape[1]
    if not np.ptp(scales if len(scales) else [0]):
        return np.arange(count), np.full(count, scales.max(initial=0)), rows
    keys = np.repeat(scales.astype(np.int64), np.diff(rows.indptr)) * count + rows.indices
    if keys.max(initial=0) < len(keys):  # few scales, which need no sorting
        is_used = np.bincount(keys) > 0
        keys, indices = np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[keys]
    else:
        keys, indices = np.unique(keys, return_inverse=True)
    return (
        keys % count,
        keys // count,
        scipy.sparse.csr_array((rows.data, indices, rows.indptr), (len(scales), len(keys))),
    )
