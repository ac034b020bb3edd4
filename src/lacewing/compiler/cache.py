"""Object code on disk. The cache holds code that gets run, so it is used only where nobody else can write to it."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import platformdirs

MOST_BYTES = 200 * 2**20
_DIGEST_BYTES = 32


def cache_folder() -> Path | None:
    """The user's private cache, or None where there can be none."""
    try:
        folder = Path(os.environ.get("LACEWING_CACHE_DIR") or platformdirs.user_cache_dir("lacewing")) / "code"
        if folder.parts[0] == "~":  # a user with no home at all
            return None
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except (OSError, RuntimeError):
        return None
    is_shared = hasattr(os, "getuid") and (status.st_uid != os.getuid() or status.st_mode & 0o022)
    return None if is_shared or not os.access(folder, os.W_OK) else folder


def cached(key: str, make: Callable[[], bytes]) -> bytes:
    """The bytes kept under a key. They are made again where they are missing or damaged."""
    folder = cache_folder()
    if folder is None:
        return make()
    path = folder / f"{hashlib.sha256(key.encode()).hexdigest()}.o"
    if (content := _kept(path)) is not None:
        return content
    with _turn_to_make(path):
        if (content := _kept(path)) is not None:
            return content
        content = make()
        with suppress(OSError):
            _store(path, _seal(path, content) + content)
    # By the luck of the key, so that the folder is scanned about once for each hundredth of its room that is filled.
    if int(path.stem[:8], 16) < 16**8 * 100 * len(content) / MOST_BYTES:
        _evict(folder)
    return content


def _kept(path: Path) -> bytes | None:
    with suppress(OSError):
        kept = path.read_bytes()
        if kept[:_DIGEST_BYTES] == _seal(path, kept[_DIGEST_BYTES:]):
            os.utime(path)
            return kept[_DIGEST_BYTES:]
    return None


@contextmanager
def _turn_to_make(path: Path) -> Iterator[None]:
    """So that chains which start as separate processes compile once between them. Without a lock each compiles."""
    with ExitStack() as stack:
        with suppress(ImportError, OSError):
            import fcntl  # filelock takes as long to import as a small model does to compile

            lock = path.with_suffix(".lock.o")
            descriptor = os.open(lock, os.O_CREAT | os.O_RDWR, 0o600)
            stack.callback(os.close, descriptor)
            stack.callback(lock.unlink, missing_ok=True)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _store(path: Path, content: bytes) -> None:
    """Atomic, so that concurrent runs see all of a file or none. What a killed run leaves is evicted in its turn."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, suffix=".o")
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
        os.replace(name, path)
    finally:
        Path(name).unlink(missing_ok=True)


def _seal(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()


def _evict(folder: Path) -> None:
    """Drop the least recently used files beyond the size limit."""
    files = []
    for path in folder.glob("*.o"):
        with suppress(OSError):  # another run may have just removed it
            files.append((path.stat(), path))
    total = 0
    for status, path in sorted(files, key=lambda pair: -pair[0].st_mtime):
        total += status.st_size
        if total > MOST_BYTES:
            with suppress(OSError):
                path.unlink()
