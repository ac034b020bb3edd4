"""Centring a random effect by what the data say about it.

Warm-up summarises the likelihood of each effect x as exp(slope x - precision x² / 2), its *site*. The sampler then
moves the effect's standard score under prior times site. An empty site gives the non-centred form, and a sharp one
the centred form. Where prior and likelihood are normal, the score is independent of the hyperparameters, as if the
effect had been integrated out. Any site gives the right posterior; a poor one only slows the sampler.
"""

from lacewing.compiler.intrinsics import log, sqrt
from lacewing.compiler.kernels import kernel


@kernel
def standardised_effect(score: float, mean: float, sd: float, precision: float, slope: float) -> tuple[float, float]:
    """The effect as (x - mean) / sd, and the log of that value's derivative by the score."""
    narrowing = 1.0 / sqrt(1.0 + precision * (sd * sd))
    return narrowing * (score + narrowing * sd * (slope - precision * mean)), log(narrowing)


@kernel
def score_of_effect(x: float, mean: float, sd: float, precision: float, slope: float) -> float:
    narrowing = 1.0 / sqrt(1.0 + precision * (sd * sd))
    return (x - mean) / (sd * narrowing) - narrowing * sd * (slope - precision * mean)
