"""Assignments, and additions to `target` and `jacobian`."""

from collections.abc import Iterator

from lacewing.common.errors import LacewingError
from lacewing.languages.stan import syntax
from lacewing.languages.stan.checker import operators
from lacewing.languages.stan.checker.expressions import check_expression
from lacewing.languages.stan.checker.placement import require_jacobian_access, require_target_access
from lacewing.languages.stan.checker.promotion import convert, promote
from lacewing.languages.stan.checker.scope import Scope

Steps = tuple[str | int | None, ...]

ACCUMULATORS = {"target": require_target_access, "jacobian": require_jacobian_access}


def check_increment(node: syntax.Increment, scope: Scope) -> syntax.Increment:
    ACCUMULATORS[node.accumulator](f"{node.accumulator} +=", node.location, scope)
    value = check_expression(node.value, scope)
    if not value.type.is_numeric:
        raise LacewingError(f"The type {value.type} cannot be added to {node.accumulator}.", value.location)
    return syntax.Increment(node.location, node.accumulator, promote(value, value.type.as_real()))


def check_assignment(node: syntax.Assignment, scope: Scope) -> syntax.Statement:
    match node.target:
        case syntax.Variable(name=name) if (
            name in ACCUMULATORS and name not in scope.variables and node.operator == "+"
        ):
            return check_increment(syntax.Increment(node.location, name, node.value), scope)
    for written in _places(node.target):
        _require_assignable(written, scope)
    target, value = check_expression(node.target, scope), check_expression(node.value, scope)
    places = list(_places(target))
    for place in places:
        _require_single_indexes_inside(place)
    if len(places) > 1:
        _require_independent(places)
    if node.operator:
        value = operators.binary(node.operator, target, value, node.location)
    name = _root(places[0]).name
    described = {syntax.Variable: name, syntax.TupleLiteral: "this unpacking"}.get(type(target), f"this part of {name}")
    return syntax.Assignment(node.location, target, convert(value, target.type, f"The value for {described}"))


def _places(target: syntax.Expression) -> Iterator[syntax.Expression]:
    if isinstance(target, syntax.TupleLiteral):
        for item in target.items:
            yield from _places(item)
    else:
        yield target


def _root(place: syntax.Expression) -> syntax.Variable:
    while isinstance(place, syntax.Index | syntax.Member):
        place = place.base
    if not isinstance(place, syntax.Variable):
        raise LacewingError("Only a variable, or a part of one, can be assigned to.", place.location)
    return place


def _require_assignable(place: syntax.Expression, scope: Scope) -> None:
    name = _root(place).name
    symbol = scope.variables.get(name)
    if symbol is None:
        return  # reported when the target is checked as an expression
    if symbol.role in ("argument", "loop variable"):
        raise LacewingError(
            f"The {symbol.role} {name} cannot be assigned to.", place.location, "Copy it to a new variable."
        )
    if symbol.block != scope.block:
        mend = {
            "data": "To compute it from other data, declare and assign it in transformed data.",
            "parameters": "To compute it from other parameters, declare and assign it in transformed parameters.",
        }.get(symbol.block, "A variable can be assigned only in the block that declares it.")
        cause = f"{name} is declared in {symbol.block}, and cannot be assigned to in {scope.block}."
        raise LacewingError(cause, place.location, mend)


def _require_single_indexes_inside(place: syntax.Expression) -> None:
    """Runs of single indexes are merged already, so an Index of an Index comes after a range or a multiple index."""
    while isinstance(place, syntax.Index | syntax.Member):
        if isinstance(place, syntax.Index) and isinstance(place.base, syntax.Index):
            cause = "On the left of an assignment, only the last brackets can hold a range or an array of indexes."
            raise LacewingError(cause, place.location, "Put all the indexes in one pair of brackets.")
        place = place.base


def _require_independent(places: list[syntax.Expression]) -> None:
    """The result of an unpacking must not depend on the order of its assignments."""
    assigned = {_root(place).name for place in places}
    wholes: set[Steps] = set()
    prefixes: set[Steps] = set()
    for place in places:
        root, steps = _root(place), _steps(place)
        own_prefixes = {steps[:length] for length in range(1, len(steps) + 1)}
        if steps in prefixes or own_prefixes & wholes:
            raise LacewingError(f"One unpacking may assign to the same part of {root.name} twice.", place.location)
        wholes.add(steps)
        prefixes |= own_prefixes
        for part in syntax.walk(place):
            if isinstance(part, syntax.Variable) and part is not root and part.name in assigned:
                raise LacewingError(
                    f"{part.name} is both assigned and used as an index in one unpacking.", part.location
                )


def _steps(place: syntax.Expression) -> Steps:
    """The way from a variable to a part of it. An index that is not a literal is None."""
    match place:
        case syntax.Member():
            return (*_steps(place.base), place.position)
        case syntax.Index():
            return (*_steps(place.base), *(getattr(index, "value", None) for index in place.indexes))
    return (_root(place).name,)
