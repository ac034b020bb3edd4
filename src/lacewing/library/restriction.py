"""Distributions confined between bounds, and those that only state a constraint. Bounds are inclusive."""

import functools
from dataclasses import dataclass
from math import inf
from typing import Any

from lacewing.compiler.intrinsics import Rng, ceil, floor, is_nan, maximum, minimum
from lacewing.compiler.ir import Node, Scalar
from lacewing.compiler.kernels import kernel
from lacewing.library.distribution import Distribution
from lacewing.library.truncation import draw_between, log_mass_between


@dataclass(frozen=True, eq=False, kw_only=True)
class Confined(Distribution):
    """Its parameters are the lower and upper bound, and then those of the base."""

    base: Distribution
    is_normalised: bool


def _tighter(choose: Any, open_end: float, a: Scalar, b: Scalar) -> Scalar:
    for end, other in ((a, b), (b, a)):
        if not isinstance(end, Node) and end == open_end:
            return other
    return choose(a, b)


def _is_open(end: Scalar) -> bool:
    return not isinstance(end, Node) and abs(end) == inf


@functools.cache
def confined(base: Distribution, is_normalised: bool) -> Confined:
    """Truncation is normalised. Censoring is not: the mass between the bounds is the likelihood of what was seen."""

    def support(lower: Scalar, upper: Scalar, *given: Any) -> tuple[Scalar, Scalar]:
        least, greatest = base.support(*given)
        if base.discrete:
            lower, upper = ceil(lower), floor(upper)
        return _tighter(maximum, -inf, lower, least), _tighter(minimum, inf, upper, greatest)

    @kernel
    def log_density(x: float, lower: float, upper: float, *given: Any) -> float:
        value = base.log_density(x, *given)
        if is_normalised:
            mass = log_mass_between(base, lower, upper, *given)
            value = value - mass if mass > -inf else -inf
        return value if (_is_open(lower) or lower <= x) and (_is_open(upper) or x <= upper) else -inf

    @kernel
    def draw(rng: Rng, lower: float, upper: float, *given: Any) -> float:
        return draw_between(base, rng, lower, upper, *given)

    return Confined(
        base.name,
        ("lower bound", "upper bound", *base.parameters),
        log_density,
        draw if is_normalised and base.draw and base.log_cdf else None,
        support,
        domain=f"{base.domain or 'a value'}, and some probability between the bounds",
        discrete=base.discrete,
        parameter_ranks=(0, 0, *base.parameter_ranks) if base.parameter_ranks else (),
        base=base,
        is_normalised=is_normalised,
    )


@functools.cache
def censored(base: Distribution) -> Distribution:
    """The likelihood of having seen only that a value lay between bounds. x is not used."""

    @kernel
    def log_density(x: float, lower: float, upper: float, *given: Any) -> float:
        mass = log_mass_between(base, lower, upper, *given)
        return -inf if is_nan(mass) else mass

    like = confined(base, False)
    return Distribution(
        base.name, like.parameters, log_density, None, domain=like.domain, parameter_ranks=like.parameter_ranks
    )


@functools.cache
def flat_on(constraint: str, rank: int) -> Distribution:
    return Distribution(constraint.replace("_", " "), (), lambda x: 0.0, rank=rank, constraint=constraint)


@kernel
def _within(x: float, lower: float, upper: float) -> float:
    return 0.0 if lower < x <= upper else -inf


# Above the lower bound, and up to the upper.
interval = Distribution("interval", ("lower bound", "upper bound"), _within, None, lambda lower, upper: (lower, upper))
any_count = Distribution("count", ("largest",), lambda x, largest: 0.0, None, lambda most: (0.0, most), discrete=True)
whole_numbers = Distribution("flat", (), lambda x: 0.0, discrete=True)
stretched_flat = Distribution("flat", ("offset", "multiplier"), lambda x, offset, multiplier: 0.0, constraint="affine")
zero_sum = flat_on("sum_to_zero", 1)
stated_likelihood = Distribution("log likelihood", ("value",), lambda x, value: value, None)
