"""Excel workbooks, through openpyxl."""

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from lacewing.common import limits
from lacewing.common.errors import LacewingError
from lacewing.data.grid import Grid, reach
from lacewing.data.numerals import is_numeral
from lacewing.data.rows import Rows


def read_workbook(path: Path) -> Grid:
    """The first visible sheet that holds numbers."""
    try:
        from openpyxl.utils import get_column_letter
    except ImportError:
        raise LacewingError(f"reading {path} needs openpyxl", mend="pip install 'lacewing[excel]'") from None

    sheets = _sheets(path)
    numeric = [title for title, rows in sheets.items() if any(is_numeral(cell) for row in rows for cell in row)]
    if not sheets:
        raise LacewingError(f"{path} holds no data")
    title = (numeric or list(sheets))[0]
    rows = sheets[title]

    def fault(cause: str, row: int, column: int, mend: str | None) -> LacewingError:
        return LacewingError(
            f"{path}, sheet {title}, cell {get_column_letter(column + 1)}{row + 1}: {cause}", mend=mend
        )

    width = max(map(reach, rows), default=0)
    _verify_size(path, width * len(rows))
    rows = [row + [""] * (width - len(row)) for row in rows]
    if any("" in row for row in rows):
        # An empty cell would pass for a missing value, but may be merged with one above, or be a formula.
        with _opened(path) as workbook:
            sheet = workbook[title]
            for merged in sheet.merged_cells.ranges:
                block = rows[merged.min_row - 1 : merged.max_row]
                for below in block[1:] if merged.min_col == merged.max_col <= width else []:
                    below[merged.min_col - 1] = block[0][merged.min_col - 1]
            for row, values in enumerate(rows):
                for column in (column for column, value in enumerate(values) if not value):
                    formula = _text(sheet.cell(row + 1, column + 1).value)
                    if formula.startswith("=") and '""' not in formula:
                        mend = "Open the file in Excel, and save it."
                        raise fault("this formula has no saved result", row, column, mend)

    grid = Grid(str(path), Rows.of(row[:width] if any(row) else [] for row in rows), fault)
    if len(numeric) > 1:
        grid.notices.append(f"only the sheet {title} was read, and not {', '.join(numeric[1:])}.")
    return grid


def _sheets(path: Path) -> dict[str, list[list[str]]]:
    sheets: dict[str, list[list[str]]] = {}
    cells = 0
    with _opened(path, read_only=True, data_only=True) as workbook:
        for sheet in workbook.worksheets:
            if sheet.sheet_state != "visible":
                continue
            sheet.reset_dimensions()  # some programs record them wrongly
            rows = sheets[sheet.title] = []
            for row in sheet.iter_rows(values_only=True):
                cells += len(row) + 1
                _verify_size(path, cells)
                rows.append([_text(value) for value in row])
    return sheets


@contextmanager
def _opened(path: Path, **options: bool) -> Iterator[Any]:
    import openpyxl

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about styles and extensions
        try:
            with closing(openpyxl.load_workbook(file, **options)) as workbook:
                yield workbook
        except (LacewingError, MemoryError):
            raise
        except Exception as error:  # a damaged file fails in zipfile, the XML parser or openpyxl, each in its own way
            raise LacewingError(f"{path} is not a readable xlsx workbook ({error})", mend="Save it again.") from None


def _verify_size(path: Path, cells: int) -> None:
    if cells > limits.ARRAY_ELEMENTS:
        raise LacewingError(f"{path} has more than the limit of {limits.ARRAY_ELEMENTS:,} cells")


def _text(value: object) -> str:
    text = "" if value is None else str(value).strip()
    # A true number must not look like 1.234, which as text might have its thousands grouped.
    return text + "0" if isinstance(value, float) and text[-4:-3] == "." and "e" not in text else text
