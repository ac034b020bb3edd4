"""The variables of a running block or function."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

from lacewing.compiler.flow import Flow
from lacewing.compiler.ir import Scalar
from lacewing.languages.stan import syntax
from lacewing.languages.stan.runtime.context import Context, Site
from lacewing.languages.stan.runtime.values import Value


class Frame(ABC):
    """Expressions, statements and calls contain one another, so their modules meet through this class."""

    def __init__(self, context: Context, bindings: dict[str, Any], exit: Any = None) -> None:
        self.context = context
        self.flow = Flow(bindings)
        self.exit = exit  # in a function: where `return` leads
        self.lazy_bindings = 0

    def nested(self, bindings: dict[str, Any], exit: Any = None) -> Self:
        return type(self)(self.context, bindings, exit)

    def site(self, node: syntax.Node, name: str = "") -> Site:
        return Site(node.location, self.context, name)

    def call_site(self, call: syntax.Call) -> Site:
        types = tuple(argument.type for argument in call.arguments)
        return Site(call.location, self.context, call.name, types, call.type, call.roles)

    def run(self, body: Sequence[syntax.Statement]) -> None:
        """Run statements as a scope, whose variables end with it."""
        self.run_block(body)
        for statement in body:
            if isinstance(statement, syntax.Declaration):
                self.flow.bindings.pop(statement.name, None)

    @abstractmethod
    def run_block(self, body: Sequence[syntax.Statement], later: Sequence[syntax.Statement] = ()) -> None:
        """Run statements whose variables are then read, but not written, by the `later` ones."""

    @abstractmethod
    def value(self, expression: syntax.Expression) -> Value: ...

    @abstractmethod
    def truth(self, expression: syntax.Expression) -> Scalar: ...

    @abstractmethod
    def call(self, call: syntax.Call) -> Value: ...

    @abstractmethod
    def invoke(
        self, site: Site, function: syntax.Function, values: Sequence[Value], to_target: bool = False
    ) -> Value: ...
