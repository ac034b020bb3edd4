"""Stan's values while a function is being built.

A scalar is a Python number or a node. A container is a `View` over all its dimensions, and is lazy unless it is an
`Array`. A tuple is a Python tuple, and an array of tuples is a tuple of arrays.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from lacewing.compiler import static
from lacewing.compiler.algebra import apply, convert
from lacewing.compiler.arrays import Array, Computed, Shape, View
from lacewing.compiler.builder import current
from lacewing.compiler.control import Variable, loop
from lacewing.compiler.flow import Flow
from lacewing.compiler.ir import Block, Node, Scalar, Type, is_op, type_of
from lacewing.languages.stan import types

Value: TypeAlias = Any

MOST_UNROLLED = 4  # elements
UNSET: dict[Type, Scalar] = {"float": np.float64(math.nan), "int": -(2**31)}


def element_type(type: types.Type) -> Type:
    return "int" if type.base == "int" else "float"


@dataclass(frozen=True)
class LeafType:
    element: Type
    rank: int


def leaf_types(type: types.Type, outer_rank: int = 0) -> Any:
    """The type of each scalar or container in a value, arranged as the value is."""
    if type.members:
        return tuple(leaf_types(member, outer_rank + type.rank) for member in type.members)
    return LeafType(element_type(type), outer_rank + type.rank)


def placeholder(type: types.Type) -> Value:
    """A value for code that is never reached."""
    return unwrapped(map_leaves(lambda leaf: Unset((0,) * leaf.rank, leaf.element), leaf_types(type)))


class Cheap(Computed):
    """A view whose elements cost no more to make again than to fetch."""


class Unset(Cheap):
    """A container that has been declared, but not yet given memory."""

    def __init__(self, shape: Shape, type: Type) -> None:
        super().__init__(shape, lambda *_: UNSET[type])
        self.type = type


class Local(Array):
    """Memory that remembers its latest stores, so that reading them back takes no load.

    Tiny arrays thus stay in registers, and an array that each iteration writes and reads is dropped as dead.
    """

    def __init__(self, array: Array, stores: dict[tuple[Node | None, int], tuple[Scalar, Block]]) -> None:
        super().__init__(array.pointer, array.shape, array.offset, array.strides)
        self.stores = stores

    @staticmethod
    def fresh(shape: Shape, type: Type) -> "Local":
        return Local(Array.allocate(shape, type, zeroed=False), {})

    @property
    def is_mutable(self) -> bool:
        return self.pointer.memory.frozen is None

    def part(self, starts: Sequence[Scalar], lengths: Sequence[Scalar | None]) -> "Local":
        return Local(super().part(starts, lengths), self.stores)

    def _key(self, index: Sequence[Scalar]) -> tuple[Node | None, int]:
        position = self.position(index)
        if not isinstance(position, Node):
            return None, position
        return position.args if position.op == "add" and not isinstance(position.args[1], Node) else (position, 0)  # type: ignore[return-value]

    def element(self, index: Sequence[Scalar]) -> Scalar:
        value, block = self.stores.get(self._key(index), (None, None))
        blocks = current().open
        if block in blocks:
            since = blocks[blocks.index(block) + 1 :]
            # A loop that was entered after the store may yet write here.
            if not self.is_mutable or all(is_op(inner.owner, "if") for inner in since):
                return value
        return super().element(index)

    def write(self, index: Sequence[Scalar], value: Scalar, op: str = "store") -> None:
        value, key = convert(value, self.type), self._key(index)
        super().write(index, value, op)
        for other in [other for other in self.stores if other[0] is not key[0] or other == key]:
            del self.stores[other]
        if op == "store":
            self.stores[key] = value, current().open[-1]


def leaves(value: Value) -> list[Value]:
    return [leaf for member in value for leaf in leaves(member)] if isinstance(value, tuple) else [value]


def map_leaves(function: Callable[..., Value], *values: Value) -> Value:
    if isinstance(values[0], tuple):
        return tuple(map_leaves(function, *members) for members in zip(*values, strict=True))
    return function(*values)


def shape_of(value: Value) -> Shape:
    return value.shape if isinstance(value, View) else ()


def element_of(value: Value, index: Sequence[Scalar]) -> Scalar:
    """A scalar stands for every element."""
    return value.element(index) if isinstance(value, View) else value


def unwrapped(value: Value) -> Value:
    """Scalars in place of the views of no dimensions that hold a tuple's members."""
    return map_leaves(lambda leaf: leaf.element(()) if isinstance(leaf, View) and not leaf.shape else leaf, value)


