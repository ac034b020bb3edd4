"""Putting imputed values back into the data, in the form it came in."""

import copy
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lacewing.common.errors import LacewingError
from lacewing.data.loading import load_data, table_in
from lacewing.data.objects import is_categorical, is_pandas


def complete(original: Any, filled: Mapping[str, np.ndarray]) -> Any:
    """A copy of the data whose missing entries are taken from `filled`. Observed entries never change.

    A frame or table file gives a data frame, a mapping or any other file a dict, and a list a list.
    """
    if original is None:
        return None
    if isinstance(original, list | tuple):
        return [complete(part, filled) for part in original]
    if isinstance(original, str | os.PathLike):
        frame = table_in(Path(original), used=())
        original = load_data(original) if frame is None else frame
    result = original.copy() if is_pandas(original, "DataFrame") else dict(original)
    for key in list(result):
        name = str(key)
        if name in filled:
            observed = load_data({name: result[key]}).get(name)
            if observed is not None and np.isnan(observed).any():
                result[key] = _like(result[key], name, _overlaid(name, observed, np.asarray(filled[name], dtype=float)))
    return result


def snapshot(original: Any) -> Any:
    """What `complete` needs of the data, safe from later changes to them or to the working folder."""
    if isinstance(original, list | tuple):
        return [snapshot(part) for part in original]
    if isinstance(original, str | os.PathLike):
        return Path(original).absolute()
    if isinstance(original, Mapping):
        return {key: copy.deepcopy(value) for key, value in original.items()}
    return copy.deepcopy(original)


def _overlaid(name: str, observed: np.ndarray, imputed: np.ndarray) -> np.ndarray:
    """The model's array may be longer or shorter than the data's, so only their common corner counts."""
    if imputed.size == 1 and (observed.ndim == 0 or imputed.ndim == 0):
        imputed = imputed.reshape((1,) * observed.ndim)
    if imputed.ndim != observed.ndim:
        raise LacewingError(f"{name} has {observed.ndim} dimensions in the data, but {imputed.ndim} in the imputation")
    result = observed.copy()
    corner: tuple[Any, ...] = (*map(slice, map(min, observed.shape, imputed.shape)), ...)
    np.copyto(result[corner], imputed[corner], where=np.isnan(result[corner]))
    return result


def _like(original: Any, name: str, values: np.ndarray) -> Any:
    """The values in the original's pandas type, if it has one that can hold them."""
    if not any(is_pandas(original, kind) for kind in ("Series", "DataFrame", "Categorical")):
        return values if values.ndim else float(values)
    import pandas as pd

    if isinstance(original, pd.DataFrame):
        return pd.DataFrame(values, index=original.index, columns=original.columns)
    known = values[~np.isnan(values)]
    column: Any = values
    if is_categorical(original):
        if not np.isin(known, np.arange(len(original.dtype.categories)) + 1).all():
            raise LacewingError(f"the values imputed for {name} are not all codes of its levels")
        column = pd.Categorical.from_codes(np.nan_to_num(values).astype(int) - 1, dtype=original.dtype)
    elif original.dtype.kind == "b" and np.isin(known, (0, 1)).all():
        column = pd.array(values, dtype="boolean")
    elif original.dtype.kind in "iu" and (known % 1 == 0).all():
        column = pd.array(values, dtype="Int64")
    return pd.Series(column, index=original.index, name=original.name) if isinstance(original, pd.Series) else column
