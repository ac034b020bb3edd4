"""`Model` and `Fit`, each of which makes the other. What is slow to import is imported by the methods that need it."""

from __future__ import annotations

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lacewing.api.executors.choosing import chosen_executor
from lacewing.api.extending import continued, verified
from lacewing.api.problem import Problem, Sampler, read_settings
from lacewing.api.sampling import Sampling, announced, sample
from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError, Source, TwoMeanings
from lacewing.common.options import Chosen, generator, names_among
from lacewing.data.completion import complete
from lacewing.inference.convergence import Verdict
from lacewing.inference.draws import Draws
from lacewing.languages.loading import Folders, read_model
from lacewing.results import display
from lacewing.results.files import verify_output
from lacewing.results.record import RunRecord
from lacewing.results.results import FileName, Names, Results
from lacewing.target.plan import Plan

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

    from lacewing.analysis.checks import Check, Statistics
    from lacewing.analysis.criteria import Dic, Score
    from lacewing.analysis.folds import Folds
    from lacewing.analysis.optimum import Optimum
    from lacewing.analysis.pointwise import Pointwise
    from lacewing.analysis.posterior import Posterior
    from lacewing.analysis.simulation import Simulation
    from lacewing.api.fit_plots import FitPlots
    from lacewing.api.report import Findings
    from lacewing.results.replications import Axis, Replications
    from lacewing.target.joint import Elements


# Ready-made models are plug-ins: they are built on this module, which knows them only as `ReadsTables`.
RECIPE_READER = "lacewing.models.recipes:rebuilt"


