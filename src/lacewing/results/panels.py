"""Single panels, drawn on Matplotlib axes. A series has shape (chain, draw)."""

from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from lacewing.common.arrays import Floats
from lacewing.results.curves import autocorrelations, density
from lacewing.results.layout import is_whole

# Okabe and Ito's colours, which colour-blind readers can tell apart. Red is kept for divergences.
CHAIN_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#8c6d31", "#777777", "#000000")
MAIN, ALARM, GUIDE = CHAIN_COLOURS[0], "#d7191c", "#666666"
MOST_BARS = 60
MOST_TRACED = 5000  # points a chain
MOST_SCATTERED = 4000
RANK_BINS = 20
LONGEST_LABEL = 40
LARGEST_PLOTTED = 1e150  # Matplotlib and the density estimate square their input


def literal(label: str) -> str:
    """A label that fits, and that Matplotlib does not read as mathematics."""
    if len(label) > LONGEST_LABEL:
        label = f"{label[: LONGEST_LABEL - 13]}…{label[-12:]}"
    return "".join(c if c.isprintable() else " " for c in label).replace("$", r"\$")


def mark_levels(axes: Axes, labels: list[str], at: np.ndarray | None = None) -> None:
    """Long names are slanted, so that they do not run together."""
    at = np.arange(len(labels)) if at is None else at
    is_crowded = max(map(len, labels), default=0) * len(labels) > 75
    style: dict[str, Any] = {
        "rotation": 30 if len(labels) <= 12 else 90,
        "ha": "right",
        "va": "center",
        "rotation_mode": "anchor",
    }
    axes.set_xticks(at, [literal(label) for label in labels], **(style if is_crowded else {}))


def chain_colour(chain: int) -> str:
    return CHAIN_COLOURS[chain % len(CHAIN_COLOURS)]


def plottable(values: Floats) -> Floats:
    """With NaN, which Matplotlib skips, in place of what it cannot draw."""
    return np.where(np.abs(values) < LARGEST_PLOTTED, values, np.nan)


def trace(axes: Axes, series: Floats, diverged: NDArray[np.bool_], warmup: Floats | None) -> None:
    """Warm-up takes the draw numbers up to zero."""
    lead = 0 if warmup is None else warmup.shape[1]
    joined = plottable(series if warmup is None else np.concatenate([warmup, series], axis=1))
    numbers = np.arange(1 - lead, series.shape[1] + 1)
    every = ceil(len(numbers) / MOST_TRACED)
    for chain, values in enumerate(joined):
        axes.plot(numbers[::every], values[::every], color=chain_colour(chain), linewidth=0.5, alpha=0.75)
    if lead:
        axes.axvspan(-lead, 0, color=GUIDE, alpha=0.15, linewidth=0)
    if diverged.any():
        at = np.unique(np.nonzero(diverged)[1]) + 1
        axes.plot(at, np.full(len(at), 0.03), "|", color=ALARM, transform=axes.get_xaxis_transform())
    axes.margins(x=0)


def distribution(axes: Axes, series: Floats) -> None:
    """A density for each chain, or bars where there are few whole values."""
    series = plottable(series)
    finite = series[~np.isnan(series)]
    if not finite.size:
        _explain(axes, "no finite draws")
    elif is_whole(finite) and np.ptp(finite) < MOST_BARS:
        bars(axes, series)
    else:
        for chain, values in enumerate(series):
            values = values[~np.isnan(values)]
            if len(values) > 3 and np.ptp(values) > 1e-12 * np.abs(values).max():
                axes.plot(*density(values), color=chain_colour(chain), linewidth=1.2)
            elif len(values):
                axes.axvline(values[0], color=chain_colour(chain))
        axes.set_ylim(bottom=0)
        axes.locator_params(axis="x", nbins=3)  # more would run together where the numbers are long
    axes.set_yticks([])


def bars(axes: Axes, series: Floats) -> None:
    """The probability of each value, with the chains side by side."""
    chains, length = series.shape
    for chain, draws in enumerate(series):
        values, counts = np.unique(draws[~np.isnan(draws)], return_counts=True)
        at = values + 0.8 * ((chain + 0.5) / chains - 0.5)
        if len(values) and np.ptp(values) >= 2 * MOST_BARS:  # bars would be thinner than a pixel
            axes.vlines(at, 0, counts / length, color=chain_colour(chain))
        else:
            axes.bar(at, counts / length, 0.8 / chains, color=chain_colour(chain))
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))


def rank(axes: Axes, series: Floats) -> None:
    """A histogram for each chain of its ranks among all draws; flat where the chains agree."""
    if _has_no_order(axes, series):
        return
    chains, length = series.shape
    # Ties are broken at random, as otherwise a discrete quantity never looks flat.
    shuffled = np.random.default_rng(0).permutation(series.size)
    ranks = np.empty(series.size)
    ranks[shuffled[np.argsort(series.ravel()[shuffled], kind="stable")]] = np.arange(1, series.size + 1)
    edges = np.linspace(0.5, series.size + 0.5, RANK_BINS + 1)
    counts = np.array([np.histogram(row, edges)[0] for row in ranks.reshape(series.shape)])
    unit = 0.9 / counts.max()
    for chain, row in enumerate(counts):
        axes.stairs(chain + 1 + row * unit, edges, baseline=chain + 1, fill=True, color=chain_colour(chain))
        axes.axhline(chain + 1 + unit * length / RANK_BINS, color="black", linewidth=0.7, linestyle="--")
    axes.set(yticks=range(1, chains + 1), ylabel="chain", xlabel="rank")
    axes.margins(x=0)


def autocorrelation(axes: Axes, series: Floats, lags: int) -> None:
    if _has_no_order(axes, plottable(series)):
        return
    for chain, values in enumerate(series):
        if np.ptp(values) > 0:
            axes.plot(autocorrelations(values, lags), color=chain_colour(chain), linewidth=1.2)
    chance = 1.96 / np.sqrt(series.shape[1])
    axes.axhspan(-chance, chance, color=GUIDE, alpha=0.15, linewidth=0)
    axes.set(xlabel="lag", ylim=(min(-0.2, axes.get_ylim()[0]), 1.05))
    axes.margins(x=0)


def scatter(axes: Axes, x: Floats, y: Floats, diverged: NDArray[np.bool_]) -> None:
    """Ordinary draws are thinned; every divergence is shown."""
    x, y = plottable(x), plottable(y)
    every = ceil(x.size / MOST_SCATTERED)
    axes.plot(x[~diverged][::every], y[~diverged][::every], ".", color=MAIN, markersize=3, alpha=0.25, mew=0)
    axes.plot(x[diverged], y[diverged], ".", color=ALARM, markersize=5, mew=0)


def _has_no_order(axes: Axes, series: Floats) -> bool:
    if np.isnan(series).any():
        _explain(axes, "undefined in some draws")
    elif series.min() == series.max():
        _explain(axes, "constant")
    else:
        return False
    return True


def _explain(axes: Axes, why: str) -> None:
    axes.text(0.5, 0.5, why, color=GUIDE, ha="center", va="center", transform=axes.transAxes)
    axes.set(xticks=[], yticks=[])
