"""Declared types: their sizes, and the constraints that values must meet."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from lacewing.compiler.algebra import apply
from lacewing.compiler.arrays import Shape, View
from lacewing.compiler.intrinsics import equal, is_nan, log, select
from lacewing.compiler.ir import Scalar
from lacewing.languages.stan import syntax
from lacewing.languages.stan.builtins.constraints import TRANSFORMS
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.runtime.context import Site, show_element
from lacewing.languages.stan.runtime.values import (
    Unset,
    Value,
    at_least_zero,
    each,
    either,
    element_of,
    element_type,
    item,
    leaves,
    map_leaves,
    rearranged,
    shape_of,
    stored,
    total,
    transposed,
    unwrapped,
)
from lacewing.languages.stan.types import BASE_RANKS
from lacewing.library import matrices, transforms
from lacewing.library.multivariate.common import UNIT_TOLERANCE


@dataclass(frozen=True)
class Part:
    """A variable that is no tuple, or one member of a tuple, such as `pair.2`."""

    name: str
    declared: syntax.DeclaredType

    @property
    def sizes(self) -> list[syntax.Expression]:
        return self.declared.array_sizes + self.declared.sizes

    @property
    def fixed_shape(self) -> tuple[int, ...]:
        """For a block's own variables, whose sizes have become literals."""
        return tuple(int(size.value) for size in self.sizes if isinstance(size, syntax.Literal))


def parts(name: str, declared: syntax.DeclaredType) -> Any:
    """The parts, arranged as the variable's value is."""
    if not declared.members:
        return Part(name, declared)
    members = (replace(member, array_sizes=declared.array_sizes + member.array_sizes) for member in declared.members)
    return tuple(parts(f"{name}.{k}", member) for k, member in enumerate(members, 1))


def parts_of(declaration: syntax.Declaration) -> list[Part]:
    return leaves(parts(declaration.name, declaration.declared))


def checked_size(frame: Frame, name: str, size: syntax.Expression) -> Scalar:
    value = frame.value(size)
    frame.site(size, name).require_size(value)
    return at_least_zero(value)


def unset(frame: Frame, declaration: syntax.Declaration) -> Value:
    def one(part: Part) -> Unset:
        shape = tuple(checked_size(frame, part.name, size) for size in part.sizes)
        frame.site(declaration, part.name).require_within_limit(shape)
        return Unset(shape, element_type(part.declared.type))

    return unwrapped(map_leaves(one, parts(declaration.name, declaration.declared)))


def is_constrained(declared: syntax.DeclaredType) -> bool:
    if declared.members:
        return any(map(is_constrained, declared.members))
    return declared.kind not in BASE_RANKS or declared.lower is not None or declared.upper is not None


def modifier(frame: Frame, part: Part, expression: syntax.Expression | None, default: float, shape: Shape) -> Value:
    """A bound, offset or multiplier, as a scalar or a view of the part's shape."""
    if expression is None:
        return default
    value = frame.value(expression)
    if not isinstance(value, View):
        return value
    outer = len(shape) - value.ndim  # in an array of tuples, it serves each tuple
    frame.site(expression, f"the declaration of {part.name}").require_same_shape(shape[outer:], value.shape)
    return rearranged(shape, lambda *index: value.element(index[outer:]), value)


def log_jacobian(frame: Frame, part: Part, value: Value) -> Scalar:
    """Of a parameter's declared transform, at the point that has this value."""
    declared, shape = part.declared, shape_of(value)
    if declared.kind in TRANSFORMS:
        transform, outer = TRANSFORMS[declared.kind], len(declared.array_sizes)

        def of_member(*index: Scalar) -> Scalar:
            free = transform.unconstrain(stored(item(value, *index) if index else value))
            return transform.constrain(free, part.fixed_shape[outer:])[1]

        return total(shape[:outer], of_member)
    ends = ((declared.lower, -math.inf), (declared.upper, math.inf), (declared.multiplier, 1.0))
    given = [value, *(modifier(frame, part, *end, shape) for end in ends)]

    def of_element(*index: Scalar) -> Scalar:
        x, lower, upper, multiplier = (element_of(each, index) for each in given)
        return transforms.bounded(transforms.unbounded(x, lower, upper), lower, upper)[1] + log(multiplier)

    return 0.0 if declared.kind == "int" else total(shape, of_element)


def validate(frame: Frame, declaration: syntax.Declaration, allow_missing: bool = False) -> None:
    values = leaves(unwrapped(frame.flow.bindings[declaration.name]))
    for part, value in zip(parts_of(declaration), values, strict=True):
        validate_part(frame, frame.site(declaration, part.name), part, value, allow_missing)


