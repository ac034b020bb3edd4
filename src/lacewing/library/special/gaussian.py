"""Integrals of the Gaussian curve."""

import math

from lacewing.compiler.elementary import polynomial
from lacewing.compiler.intrinsics import exp, external, with_partials
from lacewing.compiler.kernels import kernel

ROOT_HALF = math.sqrt(0.5)
ROOT_TWO_PI = math.sqrt(2 * math.pi)
LOG_ROOT_TWO_PI = math.log(ROOT_TWO_PI)
ERF_SLOPE = 2 / math.sqrt(math.pi)
# A Chebyshev fit of (z + 5) Φ(-z) exp(z² / 2) in (z - 5) / (z + 5), for z from 0 up, lowest power first.
SCALED_TAIL = (
    0.769193049750063, -0.6653825028900568, 0.49530561596998063, -0.31353315667128584, 0.16502036617018967,
    -0.06911863870695671, 0.02079506680331947, -0.002993376760347635, -0.0007978694284287859, 0.0005448989774454378,
    -5.937558516344277e-05, -4.976236467508187e-05, 1.6680843519646194e-05, 3.979457180806132e-06,
    -2.768861633384181e-06, -3.337060351091711e-07, 4.3345610196177315e-07, 3.87533092545406e-08,
    -6.740161180882785e-08, -7.0680456762835304e-09, 9.268659041926676e-09, 1.3221029721513332e-09,
    -7.842796372949199e-10, -1.419192206432849e-10,
)  # fmt: skip


@kernel
def erf(x: float) -> float:
    return with_partials(external("special", "erf")(x), (x, ERF_SLOPE * exp(-1.0 * x * x)))


@kernel
def erfc(x: float) -> float:
    return with_partials(external("special", "erfc")(x), (x, -ERF_SLOPE * exp(-1.0 * x * x)))


@kernel
def scaled_normal_tail(z: float) -> float:
    """Φ(-z) exp(z² / 2), for z from 0 up, within 2e-15. It is plain arithmetic, so probit models vectorise."""
    inverse = 1.0 / (z + 5.0)
    return inverse * polynomial(1.0 - 10.0 * inverse, SCALED_TAIL)


@kernel
def owens_t(h: float, a: float) -> float:
    by_h = -exp(-0.5 * h * h) * erf(ROOT_HALF * a * h) * (0.5 / ROOT_TWO_PI)
    by_a = exp(-0.5 * h * h * (1.0 + a * a)) / (2 * math.pi * (1.0 + a * a))
    return with_partials(external("special", "owens_t")(h, a), (h, by_h), (a, by_a))
