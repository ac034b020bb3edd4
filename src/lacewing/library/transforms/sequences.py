"""Vectors that ascend, or have unit length."""

from lacewing.compiler.intrinsics import Vector, computed, copy, exp, log, sqrt
from lacewing.compiler.kernels import kernel
from lacewing.library.transforms.transform import Shape, Transform
from lacewing.library.vectors import cumulative_sum, dot, total


def _length(shape: Shape) -> int:
    return shape[0]


@kernel
def _ordered(u: Vector, shape: Shape) -> tuple[Vector, float]:
    steps = computed(shape, lambda k: u[k] if k == 0 else exp(u[k]))
    return cumulative_sum(steps), total(u[min(1, len(u)) :])


@kernel
def _free_ordered(x: Vector) -> Vector:
    return copy(computed(len(x), lambda k: x[k] if k == 0 else log(x[k] - x[k - 1])))


@kernel
def _positive_ordered(u: Vector, shape: Shape) -> tuple[Vector, float]:
    return cumulative_sum(computed(shape, lambda k: exp(u[k]))), total(u)


@kernel
def _free_positive_ordered(x: Vector) -> Vector:
    return copy(computed(len(x), lambda k: log(x[k] if k == 0 else x[k] - x[k - 1])))


@kernel
def _unit_vector(u: Vector, shape: Shape) -> tuple[Vector, float]:
    """The length is left over, so in place of a Jacobian it gets the density that makes u standard normal."""
    squares = dot(u, u)
    return copy(computed(shape, lambda k: u[k] / sqrt(squares))), -0.5 * squares


ordered = Transform("ordered", _length, _ordered, _free_ordered)
positive_ordered = Transform("positive_ordered", _length, _positive_ordered, _free_positive_ordered)
unit_vector = Transform("unit_vector", _length, _unit_vector, copy)
