"""The figures of a fit.

They are drawn with Matplotlib itself because arviz-plots 0.8, the last for Python 3.11, cannot be imported beside
Matplotlib 3.11. `Fit.to_arviz` serves ArviZ's own plots where they are installed.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import ceil
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpec, SubplotSpec
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike, NDArray

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError, suggestion
from lacewing.inference.convergence import divergent, flags
from lacewing.results import panels
from lacewing.results.layout import is_whole
from lacewing.results.panels import MAIN, literal, plottable
from lacewing.results.results import Names, Results
from lacewing.results.summary import interval_names, summarise
from lacewing.results.table import Table, indices

WIDTH = 9.0  # inches
MARGINS = (7.5, 2, 4.5, 4.5)  # in ems: left, right, bottom and top
POINTS_PER_INCH = 72
SKEWED = 5  # ratio of the largest draw to the median
# How many scalars a plot chooses by itself, and how many it shows at most when they are named.
PANELS, FOREST_ROWS, PAIRS = (6, 36), (40, 200), (4, 8)


_ARE_BARE = ContextVar("are_bare", default=False)


def pyplot_figure(**options: Any) -> Figure:
    if _ARE_BARE.get():
        return Figure(**options)
    from matplotlib import pyplot

    return pyplot.figure(**options)


@contextmanager
def bare_figures() -> Iterator[None]:
    """Figures made within this open no window, and need no closing."""
    token = _ARE_BARE.set(True)
    try:
        yield
    finally:
        _ARE_BARE.reset(token)


class Plots:
    """`fit.plot`. Each method takes quantities as `Fit.summary` does, and returns a Matplotlib figure.

    Given no names, a plot shows the worst quantities of a run that failed, and the first elements of each variable.
    """

    def __init__(self, fit: Results) -> None:
        if not fit.draws.values.size:
            raise LacewingError("The fit has no draws to plot.")
        self._fit = fit

    def trace(self, names: Names | None = None, *, warmup: bool = True) -> Figure:
        """Each chain's path and density. Divergences are ticked, and any kept warm-up is shaded."""
        table = self._choose(names, PANELS)
        kept = Table(self._fit.run.warmup, self._fit.run.labels) if warmup and self._fit.run.warmup else None
        early = {label: kept.draws.values[:, :, c] for c, label in enumerate(kept.labels)} if kept else {}
        figure, grid = _grid(table.width, [5.4, 2.2], 1.0, (1.5, 4))
        diverged = divergent(table.draws)
        for row, (label, series) in enumerate(_series(table)):
            left, right = _panel(figure, grid[row, 0]), _panel(figure, grid[row, 1])
            panels.trace(left, series, diverged, early.get(label))
            panels.distribution(right, series)
            left.set_title(literal(label), loc="left", fontsize="medium")
        left.set_xlabel("draw (warm-up shaded)" if early.keys() & set(table.labels) else "draw")
        self._legend(figure, chains=True, divergences=bool(diverged.any()))
        return figure

    def rank(self, names: Names | None = None) -> Figure:
        """Histograms of each chain's ranks, which are flat where the chains agree."""
        return self._small_multiples(self._choose(names, PANELS), panels.rank)

    def autocorrelation(self, names: Names | None = None, *, lags: int = 50) -> Figure:
        """Each chain's autocorrelation, over the band in which that of independent draws would lie."""
        table = self._choose(names, PANELS)
        figure = self._small_multiples(table, lambda axes, series: panels.autocorrelation(axes, series, lags))
        self._legend(figure, chains=True)
        return figure

    def bars(self, names: Names | None = None) -> Figure:
        """The probability of each value of discrete quantities; by default, of the discrete unknowns."""
        if names is None:
            table = self._fit.table.take(np.flatnonzero(flags(self._fit.draws, "discrete")))
            if not table.width:
                raise LacewingError("The fit has no discrete unknowns.", mend="Name a quantity with whole values.")
            table = table.take(table.leading(PANELS[0]))
        else:
            table = self._choose(names, PANELS)
        for label, series in _series(table):
            if not is_whole(series):
                raise LacewingError(f"{label} takes values that are not whole numbers, so it has no bars.")

        def pooled(axes: Axes, series: Floats) -> None:
            panels.bars(axes, series.reshape(1, -1))
            axes.set_ylabel("probability")

        return self._small_multiples(table, pooled)

    def forest(self, names: Names | None = None, *, level: float = 0.95, interval: str = "eti") -> Figure:
        """Medians, with 50% intervals thick and intervals at `level` thin."""
        table = self._choose(names, FOREST_ROWS)
        axes, rows = _single((0.75 * WIDTH, 1 + 0.22 * table.width)), np.arange(table.width)
        for share, thickness in [(level, 1.0), (0.5, 3.0)]:
            low, median, high = _interval(table, share, interval)
            axes.hlines(rows, low, high, color=MAIN, linewidth=thickness)
        axes.plot(median, rows, "o", color=MAIN, markerfacecolor="white", markersize=5)
        axes.set_yticks(rows, [literal(label) for label in table.labels])
        axes.set(ylim=(table.width - 0.4, -0.6), xlabel=f"median, with 50% and {100 * level:g}% intervals")
        axes.grid(axis="x", alpha=0.3)
        return axes.figure.figure

    def pairs(self, names: Names | None = None) -> Figure:
        """Each quantity against each other, with divergences in red. Skewed positive ones are shown as logs."""
        table = self._choose(names, PAIRS)
        if table.width < 2:
            raise LacewingError("A pairs plot needs at least two quantities.")
        side = 1.6 + 0.6 / table.width
        figure, grid = _grid(table.width, [side] * table.width, side, (1.5, 1.5))
        values, labels, diverged = table.draws.values.copy(), list(table.labels), divergent(table.draws)
        for position, (label, series) in enumerate(_series(table)):
            # The neck of a funnel is too short to see on the scale of an sd.
            if series.min() > 0 and series.max() / SKEWED > np.median(series) and not is_whole(series):
                values[:, :, position], labels[position] = np.log(series), f"log({label})"
        diagonal: list[Axes] = []
        for row, column in np.argwhere(np.tri(table.width)).tolist():
            if column == row:
                diagonal.append(axes := _panel(figure, grid[row, column]))
                panels.distribution(axes, values[:, :, row].reshape(1, -1))
            else:
                axes = _panel(figure, grid[row, column], sharex=diagonal[column])
                panels.scatter(axes, values[:, :, column], values[:, :, row], diverged)
            axes.set(xlabel=literal(labels[column]), ylabel=literal(labels[row]) if row else "")
            axes.label_outer()
        self._legend(figure, divergences=bool(diverged.any()))
        return figure

    def band(
        self,
        name: Names,
        x: str | ArrayLike | None = None,
        y: str | ArrayLike | None = None,
        *,
        level: float = 0.95,
        interval: str = "eti",
        axes: Axes | None = None,
    ) -> Figure:
        """A vector's median and intervals against `x` (by default its index), over the observations `y`.

        `x` and `y` are arrays, or names in the data.
        """
        table = self._fit.select(name)
        quantity = table.draws.quantities[0]
        varying = [axis for axis, index in enumerate(indices(quantity)) if np.ptp(index) > 0]
        if len(table.variables) != 1 or len(varying) != 1:
            raise LacewingError("A band plot needs one vector.", mend='For a row of a matrix, write "mu[1,]".')
        index, size = indices(quantity)[varying[0]], quantity.shape[varying[0]]
        levels = table.axis_levels(quantity)[varying[0]]
        along = self._along(x if x is not None else levels or np.arange(1, size + 1), index, size)
        if along.dtype.kind == "U":  # categories keep their order
            along, order = np.char.replace(along, "$", r"\$"), np.arange(len(along))
        else:
            order = np.argsort(along, kind="stable")

        axes = axes or _single((0.8 * WIDTH, 4))
        for share, opacity in [(level, 0.18), (0.5, 0.35)]:
            low, median, high = (bound[order] for bound in _interval(table, share, interval))
            label = f"{100 * share:g}% interval"
            axes.fill_between(along[order], low, high, color=MAIN, alpha=opacity, linewidth=0, label=label)
        axes.plot(along[order], median, color=MAIN, label="median")
        if y is not None:
            label = literal(y) if isinstance(y, str) else "data"
            axes.plot(along, self._along(y, index, size), "o", color="black", markersize=3, label=label)
        axes.set_xlabel(literal(x) if isinstance(x, str) else "index" if x is None and not levels else "")
        axes.set_ylabel(literal(name if isinstance(name, str) else quantity.name))
        axes.legend(frameon=False, fontsize="small")
        return axes.figure.figure

    def _along(self, given: str | ArrayLike, index: NDArray[np.int64], size: int) -> NDArray:
        """The values that go with the recorded elements of a vector."""
        data = self._fit.run.data
        if isinstance(given, str) and given not in data:
            raise LacewingError(f"The data has nothing called {given}.", mend=suggestion(given, data))
        values = np.asarray(data[given] if isinstance(given, str) else given)
        if values.shape not in [(size,), index.shape]:
            what = given if isinstance(given, str) else "An array to plot against"
            raise LacewingError(f"{what} has shape {values.shape}, but the vector has {size} elements.")
        return values[index] if len(values) == size else values

    def _choose(self, names: Names | None, limits: tuple[int, int]) -> Table:
        if names is None:
            table = self._fit.table
            return table.take(table.leading(limits[0], table.columns_of(self._fit.verdict.failing)))
        table = self._fit.select(names)
        if table.width <= limits[1]:
            return table
        warnings.warn(f"Showing {limits[1]} of {table.width:,} scalars; choose others as in r[41:50].", stacklevel=3)
        return table.take(table.leading(limits[1]))

    def _small_multiples(self, table: Table, draw: Callable[[Axes, Floats], None]) -> Figure:
        columns = 2 if table.width == 4 else min(3, table.width)
        figure, grid = _grid(ceil(table.width / columns), [2.3 if columns == 3 else 2.8] * columns, 1.6, (5.5, 5))
        for k, (label, series) in enumerate(_series(table)):
            draw(axes := _panel(figure, grid[k]), series)
            axes.set_title(literal(label), loc="left", fontsize="medium")
        return figure

    def _legend(self, figure: Figure, chains: bool = False, divergences: bool = False) -> None:
        count = len(self._fit.draws.values)
        shown = range(count if chains and 1 < count <= len(panels.CHAIN_COLOURS) else 0)
        handles = [Line2D([], [], color=panels.chain_colour(chain), label=f"chain {chain + 1}") for chain in shown]
        if divergences:
            handles.append(Line2D([], [], color=panels.ALARM, marker=".", linestyle="", label="divergence"))
        if handles:
            figure.legend(handles=handles, loc="upper right", ncols=5, frameon=False, fontsize="small")


