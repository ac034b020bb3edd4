"""Generalised linear models, with or without effects that vary by group."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from lacewing.api.model import Fit
from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.models.coefficients import Ridge
from lacewing.models.columns import Columns, Factor, refuse_rows
from lacewing.models.design import Design, split_formula
from lacewing.models.families import FAMILIES, IDENTITY, family_called, give_response
from lacewing.models.figures import MOST_CURVES, Canvas
from lacewing.models.imputed import Origin
from lacewing.models.new_rows import Response
from lacewing.models.predictor import drawn_predictor, effect_names, predictor_at, write_predictor
from lacewing.models.priors import GivenPriors
from lacewing.models.ready import ReadyModel
from lacewing.models.recipes import remembered
from lacewing.models.regression_plot import plot_regression
from lacewing.models.script import Script, loop
from lacewing.models.selection import write_selection
from lacewing.models.syntax import Node, split_call, text_of
from lacewing.models.transforms import Evaluator

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@remembered
def regression(
    formula: str,
    data: Any,
    *,
    family: str = "gaussian",
    trials: str | int | None = None,
    ridge: float | str | None = None,
    selection: bool | str = False,
    priors: GivenPriors = None,
) -> "Regression":
    """A regression from a formula such as `seeds ~ size * soil + offset(log(area)) + (1|plot)`.

    `family` is gaussian, student_t, bernoulli, binomial, poisson, negative_binomial or zero_inflated_poisson.
    A binomial response has `trials`, a column or a number, or is written `cbind(successes, failures)`.
    `ridge` is a penalty on the standardised coefficients, or "learn".
    `selection` lets the chance that a response is seen depend on its value, and on any covariates, as in "age + sex".
    """
    return Regression(formula, data, family, trials, ridge, selection, priors)


class Regression(ReadyModel):
    def __init__(
        self,
        formula: str,
        data: Any,
        family: str,
        trials: str | int | None,
        ridge: float | str | None,
        selection: bool | str,
        priors: GivenPriors,
    ) -> None:
        self._family = law = family_called(family)
        response, terms = split_formula(formula)
        self._design = design = Design(terms, Columns(data), response)
        script = Script(f"{law.title} regression: {text_of(response)} ~ {text_of(terms)}", priors)
        others = {name: prior for name, prior in (priors or {}).items() if "ridge.sd" not in str(name)}
        self._with_penalty: Callable[[float], Regression] = partial(
            Regression, formula, design.table.frame, family, trials, selection=selection, priors=others
        )
        self._trials_at = partial(_read_trials, response, trials)
        self._name, self._y, self._trials = self._read_response(script, response, trials)
        law.verify(self._name, self._y, self._trials)
        give_response(script, self._name, self._y, "the selection model has it" if selection else "missing at random")
        if self._trials is not None:
            script.give("trials", self._trials, "the number of trials")

        scale = law.scale(self._y, design.offset, self._trials)
        is_one_mean = [column.parts for column in design.columns] == [()] and not design.groupings
        summary = [form.name for form in scale.forms if is_one_mean and design.offset is None]
        script.reported += summary
        own_priors = law.priors(script, scale.spread, len(design.columns) >= np.isfinite(self._y).sum())
        variance = "sigma^2" if law.link is IDENTITY else "1"
        shrinkage = None if ridge is None else Ridge.read(ridge, variance)
        predictor = write_predictor(script, design, scale, shrinkage)
        script.write(loop("i in 1:N", law.observation, f"{law.link.bugs.format('mu[i]')} <- {predictor}"), first=True)
        derived = [name for name in summary if name not in script.priors.table]
        script.write(*own_priors, *(f"{name} <- {law.link.inverse_bugs.format('beta[1]')}" for name in derived))
        if selection:
            write_selection(script, self._name, self._y, selection, design.table)
        script.record("y")
        super().__init__(script, design.table)

    def _read_response(self, script: Script, node: Node, trials: str | int | None) -> tuple[str, Floats, Floats | None]:
        evaluator, (callee, args, _) = self._design.evaluator, split_call(node)
        is_paired = callee == "cbind" and len(args) == 2
        if is_paired + (trials is not None) != (self._family is FAMILIES["binomial"]):
            mend = "Give that family either trials, a column or a number, or the response cbind(successes, failures)."
            raise LacewingError("the family binomial, and no other, needs the number of trials, once", mend=mend)
        name = text_of(args[0] if is_paired else node)
        if self._family is FAMILIES["bernoulli"] and isinstance(values := evaluator.values(node), Factor):
            if len(values.levels) != 2:
                cause = f"{name} has {len(values.levels)} levels, but a Bernoulli response has two"
                raise LacewingError(cause, mend=f'Name the success, as in {name} == "{"".join(values.levels[:1])}".')
            script.notices.append(f"{name} counts as 1 where it is {values.levels[1]}, and 0 where {values.levels[0]}.")
            script.origins.append(Origin("y", name, levels=dict(enumerate(values.levels))))
            return name, values.codes - 1, None
        script.origins.append(Origin("y", name))
        y = evaluator.numbers(args[0] if is_paired else node)
        return name, y, self._trials_at(evaluator) if self._family is FAMILIES["binomial"] else None

    def expected(self, fit: Fit, at: Any = None) -> xr.DataArray:
        """Draws of the mean response, or of the probability of success, for each row of the table `at`.

        Covariates that `at` leaves out are at their mean or commonest level. A fitted group that it names has
        its own effects, and any other has none.
        """
        self._verify_own(fit)
        return self._expected(fit, at)

    def _expected(self, fit: Fit, table: Any) -> xr.DataArray:
        return self._mean(fit, predictor_at(self._design, fit, table)).rename(self._name)

    @property
    def _group_effects(self) -> list[str]:
        return effect_names(self._design)

    def _response(self, fit: Fit, rows: Columns, rng: np.random.Generator, fresh: Collection[str]) -> Response:
        law, evaluator = self._family, Evaluator(rows, self._design.evaluator)
        data = {} if self._trials is None else {"trials": self._trials_at(evaluator)}
        mean = law.link.inverse(drawn_predictor(self._design, fit, rows, rng, fresh))
        return Response(law.observation, "mu", mean, law.parameters, data)

    def _mean(self, fit: Fit, predictor: xr.DataArray) -> xr.DataArray:
        mean = self._family.link.inverse(predictor)
        return mean * fit["omega"] if "omega" in self._family.parameters else mean

    def plot(self, fit: Fit, x: str | None = None, by: str | None = None, *, level: float = 0.95) -> "Figure":
        """The mean response against the column `x`, for each level of the factor `by`, over the data."""
        self._verify_own(fit)
        observed = self._y if self._trials is None else self._y / np.where(self._trials > 0, self._trials, np.nan)
        name = self._name if self._trials is None else f"{self._name}, as a share of trials"
        return plot_regression(self._design, fit, lambda eta: self._mean(fit, eta), name, observed, x, by, level)

    def shrinkage_path(self, penalties: Sequence[float] | None = None, **options: Any) -> pd.DataFrame:
        """The posterior mean of each shrunk coefficient, standardised, at each penalty. `options` go to `sample`."""
        if "shrunk" not in self.data:
            raise LacewingError("a shrinkage path needs a ridge model", mend='Give ridge a penalty, or "learn".')
        grid = np.geomspace(1e-3, 1e2, 11) * self.data["N"] if penalties is None else penalties
        node, shrunk = "b" if "b" in self.labels else "beta", self.data["shrunk"].astype(int) - 1
        means = {}
        for penalty in grid:
            fit = self._with_penalty(penalty).sample(monitor=node, **options)
            if not fit.converged:
                raise LacewingError(f"the fit at the penalty {penalty:g} did not converge", mend=fit.verdict.reasons[0])
            means[penalty] = fit[node].mean(["chain", "draw"]).to_series().iloc[shrunk]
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


def _read_trials(response: Node, trials: str | int | None, evaluator: Evaluator) -> Floats:
    if trials is None:
        successes, failures = split_call(response)[1]
        source, totals = f"{text_of(successes)} + {text_of(failures)}", evaluator.numbers(failures)
        refuse_rows(totals < 0, text_of(failures), "a count cannot be negative", totals)
        totals = totals + evaluator.numbers(successes)
    else:
        source = trials if isinstance(trials, str) else "trials"
        table = evaluator.table if isinstance(trials, str) else Columns({source: [trials] * len(evaluator.table)})
        totals = table.numbers(source)
    refuse_rows(~(totals >= 0) | (totals != np.round(totals)), source, "the trials must be a known count", totals)
    return totals
