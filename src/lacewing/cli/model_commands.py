"""`lacewing model …`: a command for each ready-made model. Nothing heavy is imported until one runs."""

import inspect
import json
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import click

from lacewing.cli import reporting
from lacewing.cli.declaring import Argument, Commands, Option
from lacewing.common.errors import LacewingError

if TYPE_CHECKING:
    from lacewing.models.ready import ReadyModel

app = Commands("model", help="Fit a ready-made model to a table.")

Formula = Annotated[str, Argument(metavar="FORMULA")]
Response = Annotated[str, Argument(metavar="COLUMN", help="The response.")]
Time = Annotated[str | None, Option(metavar="COLUMN", help="Numbers or dates. Default: the order of the rows.")]
Exposure = Annotated[str | None, Option(metavar="COLUMN", help="The time or population behind each count.")]


def _run(
    build: Callable[..., "ReadyModel"],
    *,
    data: Annotated[Path, Option(metavar="FILE", help="A table: CSV, TSV, xlsx or an R data frame.")],
    prior: Annotated[
        list[str] | None, Option(metavar="NAME=PRIOR", help='As in "sigma=exponential(1)". Repeat for more.')
    ] = None,
    show: Annotated[bool, Option("--show", help="Print the program, and do not sample.")] = False,
    save_data: Annotated[Path | None, Option(metavar="FILE.json", help="Save the program's data.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE.png", help="Draw the answer over the data.")] = None,
    output: Annotated[Path | None, Option(metavar="FILE.nc", help="Save the fit.")] = None,
    force: Annotated[bool, Option("--force", help="Replace files that exist.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print strict JSON.")] = False,
    monitor: Annotated[str | None, Option(metavar="A,B[1:5]", help="What to record.")] = None,
    chains: int | None = None,
    cores: int | None = None,
    seed: int | None = None,
    warmup: int | None = None,
    draws: int | None = None,
    min_ess: int | None = None,
    thin: int | None = None,
    target_accept: float | None = None,
    max_depth: int | None = None,
    max_time: reporting.MaxTime = None,
    progress: reporting.ShowProgress = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Of a Dask cluster, for the chains.")] = None,
) -> None:
    from lacewing.results.files import verify_destination, verify_output

    with reporting.keeping_draws(output, as_json):
        if output:
            verify_output(output, force, [str(data)])
        for path in filter(None, [save_data, plot]):
            verify_destination(path, force, [str(data)])
        written = [os.path.realpath(path.expanduser()) for path in filter(None, [output, save_data, plot])]
        if len(set(written)) < len(written):
            raise LacewingError("--output, --save-data and --plot must name different files")
        if plot and plot.suffix.lower() not in (".png", ".pdf", ".svg"):
            raise LacewingError(f"cannot draw to {plot}", mend="Name a .png, .pdf or .svg file.")
        model = build(data=data, priors=_read_priors(prior or []))
        if save_data:
            _save_data(model, save_data, force)
        if show:
            print(model.source, end="")
            return
        print(f"Priors\n{model.priors!r}\n", file=sys.stderr)
        fit = model.sample(
            monitor=monitor, chains=chains, cores=cores, seed=seed, warmup=warmup, draws=draws, min_ess=min_ess,
            thin=thin, target_accept=target_accept, max_depth=max_depth, output=output, force=force,
            scheduler=scheduler, max_time=max_time, progress=progress,
        )  # fmt: skip
        try:
            reporting.show(fit, as_json)
        finally:  # a fit that has not converged is drawn too
            if plot:
                _save_figure(model.plot(fit), plot, force)


def _read_priors(options: list[str]) -> dict[str, str]:
    matches = [re.fullmatch(r"\s*(.+?)\s*[=~]\s*([^=~]+?)\s*", option) for option in options]
    if None in matches:
        raise click.BadParameter('write NAME=PRIOR, as in "sigma=exponential(1)"', param_hint="--prior")
    return {match[1]: match[2] for match in matches if match}


def _save_data(model: "ReadyModel", path: Path, force: bool) -> None:
    from lacewing.results.files import atomically

    loose = json.dumps({name: values.tolist() for name, values in model.data.items()})
    strict = json.loads(loose, parse_constant=lambda word: None if word == "NaN" else word)
    with atomically(path, force) as scratch:
        scratch.write_text(json.dumps(strict) + "\n", encoding="utf-8")


def _save_figure(figure: Any, path: Path, force: bool) -> None:
    from lacewing.results.files import atomically

    with atomically(path, force) as scratch:
        figure.savefig(scratch, format=path.suffix[1:].lower(), dpi=150)


