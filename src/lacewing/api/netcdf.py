"""Writing groups of arrays as xarray would, whose import takes longer than a small fit."""

from math import ceil

import h5netcdf
import h5py
import numpy as np

from lacewing.inference import spilling
from lacewing.inference.draws import Draws
from lacewing.results.groups import POSTERIOR_ATTRIBUTES, Coords, Group, Labelled, laid_out, sample_coords
from lacewing.results.layout import tree_names
from lacewing.results.table import Pick, Table

CHUNK_VALUES = 2**16


def write_group(root: h5netcdf.File, name: str, content: Table | Group) -> None:
    group = root.create_group(name)
    if isinstance(content, Table):
        group.attrs.update(POSTERIOR_ATTRIBUTES)
        _add_coords(group, sample_coords(content))
        for own, stored in tree_names(content.variables).items():
            _write_draws(group, stored, content, content.variables[own])
        return
    _add_coords(group, content.coords)
    for own, (values, coords) in content.arrays.items():
        _add_coords(group, coords)
        _variable(group, own, tuple(coords), values.dtype)[...] = values


def _write_draws(group: h5netcdf.Group, name: str, table: Table, pick: Pick) -> None:
    """A slice at a time, since they may be too many for the memory."""
    draws = table.draws
    own = draws.values[:, :, pick.columns[0] : pick.columns[-1] + 1] if len(pick.columns) else draws.values

    def part(some: slice) -> Labelled:
        return laid_out(Table(Draws(draws.quantities, draws.values[:, some]), table.levels), pick, name)

    empty, coords = part(slice(0))
    is_integer = empty.dtype.kind == "i" and all(
        part(some).values.dtype.kind == "i" for some in spilling.in_slices(own)
    )
    _add_coords(group, coords)
    variable = _variable(group, name, tuple(coords), np.dtype(np.int64 if is_integer else float))
    for some in spilling.in_slices(own, unit=variable.chunks[1] if variable.chunks else 1):
        variable[:, some] = part(some).values


def _add_coords(group: h5netcdf.Group, coords: Coords) -> None:
    """A range stands for a dimension with no labels."""
    for dim, labels in coords.items():
        if dim not in group.dimensions:
            group.dimensions[dim] = len(labels)
            if isinstance(labels, list):
                group.create_variable(dim, (dim,), h5py.string_dtype(), np.array(labels, object))
            elif not isinstance(labels, range):
                group.create_variable(dim, (dim,), data=labels)


def _variable(group: h5netcdf.Group, name: str, dims: tuple[str, ...], dtype: np.dtype) -> h5netcdf.Variable:
    """With a checksum. netCDF has no truth values, so the bytes that stand for them are marked as xarray marks them."""
    shape = [len(group.dimensions[dim]) for dim in dims]
    options = {"fletcher32": True, "chunks": _chunks(shape)} if shape and all(shape) else {}
    fill = np.nan if dtype.kind == "f" else None
    variable = group.create_variable(name, dims, np.int8 if dtype.kind == "b" else dtype, fillvalue=fill, **options)
    if dtype.kind == "b":
        variable.attrs["dtype"] = "bool"
    return variable


def _chunks(shape: list[int]) -> tuple[int, ...]:
    """As many of the last axes whole as fit. An axis is cut evenly, since the last chunk takes all its room."""
    extents, room = [], CHUNK_VALUES
    for extent in shape[::-1]:
        extents.append(ceil(extent / ceil(extent / room)))
        room = max(1, room // extents[-1])
    return tuple(extents[::-1])
