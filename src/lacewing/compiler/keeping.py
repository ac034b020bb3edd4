"""lacewing's own kernels, kept on disk under the state of its source, so that later processes need not lower them.

Lowering the sampler takes longer than all the draws of a small model.
"""

import base64
import hashlib
import json
import os
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from lacewing.compiler.builder import Failure, Module
from lacewing.compiler.cache import cached
from lacewing.compiler.jit import Compiled, Image, host
from lacewing.compiler.operations import Symbol

Notes = dict[str, Any]  # what JSON can hold


def _file_states(folder: str) -> Iterator[str]:
    for entry in os.scandir(folder):
        if entry.name.endswith(".py"):
            status = entry.stat()
            yield f"{entry.path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        elif entry.is_dir() and entry.name != "__pycache__":
            yield from _file_states(entry.path)


def _source_state() -> str | None:
    try:
        states = sorted(_file_states(os.path.dirname(os.path.dirname(__file__))))
    except OSError:
        return None
    return hashlib.sha256(os.fsencode("\n".join(states))).hexdigest() if states else None


_SOURCE = _source_state()  # as it is on import, since an upgrade does not change a running process


def lasting_name(item: Any) -> str | None:
    """What any process would call this. None for what is not wholly decided by lacewing's source."""
    if isinstance(item, tuple):
        names = [lasting_name(part) for part in item]
        return None if None in names else str(names)
    if item is None or item is tuple or isinstance(item, str | int | np.dtype):
        return repr(item)
    module, name = getattr(item, "__module__", ""), getattr(item, "__qualname__", "")
    is_own = module.startswith("lacewing.") and getattr(sys.modules.get(module), name, None) is item
    return f"{module}.{name}" if is_own else None


def kept(identity: Any, make: Callable[[], tuple[Compiled, Notes]]) -> tuple[Compiled, Notes]:
    """What `make` gives, which `identity` decides. The module of one that is read from disk has no functions."""
    if _SOURCE is None or (name := lasting_name(identity)) is None:
        return make()
    made = cache(make)
    saved = json.loads(cached(f"kernel {_SOURCE} {sys.version} {host()} {name}", lambda: _packed(*made())))
    if made.cache_info().currsize:
        return made()
    module = Module()
    for dtype, size, data, initial in saved["memories"]:
        memory = module.slot(np.dtype(dtype), size)
        memory.data = None if data is None else np.array(data, dtype)
        if initial is not None:
            module.initial[memory] = np.array(initial, dtype)

    def explain(position: int, *details: float) -> Exception:
        return made()[0].module.failures[position].explain(*details)

    module.failures = [Failure(partial(explain, k), *rest) for k, rest in enumerate(saved["failures"])]
    code, symbols, *rest = saved["image"]
    image = Image(base64.b64decode(code), [Symbol(*symbol) for symbol in symbols], *rest)
    return Compiled.linked(module, image), saved["notes"]


def _packed(compiled: Compiled, notes: Notes) -> bytes:
    module, (code, symbols, *rest) = compiled.module, compiled.image
    memories = [
        (
            "f8" if memory.element == "float" else "i4" if memory.narrow else "i8",
            memory.size,
            *(None if array is None else array.tolist() for array in (memory.data, module.initial.get(memory))),
        )
        for memory in module.memories
    ]
    image = [base64.b64encode(code).decode(), [(symbol.library, symbol.name) for symbol in symbols], *rest]
    failures = [(failure.details, failure.fatal) for failure in module.failures]
    return json.dumps({"memories": memories, "failures": failures, "image": image, "notes": notes}).encode()
