"""Normal distributions that stand in for a posterior, and draws of them weighted by importance."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lacewing.analysis import psis
from lacewing.analysis.approximation.climbing import LogDensity
from lacewing.common.arrays import Floats, Ints

LARGEST_PARETO_K = 0.7
NEARLY_EVEN = 2.0  # the largest weight over their mean, below which they have no tail to speak of


class Normal(NamedTuple):
    """mean + scales × (a standard normal, stretched to `sds` along the orthonormal columns of `directions`)."""

    mean: Floats
    scales: Floats
    directions: Floats
    sds: Floats

    @property
    def log_peak(self) -> float:
        return float(-np.log(self.scales).sum() - np.log(self.sds).sum() - len(self.mean) * math.log(2 * math.pi) / 2)

    def _stretched(self, rows: Floats, factors: Floats) -> Floats:
        return rows + (rows @ self.directions) * (factors - 1) @ self.directions.T

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return self.mean + self.scales * self._stretched(rng.standard_normal((count, len(self.mean))), self.sds)

    def log_density(self, positions: Floats) -> Floats:
        scores = self._stretched((positions - self.mean) / self.scales, 1 / self.sds)
        return self.log_peak - np.vecdot(scores, scores) / 2


class Proposals(NamedTuple):
    """Draws from several normals in equal shares."""

    positions: Floats
    sources: Ints  # the normal of each
    log_p: Floats
    log_q: Floats  # of every normal, by row

    @staticmethod
    def of(normals: Sequence[Normal], count: int, density: LogDensity, rng: np.random.Generator) -> "Proposals":
        sources = np.arange(count) * len(normals) // count
        positions = np.vstack([normal.draw(int(np.sum(sources == k)), rng) for k, normal in enumerate(normals)])
        log_q = np.array([normal.log_density(positions) for normal in normals])
        return Proposals(positions, sources, density.values(positions), log_q)

    def weights(self) -> tuple[Floats, float]:
        """Pareto-smoothed, and their k. They are against the mixture, so a mode that is found twice counts once."""
        ratios = self.log_p - np.logaddexp.reduce(self.log_q, axis=0)
        is_possible = np.isfinite(ratios)
        if not is_possible.any():
            return np.full(len(ratios), 1 / len(ratios)), math.inf
        weights = np.exp(ratios - ratios.max())
        if weights[is_possible].mean() * NEARLY_EVEN > 1:
            return weights / weights.sum(), 0.0
        (smoothed,), (k,) = psis.smoothed(ratios[None, is_possible])
        weights[is_possible] = np.exp(smoothed)
        return weights, float(k) or math.inf  # 0 means that too few of the weights differ


def resample(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Systematically, in a random order. Repeats are neighbours, so that an effective sample size allows for them."""
    order = rng.permutation(len(weights))
    chosen = np.searchsorted(np.cumsum(weights[order]), (np.arange(count) + rng.random()) / count)
    return order[np.minimum(chosen, len(order) - 1)]
