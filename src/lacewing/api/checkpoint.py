"""A run in progress, kept in a folder beside the file that it will become.

job-*.npz     what never changes: the model, the data and the options
draws-*.bin   float64 rows that are only appended, as (draw, chain, statistics and values)
state.npz     replaced atomically: the sampler's state, and the name, length and checksum of the draws that go with it
"""

import os
import shutil
import time
import zipfile
import zlib
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self
from uuid import uuid4

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.common.packing import State, pack, unpack
from lacewing.common.versions import version_of
from lacewing.inference import spilling
from lacewing.inference.chain import STATS
from lacewing.inference.run import Snapshot
from lacewing.results.files import atomically, checkpoint_folder, has_checkpoint, verify_destination, write_fault
from lacewing.results.results import Results

FORMAT = 2
LEAST_SECONDS = 2.0  # between two checkpoints
MOST_TIME_SHARE = 0.05  # that writing them may take
NUMBER = np.dtype("<f8")
DAMAGE = (OSError, EOFError, ValueError, LookupError, TypeError, RuntimeError, zipfile.BadZipFile)


@dataclass(frozen=True)
class _Stream:
    """The draws that are safely on disk. Whatever follows them in their file is disregarded."""

    name: str
    epoch: int
    length: int = 0
    checksum: int = 0


