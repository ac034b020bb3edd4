"""Posterior probabilities of the values of discrete quantities, and of statements."""

import numpy as np
import pandas as pd

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.inference.mixing import FEWEST_DRAWS, effective_size, split
from lacewing.results.layout import is_whole
from lacewing.results.table import Table

MOST_CELLS = 10_000_000


def of_values(table: Table) -> pd.DataFrame:
    """A row for each element, and a column for each value that any of them took."""
    flat = table.draws.values.reshape(-1, table.width)
    for label, column in zip(table.labels, flat.T, strict=True):
        if not is_whole(column):
            raise LacewingError(
                f"{label} takes values that are not whole numbers, so it has no table of probabilities.",
                mend=f'Ask for the probability of a statement, as in fit.probability(fit["{label}"] > 0).',
            )
    values = np.unique(flat)
    if len(values) * table.width > MOST_CELLS:
        raise LacewingError(f"A table of {table.width:,} elements by {len(values):,} values is too large.")
    counts = np.array([np.bincount(np.searchsorted(values, column), minlength=len(values)) for column in flat.T])
    return pd.DataFrame(counts / len(flat), table.labels, pd.Index(values.astype(np.int64), name="value"))


def of_statements(table: Table) -> pd.DataFrame:
    """A row for each statement: the share of draws in which it holds, and the Monte Carlo error of that share."""
    if not np.isin(table.draws.values, (0, 1)).all():
        raise LacewingError("A statement must be true or false in every draw.", mend='Write, say, fit["beta"] > 0.')
    rows = [_probability(table.draws.values[:, :, column]) for column in range(table.width)]
    return pd.DataFrame(rows, table.labels, ["probability", "mcse"])


def _probability(holds: Floats) -> tuple[float, float]:
    if holds.shape[1] < FEWEST_DRAWS:
        return holds.mean() if holds.size else np.nan, np.nan
    return holds.mean(), holds.std(ddof=1) / np.sqrt(effective_size(split(holds[None]))[0])
