"""The Bayesian R²: the variance of the fitted means, as a share of that and the variance of the residuals."""

from collections.abc import Iterable

import numpy as np

from lacewing.analysis.checks import outcome_to_check
from lacewing.analysis.posterior import Posterior
from lacewing.analysis.prediction import generator_for, predict
from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError

REPLICATIONS = 24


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
    """A program does not say what its outcome's mean is, so in each draw that is found from replications."""
    joint = fit.program.joint
    if joint.censoring:
        raise LacewingError("R² needs every value of the outcome, and some are censored", joint.censoring[0].location)
    name = outcome_to_check(joint, name)
    seen = joint.outcomes[name].ravel()
    y, sums = seen[~np.isnan(seen)], np.zeros((2, 1, 1))
    if not np.ptp(y):
        raise LacewingError(f"{name} does not vary, so there is nothing to explain")
    for seed in generator_for(fit.run, None).integers(2**62, size=REPLICATIONS).tolist():
        drawn = predict(fit, None, [name], None, seed)[name].reshape(-1, len(seen))[:, ~np.isnan(seen)] - y.mean()
        sums = sums + np.array([drawn, drawn**2]) / REPLICATIONS
    noise = (sums[1] - sums[0] ** 2).mean(axis=1) / (REPLICATIONS - 1) * (1 - 1 / len(y))
    return r2_of_means(y, np.ones(len(y)), [(slice(None), sums[0] + y.mean())], noise)
