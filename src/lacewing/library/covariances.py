"""Covariance functions of Gaussian processes. Those named gp_ are as Stan has them.

Each takes two matrices with a row for each point, and gives the covariance of each of the first with each of the
second. A length is one number, or a vector with one for each coordinate. Parameters out of range give NaN.
"""

import math
from collections.abc import Callable
from typing import Any

from lacewing.compiler.intrinsics import Matrix, Vector, computed, copy, exp, log, sqrt
from lacewing.compiler.ir import is_scalar
from lacewing.compiler.kernels import kernel
from lacewing.library.special import acos, sin
from lacewing.library.staging import stored
from lacewing.library.vectors import dot, smallest, total

Length = Any  # a number or a vector


@kernel
def _root(square: float) -> float:
    """Where two points coincide the covariance is stationary, though the slope of a root is infinite."""
    return 0.0 if square == 0 else sqrt(square)


@kernel
def _separation(a: Vector, b: Vector, length: Length) -> tuple[float, float]:
    """The distance in lengths, and its square. One length is kept out of the root, which then depends on data alone."""
    if is_scalar(length):
        square = total(computed(len(a), lambda k: (a[k] - b[k]) ** 2))
        return _root(square) * (1 / length), square * (1 / length**2)
    assert len(length) == len(a), "there must be a length for each coordinate"
    square = total(computed(len(a), lambda k: ((a[k] - b[k]) * (1 / length[k])) ** 2))
    return _root(square), square


@kernel
def _stationary(
    x: Matrix, y: Matrix, sigma: float, length: Length, correlation: Callable[[float, float], float]
) -> Matrix:
    assert x.shape[1] == y.shape[1], "the points differ in their number of coordinates"
    left, right = stored(x), stored(y)
    shortest = length if is_scalar(length) else smallest(length)
    variance = sigma**2 if sigma > 0 and shortest > 0 else math.nan
    shape = len(x), len(y)
    return copy(computed(shape, lambda i, j: variance * correlation(*_separation(left[i], right[j], length))))


@kernel
def gp_exp_quad_cov(x: Matrix, y: Matrix, sigma: float, length: Length) -> Matrix:
    return _stationary(x, y, sigma, length, lambda _, square: exp(-0.5 * square))


@kernel
def gp_exponential_cov(x: Matrix, y: Matrix, sigma: float, length: Length) -> Matrix:
    return _stationary(x, y, sigma, length, lambda r, _: exp(-r))


@kernel
def gp_matern32_cov(x: Matrix, y: Matrix, sigma: float, length: Length) -> Matrix:
    return _stationary(x, y, sigma, length, lambda r, _: (1 + sqrt(3) * r) * exp(-sqrt(3) * r))


@kernel
def gp_matern52_cov(x: Matrix, y: Matrix, sigma: float, length: Length) -> Matrix:
    return _stationary(x, y, sigma, length, lambda r, square: (1 + sqrt(5) * r + 5 / 3 * square) * exp(-sqrt(5) * r))


@kernel
def gp_periodic_cov(x: Matrix, y: Matrix, sigma: float, length: float, period: float) -> Matrix:
    steepness = 2 / length**2 if length > 0 else math.nan
    return _stationary(x, y, sigma, period, lambda r, _: exp(-steepness * sin(math.pi * r) ** 2))


@kernel
def gp_dot_prod_cov(x: Matrix, y: Matrix, sigma: float) -> Matrix:
    left, right = stored(x), stored(y)
    variance = sigma**2 if sigma >= 0 else math.nan
    return copy(computed((len(x), len(y)), lambda i, j: variance + dot(left[i], right[j])))


@kernel
def powered_exponential_cov(x: Matrix, y: Matrix, sigma: float, length: float, power: float) -> Matrix:
    return _stationary(x, y, sigma if 0 < power <= 2 else math.nan, length, lambda r, _: _powered_decay(r, power))


@kernel
def _powered_decay(r: float, power: float) -> float:
    return 1.0 if r == 0 else exp(-exp(power * log(r)))


@kernel
def disc_cov(x: Matrix, y: Matrix, sigma: float, diameter: float) -> Matrix:
    """The correlation is the share by which discs around the two points overlap."""
    return _stationary(x, y, sigma, diameter, _overlap)


@kernel
def _overlap(r: float, square: float) -> float:
    return 2 / math.pi * (acos(r) - r * sqrt(1.0 - square)) if r < 1 and square < 1 else 0.0
