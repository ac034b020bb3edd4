"""Single terms of a formula: the curves of its smooths, and the effects of its groups."""

from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from lacewing.analysis.points import spaced
from lacewing.api.model import Fit
from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.models.figures import MOST_CURVES, Canvas
from lacewing.models.new_rows import draws_of
from lacewing.models.predictor import Predictor, Predictors
from lacewing.models.script import in_role
from lacewing.models.smooths import Smooth
from lacewing.results.summary import verify_interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

GRID, MOST_PANELS, MOST_NAMED, MOST_AVERAGED = 100, 12, 40, 500


def plot_smooths(predictors: Predictors, fit: Fit, scale: str, level: float) -> "Figure":
    """`scale` names that of the first predictor. The levels of a `by` share a panel, if there are few."""
    panels: dict[tuple[object, ...], list[tuple[Predictor, Smooth]]] = {}
    for own in predictors.each:
        for smooth in own.smooths:
            by = [(part.covariate.label, max(0, part.level - 1) // MOST_CURVES) for part in smooth.by.parts]
            panels.setdefault((own.role, smooth.x.label, *by), []).append((own, smooth))
    if not panels:
        raise LacewingError("the formula has no smooth", mend="Write one as s(x).")
    table, shown = predictors.table, list(panels.values())[:MOST_PANELS]
    for axes, members in zip(grid := _grid(len(shown), 3.6), shown, strict=True):
        own, first = members[0]
        slope = [f"slope of {part.name}, on " for part in first.by.parts if not part.level]
        name = {"": scale, "sigma": "log sigma", "omega": "logit omega"}.get(own.role, f"log odds of {own.role}")
        canvas = Canvas(table.title(first.name), f"{slope[0] if slope else 'effect on '}{name}", level, axes)
        if first.name in table:
            canvas.along(table, first.name)
        for series, (_, smooth) in enumerate(members):
            x = smooth.x.values(len(table))[smooth.by.values(len(table)) != 0]
            across = np.linspace(x.min(), x.max(), GRID)
            curve = _curve(own, smooth, fit, np.append(across, x[spaced(len(x), min(len(x), MOST_AVERAGED))]))
            centre = 0 if slope else curve[:, GRID:].mean(axis=1, keepdims=True)
            canvas.band(
                across + smooth.origin,
                curve[:, :GRID] - centre,
                series,
                smooth.by.label if smooth.by.parts and not slope else "",
            )
            canvas.rug(np.unique(x) + smooth.origin, series)
        axes.axhline(0, color="grey", linewidth=0.7)
        canvas.finish()
    return grid[0].figure.figure


def _curve(own: Predictor, smooth: Smooth, fit: Fit, x: Floats) -> Floats:
    """Draws of the bends and the line, where `by` is 1. With s(x) beside it, a level's line includes the common one."""
    curve, (across,) = draws_of(fit, smooth.node) @ smooth.basis.at(x).T, smooth.x.parts
    by, is_slope = set(smooth.by.parts), any(not part.level for part in smooth.by.parts)
    for column, draws in zip(own.formula.columns, own.coefficients(fit).T, strict=True):
        parts = set(column.parts)
        if parts == {across, *by} or (parts == {across} and not is_slope):
            curve += np.outer(draws, x)
        elif is_slope and parts == by:
            curve += draws[:, None]
    return curve


def plot_groups(predictors: Predictors, fit: Fit, scale: str, level: float) -> "Figure":
    from lacewing.results.panels import MAIN, literal

    verify_interval(level, "eti")
    panels = [(grouping, k) for grouping in predictors.groupings for k in range(len(grouping.columns))][:MOST_PANELS]
    if not panels:
        raise LacewingError("the formula has no groups", mend="Write them as (1|site).")
    named = max(len(g.groups.levels) if len(g.groups.levels) <= MOST_NAMED else 0 for g, _ in panels)
    for axes, (grouping, k) in zip(grid := _grid(len(panels), max(3, 1 + 0.17 * named)), panels, strict=True):
        levels, column = grouping.groups.levels, grouping.columns[k]
        draws = draws_of(fit, grouping.node).reshape(-1, len(levels), len(grouping.columns))[:, :, k]
        low, median, high = np.quantile(draws, [(1 - level) / 2, 0.5, (1 + level) / 2], axis=0)
        order, rows, is_named = np.argsort(median), np.arange(len(levels)), len(levels) <= MOST_NAMED
        axes.hlines(
            rows, low[order], high[order], color=MAIN, linewidth=1.2 if is_named else 0.5, alpha=1 if is_named else 0.5
        )
        axes.plot(median[order], rows, "o", color=MAIN, markersize=4 if is_named else 1.5)
        axes.axvline(0, color="grey", linewidth=0.7)
        axes.set_yticks(
            rows if is_named else [], [literal(levels[g]) for g in order] if is_named else [], fontsize="small"
        )
        what = f"slope of {column.label}" if column.parts else "effect" if grouping.role else f"effect on {scale}"
        axes.set_xlabel(f"{literal(in_role(grouping.role, what))}\nmedian and {100 * level:g}% interval")
        axes.set_ylabel(literal(grouping.name if is_named else f"{grouping.name}: {len(levels):,} groups"))
    return grid[0].figure.figure


def _grid(count: int, height: float) -> "list[Axes]":
    from lacewing.results.plots import pyplot_figure

    columns = min(count, 2)
    rows = ceil(count / columns)
    figure = pyplot_figure(figsize=(7.2 if columns == 1 else 9, height * rows), layout="constrained")
    panels = [figure.add_subplot(rows, columns, k + 1) for k in range(count)]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return panels
