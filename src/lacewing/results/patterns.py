"""Shapes that bad mixing leaves in draws. A series has shape (chain, draw), and several (chain, draw, column)."""

import numpy as np
from numpy.typing import NDArray

from lacewing.common.arrays import Floats
from lacewing.inference.mixing import effective_size, gelman_rubin, split

AGREEING_R_HAT, DISAGREEING_R_HAT = 1.05, 1.2
STEADY_ESS = 20  # of one chain alone
SEPARATION = 2.5  # in sds; the two sorted values of an exchangeable pair are only 1.4 apart
VALLEY = 2.0  # a gap's mean in its own sds; that of a normal difference is 1.3, and of a uniform one 1.7
FUNNEL_CORRELATION = 0.7
FUNNEL_WIDENING = 3  # ratio of the widest spread to the narrowest
RIDGE_CORRELATION = 0.95
GATHERED = 0.25  # the divergences' mean rank lies in an outer quarter
RUNAWAY_GROWTH = 1e6


def swap_places(components: Floats) -> bool:
    """Whether distinct components exchange their values, within chains or between them."""
    ordered = np.sort(components, axis=2)
    if np.any(gelman_rubin(split(ordered.transpose(2, 0, 1))) > AGREEING_R_HAT):
        return False
    centres, spreads = ordered.mean(axis=(0, 1)), ordered.std(axis=(0, 1))
    is_wide = np.diff(centres) > SEPARATION * (spreads[1:] + spreads[:-1]) / 2
    # Parts of a fixed whole push one another apart, and pile up near 0. Only their log ratios show separate modes.
    totals = components.sum(axis=2)
    is_simplex = ordered.min() >= 0 and np.allclose(totals, totals[0, 0])
    gaps = np.diff(np.log(ordered.clip(np.finfo(float).tiny)) if is_simplex else ordered, axis=2)
    for gap in np.flatnonzero(is_wide & (gaps.mean(axis=(0, 1)) > VALLEY * gaps.std(axis=(0, 1)))):
        below = np.mean(components <= ordered[:, :, gap, None], axis=(0, 1))
        if np.any((below > 0.05) & (below < 0.95)):
            return True
    return False


def settle_apart(series: Floats) -> bool:
    """Whether chains that each mix well disagree with one another."""
    if len(series) < 2 or not gelman_rubin(series[None])[0] > DISAGREEING_R_HAT:
        return False
    return bool(np.all(effective_size(split(series[:, None])) > STEADY_ESS))


def climbs_then_settles(log_density: Floats) -> bool:
    """Whether some chain starts far below a level that it then holds."""
    length = log_density.shape[1]
    opening, late = log_density[:, : length // 20], log_density[:, length // 2 :]
    steady = effective_size(split(late[:, None])) > min(STEADY_ESS, length / 10)
    return bool(np.any(steady & (opening.mean(axis=1) < late.mean(axis=1) - 5 * late.std(axis=1))))


def wanders(series: Floats) -> bool:
    """Whether the chains behave as random walks, which get the further the longer they run, or explode."""
    length = series.shape[1]
    sizes = np.abs(series)
    early, late = np.median(sizes[:, : length // 4], axis=1), np.median(sizes[:, -length // 4 :], axis=1)
    if np.mean((late > RUNAWAY_GROWTH * early) & (late > RUNAWAY_GROWTH)) >= 0.5:
        return True
    # Medians, so that a few leaps between modes do not count. A random walk's ratio is the root of 10.
    near, far = (np.median(np.abs(series[:, lag:] - series[:, :-lag])) for lag in (length // 40, length // 4))
    return bool(far > 2.2 * near)


def governing_scale(effects: Floats, scales: Floats) -> tuple[int, int] | None:
    """The column of `scales` that the spread of the effects follows, and whether the neck is at its low end (-1)
    or, as for a precision, its high end (1)."""
    spread = effects.std(axis=2).ravel()
    narrow, wide = np.quantile(spread, [0.025, 0.975])
    if not scales.shape[2] or not wide > FUNNEL_WIDENING * narrow:
        return None
    correlations = _correlations(_ranks(spread), _ranks(scales.reshape(len(spread), -1)))
    best = int(np.abs(correlations).argmax())
    return (best, -int(np.sign(correlations[best]))) if abs(correlations[best]) > FUNNEL_CORRELATION else None


def gathering(series: Floats, marked: NDArray[np.bool_]) -> float:
    """The mean rank of the marked draws, from -1/2 (all lowest) to 1/2; zero where chance could explain it."""
    if not marked.any():
        return 0.0
    shift = float(np.mean(_ranks(series.ravel())[marked.ravel()]) / series.size - 0.5)
    return shift if abs(shift) > 3 / np.sqrt(12 * marked.sum()) else 0.0


def lockstep(series: Floats, others: Floats) -> Floats:
    """The correlation with each of the others, or zero where their steps are unrelated.

    Independent random walks often correlate by chance, but their steps do not.
    """
    width = others.shape[2]
    levels = _correlations(series.ravel(), others.reshape(-1, width))
    steps = _correlations(np.diff(series, axis=1).ravel(), np.diff(others, axis=1).reshape(-1, width))
    return np.where(steps * np.sign(levels) > 0.3, levels, 0)


def _correlations(x: Floats, columns: Floats) -> Floats:
    x, columns = x - x.mean(), columns - columns.mean(axis=0)
    return np.nan_to_num(x @ columns / (np.linalg.norm(x) * np.linalg.norm(columns, axis=0)))


def _ranks(values: Floats) -> Floats:
    from scipy.stats import rankdata

    return rankdata(values, axis=0)
