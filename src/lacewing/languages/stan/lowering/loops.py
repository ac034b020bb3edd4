"""Loops: unrolled where they are short, and turned into views where they only define elements."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lacewing.common import limits
from lacewing.compiler.algebra import convert
from lacewing.compiler.arrays import Computed, Shape, View
from lacewing.compiler.builder import current
from lacewing.compiler.ir import Node, Scalar, bounds_of, is_op
from lacewing.compiler.rows import Rows
from lacewing.languages.stan import syntax
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.lowering.usage import leaves_loop, plain_name, usage
from lacewing.languages.stan.runtime.context import Site
from lacewing.languages.stan.runtime.values import (
    element_type,
    item,
    leaves,
    map_leaves,
    snapshot,
    stored,
)

MOST_UNROLLED_ITERATIONS = 8
UNROLLING_BUDGET = 450  # in nodes of the syntax tree
WEIGHT_OF_CONTAINER = 12
LENIENCE_FOR_ONE_RUN = 100  # transformed data may take far longer than a gradient


def execute(frame: Frame, loop: syntax.For | syntax.ForEach | syntax.While) -> None:
    flow, used = frame.flow, usage(loop)
    if isinstance(loop, syntax.While):
        flow.while_true(
            lambda: frame.truth(loop.condition), lambda: frame.run(loop.body), used.written, used.only_added_to
        )
        return
    value_at: Callable[[Scalar], object]
    if isinstance(loop, syntax.For):
        start, stop, value_at = frame.value(loop.lower), frame.value(loop.upper) + 1, lambda k: k
    else:
        start, (stop, value_at) = 0, _items(frame, loop)

    def iterate(k: Scalar) -> None:
        flow.bindings[loop.variable] = value_at(k)
        frame.run(loop.body)
        flow.bindings.pop(loop.variable, None)

    if isinstance(start, int) and isinstance(stop, int) and _is_worth_unrolling(frame, loop.body, stop - start):
        flow.unroll(range(start, stop), iterate)
        return
    may_leave = leaves_loop(loop.body)
    if not may_leave:
        _limit_iterations(frame.site(loop), stop - start)
    flow.for_range(start, stop, iterate, used.written, used.only_added_to, may_leave)


def _limit_iterations(site: Site, count: Scalar) -> None:
    """Over the whole nest of loops where the data settles that, and else for each run of this one."""
    limit = limits.ARRAY_ELEMENTS * (LENIENCE_FOR_ONE_RUN if site.context.runs_once else 1)
    counts = [count, *(block.owner.args[1] for block in current().open if is_op(block.owner, "for"))]  # type: ignore[union-attr]
    if math.prod(float((bounds_of(n) or (0, math.inf))[1]) for n in counts) <= limit:
        return
    rows = Rows.enclosing()
    if rows.settles(count):
        outer = (block.owner for block in current().open[: rows.depth + 1])
        repeats = math.prod(float(n.args[1]) for n in outer if n and n.op == "for" and n.static is not None)
        count = repeats * np.maximum(rows.values(count), 0).sum(dtype=float)
    site.require(
        count <= limit,
        lambda total: f"The body of this loop would run {total:,} times, but the limit is {limit:,}.",
        count,
        mend="Check its bounds, and those of the loops around it.",
    )


def _items(frame: Frame, loop: syntax.ForEach) -> tuple[Scalar, Callable[[Scalar], object]]:
    is_written = not usage(loop.container).read.isdisjoint(usage(loop).written)
    container = (snapshot if is_written else stored)(frame.value(loop.container))
    if loop.container.type.base == "matrix" and not loop.container.type.array_dimensions:
        rows = container.shape[0]
        return container.size, lambda k: container.element([k % rows, k // rows])
    return leaves(container)[0].shape[0], lambda k: map_leaves(lambda leaf: item(leaf, k), container)


def _is_worth_unrolling(frame: Frame, body: Sequence[syntax.Statement], count: int) -> bool:
    if count <= 1:
        return True
    if not frame.context.scores or count > MOST_UNROLLED_ITERATIONS:
        return False
    return count * sum(_weight(frame, statement) for statement in body) <= UNROLLING_BUDGET


def _weight(frame: Frame, node: syntax.Node) -> float:
    """How much code a node makes if its loops are unrolled too."""
    if isinstance(node, syntax.While | syntax.ForEach) or getattr(node, "function", None):
        return math.inf
    inner = sum(_weight(frame, child) for child in syntax.children(node))
    if isinstance(node, syntax.For):
        upper = (
            node.upper.value
            if isinstance(node.upper, syntax.Literal)
            else frame.flow.bindings.get(plain_name(node.upper) or "")
        )
        return inner * max(upper, 1) if isinstance(upper, int) and upper <= MOST_UNROLLED_ITERATIONS else math.inf
    is_container = isinstance(node, syntax.Expression) and not isinstance(node, syntax.Variable) and node.type.rank
    return inner + (WEIGHT_OF_CONTAINER if is_container else 1)


def spans(frame: Frame, loops: Sequence[syntax.For], shape: Shape) -> bool:
    """Whether the loops run over exactly these sizes."""
    own = {loop.variable for loop in loops}
    if len(loops) != len(shape):
        return False
    for loop, size in zip(loops, shape, strict=True):
        for end, wanted in ((loop.lower, 1), (loop.upper, size)):
            if not is_repeatable(end) or not own.isdisjoint(usage(end).needed):
                return False
            value = frame.value(end)
            if value is not wanted and (isinstance(value, Node) or value != wanted):
                return False
    return True


def is_repeatable(expression: syntax.Expression) -> bool:
    """Whether evaluating it later, twice or never would go unnoticed."""
    calls = (node for node in syntax.walk(expression) if isinstance(node, syntax.Call))
    return not any(
        call.function or call.name.endswith(("_rng", "_jacobian")) or call.name == "target" for call in calls
    )


@dataclass
class Definition:
    """A nest of loops around one assignment to `name[i, j, ...]`, in which no element needs another."""

    name: str
    loops: list[syntax.For]  # by axis
    value: syntax.Expression

    @staticmethod
    def of(statement: syntax.Statement) -> "Definition | None":
        loops: dict[str | None, syntax.For] = {}
        while isinstance(statement, syntax.For) and len(statement.body) == 1:
            loops[statement.variable] = statement
            statement = statement.body[0]
        match statement:
            case syntax.Assignment(target=syntax.Index(base=syntax.Variable(name=name), indexes=indexes), value=value):
                axes = tuple(map(plain_name, indexes))
                is_plain = value.type.is_scalar and len(axes) == len(loops) and set(axes) == loops.keys()
                own_reads = (read for read in usage(value).reads if read.name == name)
                if is_plain and is_repeatable(value) and all(read.indexes == axes for read in own_reads):
                    return Definition(name, [loops[axis] for axis in axes], value)
        return None

    def covers(self, frame: Frame, shape: Shape) -> bool:
        return spans(frame, self.loops, shape)

    def view(self, frame: Frame, shape: Shape) -> View:
        return over_loops(frame, self.loops, shape, self.value)


def over_loops(frame: Frame, loops: Sequence[syntax.For], shape: Shape, expression: syntax.Expression) -> View:
    """A scalar expression of the loops' variables, as a view. The other variables keep their present values."""
    bindings = {name: frame.flow.bindings[name] for name in usage(expression).needed if name in frame.flow.bindings}

    def element(*index: Scalar) -> Scalar:
        indexes = {loop.variable: i + 1 for loop, i in zip(loops, index, strict=True)}
        return convert(frame.nested(bindings | indexes).value(expression), element_type(expression.type))

    return Computed(shape, element)
