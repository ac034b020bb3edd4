"""The factors L D Lᵀ of sparse positive definite matrices that share a pattern: ordered once, and factored often.

Values are stored by column, each with its diagonal first. Adjacent columns with the same rows below them form a
supernode, whose part in a later column is summed in a dense vector and scattered once. Where the last few hundred
columns or more are nearly full, LAPACK factors that corner.
"""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from lacewing.common.arrays import Floats, Ints
from lacewing.compiler.intrinsics import Matrix, Vector, fortran, log, sqrt, zeros
from lacewing.compiler.kernels import kernel
from lacewing.compiler.native import native

Indices = NDArray[np.int32]

LEAST_PIVOT = 1e-14  # of the diagonal; below that, rounding has left nothing of it
LEAST_TO_OPTIMISE = 300_000  # entries
NEGLIGIBLE_FILL = 1.25
CROWDED = 10  # times the root of the size: so many entries make a row dense, which slows the search for an order
SMALLEST_CORNER, LAPACK_SPEED = 200, 10  # columns; and how much faster it multiplies

_potrf = fortran("lapack", "dpotrf")


class Pattern(NamedTuple):
    starts: Indices  # of each column, and then the end
    rows: Indices
    # The entries below the diagonal as (place, row, column), by column and by falling row. Flat lists spare the
    # solves a loop for each column, most of which are short.
    downward: Indices
    upward: Indices
    update_starts: Indices
    updates: Indices  # for each column: the first column and the end of a supernode, and its rows from here down
    corner: int  # the width of the dense one, or 0

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    @property
    def multiplications(self) -> float:
        """In one factorisation, with LAPACK's counted at their lower cost."""
        return float(np.sum(np.diff(self.starts).astype(float) ** 2) / 2 - self.corner**3 / 6 * (1 - 1 / LAPACK_SPEED))

    def room_for_corner(self) -> Floats | None:
        return np.zeros((self.corner, self.corner)) if self.corner else None

    def places(self, rows: Ints, columns: Ints) -> Ints:
        """Where entries of the lower triangle are stored."""
        keys = np.repeat(np.arange(self.size, dtype=np.int64), np.diff(self.starts)) * self.size + self.rows
        return np.searchsorted(keys, columns.astype(np.int64) * self.size + rows)


def analyse(size: int, rows: Ints, columns: Ints, most_entries: int) -> tuple[Ints, Pattern] | None:
    """For a symmetric matrix with these entries: each row's new place, and the factor's pattern, unless too large."""
    graph = scipy.sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), (size, size))
    graph = (graph + graph.T + scipy.sparse.eye_array(size, dtype=bool)).tocsr()
    is_dense = np.diff(graph.indptr) > CROWDED * np.sqrt(size)
    sparse, dense = np.flatnonzero(~is_dense), np.flatnonzero(is_dense)
    # A series or a nested model is in a good order as it is written, or backwards.
    for order in (np.append(sparse, dense), np.append(sparse[::-1], dense)):
        if found := _in_order(graph, order, min(most_entries, int(NEGLIGIBLE_FILL * graph.nnz / 2))):
            return found
    return _in_order(graph, np.append(sparse[_minimum_degree(graph[sparse][:, sparse])], dense), most_entries)


def _minimum_degree(graph: "scipy.sparse.csr_array") -> Ints:
    """SuperLU's order. An incomplete factor that drops everything costs nothing, however large the whole would be."""
    size = graph.shape[0]
    matrix = (graph.astype(float) + scipy.sparse.eye_array(size) * size).tocsc()
    options = {"permc_spec": "MMD_AT_PLUS_A", "diag_pivot_thresh": 0.0, "options": {"SymmetricMode": True}}
    return np.argsort(scipy.sparse.linalg.spilu(matrix, drop_tol=1.0, fill_factor=1, **options).perm_c)


