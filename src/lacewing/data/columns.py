"""The columns of a table as numbers or text, and the table as a dataset or a data frame."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from string import ascii_letters
from typing import Any

import numpy as np

from lacewing.common.errors import LacewingError, without_folders
from lacewing.data.dataset import Collector, Dataset
from lacewing.data.grid import Column, Grid, find_columns
from lacewing.data.measures import are_quantities, measure
from lacewing.data.numerals import EXACT_BELOW, MISSING_MARKS, is_missing, is_numeral, local_number, plain_numbers
from lacewing.data.text import quoted

_MISSING_TEXT = {"", "NA", "#N/A", "<NA>", "NaN"}  # fewer than among numbers: "null" or "-" may be a category
_OPENS_WORD = np.isin(np.arange(256), list(ascii_letters.encode().translate(None, b"Nn")))  # as NA and null do not
_PADDED = re.compile(r"\n0\d++\n")


@dataclass(frozen=True)
class _NotNumbers:
    error: LacewingError
    is_text: bool  # as against numbers with a fault in them


class Table:
    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.columns = find_columns(grid)
        self.plain = {column.position: column.places.numbers() for column in self.columns}
        self.values: dict[str, np.ndarray | _NotNumbers] = {}
        firsts: dict[str, Column] = {}
        for column in self.columns:
            if (first := firsts.setdefault(column.name, column)) is column or first.cells == column.cells:
                self.values.setdefault(column.name, self._read(column))
            else:
                cause = f"two different columns are named {column.name}"
                error = grid.fault(cause, column.rows[0], column.position, "Rename one of them.")
                self.values[column.name] = _NotNumbers(error, is_text=False)

    def dataset(self) -> Dataset:
        collector = Collector(self.grid.origin)
        for notice in self.grid.notices:
            collector.notice(notice)
        for column in self.columns:
            name, values, length = column.name, self.values[column.name], column.reach
            if isinstance(values, _NotNumbers):
                collector.refuse(name, values.error)
            elif length == 1 and len(values) > 2:
                collector.add(name, values[0])
                collector.notice(f"{name} has a value in its first row only, and is read as a single number.")
            else:
                collector.add(name, values)
                collector.refuse_merged_ids(name, (cell for own in [column] for cell in own.cells))  # only if read
                if length < len(values):
                    collector.notice(f"{name} ends after {length} of {len(values)} rows. The rest are read as missing.")
        return collector.dataset

    def frame(self, used: Collection[str] | None) -> Any:
        """A data frame. A faulty column of numbers is an error if it is used, and else is kept as text."""
        import pandas as pd

        series = {}
        for column in self.columns:
            values = self.values[column.name]
            if not isinstance(values, _NotNumbers):
                series[column.name] = _as_series(column, values)
            elif values.is_text or (used is not None and column.name not in used):
                series[column.name] = pd.Series([None if cell in _MISSING_TEXT else cell for cell in column.cells])
            else:
                raise values.error
        frame = pd.DataFrame(series)
        frame.attrs["notices"] = [f"In {without_folders(self.grid.origin)}, {notice}" for notice in self.grid.notices]
        return frame

    @cached_property
    def _marks_in_file(self) -> set[str]:
        """The decimal marks that the columns of numbers prove."""
        marks: set[str] = set()
        for column in self.columns:
            if self.plain[column.position] is not None or not _is_text(column):
                marks |= _proven_marks(column).keys()
        return marks

    @cached_property
    def _may_use_commas(self) -> bool:
        return self.grid.delimiter == ";" or any(
            "," in _proven_marks(column)
            for column in self.columns
            if self.plain[column.position] is None and not _is_text(column)
        )

    def _read(self, column: Column) -> np.ndarray | _NotNumbers:
        plain = self.plain[column.position]
        if plain is not None and not (self._may_use_commas and "." in "".join(column.cells)):
            return plain
        if (with_commas := _with_decimal_commas(column)) is not None:
            return with_commas
        if word := _first_word(column.early) or _first_word(column.counts):
            return self._word(column, word)
        distinct, mark = column.counts, self._decimal_mark(column)
        if isinstance(mark, _NotNumbers):
            return mark
        if marks := sorted(MISSING_MARKS & distinct.keys()):
            self.grid.notices.append(f"{quoted(marks[0])} in {column.name} is read as a missing value.")
        numbers = {cell: local_number(cell, mark) for cell in distinct}
        return np.array([numbers[cell] for cell in column.cells], dtype=np.float64)

    def _word(self, column: Column, cell: str) -> _NotNumbers:
        if (found := measure(cell)) and found.unit and are_quantities(column.cells):
            cause = f"{column.name}[{column.first_with(cell) + 1}] is {quoted(cell)}, a number with a unit"
            return self._fault(column, cell, cause, "Write plain numbers, all in one unit.", _is_text(column))
        if _is_text(column):
            cause = f"{column.name} is a column of text, such as {quoted(cell)}, not of numbers"
            return self._fault(column, cell, cause, "Number its categories from 1.", is_text=True)
        cause = f"{column.name}[{column.first_with(cell) + 1}] is {quoted(cell)}, which is not a number"
        return self._fault(column, cell, cause, "Write a plain number, or NA for a missing value.")

    def _decimal_mark(self, column: Column) -> str | _NotNumbers:
        """The column decides; where it has only numbers such as 1,234, the rest of the file does."""
        proven = _proven_marks(column)
        if len(proven) == 2:
            first, second = proven.values()
            cause = f"{column.name} has both decimal points and decimal commas: {quoted(first)} and {quoted(second)}"
            return self._fault(column, second, cause, "Use one decimal mark throughout.")
        if proven:
            return next(iter(proven))
        doubtful = next((cell for cell in column.cells if is_numeral(cell) and ("," in cell or "." in cell)), None)
        if doubtful is None or not (self._may_use_commas or "," in "".join(column.cells)):
            return "."
        as_point, as_comma = local_number(doubtful, ".") or 0, local_number(doubtful, ",") or 0
        if len(self._marks_in_file) == 1:
            (mark,) = self._marks_in_file
            if mark not in doubtful:
                value = as_point if mark == "." else as_comma
                self.grid.notices.append(
                    f"{doubtful} in {column.name} is read as {value:g}, with its thousands grouped."
                )
            return mark
        cause = f"{quoted(doubtful)} in {column.name} may mean {as_point:g} or {as_comma:g}"
        mend = "Save the numbers without thousands separators, or with a fourth decimal place."
        return self._fault(column, doubtful, cause, mend)

    def _fault(self, column: Column, cell: str, cause: str, mend: str, is_text: bool = False) -> _NotNumbers:
        row = column.rows[column.first_with(cell)]
        return _NotNumbers(self.grid.fault(cause, row, column.position, mend), is_text)


def _as_series(column: Column, values: np.ndarray) -> Any:
    """Whole numbers keep their digits, as they may be ids: as text where an integer would lose some, as of 007."""
    import pandas as pd

    is_known = ~np.isnan(values)
    is_long = (np.abs(values) >= EXACT_BELOW).any()
    if (values != np.floor(values))[is_known].any():
        return pd.Series(values)
    cells = column.cells
    is_padded = _PADDED.search("\n".join(["", *cells, ""]))
    if is_long or is_padded:
        digits = [cell if known else None for cell, known in zip(cells, is_known, strict=True)]
        if all(cell is None or cell.isdecimal() for cell in digits):
            if is_padded or np.nanmax(values) >= 2**63:
                return pd.Series(digits, dtype=object)
            return pd.Series([cell and int(cell) for cell in digits], dtype="int64" if is_known.all() else "Int64")
    return pd.Series(values.astype(np.int64) if is_known.all() and not is_long else values)


def _with_decimal_commas(column: Column) -> np.ndarray | None:
    """The quick way through the usual European column, where an early cell shows that its commas are decimal."""
    early = (cell for cell in column.early if "," in cell)
    if all(local_number(cell, ".") is not None for cell in early) or "." in "".join(column.cells):
        return None
    return plain_numbers([cell.replace(",", ".") for cell in column.cells])


def _first_word(cells: Iterable[str]) -> str | None:
    return next((cell for cell in cells if local_number(cell, ".") is None and local_number(cell, ",") is None), None)


def _is_text(column: Column) -> bool:
    """Whether words outnumber numbers. Their initials usually show it."""
    if 2 * np.count_nonzero(_OPENS_WORD[column.places.initials()]) > len(column.rows):
        return True
    counts = column.counts
    return sum(-count if is_numeral(cell) else count for cell, count in counts.items() if not is_missing(cell)) > 0


def _proven_marks(column: Column) -> dict[str, str]:
    """The decimal marks for which the column has a cell that can be read in no other way, with such a cell."""
    proven: dict[str, str] = {}
    for cell in column.counts:
        if "," in cell or ("." in cell and "." not in proven) or cell.count(".") > 1:
            marks = [mark for mark in ".," if local_number(cell, mark) is not None]
            if len(marks) == 1:
                proven.setdefault(marks[0], cell)
    return proven
