"""Covariance functions, hidden Markov models, and densities that are built from others."""

from collections.abc import Callable
from functools import partial

from lacewing.compiler.arrays import Computed, View
from lacewing.compiler.intrinsics import RandomSource, log, sqrt
from lacewing.compiler.ir import Scalar
from lacewing.languages.stan.builtins.constant_terms import without_constants
from lacewing.languages.stan.builtins.linear_algebra import cholesky
from lacewing.languages.stan.builtins.operators import elementwise, require_square
from lacewing.languages.stan.builtins.reshaping import as_matrix, diag_matrix
from lacewing.languages.stan.runtime.context import Site
from lacewing.languages.stan.runtime.values import Value, converted, stored, total
from lacewing.languages.stan.types import VECTOR
from lacewing.library import continuous, covariances, hidden_markov, multivariate, state_space

_KERNELS = ("exp_quad", "exponential", "matern32", "matern52", "periodic", "dot_prod")


def _covariance(site: Site, *values: Value) -> View:
    count = 2 if isinstance(values[1], View) else 1
    points = [stored(as_matrix(value, VECTOR)) for value in values[:count]]
    return getattr(covariances, site.name)(points[0], points[-1], *map(stored, values[count:]))


def _multi_gp(is_factor: bool, site: Site, outcomes: View, kernel: View, precisions: View) -> Scalar:
    """Each row is a draw from the process, with a precision of its own."""
    require_square(site, kernel)
    site.require_same_shape(outcomes.shape, (precisions.shape[0], kernel.shape[0]))
    factor, width = stored(kernel) if is_factor else cholesky(site, kernel), kernel.shape[0]

    def of_row(i: Scalar) -> Scalar:
        root = sqrt(precisions.element([i]))
        scaled = Computed((width,), lambda j: root * outcomes.element([i, j]))
        origin = Computed((width,), lambda j: 0.0)
        return multivariate.multi_normal.log_density(scaled, origin, factor) + width * log(root)

    return total(precisions.shape, of_row, unrolled=1)


def _lkj_cov(site: Site, covariance: View, locations: View, scales: View, shape: Scalar) -> Scalar:
    """Lognormal sds and an LKJ correlation matrix. As in Stan, there is no Jacobian for that change of variables."""
    require_square(site, covariance)
    covariance = stored(covariance)
    sds = stored(Computed(covariance.shape[:1], lambda k: sqrt(covariance.element([k, k]))))
    terms = elementwise(site, continuous.lognormal.log_density, sds, locations, scales)
    correlation = Computed(
        covariance.shape, lambda i, j: covariance.element([i, j]) / (sds.element([i]) * sds.element([j]))
    )
    return total(terms.shape, lambda k: terms.element([k])) + multivariate.lkj.log_density(stored(correlation), shape)


def _dynamic_linear_model(site: Site, *values: View) -> Scalar:
    series, design, transition, noise, state_noise, first_mean, first_covariance = stored(values)
    if noise.ndim == 1:
        noise = diag_matrix(site, noise)
    states, outputs = design.shape
    site.require_same_shape(series.shape[:1], (outputs,))
    site.require_same_shape(noise.shape, (outputs, outputs))
    site.require_same_shape(first_mean.shape, (states,))
    for matrix in (transition, state_noise, first_covariance):
        site.require_same_shape(matrix.shape, (states, states))
    return state_space.log_likelihood(series.T, design.T, transition, noise, state_noise, first_mean, first_covariance)


_DENSITIES: dict[str, Callable[..., Scalar]] = {
    "multi_gp": partial(_multi_gp, False),
    "multi_gp_cholesky": partial(_multi_gp, True),
    "lkj_cov": _lkj_cov,
    "gaussian_dlm_obs": _dynamic_linear_model,
}


def _density(full: Callable[..., Scalar], site: Site, *values: Value) -> Scalar:
    values = stored(values)
    return without_constants(site, full(site, *values), values)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{
        f"{name}_{suffix}": partial(_density, density)
        for name, density in _DENSITIES.items()
        for suffix in ("lpdf", "lupdf")
    },
    **{f"gp_{kernel}_cov": _covariance for kernel in _KERNELS},
    "hmm_marginal": lambda site, *model: hidden_markov.hmm_marginal(*stored(model)),
    "hmm_hidden_state_prob": lambda site, *model: hidden_markov.hmm_hidden_state_prob(*stored(model)),
    "hmm_latent_rng": lambda site, *model: converted(
        hidden_markov.hmm_latent_rng(RandomSource(), *stored(model)), "int"
    ),
}
