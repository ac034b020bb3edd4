"""A fit in words and rounded numbers, for the terminal, the notebook and the report."""

from dataclasses import dataclass
from math import floor, isfinite, isnan, log10

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.wording import listing
from lacewing.inference.convergence import format_r_hat
from lacewing.results.record import APPROXIMATIONS
from lacewing.results.results import Results
from lacewing.results.summary import summarise
from lacewing.results.table import Table

SHOWN_ROWS = 30
FAILING, RARE = "!", "~"
LEGEND = {
    FAILING: "has not converged",
    RARE: "changes rarely, so it is judged by the Monte Carlo error of its probabilities, which is small enough",
}


@dataclass(frozen=True)
class Row:
    column: int
    label: str
    cells: list[str]
    mark: str  # a key of LEGEND, or empty

    @property
    def failing(self) -> bool:
        return self.mark == FAILING


@dataclass(frozen=True)
class Overview:
    """All that is said of a fit, ready for any medium."""

    title: str
    converged: bool
    headline: str
    reasons: list[str]
    advice: list[str]
    notes: list[str]
    headings: list[str]
    rows: list[Row]
    omitted: int  # rows

    @property
    def legend(self) -> list[str]:
        marks = {row.mark for row in self.rows}
        return [f"{mark} {meaning}" for mark, meaning in LEGEND.items() if mark in marks]


