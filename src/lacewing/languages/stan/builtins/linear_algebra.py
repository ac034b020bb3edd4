"""Products, solutions and decompositions."""

from collections.abc import Callable
from functools import partial

from lacewing.compiler.algebra import apply
from lacewing.compiler.arrays import Computed, View
from lacewing.compiler.intrinsics import copy, detach, equal, is_nan, maximum, minimum, select
from lacewing.compiler.ir import Scalar
from lacewing.compiler.kernels import kernel
from lacewing.languages.stan.builtins.operators import divide, inner_product, require_square
from lacewing.languages.stan.builtins.reshaping import as_matrix
from lacewing.languages.stan.runtime.context import Site
from lacewing.languages.stan.runtime.values import (
    Value,
    either,
    element_of,
    over_leading_axes,
    rearranged,
    stored,
    total,
    transposed,
)
from lacewing.library import matrices, sparse, vectors


def _of_square(function: Callable[[View], Value]) -> Callable[[Site, View], Value]:
    def call(site: Site, matrix: View) -> Value:
        require_square(site, matrix)
        return function(matrix)

    return call


def cholesky(site: Site, matrix: View) -> View:
    require_square(site, matrix)
    factor = matrices.cholesky(matrix)
    failed = either(matrix.size > 0, lambda: is_nan(factor.element([0, 0])), lambda: False)
    site.reject_unless(apply("not", failed), lambda: f"{site.name} needs a symmetric, positive definite matrix.")
    return factor


def _solve_spd(site: Site, matrix: View, other: View) -> View:
    factor = cholesky(site, matrix)
    return matrices.solve_upper(factor.T, matrices.solve_lower(factor, other))


def _divider(solve: Callable[[View, View], View], from_left: bool) -> Callable[[Site, View, View], View]:
    return lambda site, left, right: divide(site, solve, left, right, from_left)


def _scaled(site: Site, matrix: View, rows: View | None, columns: View | None) -> View:
    """diag(rows) matrix diag(columns)."""
    factors = [(axis, stored(factor)) for axis, factor in enumerate((rows, columns)) if factor is not None]
    for axis, factor in factors:
        site.require_same_shape(matrix.shape[axis : axis + 1], factor.shape)

    def element(*index: Scalar) -> Scalar:
        value = matrix.element(index)
        for axis, factor in factors:
            value = value * factor.element([index[axis]])
        return value

    return Computed(matrix.shape, element)


def _add_diag(site: Site, matrix: View, added: Value) -> View:
    added, side = stored(added), minimum(*matrix.shape)
    if isinstance(added, View):
        site.require_same_shape((side,), added.shape)
    return Computed(
        matrix.shape, lambda i, j: matrix.element([i, j]) + select(equal(i, j), element_of(added, [minimum(i, j)]), 0.0)
    )


def _quad_form(site: Site, matrix: View, other: View) -> Value:
    require_square(site, matrix)
    other = stored(other)
    return inner_product(site, transposed(other), inner_product(site, matrix, other))


def _symmetrised(matrix: View) -> View:
    matrix = stored(matrix)
    return rearranged(matrix.shape, lambda i, j: matrix.element([maximum(i, j), minimum(i, j)]))


def _quad_form_sym(site: Site, matrix: View, other: View) -> Value:
    form = _quad_form(site, matrix, other)
    return _symmetrised(form) if other.ndim == 2 else form


def _trace(matrix: View) -> Scalar:
    return total((minimum(*matrix.shape),), lambda k: matrix.element([k, k]))


def _trace_dot(site: Site, left: View, right: View) -> Scalar:
    site.require_same_shape(left.shape, right.shape[::-1])
    return total(left.shape, lambda i, j: left.element([i, j]) * right.element([j, i]))


@kernel
def _power(matrix: View, exponent: int) -> View:
    assert exponent >= 0, "the power cannot be negative"
    result = copy(matrices.identity(len(matrix)))  # type: ignore[arg-type]
    for _ in range(exponent):
        result[:] = matrices.multiply(result, matrix)
    return result


def _matrix_power(site: Site, matrix: View, exponent: Scalar) -> View:
    require_square(site, matrix)
    return _power(stored(matrix), exponent)


def _exponential_times(site: Site, time: Scalar, matrix: View, other: View) -> View:
    require_square(site, matrix)
    scaled = Computed(matrix.shape, lambda *index: time * matrix.element(index))
    return inner_product(site, matrices.matrix_exponential(scaled), other)


def _generalized_inverse(site: Site, matrix: View) -> View:
    """Of a matrix of full rank."""
    matrix = stored(matrix)
    if not all(isinstance(size, int) for size in matrix.shape):
        raise site.error("generalized_inverse needs a matrix whose size follows from the data.")
    if matrix.shape[0] > matrix.shape[1]:
        return transposed(_generalized_inverse(site, transposed(matrix)))
    return transposed(matrices.solve(matrices.times_transpose(matrix), matrix))


