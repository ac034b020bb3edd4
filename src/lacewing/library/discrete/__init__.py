"""Univariate discrete distributions. Their draws are floats, so that they can be NaN."""

from lacewing.library.discrete.categories import (
    categorical,
    discrete_uniform,
    ordered_cloglog,
    ordered_logistic,
    ordered_probit,
)
from lacewing.library.discrete.counts import (
    beta_negative_binomial,
    geometric,
    negative_binomial,
    negative_binomial_mean,
    poisson,
)
from lacewing.library.discrete.trials import bernoulli, beta_binomial, binomial, hypergeometric

__all__ = [
    "bernoulli",
    "beta_binomial",
    "beta_negative_binomial",
    "binomial",
    "categorical",
    "discrete_uniform",
    "geometric",
    "hypergeometric",
    "negative_binomial",
    "negative_binomial_mean",
    "ordered_cloglog",
    "ordered_logistic",
    "ordered_probit",
    "poisson",
]
