"""Linear algebra. Results are fresh arrays, and NaN where the problem has no solution.

Small matrices of known size get plain loops, which the compiler differentiates. Others go to BLAS and LAPACK, with
adjoints stated by hand. `benchmarks/matrices.py` measures where one overtakes the other.
"""

from lacewing.library.matrices.decompositions import (
    symmetric_eigen,
    symmetric_eigenvalues,
    symmetric_eigenvectors,
    thin_qr,
)
from lacewing.library.matrices.elimination import determinant, inverse, log_abs_determinant, solve
from lacewing.library.matrices.exponential import matrix_exponential
from lacewing.library.matrices.forms import identity, is_symmetric, lower_triangle
from lacewing.library.matrices.positive_definite import cholesky, inverse_spd, log_determinant_spd
from lacewing.library.matrices.products import multiply, multiply_vector, times_transpose
from lacewing.library.matrices.triangular import log_diagonal_sum, solve_lower, solve_upper

__all__ = [
    "cholesky",
    "determinant",
    "identity",
    "inverse",
    "inverse_spd",
    "is_symmetric",
    "log_abs_determinant",
    "log_determinant_spd",
    "log_diagonal_sum",
    "lower_triangle",
    "matrix_exponential",
    "multiply",
    "multiply_vector",
    "solve",
    "solve_lower",
    "solve_upper",
    "symmetric_eigen",
    "symmetric_eigenvalues",
    "symmetric_eigenvectors",
    "thin_qr",
    "times_transpose",
]
