"""Integrating continuous unknowns out of a factored density, by adaptive Gauss-Hermite quadrature in each block.

One point is Laplace's approximation, and is all that a large block gets.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import scipy  # its subpackages load on first use

from lacewing.analysis.curvature import LARGEST_DENSE, LEAST_CURVATURE, DenseBlocks, Differences, SparseBlocks
from lacewing.analysis.factored import BATCH_VALUES, Blocks, Factored, in_batches, indicator
from lacewing.common.arrays import Floats, Mask
from lacewing.common.errors import LacewingError
from lacewing.target.joint import Unknowns

DEFAULT_POINTS = 25
MOST_DIFFERENCES = 5e7  # terms that one Hessian takes
MOST_NODES = 2500  # of one block
FEWEST_ITERATIONS, MOST_ITERATIONS, MOST_RETREATS = 5, 40, 12
LONGEST_STEP = 30.0  # in units of the scales
SETTLED = 1e-8  # a Newton step, in standard deviations
LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)

Curvature = DenseBlocks | SparseBlocks


class Integral:
    """Works on the real line, through a log or a logit where an unknown has bounds."""

    def __init__(self, density: Factored, latent: Mask, unknowns: Unknowns, points: int) -> None:
        self.blocks = blocks = Blocks(density, latent)
        self.lower, self.upper = unknowns.lower[latent], unknowns.upper[latent]
        self.has_lower, self.has_upper = np.isfinite(self.lower), np.isfinite(self.upper)
        widest = float(np.diff(blocks.links.indptr).max())
        if widest**2 * (density.size + len(latent)) > MOST_DIFFERENCES:
            cause = f"one term of the density involves {widest:.0f} random effects, which is too many to integrate out"
            raise LacewingError(cause, mend="Sample the posterior instead.")
        self.differences, self.by_block = Differences(blocks), indicator(blocks.of_latent, blocks.count)
        self.dimension = int(blocks.sizes.max())
        affordable = int(MOST_NODES ** (1 / self.dimension) + 1e-9)
        self.points = min(points, affordable) if affordable > 2 else 1
        self.modes = np.zeros((0, len(self.lower)))  # of the latest call, on the model's scale

    def _bounded(self, free: Floats) -> Floats:
        if not (self.has_lower | self.has_upper).any():
            return free
        between = self.lower + (self.upper - self.lower) * scipy.special.expit(free)
        above = np.where(self.has_upper, between, self.lower + np.exp(free))
        return np.where(self.has_lower, above, np.where(self.has_upper, self.upper - np.exp(free), free))

    def _free(self, values: Floats) -> Floats:
        between = scipy.special.logit((values - self.lower) / (self.upper - self.lower))
        above = np.where(self.has_upper, between, np.log(values - self.lower))
        free = np.where(self.has_lower, above, np.where(self.has_upper, np.log(self.upper - values), values))
        return np.nan_to_num(free, posinf=0, neginf=0)

    def _jacobian(self, free: Floats) -> tuple[Floats, Floats, Floats]:
        """Its log, and that log's slope and negative curvature."""
        one, both = self.has_lower ^ self.has_upper, self.has_lower & self.has_upper
        if not both.any():
            return one * free, one * np.ones(free.shape), np.zeros(free.shape)
        share, width = scipy.special.expit(free), np.where(both, self.upper - self.lower, 1.0)
        value = np.log(width) + both * (scipy.special.log_expit(free) + scipy.special.log_expit(-free)) + one * free
        return value, one + both * (1 - 2 * share), both * 2 * share * (1 - share)

    def __call__(self, points: Floats) -> Floats:
        """The log integral of each block. The search for its mode starts from the values in the points."""
        cost = self.differences.evaluations * (self.blocks.density.size + points.shape[1])
        both = in_batches(self._integrals_and_modes, points, cost)
        self.modes = both[:, self.blocks.count :]
        return both[:, : self.blocks.count]

    def _integrals_and_modes(self, points: Floats) -> Floats:
        with np.errstate(all="ignore"):
            mode = self._search(points)
            log_volume = (LOG_ROOT_TWO_PI + np.log(mode.scales) - mode.curvature.log_pivots / 2) @ self.by_block
            correction = np.log(self._correction(points, mode)) if self.points > 1 else 0.0
            return np.hstack([mode.heights + log_volume + correction, self._bounded(mode.free)])

    def _terms(self, points: Floats, free: Floats) -> Floats:
        """`free` may have several rows for each point: all the points in turn, again and again."""
        rows = np.tile(points, (len(free) // len(points), 1))
        rows[:, self.blocks.columns] = self._bounded(free)
        return self.blocks.density.evaluate(rows)

    def _heights(self, free: Floats, terms: Floats) -> Floats:
        return terms @ self.blocks.membership + self._jacobian(free)[0] @ self.by_block

    def _search(self, points: Floats) -> "_Mode":
        """Newton's method, in all blocks at once."""
        blocks, free = self.blocks, self._free(points[:, self.blocks.columns])
        terms, scales = self._terms(points, free), np.ones(free.shape)
        heights = self._heights(free, terms)
        is_stuck = ~np.isfinite(heights)
        for iteration in range(MOST_ITERATIONS):
            earlier = scales
            slopes, scales, curvature = self._expand(points, free, terms, scales)
            step = curvature.solve(slopes)
            length = np.sqrt(np.abs((step * slopes) @ self.by_block) / np.maximum(blocks.sizes, 1))
            is_open = (length > SETTLED) & ~is_stuck
            is_rescaled = (np.abs(np.log(scales / earlier)) > 0.02) & ~is_stuck[:, blocks.of_latent]
            if not (is_open.any() or is_rescaled.any()) or iteration == MOST_ITERATIONS - 1:
                break
            share = np.where(is_open, np.minimum(1.0, LONGEST_STEP * 2.0**iteration / length), 0.0)
            for retreat in range(MOST_RETREATS + 1):
                moved = free + np.where(share[:, blocks.of_latent] > 0, step * scales * share[:, blocks.of_latent], 0)
                terms = self._terms(points, moved)
                reached = self._heights(moved, terms)
                is_worse = ~(reached >= heights - 1e-9 * (1 + np.abs(heights))) & (share > 0)
                if not is_worse.any():
                    break
                share = np.where(is_worse, share * (0.25 if retreat < MOST_RETREATS - 1 else 0.0), share)
            # Where rounding hides any further gain, more steps would only wander.
            is_stuck |= is_open & (reached <= heights) & (iteration >= FEWEST_ITERATIONS)
            free, heights = moved, reached
        return _Mode(free, heights, scales, curvature)

    def _expand(self, points: Floats, free: Floats, terms: Floats, scales: Floats) -> tuple[Floats, Floats, Curvature]:
        """Slopes, better scales, and the curvature. The first and last are in units of those scales."""
        slopes, diagonal, others = self.differences(lambda moved: self._terms(points, moved), free, terms, scales)
        _, pull, bend = self._jacobian(free)
        slopes, diagonal = slopes + pull * scales, diagonal + bend * scales**2
        # A difference that reaches past a wall is tried again at a smaller scale.
        is_lost = ~np.isfinite(slopes + diagonal)
        change = np.where(is_lost, 0.1, np.maximum(np.abs(diagonal), LEAST_CURVATURE) ** -0.5)
        slopes, diagonal = np.where(is_lost, 0, slopes * change), np.where(is_lost, 1, diagonal * change**2)
        others = others * change[:, self.differences.rows] * change[:, self.differences.columns]
        kind = DenseBlocks if self.dimension <= LARGEST_DENSE else SparseBlocks
        others = np.clip(np.nan_to_num(others), -1e3, 1e3)
        return slopes, scales * change, kind(self.blocks, self.differences, diagonal, others)

    def _correction(self, points: Floats, mode: "_Mode") -> Floats:
        """The integral as a multiple of Laplace's approximation."""
        assert isinstance(mode.curvature, DenseBlocks)
        abscissae, weights = np.polynomial.hermite_e.hermegauss(self.points)
        grid = np.array(list(product(range(self.points), repeat=self.dimension)))
        total, log_weights = np.zeros(mode.heights.shape), np.log(weights / weights.sum())
        for some in np.array_split(grid, min(len(grid), 1 + 8 * len(grid) * total.size // BATCH_VALUES)):
            nodes = abscissae[some]
            moved = (mode.free + mode.scales * mode.curvature.offsets(nodes)).reshape(-1, mode.free.shape[1])
            heights = self._heights(moved, self._terms(points, moved)).reshape(len(nodes), *total.shape)
            # A block with fewer unknowns than the grid has axes uses only the first of them.
            squares = np.cumsum(np.pad(nodes**2, ((0, 0), (1, 0))), axis=1)[:, None, self.blocks.sizes]
            logs = heights - mode.heights + squares / 2 + log_weights[some].sum(axis=1)[:, None, None]
            total += np.nansum(np.exp(logs), axis=0)
        return total


@dataclass(frozen=True)
class _Mode:
    free: Floats
    heights: Floats
    scales: Floats
    curvature: Curvature
