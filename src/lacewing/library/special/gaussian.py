"""Integrals of the Gaussian curve."""

import math

from lacewing.compiler.intrinsics import exp, external, with_partials
from lacewing.compiler.kernels import kernel

ROOT_HALF = math.sqrt(0.5)
ROOT_TWO_PI = math.sqrt(2 * math.pi)
LOG_ROOT_TWO_PI = math.log(ROOT_TWO_PI)
ERF_SLOPE = 2 / math.sqrt(math.pi)


@kernel
def erf(x: float) -> float:
    return with_partials(external("special", "erf")(x), (x, ERF_SLOPE * exp(-1.0 * x * x)))


@kernel
def erfc(x: float) -> float:
    return with_partials(external("special", "erfc")(x), (x, -ERF_SLOPE * exp(-1.0 * x * x)))


@kernel
def scaled_normal_tail(z: float) -> float:
    """Φ(-z) exp(z² / 2), for z from 0 up."""
    return 0.5 * external("special", "erfcx")(ROOT_HALF * z)


@kernel
def owens_t(h: float, a: float) -> float:
    by_h = -exp(-0.5 * h * h) * erf(ROOT_HALF * a * h) * (0.5 / ROOT_TWO_PI)
    by_a = exp(-0.5 * h * h * (1.0 + a * a)) / (2 * math.pi * (1.0 + a * a))
    return with_partials(external("special", "owens_t")(h, a), (h, by_h), (a, by_a))
