"""What becomes of each missing element of the data. A missing outcome must leave the fit of the others as it is.

With one plain density it is a random variable. Under a mixture or a user's density it is flat, and keeps its terms.
Terms that do not add up to 1 over its values, as under a weight or a hurdle, are left out, and it is only predicted.
With no density at all it stays NaN, which is an error where it is plainly read.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from lacewing.common.arrays import Mask
from lacewing.common.errors import LacewingError, Location
from lacewing.graph import functions
from lacewing.graph.dependencies import defined_from, needed_for
from lacewing.graph.expressions import Block, Call, Column, Const, Expr, Read, reads, rebuilt, rows_reading, with_body
from lacewing.graph.folding import call
from lacewing.graph.opaque import Opaque, OpaqueFunction
from lacewing.graph.statements import Definition, Factor, RandomVariable, Statement, only
from lacewing.languages.stan import syntax
from lacewing.languages.stan.lifting.expressions import Lifting
from lacewing.languages.stan.lifting.outcomes import branches_on_outcome, only_passes_on
from lacewing.languages.stan.lifting.pieces import MIXERS
from lacewing.languages.stan.lifting.terms import Addend
from lacewing.languages.stan.lifting.unknowns import OPEN, declared_variable
from lacewing.languages.stan.lowering.declarations import Part
from lacewing.languages.stan.lowering.reading import Gaps
from lacewing.library.distribution import Distribution, from_zero, unit_interval


class Missing:
    def __init__(self, lifting: Lifting, addends: Sequence[Addend]) -> None:
        self.lifting, self.slots, self.addends = lifting, lifting.slots, list(addends)
        self.declared: list[RandomVariable] = []

    def resolve(self, gaps: Gaps, ends: Sequence[Expr], is_normalised_by_hand: bool, location: Location) -> None:
        """`ends` are the declared bounds, for each element."""
        variable = self.slots.variables[gaps.declaration.name]
        own = (variable.start + gaps.positions).astype(np.int32)
        is_missing, (plain, trusted, other) = self.slots.marking(own), np.zeros((3, self.slots.count + 1), int)
        for addend in self.addends:
            is_single = addend.is_plain and isinstance(addend.factor.value, Read)
            is_single = is_single and np.array_equal(addend.factor.value.slots, addend.factor.subject)  # type: ignore[union-attr]
            counts = plain if is_single else trusted if addend.is_plain or _is_normalised(addend) else other
            np.add.at(counts, addend.factor.subject, 1)
        is_improper = is_missing & ((other > 0) | (plain + trusted > 1))[:-1]
        if is_improper.any() and self._leave_out(is_improper, gaps):
            own = own[~is_improper[own]]
        lower, upper = self._supports(own)
        is_modelled = (plain[own] > 0) | ~np.isnan(lower)
        if not len(own := own[is_modelled]):
            return
        rows, is_bounded = own - variable.start, tuple(ends) != OPEN
        if is_normalised_by_hand and not is_bounded:
            raise gaps.refusal(
                "and the model subtracts a mass from its density, but its range is not declared", position=rows[0]
            )
        part = Part(variable.name, replace(gaps.declaration.declared, offset=None, multiplier=None))
        declared = declared_variable(
            part, location, np.arange(variable.start, variable.span.stop, dtype=np.int32), ends
        )
        # A declared bound is only a check, unless nothing else says where the density lies.
        for unknown in declared.take(rows).where(plain[own] > 0):
            self.declared.append(
                unknown if is_normalised_by_hand else declared_variable(part, location, unknown.slots, OPEN)
            )
        for unknown in declared.take(rows).where(plain[own] == 0):
            support = [end[is_modelled][plain[own] == 0] for end in (lower, upper)]
            is_open = np.isinf(support).all()
            if not (is_bounded and (is_normalised_by_hand or self._has_user_density(unknown.slots))):
                unknown = declared_variable(part, location, unknown.slots, OPEN if is_open else [*map(Column, support)])
            self.declared.append(unknown)

    def _noted(self) -> list[tuple[np.ndarray, list[Distribution | None]]]:
        found = [(read.slots, laws) for value, laws in self.lifting.outcomes for read in reads(value)]
        densities = (addend.factor for addend in self.addends if addend.is_density)
        return found + [(read.slots, [f.distribution]) for f in densities for read in reads(f.value)]

    def _has_user_density(self, slots: np.ndarray) -> bool:
        return any(None in laws and np.isin(slots, own).any() for own, laws in self._noted())

    def _supports(self, slots: np.ndarray) -> np.ndarray:
        """The range of the densities that each slot is given, or NaN where it has none."""
        ends = np.full((2, self.slots.count), np.nan)
        for own, laws in self._noted():
            for lower, upper in map(_widest_support, laws):
                ends[:, own] = np.fmin(ends[0, own], lower), np.fmax(ends[1, own], upper)
        return ends[:, slots]

    def _leave_out(self, is_improper: Mask, gaps: Gaps) -> bool:
        """Drop the terms of these elements. False where others depend on them, and the terms may yet be a density."""
        following, kept, dropped = defined_from(self.lifting.statements, is_improper), list[Addend](), list[Addend]()
        is_read = False
        for addend in self.addends:
            factor = addend.factor
            is_guarded = rows_reading(addend.guard or Const(1.0), following, factor.count)
            is_own = np.append(is_improper, False)[factor.subject] | ((factor.subject < 0) & is_guarded)
            is_read |= bool((addend.as_factor().reading(following) & ~is_own).any())
            kept += addend.where(~is_own)
            dropped += addend.where(is_own)
        if not is_read:
            self.addends = kept
            self._predict([addend for addend in dropped if addend.is_density], is_improper, following)
            return True
        position = int(np.argmax(is_improper)) - self.slots.variables[gaps.declaration.name].start
        subjects = np.concatenate([addend.factor.subject for addend in dropped if addend.guard is None] or [[]])
        for addend in dropped:
            is_hurdle = rows_reading(addend.guard or Const(1.0), following, addend.factor.count).any()
            is_hurdle |= any(branches_on_outcome(function) for function in _user_densities(addend))
            is_weighted = addend.weight is not None or len(np.unique(subjects)) < len(subjects)
            if is_weighted or (is_hurdle and gaps.declaration.declared.kind != "int"):
                cause = "its density is weighted, doubled or has a value apart, and other terms depend on it"
                raise gaps.refusal(f"but {cause}", addend.factor.location, position)
        return False

    def _predict(self, densities: list[Addend], is_improper: Mask, following: Mask) -> None:
        """Each element is drawn from the last of its densities that applies."""
        latest = np.full(self.slots.count, -1)
        nothing = self.slots.allocate(1)
        self.slots.set(nothing, math.nan)
        for addend in densities:
            factor, count = addend.factor, addend.factor.count
            inputs = replace(factor, value=addend.guard or Const(1.0))
            is_plain = isinstance(factor.value, Read) and np.array_equal(factor.value.slots, factor.subject)
            if not is_plain or inputs.reading(following).any():
                continue
            drawn, value = Read(self.slots.allocate(count)), Read(self.slots.allocate(count))
            earlier = Read(np.where(latest[factor.subject] < 0, nothing[0], latest[factor.subject]))
            chosen = call(functions.IF_ELSE, (addend.guard or Const(1.0), drawn, earlier), count)
            self.lifting.statements += [
                RandomVariable(count=count, location=factor.location, target=drawn, distribution=factor.distribution, args=factor.args),
                Definition(count=count, location=factor.location, target=value, value=chosen),
            ]  # fmt: skip
            latest[factor.subject] = value.slots
        if len(own := np.flatnonzero(latest >= 0).astype(np.int32)):
            location = densities[0].factor.location
            self.lifting.statements.append(
                Definition(count=len(own), location=location, target=Read(own), value=Read(latest[own]))
            )


def _widest_support(law: Distribution | None) -> tuple[float, float]:
    if law is not None and law.support in (from_zero, unit_interval):
        return law.support()
    return 0.0 if law is not None and law.discrete else -math.inf, math.inf


def _user_densities(addend: Addend) -> list[syntax.Function]:
    nodes = syntax.walk(addend.piece.statement) if addend.piece else ()
    return [
        node.function for node in nodes if isinstance(node, syntax.Call) and node.function and node.function.arguments
    ]


def _is_normalised(addend: Addend) -> bool:
    """A mixture of built-in densities, or one under another name."""
    if addend.piece is None or addend.guard is not None or addend.weight is not None:
        return False
    statement = addend.piece.statement
    top = statement.density if isinstance(statement, syntax.Tilde) else getattr(statement, "value", None)
    is_density = isinstance(top, syntax.Call) and (top.name in MIXERS or top.name.endswith(("pdf", "pmf")))
    return is_density and all(map(only_passes_on, _user_densities(addend)))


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
    def blank(expr: Expr) -> Expr:
        return with_body(expr, Const(0.0)) if isinstance(expr, Block) else firm(expr)

    def firm(expr: Expr) -> Expr:
        is_partial = isinstance(expr, Call) and (
            isinstance(expr.function, OpaqueFunction) or expr.function is functions.CHOOSE
        )
        return rebuilt(expr, blank if is_partial else firm)

    is_opaque = isinstance(statement, Factor) and isinstance(statement.distribution, Opaque)
    return statement.map(blank if is_opaque else firm)
