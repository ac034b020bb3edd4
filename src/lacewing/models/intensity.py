"""The rate of events through time: log-linear, or with a Gaussian process for its logarithm."""

from typing import TYPE_CHECKING, Any

import numpy as np

from lacewing.models.coefficients import write_coefficients
from lacewing.models.columns import Floats, verify_choice, verify_count
from lacewing.models.families import family_called
from lacewing.models.figures import Canvas
from lacewing.models.matrix import Column, Covariate
from lacewing.models.priors import POSITIVE, GivenPriors, Prior, rounded
from lacewing.models.ready import ReadyModel
from lacewing.models.script import Script, comment, loop
from lacewing.models.series import Series
from lacewing.results import Fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MARGIN = 1.0  # spans of the data between it and either wall of the sine waves


def intensity(
    response: str,
    data: Any,
    *,
    time: str | None = None,
    trend: str = "gp",
    family: str = "poisson",
    exposure: str | None = None,
    basis: int = 60,
    priors: GivenPriors = None,
) -> "Intensity":
    """How the rate of the counts in the column `response` moves through time.

    `trend` is "linear" in the log rate, or "gp", a Gaussian process made of `basis` sine waves.
    `family` is poisson or negative_binomial.
    """
    return Intensity(Series(response, data, time, exposure), trend, family, basis, priors)


class Intensity(ReadyModel):
    def __init__(self, series: Series, trend: str, family: str, basis: int, priors: GivenPriors) -> None:
        verify_choice("trend", trend, ("gp", "linear"))
        verify_count("basis", basis, 5, 2_000)
        self._series, timeline, law = series, series.timeline, family_called(family, ("poisson", "negative_binomial"))
        kind = "Log-linear" if trend == "linear" else "Gaussian-process"
        script = Script(f"{kind} intensity of {series.name}, by {timeline.name} ({law.title})", priors)
        series.write(script, law, "intensity")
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
        super().__init__(script)

    def plot(self, fit: Fit, *, level: float = 0.95) -> "Figure":
        """The intensity over the counts."""
        self._verify_own(fit)
        canvas = Canvas(self._series.timeline.name, self._series.axis_label, level)
        canvas.band(self._series.timeline.points, fit["intensity"])
        canvas.observations(self._series)
        return canvas.finish()


def sine_basis(times: Floats, count: int) -> tuple[Floats, Floats]:
    """Waves by time, and their frequencies: Solin and Särkkä's reduced-rank form of a stationary process."""
    span = np.ptp(times)
    width = (1 + 2 * MARGIN) * span
    frequencies = np.pi * np.arange(1, count + 1) / width
    return np.sqrt(2 / width) * np.sin(np.outer(times - times.min() + MARGIN * span, frequencies)), frequencies


def _write_process(script: Script, times: Floats, count: int) -> None:
    waves, frequencies = sine_basis(times, count)
    script.give("waves", waves, "sine waves, by time")
    script.give("frequency", frequencies, "their frequencies")
    lengthscale = Prior("lognormal", (rounded(np.log(np.ptp(times) / 5), 1), 0.7))
    script.write(
        comment("A process with covariance amplitude^2 * exp(-(distance / lengthscale)^2 / 2), as a sum of waves"),
        loop(
            f"k in 1:{count}",
            "z[k] ~ dnorm(0, 1)",
            "weight[k] <- z[k] * amplitude * sqrt(2.506628 * lengthscale) * exp(-(frequency[k] * lengthscale)^2 / 4)",
        ),
        script.priors.state("amplitude", Prior("normal", (0, 1.5)), POSITIVE, "the sd of the log intensity"),
        script.priors.state("lengthscale", lengthscale, POSITIVE, "the time over which it changes"),
    )
    script.reported += ["amplitude", "lengthscale"]
