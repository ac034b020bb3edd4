"""Whether two sets of draws are from one posterior. R-hat would miss a small set that differs from a large one."""

import numpy as np
from numpy.typing import NDArray

from lacewing.common.arrays import Floats
from lacewing.inference.mixing import FEWEST_DRAWS, LARGEST, RELATIVE_NOISE, blocks, effective_size, split

PROBABILITIES = (0.05, 0.25, 0.5, 0.75, 0.95)
FALSE_ALARM_RATE = 1e-4  # of all the columns together


def disagree(values: Floats, first: slice, second: slice) -> NDArray[np.bool_]:
    """By column of (chain, draw, column) values: whether two spans differ in their shares below a common quantile."""
    from scipy.special import chdtri

    found = np.zeros(values.shape[2], bool)
    limit = chdtri(1, FALSE_ALARM_RATE / (len(PROBABILITIES) * max(1, len(found))))
    for columns, series in blocks(values):
        series = np.nan_to_num(series, nan=LARGEST).clip(-LARGEST, LARGEST)
        highest = series.max(axis=(1, 2), keepdims=True)
        for cut in np.quantile(series, PROBABILITIES, axis=(1, 2), method="lower", keepdims=True):
            noise = RELATIVE_NOISE * np.abs(cut)  # equal values may be rounded differently in the two spans
            below = np.where(cut + noise < highest, series <= cut + noise, series < cut - noise)
            found[columns] |= _g_statistic([below[..., first], below[..., second]]) > limit
    return found


def _g_statistic(events: list[NDArray[np.bool_]]) -> Floats:
    """Of equal probabilities, on effective counts. Unlike a z-score, it is not misled by a single rare event."""
    from scipy.special import rel_entr

    efficiency = np.ones(len(events[0]))  # the least that any span shows, since a short or constant one shows little
    for part in events:
        if part.shape[2] >= FEWEST_DRAWS:
            efficiency = np.fmin(efficiency, effective_size(split(part)) / part[0].size)
    sizes, shares = np.array([[part[0].size] for part in events]), np.array([part.mean((1, 2)) for part in events])
    common = (sizes * shares).sum(axis=0) / sizes.sum()
    return 2 * efficiency * (sizes * (rel_entr(shares, common) + rel_entr(1 - shares, 1 - common))).sum(axis=0)
