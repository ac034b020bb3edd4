"""Statements and expressions that the graph runs through the ordinary lowering, with inputs in place of variables."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from lacewing.common.errors import LacewingError
from lacewing.compiler.algebra import convert
from lacewing.compiler.arrays import Array, Computed, View
from lacewing.compiler.builder import current
from lacewing.compiler.control import Variable, add_to_target
from lacewing.compiler.intrinsics import is_nan, select
from lacewing.compiler.ir import Scalar, Type
from lacewing.graph.expressions import Block, Column, Const, Expr, Read, with_body
from lacewing.graph.opaque import Opaque, OpaqueFunction
from lacewing.graph.slots import Slots
from lacewing.languages.stan import syntax
from lacewing.languages.stan.lowering.constants import Constants
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.lowering.usage import calls_builtin
from lacewing.languages.stan.runtime.context import Context
from lacewing.languages.stan.runtime.values import (
    Local,
    Value,
    converted,
    copy_into,
    folded,
    map_leaves,
    shape_of,
    stored,
)


@contextmanager
def staging() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise LacewingError("The program's expressions and calls are nested too deeply.") from None


@dataclass(frozen=True)
class Input:
    value: Expr
    is_whole: bool  # it holds integers


def substituted(node: Any, change: Callable[[syntax.Expression], syntax.Expression | None]) -> Any:
    """With the largest expressions replaced for which `change` gives another."""
    if isinstance(node, list):
        return [substituted(item, change) for item in node]
    if isinstance(node, syntax.Expression) and (other := change(node)) is not None:
        return other
    return syntax.with_children(node, lambda child: substituted(child, change))


@dataclass
class Code:
    """`inputs` gives each name that the statements need, other than constants, arranged as its value is."""

    constants: Constants
    statements: Sequence[syntax.Statement]
    inputs: Mapping[str, Any]

    @property
    def leaves(self) -> list[Input]:
        found: list[Input] = []
        map_leaves(found.append, tuple(self.inputs.values()))
        return found

    @property
    def arguments(self) -> tuple[Expr, ...]:
        return tuple(leaf.value for leaf in self.leaves)

    def frame(self, context: Context, values: Sequence[Value], more: Sequence[syntax.Node] = ()) -> Frame:
        frame = self.constants.frame(replace(context, shared=current().module.notes), [*self.statements, *more])
        given = iter(values)
        for name, arranged in self.inputs.items():
            frame.flow.bindings[name] = map_leaves(lambda leaf: _as_stan(next(given), leaf.is_whole), arranged)
        for name in (name for name in self.inputs if name.endswith("?")):
            value, flags = frame.flow.bindings[name[:-1]], frame.flow.bindings[name]
            if isinstance(value, View):  # memory of its own tells it from any other value, in functions too
                kind: Type = "int" if self.inputs[name[:-1]].is_whole else "float"
                frame.flow.bindings[name[:-1]] = own = Array.allocate(value.shape, kind)
                copy_into(own, value)
                value, flags = own.pointer.memory, end_to_end([flags], [flags.shape])
            frame.context.missing[value] = flags
        return frame

    def _one_state(self, values: Sequence[Value], results: Sequence[syntax.Expression]) -> tuple[Scalar, list[Value]]:
        """The log density that the statements add, and the results. A rejection here may be of one state of many."""
        running = Variable(0.0)
        with staging():
            frame = self.frame(Context(running=running, one_state=True), values, results)
            frame.run_block(self.statements, later=[syntax.Action(r.location, [r, r], print) for r in results])
            found = [stored(frame.value(result)) for result in results]
        return select(is_nan(running.get()), -math.inf, running.get()), found

    def as_distribution(self, locate: Callable[..., Any]) -> Opaque:
        def add_to_density(*values: Value) -> None:
            running = Variable(0.0) if calls_builtin(self.statements, "target") else None
            with staging():
                self.frame(Context(running=running), values).run_block(self.statements)
            if running is not None:
                add_to_target(running.get())

        return Opaque(
            "block of statements",
            tuple(f"input {k + 1}" for k in range(len(self.leaves))),
            lambda _, *values: self._one_state(values, [])[0],
            parameter_ranks=tuple(len(getattr(argument, "shape", ())) for argument in self.arguments),
            add_to_density=add_to_density,
            locate=locate,
        )

    def as_scalar(self, result: syntax.Expression) -> OpaqueFunction:
        """It is NaN where the statements or the result reject."""

        def kernel(*values: Value) -> Scalar:
            added, (value,) = self._one_state(values, [result])
            return select(added > -math.inf, convert(value, "float"), math.nan)

        return OpaqueFunction("an expression", kernel, may_be_infinite=True)

    def as_vector(self, results: Sequence[syntax.Expression]) -> OpaqueFunction:
        """Its first arguments are the lengths of each result's axes. It gives the log density, and then the results."""

        def kernel(*values: Value) -> View:
            lengths = iter([folded(convert(n, "int")) for n in values[: sum(r.type.rank for r in results)]])
            shapes = [tuple(next(lengths) for _ in range(result.type.rank)) for result in results]
            added, found = self._one_state(values[sum(map(len, shapes)) :], results)
            site = self.constants.frame(Context(), []).site
            for result, shape, value in zip(results, shapes, found, strict=True):
                site(result, "this statement").require_same_shape(shape, shape_of(value))
            whole = end_to_end([added, *found], [(), *shapes])
            for_rejection = select(added > -math.inf, 0.0, math.nan)
            return Computed(whole.shape, lambda k: whole.element([k]) + select(k > 0, for_rejection, 0.0))

        return OpaqueFunction("statements", kernel, may_be_infinite=True)


def flags_of_missing(value: Expr, slots: Slots) -> Input:
    """For the input whose name is that of some data and a ?: which of its elements are missing."""

    def flags(body: Expr) -> Expr:
        return Column((~slots.known[body.slots]).astype(float)) if isinstance(body, Read) else Const(0.0)

    return Input(with_body(value, flags(value.body)) if isinstance(value, Block) else flags(value), True)


def end_to_end(values: Sequence[Value], shapes: Sequence[tuple[Scalar, ...]]) -> View:
    whole, start = Local.fresh((sum(map(math.prod, shapes)),), "float"), 0
    for value, shape in zip(values, shapes, strict=True):
        copy_into(Array(whole.pointer, shape, start), value)
        start += math.prod(shape)
    whole.pointer.memory.written_once = True
    whole.freeze()
    return whole


def _as_stan(value: Value, is_whole: bool) -> Value:
    if isinstance(value, View):
        return stored(converted(value, "int") if is_whole else value)
    return folded(convert(value, "int")) if is_whole else value
