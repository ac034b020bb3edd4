"""Integrating continuous unknowns out of a factored density, by adaptive Gauss-Hermite quadrature in each block.

One point is Laplace's approximation, and is all that a large block gets.
"""

from itertools import product

import numpy as np
from scipy.special import expit, log_expit, logit

from lacewing.analysis.curvature import LARGEST_DENSE, LEAST_CURVATURE, DenseBlocks, Differences, SparseBlocks
from lacewing.analysis.factored import Blocks, Factored, indicator
from lacewing.model.joint import Floats, Mask, Unknowns

DEFAULT_POINTS = 25
MOST_NODES = 2500  # of one block
MOST_ITERATIONS, MOST_HALVINGS = 60, 30
LONGEST_STEP = 30.0  # in units of the scales
SETTLED = 1e-7  # a Newton step, in standard deviations
LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)


class Integral:
    """Works on the real line, through a log or a logit where an unknown has bounds."""

    def __init__(self, density: Factored, latent: Mask, unknowns: Unknowns, points: int) -> None:
        self.blocks = blocks = Blocks(density, latent)
        self.lower, self.upper = unknowns.lower[latent], unknowns.upper[latent]
        self.has_lower, self.has_upper = np.isfinite(self.lower), np.isfinite(self.upper)
        self.differences, self.by_block = Differences(blocks), indicator(blocks.of_latent, blocks.count)
        self.dimension = int(blocks.sizes.max())
        affordable = int(MOST_NODES ** (1 / self.dimension) + 1e-9)
        self.points = min(points, affordable) if affordable > 2 else 1
        self.modes = np.zeros((0, len(self.lower)))  # of the latest call, on the model's scale

    def _bounded(self, free: Floats) -> Floats:
        if not (self.has_lower | self.has_upper).any():
            return free
        between = self.lower + (self.upper - self.lower) * expit(free)
        above = np.where(self.has_upper, between, self.lower + np.exp(free))
        return np.where(self.has_lower, above, np.where(self.has_upper, self.upper - np.exp(free), free))

    def _free(self, values: Floats) -> Floats:
        between = logit((values - self.lower) / (self.upper - self.lower))
        above = np.where(self.has_upper, between, np.log(values - self.lower))
        free = np.where(self.has_lower, above, np.where(self.has_upper, np.log(self.upper - values), values))
        return np.nan_to_num(free, posinf=0, neginf=0)

    def _jacobian(self, free: Floats) -> tuple[Floats, Floats, Floats]:
        """Its log, and that log's slope and negative curvature."""
        one, both = self.has_lower ^ self.has_upper, self.has_lower & self.has_upper
        if not both.any():
            return one * free, one * np.ones(free.shape), np.zeros(free.shape)
        share, width = expit(free), np.where(both, self.upper - self.lower, 1.0)
        value = np.log(width) + both * (log_expit(free) + log_expit(-free)) + one * free
        return value, one + both * (1 - 2 * share), both * 2 * share * (1 - share)

    def __call__(self, points: Floats) -> Floats:
        """The log integral of each block. The search for its mode starts from the values in the points."""
        blocks, points = self.blocks, points.copy()

        def terms_at(free: Floats) -> Floats:
            points[:, blocks.columns] = self._bounded(free)
            return blocks.density.evaluate(points)

        def heights(free: Floats, terms: Floats) -> Floats:
            return terms @ blocks.membership + self._jacobian(free)[0] @ self.by_block

        with np.errstate(all="ignore"):
            free = self._free(points[:, blocks.columns])
            terms, scales = terms_at(free), np.ones(free.shape)
            for iteration in range(MOST_ITERATIONS):
                slopes, diagonal, others = self.differences(terms_at, free, terms, scales)
                _, pull, bend = self._jacobian(free)
                slopes, diagonal = slopes + pull * scales, diagonal + bend * scales**2
                # A difference that reaches past a wall is tried again at a smaller scale.
                is_lost = ~np.isfinite(slopes + diagonal)
                change = np.where(is_lost, 0.1, np.maximum(np.abs(diagonal), LEAST_CURVATURE) ** -0.5)
                change, rows, columns = np.maximum(change, 1e-3), self.differences.rows, self.differences.columns
                slopes, diagonal = np.where(is_lost, 0, slopes * change), np.where(is_lost, 1, diagonal * change**2)
                others = np.nan_to_num(others * change[:, rows] * change[:, columns], posinf=0, neginf=0)
                scales = scales * change
                kind = DenseBlocks if self.dimension <= LARGEST_DENSE else SparseBlocks
                curvature = kind(blocks, self.differences, diagonal, others)
                step, height = curvature.solve(slopes), heights(free, terms)
                length = np.sqrt(np.abs((step * slopes) @ self.by_block) / np.maximum(blocks.sizes, 1))
                is_open = (length > SETTLED * (1 + np.abs(height))) & np.isfinite(height)
                is_rescaled = (np.abs(np.log(change)) > 0.3) & np.isfinite(height)[:, blocks.of_latent]
                if not (is_open.any() or is_rescaled.any()) or iteration == MOST_ITERATIONS - 1:
                    break
                share = np.minimum(1.0, LONGEST_STEP / np.maximum(length, 1e-300))
                for halving in range(MOST_HALVINGS + 1):
                    moved = free + step * scales * share[:, blocks.of_latent]
                    terms = terms_at(moved)
                    is_worse = ~(heights(moved, terms) >= height - 1e-9 * (1 + np.abs(height))) & np.isfinite(height)
                    if not is_worse.any():
                        break
                    share = np.where(is_worse, share * (0.3 if halving < MOST_HALVINGS - 1 else 0.0), share)
                free = moved
            self.modes = self._bounded(free)
            log_volume = (LOG_ROOT_TWO_PI + np.log(scales) - curvature.log_pivots / 2) @ self.by_block
            if self.points == 1 or isinstance(curvature, SparseBlocks):
                return height + log_volume
            nodes, weights = np.polynomial.hermite_e.hermegauss(self.points)
            total, log_weights = np.zeros(height.shape), np.log(weights / weights.sum())
            for index in map(list, product(range(self.points), repeat=self.dimension)):
                moved = free + scales * curvature.offsets(nodes[index])
                own_squares = np.append(0, np.cumsum(nodes[index] ** 2))[blocks.sizes]
                ratio = heights(moved, terms_at(moved)) - height + own_squares / 2
                total += np.nan_to_num(np.exp(ratio + log_weights[index].sum()), posinf=np.inf)
            return height + log_volume + np.log(total)
