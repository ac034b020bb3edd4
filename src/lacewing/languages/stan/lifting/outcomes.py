"""Which variables some code gives a density, judged from its text."""

from collections.abc import Iterator, Sequence

from lacewing.languages.stan import syntax
from lacewing.languages.stan.builtins.distributions import family_of
from lacewing.languages.stan.lifting.pieces import DENSITIES
from lacewing.languages.stan.lowering.usage import root_name, usage
from lacewing.library.distribution import Distribution


def laws_of_outcomes(
    nodes: Sequence[syntax.Node], entered: frozenset[syntax.Function] = frozenset()
) -> dict[str, list[Distribution | None]]:
    """By name, directly or through user functions. None stands for a density that a user has written out."""
    found: dict[str, list[Distribution | None]] = {}
    for call in (inner for node in nodes for inner in syntax.walk(node) if isinstance(inner, syntax.Call)):
        for argument, laws in _laws_of_arguments(call, entered):
            if laws and (name := root_name(argument)):
                found.setdefault(name, []).extend(laws)
    return found


def _laws_of_arguments(
    call: syntax.Call, entered: frozenset[syntax.Function]
) -> Iterator[tuple[syntax.Expression, list[Distribution | None]]]:
    function, arguments = call.function, list(call.arguments)
    if call.name.startswith("reduce_sum") and isinstance(partial_sum := arguments[0], syntax.FunctionReference):
        function, arguments = partial_sum.function, [arguments[1], arguments[2], *arguments[2:]]
    if function is None:
        if family := family_of(call.name):
            yield arguments[0], [family.distribution]
    elif function not in entered:
        inner = laws_of_outcomes(function.body, entered | {function})
        for k, (argument, own) in enumerate(zip(arguments, function.arguments, strict=False)):
            yield argument, inner.get(own.name, [None] if k == 0 and function.name.endswith(DENSITIES) else [])


def only_passes_on(function: syntax.Function) -> bool:
    """Whether a user's density reads its outcome only as that of built-in ones, and at most mixes them."""
    name = function.arguments[0].name
    calls = [node for statement in function.body for node in syntax.walk(statement) if isinstance(node, syntax.Call)]
    passed = sum(bool(family_of(call.name)) and root_name(call.arguments[0]) == name for call in calls)
    is_mixture = any(call.name in ("log_mix", "log_sum_exp") for call in calls)
    reads = sum(read.name == name for statement in function.body for read in usage(statement).reads)
    return reads == passed and (passed == 1 or is_mixture)


def branches_on_outcome(function: syntax.Function) -> bool:
    name = function.arguments[0].name
    tests = (getattr(node, "condition", None) for statement in function.body for node in syntax.walk(statement))
    return any(test and name in usage(test).read for test in tests)
