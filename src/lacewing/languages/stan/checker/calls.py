"""Calls whose arguments are already checked: old names, and where each kind of function may be used."""

from dataclasses import replace

from lacewing.common.errors import LacewingError, suggestion
from lacewing.languages.stan import syntax
from lacewing.languages.stan.checker import operators
from lacewing.languages.stan.checker.higher_order import HIGHER_ORDER
from lacewing.languages.stan.checker.overloads import exists, mismatch, resolve
from lacewing.languages.stan.checker.placement import require_permitted
from lacewing.languages.stan.checker.promotion import promote, types_of
from lacewing.languages.stan.checker.scope import Scope
from lacewing.languages.stan.signatures.distributions import (
    DISTRIBUTION_FUNCTIONS,
    DISTRIBUTIONS,
    OLD_DISTRIBUTION_FUNCTIONS,
)
from lacewing.languages.stan.signatures.functions import (
    FUNCTIONS,
    LAPLACE_PREFIXES,
    NAMED_OPERATORS,
    RENAMED,
    UNSUPPORTED,
)

DENSITY_SUFFIXES = ("_lpdf", "_lupdf", "_lpmf", "_lupmf")
BAR_SUFFIXES = (*DENSITY_SUFFIXES, "_lcdf", "_lccdf")
UNARY_NAMES = ("minus", "plus", "logical_negation")
FOREIGN_NAMES = {
    "length": "size",
    "ilogit": "inv_logit",
    "plogis": "inv_logit",
    "expit": "inv_logit",
    "nrow": "rows",
    "ncol": "cols",
    "inprod": "dot_product",
    "ifelse": "c ? a : b",
    "ln": "log",
}


def check_call(node: syntax.Call, arguments: list[syntax.Expression], scope: Scope) -> syntax.Expression:
    location, name = node.location, node.name
    _require_bar_where_due(node)
    if name not in scope.functions:
        name = RENAMED.get(name) or OLD_DISTRIBUTION_FUNCTIONS.get(name, name)
    require_permitted(name, location, scope)
    if call := resolve(name, arguments, location, scope):
        return _finish(call, scope)
    if name in HIGHER_ORDER:
        return HIGHER_ORDER[name](syntax.Call(location, name, arguments), scope)
    if name in NAMED_OPERATORS:
        return _named_operator(node, arguments)
    if name == "if_else" and len(arguments) == 3:
        test, then, otherwise = arguments
        return operators.conditional(test, promote(then, then.type.as_real()), otherwise, location)
    if exists(name, scope):
        raise mismatch(name, types_of(arguments), location, scope)
    raise _unknown_function(node, scope)


def _finish(call: syntax.Call, scope: Scope) -> syntax.Call:
    if call.function is None and call.name == "fabs":
        return replace(call, name="abs")
    if call.function is None and call.name == "to_int":
        scope.require_data(call.arguments[0], "The argument of to_int")
    return call


def _require_bar_where_due(node: syntax.Call) -> None:
    if node.has_bar and not node.name.endswith((*BAR_SUFFIXES, "_cdf")):
        mend = f"Use a comma, or call {node.name}_{_density_suffix(node.name)}." if node.name in DISTRIBUTIONS else None
        raise LacewingError(f"{node.name} is not a density or a CDF, so it takes no '|'.", node.location, mend)
    if not node.has_bar and node.name.endswith(BAR_SUFFIXES) and len(node.arguments) > 1:
        cause = f"{node.name} needs '|' after its first argument."
        raise LacewingError(cause, node.location, f"Write {node.name}(y | ...).")


def _density_suffix(distribution: str) -> str:
    return "lpmf" if DISTRIBUTIONS[distribution].discrete else "lpdf"


def _named_operator(node: syntax.Call, arguments: list[syntax.Expression]) -> syntax.Expression:
    operator = NAMED_OPERATORS[node.name]
    if node.name in UNARY_NAMES:
        if len(arguments) == 1:
            return operators.unary(operator, arguments[0], node.location)
        raise LacewingError(f"{node.name} takes one argument, but is given {len(arguments)}.", node.location)
    if len(arguments) == 2:
        return operators.binary(operator, arguments[0], arguments[1], node.location)
    raise LacewingError(f"{node.name} takes two arguments, but is given {len(arguments)}.", node.location)


def refuse_if_unsupported(call: syntax.Call, scope: Scope) -> None:
    """Comes before the arguments are checked, since they can be functions."""
    need = "Embedded Laplace approximations" if call.name.startswith(LAPLACE_PREFIXES) else UNSUPPORTED.get(call.name)
    if need and call.name not in scope.functions:
        raise LacewingError(f"{need} ({call.name}) are not supported.", call.location)


def _unknown_function(node: syntax.Call, scope: Scope) -> LacewingError:
    name = node.name
    family, _, suffix = name.rpartition("_")
    if name in scope.variables:
        return LacewingError(
            f"{name} is a variable, not a function.", node.location, f"To index it, write {name}[...]."
        )
    mend: str | None
    if name in DISTRIBUTIONS:
        mend = f"Write y ~ {name}(...), {name}_{_density_suffix(name)}(y | ...) or {name}_rng(...)."
    elif family in DISTRIBUTIONS and name.endswith(DENSITY_SUFFIXES):
        mend = f"Did you mean {family}_{_density_suffix(family)}?"
    elif family in DISTRIBUTIONS and suffix in ("rng", "cdf", "lcdf", "lccdf"):
        mend = f"The {family} distribution has no _{suffix} function."
    elif name in FOREIGN_NAMES:
        mend = f"In Stan, write {FOREIGN_NAMES[name]}."
    else:
        mend = suggestion(name, [*scope.functions, *FUNCTIONS, *DISTRIBUTION_FUNCTIONS, *HIGHER_ORDER])
    return LacewingError(f"There is no function {name}.", node.location, mend)
