"""Summing discrete unknowns out of a factored density, block by block, at many points at once."""

import heapq
import math
from functools import reduce

import numpy as np

from lacewing.analysis.factored import Blocks, Factored, in_batches
from lacewing.model.joint import Floats, Ints, Mask, Unknowns

MOST_STATES = 5000  # of one table, and of the colours together
LEAST_REACH = 25

Scope = tuple[int, ...]


def summed(density: Factored, latent: Mask, unknowns: Unknowns, largest: Floats) -> Factored | None:
    """None where there are too many joint states. A count with no bound is summed to well beyond its `largest`."""
    if not latent.any():
        return density
    reach = 2 * np.abs(largest[latent]).max() + LEAST_REACH
    lower, upper = unknowns.lower[latent], unknowns.upper[latent]
    lower, upper = np.where(np.isfinite(lower), lower, -reach), np.where(np.isfinite(upper), upper, reach)
    total = _Sum(Blocks(density, latent), lower, np.minimum(upper - lower + 1, 1e9).astype(int))
    if math.prod(total.extents) > MOST_STATES or not total.plan():
        return None
    cost = math.prod(total.extents) * (density.size + len(latent)) // 8
    return total.blocks.collapsed(lambda points: in_batches(total, points, cost))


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

    def __call__(self, points: Floats) -> Floats:
        blocks, points = self.blocks, points.copy()
        tables = np.empty((*self.extents, len(points), blocks.density.size))
        for states in np.ndindex(*self.extents):
            points[:, blocks.columns] = self.lower + np.minimum(np.array(states)[self.colours], self.domains - 1)
            tables[states] = blocks.density.evaluate(points)
        if len(self.extents) > 1:
            return self._eliminate(tables)
        domains = np.ones(blocks.count, int)
        domains[blocks.of_latent] = self.domains
        by_state = [np.where(state < domains, table @ blocks.membership, -np.inf) for state, table in enumerate(tables)]
        return np.logaddexp.reduce(by_state)

    def _eliminate(self, tables: Floats) -> Floats:
        blocks, rank = self.blocks, {k: position for position, k in enumerate(self.order)}
        is_plain = np.diff(blocks.links.indptr) == 0
        result = np.where(is_plain, tables[(0,) * len(self.extents)], 0.0) @ blocks.membership
        waiting: dict[int, list[tuple[Scope, Floats]]] = {k: [] for k in self.order}
        for scope, terms in self.scopes.items():
            colours = self.colours[list(scope)].tolist()
            lengths = dict(zip(colours, self.domains[list(scope)].tolist(), strict=True))
            own = tables[tuple(slice(lengths[c]) if c in lengths else 0 for c in range(len(self.extents)))]
            axes = [sorted(colours).index(colour) for colour in colours]
            table = own[..., terms].sum(axis=-1).transpose(*axes, -1)
            waiting[min(scope, key=rank.__getitem__)].append((scope, table))
        for k in self.order:
            factors = waiting.pop(k)
            joined = sorted({other for scope, _ in factors for other in scope})
            spread = (table[tuple(slice(None) if j in scope else None for j in joined)] for scope, table in factors)
            table = np.logaddexp.reduce(reduce(np.add, spread), axis=joined.index(k))
            if left := tuple(j for j in joined if j != k):
                waiting[min(left, key=rank.__getitem__)].append((left, table))
            else:
                result[:, blocks.of_latent[k]] += table
        return result
