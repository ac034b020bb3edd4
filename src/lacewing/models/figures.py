"""Drawing an answer over the data. Matplotlib is imported on first use."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lacewing.models.cells import in_years
from lacewing.results.summary import verify_interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from lacewing.models.columns import Columns
    from lacewing.models.series import Series

SIZE = (7.2, 4.0)  # inches
MOST_CURVES = 8
MOST_TICKS, MOST_RUGGED = 30, 500
_PERIODS = ["", "", "%Y", "%Y-%m-%d", "%Y-%m-%d", "%Y-%m-%d %H:%M"]  # what ticks of years, months and so on leave out
MOST_INSIDE = 3  # entries of a legend that lies over the panel


class Canvas:
    """One panel, in which a user's names stay text."""

    def __init__(self, across: str, up: str, level: float, axes: "Axes | None" = None) -> None:
        from lacewing.results import panels

        verify_interval(level, "eti")
        self.axes = axes or new_panels([1])[0]
        self.level, self.text, self.colour = level, panels.literal, panels.chain_colour
        self.axes.set(xlabel=self.text(across), ylabel=self.text(up))
        self._legend: dict[str, Any] = {}
        self._remarks: dict[str, dict[str, Any]] = {}  # in the legend, the style of what all series share

    def band(self, x: ArrayLike, draws: ArrayLike, series: int = 0, label: str = "", centre: str = "median") -> None:
        """The median or mean of each column of draws, within its interval."""
        low, median, high = self._quantiles(draws)
        middle = median if centre == "median" else np.reshape(np.asarray(draws), (-1, len(median))).mean(axis=0)
        shade = self.axes.fill_between(x, low, high, color=self.colour(series), alpha=0.22, linewidth=0)
        (line,) = self.axes.plot(x, middle, color=self.colour(series))
        self._legend[label or f"{centre} and {100 * self.level:g}% interval"] = (shade, line)

    def intervals(self, x: ArrayLike, draws: ArrayLike, series: int = 0, label: str = "") -> None:
        low, median, high = self._quantiles(draws)
        style: dict[str, Any] = {"fmt": "o", "markersize": 4, "markerfacecolor": "white", "lw": 1.5, "zorder": 3}
        if len(median) > MOST_TICKS:  # too close together to stand in front of the data
            style = {"fmt": "_", "markersize": 4, "lw": 0.8, "zorder": 1}
        bars = self.axes.errorbar(x, median, [median - low, high - median], color=self.colour(series), **style)
        self._legend[label or f"median and {100 * self.level:g}% interval"] = bars

    def line(self, x: ArrayLike, y: ArrayLike, series: int, label: str = "") -> None:
        (line,) = self.axes.plot(x, y, ".-", color=self.colour(series))
        if label:
            self._legend[label] = line

    def points(self, x: ArrayLike, y: ArrayLike, series: int | None = None, alpha: float = 0.45) -> None:
        colour = "black" if series is None else self.colour(series)
        self.axes.plot(x, y, "o", color=colour, markersize=3.5, alpha=alpha, markeredgewidth=0)

    def averages(self, x: ArrayLike, y: ArrayLike, series: int | None = None) -> None:
        """Of the data, in bins."""
        colour = "black" if series is None else self.colour(series)
        self.axes.plot(x, y, "x", color=colour, markersize=6, markeredgewidth=1.3, zorder=4)
        self._remarks["observed"] = {"marker": "x", "linestyle": ""}

    def rug(self, x: np.ndarray, series: int) -> None:
        """Ticks along the bottom, at these sorted values."""
        x, place = x[:: 1 + len(x) // MOST_RUGGED], self.axes.get_xaxis_transform()
        self.axes.plot(x, np.zeros(len(x)), "|", color=self.colour(series), alpha=0.4, transform=place)

    def steps(self, x: ArrayLike, y: ArrayLike, series: int | None, label: str) -> None:
        self.axes.step(x, y, where="post", color="black" if series is None else self.colour(series), linewidth=0.8)
        self._remarks[label] = {"linewidth": 0.8}

    def along(self, table: "Columns", name: str) -> None:
        """Mark the horizontal axis as a column has it: in dates, for which numbers are years, or in whole numbers."""
        if (dates := table.dates(name)) is None:
            self.axes.locator_params(axis="x", integer=bool((table.numbers(name) % 1 == 0).all()))
            self.axes.ticklabel_format(axis="x", useOffset=False)
            return
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, num2date

        locator = AutoDateLocator(maxticks=9)
        ticks = locator.tick_values(
            *(end.tz_localize("UTC").to_pydatetime(warn=False) for end in (dates.min(), dates.max()))
        )
        formatter, marks = (
            ConciseDateFormatter(locator, offset_formats=_PERIODS),
            pd.DatetimeIndex(num2date(ticks)).tz_localize(None),
        )
        is_inside = (marks >= dates.min()) & (marks <= dates.max())
        self.axes.set_xticks(in_years(marks[is_inside]), formatter.format_ticks(ticks[is_inside]))
        if period := formatter.get_offset():
            self.axes.set_xlabel(self.text(f"{name} ({period})"))

    def observations(self, series: "Series") -> None:
        self.points(series.timeline.points[series.timeline.positions], series.y / series.exposure)

    def categories(self, names: list[str]) -> None:
        from lacewing.results.panels import mark_levels

        mark_levels(self.axes, names if len(names) <= MOST_TICKS else [])
        self.axes.set_xlim(-0.6, len(names) - 0.4)

    def finish(self) -> "Figure":
        from matplotlib.lines import Line2D

        self._legend |= {label: Line2D([], [], color="black", **style) for label, style in self._remarks.items()}
        if self._legend:
            labels = [self.text(label) for label in self._legend]
            place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if len(labels) > MOST_INSIDE else {}
            self.axes.legend(list(self._legend.values()), labels, frameon=False, fontsize="small", **place)
        return self.axes.figure.figure

    def _quantiles(self, draws: ArrayLike) -> np.ndarray:
        values = np.asarray(draws)
        tail = (1 - self.level) / 2
        return np.quantile(values.reshape(-1, values.shape[-1]), [tail, 0.5, 1 - tail], axis=0)


def new_panels(heights: list[float]) -> "list[Axes]":
    """Panels above each other, with one horizontal axis."""
    from lacewing.results.plots import pyplot_figure

    figure = pyplot_figure(figsize=SIZE, layout="constrained")
    column = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes in column:
        axes.spines[["top", "right"]].set_visible(False)
    return list(column)
