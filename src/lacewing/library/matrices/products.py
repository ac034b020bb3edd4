"""Products of matrices and vectors."""

from lacewing.compiler.arrays import Array
from lacewing.compiler.intrinsics import Matrix, Vector, adjoint, backward, computed, copy, zeros
from lacewing.compiler.kernels import kernel
from lacewing.library.matrices.blas import add_product, add_vector_product
from lacewing.library.staging import indices, is_within, known_values, stored
from lacewing.library.vectors import dot

MOST_LOOPED_MULTIPLICATIONS = 400
MOST_LOOPED_COLUMNS = 4  # for a matrix of any height times a vector


def _as_constant(a: Matrix) -> Matrix | None:
    """A contiguous copy, made once, of a matrix that follows from the data."""
    values = known_values(a)
    return None if values is None else Array.constant(values.astype(float, order="C"))


@kernel
def multiply(a: Matrix, b: Matrix) -> Matrix:
    assert a.shape[1] == b.shape[0], "the sizes of the matrices do not match"
    rows, inner, columns = a.shape[0], a.shape[1], b.shape[1]
    result = zeros((rows, columns))
    if is_within(MOST_LOOPED_MULTIPLICATIONS, rows * inner * columns):
        left, right = stored(a), stored(b)
        for i in range(rows):
            for j in range(columns):
                result[i, j] = dot(left[i], right[:, j])
        return result
    fixed_left, fixed_right = _as_constant(a), _as_constant(b)
    left = copy(a) if fixed_left is None else fixed_left
    right = copy(b) if fixed_right is None else fixed_right
    add_product(result, left, right)
    if fixed_left is None:  # noqa: SIM102  (`if backward` is a statement of its own)
        if backward(left, result):
            add_product(adjoint(left), adjoint(result), right, "NT")
    if fixed_right is None:  # noqa: SIM102
        if backward(right, result):
            add_product(adjoint(right), left, adjoint(result), "TN")
    return result


@kernel
def times_transpose(a: Matrix) -> Matrix:
    """a aᵀ, exactly symmetric."""
    values = stored(a)
    square = multiply(values, values.T)
    return copy(computed(square.shape, lambda i, j: square[max(i, j), min(i, j)]))


@kernel
def multiply_vector(a: Matrix, x: Vector) -> Vector:
    assert a.shape[1] == len(x), "the sizes of the matrix and the vector do not match"
    rows, columns = a.shape
    result = zeros(rows)
    # Both methods are fastest with the long axis contiguous, and data can be laid out either way for nothing.
    is_tall = isinstance(rows, int) and is_within(rows, columns)
    fixed = _as_constant(a.T if is_tall else a)
    transposed = is_tall and fixed is not None
    if is_within(MOST_LOOPED_COLUMNS, columns) or is_within(MOST_LOOPED_MULTIPLICATIONS, rows * columns):
        vector = stored(x)
        for i in indices(0, rows, max(rows, columns)):
            result[i] = dot(fixed[:, i] if fixed is not None and is_tall else a[i], vector)
        return result
    vector = copy(x)
    matrix = copy(a) if fixed is None else fixed
    add_vector_product(result, matrix, vector, transposed)
    if backward(vector, result):
        add_vector_product(adjoint(vector), matrix, adjoint(result), not transposed)
    if fixed is None:  # noqa: SIM102
        if backward(matrix, result):
            for i in range(rows):
                weight = adjoint(result)[i]
                for j in range(columns):
                    adjoint(matrix)[i, j] += weight * vector[j]
    return result
