"""Repeated or multiple responses with a free covariance matrix."""

from collections.abc import Collection, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from lacewing.api.model import Fit
from lacewing.common.errors import LacewingError
from lacewing.models.coefficients import BREADTH, Scale, write_coefficients
from lacewing.models.columns import Columns, verify_choice
from lacewing.models.correlations import lkj_covariance
from lacewing.models.curves import read_curve
from lacewing.models.families import family_called, give_response, own_prior, spread_of
from lacewing.models.figures import Canvas
from lacewing.models.matrix import Column, Covariate
from lacewing.models.new_rows import Response
from lacewing.models.priors import FLAT, GivenPriors, Prior, Stated, normal, number, rounded
from lacewing.models.ready import ReadyModel
from lacewing.models.recipes import remembered
from lacewing.models.responses import Responses
from lacewing.models.script import Script, comment, loop

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_SUBJECTS_DRAWN = 300


@remembered
def multivariate(
    response: str | Sequence[str],
    data: Any,
    *,
    time: str | None = None,
    subject: str | None = None,
    times: Sequence[float] | None = None,
    mean: str | None = None,
    family: str = "gaussian",
    covariance: str = "lkj",
    priors: GivenPriors = None,
) -> "Multivariate":
    """Correlated responses of each subject.

    A wide table has a list of columns as `response`, and perhaps their `times`. A long one has one column of
    responses, and the columns `time` and `subject`.
    `mean` is "linear" (the default where there are times), "free", or a curve such as "a - b * exp(-c * time)", whose
    parameters need priors. `family` is gaussian or student_t, and `covariance` is lkj or inverse_wishart.
    """
    table = Columns(data)
    if isinstance(response, str) and time is not None and subject is not None and times is None:
        responses = Responses.from_long(table, response, time, subject)
    elif not isinstance(response, str) and time is None and subject is None:
        responses = Responses.from_wide(table, response, times)
    else:
        raise LacewingError("give several columns as the response, or one with the columns time and subject")
    return Multivariate(
        responses, mean or ("free" if responses.times is None else "linear"), family, covariance, priors
    )


