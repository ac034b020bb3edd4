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


def for_print(table: pd.DataFrame) -> list[list[str]]:
    """Rows of a name, an estimate, its interval, and any ratio with its interval, as a journal would round them."""
    rows = []
    for key, row in table.iterrows():
        name = ", ".join(map(str, key)) if isinstance(key, tuple) else str(key)
        cells = [name, *_with_interval(row["mean"], row["q2.5"], row["q97.5"], row["sd"])]
        if "ratio" in row:
            ratio, low, high = row[["ratio", "ratio_q2.5", "ratio_q97.5"]]
            cells += ["", ""] if np.isnan(ratio) else _with_interval(ratio, low, high, min(low, (high - low) / 4))
        rows.append(cells)
    return rows


def _with_interval(estimate: float, low: float, high: float, spread: float) -> list[str]:
    """To the second digit of the spread."""
    decimals = 1 - int(np.floor(np.log10(spread))) if 0 < spread < np.inf else 99
    form = f"z,.{max(decimals, 0)}f" if decimals <= 7 and abs(high) < 1e9 else ".3g"
    return [format(estimate, form), f"{low:{form}} to {high:{form}}"]
