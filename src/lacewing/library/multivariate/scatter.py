"""The Wishart distribution and its inverse, of a matrix or of its Cholesky factor.

Each is written once, for the factor `root` of the matrix. Draws use Bartlett's decomposition.
"""

import math
from collections.abc import Callable

from lacewing.compiler.intrinsics import Matrix, Rng, Vector, computed, copy, exp, lgamma, log, zeros
from lacewing.compiler.kernels import kernel
from lacewing.library.distribution import Distribution
from lacewing.library.matrices import (
    cholesky,
    log_diagonal_sum,
    lower_triangle,
    multiply,
    solve_lower,
    solve_upper,
    times_transpose,
)
from lacewing.library.matrices.forms import has_positive_diagonal, is_lower_triangular, spoil_unless
from lacewing.library.multivariate.common import impossible_unless, sum_of_squares
from lacewing.library.variates import log_gamma_variate
from lacewing.library.vectors import total

LogDensity = Callable[[Matrix, float, Matrix], float]
DrawRoot = Callable[[Rng, float, Matrix], Matrix]

DOMAIN = "degrees of freedom above the size less 1, and a symmetric, positive definite matrix"


@kernel
def _log_multigamma(df: float, n: int) -> float:
    return 0.25 * n * (n - 1) * math.log(math.pi) + total(computed(n, lambda k: lgamma(0.5 * (df - k))))


@kernel
def _normalised(df: float, root: Matrix, log_determinants: float) -> float:
    """The log density, given a matrix whose squares add up to the trace in the exponent."""
    n = len(root)
    log_multigamma = _log_multigamma(df, n)
    trace = sum_of_squares(root.reshape(root.size))
    return impossible_unless(df > n - 1, log_determinants - 0.5 * (trace + df * n * math.log(2)) - log_multigamma)


@kernel
def _wishart(root: Matrix, df: float, factor: Matrix) -> float:
    log_determinants = (df - len(root) - 1) * log_diagonal_sum(root) - df * log_diagonal_sum(factor)
    return _normalised(df, solve_lower(factor, root), log_determinants)


@kernel
def _wishart_rate(root: Matrix, df: float, factor: Matrix) -> float:
    log_determinants = (df - len(root) - 1) * log_diagonal_sum(root) + df * log_diagonal_sum(factor)
    return _normalised(df, multiply(lower_triangle(factor).T, root), log_determinants)


@kernel
def _inverse_wishart(root: Matrix, df: float, factor: Matrix) -> float:
    log_determinants = df * log_diagonal_sum(factor) - (df + len(root) + 1) * log_diagonal_sum(root)
    return _normalised(df, solve_lower(root, lower_triangle(factor)), log_determinants)


@kernel
def _bartlett(rng: Rng, df: float, n: int, reverse: bool) -> Matrix:
    """A lower triangular B for which B Bᵀ, or in reverse Bᵀ B, is standard Wishart."""
    b = zeros((n, n))
    for i in range(n):
        for j in range(i):
            b[i, j] = rng.standard_normal()
        b[i, i] = exp(0.5 * (math.log(2) + log_gamma_variate(rng, 0.5 * (df - (n - 1 - i if reverse else i)))))
    return b


@kernel
def _draw_wishart(rng: Rng, df: float, factor: Matrix) -> Matrix:
    return multiply(lower_triangle(factor), _bartlett(rng, df, len(factor), False))


@kernel
def _draw_wishart_rate(rng: Rng, df: float, factor: Matrix) -> Matrix:
    """A square root of the draw, though not a triangular one."""
    return solve_upper(factor.T, _bartlett(rng, df, len(factor), False))


@kernel
def _draw_inverse_wishart(rng: Rng, df: float, factor: Matrix) -> Matrix:
    return copy(solve_upper(_bartlett(rng, df, len(factor), True).T, lower_triangle(factor).T).T)


@kernel
def _is_valid(df: float, factor: Matrix) -> bool:
    return len(factor) - 1 < df < math.inf and has_positive_diagonal(factor)


def _of_matrix(name: str, density: LogDensity, draw_root: DrawRoot) -> Distribution:
    @kernel
    def log_density(x: Matrix, df: float, factor: Matrix) -> float:
        return density(cholesky(x), df, factor)

    @kernel
    def draw(rng: Rng, df: float, factor: Matrix) -> Matrix:
        return spoil_unless(_is_valid(df, factor), times_transpose(draw_root(rng, df, factor)))

    return _distribution(name, log_density, draw, "covariance")


def _of_factor(name: str, density: LogDensity, draw_root: DrawRoot) -> Distribution:
    @kernel
    def log_density(x: Matrix, df: float, factor: Matrix) -> float:
        n = len(x)
        log_jacobian = n * math.log(2) + total(computed(n, lambda k: (n - k) * log(x[k, k])))
        return impossible_unless(is_lower_triangular(x), density(lower_triangle(x), df, factor) + log_jacobian)

    @kernel
    def draw(rng: Rng, df: float, factor: Matrix) -> Matrix:
        return spoil_unless(_is_valid(df, factor), draw_root(rng, df, factor))

    return _distribution(name, log_density, draw, "cholesky_covariance")


def _distribution(name: str, log_density: LogDensity, draw: DrawRoot, constraint: str) -> Distribution:
    return Distribution(
        name, ("df", "factor"), log_density, draw, domain=DOMAIN, rank=2, parameter_ranks=(0, 2), constraint=constraint
    )


wishart = _of_matrix("wishart", _wishart, _draw_wishart)
wishart_rate = _of_matrix("wishart_rate", _wishart_rate, _draw_wishart_rate)
inverse_wishart = _of_matrix("inverse_wishart", _inverse_wishart, _draw_inverse_wishart)
wishart_cholesky = _of_factor("wishart_cholesky", _wishart, _draw_wishart)
inverse_wishart_cholesky = _of_factor("inverse_wishart_cholesky", _inverse_wishart, _draw_inverse_wishart)


@kernel
def _scaled_wishart(x: Matrix, scales: Vector, df: float) -> float:
    """A Wishart whose rate is diagonal, with a gamma law for each element integrated out."""
    n = len(scales)
    mixed = total(computed(n, lambda k: log(scales[k]) + 0.5 * (df + n) * log(df * x[k, k] + scales[k] ** -2)))
    each = 0.5 * (df + n - 1) * log(df) + lgamma(0.5 * (df + n)) - lgamma(0.5)
    value = (df - 2) * log_diagonal_sum(cholesky(x)) + n * each - _log_multigamma(df + n - 1, n) - mixed
    return impossible_unless(df > 0, value)


@kernel
def _draw_scaled_wishart(rng: Rng, scales: Vector, df: float) -> Matrix:
    n = len(scales)
    factor = zeros((n, n))
    for k in range(n):
        factor[k, k] = scales[k] * exp(0.5 * (log(2 * df) + log_gamma_variate(rng, 0.5)))
    return wishart_rate.draw(rng, df + n - 1, factor)  # type: ignore[misc]


# Huang and Wand (2013): a precision whose standard deviations are half t, with these scales.
scaled_wishart = Distribution(
    "scaled_wishart",
    ("scales", "df"),
    _scaled_wishart,
    _draw_scaled_wishart,
    domain="positive scales and positive degrees of freedom",
    rank=2,
    parameter_ranks=(1, 0),
    constraint="covariance",
)
