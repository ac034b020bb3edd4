"""Cells of text as dates, or as numbers with a unit. What can be read in two ways is refused."""

import re
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lacewing.common.errors import LacewingError
from lacewing.data.measures import measure
from lacewing.data.numerals import is_missing, local_number, plain_number
from lacewing.data.text import quoted

LAST_SHORT_YEAR = 2049  # a year of two digits that would fall later may belong to either century

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|(?:nov|dec)(?:ember)?)\.?"
)
_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th|\.)?", r"(?:\d{4}|\d\d)"
_DATE = re.compile(
    rf"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*+,?\ )?
    (?P<day> \d{{4}}[-/.]\d\d?[-/.]\d\d? | \d\d?[-/.]\ ?\d\d?[-/.]\ ?{_YEAR} | \d{{4}}[-/](?:0[1-9]|1[0-2])
      | \d\d?[-/]\d{{4}} | {_DAY}[-/\ ][^\W\d_]{{3,10}}\.?[-/\ ,]++\d{{4}} | \d\d?-[^\W\d_]{{3}}-\d\d
      | {_DAY}[-/\ ]?{_MONTH}(?:[-/\ ,]*+{_YEAR})?
      | {_MONTH}[-/\ ]{_DAY}[-/\ ,]++{_YEAR} | {_MONTH}[-/\ ]{_YEAR} | \d{{4}}[-/\ ]{_MONTH}(?:[-/\ ]\d\d?)? )
    (?:[T\ ,]++(?P<clock>\d\d?(?::\d\d.*)?))?""",
    re.VERBOSE | re.IGNORECASE,
)
_LAYOUTS = [
    "%Y %m %d", "%Y %b %d", "%Y %m", "%Y %b", "%m %Y", "%b %Y",
    *map(" ".join, product(["%d %m", "%m %d", "%d %b", "%b %d"], ["%Y", "%y"])),
]  # fmt: skip
_AS_ISO = "Write dates as 2020-12-31."


def written(series: pd.Series) -> pd.Series:
    """The cells that are not missing, as text, indexed by their rows from 0."""
    cells = series.reset_index(drop=True).dropna().astype(object).map(lambda cell: str(cell).strip()).astype(object)
    return cells[~cells.isin([cell for cell in cells.unique() if is_missing(cell)])]


def are_dates(cells: pd.Series) -> bool:
    return 2 * sum(count for cell, count in cells.value_counts().items() if _DATE.fullmatch(cell)) > len(cells)


def read_dates(name: str, cells: pd.Series) -> pd.Series:
    """One layout must fit every cell, so a single 25/03/2020 settles the order of day and month for all."""
    distinct = cells.drop_duplicates()
    matches = [_DATE.fullmatch(cell) for cell in distinct]
    days = pd.Series([_fields(match["day"]) if match else "" for match in matches], distinct.index)
    layouts = [*_LAYOUTS, "%y %m %d"] if re.match(r"\d\d-\d\d-\d\d\b", distinct.iloc[0]) else _LAYOUTS
    readings = {layout: pd.to_datetime(days, format=layout, errors="coerce") for layout in layouts}
    layout = max(readings, key=lambda layout: readings[layout].count())
    dates = readings[layout]
    fault = "which is not a date with a year, in English, in one form with the others"
    _refuse(name, distinct[dates.isna()], fault, f"{_AS_ISO} For categories, write factor({name}).")
    for other in readings.values():
        if other.notna().all() and len(differ := dates.index[other != dates]):
            first, second = (f"{reading[differ[0]]:%d %B %Y}".lstrip("0") for reading in (dates, other))
            fault = f"which may be {first} or {second}, and no date in the column shows the order of day and month"
            _refuse(name, distinct[differ], fault, _AS_ISO)
    if "%y" in layout:
        _refuse(name, distinct[dates.dt.year > LAST_SHORT_YEAR], "a date whose century is not clear", _AS_ISO)
    clocks = [match["clock"] or "" if match else "" for match in matches]
    if any(clocks):
        stamps = dates.dt.strftime("%Y-%m-%d ") + pd.Series(clocks, distinct.index)
        dates = pd.to_datetime(stamps.str.strip(), format="mixed", errors="coerce", utc=True).dt.tz_localize(None)
        _refuse(name, distinct[dates.isna()], "whose time of day cannot be read", "Write it as 2020-12-31 23:59.")
    return dates.set_axis(distinct)[cells].set_axis(cells.index)


def _fields(day: str) -> str:
    """Set apart by spaces, with the name of a month cut to three letters."""
    return " ".join(re.findall(r"\d+|(?<![^\W\d_])[^\W\d_]{3}", day))


def in_years(dates: pd.DatetimeIndex) -> NDArray[np.float64]:
    """A date as a number is its year with a fraction."""
    days = dates.day_of_year - 1 + (dates - dates.normalize()) / pd.Timedelta(days=1)
    return np.asarray(dates.year + days / (365 + dates.is_leap_year), np.float64)


def read_amounts(name: str, cells: pd.Series) -> tuple[pd.Series, str]:
    """The numbers, and the unit that they all share."""
    distinct = cells.drop_duplicates()
    if None not in (plain := [plain_number(cell) for cell in distinct]):
        return cells.map(dict(zip(distinct, plain, strict=True))), ""
    mend = f"Write plain numbers, with NA for a missing value. For categories, write factor({name})."
    measures = {cell: found for cell in distinct if (found := measure(cell)) and found.is_exact}
    _refuse(name, distinct[~distinct.isin(list(measures))], "which is not a number", mend)
    # Zero needs no unit.
    units = {cell: found.unit for cell, found in measures.items() if found.unit or found.numeral != "0"}
    example, unit = next(iter(units.items()))
    others = distinct[distinct.map(lambda cell: units.get(cell, unit) != unit)]
    _refuse(name, others, f"whose unit is not that of {quoted(example)}", mend)
    if unit in ("%", "‰"):
        _refuse(name, distinct[distinct == example], "which may stand for that number or for a proportion", mend)
    marks = "." if unit in ("$", "£") and re.search(r",\d{3}\b", " ".join(distinct)) else ".,"
    readings = [distinct.map({c: local_number(m.numeral, mark) for c, m in measures.items()}) for mark in marks]
    whole = [reading for reading in readings if reading.notna().all()]
    if not whole:
        _refuse(name, distinct[readings[0].isna()], "but others have a decimal point", mend)
    _refuse(name, distinct[whole[0] != whole[-1]], "whose mark may be decimal, or may group thousands", mend)
    return cells.map(dict(zip(distinct, whole[0], strict=True))), unit


def _refuse(name: str, faulty: pd.Series, fault: str, mend: str) -> None:
    if len(faulty):
        raise LacewingError(f"{name} is {quoted(faulty.iloc[0])} in row {faulty.index[0] + 1}, {fault}", mend=mend)
