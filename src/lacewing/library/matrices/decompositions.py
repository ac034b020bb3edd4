"""Eigenvalues of symmetric matrices, and the QR decomposition."""

from lacewing.compiler.intrinsics import Matrix, Vector, adjoint, backward, computed, copy, fortran, select, zeros
from lacewing.compiler.kernels import kernel
from lacewing.library.matrices.blas import add_product, divide_left, stride
from lacewing.library.matrices.forms import is_symmetric, lower_triangle, side_of, spoil_unless
from lacewing.library.matrices.products import multiply
from lacewing.library.staging import stored

WORK_PER_ROW = 40  # enough for LAPACK's blocked algorithms

_syev, _geqrf, _orgqr = (fortran("lapack", name) for name in ("dsyev", "dgeqrf", "dorgqr"))


@kernel
def symmetric_eigen(a: Matrix) -> tuple[Vector, Matrix]:
    """The eigenvalues in ascending order, and a column for each. A column's first element is not negative."""
    n, given = side_of(a), stored(a)
    rows, values, info = copy(given), zeros(n), zeros(1, int)
    work = zeros(WORK_PER_ROW * n + 1)
    _syev("V", "U", n, rows, stride(rows), values, work, len(work), info)
    if backward(rows, values):
        # Ā = V M Vᵀ, where M has the values' adjoints on its diagonal, and (Vᵀ V̄)ᵢⱼ / (λⱼ - λᵢ) off it.
        middle, half = zeros((n, n)), zeros((n, n))
        add_product(middle, rows, adjoint(rows), "NT")
        for i in range(n):
            for j in range(n):
                if middle[i, j] != 0:  # equal eigenvalues do no harm while their vectors go unused
                    middle[i, j] /= values[j] - values[i]
            middle[i, i] = adjoint(values)[i]
        add_product(half, middle, rows)
        adjoint(rows)[:] = 0.0
        add_product(adjoint(rows), rows, half, "TN")
    valid = info[0] == 0 and is_symmetric(given)
    vectors = copy(computed((n, n), lambda i, j: select(rows[j, 0] < 0, -1.0, 1.0) * rows[j, i]))
    return spoil_unless(valid, copy(values)), spoil_unless(valid, vectors)


@kernel
def symmetric_eigenvalues(a: Matrix) -> Vector:
    return symmetric_eigen(a)[0]


@kernel
def symmetric_eigenvectors(a: Matrix) -> Matrix:
    return symmetric_eigen(a)[1]


@kernel
def thin_qr(a: Matrix) -> tuple[Matrix, Matrix]:
    """Q with orthonormal columns, and upper triangular R with no negative number on its diagonal."""
    given = stored(a)
    q = _orthonormalise(given[:, : min(a.shape[0], a.shape[1])])
    return q, copy(lower_triangle(multiply(given.T, q)).T)


@kernel
def _orthonormalise(a: Matrix) -> Matrix:
    m, n = a.shape
    rows, reflectors, info = copy(a.T), zeros(n), zeros(1, int)
    work = zeros(WORK_PER_ROW * n + 1)
    _geqrf(m, n, rows, stride(rows), reflectors, work, len(work), info)
    r_transposed = copy(rows[:, :n])
    _orgqr(m, n, n, rows, stride(rows), reflectors, work, len(work), info)
    if backward(rows):
        # Āᵀ = R⁻¹ (Q̄ᵀ - M Qᵀ), where M is symmetric and shares its lower triangle with Q̄ᵀ Q.
        overlap = zeros((n, n))
        add_product(overlap, adjoint(rows), rows, "NT")
        symmetric = copy(computed((n, n), lambda i, j: overlap[max(i, j), min(i, j)]))
        add_product(adjoint(rows), symmetric, rows, "NN", -1.0)
        divide_left(r_transposed, adjoint(rows), True)
    return copy(computed((m, n), lambda i, j: select(r_transposed[j, j] < 0, -1.0, 1.0) * rows[j, i]))
