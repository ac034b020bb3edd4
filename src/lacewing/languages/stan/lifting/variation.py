"""What depends on the unknowns, and which statements are then opaque."""

from collections.abc import Collection, Iterator, Sequence

from lacewing.languages.stan import syntax
from lacewing.languages.stan.lifting.slicing import adds_to_target, assigned, bodies
from lacewing.languages.stan.lowering.usage import usage

LOOPS = syntax.For | syntax.ForEach | syntax.While


class Unliftable(Exception):
    """The statements stay opaque. If they are at fault, lowering them will say how."""


class Variation:
    """A statement is opaque where unknowns decide how long it loops or which element it writes."""

    def __init__(self, block: Sequence[syntax.Statement], unknowns: Collection[str]) -> None:
        self.varying, self.opaque, size = set(unknowns), set[syntax.Statement](), -1
        while size != (size := len(self.varying) + len(self.opaque)):
            self._survey(block, is_guarded=False)

    def varies(self, node: syntax.Node) -> bool:
        return not self.varying.isdisjoint(usage(node).read - usage(node).declared)

    def _survey(self, block: Sequence[syntax.Statement], is_guarded: bool) -> None:
        for statement in block:
            if self._is_opaque(statement):
                self.opaque.add(statement)
                self.varying |= written_outside(statement)
            elif inner := bodies(statement):
                is_branch = isinstance(statement, syntax.If) and self.varies(statement.condition)
                for body in inner.values():
                    self._survey(body, is_guarded or is_branch)
            elif self.varies(statement) or (is_guarded and isinstance(statement, syntax.Assignment)):
                self.varying |= assigned(statement)

    def _is_opaque(self, statement: syntax.Statement) -> bool:
        inner = [child for body in bodies(statement).values() for child in body]
        if any(isinstance(child, syntax.Declaration) and self.varies(child.declared) for child in inner):
            return True
        if isinstance(statement, LOOPS):
            heads = (child for child in syntax.children(statement) if isinstance(child, syntax.Expression))
            is_shadowed = getattr(statement, "variable", None) in self.varying
            return is_shadowed or any(map(self.varies, heads)) or any(self._guarded_jumps(inner, False))
        if isinstance(statement, syntax.Assignment):
            indexes = (i for node in syntax.walk(statement.target) for i in getattr(node, "indexes", ()))
            return any(map(self.varies, indexes)) or adds_to_target(statement)
        return isinstance(statement, syntax.Declaration) and adds_to_target(statement)

    def _guarded_jumps(self, block: Sequence[syntax.Statement], is_guarded: bool) -> Iterator[bool]:
        for statement in block:
            if isinstance(statement, syntax.Break | syntax.Continue):
                yield is_guarded
            elif not isinstance(statement, LOOPS):
                is_branch = isinstance(statement, syntax.If) and self.varies(statement.condition)
                for body in bodies(statement).values():
                    yield from self._guarded_jumps(body, is_guarded or is_branch)


def written_outside(statement: syntax.Statement) -> set[str]:
    """The variables that a statement leaves changed."""
    found = usage(statement)
    return {statement.name} if isinstance(statement, syntax.Declaration) else found.written - found.declared
