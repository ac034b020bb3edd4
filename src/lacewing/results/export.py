"""Draws as a data frame, and as CSV for spreadsheets and for Stan's tools."""

import csv
import os
import re
from pathlib import Path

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


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str], force: bool) -> None:
    """Write a frame of numbers whose labels, on either axis, stay text in a spreadsheet."""
    frame = frame.rename(columns=_inert)
    if not isinstance(frame.index, pd.MultiIndex):
        frame = frame.rename(index=_inert)
    with atomically(path, force) as scratch:
        frame.to_csv(scratch, na_rep="NA", encoding="utf-8")


def write_stan_csv(table: Table, run: RunRecord, path: str | os.PathLike[str], force: bool) -> list[Path]:
    """A file for each chain in CmdStan's layout: output.csv becomes output_1.csv, output_2.csv and so on."""
    draws, stem = table.draws, Path(path)
    chains, length, _ = draws.values.shape
    paths = [stem.with_name(f"{stem.stem}_{chain + 1}{stem.suffix or '.csv'}") for chain in range(chains)]
    for target in paths:
        verify_destination(target, force)

    header, columns = list(STAN_STATISTICS), []
    for name, pick in table.variables.items():
        index = indices(pick.quantity)
        order = np.lexsort(index) if index else np.arange(len(pick.columns))  # the first index runs fastest
        columns += pick.columns[order].tolist()
        identifier = re.sub(r"\W", "_", name)  # a dot would be read as the start of an index
        while identifier != name and identifier in table.variables:
            identifier += "_"
        header += [".".join([identifier, *(str(axis[i] + 1) for axis in index)]) for i in order]
    stats = draws.stats | {"diverging": divergent(draws)}
    sampler = np.stack([stats.get(name, np.zeros((chains, length))) for name in STAN_STATISTICS.values()], axis=2)

    for chain, target in enumerate(paths):
        with atomically(target, force) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            file.write(_stan_preamble(run, chain, length))
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(header)
            file.write(f"# Adaptation terminated\n# Step size = {sampler[chain, -1, 2] if length else 0}\n")
            for first, rest in zip(sampler[chain], draws.values[chain], strict=True):
                writer.writerow(repr(x).removesuffix(".0") for x in [*first.tolist(), *rest[columns].tolist()])
    return paths


def _inert(label: str) -> str:
    return FORMULA_START.sub(r"\1'", label)


def _stan_preamble(run: RunRecord, chain: int, length: int) -> str:
    thin = run.options.get("thin") or 1
    model = re.sub(r"\W", "_", Path(run.model_name).stem)
    lines = [
        f"model = {model}_model",
        "method = sample",
        "  sample",
        f"    num_samples = {length * thin}",
        f"    num_warmup = {run.options.get('warmup') or 0}",
        "    save_warmup = 0",
        f"    thin = {thin}",
        "    algorithm = hmc",
        "      hmc",
        "        engine = nuts",
        "          nuts",
        f"            max_depth = {run.options.get('max_depth') or 10}",
        f"id = {chain + 1}",
        "random",
        f"  seed = {run.seed}",
    ]
    return "".join(f"# {line}\n" for line in lines)
