"""Room for draws that are too many for the memory: a file with no name, mapped as an array."""

import mmap
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from lacewing.common import limits
from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError

MOST_IN_MEMORY = 2**29  # bytes, where there is a folder for more
SLICE_BYTES = 2**24  # that are read or written at once
COPIES_ON_DISK = 4  # mapped, mapped again as they grow, in the checkpoint, and in the finished file


def room_in_memory() -> int:
    """In bytes. Judging and saving the draws takes as much memory again."""
    try:
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (AttributeError, ValueError, OSError):  # not every system tells
        memory = 0
    return min(limits.DRAW_BYTES, memory // 2) if memory > 0 else limits.DRAW_BYTES


def room_on_disk(folder: Path | None) -> int:
    with suppress(OSError):
        return shutil.disk_usage(folder).free // COPIES_ON_DISK if folder else 0
    return 0


def allocate(shape: tuple[int, ...], folder: Path | None) -> Floats:
    """Zeros. The file's room is taken at once, since a mapped write that met a full disk would end the process."""
    if folder is not None and (size := 8 * prod(shape)) > MOST_IN_MEMORY:
        try:
            with tempfile.TemporaryFile(dir=folder) as file:
                if hasattr(os, "posix_fallocate"):
                    os.posix_fallocate(file.fileno(), 0, size)
                file.truncate(size)
                return np.ndarray(shape, float, mmap.mmap(file.fileno(), size))
        except OSError as error:
            if size > room_in_memory():
                cause = f"{size / 2**30:.1f} GiB of draws fit neither in memory nor in {folder}: {error.strerror}"
                raise LacewingError(cause) from error
    return np.zeros(shape)


def _mapping(array: Any) -> mmap.mmap | None:
    while isinstance(array, np.ndarray):
        array = array.base
    return array if isinstance(array, mmap.mmap) else None


def is_spilled(values: Floats) -> bool:
    return _mapping(values) is not None


def release(values: Floats) -> None:
    """Leave to the system's cache whatever of a mapped array the process holds. No value changes."""
    if (mapping := _mapping(values)) is not None and hasattr(mmap, "MADV_DONTNEED"):
        with suppress(OSError):
            mapping.madvise(mmap.MADV_DONTNEED)


def in_slices(values: Floats, start: int = 0, unit: int = 1) -> Iterator[slice]:
    """Of the draws of (chain, draw, column) values, each small enough for the memory, and released after its use.

    Their lengths are multiples of `unit`.
    """
    chains, length, width = values.shape
    step = unit * max(1, SLICE_BYTES // max(1, 8 * chains * width * unit))
    for first in range(start, length, step):
        yield slice(first, min(first + step, length))
        release(values)


def in_slabs(values: Floats) -> Iterator[tuple[int, Floats]]:
    """Columns in memory, with the number of the first. Many are read at once, as a file gives whole pages."""
    chains, length, width = values.shape
    if not is_spilled(values):
        yield 0, values
        return
    step = max(1, MOST_IN_MEMORY // 2 // max(1, 8 * chains * length))
    room = np.empty((chains, length, min(step, width)))
    for first in range(0, width, step):
        slab = room[:, :, : width - first]
        for draws in in_slices(values):
            slab[:, draws] = values[:, draws, first : first + step]
        yield first, slab
