"""Parts of a block of statements: those that some chosen ones need."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from lacewing.languages.stan import syntax
from lacewing.languages.stan.lowering.usage import functions_called, usage


def declared(block: Sequence[syntax.Statement]) -> dict[str, syntax.Declaration]:
    return {statement.name: statement for statement in block if isinstance(statement, syntax.Declaration)}


def bodies(statement: syntax.Statement) -> dict[str, list[syntax.Statement]]:
    if isinstance(statement, syntax.If):
        return {"then": statement.then, "otherwise": statement.otherwise}
    is_compound = isinstance(statement, syntax.Block | syntax.For | syntax.ForEach | syntax.While)
    return {"body": statement.body} if is_compound else {}  # type: ignore[attr-defined]


def header(statement: syntax.Statement) -> set[str]:
    """What decides whether, and how often, the statements inside one run."""
    parts = (child for child in syntax.children(statement) if not isinstance(child, syntax.Statement))
    return {name for part in parts for name in usage(part).read | usage(part).measured}


def rewritten(
    block: Sequence[syntax.Statement], change: Callable[[syntax.Statement], Sequence[syntax.Statement]]
) -> list[syntax.Statement]:
    """With each simple statement replaced by any number. Loops and branches that are left empty are dropped."""
    result: list[syntax.Statement] = []
    for statement in block:
        if not (inner := bodies(statement)):
            result += change(statement)
        elif any((changed := {slot: rewritten(body, change) for slot, body in inner.items()}).values()):
            result.append(replace(statement, **changed))  # type: ignore[arg-type]
    return result


def adds_to_target(node: syntax.Node) -> bool:
    everything = (inner for root in (node, *functions_called([node])) for inner in syntax.walk(root))
    return any(isinstance(inner, syntax.Tilde | syntax.Increment) for inner in everything)


def simple_statements(
    block: Sequence[syntax.Statement], around: tuple[syntax.Statement, ...] = ()
) -> Iterator[tuple[syntax.Statement, tuple[syntax.Statement, ...]]]:
    """Each with the loops and branches around it."""
    for statement in block:
        if inner := bodies(statement):
            for body in inner.values():
                yield from simple_statements(body, (*around, statement))
        else:
            yield statement, around


def assigned(statement: syntax.Statement) -> set[str]:
    return {statement.name} if isinstance(statement, syntax.Declaration) else usage(statement).written


def sliced(
    block: Sequence[syntax.Statement],
    kept: Mapping[syntax.Statement, Sequence[syntax.Statement]],
    names: Collection[str] = (),
) -> list[syntax.Statement]:
    """Replacements for the `kept` statements, with the assignments that those, and the names, need."""
    statements, needed, size = list(simple_statements(block)), set(names), -1
    taken = dict(kept)
    jumps = syntax.Break | syntax.Continue
    while size != (size := len(needed) + len(taken)):
        loops = {outer for statement, around in statements if statement in taken for outer in around}
        for statement, around in statements:
            is_loop = [isinstance(outer, syntax.For | syntax.ForEach | syntax.While) for outer in around]
            leaves = isinstance(statement, jumps) and around[len(is_loop) - 1 - is_loop[::-1].index(True)] in loops
            if leaves or assigned(statement) & needed:
                taken.setdefault(statement, [statement])
            if statement in taken:
                needed.update(*(usage(new).needed for new in taken[statement]), *map(header, around))
    return rewritten(block, lambda statement: taken.get(statement, []))


def needs(block: Sequence[syntax.Statement]) -> set[str]:
    return {name for statement in block for name in usage(statement).needed}
