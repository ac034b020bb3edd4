"""A built program: it reads CmdStan's arguments, and hands them to a method."""

import sys
from contextlib import redirect_stderr
from pkgutil import resolve_name

from lacewing.cli.cmdstan.arguments import read_arguments, refusal
from lacewing.cli.cmdstan.scripts import Built
from lacewing.cli.cmdstan.task import Task
from lacewing.common.errors import LacewingError
from lacewing.results.stan_csv import config_lines

HOMES = {
    "sample": "sampling",
    **dict.fromkeys(("optimize", "laplace", "pathfinder"), "approximating"),
    **dict.fromkeys(("generate_quantities", "log_prob", "diagnose"), "evaluating"),
}


def run(words: list[str]) -> None:
    path, *rest = words
    # cmdstanr shows no output until it has seen the setting of refresh, and then a blank line.
    try:
        arguments = read_arguments(rest)
    except LacewingError:
        print("refresh = (not read)\n")
        raise
    print(*config_lines(arguments.config), "", sep="\n")
    method = arguments["method"]
    if arguments["diagnostic_file"] and method != "laplace":
        raise refusal(f"diagnostic_file for {method}", "Leave out save_diagnostics or save_latent_dynamics.")
    with redirect_stderr(sys.stdout):  # where Stan prints
        resolve_name(f"{__package__}.{HOMES[method]}:{method}")(Task(Built.read(path), arguments, path))
