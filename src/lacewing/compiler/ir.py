"""The intermediate representation: nested blocks of nodes of one type.

A node that has a type is a value, assigned once. All mutable state is in memory; a variable is memory of size 1.
Constants are plain Python numbers. Besides the pure operations of `operations.py`, the nodes are:

    global, parameter      memory owned by the workspace, or passed to the function
    alloc(*factors)        memory for the product of the factors, which lives until its block ends
    load(memory, index)    store(memory, index, value)    accumulate(memory, index, value)
    address(memory, index) a pointer to hand to `call`
    for(start, count)      runs its block; the node itself is the index
    while(flag)            runs its block while the flag, which is memory, is set
    if(condition)          runs one of two blocks
    target(value)          adds to the function's result, which is what gets differentiated
    fail(*details)         leaves the function with NaN and a record of why
    call(*arguments)       an outside function with effects
    swap(memory, index, value)  an atomic exchange, which orders all memory accesses between threads
    set_rounding(mode)     the processor's rounding of floats; see `rounding.py`
    choose_share(number)   picks the stretch that each loop with `shares` runs; see `sharing.py`
    share_start()          the first iteration of that stretch
    backward(*memories)    a block that runs only in the reverse sweep; `adjoint(memory)` is valid there
    table(memory, *loops)  save(memory, value, *loops)    load and store with one slot per iteration

`verifier.py` has the types of each, and `printer.py` shows a function as text.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np

Type: TypeAlias = Literal["float", "int", "bool", "pointer"]
Bounds: TypeAlias = tuple[float, float]
Scalar: TypeAlias = Any  # a Node or a Python number: staged code treats them alike

WRITES = ("store", "accumulate", "save")
SHARE, HELPER = ".share", ".helper"  # endings of the names of the functions that `sharing.py` adds


class KernelError(Exception):
    """A kernel steps outside the subset of Python that compiles."""


@dataclass(eq=False)
class Memory:
    """What is known about a stretch of memory. Two memories never overlap."""

    element: Type
    size: int | None = None
    data: np.ndarray | None = None  # the contents, where they never change
    narrow: bool = False  # holds 32-bit integers
    bounds: Bounds | None = None  # of the contents
    frozen: Block | None = None  # not written any more in this block, so loads are pure
    written_once: bool = False  # no element is written after it has been read
    zeroed: bool = False
    poisoned: bool = False  # starts as NaN
    kept: bool = False  # outlives its block, for the reverse sweep


@dataclass(eq=False)
class Block:
    parent: Block | None = None
    owner: Node | None = None
    depth: int = 0
    body: list[Node] = field(default_factory=list)

    def walk(self) -> Iterator[Node]:
        """Every node, in program order, with a control node before its contents."""
        for node in self.body:
            yield node
            for block in node.blocks:
                yield from block.walk()


@dataclass
class LoopFacts:
    independent: bool = False  # the iterations may run in any order
    stop: Scalar = None  # as it was given, so that an index check against the same value needs no code
    keeps_memory: bool = False  # what an iteration allocates is needed by the reverse sweep
    shares: tuple[int, ...] = ()  # the iteration at which each share begins, and then the count


class Node:
    """One operation. Arithmetic and ordering on nodes emit more nodes; `==` is identity, so use `equal`."""

    __slots__ = ("args", "attr", "block", "blocks", "bounds", "memory", "op", "static", "type")
    __array_ufunc__ = None  # NumPy scalars defer to the reflected operators

    block: Block
    memory: Memory

    # What the operators call. `algebra`, which is built on this module, supplies it.
    apply: ClassVar[staticmethod[..., Scalar]]

    def __init__(self, op: str, args: tuple[Scalar, ...] = (), type: Type | None = None, attr: Any = None) -> None:
        self.op = op
        self.args = args
        self.type = type
        self.attr = attr
        self.blocks: tuple[Block, ...] = ()
        self.bounds: Bounds | None = None
        # Set where the value follows from constant data and the indices of these loops alone.
        self.static: frozenset[Node] | None = None

    def __repr__(self) -> str:
        return f"<{self.op} {self.type or ''}>"

    def __bool__(self) -> bool:
        raise KernelError("this value is known only at run time, so plain Python cannot branch on it; use @kernel")

    def __add__(self, other: Scalar) -> Scalar:
        return self.apply("add", self, other)

    def __radd__(self, other: Scalar) -> Scalar:
        return self.apply("add", other, self)

    def __sub__(self, other: Scalar) -> Scalar:
        return self.apply("sub", self, other)

    def __rsub__(self, other: Scalar) -> Scalar:
        return self.apply("sub", other, self)

    def __mul__(self, other: Scalar) -> Scalar:
        return self.apply("mul", self, other)

    def __rmul__(self, other: Scalar) -> Scalar:
        return self.apply("mul", other, self)

    def __truediv__(self, other: Scalar) -> Scalar:
        return self.apply("div", self, other)

    def __rtruediv__(self, other: Scalar) -> Scalar:
        return self.apply("div", other, self)

    def __floordiv__(self, other: Scalar) -> Scalar:
        return self.apply("floordiv", self, other)

    def __rfloordiv__(self, other: Scalar) -> Scalar:
        return self.apply("floordiv", other, self)

    def __mod__(self, other: Scalar) -> Scalar:
        return self.apply("mod", self, other)

    def __rmod__(self, other: Scalar) -> Scalar:
        return self.apply("mod", other, self)

    def __pow__(self, other: Scalar) -> Scalar:
        return self.apply("pow", self, other)

    def __rpow__(self, other: Scalar) -> Scalar:
        return self.apply("pow", other, self)

    def __neg__(self) -> Scalar:
        return self.apply("neg", self)

    def __abs__(self) -> Scalar:
        return self.apply("abs", self)

    def __lt__(self, other: Scalar) -> Scalar:
        return self.apply("lt", self, other)

    def __le__(self, other: Scalar) -> Scalar:
        return self.apply("le", self, other)

    def __gt__(self, other: Scalar) -> Scalar:
        return self.apply("lt", other, self)

    def __ge__(self, other: Scalar) -> Scalar:
        return self.apply("le", other, self)

    def __and__(self, other: Scalar) -> Scalar:
        return self.apply("and", self, other)

    def __or__(self, other: Scalar) -> Scalar:
        return self.apply("or", self, other)

    __rand__ = __and__
    __ror__ = __or__


def type_of(value: Scalar) -> Type:
    if isinstance(value, Node) and value.type:
        return value.type
    if isinstance(value, float):
        return "float"
    if isinstance(value, bool | np.bool_):
        return "bool"
    if isinstance(value, int | np.integer):
        return "int"
    raise KernelError(f"expected a number, not {type(value).__name__}")


def is_scalar(value: object) -> bool:
    return isinstance(value, Node | float | int | np.integer | np.bool_)


def bounds_of(value: Scalar) -> Bounds | None:
    """The least and greatest that a value can be, NaN aside."""
    if isinstance(value, Node):
        return value.bounds
    return None if value != value else (value, value)


def is_op(value: Scalar, *ops: str) -> bool:
    return isinstance(value, Node) and value.op in ops
