"""A log density as a sum of terms, and the blocks into which chosen unknowns tie them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from lacewing.common.arrays import Floats, Ints, Mask

BATCH_VALUES = 2**21  # terms that are evaluated at once

Evaluate = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Factored:
    evaluate: Evaluate  # a row of terms for each point, with -inf where a term has no value
    dependence: sparse.csr_array  # terms by unknowns
    observations: sparse.csr_array  # terms by the observations whose likelihood they hold
    restricted: Callable[[Ints], Evaluate] | None = None  # for some terms, where that spares the work of the others

    @property
    def size(self) -> int:
        return int(self.dependence.shape[0])

    @property
    def is_likelihood(self) -> Mask:
        return np.diff(self.observations.indptr) > 0

    def touching(self, unknowns: Mask) -> Mask:
        return np.asarray(self.dependence @ unknowns.astype(float) > 0)

    def only(self, kept: Mask) -> "Factored":
        if kept.all():
            return self
        rows, inner = np.flatnonzero(kept), self.restricted
        return Factored(
            lambda points: self.evaluate(points).take(rows, axis=1),
            self.dependence[rows],
            self.observations[rows],
            None if inner is None else lambda some: inner(rows[some]),
        )


class Blocks:
    """Terms that share a latent unknown are in one block. Any other term is a block by itself."""

    def __init__(self, density: Factored, latent: Mask) -> None:
        self.density, self.latent, self.columns = density, latent, np.flatnonzero(latent)
        self.links = sparse.csr_array(density.dependence[:, self.columns])
        terms, count = self.links.shape
        rows, columns = self.links.nonzero()
        graph = sparse.csr_array((np.ones(len(rows)), (rows, terms + columns)), (terms + count, terms + count))
        found, labels = (
            sparse.csgraph.connected_components(graph, directed=False) if count else (terms, np.arange(terms))
        )
        self.count = int(found)
        self.of_term, self.of_latent = labels[:terms], labels[terms:]
        self.sizes = np.bincount(self.of_latent, minlength=self.count)  # in latent unknowns
        self.membership = indicator(self.of_term, self.count)

    @property
    def likelihood_terms(self) -> Ints:
        """How many each block has."""
        return np.bincount(self.of_term[self.density.is_likelihood], minlength=self.count)

    def collapsed(self, evaluate: Callable[[Floats], Floats]) -> Factored:
        """The density with a term for each block, and without the latent unknowns."""
        rest = sparse.diags_array((~self.latent).astype(float), shape=(len(self.latent),) * 2)
        dependence = sparse.csr_array((self.membership.T @ self.density.dependence @ rest) > 0)
        return Factored(evaluate, dependence, sparse.csr_array(self.membership.T @ self.density.observations))

    def colours(self) -> Ints:
        """Numbers for the latent unknowns, no two alike in any term, so that those of one colour can move at once."""
        if self.sizes.max(initial=0) <= 1:
            return np.zeros(len(self.columns), int)
        near, colours = sparse.csr_array(self.links.T @ self.links), np.full(len(self.columns), -1)
        for k in range(len(colours)):
            taken = set(colours[near.indices[near.indptr[k] : near.indptr[k + 1]]].tolist())
            colours[k] = next(colour for colour in range(len(taken) + 1) if colour not in taken)
        return colours


def indicator(groups: Ints, count: int) -> sparse.csr_array:
    """Items by groups, so that `values @ indicator` adds up each group. An item of group -1 is in none."""
    items = np.flatnonzero(groups >= 0)
    return sparse.csr_array((np.ones(len(items)), (items, groups[items])), (len(groups), count))


def in_batches(evaluate: Callable[[Any], Floats], points: Floats | Ints, values_per_point: int) -> Floats:
    size = max(1, BATCH_VALUES // max(1, values_per_point))
    first = evaluate(points[:size])
    if len(points) <= size:
        return first
    results = np.empty((len(points), *first.shape[1:]), first.dtype)
    for start in range(0, len(points), size):
        results[start : start + size] = evaluate(points[start : start + size]) if start else first
    return results
