"""JSON data, as Stan defines it, with null for a missing value."""

import json
from typing import Any

from lacewing import limits
from lacewing.data.dataset import Collector, Dataset
from lacewing.data.objects import add_values
from lacewing.data.text import location_at, quoted
from lacewing.errors import LacewingError, Location, Source


def read_json(source: Source) -> Dataset:
    def locate(name: str) -> Location | None:
        offset = source.text.find(json.dumps(name, ensure_ascii=False))
        return location_at(source, offset) if offset >= 0 else None

    def without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for key, value in pairs:
            if entries.setdefault(key, value) is not value and entries[key] != value:
                raise LacewingError(f"{quoted(key)} is given twice, with different values", locate(key))
        return entries

    try:
        document = json.loads(source.text, parse_int=float, object_pairs_hook=without_conflicts)
    except json.JSONDecodeError as error:
        raise LacewingError(
            f"this is not valid JSON: {error.msg.removesuffix(' at')}",
            location_at(source, error.pos),
            "JSON has names in double quotes, null for a missing value, no comments and no comma before ] or }.",
        ) from None
    except RecursionError:
        raise LacewingError(f"brackets are nested more than {limits.NESTING} deep", Location(source, 1)) from None

    if isinstance(document, list) and document and all(isinstance(record, dict) for record in document):
        document = _columns(document, source)
    if not isinstance(document, dict):
        raise LacewingError("the JSON has no names", Location(source, 1), 'Write an object, such as {"y": [1, 2]}.')
    collector = Collector(source.name)
    add_values(collector, document.items(), locate)
    return collector.dataset


def _columns(records: list[dict[str, Any]], source: Source) -> dict[str, list[Any]]:
    """A data frame as jsonlite writes it: an object a row, without the fields that are missing."""
    names = dict.fromkeys(name for record in records for name in record)
    if len(names) * len(records) > limits.ARRAY_ELEMENTS:
        raise LacewingError(f"the table has more than {limits.ARRAY_ELEMENTS:,} cells", Location(source, 1))
    return {name: [record.get(name) for record in records] for name in names}
