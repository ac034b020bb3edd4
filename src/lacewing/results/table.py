"""Draws as users address them: by variable, element, range or level name."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lacewing.common.errors import LacewingError, suggestion
from lacewing.common.wording import listing
from lacewing.inference.draws import Draws
from lacewing.results.record import Levels
from lacewing.target.quantities import Quantity

Positions = NDArray[np.int64]

SUBSCRIPTED = re.compile(r"\s*([^\[]+?)\s*\[(.*)\]\s*", re.DOTALL)
RANGE = re.compile(r"(\d{1,18})?\s*:\s*(\d{1,18})?")
NUMBERED_LABEL = re.compile(r"[\w.]+\[[\d,]+\]")


class NotRecorded(LacewingError, KeyError):
    """A name or element that a fit does not hold."""


@dataclass(frozen=True)
class Pick:
    """Some recorded elements of one quantity."""

    quantity: Quantity
    columns: Positions
    single_axes: tuple[int, ...] = ()  # subscripted by one index, and so dropped from an array


@dataclass(frozen=True)
class Table:
    """Draws, with the names of the levels along their axes."""

    draws: Draws
    levels: Levels

    @property
    def width(self) -> int:
        return self.draws.values.shape[2]

    @cached_property
    def variables(self) -> dict[str, Pick]:
        """Each quantity whole, by name."""
        picks, start = {}, 0
        for quantity in self.draws.quantities:
            picks[quantity.name] = Pick(quantity, np.arange(start, start + len(quantity.elements)))
            start += len(quantity.elements)
        return picks

    @cached_property
    def labels(self) -> list[str]:
        """By column, with level names where there are any: beta[1], effect[north]."""
        labels = []
        for quantity in self.draws.quantities:
            if quantity.shape and quantity.name in self.levels:
                labels += [f"{quantity.name}[{subscript}]" for subscript in self.subscripts(quantity)]
            else:
                labels += quantity.labels()
        return labels

    @cached_property
    def _labelled(self) -> dict[str, int]:
        return {label: column for column, label in enumerate(self.labels)}

    @cached_property
    def numbered(self) -> dict[str, int]:
        """Columns by the labels that a verdict uses, which know nothing of levels."""
        labels = (label for quantity in self.draws.quantities for label in quantity.labels())
        return {label: column for column, label in enumerate(labels)}

    def columns_of(self, numbered_labels: Iterable[str]) -> list[int]:
        """The columns of a verdict's labels; the log density has none."""
        return [self.numbered[label] for label in numbered_labels if label in self.numbered]

    def with_level_names(self, text: str) -> str:
        """Rewrite the numbered labels in a text."""

        def rename(match: re.Match[str]) -> str:
            return self.labels[self.numbered[match[0]]] if match[0] in self.numbered else match[0]

        return NUMBERED_LABEL.sub(rename, text) if self.levels else text

    def axis_levels(self, quantity: Quantity) -> list[list[str] | None]:
        given = self.levels.get(quantity.name) or [None] * len(quantity.shape)
        return [None if names is None else [str(name) for name in names] for names in given]

    def subscripts(self, quantity: Quantity) -> list[str]:
        """What stands between the brackets of each element's label."""
        axes = [
            [names[i] if names else str(i + 1) for i in index.tolist()]
            for index, names in zip(indices(quantity), self.axis_levels(quantity), strict=True)
        ]
        return [",".join(parts) for parts in zip(*axes, strict=True)]

    def pick(self, key: str) -> Pick:
        """Resolve beta, beta[1], S[1,2], r[1:5], S[1,] or effect[north]."""
        if key in self.variables:
            return self.variables[key]
        if (column := self._labelled.get(key)) is not None:  # a level's name may hold a comma or a bracket
            whole = list(self.variables.values())[self.owners([column])[0]]
            every_axis = tuple(range(len(whole.quantity.shape)))
            return Pick(_part(whole.quantity, whole.columns == column), np.array([column]), every_axis)
        match = SUBSCRIPTED.fullmatch(key)
        name = match[1] if match else key.strip()
        if name not in self.variables:
            mend = suggestion(name, self.variables) or f"It holds {listing(list(self.variables), 12) or 'nothing'}."
            raise NotRecorded(f"The fit has no quantity called {name}.", mend=mend)
        whole = self.variables[name]
        if not match:
            return whole
        quantity = whole.quantity
        rank = len(quantity.shape)
        parts = [part.strip() for part in match[2].split(",")]
        if len(parts) != rank:
            raise NotRecorded(f"{name} has {rank} {'index' if rank == 1 else 'indices'}, but {key} gives {len(parts)}.")

        kept = np.ones(len(whole.columns), bool)
        single_axes = []
        for axis, (index, names) in enumerate(zip(indices(quantity), self.axis_levels(quantity), strict=True)):
            first, last, single = _bounds(key, parts[axis], quantity.shape[axis], names or [])
            kept &= (index >= first - 1) & (index < last)
            if single:
                single_axes.append(axis)
        if not kept.any():
            raise NotRecorded(f"{key} was not recorded.", mend="It is data, undefined, or left out of `monitor`.")
        return Pick(_part(quantity, kept), whole.columns[kept], tuple(single_axes))

    def owners(self, columns: Sequence[int] | Positions) -> Positions:
        """For each column, the position of its quantity."""
        return np.searchsorted(np.cumsum([len(q.elements) for q in self.draws.quantities]), columns, side="right")

    def take(self, columns: Sequence[int] | Positions) -> "Table":
        """A table of these columns, with variables in the order of their first mention."""
        wanted = np.asarray(columns, np.int64)
        wholes = list(self.variables.values())
        quantities, taken = [], [np.zeros(0, np.int64)]
        for owner in dict.fromkeys(self.owners(wanted).tolist()):
            kept = np.isin(wholes[owner].columns, wanted)
            quantities.append(_part(wholes[owner].quantity, kept))
            taken.append(wholes[owner].columns[kept])
        return Table(Draws(quantities, self.draws.values[:, :, np.concatenate(taken)], self.draws.stats), self.levels)

    def leading(self, most: int, first: Sequence[int] = ()) -> list[int]:
        """At most so many columns: up to half from `first`, then the opening elements of every variable in turn."""

        def in_turn() -> Iterator[int]:
            yield from first[: most // 2]
            by_size = sorted((pick.columns for pick in self.variables.values()), key=len)
            for position in range(most):
                by_size = [columns for columns in by_size if position < len(columns)]
                yield from (int(columns[position]) for columns in by_size)

        chosen: set[int] = set()
        for column in in_turn():
            chosen.add(column)
            if len(chosen) == most:
                break
        return sorted(chosen)


def indices(quantity: Quantity) -> tuple[Positions, ...]:
    """For each axis, the zero-based index of every recorded element."""
    return np.unravel_index(quantity.elements, quantity.shape) if quantity.shape else ()


def _part(quantity: Quantity, kept: NDArray[np.bool_]) -> Quantity:
    return replace(
        quantity, elements=quantity.elements[kept], discrete=quantity.discrete[kept], unknown=quantity.unknown[kept]
    )


def _bounds(key: str, subscript: str, size: int, names: list[str]) -> tuple[int, int, bool]:
    """The first and last index that a subscript covers, counted from 1, and whether it is a single index."""
    if subscript in names:
        return names.index(subscript) + 1, names.index(subscript) + 1, True
    if span := RANGE.fullmatch(subscript or ":"):
        first, last = int(span[1] or 1), int(span[2] or size)
    elif re.fullmatch(r"-?\d{1,18}", subscript):
        first = last = int(subscript)
    else:
        mend = suggestion(subscript, names) or (f"The levels are {listing(names, 12)}." if names else None)
        raise NotRecorded(f"In {key}, {subscript} is not an index, a range or a level.", mend=mend)
    if not 1 <= first <= last <= size:
        raise NotRecorded(f"{key} is out of range: that index runs from 1 to {size}.")
    return first, last, not span
