"""Finding the table in a grid of cells: its header, its rows, and what stands above and below them."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from lacewing.common import limits
from lacewing.common.arrays import Ints
from lacewing.common.errors import LacewingError
from lacewing.data.numerals import MISSING_MARKS, is_missing, is_numeral
from lacewing.data.rows import Cells, Rows
from lacewing.data.text import quoted

SAMPLE_ROWS = 200
SUMMARY_ROWS = 4  # at the foot, among which a total or a mean is sought
_SUMMARY = re.compile(r"(grand |sub)?totals?|sum|summe|gesamt|mean|average|mittelwert|median", re.IGNORECASE)


@dataclass
class Grid:
    """Cells as stripped text. `fault(cause, row, column, mend)` makes an error that points at a cell."""

    origin: str
    rows: Rows
    fault: Callable[[str, int, int, str | None], LacewingError]
    delimiter: str | None = None
    starts_quoted: bool = False  # whether the first cell of the last row was in quotation marks
    notices: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Column:
    name: str
    places: Cells
    position: int
    rows: Ints  # of each cell in the grid

    @cached_property
    def cells(self) -> list[str]:
        return self.places.tolist()

    @property
    def early(self) -> list[str]:
        return self.places.take(slice(100)).tolist()

    @property
    def reach(self) -> int:
        return int(np.flatnonzero(self.places.lengths).max(initial=-1)) + 1

    @cached_property
    def counts(self) -> dict[str, int]:
        return self.places.counts()

    def first_with(self, cell: str) -> int:
        return int(self.places.equal(cell).argmax())


def reach(row: Sequence[str]) -> int:
    """The number of cells up to the last that holds something."""
    end = len(row)
    while end and not row[end - 1]:
        end -= 1
    return end


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _has_values(row: Sequence[str]) -> bool:
    return any(is_numeral(cell) or cell == "NA" for cell in row)


def find_header(rows: Sequence[Sequence[str]]) -> int | None:
    """The fullest row of words above the first full row with numbers. Titles are shorter, or are set apart."""
    sample = [(index, row) for index, row in enumerate(rows[:SAMPLE_ROWS]) if any(row)]
    if not sample:
        return None
    counts = Counter(_filled(row) for _, row in sample if _has_values(row))
    usual = max(counts, key=lambda count: (counts[count], count), default=0)
    body = next((index for index, row in sample if _filled(row) >= usual and _has_values(row)), None)
    above = [(index, row) for index, row in sample if (body is None or index < body) and not _has_values(row)]
    fullest = max((_filled(row) for _, row in above), default=0)
    if body is not None and 2 * fullest < usual:
        # Some headings are numbers, such as years.
        return None if is_numeral(first := next(filter(None, rows[body]))) or is_missing(first) else body
    candidates = [index for index, row in above if _filled(row) == fullest]
    if body is not None:
        gap = max((index for index in range(candidates[-1]) if not any(rows[index])), default=-1)
        candidates = [index for index in candidates if index > gap]
    return candidates[0]


def find_columns(grid: Grid) -> list[Column]:
    header, filled = find_header(grid.rows.first(SAMPLE_ROWS)), grid.rows.filled
    if header is None:
        if not filled.any():
            raise LacewingError(f"{grid.origin} holds no data")
        raise grid.fault(
            "the table has no header", int(np.argmax(filled > 0)), 0, "Add a first row that names each column."
        )
    if skipped := np.count_nonzero(filled[:header]):
        grid.notices.append(f"the header is taken from row {header + 1}, skipping {skipped} above it.")
    names = grid.rows[header]
    body = _body(grid, header)
    if _has_row_names(grid, names, body):
        names = ["", *names]
        grid.notices.append("the header is one cell short, so the first column is taken for R's row names.")
    if not len(body):  # a model would take it for no observations, and report its prior
        raise grid.fault("the table has a header but no rows", header, 0, "See if the file is cut short.")
    _verify_widths(grid, names, body)
    _verify_observations(grid, names, body)
    if len(names) * len(body) > limits.ARRAY_ELEMENTS:
        raise LacewingError(f"{grid.origin} has more than the limit of {limits.ARRAY_ELEMENTS:,} cells")

    columns = []
    for position, name in enumerate(names):
        cells = grid.rows.column(position, body)
        if name:
            columns.append(Column(name, cells, position, body))
        elif position and cells.lengths.any():  # a first column without a name holds row names
            grid.notices.append(f"column {position + 1} has no name, and was skipped.")
    return columns


def _body(grid: Grid, header: int) -> Ints:
    filled, widths = grid.rows.filled, grid.rows.widths
    one_column = filled[header] == 1 and (filled[header:] <= 1).all()
    # pandas writes a missing value in a lone column as "", which is a row with one empty cell.
    body = header + 1 + np.flatnonzero(((filled > 0) | (one_column & (widths == 1)))[header + 1 :])
    if not one_column:
        body = _without_notes(grid, body)
    if len(body) and body[-1] - body[0] >= len(body):
        blank = int(body[np.argmax(np.diff(body) > 1)]) + 1
        if one_column:
            cause = "in a table of one column, a blank row may be a missing value or just a gap"
            raise grid.fault(cause, blank, 0, "Write NA for a missing value, or delete the row.")
        if ((widths > 0) & (filled == 0))[blank : body[-1]].any():
            grid.notices.append("rows of empty cells were skipped. Write NA in a row whose values are all missing.")
    return body


def _without_notes(grid: Grid, body: Ints) -> Ints:
    """Drop lone cells of text at the foot, where a blank row sets them apart from the table."""
    end = len(body)
    while end and reach(row := grid.rows[body[end - 1]]) == 1 and not is_numeral(row[0]) and not is_missing(row[0]):
        end -= 1
    if 0 < end < len(body) and body[end] > body[end - 1] + 1:
        grid.notices.append(f"the note {quoted(grid.rows[body[end]][0])} below the table was skipped.")
        return body[:end]
    return body


def _has_row_names(grid: Grid, names: list[str], body: Ints) -> bool:
    """R's write.table() gives row names no heading, so that every row is one cell longer than the header."""
    if (grid.rows.widths[body] != len(names) + 1).any() or (grid.rows.reaches[body] <= len(names)).all():
        return False
    labels = grid.rows.column(0, body).tolist()
    if not grid.starts_quoted:
        if grid.delimiter == ",":
            return False  # an unquoted decimal comma also adds a cell to every row
        if any(map(is_numeral, labels)):
            return labels == [str(number) for number in range(1, len(body) + 1)]
    return len(set(labels)) == len(labels)


