"""Holding draws against an exact posterior, with tolerances that follow from their effective number."""

import numpy as np

from lacewing.inference.mixing import effective_size, split

STANDARD_ERRORS = 4.5
LEAST_ESS = 100  # below it the tolerance would be so wide that a chain which barely moves could pass


def assert_mean(draws, exact):
    draws = np.asarray(draws, float)
    size = effective_size(split(draws[None]))[0]
    assert size >= LEAST_ESS, f"only {size} effective draws"
    error = draws.std() / np.sqrt(size)
    assert abs(draws.mean() - exact) <= STANDARD_ERRORS * error, f"{draws.mean()} ± {error}, not {exact}"


def assert_follows(draws, law, probabilities=(0.025, 0.25, 0.5, 0.75, 0.975)):
    """The share of the draws below each of a SciPy distribution's quantiles is right."""
    for probability in probabilities:
        assert_mean(np.asarray(draws) <= law.ppf(probability), probability)
