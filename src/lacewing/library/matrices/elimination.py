"""General square matrices, by Gaussian elimination with partial pivoting."""

from lacewing.compiler.intrinsics import (
    Matrix,
    Vector,
    adjoint,
    backward,
    computed,
    copy,
    detach,
    exp,
    fortran,
    log,
    zeros,
)
from lacewing.compiler.kernels import kernel
from lacewing.library.matrices.blas import add_product, stride
from lacewing.library.matrices.forms import as_columns, identity, side_of, spoil_unless
from lacewing.library.matrices.triangular import solve_upper
from lacewing.library.staging import is_within
from lacewing.library.vectors import product, total

LARGEST_LOOPED = 6

_getrf, _getrs = fortran("lapack", "dgetrf"), fortran("lapack", "dgetrs")


@kernel
def solve(a: Matrix, b: Vector | Matrix) -> Vector | Matrix:
    """a⁻¹ b. All NaN where a pivot is exactly 0."""
    n = side_of(a)
    assert n == len(b), "the sizes of the matrix and the right-hand side do not match"
    if not is_within(LARGEST_LOOPED, *b.shape):
        x = _solve_by_lapack(a, as_columns(b))
        return x if b.ndim == 2 else x.reshape(n)
    system = zeros((n, n + as_columns(b).shape[1]))
    system[:, :n] = a
    system[:, n:] = as_columns(b)
    sign = _eliminate(system)
    return spoil_unless(sign != 0, solve_upper(system[:, :n], system[:, n:] if b.ndim == 2 else system[:, n]))


@kernel
def inverse(a: Matrix) -> Matrix:
    return solve(a, identity(len(a)))


@kernel
def log_abs_determinant(a: Matrix) -> float:
    n = side_of(a)
    if not is_within(LARGEST_LOOPED, n):
        return _sign_and_log_determinant(a)[1]
    reduced = copy(a)
    _eliminate(reduced)
    return total(computed(n, lambda k: log(abs(reduced[k, k]))))


@kernel
def determinant(a: Matrix) -> float:
    n = side_of(a)
    if not is_within(LARGEST_LOOPED, n):
        sign, size = _sign_and_log_determinant(a)
        return sign * exp(size)
    reduced = copy(a)
    sign = _eliminate(reduced)
    return sign * product(computed(n, lambda k: reduced[k, k]))


@kernel(checked=False)
def _eliminate(system: Matrix) -> float:
    """Make the leading square upper triangular by row operations. Gives their determinant, or 0 if it is singular."""
    n, width = system.shape
    sign = 1.0
    for k in range(n):
        best = k
        for i in range(k + 1, n):
            if abs(system[i, k]) > abs(system[best, k]):
                best = i
        if best != k:
            sign = -sign
            for j in range(width):
                system[k, j], system[best, j] = system[best, j], system[k, j]
        if system[k, k] == 0:
            sign = 0.0
        else:
            for i in range(k + 1, n):
                multiplier = system[i, k] / system[k, k]
                for j in range(width):
                    system[i, j] -= multiplier * system[k, j]
    return sign


@kernel
def _factorise(a: Matrix) -> tuple[Matrix, Vector, bool]:
    """LAPACK's LU factors of aᵀ, its pivots as 32-bit integers packed in pairs, and whether a is regular."""
    n = len(a)
    factors, pivots, info = copy(a), zeros(n, int), zeros(1, int)
    _getrf(n, n, factors, stride(factors), pivots, info)
    return factors, pivots, info[0] == 0


@kernel
def _divide_rows(factors: Matrix, pivots: Vector, rows: Matrix, transposed: bool) -> None:
    """Overwrite each row r with a⁻¹ r, or with a⁻ᵀ r."""
    form = "N" if transposed else "T"
    _getrs(form, len(factors), len(rows), factors, stride(factors), pivots, rows, stride(rows), zeros(1, int))


@kernel
def _solve_by_lapack(a: Matrix, b: Matrix) -> Matrix:
    factors, pivots, is_regular = _factorise(a)
    rows = copy(b.T)
    _divide_rows(factors, pivots, rows, False)
    if backward(factors, rows):
        # Both were overwritten in place, so these adjoints go back to a and b.
        _divide_rows(factors, pivots, adjoint(rows), True)
        add_product(adjoint(factors), adjoint(rows), rows, "TN", -1.0)
    return spoil_unless(is_regular, copy(rows.T))


@kernel(checked=False)
def _sign_and_log_determinant(a: Matrix) -> tuple[float, float]:
    n = len(a)
    factors, pivots, _ = _factorise(a)
    sign, size = 1.0, zeros(1)
    for k in range(n):
        pivot = pivots[k // 2] // 2**32 if k % 2 == 1 else pivots[k // 2] % 2**32
        if (pivot != k + 1) != (factors[k, k] < 0):
            sign = -sign
        size[0] += detach(log(abs(factors[k, k])))
    if backward(factors, size):
        rows = copy(computed((n, n), lambda i, j: adjoint(size)[0] if i == j else 0.0))
        _divide_rows(factors, pivots, rows, False)
        adjoint(factors)[:] += rows
    return sign, size[0]
