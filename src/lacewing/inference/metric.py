"""The default metric: scales, and a few stretched directions.

It is fitted to draws and their gradients together, by least Fisher divergence (arXiv 2603.18845). Along any axis
the best variance is sd(draws) / sd(gradients), which is exact for a normal from a handful of draws.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lacewing.common.arrays import Floats
from lacewing.compiler.intrinsics import Vector
from lacewing.compiler.kernels import kernel

LANES = 4  # vectors are padded to a multiple of this, which spares loops their remainders
MOST_DIRECTIONS = 128
MOST_DRAWS_FOR_DIRECTIONS = 400
MOST_REACH = 10  # of a scale beyond the draws' own spread; where the gradient is constant it would be endless
RIDGES = (1e-6, 0.03)
LEAPFROG_COST = 400, 25  # besides the density: fixed, and for each coordinate, in the units of `Compiled.costs`
DIRECTION_COST = 60, 3


class LowRank(NamedTuple):
    """x = scales * (y + sum of excess[k] * (directions[k] . y) * directions[k]), for a standard normal y."""

    scales: Floats
    directions: Floats  # orthonormal rows
    excess: Floats  # the sd along each, less 1

    @staticmethod
    def padded(scales: Floats, directions: Floats | None = None, sds: Floats | None = None) -> "LowRank":
        size, excess = len(scales), np.zeros(0) if sds is None else sds - 1
        rows = np.zeros((1 + len(excess), size + -size % LANES))
        rows[0, :size], rows[1:, :size] = scales, 0 if directions is None else directions
        return LowRank(rows[0], rows[1:], excess)

    @kernel(checked=False)
    def apply(self, vector: Vector, step: float, position: Vector) -> None:
        _stretch(self, vector)
        for i in range(len(vector)):
            position[i] += step * self.scales[i] * vector[i]

    @kernel(checked=False)
    def apply_transpose(self, gradient: Vector, force: Vector) -> None:
        for i in range(len(gradient)):
            force[i] = gradient[i] * self.scales[i]
        _stretch(self, force)

    def log_volume(self) -> float:
        return float(np.log(self.scales[self.scales > 0]).sum() + np.log1p(self.excess).sum())

    def misfit(self, draws: Floats, gradients: Floats) -> float:
        size = draws.shape[1]
        scales, directions = self.scales[:size], self.directions[:, :size]
        x, g = draws / scales, gradients * scales
        x += (x @ directions.T) * (1 / (1 + self.excess) - 1) @ directions
        g += (g @ directions.T) * self.excess @ directions
        return float(np.mean((x + g) ** 2))

    def refit(self, draws: Floats, gradients: Floats, density_cost: float) -> "LowRank":
        return fit_metric(draws, gradients, self.scales[: draws.shape[1]], density_cost)

    def save(self) -> dict[str, Any]:
        return self._asdict()

    def restore(self, saved: dict[str, Any]) -> "LowRank | None":
        metric = LowRank(*(np.require(saved[name], float, ["C", "W"]) for name in self._fields))
        width, rank = len(self.scales), len(metric.excess)
        return metric if [part.shape for part in metric] == [(width,), (rank, width), (rank,)] else None


@kernel(checked=False)
def _stretch(metric: LowRank, vector: Vector) -> None:
    """Apply the directions' part of the map, which is symmetric, in place."""
    for k in range(len(metric.excess)):
        along = 0.0
        for i in range(len(metric.scales)):
            along += metric.directions[k, i] * vector[i]
        along *= metric.excess[k]
        for i in range(len(metric.scales)):
            vector[i] += along * metric.directions[k, i]


def fit_scales(draws: Floats, gradients: Floats, fallback: Floats) -> Floats:
    """From centred draws and gradients, of one chain or by chain."""
    with np.errstate(all="ignore"):
        spread, steepness = np.sqrt(np.mean(draws**2, axis=-2)), np.sqrt(np.mean(gradients**2, axis=-2))
        scales = np.where(steepness > 0, np.minimum(np.sqrt(spread / steepness), MOST_REACH * spread), spread)
    return np.where(np.isfinite(scales) & (scales > 0), np.clip(scales, 1e-30, 1e30), fallback)


