"""The named arrays that a model can report."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lacewing.common.errors import element_label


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
        if not self.shape:
            return [self.name]
        indices = np.column_stack(np.unravel_index(self.elements, self.shape)).tolist()
        return [element_label(self.name, index) for index in indices]


# Any model that has no variable of this name records it on request.
DEVIANCE = Quantity("deviance", (), np.zeros(1, np.int64), np.zeros(1, bool), np.zeros(1, bool))
