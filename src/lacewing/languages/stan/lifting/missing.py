"""What becomes of each missing element of the data. A missing outcome must leave the fit of the others as it is.

With one plain density it is a random variable. Under a mixture or a user's density it is flat, and keeps its terms.
Terms that may not add up to 1 over its values, as under a weight or a hurdle, are left out, and it is only predicted.
With no density at all it stays NaN, which is an error where it may be read.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lacewing.common.arrays import Ints, Mask
from lacewing.common.errors import LacewingError, Location
from lacewing.graph import functions
from lacewing.graph.dependencies import defined_from, needed_for
from lacewing.graph.expressions import (
    Block,
    Call,
    Column,
    Const,
    Expr,
    Read,
    is_constant,
    reads,
    rebuilt,
    rows_reading,
    with_body,
)
from lacewing.graph.folding import call, constant_values
from lacewing.graph.opaque import Opaque, OpaqueFunction
from lacewing.graph.statements import Definition, Factor, RandomVariable, Statement, only
from lacewing.languages.stan import syntax
from lacewing.languages.stan.lifting.expressions import Lifting
from lacewing.languages.stan.lifting.outcomes import is_of_one_element, laws_of_outcomes, may_not_be_normalised
from lacewing.languages.stan.lifting.program import Program
from lacewing.languages.stan.lifting.slicing import sliced
from lacewing.languages.stan.lifting.terms import Addend
from lacewing.languages.stan.lifting.unknowns import OPEN, declared_variable
from lacewing.languages.stan.lowering.declarations import Part
from lacewing.languages.stan.lowering.reading import Gaps
from lacewing.library.distribution import Distribution, from_zero, unit_interval


class Missing:
    """One variable with gaps. `resolve` changes `addends`, and fills `declared`."""

    def __init__(
        self, program: Program, lifting: Lifting, gaps: Gaps, addends: Sequence[Addend], predicts: bool
    ) -> None:
        self.program, self.lifting, self.slots, self.gaps = program, lifting, lifting.slots, gaps
        self.variable, self.addends = self.slots.variables[gaps.declaration.name], list(addends)
        self.own = (self.variable.start + gaps.positions).astype(np.int32)
        self.declared, self.predicts = list[RandomVariable](), predicts
        self._slices: dict[syntax.Statement, list[syntax.Statement]] = {}

    def resolve(self, ends: Sequence[Expr], opaque: Sequence[syntax.Statement]) -> None:
        """`ends` are the declared bounds, for each element, and `opaque` the terms that were not lifted."""
        plain, trusted, other = np.zeros((3, self.slots.count + 1), int)
        for addend in self.addends:
            is_plain = addend.is_plain and isinstance(addend.factor.value, Read)
            counts = plain if is_plain else other if self._is_doubtful(addend) else trusted
            np.add.at(counts, self._outcomes(addend), 1)
        is_improper = self.slots.marking(self.own) & ((other > 0) | (plain + trusted > 1))[:-1]
        if is_improper.any() and self._leave_out(is_improper):
            self.own = self.own[~is_improper[self.own]]
        elif (is_doubled := plain[self.own] > 1).any():
            raise self._refusal(self.own[is_doubled][0], self.program.end_of_parameters)
        self._require_normalised(opaque)
        self._declare(ends, plain[self.own] > 0)

    def _needs(self, term: syntax.Statement) -> list[syntax.Statement]:
        if term not in self._slices:
            self._slices[term] = sliced(self.program.block, {term: [term]})
        return self._slices[term]

    def _may_not_be_normalised(self, term: syntax.Statement) -> bool:
        block, declaration = self._needs(term), self.gaps.declaration
        is_real = declaration.declared.kind != "int"
        return declaration.name in laws_of_outcomes(block) and may_not_be_normalised(block, declaration.name, is_real)

    def _is_doubtful(self, addend: Addend) -> bool:
        """A function of a real outcome, as in `log(y) ~ normal(m, s)`, may lack its Jacobian."""
        if addend.is_density:
            is_guarded = addend.guard is not None and self.gaps.declaration.declared.kind != "int"
            return addend.weight is not None or is_guarded or isinstance(addend.factor.value, Call)
        return addend.piece is not None and self._may_not_be_normalised(addend.piece.statement)

    def _outcomes(self, addend: Addend) -> Ints:
        """For each row, the slot that it gives a density, or -1."""
        factor, name = addend.factor, self.variable.name
        if addend.is_density and isinstance(factor.value, Read):
            return factor.value.slots
        if addend.piece is None or (factor.subject >= 0).any():
            return factor.subject
        term, sources = addend.piece.statement, np.full(self.slots.count + 1, -1)
        block = self._needs(term)
        outcomes = laws_of_outcomes(block).keys() if not addend.is_density else {name}
        is_own = name in outcomes and is_of_one_element(block, term, name, len(self.variable.shape))
        if not is_own:
            return factor.subject
        sources[self.own] = self.own
        given = _outcome_side(addend)
        for definition in needed_for([*self.lifting.statements, given], self.slots.marking())[:-1]:
            rows, written = definition.outputs()
            sources[written] = _greatest(definition, sources)[rows]
        return _greatest(given, sources)

    def _refusal(self, slot: int, location: Location) -> LacewingError:
        cause = "but its density is weighted or doubled or has a value apart, and other data share its terms"
        return self.gaps.refusal(cause, location, int(slot) - self.variable.start)

    def _require_normalised(self, opaque: Sequence[syntax.Statement]) -> None:
        """Of the terms that stay. With a Jacobian, a function of the outcome is one of them."""
        following = defined_from(self.lifting.statements, self.slots.marking(self.own))
        terms = [*opaque] if len(self.own) else []
        for addend in self.addends:
            if addend.piece and not addend.is_plain and _outcome_side(addend).reading(following).any():
                terms.append(addend.piece.statement)
        for term in filter(self._may_not_be_normalised, terms):
            raise self._refusal(self.own[0], term.location)

    def _declare(self, ends: Sequence[Expr], is_plain: Mask) -> None:
        """A declared bound is only a check, unless nothing else says where the density lies."""
        name, start, location = self.variable.name, self.variable.start, self.program.end_of_parameters
        support = self._supports(self.own)
        is_stated = ~is_plain & ~np.isnan(support[0])
        is_bounded = tuple(ends) != OPEN
        is_normalised_by_hand = any(name in piece.normalises for piece in self.program.pieces.values())
        if is_normalised_by_hand and not is_bounded and (is_modelled := is_plain | is_stated).any():
            cause = "and the model subtracts a mass from its density, but its range is not declared"
            raise self.gaps.refusal(cause, position=self.own[is_modelled][0] - start)
        part = Part(name, replace(self.gaps.declaration.declared, offset=None, multiplier=None))
        bounded = declared_variable(part, location, self.variable.slots, ends)
        is_half = np.isin(self.own, self._cut_at_centre(ends))
        has_own_density = is_bounded and self._has_user_density(self.own[is_stated])
        keeps_bounds = (is_plain & (is_normalised_by_hand | is_half)) | (
            is_stated & (is_normalised_by_hand | has_own_density)
        )
        wide = support[:, is_stated & ~keeps_bounds]
        self.declared = [
            bounded.take(self.own[keeps_bounds] - start),
            declared_variable(part, location, self.own[is_plain & ~keeps_bounds], OPEN),
            declared_variable(
                part,
                location,
                self.own[is_stated & ~keeps_bounds],
                OPEN if np.isinf(wide).all() else [*map(Column, wide)],
            ),
        ]

    def _cut_at_centre(self, ends: Sequence[Expr]) -> Ints:
        """A half-normal and its kin, whose bound takes a fixed share."""
        size, found = math.prod(self.variable.shape), [np.zeros(0, int)]
        bounds = np.array([constant_values(end, size) for end in ends])
        for factor in (addend.factor for addend in self.addends if addend.is_plain):
            shapes = factor.args[:-1]
            if factor.distribution.location_scale and isinstance(factor.value, Read) and all(map(is_constant, shapes)):
                own = bounds[:, (factor.value.slots - self.variable.start) % size]
                is_half = (own == constant_values(shapes[-1], factor.count)).any(axis=0) & np.isinf(own).any(axis=0)
                found.append(factor.value.slots[is_half])
        return np.concatenate(found)

    def _noted(self) -> list[tuple[np.ndarray, set[Distribution | None]]]:
        found = [(read.slots, laws) for value, laws in self.lifting.outcomes for read in reads(value)]
        densities = (addend.factor for addend in self.addends if addend.is_density)
        return found + [(read.slots, {f.distribution}) for f in densities for read in reads(f.value)]

    def _has_user_density(self, slots: np.ndarray) -> bool:
        return any(None in laws and np.isin(slots, own).any() for own, laws in self._noted())

    def _supports(self, slots: np.ndarray) -> np.ndarray:
        """The range of the densities that each slot is given, or NaN where it has none."""
        ends = np.full((2, self.slots.count), np.nan)
        for own, laws in self._noted():
            for lower, upper in map(_widest_support, laws):
                ends[:, own] = np.fmin(ends[0, own], lower), np.fmax(ends[1, own], upper)
        return ends[:, slots]

    def _leave_out(self, is_improper: Mask) -> bool:
        """Drop the terms of these elements, unless other terms depend on them."""
        following, kept, dropped = defined_from(self.lifting.statements, is_improper), list[Addend](), list[Addend]()
        for addend in self.addends:
            outcomes = self._outcomes(addend)
            is_guarded = rows_reading(addend.guard or Const(1.0), following, addend.factor.count)
            is_own = np.append(is_improper, False)[outcomes] | ((outcomes < 0) & is_guarded)
            if (addend.as_factor().reading(following) & ~is_own).any():
                return False
            kept += addend.where(~is_own)
            dropped += addend.where(is_own)
        self.addends = kept
        self._predict([addend for addend in dropped if addend.is_density and self.predicts], following)
        if len(lost := np.flatnonzero(is_improper & ~self.slots.written_by(self.lifting.statements)[: len(following)])):
            more = f" and {len(lost) - 1} more" if len(lost) > 1 else ""
            self.lifting.notices.append(
                f"{self.slots.label(lost[0])}{more}: not imputed, since the terms are no plain density."
            )
        return True

    def _predict(self, densities: list[Addend], following: Mask) -> None:
        """An element is drawn from the last of its densities that applies, unless that is for its value to say."""
        latest = np.full(self.slots.count, -1)
        nothing = self.slots.allocate(1)
        self.slots.set(nothing, math.nan)
        for addend in densities:
            factor, count, guard = addend.factor, addend.factor.count, addend.guard or Const(1.0)
            if not isinstance(factor.value, Read) or replace(factor, value=guard).reading(following).any():
                continue
            own, drawn, value = factor.value.slots, Read(self.slots.allocate(count)), Read(self.slots.allocate(count))
            earlier = Read(np.where(latest[own] < 0, nothing[0], latest[own]))
            rows: dict[str, Any] = {"count": count, "location": factor.location}
            self.lifting.statements += [
                RandomVariable(**rows, target=drawn, distribution=factor.distribution, args=factor.args),
                Definition(**rows, target=value, value=call(functions.IF_ELSE, (guard, drawn, earlier), count)),
            ]
            latest[own] = value.slots
        if len(own := np.flatnonzero(latest >= 0).astype(np.int32)):
            location = densities[0].factor.location
            self.lifting.statements.append(
                Definition(count=len(own), location=location, target=Read(own), value=Read(latest[own]))
            )


def _outcome_side(addend: Addend) -> Factor:
    """Without a density's parameters. In a stated term they cannot be told from its outcome."""
    return replace(addend.factor, args=()) if addend.is_density else addend.factor


