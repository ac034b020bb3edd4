"""The peaks of a smooth function of a few numbers, by Newton's method with finite differences."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from lacewing.common.arrays import Floats, Mask

MOST_STEPS = 40
LONGEST_STEP = 2.0  # at first; it is doubled for as long as that gains
WIDEST_SD = 10.0
SAME_PEAK_SDS = 2.0
LONG_TAIL_DROP = 3.7  # at 3 sds, where a normal has fallen by 4.5
MOST_STRETCHES, LEAST_LOG_STRETCH = 8, -8.0
SCAN_DISTANCES = 3 * 1.6 ** np.arange(12)  # in sds

Height = Callable[[Floats], float]  # never NaN


class Peak(NamedTuple):
    point: Floats
    height: float
    covariance: Floats

    @property
    def log_mass(self) -> float:
        return self.height + 0.5 * float(np.linalg.slogdet(self.covariance)[1])

    def is_near(self, point: Floats) -> bool:
        offset = point - self.point
        return bool(offset @ np.linalg.solve(self.covariance, offset) <= SAME_PEAK_SDS**2 * max(1, len(point) / 4))


def evaluations_to_climb(size: int) -> float:
    return 7 * (size * (size + 3) / 2 + 3)


@np.errstate(all="ignore")
def climb(
    height: Height, point: Floats, known: Sequence[Peak] = (), reach: float = np.inf, least_gain: float = 0.02
) -> Peak | None:
    """None where there is no slope to follow, or where it leads to a known peak. It stops once beyond `reach`."""
    start, level, widths = point, height(point), np.full(len(point), 1e-3)
    for _ in range(MOST_STEPS):
        if not np.isfinite(level) or any(peak.is_near(point) for peak in known):
            return None
        slope, curvature = _differences(height, point, level, widths)
        if not np.isfinite(curvature).all():
            return None
        scales = 1 / np.sqrt(np.maximum(np.abs(np.diag(curvature)), WIDEST_SD**-2))
        values, vectors = np.linalg.eigh(curvature * np.outer(scales, scales))
        root = scales[:, None] * vectors / np.sqrt(np.maximum(np.abs(values), 1e-6))
        covariance, widths = root @ root.T, np.minimum(0.1 * scales, 0.02 * np.maximum(1, np.abs(point)))
        step = covariance @ slope
        if step @ slope < 2 * least_gain or np.abs(point - start).max() >= reach:
            break
        step *= min(1, LONGEST_STEP / np.abs(step).max())
        if not (reached := _along(height, point, level, step, reach)):
            break
        point, level = reached
    return Peak(point, level, covariance)


def _differences(height: Height, point: Floats, level: float, widths: Floats) -> tuple[Floats, Floats]:
    steps = np.diag(widths)
    up, down = (np.array([height(point + sign * step) - level for step in steps]) for sign in (1, -1))
    curvature = np.diag(-(up + down))
    for i, j in combinations(range(len(point)), 2):
        curvature[i, j] = curvature[j, i] = up[i] + up[j] + level - height(point + steps[i] + steps[j])
    return (up - down) / (2 * widths), curvature / np.outer(widths, widths)


def _along(height: Height, point: Floats, level: float, step: Floats, reach: float) -> tuple[Floats, float] | None:
    for shrink in 4.0 ** -np.arange(8):
        if (reached := height(point + shrink * step)) > level:
            step = shrink * step
            while np.abs(step).max() < min(reach / 2, 1e6) and (further := height(point + 2 * step)) > reached:
                step, reached = 2 * step, further
            return point + step, reached
    return None


def long_tails(height: Height, peak: Peak) -> list[Peak]:
    """Stretches of the ridges that fall far more slowly than a normal, as where a variance may be nearly 0."""
    found = []
    for k, sign in np.ndindex(len(peak.point), 2):
        step = (2 * sign - 1) * peak.covariance[k] / np.sqrt(peak.covariance[k, k])
        if height(peak.point + 3 * step) < peak.height - LONG_TAIL_DROP:
            continue
        others, point, step = np.arange(len(step)) != k, peak.point + step, 1.5 * step
        for _ in range(MOST_STRETCHES):
            reached = point + step
            if not (top := climb(partial(_across, height, reached, others), reached[others], least_gain=0.2)):
                break
            reached[others], covariance = top.point, np.zeros_like(peak.covariance)
            covariance[np.ix_(others, others)], step = top.covariance, reached - point
            stretch = Peak(point := reached, top.height, covariance + np.outer(step, step) / 4)
            if stretch.log_mass < peak.log_mass + LEAST_LOG_STRETCH:
                break
            found.append(stretch)
            step = 1.5 * step
    return found


def _across(height: Height, point: Floats, free: Mask, values: Floats) -> float:
    point = point.copy()
    point[free] = values
    return height(point)


def rising_slopes(height: Height, peak: Peak, lowest: Floats, highest: Floats) -> list[Floats]:
    """Points, the highest first, where the function rises again along one coordinate from a peak."""
    found = []
    for k, sign in np.ndindex(len(peak.point), 2):
        points = np.tile(peak.point, (len(SCAN_DISTANCES), 1))
        points[:, k] += (2 * sign - 1) * SCAN_DISTANCES * np.sqrt(peak.covariance[k, k])
        points = points[(lowest[k] < points[:, k]) & (points[:, k] < highest[k])]
        heights = np.array([peak.height, *map(height, points)])
        if (is_rising := heights[1:] > heights[:-1]).any():
            found.append(max(zip(heights[1:][is_rising], points[is_rising], strict=True), key=lambda top: top[0]))
    return [point for _, point in sorted(found, key=lambda top: -top[0])]
