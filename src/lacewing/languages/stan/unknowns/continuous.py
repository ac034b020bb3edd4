"""From a position in unconstrained space to the real parameters and the missing real data, and back."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from lacewing.common.errors import element_label
from lacewing.compiler.algebra import apply
from lacewing.compiler.arrays import Array, View
from lacewing.compiler.control import when
from lacewing.compiler.intrinsics import is_finite, is_nan, log, maximum, minimum
from lacewing.compiler.ir import Scalar
from lacewing.languages.stan import syntax
from lacewing.languages.stan.builtins.constraints import TRANSFORMS
from lacewing.languages.stan.lowering import declarations
from lacewing.languages.stan.lowering.context import show_element
from lacewing.languages.stan.lowering.declarations import Part
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.lowering.reading import Gaps
from lacewing.languages.stan.lowering.values import (
    Local,
    Value,
    copy_into,
    each,
    element_of,
    item,
    mutable_copy,
    stored,
)
from lacewing.languages.stan.unknowns.priors import Prior
from lacewing.library import centring, transforms
from lacewing.library.distribution import Distribution, from_zero, real_line, unit_interval


@dataclass
class Continuous:
    """The coordinates of one part of a parameter, in Stan's order, or those of a data variable's gaps."""

    declaration: syntax.Declaration
    part: Part
    start: int
    gaps: Gaps | None = None
    support: tuple[float, float] = (-math.inf, math.inf)  # of the gaps, from their distribution
    prior: Prior | None = None
    use_of_prior: Literal["centring", "bounds"] | None = None
    first_effect: int = 0

    @property
    def shape(self) -> tuple[int, ...]:
        return self.part.fixed_shape

    @cached_property
    def size(self) -> int:
        declared = self.part.declared
        if self.gaps is not None:
            return len(self.gaps.positions)
        if declared.kind not in TRANSFORMS:
            return math.prod(self.shape)
        outer = len(declared.array_sizes)
        return math.prod(self.shape[:outer]) * max(TRANSFORMS[declared.kind].free_size(self.shape[outer:]), 0)

    @property
    def prior_arguments(self) -> list[syntax.Expression]:
        return [] if self.prior is None else arguments_for(self.prior, self.use_of_prior)

    def label(self, offset: int) -> str:
        if self.gaps is not None:
            return self.gaps.label(self.gaps.positions[offset])
        if self.part.declared.kind in TRANSFORMS:
            return f"{self.part.name} (coordinate {offset + 1})"
        index = [offset // stride % length for stride, length in zip(self.strides, self.shape, strict=True)]
        return element_label(self.part.name, index)

    @property
    def strides(self) -> tuple[int, ...]:
        """Arrays run row by row, but matrices column by column."""
        strides = tuple(math.prod(self.shape[k + 1 :]) for k in range(len(self.shape)))
        return (*strides[:-2], 1, self.shape[-2]) if self.part.declared.kind == "matrix" else strides

    def laid_over(self, vector: Array, start: int) -> Array:
        return Array(vector.pointer, self.shape, vector.offset + start, self.strides)


def arguments_for(prior: Prior, use: str | None) -> list[syntax.Expression]:
    arguments = prior.call.arguments[1:]
    if use == "centring":
        return arguments[-2:]
    return {"uniform": arguments, "pareto": arguments[:1], "pareto_type_2": arguments[:1]}.get(prior.family, [])


def fixed_support(distribution: Distribution | None) -> tuple[float, float]:
    is_fixed = distribution is not None and distribution.support in (from_zero, unit_interval)
    return distribution.support() if distribution and is_fixed else real_line()


@dataclass
class Coordinates:
    """The memory that one function maps through. `inits` asks for the position to be set from values first."""

    position: Array
    sites: Array | None = None
    effects: Array | None = None  # to be filled with each effect's value, prior mean and prior sd
    inits: Mapping[str, Array] | None = None

    def value(self, frame: Frame, unknown: Continuous) -> Value:
        """Adds the log Jacobian to the density."""
        given = (self.inits or {}).get(unknown.part.name)
        if unknown.part.declared.kind in TRANSFORMS:
            return self._transformed(frame, unknown, given)
        maps = self._maps(frame, unknown)
        if unknown.gaps is None:
            free = unknown.laid_over(self.position, unknown.start)
            if maps is None and given is None:
                return free
            result = Local.fresh(unknown.shape, "float")
            each(
                unknown.shape,
                lambda *index: result.write(index, _element(frame, unknown, maps, given, index, free, index)),
            )
            result.pointer.memory.written_once = True
            result.freeze()
            return result
        is_unknown = np.isin(np.arange(unknown.gaps.values.size), unknown.gaps.positions).reshape(unknown.shape)
        indices = Array.constant(np.argwhere(is_unknown))
        filled = mutable_copy(Array.constant(np.where(is_unknown, 0.0, unknown.gaps.values)))

        def fill(k: Scalar) -> None:
            index = [indices.element([k, axis]) for axis in range(len(unknown.shape))]
            filled.write(index, _element(frame, unknown, maps, given, index, self.position, [unknown.start + k]))

        each((unknown.size,), fill, unrolled=1)
        filled.freeze()
        return Array(filled.pointer, filled.shape)

    def _maps(self, frame: Frame, unknown: Continuous) -> "_Maps | None":
        part, shape = unknown.part, unknown.shape
        declared = part.declared
        from_prior = unknown.prior.values(frame, shape, unknown.prior_arguments) if unknown.prior else []
        if unknown.use_of_prior == "centring":
            return self._centring(unknown, *from_prior)
        if declared.offset is not None or declared.multiplier is not None:
            pair = [
                declarations.modifier(frame, part, *given, shape)
                for given in ((declared.offset, 0.0), (declared.multiplier, 1.0))
            ]
            return _Maps(
                transforms.affine, transforms.unaffine, lambda *index: [element_of(value, index) for value in pair]
            )
        support = (
            unknown.support
            if unknown.prior is None
            else (*from_prior, math.inf)[:2]
            if from_prior
            else fixed_support(unknown.prior.distribution)
        )
        if declared.lower is None and declared.upper is None and not from_prior and support == real_line():
            return None
        ends = [(declared.lower, -math.inf, maximum), (declared.upper, math.inf, minimum)]
        own = [declarations.modifier(frame, part, end, default, shape) for end, default, _ in ends]

        def bounds(*index: Scalar) -> list[Scalar]:
            pairs = ((element_of(a, index), element_of(b, index)) for a, b in zip(own, support, strict=True))
            return [
                a if b == default else b if a == default else tighter(a, b)
                for (a, b), (_, default, tighter) in zip(pairs, ends, strict=True)
            ]

        return _Maps(transforms.bounded, transforms.unbounded, bounds)

    def _centring(self, unknown: Continuous, means: Value, sds: Value) -> "_Maps":
        assert self.sites is not None
        sites = [unknown.laid_over(item(self.sites, row), unknown.first_effect) for row in range(2)]

        def arguments(*index: Scalar) -> list[Any]:
            return [*(element_of(value, index) for value in (means, sds, *sites)), index]

        def forward(
            score: Scalar, mean: Scalar, sd: Scalar, precision: Scalar, slope: Scalar, index: Any
        ) -> tuple[Scalar, Scalar]:
            standard, log_narrowing = centring.standardised_effect(score, mean, sd, precision, slope)
            value = mean + sd * standard
            if self.effects is not None:
                for row, entry in enumerate((value, mean, sd)):
                    unknown.laid_over(item(self.effects, row), unknown.first_effect).write(index, entry)
            return value, log(sd) + log_narrowing

        return _Maps(forward, lambda *values: centring.score_of_effect(*values[:-1]), arguments)

    def _transformed(self, frame: Frame, unknown: Continuous, given: Array | None) -> View:
        declared = unknown.part.declared
        transform, outer = TRANSFORMS[declared.kind], len(declared.array_sizes)
        shape, site = unknown.shape[outer:], frame.site(unknown.declaration, unknown.part.name)
        width = transform.free_size(shape)
        if (
            width < 0
            or (declared.kind in ("simplex", "unit_vector") and shape == (0,))
            or (declared.kind == "cholesky_factor_cov" and shape[0] < shape[1])
        ):
            raise site.error(f"A {declared.kind} cannot have the size {list(shape)}.")
        free = Array(self.position.pointer, (*unknown.shape[:outer], width), unknown.start)
        if given is not None:
            declarations.validate_part(frame, site, unknown.part, given, allow_missing=True)

        def one(*index: Scalar) -> View:
            own = item(free, *index) if index else free
            if given is not None:
                wanted = transform.unconstrain(item(given, *index) if index else given)
                each((width,), lambda k: _write_if_finite(own, [k], wanted.element([k])), unrolled=1)
            value, log_jacobian = transform.constrain(own, shape)
            frame.context.add(log_jacobian)
            return value

        if not outer:
            return stored(one())
        result = Local.fresh(unknown.shape, "float")
        each(unknown.shape[:outer], lambda *index: copy_into(item(result, *index), one(*index)), unrolled=1)
        result.pointer.memory.written_once = True
        result.freeze()
        return result


@dataclass
class _Maps:
    """Of one element: to its value and log Jacobian, back, and the further arguments of both at an index."""

    forward: Callable[..., tuple[Scalar, Scalar]]
    backward: Callable[..., Scalar]
    arguments: Callable[..., list[Any]]


_IDENTITY = _Maps(lambda u: (u, 0.0), lambda x: x, lambda *index: [])


def _write_if_finite(free: Array, index: Any, value: Scalar) -> None:
    with when(is_finite(value)):
        free.write(index, value)


def _element(
    frame: Frame, unknown: Continuous, maps: _Maps | None, given: Array | None, index: Any, free: Array, where: Any
) -> Scalar:
    maps = maps or _IDENTITY
    arguments = maps.arguments(*index)
    if given is not None:
        init = given.element(index)
        wanted = maps.backward(init, *arguments)

        def describe(value: float, *index: int) -> str:
            return f"The init of {show_element(unknown.part.name, index)} is {value}, which is not inside its bounds."

        frame.site(unknown.declaration).reject_unless(
            apply("or", is_nan(init), is_finite(wanted)), describe, init, *index
        )
        _write_if_finite(free, where, wanted)
    value, log_jacobian = maps.forward(free.element(where), *arguments)
    frame.context.add(log_jacobian)
    return value