def _in_order(graph: "scipy.sparse.csr_array", order: Ints, most_entries: int) -> tuple[Ints, Pattern] | None:
    size, places = len(order), np.argsort(order)
    ordered = graph[order]
    found, (parents, marks) = np.empty((most_entries + size, 2), np.int32), np.full((2, size), -1)
    starts, neighbours = ordered.indptr.astype(np.int64), places[ordered.indices]
    count = native(_list_fill, graph.nnz < LEAST_TO_OPTIMISE)(starts, neighbours, parents, marks, found)
    if count > most_entries:
        return None
    is_sparse = 2 * np.bincount(found[:count, 1], minlength=size) < np.arange(size)[::-1]
    corner = size - 1 - np.flatnonzero(is_sparse).max(initial=-1)
    corner = int(corner) if corner >= SMALLEST_CORNER else 0
    entries = found[:count].T, np.array([np.arange(size)] * 2), size - corner + np.array(np.tril_indices(corner))
    rows, columns = np.hstack(entries, dtype=np.int32)
    factor = scipy.sparse.csc_array((np.ones(len(rows), bool), (rows, columns)), (size, size))
    factor.sort_indices()
    return places, _pattern(factor.indptr, factor.indices, parents, corner)


@kernel(checked=False)
def _list_fill(starts: Vector, neighbours: Vector, parents: Vector, marks: Vector, found: Vector) -> int:
    """A row of the factor has the paths up the elimination tree from that row's own entries."""
    count = 0
    for row in range(len(parents)):
        marks[row] = row
        for p in range(starts[row], starts[row + 1] if count + len(parents) <= len(found) else 0):
            column = neighbours[p]
            while column < row and marks[column] != row:
                if parents[column] < 0:
                    parents[column] = row
                found[count, 0], found[count, 1], marks[column] = row, column, row
                column = parents[column]
                count += 1
    return count


def _pattern(starts: Ints, rows: Ints, parents: Ints, corner: int) -> Pattern:
    size, lengths = len(parents), np.diff(starts)
    continues = np.append((parents[:-1] == np.arange(1, size)) & (lengths[:-1] == lengths[1:] + 1), False)
    continues[size - corner - 1] = False
    leaders = np.maximum.accumulate(np.where(np.append(False, continues[:-1]), 0, np.arange(size)))
    columns = np.repeat(np.arange(size), lengths)
    downward = np.column_stack([np.arange(len(rows)), rows, columns])[rows > columns]
    by_row = downward[np.argsort(downward[:, 1], kind="stable")]
    ends_supernode = ~continues[by_row[:, 2]] | (by_row[:, 1] == by_row[:, 2] + 1)
    place, row, column = by_row[ends_supernode & (by_row[:, 2] < size - corner)].T
    updates = np.column_stack([leaders[column], column + 1, starts[column + 1] - place])
    parts = starts, rows, downward, by_row[::-1], np.searchsorted(row, np.arange(size + 1)), updates
    return Pattern._make([*(np.ascontiguousarray(part, np.int32) for part in parts), corner])


@kernel(checked=False)
def factorise(pattern: Pattern, values: Vector, scales: Vector, work: Vector, dense: Vector, corner: Matrix) -> float:
    """Overwrite the lower triangle with L and D, and set `scales` to D^(-1/2). Gives half the log determinant.

    A pivot that is too small is replaced, so that there is always a factor. Then `work[-1]` is set to 1.
    """
    starts, rows, size = pattern.starts, pattern.rows, len(pattern.starts) - 1
    for j in range(size):
        first, end = starts[j], starts[j + 1]
        least = LEAST_PIVOT * abs(values[first]) + 1e-200
        for p in range(first, end):
            work[rows[p]] = values[p]
        for u in range(pattern.update_starts[j], pattern.update_starts[j + 1]):
            leader, stop, length = pattern.updates[u, 0], pattern.updates[u, 1], pattern.updates[u, 2]
            top = starts[leader + 1] - length
            weight = values[top] * values[starts[leader]]
            if stop == leader + 1:
                for p in range(top, top + length):
                    work[rows[p]] -= weight * values[p]
            else:
                _sum_supernode(starts, values, leader, stop, length, dense)
                for i in range(length):
                    work[rows[top + i]] -= dense[i]
        if corner is not None and j >= size - pattern.corner:
            corner[j - size + pattern.corner, j - size + pattern.corner :] = work[j:size]
            continue
        pivot = work[j]
        if not least <= pivot < 1e200:
            pivot, work[size] = least if least < 1e200 else 1.0, 1.0
        values[first] = scales[j] = pivot
        inverse = 1.0 / pivot
        for p in range(first + 1, end):
            values[p] = work[rows[p]] * inverse
    if corner is not None and not _factorise_corner(starts[size - pattern.corner :], corner, values, scales):
        work[size] = 1.0
    total = 0.0
    for j in range(size):
        total += log(scales[j])
        scales[j] = 1.0 / sqrt(scales[j])
    return 0.5 * total


