"""Lowering expressions."""

from collections.abc import Sequence

import numpy as np

from lacewing.compiler.algebra import apply, convert
from lacewing.compiler.arrays import Array, View
from lacewing.compiler.ir import Node, Scalar
from lacewing.languages.stan import syntax
from lacewing.languages.stan.builtins import operators
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.lowering.usage import label
from lacewing.languages.stan.runtime import indexing
from lacewing.languages.stan.runtime.context import Site
from lacewing.languages.stan.runtime.outlet import Outlet
from lacewing.languages.stan.runtime.values import (
    LeafType,
    Local,
    Value,
    converted,
    copy_into,
    folded,
    leaf_types,
    map_leaves,
    shape_of,
    unwrapped,
)
from lacewing.languages.stan.types import INT, Type

COMPARISONS = {
    "<": lambda a, b: apply("lt", a, b),
    "<=": lambda a, b: apply("le", a, b),
    ">": lambda a, b: apply("lt", b, a),
    ">=": lambda a, b: apply("le", b, a),
    "==": lambda a, b: apply("eq", a, b),
    "!=": lambda a, b: apply("not", apply("eq", a, b)),
}


def evaluate(frame: Frame, expression: syntax.Expression) -> Value:
    value = unwrapped(_evaluate(frame, expression))
    return folded(convert(value, "int")) if expression.type == INT else value


def _evaluate(frame: Frame, expression: syntax.Expression) -> Value:
    match expression:
        case syntax.Literal(value=value):
            return np.float64(value) if isinstance(value, float) else value
        case syntax.Variable(name=name):
            return frame.flow.bindings[name]
        case syntax.Promotion(operand=operand):
            return _promoted(evaluate(frame, operand), expression.type)
        case syntax.Unary(operator="!") | syntax.Binary(operator="&&" | "||" | "<" | "<=" | ">" | ">=" | "==" | "!="):
            return truth(frame, expression)
        case syntax.Unary(operand=operand):
            return operators.elementwise(frame.site(expression), lambda x: -x, evaluate(frame, operand))
        case syntax.Binary(operator=operator, left=left, right=right):
            site = Site(expression.location, frame.context, operator, (left.type, right.type), expression.type)
            return operators.binary(site, evaluate(frame, left), evaluate(frame, right))
        case syntax.Conditional():
            return _conditional(frame, expression)
        case syntax.Call():
            return frame.call(expression)
        case syntax.Index(base=base, indexes=indexes):
            container = _evaluate(frame, base)
            return indexing.index(frame.site(expression, label(base)), container, [_key(frame, i) for i in indexes])
        case syntax.Member(base=base, position=position):
            return _evaluate(frame, base)[position - 1]
        case syntax.TupleLiteral(items=items):
            return tuple(evaluate(frame, member) for member in items)
        case syntax.ArrayLiteral(items=items) | syntax.RowLiteral(items=items):
            site, values = frame.site(expression, "the items of a list"), [evaluate(frame, i) for i in items]
            if not items:
                return Array.constant(np.zeros(0))
            return map_leaves(lambda type, *parts: _stacked(site, type, parts), leaf_types(items[0].type), *values)
    raise AssertionError(f"cannot lower {type(expression).__name__}")


def place(frame: Frame, target: syntax.Expression) -> Value:
    """The memory that an assignment writes. A scalar in it is a view of no dimensions."""
    return _evaluate(frame, target)


def truth(frame: Frame, expression: syntax.Expression) -> Scalar:
    match expression:
        case syntax.Unary(operator="!", operand=operand):
            return apply("not", truth(frame, operand))
        case syntax.Binary(operator="&&", left=left, right=right):
            return frame.flow.branch(truth(frame, left), lambda: truth(frame, right), lambda: False)
        case syntax.Binary(operator="||", left=left, right=right):
            return frame.flow.branch(truth(frame, left), lambda: True, lambda: truth(frame, right))
        case syntax.Binary(operator=operator, left=left, right=right) if operator in COMPARISONS:
            return COMPARISONS[operator](evaluate(frame, left), evaluate(frame, right))
    return convert(evaluate(frame, expression), "bool")


def _key(frame: Frame, index: syntax.Expression | syntax.Slice) -> indexing.Key:
    if isinstance(index, syntax.Slice):
        return indexing.Span(*(end and evaluate(frame, end) for end in (index.lower, index.upper)))
    return evaluate(frame, index)


def _promoted(value: Value, type: Type) -> Value:
    if isinstance(value, tuple):
        return tuple(map(_promoted, value, type.members))
    if type.base == "int":
        return value
    return converted(value, "float") if isinstance(value, View) else convert(value, "float")


def _conditional(frame: Frame, expression: syntax.Conditional) -> Value:
    condition = truth(frame, expression.condition)
    if expression.type.is_scalar or not isinstance(condition, Node):
        return frame.flow.branch(
            condition, lambda: evaluate(frame, expression.then), lambda: evaluate(frame, expression.otherwise)
        )
    outlet = Outlet(frame.site(expression), expression.type)
    chosen = frame.flow.branch(
        condition,
        lambda: outlet.put(evaluate(frame, expression.then)),
        lambda: outlet.put(evaluate(frame, expression.otherwise)),
    )
    return outlet.take(chosen)


def _stacked(site: Site, type: LeafType, parts: Sequence[Value]) -> View:
    """An array with one more dimension than its parts."""
    if not any(isinstance(part, Node | View) for part in parts) and len(parts) > 4:
        return Array.constant(np.array(parts))
    for part in parts[1:]:
        site.require_same_shape(shape_of(parts[0]), shape_of(part))
    result = Local.fresh((len(parts), *shape_of(parts[0])), type.element)
    for k, part in enumerate(parts):
        copy_into(result.part([k, *[0] * (result.ndim - 1)], [None, *result.shape[1:]]), part)
    result.freeze()
    return result
