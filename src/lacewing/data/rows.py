"""The cells of a table as places in its text, so that a large one is checked and read with no object for each cell."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lacewing.common.arrays import Ints, Mask
from lacewing.data.numerals import plain_numbers, plain_padded_numbers

WIDEST_PADDED = 32  # bytes
SURROGATES = "surrogatepass"

# By byte: whether it is a space, and whether a space of several bytes may begin or end with it.
_IS_SPACE = np.array([code < 128 and chr(code).isspace() for code in range(256)])
_MAY_OPEN = _IS_SPACE | np.isin(np.arange(256), [0xC2, 0xE1, 0xE2, 0xE3])
_MAY_CLOSE = _IS_SPACE | np.isin(np.arange(256), [*range(0x80, 0x8B), 0x9F, 0xA0, 0xA8, 0xA9, 0xAF])


@dataclass(frozen=True)
class Cells:
    text: bytes  # UTF-8, with `WIDEST_PADDED` bytes to spare at its end
    starts: Ints
    lengths: Ints

    def take(self, chosen: Ints | slice) -> "Cells":
        return Cells(self.text, self.starts[chosen], self.lengths[chosen])

    def tolist(self) -> list[str]:
        if len(self.starts) < 100 or (padded := self._padded()) is None:
            text, places = self.text, zip(self.starts.tolist(), (self.starts + self.lengths).tolist(), strict=True)
            return [text[start:end].decode("utf-8", SURROGATES) for start, end in places]
        codes = np.column_stack([padded, np.zeros(len(padded), np.uint8)])
        joined = codes[np.arange(codes.shape[1]) <= self.lengths[:, None]].tobytes()
        return joined.decode("utf-8", SURROGATES).split("\0")[:-1]

    def initials(self) -> Ints:
        """The first byte of each cell, or 0."""
        return np.frombuffer(self.text, np.uint8)[self.starts] * (self.lengths > 0)

    def counts(self) -> dict[str, int]:
        """Of the distinct cells, in the order in which they first appear."""
        if (padded := self._padded()) is None:
            return Counter(self.tolist())
        counts = Counter(padded.view(f"S{padded.shape[1]}")[:, 0].tolist())
        return {cell.decode("utf-8", SURROGATES): count for cell, count in counts.items()}

    def numbers(self) -> np.ndarray | None:
        """As `plain_numbers`."""
        if plain_numbers(self.take(slice(99)).tolist()) is None:
            return None
        padded = self._padded()
        return plain_numbers(self.tolist()) if padded is None else plain_padded_numbers(padded)

    def equal(self, text: str) -> Mask:
        wanted, codes = text.encode("utf-8", SURROGATES), np.frombuffer(self.text, np.uint8)
        found, is_equal = np.flatnonzero(self.lengths == len(wanted)), np.zeros(len(self.starts), bool)
        for offset, code in enumerate(wanted):
            found = found[codes[self.starts[found] + offset] == code]
        is_equal[found] = True
        return is_equal

    def _padded(self) -> np.ndarray | None:
        """A row of bytes for each cell, filled out with zeros. None where that would waste room."""
        if (width := int(self.lengths.max(initial=1))) > WIDEST_PADDED:
            return None
        padded = np.lib.stride_tricks.sliding_window_view(np.frombuffer(self.text, np.uint8), width)[self.starts]
        padded *= np.arange(width, dtype=np.uint8) < self.lengths.astype(np.uint8)[:, None]
        return padded

    def strip(self) -> None:
        """In place, as `str.strip` would."""
        codes, starts, lengths = np.frombuffer(self.text, np.uint8), self.starts, self.lengths
        rest = np.flatnonzero((_MAY_OPEN[codes[starts]] | _MAY_CLOSE[codes[starts + lengths - 1]]) & (lengths > 0))
        for _ in range(WIDEST_PADDED):
            opens, closes = _IS_SPACE[codes[starts[rest]]], _IS_SPACE[codes[starts[rest] + lengths[rest] - 1]]
            if not (opens | closes).any():
                break
            starts[rest] += opens
            lengths[rest] -= opens | closes
            own, length = starts[rest], lengths[rest]
            rest = rest[(_MAY_OPEN[codes[own]] | _MAY_CLOSE[codes[own + length - 1]]) & (length > 0)]
        for k, cell in zip(rest.tolist(), self.take(rest).tolist(), strict=True):
            if cell != (bare := cell.strip()):
                starts[k] += len(cell[: len(cell) - len(cell.lstrip())].encode())
                lengths[k] = len(bare.encode("utf-8", SURROGATES))


class Rows:
    """Row after row. The last of the cells is empty, and stands for every cell that a short row lacks."""

    def __init__(self, cells: Cells, starts: Ints, widths: Ints) -> None:
        cells.strip()
        self._cells, self._starts, self.widths = cells, starts, widths

    @staticmethod
    def of(rows: Iterable[Sequence[str]]) -> "Rows":
        """No cell holds a NUL, as no text file or workbook can."""
        widths, texts = list[int](), list[str]()
        for row in rows:
            widths.append(len(row))
            texts.append("\0".join([*row, ""]))
        text = "".join([*texts, "\0" * (WIDEST_PADDED + 1)]).encode("utf-8", SURROGATES)
        ends = np.flatnonzero(np.frombuffer(text, np.uint8) == 0)[: sum(widths) + 1]
        return Rows(cells_between(text, ends), np.cumsum([0, *widths])[:-1], np.array(widths, int))

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: int | np.integer) -> list[str]:
        return self._cells.take(slice(self._starts[index], self._starts[index] + self.widths[index])).tolist()

    def first(self, count: int) -> list[list[str]]:
        return [self[index] for index in range(min(count, len(self)))]

    def column(self, position: int, rows: Ints) -> Cells:
        return self._cells.take(np.where(position < self.widths[rows], self._starts[rows] + position, -1))

    def holding(self, text: str) -> Ints:
        """The rows that have such a cell."""
        return np.unique(np.searchsorted(self._starts, np.flatnonzero(self._cells.equal(text)), "right") - 1)

    @cached_property
    def _filled_before(self) -> Ints:
        return np.append(np.int32(0), np.cumsum(self._cells.lengths > 0, dtype=self._cells.lengths.dtype))

    @cached_property
    def filled(self) -> Ints:
        """How many cells of each row hold something."""
        return self._filled_before[self._starts + self.widths] - self._filled_before[self._starts]

    @cached_property
    def reaches(self) -> Ints:
        """For each row, the number of cells up to the last that holds something."""
        last = np.searchsorted(self._filled_before, self._filled_before[self._starts + self.widths])
        return np.maximum(last - self._starts, 0)


def cells_between(text: bytes, ends: Ints) -> Cells:
    """Each is followed by a separator of one byte, at its end."""
    ends = ends.astype(np.int32 if len(text) < 2**31 else np.int64)
    starts = np.concatenate([np.zeros(1, ends.dtype), ends[:-1] + 1])
    return Cells(text, starts, ends - starts)
