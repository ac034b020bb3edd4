"""The functions of each distribution, vectorised: _lpdf, _cdf, _rng and the rest."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from lacewing.compiler.algebra import apply, convert
from lacewing.compiler.arrays import Shape, View
from lacewing.compiler.intrinsics import RandomSource, exp, is_nan, select
from lacewing.compiler.ir import Node, Scalar
from lacewing.languages.stan.builtins.constant_terms import without_constants
from lacewing.languages.stan.builtins.families import FAMILIES, Family, Values, by_softmax
from lacewing.languages.stan.builtins.scalar import LARGEST_INT
from lacewing.languages.stan.runtime.context import Site
from lacewing.languages.stan.runtime.values import (
    Value,
    converted,
    either,
    element_type,
    item,
    may_vary,
    shape_of,
    stack,
    stored,
    total,
)
from lacewing.library import continuous
from lacewing.library.distribution import Distribution

DENSITY_SUFFIXES = ("lpdf", "lupdf", "lpmf", "lupmf")


@dataclass
class Batch:
    """Arguments, each of which is either shared by all observations or has an extra first axis."""

    values: Values
    varies: list[bool]
    shape: Shape  # empty where none varies

    @staticmethod
    def of(site: Site, values: Sequence[Value], ranks: Sequence[int]) -> "Batch":
        varies = [len(shape_of(value)) > rank for value, rank in zip(values, ranks, strict=True)]
        shapes = [value.shape[:1] for value, is_varying in zip(values, varies, strict=True) if is_varying]
        for shape in shapes[1:]:
            site.require_same_shape(shapes[0], shape)
        return Batch(tuple(values), varies, shapes[0] if shapes else ())

    def at(self, *index: Scalar) -> Values:
        return tuple(
            item(value, *index) if varies else value for value, varies in zip(self.values, self.varies, strict=True)
        )


def _prepared(site: Site, family: Family, parameters: Sequence[Value]) -> tuple[list[Value], list[int]]:
    prepared = family.prepare(site, *parameters)
    ranks = [family.distribution.rank_of(k) for k in range(len(prepared))]
    if family.prepare is by_softmax:  # storing the probabilities would lose their logs
        return list(prepared), ranks
    return [stored(value) if rank else value for value, rank in zip(prepared, ranks, strict=True)], ranks


class Observations:
    """An outcome and its parameters."""

    def __init__(self, site: Site, family: Family, outcome: Value, *parameters: Value) -> None:
        self.family, self.distribution = family, family.distribution
        if self.distribution.rank:
            outcome = stored(outcome)
        if family.counts_trials:
            parameters += (total(outcome.shape, lambda k: outcome.element([k]), "int"),)
        prepared, ranks = _prepared(site, family, parameters)
        self.batch = Batch.of(site, [outcome, *prepared], [self.distribution.rank, *ranks])
        self.shape = self.batch.shape
        if self.distribution.rank:
            for value, rank in zip(prepared, ranks, strict=True):
                if rank:
                    site.require_same_shape(outcome.shape[-1:], value.shape[-1:])

    def at(self, *index: Scalar) -> Values:
        """One outcome, and the library's parameters for it."""
        outcome, *parameters = self.batch.at(*index)
        return outcome, *self.family.convert(*parameters)


def family_of(name: str) -> Family | None:
    """Of a built-in density, such as normal_lpdf."""
    stem, _, suffix = name.rpartition("_")
    return FAMILIES.get(stem) if suffix in DENSITY_SUFFIXES else None


def _summed(family: Family, kernel: str, site: Site, *values: Value) -> Scalar:
    observations, distribution, context = Observations(site, family, *values), family.distribution, site.context

    def term(*index: Scalar) -> Scalar:
        arguments = observations.at(*index)
        value = getattr(distribution, kernel)(*arguments)
        if kernel != "log_density":
            value += select(has_tails_at(family, *arguments), 0.0, math.nan)
        holds = is_in_domain(family, value, *arguments) if kernel == "log_density" else apply("not", is_nan(value))
        value = without_constants(site, value, observations.batch.at(*index))
        if context.diagnosing or not context.scores:
            _insist(site, distribution, holds, index, observations.batch.at(*index))
        elif kernel == "log_density":
            # A mixture would absorb the library's -inf, where Stan rejects. NaN rejects, and lets the loop vectorise.
            return value + select(holds, 0.0, math.nan)
        return value

    def is_outside(*index: Scalar) -> Scalar:
        x, lower, upper = observations.at(*index)
        return convert((x < lower) | (x > upper), "int")

    result = total(observations.shape, term, unrolled=2)
    if distribution is continuous.uniform and kernel != "log_density":
        # One value outside the range, on either side, makes Stan's whole CDF 0 and its complement 1.
        is_lost = (total(observations.shape, is_outside, "int") > 0) & apply("not", is_nan(result))
        return select(is_lost, -math.inf if kernel == "log_cdf" else 0.0, result)
    return result


