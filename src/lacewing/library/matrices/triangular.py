"""Triangular systems. Only the matrix's own triangle is read."""

from lacewing.compiler.intrinsics import Matrix, Vector, adjoint, backward, computed, copy, log, zeros
from lacewing.compiler.kernels import kernel
from lacewing.library.matrices.blas import add_product, divide_left
from lacewing.library.matrices.forms import lower_triangle, side_of
from lacewing.library.staging import indices, is_within
from lacewing.library.vectors import total

MOST_LOOPED_UNKNOWNS = 25


@kernel
def solve_lower(lower: Matrix, b: Vector | Matrix) -> Vector | Matrix:
    return _solve(lower, b, False)


@kernel
def solve_upper(upper: Matrix, b: Vector | Matrix) -> Vector | Matrix:
    return _solve(upper.T, b, True)


@kernel
def log_diagonal_sum(factor: Matrix) -> float:
    """The log determinant of a triangular matrix with a positive diagonal."""
    return total(computed(side_of(factor), lambda k: log(factor[k, k])))


@kernel
def _solve(lower: Matrix, b: Vector | Matrix, transposed: bool) -> Vector | Matrix:
    assert side_of(lower) == len(b), "the sizes of the matrix and the right-hand side do not match"
    if not is_within(MOST_LOOPED_UNKNOWNS, b.size):
        return _solve_by_blas(lower, b, transposed)
    x = zeros(b.shape)
    if b.ndim == 1:
        _substitute(lower, b, x, transposed)
    else:
        for column in range(b.shape[1]):
            _substitute(lower, b[:, column], x[:, column], transposed)
    return x


@kernel(checked=False)
def _substitute(lower: Matrix, b: Vector, x: Vector, transposed: bool) -> None:
    n = len(b)
    for step in indices(0, n, n):
        i = n - 1 - step if transposed else step
        rest = float(b[i])
        for earlier in indices(0, step, n):
            j = n - 1 - earlier if transposed else earlier
            rest -= (lower[j, i] if transposed else lower[i, j]) * x[j]
        x[i] = rest * (1 / lower[i, i])  # the reciprocal can leave a loop over observations


@kernel
def _solve_by_blas(lower: Matrix, b: Vector | Matrix, transposed: bool) -> Vector | Matrix:
    n = len(b)
    factor, x = copy(lower_triangle(lower)), copy(b)
    divide_left(factor, x, transposed)
    if backward(factor, x):
        # x was solved in place, so its adjoint becomes that of b in place.
        divide_left(factor, adjoint(x), not transposed)
        left, right = (x, adjoint(x)) if transposed else (adjoint(x), x)
        if b.ndim == 2:
            add_product(adjoint(factor), left, right, "NT", -1.0)
        else:
            for i in range(n):
                weight = left[i]
                for j in range(i + 1):
                    adjoint(factor)[i, j] -= weight * right[j]
    return copy(x)  # the caller may write to it, and the reverse sweep needs it as it is
