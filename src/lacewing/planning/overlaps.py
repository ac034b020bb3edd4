"""Sums and products over ranges that overlap, as in a cumulative hazard or an m-array, from shared pairs."""

from collections.abc import Callable

import numpy as np

from lacewing.common.arrays import Ints
from lacewing.graph.expressions import Block, Call, Expr, Read, distinct, rebuilt, spread
from lacewing.graph.functions import ADD, MULTIPLY, PRODUCT, SUM
from lacewing.graph.slots import Slots

LEAST_OVERLAP = 4  # uses of each element
_PAIRS = {SUM: (ADD, 0.0), PRODUCT: (MULTIPLY, 1.0)}


def from_pairs(expr: Expr, slots: Slots, store: Callable[[Expr, int], Ints]) -> Expr:
    """`store` gives the slots that hold an expression's rows, and the same one for rows that are the same."""
    match expr:
        case Call(function, (Block(Read()) as block,)) if function in _PAIRS and not isinstance(block.shape[0], int):
            terms, sizes = block.unshared().body.slots, block.sizes  # type: ignore[union-attr]
            if len(terms) < LEAST_OVERLAP * len(distinct(terms)):
                return expr
            join, identity = _PAIRS[function]
            while sizes.max() > 1:
                owners, places = spread(sizes)
                is_kept = places % 2 == 0
                left = np.flatnonzero(is_kept & (places + 1 < sizes[owners]))
                terms = terms.copy()
                terms[left] = store(Call(join, (Read(terms[left]), Read(terms[left + 1]))), len(left))
                terms, sizes = terms[is_kept], (sizes + 1) // 2
            result = np.repeat(slots.allocate(1), len(sizes))
            slots.set(result[:1], identity)
            result[sizes > 0] = terms
            return Read(result)
    return rebuilt(expr, lambda part: from_pairs(part, slots, store))
