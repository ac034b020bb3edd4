"""Making NUTS on a smooth stand-in exact for a model with counts.

A position holds the continuous unknowns, and then a score for each count. Given the counts, each score lies in a cell.
The scores are drawn within their cells, NUTS moves the whole position on the stand-in, and the cells that it ends in
give new counts. NUTS is reversible, so Metropolis's test needs only the *weight* at both ends: the exact density times
that of the scores in their cells, over the stand-in's.

Within its cell a score follows the stand-in's slope at the middle. Rounding then changes the weight only to the second
order, so hundreds of counts can move at once.
"""

from collections.abc import Callable
from math import inf, pi
from typing import NamedTuple

from lacewing.compiler.intrinsics import Matrix, Rng, Vector, copy, exp, external, is_finite, log, log1p, sqrt, zeros
from lacewing.compiler.kernels import kernel
from lacewing.library.links import log_normal_cdf, normal_cdf
from lacewing.library.special.logs import expm1

Density = Callable[[Vector, Vector], float]  # of a position; it adds its gradient to the second argument

LOW, HIGH, MIDDLE = CELL_ROWS = range(3)
# WEIGHT is the log weight at the kept position. Of recent proposals in warm-up, POSSIBLE is the share whose counts were
# possible, and NOISE the mean change in their log weights. STEP is that of `hamiltonian`.
WEIGHT, POSSIBLE, NOISE, STEP, ADAPTED, TRIED, ACCEPTED = STATUS = range(7)
MOST_NOISE, FORGETTING = 8.0, 0.025
MOST_LEAPFROG_STEPS = 8
LEAPFROG_ACCEPTANCE = 0.75


class Coupling(NamedTuple):
    smooth: Density
    exact: Density  # of the continuous unknowns, with the counts as they stand
    find_cells: Callable[[Vector, bool], None]  # if asked, it first sets the counts from the position's scores
    cells: Matrix
    curvatures: Vector  # by coordinate: of the exact density for the continuous unknowns, and else of the stand-in
    status: Vector


@kernel
def _within(rng: Rng, low: float, high: float, x: float, draws: bool) -> tuple[float, float]:
    """A standard normal draw between bounds, or else x, and its log density there, less a constant."""
    sign = -1.0 if low + high > 0 else 1.0
    log_top = log_normal_cdf(max(sign * low, sign * high))
    bottom = min(sign * low, sign * high)
    share = -expm1(log_normal_cdf(bottom) - log_top) if bottom > -inf else 1.0
    if draws:
        x = sign * external("special", "ndtri_exp")(log_top + log1p(-share * rng.random()))
    return x, -0.5 * x * x - log_top - log(share)


@kernel(checked=False)
def _learn(curvatures: Vector, slopes: Vector, least: float) -> None:
    """A mean curvature is a mean square slope. The steps are bounded, since early slopes can be huge."""
    for k in range(len(curvatures)):
        if is_finite(slopes[k]):
            change = min(slopes[k] ** 2 / curvatures[k] - 1.0, 4.0)
            curvatures[k] = max(curvatures[k] * exp(0.08 * change), least)


@kernel(checked=False)
def weigh(rng: Rng, coupling: Coupling, position: Vector, draws: bool, adapts: bool) -> float:
    """The log weight, which is -inf where the counts are impossible.

    With `draws` the scores are drawn to suit the counts. Without, the counts are set to suit the scores.
    """
    cells, curvatures = coupling.cells, coupling.curvatures
    first = len(position) - cells.shape[1]
    coupling.find_cells(position, not draws)
    middle, slopes = copy(position), zeros(len(position))
    weight = coupling.exact(position, slopes)
    if not is_finite(weight):
        return -inf
    if adapts:
        _learn(curvatures[:first], slopes[:first], 1e-8)
    middle[first:] = cells[MIDDLE]
    coupling.smooth(middle, slopes)
    for k in range(first, len(position)):
        root = sqrt(curvatures[k])
        centre = middle[k] + (slopes[k] / curvatures[k] if is_finite(slopes[k]) else 0.0)
        low, high = (cells[LOW, k - first] - centre) * root, (cells[HIGH, k - first] - centre) * root
        score, log_density = _within(rng, low, high, (position[k] - centre) * root, draws)
        weight += log_density
        if draws:
            position[k] = centre + score / root
    slopes[:] = 0.0
    weight = weight - coupling.smooth(position, slopes)
    if adapts:
        _learn(curvatures[first:], slopes[first:], 1.0)
    return weight


@kernel(checked=False)
def is_accepted(rng: Rng, status: Vector, weight: float, adapts: bool) -> bool:
    """Warm-up takes every proposal that is possible, and so follows the stand-in, however poor the start."""
    change = weight - status[WEIGHT]
    if adapts:
        status[POSSIBLE] += FORGETTING * (float(is_finite(weight)) - status[POSSIBLE])
        if is_finite(change):
            status[NOISE] += FORGETTING * (min(abs(change), MOST_NOISE) - status[NOISE])
        return is_finite(weight)
    result = is_finite(change) and change > -rng.standard_exponential()
    status[TRIED] += 1.0
    status[ACCEPTED] += float(result)
    return result


@kernel(checked=False)
def expected_acceptance(status: Vector) -> float:
    """From warm-up, as if the log weights were normal."""
    return status[POSSIBLE] * 2.0 * normal_cdf(-status[NOISE] * (sqrt(2.0 * pi) / 4.0))


@kernel(checked=False)
def hamiltonian(rng: Rng, coupling: Coupling, position: Vector, adapts: bool) -> None:
    """A short trajectory of the continuous unknowns alone, which moves them where no proposal is accepted."""
    size, status = len(position) - coupling.cells.shape[1], coupling.status
    point, momenta, slopes = copy(position[:size]), zeros(size), zeros(size)
    for k in range(size):
        momenta[k] = rng.standard_normal()
    steps, gain = 2 + int((MOST_LEAPFROG_STEPS - 1) * rng.random()), 0.0
    for taken in range(steps + 1):
        slopes[:] = 0.0
        height, is_end = coupling.exact(point, slopes), taken == 0 or taken == steps
        before = after = 0.0
        for k in range(size):
            step = status[STEP] / sqrt(coupling.curvatures[k])
            before += momenta[k] ** 2
            momenta[k] = momenta[k] + (0.5 if is_end else 1.0) * step * slopes[k]
            after += momenta[k] ** 2
            point[k] = point[k] + (step * momenta[k] if taken < steps else 0.0)
        if is_end:
            gain = gain + (0.5 * before - height if taken == 0 else height - 0.5 * after)
    chance = exp(min(gain, 0.0)) if is_finite(gain) else 0.0
    if rng.random() < chance:
        position[:size] = point
    if adapts:
        status[ADAPTED] += 1.0
        status[STEP] = status[STEP] * exp((chance - LEAPFROG_ACCEPTANCE) / sqrt(min(status[ADAPTED], 25.0)))
