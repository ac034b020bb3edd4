"""Draws as a data frame, and as CSV for spreadsheets and for Stan's tools."""

import csv
import json
import os
import re
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lacewing.inference.convergence import divergent, flags
from lacewing.results.arrays import is_whole
from lacewing.results.files import atomically, verify_destination
from lacewing.results.record import RunRecord
from lacewing.results.table import Table, indices

# Where a spreadsheet may start a cell: some locales split at semicolons, whatever the quotes.
FORMULA_START = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])")
STAN_STATISTICS = {
    "lp__": "lp",
    "accept_stat__": "acceptance_rate",
    "stepsize__": "step_size",
    "treedepth__": "tree_depth",
    "n_leapfrog__": "n_steps",
    "divergent__": "diverging",
    "energy__": "energy",
}


def to_frame(table: Table, stats: bool) -> pd.DataFrame:
    """A row for each draw, indexed by chain and draw from 1. Sampler statistics end in two underscores."""
    chains, length, width = table.draws.values.shape
    index = pd.MultiIndex.from_product([range(1, chains + 1), range(1, length + 1)], names=["chain", "draw"])
    values = table.draws.values.reshape(chains * length, width)
    whole = np.array([bool(d) and is_whole(values[:, c]) for c, d in enumerate(flags(table.draws, "discrete"))], bool)
    parts = [
        pd.DataFrame(values[:, chosen].astype(kind), index, np.flatnonzero(chosen))
        for chosen, kind in [(whole, np.int64), (~whole, np.float64)]
    ]
    frame = pd.concat(parts, axis=1).sort_index(axis=1).set_axis(table.labels, axis=1)
    if stats:
        extra = pd.DataFrame({f"{name}__": column.ravel() for name, column in table.draws.stats.items()}, index)
        return pd.concat([frame, extra], axis=1)
    return frame


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str], force: bool, inputs: list[str]) -> None:
    """Write a frame of numbers whose labels, on either axis, stay text in a spreadsheet."""
    frame = frame.rename(columns=_inert)
    for position, kind in enumerate(frame.index.dtypes if isinstance(frame.index, pd.MultiIndex) else [None]):
        if kind is None or kind.kind not in "iuf":
            frame = frame.rename(index=_inert, level=position)
    frame = frame.rename_axis(list(map(_inert, frame.index.names)))
    with atomically(path, force, inputs) as scratch:
        frame.to_csv(scratch, na_rep="NA", encoding="utf-8")


def write_stan_csv(table: Table, run: RunRecord, path: str | os.PathLike[str], force: bool) -> list[Path]:
    """A file for each chain in CmdStan's layout: output.csv gives output_1.csv, output_1_config.json and so on."""
    draws, stem = table.draws, Path(path)
    chains, length, _ = draws.values.shape
    paths = [stem.with_name(f"{stem.stem}_{chain + 1}{stem.suffix or '.csv'}") for chain in range(chains)]
    beside = [target.with_name(f"{target.stem}_config.json") for target in paths]
    for target in [*paths, *beside]:
        verify_destination(target, force, run.files)

    header, columns = _stan_columns(table)
    stats = draws.stats | {"diverging": divergent(draws)}
    sampler = np.stack([stats.get(name, np.zeros((chains, length))) for name in STAN_STATISTICS.values()], axis=2)
    for chain, target in enumerate(paths):
        config = _stan_config(run, chain, length, target.name)
        with atomically(target, force) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            file.writelines(f"# {line}\n" for line in _config_lines(config))
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow([*STAN_STATISTICS, *header])
            step = sampler[chain, -1, 2] if length else 0
            file.write(f"# Adaptation terminated\n# Step size = {step}\n# No free parameters for unit metric\n")
            for first, rest in zip(sampler[chain], draws.values[chain], strict=True):
                row = [*first.tolist(), *np.append(rest, np.nan)[columns].tolist()]
                writer.writerow(repr(x).removesuffix(".0") for x in row)
            # Readers find the end of the draws by this block. A run times only its whole.
            file.write("# \n#  Elapsed Time: 0 seconds (Warm-up)\n")
            file.writelines(f"#                {run.seconds:.3f} seconds ({part})\n" for part in ("Sampling", "Total"))
            file.write("# \n")
        with atomically(beside[chain], force) as scratch:
            scratch.write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")
    return paths


def _inert(label: Hashable) -> Hashable:
    return FORMULA_START.sub(r"\1'", label) if isinstance(label, str) else label


def _stan_columns(table: Table) -> tuple[list[str], np.ndarray]:
    """Headings and their columns. Readers take arrays to be whole, so what was not recorded gets the column -1."""
    header, columns = [], [np.zeros(0, np.int64)]
    for name, pick in table.variables.items():
        if not len(pick.columns):
            continue
        index = indices(pick.quantity)
        grid = np.full([axis.max() + 1 for axis in index], -1)
        grid[tuple(index)] = pick.columns if index else pick.columns[0]
        columns.append(grid.ravel("F"))  # the first index runs fastest
        identifier = re.sub(r"\W", "_", name)  # a dot would be read as the start of an index
        while identifier != name and identifier in table.variables:
            identifier += "_"
        header += [".".join([identifier, *(str(i + 1) for i in cell[::-1])]) for cell in np.ndindex(grid.shape[::-1])]
    return header, np.concatenate(columns)


def _stan_config(run: RunRecord, chain: int, length: int, file: str) -> dict[str, Any]:
    """The settings as CmdStan nests them. The version is that of the layout, and the metric is not exported."""
    thin = int(run.options.get("thin") or 1)
    engine = {"value": "nuts", "nuts": {"max_depth": int(run.options.get("max_depth") or 10)}}
    sample = {
        "num_samples": length * thin,
        "num_warmup": int(run.options.get("warmup") or 0),
        "save_warmup": 0,
        "thin": thin,
        "algorithm": {"value": "hmc", "hmc": {"engine": engine, "metric": {"value": "unit_e"}}},
        "num_chains": 1,
    }
    return {
        "stan_major_version": "2",
        "stan_minor_version": "36",
        "stan_patch_version": "0",
        "model_name": re.sub(r"\W", "_", Path(run.model_name).stem) + "_model",
        "method": {"value": "sample", "sample": sample},
        "id": chain + 1,
        "random": {"seed": int(run.seed)},
        "output": {"file": file},
    }


def _config_lines(config: dict[str, Any], indent: str = "") -> Iterator[str]:
    """The same settings, as the comments that open a CSV file spell them."""
    for key, value in config.items():
        if isinstance(value, dict):
            yield f"{indent}{key} = {value['value']}" if "value" in value else f"{indent}{key}"
            yield from _config_lines(value, indent + "  ")
        elif key != "value":
            key = re.sub(r"stan_(\w+)_version", r"stan_version_\1", key).removesuffix("_name")
            yield f"{indent}{key} = {' '.join(str(value).splitlines())}"
