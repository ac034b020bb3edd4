"""The functions block. A function can call any other, wherever that is defined."""

from collections.abc import Sequence
from dataclasses import replace

from lacewing.common.errors import LacewingError
from lacewing.languages.stan import syntax
from lacewing.languages.stan.checker.overloads import argument_types
from lacewing.languages.stan.checker.promotion import listed
from lacewing.languages.stan.checker.scope import Scope, require_legal_name
from lacewing.languages.stan.checker.statements import check_statements
from lacewing.languages.stan.types import REAL, STRING, VOID


def check_functions(parsed: list[syntax.Function], scope: Scope) -> None:
    """Enters the checked functions in the scope."""
    definitions = [function for function in parsed if not function.is_forward]
    checked = [_enter(function, scope) for function in definitions]
    for function in parsed:
        if function.is_forward:
            _match_definition(function, scope)
    for function in checked:
        inner = replace(scope.inner(), function=function)
        for argument in function.arguments:
            inner.declare(argument.name, argument.type, argument.location, "argument", argument.data_only)
        function.body = check_statements(function.body, inner)
        if function.returns != VOID:
            _require_result(function)


def plain_jacobians(parsed: list[syntax.Function]) -> frozenset[str]:
    """Names that end in _jacobian by chance, in programs from before the suffix had a meaning."""
    named = [function for function in parsed if function.name.endswith("_jacobian")]
    adding = {function.name for function in named if any(map(_adds_to_jacobian, syntax.walk(function)))}
    return frozenset(function.name for function in named) - adding


def _adds_to_jacobian(node: syntax.Node) -> bool:
    match node:
        case syntax.Assignment(target=syntax.Variable(name="jacobian"), operator="+"):
            return True
    return isinstance(node, syntax.Call) and node.name.endswith("_jacobian")


def _enter(parsed: syntax.Function, scope: Scope) -> syntax.Function:
    require_legal_name(parsed.name, parsed.location)
    _require_suffix_kept(parsed)
    if earlier := _same_overload(parsed, scope):
        cause = f"{parsed.name}{listed(argument_types(parsed))} is already defined, at line {earlier.location.line}."
        raise LacewingError(cause, parsed.location, "Overloads must differ in the types of their arguments.")
    function = replace(parsed)
    scope.functions.setdefault(function.name, []).append(function)
    return function


def _same_overload(function: syntax.Function, scope: Scope) -> syntax.Function | None:
    overloads = scope.functions.get(function.name, [])
    return next((other for other in overloads if argument_types(other) == argument_types(function)), None)


def _match_definition(forward: syntax.Function, scope: Scope) -> None:
    """Packages declare functions that they write in C++. One is a fault only if the data lead to a call of it."""
    definition = _same_overload(forward, scope)
    if definition is None:
        cause = f"{forward.name}{listed(argument_types(forward))} is declared but never defined."
        text = syntax.Literal(forward.location, f"{cause} Give it a body in Stan: C++ cannot be linked.", type=STRING)
        body: list[syntax.Statement] = [syntax.Print(forward.location, "fatal_error", [text])]
        definition = _enter(replace(forward, body=body, is_forward=False), scope)
    qualifiers = [[argument.data_only for argument in function.arguments] for function in (forward, definition)]
    if definition.returns != forward.returns or qualifiers[0] != qualifiers[1]:
        cause = f"The definition of {forward.name} differs from its declaration at line {forward.location.line}."
        raise LacewingError(cause, definition.location)


def _require_suffix_kept(function: syntax.Function) -> None:
    name, location = function.name, function.location
    family, _, suffix = name.rpartition("_")
    if not family:
        return
    if suffix in ("lupdf", "lupmf"):
        mend = f"Define {family}_{suffix.replace('u', '')}, and {name} comes with it."
        raise LacewingError(f"A function's name cannot end in _{suffix}.", location, mend)
    if suffix in ("lpdf", "lpmf", "lcdf", "lccdf", "cdf"):
        if function.returns != REAL:
            raise LacewingError(f"A function whose name ends in _{suffix} must return a real.", location)
        if not function.arguments:
            raise LacewingError(
                f"A function whose name ends in _{suffix} takes the outcome as its first argument.", location
            )
    if suffix in ("lpdf", "lpmf") and function.arguments[0].type.is_discrete != (suffix == "lpmf"):
        other = "lpdf" if suffix == "lpmf" else "lpmf"
        cause = f"The outcome of {name} has type {function.arguments[0].type}."
        raise LacewingError(cause, location, f"Name it {family}_{other}: _lpmf is for integers, and _lpdf for reals.")


def _require_result(function: syntax.Function) -> None:
    if _always_exits(function.body, loops_run=False):
        return
    if not _always_exits(function.body, loops_run=True):
        cause = f"{function.name} can reach its end without returning a value."
        raise LacewingError(cause, function.location, "End every branch with return or reject.")
    # Stan trusts a loop that returns, though it may have no iterations.
    message = syntax.Literal(function.location, f"{function.name} ended without returning a value.", type=STRING)
    function.body.append(syntax.Print(function.location, "fatal_error", [message]))


def _always_exits(body: Sequence[syntax.Statement], loops_run: bool) -> bool:
    return any(_exits(statement, loops_run) for statement in body)


def _exits(statement: syntax.Statement, loops_run: bool) -> bool:
    match statement:
        case syntax.Return() | syntax.Print(action="reject" | "fatal_error"):
            return True
        case syntax.Block():
            return _always_exits(statement.body, loops_run)
        case syntax.If():
            return _always_exits(statement.then, loops_run) and _always_exits(statement.otherwise, loops_run)
        case syntax.While(condition=syntax.Literal(value=value)) if value:
            return not _breaks(statement.body)
        case syntax.For() | syntax.ForEach() | syntax.While():
            return loops_run and not _breaks(statement.body) and _always_exits(statement.body, loops_run)
    return False


def _breaks(body: Sequence[syntax.Statement]) -> bool:
    """Whether a loop's body has a break of that loop."""
    return any(
        isinstance(statement, syntax.Break)
        or (isinstance(statement, syntax.Block) and _breaks(statement.body))
        or (isinstance(statement, syntax.If) and _breaks(statement.then + statement.otherwise))
        for statement in body
    )
