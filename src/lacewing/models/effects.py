"""How a covariate moves the response: slopes and contrasts, averaged over the rows of a table."""

import os
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from lacewing.api.model import Fit
from lacewing.common.arrays import Floats, Ints
from lacewing.common.errors import LacewingError
from lacewing.common.options import Chosen, names_among
from lacewing.models.columns import Columns, level_name
from lacewing.models.measures import Measure
from lacewing.models.predictor import Predictors
from lacewing.results.estimates import estimates

STEP = 1e-5  # of a slope's finite difference, in sds of the covariate
MOST_RESULTS = 10_000


class Averaging:
    """The rows to average over, which are the fitted ones unless `at` is a table, in groups `by` some columns."""

    def __init__(self, predictors: Predictors, weights: Floats, by: Chosen, at: Any) -> None:
        self.predictors, self.notices, self.fixed = predictors, list[str](), dict[str, list[Any]]()
        if isinstance(at, pd.DataFrame | str | os.PathLike):
            self.table = Columns(at)
            self.weights = np.ones(len(self.table))
            for name in (name for name in predictors.inputs if name not in self.table):
                mend = 'Give whole rows, or fix some columns in a mapping, as in at={"age": [40, 60]}.'
                raise LacewingError(f"the table has no column called {name}", mend=mend)
        elif isinstance(at, Mapping | None):
            used = predictors.is_complete & (weights > 0)
            if not used.any():
                raise LacewingError("no row has all its covariates", mend="Give a table of whole rows as at.")
            if left := int((~predictors.is_complete).sum()):
                self.notices.append(f"The average leaves out the {left:,} rows in which a covariate is missing.")
            self.table, self.weights = Columns(predictors.table.frame[used]), weights[used]
            known = [*predictors.inputs, *predictors.group_columns]
            for name, values in (at or {}).items():
                names_among([name], known, "a covariate of the model")
                self.fixed[name] = list(values) if np.ndim(values) else [values]
        else:
            raise LacewingError(f'at is a table, or a mapping such as {{"age": [40, 60]}}, not {type(at).__name__}')
        self.by = (
            [by]
            if isinstance(by, str) and by in self.table
            else names_among(by, list(self.table.frame), "a column") or []
        )
        self.by = [name for name in self.by if name not in self.fixed]
        self.groups = list(self._groups())
        if not 0 < len(self.groups) * np.prod([float(len(values)) for values in self.fixed.values()]) <= MOST_RESULTS:
            raise LacewingError(f"by and at must give 1 to {MOST_RESULTS:,} combinations")

    def _groups(self) -> Iterator[tuple[tuple[str, ...], Ints]]:
        factors = [self.table.groups(name) for name in self.by]
        if not factors:
            yield (), np.arange(len(self.table))
            return
        cells = pd.DataFrame({k: factor.codes for k, factor in enumerate(factors)}).groupby(list(range(len(factors))))
        for codes, rows in sorted(cells.indices.items()):
            yield (
                tuple(f.levels[int(k) - 1] for f, k in zip(factors, np.atleast_1d(codes), strict=True)),
                np.asarray(rows),
            )

    def settings(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self.fixed, values, strict=True)) for values in product(*self.fixed.values()))

    def rows(self, changes: Mapping[str, Any]) -> Columns:
        frame = self.table.frame.copy(deep=False)
        for name, value in changes.items():
            # As a categorical, one level is not read again in every row.
            is_level = isinstance(value, str) and (
                name not in self.predictors.inputs or self.predictors.design.is_categorical(name)
            )
            frame[name] = pd.Categorical.from_codes(np.zeros(len(frame), int), pd.Index([value])) if is_level else value
        rows = Columns(frame)
        rows.fitted = self.predictors.table
        return rows

    def means(self, fit: Fit, measure: Measure, changes: Mapping[str, Any], factor: Floats | float = 1.0) -> Floats:
        """Groups by draws, by any labels. `factor` multiplies each row's value."""
        linear, weights = self.predictors.at(fit, self.rows(changes)), self.weights * factor
        return np.array(
            [measure.summed(linear, rows, weights[rows] / self.weights[rows].sum()) for _, rows in self.groups]
        )


def effect_table(fit: Fit, measure: Measure, over: Averaging, name: str, between: Any, level: float) -> pd.DataFrame:
    names_among([name], over.predictors.inputs, "a covariate of the model")
    keys, draws = [], []
    for setting in over.settings():
        for term, differences in _differences(fit, measure, over, name, between, setting):
            for (group, _), own in zip(over.groups, differences, strict=True):
                labels = [(label,) for label in measure.labels] or [()]
                keys += [(term, *setting.values(), *group, *label) for label in labels]
                draws += list(own.reshape(len(own), -1).T)
    index = pd.MultiIndex.from_tuples(keys, names=["effect", *over.fixed, *over.by, *measure.further])
    table = estimates(np.array(draws).T, index if index.nlevels > 1 else index.get_level_values(0), level)
    table.attrs = {"measure": measure.name, "notices": over.notices}
    return table


def _differences(
    fit: Fit, measure: Measure, over: Averaging, name: str, between: Any, setting: dict[str, Any]
) -> Iterator[tuple[str, Floats]]:
    values = _compared(over.predictors, name, between)
    if values:
        if name in setting:
            raise LacewingError(
                f"the values of {name} are compared, so at cannot fix them", mend="Give two as between."
            )
        reference = over.means(fit, measure, setting | {name: values[0]})
        for value in values[1:]:
            term = f"{name}: {level_name(value)} - {level_name(values[0])}"
            yield term, over.means(fit, measure, setting | {name: value}) - reference
        return
    table = over.predictors.table
    x, fitted = over.rows(setting).numbers(name), table.numbers(name)
    spread = np.nanstd(fitted) or 1.0
    # A positive covariate may be under a log, which bends on the scale of the value itself.
    step = STEP * (np.clip(x, 1e-4 * spread, spread) if np.nanmin(fitted) > 0 else np.full(len(x), spread))
    step = (x + step) - x
    before, after = (over.means(fit, measure, setting | {name: at}, 1 / step) for at in (x, x + step))
    unit = "year" if table.dates(name) is not None else table.units.get(name)
    yield f"{name}, per {unit}" if unit else name, after - before


def _compared(predictors: Predictors, name: str, between: Any) -> list[Any]:
    """The reference and the values set against it, or none for a slope."""
    if between is not None:
        if np.ndim(between) != 1 or len(between) != 2:
            raise LacewingError(f"between is a pair of values of {name}, not {between!r}")
        return list(between)
    if predictors.design.is_categorical(name):
        return predictors.design.levels_of(name)
    values = predictors.table.numbers(name)
    if np.isin(values[~np.isnan(values)], (0, 1)).all():
        return [0, 1]
    if any(own.formula.design.has_steps_in(name) for own in predictors.each):
        raise LacewingError(
            f"the model jumps as {name} changes, so it has no slope", mend="Give two values as between."
        )
    return []
