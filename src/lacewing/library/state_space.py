"""Linear normal state-space models."""

from lacewing.compiler.intrinsics import Matrix, Vector, computed, copy
from lacewing.compiler.kernels import kernel
from lacewing.library.matrices import cholesky, multiply, multiply_vector, solve_lower, times_transpose
from lacewing.library.multivariate import multi_normal


@kernel
def _carried(transform: Matrix, covariance: Matrix, noise: Matrix) -> Matrix:
    """A C Aᵀ + N, made exactly symmetric."""
    product = multiply(multiply(transform, covariance), transform.T)
    return copy(computed(product.shape, lambda i, j: 0.5 * (product[i, j] + product[j, i]) + noise[i, j]))


@kernel
def log_likelihood(
    series: Matrix,
    design: Matrix,
    transition: Matrix,
    observation_noise: Matrix,
    state_noise: Matrix,
    first_mean: Vector,
    first_covariance: Matrix,
) -> float:
    """By Kalman's filter. `series` has a row for each time, and the first state comes one step before its first."""
    mean, covariance = copy(first_mean), copy(first_covariance)
    result = 0.0
    for t in range(len(series)):
        prior_mean = copy(multiply_vector(transition, mean))
        prior_covariance = _carried(transition, covariance, state_noise)
        forecast = copy(multiply_vector(design, prior_mean))
        factor = cholesky(_carried(design, prior_covariance, observation_noise))
        result += multi_normal.log_density(series[t], forecast, factor)
        surprise = solve_lower(factor, computed(len(forecast), lambda k: series[t, k] - forecast[k]))  # noqa: B023
        gain = solve_lower(factor, multiply(design, prior_covariance)).T
        shift, explained = multiply_vector(gain, surprise), times_transpose(gain)
        for i in range(len(mean)):
            mean[i] = prior_mean[i] + shift[i]
            for j in range(len(mean)):
                covariance[i, j] = prior_covariance[i, j] - explained[i, j]
    return result
