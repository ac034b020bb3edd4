"""Draws that several distributions build on. Each gives NaN for arguments that NumPy's C code must not see."""

from math import inf, nan

from lacewing.compiler.intrinsics import Rng, floor, log, sqrt
from lacewing.compiler.kernels import kernel

LARGEST_EXACT_COUNT = 1e15  # beyond it NumPy's methods lose their precision, and a normal law is as good


@kernel
def log_gamma_variate(rng: Rng, shape: float) -> float:
    """The log of a gamma draw with rate 1, which stays finite for a shape so small that the draw underflows."""
    if not 0 < shape < inf:
        return nan
    boosted = log(rng.standard_gamma(shape + 1.0 if shape < 1 else shape))
    return boosted - rng.standard_exponential() / shape if shape < 1 else boosted


@kernel
def logit_beta_variate(rng: Rng, a: float, b: float) -> float:
    return log_gamma_variate(rng, a) - log_gamma_variate(rng, b)


@kernel
def poisson_variate(rng: Rng, rate: float) -> float:
    if 0 <= rate <= LARGEST_EXACT_COUNT:
        return float(rng.poisson(rate))
    return inf if rate == inf else floor(rate + sqrt(rate) * rng.standard_normal())


@kernel
def binomial_variate(rng: Rng, trials: float, p: float) -> float:
    if not (0 <= trials < 2.0**63 and 0 <= p <= 1):
        return nan
    return float(rng.binomial(int(trials), p))
