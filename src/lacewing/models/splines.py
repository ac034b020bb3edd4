"""The terms bs(), ns() and poly(), with the same columns as in R. The fitted values fix their knots and scales."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.models.columns import verify_count, verify_magnitude
from lacewing.models.syntax import Node, constant, listed, split_call, text_of

_USAGE = {
    "bs": "bs(x, df), bs(x, df, degree=2) or bs(x, knots=c(10, 20))",
    "ns": "ns(x, df) or ns(x, knots=c(10, 20))",
    "poly": "poly(x, degree) or poly(x, degree, raw=TRUE)",
}
_OPTIONS = {"bs": ("df", "degree", "knots"), "ns": ("df", "knots"), "poly": ("degree", "raw")}
SPLINES = tuple(_USAGE)
MOST_DEGREES_OF_FREEDOM, HIGHEST_DEGREE, CUBIC = 100, 9, 3
LEAST_PIVOT = 1e-12  # below it, a column of poly() would be rounding error


@dataclass(frozen=True)
class Spline:
    x: Node
    at: Callable[[Floats], Floats]  # a row of the columns for each value


def read_spline(node: Node, x: Floats) -> Spline:
    kind, args, named = split_call(node)
    assert kind is not None
    given = dict(zip(_OPTIONS[kind], args[1:2], strict=False))
    size, raw = _OPTIONS[kind][0], text_of(named["raw"]) if "raw" in named else "FALSE"
    knots = [constant(item) for item in listed(named["knots"])] if "knots" in named else []
    is_sized = (size in given) + (size in named) + ("knots" in named) == 1
    if (
        len(args) > 2
        or not is_sized
        or named.keys() - set(_OPTIONS[kind])
        or None in knots
        or raw not in ("TRUE", "FALSE")
    ):
        raise LacewingError(f"cannot read {text_of(node)}", mend=f"Write {_USAGE[kind]}.")
    given |= named
    degree = whole_option(given["degree"], f"the degree of {kind}", 1, HIGHEST_DEGREE) if "degree" in given else CUBIC
    if kind == "poly":
        _require_values(node, x, degree)
        return Spline(args[0], partial(_powers, node, degree) if raw == "TRUE" else _orthogonal(node, x, degree))

    without_knots = degree if kind == "bs" else 1
    if not knots:
        df = whole_option(given["df"], f"the df of {kind}", without_knots, MOST_DEGREES_OF_FREEDOM)
        knots = list(np.quantile(x, np.linspace(0, 1, df - without_knots + 2)[1:-1]))
    _require_values(node, x, len(knots) + without_knots)
    inner = np.sort(np.array(knots, float))
    if (np.diff([x.min(), *inner, x.max()]) <= 0).any():
        mend = "Lower df, or give knots that differ and lie inside the range."
        raise LacewingError(f"some knots of {text_of(node)} coincide, or are not inside its values", mend=mend)
    from scipy.interpolate import BSpline

    sequence = np.concatenate([[x.min()] * (degree + 1), inner, [x.max()] * (degree + 1)])
    columns = np.eye(len(sequence) - degree - 1)[:, 1:]
    if kind == "bs":
        return Spline(args[0], BSpline(sequence, columns, degree))
    curvature = BSpline(sequence, columns, degree)([x.min(), x.max()], 2)
    straight = np.linalg.qr(curvature.T, "complete").Q[:, 2:]
    return Spline(args[0], partial(_continued, BSpline(sequence, columns @ straight, degree), x.min(), x.max()))


def whole_option(node: Node, name: str, least: int, most: int) -> int:
    value: Any = constant(node)
    value = text_of(node) if value is None else int(value) if value.is_integer() else value
    verify_count(name, value, least, most)
    return value


def _require_values(node: Node, x: Floats, columns: int) -> None:
    if (distinct := len(np.unique(x))) <= columns:
        cause = f"{text_of(node)} has {columns} columns, and needs more distinct values than its {distinct}"
        raise LacewingError(cause, mend="Ask for fewer columns.")


def _continued(spline: Any, low: float, high: float, x: Floats) -> Floats:
    """As a line, past either end."""
    inside = np.clip(x, low, high)
    return spline(inside) + (x - inside)[:, None] * spline(inside, 1)


def _powers(node: Node, degree: int, x: Floats) -> Floats:
    with np.errstate(over="ignore"):
        powers = np.vander(x, degree + 1, increasing=True)[:, 1:]
    verify_magnitude(text_of(node), powers[:, -1])
    return powers


def _orthogonal(node: Node, x: Floats, degree: int) -> Callable[[Floats], Floats]:
    centre, spread = x.mean(), np.ptp(x) / 2  # an sd would square the values, which may underflow
    triangle = np.asarray(np.linalg.qr(np.vander((x - centre) / spread, degree + 1, increasing=True), "r"))
    if not np.abs(np.diag(triangle)).min() > LEAST_PIVOT * np.sqrt(len(x)):
        cause = f"the columns of {text_of(node)} cannot be told apart, as some of its values all but coincide"
        raise LacewingError(cause, mend="Ask for fewer columns, or transform the values.")
    weights = np.linalg.inv(triangle * np.sign(np.diag(triangle))[:, None])[:, 1:]
    return lambda new: np.vander((new - centre) / spread, degree + 1, increasing=True) @ weights
