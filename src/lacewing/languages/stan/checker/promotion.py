"""Making an expression the type that its place needs."""

from collections.abc import Sequence

from lacewing.common.errors import LacewingError
from lacewing.languages.stan import syntax
from lacewing.languages.stan.types import INT, MATRIX, REAL, ROW_VECTOR, VECTOR, Type, promotions

CONVERSIONS = {
    (REAL, INT): "A real never becomes an int by itself. Use %/% to divide integers, or to_int() on data.",
    (ROW_VECTOR, VECTOR): "Transpose it with '.",
    (VECTOR, ROW_VECTOR): "Transpose it with '.",
    (REAL.array(), VECTOR): "Convert it with to_vector().",
    (INT.array(), VECTOR): "Convert it with to_vector().",
    (REAL.array(), ROW_VECTOR): "Convert it with to_row_vector().",
    (VECTOR, REAL.array()): "Convert it with to_array_1d().",
    (REAL.array(2), MATRIX): "Convert it with to_matrix().",
    (REAL, VECTOR): "Repeat it with rep_vector().",
    (INT, VECTOR): "Repeat it with rep_vector().",
    (VECTOR, REAL): "Is an index missing?",
    (REAL.array(), REAL): "Is an index missing?",
    (INT.array(), INT): "Is an index missing?",
}


def promote(expression: syntax.Expression, wanted: Type) -> syntax.Expression:
    """The caller knows that the promotion is legal."""
    if expression.type == wanted:
        return expression
    if isinstance(expression, syntax.Literal):
        return syntax.Literal(expression.location, float(expression.value), type=wanted)
    return syntax.Promotion(expression.location, expression, type=wanted)


def promote_all(expressions: Sequence[syntax.Expression], wanted: Sequence[Type]) -> list[syntax.Expression]:
    return [promote(*pair) for pair in zip(expressions, wanted, strict=True)]


def convert(expression: syntax.Expression, wanted: Type, what: str) -> syntax.Expression:
    if promotions(expression.type, wanted) is None:
        cause = f"{what} must have type {wanted}, but has type {expression.type}."
        raise LacewingError(cause, expression.location, CONVERSIONS.get((expression.type, wanted)))
    return promote(expression, wanted)


def types_of(expressions: Sequence[syntax.Expression]) -> tuple[Type, ...]:
    return tuple(expression.type for expression in expressions)


def listed(types: Sequence[Type]) -> str:
    return f"({', '.join(map(str, types))})"
