"""What all ready-made models share."""

import os
from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lacewing.analysis.prediction import generator_for
from lacewing.api.model import Fit, Model, ReadsTables
from lacewing.api.report import Drawing, Findings
from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.common.options import Chosen, names_among
from lacewing.data import load_data
from lacewing.models.columns import Columns
from lacewing.models.imputed import fill
from lacewing.models.new_rows import Drawn, Response, by_row
from lacewing.models.script import Script
from lacewing.models.write_up import Term, coefficient_table, describe_priors
from lacewing.target.monitoring import choose_recorded
from lacewing.target.quantities import Quantity

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

MOST_LISTED = 30  # elements of a variable in a table of coefficients


class ReadyModel(ReadsTables):
    """A model whose program was written for a table. `source` is the program, and `priors` lists its priors."""

    def __init__(self, script: Script, table: Columns) -> None:
        script.priors.verify_used()
        super().__init__(script.text(), script.data, language="bugs")
        self.origin = replace(self.origin, name=script.title)
        self.labels, self.featured = script.labels, script.reported
        self.dated = script.dated
        self.data.files += table.files
        self.priors = script.priors.table
        self._script, self._table = script, table

    @property
    def notices(self) -> list[str]:
        return [*dict.fromkeys(self._table.notices), *self._script.notices, *self.program.notices]

    def with_data(self, data: Any) -> Model:
        """The same program, priors included, with other values of `data`. It knows nothing of the table."""
        return Model(self.source, data, language=self.language)

    def completed(self, values: Mapping[str, Floats]) -> pd.DataFrame:
        whole = {name: np.where(np.isnan(self.data[name]), drawn, self.data[name]) for name, drawn in values.items()}
        return fill(self._table.frame, self._script.origins, whole)

    @abstractmethod
    def plot(self, fit: Fit, *, level: float = 0.95) -> "Figure":
        """The model's answer over the data."""

    def _new_table(self, data: Any) -> Any:
        return data if self._is_table(data) else None

    def _is_table(self, data: Any) -> bool:
        """New data are rows like the table's, unless they go by the program's own names, such as `N` and `X`."""
        if isinstance(data, str | os.PathLike):
            loaded = load_data(data)
            data = {**loaded, **loaded.unreadable}
        if not isinstance(data, Mapping | pd.DataFrame):
            return False
        return not set(data) <= self.data.keys() or set(data) <= set(self._table.frame)

    def _predict(self, fit: Fit, table: Any, names: Chosen, redraw: Chosen, seed: int | None) -> dict[str, Floats]:
        rng, fresh = generator_for(fit.run, seed), names_among(redraw, self._group_effects, "a group's effect")
        drawn = self._response(fit, self._rows(table), rng, fresh or ()).simulate(fit, rng)
        return {name: drawn[name] for name in names_among(names, drawn, "predicted for a new table") or ["y"]}

    def _rows(self, table: Any) -> Columns:
        rows = Columns(table)
        rows.fitted = self._table
        return rows

    @property
    def _group_effects(self) -> list[str]:
        return []

    @abstractmethod
    def _response(self, fit: Fit, rows: Columns, rng: np.random.Generator, fresh: Collection[str]) -> Response | Drawn:
        """The distribution of new rows. New groups draw their effects, as do those whose effects are `fresh`."""

    def _expected(self, fit: Fit, table: Any, categories: bool = False, time: Any = None) -> "xr.DataArray":
        """The mean response. It is the centre of a response that has no groups and no excess of zeros."""
        if categories or time is not None:
            raise LacewingError("the options categories and time are for regression and survival")
        rows = self._rows(self._table.frame if table is None else table)
        return by_row(fit, self._response(fit, rows, generator_for(fit.run, None), ()).values)

    def _figure(self, fit: Fit, kind: str, **options: Any) -> "Figure":
        if kind != "effects" or options["x"] or options["by"]:
            raise LacewingError(f"this plot of {kind} needs a fit of regression or survival")
        return self.plot(fit, level=options["level"])

    def _labels_in(self, column: str) -> Any:
        return self._table.groups(column).codes

    def _description(self) -> str:
        gaps = [notice for notice in self._script.notices if " is missing " in notice]
        return " ".join([*self._sentences(), *gaps, describe_priors(self.priors)])

    def _sentences(self) -> list[str]:
        """Of the model, before its priors."""
        return [f"We fitted this Bayesian model to {len(self._table):,} rows: {self._script.title}."]

    @property
    def _terms(self) -> Mapping[str, Term]:
        return {}

    def _coefficients(self, fit: Fit, level: float) -> pd.DataFrame:
        """Curves and imputed values are no coefficients."""
        sizes = {name: pick.columns.size for name, pick in fit.table.variables.items()}
        names = [n for n in self.featured if n in sizes and n != "y" and (self._terms or sizes[n] <= MOST_LISTED)]
        return coefficient_table(fit, names, self._terms, level)

    def _findings(self, fit: Fit) -> Findings:
        answer = Drawing("The answer over the data", "", partial(self.plot, fit))
        return Findings([answer], [], fit.coefficients)

    def _recorded(self, monitor: str | Iterable[str] | None) -> tuple[list[Quantity], list[str]]:
        """By default the results in their order, then the other unknowns. A fixed parameter is still a result."""
        if monitor is not None:
            return super()._recorded(monitor)
        by_name = {quantity.name: quantity for quantity in self.program.quantities}
        results = [by_name.pop(name) for name in [*self.featured, *self._script.details] if name in by_name]
        results = [result if result.name in self.data else replace(result, fixed=None) for result in results]
        return choose_recorded([*results, *(other for other in by_name.values() if other.unknown.any())], None)

    def _verify_own(self, fit: Fit) -> None:
        if isinstance(fit, Fit) and vars(fit).get("_ready") is self:  # made again from a saved fit
            return
        is_own = isinstance(fit, Fit) and fit.run.model_text == self.source
        if not (is_own and all(np.array_equal(fit.run.data[k], v, equal_nan=True) for k, v in self.data.items())):
            raise LacewingError("this needs a fit of the same model", mend="Pass the result of model.sample().")

    def __repr__(self) -> str:
        return f"{self._script.title}\n\n{self.priors!r}"