def is_cheap(value: Value) -> bool:
    return not isinstance(value, View) or isinstance(value, Array | Cheap)


def is_mutable(value: Value) -> bool:
    return any(isinstance(leaf, Local) and leaf.is_mutable for leaf in leaves(value))


def is_tiny(shape: Shape, limit: float = MOST_UNROLLED) -> bool:
    return not any(isinstance(length, Node) for length in shape) and math.prod(shape) <= limit


def rearranged(shape: Shape, function: Callable[..., Scalar], *sources: Value) -> View:
    """A view that only picks elements from its sources."""
    return (Cheap if all(map(is_cheap, sources)) else Computed)(shape, function)


def item(view: View, *index: Scalar) -> Value:
    """What lies at the first few indices, which are known to be in range."""
    if len(index) == view.ndim:
        return view.element(index)
    rest = view.shape[len(index) :]
    if isinstance(view, Array):
        return view.part([*index, *[0] * len(rest)], [*[None] * len(index), *rest])
    return rearranged(rest, lambda *inner: view.element((*index, *inner)), view)


def transposed(matrix: View) -> View:
    return rearranged(matrix.shape[::-1], lambda *index: matrix.element(index[::-1]), matrix)


def converted(view: View, type: Type) -> View:
    return rearranged(view.shape, lambda *index: convert(view.element(index), type), view)


def each(shape: Shape, body: Callable[..., None], independent: bool = True, unrolled: int = MOST_UNROLLED) -> None:
    """Call `body` with each index in row-major order, as straight-line code where there are few."""
    if is_tiny(shape, max(unrolled, 1)):
        for index in np.ndindex(shape):
            body(*index)
    elif shape[0] == 1:
        each(shape[1:], lambda *rest: body(0, *rest), independent, unrolled)
    else:
        with loop(0, shape[0], independent) as first:
            each(shape[1:], lambda *rest: body(first, *rest), independent, min(unrolled, 2))


def nest(shape: Shape, body: Callable[..., None], *outer: Scalar) -> None:
    """As `each`, but the body is built exactly once, and the order is kept."""
    if not shape:
        return body(*outer)
    with loop(0, shape[0]) as index:
        nest(shape[1:], body, *outer, index)


def copy_into(place: Any, value: Value, independent: bool = True) -> None:
    each(place.shape, lambda *index: place.write(index, element_of(value, index)), independent)


def mutable_copy(value: Value) -> Local:
    if isinstance(value, Unset) and value.type == "float":
        place = Local.fresh(value.shape, "float")
        place.pointer.memory.poisoned = True
        return place
    builder, depth, places = current(), current().depth, list[Local]()

    def write(*index: Scalar) -> None:
        element = element_of(value, index)
        if not places:  # only now is the type known
            with builder.at(depth):
                places.append(Local.fresh(shape_of(value), "float" if type_of(element) == "float" else "int"))
        places[0].write(index, element)

    each(shape_of(value), write)
    return places[0] if places else Local.fresh(value.shape, getattr(value, "type", "float"))


def snapshot(value: Value) -> Value:
    """A read-only copy, which later assignments leave alone."""

    def copied(leaf: Value) -> Value:
        if not isinstance(leaf, View):
            return leaf
        place = mutable_copy(leaf)
        place.pointer.memory.written_once = True
        place.freeze()
        return place

    return map_leaves(copied, value)


def stored(value: Value) -> Value:
    """The value in a form whose elements can be read many times."""
    return map_leaves(lambda leaf: leaf if is_cheap(leaf) else snapshot(leaf), value)


