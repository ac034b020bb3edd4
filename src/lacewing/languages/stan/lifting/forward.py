"""A program as a recipe for drawing: each built-in density of a variable is read as a draw of it."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from lacewing.common.arrays import Floats, Ints
from lacewing.common.errors import LacewingError, Location
from lacewing.compiler.intrinsics import is_nan, select
from lacewing.graph.dependencies import on_cycles
from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import (
    Block,
    Call,
    Column,
    Const,
    Expr,
    Function,
    Read,
    fingerprints,
    take,
    totals,
    with_body,
)
from lacewing.graph.prediction import undrawable
from lacewing.graph.statements import Definition, RandomVariable, Statement, rows_and_slots
from lacewing.graph.supports import tighter
from lacewing.languages.stan import syntax
from lacewing.languages.stan.builtins.constraints import TRANSFORMS
from lacewing.languages.stan.builtins.distributions import family_of
from lacewing.languages.stan.lifting.missing import fill_voids
from lacewing.languages.stan.lifting.pieces import Piece
from lacewing.languages.stan.lifting.terms import Addend
from lacewing.languages.stan.lifting.whole import Whole
from lacewing.library import continuous, discrete, multivariate
from lacewing.library.distribution import Distribution, real_line
from lacewing.library.restriction import Confined, confined
from lacewing.library.vectors import sort

SORTED = ("ordered", "positive_ordered")
NOT_BUILT_IN = "this part of its density is not a built-in distribution"
IN_GENERATED = "Draw it with an _rng function in the generated quantities."
_SORT = Function("sort", sort)
_WHERE = Function("ifelse", lambda holds, new, old: select(holds, select(is_nan(old), new, math.nan), old))


class Forward:
    """What cannot be drawn gets a distribution that says why, so that it is refused only where it is needed."""

    def __init__(self, whole: Whole, seen: Mapping[str, Floats], imputed: Mapping[str, Ints]) -> None:
        """`seen` has the data before any were blanked, and `imputed` the positions that a fit has draws of."""
        self.whole, self.program, self.slots, self.seen = whole, whole.program, whole.slots, seen
        self.declared = {part.name: whole.declared(part, at) for part, at in self.program.located_parameters}
        self.refusals: dict[str, LacewingError] = {}
        imputations = (self.slots.variables[name].start + own for name, own in imputed.items())
        self.is_open = self.slots.marking(whole.observations(), *imputations) & ~self.slots.known

    def statements(self) -> list[Statement]:
        program, slots, unplaced = self.program, self.slots, self.whole.unplaced
        for piece in program.analysis.all:
            for name in self._concerned(piece):
                self._verify(piece, name, piece in unplaced or program.reads_target)
        names = [*self.declared, *program.causes]
        by_name = {name: [] if name in self.refusals else self._drawn(name) for name in names}
        definitions = self.whole.lifting.statements
        is_cyclic = on_cycles([*definitions, *(s for own in by_name.values() for s in own)], slots.count)
        for name, own in by_name.items():
            if is_cyclic[slots.variables[name].span].any():
                self._refuse(name, "its distribution depends on its own value", own[0].location)
        for name in self.refusals.keys() & by_name.keys():
            span, error = slots.variables[name].slots, self.refusals[name]
            target = Read(span if name in self.declared else span[self.is_open[span]])
            law, at = undrawable(error), error.location or program.tree.location
            by_name[name] = [
                RandomVariable(count=len(target.slots), location=at, target=target, distribution=law, args=())
            ]
        result = [*definitions, *(s for own in by_name.values() for s in own if s.count)]
        fill_voids(self.whole.lifting, result, program.causes)
        return result

    def _refuse(self, name: str, reason: str, location: Location, mend: str = IN_GENERATED) -> None:
        self.refusals.setdefault(name, LacewingError(f"{name} cannot be simulated: {reason}.", location, mend))

    def _concerned(self, piece: Piece) -> set[str]:
        """The variables whose distribution a piece may be part of."""
        if piece.subject:
            return {piece.subject}
        sources = self.program.analysis.sources(piece.statement) | piece.normalises
        if piece.kind == "hidden":
            return sources | piece.deciding
        return set(piece.unknowns) if piece.kind == "prior" else sources & self.program.analysis.data

    def _verify(self, piece: Piece, name: str, is_unplaced: bool) -> None:
        at, family = piece.statement.location, piece.density and family_of(piece.density.name)
        if not piece.density or piece.density.function or not family or family.distribution.draw is None:
            self._refuse(name, NOT_BUILT_IN, at)
        elif piece.subject != name or piece.wrappers:
            self._refuse(name, "the distribution is of a function of it", at)
        elif is_unplaced:
            self._refuse(name, "it cannot be told beforehand which of its elements have this distribution", at)
        elif name in self.program.parameters:
            declared, law = self.program.parameters[name].declared, family.distribution
            kind, is_sorted = declared.kind, declared.kind in SORTED and not law.rank
            if not is_sorted and law.constraint != (TRANSFORMS[kind].name if kind in TRANSFORMS else "none"):
                self._refuse(name, f"its distribution does not keep it a {kind}", at, "Give it a value.")
            is_cut = (declared.lower or declared.upper or kind == "positive_ordered") and law.support is real_line
            is_random = self.program.analysis.sources(*piece.density.arguments[1:]) & self.program.analysis.parameters
            if is_cut and is_random and not (isinstance(piece.statement, syntax.Tilde) and piece.statement.truncation):
                self._refuse(
                    name, "its bounds cut a distribution that has unknown parameters", at, "Truncate it with T[,]."
                )

    def _drawn(self, name: str) -> list[Statement]:
        """Each density draws into slots of its own. An element is a copy of the one that applies to it."""
        slots, variable, result = self.slots, self.slots.variables[name], list[Statement]()
        kind = self.program.parameters[name].declared.kind if name in self.declared else ""
        nothing = int(slots.allocate(1)[0])
        latest, keys = np.full(variable.size, nothing, np.int32), set[int]()
        sides = np.zeros(variable.size, int)  # how many branches give an element a density, or -1 if it always has one
        for addend in (addend for addend in self.whole.addends if addend.piece and addend.piece.subject == name):
            factor, (rows, own) = addend.factor, rows_and_slots(addend.factor.outcome)
            own, drawn = own - variable.start, slots.allocate(len(own))
            is_twice = (sides[own] < 0).any() or (addend.guard is None and (latest[own] != nothing).any())
            if is_twice or len(np.unique(own)) < len(own):
                self._refuse(name, "an element of it is given more than one distribution", factor.location)
            if not addend.is_density:
                self._refuse(name, NOT_BUILT_IN, factor.location)
            if name in self.refusals:
                return []
            builder = ExpressionBuilder(slots, result, factor.count, factor.location)
            law, args = self._law(addend, name, own)
            target = (
                with_body(factor.outcome.unshared(), Read(drawn)) if isinstance(factor.outcome, Block) else Read(drawn)
            )
            result.append(
                RandomVariable(count=factor.count, location=factor.location, target=target, distribution=law, args=args)
            )
            if addend.guard is not None:
                chosen = Call(_WHERE, (take(addend.guard, rows), Read(drawn), Read(latest[own])))
                builder.with_rows(len(own)).define(Read(drawn := slots.allocate(len(own))), chosen)
            latest[own], sides[own] = drawn, sides[own] + 1 if addend.guard else -1
            keys |= set(fingerprints(args, factor.count).tolist()) if kind in SORTED else set()
        if (sides == 1).any():
            self._refuse(name, "it has a distribution on only one side of a branch", result[0].location)
        is_drawn = (latest != nothing) & ~slots.known[variable.span]
        if kind in SORTED and result:
            return self._sorted(name, result, latest, is_alike=is_drawn.all() and len(keys) == len(result) == 1)
        if result:
            target, value = Read(variable.slots[is_drawn]), Read(latest[is_drawn])
            result.append(
                Definition(count=int(is_drawn.sum()), location=result[0].location, target=target, value=value)
            )
        if name in self.declared:
            flat = self.declared[name]
            result += [self._uniform(part, name) for part in flat.where(~flat.writing(slots.written_by(result)))]
        return result

    def _law(self, addend: Addend, name: str, own: Ints) -> tuple[Distribution, tuple[Expr, ...]]:
        """A parameter's bounds truncate its distribution. Those of data only check it."""
        law, args, declared = addend.factor.distribution, addend.factor.args, self.declared.get(name)
        if law.rank and law.discrete and name in self.seen:  # the observed total is the number of trials
            trials = totals(rows_and_slots(addend.factor.outcome)[0], self.seen[name].ravel()[own])
            return law, (*args[:-1], Column(trials))
        if declared and isinstance(declared.distribution, Confined):
            ends = [take(end, own) for end in declared.args]
        elif declared and self.program.parameters[name].declared.kind == "positive_ordered":
            ends = [Const(0.0), Const(math.inf)]
        else:
            return law, args
        if isinstance(law, Confined):
            ends = tighter(ends, args, len(own))
            law, args = law.base, args[2:]
        if law.rank:
            self._refuse(name, "its bounds cut a distribution of several elements", addend.factor.location)
        return (confined(law, True), (*ends, *args)) if law.log_cdf else (law, args)

    def _sorted(self, name: str, draws: list[Statement], drawn: Ints, is_alike: bool) -> list[Statement]:
        """Independent draws from one distribution, put in order, are draws from it given their order."""
        declared, at = self.declared[name], draws[0].location
        assert isinstance(declared.target, Block)
        if not is_alike:
            self._refuse(name, "its distribution does not keep it in order", at, "Give it a value.")
        value = Call(_SORT, (with_body(declared.target, Read(drawn)),))
        return [*draws, Definition(count=declared.count, location=at, target=declared.target, value=value)]

    def _uniform(self, flat: RandomVariable, name: str) -> RandomVariable:
        """With no statement, a simplex or an element between bounds has a proper prior."""
        declared = self.program.parameters[name].declared
        if declared.kind == "simplex" and isinstance(flat.target, Block):
            return replace(flat, distribution=multivariate.dirichlet, args=(with_body(flat.target, Const(1.0)),))
        if declared.lower and declared.upper:
            return replace(
                flat, distribution=discrete.discrete_uniform if declared.kind == "int" else continuous.uniform
            )
        return flat
