"""Tables with an entry for each joint state of a few variables."""

from __future__ import annotations

import numpy as np
import scipy

from lacewing.common.arrays import Ints
from lacewing.graph.expressions import spread


class Tables:
    """`members` has a row of variables for each table, padded with -1. The last varies fastest."""

    def __init__(self, members: Ints, domains: Ints) -> None:
        self.members = members
        self.lengths = np.hstack([domains, 1])[members]
        self.sizes = self.lengths.prod(axis=1)
        self.strides = self.sizes[:, None] // self.lengths.cumprod(axis=1)
        self.offsets = np.cumsum(self.sizes) - self.sizes

    def locate(self, tables: Ints, states: Ints, other: Tables, others: Ints) -> Ints:
        """The states of other tables, whose variables are among those of the given ones, that agree with `states`."""
        result = np.zeros(len(states), np.int64)
        for k in range(self.members.shape[1]):
            stride = np.zeros(len(states), np.int64)
            for j in range(other.members.shape[1]):
                stride += (other.members[others, j] == self.members[tables, k]) * other.strides[others, j]
            result += states // self.strides[tables, k] % self.lengths[tables, k] * stride
        return result


def padded(scopes: scipy.sparse.csr_array) -> Ints:
    """Each row's columns, in order, padded with -1."""
    scopes.sort_indices()
    owners, places = spread(np.diff(scopes.indptr))
    members = np.full((scopes.shape[0], places.max(initial=0) + 1), -1, np.int64)
    members[owners, places] = scopes.indices
    return members
