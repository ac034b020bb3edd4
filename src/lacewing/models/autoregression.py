"""An autoregressive series, whose gaps and future are missing values."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lacewing.api.model import Fit
from lacewing.common.errors import LacewingError
from lacewing.models.columns import Columns, verify_count
from lacewing.models.families import family_called, give_response, spread_of
from lacewing.models.figures import Canvas
from lacewing.models.imputed import Origin
from lacewing.models.new_rows import Response
from lacewing.models.priors import FIXED, RECIPROCAL, GivenPriors, Prior, normal
from lacewing.models.ready import ReadyModel
from lacewing.models.recipes import remembered
from lacewing.models.script import Script, comment, loop
from lacewing.models.timeline import Timeline

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_LAGS = 50
FARTHEST = 5_000


@remembered
def autoregression(
    response: str,
    data: Any,
    *,
    time: str | None = None,
    order: int = 1,
    forecast: int = 0,
    family: str = "gaussian",
    priors: GivenPriors = None,
) -> "Autoregression":
    """AR(`order`) for the column `response`, with a `forecast` of that many steps.

    A gap is a missing value, or a step of `time` that has no row. `family` is gaussian or student_t.
    The default prior keeps the series stationary; a prior on `phi` replaces it.
    """
    return Autoregression(response, Columns(data), time, order, forecast, family, priors)


class Autoregression(ReadyModel):
    def __init__(
        self, name: str, table: Columns, time: str | None, order: int, forecast: int, family: str, priors: GivenPriors
    ) -> None:
        verify_count("order", order, 1, MOST_LAGS)
        verify_count("forecast", forecast, 0, FARTHEST)
        law, values = family_called(family, ("gaussian", "student_t")), table.numbers(name)
        if (seen := np.isfinite(values).sum()) <= order + 1:
            raise LacewingError(f"{name} has {seen} values, and the order {order} needs at least {order + 2}")
        law.verify(name, values)
        self._name, self._steps = name, forecast
        self._timeline = timeline = Timeline.read(table, time).in_even_steps(forecast)
        self._y = y = np.full(len(timeline.points), np.nan)
        y[timeline.positions] = values

        script = Script(f"AR({order}) for {name}, by {timeline.name} ({law.title})", priors)
        give_response(script, name, y[: len(y) - forecast])
        script.give("y", y, f"{name} at each step, with NA in the gaps and the future")
        script.give("N", len(y))
        around = normal(np.nanmean(y), 2.5 * spread_of(y))
        if (start := script.priors.given(["start"])) and start[1].law in (FIXED, RECIPROCAL):
            raise LacewingError(f"start needs a distribution, such as {around}")
        lags = [f"phi[{lag}] * (y[i - {lag}] - mean)" for lag in range(1, order + 1)]
        mean = (" +\n  " if order > 2 else " + ").join(["mean", *lags])
        first = script.priors.state(
            "y[i]" if order > 1 else "y[1]", around, meaning="too short a past", names=["start"]
        )
        script.write(
            loop(f"i in 1:{order}", first) if order > 1 else first,
            loop(f"i in {order + 1}:N", law.observation, f"mu[i] <- {mean}"),
        )
        _write_lags(script, order)
        script.reported += ["phi", "mean"]
        script.write(
            script.priors.state("mean", around, meaning="the long-run level"), *law.priors(script, spread_of(y))
        )
        script.report("y", timeline.labels)
        script.origins.append(Origin("y", name, timeline.positions))
        super().__init__(script, table)

    def forecast(self, fit: Fit, *, level: float = 0.95) -> pd.DataFrame:
        """The summary of each forecast, by time."""
        self._verify_own(fit)
        if not self._steps:
            raise LacewingError(
                "the model has no forecast", mend="Give autoregression the number of steps as forecast."
            )
        summary = fit.summary("y", level=level).tail(self._steps)
        return summary.set_axis(self._timeline.points[-self._steps :].rename(self._timeline.name))

    def _response(self, fit: Fit, rows: Columns, rng: np.random.Generator, fresh: Collection[str]) -> Response:
        cause = "an autoregression takes no new table, since each value follows from those before it"
        raise LacewingError(cause, mend="Give autoregression the number of steps as forecast.")

    def plot(self, fit: Fit, *, level: float = 0.95) -> "Figure":
        """The series, with intervals across its gaps and its future."""
        self._verify_own(fit)
        timeline, gaps = self._timeline, np.isnan(self._y)
        canvas = Canvas(timeline.name, self._name, level)
        if gaps.any():
            draws = fit["y"].values.reshape(-1, gaps.sum())
            paths = np.tile(self._y, (len(draws), 1))
            paths[:, gaps] = draws
            canvas.band(timeline.points, paths)
        canvas.axes.plot(timeline.points, self._y, color="black", linewidth=1.5 if gaps.any() else 0.8)
        canvas.points(timeline.points, self._y)
        return canvas.finish()


def _write_lags(script: Script, order: int) -> None:
    priors, lags = script.priors, range(1, order + 1)
    if order == 1 or priors.given(["phi", *(f"phi[{lag}]" for lag in lags)]):
        default = Prior("uniform", (-1, 1)) if order == 1 else Prior("normal", (0, 1))
        script.write(*(priors.state(f"phi[{lag}]", default, names=[f"phi[{lag}]", "phi"]) for lag in lags))
        return
    script.write(
        comment("Partial autocorrelations within (-1, 1) give a stationary series, by Durbin and Levinson's recursion"),
        loop(
            f"k in 1:{order}",
            priors.state("partial[k]", Prior("uniform", (-1, 1)), (-1, 1), names=["partial"]),
            "a[k, k] <- partial[k]",
            loop("j in 1:(k - 1)", "a[k, j] <- a[k - 1, j] - partial[k] * a[k - 1, k - j]"),
            f"phi[k] <- a[{order}, k]",
        ),
    )
