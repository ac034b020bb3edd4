"""Making a `Distribution` from formulas that hold for valid parameters, inside the support. The guards are here.

A guard on data alone costs nothing at run time. One on a positive x goes through log(x), which is exact for an
x = exp(u) that has underflowed or overflowed.
"""

import inspect
from math import inf, nan
from typing import Any

import numpy as np

from lacewing.compiler.algebra import convert
from lacewing.compiler.intrinsics import Rng, floor, is_finite, is_nan, log, log1p
from lacewing.compiler.ir import Node, Scalar, is_scalar
from lacewing.compiler.kernels import kernel
from lacewing.library.distribution import Distribution, Kernel, from_zero, real_line, unit_interval
from lacewing.library.special.logs import log1m_exp


def as_floats(*values: Any) -> tuple[Any, ...]:
    """Integers would overflow in products, and Python's own numbers raise errors where NumPy's give infinities."""
    return tuple(convert(v, "float") if isinstance(v, Node) else np.float64(v) if is_scalar(v) else v for v in values)


def _is_known_within(value: Scalar, least: float, greatest: float) -> bool:
    """NaN may still slip through. A density passes it on, and a draw tests for it."""
    bounds = value.bounds if isinstance(value, Node) and value.static is None else None
    return bounds is not None and least <= bounds[0] and bounds[1] <= greatest


@kernel
def are_positive(*values: float) -> bool:
    result = True
    for value in values:
        result = result and 0 < value < inf
    return result


@kernel
def is_not_negative(value: float) -> bool:
    return _is_known_within(value, 0, inf) or 0 <= value < inf


@kernel
def is_probability(value: float) -> bool:
    return _is_known_within(value, 0, 1) or 0 <= value <= 1


@kernel
def is_whole(value: float) -> bool:
    return floor(value) == value and is_finite(value)


@kernel
def is_count(value: float) -> bool:
    return value >= 0 and is_whole(value)


@kernel
def either_tail(upper: bool, known_is_upper: bool, log_known: float) -> float:
    """The log of the tail that is asked for, given that of the smaller one."""
    return log_known if (known_is_upper if upper else not known_is_upper) else log1m_exp(log_known)


@kernel
def _has_nan(*values: Any) -> bool:
    result = False
    for value in values:
        result = result or (is_scalar(value) and is_nan(value))
    return result


def univariate(
    name: str,
    domain: str,
    *,
    is_valid: Kernel,
    log_density: Kernel,
    log_tail: Kernel,
    draw: Kernel,
    quantile: Kernel | None = None,
    support: Kernel = real_line,
    parameters: tuple[str, ...] = (),
    discrete: bool = False,
    **traits: Any,
) -> Distribution:
    """`log_tail(upper, x, *parameters)` is log P(X > x) if `upper`, which is a constant, else log P(X <= x).

    The parameters are named as those of `log_density`, unless given. The CDFs are NaN for invalid parameters.
    """

    @kernel
    def is_possible(x: float, *given: Any) -> bool:
        if support is from_zero and not discrete:
            return log(x) < inf
        least, greatest = support(*given)
        return least <= x <= greatest and (is_whole(x) if discrete else is_finite(x))

    @kernel
    def is_past_either_end(x: float, *given: Any) -> tuple[bool, bool]:
        least, greatest = support(*given)
        if discrete:
            return x < least, x >= greatest
        if support is from_zero:
            return not log(x) > -inf, log(x) == inf
        if support is unit_interval:
            return not log(x) > -inf, not log1p(-x) > -inf
        return x <= least, x >= greatest

    @kernel
    def guarded_density(x: float, *given: Any) -> float:
        x, given = as_floats(x)[0], as_floats(*given)
        return log_density(x, *given) if is_valid(*given) and is_possible(x, *given) else -inf

    @kernel
    def guarded_tail(upper: bool, x: float, *given: Any) -> float:
        x, given = floor(x) if discrete else as_floats(x)[0], as_floats(*given)
        if _has_nan(x, *given) or not is_valid(*given):
            return nan
        is_below, is_above = is_past_either_end(x, *given)
        if is_below or is_above:
            return -inf if (is_above if upper else is_below) else 0.0
        return log_tail(upper, x, *given)

    @kernel
    def log_cdf(x: float, *given: Any) -> float:
        return guarded_tail(False, x, *given)

    @kernel
    def log_ccdf(x: float, *given: Any) -> float:
        return guarded_tail(True, x, *given)

    @kernel
    def guarded_draw(rng: Rng, *given: Any) -> float:
        given = as_floats(*given)
        return draw(rng, *given) if is_valid(*given) and not _has_nan(*given) else nan

    @kernel
    def guarded_quantile(probability: float, *given: Any) -> float:
        if quantile is not None:
            given = as_floats(probability, *given)
            if 0 <= probability <= 1 and is_valid(*given[1:]):
                return quantile(*given)
        return nan

    return Distribution(
        name,
        parameters or tuple(inspect.signature(log_density).parameters)[1:],
        guarded_density,
        guarded_draw,
        support,
        log_cdf,
        log_ccdf,
        guarded_quantile if quantile else None,
        domain,
        is_valid=lambda *given: is_valid(*as_floats(*given)),
        discrete=discrete,
        **traits,
    )
