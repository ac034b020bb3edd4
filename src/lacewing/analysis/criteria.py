"""Estimates of how well a model would predict new data, and their comparison."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from lacewing.analysis import psis
from lacewing.analysis.factored import indicator
from lacewing.analysis.pointwise import Pointwise
from lacewing.analysis.posterior import Posterior
from lacewing.analysis.stacking import stacking_weights
from lacewing.common.arrays import Floats, Mask
from lacewing.common.errors import LacewingError
from lacewing.common.wording import listing
from lacewing.target.scales import log_jacobian

if TYPE_CHECKING:
    import pandas as pd

FEWEST_DRAWS = 100
SAME_DATA = "Compare fits of the same data. Where a model has several outcomes, choose one with names."
NARROW = -0.5  # the log density at the peak of a normal whose sd is 2/3
LARGEST_WAIC_PENALTY = 0.4  # of one observation (Vehtari, Gelman and Gabry 2017)


@dataclass(frozen=True)
class Score:
    """An expected log predictive density. Higher is better; -2 × `elpd` is on the scale of a deviance."""

    criterion: str
    _labels: list[str]
    _columns: dict[str, np.ndarray]  # elpd and p; for LOO pareto_k, and for refits fold and any group
    unreliable: list[str]  # observations
    notices: list[str]

    @property
    def elpd(self) -> float:
        return float(self._columns["elpd"].sum())

    @property
    def se(self) -> float:
        return error_of_sum(self._columns["elpd"], self._columns.get("group"))

    @property
    def p(self) -> float:
        """The effective number of parameters."""
        return float(self._columns["p"].sum())

    @cached_property
    def pointwise(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._columns, index=self._labels)

    def __repr__(self) -> str:
        head = f"elpd_{self.criterion} {self.elpd:.1f} (se {self.se:.1f}), p_{self.criterion} {self.p:.1f}"
        return "\n".join([f"{head}, from {len(self._labels):,} terms", *(f"Note: {text}" for text in self.notices)])


@dataclass(frozen=True)
class Dic:
    """`dic` is `mean_deviance + p`, where `p` is half the variance of the deviance, as R2jags has it.

    `p_plug_in` is WinBUGS's pD: the mean deviance less the deviance at the posterior mean.
    """

    dic: float
    mean_deviance: float
    p: float
    p_plug_in: float

    @staticmethod
    def of(deviance: Floats, at_mean: float) -> "Dic":
        mean, penalty = float(deviance.mean()), float(deviance.var(ddof=1) / 2)
        return Dic(mean + penalty, mean, penalty, mean - at_mean)


def loo(pointwise: Pointwise) -> Score:
    """Leave-one-out cross-validation by Pareto-smoothed importance sampling."""

    def statistics(series: Floats) -> tuple[Floats, ...]:
        fitted, efficiency = psis.log_mean_and_efficiency(series)
        return fitted, *psis.left_out(series.reshape(len(series), -1), efficiency)

    (fitted, elpd, shapes), limit = _by_block(pointwise, statistics), _largest_shape(math.prod(pointwise.draws))
    advice = f"LOO is unreliable for {{}}, where Pareto's k is above {limit:.2g}: the fit leans heavily on them."
    advice += ' Run kfold() instead, or compare with the criterion "kfold".'
    return _score("loo", pointwise, fitted, elpd, shapes > limit, advice, pareto_k=shapes)


def importance_weights(log_likelihood: Floats) -> tuple[Floats, Mask]:
    """The log weights, as blocks by draws, that leave each block out, and where Pareto's k is high."""
    series = np.ascontiguousarray(log_likelihood.transpose(2, 0, 1))
    log_weights, shapes = psis.smoothed(-series.reshape(len(series), -1), psis.log_mean_and_efficiency(series)[1])
    return log_weights, shapes > _largest_shape(log_weights.shape[1])


def _largest_shape(draws: int) -> float:
    return float(min(0.7, 1 - 1 / np.log10(draws)))


def waic(pointwise: Pointwise) -> Score:
    fitted, penalty = _by_block(pointwise, lambda series: (psis.log_mean(series), series.var(axis=(1, 2), ddof=1)))
    advice = f"WAIC is unreliable for {{}}, where the penalty is above {LARGEST_WAIC_PENALTY}. Prefer LOO."
    return _score("waic", pointwise, fitted, fitted - penalty, penalty > LARGEST_WAIC_PENALTY, advice)


def _by_block(pointwise: Pointwise, statistics: Callable[[Floats], tuple[Floats, ...]]) -> Floats:
    if (draws := math.prod(pointwise.draws)) < FEWEST_DRAWS:
        raise LacewingError(f"there are {draws} draws, and cross-validation needs {FEWEST_DRAWS} or more")
    with np.errstate(all="ignore"):
        found = pointwise.reduced(
            lambda series: (np.asarray(np.isfinite(series).all(axis=(1, 2)), float), *statistics(series))
        )
    for k in np.flatnonzero(found[0] == 0)[:1]:
        raise LacewingError(f"the log likelihood of {pointwise.labels[k]} is not finite in some draws")
    return found[1:]


def _score(
    name: str, pointwise: Pointwise, fitted: Floats, elpd: Floats, doubtful: Mask, advice: str, **more: Floats
) -> Score:
    unreliable = [pointwise.labels[k] for k in np.flatnonzero(doubtful)]
    notices = [*pointwise.notices, *([advice.format(listing(unreliable))] if unreliable else [])]
    return Score(name, pointwise.labels, {"elpd": elpd, "p": fitted - elpd, **more}, unreliable, notices)