class Model(Problem):
    """A model and its data, parsed and checked. Native code is made, or fetched from the cache, on first use.

    `model` is a file or the model's text. `data` is a mapping, a data frame, a file, or a list of these.
    `extensions` maps names that BUGS text can use to the user's own kernels and distributions.
    Stan's `#include` looks in the model's folder, and then in the `include_paths`.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        data: Any = None,
        *,
        language: str | None = None,
        extensions: Mapping[str, object] | None = None,
        include_paths: Folders = None,
    ) -> None:
        self._set_up(read_model(model, include_paths), data, language, extensions)
        _ = self.program

    @staticmethod
    def unchecked(source: Source, data: Any, language: str | None, extensions: Mapping[str, object] | None) -> Model:
        """A model that is parsed and checked on first use, which may be on another machine."""
        model = Model.__new__(Model)
        model._set_up(source, data, language, extensions)
        return model

    @staticmethod
    def of_record(run: RunRecord) -> Model:
        """The model of a saved run."""
        model = Model.unchecked(Source(run.model_name, run.model_text, run.included), run.data, run.language, None)
        model.data.files += run.inputs
        model._data_seed = run.data_seed
        try:
            _ = model.program
        except TwoMeanings as error:
            model.language = error.earlier
        except LacewingError as error:
            mend = "If it needs extensions, make an lw.Model that has them, and set fit.model or give it to lw.resume."
            raise LacewingError(f"the saved model cannot be made again: {error.cause}", error.location, mend) from None
        return model

    def _deferred(self, data: Any) -> Model:
        """As `with_data`, but checked on first use."""
        return self._remade(Model, data)

    def with_data(self, data: Any) -> Model:
        """The same program with other data."""
        model = self._deferred(data)
        model.featured = self.featured
        _ = model.program
        return model

    def completed(self, values: Mapping[str, NDArray[np.float64]]) -> Any:
        """The data in the form that they came in, with their gaps filled from these arrays."""
        return complete(self.data_as_given, values)

    def plan(self, sampler: Sampler = "auto", *, explain: bool = False) -> Plan:
        """Each unknown, how it is sampled, and why. `explain` adds what was refused, with the line that caused it."""
        choice = self._choice(sampler)
        plan = self.program.plan(choice)
        return replace(plan, refusals=self.program.refusals(choice)) if explain else plan

    def sample(
        self,
        *,
        monitor: str | Iterable[str] | None = None,
        inits: Any = None,
        sampler: Sampler = "auto",
        output: FileName | None = None,
        force: bool = False,
        executor: Any = None,
        scheduler: str | None = None,
        **options: Any,
    ) -> Fit:
        """Draw from the posterior until converged. `options` are the fields of `Settings`; None is the default.

        With `output` the run is checkpointed as it goes, and the fit is saved there. With `executor` or `scheduler`
        the chains run on its workers.
        """
        began, executor = time.perf_counter(), chosen_executor(executor, scheduler)
        if output is not None:
            verify_output(output, force, self.files)
        options["seed"] = read_settings(options).seed
        model = self._seeded(options["seed"])
        job = model._job(monitor=monitor, inits=inits, sampler=sampler, **options)
        sampling = Sampling(Fit, model, job, time.perf_counter() - began, output=output)
        return announced(sample(sampling, output, force, executor))

    def sample_prior(
        self, draws: int = 1000, *, names: Chosen = None, given: Any = None, seed: int | None = None
    ) -> xr.Dataset:
        """Independent draws of the unknowns and outcomes, or of other `names`. `given` fixes some unknowns."""
        from lacewing.analysis.simulation import from_prior
        from lacewing.results.arrays import to_dataset

        return to_dataset(from_prior(self.program, names, given, draws, seed), 1, self.labels)

    def predictive_check(
        self, statistic: Statistics = None, name: str | None = None, *, draws: int = 1000, seed: int | None = None
    ) -> Check:
        """A statistic of an outcome, beside its distribution under the prior."""
        from lacewing.analysis.checks import check_prior

        return check_prior(self.program, statistic, name, draws, seed)

    def simulate(self, given: Any = None, *, names: Chosen = None, seed: int | None = None) -> Simulation:
        """One joint draw of the unknowns and the data. `given` fixes some unknowns; `names` are to count as data."""
        return self.simulate_many(1, given, names=names, seed=seed)[0]

    def simulate_many(
        self, count: int, given: Any = None, *, names: Chosen = None, seed: int | None = None
    ) -> list[Simulation]:
        """Independent draws as by `simulate`, for the cost of compiling once."""
        from lacewing.analysis.simulation import data_sets

        return data_sets(self.program, self.data, names, given, count, seed)

    def optimize(self, method: str = "mle", *, points: int = 25, effects: Chosen = None, inits: Any = None) -> Optimum:
        """Estimates and standard errors by "mle", "map" or "marginal".

        `effects` names the random effects, which are otherwise found from the model. Where they separate, each is
        integrated out with so many `points` of adaptive Gauss-Hermite quadrature.
        """
        from lacewing.analysis.optimum import optimize

        notices: list[str] = []
        (start,) = self._read_inits(inits, 1, notices)
        optimum = optimize(self.program, method, points, effects, start, self.featured, self.labels)
        optimum.notices = [*self.notices, *optimum.notices, *notices]
        return optimum

    def approximate(
        self,
        method: str = "laplace",
        draws: int = 1000,
        seed: int | None = None,
        *,
        monitor: str | Iterable[str] | None = None,
        inits: Any = None,
    ) -> Fit:
        """Draws from the approximation of "laplace" or "pathfinder", corrected by importance sampling.

        `converged` says whether that correction can be trusted, by the Pareto k of its weights.
        """
        from lacewing.api.approximating import approximate

        drawn, record, model = approximate(self, method, draws, seed, monitor, inits)
        assert isinstance(model, Model)
        return announced(Fit(drawn, record, model))

    def check(self, sampler: Sampler = "auto") -> None:
        """Compile the model and find starting values, which raises whatever sampling would raise at its outset."""
        from lacewing.inference.chain import Chain
        from lacewing.inference.starts import find_start

        target = self._target(self._recorded(None)[0], self._choice(sampler))
        find_start(Chain(target, np.random.SeedSequence(0), 1), {})

    @property
    def dimension(self) -> int:
        """The length of the argument of `log_density`."""
        return self._as_written.dimension

    def log_density(self, x: ArrayLike) -> tuple[float, NDArray[np.float64]]:
        """The value and gradient of the model as written, at a point that is unconstrained by Stan's transforms."""
        target, point = self._as_written, np.array(x, np.float64, ndmin=1)
        if point.shape != (target.dimension,):
            raise LacewingError(f"the point must be a vector of {target.dimension} numbers, not of shape {point.shape}")
        workspace, gradient = target.compiled.workspace(np.random.default_rng(0)), np.zeros(target.dimension)
        value = target.compiled.call("density", workspace, point, gradient)
        workspace.raise_failure(fatal_only=True)
        return -np.inf if np.isnan(value) else value, gradient


