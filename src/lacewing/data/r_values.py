"""The values of the few R functions that data files are written with."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from lacewing.common import limits
from lacewing.common.errors import LacewingError, Source
from lacewing.data.dataset import check_shape
from lacewing.data.r_syntax import Call, Expression
from lacewing.data.text import location_at

Order = Literal["C", "F"]


@dataclass(frozen=True)
class Factor:
    codes: np.ndarray
    levels: list[str]


@dataclass(frozen=True)
class Strings:
    items: list[str | None]


@dataclass(frozen=True)
class Fields:
    """An R list or data frame: its values, with their names and places in the file."""

    names: list[str | None]
    values: list["Value"]
    offsets: list[int]


@dataclass(frozen=True)
class Opaque:
    """A value that is not numbers, and what to call it."""

    description: str


Value = np.ndarray | Factor | Strings | Fields | Opaque | None

_ATTRIBUTES = {".Dim": "dim", ".Label": "levels", ".Names": "names"}
_CONVERSIONS = {"as.numeric", "as.double", "as.integer", "as.vector", "as.logical"}
_ZEROS = {"integer", "numeric", "double", "logical"}


class _Invalid(Exception):
    """A fault in a call, which the evaluator places."""


class Evaluator:
    """`order_of` says how a call of structure() fills its array, which is where R and WinBUGS differ."""

    def __init__(self, source: Source, order_of: Callable[[Call], Order]) -> None:
        self.source = source
        self.order_of = order_of
        self.allowance = limits.ARRAY_ELEMENTS  # for the whole file, as a few characters can ask for gigabytes

    def evaluate(self, expression: Expression) -> Value:
        if not isinstance(expression, Call):
            return Strings([expression.value]) if isinstance(expression.value, str) else expression.value
        arguments = [(name, self.evaluate(argument)) for name, argument in expression.arguments]
        try:
            return self._apply(expression, arguments)
        except (_Invalid, LacewingError) as fault:
            raise LacewingError(str(fault), location_at(self.source, expression.offset)) from None

    def _apply(self, call: Call, arguments: list[tuple[str | None, Value]]) -> Value:
        match call.function:
            case "c":
                return _concatenate([value for _, value in arguments if value is not None])
            case "list" | "data.frame":
                offsets = [argument.offset for _, argument in call.arguments]
                return Fields([name for name, _ in arguments], [value for _, value in arguments], offsets)
            case "structure":
                return self._structure(call, arguments)
            case ":" if len(arguments) == 2:
                return self._range(*(_scalar(value, "each end of a range") for _, value in arguments))
            case "rep":
                return self._repeat(**_bind("rep", arguments, "x", "times", "each"))
            case "matrix":
                return self._matrix(**_bind("matrix", arguments, "data", "nrow", "ncol", "byrow", "dimnames"))
            case "array":
                bound = _bind("array", arguments, "data", "dim", "dimnames")
                return self._filled(bound["data"], _counts(bound["dim"], "dim"), "F")
            case "character":
                return Strings([])
            case function if function in _ZEROS:
                length = _bind(function, arguments, "length")["length"]
                return np.zeros(self._spend(0 if length is None else _count(length, "the length")))
            case function if function in _CONVERSIONS:
                values = _numbers(_bind(function, arguments, "x")["x"], f"the argument of {function}()")
                values = values.ravel("F") if values.ndim else values
                if function == "as.logical":
                    return np.asarray(np.abs(np.sign(values)))
                return np.asarray(np.trunc(values)) if function == "as.integer" else values
        raise _Invalid(f"{call.function}() cannot be used in a data file: compute it in R, and save it with dump()")

    def _spend(self, elements: float) -> int:
        if not elements <= self.allowance:
            raise _Invalid(f"this takes the file past the limit of {limits.ARRAY_ELEMENTS:,} generated elements")
        self.allowance -= int(elements)
        return int(elements)

    def _range(self, first: float, last: float) -> np.ndarray:
        steps = np.arange(self._spend(abs(last - first) + 1 + 1e-10), dtype=np.float64)
        return first + steps if first <= last else first - steps

    def _repeat(self, x: Value, times: Value, each: Value) -> np.ndarray:
        values = _numbers(x, "the first argument of rep()").ravel("F")
        if each is not None:
            self._spend(max(values.size, 1) * _count(each, "each"))
            values = np.repeat(values, _count(each, "each"))
        counts = (1,) if times is None else _counts(times, "times")
        if len(counts) == 1:
            self._spend(max(values.size, 1) * counts[0])
            return np.tile(values, counts[0])
        if len(counts) != values.size:
            raise _Invalid(f"rep() has {values.size} values, but {len(counts)} counts")
        self._spend(sum(counts))
        return np.repeat(values, counts)

    def _matrix(self, data: Value, nrow: Value, ncol: Value, byrow: Value, dimnames: Value) -> np.ndarray:
        size = _numbers(data, "the data of matrix()").size
        columns = 1 if ncol is None else _count(ncol, "ncol")
        rows = math.ceil(size / max(columns, 1)) if nrow is None else _count(nrow, "nrow")
        if ncol is None:
            columns = math.ceil(size / max(rows, 1))
        return self._filled(data, (rows, columns), "C" if byrow is not None and _scalar(byrow, "byrow") else "F")

    def _filled(self, data: Value, shape: tuple[int, ...], order: Order) -> np.ndarray:
        check_shape("the array", shape)
        values = _numbers(data, "the data").ravel("F")
        if values.size == 1:
            values = np.full(self._spend(math.prod(shape)), values[0])
        return _shaped(values, shape, order)

    def _structure(self, call: Call, arguments: list[tuple[str | None, Value]]) -> Value:
        attributes = {_ATTRIBUTES.get(name or "", name or ".Data"): value for name, value in arguments}
        if ".Data" not in attributes or len(attributes) < len(arguments):
            raise _Invalid("structure() takes the values once, and then named attributes such as .Dim = c(2, 3)")
        data, names, levels, kind = (attributes.get(key) for key in (".Data", "names", "levels", "class"))
        if misspelled := [key for key in attributes if key != "dim" and key.lower().lstrip(".") in ("dim", "dims")]:
            raise _Invalid(f"{misspelled[0]} should be spelled .Dim")
        if isinstance(data, Fields) and isinstance(names, Strings) and len(names.items) == len(data.values):
            return Fields(names.items, data.values, data.offsets)
        if not isinstance(data, np.ndarray):
            return Opaque("a list with dimensions") if isinstance(data, Fields) and "dim" in attributes else data
        if isinstance(kind, Strings) and {"Date", "POSIXct"} & set(kind.items):
            return Opaque("dates")
        if isinstance(kind, Strings) and "integer64" in kind.items:
            return Opaque("the bit patterns of integer64")
        if attributes.get("dim") is not None:
            data = _shaped(data.ravel("F"), _counts(attributes["dim"], "the dimensions"), self.order_of(call))
        return Factor(data, [str(level) for level in levels.items]) if isinstance(levels, Strings) else data


def _bind(function: str, arguments: list[tuple[str | None, Value]], *parameters: str) -> dict[str, Any]:
    """Match arguments to parameters as R does: by name, and the rest by position."""
    bound = {name: value for name, value in arguments if name}
    free = [parameter for parameter in parameters if parameter not in bound]
    bound.update(zip(free, (value for name, value in arguments if not name), strict=False))
    if len(bound) < len(arguments) or not bound.keys() <= set(parameters):
        raise _Invalid(f"in a data file, {function}() takes only {', '.join(parameters)}")
    return dict.fromkeys(parameters) | bound


def _concatenate(values: list[Value]) -> Value:
    arrays = [value.ravel("F") for value in values if isinstance(value, np.ndarray)]
    if len(arrays) == len(values):
        return arrays[0] if len(arrays) == 1 else np.concatenate([np.empty(0), *arrays])
    items: list[str | None] = []
    for value in values:
        if isinstance(value, Strings):
            items += value.items
        elif isinstance(value, np.ndarray) and np.isnan(value).all():
            items += [None] * value.size
        else:
            return Opaque("a mixture of numbers and other values")
    return Strings(items)


def _shaped(values: np.ndarray, shape: tuple[int, ...], order: Order) -> np.ndarray:
    check_shape("the array", shape)
    if values.size != math.prod(shape):
        extents = " x ".join(map(str, shape))
        raise _Invalid(f"the dimensions {extents} call for {math.prod(shape)} values, but there are {values.size}")
    return values.reshape(shape, order=order)


def _numbers(value: Value, role: str) -> np.ndarray:
    if not isinstance(value, np.ndarray):
        raise _Invalid(f"{role} must be numeric")
    return value


def _scalar(value: Value, role: str) -> float:
    values = _numbers(value, role)
    if values.size != 1 or not np.isfinite(values).all():
        raise _Invalid(f"{role} must be one finite number")
    return float(values.item())


def _counts(value: Value, role: str) -> tuple[int, ...]:
    values = _numbers(value, role).ravel()
    if not values.size or not ((values >= 0) & (values == np.floor(values))).all():
        raise _Invalid(f"{role} must be whole and not negative")
    if values.max() > limits.ARRAY_ELEMENTS or values.size > limits.MODEL_CHARACTERS:
        raise _Invalid(f"{role} would pass the limit of {limits.ARRAY_ELEMENTS:,} elements")
    return tuple(values.astype(int).tolist())


def _count(value: Value, role: str) -> int:
    return _counts(np.array(_scalar(value, role)), role)[0]
