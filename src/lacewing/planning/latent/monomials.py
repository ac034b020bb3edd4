"""Products of values that follow from the hyperparameters.

Each source has a random key, and a product has the sum of its factors' keys. So equal products are found at the end.
"""

from typing import NamedTuple

import numpy as np

from lacewing.common.arrays import Ints
from lacewing.compiler.kernels import kernel


class Table(NamedTuple):
    """Monomial 0 is 1, and the sources follow it."""

    products: Ints  # two earlier monomials, and the power of the second
    keys: Ints
    counts: Ints  # of all monomials, and of the sources

    @staticmethod
    def of(sources: int, room: int) -> "Table":
        table = Table(np.zeros((room, 3), np.int32), np.zeros(room, np.int64), np.array([sources + 1, sources]))
        table.keys[1 : sources + 1] = np.random.default_rng(0).integers(2**62, size=sources)
        return table

    @kernel(checked=False)
    def product(self, a: int, b: int, power: int) -> int:
        if b == 0 or (a == 0 and power == 1):
            return a + b
        new = self.counts[0]
        self.counts[0] = new + 1
        self.products[new, 0], self.products[new, 1], self.products[new, 2] = a, b, power
        self.keys[new] = self.keys[a] + power * self.keys[b]
        return new

    def times(self, a: Ints, b: Ints, power: int = 1) -> Ints:
        """`product`, for arrays."""
        result = a + b
        needed = np.flatnonzero((b != 0) & ((a != 0) | (power != 1)))
        keys, firsts, which = np.unique(self.keys[a[needed]] + power * self.keys[b[needed]], True, True)
        new = self.counts[0] + np.arange(len(keys))
        self.products[new] = np.column_stack([a[needed[firsts]], b[needed[firsts]], np.full(len(keys), power)])
        self.keys[new], result[needed] = keys, new[which]
        self.counts[0] += len(keys)
        return result

    def compacted(self, used: list[Ints]) -> tuple[Ints, Ints, Ints]:
        """Only what those need: a new number for each monomial, the sources that remain, and the products."""
        count, sources = self.counts
        _, firsts, which = np.unique(self.keys[:count], True, True)
        same, is_needed = firsts[which], np.zeros(count, bool)
        for own in (np.zeros(1, int), *used):
            is_needed[same[own]] = True
        fresh = np.flatnonzero(is_needed)
        while len(fresh := same[self.products[fresh[fresh > sources], :2]].ravel()):
            fresh = np.unique(fresh[~is_needed[fresh]])
            is_needed[fresh] = True
        numbers, kept = (np.cumsum(is_needed) - 1)[same].astype(np.int32), np.flatnonzero(is_needed)
        products = self.products[kept[kept > sources]]
        products[:, :2] = numbers[products[:, :2]]
        return numbers, kept[(kept > 0) & (kept <= sources)] - 1, products
