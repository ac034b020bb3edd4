"""Putting a program's imputed values back into the user's table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lacewing.common.arrays import Floats
from lacewing.models.columns import level_name


@dataclass(frozen=True)
class Origin:
    """The column behind a variable. `cells` are the rows' positions in it, where they are not in step."""

    variable: str
    column: str
    cells: NDArray[np.int64] | None = None
    levels: Mapping[int, str] | None = None  # of a factor, by code


def fill(frame: pd.DataFrame, origins: Iterable[Origin], values: Mapping[str, Floats]) -> pd.DataFrame:
    """A copy with its gaps filled. What was imputed under a transform, such as log(x), becomes a new column."""
    table = frame.copy()
    for origin in origins:
        if origin.variable not in values:
            continue
        drawn = values[origin.variable].ravel()
        column = pd.Series(drawn if origin.cells is None else drawn[origin.cells], table.index)
        own = table.get(origin.column)
        if origin.levels is not None:
            originals = {} if own is None else {level_name(value): value for value in own.dropna().unique()}
            column = column.map({code: originals.get(level, level) for code, level in origin.levels.items()})
        elif own is not None and own.dtype.kind in "biu":
            own = pd.Series(own.to_numpy(np.float64, na_value=np.nan), table.index)
        is_known = None if own is None else own.notna() & (own.astype(str).str.strip() != "")
        table[origin.column] = column if own is None else own.where(is_known, column.to_numpy())
    return table
