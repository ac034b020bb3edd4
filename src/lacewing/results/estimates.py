"""Means and intervals of quantities that were worked out from a fit's draws."""

from typing import Any

import numpy as np
import pandas as pd

from lacewing.common.arrays import Floats
from lacewing.inference.mixing import blocks, sorted_quantile
from lacewing.results.summary import equal_tailed, in_order, interval_names, verify_interval


def estimates(draws: Floats, index: Any, level: float) -> pd.DataFrame:
    """A row for each column of draws."""
    verify_interval(level, "eti")
    low, high = interval_names(level, "eti")
    table = np.empty((draws.shape[1], 5))
    with np.errstate(all="ignore"):
        for columns, series in blocks(draws[None]):
            ordered = in_order(series)
            lower, upper = equal_tailed(ordered, level)
            moments = ordered.mean(axis=1), ordered.std(axis=1, ddof=1)
            table[columns] = np.column_stack([*moments, lower, sorted_quantile(ordered, 0.5), upper])
    return pd.DataFrame(table, index, ["mean", "sd", low, "q50", high])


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
