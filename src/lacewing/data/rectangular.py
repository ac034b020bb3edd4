"""WinBUGS's rectangular format: headings such as x[] and y[,1], rows of numbers, and END."""

import re
from collections import defaultdict

import numpy as np

from lacewing.common.errors import LacewingError, Source
from lacewing.data.dataset import Collector, check_shape
from lacewing.data.numerals import plain_number, plain_numbers
from lacewing.data.text import location_at, quoted

HEADING = re.compile(r"\s*+([A-Za-z][\w.]*+)[ \t]*+\[ *+((?:, *+[1-9][0-9]{0,17} *+)*+)\]")
END = re.compile(r"END\b(?![\w.]|\s*+(?:<-|=))")
_LINE = re.compile(r"([^\n#]*+)[^\n]*+\n?")


def read_block(source: Source, offset: int, collector: Collector) -> int:
    """Add the block whose headings start at the offset, and return the offset after it."""
    start = offset
    columns: dict[str, dict[tuple[int, ...], int]] = defaultdict(dict)
    width = 0
    while heading := HEADING.match(source.text, offset):
        index = tuple(int(number) - 1 for number in heading[2].split(",")[1:])
        others = columns[heading[1]]
        if index in others or len(next(iter(others), index)) != len(index):
            cause = f"the heading {heading[0].strip()} clashes with an earlier one for {heading[1]}"
            raise LacewingError(cause, location_at(source, heading.start(1)))
        others[index] = width
        width, offset = width + 1, heading.end()

    table, offset = _rows(source, offset, width)
    for name, positions in columns.items():
        shape = (len(table), *(max(indices) + 1 for indices in zip(*positions, strict=True)))
        check_shape(name, shape, location_at(source, start) if len(shape) > 1 else None)
        array = np.full(shape, np.nan)
        for index, position in positions.items():
            np.moveaxis(array, 0, -1)[index] = table[:, position]
        collector.add(name, array, partial=array.ndim > 1)
    return offset


def _rows(source: Source, offset: int, width: int) -> tuple[np.ndarray, int]:
    """A row may run over several lines, but must end where a line does: else a lost value would shift the rest."""
    words: list[str] = []
    row_start = offset
    for line in _LINE.finditer(source.text, offset):
        found = line[1].split()
        if ended := found[-1:] == ["END"]:
            found.pop()
        filled = len(words) % width
        if not filled:
            row_start = line.start()
        words += found
        if filled + len(found) > width or (ended and len(words) % width):
            _numbers(source, offset, words)  # a stray word explains the count, so report it first
            raise LacewingError(
                f"this row does not have one value for each of the {width} headings",
                location_at(source, row_start),
                "Write NA for a missing value.",
            )
        if ended:
            return _numbers(source, offset, words).reshape(-1, width), line.end()
    raise LacewingError(
        "the rectangular data has no END",
        location_at(source, len(source.text.rstrip())),
        "Put END on a line after the last row, or see if the file is cut short.",
    )


def _numbers(source: Source, offset: int, words: list[str]) -> np.ndarray:
    if (values := plain_numbers(words)) is not None:
        return values
    numbers: list[float] = []
    for word in re.compile(r"(#[^\n]*)|[^\s#]+").finditer(source.text, offset):
        if len(numbers) == len(words):
            break
        if not word[1]:
            if (number := plain_number(word[0].replace("−", "-"))) is None:
                mend = "Headings look like x[] or y[,1]. Values have a decimal point, and NA is a missing value."
                raise LacewingError(f"{quoted(word[0])} is not a number", location_at(source, word.start()), mend)
            numbers.append(number)
    return np.array(numbers)
