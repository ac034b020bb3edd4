"""The exact posterior of a population that has survivors and recruits, by the forward and backward algorithm."""

import numpy as np
from scipy import stats

COUNTS = np.arange(70)


def transition(survival=0.0, immigration=0.0, recruitment=0.0):
    """From the count in the row to that in the column."""
    survivors = stats.binom.pmf(COUNTS, COUNTS[:, None], survival)
    recruits = stats.poisson.pmf(COUNTS, immigration + recruitment * COUNTS[:, None])
    return np.array([np.convolve(*pair)[: len(COUNTS)] for pair in zip(survivors, recruits, strict=True)])


def smooth(first, moves, likelihoods):
    """The probability of the data, and the posterior mean of each count. `likelihoods` is by time and count."""
    forward, backward = [first * likelihoods[0]], [np.ones(len(COUNTS))]
    for ahead, behind in zip(likelihoods[1:], likelihoods[:0:-1], strict=True):
        forward.append(forward[-1] @ moves * ahead)
        backward.insert(0, moves @ (behind * backward[0]))
    evidence = forward[-1].sum()
    return evidence, np.multiply(forward, backward) @ COUNTS / evidence


def detected(y, p):
    """By time and count, for binomial observations by time and visit, which may be missing."""
    return np.nanprod(stats.binom.pmf(np.asarray(y, float)[..., None], COUNTS, p), axis=1)
