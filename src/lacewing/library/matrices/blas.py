"""BLAS for contiguous row-major arrays, which it sees as their transposes. Nothing here is differentiated."""

from lacewing.compiler.intrinsics import Matrix, Vector, fortran
from lacewing.compiler.kernels import kernel

_gemm, _gemv = fortran("blas", "dgemm"), fortran("blas", "dgemv")
_trsm, _trsv = fortran("blas", "dtrsm"), fortran("blas", "dtrsv")


@kernel
def stride(a: Matrix) -> int:
    """BLAS refuses a leading dimension of 0, even for an empty matrix."""
    return max(a.shape[1], 1)


@kernel
def add_product(result: Matrix, a: Matrix, b: Matrix, forms: str = "NN", scale: float = 1.0) -> None:
    """Add scale × a b to the result. A "T" in `forms` transposes that operand."""
    rows, columns = result.shape
    inner = a.shape[1 if forms[0] == "N" else 0]
    _gemm(forms[1], forms[0], columns, rows, inner, scale, b, stride(b), a, stride(a), 1.0, result, stride(result))


@kernel
def add_vector_product(result: Vector, a: Matrix, x: Vector, transposed: bool) -> None:
    _gemv("N" if transposed else "T", a.shape[1], a.shape[0], 1.0, a, stride(a), x, 1, 1.0, result, 1)


@kernel
def divide_left(lower: Matrix, b: Vector | Matrix, transposed: bool) -> None:
    """Overwrite b with L⁻¹ b, or with L⁻ᵀ b."""
    if b.ndim == 1:
        _trsv("U", "N" if transposed else "T", "N", len(b), lower, stride(lower), b, 1)
    else:
        _trsm("R", "U", "T" if transposed else "N", "N", b.shape[1], len(b), 1.0, lower, stride(lower), b, stride(b))


@kernel
def divide_right(b: Matrix, lower: Matrix) -> None:
    """Overwrite b with b L⁻¹."""
    _trsm("L", "U", "N", "N", b.shape[1], len(b), 1.0, lower, stride(lower), b, stride(b))
