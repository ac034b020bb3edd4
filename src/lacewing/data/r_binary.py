"""R's own files, RData and RDS, through rdata."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lacewing.data.dataset import Collector, Dataset
from lacewing.data.objects import add_values, is_pandas
from lacewing.errors import LacewingError


def read_r_objects(path: Path) -> dict[str, Any]:
    """The objects in the file, by name. The one object of an RDS file takes the file's name."""
    try:
        import rdata
    except ImportError:
        raise LacewingError(f"reading {path} needs rdata", mend="pip install 'lacewing[r]'") from None

    content = path.read_bytes()
    with warnings.catch_warnings(action="ignore"):  # about classes that are read as their plain values
        try:
            parsed = rdata.parser.parse_data(content)
            converted = rdata.conversion.convert(parsed)
        except Exception as error:  # rdata has no error type of its own
            mend = "Save just the data again in R, with saveRDS() or save()."
            raise LacewingError(f"{path} is not a readable R data file ({error})", mend=mend) from None
    is_workspace = parsed.object.info.type.name == "LIST"
    return dict(converted) if is_workspace else {path.stem: converted}


def read_r_binary(path: Path) -> Dataset:
    """Data frames and named lists give their entries, as if attached."""
    collector = Collector(str(path))
    for name, value in read_r_objects(path).items():
        if is_pandas(value, "DataFrame"):
            add_values(collector, value.items())
        else:
            entries = value if isinstance(value, Mapping) else {name: value}
            add_values(collector, ((key, _unboxed(item)) for key, item in entries.items() if item is not None))
    return collector.dataset


def _unboxed(value: Any) -> Any:
    """R's scalars are vectors of one."""
    return value.reshape(()) if isinstance(value, np.ndarray) and value.shape == (1,) else value
