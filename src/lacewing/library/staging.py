"""What array kernels ask about their arguments while being compiled, to choose the code that suits them."""

from typing import Any

import numpy as np

from lacewing.compiler import static
from lacewing.compiler.arrays import Array, View, for_each
from lacewing.compiler.builder import is_building
from lacewing.compiler.intrinsics import computed, copy
from lacewing.compiler.ir import Node, Scalar

# Straight-line code needs no tape, and lets an enclosing loop vectorise, but it grows with the cube of the size.
LARGEST_UNROLLED = 6


def is_within(limit: int, *sizes: Scalar) -> bool:
    """Whether the sizes are all known at compile time, and none is above the limit."""
    return all(not isinstance(size, Node) and size <= limit for size in sizes)


def indices(start: Scalar, stop: Scalar, size: Scalar) -> Any:
    """`range(start, stop)` for a loop along an axis of the given size, unrolled where the axis is tiny."""
    if not is_building() or (is_within(LARGEST_UNROLLED, size) and is_within(size, start, stop)):
        return range(start, stop)
    return computed(stop - start, lambda k: start + k)


def finished(array: Any) -> Any:
    """Promise that an array is not written again, so that the reverse sweep reads it in place of a tape."""
    if isinstance(array, Array):
        array.freeze()
    return array


def stored(values: Any) -> Any:
    """The values in memory, for a kernel that reads each of them more than once."""
    return values if isinstance(values, Array | np.ndarray) else finished(copy(values))


def known_values(view: Any) -> np.ndarray | None:
    """The elements of a compiled array, where they follow from constant data alone."""
    if not isinstance(view, View) or not is_within(static.MOST_ITERATIONS, view.size) or view.size == 0:
        return None
    found: list[np.ndarray] = []

    def probe(*index: Scalar) -> None:
        element = view.element(index)
        if isinstance(element, Node) and element.static == {i for i in index if isinstance(i, Node)}:
            found.append(static.evaluate(element).reshape(view.shape))

    for_each(view.shape, probe)  # nothing uses these loops, so they are dropped
    return found[0] if found else None
