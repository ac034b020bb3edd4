"""Lazy views of matrices, and tests of their form."""

import math

from lacewing.compiler.intrinsics import Matrix, Vector, computed, select
from lacewing.compiler.kernels import kernel
from lacewing.library.staging import indices

SYMMETRY_TOLERANCE = 1e-7


@kernel
def identity(size: int) -> Matrix:
    return computed((size, size), lambda i, j: float(i == j))


@kernel
def lower_triangle(a: Matrix) -> Matrix:
    return computed(a.shape, lambda i, j: select(j <= i, a[i, j], 0.0))


@kernel
def as_columns(b: Vector | Matrix) -> Matrix:
    """A matrix as it is, and a vector as one column."""
    return b if b.ndim == 2 else computed((len(b), 1), lambda i, _: b[i])


@kernel
def side_of(a: Matrix) -> int:
    assert a.shape[0] == a.shape[1], "the matrix is not square"
    return a.shape[0]


@kernel
def is_symmetric(a: Matrix) -> bool:
    """Relative to the diagonal too, since an element that should be 0 is often rounding error of that scale."""
    n = side_of(a)
    faults = 0
    for i in indices(0, n, n):
        for j in indices(0, i, n):
            gap = a[i, j] - a[j, i]
            squared_scale = max(a[i, j] ** 2, abs(a[i, i] * a[j, j]))
            faults += int(not gap**2 <= SYMMETRY_TOLERANCE**2 * squared_scale)
    return faults == 0


@kernel
def spoil_unless(valid: bool, array: Vector | Matrix) -> Vector | Matrix:
    if not valid:
        array[:] = math.nan
    return array


@kernel
def is_lower_triangular(a: Matrix) -> bool:
    faults = 0
    for i in range(a.shape[0]):
        for j in range(i + 1, a.shape[1]):
            faults += int(a[i, j] != 0)
    return faults == 0


@kernel
def has_positive_diagonal(a: Matrix) -> bool:
    faults = 0
    for k in indices(0, len(a), len(a)):
        faults += int(not 0 < a[k, k] < math.inf)
    return faults == 0
