"""A fit as a netCDF file: ArviZ's groups, and a `lacewing` group with all else that rebuilds it."""

import json
import os
import platform
import sys
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, fields
from io import BytesIO
from math import prod
from typing import Any

import h5py
import numpy as np
import xarray as xr

from lacewing.common.errors import LacewingError
from lacewing.common.packing import pack, unpack
from lacewing.common.versions import version_of
from lacewing.inference.convergence import Verdict, flags
from lacewing.inference.draws import Draws
from lacewing.results.arrays import Grid, to_tree, tree_names
from lacewing.results.files import atomically, has_checkpoint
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
    run = without_paths(run)
    # The file that a fit was loaded from may be replaced, since the new one holds all that it did.
    with atomically(path, force, run.inputs) as scratch:
        tree = to_tree(Table(draws, run.labels), run)
        tree.attrs = {FORMAT_ATTRIBUTE: FORMAT, "versions": json.dumps(versions())}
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
        tree["lacewing"] = xr.Dataset(arrays)
        checksums = {
            node.path: {
                name: {"fletcher32": True} for name, array in node.data_vars.items() if array.ndim and array.size
            }
            for node in tree.children.values()
        }
        # HDF5 crashes the process when its own write meets a full disk, so it writes to memory.
        image = BytesIO()
        with _without_cluster():
            tree.to_netcdf(image, engine="h5netcdf", encoding=checksums)
        with image.getbuffer() as content:  # released even if the write fails
            scratch.write_bytes(content)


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
        # Asking h5py first also spares the user a traceback that h5netcdf prints when the root group is damaged.
        with h5py.File(file, "r") as root:
            found = dict(root.attrs).get(FORMAT_ATTRIBUTE)
        if found is None:
            raise LacewingError(f"{path} is not a fit that lacewing saved.")
        if (version := np.asarray(found).item()) > FORMAT:
            raise LacewingError(
                f"{path} has format {version}, and this version of lacewing reads formats up to {FORMAT}.",
                mend="Upgrade lacewing.",
            )
        with xr.open_datatree(file, engine="h5netcdf", cache=False) as tree:
            draws, run, verdict = _rebuild(tree)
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


def _without_cluster() -> AbstractContextManager[Any]:
    """Where a Dask client is open, xarray would ask its scheduler for a lock on the image, which fails."""
    dask = sys.modules.get("dask")
    return dask.config.set(scheduler="synchronous") if dask else nullcontext()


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


def _rebuild(tree: xr.DataTree) -> tuple[Draws, RunRecord, Verdict]:
    record = json.loads(tree["lacewing"].dataset["record"].values.tobytes())
    data = {
        name: tree["observed_data" if name in record["run"]["observed"] else "constant_data"].dataset[stored].values
        for name, stored in tree_names(record["data"]).items()
    }
    warmup = _rebuild_draws(tree, record, WARMUP) if f"{WARMUP}quantities" in record else None
    own = tree["lacewing"].dataset
    packed: dict[str, Any] = {name: unpack(own[name].values.tobytes()) for name in PACKED if name in own}
    run = RunRecord(**record["run"], data=data, warmup=warmup, **packed)
    return _rebuild_draws(tree, record, ""), run, Verdict(**record["verdict"])


def _rebuild_draws(tree: xr.DataTree, record: dict[str, Any], prefix: str) -> Draws:
    posterior, described = tree[f"{prefix}posterior"].dataset, record[f"{prefix}quantities"]
    elements, discrete, unknown = (
        tree["lacewing"].dataset[prefix + x].values for x in ("elements", "discrete", "unknown")
    )
    stored = tree_names(name for name, *_ in described)
    chains, length = posterior.sizes["chain"], posterior.sizes["draw"]
    values = np.empty((chains, length, len(elements)))
    quantities, start = [], 0
    for name, shape, count, named in described:
        columns = slice(start, start + count)
        quantity = Quantity(name, tuple(shape), elements[columns], discrete[columns], unknown[columns], named)
        grid = Grid.of(quantity)
        cells = posterior[stored[name]].values.reshape(chains, length, prod(grid.shape))
        values[:, :, columns] = cells if count == cells.shape[2] else cells[:, :, grid.cells]
        quantities.append(quantity)
        start += count
    stats = {str(name): array.values for name, array in tree[f"{prefix}sample_stats"].data_vars.items()}
    return Draws(quantities, values, stats, tuple(record.get(f"{prefix}seams", ())))
