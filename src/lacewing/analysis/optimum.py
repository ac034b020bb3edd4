"""Maximum likelihood, posterior modes and empirical Bayes, with standard errors."""

from functools import cached_property
from math import isfinite
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from lacewing.analysis.maximising import MOST_FOR_HESSIAN, Peak, maximise
from lacewing.analysis.objective import Objective
from lacewing.common.arrays import Floats, Mask
from lacewing.common.errors import LacewingError, suggestion
from lacewing.common.options import Chosen, whole
from lacewing.common.wording import listing
from lacewing.inference.convergence import flags
from lacewing.planning.program import GraphProgram
from lacewing.results.display import SHOWN_ROWS, counted
from lacewing.results.record import Levels
from lacewing.target.target import Inits

if TYPE_CHECKING:
    from matplotlib.figure import Figure


METHODS = {"mle": "Maximum likelihood", "map": "Posterior mode", "marginal": "Maximum marginal likelihood"}
MOST_POINTS = 100
QUADRATURE_TOLERANCE, LARGEST_ERROR = 0.01, 1.0  # in the log likelihood
MOST_WIDENINGS = 6
MOST_FOR_RESTARTS = 200  # coordinates
PROFILE_POINTS, PROFILE_REACH = 41, 3.0  # the reach is in standard errors


def optimize(
    program: GraphProgram, method: str, points: int, effects: Chosen, inits: Inits, featured: list[str], labels: Levels
) -> "Optimum":
    """Where some variables are `featured`, no other derived ones are reported."""
    if method not in METHODS:
        raise LacewingError(f"there is no method called {method}", mend="Choose mle, map or marginal.")
    objective = Objective(program, method, effects, whole("points", points, 1, MOST_POINTS), inits, featured, labels)
    surface, free = objective.surface, objective.free
    if inits:
        starts = objective.starts[:1]
    elif objective.effects:  # from afar, a marginal likelihood leads to plateaus where a variance is 0
        starts = objective.pilot()[None]
    else:
        starts = objective.starts[: None if free.sum() <= MOST_FOR_RESTARTS else 1]
    peaks = [maximise(surface, start[free]) for start in starts]
    best = max(peaks, key=lambda peak: peak.value)
    if not (inits or objective.effects) and (not best.is_settled or (best.flat | best.tied).any()):
        peaks.append(maximise(surface, objective.pilot()[free]))
    proper = [peak for peak in peaks if peak.is_settled] or peaks
    peak = max(proper, key=lambda peak: peak.value)
    if any(other.is_settled and other.value < peak.value - 0.01 for other in proper):
        objective.notices.append("Other starts led to lower peaks, so there may be a higher one. Try inits.")
    if not np.isfinite(peak.value) and objective.effects:
        cause = f"{listing(objective.effects)} cannot be integrated out: the density is not smooth and positive in it"
        raise LacewingError(cause, mend="Sample the posterior instead.")
    if objective.refine(peak.position):
        peak = maximise(objective.surface, peak.position, peak)
    for _ in range(MOST_WIDENINGS):
        if not objective.widen(peak.position):
            break
        peak = maximise(objective.surface, peak.position)
    return Optimum(method, objective, peak)


