"""Types of expressions."""

from collections.abc import Iterable

from lacewing.common.errors import LacewingError, suggestion
from lacewing.languages.stan import syntax
from lacewing.languages.stan.checker import operators
from lacewing.languages.stan.checker.calls import check_call, refuse_if_unsupported
from lacewing.languages.stan.checker.higher_order import HIGHER_ORDER
from lacewing.languages.stan.checker.promotion import convert, promote, types_of
from lacewing.languages.stan.checker.scope import Scope
from lacewing.languages.stan.signatures.functions import FUNCTIONS
from lacewing.languages.stan.types import FUNCTION, INT, MATRIX, REAL, ROW_VECTOR, VOID, Type, tuple_of

# By whether the row index and the column index each keep their dimension.
MATRIX_PARTS = {(True, True): "matrix", (True, False): "vector", (False, True): "row_vector", (False, False): "real"}


def check_expression(node: syntax.Expression, scope: Scope) -> syntax.Expression:
    location = node.location
    match node:
        case syntax.Variable():
            return _variable(node, scope)
        case syntax.Literal(value=str()):
            raise LacewingError("A string can only be an argument of print, reject or fatal_error.", location)
        case syntax.Literal():
            return syntax.Literal(location, node.value, type=INT if isinstance(node.value, int) else REAL)
        case syntax.Index():
            return _index(node, scope)
        case syntax.Binary():
            return _binary(node, scope)
        case syntax.Unary():
            return operators.unary(node.operator, check_expression(node.operand, scope), location)
        case syntax.Call():
            result = check_call(node, check_arguments(node, scope), scope)
            if result.type == VOID:
                raise LacewingError(f"{node.name} is a void function, and has no value to use.", location)
            return result
        case syntax.Conditional():
            test, then, otherwise = check_expressions([node.condition, node.then, node.otherwise], scope)
            return operators.conditional(test, then, otherwise, location)
        case syntax.Member():
            return _member(node, scope)
        case syntax.ArrayLiteral():
            items = operators.unify(check_expressions(node.items, scope), "The elements of an array")
            return syntax.ArrayLiteral(location, items, type=items[0].type.array())
        case syntax.RowLiteral():
            return _row_literal(node, scope)
        case _:
            assert isinstance(node, syntax.TupleLiteral)
            items = check_expressions(node.items, scope)
            return syntax.TupleLiteral(location, items, type=tuple_of(types_of(items)))


def check_expressions(nodes: Iterable[syntax.Expression], scope: Scope) -> list[syntax.Expression]:
    return [check_expression(node, scope) for node in nodes]


def check_int(node: syntax.Expression, scope: Scope, what: str) -> syntax.Expression:
    return convert(check_expression(node, scope), INT, what)


def check_arguments(call: syntax.Call, scope: Scope) -> list[syntax.Expression]:
    refuse_if_unsupported(call, scope)
    match call.arguments:
        case [syntax.Variable() as first, *rest] if call.name in HIGHER_ORDER and first.name not in scope.variables:
            return [
                syntax.FunctionReference(first.location, first.name, type=FUNCTION),
                *check_expressions(rest, scope),
            ]
    return check_expressions(call.arguments, scope)


def _variable(node: syntax.Variable, scope: Scope) -> syntax.Variable:
    if symbol := scope.variables.get(node.name):
        return syntax.Variable(node.location, node.name, type=symbol.type)
    if node.name in ("target", "lp__"):
        mend = "Add to the log density with `target += ...;` and read it with target()."
    elif node.name in scope.functions or (len(node.name) > 1 and node.name in FUNCTIONS):
        mend = f"Declare it, or write {node.name}(...) to call the function of that name."
    elif scope.function:
        mend = suggestion(node.name, scope.variables) or "A function sees only its arguments and its own variables."
    else:
        mend = (
            suggestion(node.name, scope.variables) or "Declare it before this use, outside any braces that have closed."
        )
    raise LacewingError(f"The variable {node.name} is not declared here.", node.location, mend)


def _binary(node: syntax.Binary, scope: Scope) -> syntax.Binary:
    left, right = check_expression(node.left, scope), check_expression(node.right, scope)
    result = operators.binary(node.operator, left, right, node.location)
    if node.operator == "/" and result.type == INT:
        text = "Dividing two ints drops the remainder. Write %/% if that is meant, or else multiply one by 1.0."
        scope.notices.append(syntax.Notice(node.location, text))
    if node.operator == "^" and left.type == MATRIX:
        text = "^ works element by element. Write .^ if that is meant, or else call matrix_power."
        scope.notices.append(syntax.Notice(node.location, text))
    return result


def _index(node: syntax.Index, scope: Scope) -> syntax.Index:
    base = check_expression(node.base, scope)
    indexes = [_one_index(index, scope) for index in node.indexes]
    if len(indexes) > base.type.rank:
        name = base.name if isinstance(base, syntax.Variable) else "This expression"
        allowed = {0: "no index", 1: "one index"}.get(base.type.rank, f"at most {base.type.rank} indexes")
        raise LacewingError(
            f"{name} has type {base.type} and takes {allowed}, but is given {len(indexes)}.", node.location
        )
    result = _indexed_type(base.type, [keeps_dimension(index) for index in indexes])
    if isinstance(base, syntax.Index) and not any(map(keeps_dimension, base.indexes)):
        return syntax.Index(node.location, base.base, base.indexes + indexes, type=result)
    return syntax.Index(node.location, base, indexes, type=result)


def keeps_dimension(index: syntax.Expression | syntax.Slice) -> bool:
    return isinstance(index, syntax.Slice) or index.type != INT


def _one_index(node: syntax.Expression | syntax.Slice, scope: Scope) -> syntax.Expression | syntax.Slice:
    if isinstance(node, syntax.Slice):
        ends = (end and check_int(end, scope, "The end of a range") for end in (node.lower, node.upper))
        return syntax.Slice(node.location, *ends)
    index = check_expression(node, scope)
    if index.type not in (INT, INT.array()):
        cause = f"An index must be an int, an array of ints or a range, but has type {index.type}."
        raise LacewingError(cause, index.location, "Declare the variable that holds it with int.")
    return index


def _indexed_type(whole: Type, kept: list[bool]) -> Type:
    kept = kept + [True] * (whole.rank - len(kept))
    outer, inner = kept[: whole.array_dimensions], kept[whole.array_dimensions :]
    base = whole.base
    if base == "matrix":
        base = MATRIX_PARTS[inner[0], inner[1]]
    elif inner == [False]:
        base = "real"
    return Type(base, sum(outer), whole.members)


def _member(node: syntax.Member, scope: Scope) -> syntax.Member:
    base = check_expression(node.base, scope)
    members = base.type.members
    if not members or base.type.array_dimensions:
        raise LacewingError(
            f"Only a tuple has a member .{node.position}, and this has type {base.type}.", node.location
        )
    if not 1 <= node.position <= len(members):
        raise LacewingError(f"This tuple has members 1 to {len(members)}, and no .{node.position}.", node.location)
    return syntax.Member(node.location, base, node.position, type=members[node.position - 1])


def _row_literal(node: syntax.RowLiteral, scope: Scope) -> syntax.RowLiteral:
    items = check_expressions(node.items, scope)
    if all(item.type.is_scalar for item in items):
        return syntax.RowLiteral(node.location, [promote(item, REAL) for item in items], type=ROW_VECTOR)
    if items[0].type.is_scalar:
        items = [convert(item, REAL, "An element of a row vector") for item in items]
    return syntax.RowLiteral(
        node.location, [convert(item, ROW_VECTOR, "A row of a matrix") for item in items], type=MATRIX
    )
