"""Which variables some code gives a density, and what it does with that density, judged from its text."""

from collections.abc import Iterator, Sequence

from lacewing.languages.stan import syntax
from lacewing.languages.stan.builtins.distributions import family_of
from lacewing.languages.stan.lifting.pieces import DENSITIES
from lacewing.languages.stan.lifting.slicing import assigned, simple_statements
from lacewing.languages.stan.lowering.usage import functions_called, root_name, usage
from lacewing.library.distribution import Distribution

Laws = dict[str, set[Distribution | None]]  # by variable; None stands for a density that a user has written out


def laws_of_outcomes(nodes: Sequence[syntax.Node], seen: dict[syntax.Function, Laws] | None = None) -> Laws:
    """Directly or through user functions."""
    found, seen = Laws(), {} if seen is None else seen
    for call in (inner for node in nodes for inner in syntax.walk(node) if isinstance(inner, syntax.Call)):
        for argument, laws in _laws_of_arguments(call, seen):
            if laws and (name := root_name(argument)):
                found.setdefault(name, set()).update(laws)
    return found


def _laws_of_arguments(
    call: syntax.Call, seen: dict[syntax.Function, Laws]
) -> Iterator[tuple[syntax.Expression, set[Distribution | None]]]:
    function, arguments = call.function, list(call.arguments)
    if call.name.startswith("reduce_sum") and isinstance(partial_sum := arguments[0], syntax.FunctionReference):
        function, arguments = partial_sum.function, [arguments[1], arguments[2], *arguments[2:]]
    if function is None:
        if family := family_of(call.name):
            yield arguments[0], {family.distribution}
        return
    if function not in seen:
        seen[function] = {}  # for a recursive call
        seen[function] = laws_of_outcomes(function.body, seen)
    for k, (argument, own) in enumerate(zip(arguments, function.arguments, strict=False)):
        yield argument, seen[function].get(own.name, {None} if k == 0 and function.name.endswith(DENSITIES) else set())


def may_not_be_normalised(block: Sequence[syntax.Statement], outcome: str, is_real: bool) -> bool:
    """Whether code scales a density, or may give one value of a real outcome a probability of its own."""
    bodies = [(block, outcome)]
    bodies += [(f.body, f.arguments[0].name if f.name.endswith(DENSITIES) else "") for f in functions_called(block)]
    return any(_scales_density(body) or (is_real and _branches_on(body, name)) for body, name in bodies)


def _branches_on(block: Sequence[syntax.Statement], name: str) -> bool:
    tests = (getattr(node, "condition", None) for statement in block for node in syntax.walk(statement))
    return any(test and name in usage(test).read for test in tests)


def _scales_density(block: Sequence[syntax.Statement]) -> bool:
    holders = set[str]()

    def has_density(node: syntax.Node) -> bool:
        calls = (inner for inner in syntax.walk(node) if isinstance(inner, syntax.Call))
        return not holders.isdisjoint(usage(node).read) or any(call.name.endswith(DENSITIES) for call in calls)

    def scales(node: syntax.Node) -> bool:
        """A density under `exp` is a part of a mixture, and its factor is a share."""
        if isinstance(node, syntax.Call) and node.name == "exp":
            return False
        is_product = getattr(node, "operator", "") in ("*", ".*", "/", "./")
        if is_product or (isinstance(node, syntax.Call) and node.name in ("dot_product", "mean")):
            return any(has_density(part) and getattr(part, "name", "") != "exp" for part in syntax.children(node))
        return any(map(scales, syntax.children(node)))

    for statement, _ in simple_statements(block):
        if has_density(statement):
            holders |= assigned(statement)
    return any(map(scales, block))


def is_of_one_element(block: Sequence[syntax.Statement], term: syntax.Statement, name: str, rank: int) -> bool:
    """Whether each run of a term reads one element of a variable. `block` is all that the term needs."""
    reads = {read for statement in block for read in usage(statement).reads if read.name == name}
    around = next(around for statement, around in simple_statements(block) if statement is term)
    loops = tuple(outer.variable for outer in around if isinstance(outer, syntax.For))
    is_own = (len(read.indexes) == rank and read.loops == loops and set(read.indexes) <= set(loops) for read in reads)
    return len(reads) == 1 and all(is_own)