class ReadsTables(Model, ABC):
    """A model that was written for a table, and so can predict for the rows of another."""

    @abstractmethod
    def _new_table(self, data: Any) -> Any:
        """The table whose rows `predict` draws, or None where that is left to the program."""

    @abstractmethod
    def _predict(self, fit: Fit, table: Any, names: Chosen, redraw: Chosen, seed: int | None) -> dict[str, Floats]: ...

    @abstractmethod
    def _expected(self, fit: Fit, table: Any, categories: bool = False, time: Any = None) -> xr.DataArray: ...

    def _in_own_terms(self, predicted: xr.Dataset) -> xr.Dataset:
        """With the table's values in place of the program's codes."""
        return predicted

    def _effects(
        self, fit: Fit, name: str, by: Chosen, at: Any, between: Any, categories: bool, time: Any, level: float
    ) -> pd.DataFrame:
        raise LacewingError("effects needs a fit of regression or survival")

    @abstractmethod
    def _figure(self, fit: Fit, kind: str, **options: Any) -> Figure:
        """Of `effects`, `smooths` or `groups`."""

    @abstractmethod
    def _labels_in(self, column: str) -> Any:
        """For each row of the outcome."""

    @abstractmethod
    def _description(self) -> str:
        """The model and its priors, in sentences."""

    @abstractmethod
    def _coefficients(self, fit: Fit, level: float) -> pd.DataFrame: ...

    @abstractmethod
    def _findings(self, fit: Fit) -> Findings: ...

    # Where one of these gives None, the program is asked, as for any model.

    def _r2(self, fit: Fit) -> Floats | None:
        return None

    def _replications(self, fit: Fit, redraw: Sequence[str], seed: int | None) -> Replications | None:
        return None

    def _axis(self, column: str, found: Replications) -> Axis | None:
        return None

    def _without(self, observations: Elements) -> dict[str, Floats] | None:
        """The data, from which these are left out."""
        return None


