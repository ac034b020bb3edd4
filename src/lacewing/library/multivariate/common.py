"""Guards and small sums that the multivariate distributions share."""

import math

from lacewing.compiler.intrinsics import Vector, computed, floor
from lacewing.compiler.kernels import kernel
from lacewing.library.vectors import total

# How far a sum or a length may be from 1. Data files often hold only seven digits.
UNIT_TOLERANCE = 1e-6


@kernel
def impossible_unless(valid: bool, log_density: float) -> float:
    """NaN counts as impossible too, which covers bad factors and missing values without a test of each."""
    return log_density if valid and log_density >= -math.inf else -math.inf


@kernel
def is_count(x: float) -> bool:
    return 0 <= x < math.inf and floor(x) == x


@kernel
def sum_of_squares(x: Vector) -> float:
    return total(computed(len(x), lambda k: x[k] ** 2))
