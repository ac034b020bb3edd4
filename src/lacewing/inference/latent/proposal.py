"""Proposals for the hyperparameters: a mixture of t distributions that is fitted to their posterior."""

from typing import NamedTuple

import numpy as np

from lacewing.common.arrays import Floats, Ints, Mask
from lacewing.compiler.intrinsics import Rng, Vector, exp, log, log1p, sqrt
from lacewing.compiler.kernels import kernel

DEGREES = 8.0
WIDE_SHARE, WIDENING = 0.06, 2.0  # of the components that keep the tails, and every known mode, within reach
LEAST_KEPT = 0.3  # of the weight that the search gave a component
MOST_FITTED = 3
DRAWS_PER_NUMBER = 12  # that a further component needs, for each number that it has
FITTING_ROUNDS = 12


class Normal(NamedTuple):
    weight: float
    mean: Floats
    covariance: Floats


class Proposal(NamedTuple):
    weights: Floats
    heights: Floats
    means: Floats
    factors: Floats
    inverses: Floats

    @staticmethod
    def of(parts: list[Normal], peaks: list[Normal]) -> "Proposal":
        """A wider copy of each peak, and of the heaviest part, takes a small share."""
        wide, total = [*peaks, max(parts, key=lambda part: part.weight)], sum(part.weight for part in parts)
        parts = [Normal(part.weight / total * (1 - WIDE_SHARE), *part[1:]) for part in parts]
        parts += [Normal(WIDE_SHARE / len(wide), part.mean, WIDENING**2 * part.covariance) for part in wide]
        weights, means, covariances = map(np.array, zip(*parts, strict=True))
        factors = np.linalg.cholesky(covariances)
        heights = np.log(weights) - np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
        return Proposal(*map(np.ascontiguousarray, (weights, heights, means, factors, np.linalg.inv(factors))))

    @kernel(checked=False)
    def log_density(self, x: Vector) -> float:
        """Less a constant."""
        total, highest = 0.0, -1e300
        for k in range(len(self.weights)):
            distance = 0.0
            for i in range(len(x)):
                score = 0.0
                for j in range(i + 1):
                    score = score + self.inverses[k, i, j] * (x[j] - self.means[k, j])
                distance += score * score
            height = self.heights[k] - 0.5 * (DEGREES + len(x)) * log1p(distance / DEGREES)
            total = total * exp(min(highest - height, 0.0)) + exp(min(height - highest, 0.0))
            highest = max(highest, height)
        return highest + log(total)

    @kernel(checked=False)
    def draw(self, rng: Rng, x: Vector, stride: float) -> None:
        """Overwrite x with a draw or, where there is a stride, take a symmetric step from it."""
        left, k = rng.random() - self.weights[0], 0
        while left > 0 and k + 1 < len(self.weights):
            k += 1
            left -= self.weights[k]
        spread = sqrt(0.5 * DEGREES / rng.standard_gamma(0.5 * DEGREES)) * (stride if stride > 0 else 1.0)
        for j in range(len(x) - 1, -1, -1):
            noise = spread * rng.standard_normal()
            x[j] = x[j] if stride > 0 else self.means[k, j]
            for i in range(j, len(x)):
                x[i] += self.factors[k, i, j] * noise


def fit_mixture(draws: Floats, effective: float, peaks: list[Normal], tails: list[Normal]) -> list[Normal]:
    """By EM, with each peak as the prior of its components. A skewed or curved one gets several.

    The tails keep their shapes, and some of their weights, since few draws reach them.
    """
    size = draws.shape[1]
    nearest = np.argmax([_log_heights(draws, part) for part in (*peaks, *tails)], axis=0)
    shares, priors = [], []
    for k, peak in enumerate(peaks):
        own = nearest == k
        count = int(np.clip(effective * own.mean() / (DRAWS_PER_NUMBER * size * (size + 3) / 2), 1, MOST_FITTED))
        shares += [own & (_slices(draws, own, count) == part) for part in range(count)]
        priors += [Normal(peak.weight / count, *peak[1:])] * count
    shares += [nearest == len(peaks) + k for k in range(len(tails))]
    weights, trust = np.array(shares, float) * effective / len(draws), 3.0 * size + 3
    for _ in range(FITTING_ROUNDS if len(shares) > 1 else 1):
        parts = []
        for k, (own, prior) in enumerate(zip(weights, [*priors, *tails], strict=True)):
            share = max((own.sum() + trust * prior.weight) / (effective + trust), LEAST_KEPT * prior.weight)
            mean = (own @ draws + prior.mean) / (own.sum() + 1)
            covariance = ((draws - mean).T * own @ (draws - mean) + trust * prior.covariance) / (own.sum() + trust)
            parts.append(Normal(share, mean, covariance) if k < len(priors) else Normal(share, *prior[1:]))
        heights = np.array([_log_heights(draws, part) for part in parts])
        weights = np.exp(heights - heights.max(axis=0))
        weights *= effective / len(draws) / weights.sum(axis=0)
    return parts


def _slices(draws: Floats, chosen: Mask, count: int) -> Ints:
    """Which of so many equal slices each draw is in, along the coordinate in which the chosen are most skewed."""
    if count == 1:
        return np.zeros(len(draws))
    deviations = draws[chosen] - draws[chosen].mean(axis=0)
    axis = np.argmax(np.abs(np.mean(deviations**3, axis=0)) / (deviations.std(axis=0) ** 3 + 1e-300))
    return np.searchsorted(np.quantile(draws[chosen, axis], np.arange(1, count) / count), draws[:, axis])


def _log_heights(draws: Floats, part: Normal) -> Floats:
    factor = np.linalg.cholesky(part.covariance)
    scores = np.linalg.solve(factor, (draws - part.mean).T)
    return np.log(part.weight) - np.log(np.diag(factor)).sum() - 0.5 * np.sum(scores**2, axis=0)
