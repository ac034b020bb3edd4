"""CSV, TSV and their kin: finding the separator, and splitting the text into cells."""

import csv
import re
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from lacewing.common.errors import LacewingError, Location, Source
from lacewing.data.grid import SAMPLE_ROWS, Grid, find_header, reach
from lacewing.data.numerals import is_numeral
from lacewing.data.rows import SURROGATES, WIDEST_PADDED, Rows, cells_between

_SEPARATORS = "\t;|,"  # in order of preference, as a comma may also be a decimal mark
_NO_SEPARATOR = "\0"
_EXCEL_HINT = re.compile(r'"?sep=([^\w\n"])"?\n')


def read_delimited(source: Source) -> Grid:
    lines = source.text.rstrip("\x1a").split("\n")
    if hint := _EXCEL_HINT.match(source.text):
        lines[0] = ""
    _blank_leading_comments(lines)
    delimiter = hint[1] if hint else _find_delimiter(lines)
    try:
        rows = _split_at_once(lines, delimiter) or Rows.of(_reader(lines, delimiter))
    except csv.Error as error:
        mend = 'Close each quoted cell, and write a quotation mark inside one as "".'
        cause = f"this row cannot be split into cells ({error})"
        raise LacewingError(cause, Location(source, _first_line(lines, delimiter, len(lines)) + 1), mend) from None

    def fault(cause: str, row: int, column: int, mend: str | None) -> LacewingError:
        line = _first_line(lines, delimiter, row)
        return LacewingError(cause, Location(source, line + 1, _cell_start(lines[line], rows[row], column) + 1), mend)

    last_line = next((line for line in reversed(lines) if line.strip()), "")
    return Grid(source.name, rows, fault, delimiter, starts_quoted=last_line.startswith('"'))


def _blank_leading_comments(lines: list[str]) -> None:
    """Blank them rather than drop them, to keep the numbers of lines. NumPy writes its header as the last comment."""
    count = next((index for index, line in enumerate(lines) if line.strip() and line[0] != "#"), 0)
    if count and any(map(is_numeral, re.split(r"[\t;|, ]", lines[count]))):
        count -= 1
        lines[count] = lines[count].removeprefix("# ")
    lines[:count] = [""] * count


def _reader(lines: list[str], delimiter: str) -> Any:
    if delimiter == " ":
        lines = [line.replace("\t", " ") for line in lines]
    padding = _padding(delimiter)
    ended = (line.strip(padding) + "\n" for line in lines)
    return csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=True)


def _padding(delimiter: str) -> str:
    return " " if delimiter == "\t" else " \t"


def _split_at_once(lines: list[str], delimiter: str) -> Rows | None:
    """What `_reader` gives, by array operations. None unless quotation marks only enclose whole cells on one line."""
    if delimiter == " " or not delimiter.isascii():
        return None
    text = "\n".join([*lines, *[""] * (WIDEST_PADDED + 2)]).encode("utf-8", SURROGATES)
    codes, separators = np.frombuffer(text, np.uint8)[:-WIDEST_PADDED], [ord(delimiter), ord("\n")]
    ends, quotes = (
        np.flatnonzero((codes == separators[0]) | (codes == separators[1])),
        np.flatnonzero(codes == ord('"')),
    )
    beside = np.append(codes[quotes[::2] - 1], codes[quotes[1::2] + 1])  # before the text is its last line's end
    if len(quotes) % 2 or not np.isin(beside, separators).all():
        return None
    if (ends[np.searchsorted(ends, quotes[::2])] < quotes[1::2]).any():
        ends = ends[np.searchsorted(quotes, ends) % 2 == 0]
    lasts, cells = np.flatnonzero(codes[ends[:-1]] == ord("\n")), cells_between(text, ends)
    if len(lasts) < len(lines) or cells.lengths.max() >= csv.field_size_limit():
        return None
    is_quoted = codes[cells.starts] == ord('"')
    cells.starts[is_quoted] += 1
    cells.lengths[is_quoted] -= 2
    widths = np.diff(lasts, prepend=-1)
    starts, lone = lasts + 1 - widths, np.flatnonzero(widths == 1)
    widths[lone] = [bool(lines[row].strip(_padding(delimiter))) for row in lone.tolist()]
    return Rows(cells, starts, widths)


def _first_line(lines: list[str], delimiter: str, row: int) -> int:
    """Of a row, or of an earlier one that cannot be split. A quoted cell may span lines."""
    reader, line = _reader(lines, delimiter), 0
    with suppress(csv.Error):
        for _ in islice(reader, row):
            line = reader.line_num
    return line


def _sample(lines: list[str], delimiter: str) -> list[list[str]]:
    """The header and the first rows under this separator, or nothing where it yields no header."""
    rows = []
    try:
        for row in islice(_reader(lines[: 10 * SAMPLE_ROWS], delimiter), SAMPLE_ROWS):
            rows.append([cell.strip() for cell in row])
    except csv.Error:
        pass  # reported with its place if this separator is chosen
    header = find_header(rows)
    return [] if header is None else [row for row in rows[header:] if any(row)]


def _find_delimiter(lines: list[str]) -> str:
    """Of the separators that split the header, the one that lays bare the most numbers."""
    samples = {delimiter: _sample(lines, delimiter) for delimiter in _SEPARATORS}
    scores = {
        delimiter: (sum(is_numeral(cell) for row in rows for cell in row), sum(len(row) > 1 for row in rows))
        for delimiter, rows in samples.items()
        if rows and len(rows[0]) > 1
    }
    if scores:
        return max(scores, key=lambda delimiter: scores[delimiter])
    rows = _sample(lines, " ")
    if len(rows) > 1 and 2 * sum(reach(row) > 1 for row in rows[1:]) >= len(rows) - 1 and len(rows[0]) > 1:
        return " "
    return _NO_SEPARATOR


def _cell_start(line: str, row: list[str], column: int) -> int:
    offset = 0
    for cell in row[:column]:
        offset = max(line.find(cell, offset), offset) + len(cell) + 1
    return max(line.find(row[column], offset), 0) if column < len(row) else 0
