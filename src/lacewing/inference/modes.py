"""Weighing the mode that a chain is in, finding slopes up to others, and telling whether two chains share one."""

import math
from collections.abc import Sequence

import numpy as np

from lacewing.common.arrays import Floats, Ints
from lacewing.common.errors import LacewingError
from lacewing.inference.chain import Chain, evaluate_each
from lacewing.inference.metric import fit_metric
from lacewing.inference.sites import position_for, window_for
from lacewing.inference.starts import extent_of

POINTS_BETWEEN = 15
DEEPEST_DIP = 3.0  # in log density, that a chain crosses with ease
MOST_SDS_APART, FAR_IN_SDS = 6.0, 4.5
MOST_SLOPES = 3
SCAN_DISTANCES = 3 * 1.4 ** np.arange(48)  # in sds; a slope up to another mode spans a larger ratio than this
VARIANCE_OF_A_POINT = 1 / (2 * math.pi * math.e)  # of the normal that has the entropy of a single whole number


class Scout(Chain):
    """A model may stop with an error far from its posterior. That loses the scout, and does not end the run."""

    is_lost = False

    def advance(self, stats: Floats, values: Floats | None, positions: Floats | None, thin: int) -> int:
        try:
            return 0 if self.is_lost else super().advance(stats, values, positions, thin)
        except LacewingError:
            self.is_lost = True
            return 0

    def evaluate(self, function: str, points: Floats, width: int) -> tuple[Floats, Floats]:
        try:
            return super().evaluate(function, points, width)
        except LacewingError:
            return np.full(len(points), np.nan), np.full((len(points), width), np.nan)


def log_mass(chain: Chain, log_densities: Floats, window: Floats) -> float:
    """Mean log density plus entropy, less a constant, from a window of draws that the chain has just made."""
    with np.errstate(all="ignore"):
        volume = 0.0
        if dimension := chain.target.dimension:
            draws, gradients = centred([chain], window[None])[:, 0]
            volume = fit_metric(draws, gradients, chain.metric.scales[:dimension], 1e12).log_volume()
        return float(log_densities.mean() + volume + stepped_volume(chain))


def stepped_volume(chain: Chain) -> float:
    if (stepped := chain.target.stepped) is None:
        return 0.0
    variances = chain.moments()[1][chain.target.dimension :] + np.where(stepped.discrete, VARIANCE_OF_A_POINT, 1e-300)
    return 0.5 * float(np.log(variances).sum())


def centred(chains: Sequence[Chain], windows: Floats) -> Floats:
    """Draws, and then gradients, about each chain's means. Both are 0 where there is no gradient.

    Gradients are taken under the chain's present centring and state.
    """
    log_densities, gradients = evaluate_each(chains, "density", windows, windows.shape[2])
    usable = (np.isfinite(log_densities) & (np.abs(gradients) < 1e150).all(axis=2))[..., None]
    parts = np.where(usable, [windows, gradients], 0)
    return np.where(usable, parts - parts.sum(axis=2, keepdims=True) / usable.sum(axis=1, keepdims=True).clip(1), 0)


def on_slopes(chain: Chain, position: Floats, scales: Floats, scanned: Ints) -> list[Floats]:
    """The highest points where the density, along one coordinate from a position, rises again after it has fallen."""
    (centre, extent), tops = extent_of(chain.target), []
    for k, sign in ((k, sign) for k in scanned for sign in (-1, 1)):
        values = position[k] + sign * SCAN_DISTANCES * scales[k]
        values = values[np.abs(values - centre[k]) < extent[k] + abs(position[k] - centre[k])]
        points = np.tile(position, (len(values), 1))
        points[:, k] = values
        heights, gradients = chain.evaluate("density", points, len(position))
        slopes = np.where(np.isfinite(heights), sign * gradients[:, k], np.nan)
        is_rising = (slopes > 0) & np.logical_or.accumulate(slopes < 0)
        if is_rising.any():
            top = np.argmax(np.where(is_rising, heights, -np.inf))
            tops.append((heights[top], points[top]))
    return [point for _, point in sorted(tops, key=lambda top: -top[0])[:MOST_SLOPES]]


def are_apart(chain: Chain, other: Chain, spread: float) -> bool:
    """Whether a valley lies between them, or a gap in height or in a stepped unknown.

    `spread` is the sd of the log density in the first chain's mode.
    """
    if _differ_in_steps(chain, other):
        return True
    dimension = chain.target.dimension
    start, end = chain.position, position_for(chain, other)
    # The straight line rises by a quarter for each coordinate that differs by chance, which can fill a valley.
    is_far = np.abs(end - start) > FAR_IN_SDS * chain.metric.scales[:dimension]
    if is_far.any() and _has_valley(_heights_between(chain, start, np.where(is_far, end, start))):
        return True
    if _has_valley(heights := _heights_between(chain, start, end)):
        return True
    return not abs(heights[0] - heights[-1]) <= DEEPEST_DIP + MOST_SDS_APART * spread


def _heights_between(chain: Chain, start: Floats, end: Floats) -> Floats:
    heights = chain.evaluate("density", np.linspace(start, end, POINTS_BETWEEN + 2), len(start))[0]
    return np.nan_to_num(heights, nan=-np.inf, neginf=-np.inf)


def _has_valley(heights: Floats) -> bool:
    highest_before, highest_after = np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1]
    return bool((np.minimum(highest_before, highest_after) > heights + DEEPEST_DIP).any())


def stay_apart(chain: Chain, window: Floats, other: Chain, their_window: Floats) -> bool:
    """Whether their draws keep to separate ranges of an unknown or of height.

    Two points on one curved ridge seem apart, as the line between them leaves it.
    """
    windows = [
        np.column_stack([rows, chain.evaluate("density", rows, rows.shape[1])[0]])
        for rows in (window, window_for(chain, other, their_window))
    ]
    (low, high), (their_low, their_high) = (np.quantile(each, [0.05, 0.95], axis=0) for each in windows)
    return _differ_in_steps(chain, other) or not ((low <= their_high) & (their_low <= high)).all()


def _differ_in_steps(chain: Chain, other: Chain) -> bool:
    dimension = chain.target.dimension
    (ours, our_variance), (theirs, their_variance) = (np.array(c.moments())[:, dimension:] for c in (chain, other))
    variance = np.minimum(our_variance + their_variance, np.minimum(our_variance, their_variance) + VARIANCE_OF_A_POINT)
    return bool((np.abs(ours - theirs) > MOST_SDS_APART * np.sqrt(variance)).any())
