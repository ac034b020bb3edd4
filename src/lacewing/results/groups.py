"""A run in the groups of ArviZ's schema, as plain arrays with coordinates. Saving a fit needs these, and not xarray."""

from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lacewing.inference.convergence import divergent
from lacewing.results.layout import SAMPLE_DIMS, Grid, is_whole, tree_names
from lacewing.results.record import RunRecord
from lacewing.results.table import Pick, Table

POSTERIOR_ATTRIBUTES = {"inference_library": "lacewing"}

Coords = dict[str, Any]  # the labels along each dimension, in their order


class Labelled(NamedTuple):
    values: NDArray[Any]
    coords: Coords


class Group(NamedTuple):
    arrays: dict[str, Labelled]
    coords: Coords  # that it has even with no arrays


def groups_of(table: Table, run: RunRecord) -> dict[str, Table | Group]:
    """The draws stay tables, since laying them out may take a copy."""
    groups: dict[str, Table | Group] = {"posterior": table, "sample_stats": _sample_stats(table)}
    if run.warmup is not None:
        warmup = Table(run.warmup, table.levels)
        groups |= {"warmup_posterior": warmup, "warmup_sample_stats": _sample_stats(warmup)}
    names = tree_names(run.data)
    for group, observed in [("observed_data", True), ("constant_data", False)]:
        arrays = {
            names[name]: Labelled(
                np.asarray(values), axis_coords(names[name], np.shape(values), table.levels.get(name))
            )
            for name, values in run.data.items()
            if (name in run.observed) == observed
        }
        if arrays:
            groups[group] = Group(arrays, {})
    return groups


def laid_out(table: Table, pick: Pick, name: str) -> Labelled:
    """The picked elements with dims (chain, draw, ...), NaN in any gaps. May share memory with the draws."""
    quantity, columns, grid = pick.quantity, pick.columns, Grid.of(pick.quantity)
    chains, length, _ = table.draws.values.shape
    adjacent = len(columns) and columns[-1] - columns[0] == len(columns) - 1
    values: NDArray[Any] = table.draws.values[:, :, slice(columns[0], columns[-1] + 1) if adjacent else columns]
    if len(columns) < prod(grid.shape):
        filled = np.full((chains, length, prod(grid.shape)), np.nan)
        filled[:, :, grid.cells] = values
        values = filled
    elif quantity.discrete.all() and is_whole(values):
        values = values.astype(np.int64)  # ArviZ draws bars for integers

    coords = sample_coords(table)
    if grid.axes is None:
        coords[f"{name}_element"] = table.subscripts(quantity)
    else:
        for axis, (index, names) in enumerate(zip(grid.axes, table.axis_levels(quantity), strict=True)):
            if axis not in pick.single_axes:
                coords[f"{name}_dim_{axis}"] = [names[i] for i in index] if names else index + 1
    return Labelled(values.reshape([len(labels) for labels in coords.values()]), coords)


def sample_coords(table: Table) -> Coords:
    return {dim: np.arange(1, size + 1) for dim, size in zip(SAMPLE_DIMS, table.draws.values.shape[:2], strict=True)}


def axis_coords(name: str, shape: tuple[int, ...], levels: list[list[str] | None] | None) -> Coords:
    return {
        f"{name}_dim_{axis}": names or np.arange(1, size + 1)
        for axis, (size, names) in enumerate(zip(shape, levels or [None] * len(shape), strict=True))
    }


def _sample_stats(table: Table) -> Group:
    stats, coords = dict(table.draws.stats), sample_coords(table)
    if "diverging" in stats:
        stats["diverging"] = divergent(table.draws)
    return Group({name: Labelled(values, coords) for name, values in stats.items()}, coords)
