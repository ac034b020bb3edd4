"""A regression's mean response, or the probability of each category, over its data."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from lacewing.api.model import Fit
from lacewing.common.arrays import Floats, Mask
from lacewing.common.errors import LacewingError
from lacewing.common.wording import listing
from lacewing.models.columns import Columns
from lacewing.models.figures import Canvas
from lacewing.models.measures import Measure, Representatives
from lacewing.models.predictor import Predictors

if TYPE_CHECKING:
    from matplotlib.figure import Figure

GRID, BINS, ROWS_A_BIN = 60, 10, 15
MOST_POINTS, MOST_AVERAGED = 3_000, 2_400  # rows that are drawn, and that a whole curve is averaged over


@dataclass(frozen=True)
class Seen:
    """The response in each row. Where single values show little, as 0 and 1 do, they are `averaged` in bins."""

    values: Floats
    weights: Floats
    averaged: bool

    def draw(self, canvas: Canvas, at: Floats, rows: Mask, series: int | None, is_level: bool) -> None:
        rows = rows & np.isfinite(at) & np.isfinite(self.values) & (self.weights > 0)
        at, values, weights, rng = at[rows], self.values[rows], self.weights[rows], np.random.default_rng(0)
        if not self.averaged:
            is_crowded = len(at) > (30 * len(np.unique(at)) if is_level else 1_000)
            shown = rng.permutation(len(at))[:MOST_POINTS] if len(at) > MOST_POINTS else slice(None)
            canvas.points(
                (at + is_level * rng.uniform(-0.08, 0.08, len(at)))[shown],
                values[shown],
                series,
                0.2 if is_crowded else 0.45,
            )
        elif len(at):
            count = int(np.clip(weights.sum() // ROWS_A_BIN, 2, BINS))
            is_few = is_level or len(np.unique(at)) <= BINS
            edges = np.unique(at) if is_few else np.quantile(at, np.arange(1, count) / count)
            bins = np.unique(np.searchsorted(edges, at), return_inverse=True)[1]
            x, y = (np.bincount(bins, weights * each) / np.bincount(bins, weights) for each in (at, values))
            canvas.averages(x, y, series)


def plot_regression(
    predictors: Predictors,
    fit: Fit,
    measure: Measure,
    seen: Seen,
    x: str | None,
    by: str | None,
    level: float,
    is_averaged: bool,
) -> "Figure":
    """What is not shown is averaged over the fitted rows, or else is typical, in a group with no effects.

    Where the measure has categories, what was seen is their positions.
    """
    table, inputs = predictors.table, predictors.inputs
    for column in {x, by} - {None, *inputs}:
        raise LacewingError(
            f"{column} is not a covariate of the model", mend=f"It has {listing(inputs, 12) or 'none'}."
        )
    if by is not None and (by == x or not predictors.has_levels(by)):
        raise LacewingError(f"by must be a factor other than x, unlike {by}")
    if by is not None and measure.axis:
        raise LacewingError("the curves are those of the categories, so there is no room for by")
    x = x or min((column for column in predictors.covariates if column != by), key=predictors.has_levels, default=None)
    if x is None:
        return _without_covariates(predictors, fit, measure, seen, level)
    by = by or (None if measure.axis else predictors.partner_of(x))

    canvas, is_level = Canvas(table.title(x), measure.name, level), predictors.has_levels(x)
    if is_level:
        factor = predictors.factor(x)
        grid, across, at = factor.levels, np.arange(len(factor.levels), dtype=np.float64), factor.codes - 1
        canvas.categories(factor.levels)
    else:
        at = table.numbers(x)
        across = np.linspace(np.nanmin(at), np.nanmax(at), GRID)
        grid = list(across)
        canvas.along(table, x)

    values = predictors.values_of(x, grid) if is_level else grid
    representatives = Representatives(predictors, fit, seen.weights) if is_averaged else None

    def draws_at(setting: dict[str, object], members: Mask) -> Floats:
        if representatives is None:
            rows = predictors.completed(pd.DataFrame({x: values} | setting))
            return measure.at(predictors.at(fit, rows, groups=False))
        own, shares = representatives.of(members, max(1, MOST_AVERAGED // len(values)))
        frame = table.frame.iloc[np.tile(own, len(values))].reset_index(drop=True)
        for name, value in ({x: pd.Series(values).repeat(len(own)).array} | setting).items():
            frame[name] = value
        linear, blocks = predictors.at(fit, Columns(frame)), np.arange(len(frame)).reshape(len(values), -1)
        return np.stack([measure.summed(linear, block, shares) for block in blocks], axis=1)

    everyone, curves = np.ones(len(at), bool), list[tuple[str, Floats, Seen, Mask]]()
    if measure.axis:
        draws = draws_at({}, everyone)
        for k, label in enumerate(measure.labels):
            shares = Seen(np.where(np.isnan(seen.values), np.nan, seen.values == k + 1), seen.weights, True)
            curves.append((label, draws[:, :, k], shares, everyone))
    elif by:
        groups = predictors.factor(by)
        for k, (label, value) in enumerate(zip(groups.levels, predictors.values_of(by, groups.levels), strict=True)):
            members = groups.codes == k + 1
            curves.append((f"{by}={label}", draws_at({by: value}, members), seen, members))
    else:
        curves.append(("", draws_at({}, everyone), seen, everyone))
    for series, (label, draws, own, rows) in enumerate(curves):
        shift = 0.7 * ((series + 0.5) / len(curves) - 0.5) if is_level else 0
        (canvas.intervals if is_level else canvas.band)(across + shift, draws, series, label)
        own.draw(canvas, at + shift, rows, series if label else None, is_level)
    return canvas.finish()


def _without_covariates(predictors: Predictors, fit: Fit, measure: Measure, seen: Seen, level: float) -> "Figure":
    """The mean of each group of the first grouping, in rising order, or else the one mean over all rows."""
    common, count = measure.at(predictors.at(fit, predictors.completed(None), groups=False)), len(seen.values)
    grouping, everyone = next(iter(predictors.groupings), None), np.ones(count, bool)
    if measure.axis:
        canvas = Canvas("category", measure.name, level)
        canvas.intervals(np.arange(len(measure.labels)), common[:, 0])
        totals = np.bincount(np.nan_to_num(seen.values).astype(int), seen.weights)[1:]
        canvas.averages(np.arange(len(totals)), totals / totals.sum())
        canvas.categories(list(measure.labels))
    elif grouping is None or grouping.role or grouping.node not in fit:
        canvas = Canvas("row", measure.name, level)
        canvas.band([1, count], common[:, [0, 0]])
        seen.draw(canvas, np.arange(1.0, count + 1), everyone, None, False)
    else:
        groups = grouping.groups
        firsts = predictors.table.frame.iloc[np.unique(groups.codes, return_index=True)[1]]
        rows = predictors.completed(firsts[list(dict.fromkeys(predictors.design.group_columns(grouping)))])
        draws = measure.at(predictors.at(fit, rows))
        order = np.argsort(np.median(draws, axis=0))
        canvas = Canvas(f"{grouping.name}, in rising order", measure.name, level)
        canvas.intervals(np.arange(len(order)), draws[:, order])
        seen.draw(canvas, np.argsort(order)[groups.codes.astype(int) - 1] * 1.0, everyone, None, True)
        canvas.categories([groups.levels[group] for group in order])
    return canvas.finish()
