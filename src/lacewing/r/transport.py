"""Arrays cross as bytes in R's column order, since Debian's reticulate 1.28 cannot convert those of NumPy 2."""

from typing import Any

import numpy as np

R_NA = 0x7FF00000000007A2  # the NaN that R prints as NA


def from_r(value: Any) -> Any:
    if isinstance(value, dict):
        if value.keys() != {".doubles", ".dim"}:
            return {name: from_r(item) for name, item in value.items()}
        shape = np.frombuffer(value[".dim"]).astype(int)
        array = np.frombuffer(value[".doubles"]).reshape(shape, order="F")
        return np.where(np.isnan(array), np.nan, array)  # NA is a signalling NaN, of which NumPy would warn
    return [from_r(item) for item in value] if isinstance(value, list) else value


def to_r(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: to_r(item) for name, item in value.items()}
    if isinstance(value, np.ndarray):
        doubles = bytearray(8 * value.size)
        array = np.frombuffer(doubles).reshape(value.shape, order="F")
        array[...] = value
        array.view(np.uint64)[np.isnan(array)] = R_NA
        return {".doubles": doubles, ".dim": list(value.shape)}
    return [to_r(item) for item in value] if isinstance(value, list) else value
