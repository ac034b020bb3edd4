"""dround: rounding to so many digits, and the values that round to what was seen."""

import math
import sys

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.compiler.intrinsics import floor, power
from lacewing.compiler.kernels import kernel
from lacewing.graph.expressions import Column, Function
from lacewing.graph.folding import call, constant_values

_MOST_DIGITS = 308
_TIE = 10 * sys.float_info.epsilon  # so far above a half still counts as a tie
_NEIGHBOURS = 128  # the edge between two results is within so many floats of their midpoint


@kernel
def _to_even(x: float) -> float:
    nearest = floor(x + 0.5)
    return 2.0 * floor(0.5 * nearest) if x + 0.5 - nearest < _TIE else nearest


@kernel
def _rounded(x: float, digits: float) -> float:
    """Only the fraction is scaled, as in JAGS, so 2.675, which is stored as a little less, goes to 2.67."""
    size, scale = abs(x), power(10.0, min(abs(digits), _MOST_DIGITS))
    if digits <= 0:
        result = _to_even(size / scale) * scale
    else:
        result = floor(size) + (_to_even((size - floor(size)) * scale) / scale if size < math.inf else 0.0)
    return -result if x < 0 else result


ROUND_TO_DIGITS = Function("dround", _rounded, steps_in=slice(None))


def rounded(values: Floats, digits: Floats) -> Floats:
    return constant_values(call(ROUND_TO_DIGITS, (Column(values), Column(digits)), len(values)), len(values))


def greatest_rounding_to(results: Floats, digits: Floats) -> Floats:
    """Exact to the last bit, since an unknown that is discrete can lie on a tie."""
    middle = results + 0.5 * 10.0**-digits
    reach = _NEIGHBOURS * np.spacing(np.abs(middle))
    low, high = middle - reach, middle + reach
    for _ in range(_NEIGHBOURS.bit_length() + 1):
        halfway = 0.5 * (low + high)
        is_within = rounded(halfway, digits) < middle
        low, high = np.where(is_within, halfway, low), np.where(is_within, high, halfway)
    return low
