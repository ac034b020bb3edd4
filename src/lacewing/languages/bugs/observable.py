"""Functions that can be observed: dinterval, dconstraint, dround, dsum and sum. Unobserved, each is a definition."""

import math
from dataclasses import replace

import numpy as np

from lacewing.common.arrays import Ints
from lacewing.common.errors import LacewingError
from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import (
    Block,
    Column,
    Const,
    Expr,
    Read,
    distinct_rows,
    fingerprints,
    is_constant,
    spread,
)
from lacewing.graph.folding import known_values
from lacewing.graph.functions import IF_ELSE
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, Factor, Statement, slots_of
from lacewing.languages.bugs.functions import whole_numbers
from lacewing.languages.bugs.lowering import Lowering, Scope
from lacewing.languages.bugs.rounding import ROUND_TO_DIGITS, greatest_rounding_to, rounded
from lacewing.languages.bugs.shapes import as_block, conform, require_same, shape_of, squeezed
from lacewing.languages.bugs.sums import impose_sums, margins_of
from lacewing.languages.bugs.syntax import Apply, Node
from lacewing.library.restriction import interval

OBSERVABLE = ("dinterval", "dconstraint", "dround", "dsum", "sum")
_ORDERS = ("<", "<=", ">", ">=")


class Observables:
    def __init__(self, lowering: Lowering, slots: Slots, statements: list[Statement]) -> None:
        self.lowering, self.slots, self.statements = lowering, slots, statements
        self.sums: list[Definition] = []  # each with an observed target
        self.orders: list[Factor] = []  # that one cut point is above another

    def lower(self, call: Apply, scope: Scope, target: Read | Block) -> None:
        builder, targets = scope.builder, slots_of(target)
        if call.name == "dsum" and not squeezed(shape_of(target)):
            call = replace(call, name="sum")  # a single total is that of all the elements
        value = self.lowering.value(call, scope)
        require_same(builder, shape_of(target), shape_of(value), "the two sides of ~")
        if call.name != "dsum":
            value = conform(builder, value, 0, f"the value of {call.name}")
        whole = Definition(
            count=len(targets), location=builder.location, target=Read(targets),
            value=value.unshared().body if isinstance(value, Block) else value,
        )  # fmt: skip
        is_observed = self.slots.known[targets].copy()
        self.statements += whole.where(~is_observed)
        if call.name in ("dsum", "sum"):
            self.sums += whole.where(is_observed)
        elif call.name == "dconstraint":
            self._constrain(call.args[0], scope, targets, value)
        elif is_observed.any():
            seen = scope.rows(np.flatnonzero(is_observed))
            x, second = (self.lowering.value(arg, seen) for arg in call.args)
            observe = self._in_interval if call.name == "dinterval" else self._rounding_to
            x = conform(seen.builder, x, 0, "the first argument")
            self.statements.append(observe(seen.builder, targets[is_observed], x, second))

    def _constrain(self, test: Node, scope: Scope, targets: Ints, value: Expr) -> None:
        """A comparison that must hold is an interval, which the planner can make a bound of an unknown."""
        builder, seen = scope.builder, self.slots.values[targets]
        for slot in targets[(seen != 0) & (seen != 1)][:1]:
            cause = f"{self.slots.label(slot)} has dconstraint, so it must be given in the data, as 1 or 0"
            raise LacewingError(cause, builder.location, "Give it the value 1 to impose the constraint.")
        if not seen.all():
            self.statements.append(_between(builder, targets, value, *margins_of(seen)))
            return
        pending = [test]
        while pending:
            if isinstance(part := pending.pop(), Apply) and part.name in ("&", "&&"):
                pending += part.args
                continue
            symbol, sides = (
                (part.name, part.args) if isinstance(part, Apply) and part.name in _ORDERS else ("", (part,))
            )
            values = [conform(builder, self.lowering.value(side, scope), 0, "a side of a constraint") for side in sides]
            if not symbol:
                symbol, values = ">", [self.lowering.builtins["dconstraint"].make(builder, *values), Const(0.5)]
            x, limit = values[::-1] if symbol in ("<", ">=") else values
            ends = (limit, Const(math.inf)) if symbol in ("<", ">") else (Const(-math.inf), limit)
            self.statements.append(_between(builder, targets, x, *ends))

    def _in_interval(self, builder: ExpressionBuilder, targets: Ints, x: Expr, cuts: Expr) -> Factor:
        vector, numbers = as_block(builder, cuts, 1, "the cut points"), self.slots.values[targets]
        for k in np.flatnonzero((numbers < 0) | (numbers > vector.sizes) | (numbers % 1 != 0))[:1]:
            rule = f"dinterval gives a whole number from 0 to {vector.sizes[k]}"
            raise LacewingError(f"{self.slots.label(targets[k])} is {numbers[k]:g}, but {rule}", builder.location)
        above = numbers.astype(int)
        self._keep_in_order(builder, targets, vector, above)

        def cut(position: Ints, beyond: float) -> Expr:
            within = np.clip(position, 0, vector.sizes - 1)
            return builder.call(IF_ELSE, Column((within == position) * 1.0), vector.element(within), Const(beyond))

        return _between(builder, targets, x, cut(above - 1, -math.inf), cut(above, math.inf))

    def _keep_in_order(self, builder: ExpressionBuilder, targets: Ints, cuts: Block, above: Ints) -> None:
        """Two cut points with an observation between them are in order already, and need no wall of their own."""
        first, inverse = distinct_rows(fingerprints((cuts,), builder.count))
        gaps = np.maximum(cuts.sizes[first] - 1, 0)
        owners, places = spread(gaps)
        if not len(owners):
            return
        pairs = Block(cuts.body, cuts.count, cuts.starts[first][owners] + places, (2,))
        lower, upper, subjects = pairs.element(0), pairs.element(1), targets[first][owners]
        low, high = (known_values(end, len(owners), self.slots) for end in (lower, upper))
        for k in np.flatnonzero(low > high)[:1]:
            cause = (
                f"the cut points of {self.slots.label(subjects[k])} must increase, but {high[k]:g} follows {low[k]:g}"
            )
            raise LacewingError(cause, builder.location)
        is_inner, keys = (above > 0) & (above < cuts.sizes), fingerprints((lower, upper), len(owners))
        is_needed = ~np.isin(keys, keys[((np.cumsum(gaps) - gaps)[inverse] + above - 1)[is_inner]])
        order = _between(builder.with_rows(len(owners)), subjects, upper, lower, Const(math.inf))
        self.orders += replace(order, role="prior").where(
            is_needed & np.isnan([low, high]).any(axis=0) & (high != np.inf)
        )

    def _rounding_to(self, builder: ExpressionBuilder, targets: Ints, x: Expr, digits: Expr) -> Factor:
        seen, digits = self.slots.values[targets], conform(builder, digits, 0, "the digits")
        if not is_constant(digits):
            return _between(builder, targets, builder.call(ROUND_TO_DIGITS, x, digits), *margins_of(seen))
        places = whole_numbers(builder, digits, "the number of digits").astype(float)
        results = rounded(seen, places)
        for k in np.flatnonzero(~np.isclose(results, seen, rtol=1e-12, atol=1.5e-8))[:1]:
            cause = f"{self.slots.label(targets[k])} is {seen[k]:.15g}, which is not rounded to {places[k]:g} digits"
            raise LacewingError(cause, builder.location)
        least = -greatest_rounding_to(-results, places)
        ends = np.nextafter(least, -np.inf), greatest_rounding_to(results, places)
        return _between(builder, targets, x, *map(Column, ends))

    def finish(self) -> None:
        is_void = ~self.slots.known & ~self.slots.written_by(self.statements)  # rows of cut points may be padded
        self.statements += [part for order in self.orders for part in order.where(~order.reading(is_void))]
        if self.sums:
            self.statements[:] = impose_sums(self.sums, self.statements, self.slots)


def _between(builder: ExpressionBuilder, subjects: Ints, value: Expr, lower: Expr, upper: Expr) -> Factor:
    return Factor(
        count=builder.count, location=builder.location, value=value, distribution=interval, args=(lower, upper),
        subject=subjects,
    )  # fmt: skip