class Fit(Results):
    """Posterior draws, the record of their run, and what can be concluded from them."""

    def __init__(
        self, draws: Draws, run: RunRecord, model: Model | None = None, verdict: Verdict | None = None
    ) -> None:
        super().__init__(draws, run, verdict)
        self._model = model

    @property
    def model(self) -> Model:
        """A loaded fit makes it again from the saved text and data. Set it where that needs extensions."""
        if self._model is None:
            self._model = Model.of_record(self.run)
        self._model = self._model._seeded(self.run.data_seed)
        return self._model

    @model.setter
    def model(self, model: Model) -> None:
        self._model = model
        vars(self).pop("_posterior", None)

    @cached_property
    def _posterior(self) -> Posterior:
        from lacewing.analysis.posterior import Posterior

        return Posterior(self.model.program, self.model.data, self.table, self.run)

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
        max_time: float | None = None,
        executor: Any = None,
        scheduler: str | None = None,
    ) -> Fit:
        """A fit whose chains have gone on: by `more` draws, to `draws` in all, or else until converged.

        A run that was broken off, given no other goal, goes on to the one that it had.
        """
        goal = {"more": more, "draws": draws, "min_ess": min_ess}
        machine = {"cores": cores, "progress": progress, "max_time": max_time}
        executor = chosen_executor(executor, scheduler)
        if output is not None:
            verify_output(output, force)
        model = verified(self.model, self.run)
        job, earlier = continued(self, model, goal, machine)
        sampling = Sampling(Fit, model, job, self.run.seconds, earlier, self.run, output)
        return announced(sample(sampling, output, force, executor))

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

    def predict(
        self, data: Any = None, *, names: Chosen = None, redraw: Chosen = None, seed: int | None = None
    ) -> xr.Dataset:
        """The outcomes, or other `names`, simulated once for each draw. `data` replaces some of the fitted data.

        For a ready-made model, `data` is a table of new rows. The unknowns in `redraw` are drawn afresh from their
        distributions, as for new groups.
        """
        from lacewing.analysis.prediction import predict
        from lacewing.results.arrays import to_dataset

        ready = self._ready
        if ready and (table := ready._new_table(data)) is not None:
            drawn = ready._predict(self, table, names, redraw, seed)
        else:
            drawn = predict(self._posterior, data, names, redraw, seed)
        predicted = to_dataset(drawn, len(self.draws.values), self.run.labels if data is None else {})
        return ready._in_own_terms(predicted) if ready else predicted

    def expected(self, table: Any = None, *, categories: bool = False, time: Any = None) -> xr.DataArray:
        """Draws of a ready-made model's mean response in each row of a table, with the effects of known groups.

        `categories` asks for the probability of each ordered category, and `time` for that of outliving some times.
        """
        return self._ready_for("expected")._expected(self, table, categories, time)

    def effects(
        self,
        name: str,
        by: Chosen = None,
        at: Any = None,
        *,
        between: Any = None,
        categories: bool = False,
        time: Any = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """How `expected` follows a column, averaged over the rows: a slope, or each level against the reference.

        `by` averages within groups. `at` fixes other columns, as in {"age": [40, 60]}, or is another table to average
        over. `between` is two values to compare.
        """
        return self._ready_for("effects")._effects(self, name, by, at, between, categories, time, level)

    def _ready_for(self, purpose: str) -> ReadsTables:
        if self._ready is None:
            cause = f"{purpose} needs a fit of a ready-made model, made by a version of lacewing later than 0.1.0"
            raise LacewingError(cause, mend='For any model, predict gives the mean by its name, as in names="mu".')
        return self._ready

    @cached_property
    def _ready(self) -> ReadsTables | None:
        if self.run.recipe is None:
            return None
        model = self._model if isinstance(self._model, ReadsTables) else resolve_name(RECIPE_READER)(self.run.recipe)
        saved, matrices = self.run.data, {name: values for name, values in model.data.items() if values.ndim == 2}
        if any(self.run.labels.get(name) != levels for name, levels in model.labels.items()) or not all(
            name in saved
            and saved[name].shape == own.shape
            and np.allclose(saved[name], own, 1e-4, 1e-6, equal_nan=True)
            for name, own in matrices.items()
        ):
            raise LacewingError("the saved table now gives other coefficients or groups", mend="Fit the model again.")
        return model

    def predictive_check(
        self, statistic: Statistics = None, name: str | None = None, *, redraw: Chosen = None, seed: int | None = None
    ) -> Check:
        """Whether the fitted model reproduces a statistic of an outcome, or several by name."""
        from lacewing.analysis.checks import check_posterior

        return check_posterior(self._posterior, statistic, name, redraw, seed)

    def impute(self, m: int = 5) -> list[Any]:
        """`m` copies of the data, in the form that they came in, each completed by one draw of the missing values."""
        from lacewing.analysis.imputation import impute

        return [self.model.completed(values) for values in impute(self._posterior, m)]

    def log_likelihood(self, names: Chosen = None, *, integrate: bool = True) -> xr.DataArray:
        """Of each observation in each draw, with latent states and observation-level effects integrated out."""
        import xarray as xr

        from lacewing.results.groups import sample_coords

        pointwise = self._posterior.pointwise(names, integrate)
        coords = {**sample_coords(self.table), "observation": pointwise.labels}
        return xr.DataArray(pointwise.whole(), coords, list(coords), "log_likelihood")

    def loo(self, names: Chosen = None, *, integrate: bool = True) -> Score:
        """Leave-one-out cross-validation by Pareto-smoothed importance sampling, of the responses or of `names`."""
        from lacewing.analysis.criteria import loo

        return loo(self._posterior.to_reweight().pointwise(names, integrate))

    def waic(self, names: Chosen = None, *, integrate: bool = True) -> Score:
        """The widely applicable information criterion, on the scale of `loo`."""
        from lacewing.analysis.criteria import waic

        return waic(self._posterior.to_reweight().pointwise(names, integrate))

    def kfold(
        self, k: int = 10, by: Any = None, *, names: Chosen = None, seed: int | None = None, **options: Any
    ) -> Score:
        """Cross-validation by `k` refits, which take the `options` of `sample`. `seed` deals out the folds.

        `by` leaves out whole groups. It is a column or a name in the data, or a label for each row of the outcome.
        """
        folds = self._folds(k, by, seed)
        return folds.score(self._held_out(folds, names, options))

    def _folds(self, k: int, by: Any, seed: int | None) -> Folds:
        from lacewing.analysis.folds import Folds

        if isinstance(by, str):
            names_among(None if self._ready else [by], self.model.data, "in the data")
            by = self._ready._labels_in(by) if self._ready else self.model.data[by]
        return Folds.read(k, by, seed)

    def _held_out(self, folds: Folds, names: Chosen, options: dict[str, Any]) -> Pointwise:
        from lacewing.analysis.folds import held_out, without

        model, seeds = self.model, generator(self.run.seed).integers(2**63, size=folds.count).tolist()
        usual = {name: self.run.options.get(name) for name in ("chains", "draws", "min_ess", "thin", "max_depth")}
        options = usual | options | {"monitor": model.program.joint.unknowns.elements.variables}

        def refit(observations: Elements, fold: int) -> Fit:
            rest = model._deferred(
                (self._ready and self._ready._without(observations)) or without(model.data, observations)
            )
            fit = Sampling(Fit, rest, rest._job(seed=seeds[fold], **options), 0.0).execute(None)
            if fit.run.interrupted:
                raise KeyboardInterrupt
            return fit

        return held_out(self._posterior, folds, names, refit)

    def r2(self, name: str | None = None) -> xr.DataArray:
        """Draws of the Bayesian R² of the outcome `name`: the share of its variance that its fitted means have."""
        from lacewing.analysis.explained import r2
        from lacewing.results.arrays import by_draw

        own = self._ready._r2(self) if self._ready and name in (None, "y") else None
        return by_draw(self.table, r2(self._posterior, name) if own is None else own, "r2")

    def sensitivity(self, names: Names | None = None) -> pd.DataFrame:
        """How far each quantity follows the `prior` and the `likelihood`, by power scaling. Under 0.05 is little."""
        from lacewing.analysis.sensitivity import sensitivity

        quantities = self.select(names or [n for n in self.run.featured if n in self] or None)
        return sensitivity(self._posterior.to_reweight(), quantities)

    def methods(self) -> str:
        """A paragraph for a paper: a ready-made model and its priors, and how any model was sampled."""
        from lacewing.results.methods import how_sampled

        return " ".join([*([self._ready._description()] if self._ready else []), how_sampled(self)])

    def coefficients(self, *, level: float = 0.95) -> pd.DataFrame:
        """A ready-made model's results in the words of its table, with odds, rate or hazard ratios where they apply."""
        return self._ready_for("coefficients")._coefficients(self, level)

    def deviance(self) -> xr.DataArray:
        """-2 times the log likelihood in each draw, given all unknowns. A censored value adds its mass."""
        from lacewing.results.arrays import by_draw

        return by_draw(self.table, self._posterior.likelihood.deviance.copy(), "deviance")

    def dic(self) -> Dic:
        """The deviance information criterion. Lower is better."""
        from lacewing.analysis.criteria import Dic

        likelihood = self._posterior.likelihood
        return Dic.of(likelihood.deviance, likelihood.deviance_at_mean())

    @property
    def plot(self) -> FitPlots:
        """Figures of the chains, of the draws, of checks against the data, and of a ready-made model's terms."""
        from lacewing.analysis.replicating import axis_in, replications
        from lacewing.api.fit_plots import FitPlots, Sources

        def replicated(name: str | None, redraw: Sequence[str], seed: int | None) -> Replications:
            own = self._ready._replications(self, redraw, seed) if self._ready and name in (None, "y") else None
            return own or replications(self._posterior, name, redraw, seed)

        sources = Sources(
            lambda: self._posterior,
            replicated,
            lambda name, found: (
                (self._ready and self._ready._axis(name, found)) or axis_in(self._posterior, name, found)
            ),
            lambda kind, **options: self._ready_for(f"plot.{kind}")._figure(self, kind, **options),
        )
        return FitPlots(self, sources)

    def report(self, path: FileName, *, force: bool = False) -> None:
        """Write one self-contained HTML page: verdict, any findings and checks, table, plots, model and methods."""
        from lacewing.api.report import write_page

        write_page(self, path, force, self.methods, lambda: self._ready._findings(self) if self._ready else None)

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


def load(path: FileName) -> Fit:
    """Read a fit that `Fit.save` wrote."""
    from lacewing.api.storage import read

    draws, run, verdict = read(path)
    return Fit(draws, run, verdict=verdict)


def fit(
    model: str | os.PathLike[str],
    data: Any = None,
    *,
    language: str | None = None,
    extensions: Mapping[str, object] | None = None,
    include_paths: Folders = None,
    **options: Any,
) -> Fit:
    """Sample a model's posterior: `Model(model, data).sample(**options)`."""
    return Model(model, data, language=language, extensions=extensions, include_paths=include_paths).sample(**options)
