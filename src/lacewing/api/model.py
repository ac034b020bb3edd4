"""`Model` and `fit`: where languages, samplers and results meet."""

import copy
import os
import pickle
import time
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lacewing.analysis.pilot import with_walks_started
from lacewing.api.executors.choosing import chosen_executor
from lacewing.api.fit import FileName, Fit
from lacewing.api.sampling import Job, Sampling, announced, sample
from lacewing.common.errors import LacewingError, Source, TwoMeanings, suggestion
from lacewing.common.options import Chosen
from lacewing.compiler.ir import KernelError
from lacewing.data import load_data
from lacewing.data.completion import complete, snapshot
from lacewing.inference.settings import Settings
from lacewing.languages.loading import choose_language, load_program, read_model
from lacewing.results.files import verify_output
from lacewing.results.record import Levels, RunRecord
from lacewing.target.monitoring import choose_recorded
from lacewing.target.plan import Plan, SamplerChoice
from lacewing.target.quantities import Quantity
from lacewing.target.target import Inits, Program, Target

if TYPE_CHECKING:
    import xarray as xr

    from lacewing.analysis.checks import Check, Statistics
    from lacewing.analysis.optimum import Optimum
    from lacewing.analysis.simulation import Simulation

Sampler = str | Mapping[str, str]

_MADE = ("program", "_targets", "_as_written")  # on first use


