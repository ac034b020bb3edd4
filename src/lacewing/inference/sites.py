"""Learning, for each centred effect, the site of `library/centring.py`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.inference.chain import Chain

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
    @np.errstate(all="ignore")
    def measure(chain: Chain, positions: Floats) -> "_Effects":
        target = chain.target
        table = chain.evaluate("effects", positions, 3 * len(target.effects))[1].reshape(len(positions), 3, -1)
        values, means, sds = table.transpose(1, 0, 2)
        by_score = chain.evaluate("density", positions, target.dimension)[1][:, target.effects]
        pull = by_score * np.sqrt(1 + chain.sites[0] * sds**2) / sds + (values - means) / sds**2
        return _Effects(values, means, sds, pull)

    @np.errstate(all="ignore")
    def scores(self, precision: Floats, slope: Floats) -> Floats:
        narrowing = 1 / np.sqrt(1 + precision * self.sds**2)
        deviations = (self.values - self.means) / (self.sds * narrowing)
        return deviations - narrowing * self.sds * (slope - precision * self.means)

    @np.errstate(all="ignore")
    def moments(self) -> Floats:
        """Rows: the count, the means of value and pull, their sums of squares, and their sum of products."""
        usable = np.isfinite(self.pull) & np.isfinite(self.values)
        count = usable.sum(axis=0)
        means = [part.sum(axis=0, where=usable) / np.maximum(count, 1) for part in (self.values, self.pull)]
        x, g = (np.where(usable, part - mean, 0) for part, mean in zip((self.values, self.pull), means, strict=True))
        return np.array([count, *means, *(np.einsum("ij,ij->j", a, b) for a, b in ((x, x), (g, g), (x, g)))])


def position_for(chain: Chain, other: Chain) -> Floats:
    """The other chain's point, in this one's centring."""
    return window_for(chain, other, other.position[None])[0]


def window_for(chain: Chain, other: Chain, window: Floats) -> Floats:
    window = window.copy()
    if len(chain.target.effects):
        window[:, chain.target.effects] = _Effects.measure(other, window).scores(*chain.sites)
    return window


def refit_sites(chains: list[Chain], windows: list[Floats], for_each: Callable[..., Iterable[Any]] = map) -> None:
    """Give the chains common sites, by regressing each effect's pull on its value.

    Each window of positions, whose last row is its chain's position, is rewritten to mean the same points as before.
    `for_each` is a `map`, which may use threads.
    """
    effects, measured = chains[0].target.effects, list(for_each(_Effects.measure, chains, windows))
    count, values, pulls, *squares = np.stack(list(for_each(_Effects.moments, measured)), axis=1)
    with np.errstate(all="ignore"):
        centre, mean_pull = ((count * part).sum(axis=0) / count.sum(axis=0) for part in (values, pulls))
        x, g = values - centre, pulls - mean_pull
        variance, swing, covariance = np.sum(np.array(squares) + count * np.array([x * x, g * g, x * g]), axis=1)
        precision = np.maximum(-covariance, LEAST_CORRELATION * np.sqrt(variance * swing)) / variance
        slope = np.where(precision > 0, mean_pull + precision * centre, 0)
    sites = np.where(np.isfinite(precision) & np.isfinite(slope), [precision, slope], chains[0].sites)
    scores = list(for_each(lambda own: own.scores(*sites), measured))
    if not all(np.isfinite(rows[-1]).all() for rows in scores):
        return
    for chain, window, rows in zip(chains, windows, scores, strict=True):
        chain.sites[:] = sites
        window[:, effects] = rows
        chain.position[:] = window[-1]
