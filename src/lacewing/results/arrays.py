"""Draws as xarray objects, laid out as ArviZ expects."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from lacewing.inference.convergence import divergent
from lacewing.inference.draws import Draws
from lacewing.results.layout import SAMPLE_DIMS, Grid, is_whole, tree_names
from lacewing.results.record import Levels, RunRecord
from lacewing.results.table import Pick, Positions, Table


def to_array(table: Table, pick: Pick, name: str | None = None) -> xr.DataArray:
    """The picked elements with dims (chain, draw, ...), NaN in any gaps. May share memory with the draws."""
    quantity, columns = pick.quantity, pick.columns
    name = name or quantity.name
    grid = Grid.of(quantity)
    chains, length, _ = table.draws.values.shape
    adjacent = len(columns) and columns[-1] - columns[0] == len(columns) - 1
    values: NDArray[Any] = table.draws.values[:, :, slice(columns[0], columns[-1] + 1) if adjacent else columns]
    if len(columns) < prod(grid.shape):
        filled = np.full((chains, length, prod(grid.shape)), np.nan)
        filled[:, :, grid.cells] = values
        values = filled
    elif quantity.discrete.all() and is_whole(values):
        values = values.astype(np.int64)  # ArviZ draws bars for integers

    coords: dict[str, Any] = sample_coords(table)
    if grid.axes is None:
        coords[f"{name}_element"] = table.subscripts(quantity)
    else:
        for axis, (index, names) in enumerate(zip(grid.axes, table.axis_levels(quantity), strict=True)):
            if axis not in pick.single_axes:
                coords[f"{name}_dim_{axis}"] = [names[i] for i in index] if names else index + 1
    shape = [len(coordinate) for coordinate in coords.values()]
    return xr.DataArray(values.reshape(shape), coords, list(coords), name)


def to_dataset(arrays: Mapping[str, NDArray[np.float64]], chains: int, levels: Levels) -> xr.Dataset:
    """Arrays whose first axis runs through the draws of each chain in turn, with dims (chain, draw, ...)."""
    result = {}
    for name, stored in tree_names(arrays).items():
        values = arrays[name].reshape(chains, -1, *arrays[name].shape[1:])
        named = levels.get(name) or []
        fits = len(named) == values.ndim - 2 and all(
            not own or len(own) == n for own, n in zip(named, values.shape[2:], strict=False)
        )
        coords: dict[str, Any] = {dim: np.arange(1, n + 1) for dim, n in zip(SAMPLE_DIMS, values.shape, strict=False)}
        coords |= _data_array(stored, values[0, 0], named if fits else None).indexes
        result[stored] = xr.DataArray(values, coords, list(coords))
    return xr.Dataset(result)


def to_tree(table: Table, run: RunRecord, with_draws: bool = True) -> xr.DataTree:
    """The groups of ArviZ's schema that a run fills. Without the draws, the posterior has only their coordinates."""
    groups = {"posterior": posterior(table) if with_draws else _coordinates(table), "sample_stats": sample_stats(table)}
    if run.warmup is not None:
        warmup = Table(run.warmup, table.levels)
        groups |= {"warmup_posterior": posterior(warmup), "warmup_sample_stats": sample_stats(warmup)}
    names = tree_names(run.data)
    for group, observed in [("observed_data", True), ("constant_data", False)]:
        arrays = {
            names[name]: _data_array(names[name], np.asarray(values), table.levels.get(name))
            for name, values in run.data.items()
            if (name in run.observed) == observed
        }
        if arrays:
            groups[group] = xr.Dataset(arrays)
    return xr.DataTree.from_dict(groups)


def posterior(table: Table) -> xr.Dataset:
    arrays = {new: to_array(table, table.variables[name], new) for name, new in tree_names(table.variables).items()}
    for array in arrays.values():
        array.values.flags.writeable = False  # a view of the draws, whose summary is cached
    return xr.Dataset(arrays, sample_coords(table), {"inference_library": "lacewing"})


def _coordinates(table: Table) -> xr.Dataset:
    first = posterior(Table(Draws(table.draws.quantities, table.draws.values[:, :1]), table.levels))
    return first.drop_vars([*first.data_vars, *SAMPLE_DIMS]).assign_coords(sample_coords(table))


def sample_stats(table: Table) -> xr.Dataset:
    stats = dict(table.draws.stats)
    if "diverging" in stats:
        stats["diverging"] = divergent(table.draws)
    return xr.Dataset({name: (SAMPLE_DIMS, values) for name, values in stats.items()}, sample_coords(table))


def sample_coords(table: Table) -> dict[str, Positions]:
    return {dim: np.arange(1, size + 1) for dim, size in zip(SAMPLE_DIMS, table.draws.values.shape[:2], strict=True)}


def _data_array(name: str, values: NDArray[np.float64], levels: list[list[str] | None] | None) -> xr.DataArray:
    coords = {
        f"{name}_dim_{axis}": names or np.arange(1, size + 1)
        for axis, (size, names) in enumerate(zip(values.shape, levels or [None] * values.ndim, strict=True))
    }
    return xr.DataArray(values, coords, list(coords))
