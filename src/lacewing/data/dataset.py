"""Named arrays, and the rules for gathering them from several sources."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from lacewing.common import limits
from lacewing.common.errors import LacewingError, Location, element_label, without_folders
from lacewing.data.numerals import EXACT_BELOW, without_rounding_error


@dataclass(eq=False, repr=False)
class Dataset(Mapping[str, np.ndarray]):
    """Read-only float64 arrays in C order, indexed as the model indexes them, with NaN for what is missing."""

    _arrays: dict[str, np.ndarray] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)
    # Names that hold no numbers. They are not keys, and are a fault only if the model uses them.
    unreadable: dict[str, LacewingError] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)  # the paths that it was read from
    # Arrays given by columns such as y[,1], to which another file may add.
    _partial: set[str] = field(default_factory=set)

    def __getitem__(self, name: str) -> np.ndarray:
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        shapes = (f"{name}{list(array.shape) or ''}" for name, array in self.items())
        return f"Dataset({', '.join(shapes)})"


@dataclass
class Enclosed:
    """What shares a file with a model. `data` has what the user gave, and then what the file adds."""

    data: Dataset
    inits: list[Dataset] = field(default_factory=list)
    monitor: list[str] = field(default_factory=list)


class Collector:
    """Builds a dataset. `origin` names the source in messages."""

    def __init__(self, origin: str) -> None:
        self.origin = origin
        self.dataset = Dataset()

    def add(self, name: str, values: np.ndarray, *, partial: bool = False) -> None:
        """Keep a copy of the values, so that later changes to the user's array change nothing here."""
        check_shape(name, values.shape)
        array = np.array(values, dtype=np.float64, order="C")
        self._store(name, array if values.dtype.kind in "biu" else without_rounding_error(array), self.origin, partial)

    def refuse_merged_ids(self, name: str, as_given: Iterable[object]) -> None:
        """Take back an array in which different whole numbers have become one. `as_given` is read only if need be."""
        if name not in self.dataset or not (np.abs(self.dataset[name]) >= EXACT_BELOW).any():
            return
        seen: dict[float, int] = {}
        for number in (int(text) for text in map(str, as_given) if text.isdecimal() and len(text) < 300):
            if (other := seen.setdefault(float(number), number)) != number:
                cause = f"in {self.origin}, {name} holds {other} and {number}, which are too long to tell apart"
                return self.refuse(name, LacewingError(cause, mend="If they are ids, number them from 1."))

    def add_factor(self, name: str, codes: np.ndarray, levels: Sequence[object]) -> None:
        self.add(name, codes)
        listed = ", ".join(f"{code} = {level}" for code, level in enumerate(levels[:12], 1))
        more = f", and {len(levels) - 12} more" if len(levels) > 12 else ""
        self.notice(f"{name} is coded by its levels: {listed}{more}.")

    def refuse(self, name: str, error: LacewingError) -> None:
        """Record why a name cannot be used. Numbers under the same name are then in doubt too."""
        self.dataset._arrays.pop(name, None)
        self.dataset.unreadable.setdefault(name, error)
        self.dataset.origins.setdefault(name, self.origin)

    def forget(self, name: str) -> None:
        for entries in (self.dataset._arrays, self.dataset.unreadable, self.dataset.origins):
            entries.pop(name, None)

    def notice(self, text: str) -> None:
        self.dataset.notices.append(f"In {without_folders(self.origin)}, {text}")

    def merge(self, other: Dataset) -> None:
        for name, error in other.unreadable.items():
            self.dataset.origins.setdefault(name, other.origins.get(name, self.origin))
            self.refuse(name, error)
        for name, array in other.items():
            self._store(name, array, other.origins.get(name, self.origin), name in other._partial)
        self.dataset.notices.extend(other.notices)
        self.dataset.files.extend(other.files)

    def _store(self, name: str, array: np.ndarray, origin: str, partial: bool) -> None:
        dataset = self.dataset
        if name in dataset.unreadable:
            return
        if name in dataset:
            earlier, first = dataset[name], dataset.origins[name]
            sources = f"twice in {origin}" if first == origin else f"in both {first} and {origin}"
            if partial and name in dataset._partial and earlier.ndim == array.ndim:
                array = _joined(name, earlier, array, sources)
                origin = origin if first == origin else f"{first} and {origin}"
            else:
                _verify_same(name, earlier, array, sources)
                return
        array.flags.writeable = False
        dataset._arrays[name] = array
        dataset.origins[name] = origin
        if partial:
            dataset._partial.add(name)


def check_shape(name: str, shape: Sequence[int], location: Location | None = None) -> None:
    """Refuse an array past the limits, before any memory is taken for it."""
    if len(shape) > limits.DIMENSIONS:
        raise LacewingError(f"{name} has more than {limits.DIMENSIONS} dimensions", location)
    if math.prod(max(extent, 1) for extent in shape) > limits.ARRAY_ELEMENTS:
        raise LacewingError(f"{name} has more than the limit of {limits.ARRAY_ELEMENTS:,} elements", location)


def _joined(name: str, first: np.ndarray, second: np.ndarray, sources: str) -> np.ndarray:
    shape = tuple(map(max, first.shape, second.shape))
    check_shape(name, shape)
    whole = np.full(shape, np.nan)
    whole[tuple(map(slice, first.shape))] = first
    corner = whole[tuple(map(slice, second.shape))]
    np.copyto(corner, second, where=np.isnan(corner))
    _verify_same(name, corner, np.where(np.isnan(second), corner, second), sources)
    return whole


def _verify_same(name: str, first: np.ndarray, second: np.ndarray, sources: str) -> None:
    if first.shape != second.shape:
        if first.size == second.size == 1:  # R cannot tell a scalar from a vector of one
            return _verify_same(name, first.reshape(()), second.reshape(()), sources)
        detail = f"shapes: {list(first.shape)} and {list(second.shape)}"
    else:
        differs = (first != second) & ~(np.isnan(first) & np.isnan(second))
        if not differs.any():
            return
        index = tuple(int(i) for i in np.unravel_index(differs.argmax(), differs.shape))
        detail = f"values: {element_label(name, index)} is {first[index]:.15g} and {second[index]:.15g}"
    raise LacewingError(f"{name} is given {sources}, with different {detail}", mend="Remove or rename one of them.")
