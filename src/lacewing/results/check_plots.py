"""The data against a model's replications of them."""

from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis as PlotAxis
from matplotlib.figure import Figure
from scipy.special import ndtri

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.results.curves import density as density_curve
from lacewing.results.display import counted
from lacewing.results.layout import is_whole
from lacewing.results.panels import GUIDE, MAIN, literal, mark_levels
from lacewing.results.plots import SKEWED, pyplot_figure
from lacewing.results.replications import Axis, Replications

SIZE = (7.2, 3.8)  # inches
CURVES, MOST_BARS, MOST_INTERVALS, MOST_POINTS, MOST_DRAWS = 50, 30, 120, 3_000, 1_000
ROWS_A_BIN, BINS = 30, 12


def usual_kind(found: Replications) -> str:
    seen = found.observed
    return (
        "bars" if found.levels or (_are_whole(found) and np.quantile(seen, 0.9) - seen.min() < MOST_BARS) else "density"
    )


def density(found: Replications) -> Figure:
    """Amounts are shown on a log scale where they are skewed, and any mass at zero is then stated apart."""
    seen, curves, remarks = found.observed, _some(found.replicated, CURVES), []
    is_log = _is_skewed(found)
    figure, (axes,) = _panels(1)
    for k, values in enumerate([*curves, seen]):
        values = values[np.isfinite(values)]
        values, is_seen = np.log10(values[values > 0]) if is_log else values, k == len(curves)
        if len(values) > 2 and np.ptp(values) > 0:
            low, high = np.quantile(values, [0.25, 0.75])
            near = values[
                np.abs(values - low) <= 20 * ((high - low) or np.inf)
            ]  # a far outlier would flatten the curve
            grid, heights = density_curve(near)
            style: dict[str, Any] = (
                {"color": "black", "lw": 2} if is_seen else {"color": MAIN, "lw": 0.6, "alpha": 0.35}
            )
            label = "observed" if is_seen else "replications" if k == 0 else None
            axes.plot(10**grid if is_log else grid, heights * len(near) / len(values), label=label, **style)
    if is_log:
        _on_log_scale(axes.xaxis)
        if (seen == 0).any():
            low, high = np.quantile((found.replicated == 0).mean(axis=1), [0.05, 0.95])
            remarks.append(
                f"Zeros are not shown: {(seen == 0).mean():.0%} of the data, {low:.0%} to {high:.0%} of replications."
            )
    elif np.ptp(seen):
        left, right = axes.get_xlim()
        axes.set_xlim(max(left, seen.min() - np.ptp(seen) / 2), min(right, seen.max() + np.ptp(seen) / 2))
    axes.set(xlabel=literal(found.title), ylabel="density", yticks=[], ylim=(0, None))
    return _finished(figure, found, *remarks)


def bars(found: Replications) -> Figure:
    """How often each value occurs. The last bar holds all that are too large for one of their own."""
    seen, replicated = found.observed, _some(found.replicated, MOST_DRAWS)
    if found.levels:
        values, labels = np.array(sorted(found.levels)), [found.levels[value] for value in sorted(found.levels)]
    elif _are_whole(found):
        first = min(seen.min(), np.nanquantile(replicated, 0.001, method="nearest"))
        last = max(seen.max(), np.nanquantile(replicated, 0.99, method="nearest"))
        step = max(1, int(np.ceil((np.quantile(seen, 0.9) - first + 1) / MOST_BARS)))
        values = np.arange(first, min(last + 1, first + step * MOST_BARS), step)
        labels = [f"{value:.0f}" + (f"-{value + step - 1:.0f}" if step > 1 else "") for value in values]
        labels[-1] = f"{values[-1]:.0f}+" if max(seen.max(), np.nanmax(replicated)) > values[-1] else labels[-1]
    else:
        raise LacewingError(
            f"{found.title} takes values that are not whole numbers, so it has no bars", mend='Ask for "density".'
        )
    counts = np.array(
        [np.bincount(np.searchsorted(values[1:], row, "right"), minlength=len(values)) for row in [seen, *replicated]]
    )
    low, median, high = np.quantile(counts[1:], [0.05, 0.5, 0.95], axis=0)
    figure, (axes,) = _panels(1)
    at = np.arange(len(values))
    axes.bar(at, counts[0], color=GUIDE, alpha=0.35, label="observed")
    axes.errorbar(
        at,
        median,
        [median - low, high - median],
        fmt="o",
        markersize=4,
        color=MAIN,
        label="replications: median and 90%",
    )
    every = 1 if found.levels else ceil(len(labels) * max(map(len, labels)) / 60)
    shown = [*at[: len(at) - every : every], at[-1]]
    mark_levels(axes, [labels[k] for k in shown], np.array(shown))
    axes.set(xlabel=literal(found.title), ylabel="observations")
    return _finished(figure, found)


def intervals(found: Replications, along: Axis | None) -> Figure:
    bounds = np.nanquantile(_some(found.replicated, MOST_DRAWS), [0.05, 0.25, 0.5, 0.75, 0.95], axis=0)
    order = np.argsort(np.nanmean(found.replicated, axis=0) if along is None else along.values, kind="stable")
    shown = _some(order, MOST_INTERVALS)
    figure, (axes,) = _panels(1)
    at = np.arange(1.0, len(shown) + 1) if along is None else _placed(axes, along)[shown]
    for (low, high), width, label in (((0, 4), 0.8, "90%"), ((1, 3), 2.2, "50%")):
        axes.vlines(
            at,
            bounds[low, shown],
            bounds[high, shown],
            color=MAIN,
            lw=width,
            alpha=0.6,
            label=f"{label} of replications",
        )
    axes.plot(at, found.observed[shown], "o", color="black", markersize=3, label="observed")
    if along is None:
        axes.set_xlabel("observations, in order of their predictions")
    if found.levels:
        axes.set_yticks(list(found.levels), [literal(label) for label in found.levels.values()])
    elif _is_skewed(found) and found.observed.min() > 0:
        _on_log_scale(axes.yaxis)
    axes.set_ylabel(literal(found.title))
    inside = np.mean(np.abs(found.quantiles() - 0.5) < 0.45)
    part = f" {len(shown)} of {len(order):,} are shown." if len(shown) < len(order) else ""
    return _finished(figure, found, f"{inside:.0%} of the observations lie within their 90% intervals.{part}")


