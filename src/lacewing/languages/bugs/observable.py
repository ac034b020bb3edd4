"""Functions that can be observed: dinterval, dround, dsum and sum. Unobserved, each is a plain definition."""

import math
from dataclasses import replace

import numpy as np

from lacewing.errors import LacewingError
from lacewing.languages.bugs.lowering import Lowering, Scope
from lacewing.languages.bugs.shapes import as_block, conform, require_same, shape_of
from lacewing.languages.bugs.syntax import Apply
from lacewing.library.restriction import interval
from lacewing.model.graph.drafting import Draft
from lacewing.model.graph.expressions import Block, Call, Column, Const, Expr, Function, Ints, Read, renamed, row_slots
from lacewing.model.graph.functions import ADD, IF_ELSE, SUBTRACT, SUM
from lacewing.model.graph.slots import Slots
from lacewing.model.graph.statements import Definition, Draw, Factor, Statement, only, slots_of

OBSERVABLE = ("dinterval", "dround", "dsum", "sum")
_HALF_DIGIT = Function("dround", lambda digits: 0.5 * 10.0**-digits)


class Observables:
    def __init__(self, lowering: Lowering, slots: Slots, statements: list[Statement]) -> None:
        self.lowering, self.slots, self.statements = lowering, slots, statements
        self.sums: list[Definition] = []  # each with an observed target

    def lower(self, call: Apply, scope: Scope, target: Read | Block) -> None:
        draft, targets = scope.draft, slots_of(target)
        value = self.lowering.value(call, scope)
        require_same(draft, shape_of(target), shape_of(value), "the two sides of ~")
        if call.name != "dsum" or len(targets) == draft.count:
            value = conform(draft, value, 0, f"the value of {call.name}")
        whole = Definition(
            count=len(targets), location=draft.location, target=Read(targets),
            value=value.unshared().body if isinstance(value, Block) else value,
        )  # fmt: skip
        is_observed = self.slots.known[targets].copy()
        self.statements += whole.where(~is_observed)
        if call.name in ("dsum", "sum"):
            self.sums += whole.where(is_observed)
        elif is_observed.any():
            seen = scope.rows(np.flatnonzero(is_observed))
            x, second = (self.lowering.value(arg, seen) for arg in call.args)
            bounds = self._interval_bounds if call.name == "dinterval" else self._rounding_bounds
            factor = Factor(
                count=seen.draft.count,
                location=draft.location,
                value=conform(seen.draft, x, 0, "the first argument"),
                distribution=interval,
                args=bounds(seen.draft, targets[is_observed], second),
                subject=targets[is_observed],
            )
            self.statements.append(factor)

    def _interval_bounds(self, draft: Draft, targets: Ints, cuts: Expr) -> tuple[Expr, Expr]:
        vector, numbers = as_block(draft, cuts, 1, "the cut points"), self.slots.values[targets]
        for k in np.flatnonzero((numbers < 0) | (numbers > vector.sizes) | (numbers % 1 != 0))[:1]:
            rule = f"dinterval gives a whole number from 0 to {vector.sizes[k]}"
            raise LacewingError(f"{self.slots.label(targets[k])} is {numbers[k]:g}, but {rule}", draft.location)

        def cut(position: Ints, beyond: float) -> Expr:
            within = np.clip(position, 0, vector.sizes - 1)
            return draft.call(IF_ELSE, Column((within == position) * 1.0), vector.element(within), Const(beyond))

        return cut(numbers.astype(int) - 1, -math.inf), cut(numbers.astype(int), math.inf)

    def _rounding_bounds(self, draft: Draft, targets: Ints, digits: Expr) -> tuple[Expr, Expr]:
        seen, half = self.slots.read(targets), draft.call(_HALF_DIGIT, conform(draft, digits, 0, "the digits"))
        return draft.call(SUBTRACT, seen, half), draft.call(ADD, seen, half)

    def apply_sums(self) -> None:
        """One unknown term of each observed sum becomes the rest, and its distribution a factor."""
        if not self.sums:
            return
        scalars = [draw for draw in only(Draw, self.statements) if isinstance(draw.target, Read)]
        merit = np.zeros(self.slots.count, int)
        for draw in scalars:
            merit[draw.slots] = 1 if draw.distribution.discrete else 2
        read = [slots for total in self.sums for _, slots in row_slots(total.value)]
        merit[np.bincount(np.concatenate([[0], *read]).astype(int), minlength=len(merit)) > 1] = 0
        zero = self.slots.allocate(1)
        self.slots.set(zero, 0.0)
        names = np.arange(self.slots.count, dtype=np.int32)
        for total in self.sums:
            is_open = total.reading(~self.slots.known)
            for part in total.where(~is_open):
                self._require_equal(part)
            for part in total.where(is_open):
                pivots = self._pivots(part, merit)
                names[pivots] = zero
                rest = Call(SUBTRACT, (self.slots.read(part.slots), renamed(part.value, names)))
                self.statements.append(replace(part, target=Read(pivots), value=rest))
        is_pivot = names != np.arange(len(names))
        for draw in scalars:
            if (rows := draw.writing(is_pivot)).any():
                self.statements.remove(draw)
                self.statements += [*draw.where(~rows), *(part.as_factor(part.target) for part in draw.where(rows))]

    def _pivots(self, total: Definition, merit: Ints) -> Ints:
        best = np.zeros(total.count, np.int64)
        for rows, slots in _terms(total.value):
            np.maximum.at(best, rows, (merit[slots].astype(np.int64) << 32) + slots)
        for row in np.flatnonzero(best >> 32 == 0)[:1]:
            cause = f"{self.slots.label(total.slots[row])} is an observed sum with no term of its own to adjust"
            mend = "One term must be an unknown with a distribution, and be in no other observed sum."
            raise LacewingError(cause, total.location, mend)
        return (best & 0xFFFFFFFF).astype(np.int32)

    def _require_equal(self, total: Definition) -> None:
        seen = self.slots.values[total.slots]
        margin = 1e-8 * (1 + np.abs(seen))
        factor = Factor(
            count=total.count, location=total.location, value=total.value, distribution=interval,
            args=(Column(seen - margin), Column(seen + margin)), subject=total.slots,
        )  # fmt: skip
        self.statements.append(factor)


def _terms(value: Expr) -> list[tuple[Ints, Ints]]:
    """Pairs of arrays: a row, and a slot that is a whole term of its sum."""
    match value:
        case Call(function, args) if function is ADD:
            return [pair for arg in args for pair in _terms(arg)]
        case Call(function, (Block(Read()) as terms,)) if function is SUM:
            return list(row_slots(terms))
    return list(row_slots(value)) if isinstance(value, Read) else []
