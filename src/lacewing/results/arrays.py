"""Draws as xarray objects, laid out as ArviZ expects."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from lacewing.inference.convergence import divergent
from lacewing.results.record import Levels, RunRecord
from lacewing.results.table import Pick, Positions, Table, indices
from lacewing.target.quantities import Quantity

SAMPLE_DIMS = ("chain", "draw")
MOST_GAPS = 10_000  # an array with more, and mostly gaps, is laid out as a list of its elements
LARGEST_WHOLE = 2.0**53


@dataclass(frozen=True)
class Grid:
    """Where a quantity's elements lie in the smallest box of rows, columns and so on that holds them."""

    axes: list[Positions] | None  # zero-based indices along each axis; None for a list of scattered elements
    shape: tuple[int, ...]
    cells: Positions  # flat position of each element

    @classmethod
    def of(cls, quantity: Quantity) -> "Grid":
        count = len(quantity.elements)
        found = [np.unique(index, return_inverse=True) for index in indices(quantity)]
        shape = tuple(len(axis) for axis, _ in found)
        if prod(shape) - count > max(MOST_GAPS, 3 * count):
            return cls(None, (count,), np.arange(count))
        cells = np.ravel_multi_index([at for _, at in found], shape) if shape and count else np.arange(count)
        return cls([axis for axis, _ in found], shape, np.asarray(cells))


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


def is_whole(values: NDArray[np.float64]) -> bool:
    return bool(np.all((np.abs(values) < LARGEST_WHOLE) & (values == np.round(values))))


def tree_names(names: Iterable[str]) -> dict[str, str]:
    """What each variable is called in a DataTree, where a slash is a path and a dimension's name is taken."""
    given = list(names)
    originals = set(given)
    renamed: dict[str, str] = {}
    taken = set(SAMPLE_DIMS)
    for name in given:
        new = "".join(c if c.isprintable() and c != "/" else "_" for c in name)
        stem, _, axis = new.rpartition("_dim_")
        if not new.strip(".") or (stem and axis.isdigit()) or new.removesuffix("_element") in originals - {new}:
            new += "_"
        while new in taken or (new != name and new in originals):
            new += "_"
        taken.add(new)
        renamed[name] = new
    return renamed


def to_tree(table: Table, run: RunRecord) -> xr.DataTree:
    """The groups of ArviZ's schema that a run fills."""
    groups = {"posterior": posterior(table), "sample_stats": sample_stats(table)}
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
