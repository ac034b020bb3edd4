"""Declarations: sizes, constraints, and what each block allows."""

from dataclasses import replace

from lacewing.common import limits
from lacewing.common.errors import LacewingError
from lacewing.languages.stan import syntax
from lacewing.languages.stan.checker.expressions import check_expression, check_int
from lacewing.languages.stan.checker.promotion import convert
from lacewing.languages.stan.checker.scope import DATA_BLOCKS, Scope
from lacewing.languages.stan.types import BASE_RANKS, DECLARED_BASES, INT, REAL

CONSTRAINTS = {"lower": "lower bound", "upper": "upper bound", "offset": "offset", "multiplier": "multiplier"}


def check_declaration(node: syntax.Declaration, scope: Scope) -> syntax.Declaration:
    declared = _declared_type(
        node.declared, node.name, scope if scope.is_local else replace(scope, in_block_declaration=True)
    )
    if _most_dimensions(declared) > limits.DIMENSIONS:
        raise LacewingError(f"{node.name} has more than {limits.DIMENSIONS} dimensions.", node.location)
    value = None
    if node.value:
        if scope.block in ("data", "parameters"):
            cause = f"{node.name} cannot be given a value in the {scope.block} block."
            raise LacewingError(cause, node.value.location, f"Move it to transformed {scope.block}.")
        value = convert(check_expression(node.value, scope), declared.type, f"The value of {node.name}")
    scope.declare(node.name, declared.type, node.location, "local variable" if scope.is_local else "block variable")
    return syntax.Declaration(node.location, node.name, declared, value)


def _most_dimensions(node: syntax.DeclaredType) -> int:
    return len(node.array_sizes) + max(map(_most_dimensions, node.members), default=len(node.sizes))


def _declared_type(node: syntax.DeclaredType, name: str, scope: Scope) -> syntax.DeclaredType:
    constraints = {word: given for word in CONSTRAINTS if (given := getattr(node, word))}
    if scope.is_local:
        if constraints or node.kind not in (*BASE_RANKS, "tuple"):
            mend = f"Declare a plain {DECLARED_BASES[node.kind]}, or move {name} to the top level of another block."
            raise LacewingError(f"{name} is a local variable, and cannot have constraints.", node.location, mend)
    elif node.kind == "int":
        _require_int_allowed(node, name, scope)
    return syntax.DeclaredType(
        node.location,
        node.kind,
        [_size(size, name, scope) for size in node.array_sizes],
        [_size(size, name, scope) for size in node.sizes],
        [_declared_type(member, name, scope) for member in node.members],
        **{
            word: _constraint(given, node, f"The {CONSTRAINTS[word]} of {name}", scope)
            for word, given in constraints.items()
        },
    )


def _require_int_allowed(node: syntax.DeclaredType, name: str, scope: Scope) -> None:
    if scope.block == "transformed parameters":
        mend = "Make it a local variable, inside braces, or move it to transformed data or generated quantities."
        raise LacewingError(f"The transformed parameter {name} cannot be an int.", node.location, mend)


def _size(node: syntax.Expression, name: str, scope: Scope) -> syntax.Expression:
    size = check_int(node, scope, f"A size of {name}")
    if not scope.is_local:
        for part in syntax.walk(size):
            if isinstance(part, syntax.Variable) and (block := scope.variables[part.name].block) not in DATA_BLOCKS:
                cause = f"The size of {name} must come from data, but {part.name} is declared in {block}."
                raise LacewingError(cause, part.location, "Work out the size in transformed data.")
    return size


def _constraint(node: syntax.Expression, declared: syntax.DeclaredType, what: str, scope: Scope) -> syntax.Expression:
    value = check_expression(node, scope)
    scalar = INT if declared.kind == "int" else REAL
    return convert(value, declared.type if value.type.rank else scalar, what)
