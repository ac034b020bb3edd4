"""Types of operations whose operands are already checked."""

from functools import reduce

from lacewing.common.errors import LacewingError, Location
from lacewing.languages.stan import syntax
from lacewing.languages.stan.checker.promotion import promote, promote_all
from lacewing.languages.stan.signatures.functions import BINARY_OPERATORS, UNARY_OPERATORS
from lacewing.languages.stan.signatures.matching import best_match
from lacewing.languages.stan.types import Type, common_type

SCALAR_FORMS = {"%/%": "/", ".*": "*", "./": "/", ".^": "^"}


def unary(operator: str, operand: syntax.Expression, location: Location) -> syntax.Expression:
    match = best_match(UNARY_OPERATORS[operator], (operand.type,))
    if match is None:
        raise LacewingError(f"The operator {operator} cannot be applied to the type {operand.type}.", location)
    if operator == "+":
        return operand
    if operator == "-" and isinstance(operand, syntax.Literal) and not isinstance(operand.value, str):
        return syntax.Literal(location, -operand.value, type=operand.type)
    if operator == "'":
        return syntax.Call(location, "transpose", [operand], type=match.result)
    return syntax.Unary(location, operator, operand, type=match.result)


def binary(operator: str, left: syntax.Expression, right: syntax.Expression, location: Location) -> syntax.Binary:
    match = best_match(BINARY_OPERATORS[operator], (left.type, right.type))
    if match is None:
        cause = f"The operator {operator} cannot be applied to the types {left.type} and {right.type}."
        raise LacewingError(cause, location, _mend(operator, left.type, right.type))
    if match.result.is_scalar:
        operator = SCALAR_FORMS.get(operator, operator)
    elif operator == "^" or (operator == "/" and left.type.is_scalar):
        operator = f".{operator}"
    elif operator == ".*" and (left.type.is_scalar or right.type.is_scalar):
        operator = "*"
    return syntax.Binary(location, operator, *promote_all([left, right], match.parameters), type=match.result)


def _mend(operator: str, left: Type, right: Type) -> str | None:
    if operator in ("*", "/") and best_match(BINARY_OPERATORS[f".{operator}"], (left, right)):
        return f"To work element by element, write .{operator}"
    if operator in ("%", "%/%"):
        return "It takes two ints. For reals, use / or fmod()."
    if operator in ("==", "!=", "<", "<=", ">", ">=", "&&", "||"):
        return "It takes two scalars. Loop over the elements."
    if left.array_dimensions or right.array_dimensions:
        return "Arrays have no arithmetic. Declare a vector or matrix, or convert with to_vector() or to_matrix()."
    if {left.base, right.base} == {"vector", "row_vector"}:
        return "Transpose one of them with '."
    return None


def condition(expression: syntax.Expression) -> syntax.Expression:
    """Reals are allowed, as they were before Stan 2.34."""
    if not expression.type.is_scalar:
        raise LacewingError(f"A condition must have type int, but has type {expression.type}.", expression.location)
    return expression


def conditional(
    test: syntax.Expression, then: syntax.Expression, otherwise: syntax.Expression, location: Location
) -> syntax.Conditional:
    branches = unify([then, otherwise], "The two results of a conditional")
    return syntax.Conditional(location, condition(test), *branches, type=branches[0].type)


def unify(items: list[syntax.Expression], what: str) -> list[syntax.Expression]:
    def widen(so_far: Type, item: syntax.Expression) -> Type:
        if common := common_type(so_far, item.type):
            return common
        raise LacewingError(f"{what} must have one type, but have {so_far} and {item.type}.", item.location)

    common = reduce(widen, items[1:], items[0].type)
    return [promote(item, common) for item in items]