def fit_metric(
    draws: Floats,
    gradients: Floats,
    fallback: Floats,
    density_cost: float,
    suggest: Callable[[Floats], Floats] | None = None,
) -> LowRank:
    """Directions are found on half of the draws and sized on the other half, which discards those due to chance.

    Where there are many coordinates, `suggest` gives rival directions for the scales.
    """
    scales = fit_scales(draws, gradients, fallback)
    if len(scales) < 2 or len(draws) < 16:
        return LowRank.padded(scales)
    x, g = draws / scales, gradients * scales
    finding = np.arange(len(x)) // 4 % 2 == 0
    if len(scales) > MOST_DIRECTIONS:
        finding &= np.arange(len(x)) >= len(x) - 2 * MOST_DRAWS_FOR_DIRECTIONS
    options, candidates = [], _candidate_directions(x[finding], g[finding])
    if suggest and len(scales) > MOST_DIRECTIONS:
        candidates.append(suggest(scales))
    for directions in candidates:
        spread, steepness = (np.sqrt(np.mean((part[~finding] @ directions.T) ** 2, axis=0)) for part in (x, g))
        variances = np.minimum((spread + 1e-150) / (steepness + 1e-150), (MOST_REACH * spread) ** 2).clip(1e-16, 1e16)
        options.append((np.sum((spread - steepness) ** 2), directions, variances))
    _, directions, variances = max(options, key=lambda option: option[0])
    kept = _worth_keeping(variances, len(scales), density_cost)
    return LowRank.padded(scales, directions[kept], np.sqrt(variances[kept]))


def _candidate_directions(x: Floats, g: Floats) -> list[Floats]:
    """Eigenvectors of the S with S cov(g) S = cov(x), within the span of the widest and the steepest directions."""
    if x.shape[1] <= MOST_DIRECTIONS:
        basis = np.eye(x.shape[1])
    else:
        leading = [part.T @ np.linalg.eigh(part @ part.T)[1][:, -MOST_DIRECTIONS // 4 :] for part in (x, g)]
        basis = np.linalg.qr(np.hstack(leading))[0]
    covariances = [part.T @ part / len(part) for part in (x @ basis, g @ basis)]
    values, vectors = np.linalg.eigh(covariances[1])
    candidates = []
    for ridge in RIDGES:
        root = np.sqrt(np.maximum(values, 0) + ridge)
        inner = vectors.T @ covariances[0] @ vectors + ridge * np.eye(len(root))
        middle_values, middle_vectors = np.linalg.eigh(inner * np.outer(root, root))
        middle = middle_vectors * np.sqrt(np.maximum(middle_values, 0)) @ middle_vectors.T
        candidates.append((basis @ vectors @ np.linalg.eigh(middle / np.outer(root, root))[1]).T)
    return candidates


def leapfrog_cost(density_cost: float, dimension: int) -> float:
    return density_cost + LEAPFROG_COST[0] + LEAPFROG_COST[1] * dimension


def _worth_keeping(variances: Floats, dimension: int, density_cost: float) -> NDArray[np.int64]:
    """The widest and narrowest directions that save more steps than they cost.

    A trajectory must be as long as the widest sd, in steps that go as (sum of sd^-4)^(-1/4).
    """
    order = np.argsort(variances)
    ordered, count = variances[order], len(variances)
    narrow, wide = np.ogrid[: np.sum(ordered < 0.8) + 1, : np.sum(ordered > 1.25) + 1]
    from_widest = np.append(0, np.cumsum(ordered[::-1] ** -2.0))
    stiffness = from_widest[count - narrow] - from_widest[wide] + (dimension - count + narrow + wide)
    widest = np.maximum(np.append(ordered[::-1], 1)[wide], 1)
    fixed = leapfrog_cost(density_cost, dimension)
    cost = (fixed + (narrow + wide) * (DIRECTION_COST[0] + DIRECTION_COST[1] * dimension)) * widest**0.5
    cost = cost * stiffness**0.25
    narrowest_kept, widest_kept = np.unravel_index(np.argmin(cost), cost.shape)
    return np.append(order[:narrowest_kept], order[count - widest_kept :])