class Optimum:
    """`estimates` has a row for each parameter and for each quantity that follows from the parameters."""

    def __init__(self, method: str, objective: Objective, peak: Peak) -> None:
        self.method, self._objective, self._peak = method, objective, peak
        self.notices, self.reasons = list(objective.notices), list[str]()
        self._columns = objective.settled_columns(peak.position)
        self._labels = [objective.table.labels[column] for column in self._columns]
        self._is_parameter = flags(objective.table.draws, "unknown")[self._columns]
        is_doubtful = self._judge()
        self._slopes = np.zeros((0, len(self._columns))) if peak.root is None else self._changes(peak.root.T)
        errors = np.where(is_doubtful | (peak.root is None), np.nan, np.sqrt(np.sum(self._slopes**2, axis=0)))
        self.estimates = pd.DataFrame({"estimate": self._record(peak.position[None])[0], "se": errors}, self._labels)
        self.log_posterior = peak.value if method == "map" else np.nan
        self.log_likelihood = objective.log_likelihood_at_mode(peak.position) if method == "map" else peak.value
        self._describe_integration()

    @property
    def converged(self) -> bool:
        return not self.reasons

    def _record(self, positions: Floats) -> Floats:
        return self._objective.compiled.record(self._objective.whole(positions))[:, self._columns]

    def _changes(self, moves: Floats) -> Floats:
        """Of each quantity along each move, to first order."""
        at, step = self._peak.position, 1e-4
        return (self._record(at + step * moves) - self._record(at - step * moves)) / (2 * step)

    def _following(self, coordinates: Mask) -> Mask:
        """The quantities that depend on these coordinates."""
        at = self._peak.position
        moved = np.where(coordinates, 0.1 - np.sign(at) * 0.3, at)
        before, after = self._record(np.array([at, moved]))
        return np.asarray(before != after)

    def _judge(self) -> Mask:
        """Word what is wrong, and give the quantities whose standard errors mean nothing."""
        peak, what = self._peak, "posterior density" if self.method == "map" else "likelihood"
        at_edge = np.zeros(len(peak.flat), bool)
        for k in np.flatnonzero(peak.flat):
            # At a bound, going further changes no parameter, and going back lowers the density.
            further, back = np.tile(peak.position, (2, 1))
            further[k], back[k] = 2 * peak.position[k], 0.0
            here, there, middle = self._record(np.array([peak.position, further, back]))[:, self._is_parameter]
            is_lower = self._objective.surface.values(back[None])[0] < peak.value - 1e-6
            at_edge[k] = is_lower and np.abs(there - here).max() < 0.05 * np.abs(middle - here).max()

        def named(coordinates: Mask) -> str:
            chosen = self._following(coordinates) & self._is_parameter
            return listing([self._labels[k] for k in np.flatnonzero(chosen)], 6) or "some unknowns"

        if not peak.is_settled:
            advice = "A hierarchical model has no joint mode: use marginal." if self.method == "map" else "Try inits."
            self.reasons.append(f"The search did not settle: the {what} may have no maximum, or a jump. {advice}")
        elif (loose := (peak.flat & ~at_edge) | peak.tied).any():
            cause = "the data do not fix the value, or the peak is against a constraint"
            self.reasons.append(f"The {what} has no single peak in {named(loose)}: {cause}.")
        if at_edge.any() and peak.is_settled:
            self.notices.append(f"At the edge of its range, and so without a standard error: {named(at_edge)}.")
        if peak.root is None:
            self.notices.append(f"There are no standard errors for more than {MOST_FOR_HESSIAN:,} parameters.")
        return self._following(peak.flat | peak.tied) | (not peak.is_settled)

    def _describe_integration(self) -> None:
        integral, names = self._objective.integral, listing(self._objective.effects, 8)
        if integral is None:
            if self.method == "marginal":
                self.notices.append("No random effects were found, so this is mle. Name any with effects.")
            return
        way = f"adaptive Gauss-Hermite quadrature with {integral.points} points"
        if self._objective.is_exact:
            way = "Laplace's method, which is exact here"
        elif integral.points == 1:
            way = "Laplace's approximation" + (", since they do not separate" if self._objective.nodes > 1 else "")
        if (error := self._objective.quadrature_error(self._peak.position)) > QUADRATURE_TOLERANCE:
            remarks = self.reasons if error > LARGEST_ERROR else self.notices
            remarks.append(f"With twice the points, the log likelihood would differ by {error:.2g}.")
        self.notices.append(f"Integrated out by {way}: {names}.")

    @cached_property
    def covariance(self) -> pd.DataFrame:
        """Of the parameters' estimates."""
        own = self.estimates[self._is_parameter]
        slopes = np.where(own["se"].isna(), np.nan, self._slopes[:, self._is_parameter])
        return pd.DataFrame(slopes.T @ slopes if len(slopes) else np.nan, own.index, own.index)

    @cached_property
    def effects(self) -> pd.Series:
        """The mode of each random effect given the estimates, on the log or logit scale if it has bounds."""
        if self._objective.integral is None:
            return pd.Series(name="mode", dtype=float)
        places, modes = self._objective.modes(self._peak.position)
        return pd.Series(modes, [self._objective.unknowns.elements.label(k) for k in places.tolist()], name="mode")

    def __getitem__(self, label: str) -> float:
        return float(self.estimates["estimate"].iloc[self._row(label)])

    def _row(self, label: str) -> int:
        if (key := label if label in self._labels else str(label).replace(" ", "")) not in self._labels:
            mend = suggestion(key, self._labels[:1000]) or f"There are {listing(self._labels, 8) or 'none'}."
            raise LacewingError(f"there is no estimate of {label}", mend=mend)
        return self._labels.index(key)

    def profile(self, label: str, values: ArrayLike | None = None) -> pd.Series:
        """The log likelihood, or for map the log posterior, along one parameter, with the others at their best."""
        row, peak, surface = self._row(label), self._peak, self._objective.surface
        nudged = self._record(peak.position - np.diag(0.5 * peak.position + 0.01 * (peak.position == 0)))[:, row]
        deciding = np.flatnonzero(nudged != self[label])
        if len(deciding) != 1 or not self._is_parameter[row]:
            raise LacewingError(f"{label} has no profile, since it is not a parameter that is free to move by itself")
        is_own = np.arange(len(peak.position)) == deciding[0]

        def value_at(coordinate: float) -> float:
            return float(self._record(np.where(is_own, coordinate, peak.position)[None])[0, row])

        centre = float(peak.position[deciding[0]])
        if values is None:
            if not isfinite(self.estimates["se"].iloc[row]) or peak.root is None:
                raise LacewingError(f"{label} has no standard error to set a range by", mend="Give the values.")
            reach = PROFILE_REACH * np.linalg.norm(peak.root[deciding[0]])
            values = np.linspace(value_at(centre - reach), value_at(centre + reach), PROFILE_POINTS)
        grid = _numbers(values)
        heights, latest = [], None
        for wanted in grid:
            start = np.where(is_own, _solve(value_at, wanted, centre, label), peak.position)
            latest = maximise(surface.holding(start, ~is_own), start[~is_own], like=latest)
            reached = self._record(np.where(is_own, start, np.insert(latest.position, deciding[0], 0.0))[None])[0, row]
            if not np.isclose(reached, wanted, rtol=1e-6, atol=1e-12):
                raise LacewingError(f"{label} has no profile, since its bounds move with other parameters")
            heights.append(latest.value)
        name = "log_posterior" if self.method == "map" else "log_likelihood"
        return pd.Series(heights, pd.Index(grid, name=self._labels[row]), name=name)

    def plot_profile(self, label: str, values: ArrayLike | None = None) -> "Figure":
        """The profile, with the estimate and the level that bounds a 95% interval."""
        from lacewing.results.analysis_plots import profile_curve

        return profile_curve(self.profile(label, values), self[label], self._peak.value)

    def to_json(self) -> dict[str, Any]:
        """A dictionary that is strict JSON: what is not finite is None."""
        rows = zip(self._labels, self.estimates.to_numpy().tolist(), strict=True)
        return {
            "method": self.method,
            "converged": self.converged,
            "reasons": self.reasons,
            "notices": self.notices,
            "estimates": {label: {"estimate": strict(x), "se": strict(se)} for label, (x, se) in rows},
            "log_likelihood": strict(self.log_likelihood),
            **({"log_posterior": strict(self.log_posterior)} if self.method == "map" else {}),
        }

    def to_text(self, rows: int | None = SHOWN_ROWS, notices: bool = True) -> str:
        shown = self.estimates.iloc[:rows]
        table = shown.to_string(float_format="{:.5g}".format, na_rep="-")
        lines = [METHODS[self.method], "", table if len(shown) else "There are no parameters to estimate."]
        if omitted := len(self.estimates) - len(shown):
            lines.append(f"... and {counted(omitted, 'more row')}")
        heights = {"Log likelihood": self.log_likelihood, "Log posterior density": self.log_posterior}
        lines += ["", *(f"{name}: {height:.4f}" for name, height in heights.items() if isfinite(height))]
        if self.reasons:
            lines += ["", "Not converged: do not rely on these numbers.", *(f"- {reason}" for reason in self.reasons)]
        return "\n".join([*lines, *(f"Note: {notice}" for notice in self.notices if notices)])

    def __repr__(self) -> str:
        return self.to_text()


def strict(number: float) -> float | None:
    return float(number) if isfinite(number) else None


def _numbers(values: ArrayLike) -> Floats:
    try:
        return np.array(values, float).ravel()
    except (TypeError, ValueError):
        raise LacewingError(f"the values of a profile must be numbers, not {values!r}") from None


def _solve(value_at: Any, wanted: float, centre: float, label: str) -> float:
    for reach in 2.0 ** np.arange(-1, 60):
        for end in (centre - reach, centre + reach):
            if (value_at(centre) - wanted) * (value_at(end) - wanted) <= 0:
                return float(brentq(lambda x: np.arctan(value_at(x) - wanted), centre, end, xtol=1e-14, maxiter=500))
    raise LacewingError(f"{label} cannot be {wanted:g}, which is outside its range")
