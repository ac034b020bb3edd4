"""Crossed effects, such as raters and items, whose precision has a factor that is dense.

Each row's square gives way to a square for each family of effects, less its regression on the fixed effects, and one
for those regressions together. That is exact for a balanced design, and close for any in which the families are
mixed at random (compare Papaspiliopoulos, Roberts and Zanella 2020). The regressions' coefficients are new variables.
"""

from __future__ import annotations

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import scipy

from lacewing.common.arrays import Floats, Ints

MOST_FIXED = 40  # elements of an array that counts among the fixed effects
LARGEST_DENSE = 250  # side of a dense factor that is cheap in any case
DENSE_COST_PER_ROW = 100
MOST_DESIGN_CELLS = 30_000_000


class Split(NamedTuple):
    """The pieces have a further column for each gauge."""

    pieces: Any
    owners: Ints
    gauges: Any


def split_crossed(rows: Any, variables: Ints, arrays: Ints) -> Split:
    """`variables` are by column, with -1 for the constant. `arrays` give the model's array of each variable, or -1."""
    sizes = np.bincount(arrays + 1)
    is_fixed = (variables >= 0) & (arrays[variables] >= 0) & (sizes[arrays[variables] + 1] <= MOST_FIXED)
    families = _families(rows, variables, np.where(is_fixed | (variables < 0), -1, arrays[variables]), sizes[1:])
    count = families.max(initial=-1) + 1
    is_joint = np.sum([abs(rows) @ (families == k) > 0 for k in range(count)], axis=0) > 1
    if not is_joint.any():
        return Split(rows, np.arange(rows.shape[0]), scipy.sparse.csr_array((0, rows.shape[0])))
    joint, design = rows[is_joint], _design(rows[is_joint][:, is_fixed])
    own = [joint @ scipy.sparse.diags_array((families == k).astype(float)) for k in range(-1, count)]
    blocks = [[rows[~is_joint], *[None] * count], [own[0], *[design] * count]]
    blocks += [[own[k + 1], *(-design if j == k else None for j in range(count))] for k in range(count)]
    owners = np.concatenate([np.flatnonzero(~is_joint), *[np.flatnonzero(is_joint)] * (count + 1)])
    gauges = [
        scipy.sparse.csr_array((count * design.shape[1], rows.shape[0])),
        scipy.sparse.block_diag([design.T] * count),
    ]
    return Split(scipy.sparse.block_array(blocks, format="csr"), owners, scipy.sparse.hstack(gauges, format="csr"))


def _families(rows: Any, variables: Ints, arrays: Ints, sizes: Ints) -> Ints:
    """For each column, its family of arrays that are nested in each other, or -1. All are -1 if a factor is cheap."""
    present, none = np.unique(arrays[arrays >= 0]), np.full(len(arrays), -1)
    if sizes[present].sum() - sizes[present].max(initial=0) <= LARGEST_DENSE:
        return none
    incidence, family, crossed = {}, {array: array for array in present}, set()
    for array in present:
        own = np.flatnonzero(arrays == array)
        incidence[array] = abs(rows) @ scipy.sparse.csr_array(
            (np.ones(len(own)), (own, variables[own])), (len(arrays), variables.max() + 1)
        )
    for a, b in combinations(present, 2):
        pairs = incidence[a].T @ incidence[b]
        if pairs.nnz > 2 * max(sizes[a], sizes[b]) and _reach(pairs) > min(sizes[a], sizes[b], 2 * LARGEST_DENSE) / 2:
            crossed |= {a, b}
        elif pairs.nnz:
            family = {array: family[a] if own == family[b] else own for array, own in family.items()}
    leaders = sorted({family[array] for array in crossed})
    widths = sorted(max(sizes[a] for a in crossed if family[a] == leader) for leader in leaders)
    side = float(sum(widths[:-1]))
    if side <= LARGEST_DENSE or side**3 / 6 <= DENSE_COST_PER_ROW * rows.shape[0]:
        return none
    numbers = np.full(len(sizes) + 1, -1)
    numbers[present] = [leaders.index(family[a]) if family[a] in leaders else -1 for a in present]
    return numbers[arrays]


def _reach(pairs: Any) -> int:
    """How many of one array's elements lie a few links from a typical one. A series or a map reaches few."""
    linked = np.flatnonzero(pairs.sum(axis=1))
    reached = np.arange(pairs.shape[0]) == linked[len(linked) // 2]
    for _ in range(3):
        reached = pairs @ (reached @ pairs) > 0
    return int(min(reached.sum(), np.count_nonzero(reached @ pairs)))


def _design(fixed: Any) -> Any:
    """An orthonormal basis of the fixed effects and a constant."""
    length, width = fixed.shape
    design: Floats = np.column_stack([np.ones(length), *[fixed.toarray()] * (length * width <= MOST_DESIGN_CELLS)])
    design /= np.linalg.norm(design, axis=0) + 1e-300
    values, vectors = np.linalg.eigh(design.T @ design)
    return scipy.sparse.csr_array(design @ (vectors[:, values > 1e-10] / np.sqrt(values[values > 1e-10])))
