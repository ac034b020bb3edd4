"""Excel workbooks, through openpyxl."""

import warnings
from contextlib import closing
from pathlib import Path

from lacewing import limits
from lacewing.data.grid import Grid, reach
from lacewing.data.numerals import is_numeral
from lacewing.errors import LacewingError


def read_workbook(path: Path) -> Grid:
    """The first visible sheet that holds numbers."""
    try:
        from openpyxl.utils import get_column_letter
    except ImportError:
        raise LacewingError(f"reading {path} needs openpyxl", mend="pip install 'lacewing[excel]'") from None

    sheets = _sheets(path, computed=True)
    numeric = [title for title, rows in sheets.items() if any(is_numeral(cell) for row in rows for cell in row)]
    if not sheets:
        raise LacewingError(f"{path} holds no data")
    title = (numeric or list(sheets))[0]
    rows = sheets[title]

    def fault(cause: str, row: int, column: int, mend: str | None) -> LacewingError:
        return LacewingError(
            f"{path}, sheet {title}, cell {get_column_letter(column + 1)}{row + 1}: {cause}", mend=mend
        )

    # A formula that no spreadsheet has computed reads as an empty cell, which would pass for a missing value.
    written = _sheets(path, computed=False)[title] if any("" in row for row in rows) else []
    for row, (formulas, values) in enumerate(zip(written, rows, strict=False)):
        for column, formula in enumerate(formulas):
            if formula.startswith("=") and '""' not in formula and not any(values[column : column + 1]):
                raise fault("this formula has no saved result", row, column, "Open the file in Excel, and save it.")

    width = max(map(reach, rows), default=0)
    _verify_size(path, width * len(rows))
    grid = Grid(str(path), [(row + [""] * width)[:width] if any(row) else [] for row in rows], fault)
    if len(numeric) > 1:
        grid.notices.append(f"only the sheet {title} was read, and not {', '.join(numeric[1:])}.")
    return grid


def _sheets(path: Path, computed: bool) -> dict[str, list[list[str]]]:
    import openpyxl

    sheets: dict[str, list[list[str]]] = {}
    cells = 0
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about styles and extensions
        try:
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=computed)) as workbook:
                for sheet in workbook.worksheets:
                    if sheet.sheet_state != "visible":
                        continue
                    sheet.reset_dimensions()  # some programs record them wrongly
                    rows = sheets[sheet.title] = []
                    for row in sheet.iter_rows(values_only=True):
                        cells += len(row) + 1
                        _verify_size(path, cells)
                        rows.append([_text(value) for value in row])
        except (LacewingError, MemoryError):
            raise
        except Exception as error:  # a damaged file fails in zipfile, the XML parser or openpyxl, each in its own way
            raise LacewingError(f"{path} is not a readable xlsx workbook ({error})", mend="Save it again.") from None
    return sheets


def _verify_size(path: Path, cells: int) -> None:
    if cells > limits.ARRAY_ELEMENTS:
        raise LacewingError(f"{path} has more than the limit of {limits.ARRAY_ELEMENTS:,} cells")


def _text(value: object) -> str:
    text = "" if value is None else str(value).strip()
    # A true number must not look like 1.234, which as text might have its thousands grouped.
    return text + "0" if isinstance(value, float) and text[-4:-3] == "." and "e" not in text else text
