"""The user's table, read column by column. Every fault names its row, counted from 1 below the header."""

import os
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lacewing.common.arrays import Floats, Mask
from lacewing.common.errors import LacewingError, suggestion
from lacewing.common.wording import listing
from lacewing.data import read_table
from lacewing.data.measures import are_quantities
from lacewing.data.numerals import EXACT_BELOW, is_missing, without_rounding_error
from lacewing.models.cells import are_dates, in_years, read_amounts, read_dates, written

LARGEST = 1e100

_SPACES = re.compile(r"[^\S\n]+")
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")


@dataclass(frozen=True)
class Factor:
    """Categories, as codes that count from 1 and are NaN where missing."""

    codes: Floats
    levels: list[str]

    @classmethod
    def of(cls, values: Any) -> "Factor":
        """A categorical keeps its order, and anything else is sorted. Values that look the same are one level."""
        series = pd.Series(values)
        if series.dtype == object:
            series = series.map(level_name, na_action="ignore")
        found = pd.Categorical(series).remove_unused_categories()
        names = list(map(level_name, found.categories))
        levels = list(dict.fromkeys(filter(None, names)))
        if not isinstance(series.dtype, pd.CategoricalDtype) and series.dtype.kind not in "biufmM":
            are_digits = all(map(str.isdecimal, levels))
            levels.sort(key=lambda level: (len(level.lstrip("0")), level.lstrip("0"), level) if are_digits else level)
        codes = {level: code for code, level in enumerate(levels, 1)}
        return cls(np.array([*(codes.get(name, np.nan) for name in names), np.nan])[found.codes], levels)

    def padded_as(self, known: list[str]) -> "Factor":
        """With 7 spelled as the known 007, since pandas and spreadsheets drop the zeros."""
        padded = {level.lstrip("0") or "0": level for level in known if level.isdecimal()}
        spelled = padded | {level: level for level in known}
        renamed = Factor.of(np.array([spelled.get(level, level) for level in self.levels], dtype=object))
        return Factor(np.append(np.nan, renamed.codes)[np.nan_to_num(self.codes).astype(int)], renamed.levels)

    def recoded(self, levels: list[str]) -> "Factor":
        """The same categories under another list of levels, which must hold them all."""
        codes = np.append(np.nan, pd.Index(levels).get_indexer(pd.Index(self.levels)) + 1)
        return Factor(codes[np.nan_to_num(self.codes).astype(int)], levels)


def level_name(value: object) -> str:
    """As it looks in print: spacing, invisible characters and Unicode's form make no difference."""
    if isinstance(value, float):
        return f"{value:z.0f}" if value.is_integer() and abs(value) < EXACT_BELOW else f"{value:.15g}"
    return _SPACES.sub(" ", unicodedata.normalize("NFC", _INVISIBLE.sub("", str(value)))).strip()


def verify_magnitude(name: str, values: Floats) -> None:
    """Scales and priors come from sums of squares."""
    refuse_rows(np.abs(values) > LARGEST, name, "that is too large to compute with, so change its unit", values)


