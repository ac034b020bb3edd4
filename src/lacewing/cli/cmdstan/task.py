"""What every method has: the program with its data, the inits, and the files to write."""

import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np

from lacewing.cli.cmdstan.arguments import Arguments
from lacewing.cli.cmdstan.scripts import Built
from lacewing.cli.cmdstan.tools import in_one_line
from lacewing.common.arrays import Floats, Ints, blocks_of
from lacewing.common.errors import LacewingError
from lacewing.compiler.batches import call_rows
from lacewing.compiler.jit import Compiled
from lacewing.compiler.workspace import Workspace
from lacewing.data import load_data
from lacewing.languages.stan import checker, syntax
from lacewing.languages.stan.lifting.opaque import staging
from lacewing.languages.stan.lifting.program import Program
from lacewing.languages.stan.lowering.reading import read_part
from lacewing.languages.stan.parser import parse
from lacewing.languages.stan.verbatim.functions import Row, Verbatim
from lacewing.results import stan_csv
from lacewing.results.files import verify_destination

START_ATTEMPTS = 100
BLOCK_VALUES = 2**20  # derived and written at a time
INPUTS = ("data", "init", "metric_file", "mode", "fitted_params", "constrained_params", "unconstrained_params")


class Task:
    def __init__(self, built: Built, arguments: Arguments, executable: str) -> None:
        self.began, self.arguments, self.name = time.perf_counter(), arguments, built.name
        self.chains: int = arguments["num_chains"] if arguments["method"] in ("sample", "generate_quantities") else 1
        self.outputs = self.files("output", self.chains)
        if len({os.path.realpath(path) for path in self.outputs}) < self.chains:
            raise LacewingError("Each chain needs an output file of its own.")
        inputs = [executable, arguments["data"], *(arguments[name] for name in arguments.given.intersection(INPUTS))]
        for path in self.outputs:
            verify_destination(path, True, [own for text in inputs for own in (text, *text.split(",")) if own])
        data = load_data(arguments["data"] or None)
        with staging():
            self.program = Program(checker.check(parse(built.source)), data, arguments["seed"])
        self.stan = Verbatim(self.program)
        for notice in [*data.notices, *self.program.notices]:
            print(f"Notice: {notice}")

    def files(self, name: str, count: int, may_share: bool = False) -> list[str]:
        """One for each chain: from a list with commas, or else out_1.csv, out_2.csv and so on for out.csv."""
        text = self.arguments[name]
        if count > 1 and len(listed := text.split(",")) > 1:
            if len(listed) != count:
                raise LacewingError(f"{name} names {len(listed)} files for {count} chains.")
            return listed
        stem, suffix = os.path.splitext(text)
        numbered = [f"{stem}_{self.arguments['id'] + k}{suffix}" for k in range(count)]
        return [text] * count if count == 1 or (may_share and not os.path.exists(numbered[0])) else numbered

    def generator(self, chain: int = 0, purpose: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.arguments["seed"], self.arguments["id"] + chain, purpose])

    @cached_property
    def radius(self) -> float | None:
        """Of the random starts, or None where `init` names files."""
        try:
            radius = float(self.arguments["init"])
        except ValueError:
            return None
        if not 0 <= radius < math.inf:
            raise LacewingError(f'"{self.arguments["init"]}" is not a valid value for init.')
        return radius

    def inits(self, count: int) -> list[dict[str, Floats]]:
        """For each chain, and known to meet their constraints."""
        if self.radius is not None:
            return [{}] * count
        paths = self.files("init", count, may_share=True)
        found = {path: self.read_values(path) for path in paths}
        for values in filter(None, found.values()):
            next(self.starts(values, self.generator()))
        return [found[path] for path in paths]

    def read_values(self, path: str) -> dict[str, Floats]:
        """Those of the parameters that a data file has."""
        dataset, places = load_data(path), {part.name: at for part, at in self.program.located_parameters}
        names = [name for name in places if name in dataset or name in dataset.unreadable]
        return {
            name: read_part(self.stan.unknowns.parts[name], places[name], dataset, Path(path).name) for name in names
        }

    def starts(self, inits: dict[str, Floats], rng: np.random.Generator) -> Iterator[tuple[Floats, Floats]]:
        """Positions and their values, random where the inits are silent. A bound may depend on what is random."""
        row, radius, faults = self.stan.unknowns.join(inits), 2.0 if self.radius is None else self.radius, []
        for _ in range(START_ATTEMPTS):
            position = rng.uniform(-radius, radius, self.stan.dimension)
            values, fault = self.stan.place(row, position)
            if fault is None:
                yield position, np.where(np.isnan(row), values, row)
            else:
                faults.append(fault)
        if len(faults) == START_ATTEMPTS:
            raise LacewingError(f"Rejecting initial value: {faults[0].cause}", faults[0].location, faults[0].mend)

    @cached_property
    def tuple_ranks(self) -> dict[str, tuple[int, ...]]:
        """For each member of a tuple, the ranks of the arrays around it."""

        def ranks(name: str, declared: syntax.DeclaredType, outer: tuple[int, ...]) -> Iterator[tuple[str, tuple]]:
            yield name, outer
            for k, member in enumerate(declared.members, 1):
                yield from ranks(f"{name}.{k}", member, (*outer, len(declared.array_sizes)))

        declarations = [*self.stan.unknowns.declarations, *self.stan.derived.declarations]
        return dict(pair for own in declarations for pair in ranks(own.name, own.declared, ()))

    def columns(self, *layouts: Row) -> tuple[list[str], Ints]:
        shapes = {name: part.fixed_shape for layout in layouts for name, part in layout.parts.items()}
        return stan_csv.columns_of(shapes, self.tuple_ranks)

    @cached_property
    def all_columns(self) -> tuple[list[str], Ints]:
        return self.columns(self.stan.unknowns, self.stan.derived)

    @contextmanager
    def writing(self, chain: int = 0) -> Iterator[stan_csv.Writer]:
        arguments = self.arguments
        started = {"start_datetime": time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime())}
        config = stan_csv.whole_config(self.name, started | arguments.config | {"id": arguments["id"] + chain})
        with stan_csv.writing(self.outputs[chain], config, max(arguments["sig_figs"], 0) or 8, True) as writer:
            yield writer
        if arguments["save_cmdstan_config"] and not chain:
            stan_csv.write_json(stan_csv.beside(self.outputs[0], "config"), config, True)

    def write_all(self, leading: dict[str, Floats], unknowns: Floats, comments: Sequence[str] = ()) -> None:
        """The whole output of a method that has one table."""
        with self.writing() as writer:
            writer.header([*leading, *self.all_columns[0]])
            Deriver(self, 0, len(unknowns)).write(writer, np.column_stack([*leading.values()]), unknowns)
            writer.comments(comments)


