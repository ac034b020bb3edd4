"""The matrix exponential, by scaling and squaring a Taylor polynomial."""

import math

from lacewing.compiler.intrinsics import Matrix, ceil, computed, copy, detach, is_finite, log, zeros
from lacewing.compiler.kernels import kernel
from lacewing.library.matrices.forms import side_of, spoil_unless
from lacewing.library.matrices.products import multiply
from lacewing.library.staging import finished, stored
from lacewing.library.vectors import largest, total

# The first term left out is below 0.25¹³ / 13!, or 3e-18.
LARGEST_NORM = 0.25
DEGREE = 12


@kernel
def matrix_exponential(a: Matrix) -> Matrix:
    n, values = side_of(a), stored(a)
    norm = detach(largest(computed(n, lambda i: total(computed(n, lambda j: abs(values[i, j]))))))
    squarings = int(ceil(log(norm / LARGEST_NORM) / math.log(2))) if LARGEST_NORM < norm < math.inf else 0
    shrinkage = 0.5 ** float(squarings)
    scaled = finished(copy(computed((n, n), lambda i, j: shrinkage * values[i, j])))
    # Squaring exp(a) - 1, rather than exp(a), keeps the slow rates of a stiff matrix from being rounded away. But it
    # would lose a result that is itself tiny, so a diagonal element gets its 1 back once it has moved far from it.
    excess, ones = zeros((n, n)), zeros(n)
    for k in range(DEGREE, 0, -1):
        term = multiply(scaled, excess)
        excess[:] = computed((n, n), lambda i, j: (scaled[i, j] + term[i, j]) / k)  # noqa: B023
    ones[:] = 1.0
    for _ in range(squarings):
        for i in range(n):
            if excess[i, i] < -0.5:
                excess[i, i] += ones[i]
                ones[i] = 0.0
        square = multiply(excess, excess)
        excess[:] = computed((n, n), lambda i, j: square[i, j] + (ones[i] + ones[j]) * excess[i, j])  # noqa: B023
    for i in range(n):
        excess[i, i] += ones[i]
    return spoil_unless(n == 0 or is_finite(norm), excess)
