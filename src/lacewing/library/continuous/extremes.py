"""Maxima, and excesses over a threshold. Both are smooth in their shape as it passes through 0."""

from math import inf

from lacewing.compiler.intrinsics import exp, is_finite, log, log1p
from lacewing.compiler.kernels import kernel
from lacewing.library.continuous.lifetimes import tail_from_log_hazard
from lacewing.library.special import expm1, log1m_exp
from lacewing.library.univariate import are_positive, univariate

SMALL = 1e-4  # below it, four terms of a series are exact to rounding


@kernel
def _reduced(x: float, location: float, scale: float, shape: float) -> float:
    """The value that would be as extreme under a shape of 0, a location of 0 and a scale of 1."""
    z = (x - location) * (1.0 / scale)
    u = shape * z
    return z * (1.0 - u * (0.5 - u * (1 / 3 - 0.25 * u))) if abs(u) < SMALL else log1p(max(u, -1.0)) / shape


@kernel
def _restored(y: float, location: float, scale: float, shape: float) -> float:
    u = shape * y
    if shape == 0 and not is_finite(y):
        return y
    return location + scale * (y * (1.0 + u * (0.5 + u * (1 / 6 + u / 24))) if abs(u) < SMALL else expm1(u) / shape)


@kernel
def _is_valid(location: float, scale: float, shape: float) -> bool:
    return are_positive(scale) and is_finite(shape)


@kernel
def _upper_end(location: float, scale: float, shape: float) -> float:
    return location - scale / shape if shape < 0 else inf


@kernel
def _maximum_support(location: float, scale: float, shape: float) -> tuple[float, float]:
    return location - scale / shape if shape > 0 else -inf, _upper_end(location, scale, shape)


@kernel
def _maximum_density(x: float, location: float, scale: float, shape: float) -> float:
    y = _reduced(x, location, scale, shape)
    return -log(scale) - (1.0 + shape) * y - exp(-y) if is_finite(y) else -inf


generalised_extreme_value = univariate(
    "generalised_extreme_value",
    "a positive scale",
    is_valid=_is_valid,
    support=_maximum_support,
    log_density=_maximum_density,
    log_tail=lambda upper, x, *given: tail_from_log_hazard(not upper, -_reduced(x, *given)),
    draw=lambda rng, *given: _restored(-log(rng.standard_exponential()), *given),
    quantile=lambda p, *given: _restored(-log(-log(p)), *given),
)


@kernel
def _excess_density(x: float, location: float, scale: float, shape: float) -> float:
    y = _reduced(x, location, scale, shape)
    return -log(scale) - (1.0 + shape) * y if is_finite(y) else -inf


generalised_pareto = univariate(
    "generalised_pareto",
    "a positive scale",
    is_valid=_is_valid,
    support=lambda location, scale, shape: (location, _upper_end(location, scale, shape)),
    log_density=_excess_density,
    log_tail=lambda upper, x, *given: -_reduced(x, *given) if upper else log1m_exp(-_reduced(x, *given)),
    draw=lambda rng, *given: _restored(rng.standard_exponential(), *given),
    quantile=lambda p, *given: _restored(-log1p(-p), *given),
)
