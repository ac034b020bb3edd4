"""Choosing among the user's and the built-in functions of one name."""

from collections.abc import Sequence

from lacewing.common.errors import LacewingError, Location
from lacewing.languages.stan import syntax
from lacewing.languages.stan.checker.promotion import listed, promote_all, types_of
from lacewing.languages.stan.checker.scope import Scope
from lacewing.languages.stan.signatures.distributions import DISTRIBUTION_FUNCTIONS
from lacewing.languages.stan.signatures.functions import FUNCTIONS
from lacewing.languages.stan.signatures.matching import best_match, describe, read_signatures
from lacewing.languages.stan.types import Type, total_promotions

MOST_OVERLOADS_SHOWN = 12


def built_in_overloads(name: str) -> str | None:
    return FUNCTIONS.get(name) or DISTRIBUTION_FUNCTIONS.get(name)


def user_overloads(name: str, scope: Scope) -> list[syntax.Function]:
    if name.endswith(("_lupdf", "_lupmf")):
        name = f"{name[:-4]}{name[-3:]}"
    return scope.functions.get(name, [])


def exists(name: str, scope: Scope) -> bool:
    return bool(built_in_overloads(name) or user_overloads(name, scope))


def argument_types(function: syntax.Function) -> tuple[Type, ...]:
    return tuple(argument.type for argument in function.arguments)


def best_function(
    candidates: Sequence[syntax.Function], given: tuple[Type, ...], location: Location
) -> tuple[int, syntax.Function] | None:
    """The user's overload that needs the fewest promotions, and their number."""
    fitting = [(count, f) for f in candidates if (count := total_promotions(given, argument_types(f))) is not None]
    fitting.sort(key=lambda pair: pair[0])
    if len(fitting) > 1 and fitting[0][0] == fitting[1][0]:
        first, second = (listed(argument_types(function)) for _, function in fitting[:2])
        cause = f"This call of {fitting[0][1].name} fits both {first} and {second} equally well."
        raise LacewingError(cause, location, "Make an int argument a real, as in 1.0 for 1.")
    return fitting[0] if fitting else None


def resolve(name: str, arguments: list[syntax.Expression], location: Location, scope: Scope) -> syntax.Call | None:
    """The user's function wins a tie, since old programs define functions that Stan has gained since."""
    given = types_of(arguments)
    overloads = built_in_overloads(name)
    built_in = best_match(overloads, given) if overloads else None
    users = best_function(user_overloads(name, scope), given, location)
    if users and (built_in is None or users[0] <= built_in.promotions):
        function = users[1]
        arguments = pass_arguments(arguments, function.arguments, name, scope)
        return syntax.Call(location, name, arguments, function, type=function.returns)
    return built_in and syntax.Call(location, name, promote_all(arguments, built_in.parameters), type=built_in.result)


def pass_arguments(
    given: list[syntax.Expression], declared: list[syntax.Argument], name: str, scope: Scope
) -> list[syntax.Expression]:
    for expression, argument in zip(given, declared, strict=True):
        if argument.data_only:
            scope.require_data(expression, f"The argument {argument.name} of {name}")
    return promote_all(given, [argument.type for argument in declared])


def mismatch(name: str, given: tuple[Type, ...], location: Location, scope: Scope) -> LacewingError:
    """Lists what the function takes, leaving out other numbers of arguments where this number is possible."""
    known = [(len(f.arguments), listed(argument_types(f))) for f in user_overloads(name, scope)]
    if overloads := built_in_overloads(name):
        for signature in read_signatures(overloads):
            known += [(len(signature.parameters), f"({line})") for line in describe(signature)]
    lines = [line for count, line in known if count == len(given)] or [line for _, line in known]
    shown = "".join(f"\n    {name}{line}" for line in list(dict.fromkeys(lines))[:MOST_OVERLOADS_SHOWN])
    if "reals" in shown:
        shown += "\nHere reals is a real, an array[] real, a vector or a row_vector."
    if "ints" in shown:
        shown += "\nHere ints is an int or an array of ints."
    return LacewingError(f"{name} cannot be called with the types {listed(given)}.", location, f"It takes:{shown}")
