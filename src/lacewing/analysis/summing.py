"""Summing discrete unknowns out of a factored density, block by block, at many points at once."""

import heapq
import math
from collections.abc import Iterator
from functools import reduce
from itertools import accumulate

import numpy as np
from scipy import sparse

from lacewing.analysis.factored import Blocks, Factored, in_batches
from lacewing.common.arrays import Floats, Ints, Mask
from lacewing.target.joint import Unknowns

MOST_STATES = 5000  # of one table, and of the colours together
LEAST_REACH = 25

Scope = tuple[int, ...]
Buckets = dict[int, dict[Scope | int, tuple[Scope, Floats]]]  # by unknown: tables, under their scope or their sender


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
    whole = total.blocks.collapsed(total)
    dependence = sparse.csr_array(whole.dependence[total.blocks.of_term])
    return Factored(lambda at: in_batches(total.held_out, at, 4 * total.cost), dependence, density.observations)


def _planned(density: Factored, latent: Mask, unknowns: Unknowns, largest: Floats) -> "_Sum | None":
    reach = 2 * np.abs(largest[latent]).max() + LEAST_REACH
    lower, upper = unknowns.lower[latent], unknowns.upper[latent]
    lower, upper = np.where(np.isfinite(lower), lower, -reach), np.where(np.isfinite(upper), upper, reach)
    total = _Sum(Blocks(density, latent), lower, np.minimum(upper - lower + 1, 1e9).astype(int))
    return total if math.prod(total.extents) <= MOST_STATES and total.plan() else None


class _Sum:
    """Every term is tabulated at once, by running through the joint states of the colours."""

    def __init__(self, blocks: Blocks, lower: Floats, domains: Ints) -> None:
        self.blocks, self.lower, self.domains, self.colours = blocks, lower, domains, blocks.colours()
        self.extents = [int(domains[self.colours == colour].max()) for colour in range(self.colours.max() + 1)]
        links = blocks.links
        links.sort_indices()
        self.scopes: dict[Scope, list[int]] = {}  # and their terms
        for term, scope in enumerate(np.split(links.indices, links.indptr[1:-1]) if len(self.extents) > 1 else ()):
            if len(scope):
                self.scopes.setdefault(tuple(scope.tolist()), []).append(term)
        self.order: list[int] = []
        self.cost = math.prod(self.extents) * (blocks.density.size + len(blocks.latent)) // 8

    def plan(self) -> bool:
        """Eliminate the unknown with the fewest neighbours first. False if a table would be too large."""
        near: dict[int, set[int]] = {}
        for scope in self.scopes:
            for k in scope:
                near.setdefault(k, set()).update(scope)
        heap = sorted((len(others), k) for k, others in near.items())
        while heap:
            size, k = heapq.heappop(heap)
            if k in near and size == len(near[k]):
                joined = near.pop(k)
                if math.prod(self.domains[list(joined)].tolist()) > MOST_STATES:
                    return False
                self.order.append(k)
                for other in joined - {k}:
                    near[other] = (near[other] | joined) - {k}
                    heapq.heappush(heap, (len(near[other]), other))
        return True

    def _tabulate(self, points: Floats) -> Floats:
        blocks, points = self.blocks, points.copy()
        tables = np.empty((*self.extents, len(points), blocks.density.size))
        for states in np.ndindex(*self.extents):
            points[:, blocks.columns] = self.lower + np.minimum(np.array(states)[self.colours], self.domains - 1)
            tables[states] = blocks.density.evaluate(points)
        return tables

    def __call__(self, points: Floats) -> Floats:
        blocks, tables = self.blocks, self._tabulate(points)
        if len(self.extents) > 1:
            return self._eliminate(tables)[0]
        domains = np.ones(blocks.count, int)
        domains[blocks.of_latent] = self.domains
        by_state = [np.where(state < domains, table @ blocks.membership, -np.inf) for state, table in enumerate(tables)]
        return np.logaddexp.reduce(by_state)

    def _over(self, scope: Scope, tables: Floats) -> Floats:
        """The terms of one scope, by its unknowns' states, then points, then terms."""
        colours = self.colours[list(scope)].tolist()
        lengths = dict(zip(colours, self.domains[list(scope)].tolist(), strict=True))
        own = tables[tuple(slice(lengths[c]) if c in lengths else 0 for c in range(len(self.extents)))]
        return own[..., self.scopes[scope]].transpose(*(sorted(colours).index(colour) for colour in colours), -2, -1)

    def _eliminate(self, tables: Floats) -> tuple[Floats, Buckets]:
        """The sum of each block, and the tables that were joined in eliminating each unknown."""
        blocks, rank = self.blocks, {k: position for position, k in enumerate(self.order)}
        is_plain = np.diff(blocks.links.indptr) == 0
        result = np.where(is_plain, tables[(0,) * len(self.extents)], 0.0) @ blocks.membership
        buckets: Buckets = {k: {} for k in self.order}
        for scope in self.scopes:
            buckets[min(scope, key=rank.__getitem__)][scope] = scope, self._over(scope, tables).sum(axis=-1)
        for k in self.order:
            joined, spread = _joined(list(buckets[k].values()))
            table = np.logaddexp.reduce(reduce(np.add, spread), axis=joined.index(k))
            if left := tuple(j for j in joined if j != k):
                buckets[min(left, key=rank.__getitem__)][k] = left, table
            else:
                result[:, blocks.of_latent[k]] += table
        return result, buckets

    def held_out(self, points: Floats) -> Floats:
        """A backward pass gives each table the sum of all else in its block, and so the block's sum without a term."""
        tables = self._tabulate(points)
        totals, buckets = self._eliminate(tables)
        result, outside = tables[(0,) * len(self.extents)].copy(), dict[int, tuple[Scope, Floats]]()
        for k in reversed(self.order):
            joined, spread = _joined([*buckets[k].values(), outside.pop(k, ((), np.zeros(len(points))))])
            shape = (*self.domains[joined], len(points))
            for (source, (scope, _)), others in zip(buckets[k].items(), _all_but_each(spread), strict=False):
                further = tuple(axis for axis, j in enumerate(joined) if j not in scope)
                rest = np.logaddexp.reduce(np.broadcast_to(others, shape), axis=further)
                if isinstance(source, int):
                    outside[source] = scope, rest
                    continue
                own = list(np.moveaxis(self._over(scope, tables), -1, 0))
                for term, beside in zip(self.scopes[scope], _all_but_each(own), strict=True):
                    without = np.logaddexp.reduce((rest + beside).reshape(-1, len(points)))
                    result[:, term] = totals[:, self.blocks.of_latent[k]] - without
        return result


def _joined(factors: list[tuple[Scope, Floats]]) -> tuple[list[int], list[Floats]]:
    """The unknowns of all the tables, and each table with an axis for every one."""
    joined = sorted({k for scope, _ in factors for k in scope})
    return joined, [table[tuple(slice(None) if k in scope else None for k in joined)] for scope, table in factors]


def _all_but_each(tables: list[Floats]) -> Iterator[Floats]:
    """Sums that leave out each table in turn. Subtraction would fail where a state is impossible."""
    before, after = (list(accumulate(some, initial=np.zeros(()))) for some in (tables[:-1], tables[:0:-1]))
    return map(np.add, before, reversed(after))
