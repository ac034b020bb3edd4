"""The `lacewing` command. Whatever is slow to import is imported by the command that needs it."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import click
from click.exceptions import Exit

from lacewing.cli import answer_commands, model_commands
from lacewing.cli.declaring import Argument, Commands, Option
from lacewing.cli.reporting import NOT_CONVERGED, MaxTime, ShowProgress, keeping_draws, reporting_faults, show, tell
from lacewing.common.versions import VERSION


class Lacewing(Commands):
    """Every command, and its help, runs within `reporting_faults`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with reporting_faults():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with reporting_faults():
            return super().invoke(ctx)


app = Lacewing("lacewing", help="Bayesian inference for BUGS, JAGS and Stan models.")
click.version_option(VERSION, message="lacewing %(version)s", help="Print the version.")(app)

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A BUGS or Stan file.")]
FitFile = Annotated[Path, Argument(metavar="FIT", help="A fit saved with --output.")]
DataFiles = Annotated[list[Path] | None, Option("--data", metavar="FILE", help="A data file. Repeat to merge.")]
Language = Annotated[str | None, Option(help="stan, jags, openbugs or nimble, where the file leaves it open.")]
IncludePaths = Annotated[
    list[Path] | None, Option("--include-path", metavar="FOLDER", help="For Stan's #include. Repeat for more.")
]
Samplers = Annotated[
    list[str] | None,
    Option("--sampler", metavar="[NAME=]METHOD", help="auto, nuts, gibbs, slice or metropolis[:STEP]."),
]
AsJson = Annotated[bool, Option("--json", help="Print strict JSON.")]
Force = Annotated[bool, Option("--force", help="Replace the output file if it exists.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run the chains on this Dask cluster.")]
Cores = Annotated[int | None, Option(min=1, help="Default: all. The draws do not depend on it.")]


def read_samplers(options: list[str] | None) -> dict[str, str]:
    return {name or "*": method for name, _, method in (option.rpartition("=") for option in options or ())}


