"""Writing a file so that a crash or a full disk never damages an earlier one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from lacewing.errors import LacewingError


def verify_destination(path: str | os.PathLike[str], force: bool = False) -> Path:
    """Refuse a path that cannot or should not be written. Cheap enough to ask before a long run."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    if os.path.exists(target) and not os.path.isfile(target):
        raise LacewingError(f"Cannot write {path}: it is {'a folder' if target.is_dir() else 'not an ordinary file'}.")
    if os.path.exists(target) and not force:
        raise _exists(path)
    if not os.path.isdir(target.parent):
        raise LacewingError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if not os.access(target.parent, os.W_OK):
        raise LacewingError(f"Cannot write {path}: the folder {target.parent} is not writable.")
    return target


@contextmanager
def atomically(path: str | os.PathLike[str], force: bool) -> Iterator[Path]:
    """Yield a scratch path to write, which becomes `path` only once it is complete and on disk."""
    target = verify_destination(path, force)
    scratch = target.with_name(f".lacewing-{uuid4().hex}.part")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if not force:
            try:
                os.link(scratch, target)  # unlike a rename, fails if someone else has taken the name meanwhile
                return
            except OSError:  # or the file system has no hard links
                if target.exists():
                    raise _exists(path) from None
        os.replace(scratch, target)
    except OSError as error:
        raise LacewingError(f"Cannot write {path}: {os.strerror(error.errno) if error.errno else error}.") from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def _exists(path: str | os.PathLike[str]) -> LacewingError:
    return LacewingError(
        f"{path} already exists.", mend="Choose another name, or replace it with force=True (--force)."
    )
