"""Functions that rearrange, join and cut containers."""

from collections.abc import Callable
from functools import partial

from lacewing.compiler.algebra import quotient
from lacewing.compiler.arrays import Array, Computed, Shape, View
from lacewing.compiler.intrinsics import equal, select
from lacewing.compiler.ir import Scalar
from lacewing.languages.stan.runtime.context import Site
from lacewing.languages.stan.runtime.indexing import Span, index
from lacewing.languages.stan.runtime.values import (
    Cheap,
    Value,
    either,
    leaves,
    map_leaves,
    rearranged,
    stored,
    transposed,
)
from lacewing.languages.stan.types import Type


def flattened(x: View) -> View:
    """Row by row."""
    if x.ndim == 1:
        return x
    if isinstance(x, Array) and x.strides == Array(x.pointer, x.shape).strides:
        return x.reshape(x.size)

    def element(position: Scalar) -> Scalar:
        where: list[Scalar] = []
        for length in x.shape[:0:-1]:
            outer = quotient(position, length)
            where.insert(0, position - outer * length)
            position = outer
        return x.element([position, *where])

    return rearranged((x.size,), element, x)


def _in_stan_order(site: Site, x: View) -> View:
    """Matrices are listed column by column, and arrays row by row."""
    return flattened((x.T if isinstance(x, Array) else transposed(x)) if site.types[0].base == "matrix" else x)


def as_matrix(x: Value, type: Type) -> View:
    if not isinstance(x, View):
        return Cheap((1, 1), lambda i, j: x)
    if x.ndim == 2:
        return x
    column = rearranged((x.size, 1), lambda i, _: x.element([i]), x)
    return transposed(column) if type.base == "row_vector" else column


def _to_matrix(site: Site, x: View, *sizes: Scalar) -> View:
    if not sizes:
        return as_matrix(x, site.types[0])
    rows, columns, by_columns = (*sizes, 1)[:3]
    site.require_size(rows)
    site.require_size(columns)
    site.require(
        equal(rows * columns, x.size),
        "{} elements cannot fill a matrix of size [{}, {}].".format,
        x.size,
        rows,
        columns,
    )
    flat = _in_stan_order(site, x)
    return rearranged(
        (rows, columns), lambda i, j: flat.element([select(by_columns, j * rows + i, i * columns + j)]), flat
    )


def _joined(site: Site, first: View, second: View) -> View:
    """Along the first axis."""
    length, is_empty = first.shape[0], equal(first.shape[0], 0)
    inner: Shape = tuple(select(is_empty, b, a) for a, b in zip(first.shape[1:], second.shape[1:], strict=True))
    site.require_same_shape((second.shape[0], *inner), second.shape)

    def element(i: Scalar, *rest: Scalar) -> Scalar:
        return either(i < length, lambda: first.element([i, *rest]), lambda: second.element([i - length, *rest]))

    return Computed((length + second.shape[0], *inner), element)


def _append(sideways: bool, site: Site, *values: Value) -> View:
    assert site.result is not None
    if site.result.base != "matrix":
        return _joined(site, *(v if isinstance(v, View) else Cheap((1,), lambda _, v=v: v) for v in values))
    parts = [as_matrix(value, type) for value, type in zip(values, site.types, strict=True)]
    return transposed(_joined(site, *map(transposed, parts))) if sideways else _joined(site, *parts)


def _run(site: Site, start: Scalar, length: Scalar) -> Span:
    site.require_size(length)
    return Span(start, start + length - 1)


def _reverse(site: Site, x: Value) -> Value:
    def backwards(leaf: View) -> View:
        return rearranged(leaf.shape, lambda i, *rest: leaf.element([leaf.shape[0] - 1 - i, *rest]), leaf)

    return map_leaves(backwards, x)


def diag_matrix(site: Site, x: View) -> View:
    x = stored(x)
    return Cheap(x.shape * 2, lambda i, j: select(equal(i, j), x.element([i]), 0.0))


def _diagonal(site: Site, x: View) -> View:
    rows, columns = x.shape
    return rearranged((select(rows < columns, rows, columns),), lambda k: x.element([k, k]), x)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "to_vector": _in_stan_order,
    "to_row_vector": _in_stan_order,
    "to_array_1d": _in_stan_order,
    "to_array_2d": lambda site, x: x,
    "to_matrix": _to_matrix,
    "append_array": lambda site, x, y: map_leaves(partial(_joined, site), x, y),
    "append_row": partial(_append, False),
    "append_col": partial(_append, True),
    "head": lambda site, x, n: index(site, x, [_run(site, 1, n)]),
    "tail": lambda site, x, n: index(site, x, [_run(site, leaves(x)[0].shape[0] - n + 1, n)]),
    "segment": lambda site, x, i, n: index(site, x, [_run(site, i, n)]),
    "row": lambda site, x, i: index(site, x, [i]),
    "col": lambda site, x, j: index(site, x, [Span(), j]),
    "block": lambda site, x, i, j, m, n: index(site, x, [_run(site, i, m), _run(site, j, n)]),
    "sub_col": lambda site, x, i, j, n: index(site, x, [_run(site, i, n), j]),
    "sub_row": lambda site, x, i, j, n: index(site, x, [i, _run(site, j, n)]),
    "reverse": _reverse,
    "transpose": lambda site, x: x if x.ndim == 1 else x.T if isinstance(x, Array) else transposed(x),
    "diag_matrix": diag_matrix,
    "diagonal": _diagonal,
}
