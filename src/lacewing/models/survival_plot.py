"""Survival curves over the Kaplan-Meier or Turnbull estimate."""

from typing import TYPE_CHECKING, Any

import numpy as np

from lacewing.api.model import Fit
from lacewing.common.errors import LacewingError
from lacewing.common.options import names_among
from lacewing.models.columns import Columns, Factor, level_name
from lacewing.models.figures import MOST_CURVES, Canvas
from lacewing.models.lifetimes import Lifetimes
from lacewing.models.measures import Measure, Representatives
from lacewing.models.predictor import Predictors

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_AVERAGED = 40  # rows in a curve


def plot_survival(
    predictors: Predictors, fit: Fit, measure: Measure, lifetimes: Lifetimes, at: Any, by: str | None, level: float
) -> "Figure":
    """Without `at`, a curve is the average over the rows of its group, which is what their steps estimate too."""
    table, everyone = predictors.table, np.ones(len(predictors.table), bool)
    canvas, times = Canvas(table.title(lifetimes.name), "share surviving", level), np.array(measure.labels)
    groups = {"": everyone}
    if at is not None:
        if by is not None:
            raise LacewingError("the curves are for the rows of at, or for the levels of by, and not both")
        curves = measure.at(predictors.at(fit, predictors.completed(at)))
        for series, setting in enumerate(Columns(at).frame.to_dict("records")):
            label = ", ".join(f"{name}={level_name(value)}" for name, value in setting.items())
            canvas.band(times, curves[:, series], series, label)
    else:
        if by := by or predictors.partner_of(None):
            names_among([by], [*predictors.inputs, *predictors.group_columns], "a covariate of the model")
            is_factor = predictors.has_levels(by) or by in predictors.group_columns
            factor = predictors.factor(by) if is_factor else _thirds(table, by)
            if len(factor.levels) > MOST_CURVES:
                raise LacewingError(f"{by} has more than {MOST_CURVES} values", mend="Give some of them as at.")
            groups = {
                f"{by}{'=' if is_factor else ' '}{label}": factor.codes == k for k, label in enumerate(factor.levels, 1)
            }
        representatives = Representatives(predictors, fit, np.ones(len(table)))
        for series, (label, members) in enumerate(groups.items()):
            rows, shares = representatives.of(members, MOST_AVERAGED)
            linear = predictors.at(fit, Columns(table.frame.iloc[rows]))
            canvas.band(times, measure.summed(linear, np.arange(len(rows)), shares), series, label)
    name = "Kaplan-Meier" if lifetimes.is_censored_on_right_only else "Turnbull's estimate"
    for series, (label, members) in enumerate(groups.items()):
        canvas.steps(*lifetimes.empirical(members), series if label else None, name)
    canvas.axes.set(ylim=(0, 1.02), xlim=(times[0], None))
    return canvas.finish()


def _thirds(table: Columns, name: str) -> Factor:
    """Of a column of numbers or dates, each named by its range."""
    values, dates = table.numbers(name), table.dates(name)
    thirds = np.searchsorted(np.nanquantile(values, [1 / 3, 2 / 3]), values)
    factor, labels = Factor.of(np.where(np.isnan(values), np.nan, thirds)), []
    for code in range(1, len(factor.levels) + 1):
        own = np.where(factor.codes == code, values, np.nan)
        ends = [
            f"{values[k]:.4g}" if dates is None else f"{dates[k]:%Y-%m-%d}"
            for k in (np.nanargmin(own), np.nanargmax(own))
        ]
        labels.append(" to ".join(dict.fromkeys(ends)))
    return Factor(factor.codes, labels)
