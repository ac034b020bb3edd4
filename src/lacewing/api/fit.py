"""The result of a run. xarray, pandas, ArviZ and Matplotlib are imported only by the methods that need them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from math import isfinite
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.inference.convergence import Verdict, judge
from lacewing.inference.draws import Draws
from lacewing.results import display
from lacewing.results.diagnosis import Finding, diagnose
from lacewing.results.record import RunRecord
from lacewing.results.summary import summarise
from lacewing.results.table import NotRecorded, Table

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from lacewing.analysis.checks import Check, Statistics
    from lacewing.analysis.criteria import Dic, Score
    from lacewing.analysis.pointwise import Likelihood, Pointwise
    from lacewing.api.model import Model
    from lacewing.common.options import Chosen
    from lacewing.models.ready import ReadyModel
    from lacewing.results.plots import Plots

# Quantities to work on: "beta", "r[1:5]", an array computed from the fit, arrays by name, or a list of these.
Names: TypeAlias = "str | xr.DataArray | Mapping[str, xr.DataArray] | Sequence[Names]"
FileName: TypeAlias = str | PathLike[str]


class Fit:
    """Posterior draws, the record of their run, and what can be concluded from them."""

    def __init__(
        self, draws: Draws, run: RunRecord, model: Model | None = None, verdict: Verdict | None = None
    ) -> None:
        self.draws = draws
        self.run = run
        self._model = model
        self.table = Table(draws, run.labels)
        self._verdict = verdict
        self._pointwise_by_kind: dict[tuple[bool, frozenset[str]], Pointwise] = {}

    @property
    def model(self) -> Model:
        """A loaded fit makes it again from the saved text and data. Set it where that needs extensions."""
        if self._model is None:
            from lacewing.api.model import Model

            self._model = Model.of_record(self.run)
        self._model = self._model._seeded(self.run.data_seed)
        return self._model

    @model.setter
    def model(self, model: Model) -> None:
        self._model = model

    def __reduce__(self) -> tuple[Any, ...]:
        return Fit, (self.draws, self.run, self._model, self._verdict)

    def extend(
        self,
        more: int | None = None,
        *,
        draws: int | None = None,
        min_ess: int | None = None,
        output: FileName | None = None,
        force: bool = False,
        cores: int | None = None,
        progress: bool | None = None,
        executor: Any = None,
        scheduler: str | None = None,
    ) -> Fit:
        """A fit whose chains have gone on: by `more` draws, to `draws` in all, or else until converged.

        An interrupted run, given no other goal, goes on to the one that it had.
        """
        from lacewing.api.executors.choosing import chosen_executor
        from lacewing.api.resuming import extend

        goal, machine = {"more": more, "draws": draws, "min_ess": min_ess}, {"cores": cores, "progress": progress}
        return extend(self, goal, machine, output, force, chosen_executor(executor, scheduler))

    @property
    def verdict(self) -> Verdict:
        if self._verdict is None:
            self._verdict = judge(self.draws, self.run.min_ess, self.run.doubts)
        return self._verdict

    @property
    def converged(self) -> bool:
        return self.verdict.converged

    @cached_property
    def diagnosis(self) -> list[Finding]:
        """Likely causes of a failure to converge, each with what to try. Empty when converged."""
        return diagnose(self.table, self.verdict)

    @property
    def names(self) -> list[str]:
        """The recorded variables."""
        return list(self.table.variables)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __contains__(self, key: object) -> bool:
        try:
            self.table.pick(str(key))
        except NotRecorded:
            return False
        return True

    def __getitem__(self, key: str) -> xr.DataArray:
        """Draws of "beta", "beta[1]", "S[1,2]", "S[1,]" or "r[1:5]", with dims (chain, draw, ...)."""
        from lacewing.results.arrays import to_array

        if not isinstance(key, str):
            raise NotRecorded(f'A fit is indexed by a name, such as "beta" or "beta[1]", not by {key!r}.')
        pick = self.table.pick(key)
        return to_array(self.table, pick).copy().rename(key.strip() if pick.single_axes else pick.quantity.name)

    def _ipython_key_completions_(self) -> list[str]:
        return self.names

    def select(self, names: Names | None) -> Table:
        """The columns of these quantities, or of all."""
        if names is None:
            return self.table
        items = list(_flattened(names))
        chosen = self.table.take([c for item in items if isinstance(item, str) for c in self.table.pick(item).columns])
        for item in items:
            if not isinstance(item, str):
                from lacewing.results.derived import with_computed

                chosen = with_computed(chosen, item, self.table)
        if not chosen.width:
            raise LacewingError("No quantities were chosen.")
        return chosen

    @cached_property
    def statistics(self) -> dict[str, Floats]:
        """The columns of the default summary, as plain arrays."""
        return summarise(self.draws)

    def summary(
        self, names: Names | None = None, *, level: float = 0.95, interval: str = "eti", classic_r_hat: bool = False
    ) -> pd.DataFrame:
        """A row for each scalar.

        `interval` is "eti" (equal-tailed) or "hdi" (highest density), and holds `level` of the draws.
        `classic_r_hat` adds Gelman and Rubin's statistic of unsplit chains beside the rank-normalised one.
        """
        import pandas as pd

        labels, statistics = self._summarise(names, level, interval, classic_r_hat)
        return pd.DataFrame(statistics, index=labels, copy=True)

    def to_json(
        self, names: Names | None = None, *, level: float = 0.95, interval: str = "eti", classic_r_hat: bool = False
    ) -> dict[str, Any]:
        """The verdict and the summary as a dictionary that is strict JSON: what is not finite is None."""
        labels, statistics = self._summarise(names, level, interval, classic_r_hat)
        rows = zip(
            *([x if isfinite(x) else None for x in column.tolist()] for column in statistics.values()), strict=True
        )
        chains, length, _ = self.draws.values.shape
        return {
            "converged": self.converged,
            "reasons": [self.table.with_level_names(reason) for reason in self.verdict.reasons],
            "diagnosis": [str(finding) for finding in self.diagnosis],
            "notices": list(self.run.notices),
            "seed": int(self.run.seed),
            "chains": chains,
            "draws": length,
            "divergences": self.verdict.divergences,
            "interrupted": bool(self.run.interrupted),
            "summary": {
                label: dict(zip(statistics, row, strict=True)) for label, row in zip(labels, rows, strict=True)
            },
        }

    def to_arviz(self, *, predictive: bool = False, log_likelihood: bool = False) -> xr.DataTree:
        """Posterior, sample statistics, data and any kept warm-up, and two more groups on request.

        The draws in it are read-only.
        """
        tree = self._tree.copy()
        if predictive:
            tree["posterior_predictive"] = self.predict()
        if log_likelihood:
            tree["log_likelihood"] = self.log_likelihood().to_dataset()
        return tree

    def derive(self, arrays: Mapping[str, xr.DataArray] | None = None, /, **named: xr.DataArray) -> Fit:
        """A fit with further quantities, judged like the rest: `fit.derive(variance=fit["sigma"] ** 2)`."""
        from lacewing.results.derived import extended

        table = extended(self.table, {**(arrays or {}), **named})
        return Fit(table.draws, replace(self.run, labels=table.levels, state=None), self._model)

    def ranks(self, name: str | xr.DataArray) -> xr.DataArray:
        """The rank of each element of an array within each draw, from 1 for the smallest."""
        from lacewing.results.derived import ranks

        return ranks(self[name] if isinstance(name, str) else name)

    def probability(self, statement: Names) -> pd.DataFrame:
        """The probability of a statement such as `fit["beta"] > 0`, by element, with its Monte Carlo error."""
        from lacewing.results.probabilities import of_statements

        return of_statements(self.select(statement))

    def probabilities(self, names: Names) -> pd.DataFrame:
        """The distribution of a discrete quantity: a row for each element, and a column for each value."""
        from lacewing.results.probabilities import of_values

        return of_values(self.select(names))

    def predict(
        self, data: Any = None, *, names: Chosen = None, redraw: Chosen = None, seed: int | None = None
    ) -> xr.Dataset:
        """The outcomes, or other `names`, simulated once for each draw. `data` replaces some of the fitted data.

        For a ready-made model, `data` is a table of new rows. The unknowns in `redraw` are drawn afresh from their
        distributions, as for new groups.
        """
        from lacewing.analysis.prediction import predict
        from lacewing.results.arrays import to_dataset

        ready = None if data is None else self._ready
        drawn = (ready._predict if ready and ready._is_table(data) else predict)(self, data, names, redraw, seed)
        return to_dataset(drawn, len(self.draws.values), self.run.labels if data is None else {})

    def expected(self, table: Any) -> xr.DataArray:
        """Draws of a ready-made model's mean response in each row of a table, with the effects of known groups."""
        if self._ready is None:
            cause = "expected needs a fit of a ready-made model, made by a version of lacewing later than 0.1.0"
            raise LacewingError(cause, mend='Ask predict for the mean by its name, as in names="mu".')
        return self._ready._expected(self, table)

    @cached_property
    def _ready(self) -> ReadyModel | None:
        if self.run.recipe is None:
            return None
        from lacewing.models.ready import ReadyModel
        from lacewing.models.recipes import rebuilt

        model = self._model if isinstance(self._model, ReadyModel) else rebuilt(self.run.recipe)
        if any(self.run.labels.get(name) != levels for name, levels in model.labels.items()):
            raise LacewingError("the saved table now gives other coefficients or groups", mend="Fit the model again.")
        return model

    def predictive_check(
        self, statistic: Statistics = None, name: str | None = None, *, redraw: Chosen = None, seed: int | None = None
    ) -> Check:
        """Whether the fitted model reproduces a statistic of an outcome, or several by name."""
        from lacewing.analysis.checks import check, outcome_to_check
        from lacewing.analysis.prediction import predict

        name = outcome_to_check(self.model.program.joint, name)
        return check(self.model.program.joint, name, predict(self, None, [name], redraw, seed)[name], statistic)

    def impute(self, m: int = 5) -> list[Any]:
        """`m` copies of the data, in the form that they came in, each completed by one draw of the missing values."""
        from lacewing.analysis.imputation import impute

        return impute(self, m)

    def log_likelihood(self, names: Chosen = None, *, integrate: bool = True) -> xr.DataArray:
        """Of each observation in each draw, with latent states and observation-level effects integrated out."""
        import xarray as xr

        from lacewing.results.arrays import sample_coords

        pointwise = self._pointwise(names, integrate)
        coords = {**sample_coords(self.table), "observation": pointwise.labels}
        return xr.DataArray(pointwise.values.copy(), coords, list(coords), "log_likelihood")

    def loo(self, names: Chosen = None, *, integrate: bool = True) -> Score:
        """Leave-one-out cross-validation by Pareto-smoothed importance sampling, of the responses or of `names`."""
        from lacewing.analysis.criteria import loo

        return loo(self._pointwise(names, integrate))

    def waic(self, names: Chosen = None, *, integrate: bool = True) -> Score:
        """The widely applicable information criterion, on the scale of `loo`."""
        from lacewing.analysis.criteria import waic

        return waic(self._pointwise(names, integrate))

    def deviance(self) -> xr.DataArray:
        """-2 times the log likelihood in each draw, given all unknowns. A censored value adds its mass."""
        import xarray as xr

        from lacewing.results.arrays import SAMPLE_DIMS, sample_coords

        return xr.DataArray(self._likelihood.deviance.copy(), sample_coords(self.table), SAMPLE_DIMS, "deviance")

    def dic(self) -> Dic:
        """The deviance information criterion. Lower is better."""
        from lacewing.analysis.criteria import Dic

        return Dic.of(self._likelihood.deviance, self._likelihood.deviance_at_mean())

    @cached_property
    def _likelihood(self) -> Likelihood:
        from lacewing.analysis.pointwise import Likelihood

        return Likelihood(self.model.program.joint, self.table)

    def _pointwise(self, names: Chosen, integrate: bool = True) -> Pointwise:
        from lacewing.common.options import names_among

        chosen = names_among(names, self._likelihood.structure.observations.variables, "an observed outcome")
        if (kind := (integrate, frozenset(chosen or ()))) not in self._pointwise_by_kind:
            self._pointwise_by_kind[kind] = self._likelihood.pointwise(chosen, integrate)
        return self._pointwise_by_kind[kind]

    @property
    def plot(self) -> Plots:
        """`trace`, `rank`, `autocorrelation`, `forest`, `pairs`, `bars` and `band`."""
        from lacewing.results.plots import Plots

        return Plots(self)

    def to_dataframe(self, names: Names | None = None, *, stats: bool = False) -> pd.DataFrame:
        """A row for each draw and a column for each scalar. `stats` adds the sampler's, such as `lp__`."""
        from lacewing.results.export import to_frame

        return to_frame(self.select(names), stats)

    def to_csv(self, path: FileName, names: Names | None = None, *, stats: bool = False, force: bool = False) -> None:
        """Write `to_dataframe`, with an apostrophe before any label that a spreadsheet would take for a formula."""
        from lacewing.results.export import write_csv

        write_csv(self.to_dataframe(names, stats=stats), path, force, self.run.files)

    def to_stan_csv(self, path: FileName, *, force: bool = False) -> list[Path]:
        """Write a file for each chain in CmdStan's layout, numbered before the suffix, and return their paths."""
        from lacewing.results.export import write_stan_csv

        return write_stan_csv(self.table, self.run, path, force)

    def report(self, path: FileName, *, force: bool = False) -> None:
        """Write one self-contained HTML page: verdict, table, plots, plan and model."""
        from lacewing.api.report import write_page

        write_page(self, path, force)

    def save(self, path: FileName, *, force: bool = False) -> None:
        """Write a netCDF file that `load` and ArviZ read. An existing file is replaced only with `force`."""
        from lacewing.api.storage import write

        write(path, self.draws, self.run, self.verdict, force)

    def to_text(self, rows: int | None = display.SHOWN_ROWS, notices: bool = True) -> str:
        """The summary, cut to `rows` unless that is None, and the verdict."""
        return display.as_text(display.overview(self, rows, notices))

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        from lacewing.api.report import fragment

        return fragment(self)

    @cached_property
    def _tree(self) -> xr.DataTree:
        from lacewing.results.arrays import to_tree

        return to_tree(self.table, self.run)

    def _summarise(
        self, names: Names | None, level: float, interval: str, classic: bool
    ) -> tuple[list[str], dict[str, Floats]]:
        if names is None and (level, interval, classic) == (0.95, "eti", False):
            return self.table.labels, self.statistics
        table = self.select(names)
        return table.labels, summarise(table.draws, level, interval, classic)


def _flattened(names: Any) -> Iterator[Any]:
    if isinstance(names, str | Mapping) or hasattr(names, "dims") or not hasattr(names, "__iter__"):
        yield names
    else:
        for item in names:
            yield from _flattened(item)


def load(path: FileName) -> Fit:
    """Read a fit that `Fit.save` wrote."""
    from lacewing.api.storage import read

    draws, run, verdict = read(path)
    return Fit(draws, run, verdict=verdict)
