"""Lowering statements.

A container is a value for as long as possible: assigning all of it, in the scope that declares it, binds the name to
a view, which stays lazy if it is read once. It gets memory of its own just before a statement writes it in any other
way, and that memory is frozen after the last write.
"""

import math
from collections.abc import Sequence

from lacewing.compiler.algebra import convert
from lacewing.compiler.arrays import View
from lacewing.compiler.ir import is_scalar
from lacewing.languages.stan import syntax
from lacewing.languages.stan.lowering import declarations, densities, loops, printing
from lacewing.languages.stan.lowering.expressions import place
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.lowering.usage import added_amount, is_read_once, label, plain_name, root_name, usage
from lacewing.languages.stan.runtime.indexing import Selection
from lacewing.languages.stan.runtime.values import (
    Value,
    copy_into,
    element_type,
    is_mutable,
    is_tiny,
    leaves,
    map_leaves,
    mutable_copy,
    rearranged,
    shape_of,
    snapshot,
    stored,
)

LONGEST_LAZY_CHAIN = 16  # each link deepens Python's stack


class Scope:
    def __init__(self, frame: Frame, body: Sequence[syntax.Statement], later: Sequence[syntax.Statement]) -> None:
        self.frame = frame
        self.body, self.later = body, later
        self.containers: dict[str, syntax.Declaration] = {}
        self.last_writes = {name: k for k, statement in enumerate(body) for name in usage(statement).written}

    def run(self) -> None:
        self.frame.flow.run(range(len(self.body)), self._step)

    def _step(self, position: int) -> None:
        frame, statement = self.frame, self.body[position]
        if isinstance(statement, syntax.Declaration):
            frame.flow.bindings[statement.name] = declarations.unset(frame, statement)
            if not statement.declared.type.is_scalar:
                self.containers[statement.name] = statement
            if statement.value is not None:
                self._bind(statement.name, statement.value, position)
        elif isinstance(statement, syntax.Assignment) and plain_name(statement.target) in self.containers:
            self._bind(label(statement.target), statement.value, position)
        elif not self._bind_loop(statement, position):
            written = sorted(usage(statement).written & self.containers.keys())
            for name in written:
                if not is_mutable(frame.flow.bindings[name]):
                    frame.flow.bindings[name] = map_leaves(mutable_copy, frame.flow.bindings[name])
            execute(frame, statement)
            for name in written:
                if self.last_writes[name] == position and name in frame.flow.bindings:
                    for leaf in leaves(frame.flow.bindings[name]):
                        leaf.freeze()

    def _can_stay_lazy(self, name: str, position: int) -> bool:
        self.frame.lazy_bindings += 1
        if self.frame.lazy_bindings % LONGEST_LAZY_CHAIN == 0:
            return False
        if declarations.is_constrained(self.containers[name].declared):
            return False
        return is_read_once(name, [*self.body[position + 1 :], *self.later])

    def _reads_mutable(self, node: syntax.Node) -> bool:
        return any(is_mutable(self.frame.flow.bindings.get(name)) for name in usage(node).read)

    def _bind(self, name: str, expression: syntax.Expression, position: int) -> None:
        value = self.frame.value(expression)
        if name in self.containers:
            _require_fit(self.frame, self.body[position], name, self.frame.flow.bindings[name], value)
            value = map_leaves(_with_known_sizes, value, self.frame.flow.bindings[name])
            if self._reads_mutable(expression):
                value = snapshot(value)
            elif not self._can_stay_lazy(name, position):
                value = stored(value)
        else:
            value = convert(value, element_type(expression.type))
        self.frame.flow.bindings[name] = value

    def _bind_loop(self, statement: syntax.Statement, position: int) -> bool:
        """Treat a loop that only defines each element of a container as an assignment of the whole."""
        definition = loops.Definition.of(statement)
        if definition is None or definition.name not in self.containers or self._reads_mutable(statement):
            return False
        before = self.frame.flow.bindings[definition.name]
        if is_tiny(before.shape) or not definition.covers(self.frame, before.shape):
            return False
        view = definition.view(self.frame, before.shape)
        self.frame.flow.bindings[definition.name] = (
            view if self._can_stay_lazy(definition.name, position) else stored(view)
        )
        return True


