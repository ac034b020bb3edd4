"""The types of NumPy arrays, and going through large ones."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[np.bool_]

CACHED_VALUES = 2**17


def blocks_of(count: int, width: int, values: int = CACHED_VALUES) -> Iterator[slice]:
    """Rows of this width, so many values at a time. By default they stay in the processor's cache."""
    step = max(1, values // max(1, width))
    return (slice(start, start + step) for start in range(0, count, step))
