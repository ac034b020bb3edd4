"""The call that made a ready-made model, kept with its fits, so that a loaded one can read a new table."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np
import pandas as pd

from lacewing.common.errors import LacewingError
from lacewing.models.columns import level_name
from lacewing.models.ready import ReadyModel
from lacewing.models.syntax import parse_terms
from lacewing.models.transforms import columns_in

Arguments = ParamSpec("Arguments")
Ready = TypeVar("Ready", bound=ReadyModel)
_MAKERS: dict[str, Callable[..., ReadyModel]] = {}


def remembered(make: Callable[Arguments, Ready]) -> Callable[Arguments, Ready]:
    """Of the table, only the columns that the call mentions are kept, since a fit may be shared."""

    @wraps(make)
    def remembering(*args: Arguments.args, **named: Arguments.kwargs) -> Ready:
        model, given = make(*args, **named), inspect.signature(make).bind(*args, **named).arguments
        arguments = {name: _plain(value) for name, value in given.items() if name != "data"}
        table, used = model._table, set(_mentioned(list(arguments.values())))
        used |= set(table.frame) if "." in used else set()
        names = table.frame.columns.drop_duplicates(keep=False)
        columns = {name: _stored(table.series(name)) if name in used else None for name in names}
        model.recipe = {"kind": make.__name__, "arguments": arguments, "columns": list(map(list, columns.items()))}
        return model

    _MAKERS[make.__name__] = make
    return remembering


def rebuilt(recipe: Mapping[str, Any]) -> ReadyModel:
    table = {name: np.nan if column is None else _restored(column) for name, column in recipe["columns"]}
    return _MAKERS[recipe["kind"]](data=pd.DataFrame(table), **recipe["arguments"])


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    return np.asarray(value).tolist()


def _mentioned(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        yield from (name for item in value for name in _mentioned(item))
    elif isinstance(value, str):
        yield value
        with suppress(LacewingError):  # a column's name need not be a formula
            yield from columns_in(parse_terms(value))


def _stored(series: pd.Series) -> dict[str, Any]:
    if series.dtype.kind in "biuf" or pd.api.types.infer_dtype(series) == "boolean":
        is_whole = series.dtype.kind != "f" and not series.hasnans
        return {"values": np.array(series.tolist()) if is_whole else series.to_numpy(float, copy=True, na_value=np.nan)}
    is_ordered = isinstance(series.dtype, pd.CategoricalDtype)
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    elif series.dtype.kind == "M":
        series = series.dt.tz_localize(None)
    codes, levels = (series.cat.codes, series.cat.categories) if is_ordered else pd.factorize(series)
    return {"codes": np.array(codes), "levels": list(map(level_name, levels)), "is_ordered": is_ordered}


def _restored(column: Mapping[str, Any]) -> Any:
    if "values" in column:
        return column["values"]
    cells = np.array([*column["levels"], None], object)[column["codes"]]
    return pd.Categorical(cells, dict.fromkeys(column["levels"])) if column["is_ordered"] else cells