def _with_known_sizes(value: Value, variable: Value) -> Value:
    """A value whose sizes were found to fit takes the variable's, where those are known without running any code."""
    if is_tiny(shape_of(value), math.inf) or not is_tiny(shape_of(variable), math.inf):
        return value
    return rearranged(variable.shape, lambda *index: value.element(index), value)


def execute(frame: Frame, statement: syntax.Statement) -> None:
    flow = frame.flow
    match statement:
        case syntax.Assignment(target=syntax.Variable(name=name)) if amount := added_amount(statement):
            flow.add(name, frame.value(amount))
        case syntax.Assignment(target=target, value=expression):
            value = frame.value(expression)
            if _may_overlap(expression, target, usage(statement).written):
                value = snapshot(value)
            _assign(frame, statement, target, value)
        case syntax.Tilde():
            densities.tilde(frame, statement)
        case syntax.Increment(accumulator="jacobian") if not frame.context.jacobian:
            pass
        case syntax.Increment(value=expression):
            densities.increment(frame, expression)
        case syntax.CallStatement(call=call):
            frame.call(call)
        case syntax.Print():
            printing.execute(frame, statement)
        case syntax.Action(arguments=arguments, act=act):
            act(frame, *arguments)
        case syntax.Block(body=body):
            frame.run(body)
        case syntax.If(condition=condition, then=then, otherwise=otherwise):
            flow.branch(frame.truth(condition), lambda: frame.run(then), lambda: frame.run(otherwise))
        case syntax.For() | syntax.ForEach() | syntax.While():
            loops.execute(frame, statement)
        case syntax.Break():
            flow.leave_loop()
        case syntax.Continue():
            flow.skip_iteration()
        case syntax.Return(value=returned):
            assert frame.exit is not None
            flow.leave_function(frame.exit.leave(frame, returned))


def _may_overlap(value: syntax.Expression, target: syntax.Expression, written: set[str]) -> bool:
    """Whether writing one element could change another that is yet to be read."""
    if value.type.is_scalar or usage(value).read.isdisjoint(written):
        return False
    if value is target or (plain_name(value) is not None and plain_name(value) == plain_name(target)):
        # With multiple indexes, one element can be named twice.
        return any(
            isinstance(node, syntax.Expression) and node.type.base == "int" and node.type.rank
            for node in syntax.walk(target)
        )
    if isinstance(value, syntax.Binary):
        has_scalar = value.left.type.is_scalar or value.right.type.is_scalar
        if has_scalar or value.operator in ("+", "-", ".*", "./"):
            return _may_overlap(value.left, target, written) or _may_overlap(value.right, target, written)
    return True


def _assign(frame: Frame, statement: syntax.Statement, target: syntax.Expression, value: Value) -> None:
    if isinstance(target, syntax.TupleLiteral):
        for member, part in zip(target.items, value, strict=True):
            _assign(frame, statement, member, part)
    elif isinstance(target, syntax.Variable) and is_scalar(value):
        frame.flow.bindings[target.name] = convert(value, element_type(target.type))
    else:
        memory = place(frame, target)
        name = label(target) if root_name(target) == plain_name(target) else f"this part of {label(target)}"
        _require_fit(frame, statement, name, memory, value)
        map_leaves(lambda leaf, part: copy_into(leaf, part, not isinstance(leaf, Selection)), memory, value)


def _require_fit(frame: Frame, statement: syntax.Statement, name: str, variable: Value, value: Value) -> None:
    def describe(wanted: str, given: str) -> str:
        return f"The size of {name} is {wanted}, but it is assigned a value of size {given}."

    for leaf, part in zip(leaves(variable), leaves(value), strict=True):
        if isinstance(part, View):
            frame.site(statement).require_same_shape(shape_of(leaf), part.shape, describe)
