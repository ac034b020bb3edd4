"""Bessel functions of `(order, x)`. Only `log_bessel_i` has a derivative by the order."""

from lacewing.compiler.intrinsics import external, lgamma, log, sqrt, with_partials
from lacewing.compiler.kernels import kernel
from lacewing.library.special.logs import times_log
from lacewing.library.special.sums import log_sum_around

_j, _y, _i, _k = (external("special", name) for name in ("jv", "yv", "iv", "kv"))


@kernel
def bessel_j(order: float, x: float) -> float:
    return with_partials(_j(order, x), (x, 0.5 * (_j(order - 1, x) - _j(order + 1, x))))


@kernel
def bessel_y(order: float, x: float) -> float:
    return with_partials(_y(order, x), (x, 0.5 * (_y(order - 1, x) - _y(order + 1, x))))


@kernel
def bessel_i(order: float, x: float) -> float:
    return with_partials(_i(order, x), (x, 0.5 * (_i(order - 1, x) + _i(order + 1, x))))


@kernel
def bessel_k(order: float, x: float) -> float:
    return with_partials(_k(order, x), (x, -0.5 * (_k(order - 1, x) + _k(order + 1, x))))


@kernel
def log_scaled_bessel_i0(x: float) -> float:
    """log I₀(x) - x, for x from 0 up."""
    scaled = external("special", "i0e")(x)
    return with_partials(log(scaled), (x, external("special", "i1e")(x) / scaled - 1.0))


@kernel
def log_bessel_i(order: float, x: float) -> float:
    """By the power series, for an order above -1 and x from 0 up."""
    log_half = log(0.5 * x)
    peak = 0.5 * (sqrt(1.0 * x * x + order * order) - order)
    return log_sum_around(
        lambda k: times_log(2.0 * k + order, log_half) - lgamma(k + 1.0) - lgamma(k + order + 1.0), peak
    )