class Model:
    """A model and its data, parsed and checked. Native code is made, or fetched from the cache, on first use.

    `model` is a file or the model's text. `data` is a mapping, a data frame, a file, or a list of these.
    `extensions` maps names that BUGS text can use to the user's own kernels and distributions.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        data: Any = None,
        *,
        language: str | None = None,
        extensions: Mapping[str, object] | None = None,
    ) -> None:
        self._set_up(read_model(model), data, language, extensions)
        _ = self.program

    def _set_up(self, source: Source, data: Any, language: str | None, extensions: Mapping[str, object] | None) -> None:
        self.origin = source
        self.language = choose_language(source, language)
        self._extensions = dict(extensions or {})
        self._data_seed = 0  # of the data that the program draws
        self.labels: Levels = {}  # names for the levels along variables' axes, which fits keep
        self.featured: list[str] = []  # the variables that a fit shows where it cannot show all
        self.dated: dict[str, str] = {}  # the variables that a fit prints as dates
        self.recipe: dict[str, Any] | None = None  # the call that made a ready-made model, which fits keep
        self.data = load_data(data)
        # Imputation gives the data back in their own form, as they were now.
        has_gaps = any(np.isnan(values).any() for values in self.data.values())
        self.data_as_given = snapshot(data) if has_gaps else None

    @staticmethod
    def unchecked(source: Source, data: Any, language: str | None, extensions: Mapping[str, object] | None) -> "Model":
        """A model that is parsed and checked on first use, which may be on another machine."""
        model = Model.__new__(Model)
        model._set_up(source, data, language, extensions)
        return model

    @staticmethod
    def of_record(run: RunRecord) -> "Model":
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

    @cached_property
    def program(self) -> Program:
        return load_program(self.origin, self.data, self.language, self._extensions, self._data_seed)

    @cached_property
    def _targets(self) -> dict[Any, Target]:
        return {}

    def __getstate__(self) -> bytes:
        """By source and data, with nothing compiled. Extensions may be defined in a notebook, hence cloudpickle."""
        import cloudpickle

        try:
            return cloudpickle.dumps({name: value for name, value in vars(self).items() if name not in _MADE})
        except (pickle.PicklingError, TypeError, KernelError) as error:
            raise LacewingError(f"the model or its extensions cannot be pickled: {error}") from error

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))

    def __copy__(self) -> Self:
        model = object.__new__(type(self))
        vars(model).update(vars(self))
        return model

    def _deferred(self, data: Any) -> "Model":
        """As `with_data`, but checked on first use."""
        model = Model.unchecked(self.origin, data, self.language, self._extensions)
        model._data_seed = self._data_seed
        return model

    def _seeded(self, seed: int) -> Self:
        """The model whose transformed data are drawn with this seed. It is this one where none are drawn."""
        if seed == self._data_seed or not self.program.draws_data:
            return self
        model = copy.copy(self)
        model._data_seed = seed
        for name in _MADE:
            vars(model).pop(name, None)
        return model

    def with_data(self, data: Any) -> "Model":
        """The same program with other data."""
        model = self._deferred(data)
        model.featured = self.featured
        _ = model.program
        return model

    def completed(self, values: Mapping[str, NDArray[np.float64]]) -> Any:
        """The data in the form that they came in, with their gaps filled from these arrays."""
        return complete(self.data_as_given, values)

    @property
    def source(self) -> str:
        return self.origin.text

    @property
    def files(self) -> list[str]:
        """The paths that the model and its data were read from, which no output may replace."""
        return [*self.origin.files, *self.data.files]

    @property
    def notices(self) -> list[str]:
        return [*self.data.notices, *self.program.notices]

    def plan(self, sampler: Sampler = "auto") -> Plan:
        """Each unknown, how it is sampled, and why."""
        return self.program.plan(self._choice(sampler))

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
        return announced(sample(Sampling(model, job, time.perf_counter() - began), output, force, executor))

    def _job(
        self,
        *,
        monitor: str | Iterable[str] | None = None,
        inits: Any = None,
        sampler: Sampler = "auto",
        **options: Any,
    ) -> Job:
        """The options of `sample` that decide the draws, checked and resolved."""
        settings, choice = read_settings(options), self._choice(sampler)
        recorded, notices = self._recorded(monitor)
        inits = [load_data(each) for each in (inits if isinstance(inits, list | tuple) else [inits])]
        starts = self._read_inits(inits, settings.chains, notices)
        starts = with_walks_started(self.program, choice, starts, settings.seed)
        return Job(
            settings, choice, recorded, starts, [*self.notices, *notices], [f for each in inits for f in each.files]
        )

    def sample_prior(
        self, draws: int = 1000, *, names: Chosen = None, given: Any = None, seed: int | None = None
    ) -> "xr.Dataset":
        """Independent draws of the unknowns and outcomes, or of other `names`. `given` fixes some unknowns."""
        from lacewing.analysis.simulation import from_prior
        from lacewing.results.arrays import to_dataset

        return to_dataset(from_prior(self, names, given, draws, seed), 1, self.labels)

    def predictive_check(
        self, statistic: "Statistics" = None, name: str | None = None, *, draws: int = 1000, seed: int | None = None
    ) -> "Check":
        """A statistic of an outcome, beside its distribution under the prior."""
        from lacewing.analysis.checks import check, outcome_to_check
        from lacewing.analysis.simulation import from_prior

        name = outcome_to_check(self.program.joint, name)
        return check(self.program.joint, name, from_prior(self, [name], None, draws, seed)[name], statistic)

    def simulate(self, given: Any = None, *, names: Chosen = None, seed: int | None = None) -> "Simulation":
        """One joint draw of the unknowns and the data. `given` fixes some unknowns; `names` are to count as data."""
        return self.simulate_many(1, given, names=names, seed=seed)[0]

    def simulate_many(
        self, count: int, given: Any = None, *, names: Chosen = None, seed: int | None = None
    ) -> "list[Simulation]":
        """Independent draws as by `simulate`, for the cost of compiling once."""
        from lacewing.analysis.simulation import data_sets

        return data_sets(self, names, given, count, seed)

    def optimize(
        self, method: str = "mle", *, points: int = 25, effects: Chosen = None, inits: Any = None
    ) -> "Optimum":
        """Estimates and standard errors by "mle", "map" or "marginal".

        `effects` names the random effects, which are otherwise found from the model. Where they separate, each is
        integrated out with so many `points` of adaptive Gauss-Hermite quadrature.
        """
        from lacewing.analysis.optimum import optimize

        notices: list[str] = []
        optimum = optimize(self, method, points, effects, self._read_inits(inits, 1, notices)[0])
        optimum.notices += notices
        return optimum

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

    @cached_property
    def _as_written(self) -> Target:
        return self.program.as_written([])

    def _recorded(self, monitor: str | Iterable[str] | None) -> tuple[list[Quantity], list[str]]:
        return choose_recorded(self.program.quantities, monitor)

    def _target(self, recorded: list[Quantity], choice: SamplerChoice) -> Target:
        key = (choice, *((quantity.name, quantity.elements.tobytes()) for quantity in recorded))
        if key not in self._targets:
            self._targets[key] = self.program.target(recorded, choice)
        return self._targets[key]

    def _unknowns(self) -> list[str]:
        return [quantity.name for quantity in self.program.quantities if quantity.unknown.any()]

    def _choice(self, sampler: Sampler) -> SamplerChoice:
        choice = SamplerChoice.parse(sampler)
        for name in dict(choice.by_name).keys() - self._unknowns():
            cause = f"a sampler is given for {name}, which is not an unknown of the model"
            raise LacewingError(cause, mend=suggestion(name, self._unknowns()))
        return choice

    def _read_inits(self, inits: Any, chains: int, notices: list[str]) -> list[Inits]:
        given = list(inits) if isinstance(inits, list | tuple) else [inits]
        if len(given) not in (1, chains):
            raise LacewingError(
                f"there are {len(given)} sets of inits for {chains} chains", mend="Give one, or one each."
            )
        shapes = {quantity.name: quantity.shape for quantity in self.program.quantities if quantity.unknown.any()}
        sets, unused = [], set[str]()
        for values in map(load_data, given):
            for name in values.unreadable.keys() & shapes:
                raise values.unreadable[name]
            unused |= values.keys() - shapes
            sets.append({name: _shaped(name, values[name], shapes[name]) for name in values.keys() & shapes})
        if unused:
            notices.append(f"Inits are not used for what is not an unknown: {', '.join(sorted(unused))}.")
        return [sets[k % len(sets)] for k in range(chains)]


def read_settings(options: Mapping[str, Any]) -> Settings:
    fields = Settings.__dataclass_fields__
    for name in options.keys() - fields:
        known = [*fields, "monitor", "inits", "sampler", "output", "force", "executor", "scheduler"]
        raise LacewingError(f"there is no option called {name}", mend=suggestion(name, known))
    return Settings(**{name: value for name, value in options.items() if value is not None})


def _shaped(name: str, values: NDArray[np.float64], shape: tuple[int, ...]) -> NDArray[np.float64]:
    if np.squeeze(values).shape != tuple(size for size in shape if size != 1):
        raise LacewingError(f"the inits for {name} have shape {values.shape}, but {name} has shape {shape}")
    return values.reshape(shape)


def fit(
    model: str | os.PathLike[str],
    data: Any = None,
    *,
    language: str | None = None,
    extensions: Mapping[str, object] | None = None,
    **options: Any,
) -> Fit:
    """Sample a model's posterior: `Model(model, data).sample(**options)`."""
    return Model(model, data, language=language, extensions=extensions).sample(**options)