def _full_qr(site: Site, matrix: View) -> tuple[View, View]:
    """Columns of zeros make the matrix square. Any orthonormal columns may complete Q, so those have no gradient."""
    matrix, (rows, columns) = stored(matrix), matrix.shape
    thin_q, thin_r = matrices.thin_qr(matrix)
    padded = Computed(
        (rows, rows), lambda i, j: either(j < columns, lambda: detach(matrix.element([i, j])), lambda: 0.0)
    )
    full_q = matrices.thin_qr(padded)[0]
    return (
        Computed(full_q.shape, lambda *i: either(i[1] < columns, lambda: thin_q.element(i), lambda: full_q.element(i))),
        Computed(matrix.shape, lambda *i: either(i[0] < columns, lambda: thin_r.element(i), lambda: 0.0)),
    )


def _sparse(site: Site, rows: Scalar, columns: Scalar, values: View, positions: View, starts: View) -> sparse.Rows:
    site.require_same_shape(values.shape, positions.shape)
    site.require_same_shape((rows + 1,), starts.shape)
    return sparse.Rows(columns, stored(values), stored(positions), stored(starts))


def _sparse_product(site: Site, rows: Scalar, columns: Scalar, w: View, v: View, u: View, vector: View) -> View:
    site.require_same_shape((columns,), vector.shape)
    return sparse.multiply_vector(_sparse(site, rows, columns, w, v, u), stored(vector))


def _extracted(part: slice | int) -> Callable[[Site, View], Value]:
    return lambda site, matrix: sparse.compress(stored(matrix))[1:][part]


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "softmax": lambda site, x: over_leading_axes(vectors.softmax, x, x.ndim - 1),
    "log_softmax": lambda site, x: over_leading_axes(vectors.log_softmax, x, x.ndim - 1),
    "trace": lambda site, matrix: _trace(matrix),
    "trace_dot": _trace_dot,
    "determinant": _of_square(matrices.determinant),
    "log_determinant": _of_square(matrices.log_abs_determinant),
    "log_determinant_spd": _of_square(matrices.log_determinant_spd),
    "inverse": _of_square(matrices.inverse),
    "inverse_spd": _of_square(matrices.inverse_spd),
    "chol2inv": _of_square(
        lambda L: matrices.times_transpose(matrices.solve_lower(L, matrices.identity(L.shape[0])).T)
    ),
    "generalized_inverse": _generalized_inverse,
    "cholesky_decompose": cholesky,
    "eigenvalues_sym": _of_square(matrices.symmetric_eigenvalues),
    "eigenvectors_sym": _of_square(matrices.symmetric_eigenvectors),
    "eigendecompose_sym": _of_square(lambda matrix: matrices.symmetric_eigen(matrix)[::-1]),
    "qr": _full_qr,
    "qr_Q": lambda site, matrix: _full_qr(site, matrix)[0],
    "qr_R": lambda site, matrix: _full_qr(site, matrix)[1],
    "qr_thin": lambda site, matrix: matrices.thin_qr(matrix),
    "qr_thin_Q": lambda site, matrix: matrices.thin_qr(matrix)[0],
    "qr_thin_R": lambda site, matrix: matrices.thin_qr(matrix)[1],
    "matrix_exp": _of_square(matrices.matrix_exponential),
    "matrix_exp_multiply": lambda site, matrix, other: _exponential_times(site, 1.0, matrix, other),
    "scale_matrix_exp_multiply": _exponential_times,
    "matrix_power": _matrix_power,
    "tcrossprod": lambda site, matrix: matrices.times_transpose(matrix),
    "crossprod": lambda site, matrix: matrices.times_transpose(transposed(matrix)),
    "multiply_lower_tri_self_transpose": lambda site, matrix: matrices.times_transpose(matrices.lower_triangle(matrix)),
    "symmetrize_from_lower_tri": _of_square(_symmetrised),
    "add_diag": _add_diag,
    "diag_pre_multiply": lambda site, factors, matrix: _scaled(site, matrix, factors, None),
    "diag_post_multiply": lambda site, matrix, factors: _scaled(site, matrix, None, factors),
    "quad_form_diag": lambda site, matrix, factors: _scaled(site, matrix, factors, factors),
    "quad_form": _quad_form,
    "quad_form_sym": _quad_form_sym,
    "trace_quad_form": lambda site, a, b: _trace(_quad_form(site, a, as_matrix(b, site.types[1]))),
    "trace_gen_quad_form": lambda site, d, a, b: _trace_dot(site, d, _quad_form(site, a, b)),
    "mdivide_left_tri_low": _divider(matrices.solve_lower, from_left=True),
    "mdivide_right_tri_low": _divider(matrices.solve_upper, from_left=False),
    "mdivide_left_spd": lambda site, a, b: divide(site, partial(_solve_spd, site), a, b, from_left=True),
    "mdivide_right_spd": lambda site, b, a: divide(site, partial(_solve_spd, site), b, a, from_left=False),
    "csr_extract": _extracted(slice(None)),
    "csr_extract_w": _extracted(0),
    "csr_extract_v": _extracted(1),
    "csr_extract_u": _extracted(2),
    "csr_to_dense_matrix": lambda site, *parts: sparse.expand(_sparse(site, *parts)),
    "csr_matrix_times_vector": _sparse_product,
}
