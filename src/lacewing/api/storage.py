"""A fit as a netCDF file: ArviZ's groups, and a `lacewing` group with all else that rebuilds it."""

import errno
import json
import os
import platform
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import asdict, fields
from io import BytesIO
from math import prod
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lacewing.common.errors import LacewingError
from lacewing.common.packing import pack, unpack
from lacewing.common.versions import version_of
from lacewing.inference import spilling
from lacewing.inference.convergence import Verdict, flags
from lacewing.inference.draws import Draws
from lacewing.results.files import atomically, has_checkpoint
from lacewing.results.groups import Group, Labelled, groups_of
from lacewing.results.layout import SAMPLE_DIMS, Grid, tree_names
from lacewing.results.record import RunRecord, without_paths
from lacewing.results.table import Table
from lacewing.target.quantities import Quantity

FORMAT = 2
FORMAT_ATTRIBUTE = "lacewing_format"
PACKAGES = ("lacewing", "llvmlite", "numpy", "scipy", "xarray", "arviz-stats")
WARMUP = "warmup_"
PACKED = ("state", "recipe")
APART = ("data", "warmup", *PACKED, "loaded_from")  # the fields of a record that hold arrays, or are not saved

# Opening netCDF, and HDF5 beneath it, fails in all these ways on a damaged file.
DAMAGE = (OSError, RuntimeError, ValueError, LookupError, TypeError, AttributeError, OverflowError)


def write(path: str | os.PathLike[str], draws: Draws, run: RunRecord, verdict: Verdict, force: bool) -> None:
    import h5netcdf

    from lacewing.api.netcdf import write_group

    run = without_paths(run)
    # The file that a fit was loaded from may be replaced, since the new one holds all that it did.
    with atomically(path, force, run.inputs) as scratch:
        groups = groups_of(Table(draws, run.labels), run) | {"lacewing": _own_group(draws, run, verdict)}
        streamed = groups.pop("posterior") if spilling.is_spilled(draws.values) else None
        # HDF5 crashes the process when its own write meets a full disk, so it writes to memory.
        with h5netcdf.File(image := BytesIO(), "w") as root:
            root.attrs.update({FORMAT_ATTRIBUTE: [FORMAT], "versions": json.dumps(versions())})
            for name, content in groups.items():
                write_group(root, name, content)
        with image.getbuffer() as buffer:  # released even if the write fails
            scratch.write_bytes(buffer)
        if streamed is not None:
            _verify_room(scratch.parent, draws)
            with h5netcdf.File(scratch, "a") as root:
                write_group(root, "posterior", streamed)


def read(path: str | os.PathLike[str]) -> tuple[Draws, RunRecord, Verdict]:
    file = os.path.abspath(os.path.expanduser(path))
    if not os.path.exists(file) and has_checkpoint(file):
        raise LacewingError(
            f"Cannot read {path}: its run has not finished.",
            mend=f"If the run has stopped, go on with it by lacewing resume {path}.",
        )
    if not os.path.isfile(file):
        raise LacewingError(f"Cannot read {path}: {'it is not a file' if os.path.exists(file) else 'no such file'}.")
    try:
        with h5py.File(file, "r") as root:  # xarray would take most of a second to import
            if (found := dict(root.attrs).get(FORMAT_ATTRIBUTE)) is None:
                raise LacewingError(f"{path} is not a fit that lacewing saved.")
            if (version := np.asarray(found).item()) > FORMAT:
                raise LacewingError(
                    f"{path} has format {version}, and this version of lacewing reads formats up to {FORMAT}.",
                    mend="Upgrade lacewing.",
                )
            folder = os.path.dirname(file)
            draws, run, verdict = _rebuild(root, Path(folder if os.access(folder, os.W_OK) else tempfile.gettempdir()))
        run.loaded_from = os.path.realpath(file)
        return draws, run, verdict
    except MemoryError as error:
        raise LacewingError(f"Cannot read {path}: there is not enough memory for it.") from error
    except PermissionError as error:
        raise LacewingError(f"Cannot read {path}: permission denied.") from error
    except DAMAGE as error:
        raise LacewingError(f"{path} is damaged, or is not a fit that lacewing saved.") from error


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {package: version_of(package) for package in PACKAGES}


