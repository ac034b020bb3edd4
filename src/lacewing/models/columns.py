"""The user's table, read column by column. Every fault names its row, counted from 1 below the header."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lacewing.data import read_table
from lacewing.data.numerals import is_numeral
from lacewing.errors import LacewingError, suggestion
from lacewing.inference.convergence import listing

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Factor:
    """Categories, as codes that count from 1 and are NaN where missing."""

    codes: Floats
    levels: list[str]

    @classmethod
    def of(cls, values: Any) -> "Factor":
        """A categorical keeps its order, and anything else is sorted. Levels that never occur are left out."""
        series = pd.Series(values)
        if series.dtype == object:
            series = series.map(level_name, na_action="ignore")
        found = pd.Categorical(series.mask(series.astype(str).str.strip() == "")).remove_unused_categories()
        return cls(np.where(found.codes < 0, np.nan, found.codes + 1.0), list(map(level_name, found.categories)))

    def recoded(self, levels: list[str]) -> "Factor":
        """The same categories under another list of levels, which must hold them all."""
        codes = np.array([np.nan, *(levels.index(level) + 1 for level in self.levels)])
        return Factor(codes[np.nan_to_num(self.codes).astype(int)], levels)


def level_name(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def refuse_rows(faulty: Mask, name: str, fault: str, values: Floats | None = None, mend: str | None = None) -> None:
    """Raise for the first faulty row, if there is one: "seeds is -1 in row 3, but a count cannot be negative"."""
    if not len(rows := np.flatnonzero(faulty)):
        return
    shown = "missing" if values is None or np.isnan(values[rows[0]]) else level_name(float(values[rows[0]]))
    others = f" (and in {len(rows) - 1:,} more)" if len(rows) > 1 else ""
    raise LacewingError(f"{name} is {shown} in row {rows[0] + 1}{others}, but {fault}", mend=mend)


def verify_choice(option: str, value: object, choices: Any) -> None:
    if not isinstance(value, str) or value not in choices:
        raise LacewingError(f"there is no {option} called {value}", mend=f"Choose from {', '.join(choices)}.")


def verify_count(option: str, value: object, least: int, most: int) -> None:
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        raise LacewingError(f"{option} must be a whole number from {least} to {most:,}, not {value!r}")


class Columns:
    """A data frame, a mapping of columns, or a table in a file."""

    def __init__(self, data: Any) -> None:
        self._path = data if isinstance(data, str | os.PathLike) else None
        frame = _as_frame(data) if self._path is None else read_table(self._path, used=())
        self.frame: pd.DataFrame = frame.rename(columns=str)
        if self.frame.empty:
            raise LacewingError("the table has no rows")

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, name: str) -> bool:
        return name in self.frame.columns

    def series(self, name: str) -> pd.Series:
        names = list(self.frame.columns)
        if name not in names:
            mend = suggestion(str(name), names) or f"Its columns are {listing(names, 12)}."
            raise LacewingError(f"the table has no column called {name}", mend=mend)
        if names.count(name) > 1:
            raise LacewingError(f"the table has {names.count(name)} columns called {name}", mend="Rename one.")
        return self.frame[name].infer_objects()

    def factor(self, name: str) -> Factor:
        return Factor.of(self.series(name))

    def values(self, name: str) -> Floats | Factor:
        """Numbers, unless the column is categorical or mostly words."""
        series = self.series(name)
        if series.dtype.kind in "biufcmM":
            return self.numbers(name)
        present = series.dropna()
        numerals = sum(isinstance(cell, bool) or is_numeral(str(cell)) for cell in present)
        is_text = isinstance(series.dtype, pd.CategoricalDtype) or 2 * numerals < len(present)
        return self.factor(name) if is_text else self.numbers(name)

    def numbers(self, name: str) -> Floats:
        series = self.series(name)
        if series.dtype.kind in "cmM":
            raise LacewingError(f"{name} holds values of type {series.dtype}", mend="Convert them to plain numbers.")
        if series.dtype.kind not in "biuf":
            if self._path is not None:  # the reader knows the line and the file's way of writing numbers
                read_table(self._path, used=[name])
            parsed = pd.to_numeric(series.astype(object), errors="coerce")
            for row in np.flatnonzero(parsed.isna() & series.notna())[:1]:
                cause = f'{name} is "{series.iloc[row]}" in row {row + 1}, which is not a number'
                raise LacewingError(cause, mend="Write a plain number, or NA for a missing value.")
            series = parsed
        values = series.to_numpy(np.float64, na_value=np.nan, copy=True)
        refuse_rows(np.isinf(values), name, "it must be finite", values)
        return values


def _as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if not isinstance(data, Mapping):
        raise LacewingError(f"the data must be a data frame, a mapping of columns or a file, not {type(data).__name__}")
    try:
        return pd.DataFrame(dict(data), index=None if any(map(np.ndim, data.values())) else [0])
    except (ValueError, TypeError) as error:
        raise LacewingError(f"the data is not a table: {error}", mend="Give columns of equal length.") from None
