"""Plots of predictive checks, of calibration and of likelihood profiles."""

from collections.abc import Collection, Mapping
from math import ceil
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from lacewing.common.arrays import Floats
from lacewing.results.layout import is_whole
from lacewing.results.panels import ALARM, GUIDE, MAIN, MOST_BARS, literal
from lacewing.results.plots import pyplot_figure

if TYPE_CHECKING:
    import pandas as pd

FALL_TO_95 = 1.9207  # half the 95% point of a chi-squared with one degree of freedom


def check_histograms(
    name: str,
    observed: Mapping[str, float],
    replicated: Mapping[str, Floats],
    p_values: Mapping[str, float],
    failing: Collection[str],
) -> Figure:
    columns = min(len(observed), 2)
    rows = ceil(len(observed) / columns)
    figure = pyplot_figure(figsize=(4.5 * columns, 2.8 * rows), layout="constrained")
    for position, (key, values) in enumerate(replicated.items(), 1):
        axes, values = figure.add_subplot(rows, columns, position), values[np.isfinite(values)]
        low, high = np.quantile(values, [0.002, 0.998], method="nearest") if len(values) else (0, 0)
        by_unit = is_whole(values) and high - low <= MOST_BARS
        bins = np.arange(low - 0.5, high + 1) if by_unit else np.histogram_bin_edges([low, high], 40)
        axes.hist(values, bins.tolist(), color=MAIN, alpha=0.6, label="simulated")
        axes.axvline(observed[key], color=ALARM if key in failing else "black", lw=2, label="observed")
        axes.set_title(literal(f"{key} of {name}") + f", p = {p_values[key]:.3f}", fontsize=10)
        axes.locator_params(axis="x", integer=bool(by_unit), min_n_ticks=1)
        axes.set_yticks([])
        axes.spines[["left", "top", "right"]].set_visible(False)
    figure.axes[0].legend(frameon=False, fontsize=9)
    return figure


def rank_histograms(ranks: "pd.DataFrame", faults: "pd.Series", values: int) -> Figure:
    from scipy.stats import binom

    bins = 20 if len(ranks) >= 400 else 10 if len(ranks) >= 100 else 5  # each divides the number of values
    low, high = binom.interval(0.99, len(ranks), 1 / bins)
    columns = min(ranks.shape[1], 3)
    rows = ceil(ranks.shape[1] / columns)
    figure = pyplot_figure(figsize=(max(3.2 * columns, 5), 2.1 * rows + 0.5), layout="constrained")
    for position, (label, own) in enumerate(ranks.items(), 1):
        axes, fault = figure.add_subplot(rows, columns, position), faults[label]
        axes.axhspan(low, high, color=GUIDE, alpha=0.25, lw=0)
        axes.hist(own, bins, range=(0, values), color=ALARM if fault else MAIN, alpha=0.7, edgecolor="white")
        axes.axhline(len(ranks) / bins, color="black", lw=0.8)
        axes.set_title(literal(f"{label}: {fault}" if fault else str(label)), fontsize=10)
        axes.set_xlim(0, values)
        axes.locator_params(axis="y", integer=True, nbins=4)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("rank of the true value; 99% of bars should end in the band", fontsize=10)
    figure.supylabel("data sets", fontsize=10)
    return figure


def profile_curve(profile: "pd.Series", estimate: float, height: float) -> Figure:
    figure = pyplot_figure(figsize=(6, 3.6), layout="constrained")
    axes, ordered = figure.add_subplot(), profile.sort_index()
    axes.plot(ordered.index, ordered.to_numpy(), color=MAIN)
    axes.plot(estimate, height, "o", color=MAIN, label=f"estimate {estimate:.4g}")
    axes.axhline(height - FALL_TO_95, color=GUIDE, ls="--", lw=1, label="95% interval")
    axes.set(xlabel=literal(str(profile.index.name)), ylabel=str(profile.name).replace("_", " "))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, fontsize=9)
    return figure
