"""The times at which a table's rows were observed: numbers, or dates."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.models.cells import in_years
from lacewing.models.columns import Columns, level_name, refuse_rows

MOST_STEPS = 1_000_000
OFF_STEP = 0.12  # of a step: allows for months written as 1990.08


@dataclass(frozen=True)
class Timeline:
    """The distinct times in order, and for each row the position of its time, counted from 0."""

    name: str
    points: pd.Index
    positions: NDArray[np.int64]

    @classmethod
    def read(cls, table: Columns, name: str | None) -> "Timeline":
        """With no column named, the rows are taken to be in order and evenly spaced."""
        times = pd.Index(np.arange(1.0, len(table) + 1) if name is None else _times(table, name))
        name = name or "row"
        refuse_rows(np.asarray(times.isna()), name, "every row needs a time")
        points = times.unique().sort_values()
        if len(points) < 2:
            raise LacewingError(f"{name} has one value only, and a model of time needs more")
        return cls(name, _plainest(points), points.get_indexer(times))

    @property
    def values(self) -> Floats:
        """As numbers. A date is a year with its fraction."""
        return in_years(self.points) if self.date_unit else np.asarray(self.points, np.float64)

    @property
    def date_unit(self) -> str | None:
        """NumPy's name for the unit that dates are printed to, or None for numbers."""
        if not isinstance(self.points, pd.DatetimeIndex):
            return None
        return "D" if self.points.is_normalized else "s"

    def values_in(self, table: Columns) -> Floats:
        """The times of another table's rows, as `values` has them."""
        times = pd.Index(_times(table, self.name))
        refuse_rows(np.asarray(times.isna()), self.name, "every row needs a time")
        return Timeline(self.name, times, np.arange(len(times))).values

    @property
    def labels(self) -> list[str]:
        return list(self.points.astype(str) if self.date_unit else map(level_name, self.points))

    def in_even_steps(self, further: int) -> "Timeline":
        """With a point for every step, whether or not a row has it, and `further` more at the end."""
        self.refuse_repeats(np.zeros(len(self.positions)), "a series has one value at each time")
        first, dates = self.points[0], self.points if isinstance(self.points, pd.DatetimeIndex) else None
        by_month = dates is not None and (dates.day.nunique() == 1 or dates.is_month_end.all())
        by_month = by_month and dates is not None and dates.to_period("M").is_unique
        if dates is None:
            ticks = self.values
        else:
            ticks = np.asarray(12 * dates.year + dates.month if by_month else (dates - first).total_seconds(), float)
        gaps = np.diff(ticks)
        usual = np.mean(gaps[gaps < 1.5 * gaps.min()])
        steps = np.concatenate([[0], np.cumsum(np.round(gaps / usual))])
        is_off = np.concatenate([[False], np.abs(gaps / usual - np.diff(steps)) > OFF_STEP + np.diff(steps) / 100])
        refuse_rows(
            is_off[self.positions], self.name, "the times must be whole steps apart", self.values[self.positions]
        )
        if steps[-1] > min(MOST_STEPS, 100 * len(steps)):
            raise LacewingError(f"{self.name} spans {steps[-1]:,.0f} of its shortest steps, nearly all without a row")
        after = np.arange(steps[-1] + further + 1) * (ticks[-1] - ticks[0]) / steps[-1]
        if dates is None:
            grid = np.round(first + after, max(0, 3 - int(np.log10(usual))))
            grid[steps.astype(int)] = ticks
            points = _plainest(pd.Index(grid))
        elif by_month:
            ends = pd.offsets.MonthEnd(0) if dates.is_month_end.all() else pd.Timedelta(0)
            points = pd.DatetimeIndex([first + pd.DateOffset(months=round(months)) + ends for months in after])
        else:
            points = first + pd.to_timedelta(after, unit="s")
        return Timeline(self.name, points, steps.astype(np.int64)[self.positions])

    def refuse_repeats(self, within: Floats, rule: str) -> None:
        repeated = pd.DataFrame({"time": self.positions, "within": within}).duplicated().to_numpy()
        for row in np.flatnonzero(repeated)[:1]:
            raise LacewingError(f"{self.name} is {self.labels[self.positions[row]]} again in row {row + 1}, but {rule}")


def _plainest(points: pd.Index) -> pd.Index:
    """Whole numbers as integers, so that a table of results has 1889 and not 1889.0."""
    is_whole = points.dtype.kind == "f" and (points % 1 == 0).all() and np.abs(points).max() < 2**53
    return points.astype(np.int64) if is_whole else points


def _times(table: Columns, name: str) -> Floats | pd.DatetimeIndex:
    if (dates := table.dates(name)) is not None:
        return dates
    numbers = table.numbers(name)
    # As numbers, 20200131 and 20200201 would be 70 steps apart.
    if ((numbers > 1800_00_00) & (numbers < 2200_00_00) & (numbers % 1 == 0)).all():
        dates = pd.to_datetime(numbers.astype(int).astype(str), format="%Y%m%d", errors="coerce")
        if not dates.hasnans:
            table.notices.append(f"{name} is read as dates: {numbers[0]:.0f} is {dates[0]:%Y-%m-%d}.")
            return dates
    return numbers
