"""The cells of a table, row after row in one array, so that a large one needs no loop in Python to be checked."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from lacewing.common.arrays import Ints


class Rows:
    def __init__(self, rows: Iterable[Sequence[str]]) -> None:
        cells, ends = list[str](), [0]
        for row in rows:
            cells += row
            ends.append(len(cells))
        cells.append("")  # stands for every cell that a short row lacks
        self._cells = np.fromiter(map(str.strip, cells), object, len(cells))
        self._starts, self.widths = np.array(ends[:-1], int), np.diff(ends)

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: int | np.integer) -> list[str]:
        return self._cells[self._starts[index] : self._starts[index] + self.widths[index]].tolist()

    def first(self, count: int) -> list[list[str]]:
        return [self[index] for index in range(min(count, len(self)))]

    def column(self, position: int, rows: Ints) -> np.ndarray:
        return self._cells[np.where(position < self.widths[rows], self._starts[rows] + position, -1)]

    def holding(self, text: str) -> Ints:
        """The rows that have such a cell."""
        return np.unique(np.searchsorted(self._starts, np.flatnonzero(self._cells == text), "right") - 1)

    @cached_property
    def _filled_before(self) -> Ints:
        return np.append(0, np.cumsum(self._cells.astype(bool)))

    @cached_property
    def filled(self) -> Ints:
        """How many cells of each row hold something."""
        return self._filled_before[self._starts + self.widths] - self._filled_before[self._starts]

    @cached_property
    def reaches(self) -> Ints:
        """For each row, the number of cells up to the last that holds something."""
        last = np.searchsorted(self._filled_before, self._filled_before[self._starts + self.widths])
        return np.maximum(last - self._starts, 0)
