"""Laying trees of counts side by side, as `library/count_trees.py` sums them."""

from dataclasses import dataclass

import numpy as np
import scipy

from lacewing.common.arrays import Floats, Ints
from lacewing.graph.expressions import spread, totals
from lacewing.graph.folding import is_always
from lacewing.library.count_links import BRANCHING, COUPLED, LANES, SEPARATE, WITHOUT_SURVIVORS, Form
from lacewing.library.count_trees import Forest
from lacewing.planning.summing.trees import Trees, seen

LARGEST_LOG_RATIO = 600.0  # of a likelihood to that at the least count, within a double


@dataclass
class Batches:
    """A cell is a lane of a row."""

    cells: Ints  # by total
    edges: Ints
    parents: Ints  # by row
    least: Floats  # by cell

    @staticmethod
    def of(trees: Trees) -> "Batches":
        """Trees with like counts share a batch, and so a limit."""
        least = np.zeros(len(trees.parents))
        for link in trees.observations:
            values = seen(link.statement)
            np.maximum.at(least, trees.totals[link.line.slots], values if link.is_binomial else values > 0)
        owners, places = _places(trees.parents)
        shapes = np.full((owners.max() + 1, places.max() + 1), -2)
        shapes[owners, places] = np.where(trees.parents >= 0, places[trees.parents], -1)
        kinds, outlines = _outlines(shapes)
        order = np.lexsort((-np.bincount(owners, least**2) / np.bincount(owners), kinds))
        batches, lanes = np.zeros((2, len(shapes)), int)
        lanes[order] = spread(np.bincount(kinds))[1] % LANES
        batches[order] = np.cumsum(lanes[order] == 0) - 1
        lengths, own_kinds = np.zeros((2, batches.max() + 1), int)
        np.maximum.at(lengths, batches[owners], places + 1)
        own_kinds[batches], edges = kinds, np.append(0, np.cumsum(lengths))
        cells = (edges[batches[owners]] + places) * LANES + lanes[owners]
        row_batches, row_places = spread(lengths)
        parents = outlines[own_kinds[row_batches], row_places]
        return Batches(cells, edges, parents, totals(cells, least, len(parents) * LANES))

    def largest_seen(self, trees: Trees) -> Floats:
        """By row, in all its batch."""
        largest = np.zeros(len(self.least))
        for link in trees.observations:
            np.maximum.at(largest, self.cells[trees.totals[link.line.slots]], seen(link.statement))
        return np.repeat(np.maximum.reduceat(largest, self.edges[:-1] * LANES), np.diff(self.edges))

    def forest(self, trees: Trees, capacity: int) -> Forest:
        """For counts below the capacity, or as far below it as a double can hold their likelihoods."""
        counts, logs = np.arange(capacity), np.zeros((len(self.least), capacity))
        for link in trees.observations:
            values = seen(link.statement)
            y, cells = values[values > 0, None], self.cells[trees.totals[link.line.slots[values > 0]]]
            with np.errstate(all="ignore"):
                ratios = np.log(counts / (counts - y)) if link.is_binomial else y * np.log(counts / (counts - 1.0))
            np.add.at(logs, cells, np.where(counts > self.least[cells, None], ratios, 0.0))
        logs = logs[:, logs.cumsum(axis=1).max(axis=0) < LARGEST_LOG_RATIO]
        has_recruits = self.parents < 0
        for link in trees.members:
            has_recruits[self.cells[trees.totals[link.statement.slots]] // LANES] |= not link.is_binomial
        return Forest(
            self.edges,
            self.parents,
            has_recruits.astype(int),
            self.least.reshape(-1, LANES),
            np.exp(logs).reshape(len(self.parents), LANES, -1).transpose(0, 2, 1).copy(),
            np.exp(scipy.special.xlogy(counts, counts[:, None]) - scipy.special.gammaln(counts + 1)),
            _form(trees),
            int(np.diff(self.edges).max()),
        )


def _form(trees: Trees) -> Form:
    below = [link for link in trees.members if (trees.parents[trees.totals[link.statement.slots]] >= 0).any()]
    if all(link.is_binomial or is_always(link.line.slope, 0) for link in below):
        return SEPARATE
    if any(link.is_binomial for link in below):
        return COUPLED
    return BRANCHING if all(is_always(link.line.offset, 0) for link in below) else WITHOUT_SURVIVORS


def _places(parents: Ints) -> tuple[Ints, Ints]:
    """Each total's tree, and its place there, by depth. Jumps that double in length find both."""
    depths, above = (parents >= 0).astype(int), np.where(parents >= 0, parents, np.arange(len(parents)))
    while (above != above[above]).any():
        depths, above = depths + depths[above], above[above]
    owners, places = np.unique(above, return_inverse=True)[1], np.zeros(len(parents), int)
    places[np.lexsort((depths, owners))] = spread(np.bincount(owners))[1]
    return owners, places


def _outlines(shapes: Ints) -> tuple[Ints, Ints]:
    """For each tree, the number of a longest shape that begins with its own; and the shapes, padded with -2."""
    distinct, numbers = np.unique(shapes, axis=0, return_inverse=True)
    kinds = np.arange(len(distinct))
    for k in range(len(distinct) - 2, -1, -1):  # in this order, a shape comes just before one that extends it
        if ((distinct[k] == distinct[k + 1]) | (distinct[k] == -2)).all():
            kinds[k] = kinds[k + 1]
    return kinds[numbers], distinct
