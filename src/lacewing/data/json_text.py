"""JSON data, as Stan defines it, with null for a missing value."""

import json
import re
from functools import partial
from typing import Any

from lacewing.common import limits
from lacewing.common.errors import LacewingError, Location, Source
from lacewing.data.dataset import Collector, Dataset
from lacewing.data.numerals import EXACT_BELOW
from lacewing.data.objects import add_values
from lacewing.data.text import location_at, quoted

_NEXT_RECORD = re.compile(r"\}[ \t]*+\n(?=\s*+\{)")


def read_json(source: Source) -> Dataset:
    collector = Collector(source.name)
    add_values(collector, _parse(source).items(), partial(_locate, source))
    return collector.dataset


def read_json_frame(source: Source) -> Any:
    """The data frame of a document whose entries are columns of one length, or None."""
    import pandas as pd

    document = _parse(source)
    if len({len(value) if isinstance(value, list) else None for value in document.values()} - {None}) != 1:
        return None
    columns = {name: value for name, value in document.items() if isinstance(value, list)}
    return pd.DataFrame({name: _as_series(cells) for name, cells in columns.items()})


def _as_series(cells: list[Any]) -> Any:
    import pandas as pd

    cells = [json.dumps(cell) if isinstance(cell, list | dict) else cell for cell in cells]
    is_long = any(isinstance(cell, int) and abs(cell) >= EXACT_BELOW for cell in cells)
    return pd.Series(cells, dtype=object if is_long else None)


def _locate(source: Source, name: str) -> Location | None:
    offset = source.text.find(json.dumps(name, ensure_ascii=False))
    return location_at(source, offset) if offset >= 0 else None


def _parse(source: Source) -> dict[str, Any]:
    def without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for key, value in pairs:
            if entries.setdefault(key, value) is not value and entries[key] != value:
                raise LacewingError(f"{quoted(key)} is given twice, with different values", _locate(source, key))
        return entries

    try:
        decode = partial(json.loads, object_pairs_hook=without_conflicts)
        lines = [line for line in source.text.split("\n") if line.strip()] if _NEXT_RECORD.search(source.text) else []
        is_record_a_line = lines and all(line.lstrip().startswith("{") for line in lines)
        document = decode(f"[{','.join(lines)}]" if is_record_a_line else source.text)
    except json.JSONDecodeError as error:
        raise LacewingError(
            f"this is not valid JSON: {error.msg.removesuffix(' at')}",
            location_at(source, min(error.pos, len(source.text))),
            "JSON has names in double quotes, null for a missing value, no comments and no comma before ] or }.",
        ) from None
    except ValueError:
        raise LacewingError("a number has too many digits", Location(source, 1)) from None
    except RecursionError:
        raise LacewingError(f"brackets are nested more than {limits.NESTING} deep", Location(source, 1)) from None

    if isinstance(document, list) and document and all(isinstance(record, dict) for record in document):
        document = _columns(document, source)
    if not isinstance(document, dict):
        raise LacewingError("the JSON has no names", Location(source, 1), 'Write an object, such as {"y": [1, 2]}.')
    return _without_row_numbers(document)


def _without_row_numbers(document: dict[str, Any]) -> dict[str, Any]:
    """By default pandas writes a column as {"0": 1.5, "1": 2}. The keys of a Stan tuple run from "1"."""
    rows = next(iter(document.values()), None)
    is_frame = (
        isinstance(rows, dict)
        and all(isinstance(column, dict) and list(column) == list(rows) for column in document.values())
        and all(map(str.isdecimal, rows))
        and rows.keys() != {str(slot + 1) for slot in range(len(rows))}
    )
    return {name: list(column.values()) for name, column in document.items()} if is_frame else document


def _columns(records: list[dict[str, Any]], source: Source) -> dict[str, list[Any]]:
    """A data frame as jsonlite writes it: an object a row, without the fields that are missing."""
    names = dict.fromkeys(name for record in records for name in record)
    if len(names) * len(records) > limits.ARRAY_ELEMENTS:
        raise LacewingError(f"the table has more than {limits.ARRAY_ELEMENTS:,} cells", Location(source, 1))
    return {name: [record.get(name) for record in records] for name in names}
