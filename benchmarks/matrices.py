"""Where BLAS and LAPACK overtake plain loops, in CPU time for a value with its gradient, and to compile.

python benchmarks/matrices.py [operation ...]
"""

import math
import os
import sys
import tempfile
import time
from unittest import mock

import numpy as np
import scipy.linalg  # noqa: F401  (loaded now, so that its threads can be limited)
from threadpoolctl import threadpool_limits

from lacewing.compiler.arrays import Array
from lacewing.compiler.autodiff import differentiate
from lacewing.compiler.builder import Module
from lacewing.compiler.control import add_to_target
from lacewing.compiler.intrinsics import call_function
from lacewing.compiler.jit import Compiled
from lacewing.compiler.kernels import kernel
from lacewing.compiler.native import native
from lacewing.library import matrices
from lacewing.library.matrices import elimination, positive_definite, products, triangular
from lacewing.library.vectors import dot

SIZES = (2, 3, 4, 6, 8, 12, 16, 24)
REPEATS = 500
PRODUCT_LIMIT = products, "MOST_LOOPED_MULTIPLICATIONS"


def regression(a):
    data = np.random.default_rng(0).normal(size=(1000, a.shape[0]))
    return matrices.multiply_vector(Array.constant(data), a[0])


# A function of a square matrix, and the limit that chooses its method.
OPERATIONS = {
    "multiply": (lambda a: matrices.multiply(a, a), PRODUCT_LIMIT),
    "multiply_vector": (lambda a: matrices.multiply_vector(a, a[0]), PRODUCT_LIMIT),
    "regression": (regression, PRODUCT_LIMIT),
    "cholesky": (matrices.cholesky, (positive_definite, "LARGEST_LOOPED")),
    "solve_lower_vector": (lambda a: matrices.solve_lower(a, a[0]), (triangular, "MOST_LOOPED_UNKNOWNS")),
    "solve_lower_matrix": (lambda a: matrices.solve_lower(a, a), (triangular, "MOST_LOOPED_UNKNOWNS")),
    "inverse": (matrices.inverse, (elimination, "LARGEST_LOOPED")),
}


@kernel
def repeat(function, workspace, point, gradient):
    for _ in range(REPEATS):
        call_function(function, workspace, point, gradient)


def seconds(action):
    start = time.process_time()
    action()
    return time.process_time() - start


def measure(operation, n):
    start, module = time.process_time(), Module()
    with module.function("main") as builder:
        point = builder.parameter(0, n * n)
        result = operation(Array(point, (n, n)))
        result.freeze()
        add_to_target(dot(result.reshape(result.size), result.reshape(result.size)))
        differentiate(builder, point, builder.parameter(1, n * n, writable=True))
    compiled = Compiled(module)
    compile_time, workspace = time.process_time() - start, compiled.workspace()
    arguments = compiled.addresses["main"], workspace.address, np.eye(n) + 0.5, np.zeros(n * n)
    best = min(seconds(lambda: native(repeat)(*arguments)) for _ in range(4))
    return f"{best / REPEATS * 1e9:7.0f} ns {compile_time * 1e3:3.0f} ms"


def main(names):
    print(f"{'':26}" + "".join(f"{n:17}" for n in SIZES))
    for name in names:
        operation, limit = OPERATIONS[name]
        for method, value in (("loops", math.inf), ("BLAS", 0)):
            with mock.patch.object(*limit, value), mock.patch.object(products, "MOST_LOOPED_COLUMNS", 0):
                print(f"{name:20}{method:6}" + "".join(measure(operation, n) for n in SIZES), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        os.environ["LACEWING_CACHE_DIR"] = folder
        main(sys.argv[1:] or OPERATIONS)
