"""R's own files, RData and RDS, through rdata."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lacewing.common.errors import LacewingError
from lacewing.data.dataset import Collector, Dataset, check_shape
from lacewing.data.objects import add_values, is_pandas

_DATA = ("NILVALUE", "LGL", "INT", "REAL", "CPLX", "STR", "VEC")
_NOT_DATA = {"CLO": "a function", "BUILTIN": "a function", "SPECIAL": "a function", "LANG": "a formula or call"}
_NEEDED = ("names", "class", "dim", "levels", "row.names")


class _Columns(dict[str, Any]):
    """A data frame."""


def read_r_binary(path: Path) -> Dataset:
    """Data frames and named lists give their entries, as if attached.

    A workspace holds much that a model never uses, so what is wrong with one object refuses only its name.
    """
    collector = Collector(str(path))
    for whole, stored in _objects(path).items():
        for name, entry in _entries(stored) or [(whole, stored)]:
            try:
                if (kind := entry.object.info.type.name) not in _DATA:
                    raise LacewingError(f"{name} in {path} is {_NOT_DATA.get(kind, 'an R object')}, not numbers")
                if (value := _convert(entry, f"{name} in {path}", frames=False)) is not None:
                    add_values(collector, [(name, _unboxed(value))])
            except LacewingError as error:
                collector.refuse(name, error)
    return collector.dataset


def read_r_frame(path: Path) -> Any:
    """The data frame that is the file's only data, or None."""
    objects = [stored for stored in _objects(path).values() if stored.object.info.type.name in _DATA]
    value = _convert(objects[0], str(path), frames=True) if len(objects) == 1 else None
    if value is None or not is_pandas(value, "DataFrame"):
        return None
    return value.reset_index(drop=True).rename(columns=str)


def _entries(stored: Any) -> list[tuple[str, Any]]:
    """Those of a named list or a data frame, unconverted, so that one that cannot be read spares the others."""
    node = stored.object
    with _guarded("a list"):
        names = dict(_attributes(node)).get("names") if node.info.type.name == "VEC" else None
        if names is None:
            return []
        labels = _convert(replace(stored, object=names), "the names of a list", frames=False)
        return [(str(label), replace(stored, object=item)) for label, item in zip(labels, node.value, strict=True)]


def _objects(path: Path) -> dict[str, Any]:
    """The unconverted objects by name. The one object of an RDS file takes the file's name."""
    try:
        from rdata import parser
    except ImportError:
        raise LacewingError(f"reading {path} needs rdata", mend="pip install 'lacewing[r]'") from None

    content = path.read_bytes()
    expanders = dict(parser.DEFAULT_ALTREP_MAP)
    for kind in (b"compact_intseq", b"compact_realseq"):
        expanders[kind] = _within_limit(expanders[kind], path)
    with _guarded(str(path)):
        parsed = parser.parse_data(content, altrep_constructor_dict=expanders)
        node = parsed.object
        if node.info.type != parser.RObjectType.LIST:
            return {path.stem: parsed}
        objects = {}
        while node.info.type == parser.RObjectType.LIST and node.tag:  # a workspace is a linked list
            objects[_tag(node)] = parser.RData(parsed.versions, parsed.extra, node.value[0])
            node = node.value[1]
        return objects


def _within_limit(expand: Callable[[Any], Any], path: Path) -> Callable[[Any], Any]:
    """R stores 1:1e12 in a few bytes."""

    def checked(state: Any) -> Any:
        check_shape(f"a sequence in {path}", [int(state.value[0])])
        return expand(state)

    return checked


def _convert(stored: Any, description: str, frames: bool) -> Any:
    """Without `frames`, a data frame stays a dict, which unlike pandas can hold a matrix as a column."""
    import pandas as pd
    from rdata import conversion

    classes: dict[Any, Any] = {
        **{name: conversion.DEFAULT_CLASS_MAP[name] for name in ("factor", "ordered", *["data.frame"] * frames)},
        **({} if frames else {"data.frame": lambda columns, _: _Columns(columns)}),
        "Date": lambda days, _: pd.to_datetime(_floats(days), unit="D").array,
        "POSIXct": lambda seconds, _: pd.to_datetime(_floats(seconds), unit="s").array,
        "integer64": lambda doubles, _: _from_integer64(doubles, frames),
    }
    with _guarded(description):
        _keep_data(stored.object)
        _decode_text(stored)
        return conversion.convert(stored, classes)


def _keep_data(node: Any) -> None:
    """Blank the attributes that models have no use for. rdata fails on some, such as the dimnames of a table()."""
    if node.info.type.name == "VEC":
        for item in node.value:
            _keep_data(item)
    for name, value in _attributes(node):
        if name not in _NEEDED:
            value.info.type, value.info.object, value.attributes = type(value.info.type).NILVALUE, False, None


def _decode_text(stored: Any) -> None:
    """rdata is slow over each string, and drops a matrix's shape.

    So it decodes only the distinct strings, and is then handed the whole array as if it were numbers.
    """
    from rdata import conversion

    node = stored.object
    if node.info.type.name == "VEC":
        for item in node.value:
            _decode_text(replace(stored, object=item))
    elif node.info.type.name == "STR" and node.value:
        keys = [(item.value, item.info.gp) for item in node.value]  # the second holds the encoding
        distinct = dict(zip(keys, node.value, strict=True))
        few = replace(node, info=replace(node.info, object=False), value=list(distinct.values()), attributes=None)
        texts, codes = conversion.convert(replace(stored, object=few)), {key: k for k, key in enumerate(distinct)}
        node.info.type, node.value = type(node.info.type).REAL, texts[[codes[key] for key in keys]]


def _attributes(node: Any) -> Iterator[tuple[str, Any]]:
    link = node.attributes
    while link is not None and link.tag is not None:
        yield _tag(link), link.value[0]
        link = link.value[1]


def _tag(link: Any) -> str:
    symbol = link.tag.referenced_object or link.tag
    return symbol.value.value.decode("utf-8", errors="backslashreplace")


def _floats(values: Any) -> np.ndarray:
    return np.ma.filled(values.astype(float), np.nan)


def _from_integer64(doubles: Any, frames: bool) -> Any:
    """bit64, and so data.table, keeps large integers in the bits of doubles."""
    import pandas as pd

    integers = np.asarray(doubles, dtype=np.float64).view(np.int64)
    is_missing = integers == np.iinfo(np.int64).min
    return pd.arrays.IntegerArray(integers, is_missing) if frames else np.ma.masked_array(integers, is_missing)


def _unboxed(value: Any) -> Any:
    """R's scalars are vectors of one. A data frame within a list is a matrix, as rjags takes it."""
    if isinstance(value, _Columns) and all(isinstance(column, np.ndarray) for column in value.values()):
        return np.ma.column_stack(list(value.values())) if value else value
    return value.reshape(()) if isinstance(value, np.ndarray) and value.shape == (1,) else value


@contextmanager
def _guarded(description: str) -> Iterator[None]:
    with warnings.catch_warnings(action="ignore"):  # about classes that are read as their plain values
        try:
            yield
        except (LacewingError, MemoryError):
            raise
        except Exception as error:  # rdata has no error type of its own
            raise LacewingError(
                f"{description} cannot be read as R data ({str(error) or type(error).__name__})",
                mend="It may be damaged, or hold raw bytes or a function of base R or made by another function.\n"
                "Save just the numbers and data frames again in R, with saveRDS() or save().",
            ) from None
