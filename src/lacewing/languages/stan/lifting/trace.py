"""Running all of a block that does not depend on unknowns, to learn when each statement runs, and with what data.

The run is native code from the ordinary lowering, so loops, counters, user functions, integer arithmetic and checks
mean what they mean in Stan.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from lacewing.common import limits
from lacewing.common.arrays import Ints
from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Module, current
from lacewing.compiler.control import when
from lacewing.compiler.ir import Scalar
from lacewing.compiler.jit import Compiled
from lacewing.graph.expressions import Block, Column, Expr
from lacewing.languages.stan import syntax
from lacewing.languages.stan.lifting.pieces import DENSITIES, TAILS
from lacewing.languages.stan.lifting.slicing import assigned, bodies
from lacewing.languages.stan.lifting.variation import Unliftable, Variation
from lacewing.languages.stan.lowering.constants import Constants
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.lowering.usage import usage
from lacewing.languages.stan.runtime.context import Context
from lacewing.languages.stan.runtime.values import each, either, element_of, shape_of

Conditions = tuple[tuple[syntax.Expression, bool], ...]  # each with the outcome that leads on


@dataclass(eq=False)
class Step:
    """A simple statement, an opaque one, or the test of a branch on unknowns. It has a row for each time it runs."""

    statement: syntax.Statement
    guards: tuple[tuple["Step", bool], ...]  # the branches on unknowns around it, and which side it is on
    times: Ints = field(default_factory=lambda: np.zeros(1, np.int64))
    known: dict[syntax.Node, Expr] = field(default_factory=dict)  # its parts that follow from data and local variables


class Trace:
    def __init__(self, constants: Constants, variation: Variation, places: dict[syntax.Statement, syntax.Node]) -> None:
        """`places` has, for some statements, a part of the data whose indexes are wanted too."""
        self.constants, self.variation, self.places = constants, variation, places
        self.steps: list[Step] = []
        self._probes: dict[Step, dict[syntax.Expression, Conditions]] = {}

    def run(self, declarations: Sequence[syntax.Declaration], block: Sequence[syntax.Statement]) -> list[Step]:
        """The declarations are those of the unknowns."""
        program, owners = [*map(_without_value, declarations)], list[list[Step]]()
        for statement in block:
            first = len(self.steps)
            program += self._skeleton(statement, (), is_nested=False)
            owners.append(self.steps[first:])
        if self._probes:
            self._record(program)
        latest = 0
        for position, steps in enumerate(owners, 1):
            ticks = [step.times if step in self._probes else np.array([latest]) for step in steps]
            latest = max([latest, *(int(own.max(initial=0)) for own in ticks)])
            for step, own in zip(steps, ticks, strict=True):
                step.times = own + position
        return [step for step in self.steps if len(step.times)]

    def _skeleton(
        self, statement: syntax.Statement, guards: tuple[tuple[Step, bool], ...], is_nested: bool
    ) -> list[syntax.Statement]:
        """With a probe in place of what varies. Both sides of a branch on unknowns are run."""

        def inside(body: list[syntax.Statement], *more: tuple[Step, bool]) -> list[syntax.Statement]:
            return [part for inner in body for part in self._skeleton(inner, (*guards, *more), is_nested=True)]

        variation = self.variation
        if statement not in variation.opaque:
            if isinstance(statement, syntax.If) and variation.varies(statement.condition):
                test, probe = self._step(statement, guards, statement.condition, is_nested=True)
                sides = inside(statement.then, (test, True)), inside(statement.otherwise, (test, False))
                return [*probe, *(syntax.Block(statement.location, side) for side in sides)]
            if inner := bodies(statement):
                return [replace(statement, **{name: inside(body) for name, body in inner.items()})]  # type: ignore[arg-type]
            is_jump = isinstance(statement, syntax.Break | syntax.Continue)
            if is_jump or (assigned(statement) and assigned(statement).isdisjoint(variation.varying)):
                return [statement]
        probe = self._step(statement, guards, statement, is_nested)[1]
        return [*probe, _without_value(statement)] if isinstance(statement, syntax.Declaration) else probe

    def _step(
        self, statement: syntax.Statement, guards: tuple[tuple[Step, bool], ...], read: syntax.Node, is_nested: bool
    ) -> tuple[Step, list[syntax.Statement]]:
        self.steps.append(step := Step(statement, guards))
        indexes = getattr(self.places.get(statement), "indexes", ())
        own = usage(read).written | usage(read).declared
        wanted = {part: when for node in (read, *indexes) for part, when in self._local_parts(node, own, ())}
        if not (wanted or is_nested):
            return step, []
        self._probes[step] = wanted
        read_by_probe = [*wanted, *(condition for conditions in wanted.values() for condition, _ in conditions)]
        return step, [syntax.Action(statement.location, [*read_by_probe], partial(self._probe, step))]

    def _local_parts(
        self, node: syntax.Node, own: set[str], conditions: Conditions
    ) -> Iterator[tuple[syntax.Expression, Conditions]]:
        """The largest parts that do not vary, other than those that the constants settle by themselves."""
        needed = usage(node).needed
        is_free = isinstance(node, syntax.Expression) and not self.variation.varies(node) and own.isdisjoint(needed)
        if isinstance(node, syntax.Expression) and is_free and node.type.is_numeric:
            if not needed <= self.constants.values.keys() - self.variation.varying:
                yield node, conditions
            if not _calls_density(node):  # which is lifted from its arguments, even if they are all known
                return
        if is_free and isinstance(node, syntax.Variable) and node.name not in self.constants.values:
            raise Unliftable  # a local tuple
        test, sides = decision(node)
        is_settled = test is not None and not self.variation.varies(test) and own.isdisjoint(usage(test).needed)
        for child in syntax.children(node):
            more = ((test, sides[child]),) if test and is_settled and child in sides else ()
            yield from self._local_parts(child, own, (*conditions, *more))

    def _record(self, program: list[syntax.Statement]) -> None:
        """Run twice: to count the numbers for each tape, and to write them."""
        module = Module()
        self._tapes = {
            key: (k + 2, module.slot(np.dtype(float)))
            for k, key in enumerate(
                (step, part, kind)
                for step, parts in self._probes.items()
                for part, kind in ((None, "times"), *((part, kind) for part in parts for kind in ("shape", "values")))
            )
        }
        self._counts = module.state(np.zeros(2 + len(self._tapes), np.int64))  # whether to write, the time, and so on
        with module.function("trace"):
            self.constants.frame(Context(scores=False, prints=False, runs_once=True), program).run_block(program)
        compiled = Compiled(module, quick=True)
        workspace = compiled.workspace()
        counts = workspace.arrays[self._counts]
        for writes in (0, 1):
            if counts[2:].max() > limits.ARRAY_ELEMENTS:
                raise Unliftable
            for k, memory in self._tapes.values():
                workspace.bind(memory, np.zeros(counts[k]))
            counts[:], counts[0] = 0, writes
            compiled.call("trace", workspace)
            workspace.raise_failure()
        for step, parts in self._probes.items():
            step.times = workspace.arrays[self._tapes[step, None, "times"][1]].astype(np.int64)
            for part in parts:
                shapes, values = (workspace.arrays[self._tapes[step, part, kind][1]] for kind in ("shape", "values"))
                shape = tuple(shapes.astype(np.int64).reshape(len(step.times), part.type.rank).T)
                step.known[part] = Block.packed(Column(values), len(step.times), shape) if shape else Column(values)

    def _probe(self, step: Step, frame: Frame, *_: syntax.Node) -> None:
        counts = Array(current().pointer(self._counts), (2 + len(self._tapes),))

        def write(part: syntax.Expression | None, kind: str, number: Scalar) -> None:
            k, memory = self._tapes[step, part, kind]
            with when(counts.element([0]) > 0):
                Array(current().pointer(memory), (limits.ARRAY_ELEMENTS,)).write([counts.element([k])], number)
            counts.write([k], counts.element([k]) + 1)

        def write_value(part: syntax.Expression, conditions: Conditions) -> Scalar:
            if conditions:
                (test, side), rest = conditions[0], conditions[1:]
                paths = [lambda: write_value(part, rest), lambda: write_nothing(part)]
                return either(frame.truth(test), *(paths if side else paths[::-1]))
            value = frame.value(part)
            for length in shape_of(value):
                write(part, "shape", length)
            each(shape_of(value), lambda *i: write(part, "values", element_of(value, i)), independent=False, unrolled=1)
            return 0

        def write_nothing(part: syntax.Expression) -> Scalar:
            for _ in range(part.type.rank or 1):
                write(part, "shape" if part.type.rank else "values", 0)
            return 0

        counts.write([1], counts.element([1]) + 1)
        write(None, "times", counts.element([1]))
        for part, conditions in self._probes[step].items():
            write_value(part, conditions)


def _calls_density(node: syntax.Node) -> bool:
    return any(
        isinstance(inner, syntax.Call) and inner.name.endswith((*DENSITIES, *TAILS)) for inner in syntax.walk(node)
    )


def decision(node: syntax.Node) -> tuple[syntax.Expression | None, dict[syntax.Node, bool]]:
    """A test within an expression, and the parts that are evaluated for only one of its outcomes."""
    if isinstance(node, syntax.Conditional):
        return node.condition, {node.then: True, node.otherwise: False}
    if isinstance(node, syntax.Binary) and node.operator in ("&&", "||"):
        return node.left, {node.right: node.operator == "&&"}
    return None, {}


def _without_value(declaration: syntax.Declaration) -> syntax.Statement:
    """Only its size can be asked."""
    bare = replace(declaration.declared, lower=None, upper=None, offset=None, multiplier=None)
    return replace(declaration, declared=bare, value=None)
