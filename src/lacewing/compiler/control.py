"""Loops, branches, variables and failures, for code that builds IR directly."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lacewing.compiler.algebra import apply, convert
from lacewing.compiler.builder import Failure, current
from lacewing.compiler.ir import Block, KernelError, LoopFacts, Node, Scalar, Type, bounds_of, type_of

MOST_DETAILS = 8


class Variable:
    """A mutable scalar."""

    def __init__(self, initial: Scalar, type: Type | None = None) -> None:
        self.type = type or type_of(initial)
        self.pointer = current().allocate(self.type, zeroed=False)
        self.set(initial)

    def get(self) -> Node:
        return current().load(self.pointer)

    def set(self, value: Scalar) -> None:
        current().effect("store", self.pointer, 0, convert(value, self.type))

    def add(self, value: Scalar) -> None:
        """Add to a sum, whose terms may be taken in any order."""
        current().effect("accumulate", self.pointer, 0, convert(value, self.type))


@contextmanager
def loop(start: Scalar, stop: Scalar, independent: bool = False) -> Iterator[Node]:
    """Run the body for each index from `start` up to `stop`, which is left out."""
    if "float" in (type_of(start), type_of(stop)):
        raise KernelError("the limits of a loop must be integers")
    builder = current()
    start, stop = convert(start, "int"), convert(stop, "int")
    count = stop - start
    index = Node("for", (start, apply("select", count < 0, 0, count)), "int", LoopFacts(independent, stop))
    index.block = builder.new_block(index)
    first, last = bounds_of(start), bounds_of(stop) or (-math.inf, math.inf)
    if first and first[0] < last[1]:
        index.bounds = first[0], last[1] - 1
    if not any(isinstance(arg, Node) for arg in index.args):
        index.static = frozenset([index])
    with builder.inside(index.block):
        yield index
    builder.append(index)


@contextmanager
def repeat_while(flag: Variable) -> Iterator[None]:
    """Run the body for as long as the flag is set. The workspace's stop flag ends it too."""
    builder = current()
    node = Node("while", (flag.pointer,), attr=LoopFacts())
    with builder.inside(builder.new_block(node)):
        yield
    builder.append(node)


@contextmanager
def branches(condition: Scalar) -> Iterator[tuple[Block, Block]]:
    """Two blocks to fill, of which the first runs where the condition holds."""
    builder = current()
    node = Node("if", (convert(condition, "bool"),))
    yield builder.new_block(node), builder.new_block(node)
    if any(block.body for block in node.blocks):
        builder.append(node)


@contextmanager
def when(condition: Scalar) -> Iterator[None]:
    if condition is True:
        yield
        return
    with branches(condition) as (taken, _), current().inside(taken):
        yield


def add_to_target(value: Scalar) -> None:
    current().effect("target", convert(value, "float"))


def fail(explain: Callable[..., Exception], *details: Scalar, fatal: bool = True) -> None:
    """Leave the function. `explain` gets the details, as floats, and makes the exception that the caller raises."""
    builder = current()
    recorded = [convert(detail, "float") for detail in details[:MOST_DETAILS]]
    builder.module.failures.append(Failure(explain, len(recorded), fatal))
    builder.effect("fail", *recorded, attr=len(builder.module.failures) - 1)


def pass_on_failure() -> None:
    """Leave the function, keeping the record that a function called by it has left."""
    current().effect("fail")


def require(condition: Scalar, explain: Callable[..., Exception], *details: Scalar, fatal: bool = True) -> None:
    violated = apply("not", condition)
    if violated is not False:
        with when(violated):
            fail(explain, *details, fatal=fatal)
