"""The Bayesian R²: the variance of the fitted means, as a share of that and the variance of the residuals."""

from collections.abc import Iterable

import numpy as np

from lacewing.analysis.checks import observed_positions, outcome_to_check
from lacewing.analysis.posterior import Posterior
from lacewing.analysis.prediction import replicator
from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError

REPLICATIONS = 24  # of each draw, where the outcome's law has no formula for its mean


def r2_of_means(
    y: Floats, weights: Floats, means: Iterable[tuple[slice, Floats]], noise: Floats | float = 0.0
) -> Floats:
    """`means` are draws by rows, for some rows at a time. `noise` is any variance that estimating them added."""
    weights = weights / weights.sum()
    centre, sums = weights @ y, np.zeros((3, 1))
    for part, values in means:
        values = values - centre
        sums = sums + np.array(
            [values @ weights[part], values**2 @ weights[part], values @ (weights * (y - centre))[part]]
        )
    mean, square, covariance = sums
    fitted = np.maximum(square - mean**2 - noise, 0)
    return fitted / (fitted + np.maximum(weights @ (y - centre) ** 2 - 2 * covariance + fitted, 0))


def r2(fit: Posterior, name: str | None) -> Floats:
    joint = fit.program.joint
    if joint.censoring:
        raise LacewingError("R² needs every value of the outcome, and some are censored", joint.censoring[0].location)
    name = outcome_to_check(joint, name)
    positions = observed_positions(joint, name)
    y = joint.outcomes[name].ravel()[positions]
    if not np.ptp(y):
        raise LacewingError(f"{name} does not vary, so there is nothing to explain")
    fitted, weights, shares = replicator(fit, name, positions, fitted=True), np.ones(len(y)), []
    for block in fitted.blocks:
        means, noise = fitted.run(block), np.zeros(1)
        if fitted.is_random:
            drawn = np.array([means, *(fitted.run(block) for _ in range(REPLICATIONS - 1))])
            means, noise = drawn.mean(axis=0), drawn.var(axis=0, ddof=1).mean(axis=1) / REPLICATIONS * (1 - 1 / len(y))
        shares.append(r2_of_means(y, weights, [(slice(None), means)], noise))
    return np.concatenate(shares)