def _verify_widths(grid: Grid, names: list[str], body: Ints) -> None:
    width, reaches = reach(names), grid.rows.reaches[body]
    # A row may stop early where the columns to its right have ended, but elsewhere a cell has been lost.
    shortest = np.minimum.accumulate(grid.rows.widths[body])
    is_lost = (shortest < width) & ((reaches > shortest) | (body == body[0]))
    for k in np.flatnonzero((reaches > len(names)) | is_lost)[:1]:
        if reaches[k] > len(names):
            mend = "Quote any cell that holds the separator, such as a number with a decimal comma."
            raise grid.fault(
                f"this row has {reaches[k]} cells, but the header has {len(names)}", body[k], len(names), mend
            )
        short = body[np.argmax(shortest == shortest[k])]
        raise grid.fault(
            f"this row has {shortest[k]} of the header's {width} cells", short, 0, "Write NA for a missing value."
        )


def _verify_observations(grid: Grid, names: list[str], body: Ints) -> None:
    """Refuse rows that are not observations, where the columns of numbers would not give them away."""
    mend = "Delete the row. If it is an observation, write NA for each missing value."
    first, last = grid.rows[body[0]], grid.rows[body[-1]]
    if MISSING_MARKS.intersection(first) and all(is_missing(cell) for cell in first):
        raise grid.fault("this row of dashes under the header may be units or a rule", body[0], 0, mend)
    for index in body[grid.rows.column(reach(names) - 1, body).equal(names[reach(names) - 1])]:
        if grid.rows[index] == names:
            raise grid.fault("the header appears again among the rows", index, 0, "Delete the row.")
    if len(body) == 1:
        return
    label = next(filter(None, last), "")
    if len(last) == 1 < reach(grid.rows[body[-2]]) and not is_numeral(label) and not is_missing(label):
        raise grid.fault(f"the last row holds only the text {quoted(label)}", body[-1], 0, mend)
    foot = body[1:][-SUMMARY_ROWS:]
    for index in foot:
        label = next(filter(None, grid.rows[index]), "")
        if _SUMMARY.fullmatch(label.rstrip(":")) and np.isin(grid.rows.holding(label), body).sum() == 1:
            mend = "Delete the row. If it is an observation, change its label."
            raise grid.fault(f"the row {quoted(label)} at the foot looks like a summary of the others", index, 0, mend)
