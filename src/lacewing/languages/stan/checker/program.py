"""A whole program, block by block."""

from dataclasses import replace

from lacewing.common import limits
from lacewing.common.errors import LacewingError
from lacewing.languages.stan import syntax
from lacewing.languages.stan.checker.declarations import check_declaration
from lacewing.languages.stan.checker.functions import check_functions, plain_jacobians
from lacewing.languages.stan.checker.scope import Scope
from lacewing.languages.stan.checker.statements import check_statements


def check(parsed: syntax.Program) -> syntax.Program:
    """The typed tree of a program. The parsed one is left as it was."""
    scope = Scope("functions", functions={}, notices=[], plain_jacobians=plain_jacobians(parsed.functions))
    check_functions(parsed.functions, scope)
    _require_shallow_calls([function for overloads in scope.functions.values() for function in overloads])

    def within(block: str) -> Scope:
        return replace(scope, block=block)

    return syntax.Program(
        parsed.location,
        data=_declarations(parsed.data, within("data")),
        transformed_data=check_statements(parsed.transformed_data, within("transformed data")),
        parameters=_declarations(parsed.parameters, within("parameters")),
        transformed_parameters=check_statements(parsed.transformed_parameters, within("transformed parameters")),
        model=check_statements(parsed.model, within("model").inner()),
        generated_quantities=check_statements(parsed.generated_quantities, within("generated quantities")),
        # Last, since checking the blocks can add wrappers for old ODE systems.
        functions=[function for overloads in scope.functions.values() for function in overloads],
        notices=scope.notices,
    )


def _require_shallow_calls(functions: list[syntax.Function]) -> None:
    callees = {
        function: {node.function for node in syntax.walk(function) if isinstance(node, syntax.Call) and node.function}
        for function in functions
    }
    for function in functions:
        reached, level = {function}, {function}
        for _ in range(limits.NESTING + 1):
            level = {callee for caller in level for callee in callees.get(caller, ())} - reached
            reached |= level
        if level:
            cause = f"{function.name} starts a chain of calls more than {limits.NESTING} functions deep."
            raise LacewingError(cause, function.location, "Write the repeated step as a loop.")


def _declarations(nodes: list[syntax.Declaration], scope: Scope) -> list[syntax.Declaration]:
    for node in nodes:
        if not isinstance(node, syntax.Declaration):
            home = "model" if isinstance(node, syntax.Tilde) else f"transformed {scope.block}"
            cause = f"The {scope.block} block can hold only declarations."
            raise LacewingError(cause, node.location, f"Move this statement to the {home} block.")
    return [check_declaration(node, scope) for node in nodes]