def stack(shape: Shape, part: Callable[..., Value]) -> Value:
    """A container with a part at each index. Each is made once, and all have a size that is known beforehand."""
    if not shape:
        return part()
    builder, depth, places = current(), current().depth, list[Local]()

    def write(*index: Scalar) -> None:
        value = part(*index)
        if not places:
            with builder.at(depth):
                type: Type = "float" if isinstance(value, View) else type_of(value)
                places.append(Local.fresh((*shape, *shape_of(value)), type))
        rest = shape_of(value)
        copy_into(places[0].part([*index, *[0] * len(rest)], [*[None] * len(index), *rest]), value)

    nest(shape, write)
    places[0].freeze()
    return places[0]


def over_leading_axes(function: Callable[[View], Value], value: View, count: int) -> Value:
    return stack(value.shape[:count], lambda *index: function(item(value, *index) if index else value))


def from_numpy(values: np.ndarray) -> Value:
    """Data. Only integer scalars become part of the code."""
    if values.ndim:
        return Array.constant(values) if values.flags.c_contiguous else Array.constant(values.T).T
    return Array.constant(values.reshape(1)).element([0]) if values.dtype.kind == "f" else int(values)


def folded(value: Scalar) -> Scalar:
    """An integer as a Python number, where it follows from the data."""
    is_known = isinstance(value, Node) and value.type == "int" and value.static == frozenset()
    return int(static.evaluate(value)) if is_known else value


def may_vary(value: Scalar) -> bool:
    """Whether a real may depend on a parameter."""
    if not isinstance(value, Node) or value.static is not None or value.type != "float":
        return False
    return value.op != "int_to_float" and not (value.op == "load" and value.args[0].memory.data is not None)


def either(condition: Scalar, then: Callable[[], Scalar], otherwise: Callable[[], Scalar]) -> Scalar:
    """One of two scalars, of which only the chosen one reads memory."""
    return Flow({}).branch(condition, then, otherwise)


def at_least_zero(length: Scalar) -> Scalar:
    length = static.narrowed(length)
    return apply("select", length < 0, 0, length)


class _Folded(Exception):
    """A loop turned out to depend on data alone, so it is abandoned."""

    def __init__(self, terms: np.ndarray) -> None:
        self.terms = terms


def _fold_if_data(term: Scalar, index: Sequence[Scalar]) -> None:
    loops = {i for i in index if isinstance(i, Node)}
    if isinstance(term, Node) and term.static == loops and static.is_affordable(term):
        raise _Folded(static.evaluate(term))


def total(shape: Shape, term: Callable[..., Scalar], type: Type = "float", unrolled: int = MOST_UNROLLED) -> Scalar:
    """The sum of a term over all indices."""
    if is_tiny(shape, unrolled):
        return sum((term(*index) for index in np.ndindex(shape)), start=convert(0, type))
    result = Variable(0, type)

    def add(*index: Scalar) -> None:
        value = term(*index)
        if all(isinstance(i, Node) for i in index) and not _has_checks(index[0]):
            _fold_if_data(value, index)
        result.add(value)

    try:
        each(shape, add, unrolled=0)
    except _Folded as data:
        return from_numpy(np.asarray(data.terms.sum()))
    return result.get()


def _has_checks(index: Node) -> bool:
    return any(node.op == "fail" for block in current().open[index.block.depth :] for node in block.walk())


def known_array(value: Value) -> np.ndarray | None:
    """The elements of a container or a scalar, where they follow from the data without running any code."""
    shape, builder = shape_of(value), current()
    if not is_tiny(shape, static.MOST_ITERATIONS):
        return None
    if 0 in shape:
        return np.zeros(shape)
    found: list[np.ndarray] = []

    def probe(*index: Node) -> None:
        element = element_of(value, index)
        if not isinstance(element, Node):
            found.append(np.full(shape, element))
        elif element.static is not None and element.static <= set(index):
            lengths = [length if i in element.static else 1 for i, length in zip(index, shape, strict=True)]
            found.append(np.array(np.broadcast_to(static.evaluate(element).reshape(lengths), shape)))

    with builder.inside(builder.new_block(Node("probe"))):  # never joins the function
        nest(shape, probe)
    return found[0] if found else None
