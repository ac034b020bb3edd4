"""What regression and survival share: answers that follow from their linear predictors."""

from abc import abstractmethod
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lacewing.api.model import Fit
from lacewing.api.report import Drawing, Findings
from lacewing.common.arrays import Floats, Ints, Mask
from lacewing.common.errors import LacewingError
from lacewing.common.options import Chosen
from lacewing.models.columns import Columns
from lacewing.models.effects import Averaging, effect_table
from lacewing.models.measures import Measure
from lacewing.models.new_rows import by_row
from lacewing.models.predictor import Predictors
from lacewing.models.ready import ReadyModel
from lacewing.models.term_plots import plot_groups, plot_smooths
from lacewing.models.write_up import Term, terms_of
from lacewing.results.replications import MOST_CHECKED, Axis, Replications, sampled_remark

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

MOST_REPORTED = 8  # covariates


class FormulaModel(ReadyModel):
    _name: str  # of the response
    _predictors: Predictors
    _weights: Floats
    _formulas: list[str]

    @property
    @abstractmethod
    def _scale_name(self) -> str:
        """Of the linear predictor."""

    @property
    @abstractmethod
    def _ratio(self) -> str:
        """What the exponential of a coefficient is."""

    @abstractmethod
    def _measure(self, fit: Fit, categories: bool = False, time: Any = None) -> Measure:
        """The mean response, or else the probability of each category or of outliving each time."""

    @abstractmethod
    def _conditional(self, fit: Fit, x: str | None, by: str | None, level: float) -> "Figure":
        """The answer against a column, over the data."""

    @property
    def _group_effects(self) -> list[str]:
        return [grouping.node for grouping in self._predictors.groupings]

    def _expected(self, fit: Fit, table: Any, categories: bool = False, time: Any = None) -> "xr.DataArray":
        rows = Columns(self._table.frame if table is None else table)
        return self._measured(fit, self._measure(fit, categories, time), rows)

    def _measured(self, fit: Fit, measure: Measure, rows: Columns) -> "xr.DataArray":
        return by_row(fit, measure.at(self._predictors.at(fit, rows)), **measure.further).rename(self._name)

    def _effects(
        self, fit: Fit, name: str, by: Chosen, at: Any, between: Any, categories: bool, time: Any, level: float
    ) -> pd.DataFrame:
        over = Averaging(self._predictors, self._weights, by, at)
        return effect_table(fit, self._measure(fit, categories, time), over, name, between, level)

    def _figure(self, fit: Fit, kind: str, **options: Any) -> "Figure":
        if kind == "effects":
            return self._conditional(fit, **options)
        return (plot_smooths if kind == "smooths" else plot_groups)(self._predictors, fit, self._scale_name, **options)

    def _checked_rows(self, is_seen: Mask, rng: np.random.Generator) -> tuple[Ints, str]:
        """Rows, each as often as it counts, or a sample of those; and a remark on any that are left out."""
        weights = self._weights * (is_seen & self._predictors.is_complete)
        if not weights.any():
            raise LacewingError("no row has both its response and all its covariates")
        remark = "Rows with a missing covariate are left out. " * bool((is_seen & ~self._predictors.is_complete).any())
        is_counted = not (weights % 1).any()
        count = min(MOST_CHECKED, int(weights.sum() if is_counted else np.count_nonzero(weights)))
        if count != weights.sum() or not is_counted:
            remark += sampled_remark(count)
        # Systematic sampling gives each row its share exactly, where that is whole.
        marks = (np.arange(count) + rng.uniform(0.01, 0.99)) * (weights.sum() / count)
        return np.searchsorted(np.cumsum(weights), marks), remark.strip()

    def _axis(self, column: str, found: Replications) -> Axis:
        table, is_group = self._table, column in self._predictors.group_columns
        table.verify_kept(column)
        if is_group or self._predictors.has_levels(column):
            factor = self._predictors.factor(column)
            return Axis(column, factor.codes[found.positions] - 1, factor.levels)
        values = table.numbers(column)
        return Axis(table.title(column), values[found.positions])

    @property
    def _terms(self) -> dict[str, Term]:
        return terms_of(self._predictors, self._ratio)

    def _findings(self, fit: Fit) -> Findings:
        predictors, answers = self._predictors, self._answers(fit)
        if any(own.smooths for own in predictors.each):
            caption = "Each curve is centred on the data, whose values are ticked below it."
            answers.append(Drawing("Smooths", caption, fit.plot.smooths))
        if predictors.groupings:
            answers.append(Drawing("Groups", "How far each lies from a typical group.", fit.plot.groups))
        checks = [
            Drawing(
                f"{self._name} against replications",
                "Data that the model draws should look like these.",
                fit.plot.check,
            ),
            Drawing(
                "Residuals",
                "If the model fits, they show no trend, and follow the line.",
                partial(fit.plot.check, "residuals"),
            ),
        ]
        effects: list[Any] = [partial(fit.effects, name) for name in self._reported]
        return Findings(answers, checks, fit.coefficients, effects)

    @property
    def _reported(self) -> list[str]:
        return self._predictors.covariates[:MOST_REPORTED]

    @abstractmethod
    def _answers(self, fit: Fit) -> list[Drawing]: ...
