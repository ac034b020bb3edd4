"""A fit as HTML: a fragment for notebooks, and a page that needs no other file."""

import os
from base64 import b64encode
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from io import BytesIO
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from lacewing.common.errors import LacewingError
from lacewing.inference.convergence import flags
from lacewing.results.display import Row, overview
from lacewing.results.files import atomically
from lacewing.results.methods import how_sampled
from lacewing.results.results import Results

if TYPE_CHECKING:
    import pandas as pd
    from jinja2 import Environment
    from matplotlib.figure import Figure

Part = TypeVar("Part")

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


class Drawing(NamedTuple):
    title: str
    caption: str
    draw: Callable[[], "Figure"]


@dataclass(frozen=True)
class Findings:
    """What a ready-made model shows. Each part is made when asked for, so that one that fails loses no other."""

    answers: list[Drawing]
    checks: list[Drawing]
    coefficients: Callable[[], "pd.DataFrame"]
    effects: list[Callable[[], "pd.DataFrame"]] = field(default_factory=list)


@dataclass(frozen=True)
class Listing:
    """One variable's folded table."""

    name: str
    size: int
    failing: int
    rows: list[Row]


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("lacewing.api")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def fragment(fit: Results) -> str:
    return _templates().get_template("notebook.html").render(view=overview(fit))


def write_page(
    fit: Results,
    path: str | os.PathLike[str],
    force: bool,
    methods: Callable[[], str] | None = None,
    findings: Callable[[], Findings | None] = lambda: None,
) -> None:
    from lacewing.results.plots import bare_figures

    with atomically(path, force, fit.run.files) as scratch, bare_figures():
        left_out: list[str] = []
        found = next(iter(_made([findings] if fit.draws.values.size else [], left_out)), None)
        view = overview(fit, LEADING_ROWS)
        page = _templates().get_template("report.html")
        html = page.render(
            view=view,
            run=fit.run,
            listings=_listings(fit) if view.omitted else [],
            pictures=_pictures(fit, not found),
            findings=found and _shown(found, left_out),
            methods=_made([methods or partial(how_sampled, fit)], left_out),
            left_out=list(dict.fromkeys(left_out)),
        )
        scratch.write_text(html, encoding="utf-8", errors="replace")


def _made(parts: Iterable[Callable[[], Part]], left_out: list[str]) -> list[Part]:
    made = []
    for make in parts:
        try:
            made.append(make())
        except LacewingError as error:
            left_out.append(error.cause)
    return made


def _shown(findings: Findings, left_out: list[str]) -> dict[str, Any]:
    from lacewing.results.estimates import for_print

    def picture(drawing: Drawing) -> Picture:
        return _picture(drawing.title, drawing.caption, drawing.draw())

    effects = _made(findings.effects, left_out)
    return {
        "answers": _made([partial(picture, each) for each in findings.answers], left_out),
        "checks": _made([partial(picture, each) for each in findings.checks], left_out),
        "measure": effects[0].attrs["measure"] if effects else "",
        "notices": effects[0].attrs["notices"] if effects else [],
        "effects": [row for table in effects for row in for_print(table)],
        "coefficients": [
            (table.attrs["ratio"], for_print(table)) for table in _made([findings.coefficients], left_out)
        ],
    }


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


def _pictures(fit: Results, with_forests: bool) -> list[Picture]:
    from lacewing.results.layout import is_whole
    from lacewing.results.plots import PAIRS, PANELS, Plots

    if not fit.draws.values.size:
        return []
    plot, table = Plots(fit), fit.table
    results = [name for name in fit.run.featured if name in fit] if fit.converged else []
    # Where nothing failed, a ready-made model's results say more than the unknowns behind them.
    main = fit.select(results or None)
    some, few = ([main.labels[k] for k in main.leading(most)] if results else None for most in (PANELS[0], PAIRS[0]))
    pictures = [
        _picture("Traces and densities", "Chains that mix well overlap, and show no trend.", plot.trace(some)),
        _picture("Ranks", "Where the chains agree, each histogram is level with its dashed line.", plot.rank(some)),
        _picture(
            "Autocorrelation", "The sooner it falls to the band, the more each draw tells.", plot.autocorrelation(some)
        ),
    ]
    if main.width > 1:
        caption = "A thin diagonal cloud is a ridge; divergences that gather in a neck show a funnel."
        pictures.append(_picture("Pairs", caption, plot.pairs(few)))
    discrete = table.take(np.flatnonzero(flags(fit.draws, "discrete")))
    if discrete.width and is_whole(discrete.draws.values[:, :, discrete.leading(PANELS[0])]):
        pictures.append(_picture("Discrete unknowns", "The posterior probability of each value.", plot.bars()))
    # A forest for each array, as different variables seldom share a scale.
    for name, pick in [item for item in table.variables.items() if len(item[1].columns) > 1][
        : MOST_FORESTS * with_forests
    ]:
        shown = [table.labels[column] for column in pick.columns[:FOREST_ROWS]]
        caption = f"The first {len(shown)} of {len(pick.columns):,} elements." if len(shown) < len(pick.columns) else ""
        pictures.append(_picture(f"Intervals of {name}", caption, plot.forest(shown)))
    return pictures


def _picture(title: str, caption: str, figure: "Figure") -> Picture:
    buffer = BytesIO()
    figure.set_dpi(DOTS_PER_INCH)
    if engine := figure.get_layout_engine():  # left to savefig, the layout would cost a second drawing
        engine.execute(figure)
        figure.set_layout_engine(None)
    figure.savefig(buffer, format="png", dpi=DOTS_PER_INCH)
    width = round(figure.get_figwidth() * CSS_PIXELS_PER_INCH)
    return Picture(title, caption, b64encode(buffer.getvalue()).decode(), width)
