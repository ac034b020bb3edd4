"""Likelihoods of counts that need not be whole, such as those that a continuity correction has raised by a half."""

from math import inf

from lacewing.compiler.kernels import kernel
from lacewing.library.discrete.counts import poisson_density
from lacewing.library.discrete.trials import binomial_density
from lacewing.library.distribution import Distribution, from_zero
from lacewing.library.univariate import is_not_negative, is_probability


@kernel
def _binomial(x: float, trials: float, p: float) -> float:
    return binomial_density(x, trials, p) if 0 <= x <= trials and is_probability(p) else -inf


@kernel
def _poisson(x: float, rate: float) -> float:
    return poisson_density(x, rate) if x >= 0 and is_not_negative(rate) else -inf


binomial = Distribution(
    "binomial", ("trials", "p"), _binomial, None, lambda trials, p: (0.0, trials), domain="a probability from 0 to 1"
)
poisson = Distribution("poisson", ("rate",), _poisson, None, from_zero, domain="a rate that is not negative")
