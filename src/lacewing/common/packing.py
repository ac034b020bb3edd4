"""Plain values and arrays as bytes, with nothing pickled."""

import json
from io import BytesIO
from typing import Any

import numpy as np

State = dict[str, Any]  # what JSON can hold, and arrays of numbers

_ARRAY = "__array__"


def pack(state: State) -> bytes:
    """As an .npz archive, with JSON in the array `outline`. Each member has a checksum."""
    arrays: dict[str, Any] = {}
    names: dict[int, str] = {}  # the chains share their metric, which is stored once

    def set_aside(value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value.item() if isinstance(value, np.generic) else float(value)
        name = names.setdefault(id(value), str(len(names)))
        arrays[name] = value
        return {_ARRAY: name}

    outline = np.frombuffer(json.dumps(state, default=set_aside).encode(), np.uint8)
    archive = BytesIO()
    np.savez(archive, outline=outline, **arrays)
    return archive.getvalue()


def unpack(packed: bytes) -> State:
    with np.load(BytesIO(packed), allow_pickle=False) as archive:
        arrays = dict(archive)
    return json.loads(
        arrays["outline"].tobytes(), object_hook=lambda item: arrays[item[_ARRAY]] if _ARRAY in item else item
    )
