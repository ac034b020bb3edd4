"""Means and intervals of quantities that were worked out from a fit's draws."""

from typing import Any

import numpy as np
import pandas as pd

from lacewing.common.arrays import Floats
from lacewing.results.summary import interval_names, verify_interval


def estimates(draws: Floats, index: Any, level: float) -> pd.DataFrame:
    """A row for each column of draws."""
    verify_interval(level, "eti")
    low, high = interval_names(level, "eti")
    with np.errstate(all="ignore"):
        quantiles = np.quantile(draws, [(1 - level) / 2, 0.5, (1 + level) / 2], axis=0)
        columns = {"mean": draws.mean(axis=0), "sd": draws.std(axis=0, ddof=1)}
    return pd.DataFrame(columns | dict(zip((low, "q50", high), quantiles, strict=True)), index)
