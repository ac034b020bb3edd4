"""Quantities computed from a fit's arrays, turned back into columns so that they are treated like any other."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import xarray as xr

from lacewing.common.errors import LacewingError
from lacewing.results.arrays import to_array
from lacewing.results.layout import SAMPLE_DIMS
from lacewing.results.table import NotRecorded, Table
from lacewing.target.quantities import Quantity

LARGEST_INDEX = 10**6  # larger whole coordinates are identifiers, and become level names


def extended(table: Table, arrays: Mapping[str, xr.DataArray]) -> Table:
    """The table with a further quantity for each array."""
    quantities, values, levels = list(table.draws.quantities), [table.draws.values], dict(table.levels)
    for name, array in arrays.items():
        if name in table.variables:
            raise LacewingError(f"The fit already has a quantity called {name}.", mend="Choose another name.")
        _verify(name, array, table)
        array = array.transpose(*SAMPLE_DIMS, ...)
        axes = [_axis(array[dim].values if dim in array.coords else None, array.sizes[dim]) for dim in array.dims[2:]]
        shape = tuple(int(index.max(initial=-1)) + 1 for index, _ in axes)
        elements = np.ravel(np.ravel_multi_index(np.ix_(*(index for index, _ in axes)), shape) if axes else 0)
        columns = np.asarray(array, float).reshape(*array.shape[:2], len(elements))
        if axes and not (gaps := np.isnan(columns).all(axis=(0, 1))).all():
            elements, columns = elements[~gaps], columns[:, :, ~gaps]
        neither = np.zeros(len(elements), bool)
        quantities.append(Quantity(name, shape, elements, discrete=neither, unknown=neither))
        values.append(columns)
        levels.pop(name, None)
        if any(names for _, names in axes):
            levels[name] = [names for _, names in axes]
    return Table(replace(table.draws, quantities=quantities, values=np.concatenate(values, axis=2)), levels)


def with_computed(chosen: Table, computed: object, source: Table) -> Table:
    """A selection from `source`, extended by an array or by arrays under their names."""
    if isinstance(computed, Mapping):
        return extended(chosen, computed)
    if not isinstance(computed, xr.DataArray):
        raise LacewingError(f"Quantities are chosen by name or given as DataArrays, not as {type(computed).__name__}.")
    name = stem = _name_for(computed, source)
    copies = 1
    while name in chosen.variables:
        copies += 1
        name = f"{stem} {copies}"
    return extended(chosen, {name: computed})


def _name_for(array: xr.DataArray, table: Table) -> str:
    """A label for an array given without one. xarray calls `fit["s"] ** 2` s, which would mislead."""
    if array.name is None:
        return "derived"
    name = str(array.name)
    try:
        original = to_array(table, table.pick(name))
    except NotRecorded:
        return name
    if original.dims == array.dims and xr.align(original, array, join="right")[0].equals(array):
        return name
    return f"f({name})"


def ranks(array: xr.DataArray) -> xr.DataArray:
    """The rank of each element within each draw, from 1 for the smallest. Ties share their mean rank."""
    from scipy.stats import rankdata

    array = array.transpose(*SAMPLE_DIMS, ...)
    ranked = rankdata(array.values.reshape(*array.shape[:2], -1), axis=2, nan_policy="omit")
    return array.copy(data=ranked.reshape(array.shape)).rename(f"rank({array.name or 'derived'})")


def _verify(name: str, array: object, table: Table) -> None:
    chains, length, _ = table.draws.values.shape
    if not isinstance(array, xr.DataArray) or [array.sizes.get(dim) for dim in SAMPLE_DIMS] != [chains, length]:
        raise LacewingError(
            f"{name} must be a DataArray with a value for each of the {chains} chains and {length:,} draws.",
            mend='Compute it from the fit\'s arrays, as in fit["sigma"] ** 2, without reducing over chain or draw.',
        )
    if array.dtype.kind not in "biuf":
        raise LacewingError(f"{name} must hold numbers or truth values, not {array.dtype}.")


def _axis(coordinate: np.ndarray | None, size: int) -> tuple[np.ndarray, list[str] | None]:
    """Zero-based indices along an axis, and its level names. A slice such as r[3:5] keeps its numbers."""
    if coordinate is None or not size:
        return np.arange(size), None
    ascending = coordinate.dtype.kind == "i" and np.all(np.diff(coordinate, prepend=0) > 0)
    if ascending and coordinate[-1] <= LARGEST_INDEX:
        return coordinate - 1, None
    return np.arange(size), [str(level) for level in coordinate]
