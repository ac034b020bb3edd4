"""CSV, TSV and their kin: finding the separator, and splitting the text into cells."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

from lacewing.common.errors import LacewingError, Location, Source
from lacewing.data.grid import SAMPLE_ROWS, Grid, find_header, reach
from lacewing.data.numerals import is_numeral

_SEPARATORS = "\t;|,"  # in order of preference, as a comma may also be a decimal mark
_NO_SEPARATOR = "\0"
_EXCEL_HINT = re.compile(r'"?sep=([^\w\n"])"?\n')


def read_delimited(source: Source) -> Grid:
    lines = source.text.rstrip("\x1a").split("\n")
    if hint := _EXCEL_HINT.match(source.text):
        lines[0] = ""
    _blank_leading_comments(lines)
    delimiter = hint[1] if hint else _find_delimiter(lines)
    rows, first_lines = [], [0]
    try:
        for row, next_line in _split(lines, delimiter):
            rows.append(row)
            first_lines.append(next_line)
    except csv.Error as error:
        mend = 'Close each quoted cell, and write a quotation mark inside one as "".'
        cause = f"this row cannot be split into cells ({error})"
        raise LacewingError(cause, Location(source, first_lines[-1] + 1), mend) from None

    def fault(cause: str, row: int, column: int, mend: str | None) -> LacewingError:
        line = first_lines[row]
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


def _split(lines: list[str], delimiter: str) -> Iterator[tuple[list[str], int]]:
    """Each row, with the index of the line after it."""
    if delimiter == " ":
        lines = [line.replace("\t", " ") for line in lines]
    padding = " " if delimiter == "\t" else " \t"
    ended = (line.strip(padding) + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=True)
    for row in reader:
        yield [cell.strip() for cell in row], reader.line_num


def _sample(lines: list[str], delimiter: str) -> list[list[str]]:
    """The header and the first rows under this separator, or nothing where it yields no header."""
    rows = []
    try:
        for row, _ in islice(_split(lines[: 10 * SAMPLE_ROWS], delimiter), SAMPLE_ROWS):
            rows.append(row)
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
