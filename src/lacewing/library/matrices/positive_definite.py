"""Symmetric positive definite matrices, by way of their Cholesky factors."""

from lacewing.compiler.intrinsics import Matrix, adjoint, backward, copy, fortran, sqrt, zeros
from lacewing.compiler.kernels import kernel
from lacewing.library.matrices.blas import add_product, divide_left, divide_right, stride
from lacewing.library.matrices.forms import (
    has_positive_diagonal,
    identity,
    is_symmetric,
    lower_triangle,
    side_of,
    spoil_unless,
)
from lacewing.library.matrices.products import times_transpose
from lacewing.library.matrices.triangular import log_diagonal_sum, solve_lower
from lacewing.library.staging import indices, is_within, stored

LARGEST_LOOPED = 12

_potrf = fortran("lapack", "dpotrf")


@kernel
def cholesky(a: Matrix) -> Matrix:
    """The lower factor. All NaN where the matrix is not symmetric and positive definite."""
    values = stored(a)
    factor, succeeded = _by_loops(values) if is_within(LARGEST_LOOPED, side_of(a)) else _by_lapack(values)
    return spoil_unless(succeeded and has_positive_diagonal(factor) and is_symmetric(values), factor)


@kernel
def inverse_spd(a: Matrix) -> Matrix:
    return times_transpose(solve_lower(cholesky(a), identity(len(a))).T)


@kernel
def log_determinant_spd(a: Matrix) -> float:
    return 2 * log_diagonal_sum(cholesky(a))


@kernel(checked=False)
def _by_loops(a: Matrix) -> tuple[Matrix, bool]:
    n = len(a)
    factor = zeros((n, n))
    for i in indices(0, n, n):
        diagonal = float(a[i, i])
        for j in indices(0, i, n):
            rest = float(a[i, j])
            for k in indices(0, j, n):
                rest -= factor[i, k] * factor[j, k]
            element = rest / factor[j, j]
            factor[i, j] = element
            diagonal -= element**2
        factor[i, i] = sqrt(diagonal)
    return factor, True


@kernel(checked=False)
def _by_lapack(a: Matrix) -> tuple[Matrix, bool]:
    n = len(a)
    factor, info = copy(lower_triangle(a)), zeros(1, int)
    _potrf("U", n, factor, stride(factor), info)
    if backward(factor):
        # With Φ for the lower triangle with its diagonal halved, S = L⁻ᵀ Φ(Lᵀ L̄) L⁻¹ and Ā = Φ(S + Sᵀ).
        s = zeros((n, n))
        add_product(s, factor, adjoint(factor), "TN")
        for i in range(n):
            s[i, i] *= 0.5
            s[i, i + 1 :] = 0.0
        divide_left(factor, s, True)
        divide_right(s, factor)
        for i in range(n):
            for j in range(i):
                adjoint(factor)[i, j] = s[i, j] + s[j, i]
            adjoint(factor)[i, i] = s[i, i]
    return copy(lower_triangle(factor)), info[0] == 0
