"""What a fit remembers of the run that made it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lacewing.common.errors import without_folders
from lacewing.inference.draws import Draws
from lacewing.results.files import digest, fingerprints

DEFAULT_MIN_ESS = 400
APPROXIMATIONS = {"laplace": "Laplace's approximation", "pathfinder": "Pathfinder"}

Levels = dict[str, list[list[str] | None]]  # variable -> for each axis, the names of its levels, or None for numbers


@dataclass
class RunRecord:
    """Everything but the draws that is needed to read, report and repeat a run."""

    model_name: str
    model_text: str
    language: str
    data: dict[str, NDArray[np.float64]]
    observed: list[str]  # names in `data` that have a distribution
    seed: int
    plan: str
    options: dict[str, Any]  # JSON-able, with min_ess, chains, thin and warmup
    notices: list[str]
    seconds: float
    acceptance: dict[str, float] = field(default_factory=dict)  # label -> rate, of Metropolis updates
    warmup: Draws | None = None
    labels: Levels = field(default_factory=dict)
    interrupted: bool = False
    timed_out: bool = False  # was stopped by `max_time`
    unmonitored: list[str] = field(default_factory=list)  # unknowns that mix badly and have no draws, the worst first
    doubts: list[str] = field(default_factory=list)  # reasons against convergence that the draws do not show
    approximation: str | None = None  # the method, where the draws are not those of a sampler
    pareto_k: float | None = None  # of its importance weights
    featured: list[str] = field(default_factory=list)  # where given, the variables that a short display keeps
    dated: dict[str, str] = field(default_factory=dict)  # variables in years -> the unit to print dates to, "D" or "s"
    included: dict[str, list[str]] = field(default_factory=dict)  # as `Source.included`
    inputs: list[str] = field(default_factory=list)  # of the model, includes, data and inits: paths, or their digests
    loaded_from: str | None = None  # not saved
    data_seed: int = 0  # of the data that the program draws
    recipe: dict[str, Any] | None = field(default=None, repr=False)  # the call that made a ready-made model
    state: dict[str, Any] | None = field(default=None, repr=False)  # from which the run can go on

    @property
    def files(self) -> list[str]:
        """What no report or export may replace."""
        return [*self.inputs, *filter(None, [self.loaded_from])]

    @property
    def finished(self) -> bool:
        return not (self.interrupted or self.timed_out)

    @property
    def min_ess(self) -> int:
        wanted = self.options.get("min_ess")
        return DEFAULT_MIN_ESS if wanted is None else wanted


def without_paths(run: RunRecord) -> RunRecord:
    """The record to save, which still knows its inputs, but names none of the user's folders."""
    included = {}
    for directive, (path, name, text) in run.included.items():
        including, _, file = directive.rpartition("\n")
        included[f"{including and digest(including)}\n{file}"] = [digest(path), without_folders(name), text]
    inputs = sorted(fingerprints(run.inputs))
    return replace(run, model_name=without_folders(run.model_name), included=included, inputs=inputs)
