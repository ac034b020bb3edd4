"""A model's text and data, and what is made from them: its program, compiled targets and jobs."""

import copy
import pickle
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from lacewing.analysis.pilot import with_walks_started
from lacewing.api.job import Job
from lacewing.api.staging import program_of
from lacewing.common.errors import LacewingError, Source, suggestion
from lacewing.compiler.ir import KernelError
from lacewing.data import load_data
from lacewing.data.completion import snapshot
from lacewing.inference.chain import Chain
from lacewing.inference.settings import Settings
from lacewing.inference.starts import find_start
from lacewing.languages.loading import choose_language, enclosed_in, lower
from lacewing.planning.program import GraphProgram
from lacewing.results.record import Levels
from lacewing.target.monitoring import choose_recorded
from lacewing.target.plan import SamplerChoice
from lacewing.target.quantities import Quantity
from lacewing.target.target import Inits, Target

Sampler = str | Mapping[str, str]
Kind = TypeVar("Kind", bound="Problem")

_MADE = ("program", "_targets", "_as_written")  # on first use


class Problem:
    """As much of a `Model` as a run needs."""

    def _set_up(self, source: Source, data: Any, language: str | None, extensions: Mapping[str, object] | None) -> None:
        self.origin = source
        self.language = choose_language(source, language)
        self._extensions = dict(extensions or {})
        self._data_seed = 0  # of the data that the program draws
        self.labels: Levels = {}  # names for the levels along variables' axes, which fits keep
        self.featured: list[str] = []  # the variables that a fit shows where it cannot show all
        self.dated: dict[str, str] = {}  # the variables that a fit prints as dates
        self.recipe: dict[str, Any] | None = None  # the call that made a ready-made model, which fits keep
        given = load_data(data)
        self._enclosed = enclosed_in(source, self.language, given)
        self.data = self._enclosed.data
        # Imputation gives the data back in their own form, as they were now.
        has_gaps = any(np.isnan(values).any() for values in self.data.values())
        self.data_as_given = snapshot(data if len(self.data) == len(given) else dict(self.data)) if has_gaps else None

    @cached_property
    def program(self) -> GraphProgram:
        return program_of(lower(self.origin, self.data, self.language, self._extensions, self._data_seed))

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

    def _remade(self, kind: type[Kind], data: Any) -> Kind:
        """The same text with other data, checked on first use."""
        problem = kind.__new__(kind)
        problem._set_up(self.origin, data, self.language, self._extensions)
        problem._data_seed = self._data_seed
        return problem

    def _seeded(self, seed: int) -> Self:
        """The model whose transformed data are drawn with this seed. It is this one where none are drawn."""
        if seed == self._data_seed or not self.program.draws_data:
            return self
        model = copy.copy(self)
        model._data_seed = seed
        for name in _MADE:
            vars(model).pop(name, None)
        return model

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
        if inits is None and self._enclosed.inits:
            inits = self._enclosed_inits(self._target(recorded, choice), settings.chains, notices)
        inits = [load_data(each) for each in (inits if isinstance(inits, list | tuple) else [inits])]
        starts = self._read_inits(inits, settings.chains, notices)
        starts = with_walks_started(self.program, choice, starts, settings.seed)
        return Job(
            settings, choice, recorded, starts, [*self.notices, *notices], [f for each in inits for f in each.files]
        )

    def _enclosed_inits(self, target: Target, chains: int, notices: list[str]) -> list[Any]:
        """Those of the model's file start the first chains. None is needed, so one that is at fault stops nothing."""
        usable = []
        for number, values in enumerate(self._enclosed.inits[:chains], 1):
            try:
                find_start(Chain(target, np.random.SeedSequence(0), 1), self._read_inits(values, 1, [])[0])
                usable.append(values)
            except LacewingError as error:
                notices.append(f"Set {number} of the file's initial values is not used: {error.cause}.")
        return [*usable, *[None] * (chains - len(usable))]

    @cached_property
    def _as_written(self) -> Target:
        return self.program.as_written([])

    def _recorded(self, monitor: str | Iterable[str] | None) -> tuple[list[Quantity], list[str]]:
        return choose_recorded(
            self.program.quantities, (self._enclosed.monitor or None) if monitor is None else monitor
        )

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
