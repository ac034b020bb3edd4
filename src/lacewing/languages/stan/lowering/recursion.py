"""Recursive functions, which become functions of the module and pass their values as vectors of reals.

Each has a companion for the reverse sweep, which runs it again and differentiates that one level. A gradient therefore
costs the depth of the recursion times as much as a value.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lacewing.compiler.algebra import convert
from lacewing.compiler.arrays import Array
from lacewing.compiler.autodiff import differentiate
from lacewing.compiler.builder import Module, current
from lacewing.compiler.control import Variable, add_to_target, pass_on_failure, repeat_while, when
from lacewing.compiler.intrinsics import adjoint, backward, call_sibling, detach, equal, is_nan, select, zeros
from lacewing.compiler.ir import Memory, Scalar
from lacewing.compiler.kernels import kernel
from lacewing.compiler.llvm import stack_bytes
from lacewing.languages.stan import syntax
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.lowering.usage import functions_called
from lacewing.languages.stan.runtime.context import Context, Site
from lacewing.languages.stan.runtime.outlet import LARGEST_OF_UNKNOWN_SIZE
from lacewing.languages.stan.runtime.values import (
    LeafType,
    Value,
    converted,
    copy_into,
    each,
    leaf_types,
    leaves,
    map_leaves,
    shape_of,
    unwrapped,
)
from lacewing.languages.stan.types import INT, REAL, VOID

DEEPEST = 10_000
STACK_BYTES = 4 * 2**20  # half of what a thread usually has
ROOM_FOR_SIZES = 100

Inline = Callable[[Frame, Site, syntax.Function, Sequence[Value]], Value]


def is_recursive(function: syntax.Function) -> bool:
    return function in functions_called(function.body)


def _pack(values: Value) -> Array:
    """Each scalar or container as its sizes and then its elements."""
    parts = leaves(values)
    lengths = [len(shape_of(part)) + math.prod(shape_of(part)) for part in parts]
    *starts, end = itertools.accumulate(lengths, initial=0)
    packed = Array.allocate((end,), zeroed=False)
    for part, start in zip(parts, starts, strict=True):
        shape = shape_of(part)
        for axis, size in enumerate(shape):
            packed.write([start + axis], size)
        copy_into(Array(packed.pointer, shape, start + len(shape)), part)
    return packed


def _unpack(packed: Array, types: Any) -> tuple[Value, Scalar]:
    """The values, and the length that they take up."""
    end: Scalar = 0

    def take(type: LeafType) -> Value:
        nonlocal end
        shape = tuple(convert(packed.element([end + axis]), "int") for axis in range(type.rank))
        view = Array(packed.pointer, shape, end + type.rank)
        end = end + type.rank + view.size
        return view if type.element == "float" else converted(view, "int")

    return unwrapped(map_leaves(take, types)), end


@dataclass
class _Shared:
    """What all recursive functions of a module have in common."""

    mailbox: Memory  # the length and contents of the latest result, which the caller copies at once
    deepest: Memory
    names: dict[Any, str]

    @staticmethod
    def of(context: Context, module: Module) -> "_Shared":
        if _Shared not in context.shared:
            mailbox = module.state(np.zeros(LARGEST_OF_UNKNOWN_SIZE + ROOM_FOR_SIZES))
            context.shared[_Shared] = _Shared(mailbox, module.state(np.array([DEEPEST])), {})
        return context.shared[_Shared]

    def open_mailbox(self) -> Array:
        return Array(current().pointer(self.mailbox), (self.mailbox.size,))


def call(frame: Frame, site: Site, function: syntax.Function, arguments: Sequence[Value], inline: Inline) -> Value:
    context, shared = frame.context, _Shared.of(frame.context, current().module)
    key = (function, context.scores, context.one_state, context.diagnosing, context.is_strict)
    if key not in shared.names:
        shared.names[key] = f"recursive.{len(shared.names)}"
        _Callee(frame, site, function, inline, shared).build(shared.names[key])
    so_far = 0.0 if context.running is None else detach(context.running.get())
    inputs = _pack((context.depth + 1, so_far, *arguments))
    with when(is_nan(call_sibling(shared.names[key], inputs))):
        pass_on_failure()
    mailbox = shared.open_mailbox()
    outputs = Array.allocate((convert(mailbox.element([0]), "int"),), zeroed=False)
    copy_into(outputs, mailbox.part([1], outputs.shape))
    if context.scores:
        _state_adjoint(f"{shared.names[key]}.adjoint", inputs, outputs)
    returned = () if function.returns == VOID else leaf_types(function.returns)
    added, result = _unpack(outputs, (leaf_types(REAL), returned))[0]
    context.add(added)
    return result


@kernel(checked=False)
def _state_adjoint(companion: str, inputs: Array, outputs: Array) -> None:
    if backward(inputs, outputs):
        joined = zeros(inputs.size + outputs.size)
        joined[: inputs.size] = inputs
        joined[inputs.size :] = adjoint(outputs)
        if is_nan(call_sibling(companion, joined, adjoint(inputs))):
            pass_on_failure()


@dataclass
class _Callee:
    caller: Frame
    site: Site
    function: syntax.Function
    inline: Inline
    shared: _Shared

    def build(self, name: str) -> None:
        module = current().module
        with module.function(name):
            outputs, mailbox = self._run(self.caller.context.prints)[0], self.shared.open_mailbox()
            cause = f"A recursive function can return at most {LARGEST_OF_UNKNOWN_SIZE:,} elements."
            self.site.require(outputs.size < mailbox.size, lambda: cause)
            mailbox.write([0], outputs.size)
            copy_into(mailbox.part([1], outputs.shape), outputs)
        self._make_room_for(name)
        if self.caller.context.scores:
            self._build_companion(f"{name}.adjoint")

    def _build_companion(self, name: str) -> None:
        """Its vector holds the inputs and then the adjoints of the outputs."""
        with current().module.function(name) as builder:
            outputs, start = self._run(prints=False)
            given = builder.parameter(0, None)

            def weigh(k: Scalar) -> None:
                weight = detach(builder.load(given, start + k))
                add_to_target(select(equal(weight, 0), 0.0, weight * outputs.element([k])))

            each(outputs.shape, weigh)
            differentiate(builder, given, builder.parameter(1, None, writable=True))
        self._make_room_for(name)

    def _make_room_for(self, name: str) -> None:
        module = current().module
        deepest = module.initial[self.shared.deepest]
        deepest[0] = min(deepest[0], STACK_BYTES // stack_bytes(module.functions[name]))

    def _run(self, prints: bool) -> tuple[Array, Scalar]:
        """The outputs, which are what is added to the log density and then the result; and the length of the inputs."""
        builder, function = current(), self.function
        types = tuple(map(leaf_types, (INT, REAL, *(argument.type for argument in function.arguments))))
        (depth, so_far, *arguments), length = _unpack(Array(builder.parameter(0, None), (0,)), types)
        running = Variable(so_far)
        context = replace(self.caller.context, running=running, depth=depth, prints=prints)
        site = replace(self.site, context=context)
        cause = f"The calls of {function.name} are nested more than {{}} deep."
        mend = "Check that each call comes nearer to a case that ends the recursion, or write it as a loop."
        once = Variable(True)
        with repeat_while(once):  # which is where an interruption is noticed
            deepest = builder.load(builder.pointer(self.shared.deepest))
            site.require(depth <= deepest, cause.format, deepest, mend=mend)
            once.set(False)
        result = self.inline(type(self.caller)(context, {}), site, function, arguments)
        return _pack((running.get() - so_far, () if result is None else result)), length