def refuse_rows(faulty: Mask, name: str, fault: str, values: Floats | None = None, mend: str | None = None) -> None:
    """Raise for the first faulty row, if there is one: "seeds is -1 in row 3, but a count cannot be negative"."""
    if not len(rows := np.flatnonzero(faulty)):
        return
    shown = "missing" if values is None or np.isnan(values[rows[0]]) else str(values[rows[0]]).removesuffix(".0")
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
        self.files = [] if self._path is None else [os.path.realpath(self._path)]
        self.notices: list[str] = list(frame.attrs.get("notices", ())) if self.files else []
        self.units: dict[str, str] = {}  # of the columns that have been read as numbers with a unit
        self.fitted: Columns | None = None  # for new rows, the table whose units and ids they must share
        self._dates: dict[str, pd.DatetimeIndex | None] = {}
        self._factors: dict[str, Factor] = {}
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
        given = self.frame[name]
        inferred = given.infer_objects()
        return given if inferred.dtype.kind == "f" and _is_long(inferred).any() else inferred

    def verify_kept(self, name: str) -> None:
        if self.series(name).isna().all():
            mend = "A saved fit holds only the columns that its model used. Use the fit before it is saved."
            raise LacewingError(f"{name} has no values", mend=mend)

    def groups(self, name: str) -> Factor:
        """A column that puts every row in a group."""
        self.verify_kept(name)
        refuse_rows(np.isnan(self.factor(name).codes), name, "every row needs a group")
        return self.factor(name)

    def title(self, name: str) -> str:
        """For an axis or a heading."""
        return f"{name} ({self.units[name]})" if name in self.units else name

    def factor(self, name: str) -> Factor:
        if name not in self._factors:
            self._factors[name] = self._read_factor(name)
        return self._factors[name]

    def _read_factor(self, name: str) -> Factor:
        series = self.series(name)
        if series.dtype.kind == "f":
            values, mend = series.to_numpy(np.float64, na_value=np.nan), "Save and read the ids as text."
            refuse_rows(_is_long(series), name, "an id so long has lost digits as a decimal number", values, mend)
        factor = Factor.of(series)
        if self.fitted is not None and name in self.fitted:
            factor = factor.padded_as(self.fitted._levels(name))
        alike: dict[str, str] = {}
        for level in factor.levels:
            key = re.sub(r"^0+(?=\d+$)", "", unicodedata.normalize("NFKC", level).casefold())
            if (other := alike.setdefault(key, level)) != level:
                self.notices.append(f"{name} has both {other} and {level}, which are taken as different levels.")
            if is_missing(level):
                self.notices.append(f'"{level}" is taken as a level of {name}. Leave a missing value empty.')
        return factor

    def _levels(self, name: str) -> list[str]:
        return (self._factors.get(name) or Factor.of(self.series(name))).levels

    def values(self, name: str) -> Floats | Factor:
        """Numbers, unless the column is categorical or mostly words. Amounts and dates are not words."""
        series = self.series(name)
        if isinstance(series.dtype, pd.CategoricalDtype):
            return self.factor(name)
        if series.dtype.kind in "biufcm" or self.dates(name) is not None:
            return self.numbers(name)
        is_logical = pd.api.types.infer_dtype(series) == "boolean"
        return self.numbers(name) if is_logical or are_quantities(written(series)) else self.factor(name)

    def dates(self, name: str) -> pd.DatetimeIndex | None:
        """None unless the column holds dates."""
        if name not in self._dates:
            series, dates = self.series(name), None
            if isinstance(series.dtype, pd.PeriodDtype):
                dates = series.dt.to_timestamp()
            elif series.dtype.kind == "M":
                dates = series.dt.tz_localize(None)
            elif series.dtype.kind not in "biufcm" and are_dates(cells := written(series)):
                dates = read_dates(name, cells).reindex(range(len(self)))
            self._dates[name] = None if dates is None else pd.DatetimeIndex(dates)
        return self._dates[name]

    def numbers(self, name: str) -> Floats:
        series = self.series(name)
        if series.dtype.kind in "cm":
            raise LacewingError(f"{name} holds values of type {series.dtype}", mend="Convert them to plain numbers.")
        if (dates := self.dates(name)) is not None:
            self.notices.append(f"{name} holds dates, which are counted in years.")
            return in_years(dates)
        if series.dtype.kind not in "biuf":
            if self._path is not None:  # the reader knows the line of a stray word among numbers
                read_table(self._path, used=[name])
            amounts, unit = read_amounts(name, written(series))
            series = amounts.reindex(range(len(self)))
            if unit:
                if self.fitted is not None and (before := self.fitted.units.get(name, unit)) != unit:
                    raise LacewingError(f"{name} is in {unit}, but was fitted in {before}", mend="Convert it.")
                self.units[name] = unit
                self.notices.append(f"{name} is read as numbers, in {unit}. For categories, write factor({name}).")
        values = series.to_numpy(np.float64, na_value=np.nan, copy=True)
        refuse_rows(np.isinf(values), name, "it must be finite", values)
        verify_magnitude(name, values)
        return without_rounding_error(values)


def _is_long(series: pd.Series) -> Mask:
    """Where the floating point of the series no longer holds every whole number."""
    values = np.abs(series.to_numpy(np.float64, na_value=np.nan))
    return np.isfinite(values) & (values >= (2**24 if series.dtype.itemsize == 4 else EXACT_BELOW))


def _as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if not isinstance(data, Mapping):
        raise LacewingError(f"the data must be a data frame, a mapping of columns or a file, not {type(data).__name__}")
    try:
        return pd.DataFrame(dict(data), index=None if any(map(np.ndim, data.values())) else [0])
    except (ValueError, TypeError) as error:
        raise LacewingError(f"the data is not a table: {error}", mend="Give columns of equal length.") from None
