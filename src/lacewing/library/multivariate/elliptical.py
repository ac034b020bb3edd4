"""The multivariate normal and Student t, by the factor of a scale matrix or of its inverse."""

import math
from collections.abc import Callable

from lacewing.compiler.intrinsics import Matrix, Rng, Vector, computed, copy, exp, log, log1p, zeros
from lacewing.compiler.kernels import kernel
from lacewing.library.distribution import Distribution
from lacewing.library.matrices import log_diagonal_sum, lower_triangle, multiply_vector, solve_lower, solve_upper
from lacewing.library.matrices.forms import has_positive_diagonal, spoil_unless
from lacewing.library.multivariate.common import impossible_unless, sum_of_squares
from lacewing.library.special import log_rising
from lacewing.library.staging import indices, stored
from lacewing.library.variates import log_gamma_variate

LOG_TWO_PI = math.log(2 * math.pi)

# Of a deviation and a factor: the squared Mahalanobis distance, and half the log determinant of the precision.
Measure = Callable[[Vector, Matrix], tuple[float, float]]
# Of standard normal noise and a factor: a deviation.
Stretch = Callable[[Vector, Matrix], Vector]


@kernel
def _measure_by_scale(deviation: Vector, factor: Matrix) -> tuple[float, float]:
    return sum_of_squares(solve_lower(factor, deviation)), -log_diagonal_sum(factor)


@kernel
def _measure_by_precision(deviation: Vector, factor: Matrix) -> tuple[float, float]:
    n, values = len(deviation), stored(deviation)
    assert len(factor) == n, "the sizes of the value and the precision do not match"
    whitened = zeros(n)
    for i in indices(0, n, n):
        value = values[i]
        for j in indices(0, i + 1, n):
            whitened[j] += factor[i, j] * value
    return sum_of_squares(whitened), log_diagonal_sum(factor)


@kernel
def _stretch_by_scale(noise: Vector, factor: Matrix) -> Vector:
    return multiply_vector(lower_triangle(factor), noise)


@kernel
def _stretch_by_precision(noise: Vector, factor: Matrix) -> Vector:
    return solve_upper(factor.T, noise)


@kernel
def _deviation(x: Vector, mean: Vector) -> Vector:
    assert len(x) == len(mean), "the sizes of the value and the mean do not match"
    return computed(len(x), lambda k: x[k] - mean[k])


@kernel
def _draw(rng: Rng, mean: Vector, factor: Matrix, stretch: Stretch, spread: float) -> Vector:
    noise = zeros(len(mean))
    for k in range(len(mean)):
        noise[k] = spread * rng.standard_normal()
    deviation = stretch(noise, factor)
    return spoil_unless(has_positive_diagonal(factor), copy(computed(len(mean), lambda k: mean[k] + deviation[k])))


def _normal(name: str, measure: Measure, stretch: Stretch, matrix: str) -> Distribution:
    @kernel
    def log_density(x: Vector, mean: Vector, factor: Matrix) -> float:
        distance, log_height = measure(_deviation(x, mean), factor)
        return impossible_unless(True, log_height - 0.5 * len(x) * LOG_TWO_PI - 0.5 * distance)

    @kernel
    def draw(rng: Rng, mean: Vector, factor: Matrix) -> Vector:
        return _draw(rng, mean, factor, stretch, 1.0)

    domain = f"a symmetric, positive definite {matrix}"
    return Distribution(
        name,
        ("mean", "factor"),
        log_density,
        draw,
        domain=domain,
        rank=1,
        parameter_ranks=(1, 2),
        mean=lambda mean, factor: copy(mean),
    )


def _student_t(name: str, measure: Measure, stretch: Stretch, matrix: str) -> Distribution:
    @kernel
    def log_density(x: Vector, df: float, mean: Vector, factor: Matrix) -> float:
        distance, log_height = measure(_deviation(x, mean), factor)
        n = len(x)
        constant = log_rising(0.5 * df, 0.5 * n) - 0.5 * n * log(math.pi * df)
        return impossible_unless(df > 0, constant + log_height - 0.5 * (df + n) * log1p(distance / df))

    @kernel
    def draw(rng: Rng, df: float, mean: Vector, factor: Matrix) -> Vector:
        return _draw(rng, mean, factor, stretch, exp(0.5 * (log(0.5 * df) - log_gamma_variate(rng, 0.5 * df))))

    domain = f"positive degrees of freedom and a symmetric, positive definite {matrix}"
    parameters = ("df", "mean", "factor")
    return Distribution(name, parameters, log_density, draw, domain=domain, rank=1, parameter_ranks=(0, 1, 2))


multi_normal = _normal("multi_normal", _measure_by_scale, _stretch_by_scale, "covariance")
multi_normal_precision = _normal("multi_normal_precision", _measure_by_precision, _stretch_by_precision, "precision")
multi_student_t = _student_t("multi_student_t", _measure_by_scale, _stretch_by_scale, "scale matrix")
multi_student_t_precision = _student_t(
    "multi_student_t_precision", _measure_by_precision, _stretch_by_precision, "precision"
)
