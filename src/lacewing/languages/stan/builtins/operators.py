"""Arithmetic on scalars and containers."""

from collections.abc import Callable
from functools import partial

from lacewing.compiler.algebra import apply, quotient
from lacewing.compiler.arrays import Computed, View
from lacewing.compiler.ir import Scalar
from lacewing.languages.stan.runtime.context import Site
from lacewing.languages.stan.runtime.values import (
    MOST_UNROLLED,
    Value,
    element_of,
    is_tiny,
    stored,
    total,
    transposed,
)
from lacewing.languages.stan.types import INT
from lacewing.library import matrices

WIDEST_UNROLLED_ROW = 16  # of a tall matrix, whose loop over rows then vectorises
FEWEST_ROWS_OF_TALL = 24

_ELEMENTWISE = {"+": "add", "-": "sub", "*": "mul", ".*": "mul", "/": "div", "./": "div", "^": "pow", ".^": "pow"}


def elementwise(site: Site, function: Callable[..., Scalar], *values: Value) -> Value:
    """A function of scalars, applied to containers of one shape and to scalars."""
    views = [value for value in values if isinstance(value, View)]
    if not views:
        return function(*values)
    for other in views[1:]:
        site.require_same_shape(views[0].shape, other.shape)
    return Computed(views[0].shape, lambda *index: function(*(element_of(value, index) for value in values)))


def binary(site: Site, left: Value, right: Value) -> Value:
    operator = site.name
    if site.result == INT and operator in ("/", "./", "%"):
        site.require(apply("not", apply("eq", right, 0)), lambda: "An integer is divided by zero.")
        return left - quotient(left, right) * right if operator == "%" else quotient(left, right)
    if isinstance(left, View) and isinstance(right, View):
        if operator == "*":
            return product(site, left, right)
        if operator in ("/", "\\"):
            with site.locating():
                return divide(site, matrices.solve, left, right, from_left=operator == "\\")
    return elementwise(site, partial(apply, _ELEMENTWISE[operator]), left, right)


def require_square(site: Site, matrix: View) -> None:
    rows, columns = matrix.shape
    describe = f"{site.name} needs a square matrix, but is given one of size [{{}}, {{}}].".format
    site.require(apply("eq", rows, columns), describe, rows, columns)


def divide(site: Site, solve: Callable[[View, View], View], left: View, right: View, from_left: bool) -> View:
    """left⁻¹ right, or else left right⁻¹."""
    matrix, other = (left, right) if from_left else (transposed(right), transposed(left))
    require_square(site, matrix)
    site.require_same_shape(matrix.shape[:1], other.shape[:1])
    return solve(matrix, other) if from_left else transposed(solve(matrix, other))


def product(site: Site, left: View, right: View) -> Value:
    if left.ndim == right.ndim == 1 and site.types[0].base == "vector":
        column, row = stored(left), stored(right)
        return Computed((*left.shape, *right.shape), lambda i, j: column.element([i]) * row.element([j]))
    return inner_product(site, left, right)


def inner_product(site: Site, left: View, right: View) -> Value:
    """Sums over the last axis of one and the first of the other."""
    describe = "A product needs as many columns on the left as rows on the right, but they are {} and {}.".format
    site.require(apply("eq", left.shape[-1], right.shape[0]), describe, left.shape[-1], right.shape[0])
    if left.ndim == right.ndim == 1:
        return total(left.shape, lambda k: left.element([k]) * right.element([k]))
    if left.ndim == right.ndim:
        with site.locating():
            return matrices.multiply(left, right)
    matrix, vector = (left, stored(right)) if left.ndim == 2 else (transposed(right), stored(left))
    unrolled = MOST_UNROLLED if is_tiny(matrix.shape[:1], FEWEST_ROWS_OF_TALL) else WIDEST_UNROLLED_ROW

    def element(i: Scalar) -> Scalar:
        return total(vector.shape, lambda j: matrix.element([i, j]) * vector.element([j]), unrolled=unrolled)

    return Computed(matrix.shape[:1], element)
