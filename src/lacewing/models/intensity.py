"""The rate of events through time: log-linear, or with a Gaussian process for its logarithm."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np

from lacewing.api.model import Fit
from lacewing.common.arrays import Floats
from lacewing.models.coefficients import write_coefficients
from lacewing.models.columns import Columns, refuse_rows, verify_choice, verify_count
from lacewing.models.families import family_called
from lacewing.models.figures import Canvas
from lacewing.models.matrix import Column, Covariate
from lacewing.models.new_rows import Response, draws_of
from lacewing.models.priors import POSITIVE, GivenPriors, Prior, rounded
from lacewing.models.ready import ReadyModel
from lacewing.models.recipes import remembered
from lacewing.models.script import Script, comment, loop
from lacewing.models.series import Series

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@remembered
def intensity(
    response: str,
    data: Any,
    *,
    time: str | None = None,
    trend: str = "gp",
    family: str = "poisson",
    exposure: str | None = None,
    basis: int = 50,
    priors: GivenPriors = None,
) -> "Intensity":
    """How the rate of the counts in the column `response` moves through time.

    `trend` is "linear" in the log rate, or "gp", a Gaussian process made of `basis` cosine waves.
    `family` is poisson or negative_binomial.
    """
    return Intensity(Series(response, data, time, exposure), trend, family, basis, priors)


class Intensity(ReadyModel):
    def __init__(self, series: Series, trend: str, family: str, basis: int, priors: GivenPriors) -> None:
        verify_choice("trend", trend, ("gp", "linear"))
        verify_count("basis", basis, 5, 2_000)
        self._series, timeline, law = series, series.timeline, family_called(family, ("poisson", "negative_binomial"))
        self._family = law
        kind = "Log-linear" if trend == "linear" else "Gaussian-process"
        script = Script(f"{kind} intensity of {series.name}, by {timeline.name} ({law.title})", priors)
        series.write(script, law, "intensity", uses_time=trend == "linear")
        columns, curve = [Column(())], "inprod(waves[t, ], weight[])"
        if trend == "linear":
            columns, curve = [*columns, Column.of(Covariate(timeline.name, timeline.values))], "beta[2] * time[t]"
        script.write(loop("t in 1:n.times", f"log(intensity[t]) <- beta[1] + {curve}"))
        write_coefficients(script, columns, len(timeline.points), law.scale(series.y, np.log(series.exposure)))
        if trend == "gp":
            _write_process(script, timeline.values, basis)
        script.write(*law.priors(script, 1))
        script.record("intensity", timeline.labels)
        script.record("y")
        super().__init__(script, series.table)

    def _response(self, fit: Fit, rows: Columns, rng: np.random.Generator, fresh: Collection[str]) -> Response:
        fitted, times, beta = self._series.timeline, self._series.timeline.values_in(rows), draws_of(fit, "beta")
        if "waves" in self.data:
            is_beyond = (times < fitted.values[0]) | (times > fitted.values[-1])
            refuse_rows(is_beyond, fitted.name, "the process is known only over the fitted times", times)
            curve = draws_of(fit, "weight") @ _waves(times, fitted.values, self.data["frequency"]).T
        else:
            curve = beta[:, 1:] * times
        return self._series.response(self._family, rows, np.exp(beta[:, :1] + curve))

    def plot(self, fit: Fit, *, level: float = 0.95) -> "Figure":
        """The intensity over the counts."""
        self._verify_own(fit)
        canvas = Canvas(self._series.timeline.name, self._series.axis_label, level)
        canvas.band(self._series.timeline.points, fit["intensity"])
        canvas.observations(self._series)
        return canvas.finish()


def _waves(times: Floats, fitted: Floats, frequencies: Floats) -> Floats:
    return np.sqrt(2 / np.ptp(fitted)) * np.cos(np.outer(times - fitted[0], frequencies))


def _write_process(script: Script, times: Floats, count: int) -> None:
    """Solin and Särkkä's reduced-rank form of a stationary process, reflected at the first and last time.

    Walls further out would spare the reflection, but then the waves are collinear over the data, and with large counts
    the chains mix a hundred times more slowly.
    """
    span = np.ptp(times)
    frequencies = np.pi * np.arange(1, count + 1) / span
    script.give("waves", _waves(times, times, frequencies), "cosine waves, by time")
    script.give("frequency", frequencies, "their frequencies")
    lengthscale = Prior("lognormal", (rounded(np.log(span / 5), 1), 0.7))
    script.write(
        comment("A Matern 3/2 process as a sum of waves, whose weights have its spectrum as their variance"),
        loop(
            f"k in 1:{count}",
            "weight[k] ~ dnorm(0, 1 / spectrum[k])",
            "spectrum[k] <- 12 * sqrt(3) * amplitude^2 * lengthscale / (3 + (frequency[k] * lengthscale)^2)^2",
        ),
        script.priors.state("amplitude", Prior("normal", (0, 1.5)), POSITIVE, "the sd of the log intensity"),
        script.priors.state("lengthscale", lengthscale, POSITIVE, "the time over which it changes"),
    )
    script.reported += ["amplitude", "lengthscale"]
