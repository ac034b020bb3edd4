"""Which terms of the density are lifted for sampling: those that a strategy could use.

The rest run as well or better through the ordinary lowering, which needs no slot for each row of the data.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

from lacewing.languages.stan import syntax
from lacewing.languages.stan.builtins.constraints import TRANSFORMS
from lacewing.languages.stan.builtins.distributions import family_of
from lacewing.languages.stan.lifting.expressions import LIFTED_CALLS
from lacewing.languages.stan.lifting.pieces import TAILS, Piece, Pieces
from lacewing.languages.stan.lifting.slicing import adds_to_target, assigned, header, simple_statements
from lacewing.languages.stan.lifting.terms import density_in
from lacewing.languages.stan.lowering.declarations import Part
from lacewing.languages.stan.lowering.usage import usage
from lacewing.library import continuous, discrete, multivariate
from lacewing.library.distribution import Distribution

MOST_CENSORED_DATA = 100_000  # elements of one variable; beyond that, lifting makes the set-up slow

_OF_SHARES = discrete.bernoulli, discrete.binomial
_CONJUGATE: dict[Distribution | None, tuple[Distribution, ...]] = {
    None: _OF_SHARES,
    continuous.beta: _OF_SHARES,
    continuous.uniform: _OF_SHARES,
    continuous.gamma: (discrete.poisson,),
    continuous.exponential: (discrete.poisson,),
    multivariate.dirichlet: (discrete.categorical, multivariate.multinomial),
}


def has_effect(statement: syntax.Statement) -> bool:
    """Whether a simple statement adds to the density, or may reject or print."""
    is_quiet = isinstance(statement, syntax.Declaration | syntax.Assignment | syntax.Break | syntax.Continue)
    return not is_quiet or adds_to_target(statement)


class Selection:
    def __init__(
        self,
        block: Sequence[syntax.Statement],
        analysis: Pieces,
        pieces: Mapping[syntax.Statement, Piece],
        parameters: Mapping[str, Part],
        sizes: Mapping[str, int],
    ) -> None:
        """`sizes` are those of the data."""
        self.analysis, self.pieces, self.parameters, self.sizes = analysis, pieces, parameters, sizes
        self.statements = list(simple_statements(block))
        self.sources = {
            statement: analysis.sources(statement) | analysis.deciding(around) for statement, around in self.statements
        }
        self.effects = [statement for statement, _ in self.statements if has_effect(statement)]
        self.hard = self._hard()

    def _hard(self) -> set[syntax.Statement]:
        """The statements that would need an opaque call, or that read the result of one."""
        hard, names, size = set[syntax.Statement](), set[str](), -1
        while size != (size := len(hard)):
            for statement, around in self.statements:
                is_guarded = not self.analysis.deciding(around).isdisjoint(self.parameters)
                read = usage(statement).read.union(*map(header, around))
                if statement not in hard and (is_guarded or read & names or (not size and self._is_hard(statement))):
                    hard.add(statement)
                    names |= assigned(statement)
        return hard

    def _is_hard(self, statement: syntax.Statement) -> bool:
        own = (density_in(statement) or (None,))[0]
        for node in syntax.walk(statement):
            is_hard = isinstance(node, syntax.Member | syntax.Conditional | syntax.TupleLiteral)
            if isinstance(node, syntax.Call):
                is_hard = node is not own and (node.function is not None or node.name not in LIFTED_CALLS)
            elif isinstance(node, syntax.Binary) and node.left.type.rank and node.right.type.rank:
                is_hard = node.operator in ("/", "\\") or (node.operator == "*" and node.type.rank == 2)
            if is_hard and not self.analysis.sources(node).isdisjoint(self.parameters):
                return True
        return False

    def reading(self, names: Collection[str]) -> set[syntax.Statement]:
        return {statement for statement in self.effects if not self.sources[statement].isdisjoint(names)}

    def _law(self, statement: syntax.Statement, kind: str) -> Distribution | None:
        """Of a plain density of a variable of this kind, whose arguments need no opaque call."""
        piece, found = self.pieces.get(statement), density_in(statement)
        if not (piece and found and piece.kind == kind and piece.outcome) or found[1] or piece.transforms:
            return None
        family = family_of(found[0].name)
        return family.distribution if family and statement not in self.hard else None

    def priors(self) -> dict[syntax.Statement, Distribution]:
        """Those that can be the distribution of a parameter, which can then be centred, simulated or integrated out."""
        found = {}
        for statement in self.effects:
            if (law := self._law(statement, "prior")) and (part := self.parameters.get(self._subject(statement))):
                declared = part.declared
                transform = TRANSFORMS[declared.kind].name if declared.kind in TRANSFORMS else "none"
                if transform == law.constraint and declared.offset is None and declared.multiplier is None:
                    found[statement] = law
        return found

    def _subject(self, statement: syntax.Statement) -> str:
        return self.pieces[statement].subject or ""

    def conjugate(self, priors: Mapping[syntax.Statement, Distribution]) -> set[syntax.Statement]:
        """Likelihoods that are all that reads a parameter of their conjugate family, or that may be one for each."""
        found, laws = set[syntax.Statement](), {self._subject(statement): law for statement, law in priors.items()}
        readers: dict[str, list[syntax.Statement]] = {}
        for statement in self.effects:
            for name in self.sources[statement] & self.parameters.keys():
                if not (statement in priors and self._subject(statement) == name):
                    readers.setdefault(name, []).append(statement)
        for name, own in readers.items():
            likelihoods, part = [self._law(statement, "likelihood") for statement in own], self.parameters[name]
            is_share = name in laws or (part.declared.lower and part.declared.upper)
            if is_share and all(law in _CONJUGATE.get(laws.get(name), ()) for law in likelihoods):
                found.update(own)
            elif laws.get(name) is continuous.normal and (size := math.prod(part.fixed_shape)) > 1:
                normal = (s for s, law in zip(own, likelihoods, strict=True) if law is continuous.normal)
                found.update(statement for statement in normal if self.sizes[self._subject(statement)] <= size)
        return found

    def censored(self) -> set[syntax.Statement]:
        """The sides of a branch on data that gives some rows a tail. Lifted, each side has a loop that vectorises."""
        if max(self.sizes.values(), default=0) > MOST_CENSORED_DATA:
            return set()
        sides: dict[syntax.Statement, dict[syntax.Statement, str]] = {}
        for statement, around in self.statements:
            branches = (inner for outer, inner in pairwise(around) if isinstance(outer, syntax.For))
            branch = next((inner for inner in branches if isinstance(inner, syntax.If)), None)
            if branch and self.analysis.deciding(around).isdisjoint(self.parameters):
                call = getattr(statement, "density", None) or getattr(statement, "value", None)
                is_built_in = statement in self.pieces and isinstance(call, syntax.Call) and not call.function
                sides.setdefault(branch, {})[statement] = getattr(call, "name", "") if is_built_in else ""
        return {
            statement
            for names in sides.values()
            if all(names.values()) and any(name.endswith(TAILS) for name in names.values())
            for statement in names
        }

    def idle_checks(self, lifted: Collection[str], names: Collection[str]) -> list[syntax.Statement]:
        """Assignments that may reject though nothing reads them, other than those that follow from the names."""
        return [
            statement
            for statement, _ in self.statements
            if statement in self.hard and assigned(statement).isdisjoint(lifted) and assigned(statement)
            if self.sources[statement].isdisjoint(names)
        ]
