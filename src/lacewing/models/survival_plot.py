"""Survival curves over the Kaplan-Meier or Turnbull estimate."""

from typing import TYPE_CHECKING, Any

import numpy as np

from lacewing.analysis.points import spaced
from lacewing.api.model import Fit
from lacewing.common.errors import LacewingError
from lacewing.common.options import names_among
from lacewing.models.columns import Columns, level_name
from lacewing.models.figures import MOST_CURVES, Canvas
from lacewing.models.lifetimes import Lifetimes
from lacewing.models.measures import Measure
from lacewing.models.predictor import Predictors

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_AVERAGED = 60  # rows in a curve, taken evenly from the frailest to the hardiest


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
            factor = predictors.factor(by)
            if len(factor.levels) > MOST_CURVES:
                raise LacewingError(f"{by} has more than {MOST_CURVES} values", mend="Give some of them as at.")
            groups = {f"{by}={label}": factor.codes == k for k, label in enumerate(factor.levels, 1)}
        complete = predictors.is_complete
        linear = predictors.at(fit, Columns(table.frame[complete]))
        order = np.argsort(linear[0].averaged().at()[0])
        for series, (label, members) in enumerate(groups.items()):
            if len(rows := order[members[complete][order]]):
                rows = rows[spaced(len(rows), min(len(rows), MOST_AVERAGED))]
                canvas.band(times, measure.summed(linear, rows, np.full(len(rows), 1 / len(rows))), series, label)
    name = "Kaplan-Meier" if lifetimes.is_censored_on_right_only else "Turnbull's estimate"
    for series, (label, members) in enumerate(groups.items()):
        canvas.steps(*lifetimes.empirical(members), series if label else None, name)
    canvas.axes.set(ylim=(0, 1.02), xlim=(0, None))
    return canvas.finish()
