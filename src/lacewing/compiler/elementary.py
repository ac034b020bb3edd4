"""exp, log and their kin as straight-line code, so that loops over them vectorise.

exp, log and log1p are within 2 ulps everywhere, subnormals included. lgamma and digamma are within 2e-14 of
max(1, |result|). The polynomials are Chebyshev fits, lowest power first.
"""

import math
from collections.abc import Callable, Sequence

from lacewing.compiler.algebra import apply
from lacewing.compiler.intrinsics import equal, select
from lacewing.compiler.ir import Scalar

LN2_HIGH, LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # the first times a 21-bit integer is exact
ROUNDER = 1.5 * 2.0**52  # adding it rounds to an integer, which the low bits then hold
ROUNDER_BITS = 0x4338000000000000
ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
ONE_BITS = 0x3FF0000000000000

# (exp(r) - 1 - r) / r², for |r| up to log(2) / 2
EXP_TAIL = (
    0.5000000000000001, 0.16666666666666669, 0.04166666666662413, 0.008333333333330062, 0.0013888888917213717,
    0.00019841269863053618, 2.4801521295954376e-05, 2.7557268459997064e-06, 2.7620088445409746e-07,
    2.510038549551032e-08,
)  # fmt: skip
# (2 atanh(s) / s - 2) / s² as a function of s², for |s| up to 0.172, and up to 1/3
ATANH_TAIL = (
    0.666666666666667, 0.39999999999899444, 0.2857142862600327, 0.22222211130259878, 0.18182889455674947,
    0.15331710618210773, 0.14616585424888623,
)  # fmt: skip
WIDE_ATANH_TAIL = (
    0.6666666666666666, 0.40000000000014585, 0.2857142856710876, 0.22222222717427864, 0.18181789436132859,
    0.15385570064958623, 0.13314144209654935, 0.12001072809590713, 0.08800738486144674, 0.1616404561194353,
)  # fmt: skip
BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
STIRLING_FROM = 8


def polynomial(x: Scalar, coefficients: Sequence[Scalar]) -> Scalar:
    """Estrin's scheme, whose chain of dependent steps is shorter than Horner's."""
    if len(coefficients) == 1:
        return coefficients[0]
    pairs = [coefficients[k : k + 2] for k in range(0, len(coefficients), 2)]
    return polynomial(x * x, [pair[0] + pair[1] * x if len(pair) == 2 else pair[0] for pair in pairs])


def exp(x: Scalar) -> Scalar:
    x = select(x > 710.0, 710.0, x)
    x = select(x < -746.0, -746.0, x)
    shifted = x * (1 / math.log(2)) + ROUNDER
    twos = shifted - ROUNDER
    r = x - twos * LN2_HIGH - twos * LN2_LOW
    mantissa = 1.0 + (r + r * r * polynomial(r, EXP_TAIL))
    # The power of two comes as two factors, since by itself it may overflow or be subnormal.
    biased = apply("to_bits", shifted) + (2 * 1023 - ROUNDER_BITS)
    half = apply("shift_right", biased, 1)
    first, second = (apply("from_bits", apply("shift_left", part, 52)) for part in (half, biased - half))
    return mantissa * first * second


def _log_near_one(f: Scalar, tail: Sequence[float]) -> Scalar:
    """log(1 + f) = 2 atanh(s) with s = f / (2 + f), arranged so that the leading term, f, is exact."""
    s = f / (2.0 + f)
    return f - s * (f - s * s * polynomial(s * s, tail))


def log(x: Scalar) -> Scalar:
    subnormal = x < 2.0**-1022
    bits = apply("to_bits", select(subnormal, x * 2.0**54, x)) + (ONE_BITS - ROOT_HALF_BITS)
    exponent = apply("from_bits", apply("shift_right", bits, 52) + ROUNDER_BITS)
    twos = exponent - select(subnormal, ROUNDER + 1023 + 54, ROUNDER + 1023)
    mantissa = apply("from_bits", apply("bit_and", bits, 2**52 - 1) + ROOT_HALF_BITS)
    result = twos * LN2_HIGH + (_log_near_one(mantissa - 1.0, ATANH_TAIL) + twos * LN2_LOW)
    result = select(x < math.inf, result, x)
    return select(x <= 0.0, select(equal(x, 0.0), -math.inf, math.nan), result)


def log1p(x: Scalar) -> Scalar:
    rounded = 1.0 + x
    correction = (x - (rounded - 1.0)) / rounded
    return log(rounded) + select(abs(correction) < 1.0, correction, 0.0)


def _shifted(x: Scalar) -> tuple[Scalar, Scalar, Scalar, Scalar]:
    """Where x is small: x + 8, the product x (x + 1) ... (x + 7), and that product's derivative."""
    small = x < STIRLING_FROM
    base = x * (x + 7.0)  # (x + k) (x + 7 - k) = base + k (7 - k)
    outer, inner = base * (base + 6.0), (base + 10.0) * (base + 12.0)
    slope = (2.0 * x + 7.0) * ((2.0 * base + 6.0) * inner + (2.0 * base + 22.0) * outer)
    return small, select(small, x + STIRLING_FROM, x), select(small, outer * inner, 1.0), slope


def lgamma(x: Scalar) -> Scalar:
    _, y, product, _ = _shifted(x)
    inverse = 1.0 / y
    series = [b / ((2 * k + 2) * (2 * k + 1)) for k, b in enumerate(BERNOULLI)]
    result = (y - 0.5) * (log(y) - 1.0) - log(product) + (0.5 * math.log(2 * math.pi) - 0.5)
    result += inverse * polynomial(inverse * inverse, series)
    return select(x < 0.0, math.nan, select(equal(x, 1.0) | equal(x, 2.0), 0.0, result))


def digamma(x: Scalar) -> Scalar:
    small, y, product, slope = _shifted(x)
    inverse = 1.0 / y
    series = [b / (2 * k + 2) for k, b in enumerate(BERNOULLI)]
    result = log(y) - inverse * (0.5 + inverse * polynomial(inverse * inverse, series))
    return select(x < 0.0, math.nan, result - select(small, slope / product, 0.0))


BODIES: dict[str, Callable[[Scalar], Scalar]] = {
    "exp": exp,
    "log": log,
    "log1p": log1p,
    "log1p_unit": lambda x: _log_near_one(x, WIDE_ATANH_TAIL),
    "lgamma": lgamma,
    "digamma": digamma,
}
# Outside vector loops the C library is as fast, and costs nothing to compile. Its lgamma writes a global.
IN_LIBM = {"exp": "exp", "log": "log", "log1p": "log1p", "log1p_unit": "log1p"}
