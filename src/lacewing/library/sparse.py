"""Matrices in compressed sparse rows. Columns and starts count from 1."""

from typing import NamedTuple

from lacewing.compiler.intrinsics import Matrix, Vector, zeros
from lacewing.compiler.kernels import kernel


class Rows(NamedTuple):
    width: int
    values: Vector
    columns: Vector
    starts: Vector  # of each row among the values, and then one past the end


@kernel
def compress(a: Matrix) -> Rows:
    rows, width = a.shape
    values, columns, starts = zeros(a.size), zeros(a.size, int), zeros(rows + 1, int)
    count = 0
    for i in range(rows):
        starts[i] = count + 1
        for j in range(width):
            if a[i, j] != 0:
                values[count], columns[count] = a[i, j], j + 1
                count += 1
    starts[rows] = count + 1
    return Rows(width, values[:count], columns[:count], starts)


@kernel
def expand(a: Rows) -> Matrix:
    result = zeros((len(a.starts) - 1, a.width))
    for i in range(len(result)):
        for k in range(a.starts[i] - 1, a.starts[i + 1] - 1):
            result[i, a.columns[k] - 1] = a.values[k]
    return result


@kernel
def multiply_vector(a: Rows, x: Vector) -> Vector:
    result = zeros(len(a.starts) - 1)
    for i in range(len(result)):
        for k in range(a.starts[i] - 1, a.starts[i + 1] - 1):
            result[i] += a.values[k] * x[a.columns[k] - 1]
    return result
