"""Python values as arrays: numbers, nested lists, NumPy and pandas objects, and Stan's tuples."""

import sys
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from lacewing.common import limits
from lacewing.common.errors import LacewingError, Location, element_label
from lacewing.data.dataset import Collector, check_shape
from lacewing.data.numerals import plain_number
from lacewing.data.text import quoted

_PLAIN_TYPES = {float, int, bool, type(None)}
_SEQUENCES = (list, tuple, range)


class _NotNumeric(Exception):
    """A value that is a fault only if the model uses it."""


def is_pandas(value: object, class_name: str) -> bool:
    """Whoever holds a pandas object has imported pandas, so there is no need to pay for it here."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, getattr(pandas, class_name))


def is_categorical(value: object) -> bool:
    return is_pandas(getattr(value, "dtype", None), "CategoricalDtype")


def add_values(
    collector: Collector,
    items: Iterable[tuple[Any, Any]],
    locate: Callable[[str], Location | None] = lambda name: None,
) -> None:
    """Add the entries of a mapping or the columns of a frame."""
    for key, value in items:
        name = str(key)
        try:
            _add(collector, name, value, depth=0)
        except _NotNumeric as fault:
            mend = "A model takes numbers. Write NA or null for a missing value, and number categories from 1."
            collector.refuse(name, _placed(str(fault), collector.origin, locate(name), mend))
        except LacewingError as error:
            raise _placed(error.cause, collector.origin, locate(name), error.mend) from None


def _placed(cause: str, origin: str, location: Location | None, mend: str | None) -> LacewingError:
    return LacewingError(cause if location or origin in cause else f"in {origin}, {cause}", location, mend)


def _add(collector: Collector, name: str, value: Any, depth: int) -> None:
    if depth > limits.NESTING:
        raise LacewingError(f"{name.partition('.')[0]} is nested more than {limits.NESTING} deep")
    if is_categorical(value):
        factor = sys.modules["pandas"].Categorical(value)
        collector.add_factor(name, np.where(factor.codes < 0, np.nan, factor.codes + 1.0), list(factor.categories))
        return
    if is_pandas(value, "Series") and value.dtype.kind in "iu" and value.hasnans:
        value = value.astype(object)  # NumPy would round long ids
    if hasattr(value, "__array__"):
        value = np.asanyarray(value)
        check_shape(name, value.shape)
        if value.dtype.kind in "biuf":
            collector.add(name, np.ma.filled(value.astype(float), np.nan) if _is_masked(value) else value)
            collector.refuse_merged_ids(name, () if value.dtype.kind == "f" else value.flat)
            return
        if value.dtype.kind not in "OUT":
            raise _NotNumeric(f"{name} holds values of type {value.dtype}, not real numbers")
    leaves, shape, padded = _flatten(name, value)
    if padded:
        collector.notice(f"the rows of {name} differ in length. The short ones are filled out with missing values.")
    if leaves and isinstance(leaves[0], Mapping):
        for slot, values in enumerate(_tuple_slots(name, leaves), 1):
            nested = np.fromiter(values, dtype=object, count=len(values)).reshape(shape).tolist()
            _add(collector, f"{name}.{slot}", nested, depth + 1)
    else:
        collector.add(name, _numbers(name, leaves, shape))
        collector.refuse_merged_ids(name, leaves)


def _is_masked(array: np.ndarray) -> bool:
    return hasattr(array, "mask")


def _flatten(name: str, value: Any) -> tuple[list[Any], tuple[int, ...], bool]:
    """The leaves in row order, the shape, and whether short rows were padded. Works a level at a time."""
    _verify_depth(name, value)
    level = [value]
    shape: tuple[int, ...] = ()
    padded = False
    while not set(map(type, level)) <= _PLAIN_TYPES:
        level = [_as_python(name, item) for item in level]
        lengths = {_length(item) for item in level if isinstance(item, _SEQUENCES)}
        if not lengths:
            break
        for position, item in enumerate(level):
            if item is not None and not isinstance(item, _SEQUENCES):
                raise LacewingError(
                    f"{_label(name, position, shape)} is a single value, but others beside it are lists",
                    mend="Nest every value to the same depth.",
                )
        width = max(lengths)
        shape += (width,)
        check_shape(name, shape)
        if len(lengths) > 1 or None in level:
            padded = True
            level = [[*(row or ()), *[None] * (width - len(row or ()))] for row in level]
        level = list(chain.from_iterable(level))
    return level, shape, padded


def _verify_depth(name: str, value: Any) -> None:
    """Catch a list that contains itself before its levels multiply."""
    depth = 0
    while isinstance(value, list | tuple) and value and depth <= limits.DIMENSIONS:
        value, depth = value[0], depth + 1
    check_shape(name, [1] * depth)


def _length(items: list | tuple | range) -> int:
    return len(items[: limits.ARRAY_ELEMENTS + 1] if isinstance(items, range) else items)


def _as_python(name: str, item: Any) -> Any:
    if not hasattr(item, "__array__"):
        return item
    array = np.asanyarray(item)
    check_shape(name, array.shape)
    if array.dtype.kind in "mM":  # tolist would turn these into counts of nanoseconds
        raise _NotNumeric(f"{name} holds dates or times, not numbers")
    return array.tolist()


def _tuple_slots(name: str, tuples: list[Any]) -> list[list[Any]]:
    keys = [str(slot) for slot in range(1, len(tuples[0]) + 1)]
    rows = [{str(key): value for key, value in item.items()} if isinstance(item, Mapping) else {} for item in tuples]
    if not keys or any(row.keys() != set(keys) for row in rows):
        raise _NotNumeric(f'{name} holds named fields, but is not a Stan tuple with the keys "1", "2", ...')
    return [[row[key] for row in rows] for key in keys]


def _numbers(name: str, leaves: list[Any], shape: tuple[int, ...]) -> np.ndarray:
    try:
        if not set(map(type, leaves)) <= _PLAIN_TYPES:
            numbers = [_number(leaf) for leaf in leaves]
            if None in numbers:
                position = numbers.index(None)
                leaf = leaves[position]
                found = f"the text {quoted(leaf)}" if isinstance(leaf, str) else f"of type {type(leaf).__name__}"
                raise _NotNumeric(f"{_label(name, position, shape)} is {found}, not a number")
            leaves = numbers
        return np.array(leaves, dtype=np.float64).reshape(shape)
    except OverflowError:
        raise LacewingError(f"{name} holds a number too large for floating point") from None


def _number(leaf: Any) -> float | None:
    if isinstance(leaf, str):
        return plain_number(leaf)
    if isinstance(leaf, Real | Decimal):
        return float(leaf)
    return np.nan if leaf is None or leaf is getattr(sys.modules.get("pandas"), "NA", None) else None


def _label(name: str, position: int, shape: tuple[int, ...]) -> str:
    return element_label(name, [int(i) for i in np.unravel_index(position, shape)])
