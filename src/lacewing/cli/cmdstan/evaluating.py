"""method=generate_quantities, log_prob and diagnose, which run the program at given points."""

import math

import numpy as np

from lacewing.cli.cmdstan.points import density_of, first_start, read_positions, read_unknowns
from lacewing.cli.cmdstan.task import Deriver, Task
from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.data import load_data
from lacewing.languages.stan.lifting.slicing import declared
from lacewing.languages.stan.verbatim.functions import Row
from lacewing.results import stan_csv


def generate_quantities(task: Task) -> None:
    generated = Row(declared(task.program.tree.generated_quantities).values())
    if not generated.width:
        raise LacewingError("The model has no generated quantities.")
    if not task.arguments["fitted_params"]:
        raise LacewingError("generate_quantities needs fitted_params=FILE.")
    headings, elements = task.columns(generated)
    elements += task.stan.unknowns.width + task.stan.derived.width - generated.width
    for chain, path in enumerate(task.files("fitted_params", task.chains)):
        unknowns = read_unknowns(task, path)
        with task.writing(chain) as writer:
            writer.header(headings)
            Deriver(task, chain, len(unknowns)).write(writer, unknowns[:, :0], unknowns, elements)


def log_prob(task: Task) -> None:
    arguments = task.arguments
    if bool(arguments["constrained_params"]) == bool(arguments["unconstrained_params"]):
        raise LacewingError("log_prob needs one of constrained_params=FILE and unconstrained_params=FILE.")
    density = density_of(task, arguments["jacobian"])
    positions = read_positions(task, "constrained_params") if arguments["constrained_params"] else _unconstrained(task)
    headings = np.zeros(task.stan.dimension, object)
    for name, own in task.stan.coordinates.items():
        for index, position in np.ndenumerate(own.positions):
            headings[position] = "g_" + stan_csv.heading(name, index, task.tuple_ranks[name])
    with task.writing() as writer:
        writer.header(["lp__", *headings])
        for point in map(density.at, positions):
            if not math.isfinite(point.value):
                raise task.stan.explain(point.position)
            writer.rows(np.append(point.value, point.gradient)[None])


def _unconstrained(task: Task) -> Floats:
    path, size = task.arguments["unconstrained_params"], task.stan.dimension
    rows = np.atleast_2d(load_data(path).get("params_r", np.zeros((0, size + 1))))
    if rows.shape[1:] != (size,):
        raise LacewingError(f"{path} must hold params_r, with {size} numbers for each point.")
    return rows.copy()


def diagnose(task: Task) -> None:
    density, step = density_of(task, jacobian=True), task.arguments["epsilon"]
    point = first_start(task, density, task.inits(1)[0], task.generator())
    lines = ["", f" Log probability={point.value:.6g}", ""]
    lines.append(f"{'param idx':>10}" + "".join(f"{name:>16}" for name in ("value", "model", "finite diff", "error")))
    errors = []
    for k, (value, slope) in enumerate(zip(point.position, point.gradient, strict=True)):
        move = step * (np.arange(len(point.position)) == k)
        difference = (density.at(point.position + move).value - density.at(point.position - move).value) / (2 * step)
        errors.append(slope - difference)
        lines.append(f"{k:10}" + "".join(f"{number:16.6g}" for number in (value, slope, difference, errors[-1])))
    with task.writing() as writer:
        writer.comments(lines)
    print(*lines, sep="\n")
    if not (np.abs(errors) <= task.arguments["error"]).all():
        raise LacewingError(f"The gradient differs from finite differences by more than {task.arguments['error']:g}.")
