"""The `lacewing` command. Whatever is slow to import is imported by the command that needs it."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lacewing import model_commands
from lacewing.errors import LacewingError

if TYPE_CHECKING:
    from lacewing.results import Fit

FAULT, NOT_CONVERGED = 1, 3

app = typer.Typer(
    help="Bayesian inference for BUGS, JAGS and Stan models.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(model_commands.app, name="model")

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A BUGS or Stan file.")]
FitFile = Annotated[Path, typer.Argument(metavar="FIT", help="A fit saved with --output.")]
DataFiles = Annotated[list[Path] | None, typer.Option("--data", metavar="FILE", help="A data file. Repeat to merge.")]
Language = Annotated[str | None, typer.Option(help="stan, jags or openbugs, where the file leaves it open.")]
Samplers = Annotated[
    list[str] | None,
    typer.Option("--sampler", metavar="[NAME=]METHOD", help="auto, nuts, gibbs, slice or metropolis[:STEP]."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print strict JSON.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the output file if it exists.")]


@contextmanager
def reporting_faults() -> Iterator[None]:
    try:
        yield
    except LacewingError as error:
        print(error, file=sys.stderr)
        raise typer.Exit(FAULT) from None


def read_samplers(options: list[str] | None) -> dict[str, str]:
    return {name or "*": method for name, _, method in (option.rpartition("=") for option in options or ())}


def show(fit: "Fit", as_json: bool) -> None:
    """Print the results, and end with the exit code that says whether they can be trusted."""
    print(json.dumps(fit.to_json(), allow_nan=False) if as_json else fit.to_text())
    if not fit.converged:
        if as_json:
            print("Not converged.", *fit.verdict.reasons, file=sys.stderr)
        raise typer.Exit(NOT_CONVERGED)


@app.command()
def fit(
    model: ModelFile,
    data: DataFiles = None,
    inits: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Starting values: one, or one a chain.")
    ] = None,
    monitor: Annotated[list[str] | None, typer.Option(metavar="A,B[1:5]", help="What to record.")] = None,
    chains: Annotated[int, typer.Option(min=1)] = 4,
    cores: Annotated[int | None, typer.Option(min=1, help="Default: all. The draws do not depend on it.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Default: random, and recorded.")] = None,
    warmup: Annotated[int | None, typer.Option(min=0, help="Default: until settled.")] = None,
    draws: Annotated[int | None, typer.Option(min=1, help="For each chain. Default: until converged.")] = None,
    min_ess: Annotated[int, typer.Option(min=1, help="Effective draws needed of every quantity.")] = 400,
    thin: Annotated[int, typer.Option(min=1)] = 1,
    target_accept: Annotated[float | None, typer.Option(min=0, max=1, help="As Stan's adapt_delta.")] = None,
    max_depth: Annotated[int | None, typer.Option(min=1, help="As Stan's max_treedepth.")] = None,
    sampler: Samplers = None,
    keep_warmup: Annotated[bool, typer.Option("--keep-warmup", help="Save the warm-up's draws too.")] = False,
    language: Language = None,
    output: Annotated[Path | None, typer.Option(metavar="FILE.nc", help="Save the fit.")] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Sample a model's posterior until it has converged."""
    from lacewing.api import Model

    with reporting_faults():
        result = Model(model, data, language=language).sample(
            monitor=",".join(monitor) if monitor else None, inits=inits, sampler=read_samplers(sampler), chains=chains,
            cores=cores, seed=seed, warmup=warmup, draws=draws, min_ess=min_ess, thin=thin,
            target_accept=target_accept, max_depth=max_depth, keep_warmup=keep_warmup,
        )  # fmt: skip
        if output:
            result.save(output, force=force)
        show(result, as_json)


@app.command()
def check(model: ModelFile, data: DataFiles = None, sampler: Samplers = None, language: Language = None) -> None:
    """Validate a model and its data, and print how each unknown would be sampled."""
    from lacewing.api import Model

    with reporting_faults():
        checked = Model(model, data, language=language)
        checked.check(read_samplers(sampler))
        for notice in checked.notices:
            print(f"Notice: {notice}", file=sys.stderr)
        print(checked.plan(read_samplers(sampler)))


@app.command()
def summary(saved: FitFile, as_json: AsJson = False) -> None:
    """Print the summary and verdict of a saved fit."""
    from lacewing.results import load

    with reporting_faults():
        show(load(saved), as_json)


@app.command()
def report(saved: FitFile, output: Annotated[Path, typer.Option(metavar="FILE.html")], force: Force = False) -> None:
    """Write a saved fit as one self-contained HTML page."""
    from lacewing.results import load

    with reporting_faults():
        load(saved).report(output, force=force)