def _own_group(draws: Draws, run: RunRecord, verdict: Verdict) -> Group:
    record: dict[str, Any] = {
        "run": {item.name: getattr(run, item.name) for item in fields(run) if item.name not in APART},
        "verdict": asdict(verdict),
        "data": list(run.data),
        "seams": draws.seams,
    }
    arrays: dict[str, tuple[str, np.ndarray]] = {}
    for prefix, part in [("", draws), (WARMUP, run.warmup)]:
        if part is not None:
            record[f"{prefix}quantities"] = [[q.name, q.shape, len(q.elements), q.named] for q in part.quantities]
            arrays |= _element_arrays(part, prefix)
    # As bytes, unlike an attribute, the record has no limit on its size and gets a checksum.
    arrays["record"] = ("record_byte", np.frombuffer(json.dumps(record, default=_plain).encode(), np.uint8))
    for name in PACKED:
        if (value := getattr(run, name)) is not None:
            arrays[name] = (f"{name}_byte", np.frombuffer(pack(value), np.uint8))
    return Group({name: Labelled(values, {dim: range(len(values))}) for name, (dim, values) in arrays.items()}, {})


def _plain(value: Any) -> Any:
    """What JSON can hold of the NumPy values, sets and paths that stray into a record."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    return sorted(value) if isinstance(value, set | frozenset) else str(value)


def _element_arrays(draws: Draws, prefix: str) -> dict[str, tuple[str, np.ndarray]]:
    arrays = {
        "elements": np.concatenate([np.zeros(0, np.int64), *(quantity.elements for quantity in draws.quantities)]),
        "discrete": flags(draws, "discrete"),
        "unknown": flags(draws, "unknown"),
    }
    return {prefix + name: (f"{prefix}column", values) for name, values in arrays.items()}


def _verify_room(folder: Path, draws: Draws) -> None:
    cells = sum(prod(Grid.of(quantity).shape) for quantity in draws.quantities)
    if 0 < shutil.disk_usage(folder).free < 1.02 * 8 * prod(draws.values.shape[:2]) * cells + 2**24:
        raise OSError(errno.ENOSPC, "")


def _values(variable: h5py.Dataset) -> np.ndarray:
    return variable[...].astype(bool) if variable.attrs.get("dtype") in ("bool", b"bool") else variable[...]


def _rebuild(root: h5py.File, folder: Path) -> tuple[Draws, RunRecord, Verdict]:
    own = root["lacewing"]
    record = json.loads(_values(own["record"]).tobytes())
    data = {
        name: _values(root["observed_data" if name in record["run"]["observed"] else "constant_data"][stored])
        for name, stored in tree_names(record["data"]).items()
    }
    warmup = _rebuild_draws(root, record, WARMUP, folder) if f"{WARMUP}quantities" in record else None
    packed: dict[str, Any] = {name: unpack(_values(own[name]).tobytes()) for name in PACKED if name in own}
    run = RunRecord(**record["run"], data=data, warmup=warmup, **packed)
    return _rebuild_draws(root, record, "", folder), run, Verdict(**record["verdict"])


def _rebuild_draws(root: h5py.File, record: dict[str, Any], prefix: str, folder: Path) -> Draws:
    posterior, described = root[f"{prefix}posterior"], record[f"{prefix}quantities"]
    elements, discrete, unknown = (_values(root["lacewing"][prefix + x]) for x in ("elements", "discrete", "unknown"))
    stored = tree_names(name for name, *_ in described)
    chains, length = (len(posterior[dim]) for dim in SAMPLE_DIMS)
    values = spilling.allocate((chains, length, len(elements)), folder)
    quantities, start = [], 0
    for name, shape, count, named in described:
        columns = slice(start, start + count)
        quantity = Quantity(name, tuple(shape), elements[columns], discrete[columns], unknown[columns], named)
        grid, variable = Grid.of(quantity), posterior[stored[name]]
        for some in spilling.in_slices(values[:, :, columns], unit=variable.chunks[1] if variable.chunks else 1):
            cells = variable[:, some].reshape(chains, some.stop - some.start, prod(grid.shape))
            values[:, some, columns] = cells if count == cells.shape[2] else cells[:, :, grid.cells]
        quantities.append(quantity)
        start += count
    stats = {name: _values(array) for name, array in root[f"{prefix}sample_stats"].items() if name not in SAMPLE_DIMS}
    return Draws(quantities, values, stats, tuple(record.get(f"{prefix}seams", ())))
