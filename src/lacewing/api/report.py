"""A fit as HTML: a fragment for notebooks, and a page that needs no other file."""

import os
from base64 import b64encode
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from lacewing.inference.convergence import flags
from lacewing.results.display import Row, overview
from lacewing.results.files import atomically
from lacewing.results.results import Results

if TYPE_CHECKING:
    from matplotlib.figure import Figure


LEADING_ROWS = 25
MOST_LISTED = 20_000  # rows over all folded tables
MOST_FORESTS = 3
FOREST_ROWS = 30
DOTS_PER_INCH = 130
CSS_PIXELS_PER_INCH = 96


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    png: str  # base 64
    width: int  # CSS pixels


@dataclass(frozen=True)
class Listing:
    """One variable's folded table."""

    name: str
    size: int
    failing: int
    rows: list[Row]


@cache
def _templates() -> Environment:
    loader = PackageLoader("lacewing.api")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def fragment(fit: Results) -> str:
    return _templates().get_template("notebook.html").render(view=overview(fit))


def write_page(fit: Results, path: str | os.PathLike[str], force: bool) -> None:
    with atomically(path, force, fit.run.files) as scratch:
        view = overview(fit, LEADING_ROWS)
        page = _templates().get_template("report.html")
        html = page.render(
            view=view, run=fit.run, listings=_listings(fit) if view.omitted else [], pictures=_pictures(fit)
        )
        scratch.write_text(html, encoding="utf-8", errors="replace")


def _listings(fit: Results) -> list[Listing]:
    everything = overview(fit, MOST_LISTED)
    failing = set(fit.table.columns_of(fit.verdict.failing))
    rows = {row.column: row for row in everything.rows}
    listings = []
    for name, pick in fit.table.variables.items():
        columns = pick.columns.tolist()
        listed = [rows[column] for column in columns if column in rows]
        listings.append(Listing(name, len(columns), len(failing.intersection(columns)), listed))
    return listings


def _pictures(fit: Results) -> list[Picture]:
    from matplotlib.figure import Figure

    from lacewing.results.arrays import is_whole
    from lacewing.results.plots import PANELS, Plots

    if not fit.draws.values.size:
        return []
    plot, table = Plots(fit, Figure), fit.table  # bare figures open no window, and need no closing
    pictures = [
        _picture("Traces and densities", "Chains that mix well overlap, and show no trend.", plot.trace()),
        _picture("Ranks", "Where the chains agree, each histogram is level with its dashed line.", plot.rank()),
        _picture(
            "Autocorrelation", "The sooner it falls to the band, the more each draw tells.", plot.autocorrelation()
        ),
    ]
    if table.width > 1:
        caption = "A thin diagonal cloud is a ridge; divergences that gather in a neck show a funnel."
        pictures.append(_picture("Pairs", caption, plot.pairs()))
    discrete = table.take(np.flatnonzero(flags(fit.draws, "discrete")))
    if discrete.width and is_whole(discrete.draws.values[:, :, discrete.leading(PANELS[0])]):
        pictures.append(_picture("Discrete unknowns", "The posterior probability of each value.", plot.bars()))
    # A forest for each array, as different variables seldom share a scale.
    for name, pick in [item for item in table.variables.items() if len(item[1].columns) > 1][:MOST_FORESTS]:
        shown = [table.labels[column] for column in pick.columns[:FOREST_ROWS]]
        caption = f"The first {len(shown)} of {len(pick.columns):,} elements." if len(shown) < len(pick.columns) else ""
        pictures.append(_picture(f"Intervals of {name}", caption, plot.forest(shown)))
    return pictures


def _picture(title: str, caption: str, figure: "Figure") -> Picture:
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=DOTS_PER_INCH)
    width = round(figure.get_figwidth() * CSS_PIXELS_PER_INCH)
    return Picture(title, caption, b64encode(buffer.getvalue()).decode(), width)
