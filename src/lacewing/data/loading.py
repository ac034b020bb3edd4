"""Choosing the reader for each kind of data."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lacewing.common.errors import LacewingError, Source, suggestion
from lacewing.data.columns import Table
from lacewing.data.dataset import Collector, Dataset
from lacewing.data.delimited import read_delimited
from lacewing.data.excel import read_workbook
from lacewing.data.json_text import read_json, read_json_frame
from lacewing.data.objects import add_values, is_pandas
from lacewing.data.r_binary import read_r_binary, read_r_frame
from lacewing.data.r_text import read_r_text
from lacewing.data.text import read_source

if TYPE_CHECKING:
    import pandas as pd

IN_MEMORY = "the data"
_GENERATOR_STATE = (".RNG.name", ".RNG.seed", ".RNG.state", ".Random.seed")
_WORKBOOKS = (".xlsx", ".xlsm")
_R_BINARIES = (".rds", ".rdata", ".rda")
_FOREIGN = re.compile(r"\.(xls|ods|odc|sav|dta|sas7bdat|mat|np[yz]|parquet|pkl|zip|gz)")
_JSON_OPENING = re.compile(r"\s*+[{\[]")
_R_OPENING = re.compile(
    r"""(?:\s++|\#[^\n]*+)*+
    (?: (?:list|structure)\s*+\(
      | (?:[\w.]++|"[^"\n]*+"|'[^'\n]*+'|`[^`\n]*+`) \s*+ (?:<-|=(?![;,|\t]\n))  # not the sep=; of Excel
      | [\w.]++[ \t]*+\[\ *+[,\]] )""",
    re.VERBOSE,
)


def load_data(data: Any) -> Dataset:
    """Read data or initial values: a mapping, a data frame, a file name, or a list of these, merged."""
    if isinstance(data, Dataset):
        return data
    parts = data if isinstance(data, list | tuple) else [data]
    collector = Collector(IN_MEMORY)
    for position, part in enumerate(parts, 1):
        collector.merge(_load(part, IN_MEMORY if len(parts) == 1 else f"item {position} of {IN_MEMORY}"))
    for name in _GENERATOR_STATE:
        collector.forget(name)
    return collector.dataset


def read_table(path: str | os.PathLike[str], used: Collection[str] | None = None) -> "pd.DataFrame":
    """Read a CSV, TSV, xlsx, JSON, RDS or RData table, keeping text as text.

    A stray word in a column of numbers is an error, unless `used` is given and does not name that column.
    """
    frame = table_in(Path(path), used, also_json=True)
    if frame is None:
        raise LacewingError(
            f"{path} is not a single table", mend="Give CSV, TSV, xlsx, JSON records or one R data frame."
        )
    return frame


def table_in(path: Path, used: Collection[str] | None, also_json: bool = False) -> "pd.DataFrame | None":
    """The file as a data frame, or None if it holds anything but one table."""
    with _reading(path):
        kind, source = _identify(path)
        if kind == "r binary":
            return read_r_frame(path)
        if kind == "json" and source and also_json:
            return read_json_frame(source)
        return _table(path, source).frame(used) if kind == "table" else None


def _load(data: Any, origin: str) -> Dataset:
    if isinstance(data, Dataset):
        return data
    if isinstance(data, str | os.PathLike):
        dataset = _load_file(Path(data))
        dataset.files.append(os.path.realpath(data))
        return dataset
    collector = Collector(origin)
    if isinstance(data, Mapping) or is_pandas(data, "DataFrame"):
        add_values(collector, data.items())
    elif data is not None:
        raise LacewingError(
            f"{origin} is of type {type(data).__name__}, which gives no names",
            mend='Give a mapping such as {"y": y}, a data frame, a file name, or a list of these.',
        )
    return collector.dataset


def _load_file(path: Path) -> Dataset:
    with _reading(path):
        kind, source = _identify(path)
        if kind == "table":
            return _table(path, source).dataset()
        if source is None:
            return read_r_binary(path)
        return read_json(source) if kind == "json" else read_r_text(source)


def _table(path: Path, source: Source | None) -> Table:
    return Table(read_delimited(source) if source else read_workbook(path))


def _identify(path: Path) -> tuple[str, Source | None]:
    """The format, and the text of a text file. Extensions such as .txt and .dat say nothing, so the text decides."""
    suffix = path.suffix.lower()
    if _FOREIGN.fullmatch(suffix):
        raise LacewingError(f"{path}: {suffix} files cannot be read", mend="Save the data as CSV, xlsx, JSON or text.")
    if suffix in _WORKBOOKS:
        return "table", None
    if suffix in _R_BINARIES:
        return "r binary", None
    source = read_source(path)
    if suffix in (".csv", ".tsv"):
        return "table", source
    if suffix == ".json" or _JSON_OPENING.match(source.text):
        return "json", source
    return "r text" if suffix == ".r" or _R_OPENING.match(source.text) else "table", source


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        neighbours = (str(neighbour) for neighbour in path.parent.glob("*"))
        raise LacewingError(f"there is no file {path}", mend=suggestion(str(path), neighbours)) from None
    except OSError as error:
        raise LacewingError(f"{path} cannot be read: {error.strerror}") from None
