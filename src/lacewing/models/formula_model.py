"""What regression and survival share: answers that follow from their linear predictors."""

from abc import abstractmethod
from typing import Any

import pandas as pd
import xarray as xr

from lacewing.api.model import Fit
from lacewing.common.arrays import Floats
from lacewing.common.options import Chosen
from lacewing.models.columns import Columns
from lacewing.models.effects import Averaging, effect_table
from lacewing.models.measures import Measure
from lacewing.models.new_rows import by_row
from lacewing.models.predictor import Predictors
from lacewing.models.ready import ReadyModel


class FormulaModel(ReadyModel):
    _name: str  # of the response
    _predictors: Predictors
    _weights: Floats

    @abstractmethod
    def _measure(self, fit: Fit, categories: bool = False, time: Any = None) -> Measure:
        """The mean response, or else the probability of each category or of outliving each time."""

    @property
    def _group_effects(self) -> list[str]:
        return [grouping.node for grouping in self._predictors.groupings]

    def _expected(self, fit: Fit, table: Any, categories: bool = False, time: Any = None) -> xr.DataArray:
        rows = Columns(self._table.frame if table is None else table)
        return self._measured(fit, self._measure(fit, categories, time), rows)

    def _measured(self, fit: Fit, measure: Measure, rows: Columns) -> xr.DataArray:
        return by_row(fit, measure.at(self._predictors.at(fit, rows)), **measure.further).rename(self._name)

    def _effects(
        self, fit: Fit, name: str, by: Chosen, at: Any, between: Any, categories: bool, time: Any, level: float
    ) -> pd.DataFrame:
        over = Averaging(self._predictors, self._weights, by, at)
        return effect_table(fit, self._measure(fit, categories, time), over, name, between, level)