class Deriver:
    """Adds the transformed parameters and generated quantities to draws. As in Stan, a rejection leaves them NaN."""

    def __init__(self, task: Task, chain: int, draws: int) -> None:
        self.task, self.width = task, task.stan.derived.width
        self.compiled: Compiled = task.stan.deriving(draws)
        self.workspace: Workspace = self.compiled.workspace(task.generator(chain, purpose=1))
        self._has_failed = False

    def write(self, writer: stan_csv.Writer, leading: Floats, unknowns: Floats, chosen: Ints | None = None) -> None:
        chosen = self.task.all_columns[1] if chosen is None else chosen
        for rows in blocks_of(len(unknowns), 1 + self.width + unknowns.shape[1], BLOCK_VALUES):
            whole = np.hstack([unknowns[rows], self._derived(unknowns[rows])])
            writer.rows(np.hstack([leading[rows], whole[:, chosen]]))

    def _derived(self, unknowns: Floats) -> Floats:
        results, derived = call_rows(self.compiled, "main", self.workspace, unknowns, self.width, np.nan)
        if np.isnan(results).any() and not self._has_failed:
            self._has_failed = True
            self.compiled.call("main", self.workspace, unknowns[np.isnan(results).argmax()], np.zeros(self.width))
            error = self.workspace.take_failure()
            cause = in_one_line(error) if isinstance(error, LacewingError) else "A draw was rejected."
            print(f"Exception: {cause} What is derived from such a draw is NaN.")
        return derived