class Checkpoint:
    """A context, within which no other process can write the same checkpoint."""

    def __init__(self, output: str | os.PathLike[str]) -> None:
        self.output, self.folder = output, checkpoint_folder(output)
        self.may_replace = False  # a file that is already at `output`
        self.fault: LacewingError | None = None  # of the latest attempt to write
        self._job: str | None = None
        self._stream: _Stream | None = None
        self._due = 0.0

    def __enter__(self) -> Self:
        from filelock import FileLock, Timeout

        try:
            self.folder.mkdir(exist_ok=True)
        except OSError as error:
            raise write_fault(self.folder, error) from error
        self._lock = FileLock(self.folder / "lock", timeout=0)
        try:
            self._lock.acquire()
        except Timeout:
            raise LacewingError(f"Another run is still writing {self.output}.") from None
        except (NotImplementedError, OSError):  # some network file systems have no locks
            pass
        return self

    def __exit__(self, *failure: object) -> None:
        is_spent = not has_checkpoint(self.output)
        if is_spent:
            self._tidy()
        self._lock.release()
        if is_spent:
            with suppress(OSError):
                (self.folder / "lock").unlink(missing_ok=True)
                self.folder.rmdir()

    def begin(self, job: State, snapshot: Snapshot, force: bool, seconds: float) -> None:
        """Any earlier checkpoint stays whole until this one is."""
        self.may_replace, self._job, self._stream = force, f"job-{uuid4().hex}.npz", None
        with atomically(self.folder / self._job, force=True) as scratch:
            scratch.write_bytes(pack(job))
        self.write(snapshot, seconds)

    def verify_room(self, size: int) -> None:
        """The draws are on disk twice, for a moment: as they were streamed, and in the finished file."""
        free = shutil.disk_usage(self.folder).free
        if 0 < free < 2 * size:  # some file systems report nothing free where they do not know
            cause = f"the run needs {2 * size / 2**20:,.1f} MiB, and the disk has {free / 2**20:,.1f} MiB free"
            raise LacewingError(f"Cannot write {self.output}: {cause}.")

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def attempt(self, snapshot: Snapshot, seconds: float) -> None:
        """A fault is kept in `fault`, and does not end the run, whose draws are still in memory."""
        began = time.monotonic()
        try:
            self.write(snapshot, seconds)
            self.fault = None
        except LacewingError as error:
            self.fault = error
        now = time.monotonic()
        self._due = now + max(LEAST_SECONDS, (now - began) / MOST_TIME_SHARE)

    def write(self, snapshot: Snapshot, seconds: float) -> None:
        try:
            stream = self._append(snapshot)
        except OSError as error:
            raise write_fault(self.folder, error) from error
        chains, _, columns = snapshot.values.shape
        state = {"format": FORMAT, "job": self._job, "stream": asdict(stream), "chains": chains, "columns": columns}
        state |= {"run": snapshot.state, "seconds": seconds, "may_replace": self.may_replace}
        state["version"] = version_of("lacewing")
        with atomically(self.folder / "state.npz", force=True) as scratch:
            scratch.write_bytes(pack(state))
        self._stream = stream
        self._tidy(self._job, stream.name)

    def read(self) -> tuple[State, Snapshot, float]:
        """The job, the latest snapshot, and the seconds that the run has taken."""
        try:
            state = unpack((self.folder / "state.npz").read_bytes())
            if state["format"] != FORMAT or state["version"] != version_of("lacewing"):
                raise LacewingError(
                    f"The unfinished run in {self.folder} was begun by lacewing {state.get('version', '0.1.0')}, "
                    "and no other version can finish it.",
                    mend="Resume it with that version; this one can then open and extend the fit. "
                    "Or fit the model afresh, with --force.",
                )
            job = unpack((self.folder / Path(state["job"]).name).read_bytes())
            stream = _Stream(**state["stream"])
            stats, values = self._read_draws(stream, state["chains"], state["columns"])
            self.may_replace = state["may_replace"]
            return job, Snapshot(state["run"], stats, values), state["seconds"]
        except PermissionError as error:
            raise LacewingError(f"Cannot read {self.folder}: permission denied.") from error
        except DAMAGE as error:
            raise LacewingError(f"The checkpoint {self.folder} is damaged.") from error

    def _read_draws(self, stream: _Stream, chains: int, columns: int) -> tuple[Floats, Floats]:
        path, width, checksum = self.folder / Path(stream.name).name, len(STATS) + columns, 0
        if path.stat().st_size < NUMBER.itemsize * stream.length * chains * width:
            raise EOFError
        stats, values = (
            spilling.allocate((chains, stream.length, n), self.folder.parent) for n in (len(STATS), columns)
        )
        with path.open("rb") as file:
            for draws in spilling.in_slices(values):
                rows = np.fromfile(file, NUMBER, (draws.stop - draws.start) * chains * width)
                checksum = zlib.crc32(rows.data, checksum)
                stats[:, draws], values[:, draws] = np.split(
                    rows.reshape(-1, chains, width).swapaxes(0, 1), [len(STATS)], 2
                )
        if checksum != stream.checksum:
            raise ValueError("wrong checksum")
        return stats, values

    def finish(self, fit: Results, snapshot: Snapshot, seconds: float) -> None:
        """Save the fit, and only then give up the checkpoint."""
        from lacewing.api import storage

        force = self.may_replace
        try:
            verify_destination(self.output, force)
            self.may_replace = True  # if the process dies just after saving, the file that is there is this run's own
        finally:
            self.attempt(snapshot, seconds)
        storage.write(self.output, fit.draws, fit.run, fit.verdict, force)
        self.give_up()

    def give_up(self) -> None:
        with suppress(OSError):
            (self.folder / "state.npz").unlink()

    def _append(self, snapshot: Snapshot) -> _Stream:
        stream, (chains, length, columns) = self._stream, snapshot.values.shape
        if stream is None or stream.epoch != snapshot.state["epoch"]:
            stream = _Stream(f"draws-{uuid4().hex}.bin", snapshot.state["epoch"])
        row_bytes, checksum = NUMBER.itemsize * chains * (len(STATS) + columns), stream.checksum
        path = self.folder / stream.name
        try:
            with path.open("r+b" if stream is self._stream else "wb") as file:
                file.seek(stream.length * row_bytes)
                for draws in spilling.in_slices(snapshot.values, stream.length):
                    parts = [part[:, draws].swapaxes(0, 1) for part in snapshot[1:]]
                    rows = np.concatenate(parts, axis=2, dtype=NUMBER).tobytes()
                    file.write(rows)
                    checksum = zlib.crc32(rows, checksum)
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            if stream is not self._stream:
                path.unlink(missing_ok=True)
            raise
        return replace(stream, length=length, checksum=checksum)

    def _tidy(self, *kept: str | None) -> None:
        for pattern in ("job-*.npz", "draws-*.bin", ".lacewing-*.part"):
            for path in self.folder.glob(pattern):
                if path.name not in kept:
                    with suppress(OSError):
                        path.unlink()
