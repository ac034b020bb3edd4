"""What a model says of a row, such as its mean response, and averages of that over many rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lacewing.api.model import Fit
from lacewing.common.arrays import Floats, Ints, Mask, blocks_of
from lacewing.common.errors import LacewingError
from lacewing.models.columns import Columns
from lacewing.models.predictor import Linear, Predictors

CELLS = 2**15  # of draws by rows at a time, which stay in the processor's cache
FEWEST_ROWS = 32


@dataclass(frozen=True)
class Measure:
    """`of` takes draws by rows of each predictor. Its result has a third axis where there are `labels`."""

    name: str
    of: Callable[[list[Floats]], Floats]
    axis: str = ""
    labels: Sequence[Any] = ()
    is_linear: bool = False  # it is the first predictor itself

    @property
    def further(self) -> dict[str, Any]:
        return {self.axis: list(self.labels)} if self.axis else {}

    def in_parts(self, predictors: list[Linear], rows: Ints) -> Iterator[tuple[slice, Floats]]:
        """For a few of the rows at a time."""
        for part in parts_of(predictors, len(rows)):
            yield part, self.of([own.at(rows[part]) for own in predictors])

    def at(self, predictors: list[Linear]) -> Floats:
        draws, rows = len(predictors[0].coefficients), np.arange(len(predictors[0].matrix))
        values = np.empty((draws, len(rows), *map(len, self.further.values())))
        for part, found in self.in_parts(predictors, rows):
            values[:, part] = found
        return values

    def summed(self, predictors: list[Linear], rows: Ints, weights: Floats) -> Floats:
        """For each draw, and any label, the weighted sum over these rows."""
        if self.is_linear:
            return predictors[0].summed(rows, weights)
        parts = self.in_parts(predictors, rows)
        return np.asarray(sum(np.moveaxis(values, (0, 1), (-2, -1)) @ weights[part] for part, values in parts)).T


def parts_of(predictors: list[Linear], count: int) -> Iterator[slice]:
    draws = len(predictors[0].coefficients)
    return blocks_of(count, draws, max(CELLS, FEWEST_ROWS * draws))


class Representatives:
    """A few fitted rows that stand for many, taken evenly from the lowest predictor to the highest."""

    def __init__(self, predictors: Predictors, fit: Fit, weights: Floats) -> None:
        rows = np.flatnonzero(predictors.is_complete & (weights > 0))
        if not len(rows):
            raise LacewingError("no row has all its covariates")
        first = predictors.at(fit, Columns(predictors.table.frame.iloc[rows]))[0]
        self._order, self._weights = rows[np.argsort(first.averaged().at()[0], kind="stable")], weights

    def of(self, members: Mask, most: int) -> tuple[Ints, Floats]:
        """Rows, and their shares. A group with no complete row is stood for by all."""
        rows = self._order[members[self._order]] if members[self._order].any() else self._order
        shares = self._weights[rows] / self._weights[rows].sum()
        if len(rows) <= most:
            return rows, shares
        return rows[np.searchsorted(np.cumsum(shares), (np.arange(most) + 0.5) / most)], np.full(most, 1 / most)
