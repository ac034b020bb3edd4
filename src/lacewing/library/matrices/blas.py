"""BLAS for contiguous row-major arrays, which it sees as their transposes. Nothing here is differentiated."""

from lacewing.compiler.builder import current, is_building
from lacewing.compiler.intrinsics import Matrix, Vector, fortran
from lacewing.compiler.kernels import kernel
from lacewing.library.staging import is_within

AS_LOOPS = "thin products as loops"  # a note on a module that is to be traced, since a trace cannot see into BLAS
THIN = 16

_gemm, _gemv = fortran("blas", "dgemm"), fortran("blas", "dgemv")
_trsm, _trsv = fortran("blas", "dtrsm"), fortran("blas", "dtrsv")


def _is_looped(*sizes: int) -> bool:
    return is_building() and AS_LOOPS in current().module.notes and any(is_within(THIN, size) for size in sizes)


@kernel(checked=False)
def _add_by_loops(result: Vector, a: Matrix, x: Vector, scale: float) -> None:
    for i in range(len(result)):
        for j in range(len(x)):
            result[i] += scale * a[i, j] * x[j]


@kernel(checked=False)
def _divide_by_loops(lower: Matrix, b: Vector, transposed: bool) -> None:
    n = len(b)
    for step in range(n):
        i = n - 1 - step if transposed else step
        for j in range(i + 1 if transposed else 0, n if transposed else i):
            b[i] -= (lower[j, i] if transposed else lower[i, j]) * b[j]
        b[i] = b[i] / lower[i, i]


@kernel
def stride(a: Matrix) -> int:
    """BLAS refuses a leading dimension of 0, even for an empty matrix."""
    return max(a.shape[1], 1)


@kernel
def add_product(result: Matrix, a: Matrix, b: Matrix, forms: str = "NN", scale: float = 1.0) -> None:
    """Add scale × a b to the result. A "T" in `forms` transposes that operand."""
    rows, columns = result.shape
    inner = a.shape[1 if forms[0] == "N" else 0]
    if _is_looped(rows, columns, inner):
        for k in range(columns):
            _add_by_loops(result[:, k], a if forms[0] == "N" else a.T, b[:, k] if forms[1] == "N" else b[k], scale)
    else:
        _gemm(forms[1], forms[0], columns, rows, inner, scale, b, stride(b), a, stride(a), 1.0, result, stride(result))


@kernel
def add_vector_product(result: Vector, a: Matrix, x: Vector, transposed: bool) -> None:
    if _is_looped(1):
        _add_by_loops(result, a.T if transposed else a, x, 1.0)
    else:
        _gemv("N" if transposed else "T", a.shape[1], a.shape[0], 1.0, a, stride(a), x, 1, 1.0, result, 1)


@kernel
def divide_left(lower: Matrix, b: Vector | Matrix, transposed: bool) -> None:
    """Overwrite b with L⁻¹ b, or with L⁻ᵀ b."""
    if b.ndim == 1 and _is_looped(1):
        _divide_by_loops(lower, b, transposed)
    elif b.ndim == 1:
        _trsv("U", "N" if transposed else "T", "N", len(b), lower, stride(lower), b, 1)
    elif _is_looped(*b.shape):
        for k in range(b.shape[1]):
            _divide_by_loops(lower, b[:, k], transposed)
    else:
        _trsm("R", "U", "T" if transposed else "N", "N", b.shape[1], len(b), 1.0, lower, stride(lower), b, stride(b))


@kernel
def divide_right(b: Matrix, lower: Matrix) -> None:
    """Overwrite b with b L⁻¹."""
    _trsm("L", "U", "N", "N", b.shape[1], len(b), 1.0, lower, stride(lower), b, stride(b))