@app.add
def fit(
    model: ModelFile,
    data: DataFiles = None,
    inits: Annotated[list[Path] | None, Option(metavar="FILE", help="Starting values: one, or one a chain.")] = None,
    monitor: Annotated[list[str] | None, Option(metavar="A,B[1:5]", help="What to record.")] = None,
    chains: Annotated[int, Option(min=1)] = 4,
    cores: Cores = None,
    seed: Annotated[int | None, Option(min=0, help="Default: random, and recorded.")] = None,
    warmup: Annotated[int | None, Option(min=0, help="Default: until settled.")] = None,
    draws: Annotated[int | None, Option(min=1, help="For each chain. Default: until converged.")] = None,
    min_draws: Annotated[int | None, Option(min=1, help="Take so many, even if converged before.")] = None,
    max_draws: Annotated[int | None, Option(min=1, help="Stop at so many, even if not converged.")] = None,
    min_ess: Annotated[int, Option(min=1, help="Effective draws needed of every quantity.")] = 400,
    thin: Annotated[int, Option(min=1)] = 1,
    target_accept: Annotated[float | None, Option(min=0, max=1, help="As Stan's adapt_delta.")] = None,
    max_depth: Annotated[int | None, Option(min=1, help="As Stan's max_treedepth.")] = None,
    max_time: MaxTime = None,
    progress: ShowProgress = None,
    sampler: Samplers = None,
    keep_warmup: Annotated[bool, Option("--keep-warmup", help="Save the warm-up's draws too.")] = False,
    language: Language = None,
    include_paths: IncludePaths = None,
    output: Annotated[Path | None, Option(metavar="FILE.nc", help="Save checkpoints, then the fit.")] = None,
    force: Force = False,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Sample a model's posterior until it has converged."""
    from lacewing.api.model import Model
    from lacewing.results.files import verify_output

    with keeping_draws(output, as_json):
        if output:
            verify_output(output, force, map(str, [model, *(data or ()), *(inits or ())]))
        result = Model(model, data, language=language, include_paths=include_paths).sample(
            monitor=",".join(monitor) if monitor else None, inits=inits, sampler=read_samplers(sampler), chains=chains,
            cores=cores, seed=seed, warmup=warmup, draws=draws, min_ess=min_ess, thin=thin,
            target_accept=target_accept, max_depth=max_depth, keep_warmup=keep_warmup, output=output, force=force,
            scheduler=scheduler, max_time=max_time, progress=progress, min_draws=min_draws, max_draws=max_draws,
        )  # fmt: skip
        show(result, as_json)


@app.add
def resume(
    saved: Annotated[Path, Argument(metavar="FIT", help="The --output of a run, finished or not.")],
    more: Annotated[int | None, Option(min=1, help="Add so many draws to each chain.")] = None,
    draws: Annotated[int | None, Option(min=1, help="Go on to so many in each chain.")] = None,
    min_ess: Annotated[int | None, Option(min=1, help="Go on until converged, with so many effective.")] = None,
    cores: Cores = None,
    max_time: MaxTime = None,
    progress: ShowProgress = None,
    force: Force = False,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Finish a run that was stopped, or lengthen one that has finished."""
    from lacewing.api import resuming

    with keeping_draws(saved, as_json):
        result = resuming.resume(
            saved, more, draws=draws, min_ess=min_ess, cores=cores, force=force, scheduler=scheduler, max_time=max_time,
            progress=progress,
        )  # fmt: skip
        show(result, as_json)


@app.add
def check(
    model: ModelFile,
    data: DataFiles = None,
    sampler: Samplers = None,
    language: Language = None,
    include_paths: IncludePaths = None,
    explain: Annotated[bool, Option("--explain", help="Add what was refused, and the line at fault.")] = False,
) -> None:
    """Validate a model and its data, and print how each unknown would be sampled."""
    from lacewing.api.model import Model

    checked = Model(model, data, language=language, include_paths=include_paths)
    tell(checked.notices)
    print(checked.plan(read_samplers(sampler), explain=explain), flush=True)  # the search for starts may be long
    checked.check(read_samplers(sampler))


@app.add
def summary(saved: FitFile, as_json: AsJson = False) -> None:
    """Print the summary and verdict of a saved fit."""
    from lacewing.api.storage import read
    from lacewing.results.results import Results

    loaded = Results(*read(saved))  # a Fit would import the compiler
    tell(loaded.run.notices)
    show(loaded, as_json)


class Method(StrEnum):
    mle = "mle"
    map = "map"
    marginal = "marginal"


class Criterion(StrEnum):
    loo = "loo"
    waic = "waic"
    kfold = "kfold"


@app.add
def optimize(
    model: ModelFile,
    data: DataFiles = None,
    method: Annotated[Method, Option(help="Without priors, with them, or over random effects.")] = Method.mle,
    points: Annotated[int, Option(min=1, max=100, help="Of the quadrature. 1 is Laplace's method.")] = 25,
    effects: Annotated[str | None, Option(metavar="A,B", help="To integrate out. Default: found.")] = None,
    inits: Annotated[Path | None, Option(metavar="FILE", help="Starting values.")] = None,
    profile: Annotated[str | None, Option(metavar="NAME", help="Add the log likelihood along this.")] = None,
    values: Annotated[str | None, Option(metavar="X,Y", help="Of the profile. Default: over 3 se.")] = None,
    language: Language = None,
    include_paths: IncludePaths = None,
    as_json: AsJson = False,
) -> None:
    """Estimate a model's parameters, with standard errors, by maximising."""
    if values is not None and profile is None:
        raise click.BadParameter("--values needs --profile")
    from lacewing.analysis.optimum import strict
    from lacewing.api.model import Model

    loaded = Model(model, data, language=language, include_paths=include_paths)
    optimum = loaded.optimize(method.value, points=points, effects=effects, inits=inits)
    result, text = optimum.to_json(), optimum.to_text(notices=False)
    if profile is not None:
        curve = optimum.profile(profile, None if values is None else values.split(","))
        result["profile"] = {"parameter": profile, "values": list(curve.index), curve.name: [*map(strict, curve)]}
        text += "\n\n" + curve.reset_index().to_string(index=False)
    tell(optimum.notices)
    print(json.dumps(result, allow_nan=False) if as_json else text)
    if not optimum.converged:
        if as_json:
            print("Not converged.", *optimum.reasons, file=sys.stderr)
        raise Exit(NOT_CONVERGED)


class Approximation(StrEnum):
    laplace = "laplace"
    pathfinder = "pathfinder"


@app.add
def approximate(
    model: ModelFile,
    data: DataFiles = None,
    method: Annotated[Approximation, Option(help="At the mode, or on the way to it.")] = Approximation.laplace,
    draws: Annotated[int, Option(min=1)] = 1000,
    seed: Annotated[int | None, Option(min=0, help="Default: random, and recorded.")] = None,
    monitor: Annotated[list[str] | None, Option(metavar="A,B[1:5]", help="What to record.")] = None,
    inits: Annotated[Path | None, Option(metavar="FILE", help="Starting values.")] = None,
    language: Language = None,
    include_paths: IncludePaths = None,
    output: Annotated[Path | None, Option(metavar="FILE.nc", help="Save the fit.")] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Draw quickly from an approximation of the posterior, and say how far it can be trusted."""
    from lacewing.api.model import Model
    from lacewing.results.files import verify_output

    if output:
        verify_output(output, force, map(str, filter(None, [model, *(data or ()), inits])))
    loaded = Model(model, data, language=language, include_paths=include_paths)
    result = loaded.approximate(method.value, draws, seed, monitor=",".join(monitor) if monitor else None, inits=inits)
    try:
        show(result, as_json)
    finally:  # one that cannot be trusted is saved too
        if output:
            result.save(output, force=force)


@app.add
def cmdstan(folder: Annotated[Path, Argument(metavar="FOLDER", help="New, empty, or written before.")]) -> None:
    """Write a folder that CmdStanPy, cmdstanr and brms take for an installation of CmdStan."""
    from lacewing.cli.cmdstan.folder import write_folder

    folder = folder.expanduser().absolute()
    tell(write_folder(folder))
    quoted = json.dumps(str(folder), ensure_ascii=False)
    print(f"In Python: cmdstanpy.set_cmdstan_path({quoted})\nIn R:      cmdstanr::set_cmdstan_path({quoted})")


@app.add
def compare(
    saved: Annotated[list[Path], Argument(metavar="FIT...", help="Two or more fits of the same data.")],
    criterion: Annotated[Criterion, Option()] = Criterion.loo,
    names: Annotated[str | None, Option(metavar="A,B", help="The outcomes to score. Default: all.")] = None,
    k: Annotated[int, Option("--k", min=2, help="The folds of kfold.")] = 10,
    by: Annotated[str | None, Option(metavar="COLUMN", help="For kfold: leave out whole groups.")] = None,
    as_json: AsJson = False,
) -> None:
    """Rank saved fits by how well they would predict new data."""
    if len(set(saved)) < 2:
        raise click.BadParameter("give two or more different fits")
    from lacewing.api import comparing
    from lacewing.api.model import load

    fits = {str(path): load(path) for path in saved}
    table = comparing.compare(fits, criterion.value, names, k=k, by=by)
    tell(table.attrs["notices"])
    if as_json:
        print(json.dumps({"criterion": criterion.value, "fits": table.to_dict("index")}, allow_nan=False))
    else:
        print(table.to_string(float_format="{:.1f}".format, formatters={"weight": "{:.2f}".format}))
    if not all(each.converged for each in fits.values()):
        raise Exit(NOT_CONVERGED)


@app.add
def report(saved: FitFile, output: Annotated[Path, Option(metavar="FILE.html")], force: Force = False) -> None:
    """Write a saved fit as one self-contained HTML page."""
    from lacewing.api.report import write_page
    from lacewing.api.storage import read
    from lacewing.results.results import Results

    draws, run, verdict = read(saved)
    if run.recipe is None:  # a Fit would import the planner, and add nothing
        write_page(Results(draws, run, verdict), output, force)
    else:
        from lacewing.api.model import Fit

        Fit(draws, run, verdict=verdict).report(output, force=force)


app.add(answer_commands.predict)
app.add(answer_commands.effects)
app.add_command(model_commands.app)
