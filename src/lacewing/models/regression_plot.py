"""A regression's mean response over its data."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from lacewing.api.model import Fit
from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.common.wording import listing
from lacewing.models.design import Design
from lacewing.models.figures import MOST_CURVES, Canvas
from lacewing.models.predictor import common_predictor_at

if TYPE_CHECKING:
    from matplotlib.figure import Figure

GRID = 80
Mean = Callable[[xr.DataArray], xr.DataArray]


def plot_regression(
    design: Design, fit: Fit, mean: Mean, name: str, observed: Floats, x: str | None, by: str | None, level: float
) -> "Figure":
    covariates = [column for column in design.inputs if any(column in c.inputs for c in design.covariates.values())]
    for column in {x, by} - {None, *design.inputs}:
        mend = f"It has {listing(design.inputs, 12) or 'none'}."
        raise LacewingError(f"{column} is not a covariate of the model", mend=mend)
    if by is not None and (by == x or not design.is_categorical(by)):
        raise LacewingError(f"by must be a factor other than x, unlike {by}")
    x = x or min((column for column in covariates if column != by), key=design.is_categorical, default=None)
    if x is None:
        return _without_covariates(design, fit, mean, name, observed, level)
    table = design.table
    few = (c for c in covariates if c != x and design.is_categorical(c) and len(table.factor(c).levels) <= MOST_CURVES)
    by = by or next(few, None)

    canvas, is_categorical = Canvas(x, name, level), design.is_categorical(x)
    if is_categorical:
        factor = table.factor(x)
        grid, across, at = factor.levels, np.arange(len(factor.levels), dtype=np.float64), factor.codes - 1
        at = at + np.random.default_rng(0).uniform(-0.05, 0.05, len(at))
        canvas.categories(factor.levels)
    else:
        at = table.numbers(x)
        across = np.linspace(np.nanmin(at), np.nanmax(at), GRID)
        grid = list(across)
    curves = table.factor(by) if by else None
    for series, curve in enumerate(curves.levels if curves else [""]):
        rows = pd.DataFrame({x: grid} | ({by: curve} if by else {}))
        draws = mean(common_predictor_at(design, fit, rows))
        shift = 0.7 * ((series + 0.5) / len(curves.levels) - 0.5) if curves and is_categorical else 0
        (canvas.intervals if is_categorical else canvas.band)(
            across + shift, draws, series, (by and f"{by}={curve}") or ""
        )
        own = curves.codes == series + 1 if curves else slice(None)
        canvas.points(at[own] + shift, observed[own], series if curves else None)
    return canvas.finish()


def _without_covariates(design: Design, fit: Fit, mean: Mean, name: str, observed: Floats, level: float) -> "Figure":
    """The mean of each group of the first grouping, in rising order, or else the one mean over all rows."""
    common = common_predictor_at(design, fit, None)
    effects = "u" if len(design.groupings) == 1 else "u1"
    if not design.groupings or effects not in fit or design.groupings[0].columns[0].parts:
        canvas = Canvas("row", name, level)
        canvas.band([1, len(observed)], mean(common).isel(row=[0, 0]))
        canvas.points(np.arange(1, len(observed) + 1), observed)
        return canvas.finish()
    grouping, own = design.groupings[0], fit[effects]
    draws = mean(common.isel(row=0) + (own if own.ndim == 3 else own[..., 0])).values
    order = np.argsort(np.median(draws, axis=(0, 1)))
    canvas = Canvas(f"{grouping.name}, in rising order", name, level)
    canvas.intervals(np.arange(len(order)), draws[:, :, order])
    canvas.points(np.argsort(order)[grouping.groups.codes.astype(int) - 1], observed)
    canvas.categories([grouping.groups.levels[group] for group in order])
    return canvas.finish()
