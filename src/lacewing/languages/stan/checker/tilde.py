"""Distribution statements, `y ~ normal(mu, sigma) T[0, ]`."""

from lacewing.common.errors import LacewingError, suggestion
from lacewing.languages.stan import syntax
from lacewing.languages.stan.checker.calls import DENSITY_SUFFIXES
from lacewing.languages.stan.checker.expressions import check_arguments, check_expression
from lacewing.languages.stan.checker.overloads import exists, mismatch, resolve
from lacewing.languages.stan.checker.placement import require_target_access
from lacewing.languages.stan.checker.promotion import convert, types_of
from lacewing.languages.stan.checker.scope import Scope
from lacewing.languages.stan.signatures.distributions import DISTRIBUTIONS
from lacewing.languages.stan.types import INT, REAL

BUGS_NAMES = {
    "dnorm": "normal, which takes a standard deviation where dnorm takes a precision",
    "dunif": "uniform",
    "dpois": "poisson",
    "dbern": "bernoulli",
    "dbin": "binomial(n, p)",
    "dcat": "categorical",
    "dexp": "exponential",
}


def check_tilde(node: syntax.Tilde, scope: Scope) -> syntax.Tilde:
    require_target_access("A ~ statement", node.location, scope)
    arguments = check_arguments(node.density, scope)
    density = _density(node.density, arguments, scope)
    truncation = node.truncation and _truncation(node.truncation, node.distribution, density, scope)
    return syntax.Tilde(node.location, node.distribution, density, truncation)


def _density(call: syntax.Call, arguments: list[syntax.Expression], scope: Scope) -> syntax.Call:
    name, location = call.name, call.location
    names = [f"{name}{suffix}" for suffix in ("_lupmf", "_lupdf") if exists(f"{name}{suffix}", scope)]
    if any(function.returns == REAL for function in scope.functions.get(f"{name}_log", [])):
        names.append(f"{name}_log")  # how densities were named before Stan 2.10
    for candidate in names:
        if density := resolve(candidate, arguments, location, scope):
            return density
    if names:
        if names[0].endswith("_lupmf") and not arguments[0].type.is_discrete:
            cause = f"{name} is a distribution of integers, but the left side has type {arguments[0].type}."
            raise LacewingError(cause, arguments[0].location, "Declare it as an int or an array of ints.")
        raise mismatch(names[0].replace("_lup", "_lp"), types_of(arguments), location, scope)
    mend: str | None
    if name.endswith((*DENSITY_SUFFIXES, "_log", "_rng")):
        mend = f"After ~, leave out the suffix: {name.rpartition('_')[0]}(...)."
    elif name in BUGS_NAMES:
        mend = f"In Stan, write {BUGS_NAMES[name]}."
    else:
        users = [function[:-5] for function in scope.functions if function.endswith(DENSITY_SUFFIXES)]
        mend = suggestion(name, [*users, *DISTRIBUTIONS])
    raise LacewingError(f"There is no distribution {name}.", location, mend)


def _truncation(node: syntax.Truncation, name: str, density: syntax.Call, scope: Scope) -> syntax.Truncation | None:
    if not node.lower and not node.upper:
        return None
    outcome, *parameters = density.arguments
    scalar = INT if outcome.type.is_discrete else REAL
    lower, upper = (
        bound and convert(check_expression(bound, scope), scalar, "A bound of this truncation")
        for bound in (node.lower, node.upper)
    )
    bound = lower or upper
    assert bound
    suffixes = ("lcdf", "cdf_log") if upper else ("lccdf", "ccdf_log")
    calls = (resolve(f"{name}_{suffix}", [bound, *parameters], node.location, scope) for suffix in suffixes)
    tail = next(filter(None, calls), None)
    if tail is None or tail.type != REAL:
        cause = f"{name} cannot be truncated here: there is no {name}_{suffixes[0]} for these arguments."
        raise LacewingError(cause, node.location, "Define it in the functions block." if density.function else None)
    return syntax.Truncation(node.location, lower, upper, *((tail.function, None) if upper else (None, tail.function)))
