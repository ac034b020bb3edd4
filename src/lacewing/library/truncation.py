"""Masses, draws and quantiles that follow from any univariate distribution's CDFs. Bounds are inclusive."""

from math import inf, nan
from typing import Any

from lacewing.compiler.intrinsics import Rng, ceil, detach, exp, floor, is_nan, log, log1p, sqrt, with_partials
from lacewing.compiler.ir import Node, Scalar
from lacewing.compiler.kernels import kernel
from lacewing.library.special.logs import LOG_TWO, log_add_exp, log_diff_exp

PLAIN_TRIES = 20  # about the cost of one search on the CDF
NARROW = 1e-5  # tails whose logs are closer than this would cancel, and the midpoint rule is then the more exact
SMALLEST_FLOAT = 5e-324


def _is_always_at_most(a: Scalar, b: Scalar) -> bool:
    """Whether a <= b follows from those of the two that are constants."""
    return bool((inf if isinstance(a, Node) else a) <= (-inf if isinstance(b, Node) else b))


@kernel
def _just_below(distribution: Any, lower: float) -> float:
    """The x for which X > x means X >= lower."""
    return ceil(lower) - 1.0 if distribution.discrete else lower


@kernel
def _log_tail(distribution: Any, upper: bool, x: float, *parameters: Any) -> float:
    return distribution.log_ccdf(x, *parameters) if upper else distribution.log_cdf(x, *parameters)


@kernel
def log_mass_between(distribution: Any, lower: float, upper: float, *parameters: Any) -> float:
    """log P(lower <= X <= upper). An improper distribution has nothing to normalise, and gives 0."""
    least, greatest = distribution.support(*parameters)
    keeps_bottom, keeps_top = _is_always_at_most(lower, least), _is_always_at_most(greatest, upper)
    if distribution.log_cdf is None or (keeps_bottom and keeps_top):
        return 0.0
    if keeps_bottom:
        return distribution.log_cdf(upper, *parameters)
    below = _just_below(distribution, lower)
    if keeps_top:
        return distribution.log_ccdf(below, *parameters)
    larger, smaller = distribution.log_cdf(upper, *parameters), distribution.log_cdf(below, *parameters)
    if smaller > -LOG_TWO:
        larger, smaller = distribution.log_ccdf(below, *parameters), distribution.log_ccdf(upper, *parameters)
    if not distribution.discrete and lower < upper and abs(larger - smaller) < NARROW:
        return log(upper - lower) + distribution.log_density(0.5 * (lower + upper), *parameters)
    return -inf if larger <= smaller else log_diff_exp(larger, smaller)


@kernel
def _between(low: float, high: float) -> float:
    """A point that halves the search: in the exponent first, so that any float is reached in about 64 steps."""
    if low < 0 < high:
        return 0.0
    near, far, sign = (low, high, 1.0) if high > 0 else (-high, -low, -1.0)
    if far == inf:
        return sign * (2.0 * near + 1.0)  # with care, since some CDFs cost more the further out they are
    return sign * (sqrt(max(near, SMALLEST_FLOAT)) * sqrt(far) if far > 4.0 * near else near + 0.5 * (far - near))


@kernel
def _invert(distribution: Any, upper: bool, log_tail: float, lower_end: float, upper_end: float, *given: Any) -> float:
    """The least x between the ends at which the given tail has passed the given value."""
    least, greatest = distribution.support(*given)
    low, high = detach(_just_below(distribution, max(lower_end, least))), detach(min(upper_end, greatest))
    if distribution.discrete:
        high = floor(high)
    while True:
        x = _between(low, high)
        if distribution.discrete:
            x = max(floor(x), low + 1.0)
        if not low < x < high:
            break
        reached = _log_tail(distribution, upper, x, *given)
        if is_nan(reached):
            low, high = nan, nan
        elif reached <= log_tail if upper else reached >= log_tail:
            high = x
        else:
            low = x
    return high


@kernel
def draw_between(distribution: Any, rng: Rng, lower: float, upper: float, *parameters: Any) -> float:
    """By rejection where that soon succeeds, else by inverting the log of a tail. NaN where the range has no mass."""
    for _ in range(PLAIN_TRIES):
        x = distribution.draw(rng, *parameters)
        if lower <= x <= upper or is_nan(x):
            return x
    below = _just_below(distribution, lower)
    from_top = distribution.log_cdf(below, *parameters) > -LOG_TWO
    u = rng.random()
    at_lower, at_upper = nan, nan
    for end in range(2):  # a loop, so that the CDFs are compiled once
        at_lower, at_upper = at_upper, _log_tail(distribution, from_top, below if end == 0 else upper, *parameters)
    log_tail = log_add_exp(log1p(-u) + at_lower, log(u) + at_upper)
    # Equal tails mean no mass, except over a continuous range too narrow for them to resolve.
    if not (log_tail > -inf and below < upper) or (distribution.discrete and at_lower == at_upper):
        return nan
    return _invert(distribution, from_top, log_tail, lower, upper, *parameters)


@kernel
def quantile(distribution: Any, probability: float, *parameters: Any) -> float:
    """The least x with P(X <= x) >= probability."""
    if distribution.quantile is not None:
        return distribution.quantile(probability, *parameters)
    least, greatest = distribution.support(*parameters)
    if not 0 <= probability <= 1 or is_nan(distribution.log_cdf(-inf, *parameters)):
        return nan
    if probability == 0 or probability == 1:
        return float(least if probability == 0 else greatest)
    from_top = probability > 0.5
    log_tail = log1p(-probability) if from_top else log(probability)
    if distribution.discrete:
        # The slack keeps rounding from moving the quantile of a CDF value on to the next count.
        return _invert(distribution, from_top, log_tail + (1e-12 if from_top else -1e-12), -inf, inf, *parameters)
    x = _invert(distribution, from_top, log_tail, -inf, inf, *parameters)
    # The tail at x equals its target whatever the arguments, which gives the derivatives of x.
    miss = _log_tail(distribution, from_top, x, *parameters) - log_tail
    slope = exp(log_tail - distribution.log_density(x, *parameters))
    return with_partials(x, (miss, slope if from_top else -slope))
