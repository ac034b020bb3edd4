"""CmdStan's output files: draws as CSV between comments, with the settings and the metric as JSON beside them."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from lacewing.common.arrays import Floats, Ints
from lacewing.common.errors import LacewingError
from lacewing.common.versions import CMDSTAN_VERSION, version_of
from lacewing.results.files import atomically

SAMPLER_COLUMNS = {
    "lp__": "lp",
    "accept_stat__": "acceptance_rate",
    "stepsize__": "step_size",
    "treedepth__": "tree_depth",
    "n_leapfrog__": "n_steps",
    "divergent__": "diverging",
    "energy__": "energy",
}
EXACT_FIGURES = 17
DOUBT = "Doubt: "  # opens a comment that gives a reason against convergence which the draws do not show

Config = dict[str, Any]  # nested as in CmdStan's JSON: {"method": {"value": "sample", "sample": {...}}, "id": 1}


def sampler_columns(stats: Mapping[str, np.ndarray], shape: tuple[int, ...]) -> Floats:
    """Along a last axis. Where NUTS has nothing to move, it takes no steps, and its other statistics are NaN."""
    counts = ("tree_depth", "n_steps", "diverging")
    columns = [stats.get(name, np.full(shape, 0 if name in counts else np.nan)) for name in SAMPLER_COLUMNS.values()]
    return np.stack(columns, axis=-1, dtype=float)


def heading(name: str, index: Sequence[int], tuple_ranks: Sequence[int] = ()) -> str:
    """m.1.2, from an index that counts from 0. The member t.2 of an array of tuples, of rank 1, has t.1:2.3."""
    numbers, (text, *members) = [f".{i + 1}" for i in index], name.split(".")
    for member, rank in zip(members, tuple_ranks, strict=True):
        text, numbers = f"{text}{''.join(numbers[:rank])}:{member}", numbers[rank:]
    return text + "".join(numbers)


def label_of(text: str) -> str:
    """A heading as users write the element: m[1,2], or t[1].2[3]."""
    levels = (level.split(".") for level in text.split(":"))
    return ".".join(f"{name}[{','.join(index)}]" if index else name for name, *index in levels)


def columns_of(
    shapes: Mapping[str, tuple[int, ...]], tuple_ranks: Mapping[str, Sequence[int]] | None = None
) -> tuple[list[str], Ints]:
    """The headings of arrays that lie end to end in row-major order, and the element under each.

    The first index runs fastest. An array of tuples goes tuple by tuple.
    """
    headings, order, variables = [], [], dict[str, int]()
    for name, shape in shapes.items():
        first = variables.setdefault(name.partition(".")[0], len(variables))
        for index in np.ndindex(shape):
            headings.append(heading(name, index, (tuple_ranks or {}).get(name, ())))
            levels = [level.split(".") for level in headings[-1].split(":")]
            order.append([first, *(int(n) for k, (own, *rest) in enumerate(levels) for n in [own][:k] + rest[::-1])])
    chosen = sorted(range(len(order)), key=order.__getitem__)
    return [headings[k] for k in chosen], np.array(chosen, np.int64)


def whole_config(model_name: str, settings: Config) -> Config:
    """The version is that of CmdStan whose formats these are."""
    version = {f"stan_{part}_version": n for part, n in zip(("major", "minor", "patch"), CMDSTAN_VERSION, strict=True)}
    maker = f"lacewing {version_of('lacewing')}"
    return {**version, "model_name": model_name, **settings, "stanc_version": maker}


def config_lines(config: Config, indent: str = "") -> Iterator[str]:
    """The settings as comments and the console spell them."""
    for key, value in config.items():
        if isinstance(value, dict):
            yield f"{indent}{key} = {value['value']}" if "value" in value else f"{indent}{key}"
            yield from config_lines(value, indent + "  ")
        elif key != "value":
            key = re.sub(r"stan_(\w+)_version", r"stan_version_\1", key).removesuffix("_name")
            shown = json.dumps(value) if isinstance(value, bool) else str(value)
            yield f"{indent}{key} = {' '.join(shown.splitlines())}"


def timing_lines(warmup: float, sampling: float, total: float) -> list[str]:
    lines = [f"{seconds:.3f} seconds" for seconds in (warmup, sampling, total)]
    return [
        "",
        f" Elapsed Time: {lines[0]} (Warm-up)",
        f"{'':15}{lines[1]} (Sampling)",
        f"{'':15}{lines[2]} (Total)",
        "",
    ]


def beside(path: str | os.PathLike[str], kind: str) -> Path:
    """The file for a CSV's "config" or "metric"."""
    return Path(path).with_name(f"{Path(path).stem}_{kind}.json")


def write_json(path: str | os.PathLike[str], content: Any, force: bool) -> None:
    with atomically(path, force) as scratch:
        scratch.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


@dataclass
class Writer:
    file: TextIO
    figures: int

    def comments(self, lines: Iterable[str]) -> None:
        self.file.writelines(f"# {' '.join(line.splitlines())}\n" for line in lines)

    def header(self, headings: Sequence[str]) -> None:
        self.file.write(",".join(headings) + "\n")

    def rows(self, values: Floats, opening: str = "", separator: str = ",") -> None:
        form = opening + separator.join([f"%.{self.figures}g"] * values.shape[1]) + "\n"
        self.file.writelines(form % tuple(row) for row in values.tolist())

    def adaptation(self, step: float, inverse_metric: Floats | None) -> None:
        """The block that ends the warm-up. A unit metric is None."""
        self.comments(["Adaptation terminated", f"Step size = {step:.6g}"])
        if inverse_metric is None or not inverse_metric.size:
            return self.comments(["No free parameters for unit metric"])
        self.comments([f"{'Elements' if inverse_metric.ndim == 2 else 'Diagonal elements'} of inverse mass matrix:"])
        self.rows(np.atleast_2d(inverse_metric), "# ", ", ")


@contextmanager
def writing(path: str | os.PathLike[str], config: Config, figures: int, force: bool) -> Iterator[Writer]:
    """A file that opens with its settings, and appears only once it is complete."""
    with atomically(path, force) as scratch, scratch.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = Writer(file, figures)
        writer.comments(config_lines(config))
        yield writer


@dataclass(frozen=True)
class Contents:
    headings: list[str]
    values: Floats  # of every row, any saved warm-up included
    comments: list[str]

    def setting(self, name: str, default: str = "") -> str:
        pairs = (comment.removesuffix("(Default)").partition("=") for comment in self.comments)
        return next((value.strip() for key, _, value in pairs if key.strip() == name), default)


def read(path: str | os.PathLike[str]) -> Contents:
    """A file that lacewing, CmdStan or one of its clients wrote."""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        lines = [line for line in map(str.strip, file) if line]
    table = [line for line in lines if not line.startswith("#")]
    if not table:
        raise LacewingError(f"{path} is not a Stan CSV file: it has no header.")
    headings = [name.strip(' "') for name in table[0].split(",")]
    try:
        values = np.loadtxt(table[1:], delimiter=",", ndmin=2) if table[1:] else np.zeros((0, len(headings)))
    except ValueError as error:
        raise LacewingError(f"{path} is not a Stan CSV file: {str(error).partition(';')[0]}") from None
    if values.shape[1] != len(headings):
        raise LacewingError(f"{path} has {len(headings)} headings, but {values.shape[1]} values in a row.")
    return Contents(headings, values, [line[1:].strip() for line in lines if line.startswith("#")])
