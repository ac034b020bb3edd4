"""A level that changes at unknown times, abruptly or along a logistic curve."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lacewing.api.model import Fit
from lacewing.common.errors import LacewingError
from lacewing.models.columns import Columns, verify_count
from lacewing.models.families import family_called, spread_of
from lacewing.models.figures import Canvas, new_panels
from lacewing.models.links import IDENTITY, LOGIT
from lacewing.models.new_rows import Response, draws_of
from lacewing.models.priors import POSITIVE, REAL, GivenPriors, Prior, Stated, normal, rounded
from lacewing.models.ready import ReadyModel
from lacewing.models.recipes import remembered
from lacewing.models.script import Script, comment, loop
from lacewing.models.series import Series

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_CHANGES = 12
_FAMILIES = ("poisson", "negative_binomial", "gaussian", "student_t")


@remembered
def changepoint(
    response: str,
    data: Any,
    *,
    time: str | None = None,
    changes: int = 1,
    smooth: bool = False,
    family: str | None = None,
    exposure: str | None = None,
    priors: GivenPriors = None,
) -> "Changepoint":
    """When the level of the column `response` changed, and from what to what.

    An abrupt `change` is reported as the last time of the old level, and a `smooth` one as its midpoint.
    `family` is poisson, negative_binomial, gaussian or student_t. By default the values decide, and a notice says how.
    """
    return Changepoint(Series(response, data, time, exposure), changes, smooth, family, priors)


class Changepoint(ReadyModel):
    def __init__(self, series: Series, changes: int, smooth: bool, family: str | None, priors: GivenPriors) -> None:
        self._series, times = series, series.timeline
        verify_count("changes", changes, 1, min(MOST_CHANGES, len(times.points) - 1))
        if smooth and changes > 1:
            raise LacewingError("a smooth model has one change", mend="For a free curve, use intensity.")
        law = family_called(family or series.likely_family(), _FAMILIES)
        law.verify(series.name, series.y)
        kind = "A smooth change" if smooth else "An abrupt change" if changes == 1 else f"{changes} abrupt changes"
        script = Script(f"{kind} in {series.name}, by {times.name} ({law.title})", priors)
        if family is None:
            script.notices.append(f"{series.name} is taken to be {law.title}. Name a family to choose another.")

        spread = spread_of(series.y)
        if law.link is IDENTITY:
            level, self._curve, support, default = (
                "mean",
                "level",
                REAL,
                normal(float(np.nanmean(series.y)), 2.5 * spread),
            )
        else:
            mean = np.exp(law.scale(series.y, np.log(series.exposure)).centre)
            level, self._curve, support, default = (
                "rate",
                "intensity",
                POSITIVE,
                Prior("gamma", (0.5, rounded(0.5 / mean))),
            )
        regimes = ["before", "after"] if changes == 1 else [str(regime + 1) for regime in range(changes + 1)]
        self._family, self._level = law, level
        script.report("change")
        if times.date_unit:
            script.dated["change"] = times.date_unit
        script.report(level, regimes)
        series.write(script, law, self._curve)
        if smooth:
            self._write_smooth(script, level)
        else:
            self._write_abrupt(script, level, changes)
        script.write(
            *(
                script.priors.state(f"{level}[{k}]", default, support, names=[f"{level}[{regime}]", level])
                for k, regime in enumerate(regimes, 1)
            ),
            *law.priors(script, spread),
        )
        script.record(self._curve, times.labels)
        script.record("y")
        super().__init__(script, series.table)

    def _write_abrupt(self, script: Script, level: str, changes: int) -> None:
        """A chain of regimes is summed out in time linear in its length, however many changes there are."""
        dates = "change <- time[sum(equals(regime[], 1))]"
        if changes > 1:
            dates = loop(f"k in 1:{changes}", "change[k] <- time[sum(step(k - regime[]))]")
        script.give(
            "move", _moves(len(self._series.timeline.points), changes), "by time, the chances of the next regime"
        )
        script.label("regime", self._series.timeline.labels)
        script.priors.table["change"] = Stated("uniform", "over the times, in order; it cannot be replaced", True)
        script.write(
            comment("The regime stays or moves on, with chances that make all dates of change equally likely"),
            "regime[1] <- 1",
            loop("t in 2:n.times", "regime[t] ~ dcat(move[t - 1, regime[t - 1], ])"),
            loop("t in 1:n.times", f"{self._curve}[t] <- {level}[regime[t]]"),
            comment("A change is dated by the last time of the old regime"),
            dates,
        )

    def _write_smooth(self, script: Script, level: str) -> None:
        times = self._series.timeline.values
        # A change much quicker than the spacing looks abrupt, and its likelihood is a staircase in the date.
        width = Prior("gamma", (2, rounded(2 / max(np.ptp(times) / 20, np.median(np.diff(times))))))
        shift = f"({level}[2] - {level}[1]) * ilogit((time[t] - change) / width)"
        script.write(
            loop("t in 1:n.times", f"{self._curve}[t] <- {level}[1] + {shift}"),
            script.priors.state("change", Prior("uniform", (times[0], times[-1])), REAL, "the midpoint"),
            script.priors.state("width", width, POSITIVE, "four fifths of the change takes 4.4 widths"),
        )
        script.report("width")

    def _response(self, fit: Fit, rows: Columns, rng: np.random.Generator, fresh: Collection[str]) -> Response:
        times, levels = self._series.timeline.values_in(rows), draws_of(fit, self._level)
        since = times - draws_of(fit, "change").reshape(len(levels), -1, 1)  # draws, changes, rows
        done = LOGIT.inverse(since / draws_of(fit, "width")[:, None, None]) if "width" in self.featured else since > 0
        return self._series.response(self._family, rows, levels[:, :1] + np.einsum("dc,dcr->dr", np.diff(levels), done))

    def dates(self, fit: Fit) -> pd.DataFrame:
        """For each time, the probability that each change, or a smooth one's midpoint, lies between it and the next."""
        self._verify_own(fit)
        timeline, draws = self._series.timeline, fit["change"].values
        draws = draws.reshape(draws.shape[0] * draws.shape[1], -1)
        shares = [np.histogram(column, [*timeline.values, np.inf])[0] / len(column) for column in draws.T]
        return pd.DataFrame(np.transpose(shares), timeline.points.rename(timeline.name), fit.select("change").labels)

    def plot(self, fit: Fit, *, level: float = 0.95) -> "Figure":
        """The level, averaged over the dates of change, over the data. Below it, the probability of each date."""
        dates, timeline = self.dates(fit), self._series.timeline
        upper, lower = new_panels([3, 1])
        canvas = Canvas("", self._series.axis_label, level, upper)
        canvas.band(timeline.points, fit[self._curve], centre="mean")
        canvas.observations(self._series)
        below = Canvas(timeline.name, "P(change)", level, lower)
        for series, name in enumerate(dates):
            lower.fill_between(timeline.points, dates[name], step="post", color=below.colour(series), alpha=0.7, lw=0)
        lower.set_ylim(bottom=0)
        return canvas.finish()


def _moves(times: int, changes: int) -> np.ndarray:
    """With r changes left for m places, one comes next with probability r / m, as in drawing without replacement."""
    places, left = np.arange(times - 1, 0, -1)[:, None], np.arange(changes, -1, -1)
    chance, regimes = np.minimum(left / places, 1), np.arange(changes + 1)
    moves = np.zeros((times - 1, changes + 1, changes + 1))
    moves[:, regimes, regimes] = 1 - chance
    moves[:, regimes[:-1], regimes[1:]] = chance[:, :-1]
    return moves
