"""`lacewing predict` and `lacewing effects`: answers from a saved fit. Nothing heavy is imported until one runs."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import click
from click.exceptions import Exit

from lacewing.cli.declaring import Argument, Option
from lacewing.cli.reporting import NOT_CONVERGED, tell

if TYPE_CHECKING:
    import pandas as pd

    from lacewing.api.model import Fit

FitFile = Annotated[Path, Argument(metavar="FIT", help="A fit saved with --output.")]
Categories = Annotated[bool, Option("--categories", help="The probability of each ordered category.")]
Times = Annotated[list[float] | None, Option(help="The probability of outliving this time. Repeat for more.")]
Level = Annotated[float, Option(help="The probability of the intervals.")]
Output = Annotated[Path | None, Option(metavar="FILE.csv", help="Save the table too.")]
Force = Annotated[bool, Option("--force", help="Replace the output file if it exists.")]
AsJson = Annotated[bool, Option("--json", help="Print strict JSON.")]


def predict(
    saved: FitFile,
    data: Annotated[Path | None, Option(metavar="FILE", help="New rows or data. Default: those fitted.")] = None,
    expected: Annotated[bool, Option("--expected", help="The mean response, and not new values.")] = False,
    categories: Categories = False,
    time: Times = None,
    names: Annotated[str | None, Option(metavar="A,B", help="What to predict. Default: the outcomes.")] = None,
    redraw: Annotated[str | None, Option(metavar="A,B", help="Effects to draw afresh.")] = None,
    seed: Annotated[int | None, Option(min=0, help="Default: that of the fit.")] = None,
    level: Level = 0.95,
    output: Output = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Summarise a saved fit's predictions for each row of a table."""
    import pandas as pd

    from lacewing.api.model import load

    fit = load(saved)
    if expected or categories or time:
        if names or redraw:
            raise click.BadParameter("--names and --redraw are for new values, not for means or probabilities")
        arrays = {"expected": fit.expected(data, categories=categories, time=time or None)}
    else:
        arrays = {str(name): draws for name, draws in fit.predict(data, names=names, redraw=redraw, seed=seed).items()}
    tables = [_by_element(name, draws, level) for name, draws in arrays.items()]
    _finish(fit, pd.concat(tables), output, force, as_json, data)


def _by_element(name: str, draws: Any, level: float) -> "pd.DataFrame":
    """Categories have no mean, so the share of the draws in each is added."""
    from itertools import product

    from lacewing.results.estimates import estimates

    axes = [map(str, draws[dim].values) for dim in draws.dims[2:]]
    labels = [f"{name}[{','.join(position)}]" if position else name for position in product(*axes)]
    values = draws.values.reshape(-1, len(labels))
    table = estimates(values, labels, level)
    for label, code in draws.attrs.get("categories", {}).items():
        table[f"P({label})"] = (values == code).mean(axis=0)
    return table


def effects(
    saved: FitFile,
    name: Annotated[str, Argument(metavar="NAME", help="A column of the fitted table.")],
    by: Annotated[list[str] | None, Option(metavar="COLUMN", help="Average within its groups.")] = None,
    at: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=A,B|FILE", help="Fix a column, and repeat for more; or a table to average over."),
    ] = None,
    between: Annotated[str | None, Option(metavar="A,B", help="Compare these two values.")] = None,
    categories: Categories = False,
    time: Times = None,
    level: Level = 0.95,
    output: Output = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """How the response follows a column, averaged over the rows: a slope, or each level against the reference."""
    from lacewing.api.model import load

    table = Path(at[0]) if at and len(at) == 1 and ("=" not in at[0] or Path(at[0]).is_file()) else None
    settings = [option.partition("=") for option in at or () if table is None]
    if not all(sign for _, sign, _ in settings):
        raise click.BadParameter("give COLUMN=A,B for each column, or one file", param_hint="--at")
    fit, fixed = load(saved), {column.strip(): _values(values) for column, _, values in settings}
    found = fit.effects(
        name, ",".join(by) if by else None, table or fixed, between=None if between is None else _values(between),
        categories=categories, time=time or None, level=level,
    )  # fmt: skip
    tell(found.attrs["notices"])
    _finish(fit, found, output, force, as_json, table)


def _values(text: str) -> list[str]:
    """As a row of CSV, so that a level with a comma can be quoted."""
    import csv

    return next(csv.reader([text], skipinitialspace=True), [])


def _finish(
    fit: "Fit", table: "pd.DataFrame", output: Path | None, force: bool, as_json: bool, data: Path | None
) -> None:
    from math import isfinite

    from lacewing.results.export import write_csv

    measure, names = table.attrs.get("measure"), table.index.names
    if output:
        write_csv(table, output, force, [*fit.run.files, *([str(data)] if data else [])])
    if as_json:
        keys = table.index if len(names) > 1 else [(key,) for key in table.index]
        labels = (
            ", ".join([first, *(f"{n}={v}" for n, v in zip(names[1:], rest, strict=True))]) for first, *rest in keys
        )
        rows = ({name: x if isfinite(x) else None for name, x in row.items()} for row in table.to_dict("records"))
        result = {"converged": fit.converged, "summary": dict(zip(labels, rows, strict=True))}
        print(json.dumps(result | ({"measure": measure} if measure else {}), allow_nan=False))
    else:
        print(*([f"Change in {measure}"] if measure else []), table.to_string(float_format="{:.4g}".format), sep="\n")
    if not fit.converged:
        print("Not converged.", *fit.verdict.reasons, file=sys.stderr)
        raise Exit(NOT_CONVERGED)
