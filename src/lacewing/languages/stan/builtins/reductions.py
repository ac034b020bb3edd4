"""Functions that reduce containers to numbers, and those that order them."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from lacewing.compiler.algebra import apply, convert
from lacewing.compiler.arrays import Array, Computed, View
from lacewing.compiler.intrinsics import floor, log, maximum, minimum, select, sqrt
from lacewing.compiler.ir import Node, Scalar
from lacewing.languages.stan.builtins import scalar
from lacewing.languages.stan.builtins.operators import elementwise
from lacewing.languages.stan.builtins.reshaping import as_matrix, flattened
from lacewing.languages.stan.runtime.context import Site
from lacewing.languages.stan.runtime.indexing import check_index
from lacewing.languages.stan.runtime.values import (
    Local,
    Value,
    converted,
    element_type,
    from_numpy,
    is_tiny,
    item,
    known_array,
    leaves,
    rearranged,
    shape_of,
    stored,
    total,
    transposed,
)
from lacewing.library import special, vectors


def _require_elements(site: Site, x: View) -> None:
    site.require(x.size > 0, lambda: f"{site.name} needs at least one element.")


def _sum(site: Site, x: View) -> Scalar:
    return total(x.shape, lambda *index: x.element(index), element_type(site.types[0]))


def _mean(site: Site, x: View) -> Scalar:
    _require_elements(site, x)
    return apply("div", _sum(site, x), x.size)


def _reduced(site: Site, x: View, kernel: Callable[[View], Scalar], in_numpy: Callable[[np.ndarray], Scalar]) -> Scalar:
    """Data is reduced at once, since sizes and bounds often need it."""
    assert site.result is not None
    known = None if is_tiny(x.shape, 1) else known_array(x)
    return convert(
        kernel(flattened(x)) if known is None else from_numpy(np.asarray(in_numpy(known))), element_type(site.result)
    )


def _extreme(largest: bool, site: Site, x: Value, other: Scalar | None = None) -> Scalar:
    if other is not None:
        return (maximum if largest else minimum)(x, other)
    if site.types[0].base == "int":
        _require_elements(site, x)
    return _reduced(site, x, *((vectors.largest, np.max) if largest else (vectors.smallest, np.min)))


def _variance(site: Site, x: View) -> Scalar:
    _require_elements(site, x)
    return _reduced(site, x, vectors.variance, partial(np.var, ddof=1))


def log_sum_exp(x: View) -> Scalar:
    if x.shape == (2,):
        return special.log_add_exp(x.element([0]), x.element([1]))
    return vectors.log_sum_exp(stored(flattened(x)))


def _log_sum_exp(site: Site, x: Value, other: Value | None = None) -> Value:
    return log_sum_exp(x) if other is None else elementwise(site, special.log_add_exp, x, other)


def _log_mix(site: Site, weights: Value, logs: Value, second: Scalar | None = None) -> Scalar:
    if second is not None:
        return scalar.log_mix(weights, logs, second)
    weights = stored(weights)

    def weighted(weight: Scalar, term: Scalar) -> Scalar:
        return log(weight) + term + select(weight > 1, math.nan, 0.0)

    def mixed(row: View) -> Scalar:
        return log_sum_exp(elementwise(site, weighted, weights, row))

    return mixed(logs) if logs.ndim == 1 else total(logs.shape[:1], lambda n: mixed(item(logs, n)))


def _sum_of(site: Site, term: Callable[..., Scalar], *values: Value) -> Scalar:
    terms = elementwise(site, term, *values)
    return total(terms.shape, lambda *index: terms.element(index)) if isinstance(terms, View) else terms


def _squared_distance(site: Site, x: Value, y: Value) -> Scalar:
    return _sum_of(site, lambda a, b: (a - b) ** 2, x, y)


def _dot_products(by_rows: bool, site: Site, *values: View) -> View:
    matrices = [as_matrix(value, type) for value, type in zip(values, site.types, strict=True)]
    products = elementwise(site, lambda *factors: factors[0] * factors[-1], *matrices)
    rows = products if by_rows else transposed(products)
    return Computed(rows.shape[:1], lambda i: total(rows.shape[1:], lambda j: rows.element([i, j])))


def _quantile(site: Site, x: View, probabilities: Value) -> Value:
    _require_elements(site, x)
    ordered = vectors.sort(x)

    def at(p: Scalar) -> Scalar:
        site.reject_unless(apply("and", p >= 0, p <= 1), "quantile is given the probability {}.".format, p)
        position = minimum(maximum(p * (x.size - 1), 0.0), x.size - 1.0)
        below = convert(position, "int")
        low, high = ordered.element([below]), ordered.element([minimum(below + 1, x.size - 1)])
        return low + (position - floor(position)) * (high - low)

    return elementwise(site, at, probabilities)


def _rank(site: Site, x: View, position: Scalar) -> Scalar:
    check_index(site, position, x.size)
    x = stored(x)
    pivot = x.element([position - 1])
    return total(x.shape, lambda k: convert(x.element([k]) < pivot, "int"), "int")


def _sizes(site: Site, x: Value) -> tuple[Scalar, ...]:
    return shape_of(leaves(x)[0])[: site.types[0].rank]


def _size(site: Site, x: Value) -> Scalar:
    return _sizes(site, x)[0] if site.types[0].array_dimensions else math.prod(_sizes(site, x))


def _dims(site: Site, x: Value) -> View:
    sizes = _sizes(site, x)
    if site.types[0].base.endswith("vector"):
        sizes = (*sizes, 1) if site.types[0].base == "vector" else (*sizes[:-1], 1, sizes[-1])
    if not any(isinstance(size, Node) for size in sizes):
        return Array.constant(np.array(sizes, int))
    result = Local.fresh((len(sizes),), "int")
    for k, size in enumerate(sizes):
        result.write([k], size)
    result.freeze()
    return result


def _of_same_type(kernel: Callable[[View], View]) -> Callable[[Site, View], View]:
    return lambda site, x: converted(kernel(x), element_type(site.types[0]))


def _negated(x: View) -> View:
    return rearranged(x.shape, lambda k: -x.element([k]), x)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "sum": _sum,
    "prod": lambda site, x: _reduced(site, x, vectors.product, np.prod),
    "min": partial(_extreme, False),
    "max": partial(_extreme, True),
    "mean": _mean,
    "variance": _variance,
    "sd": lambda site, x: sqrt(_variance(site, x)),
    "log_sum_exp": _log_sum_exp,
    "log_mix": _log_mix,
    "norm1": lambda site, x: _sum_of(site, abs, x),
    "norm2": lambda site, x: sqrt(_sum_of(site, lambda a: a * a, x)),
    "dot_self": lambda site, x: _sum_of(site, lambda a: a * a, x),
    "dot_product": lambda site, x, y: _sum_of(site, lambda a, b: a * b, x, y),
    "squared_distance": _squared_distance,
    "distance": lambda site, x, y: sqrt(_squared_distance(site, x, y)),
    "columns_dot_product": partial(_dot_products, False),
    "columns_dot_self": partial(_dot_products, False),
    "rows_dot_product": partial(_dot_products, True),
    "rows_dot_self": partial(_dot_products, True),
    "quantile": _quantile,
    "rank": _rank,
    "size": _size,
    "num_elements": lambda site, x: math.prod(_sizes(site, x)),
    "dims": _dims,
    "rows": lambda site, x: as_matrix(x, site.types[0]).shape[0],
    "cols": lambda site, x: as_matrix(x, site.types[0]).shape[1],
    "cumulative_sum": _of_same_type(vectors.cumulative_sum),
    "sort_asc": _of_same_type(vectors.sort),
    "sort_desc": _of_same_type(lambda x: _negated(vectors.sort(_negated(x)))),
    "sort_indices_asc": lambda site, x: converted(vectors.order(x), "int"),
    "sort_indices_desc": lambda site, x: converted(vectors.order(_negated(x)), "int"),
}
