"""Integrals by the double exponential rules of Takahasi and Mori, which allow singular and infinite ends."""

from collections.abc import Callable
from math import inf, nan, pi

from lacewing.compiler.intrinsics import detach, exp, is_finite
from lacewing.compiler.kernels import kernel

REACH = 4  # of the trapezoid rule's variable; the nodes then come within 1e-37 of a finite interval's ends
FEWEST_LEVELS, MOST_LEVELS = 3, 10


@kernel
def _node(t: float, lower: float, upper: float) -> tuple[float, float, float]:
    """The point, its signed distance to the nearer end where both are finite, and the weight."""
    u, slope = 0.25 * pi * (exp(t) - exp(-t)), 0.25 * pi * (exp(t) + exp(-t))
    if lower == -inf and upper == inf:
        return 0.5 * (exp(u) - exp(-u)), nan, 0.5 * slope * (exp(u) + exp(-u))
    if lower == -inf or upper == inf:
        return lower + exp(u) if upper == inf else upper - exp(u), nan, slope * exp(u)
    share = 1.0 / (1.0 + exp(2.0 * abs(u)))
    gap = (upper - lower) * share
    return lower + gap if t < 0 else upper - gap, -gap if t < 0 else gap, 2.0 * slope * gap * (1.0 - share)


@kernel
def integrate(integrand: Callable[[float, float], float], lower: float, upper: float, tolerance: float) -> float:
    """Halves the spacing until the estimate settles, relative to the integral of the absolute value; else NaN."""
    area, mass, spacing, level, settled = 0.0, 0.0, 1.0, 0, False
    while level < MOST_LEVELS and not settled:
        stride = 1.0 if level == 0 else 2.0 * spacing
        first = -REACH + (0.0 if level == 0 else spacing)
        added, added_mass = 0.0, 0.0
        for k in range(int((REACH - first) / stride) + 1):
            x, gap, weight = _node(first + k * stride, lower, upper)
            term = weight * integrand(x, gap)
            # Far out, a node can round to a singular end, or a vanishing integrand can overflow on its way.
            if is_finite(term) or abs(first + k * stride) < 2:
                added += term
                added_mass += detach(abs(term))
        before = area
        area, mass = 0.5 * area + spacing * added, 0.5 * mass + spacing * added_mass
        level += 1
        settled = level >= FEWEST_LEVELS and abs(area - before) <= tolerance * mass
        spacing *= 0.5
    return area if settled and lower <= upper else nan
