"""Vectors and matrices whose elements add up to 0 or 1.

All rest on Helmert's orthonormal basis of the vectors that sum to zero: its k-th member, from 1, is k ones and then
-k, over √(k (k + 1)). A simplex is the softmax of such a vector. Free matrices are listed column by column.
"""

import math
from collections.abc import Callable

from lacewing.compiler.intrinsics import Matrix, Vector, computed, copy, exp, log, sqrt, zeros
from lacewing.compiler.kernels import kernel
from lacewing.library.staging import finished, indices
from lacewing.library.transforms.transform import Shape, Transform
from lacewing.library.vectors import log_softmax, total


@kernel
def _from_basis(u: Vector) -> Vector:
    n = len(u)
    x = zeros(n + 1)
    later = 0.0
    for step in indices(0, n, n):
        k = n - step
        weight = u[k - 1] * (1 / sqrt(k * (k + 1.0)))
        x[k] = later - k * weight
        later += weight
    x[0] = later
    return x


@kernel
def _to_basis(x: Vector) -> Vector:
    """Adding a constant to x changes nothing."""
    u = zeros(len(x) - 1)
    earlier = 0.0
    for k in range(1, len(x)):
        earlier += x[k - 1]
        u[k - 1] = (earlier - k * x[k]) / sqrt(k * (k + 1.0))
    return u


@kernel
def _as_matrix(u: Vector, rows: int, columns: int) -> Matrix:
    return computed((rows, columns), lambda i, j: u[j * rows + i])


@kernel
def _by_columns(a: Matrix) -> Vector:
    return copy(a.T).reshape(a.size)


@kernel
def _map_rows(function: Callable[[Vector], Vector], a: Matrix, columns: int) -> Matrix:
    result = zeros((len(a), columns))
    for i in range(len(a)):
        result[i] = function(a[i])
    return result


@kernel
def _rotated(a: Matrix, by: int) -> Matrix:
    """Stan's basis for a matrix has the first row and column of Helmert's last."""
    return computed(a.shape, lambda i, j: a[(i + by) % a.shape[0], (j + by) % a.shape[1]])


@kernel
def _sum_to_zero(u: Vector, shape: Shape) -> tuple[Vector | Matrix, float]:
    if len(shape) == 1:
        return _from_basis(u), 0.0
    rows, columns = shape
    wide = _map_rows(_from_basis, _as_matrix(u, rows - 1, columns - 1), columns)
    return copy(_rotated(_map_rows(_from_basis, wide.T, rows).T, 1)), 0.0


@kernel
def _free_sum_to_zero(x: Vector | Matrix) -> Vector:
    if x.ndim == 1:
        return _to_basis(x)
    narrow = _map_rows(_to_basis, _rotated(x, -1), x.shape[1] - 1)
    return _by_columns(_map_rows(_to_basis, narrow.T, len(x) - 1).T)


@kernel
def _less_its_mean(u: Vector, shape: Shape) -> tuple[Vector, float]:
    """The mean is a spare coordinate, with a normal density of its own. Unlike the basis, this keeps a map sparse."""
    mean = total(u) / len(u)
    return computed(shape, lambda k: u[k] - mean), -0.5 * len(u) * (mean * mean)


@kernel
def _log_simplex(u: Vector) -> Vector:
    return log_softmax(_from_basis(u))


@kernel
def _simplex(u: Vector, shape: Shape) -> tuple[Vector, float]:
    """Lazy, so that a density gets exact logs of elements that underflow."""
    logs = finished(_log_simplex(u))
    return computed(shape, lambda k: exp(logs[k])), total(logs) + 0.5 * log(shape[0])


@kernel
def _free_simplex(x: Vector) -> Vector:
    return _to_basis(computed(len(x), lambda k: log(x[k])))


@kernel
def _simplex_rows(free: Matrix) -> tuple[Matrix, float]:
    rows, columns = len(free), free.shape[1] + 1
    logs = finished(_map_rows(_log_simplex, free, columns))
    log_jacobian = total(logs.reshape(logs.size)) + 0.5 * rows * log(columns)
    return computed((rows, columns), lambda i, j: exp(logs[i, j])), log_jacobian


@kernel
def _row_stochastic(u: Vector, shape: Shape) -> tuple[Matrix, float]:
    return _simplex_rows(_as_matrix(u, shape[0], shape[1] - 1))


@kernel
def _free_row_stochastic(x: Matrix) -> Vector:
    return _by_columns(_map_rows(_free_simplex, x, x.shape[1] - 1))


@kernel
def _column_stochastic(u: Vector, shape: Shape) -> tuple[Matrix, float]:
    rows, log_jacobian = _simplex_rows(_as_matrix(u, shape[0] - 1, shape[1]).T)
    return rows.T, log_jacobian


@kernel
def _free_column_stochastic(x: Matrix) -> Vector:
    return _by_columns(_map_rows(_free_simplex, x.T, len(x) - 1).T)


def _one_less_each_way(shape: Shape) -> int:
    return math.prod(length - 1 for length in shape)


sum_to_zero = Transform("sum_to_zero", _one_less_each_way, _sum_to_zero, _free_sum_to_zero)
less_its_mean = Transform("less_its_mean", math.prod, _less_its_mean, copy)
sum_to_zero_matrix = Transform("sum_to_zero_matrix", _one_less_each_way, _sum_to_zero, _free_sum_to_zero)
simplex = Transform("simplex", _one_less_each_way, _simplex, _free_simplex)
row_stochastic = Transform(
    "row_stochastic", lambda shape: shape[0] * (shape[1] - 1), _row_stochastic, _free_row_stochastic
)
column_stochastic = Transform(
    "column_stochastic", lambda shape: (shape[0] - 1) * shape[1], _column_stochastic, _free_column_stochastic
)