def _command(arguments: Callable[..., dict[str, Any] | None]) -> None:
    """Make a command for the model of this name, from its own options and those of `_run`.

    `arguments` returns whichever of its options the model takes in another form.
    """
    own = inspect.signature(arguments).parameters
    _, *shared = inspect.signature(_run).parameters.values()

    def command(**options: Any) -> None:
        given = {name: options.pop(name) for name in own}
        given |= arguments(**given) or {}

        def build(**rest: Any) -> "ReadyModel":
            from lacewing import models

            return getattr(models, arguments.__name__)(**given, **rest)

        _run(build, **options)

    command.__signature__ = inspect.Signature([*own.values(), *shared])  # type: ignore[attr-defined]
    command.__name__, command.__doc__ = arguments.__name__, arguments.__doc__
    app.add(command)


def _number_or_text(text: str | None) -> float | str | None:
    try:
        return float(text or "")
    except ValueError:
        return text


@_command
def regression(
    formula: Formula,
    family: Annotated[
        str,
        Option(
            help="gaussian, student_t, gamma, lognormal, beta, bernoulli, binomial, ordinal, categorical, poisson, "
            "negative_binomial, zero_inflated_poisson, zero_inflated_negative_binomial, hurdle_poisson, "
            "hurdle_negative_binomial, hurdle_lognormal"
        ),
    ] = "gaussian",
    link: Annotated[str | None, Option(help="identity, log, logit, probit, cloglog. Default: by family.")] = None,
    trials: Annotated[str | None, Option(metavar="COLUMN|N", help="For the binomial family.")] = None,
    weights: Annotated[str | None, Option(metavar="COLUMN", help="How often each row was seen.")] = None,
    se: Annotated[str | None, Option(metavar="COLUMN", help="Known standard errors, in place of sigma.")] = None,
    sigma: Annotated[str | None, Option(metavar="TERMS", help="A formula for the log of sigma.")] = None,
    omega: Annotated[str | None, Option(metavar="TERMS", help="A formula for the logit of omega.")] = None,
    ridge: Annotated[str | None, Option(metavar="PENALTY|learn", help="Shrink the coefficients.")] = None,
    horseshoe: Annotated[bool, Option("--horseshoe", help="Expect most coefficients to be near 0.")] = False,
    selection: Annotated[
        str | None, Option(metavar="TERMS", help="Model which responses are missing; 1 for no covariates.")
    ] = None,
) -> dict[str, Any]:
    """A generalised linear, additive or mixed model, as in "y ~ s(x) + (1|plot)"."""
    return {"trials": _number_or_text(trials), "ridge": _number_or_text(ridge), "selection": selection or False}


@_command
def survival(
    formula: Formula, family: Annotated[str, Option(help="exponential, weibull, lognormal, cox")] = "weibull"
) -> None:
    """Censored lifetimes, as in "Surv(days, died) ~ treatment"."""


@_command
def changepoint(
    response: Response,
    time: Time = None,
    changes: Annotated[int, Option(help="How many abrupt changes.")] = 1,
    smooth: Annotated[bool, Option("--smooth", help="One change, along a logistic curve.")] = False,
    family: Annotated[
        str | None, Option(help="poisson, negative_binomial, gaussian, student_t. Default: by the values.")
    ] = None,
    exposure: Exposure = None,
) -> None:
    """When the level of a series changed."""


@_command
def intensity(
    response: Response,
    time: Time = None,
    trend: Annotated[str, Option(help="gp, linear")] = "gp",
    family: Annotated[str, Option(help="poisson, negative_binomial")] = "poisson",
    exposure: Exposure = None,
    basis: Annotated[int, Option(help="Waves in the Gaussian process.")] = 50,
) -> None:
    """The rate of counts through time."""


@_command
def multivariate(
    response: Annotated[list[str], Argument(metavar="COLUMN...", help="Several, or one with --time, --subject.")],
    time: Annotated[str | None, Option(metavar="COLUMN", help="Of a long table.")] = None,
    subject: Annotated[str | None, Option(metavar="COLUMN", help="Of a long table.")] = None,
    times: Annotated[str | None, Option(metavar="1,2,3", help="Of a wide table's columns.")] = None,
    mean: Annotated[str | None, Option(help='linear, free, or a curve such as "a * exp(b * time)".')] = None,
    family: Annotated[str, Option(help="gaussian, student_t")] = "gaussian",
    covariance: Annotated[str, Option(help="lkj, inverse_wishart")] = "lkj",
) -> dict[str, Any]:
    """Repeated or multiple responses with a free covariance."""
    return {"response": response if len(response) > 1 else response[0], "times": times.split(",") if times else None}


@_command
def autoregression(
    response: Response,
    time: Time = None,
    order: Annotated[int, Option(help="How many lags.")] = 1,
    forecast: Annotated[int, Option(metavar="STEPS")] = 0,
    family: Annotated[str, Option(help="gaussian, student_t")] = "gaussian",
) -> None:
    """An autoregressive series, with its gaps and future."""
