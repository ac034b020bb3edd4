"""Generalised linear and additive models, with or without effects that vary by group."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lacewing.analysis.explained import r2_of_means
from lacewing.analysis.prediction import generator_for
from lacewing.api.model import Fit
from lacewing.api.report import Drawing
from lacewing.common.arrays import Floats, blocks_of
from lacewing.common.errors import LacewingError
from lacewing.models.categories import drawn_positions
from lacewing.models.coefficients import Scale
from lacewing.models.columns import Columns, refuse_rows
from lacewing.models.design import Design, split_formula
from lacewing.models.families import Values, family_called, give_response
from lacewing.models.figures import MOST_CURVES, Canvas
from lacewing.models.formula_model import FormulaModel
from lacewing.models.links import IDENTITY, LINK_OF
from lacewing.models.measures import Measure
from lacewing.models.new_rows import Drawn, Response
from lacewing.models.outcome import Outcome
from lacewing.models.predictor import Formula, Predictors
from lacewing.models.priors import GivenPriors, number, rounded
from lacewing.models.recipes import remembered
from lacewing.models.regression_means import measure_of, varying
from lacewing.models.regression_plot import Seen, plot_regression
from lacewing.models.regression_words import describe_regression, ratio_name, scale_name
from lacewing.models.script import Script, loop
from lacewing.models.selection import write_selection
from lacewing.models.shrinkage import read_shrinkage
from lacewing.models.syntax import parse_terms, text_of
from lacewing.models.transforms import Evaluator, columns_in
from lacewing.models.write_up import describe_terms
from lacewing.results.replications import Replications

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure


@remembered
def regression(
    formula: str,
    data: Any,
    *,
    family: str = "gaussian",
    link: str | None = None,
    trials: str | int | None = None,
    weights: str | None = None,
    se: str | None = None,
    sigma: str | None = None,
    omega: str | None = None,
    ridge: float | str | None = None,
    horseshoe: bool = False,
    selection: bool | str = False,
    priors: GivenPriors = None,
) -> "Regression":
    """A regression from a formula such as `seeds ~ s(size) + soil + offset(log(area)) + (1|plot)`.

    docs/regression.md lists the families and their links.
    A binomial response has `trials`, a column or a number, or is written `cbind(successes, failures)`.
    `weights` is a column of how often each row was seen, and `se` one of known standard errors, in place of sigma.
    `sigma` and `omega` are right-hand sides, such as "arm + age", for the log of sigma and the logit of omega.
    `ridge` is a penalty on the standardised coefficients, or "learn". `horseshoe` expects most of them to be near 0.
    `selection` lets the chance that a response is seen depend on its value, and on any covariates, as in "age + sex".
    """
    further = {name: terms for name, terms in (("sigma", sigma), ("omega", omega)) if terms is not None}
    return Regression(formula, data, family, link, trials, weights, se, further, ridge, horseshoe, selection, priors)


class Regression(FormulaModel):
    def __init__(
        self,
        formula: str,
        data: Any,
        family: str,
        link: str | None,
        trials: str | int | None,
        weights: str | None,
        se: str | None,
        further: dict[str, str],
        ridge: float | str | None,
        horseshoe: bool,
        selection: bool | str,
        priors: GivenPriors,
    ) -> None:
        law = family_called(family, link=link)
        self._family = law = replace(law, with_states="") if "omega" in further else law  # states are slower
        table = Columns(data)
        response, terms = split_formula(formula)
        taken = [*columns_in(response), *(name for name in (weights, se) if isinstance(name, str))]
        design = Design(terms, table, taken, needs_intercept=self._family.is_ordinal)
        self._outcome = outcome = Outcome(response, design.evaluator, law, trials, weights, se)
        self._name, self._weights, y = outcome.name, outcome.weights, outcome.y
        sides = {name: parse_terms(text) for name, text in further.items()}
        designs = {name: Design(side, table, taken, beside=design) for name, side in sides.items()}
        self._verify_options(family, design, further, bool(selection))
        self._formulas = [f"{text_of(response)} ~ {text_of(terms)}", *(f"{n} ~ {text_of(s)}" for n, s in sides.items())]
        script = Script(f"{law.title} regression: {'; '.join(self._formulas)}", priors)
        self._give_outcome(script, weights, se, "the selection model has it" if selection else "missing at random")
        self._with_penalty: Callable[[float], Regression] | None = None
        if ridge is not None:
            others = {name: prior for name, prior in (priors or {}).items() if "ridge.sd" not in str(name)}
            fixed = formula, table.frame, family, link, trials, weights, se, further
            self._with_penalty = partial(Regression, *fixed, horseshoe=False, selection=selection, priors=others)

        scale = self._scale(design)
        noise, count = law.noise(y, scale), outcome.weights[~np.isnan(y)].sum()
        self._by_row = {name: f"{name}[i]" for name in further} | ({} if se is None else {"sigma": "se[i]"})
        is_one_mean = [column.parts for column in design.columns] == [()] and not design.groupings
        summary = [form.name for form in scale.forms if is_one_mean and design.offset is None]
        script.reported += summary
        own_priors = law.priors(script, noise, len(design.columns) >= count, self._by_row)
        has_sigma = "sigma" in script.reported and (law.link is IDENTITY or law.is_of_logs)
        variance = "sigma^2" if has_sigma else number(rounded(scale.spread**2))
        shrinkage = read_shrinkage(ridge, horseshoe, variance, count)
        categories = outcome.categories.labels[1:] if outcome.categories and not self._family.is_ordinal else []
        formulas = [Formula(design, scale, "", shrinkage, categories, drops_intercept=self._family.is_ordinal)]
        formulas += [Formula(d, Scale(np.log(noise) if name == "sigma" else 0, 1), name) for name, d in designs.items()]
        if outcome.categories and self._family.is_ordinal:
            offset = 0.0 if design.offset is None else design.offset.mean()
            outcome.categories.write_cutpoints(script, law.link, outcome.weights, offset, len(design.columns) > 1)
        self._predictors = Predictors(script, formulas)
        script.write(
            loop("i in 1:N", law.observed(self._by_row, outcome.is_weighted), *self._definitions()), first=True
        )
        derived = [name for name in summary if name not in script.priors.table]
        if own_priors or derived:
            script.write(*own_priors, *(f"{name} <- {law.link.inverse_bugs.format('beta[1]')}" for name in derived))
        if selection:
            write_selection(script, self._name, y, selection, table)
        script.record("y")
        super().__init__(script, table)

    def _verify_options(self, family: str, design: Design, further: Collection[str], has_selection: bool) -> None:
        law, outcome = self._family, self._outcome
        for name in (name for name in further if name not in law.parameters):
            raise LacewingError(f"the family {family} has no {name}, so it takes no formula for it")
        if "sigma" in further and "se" in outcome.known:
            raise LacewingError("se takes the place of sigma", mend="For variation between studies, add (1|study).")
        if has_selection and (outcome.is_weighted or law.values in (Values.CATEGORY, Values.NOT_NEGATIVE)):
            raise LacewingError(
                f"a selection model cannot have {'weights' if outcome.is_weighted else f'the family {family}'}"
            )
        for covariate in design.covariates.values() if outcome.is_weighted else ():
            fault = "a row with a weight stands for several, which cannot share one imputed value"
            is_shared = np.isnan(covariate.values) & (outcome.weights != 1)
            refuse_rows(is_shared, covariate.label, fault, mend="Repeat such rows instead.")
        if family == "categorical" and design.offset is not None:
            raise LacewingError("the family categorical takes no offset")

    def _give_outcome(self, script: Script, weights: str | None, se: str | None, assumption: str) -> None:
        outcome = self._outcome
        script.notices += outcome.notices
        script.origins.append(outcome.origin)
        give_response(script, self._name, outcome.y, assumption)
        if outcome.categories:
            script.give("y", outcome.y, f"{self._name}, numbered from 1: {', '.join(outcome.categories.levels)}")
        for name, values in outcome.known.items():
            script.give(
                name, values, "the number of trials" if name == "trials" else f"{se}, the known standard errors"
            )
        if weights is not None:
            script.give("weight", outcome.weights, f"{weights}, how many times each row counts")

    def _scale(self, design: Design) -> Scale:
        outcome = self._outcome
        if outcome.categories:
            return Scale(0.0, 1.0)
        scale = self._family.scale(outcome.y, design.offset, outcome.known.get("trials"), outcome.weights)
        if "se" in outcome.known and self._family.link is IDENTITY:  # a few estimates may agree by chance
            spread = max(scale.spread, float(np.median(outcome.known["se"])))
            return replace(scale, spread=spread, between_groups=spread)
        return replace(scale, forms=()) if self._family.is_hurdle else scale  # its intercept gives no mean

    def _definitions(self) -> list[str]:
        first, *others = each = self._predictors.each
        if self._family.is_ordinal:
            return [f"eta[i] <- {first.text}"]
        if self._outcome.categories:
            return ["odds[i, 1] <- 1", *(f"log(odds[i, {k}]) <- {own.text}" for k, own in enumerate(each, 2))]
        further = (f"{LINK_OF[own.role].applied(f'{own.role}[i]')} <- {own.text}" for own in others)
        return [f"{self._family.link.applied('mu[i]')} <- {first.text}", *further]

    def expected(self, fit: Fit, at: Any = None) -> "xr.DataArray":
        """Draws of the mean response, or of the probability of success, for each row of the table `at`.

        Covariates that `at` leaves out are at their mean or commonest level. A fitted group that it names has
        its own effects, and any other has none.
        """
        self._verify_own(fit)
        return self._measured(fit, self._measure(fit), self._predictors.completed(at))

    def _measure(self, fit: Fit, categories: bool = False, time: Any = None) -> Measure:
        if time is not None:
            raise LacewingError("the option time is for survival")
        return measure_of(fit, self._family, self._outcome, self._predictors, categories)

    def _response(self, fit: Fit, rows: Columns, rng: np.random.Generator, fresh: Collection[str]) -> Response | Drawn:
        law, linear = self._family, self._predictors.at(fit, rows, rng, fresh)
        if self._family.is_ordinal:
            return Response(law.observation, "eta", linear[0].at(), ["cutpoint"])
        if self._outcome.categories:
            probabilities = self._measure(fit, categories=True).at(linear)
            return Drawn(drawn_positions(probabilities, rng), "probability", probabilities)
        etas = [own.at() for own in linear]
        known = self._outcome.known_at(Evaluator(rows, self._predictors.design.evaluator))
        shared, text = [name for name in law.parameters if name not in self._by_row], replace(law, with_states="")
        for block in blocks_of(*etas[0].shape):  # in place, as there is a number for each draw and row
            etas[0][block] = law.link.inverse(etas[0][block])
        return Response(text.observed(self._by_row), "mu", etas[0], shared, known, varying(self._predictors, etas))

    def _in_own_terms(self, predicted: "xr.Dataset") -> "xr.Dataset":
        if not (categories := self._outcome.categories) or "y" not in predicted:
            return predicted
        y = predicted["y"].copy(data=self._outcome.in_own_terms(predicted["y"].values))
        return predicted.assign(
            y=y.assign_attrs(categories=dict(zip(categories.levels, categories.scores.tolist(), strict=True)))
        )

    def _r2(self, fit: Fit) -> Floats:
        outcome, measure = self._outcome, self._measure(fit)
        if measure.axis:
            raise LacewingError("categories with no order have no variance, and so no R²", mend="Use loo or kfold.")
        y = outcome.in_own_terms(outcome.y)
        rows = np.flatnonzero(~np.isnan(y) & self._predictors.is_complete & (self._weights > 0))
        if not len(rows) or not np.ptp(y[rows]):
            raise LacewingError(f"{self._name} does not vary among the complete rows, so there is nothing to explain")
        linear, trials = self._predictors.at(fit, self._rows(self._table.frame.iloc[rows])), outcome.known.get("trials")
        means = measure.in_parts(linear, np.arange(len(rows)))
        if trials is not None:
            means = ((part, values * trials[rows[part]]) for part, values in means)
        return r2_of_means(y[rows], self._weights[rows], means)

    def _replications(self, fit: Fit, redraw: Sequence[str], seed: int | None) -> Replications:
        outcome, rng = self._outcome, generator_for(fit.run, seed)
        rows, remark = self._checked_rows(~np.isnan(outcome.y), rng)
        drawn = self._response(fit, self._rows(self._table.frame.iloc[rows]), rng, redraw).simulate(fit, rng)["y"]
        levels = {float(code): level for code, level in (outcome.levels or {}).items()}
        return Replications(
            self._table.title(self._name), outcome.y[rows], drawn, "y", rows, self._weights[rows], levels, remark=remark
        )

    @property
    def _scale_name(self) -> str:
        return scale_name(self._family, self._name)

    @property
    def _ratio(self) -> str:
        return ratio_name(self._family)

    def _sentences(self) -> list[str]:
        selection = ["A selection model let the chance of being seen depend on the response."] * ("seen" in self.data)
        own = describe_regression(self._family, self._outcome, self._formulas)
        return [*own, *selection, *describe_terms(self._predictors)]

    def _answers(self, fit: Fit) -> list[Drawing]:
        has_others = len(self._predictors.inputs) > 1 or self._predictors.groupings
        caption = (
            "The model's answer is averaged over the rows, each with its own other covariates." if has_others else ""
        )
        return [
            Drawing(f"{self._name} by {x}" if x else self._name, caption, partial(fit.plot.effects, x or None))
            for x in self._reported or [""]
        ]

    def _conditional(self, fit: Fit, x: str | None, by: str | None, level: float) -> "Figure":
        return self._plot(fit, x, by, level, is_averaged=True)

    def plot(self, fit: Fit, x: str | None = None, by: str | None = None, *, level: float = 0.95) -> "Figure":
        """The mean response against the column `x`, for each level of the factor `by`, over the data.

        Other covariates are typical, and groups have no effects. `fit.plot.effects` averages over them instead.
        """
        self._verify_own(fit)
        return self._plot(fit, x, by, level, is_averaged=False)

    def _plot(self, fit: Fit, x: str | None, by: str | None, level: float, is_averaged: bool) -> "Figure":
        categories = self._outcome.categories if by is None or not self._family.is_ordinal else None
        observed = self._outcome.y if categories else self._outcome.on_mean_scale
        is_coarse = bool(self._outcome.categories) or bool(np.isin(observed[~np.isnan(observed)], (0, 1)).all())
        seen = Seen(
            observed, self._weights * self._outcome.known.get("trials", 1), is_coarse or self._outcome.is_weighted
        )
        return plot_regression(
            self._predictors, fit, self._measure(fit, categories is not None), seen, x, by, level, is_averaged
        )

    def shrinkage_path(self, penalties: Sequence[float] | None = None, **options: Any) -> pd.DataFrame:
        """The posterior mean of each shrunk coefficient, standardised, at each penalty. `options` go to `sample`."""
        if self._with_penalty is None:
            raise LacewingError("a shrinkage path needs a ridge model", mend='Give ridge a penalty, or "learn".')
        grid = np.geomspace(1e-3, 1e2, 11) * self.data["N"] if penalties is None else penalties
        node, shrunk = "b" if "b" in self.labels else "beta", self.data["shrunk"].astype(int) - 1
        means = {}
        for penalty in grid:
            fit = self._with_penalty(penalty).sample(monitor=node, **options)
            if not fit.converged:
                raise LacewingError(f"the fit at the penalty {penalty:g} did not converge", mend=fit.verdict.reasons[0])
            means[penalty] = fit[node].mean(["chain", "draw"])[..., shrunk].to_series()
        return pd.DataFrame(means).T.rename_axis(index="penalty", columns=None)

    def plot_path(self, penalties: Sequence[float] | None = None, **options: Any) -> "Figure":
        """`shrinkage_path` as a figure."""
        path = self.shrinkage_path(penalties, **options).sort_index()
        canvas = Canvas("penalty", "coefficient, per sd of its column", 0.95)
        canvas.axes.axhline(0, color="grey", linewidth=0.7)
        canvas.axes.set_xscale("log")
        for series, name in enumerate(path):
            canvas.line(path.index, path[name], series, name if path.shape[1] <= MOST_CURVES else "")
        return canvas.finish()