def _grid(rows: int, widths: list[float], height: float, gaps: tuple[float, float]) -> tuple[Figure, GridSpec]:
    """Panels are in inches, and gaps in ems. They are fixed, as measuring every tick takes as long as drawing it."""
    left, right, bottom, top, beside, between = np.array([*MARGINS, *gaps]) * rcParams["font.size"] / POINTS_PER_INCH
    wide = left + sum(widths) + (len(widths) - 1) * beside + right
    high = bottom + rows * height + (rows - 1) * between + top
    figure = pyplot_figure(figsize=(wide, high), layout="none")
    spaces = beside / np.mean(widths), between / height
    figure.subplots_adjust(left / wide, bottom / high, 1 - right / wide, 1 - top / high, *spaces)
    return figure, figure.add_gridspec(rows, len(widths), width_ratios=widths)


def _panel(figure: Figure, place: SubplotSpec, **options: Any) -> Axes:
    axes = figure.add_subplot(place, **options)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize="small")
    return axes


def _single(size: tuple[float, float]) -> Axes:
    figure = pyplot_figure(figsize=size, layout="constrained")
    return _panel(figure, figure.add_gridspec()[0])


def _series(table: Table) -> Iterator[tuple[str, Floats]]:
    return zip(table.labels, table.draws.values.transpose(2, 0, 1), strict=True)


def _interval(table: Table, level: float, interval: str) -> tuple[Floats, Floats, Floats]:
    statistics = summarise(table.draws, level, interval)
    low, high = interval_names(level, interval)
    return plottable(statistics[low]), plottable(statistics["q50"]), plottable(statistics[high])
