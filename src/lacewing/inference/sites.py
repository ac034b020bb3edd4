"""Learning, for each centred effect, the site of `library/centring.py`."""

from dataclasses import dataclass

import numpy as np

from lacewing.inference.chain import Chain
from lacewing.inference.metric import Floats

# An effect that others can stand in for, as in a model with an intercept, wanders with little change in its pull.
# The regression then misses how sharply the data fix the contrasts, so the correlation is taken to be at least this.
LEAST_CORRELATION = 0.7


@dataclass
class _Effects:
    """One chain's effects over a window, as (draw, effect). `pull` is the slope of the log likelihood."""

    values: Floats
    means: Floats
    sds: Floats
    pull: Floats

    @staticmethod
    def measure(chain: Chain, positions: Floats) -> "_Effects":
        target = chain.target
        table = chain.evaluate("effects", positions, 3 * len(target.effects))[1].reshape(len(positions), 3, -1)
        values, means, sds = table.transpose(1, 0, 2)
        by_score = chain.evaluate("density", positions, target.dimension)[1][:, target.effects]
        pull = by_score * np.sqrt(1 + chain.sites[0] * sds**2) / sds + (values - means) / sds**2
        return _Effects(values, means, sds, pull)

    def scores(self, precision: Floats, slope: Floats) -> Floats:
        narrowing = 1 / np.sqrt(1 + precision * self.sds**2)
        deviations = (self.values - self.means) / (self.sds * narrowing)
        return deviations - narrowing * self.sds * (slope - precision * self.means)


def refit_sites(chains: list[Chain], windows: list[Floats]) -> None:
    """Give the chains common sites, by regressing each effect's pull on its value.

    Each window of positions, whose last row is its chain's position, is rewritten to mean the same points as before.
    """
    effects = chains[0].target.effects
    with np.errstate(all="ignore"):
        measured = [_Effects.measure(chain, window) for chain, window in zip(chains, windows, strict=True)]
        values, pulls = np.stack([m.values for m in measured]), np.stack([m.pull for m in measured])
        usable = np.isfinite(pulls) & np.isfinite(values)
        values, pulls = np.where(usable, values, 0), np.where(usable, pulls, 0)
        count = usable.sum(axis=(0, 1))
        centre, mean_pull = values.sum(axis=(0, 1)) / count, pulls.sum(axis=(0, 1)) / count
        deviations = np.where(usable, values - centre, 0)
        swings = np.where(usable, pulls - mean_pull, 0)
        variance, covariance = (deviations**2).sum(axis=(0, 1)), (deviations * swings).sum(axis=(0, 1))
        least = LEAST_CORRELATION * np.sqrt(variance * (swings**2).sum(axis=(0, 1)))
        precision = np.maximum(-covariance, least) / variance
        slope = np.where(precision > 0, mean_pull + precision * centre, 0)
        is_fitted = np.isfinite(precision) & np.isfinite(slope)
        sites = np.where(is_fitted, [precision, slope], chains[0].sites)
        scores = [m.scores(*sites) for m in measured]
    if not all(np.isfinite(rows[-1]).all() for rows in scores):
        return
    for chain, window, rows in zip(chains, windows, scores, strict=True):
        chain.sites[:] = sites
        window[:, effects] = rows
        chain.position[:] = window[-1]
