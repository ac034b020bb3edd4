"""Calls. A user's function is inlined, unless it is recursive."""

from collections.abc import Callable, Sequence

from lacewing.compiler.algebra import convert
from lacewing.compiler.builder import current
from lacewing.languages.stan import builtins, syntax
from lacewing.languages.stan.lowering import densities, recursion
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.lowering.usage import is_read_once
from lacewing.languages.stan.runtime.context import Site
from lacewing.languages.stan.runtime.outlet import Outlet
from lacewing.languages.stan.runtime.values import Value, element_type, placeholder, stored
from lacewing.languages.stan.types import VOID

MOST_INLINED_CALLS = 20_000


class Exit:
    """Where a function's `return` statements lead. With `to_target`, the result is added to the log density."""

    def __init__(self, site: Site, function: syntax.Function, to_target: bool) -> None:
        self.returns, self.to_target = function.returns, to_target
        self.outlet = Outlet(site, function.returns)
        self.direct: Value = None

    def leave(self, frame: Frame, expression: syntax.Expression | None) -> Value:
        """Gives the scalar that the frame's flow carries to the end of the function."""
        if expression is None:
            return None
        if self.to_target:
            densities.increment(frame, expression)
            return None
        value = frame.value(expression)
        if self.returns.is_scalar:
            return convert(value, element_type(self.returns))
        if current().depth > self.outlet.depth:
            return self.outlet.put(value)
        self.direct = value  # nothing has branched, so this is the only way out
        return None

    def result(self, carried: Value) -> Value:
        if self.to_target or self.returns == VOID:
            return None
        if self.direct is not None:
            return self.direct
        if carried is None:
            return placeholder(self.returns)
        return carried if self.returns.is_scalar else self.outlet.take(carried)


def call(frame: Frame, call: syntax.Call) -> Value:
    site = frame.call_site(call)
    arguments = [_argument(frame, site, argument) for argument in call.arguments]
    if call.function is not None:
        return invoke(frame, site, call.function, arguments)
    with site.locating():
        return builtins.FUNCTIONS[call.name](site, *arguments)


def _argument(frame: Frame, site: Site, argument: syntax.Expression) -> Value | Callable[..., Value]:
    if not isinstance(argument, syntax.FunctionReference):
        return frame.value(argument)
    function = argument.function
    assert function is not None
    return lambda *values: invoke(frame, site, function, values)


def invoke(
    frame: Frame, site: Site, function: syntax.Function, values: Sequence[Value], to_target: bool = False
) -> Value:
    if not recursion.is_recursive(function):
        return inline(frame, site, function, values, to_target)
    result = recursion.call(frame, site, function, values, inline)
    if to_target:
        densities.add_all(site, result)
    return result


def inline(
    frame: Frame, site: Site, function: syntax.Function, arguments: Sequence[Value], to_target: bool = False
) -> Value:
    shared = frame.context.shared
    shared["calls"] = shared.get("calls", 0) + 1
    if shared["calls"] > MOST_INLINED_CALLS:
        raise site.error(f"The program's functions expand to more than {MOST_INLINED_CALLS:,} calls.")
    bindings = {
        argument.name: value if is_read_once(argument.name, function.body) else stored(value)
        for argument, value in zip(function.arguments, arguments, strict=True)
    }
    exit = Exit(site, function, to_target)
    inner = frame.nested(bindings, exit)
    inner.run(function.body)
    return exit.result(inner.flow.result)
