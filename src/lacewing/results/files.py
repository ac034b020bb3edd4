"""Writing a file so that a crash or a full disk never damages an earlier one."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from lacewing.common.errors import LacewingError

_DIGEST = "sha256:"


def digest(path: str) -> str:
    """Stands for a path in a fit that may be shared. A digest is left as it is."""
    return path if path.startswith(_DIGEST) else _DIGEST + hashlib.sha256(os.fsencode(path)).hexdigest()


def fingerprints(paths: Iterable[str]) -> set[str]:
    """Digests by which files are known again: of the path, and of the file itself, which may have other names."""
    marks = set()
    for path in paths:
        marks.add(digest(path))
        with suppress(OSError):
            status = os.stat(path)
            # The time tells a file from a later one that has been given its number.
            marks.add(digest(f"{status.st_dev} {status.st_ino} {status.st_mtime_ns}"))
    return marks


def verify_destination(path: str | os.PathLike[str], force: bool = False, inputs: Iterable[str] = ()) -> Path:
    """Refuse a path that cannot or should not be written. Cheap enough to ask before a long run."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    if os.path.exists(target) and not os.path.isfile(target):
        raise LacewingError(f"Cannot write {path}: it is {'a folder' if target.is_dir() else 'not an ordinary file'}.")
    if os.path.exists(target) and fingerprints([str(target)]) & fingerprints(inputs):
        raise LacewingError(f"Cannot write {path}: that would replace the input {target}.", mend="Choose another name.")
    if os.path.exists(target) and not force:
        raise _exists(path)
    if not os.path.isdir(target.parent):
        raise LacewingError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if not os.access(target.parent, os.W_OK):
        raise LacewingError(f"Cannot write {path}: the folder {target.parent} is not writable.")
    return target


def checkpoint_folder(output: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(os.path.expanduser(output)) + ".checkpoint")


def has_checkpoint(output: str | os.PathLike[str]) -> bool:
    return os.path.isfile(checkpoint_folder(output) / "state.npz")


def verify_output(output: str | os.PathLike[str], force: bool, inputs: Iterable[str] = ()) -> None:
    """As `verify_destination`, for a run. An unfinished one counts as an earlier fit."""
    if not isinstance(output, str | os.PathLike):
        raise LacewingError(f"output must be the name of a file, not a {type(output).__name__}")
    if has_checkpoint(output) and not force:
        raise LacewingError(
            f"{output} belongs to a run that has not finished.",
            mend=f"Go on with it by lacewing resume {output}, or start afresh with force=True (--force).",
        )
    verify_destination(output, force, inputs)


def write_fault(path: str | os.PathLike[str], error: OSError) -> LacewingError:
    return LacewingError(f"Cannot write {path}: {os.strerror(error.errno) if error.errno else error}.")


@contextmanager
def atomically(path: str | os.PathLike[str], force: bool, inputs: Iterable[str] = ()) -> Iterator[Path]:
    """Yield a scratch path to write, which becomes `path` only once it is complete and on disk."""
    target = verify_destination(path, force, inputs)
    scratch = target.with_name(f".lacewing-{uuid4().hex}.part")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if not force:
            try:
                os.link(scratch, target)  # unlike a rename, fails if someone else has taken the name meanwhile
                return _sync_folder(target.parent)
            except OSError:  # or the file system has no hard links
                if target.exists():
                    raise _exists(path) from None
        os.replace(scratch, target)
        _sync_folder(target.parent)
    except OSError as error:
        raise write_fault(path, error) from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def _sync_folder(folder: Path) -> None:
    """So that the new name outlasts a power cut. Not every system can open a folder."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _exists(path: str | os.PathLike[str]) -> LacewingError:
    return LacewingError(
        f"{path} already exists.", mend="Choose another name, or replace it with force=True (--force)."
    )
