"""Predictive checks: a statistic of the data, beside the same statistic of data that the model simulates."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lacewing.analysis import roles
from lacewing.analysis.posterior import Posterior
from lacewing.analysis.prediction import replicator
from lacewing.analysis.simulation import from_prior
from lacewing.common.arrays import Floats, Ints
from lacewing.common.errors import LacewingError
from lacewing.common.options import Chosen, names_among
from lacewing.common.wording import listing
from lacewing.planning.joint import Joint
from lacewing.planning.program import GraphProgram

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Statistic = Callable[[Floats], Any]
Statistics = Statistic | Mapping[str, Statistic] | None

USUAL: dict[str, Statistic] = {"mean": np.mean, "sd": np.std, "min": np.min, "max": np.max}
SURPRISING = 0.01  # in either tail


@dataclass(frozen=True)
class Check:
    """`observed` has a number for each statistic, and `replicated` one for each simulated data set."""

    name: str
    observed: dict[str, float]
    replicated: dict[str, Floats]
    notices: list[str]

    @property
    def p_values(self) -> dict[str, float]:
        """The share of simulated values above the observed one, with ties counted by half."""
        return {key: float(np.mean(np.sign(values - self.observed[key]) + 1) / 2) for key, values in self._defined()}

    @property
    def failing(self) -> list[str]:
        """The statistics that the model hardly ever reproduces."""
        return [key for key, p in self.p_values.items() if not SURPRISING <= p <= 1 - SURPRISING]

    def _defined(self) -> list[tuple[str, Floats]]:
        return [(key, values[~np.isnan(values)]) for key, values in self.replicated.items()]

    def summary(self) -> "pd.DataFrame":
        import pandas as pd

        rows = {
            key: [self.observed[key], *np.quantile(values, [0.025, 0.5, 0.975], method="nearest"), self.p_values[key]]
            for key, values in self._defined()
        }
        return pd.DataFrame.from_dict(rows, orient="index", columns=["observed", "q2.5", "q50", "q97.5", "p_value"])

    def plot(self) -> "Figure":
        """A histogram of each statistic's simulated values, with a line at the observed one."""
        from lacewing.results.analysis_plots import check_histograms

        return check_histograms(self.name, self.observed, self.replicated, self.p_values, self.failing)

    def __repr__(self) -> str:
        verdict = f"The model reproduces these statistics of {self.name}."
        if self.failing:
            verdict = f"The model fails to reproduce the {listing(self.failing, 8)} of {self.name}."
        table = self.summary().to_string(float_format="{:.4g}".format)
        return "\n".join([table, "", verdict, *(f"Note: {notice}" for notice in self.notices)])


def outcome_to_check(joint: Joint, name: str | None) -> str:
    outcomes = roles.responses(joint) if name is None else list(joint.outcomes)
    if name is None and len(outcomes) != 1:
        mend = f"Choose one with name: {', '.join(outcomes)}." if outcomes else None
        raise LacewingError(f"the model has {len(outcomes) or 'no'} outcomes that can be told from its text", mend=mend)
    return (names_among(None if name is None else [name], outcomes, "an observed outcome") or list(outcomes))[0]


def observed_positions(joint: Joint, name: str) -> Ints:
    return np.flatnonzero(~np.isnan(joint.outcomes[name]))


def check(joint: Joint, name: str, replicates: Iterable[Floats], statistics: Statistics) -> Check:
    """Each replicate holds the observed elements. Where the outcome has gaps, a statistic gets a vector of those."""
    seen, notices = joint.outcomes[name], []
    if joint.censoring:
        notices.append("The data are censored and the simulated values are not, which alone can make a check fail.")
    if statistics is None:
        statistics = USUAL
    elif not isinstance(statistics, Mapping):
        statistics = {getattr(statistics, "__name__", "").removeprefix("<lambda>") or "statistic": statistics}
    if np.isnan(seen).any():
        seen = seen[~np.isnan(seen)]
    observed = {key: _of_data(statistic, seen, f"the {key} of {name}") for key, statistic in statistics.items()}
    with np.errstate(all="ignore"):
        rows = [
            [np.ravel(statistic(own.reshape(seen.shape).copy())) for statistic in statistics.values()]
            for own in replicates
        ]
    replicated = dict(zip(statistics, np.array(rows, float).reshape(len(rows), -1).T, strict=True))
    for key in (key for key, values in replicated.items() if np.isnan(values).all()):
        raise LacewingError(f"the {key} of {name} is undefined in every simulated data set")
    return Check(name, observed, replicated, notices)


def _of_data(statistic: Statistic, seen: Floats, title: str) -> float:
    if not callable(statistic):
        raise LacewingError(f"a statistic is a function of the data, such as numpy.std, not {statistic!r}")
    value = np.asarray(statistic(seen.copy()))
    if value.size != 1 or value.dtype.kind not in "biuf" or not np.isfinite(value):
        raise LacewingError(f"{title} must be one finite number, but is {value}")
    return float(value.item())


def check_prior(program: GraphProgram, statistics: Statistics, name: str | None, draws: int, seed: int | None) -> Check:
    name = outcome_to_check(program.joint, name)
    drawn, positions = from_prior(program, [name], None, draws, seed)[name], observed_positions(program.joint, name)
    return check(program.joint, name, (own.ravel()[positions] for own in drawn), statistics)


def check_posterior(
    fit: Posterior, statistics: Statistics, name: str | None, redraw: Chosen, seed: int | None
) -> Check:
    joint = fit.program.joint
    name = outcome_to_check(joint, name)
    drawn = replicator(fit, name, observed_positions(joint, name), redraw, seed)
    return check(joint, name, (own for block in drawn.blocks for own in drawn.run(block)), statistics)
