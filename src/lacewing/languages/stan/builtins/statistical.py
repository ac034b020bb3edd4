"""Covariance functions and hidden Markov models."""

from collections.abc import Callable

from lacewing.compiler.arrays import View
from lacewing.compiler.intrinsics import RandomSource
from lacewing.languages.stan.builtins.reshaping import as_matrix
from lacewing.languages.stan.lowering.context import Site
from lacewing.languages.stan.lowering.values import Value, converted, stored
from lacewing.languages.stan.types import VECTOR
from lacewing.library import covariances, hidden_markov

_KERNELS = ("exp_quad", "exponential", "matern32", "matern52", "periodic", "dot_prod")


def _covariance(site: Site, *values: Value) -> View:
    count = 2 if isinstance(values[1], View) else 1
    points = [stored(as_matrix(value, VECTOR)) for value in values[:count]]
    return getattr(covariances, site.name)(points[0], points[-1], *map(stored, values[count:]))


FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{f"gp_{kernel}_cov": _covariance for kernel in _KERNELS},
    "hmm_marginal": lambda site, *model: hidden_markov.hmm_marginal(*stored(model)),
    "hmm_hidden_state_prob": lambda site, *model: hidden_markov.hmm_hidden_state_prob(*stored(model)),
    "hmm_latent_rng": lambda site, *model: converted(
        hidden_markov.hmm_latent_rng(RandomSource(), *stored(model)), "int"
    ),
}
