"""The updates. `density(x)` sets the unknown to x and gives its log density, so each ends with a call at its result."""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

from lacewing.compiler.intrinsics import Rng, exp, floor, is_finite, log, log1p, round_half_away, sqrt
from lacewing.compiler.kernels import kernel
from lacewing.library.transforms import bounded, unbounded

Density = Callable[[float], float]

MOST_STEPS_OUT = 20
MOST_SHRINKS = 200
WHOLE_RANGE_WIDTHS = 20.0
BOLD_SHARE = 0.1
LOG_BOLDEST = 7.0
REPAIR_SCALES = 14


class Support(NamedTuple):
    lower: float
    upper: float
    discrete: bool


@kernel
def enumerate_values(rng: Rng, density: Density, x: float, support: Support) -> float:
    """An exact draw, by the largest of the log weights with Gumbel noise. The present value is tried last."""
    count, best, chosen = support.upper - support.lower + 1.0, -inf, x
    for k in range(int(count)):
        value = x + k + 1.0 if x + k + 1.0 <= support.upper else x + k + 1.0 - count
        score = density(value) - log(rng.standard_exponential())
        if score > best:
            best, chosen = score, value
    if chosen != x:
        density(chosen)
    return chosen


@kernel
def _slice(rng: Rng, density: Density, x: float, width: float, lower: float, upper: float) -> float:
    """Neal's stepping out and shrinkage. Now and then it starts far wider, so as to cross between modes."""
    level = density(x) - rng.standard_exponential()
    left, right = lower, upper
    is_bold = rng.random() < BOLD_SHARE
    if is_bold:
        width = width * exp(LOG_BOLDEST * rng.random())
    if not upper - lower < inf or (upper - lower > WHOLE_RANGE_WIDTHS * width and not is_bold):
        left = x - width * rng.random()
        right = left + width
        leftward = floor(MOST_STEPS_OUT * rng.random())
        rightward = MOST_STEPS_OUT - 1.0 - leftward
        while leftward > 0 and left > lower and density(left) > level:
            left, leftward = left - width, leftward - 1.0
        while rightward > 0 and right < upper and density(right) > level:
            right, rightward = right + width, rightward - 1.0
        left, right = max(left, lower), min(right, upper)
    for _ in range(MOST_SHRINKS):
        candidate = left + (right - left) * rng.random()
        if density(candidate) > level:
            return candidate
        if candidate < x:
            left = candidate
        else:
            right = candidate
    density(x)
    return x


@kernel
def _on_scale(density: Density, u: float, support: Support, is_logged: bool) -> float:
    x, log_jacobian = floor(u) if support.discrete else u, 0.0
    if is_logged:
        x, log_jacobian = bounded(u, support.lower, support.upper)
    return density(x) + log_jacobian


@kernel
def slice_step(rng: Rng, density: Density, x: float, support: Support, width: float) -> float:
    """Gives the distance moved. A count is spread over a unit, and a value with one bound moves on a log scale."""
    is_logged = not support.discrete and is_finite(support.lower) != is_finite(support.upper)
    u, lower, upper = x, support.lower, support.upper
    if support.discrete:
        u, upper = x + rng.random(), upper + 1.0
    if is_logged:
        u, lower, upper = max(unbounded(x, lower, upper), -700.0), -inf, inf
    return abs(_slice(rng, lambda v: _on_scale(density, v, support, is_logged), u, width, lower, upper) - u)


@kernel
def metropolis_step(rng: Rng, density: Density, x: float, support: Support, step: float) -> bool:
    """A normal random walk, which for a count moves by at least 1."""
    move = step * rng.standard_normal()
    if support.discrete:
        move = (1.0 + floor(abs(move))) * (1.0 if move > 0 else -1.0)
    level = density(x) - rng.standard_exponential()
    if support.lower <= x + move <= support.upper and density(x + move) > level:
        return True
    density(x)
    return False


@kernel
def _statistics(x: float, support: Support) -> tuple[float, float]:
    """The two functions of x in which a normal, gamma or beta log density is linear."""
    if support.lower == -inf:
        return x, x * x
    return log(x), x if support.upper == inf else log1p(-x)


@kernel
def conjugate_step(rng: Rng, density: Density, x: float, support: Support) -> bool:
    """Fit the family of the support to the density at three fixed points. False, with no move, if a fourth is off it.

    The draw is still put to Metropolis's test, which it passes unless the fit only seemed to hold.
    """
    is_real = support.lower == -inf
    if (is_real and support.upper < inf) or not (is_real or support.lower == 0):
        return False
    scale = 4.0 if support.upper == inf else min(support.upper, 1.0)
    base, (s0, t0) = density(0.5 * scale), _statistics(0.5 * scale, support)
    (s1, t1), (s2, t2) = _statistics(0.125 * scale, support), _statistics(0.875 * scale, support)
    rise1, rise2 = density(0.125 * scale) - base, density(0.875 * scale) - base
    determinant = (s1 - s0) * (t2 - t0) - (s2 - s0) * (t1 - t0)
    a = (rise1 * (t2 - t0) - rise2 * (t1 - t0)) / determinant
    b = (rise2 * (s1 - s0) - rise1 * (s2 - s0)) / determinant
    misfit = lambda v: density(v) - base - a * (_statistics(v, support)[0] - s0) - b * (_statistics(v, support)[1] - t0)  # noqa: E731
    is_proper = b < 0 and (is_real or a > -1) if support.upper == inf else a > -1 and b > -1 and support.upper == 1
    if not (is_proper and abs(misfit(0.3 * scale)) <= 1e-9 * (1.0 + abs(base) + abs(rise1) + abs(rise2))):
        return False
    if is_real:
        candidate = -0.5 * a / b + rng.standard_normal() / sqrt(-2.0 * b)
    elif support.upper == inf:
        candidate = rng.standard_gamma(a + 1.0) / -b
    else:
        candidate = rng.beta(a + 1.0, b + 1.0)
    if not misfit(x) - rng.standard_exponential() < misfit(candidate):
        density(x)
    return True


@kernel
def improve(rng: Rng, density: Density, x: float, support: Support, noise: float) -> float:
    """For a start: move to the best of values near and far, and give its density. Noise lets it cross a plateau."""
    best, chosen = density(x), x
    is_short = support.discrete and support.upper - support.lower < 3 * REPAIR_SCALES
    for k in range(int(support.upper - support.lower + 1.0) if is_short else 3 * REPAIR_SCALES):
        reach = 0.05 * exp(k // 3 + rng.random())
        candidate = chosen + reach if k % 3 == 0 else chosen - reach
        if k % 3 == 2 and support.upper - support.lower < inf:
            candidate = support.lower + (support.upper - support.lower) * rng.random()
        if support.discrete:
            candidate = support.lower + k if is_short else round_half_away(candidate)
        if support.lower <= candidate <= support.upper:
            score = density(candidate) + noise * (rng.random() - 0.5)
            if score > best:
                best, chosen = score, candidate
    return density(chosen)
