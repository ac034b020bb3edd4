"""Draws as xarray objects, laid out as ArviZ expects."""

from collections.abc import Mapping

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from lacewing.results.groups import POSTERIOR_ATTRIBUTES, Group, axis_coords, groups_of, laid_out, sample_coords
from lacewing.results.layout import SAMPLE_DIMS, tree_names
from lacewing.results.record import Levels, RunRecord
from lacewing.results.table import Pick, Table


def to_array(table: Table, pick: Pick, name: str | None = None) -> xr.DataArray:
    name = name or pick.quantity.name
    values, coords = laid_out(table, pick, name)
    return xr.DataArray(values, coords, list(coords), name)


def by_draw(table: Table, values: NDArray[np.float64], name: str) -> xr.DataArray:
    """A number for each of the table's draws."""
    return xr.DataArray(values.reshape(table.draws.values.shape[:2]), sample_coords(table), SAMPLE_DIMS, name)


def to_dataset(arrays: Mapping[str, NDArray[np.float64]], chains: int, levels: Levels) -> xr.Dataset:
    """Arrays whose first axis runs through the draws of each chain in turn, with dims (chain, draw, ...)."""
    result = {}
    for name, stored in tree_names(arrays).items():
        values = arrays[name].reshape(chains, -1, *arrays[name].shape[1:])
        named = levels.get(name) or []
        fits = len(named) == values.ndim - 2 and all(
            not own or len(own) == n for own, n in zip(named, values.shape[2:], strict=False)
        )
        coords = {dim: np.arange(1, n + 1) for dim, n in zip(SAMPLE_DIMS, values.shape, strict=False)}
        coords |= axis_coords(stored, values.shape[2:], named if fits else None)
        result[stored] = xr.DataArray(values, coords, list(coords))
    return xr.Dataset(result)


def to_tree(table: Table, run: RunRecord) -> xr.DataTree:
    groups = groups_of(table, run).items()
    return xr.DataTree.from_dict(
        {key: _posterior(own) if isinstance(own, Table) else _group(own) for key, own in groups}
    )


def _posterior(table: Table) -> xr.Dataset:
    arrays = {new: to_array(table, table.variables[name], new) for name, new in tree_names(table.variables).items()}
    for array in arrays.values():
        array.values.flags.writeable = False  # a view of the draws, whose summary is cached
    return xr.Dataset(arrays, sample_coords(table), POSTERIOR_ATTRIBUTES)


def _group(group: Group) -> xr.Dataset:
    arrays = {name: xr.DataArray(values, coords, list(coords)) for name, (values, coords) in group.arrays.items()}
    return xr.Dataset(arrays, group.coords)
