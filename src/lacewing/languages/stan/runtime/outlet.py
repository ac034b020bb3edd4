"""Carrying containers out of branches and loops, whose own memory ends with them."""

import math
from dataclasses import dataclass

from lacewing.compiler.algebra import apply
from lacewing.compiler.arrays import Array, Shape
from lacewing.compiler.builder import current
from lacewing.compiler.control import Variable
from lacewing.compiler.ir import Scalar
from lacewing.languages.stan.runtime.context import Site
from lacewing.languages.stan.runtime.values import (
    Cheap,
    LeafType,
    Value,
    at_least_zero,
    copy_into,
    either,
    leaf_types,
    leaves,
    map_leaves,
    placeholder,
    shape_of,
)
from lacewing.languages.stan.types import Type

LARGEST_OF_UNKNOWN_SIZE = 100_000


@dataclass
class _Buffer:
    memory: Array
    sizes: list[Variable] | None = None  # where they are not known until the branch runs

    def view(self) -> Array:
        return self.memory if self.sizes is None else self.memory.reshape(*(size.get() for size in self.sizes))


class Outlet:
    """Each path `put`s its value, and gives the ticket to `take` once the paths have met."""

    def __init__(self, site: Site, type: Type) -> None:
        self.site, self.type = site, type
        self.depth = current().depth
        self.offers: list[Value] = []

    def put(self, value: Value) -> int:
        shapes = [shape_of(leaf) for leaf in leaves(value)]

        def fits(offer: Value) -> bool:
            return all(b.sizes is None and b.memory.shape == s for b, s in zip(leaves(offer), shapes, strict=True))

        ticket = next((k for k, offer in enumerate(self.offers) if fits(offer)), len(self.offers))
        if ticket == len(self.offers):
            self.offers.append(map_leaves(self._buffer, leaf_types(self.type), value))
        map_leaves(self._fill, self.offers[ticket], value)
        return ticket

    def _buffer(self, type: LeafType, value: Value) -> _Buffer:
        builder, shape = current(), shape_of(value)
        with builder.at(self.depth):
            if all(map(builder.is_visible, shape)):
                size = math.prod(map(at_least_zero, shape))  # the branch that checks the sizes may not run
                return _Buffer(Array(builder.allocate(type.element, size, zeroed=False), shape))
            memory = Array.allocate((LARGEST_OF_UNKNOWN_SIZE,), type.element, zeroed=False)
            return _Buffer(memory, [Variable(0) for _ in shape])

    def _fill(self, buffer: _Buffer, value: Value) -> None:
        if buffer.sizes is None:
            copy_into(buffer.memory, value)
            return
        cause = f"A result whose size is decided in a branch can have at most {LARGEST_OF_UNKNOWN_SIZE:,} elements."
        self.site.require(value.size <= LARGEST_OF_UNKNOWN_SIZE, lambda: cause)
        for size, length in zip(buffer.sizes, value.shape, strict=True):
            size.set(length)
        copy_into(buffer.memory.reshape(*value.shape), value)

    def take(self, ticket: Scalar) -> Value:
        if not self.offers:
            return placeholder(self.type)
        return map_leaves(lambda *buffers: _chosen(ticket, [buffer.view() for buffer in buffers]), *self.offers)


def _chosen(ticket: Scalar, views: list[Array]) -> Value:
    last = views[-1]
    if len(views) == 1:
        return last
    earlier, is_last = _chosen(ticket, views[:-1]), apply("eq", ticket, len(views) - 1)
    shape: Shape = tuple(apply("select", is_last, a, b) for a, b in zip(last.shape, earlier.shape, strict=True))
    return Cheap(shape, lambda *index: either(is_last, lambda: last.element(index), lambda: earlier.element(index)))
