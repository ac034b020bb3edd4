"""Counts as functions of a normal score: smoothly, for NUTS to follow, and in steps, for the exact model.

The steps cut the line into a cell for each value, whose normal mass is very nearly that value's probability. The smooth
function runs through the middles of the steps. Neither has to be exact, since `coupling.py` corrects for both.
"""

from dataclasses import dataclass, replace
from math import inf
from typing import Any

from lacewing.compiler.intrinsics import floor, lgamma, log, log1p, sqrt
from lacewing.compiler.kernels import kernel
from lacewing.library import discrete
from lacewing.library.distribution import Distribution, Kernel
from lacewing.library.links import normal_cdf, probit

LEAST_VARIANCE = 0.05  # so that a count whose mean goes to 0 follows it in proportion, and not as a root
ROUNDING_OF_CORNER = 0.1
LEAST_MEAN = 1e-200
LEAST_LOG = -30.0
EULER = 0.5772156649015329
STIFFNESS = 3.0  # of the penalty on a count that is out of its range
MOST_SEARCH_STEPS = 200


@dataclass(frozen=True, eq=False, kw_only=True)
class SmoothCount(Distribution):
    """The first parameter is the least value. The kernels take the others, and count from that value."""

    moments: Kernel  # a mean and an sd
    value: Kernel  # of `(score, *parameters)`
    edge: Kernel  # of `(x, *parameters)`: the score at which x gives way to x + 1
    largest: Kernel

    def centring(self, least: float, *given: float) -> tuple[float, float]:
        """The mean and sd of the normal effect that it is centred as."""
        mean, sd = self.moments(*given)
        return least + mean, sd


@kernel
def _growth(score: float, spread: float) -> float:
    """A Poisson count over its mean, whose power of 2/3 is nearly normal. `spread` is about 1 / sqrt(mean)."""
    root = 1.0 + spread * (score * (2 / 3) - spread * (1 / 9 + ROUNDING_OF_CORNER / 4))
    root = 0.5 * (root + sqrt(root * root + ROUNDING_OF_CORNER * (spread * spread)))
    return root * sqrt(root)


@kernel
def _deviance_ratio(x: float, mean: float) -> float:
    """The Poisson deviance over (x - mean)²."""
    excess = (x - mean) / mean
    if abs(excess) < 1e-3:
        return (1.0 - excess * (1 / 3 - excess * (1 / 6 - excess / 10))) / mean
    return 2.0 * (x * log(x / mean) - (x - mean)) / (x - mean) ** 2


@kernel
def _poisson_edge(x: float, rate: float) -> float:
    """This and the binomial's are the normal approximations of Peizer and Pratt (1968)."""
    return (x - rate + 2 / 3 + 0.02 / (x + 1.0)) * sqrt(_deviance_ratio(x + 0.5, max(rate, LEAST_MEAN)))


@kernel
def _binomial_edge(x: float, trials: float, p: float) -> float:
    q = 1.0 - p
    gap = x + 2 / 3 - (trials + 1 / 3) * p + 0.02 * (q / (x + 1.0) - p / (trials - x) + (q - 0.5) / (trials + 1.0))
    successes = _deviance_ratio(x + 0.5, max(trials * p, LEAST_MEAN))
    failures = _deviance_ratio(trials - x - 0.5, max(trials * q, LEAST_MEAN))
    return gap * sqrt((successes + failures) * trials / (trials + 1 / 6))


@kernel
def _binomial_value(score: float, trials: float, p: float) -> float:
    """Successes and failures as two Poisson counts, scaled to add up to the trials."""
    n, q = max(trials, 0.0), 1.0 - p
    successes = p * _growth(score, sqrt(q / (n * p + LEAST_VARIANCE)))
    return n * successes / (successes + q * _growth(-score, sqrt(p / (n * q + LEAST_VARIANCE))))


def _smooth(name: str, parameters: tuple[str, ...], **kernels: Any) -> SmoothCount:
    return SmoothCount(name, ("least", *parameters), lambda *_: 0.0, **kernels)


poisson = _smooth(
    "poisson",
    ("rate",),
    moments=lambda rate: (rate, sqrt(rate + LEAST_VARIANCE)),
    value=lambda score, rate: rate * _growth(score, 1.0 / sqrt(rate + LEAST_VARIANCE)),
    edge=_poisson_edge,
    largest=lambda rate: inf,
)
binomial = _smooth(
    "binomial",
    ("trials", "p"),
    moments=lambda trials, p: (trials * p, sqrt(abs(trials) * p * (1.0 - p) + LEAST_VARIANCE)),
    value=_binomial_value,
    edge=_binomial_edge,
    largest=lambda trials, p: trials,
)
uniform = _smooth(
    "uniform",
    ("largest",),
    moments=lambda largest: (0.5 * largest, 0.3 * (largest + 1.0)),
    value=lambda score, largest: largest * normal_cdf(score),
    edge=lambda x, largest: probit((x + 1.0) / (largest + 1.0)),
    largest=lambda largest: largest,
)


@kernel
def count_at(law: SmoothCount, score: float, *given: float) -> float:
    """The value whose cell holds the score, by steps that double from the smooth value, and then by halving."""
    low, high, step = 0.0, law.largest(*given), 1.0
    x = min(floor(law.value(score, *given) + 0.5), high - 1.0)
    for _ in range(MOST_SEARCH_STEPS):
        if not low < high:
            break
        if law.edge(x, *given) <= score:
            low, x = x + 1.0, x + step
        else:
            high, x = x, x - step
        step = 2.0 * step
        if not low <= x < high:
            x = floor(0.5 * (low + high))
    return low


@kernel
def cell_of(law: SmoothCount, x: float, *given: float) -> tuple[float, float, float]:
    """The least and greatest score that give x, and one between them at which the smooth value is near x."""
    low = law.edge(x - 1.0, *given) if x > 0 else -inf
    high = law.edge(x, *given) if x < law.largest(*given) else inf
    if low > -inf and high < inf:
        return low, high, 0.5 * (low + high)
    return low, high, min(max(0.0, low + 0.7), high - 0.7)


@kernel
def _soft_term(count: float, log_mean: float) -> float:
    """log(mean^count / count!), which below 0 goes on as a parabola."""
    inside, outside = max(count, 0.0), min(count, 0.0)
    return inside * max(log_mean, LEAST_LOG) - lgamma(inside + 1.0) + outside * (EULER - STIFFNESS * outside)


@kernel
def _soft_binomial(x: float, trials: float, p: float) -> float:
    orders = lgamma(max(x, 0.0) + max(trials - x, 0.0) + 1.0)
    return orders + _soft_term(x, log(p)) + _soft_term(trials - x, log1p(-p))


# Densities for a value and a number of trials that need be neither whole nor in range.
SOFTENED = {
    discrete.binomial: replace(discrete.binomial, log_density=_soft_binomial),
    discrete.poisson: replace(discrete.poisson, log_density=lambda x, rate: _soft_term(x, log(rate)) - rate),
}