def overview(fit: Results, most_rows: int | None = SHOWN_ROWS, notices: bool = True) -> Overview:
    """Where rows must be left out, the worst stay, and only those that stay are summarised."""
    table, verdict = fit.table, fit.verdict
    failing = table.columns_of(verdict.failing)
    marks = dict.fromkeys(table.columns_of(verdict.rare), RARE) | dict.fromkeys(failing, FAILING)
    if most_rows is None or table.width <= most_rows:
        columns, statistics = list(range(table.width)), fit.statistics
    else:
        featured = [int(c) for name in fit.run.featured if name in fit for c in table.variables[name].columns]
        columns = sorted({*featured[:most_rows], *failing[: most_rows // 2]})
        columns = columns if featured else table.leading(most_rows, failing)
        statistics = summarise(table.take(columns).draws)
    numbers = np.column_stack(list(statistics.values())).tolist()
    units = {int(c): unit for name, unit in fit.run.dated.items() if name in fit for c in table.variables[name].columns}
    rows = []
    for column, row, sd in zip(columns, numbers, _common_sd(table, columns, statistics["sd"]), strict=True):
        cells = _cells(dict(zip(statistics, row, strict=True)), sd, units.get(column))
        rows.append(Row(column, table.labels[column], cells, marks.get(column, "")))
    chains, length, _ = table.draws.values.shape
    return Overview(
        title=f"{fit.run.model_name}: {counted(chains, 'chain')} of {counted(length, 'draw')}, seed {fit.run.seed}",
        converged=verdict.converged,
        headline=_headline(fit),
        reasons=[table.with_level_names(reason) for reason in verdict.reasons],
        advice=[str(finding) for finding in fit.diagnosis],
        notes=[table.with_level_names(note) for note in [*_notes(fit), *(fit.run.notices if notices else ())]],
        headings=list(statistics),
        rows=rows,
        omitted=table.width - len(rows),
    )


def as_text(view: Overview) -> str:
    """The table, and below it, where the eye rests in a terminal, the verdict."""
    grid = [["", *view.headings, ""], *([row.label, *row.cells, row.mark] for row in view.rows)]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    lines = [view.title, ""]
    for label, *cells in grid:
        padded = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True))
        lines.append("  ".join([label.ljust(widths[0]), *padded]).rstrip())
    if view.omitted:
        lines.append(f"... and {counted(view.omitted, 'more row')}")
    lines += [*view.legend, "", view.headline, *(f"- {reason}" for reason in view.reasons)]
    for paragraph in view.advice:
        lines += ["", paragraph]
    if view.notes:
        lines += ["", *(f"Note: {line}" for note in view.notes for line in [" ".join(note.split())])]
    # Labels come from data files, and must not steer the terminal.
    return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _headline(fit: Results) -> str:
    verdict, run = fit.verdict, fit.run
    if run.approximation:
        trust = f"its importance weights have a Pareto k of {run.pareto_k:.2f}, so they correct it well"
        trust = trust if verdict.converged else "do not rely on these numbers"
        return f"These draws are approximate, by {APPROXIMATIONS[run.approximation]}: {trust}."
    if not verdict.converged:
        return "Not converged: do not rely on these numbers."
    if not isfinite(verdict.worst_r_hat + verdict.least_ess):
        return "Converged."
    return (
        f"Converged: R-hat is at most {format_r_hat(verdict.worst_r_hat)}, "
        f"and the effective sample size is at least {int(verdict.least_ess):,}."
    )


def _notes(fit: Results) -> list[str]:
    verdict, run = fit.verdict, fit.run
    notes = ["The run was interrupted; these are the draws taken until then."] if run.interrupted else []
    if run.timed_out:
        notes.append("The run stopped at its max_time; these are the draws taken until then.")
    if verdict.divergences and not verdict.too_many_divergences:
        notes.append(f"{counted(verdict.divergences, 'draw')} diverged, which is within the rate allowed.")
    if verdict.wall_hits:
        notes.append(f"In {counted(verdict.wall_hits, 'draw')} the sampler hit a wall of the support and turned back.")
    if verdict.undefined:
        notes.append(f"Not judged, being NaN or infinite in some draws: {listing(verdict.undefined)}.")
    if run.acceptance:
        rates = [f"{label} {rate:.0%}" for label, rate in run.acceptance.items()]
        notes.append(f"Metropolis acceptance rates: {listing(rates, 8)}.")
    return notes


def _common_sd(table: Table, columns: list[int], sd: Floats) -> list[float]:
    """For rounding, elements of one variable share an sd where theirs are alike, so that their digits line up."""
    owners = table.owners(columns)
    common = sd.copy()
    for owner in np.unique(owners):
        if (own := (owners == owner) & (sd > 0) & np.isfinite(sd)).any():
            typical = np.median(sd[own])
            common[own & (sd > typical / 3) & (sd / 3 < typical)] = typical
    return common.tolist()


def _cells(row: dict[str, float], sd: float, date_unit: str | None) -> list[str]:
    """Estimates are rounded alike, to the third digit of `sd`. With `date_unit` they are years, shown as dates."""
    cells = []
    for name, value in row.items():
        if isnan(value):
            cells.append("-")
        elif name.startswith("r_hat"):
            cells.append(format_r_hat(value))
        elif name.startswith("ess"):
            cells.append(str(int(value)))  # rounding up would hide a failure
        elif date_unit and name in ("sd", "mcse_mean"):
            days = round(value * 365.25, 6)
            cells.append(f"{days:.0f} d" if days >= 10 else f"{days:.2g} d")
        elif date_unit and 0 < value < 10_000:
            cells.append(_date(value, date_unit))
        elif name == "mcse_mean":
            cells.append(f"{value:.0f}" if 10 <= value < 1e6 else f"{value:#.2g}")
        else:
            cells.append(_rounded(value, sd))
    return cells


def _date(years: float, unit: str) -> str:
    start, end = (np.datetime64(floor(years) - 1970 + k, "Y").astype(f"M8[{unit}]") for k in (0, 1))
    return str(start + np.round(years % 1 * (end - start).astype(int)).astype(f"m8[{unit}]"))


def _rounded(value: float, sd: float) -> str:
    if not (isfinite(value) and isfinite(sd) and sd > 1e-12 * abs(value)):
        return f"{value:.6g}"
    decimals = 2 - floor(log10(sd))
    if -4 <= decimals <= 6 and abs(value) < 1e9:
        return f"{value:z.{max(0, decimals)}f}"
    digits = decimals + floor(log10(abs(value))) + 1 if value else 1
    return f"{value:.{max(3, digits)}g}"