class Multivariate(ReadyModel):
    def __init__(self, responses: Responses, mean: str, family: str, covariance: str, priors: GivenPriors) -> None:
        verify_choice("covariance", covariance, ("lkj", "inverse_wishart"))
        law, self._responses = family_called(family, ("gaussian", "student_t")), responses
        labels = responses.labels
        script = Script(f"Multivariate {law.title} model of {responses.name}: {', '.join(labels)}", priors)
        give_response(script, responses.name, responses.values)
        script.data |= {"N": len(responses.values), "M": len(labels)}
        observation = "dmt(mu[], Omega[, ], nu)" if family == "student_t" else "dmnorm(mu[], Omega[, ])"
        script.write(loop("i in 1:N", f"y[i, 1:M] ~ {observation}"))
        self._write_mean(script, mean)
        script.report("mu", labels)
        spreads = [spread_of(column) for column in responses.values.T]
        if covariance == "lkj":
            self._write_lkj(script, spreads)
        else:
            self._write_inverse_wishart(script, spreads)
        pairs = list(combinations(range(len(labels)), 2))
        script.give("pair", np.array(pairs) + 1, "the two responses of each correlation")
        script.write(
            loop(
                f"k in 1:{len(pairs)}",
                "cor[k] <- Sigma[pair[k, 1], pair[k, 2]] / (sigma[pair[k, 1]] * sigma[pair[k, 2]])",
            )
        )
        if family == "student_t":
            script.write(own_prior(script, "nu", 1))
            script.report("nu")
        script.report("sigma", labels)
        script.report("cor", [f"{labels[a]},{labels[b]}" for a, b in pairs])
        script.record("Sigma", labels, labels)
        script.record("y", responses.subjects, labels)
        script.origins += responses.origins
        super().__init__(script, responses.table)

    def _write_mean(self, script: Script, mean: str) -> None:
        responses, priors = self._responses, script.priors
        if mean == "free":
            defaults = [normal(np.nanmean(column), BREADTH * spread_of(column)) for column in responses.values.T]
            named = enumerate(zip(responses.labels, defaults, strict=True), 1)
            script.write(*(priors.state(f"mu[{j}]", prior, names=[f"mu[{name}]", "mu"]) for j, (name, prior) in named))
            return
        if responses.times is None:
            raise LacewingError("a mean curve needs the time of each response", mend="Give times.")
        script.give("time", responses.times, responses.time)
        if mean == "linear":
            script.write(loop("j in 1:M", "mu[j] <- beta[1] + beta[2] * time[j]"))
            columns = [Column(()), Column.of(Covariate(responses.time, responses.times))]
            scale = Scale(float(np.nanmean(responses.values)), spread_of(responses.values))
            write_coefficients(script, columns, len(responses.labels), scale)
            return
        curve, parameters = read_curve(mean, responses.time)
        lines = []
        for k, name in enumerate(parameters, 1):
            names = [f"theta[{name}]", *([] if name in ("cor", "nu", "sigma", "Sigma") else [name])]
            if not priors.given(names):
                mend = f'Its scale is unknown. Give one such as {{"{names[-1]}": "normal(0, 10)"}}.'
                raise LacewingError(f"{name} in the mean curve has no prior", mend=mend)
            lines.append(priors.state(f"theta[{k}]", Prior(FLAT), names=names))
        script.write(loop("j in 1:M", f"mu[j] <- {curve}"), *lines)
        script.report("theta", parameters)

    def _write_lkj(self, script: Script, spreads: list[float]) -> None:
        named = enumerate(zip(self._responses.labels, spreads, strict=True), 1)
        script.write(
            comment("The covariance, from sds and correlations"),
            *(script.priors.sd(f"sigma[{j}]", spread, "", [f"sigma[{name}]", "sigma"]) for j, (name, spread) in named),
            *lkj_covariance(script, "Sigma", "sigma", len(spreads)),
            "Omega <- inverse(Sigma)",
        )

    def _write_inverse_wishart(self, script: Script, spreads: list[float]) -> None:
        size = len(spreads)
        if script.priors.given(["Sigma"]):
            df, scale = script.priors.of_matrix("Sigma", Prior("inverse_wishart", (size + 1, 1)), "scale times I").args
            diagonal = [scale] * size
        else:
            df, diagonal = size + 1, [rounded(spread**2) for spread in spreads]
            prior = f"inverse_wishart({df}, diag({', '.join(map(number, diagonal))}))"
            script.priors.table["Sigma"] = Stated(prior, "each correlation is uniform", True)
        if df < size:
            raise LacewingError(f"the prior of Sigma needs at least {size} degrees of freedom, not {df:g}")
        script.give("R", np.diag(diagonal), "the scale matrix of the prior")
        script.label("Omega", self._responses.labels, self._responses.labels)
        script.write(
            comment("A Wishart precision is an inverse-Wishart covariance"),
            f"Omega[1:M, 1:M] ~ dwish(R[, ], {number(df)})",
            "Sigma <- inverse(Omega)",
            loop("j in 1:M", "sigma[j] <- sqrt(Sigma[j, j])"),
        )

    def _response(self, fit: Fit, rows: Columns, rng: np.random.Generator, fresh: Collection[str]) -> Response:
        cause = "a multivariate model has no covariates, so it takes no new table"
        raise LacewingError(cause, mend="predict() draws new subjects.")

    def plot(self, fit: Fit, *, level: float = 0.95) -> "Figure":
        """The mean over each subject's responses."""
        self._verify_own(fit)
        responses = self._responses
        across = np.arange(len(responses.labels)) if responses.times is None else responses.times
        canvas = Canvas("" if responses.times is None else responses.time, responses.name, level)
        shown = responses.values[:: -(-len(responses.values) // MOST_SUBJECTS_DRAWN)]
        canvas.axes.plot(across, shown.T, ".-", color="grey", linewidth=0.5, markersize=3, alpha=0.5, zorder=0)
        if responses.times is None:
            canvas.categories(responses.labels)
        (canvas.intervals if responses.times is None else canvas.band)(across, fit["mu"])
        return canvas.finish()
