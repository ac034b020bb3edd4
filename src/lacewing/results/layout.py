"""The names and shapes that variables have in ArviZ's schema. Reading a fit needs these, and not xarray."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import prod

import numpy as np
from numpy.typing import NDArray

from lacewing.results.table import Positions, indices
from lacewing.target.quantities import Quantity

SAMPLE_DIMS = ("chain", "draw")
MOST_GAPS = 10_000  # an array with more, and mostly gaps, is laid out as a list of its elements
LARGEST_WHOLE = 2.0**53


@dataclass(frozen=True)
class Grid:
    """Where a quantity's elements lie in the smallest box of rows, columns and so on that holds them."""

    axes: list[Positions] | None  # zero-based indices along each axis; None for a list of scattered elements
    shape: tuple[int, ...]
    cells: Positions  # flat position of each element

    @classmethod
    def of(cls, quantity: Quantity) -> "Grid":
        count = len(quantity.elements)
        found = [np.unique(index, return_inverse=True) for index in indices(quantity)]
        shape = tuple(len(axis) for axis, _ in found)
        if prod(shape) - count > max(MOST_GAPS, 3 * count):
            return cls(None, (count,), np.arange(count))
        cells = np.ravel_multi_index([at for _, at in found], shape) if shape and count else np.arange(count)
        return cls([axis for axis, _ in found], shape, np.asarray(cells))


def is_whole(values: NDArray[np.float64]) -> bool:
    return bool(np.all((np.abs(values) < LARGEST_WHOLE) & (values == np.round(values))))


def tree_names(names: Iterable[str]) -> dict[str, str]:
    """What each variable is called in a DataTree, where a slash is a path and a dimension's name is taken."""
    given = list(names)
    originals = set(given)
    renamed: dict[str, str] = {}
    taken = set(SAMPLE_DIMS)
    for name in given:
        new = "".join(c if c.isprintable() and c != "/" else "_" for c in name)
        stem, _, axis = new.rpartition("_dim_")
        if not new.strip(".") or (stem and axis.isdigit()) or new.removesuffix("_element") in originals - {new}:
            new += "_"
        while new in taken or (new != name and new in originals):
            new += "_"
        taken.add(new)
        renamed[name] = new
    return renamed