def has_tails_at(family: Family, x: Scalar, *parameters: Value) -> Scalar:
    """Stan rejects a CDF outside the support. Where the data put it there, Stan would not run, and it is 0 or 1."""
    if family.distribution.discrete:
        return True
    least, greatest = (family.range_of_tails or family.distribution.support)(*parameters)
    holds: Scalar = True
    for low, high in ((least, x), (x, greatest)):
        if (may_vary(low) or may_vary(high)) and low != -math.inf and high != math.inf:
            holds = apply("and", holds, apply("le", low, high))
    return holds


def is_in_domain(family: Family, log_density: Scalar, outcome: Value, *parameters: Value) -> Scalar:
    """A data outcome that is outside the support only has no density, since Stan would not run at all."""
    distribution = family.distribution
    if distribution.is_valid is None:
        return True if distribution.discrete or distribution.constraint == "simplex" else log_density > -math.inf
    valid = distribution.is_valid(*parameters)
    if distribution.discrete or family.allows_any_outcome or not isinstance(outcome, Node):
        return valid
    least, greatest = distribution.support(*parameters)
    is_inside = least == -math.inf or outcome.static is not None or (least <= outcome) & (outcome <= greatest)
    return apply("and", valid, is_inside)


def _insist(site: Site, distribution: Distribution, holds: Scalar, index: Sequence[Scalar], given: Values) -> None:
    def describe(*details: float) -> str:
        where = f" at position {details[0] + 1}" if index else ""
        shown = ", ".join(map(str, details[len(index) :]))
        return f"{site.name} needs {distribution.domain}, and a value in its range." + (
            f" It is given {shown}{where}." if shown else ""
        )

    site.reject_unless(holds, describe, *index, *(value for value in given if not isinstance(value, View)))


def _draw(family: Family, site: Site, *parameters: Value) -> Value:
    distribution = family.distribution
    assert distribution.draw is not None and site.result is not None
    if distribution.name.startswith("lkj"):
        site.require_size(parameters[0])
        parameters = parameters[::-1]
    batch, type = Batch.of(site, *_prepared(site, family, parameters)), element_type(site.result)

    def one(*index: Scalar) -> Value:
        given = batch.at(*index)
        value = distribution.draw(RandomSource(), *family.convert(*given))  # type: ignore[misc]
        first = (
            either(value.size > 0, lambda: value.element([0] * value.ndim), lambda: 0.0) if distribution.rank else value
        )
        scalars = [parameter for parameter in given if not isinstance(parameter, View)]

        def describe(*shown: float) -> str:
            arguments = f" It is given {', '.join(map(str, shown))}." if shown else ""
            fits = ", and a draw that fits in an int" if distribution.discrete else ""
            return f"{site.name} needs {distribution.domain}{fits}.{arguments}"

        site.reject_unless(
            abs(first) <= LARGEST_INT if distribution.discrete else apply("not", is_nan(first)), describe, *scalars
        )
        return converted(value, type) if distribution.rank else convert(value, type)

    return stack(batch.shape, one)


def _functions(name: str, family: Family) -> dict[str, Callable[..., Value]]:
    return {
        **{f"{name}_{suffix}": partial(_summed, family, "log_density") for suffix in DENSITY_SUFFIXES},
        f"{name}_lcdf": partial(_summed, family, "log_cdf"),
        f"{name}_lccdf": partial(_summed, family, "log_ccdf"),
        f"{name}_cdf": lambda site, *values: exp(_summed(family, "log_cdf", site, *values)),
        f"{name}_rng": partial(_draw, family),
    }


FUNCTIONS = {key: function for name, family in FAMILIES.items() for key, function in _functions(name, family).items()}
