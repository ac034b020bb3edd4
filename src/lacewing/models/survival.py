"""Lifetimes with censoring, as a regression on log time."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from lacewing.api.model import Fit
from lacewing.models.coefficients import Scale
from lacewing.models.columns import Columns, level_name, refuse_rows, verify_choice
from lacewing.models.design import Design, split_formula
from lacewing.models.families import give_response
from lacewing.models.figures import MOST_CURVES, Canvas
from lacewing.models.imputed import Origin
from lacewing.models.lifetimes import Lifetimes
from lacewing.models.new_rows import Response
from lacewing.models.predictor import drawn_predictor, effect_names, predictor_at, write_predictor
from lacewing.models.priors import POSITIVE, Form, GivenPriors, Prior, forms_of_sd
from lacewing.models.ready import ReadyModel
from lacewing.models.recipes import remembered
from lacewing.models.script import Script, comment, loop
from lacewing.models.syntax import text_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

GRID = 101
_FAMILIES = {
    "exponential": ("Exponential", "dexp(exp(-eta[i]))"),
    "weibull": ("Weibull", "dweib(1 / sigma, exp(-eta[i] / sigma))  # log y = eta + sigma * (Gumbel law of minima)"),
    "lognormal": ("Log-normal", "dlnorm(eta[i], 1 / sigma^2)"),
}
_RATE = Form("rate", POSITIVE, "-log({})")
_SHAPE = Form("shape", POSITIVE, "1 / {}")


@remembered
def survival(formula: str, data: Any, *, family: str = "weibull", priors: GivenPriors = None) -> "Survival":
    """Lifetimes from a formula such as `Surv(days, died) ~ treatment + age`. A positive coefficient lengthens life.

    `family` is exponential, weibull or lognormal. The response is a column of times, `Surv(time, event)`,
    `Surv(time, event, type="left")`, or `Surv(lower, upper, type="interval2")` with NA for an open end.
    """
    return Survival(formula, data, family, priors)


class Survival(ReadyModel):
    def __init__(self, formula: str, data: Any, family: str, priors: GivenPriors) -> None:
        verify_choice("family", family, _FAMILIES)
        response, terms = split_formula(formula)
        self._family, self._design = family, Design(terms, Columns(data), response)
        self._lifetimes = lifetimes = Lifetimes.read(response, self._design.evaluator)
        title, law = _FAMILIES[family]
        script = Script(f"{title} lifetimes: {text_of(response)} ~ {text_of(terms)}", priors)
        # Only rows of which nothing is known count as missing in the notice.
        give_response(script, lifetimes.name, np.where(lifetimes.is_unknown, np.nan, 1))
        script.give("y", np.where(lifetimes.is_seen, lifetimes.lower, np.nan), f"{lifetimes.name}, or NA if not seen")

        own = []
        if family != "exponential":
            forms = [*forms_of_sd("sigma"), *([_SHAPE] if family == "weibull" else [])]
            meaning = "the scale of the errors in log time"
            own.append(script.priors.state("sigma", Prior("lognormal", (0, 1)), POSITIVE, meaning, forms=forms))
            script.report("sigma")
        if family == "weibull":
            own += [] if script.priors.given(["shape"]) else ["shape <- 1 / sigma"]
            script.report("shape")
        elif family == "exponential" and [column.parts for column in self._design.columns] == [()]:
            own += [] if script.priors.given(["rate"]) else ["rate <- exp(-beta[1])"]
            script.report("rate")
        offset = 0.0 if self._design.offset is None else self._design.offset.mean()
        scale = Scale(np.log(lifetimes.typical) - offset, 1.0, [_RATE] if family == "exponential" else [])
        predictor = write_predictor(script, self._design, scale)
        self._write_censoring(script)
        script.write(loop("i in 1:N", f"y[i] ~ {law}", f"eta[i] <- {predictor}"), first=True)
        script.write(*own)
        script.record("y")
        script.origins.append(Origin("y", f"{lifetimes.name} (imputed)"))
        super().__init__(script, self._design.table)

    def _write_censoring(self, script: Script) -> None:
        lifetimes = self._lifetimes
        rows = np.flatnonzero(~lifetimes.is_seen & ~lifetimes.is_unknown)
        if not len(rows):
            return
        script.give("censored", rows + 1, "the rows whose lifetime is known only to lie within limits")
        script.give("limits", np.column_stack([lifetimes.lower, lifetimes.upper])[rows], "those limits, from 0 to Inf")
        script.give("within", np.ones(len(rows)), "all 1")
        script.give("n.censored", len(rows))
        script.write(
            comment("What is observed of a censored lifetime is that it lies within its limits"),
            loop("c in 1:n.censored", "within[c] ~ dinterval(y[censored[c]], limits[c, ])"),
            first=True,
        )

    @property
    def _group_effects(self) -> list[str]:
        return effect_names(self._design)

    def _response(self, fit: Fit, rows: Columns, rng: np.random.Generator, fresh: Collection[str]) -> Response:
        eta, parameters = drawn_predictor(self._design, fit, rows, rng, fresh), {"sigma"} & set(self.featured)
        return Response(f"y[i] ~ {_FAMILIES[self._family][1]}", "eta", eta, parameters)

    def _expected(self, fit: Fit, table: Any) -> xr.DataArray:
        from scipy.special import gamma

        sigma = 1.0 if self._family == "exponential" else fit["sigma"]
        factor = np.exp(sigma**2 / 2) if self._family == "lognormal" else gamma(1 + sigma)
        return xr.DataArray(np.exp(predictor_at(self._design, fit, table)) * factor, name=self._lifetimes.name)

    def curves(self, fit: Fit, at: Any = None, times: ArrayLike | None = None) -> xr.DataArray:
        """Draws of the probability of outliving each time, with dims (chain, draw, row, time), for the table `at`.

        Covariates that `at` leaves out are at their mean or commonest level. A fitted group that it names has
        its own effects, and any other has none.
        """
        from scipy.special import ndtr

        self._verify_own(fit)
        if times is None:
            limits = np.concatenate([self._lifetimes.lower, self._lifetimes.upper])
            times = np.linspace(0, limits[np.isfinite(limits)].max(), GRID)
        grid = Columns({"times": times}).numbers("times")
        refuse_rows(~(grid >= 0), "times", "a time must be zero or more", grid)
        eta = predictor_at(self._design, fit, at)
        with np.errstate(divide="ignore", over="ignore"):
            errors = -eta + xr.DataArray(np.log(grid), {"time": grid})
            errors = errors if self._family == "exponential" else errors / fit["sigma"]
            return errors.copy(data=ndtr(-errors) if self._family == "lognormal" else np.exp(-np.exp(errors))).rename(
                "survival"
            )

    def plot(self, fit: Fit, at: Any = None, *, level: float = 0.95) -> "Figure":
        """Survival curves for the rows of `at`, by default the levels of the first factor, over the data's steps."""
        design = self._design
        few = (
            c for c in design.inputs if design.is_categorical(c) and len(design.table.factor(c).levels) <= MOST_CURVES
        )
        by = next(few, None) if at is None else None
        factor = design.table.factor(by) if by else None
        at = {by: factor.levels} if factor else at
        curves, canvas = self.curves(fit, at), Canvas(self._lifetimes.name, "share surviving", level)
        settings = [{}] if at is None else Columns(at).frame.to_dict("records")
        for series, setting in enumerate(settings):
            label = ", ".join(f"{name}={level_name(value)}" for name, value in setting.items())
            canvas.band(curves.time, curves.isel(row=series), series, label)
            if factor:
                steps = self._lifetimes.empirical(factor.codes == series + 1)
                canvas.axes.step(*steps, where="post", color=canvas.colour(series), linewidth=0.8)
        if not factor:
            steps = self._lifetimes.empirical(np.ones(len(design.table), bool))
            canvas.axes.step(*steps, where="post", color="black", linewidth=0.8)
        canvas.axes.set(ylim=(0, 1.02), xlim=(0, None))
        return canvas.finish()
