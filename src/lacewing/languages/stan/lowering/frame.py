"""The variables of a running block or function."""

from collections.abc import Sequence
from typing import Any

from lacewing.compiler.flow import Flow
from lacewing.compiler.ir import Scalar
from lacewing.languages.stan import syntax
from lacewing.languages.stan.lowering import calls, expressions, statements
from lacewing.languages.stan.lowering.context import Context, Site
from lacewing.languages.stan.lowering.values import Value


class Frame:
    """Expressions, statements and calls contain one another, so their modules meet through this class."""

    def __init__(self, context: Context, bindings: dict[str, Any], exit: "calls.Exit | None" = None) -> None:
        self.context = context
        self.flow = Flow(bindings)
        self.exit = exit
        self.lazy_bindings = 0

    def nested(self, bindings: dict[str, Any], exit: "calls.Exit | None" = None) -> "Frame":
        return Frame(self.context, bindings, exit)

    def site(self, node: syntax.Node, name: str = "") -> Site:
        return Site(node.location, self.context, name)

    def value(self, expression: syntax.Expression) -> Value:
        return expressions.evaluate(self, expression)

    def truth(self, expression: syntax.Expression) -> Scalar:
        return expressions.truth(self, expression)

    def call(self, call: syntax.Call) -> Value:
        return calls.call(self, call)

    def call_site(self, call: syntax.Call) -> Site:
        types = tuple(argument.type for argument in call.arguments)
        return Site(call.location, self.context, call.name, types, call.type, call.roles)

    def invoke(
        self, call: syntax.Call, function: syntax.Function, values: Sequence[Value], to_target: bool = False
    ) -> Value:
        return calls.invoke(self, self.call_site(call), function, values, to_target)

    def run(self, body: Sequence[syntax.Statement]) -> None:
        """Run statements as a scope, whose variables end with it."""
        self.run_block(body)
        for statement in body:
            if isinstance(statement, syntax.Declaration):
                self.flow.bindings.pop(statement.name, None)

    def run_block(self, body: Sequence[syntax.Statement], later: Sequence[syntax.Statement] = ()) -> None:
        """Run statements whose variables are then read, but not written, by the `later` ones."""
        statements.Scope(self, body, later).run()