def error_of_sum(terms: Floats, groups: Any = None) -> float:
    """Terms in one group are not independent."""
    sums = terms if groups is None else np.bincount(np.asarray(groups) - 1, terms)
    return float(np.sqrt(len(sums) * sums.var()))


def compare(
    fits: Mapping[str, Posterior], parts: dict[str, Pointwise], score_of: Callable[[Pointwise], Score]
) -> "pd.DataFrame":
    import pandas as pd

    parts = _on_common_blocks(parts, fits)
    scores = {name: score_of(part) for name, part in parts.items()}
    _verify_masses(scores, parts, fits)
    ranked = sorted(scores, key=lambda name: -scores[name].elpd)
    rows = {}
    for name in ranked:
        score = scores[name]
        gaps = score.pointwise["elpd"].to_numpy() - scores[ranked[0]].pointwise["elpd"].to_numpy()
        error = error_of_sum(gaps, score.pointwise.get("group"))
        rows[name] = score.elpd, score.se, score.p, gaps.sum(), error, len(score.unreliable)
    criterion = scores[ranked[0]].criterion
    columns = [f"elpd_{criterion}", "se", f"p_{criterion}", "elpd_diff", "se_diff", "unreliable"]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns)
    table["weight"] = stacking_weights(np.column_stack([scores[name].pointwise["elpd"] for name in ranked]))
    table.attrs["notices"] = [f"{name}: {text}" for name in ranked for text in scores[name].notices]
    return table


def _verify_masses(scores: dict[str, Score], parts: dict[str, Pointwise], fits: Mapping[str, Posterior]) -> None:
    """A density at a whole number is near that number's probability only if it is wider than their spacing."""
    terms = {name: fit.program.joint.terms for name, fit in fits.items()}
    scored = {name: set(part.observations.names[part.members.indices]) for name, part in parts.items()}
    for discrete in (name for name in parts if scored[name] <= set(terms[name].counts)):
        for name in (name for name in parts if scored[name] <= fits[name].program.joint.outcomes.keys()):
            is_density = scored[name].isdisjoint(terms[name].counts)
            if is_density and scores[name].pointwise["elpd"].max() > NARROW:
                cause = f"{discrete} gives the observations probabilities, and {name} densities on another scale"
                raise LacewingError(f"the fits cannot be compared: {cause}", mend="Compare discrete models only.")


def _on_common_blocks(parts: dict[str, Pointwise], fits: Mapping[str, Posterior]) -> dict[str, Pointwise]:
    """Where one model leaves out a block at a time, the others must leave out the same blocks."""
    members, seen = _aligned(parts, fits)
    jacobians = _to_one_scale(seen, fits)
    stacked = sparse.vstack(list(members.values()), "csr")
    count, groups = sparse.csgraph.connected_components(stacked.T @ stacked, directed=False)
    grouping = indicator(groups, count)
    merged = {}
    for name, part in parts.items():
        into = sparse.csr_array(members[name] @ grouping > 0, dtype=float)
        notices, shift = list(part.notices), np.zeros(count)
        if name in jacobians:
            shift = jacobians[name] @ grouping
            notices.append("Its outcome is a function of another fit's, and is scored on that scale by its Jacobian.")
        merged[name] = replace(part.merged(into, shift), notices=notices)
    return merged


def _aligned(
    parts: dict[str, Pointwise], fits: Mapping[str, Posterior]
) -> tuple[dict[str, sparse.csr_array], dict[str, Floats]]:
    """Each fit's blocks by its observations, which are matched in order, and their values where those are known."""
    members, seen = {}, {}
    for name, part in parts.items():
        used, observations = np.unique(part.members.indices), part.observations
        used = used[np.lexsort((observations.positions[used], observations.names[used]))]
        members[name], seen[name] = part.members[:, used], np.full(len(used), np.nan)
        for variable, values in fits[name].program.joint.outcomes.items():
            own = observations.names[used] == variable
            seen[name][own] = values.ravel()[observations.positions[used][own]]
    first, *others = parts
    for name in others:
        if len(seen[name]) != len(seen[first]):
            counts = f"{first} has {len(seen[first]):,} observations and {name} has {len(seen[name]):,}"
            raise LacewingError(f"the fits cannot be compared: {counts}", mend=SAME_DATA)
    return members, seen


def _to_one_scale(seen: dict[str, Floats], fits: Mapping[str, Posterior]) -> dict[str, Floats]:
    """The log Jacobians of the fits that observe a function, such as the log, of what another does."""

    def differing(base: str) -> list[str]:
        return [name for name in seen if (np.abs(seen[name] - seen[base]) > 1e-9 * np.abs(seen[base])).any()]

    bases = sorted(seen, key=lambda name: np.isnan(seen[name]).sum())
    if not (others := differing(bases[0])):
        return {}
    for base in bases:
        # The mass of a censored value needs no Jacobian, and cannot be told here from a density.
        found = {
            n: None if fits[n].program.joint.censoring else log_jacobian(seen[base], seen[n]) for n in differing(base)
        }
        if found and all(jacobian is not None for jacobian in found.values()):
            return found  # type: ignore[return-value]
    raise LacewingError(
        f"the fits cannot be compared: {bases[0]} and {others[0]} observe different values", mend=SAME_DATA
    )