@kernel(checked=False)
def _factorise_corner(starts: Vector, corner: Matrix, values: Vector, scales: Vector) -> bool:
    """Where it fails, the corner's factor is the identity."""
    width, info, is_sound = len(corner), zeros(1, int), True
    _potrf("L", width, corner, width, info)
    for j in range(width):
        is_sound = is_sound and info[0] == 0 and LEAST_PIVOT * abs(values[starts[j]]) < corner[j, j] ** 2 < 1e200
    for j in range(width):
        inverse = 1.0 / corner[j, j]
        for i in range(j + 1, width):
            values[starts[j] + i - j] = corner[j, i] * inverse if is_sound else 0.0
        values[starts[j]] = scales[len(scales) - width + j] = corner[j, j] ** 2 if is_sound else 1.0
    return is_sound


@kernel(checked=False)
def _sum_supernode(starts: Vector, values: Vector, leader: int, stop: int, length: int, dense: Vector) -> None:
    """Four columns at a time. Where fewer are left, the last is repeated with no weight."""
    for i in range(length):
        dense[i] = 0.0
    for k in range(leader, stop, 4):
        a, b, c, d = (
            _tail(starts, k, stop, length),
            _tail(starts, k + 1, stop, length),
            _tail(starts, k + 2, stop, length),
            _tail(starts, k + 3, stop, length),
        )
        wa, wb, wc, wd = _weight(values, a), _weight(values, b), _weight(values, c), _weight(values, d)
        for i in range(length):
            dense[i] += wa * values[a[0] + i] + wb * values[b[0] + i] + wc * values[c[0] + i] + wd * values[d[0] + i]


@kernel(checked=False)
def _tail(starts: Vector, column: int, stop: int, length: int) -> tuple[int, int, bool]:
    """Where a column's last rows begin, where its diagonal is, and whether it counts."""
    within = min(column, stop - 1)
    return starts[within + 1] - length, starts[within], column < stop


@kernel(checked=False)
def _weight(values: Vector, tail: tuple[int, int, bool]) -> float:
    return values[tail[0]] * values[tail[1]] * float(tail[2])


@kernel(checked=False)
def whiten(pattern: Pattern, values: Vector, scales: Vector, x: Vector) -> None:
    """Overwrite x with D^(-1/2) L⁻¹ x."""
    for p in range(len(pattern.downward)):
        x[pattern.downward[p, 1]] -= values[pattern.downward[p, 0]] * x[pattern.downward[p, 2]]
    for j in range(len(pattern.starts) - 1):
        x[j] *= scales[j]


@kernel(checked=False)
def colour(pattern: Pattern, values: Vector, scales: Vector, x: Vector) -> None:
    """Overwrite x with L⁻ᵀ D^(-1/2) x, which turns standard normal noise into noise with this precision."""
    for j in range(len(pattern.starts) - 1):
        x[j] *= scales[j]
    for p in range(len(pattern.upward)):
        x[pattern.upward[p, 2]] -= values[pattern.upward[p, 0]] * x[pattern.upward[p, 1]]
