"""Variable elimination on tables of numbers, at many points at once. Unlike a circuit, it keeps impossible states."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from lacewing.common.arrays import Floats, Ints
from lacewing.graph.expressions import spread
from lacewing.planning.summing.ordering import Round
from lacewing.planning.summing.tables import Tables


class _Step(NamedTuple):
    joining: sparse.csc_array  # the entries of a round's joint tables, by the entries that each adds up
    cells: Ints  # by joint entry: the entry that it is summed into


class Elimination:
    """Entries are numbered through the given tables, and then through those that each round leaves."""

    def __init__(self, tables: Tables, rounds: list[Round], domains: Ints) -> None:
        self.tables, self.steps, self.size = tables, list[_Step](), int(tables.sizes.sum())
        starts, self.variables = tables.offsets, np.zeros(len(tables.sizes), int)
        for step in rounds:
            joint, rows, owners, states = step.join(tables, domains)
            shape, left = (int(joint.sizes.sum()), self.size), Tables(step.neighbours, domains)
            joining = sparse.csc_array((np.ones(len(rows)), (rows, starts[owners] + states)), shape)
            self.steps.append(_Step(joining, self.size + spread(np.repeat(domains[step.variables], left.sizes))[0]))
            starts = np.append(starts[step.owners < 0], self.size + left.offsets)
            self.variables = np.append(self.variables[step.owners < 0], step.variables)
            tables, self.size = step.after(tables, domains), self.size + int(left.sizes.sum())
        self.roots = starts  # an entry for each set of linked variables, of which `variables` has one

    def __call__(self, given: Floats) -> Floats:
        """All entries, from those of the given tables. Each has a column for each point."""
        values = np.vstack([given, np.empty((self.size - len(given), given.shape[1]))])
        for joining, cells in self.steps:
            values[cells[0] : cells[-1] + 1] = _log_sums(joining @ values[: joining.shape[1]], cells)
        return values

    def without_each(self, values: Floats) -> Floats:
        """For each given table, the sum over its linked variables of all the other tables."""
        outside, is_impossible = np.zeros(values.shape), np.isneginf(values)
        finite, zeros = np.where(is_impossible, 0.0, values), is_impossible.astype(float)
        for joining, cells in reversed(self.steps):
            rows, size = joining.indices, joining.shape[1]
            sources = spread(np.diff(joining.indptr))[0]
            others = (joining @ finite[:size] + outside[cells])[rows] - finite[sources]
            others[(joining @ zeros[:size])[rows] > zeros[sources]] = -np.inf  # infinities cannot be subtracted
            outside[np.unique(sources)] = _log_sums(others, sources)
        owners = spread(self.tables.sizes)[0]
        return _log_sums(outside[: len(owners)], owners)


@np.errstate(divide="ignore", invalid="ignore")
def _log_sums(values: Floats, groups: Ints) -> Floats:
    """Of each run of rows that have one group."""
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    tops = np.maximum(np.maximum.reduceat(values, starts), -1e300)
    shares = np.exp(values - np.repeat(tops, np.diff(starts, append=len(groups)), axis=0))
    return tops + np.log(np.add.reduceat(shares, starts))