def residuals(found: Replications, along: Axis | None) -> Figure:
    """Dunn and Smyth's randomised quantile residuals, which are standard normal under any family that fits."""
    values = ndtri(found.quantiles())
    figure, (left, right) = _panels(2, width_ratios=[5, 3])
    if along is None:
        with np.errstate(all="ignore"):  # of a long tail, the mean says little
            centre = np.nanmedian if not found.levels and not _are_whole(found) else np.nanmean
            along = Axis(f"predicted {found.title}", centre(found.replicated, axis=0))
    at, shown = _placed(left, along), _some(np.arange(len(values)), MOST_POINTS)
    if not along.levels and np.nanmin(at) > 0 and np.nanmax(at) > SKEWED * np.nanmedian(at):
        _on_log_scale(left.xaxis)
    is_drawn = np.zeros(len(values), bool) if found.is_drawn is None else found.is_drawn
    for rows, colour in ((shown[is_drawn[shown]], GUIDE), (shown[~is_drawn[shown]], MAIN)):
        left.plot(at[rows], values[rows], "o", color=colour, markersize=3, alpha=0.45, mew=0)
    known = np.isfinite(along.values)
    x, count = along.values[known], int(np.clip(known.sum() // ROWS_A_BIN, 1, BINS))
    edges = np.unique(x) if along.levels else np.quantile(x, np.arange(1, count) / count)
    bins = np.unique(np.searchsorted(edges, x), return_inverse=True)[1]
    sizes = np.bincount(bins)
    middles, means = [np.bincount(bins, each) / sizes for each in (x, values[known])]
    left.errorbar(middles, means, 2 / np.sqrt(sizes), fmt="_", color="black", lw=1.2, label="mean ± 2 standard errors")
    left.axhline(0, color=GUIDE, lw=0.8)
    left.set_ylabel("quantile residual")
    normal = ndtri((np.arange(len(values)) + 0.5) / len(values))
    right.axline((0, 0), slope=1, color=GUIDE, lw=0.8)
    right.plot(normal, np.sort(values), "o", color=MAIN, markersize=3, mew=0)
    right.set(xlabel="normal quantile", ylabel="residuals in order")
    return _finished(figure, found)


def loo_pit(found: Replications, log_weights: Floats, unreliable: int) -> Figure:
    quantiles, grid = np.sort(found.quantiles(log_weights)), np.linspace(0, 1, 101)
    count = len(quantiles)
    spread = np.sqrt(grid * (1 - grid) / count)
    uniform = np.cumsum(np.random.default_rng(0).multinomial(count, np.diff(grid), MOST_DRAWS), axis=1) / count
    limit = np.quantile(np.abs((uniform[:, :-1] - grid[1:-1]) / spread[1:-1]).max(axis=1), 0.95)
    figure, (axes,) = _panels(1)
    axes.fill_between(
        grid, -limit * spread, limit * spread, color=GUIDE, alpha=0.18, lw=0, label="holds 95% of such curves"
    )
    axes.plot(grid, np.searchsorted(quantiles, grid, "right") / count - grid, color=MAIN, label=literal(found.title))
    axes.axhline(0, color=GUIDE, lw=0.8)
    axes.set(xlabel="quantile of an observation, predicted from the others", ylabel="share below it, less the quantile")
    return _finished(
        figure, found, *([f"Leaving out is unreliable for {counted(unreliable, 'observation')}."] if unreliable else [])
    )


def _on_log_scale(axis: PlotAxis) -> None:
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    axis.set_major_formatter("{x:g}")


def _are_whole(found: Replications) -> bool:
    first = found.replicated[0]
    return is_whole(found.observed) and is_whole(first[np.isfinite(first)])


def _is_skewed(found: Replications) -> bool:
    seen = found.observed[found.observed > 0]
    is_amount = found.observed.min() >= 0 and not (found.replicated < 0).any() and not _are_whole(found)
    return bool(is_amount and len(seen) and seen.max() > SKEWED * np.median(seen))


def _some(values: np.ndarray, most: int) -> np.ndarray:
    """Rows that lie evenly through all."""
    return values[np.linspace(0, len(values) - 1, min(most, len(values))).astype(int)]


def _placed(axes: Axes, along: Axis) -> Floats:
    axes.set_xlabel(literal(along.name))
    if not along.levels:
        return along.values
    mark_levels(axes, along.levels if len(along.levels) <= MOST_BARS else [])
    return along.values + np.random.default_rng(1).uniform(-0.25, 0.25, len(along.values))


def _panels(count: int, **options: Any) -> tuple[Figure, list[Axes]]:
    figure = pyplot_figure(figsize=SIZE, layout="constrained")
    row = list(figure.subplots(1, count, squeeze=False, **options)[0])
    for axes in row:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, row


def _finished(figure: Figure, found: Replications, *remarks: str) -> Figure:
    figure.legend(loc="outside upper right", ncols=3, frameon=False, fontsize="small")
    if text := "\n".join(filter(None, [*remarks, found.remark])):
        figure.supxlabel(text, fontsize="small", color=GUIDE)
    return figure
