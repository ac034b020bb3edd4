"""Which slot an element of a variable is in at a given time. Every write gets a slot of its own."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lacewing.common.arrays import Ints
from lacewing.graph.expressions import Length, settled, spread
from lacewing.graph.slots import Variable
from lacewing.languages.stan.lifting.variation import Unliftable

Shape = tuple[Length, ...]


class Named:
    """A variable that is never assigned: a parameter, or data."""

    def __init__(self, variable: Variable) -> None:
        self.variable = variable

    def shape(self, times: Ints) -> Shape:
        return self.variable.shape

    def versions(self, times: Ints) -> Ints:
        return np.zeros(len(times), int)

    def slots(self, times: Ints, offsets: Ints) -> Ints:
        return (self.variable.start + offsets).astype(np.int32)


class Assigned:
    """All declarations come first, then all writes, and then the reads. Each declaration makes new addresses."""

    def __init__(self, unset: int) -> None:
        self.unset = unset  # the slot for an element that has no value yet
        self._declarations: list[Ints] = []  # rows: the time, and then the sizes
        self._writes: list[Ints] = []  # rows: the address, the time and the slot

    def declare(self, times: Ints, shape: Shape) -> None:
        self._declarations.append(np.array([times, *(np.broadcast_to(n, len(times)) for n in shape)], np.int64))

    def write(self, times: Ints, offsets: Ints, slots: Ints) -> None:
        self._writes.append(np.array([self._addresses(times, offsets), times, slots], np.int64))

    @cached_property
    def _declared(self) -> tuple[Ints, Ints, Ints]:
        table = np.hstack(self._declarations)
        table = table[:, np.argsort(table[0])]
        sizes = table[1:].prod(axis=0)
        return table[0], table[1:], np.cumsum(sizes) - sizes

    @cached_property
    def _written(self) -> tuple[int, Ints, Ints, Ints]:
        """A span of time that holds all writes, their keys in order, their slots, and their times in order."""
        addresses, times, slots = np.hstack([np.array([[-1], [0], [self.unset]]), *self._writes])
        span = int(times.max()) + 2
        order = np.argsort(addresses * span + times, kind="stable")
        return span, (addresses * span + times)[order], slots[order], np.sort(times)

    def _latest(self, times: Ints) -> Ints:
        return np.searchsorted(self._declared[0], times, "right") - 1

    def _addresses(self, times: Ints, offsets: Ints) -> Ints:
        return self._declared[2][self._latest(times)] + offsets

    def shape(self, times: Ints) -> Shape:
        return tuple(map(settled, self._declared[1][:, self._latest(times)]))

    def versions(self, times: Ints) -> Ints:
        """Equal for times between which nothing changes."""
        return np.searchsorted(self._written[3], times) + self._latest(times)

    def slots(self, times: Ints, offsets: Ints) -> Ints:
        """As they are just before those times."""
        (span, keys, slots, _), addresses = self._written, self._addresses(times, offsets)
        found = np.searchsorted(keys, addresses * span + np.minimum(times, span - 1)) - 1
        return np.where(keys[found] // span == addresses, slots[found], self.unset).astype(np.int32)


class Positions(NamedTuple):
    """An index that picks several elements of an axis in each row. They count from 1, and lie end to end."""

    sizes: Ints
    values: Ints

    @staticmethod
    def between(lower: Ints, upper: Ints) -> "Positions":
        sizes = np.maximum(upper - lower + 1, 0)
        owners, offsets = spread(sizes)
        return Positions(sizes, lower[owners] + offsets)


def select(shape: Shape, keys: Sequence[tuple[int, Ints | Positions]], count: int) -> tuple[Ints, Ints]:
    """The row and the flat position of each element that keys pick. Each comes with its axis; the last is fastest."""
    owners, offsets = np.arange(count), np.zeros(count, np.int64)
    for axis, key in keys:
        if isinstance(key, Positions):
            parents, places = spread(key.sizes[owners])
            owners, offsets = owners[parents], offsets[parents]
            index = key.values[(np.cumsum(key.sizes) - key.sizes)[owners] + places]
        else:
            index = key[owners]
        size, stride = (n if np.ndim(n) == 0 else n[owners] for n in (shape[axis], math.prod(shape[axis + 1 :])))  # type: ignore[index]
        if ((index < 1) | (index > size)).any():
            raise Unliftable
        offsets = offsets + (index - 1) * stride
    return owners, offsets
