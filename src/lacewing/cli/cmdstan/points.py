"""Points in Stan's coordinates: read from files, found as starts, and turned back into values."""

import math

import numpy as np

from lacewing.analysis.approximation.climbing import LogDensity, Point
from lacewing.cli.cmdstan.task import START_ATTEMPTS, Task
from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.compiler.batches import call_rows
from lacewing.results import stan_csv


def density_of(task: Task, jacobian: bool) -> LogDensity:
    method = task.arguments["method"]
    task.stan.require_real_unknowns(method)
    if not task.stan.dimension and method != "log_prob":
        raise LacewingError(f"The model has no parameters, and {method} needs some.")
    return LogDensity(task.stan.target(jacobian), task.generator())


def first_start(task: Task, density: LogDensity, inits: dict[str, Floats], rng: np.random.Generator) -> Point:
    for position, _ in task.starts(inits, rng):
        if math.isfinite((point := density.at(position)).value):
            return point
    error = task.stan.explain(position)
    raise LacewingError(f"Initialization failed after {START_ATTEMPTS} attempts. {error.cause}", error.location)


def values_at(task: Task, density: LogDensity, positions: Floats) -> Floats:
    return call_rows(density.compiled, "record", density.workspace, positions, task.stan.unknowns.width, np.nan)[1]


def read_unknowns(task: Task, path: str) -> Floats:
    """Whole rows: those of a Stan CSV file, or the one in a data file."""
    layout = task.stan.unknowns
    headings, elements = task.columns(layout)
    if path.lower().endswith(".csv"):
        contents = stan_csv.read(path)
        places = {stan_csv.label_of(heading): k for k, heading in enumerate(contents.headings)}
        rows = np.zeros((len(contents.values), layout.width))
        for label, element in zip(map(stan_csv.label_of, headings), elements, strict=True):
            if label not in places:
                raise LacewingError(f"Mismatch between the model and {path}, which has no column for {label}.")
            rows[:, element] = contents.values[:, places[label]]
        return rows
    row = layout.join(task.read_values(path))
    for column in np.flatnonzero(np.isnan(row))[:1]:
        raise LacewingError(f"{path} has no value for {layout.label(column)}.")
    return row[None]


def read_positions(task: Task, argument: str, chosen: slice = slice(None)) -> Floats:
    if not (path := task.arguments[argument]):
        raise LacewingError(f"{task.arguments['method']} needs {argument}=FILE.")
    if not len(rows := read_unknowns(task, path)[chosen]):
        raise LacewingError(f"{path} has no rows.")
    positions = np.full((len(rows), task.stan.dimension), np.nan)
    for row, position in zip(rows, positions, strict=True):
        if fault := task.stan.place(row, position)[1]:
            raise fault
    return positions
