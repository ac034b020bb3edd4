"""The distribution of Lewandowski, Kurowicka and Joe (2009), of a correlation matrix or of its Cholesky factor."""

import math

from lacewing.compiler.intrinsics import Matrix, Rng, computed, lgamma, log, zeros
from lacewing.compiler.kernels import kernel
from lacewing.library.distribution import Distribution
from lacewing.library.matrices import log_determinant_spd, times_transpose
from lacewing.library.matrices.forms import is_lower_triangular, side_of, spoil_unless
from lacewing.library.multivariate.common import UNIT_TOLERANCE, impossible_unless, sum_of_squares
from lacewing.library.transforms import cholesky_correlation
from lacewing.library.variates import logit_beta_variate
from lacewing.library.vectors import total


@kernel
def _log_volume(eta: float, n: int) -> float:
    """The log of the integral of det^(η - 1) over all correlation matrices."""
    result = 0.0
    for k in range(1, n):
        result += 0.5 * k * math.log(math.pi) + lgamma(eta + 0.5 * (n - 1 - k)) - lgamma(eta + 0.5 * (n - 1))
    return result


@kernel
def _lkj(x: Matrix, eta: float, size: float = 0) -> float:
    drift = total(computed(len(x), lambda k: abs(x[k, k] - 1)))
    valid = eta > 0 and drift <= UNIT_TOLERANCE * len(x)
    return impossible_unless(valid, (eta - 1) * log_determinant_spd(x) - _log_volume(eta, len(x)))


@kernel
def _lkj_cholesky(x: Matrix, eta: float, size: float = 0) -> float:
    n = side_of(x)
    drift = total(computed(n, lambda k: abs(sum_of_squares(x[k]) - 1)))
    valid = eta > 0 and drift <= UNIT_TOLERANCE * n and is_lower_triangular(x)
    log_weight = total(computed(n, lambda k: (n - k - 3 + 2 * eta) * log(x[k, k])))
    return impossible_unless(valid, log_weight - _log_volume(eta, n))


@kernel
def _draw_lkj_cholesky(rng: Rng, eta: float, size: int) -> Matrix:
    """The partial correlations are independent. Each is 2 B - 1, or tanh(logit(B) / 2), for a symmetric beta B."""
    n = int(size)
    free = zeros(cholesky_correlation.free_size((n, n)))
    position = 0
    for i in range(n):
        for j in range(i):
            shape = eta + 0.5 * (n - 2 - j)
            free[position] = 0.5 * logit_beta_variate(rng, shape, shape)
            position += 1
    return spoil_unless(0 < eta < math.inf, cholesky_correlation.constrain(free, (n, n))[0])


@kernel
def _draw_lkj(rng: Rng, eta: float, size: int) -> Matrix:
    x = times_transpose(_draw_lkj_cholesky(rng, eta, size))
    for k in range(len(x)):
        x[k, k] /= x[k, k]  # exactly 1, unless NaN
    return x


# Only a draw needs the size.
lkj = Distribution("lkj", ("eta", "size"), _lkj, _draw_lkj, domain="a positive shape", rank=2, constraint="correlation")
lkj_cholesky = Distribution(
    "lkj_cholesky",
    ("eta", "size"),
    _lkj_cholesky,
    _draw_lkj_cholesky,
    domain="a positive shape",
    rank=2,
    constraint="cholesky_correlation",
)
