"""Integrating an effect in pieces, between the places where its density jumps, as under censoring by `step`."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np

from lacewing.analysis.factored import Blocks, Factored, in_batches
from lacewing.analysis.quadrature import Integral
from lacewing.common.arrays import Floats, Ints, Mask
from lacewing.target.joint import Unknowns

MOST_JUMPS = 2  # the ends of an interval
MOST_EFFECTS = 3  # in a block, whose pieces multiply
LEAST_JUMP, NEGLIGIBLE = 1e-3, 20.0  # in the log density: the size of a jump, and its depth below the peak
OFFSETS = 1e-3 * np.sinh(np.linspace(-15, 15, 121))
ASIDE = np.array([0.0, -100.0, 100.0])
HALVINGS = 45


def find_jumps(density: Factored, latent: Mask, unknowns: Unknowns, point: Floats) -> Floats:
    """A column of places in rising order for each effect, padded with NaN. A large block is not searched."""
    blocks = Blocks(density, latent)
    ranks, jumps = _ranks(blocks), np.full((MOST_JUMPS, latent.sum()), np.nan)
    sizes, aside = blocks.sizes[blocks.of_latent], _around(point, blocks.columns, unknowns, ASIDE)
    # One effect on the wrong side of its jump can hide another's, so the others are also set far below and above.
    for rank, others in product(range(MOST_EFFECTS), aside if sizes.max() > 1 else aside[:1]):
        if (is_moved := (ranks == rank) & (sizes <= MOST_EFFECTS)).any():
            base = point.copy()
            base[blocks.columns[~is_moved]] = others[~is_moved]
            found, known = _along(blocks, is_moved, unknowns, base), jumps[:, is_moved]
            jumps[:, is_moved] = np.where(np.isnan(found).sum(axis=0) < np.isnan(known).sum(axis=0), found, known)
    return jumps


def _around(point: Floats, columns: Ints, unknowns: Unknowns, offsets: Floats) -> Floats:
    start, lower, upper = point[columns], unknowns.lower[columns], unknowns.upper[columns]
    values = start + offsets[:, None] * (1 + np.abs(start))
    return np.clip(values, np.fmin(start, lower + 1e-9), np.fmax(start, upper - 1e-9))


def _along(blocks: Blocks, moved: Mask, unknowns: Unknowns, point: Floats) -> Floats:
    """The jumps in one effect of each block."""
    density, latent = blocks.density, blocks.columns[moved]

    def heights(values: Floats) -> Floats:
        points = np.tile(point, (len(values), 1))
        points[:, latent] = values
        return np.fmax((density.evaluate(points) @ blocks.membership)[:, blocks.of_latent[moved]], -1e300)

    def at(values: Floats) -> Floats:
        return in_batches(heights, values, density.size + len(point))

    grid = _around(point, latent, unknowns, OFFSETS)
    ends, levels = np.array([grid[:-1], grid[1:]]), np.array([at(grid[:-1]), at(grid[1:])])
    for _ in range(HALVINGS):  # each interval keeps the half in which the density changes more
        middle = ends.mean(axis=0)
        level = at(middle)
        is_left = np.abs(level - levels[0]) > np.abs(levels[1] - level)
        is_moved = np.array([~is_left, is_left])
        ends, levels = np.where(is_moved, middle, ends), np.where(is_moved, level, levels)
    top = levels.max(axis=0)
    is_jump = (np.ptp(levels, axis=0) > LEAST_JUMP) & (top > top.max(axis=0) - NEGLIGIBLE)
    highest = np.argsort(np.where(is_jump, -top, np.inf), axis=0)[:MOST_JUMPS]
    return np.sort(np.take_along_axis(np.where(is_jump, ends[0], np.nan), highest, axis=0), axis=0)


def in_pieces(
    density: Factored, latent: Mask, unknowns: Unknowns, nodes: int, jumps: Floats
) -> Callable[[Floats], Floats]:
    """As `Integral`, with a separate one below, between and above the jumps."""
    blocks, pieces = Blocks(density, latent), list[tuple[Integral, Mask]]()
    ranks, columns = _ranks(blocks), np.arange(jumps.shape[1])
    ends = np.vstack([unknowns.lower[latent], jumps, np.full(len(ranks), np.nan)])
    counts = [1 + int((~np.isnan(jumps[:, ranks == rank])).sum(axis=0).max()) for rank in range(ranks.max() + 1)]
    for chosen in map(np.array, np.ndindex(*counts)):  # which piece the first effect of a block is in, and so on
        lower, upper = ends[chosen[ranks], columns], ends[chosen[ranks] + 1, columns]
        least, greatest = unknowns.lower.copy(), unknowns.upper.copy()
        least[latent], greatest[latent] = np.fmax(lower, least[latent]), np.fmin(upper, greatest[latent])
        integral = Integral(density, latent, replace(unknowns, lower=least, upper=greatest), nodes)
        needed = np.flatnonzero(chosen).max(initial=-1) + 1
        pieces.append((integral, (np.isnan(lower) @ integral.by_block == 0) & (blocks.sizes >= needed)))

    def total(points: Floats) -> Floats:
        return np.logaddexp.reduce([np.where(own, np.fmax(part(points), -np.inf), -np.inf) for part, own in pieces])

    return total


def _ranks(blocks: Blocks) -> Ints:
    """The place of each effect among those of its block."""
    order = np.argsort(blocks.of_latent, kind="stable")
    return np.argsort(order) - (np.cumsum(blocks.sizes) - blocks.sizes)[blocks.of_latent]
