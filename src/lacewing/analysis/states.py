"""A factored density with discrete unknowns summed out, in the order that the planner finds."""

import math

import numpy as np
from scipy import sparse

from lacewing.analysis.factored import Blocks, Factored, in_batches
from lacewing.common.arrays import Floats, Ints, Mask
from lacewing.graph.expressions import spread
from lacewing.planning.summing.numeric import Elimination
from lacewing.planning.summing.ordering import Round, plan_rounds
from lacewing.planning.summing.selection import LEAST_REACH
from lacewing.planning.summing.tables import Tables, padded
from lacewing.target.joint import Unknowns

MOST_STATES = 5000  # of the colours together


def summed(density: Factored, latent: Mask, unknowns: Unknowns, largest: Floats) -> Factored | None:
    """None where there are too many joint states. A count with no bound is summed to well beyond its `largest`."""
    if not latent.any():
        return density
    total = _planned(density, latent, unknowns, largest)
    return None if total is None else total.blocks.collapsed(lambda points: in_batches(total, points, total.cost))


def held_out(density: Factored, latent: Mask, unknowns: Unknowns, largest: Floats) -> Factored | None:
    """Each likelihood term given all the others, with the unknowns summed out. Any other term keeps no meaning."""
    if (total := _planned(density, latent, unknowns, largest)) is None or len(total.extents) == 1:
        return None
    dependence = sparse.csr_array(total.blocks.collapsed(total).dependence[total.blocks.of_term])
    return Factored(lambda at: in_batches(total.held_out, at, 4 * total.cost), dependence, density.observations)


def _planned(density: Factored, latent: Mask, unknowns: Unknowns, largest: Floats) -> "_Sum | None":
    reach = np.ceil(2 * np.abs(largest[latent]).max() + LEAST_REACH)
    lower, upper = (np.nan_to_num(end[latent], posinf=reach, neginf=-reach) for end in (unknowns.lower, unknowns.upper))
    blocks, domains = Blocks(density, latent), np.minimum(upper - lower + 1, 1e9).astype(int)
    colours = blocks.colours()
    extents = [int(domains[colours == colour].max()) for colour in range(colours.max() + 1)]
    if math.prod(extents) > MOST_STATES:
        return None
    rounds, is_wide = plan_rounds(sparse.csr_array(blocks.links[np.diff(blocks.links.indptr) > 0] > 0), domains)
    return None if is_wide.any() else _Sum(blocks, lower, domains, colours, extents, rounds)


class _Sum:
    """Every term is tabulated at once, by running through the joint states of the colours."""

    def __init__(
        self, blocks: Blocks, lower: Floats, domains: Ints, colours: Ints, extents: list[int], rounds: list[Round]
    ) -> None:
        self.blocks, self.extents, self.is_linked = blocks, extents, np.diff(blocks.links.indptr) > 0
        self.states = lower + np.minimum(np.array([*np.ndindex(*extents)])[:, colours], domains - 1)
        tables = Tables(padded(blocks.links[self.is_linked]), domains)
        self.elimination, (owners, states) = Elimination(tables, rounds, domains), spread(tables.sizes)
        strides = math.prod(extents) // np.cumprod(extents)
        own = states[:, None] // tables.strides[owners] % tables.lengths[owners]
        self.rows = (own * strides[colours[tables.members[owners]]]).sum(axis=1)  # of `states`, for each entry
        self.terms = np.flatnonzero(self.is_linked)[owners]
        self.cost = (len(self.states) * (blocks.density.size + len(blocks.latent)) + self.elimination.size) // 8

    def _eliminate(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """The sum of each block, the terms in the first state, and the elimination's entries."""
        blocks, points = self.blocks, points.copy()
        grid = np.empty((len(self.states), len(points), blocks.density.size))
        for row, states in enumerate(self.states):
            points[:, blocks.columns] = states
            grid[row] = blocks.density.evaluate(points)
        values = self.elimination(grid[self.rows, :, self.terms])
        totals = np.where(self.is_linked, 0.0, grid[0]) @ blocks.membership
        totals[:, blocks.of_latent[self.elimination.variables]] = values[self.elimination.roots].T
        return totals, grid[0], values

    def __call__(self, points: Floats) -> Floats:
        return self._eliminate(points)[0]

    def held_out(self, points: Floats) -> Floats:
        totals, terms, values = self._eliminate(points)
        without = self.elimination.without_each(values).T
        terms[:, self.is_linked] = totals[:, self.blocks.of_term[self.is_linked]] - without
        return terms
