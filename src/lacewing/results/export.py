"""Draws as a data frame, and as CSV for spreadsheets and for Stan's tools."""

import os
import re
from collections.abc import Hashable
from pathlib import Path

import numpy as np
import pandas as pd

from lacewing.inference.convergence import flags
from lacewing.results import stan_csv
from lacewing.results.files import atomically, verify_destination
from lacewing.results.layout import is_whole
from lacewing.results.record import RunRecord
from lacewing.results.table import Table, indices

# Where a spreadsheet may start a cell: some locales split at semicolons, whatever the quotes.
FORMULA_START = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])")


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
    """A file for each chain in CmdStan's layout: output.csv gives output_1.csv, output_1_config.json and so on.

    A fit has no metric on Stan's scale, and times only its whole run, so the rest of those lines is NaN.
    """
    draws, stem = table.draws, Path(path)
    chains, length, _ = draws.values.shape
    paths = [stem.with_name(f"{stem.stem}_{chain + 1}{stem.suffix or '.csv'}") for chain in range(chains)]
    for target in [*paths, *(stan_csv.beside(target, "config") for target in paths)]:
        verify_destination(target, force, run.files)

    headings, columns = _stan_columns(table)
    sampler = stan_csv.sampler_columns(draws.stats, (chains, length))
    for chain, target in enumerate(paths):
        config = _stan_config(run, chain, length, target.name)
        with stan_csv.writing(target, config, stan_csv.EXACT_FIGURES, force) as writer:
            writer.header([*stan_csv.SAMPLER_COLUMNS, *headings])
            writer.adaptation(np.median(sampler[chain, :, 2]) if length else np.nan, np.array([np.nan]))
            for first, rest in zip(sampler[chain], draws.values[chain], strict=True):
                writer.rows(np.append(first, np.append(rest, np.nan)[columns])[None])
            doubts = [stan_csv.DOUBT + doubt for doubt in run.doubts]
            writer.comments([*stan_csv.timing_lines(np.nan, np.nan, run.seconds), *doubts])
        stan_csv.write_json(stan_csv.beside(target, "config"), config, force)
    return paths


def _inert(label: Hashable) -> Hashable:
    return FORMULA_START.sub(r"\1'", label) if isinstance(label, str) else label


def _stan_columns(table: Table) -> tuple[list[str], np.ndarray]:
    """Headings and their columns. Readers take arrays to be whole, so what was not recorded gets the column -1."""
    grids: dict[str, np.ndarray] = {}
    for name, pick in table.variables.items():
        if not len(pick.columns):
            continue
        index = indices(pick.quantity)
        grid = np.full([axis.max() + 1 for axis in index], -1)
        grid[tuple(index)] = pick.columns if index else pick.columns[0]
        identifier = re.sub(r"\W", "_", name)  # a dot would be read as the start of an index
        while identifier != name and (identifier in table.variables or identifier in grids):
            identifier += "_"
        grids[identifier] = grid
    headings, elements = stan_csv.columns_of({name: grid.shape for name, grid in grids.items()})
    return headings, np.concatenate([np.zeros(0, np.int64), *map(np.ravel, grids.values())])[elements]


def _stan_config(run: RunRecord, chain: int, length: int, file: str) -> stan_csv.Config:
    thin = int(run.options.get("thin") or 1)
    engine = {"value": "nuts", "nuts": {"max_depth": int(run.options.get("max_depth") or 10)}}
    sample = {
        "num_samples": length * thin,
        "num_warmup": int(run.options.get("warmup") or 0),
        "save_warmup": False,
        "thin": thin,
        "algorithm": {"value": "hmc", "hmc": {"engine": engine, "metric": {"value": "diag_e"}}},
        "num_chains": 1,
    }
    settings = {"method": {"value": "sample", "sample": sample}, "id": chain + 1, "random": {"seed": int(run.seed)}}
    name = re.sub(r"\W", "_", Path(run.model_name).stem) + "_model"
    return stan_csv.whole_config(name, settings | {"output": {"file": file}})
