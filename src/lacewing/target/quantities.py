"""The named arrays that a model can report."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Quantity:
    """A variable, or some elements of one. Arrays can have gaps and can mix data, unknowns and derived values."""

    name: str
    shape: tuple[int, ...]
    elements: NDArray[np.int64]  # flat row-major positions, ascending
    discrete: NDArray[np.bool_]  # by element: a discrete unknown
    unknown: NDArray[np.bool_]  # by element: sampled, as opposed to derived or fixed
    named: bool = False  # asked for in `monitor`
    fixed: NDArray[np.bool_] | None = None  # by element: follows from the data alone, so recorded only on request

    def labels(self) -> list[str]:
        return element_labels(self.name, self.shape, self.elements) if self.shape else [self.name]


def element_labels(name: str, shape: tuple[int, ...], positions: NDArray[np.int64]) -> list[str]:
    """As `element_label`, for many flat positions."""
    if not shape:
        return [name] * len(positions)
    axes = [map(str, (index + 1).tolist()) for index in np.unravel_index(positions, shape)]
    return [f"{name}[{subscript}]" for subscript in map(",".join, zip(*axes, strict=True))]


# Any model that has no variable of this name records it on request.
DEVIANCE = Quantity("deviance", (), np.zeros(1, np.int64), np.zeros(1, bool), np.zeros(1, bool))
