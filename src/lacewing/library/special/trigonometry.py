"""The C library's circular and hyperbolic functions, with their derivatives."""

from lacewing.compiler.intrinsics import exp, external, sqrt, with_partials
from lacewing.compiler.kernels import kernel


@kernel
def sin(x: float) -> float:
    return with_partials(external("libm", "sin")(x), (x, external("libm", "cos")(x)))


@kernel
def cos(x: float) -> float:
    return with_partials(external("libm", "cos")(x), (x, -external("libm", "sin")(x)))


@kernel
def tan(x: float) -> float:
    value = external("libm", "tan")(x)
    return with_partials(value, (x, 1.0 + value * value))


@kernel
def asin(x: float) -> float:
    return with_partials(external("libm", "asin")(x), (x, 1.0 / sqrt((1.0 - x) * (1.0 + x))))


@kernel
def acos(x: float) -> float:
    return with_partials(external("libm", "acos")(x), (x, -1.0 / sqrt((1.0 - x) * (1.0 + x))))


@kernel
def atan(x: float) -> float:
    return with_partials(external("libm", "atan")(x), (x, 1.0 / (1.0 + float(x) * x)))


@kernel
def atan2(y: float, x: float) -> float:
    inverse_radius = 1.0 / external("libm", "hypot")(y, x)
    by_y, by_x = x * inverse_radius * inverse_radius, -y * inverse_radius * inverse_radius
    return with_partials(external("libm", "atan2")(y, x), (y, by_y), (x, by_x))


@kernel
def sinh(x: float) -> float:
    return with_partials(external("libm", "sinh")(x), (x, external("libm", "cosh")(x)))


@kernel
def cosh(x: float) -> float:
    return with_partials(external("libm", "cosh")(x), (x, external("libm", "sinh")(x)))


@kernel
def tanh(x: float) -> float:
    decay = exp(-2.0 * abs(x))  # 1 - tanh² would cancel in the tails
    return with_partials(external("libm", "tanh")(x), (x, 4.0 * decay / (1.0 + decay) ** 2))


@kernel
def asinh(x: float) -> float:
    return with_partials(external("libm", "asinh")(x), (x, 1.0 / external("libm", "hypot")(1.0, x)))


@kernel
def acosh(x: float) -> float:
    return with_partials(external("libm", "acosh")(x), (x, 1.0 / (sqrt(x - 1.0) * sqrt(x + 1.0))))


@kernel
def atanh(x: float) -> float:
    return with_partials(external("libm", "atanh")(x), (x, 1.0 / ((1.0 - x) * (1.0 + x))))
