"""Checks that a kernel of arrays compiles to the value and gradient of a reference."""

import math

import numpy as np
import pytest
from numerics import finite_differences

from lacewing.compiler.algebra import convert
from lacewing.compiler.arrays import Array, for_each
from lacewing.compiler.control import Variable
from lacewing.compiler.intrinsics import computed, is_nan
from lacewing.compiler.ir import is_scalar
from lacewing.compiler.native import value_and_gradient

WEIGHTS = np.random.default_rng(0).uniform(0.5, 1.5, 10_000)


def _flat(index, shape):
    return sum(i * math.prod(shape[k + 1 :]) for k, i in enumerate(index))


def _weighted_sum(result):
    if isinstance(result, tuple):
        return sum(map(_weighted_sum, result))
    if is_scalar(result):
        return WEIGHTS[0] * result
    if isinstance(result, np.ndarray):
        return result.ravel() @ WEIGHTS[: result.size]
    weights, total = Array.constant(WEIGHTS), Variable(0.0)
    for_each(result.shape, lambda *index: total.add(weights[_flat(index, result.shape)] * result.element(index)))
    return total.get()


def _split(point, shapes, disguise=lambda length: length):
    """Lazy, read-only views of a flat vector, which is the least that a kernel may be given."""
    start = 0
    for shape in shapes:

        def element(*index, start=start, shape=shape):
            return point[start + _flat(index, shape)]

        yield computed(tuple(map(disguise, shape)), element) if shape else point[start]
        start += math.prod(shape)


def check_compiled(function, *arguments, reference=None, sizes="fixed", tolerance=1e-6, precision=1e-10):
    """Compare a weighted sum of the results, and its slopes in random directions, with those of plain Python."""
    shapes = [np.shape(argument) for argument in arguments]
    point = np.concatenate([np.ravel(argument) for argument in arguments]).astype(float)

    def staged(x):
        zero = convert(is_nan(x[0]), "int") if sizes == "run-time" else 0
        return _weighted_sum(function(*_split(x, shapes, lambda length: length + zero)))

    def plain(x):
        return _weighted_sum((reference or function)(*_split(x, shapes)))

    value, gradient = value_and_gradient(staged, len(point))(point)
    assert value == pytest.approx(plain(point), rel=precision)
    for direction in np.random.default_rng(1).normal(size=(2, len(point))) * np.where(point == 0, 1, abs(point)):
        (slope,) = finite_differences(lambda step, direction=direction: plain(point + step * direction), [0.0], 1e-3)
        assert gradient @ direction == pytest.approx(slope, rel=tolerance, abs=1e-9 * (1 + abs(value)))


def random_covariance(size, seed=0):
    a = np.random.default_rng(seed).normal(size=(size, size + 2))
    return a @ a.T / size + 0.5 * np.eye(size)


def symmetrised(a):
    return computed(a.shape, lambda i, j: 0.5 * (a[i, j] + a[j, i]))
