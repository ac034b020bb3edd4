"""Statements, loops and branches."""

from collections.abc import Sequence

from lacewing.common.errors import LacewingError
from lacewing.languages.stan import syntax
from lacewing.languages.stan.checker.assignments import check_assignment, check_increment
from lacewing.languages.stan.checker.calls import check_call
from lacewing.languages.stan.checker.declarations import check_declaration
from lacewing.languages.stan.checker.expressions import check_arguments, check_expression, check_int
from lacewing.languages.stan.checker.operators import condition
from lacewing.languages.stan.checker.promotion import convert
from lacewing.languages.stan.checker.scope import Scope
from lacewing.languages.stan.checker.tilde import check_tilde
from lacewing.languages.stan.types import INT, REAL, STRING, VOID


def check_statements(nodes: Sequence[syntax.Statement], scope: Scope) -> list[syntax.Statement]:
    return [_statement(node, scope) for node in nodes]


def _statement(node: syntax.Statement, scope: Scope) -> syntax.Statement:
    location = node.location
    match node:
        case syntax.Declaration():
            return check_declaration(node, scope)
        case syntax.Assignment():
            return check_assignment(node, scope)
        case syntax.Tilde():
            return check_tilde(node, scope)
        case syntax.Increment():
            return check_increment(node, scope)
        case syntax.For():
            lower, upper = (check_int(end, scope, "The limit of a loop") for end in (node.lower, node.upper))
            inner = scope.inner(is_loop=True)
            inner.declare(node.variable, INT, location, "loop variable")
            return syntax.For(location, node.variable, lower, upper, check_statements(node.body, inner))
        case syntax.ForEach():
            return _for_each(node, scope)
        case syntax.While():
            test = condition(check_expression(node.condition, scope))
            return syntax.While(location, test, check_statements(node.body, scope.inner(is_loop=True)))
        case syntax.If():
            test = condition(check_expression(node.condition, scope))
            then, otherwise = (
                check_statements(node.then, scope.inner()),
                check_statements(node.otherwise, scope.inner()),
            )
            return syntax.If(location, test, then, otherwise)
        case syntax.Block():
            return syntax.Block(location, check_statements(node.body, scope.inner()))
        case syntax.Print():
            return syntax.Print(location, node.action, [_printable(argument, scope) for argument in node.arguments])
        case syntax.CallStatement():
            return _call_statement(node.call, scope)
        case syntax.Return():
            return _return(node, scope)
    if not scope.in_loop:
        raise LacewingError(f"{type(node).__name__.lower()} can only be used inside a loop.", location)
    return node


def _for_each(node: syntax.ForEach, scope: Scope) -> syntax.ForEach:
    container = check_expression(node.container, scope)
    if not container.type.rank:
        cause = f"A loop runs over a range or a container, but this has type {container.type}."
        raise LacewingError(cause, container.location, "For a range, write 1:N.")
    element = container.type.element() if container.type.array_dimensions else REAL
    inner = scope.inner(is_loop=True)
    inner.declare(node.variable, element, node.location, "loop variable", scope.is_data(container))
    return syntax.ForEach(node.location, node.variable, container, check_statements(node.body, inner))


def _printable(node: syntax.Expression, scope: Scope) -> syntax.Expression:
    if isinstance(node, syntax.Literal) and isinstance(node.value, str):
        return syntax.Literal(node.location, node.value, type=STRING)
    return check_expression(node, scope)


def _call_statement(node: syntax.Call, scope: Scope) -> syntax.CallStatement:
    call = check_call(node, check_arguments(node, scope), scope)
    if not isinstance(call, syntax.Call) or call.type != VOID:
        mend = "Put `target +=` before it." if node.has_bar else "Assign it to a variable."
        raise LacewingError(f"Nothing is done with the value of {node.name}.", node.location, mend)
    return syntax.CallStatement(node.location, call)


def _return(node: syntax.Return, scope: Scope) -> syntax.Return:
    function = scope.function
    if function is None:
        raise LacewingError("return can only be used inside a function.", node.location)
    if function.returns == VOID:
        if node.value:
            raise LacewingError(f"{function.name} is a void function, and cannot return a value.", node.location)
        return node
    if node.value is None:
        raise LacewingError(f"{function.name} must return a value of type {function.returns}.", node.location)
    value = convert(check_expression(node.value, scope), function.returns, f"The result of {function.name}")
    return syntax.Return(node.location, value)