def validate_part(frame: Frame, site: Site, part: Part, value: Value, allow_missing: bool) -> None:
    declared, shape = part.declared, shape_of(value)
    for expression, side in ((declared.lower, "least"), (declared.upper, "most")):
        if expression is not None:
            _validate_bound(site, value, modifier(frame, part, expression, 0.0, shape), side, allow_missing)
    if declared.kind in _FORMS:
        wanted, holds = _FORMS[declared.kind]

        def check(*index: Scalar) -> None:
            member = item(value, *index) if index else value
            met = holds(member)
            if allow_missing:
                met = apply("or", met, _count(member, lambda *i: is_nan(member.element(i))) > 0)
            site.reject_unless(
                met, lambda *i: f"{show_element(part.name, i)} is not a valid {declared.kind}: {wanted}.", *index
            )

        with site.locating():
            each(shape[: len(declared.array_sizes)], check, unrolled=1)


def _validate_bound(site: Site, value: Value, bound: Value, side: str, allow_missing: bool) -> None:
    def describe(x: float, limit: float, *index: int) -> str:
        return f"{show_element(site.name, index)} is {x}, but is declared to be at {side} {limit}."

    def check(*index: Scalar) -> None:
        x, limit = element_of(value, index), element_of(bound, index)
        low, high = (limit, x) if side == "least" else (x, limit)
        site.reject_unless(
            apply("not", apply("lt", high, low)) if allow_missing else apply("le", low, high),
            describe,
            x,
            limit,
            *index,
        )

    each(shape_of(value), check)


def _count(x: View, test: Callable[..., Scalar]) -> Scalar:
    return total(x.shape, lambda *index: select(test(*index), 1, 0), "int")


def _all(x: View, test: Callable[..., Scalar]) -> Scalar:
    return equal(_count(x, lambda *index: apply("not", test(*index))), 0)


def _adds_up(x: View, wanted: float, term: Callable[[Scalar], Scalar] = lambda element: element) -> Scalar:
    return abs(total(x.shape, lambda *index: term(x.element(index))) - wanted) <= UNIT_TOLERANCE


def _by_rows(x: View, test: Callable[[View], Scalar]) -> Scalar:
    return equal(total(x.shape[:1], lambda i: select(test(item(x, i)), 0, 1), "int", unrolled=1), 0)


def _is_simplex(x: View) -> Scalar:
    return apply("and", _adds_up(x, 1.0), _all(x, lambda k: x.element([k]) >= 0))


def _is_unit(x: View) -> Scalar:
    return _adds_up(x, 1.0, lambda element: element * element)


def _ascends(x: View, floor: float = -math.inf) -> Scalar:
    return _all(
        x, lambda k: either(k > 0, lambda: x.element([k]) > x.element([k - 1]), lambda: x.element([k]) >= floor)
    )


def _is_covariance(x: View) -> Scalar:
    return either(x.size > 0, lambda: matrices.cholesky(x).element([0, 0]) > 0, lambda: True)


def _is_correlation(x: View) -> Scalar:
    has_ones = _all(
        x, lambda i, j: apply("or", apply("not", equal(i, j)), abs(x.element([i, j]) - 1.0) <= UNIT_TOLERANCE)
    )
    return apply("and", has_ones, _is_covariance(x))


def _is_factor(x: View) -> Scalar:
    def fits(i: Scalar, j: Scalar) -> Scalar:
        return apply("or", j < i, select(equal(i, j), x.element([i, j]) > 0, equal(x.element([i, j]), 0)))

    return _all(x, fits)


def _sums_to_zero(x: View) -> Scalar:
    return _adds_up(x, 0.0)


_FACTOR = "it must be lower triangular, with a positive diagonal"
_FORMS: dict[str, tuple[str, Callable[[View], Scalar]]] = {
    "simplex": ("its elements must add up to 1, and none be negative", _is_simplex),
    "unit_vector": ("its squares must add up to 1", _is_unit),
    "sum_to_zero_vector": ("its elements must add up to 0", _sums_to_zero),
    "sum_to_zero_matrix": (
        "each row and column must add up to 0",
        lambda x: apply("and", _by_rows(x, _sums_to_zero), _by_rows(transposed(x), _sums_to_zero)),
    ),
    "ordered": ("its elements must ascend", _ascends),
    "positive_ordered": ("its elements must ascend from 0", lambda x: _ascends(x, 0.0)),
    "cov_matrix": ("it must be symmetric and positive definite", _is_covariance),
    "corr_matrix": ("it must be symmetric and positive definite, with ones on its diagonal", _is_correlation),
    "cholesky_factor_cov": (_FACTOR, _is_factor),
    "cholesky_factor_corr": (
        f"{_FACTOR} and rows of length 1",
        lambda x: apply("and", _is_factor(x), _by_rows(x, _is_unit)),
    ),
    "row_stochastic_matrix": ("each row must be a simplex", lambda x: _by_rows(x, _is_simplex)),
    "column_stochastic_matrix": ("each column must be a simplex", lambda x: _by_rows(transposed(x), _is_simplex)),
}
