"""Covariance and correlation matrices, and their Cholesky factors."""

import math
from collections.abc import Callable

from lacewing.compiler.intrinsics import Matrix, Vector, computed, exp, log, sqrt, zeros
from lacewing.compiler.kernels import kernel
from lacewing.library.links import log1m_logistic, log_logistic
from lacewing.library.matrices import cholesky, times_transpose
from lacewing.library.special import tanh
from lacewing.library.staging import finished, indices
from lacewing.library.transforms.transform import Shape, Transform
from lacewing.library.vectors import total

# Where the free number for row i and column j of an n × n matrix is.
Layout = Callable[[int, int, int], int]


def _triangle(n: int) -> int:
    return n * (n + 1) // 2


def _trapezium(shape: Shape) -> int:
    rows, columns = shape
    return _triangle(columns) + (rows - columns) * columns


def _below_diagonal(shape: Shape) -> int:
    return _triangle(shape[0] - 1)


def _by_rows(i: int, j: int, n: int) -> int:
    return _triangle(i - 1) + j


def _by_columns(i: int, j: int, n: int) -> int:
    return j * n - _triangle(j + 1) + i


@kernel
def _cholesky_covariance(u: Vector, shape: Shape) -> tuple[Matrix, float]:
    rows, columns = shape
    factor = zeros(shape)
    log_jacobian = 0.0
    for i in indices(0, columns, columns):
        for j in indices(0, i, columns):
            factor[i, j] = u[_triangle(i) + j]
        factor[i, i] = exp(u[_triangle(i) + i])
        log_jacobian += u[_triangle(i) + i]
    for i in range(columns, rows):
        for j in range(columns):
            factor[i, j] = u[_trapezium((i, columns)) + j]
    return factor, log_jacobian


@kernel
def _free_cholesky_covariance(factor: Matrix) -> Vector:
    u = zeros(_trapezium(factor.shape))
    position = 0
    for i in range(len(factor)):
        for j in range(min(i + 1, factor.shape[1])):
            u[position] = log(factor[i, j]) if i == j else factor[i, j]
            position += 1
    return u


@kernel
def _covariance(u: Vector, shape: Shape) -> tuple[Matrix, float]:
    n = shape[0]
    factor = finished(_cholesky_covariance(u, shape)[0])
    log_jacobian = n * math.log(2) + total(computed(n, lambda i: (n + 1 - i) * u[_triangle(i) + i]))
    return times_transpose(factor), log_jacobian


@kernel
def _free_covariance(x: Matrix) -> Vector:
    return _free_cholesky_covariance(cholesky(x))


@kernel
def _from_partial_correlations(u: Vector, n: int, layout: Layout, of_product: bool) -> tuple[Matrix, float]:
    """A factor with rows of unit length, in which each element takes the share tanh(u) of the length still left.

    The Jacobian is that of the factor, or of its product with its transpose.
    """
    factor = zeros((n, n))
    log_jacobian = 0.0
    for i in indices(0, n, n):
        log_left = 0.0  # of the squared length; subtracting squares from 1 would cancel
        for j in indices(0, i, n):
            free = u[layout(i, j, n)]
            log_slope = math.log(4) + log_logistic(2 * free) + log1m_logistic(2 * free)  # log(1 - tanh²)
            factor[i, j] = tanh(free) * exp(0.5 * log_left)
            log_jacobian += 0.5 * ((n if of_product else i + 1) - j) * log_slope
            log_left += log_slope
        factor[i, i] = exp(0.5 * log_left)
    return factor, log_jacobian


@kernel
def _to_partial_correlations(factor: Matrix, layout: Layout) -> Vector:
    n = len(factor)
    u = zeros(_below_diagonal(factor.shape))
    for i in range(n):
        later = factor[i, i] ** 2
        for j in range(i - 1, -1, -1):
            element = factor[i, j]
            size = log(abs(element) + sqrt(later + element**2)) - 0.5 * log(later)  # atanh of its share
            u[layout(i, j, n)] = -size if element < 0 else size
            later += element**2
    return u


@kernel
def _cholesky_correlation(u: Vector, shape: Shape) -> tuple[Matrix, float]:
    return _from_partial_correlations(u, shape[0], _by_rows, False)


@kernel
def _free_cholesky_correlation(factor: Matrix) -> Vector:
    return _to_partial_correlations(factor, _by_rows)


@kernel
def _correlation(u: Vector, shape: Shape) -> tuple[Matrix, float]:
    factor, log_jacobian = _from_partial_correlations(u, shape[0], _by_columns, True)
    x = times_transpose(finished(factor))
    for i in range(shape[0]):
        x[i, i] = 1.0
    return x, log_jacobian


@kernel
def _free_correlation(x: Matrix) -> Vector:
    return _to_partial_correlations(cholesky(x), _by_columns)


cholesky_covariance = Transform("cholesky_covariance", _trapezium, _cholesky_covariance, _free_cholesky_covariance)
covariance = Transform("covariance", _trapezium, _covariance, _free_covariance)
cholesky_correlation = Transform(
    "cholesky_correlation", _below_diagonal, _cholesky_correlation, _free_cholesky_correlation
)
correlation = Transform("correlation", _below_diagonal, _correlation, _free_correlation)
