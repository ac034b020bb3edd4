"""Lifetimes with censoring: a regression on log time, or proportional hazards."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from lacewing.analysis.prediction import generator_for
from lacewing.api.model import Fit
from lacewing.api.report import Drawing
from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.models.coefficients import Scale
from lacewing.models.columns import Columns, refuse_rows, verify_choice
from lacewing.models.design import Design, split_formula
from lacewing.models.families import give_response
from lacewing.models.figures import MOST_CURVES
from lacewing.models.formula_model import FormulaModel
from lacewing.models.hazards import LifetimeLaw, LogNormal, Piecewise, Weibull
from lacewing.models.imputed import Origin
from lacewing.models.lifetimes import Lifetimes
from lacewing.models.measures import Measure
from lacewing.models.new_rows import Drawn, draws_of
from lacewing.models.predictor import Formula, Predictors
from lacewing.models.priors import POSITIVE, Form, GivenPriors, Prior, forms_of_sd
from lacewing.models.recipes import remembered
from lacewing.models.script import Script, comment, loop
from lacewing.models.survival_plot import plot_survival
from lacewing.models.syntax import text_of
from lacewing.models.time_at_risk import give_events, leave_out, write_baseline, write_by_hazard, write_late_entry
from lacewing.models.transforms import columns_in
from lacewing.models.write_up import describe_terms
from lacewing.results.replications import Replications
from lacewing.target.joint import Elements

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

GRID = 101
_TITLES = {"exponential": "Exponential", "weibull": "Weibull", "lognormal": "Log-normal", "cox": "Cox"}
_LAWS = {
    "exponential": "dexp(exp(-eta[i]))",
    "weibull": "dweib(1 / sigma, exp(-eta[i] / sigma))  # log y = eta + sigma * (Gumbel law of minima)",
    "lognormal": "dlnorm(eta[i], 1 / sigma^2)",
}
_RATE = Form("rate", POSITIVE, "-log({})")
_SHAPE = Form("shape", POSITIVE, "1 / {}")


@remembered
def survival(formula: str, data: Any, *, family: str = "weibull", priors: GivenPriors = None) -> "Survival":
    """Lifetimes from a formula such as `Surv(days, died) ~ treatment + age`.

    `family` is exponential, weibull or lognormal, where a positive coefficient lengthens life, or cox, where it is a
    log hazard ratio. The response is a column of times, `Surv(time, event)`, `Surv(start, stop, event)`,
    `Surv(time, event, type="left")`, or `Surv(lower, upper, type="interval2")` with NA for an open end.
    """
    return Survival(formula, data, family, priors)


class Survival(FormulaModel):
    def __init__(self, formula: str, data: Any, family: str, priors: GivenPriors) -> None:
        verify_choice("family", family, _TITLES)
        response, terms = split_formula(formula)
        design = Design(terms, Columns(data), columns_in(response), needs_intercept=family == "cox")
        self._lifetimes = lifetimes = Lifetimes.read(response, design.evaluator)
        self._family, self._name, self._weights = family, lifetimes.name, np.ones(len(design.table))
        self._formulas = [f"{text_of(response)} ~ {text_of(terms)}"]
        self._is_by_hazard = family == "cox" or bool(lifetimes.entry.any())
        script = Script(
            f"{_TITLES[family]} {'regression' if family == 'cox' else 'lifetimes'}: {self._formulas[0]}", priors
        )
        if family == "cox":
            self._write_cox(script, design)
        else:
            self._write_parametric(script, design)
        super().__init__(script, design.table)

    def _write_cox(self, script: Script, design: Design) -> None:
        lifetimes = self._lifetimes
        if not lifetimes.is_censored_on_right_only:
            raise LacewingError("the family cox takes censoring on the right only", mend="Choose the family weibull.")
        if not lifetimes.is_seen.any():
            raise LacewingError("every lifetime is censored, so there is no hazard to estimate")
        give_events(script, lifetimes)
        self._predictors = Predictors(script, [Formula(design, Scale(0.0, 1.0), drops_intercept=True)])
        self._edges, log_hazard, cumulative = write_baseline(script, lifetimes, design.offset)
        if len(design.columns) == 1 and not design.groupings:
            script.reported.append(script.details.pop())
        eta = self._predictors.each[0].text + " - centre" * (len(design.columns) > 1)
        write_by_hazard(script, f"{log_hazard} + eta[i]", f"exp(eta[i]) * ({cumulative})", eta)

    def _write_parametric(self, script: Script, design: Design) -> None:
        family, lifetimes, own = self._family, self._lifetimes, []
        if self._is_by_hazard:
            give_events(script, lifetimes)
        else:
            # Only rows of which nothing is known count as missing in the notice.
            give_response(script, lifetimes.name, np.where(lifetimes.is_unknown, np.nan, 1))
            script.give(
                "y", np.where(lifetimes.is_seen, lifetimes.lower, np.nan), f"{lifetimes.name}, or NA if not seen"
            )
        if family != "exponential":
            forms = [*forms_of_sd("sigma"), *([_SHAPE] if family == "weibull" else [])]
            meaning = "the scale of the errors in log time"
            own.append(script.priors.state("sigma", Prior("lognormal", (0, 1)), POSITIVE, meaning, forms=forms))
            script.report("sigma")
        if family == "weibull":
            own += [] if script.priors.given(["shape"]) else ["shape <- 1 / sigma"]
            script.report("shape")
        elif family == "exponential" and [column.parts for column in design.columns] == [()]:
            own += [] if script.priors.given(["rate"]) else ["rate <- exp(-beta[1])"]
            script.report("rate")
        offset = 0.0 if design.offset is None else design.offset.mean()
        scale = Scale(np.log(lifetimes.typical) - offset, 1.0, [_RATE] if family == "exponential" else [])
        self._predictors = Predictors(script, [Formula(design, scale)])
        eta = self._predictors.each[0].text
        if self._is_by_hazard:
            write_late_entry(script, lifetimes, family, eta)
        else:
            self._write_censoring(script)
            script.write(loop("i in 1:N", f"y[i] ~ {_LAWS[family]}", f"eta[i] <- {eta}"), first=True)
            script.record("y")
            script.origins.append(Origin("y", f"{lifetimes.name} (imputed)"))
        if own:
            script.write(*own)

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

    def _law(self, fit: Fit) -> LifetimeLaw:
        if self._family == "cox":
            (own,) = self._predictors.each
            return Piecewise(
                self._edges, np.exp(draws_of(fit, "log.hazard")), own.coefficients(fit) @ own.formula.means
            )
        if self._family == "exponential":
            return Weibull(1.0)
        return (Weibull if self._family == "weibull" else LogNormal)(draws_of(fit, "sigma")[:, None])

    def _measure(self, fit: Fit, categories: bool = False, time: Any = None, since: float = 0.0) -> Measure:
        """The probability of outliving a time is that of one who has lived to the time `since`."""
        if categories:
            raise LacewingError("the option categories is for an ordinal or categorical family")
        law, name = self._law(fit), self._table.title(self._name)
        if time is None:
            limit = f", up to {self._edges[-1]:g}" if self._family == "cox" else ""
            return Measure(f"mean {name} survived{limit}", lambda etas: law.mean(etas[0]))
        grid = Columns({"times": time}).numbers("times")
        refuse_rows(~(grid >= 0), "times", "a time must be zero or more", grid)

        def surviving(etas: list[Floats]) -> Floats:
            before = law.cumulative(etas[0], np.array([since]))
            return np.stack([np.exp(before - law.cumulative(etas[0], at)) for at in grid[:, None]], axis=-1)

        return Measure("probability of surviving", surviving, "time", grid.tolist())

    def _response(self, fit: Fit, rows: Columns, rng: np.random.Generator, fresh: Collection[str]) -> Drawn:
        eta = self._predictors.at(fit, rows, rng, fresh)[0].at()
        return Drawn(self._law(fit).time(eta, rng.standard_exponential(eta.shape)), "eta", eta)

    def _new_table(self, data: Any) -> Any:
        """A program that states its likelihood cannot simulate from it."""
        return self._table.frame if data is None and self._is_by_hazard else super()._new_table(data)

    def _replications(self, fit: Fit, redraw: Sequence[str], seed: int | None) -> Replications:
        """A censored lifetime is drawn within its limits, and every replication outlives its row's entry."""
        lifetimes, law, rng = self._lifetimes, self._law(fit), generator_for(fit.run, seed)
        rows, remark = self._checked_rows(~lifetimes.is_unknown, rng)
        eta = self._predictors.at(fit, self._rows(self._table.frame.iloc[rows]), rng, redraw)[0].at()
        entry, lower, upper = (
            law.cumulative(eta, times[rows]) for times in (lifetimes.entry, lifetimes.lower, lifetimes.upper)
        )
        within = law.time(eta, lower - np.log1p(rng.random(len(rows)) * np.expm1(lower - upper)))
        is_drawn = ~lifetimes.is_seen[rows]
        observed = np.where(
            is_drawn, within[rng.integers(len(eta), size=len(rows)), np.arange(len(rows))], lifetimes.lower[rows]
        )
        if is_drawn.any():
            remark += f" The {is_drawn.sum():,} censored times are completed by the model, which flatters it."
        drawn = law.time(eta, entry + rng.standard_exponential(eta.shape))
        return Replications(
            self._table.title(self._name), observed, drawn, "y", rows, is_drawn=is_drawn, remark=remark.strip()
        )

    def _r2(self, fit: Fit) -> None:
        if self._is_by_hazard:
            raise LacewingError("R² needs whole lifetimes, from a family other than cox", mend="Use loo or kfold.")

    def _without(self, observations: Elements) -> dict[str, Floats]:
        """A row that is left out is at risk for no time, or has no limits."""
        data, rows = {name: np.array(values) for name, values in self.data.items()}, observations.positions
        if not self._is_by_hazard:
            data["y"][rows] = np.nan
            if "censored" in data:
                data["limits"][np.isin(data["censored"] - 1, rows)] = 0, np.inf
        else:
            leave_out(data, rows)
        return data

    @property
    def _scale_name(self) -> str:
        return "log hazard" if self._family == "cox" else f"log {self._name}"

    @property
    def _ratio(self) -> str:
        return "hazard ratio" if self._family == "cox" else "time ratio"

    def _sentences(self) -> list[str]:
        lifetimes, family = self._lifetimes, self._family
        kind = f"{_TITLES[family] if family == 'weibull' else _TITLES[family].lower()} accelerated failure time"
        events, rows = int(np.isfinite(lifetimes.upper).sum()), int((~lifetimes.is_unknown).sum())
        found = [
            f"We modelled the time to the event ({events:,} events in {rows:,} rows) by Bayesian "
            f"{'proportional hazards' if family == 'cox' else kind} regression: {self._formulas[0]}."
        ]
        if family == "cox":
            found.append(f"The baseline hazard was constant within each of {len(self._edges) - 1} intervals.")
        if lifetimes.entry.any():
            found.append("Each row was at risk only from its start.")
        return [*found, *describe_terms(self._predictors)]

    def _answers(self, fit: Fit) -> list[Drawing]:
        caption = "Each curve is the model's average over the rows of its group, so it should follow their steps."
        return [
            Drawing(f"Survival by {x}" if x else "Survival", caption, partial(self.plot, fit, by=x or None))
            for x in [
                x
                for x in self._reported
                if not self._predictors.has_levels(x) or len(self._predictors.factor(x).levels) <= MOST_CURVES
            ]
            or [""]
        ]

    def _conditional(self, fit: Fit, x: str | None, by: str | None, level: float) -> "Figure":
        if x and by:
            raise LacewingError("survival curves are for the groups of one column", mend="Give x or by.")
        return self.plot(fit, by=x or by, level=level)

    def curves(self, fit: Fit, at: Any = None, times: ArrayLike | None = None) -> "xr.DataArray":
        """Draws of the probability of outliving each time, with dims (chain, draw, row, time), for the table `at`.

        Covariates that `at` leaves out are at their mean or commonest level. A fitted group that it names has
        its own effects, and any other has none.
        """
        self._verify_own(fit)
        measure = self._measure(fit, time=np.linspace(0, self._lifetimes.last, GRID) if times is None else times)
        return self._measured(fit, measure, self._predictors.completed(at)).rename("survival")

    def plot(self, fit: Fit, at: Any = None, *, by: str | None = None, level: float = 0.95) -> "Figure":
        """Survival curves over the data's steps: for the rows of `at`, or the average in each level of a factor."""
        self._verify_own(fit)
        since = self._lifetimes.entry[~self._lifetimes.is_unknown].min()  # the data say nothing of earlier times
        measure = self._measure(fit, time=np.linspace(since, self._lifetimes.last, GRID), since=since)
        return plot_survival(self._predictors, fit, measure, self._lifetimes, at, by, level)