def _greatest(statement: Statement, numbers: Ints) -> Ints:
    """For each row, the greatest number of the scalar slots that it reads."""
    found = np.full(statement.count, -1)
    for read in reads(*map(_scalars_only, statement.inputs)):
        found = np.maximum(found, numbers[read.slots])
    return found


def _scalars_only(expr: Expr) -> Expr:
    return with_body(expr, Const(0.0)) if isinstance(expr, Block) else rebuilt(expr, _scalars_only)


def _widest_support(law: Distribution | None) -> tuple[float, float]:
    if law is not None and law.support in (from_zero, unit_interval):
        return law.support()
    return 0.0 if law is not None and law.discrete else -math.inf, math.inf


def fill_voids(lifting: Lifting, statements: Sequence[Statement], causes: Mapping[str, Gaps]) -> None:
    """What is missing and has no distribution becomes NaN. `causes` gives, for such a variable, the data at fault."""
    slots = lifting.slots
    is_void = ~slots.known & ~slots.written_by(statements)
    for name, gaps in causes.items():
        variable = slots.variables[name]
        own = slots.marking(variable.start + np.flatnonzero(is_void[variable.span]))
        if not own.any():
            continue
        # NaN shows if opaque code reads it, but an int has no NaN.
        firm = statements if gaps.declaration.declared.kind == "int" else [_without_arrays(s) for s in statements]
        for statement in needed_for(firm, slots.written_by(only(RandomVariable, firm))):
            for read in (read for read in reads(*statement.inputs) if own[read.slots].any()):
                raise _refusal(gaps, name, int(read.slots[own[read.slots]].min()) - variable.start, statement.location)
        slots.set(np.flatnonzero(own), math.nan)


def _refusal(gaps: Gaps, name: str, position: int, location: Location) -> LacewingError:
    if name != gaps.declaration.name:
        return gaps.refusal(f"but the model needs it, by way of {name}", location)
    return gaps.refusal("and the model does not give it a distribution", location, position)


def _without_arrays(statement: Statement) -> Statement:
    def firm(expr: Expr) -> Expr:
        is_opaque = isinstance(expr, Call) and isinstance(expr.function, OpaqueFunction)
        return rebuilt(expr, blank if is_opaque else firm)

    def blank(expr: Expr) -> Expr:
        return with_body(expr, Const(0.0)) if isinstance(expr, Block) else firm(expr)

    return statement.map(
        blank if isinstance(statement, Factor) and isinstance(statement.distribution, Opaque) else firm
    )
