"""Containers made from a few numbers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from lacewing.compiler.algebra import apply, convert, quotient
from lacewing.compiler.arrays import Shape, View
from lacewing.compiler.intrinsics import equal, maximum, select
from lacewing.compiler.ir import Scalar
from lacewing.languages.stan.runtime.context import Site
from lacewing.languages.stan.runtime.indexing import check_index
from lacewing.languages.stan.runtime.values import (
    Cheap,
    Value,
    at_least_zero,
    element_of,
    element_type,
    map_leaves,
    shape_of,
    stored,
)


def _shape(site: Site, *sizes: Scalar, inner: Shape = ()) -> Shape:
    for size in sizes:
        site.require_size(size)
    replace(site, name=f"The result of {site.name}").require_within_limit((*sizes, *inner))
    return tuple(map(at_least_zero, sizes))


def _made(site: Site, sizes: Shape, function: Callable[..., Scalar]) -> View:
    assert site.result is not None
    type = element_type(site.result)
    return Cheap(_shape(site, *sizes), lambda *index: convert(function(*index), type))


def _repeat(site: Site, value: Value, *sizes: Scalar) -> Value:
    def repeated(leaf: Value) -> View:
        shape = _shape(site, *sizes, inner=shape_of(leaf))
        return Cheap((*shape, *shape_of(leaf)), lambda *index: element_of(leaf, index[len(shape) :]))

    return map_leaves(repeated, stored(value))


def _rep_matrix(site: Site, value: Value, *sizes: Scalar) -> View:
    rows = _repeat(site, value, *sizes)
    return Cheap(rows.shape[::-1], lambda i, j: rows.element([j, i])) if site.types[0].base == "vector" else rows


def _filled(value: int, site: Site, size: Scalar) -> View:
    return _made(site, (size,), lambda _: value)


def _one_hot(site: Site, size: Scalar, position: Scalar) -> View:
    check_index(site, position, size)
    return _made(site, (size,), lambda k: equal(k + 1, position))


def _linspaced(site: Site, size: Scalar, low: Scalar, high: Scalar) -> View:
    step = apply("div", high - low, size - 1)
    return _made(site, (size,), lambda k: select(equal(k, size - 1), high, low + k * step))


def _linspaced_ints(site: Site, size: Scalar, low: Scalar, high: Scalar) -> View:
    """As Eigen does it: equal steps that may stop short of the top or, if there are too few values, repeats."""
    count = high - low + 1
    step, repeats = quotient(high - low, maximum(size - 1, 1)), quotient(size + count - 1, count)
    return _made(
        site,
        (size,),
        lambda k: select(equal(size, 1), high, low + select(count < size, quotient(k, repeats), k * step)),
    )


_KINDS = ("array", "int_array", "vector", "row_vector")

FUNCTIONS: dict[str, Callable[..., Value]] = {
    **dict.fromkeys(("rep_array", "rep_vector", "rep_row_vector"), _repeat),
    "rep_matrix": _rep_matrix,
    "identity_matrix": lambda site, size: _made(site, (size, size), equal),
    "uniform_simplex": lambda site, size: _made(site, (size,), lambda _: apply("div", 1.0, size)),
    **{f"ones_{kind}": partial(_filled, 1) for kind in _KINDS},
    **{f"zeros_{kind}": partial(_filled, 0) for kind in _KINDS},
    **{f"one_hot_{kind}": _one_hot for kind in _KINDS},
    **{f"linspaced_{kind}": _linspaced_ints if kind == "int_array" else _linspaced for kind in _KINDS},
}
