"""How far a posterior follows its prior and its likelihood, by power scaling (Kallioinen and others 2023)."""

import numpy as np
import pandas as pd
from scipy import sparse

from lacewing.analysis import points
from lacewing.analysis.factored import in_batches
from lacewing.analysis.posterior import Posterior
from lacewing.common.arrays import Floats, Ints
from lacewing.results.table import Table

POWERS = (0.99, 1.01)
NOTABLE = 0.05


def sensitivity(fit: Posterior, quantities: Table) -> pd.DataFrame:
    from arviz_stats.base import array_stats

    draws, found = quantities.draws.values, {}
    is_varying = np.isfinite(draws).all(axis=(0, 1)) & (draws != draws[0, 0]).any(axis=(0, 1))
    for name, density in (("prior", _log_prior(fit)), ("likelihood", _log_likelihood(fit))):
        # Powers so near 1 give weights that need no smoothing.
        lower, upper = [np.exp((power - 1) * (density - density.mean())).reshape(draws.shape[:2]) for power in POWERS]
        found[name] = np.full(quantities.width, np.nan)
        for k in np.flatnonzero(is_varying):
            found[name][k] = array_stats.power_scale_sense(draws[:, :, k], lower, upper, *POWERS)
    follows_prior, follows_data = found["prior"] >= NOTABLE, found["likelihood"] >= NOTABLE
    diagnosis = np.select(
        [follows_prior & follows_data, follows_prior], ["prior and data conflict", "prior dominates"], ""
    )
    return pd.DataFrame(found | {"diagnosis": diagnosis}, quantities.labels)


def _log_likelihood(fit: Posterior) -> Floats:
    """With any latent states summed out."""
    if fit.likelihood.structure.unknowns.discrete.any():
        pointwise = fit.pointwise(None)
        into_one = sparse.csr_array(np.ones((pointwise.size, 1)))
        return pointwise.merged(into_one, np.zeros(1)).whole()[:, :, 0]
    return fit.likelihood.deviance / -2


def _log_prior(fit: Posterior) -> Floats:
    """Without the distributions of random effects and states, whose own parameters have priors."""
    structure = fit.likelihood.structure
    density, unknowns, subjects = structure.density, structure.unknowns, structure.subjects.names
    is_prior = ~density.is_likelihood & ~np.isin(subjects, structure.random_effects())
    for name in structure.variables(discrete=True):
        is_prior &= ~((subjects == name) & density.touching(~structure.of([name])))
    prior = density.only(is_prior)
    points.require_recorded(fit.table, unknowns, prior.dependence.sum(axis=0) > 0, "The sensitivity")

    def of_rows(rows: Ints) -> Floats:
        return prior.evaluate(points.points_of(fit.table, unknowns, rows)).sum(axis=1)

    return in_batches(of_rows, np.arange(points.draw_count(fit.table)), 8 * structure.density.size)
