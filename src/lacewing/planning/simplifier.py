"""Removing repeated work from statements: copies, rows that compute the same, and products with 0 or 1."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from lacewing.common.arrays import Ints, Mask
from lacewing.graph.dependencies import in_order
from lacewing.graph.expressions import (
    Block,
    Call,
    Column,
    Const,
    Expr,
    Function,
    Read,
    distinct,
    distinct_rows,
    fingerprints,
    is_constant,
    is_uniform,
    rebuilt,
    renamed,
    walk,
    with_body,
)
from lacewing.graph.folding import call, constant_values, refold_statement, settle_all
from lacewing.graph.functions import ADD, DOT, IF_ELSE, MULTIPLY, MULTIPLY_INFINITE, PRODUCT, SUM
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, Kind, RandomVariable, Statement, only
from lacewing.planning.overlaps import from_pairs

MOST_PARTS = 8
MOST_UNROLLED = 32
SAMPLED_ROWS = 4000
WORTH_MERGING = 0.6  # the share of rows that may remain


def repeated_rows(
    exprs: tuple[Expr, ...], statement: Statement, worth: float = WORTH_MERGING
) -> tuple[Ints, Ints] | None:
    """As `distinct_rows`, or None where too few rows repeat. A sample spares sorting a million different rows."""
    if statement.count < 2:
        return None
    keys = fingerprints(exprs, statement.count)
    if len(keys) > 10 * SAMPLED_ROWS and worth < 1:
        pairs = np.random.default_rng(0).choice(len(keys) // 2, 2 * SAMPLED_ROWS, replace=False) * 2
        if len(distinct(keys[np.append(pairs, pairs + 1)])) > 0.998 * 2 * len(pairs):
            return None
    first, inverse = distinct_rows(keys)
    return (first, inverse) if len(first) < len(keys) and len(first) <= worth * len(keys) else None


class Simplifier:
    """A slot that copies another is dropped, and `names` then gives the one to read in its place."""

    def __init__(self, slots: Slots) -> None:
        self.slots = slots
        self._names = np.zeros(0, np.int32)
        self._may_vanish, self._may_overflow = np.zeros(0, bool), np.zeros(0, bool)

    @property
    def names(self) -> Ints:
        if (have := len(self._names)) < self.slots.count:
            self._names = np.append(self._names, np.arange(have, self.slots.count * 5 // 4, dtype=np.int32))
            room = (0, len(self._names) - have)
            self._may_vanish, self._may_overflow = np.pad(self._may_vanish, room), np.pad(self._may_overflow, room)
        return self._names

    def run(self, statements: Sequence[Statement], splits: bool = False) -> list[Statement]:
        """With `splits`, a statement is divided by which of its inputs are 0, 1 or known."""
        result: list[Statement] = []
        for group, is_recursive in in_order(statements, self.slots.count):
            if not is_recursive:
                result += self.add(group[0], splits)
                continue
            definitions = settle_all([self._current(d) for d in only(Definition, group)], self.slots)
            members = [*definitions, *(s for s in group if not isinstance(s, Definition))]
            for statement in members * 2:  # twice, for what comes round the recursion
                self.note(statement)
            result += [part for statement in members for part in self.parts(statement, False)]
        return result

    def add(self, statement: Statement, splits: bool) -> list[Statement]:
        result: list[Statement] = []

        def store(value: Expr, count: int) -> Ints:
            target = Read(self.slots.allocate(count))
            definition = Definition(count=count, location=statement.location, target=target, value=value)
            result.extend(self._number(definition, is_eager=True))
            return self.names[target.slots]

        for part in self.parts(statement, splits):
            part = part.map(lambda expr: from_pairs(expr, self.slots, store))
            result += self._number(part, splits)
        return result

    def renamed(self, expr: Expr) -> Expr:
        return renamed(expr, self.names)

    def _current(self, statement: Kind) -> Kind:
        return refold_statement(statement.map(self.renamed), self.slots)

    def parts(self, statement: Kind, splits: bool) -> list[Kind]:
        statement = self._current(statement)
        for kinds in (self._kinds(statement, True), self._kinds(statement, False)) if splits else ():
            if 1 < len(found := distinct(kinds)) <= MOST_PARTS:
                halves = [part for kind in found for part in statement.where(kinds == kind)]
                return [part for half in halves for part in self.parts(_recalled(half), splits)]
        if isinstance(statement, Definition) and isinstance(statement.target, Block):
            return [statement]
        return [statement.map(lambda expr: self._plain(expr, statement.count))]

    def _kinds(self, statement: Statement, by_value: bool) -> Ints:
        kinds = np.zeros(statement.count, np.uint64)

        def survey(expr: Expr, is_factor: bool) -> None:
            nonlocal kinds
            if isinstance(expr, Call):
                for k, arg in enumerate(expr.args):
                    survey(arg, expr.function in (MULTIPLY, MULTIPLY_INFINITE) or (expr.function is IF_ELSE and k == 0))
            elif isinstance(expr, Read):
                kinds = kinds * np.uint64(3) + self.slots.known[expr.slots]
            elif isinstance(expr, Column) and is_factor and by_value:
                kinds = kinds * np.uint64(3) + np.where(expr.values == 0, 2, expr.values == 1).astype(np.uint64)

        for expr in statement.inputs:
            survey(expr, False)
        return kinds

    def _plain(self, expr: Expr, count: int) -> Expr:
        """Short sums are written out, and products lose their guard where 0 cannot meet infinity.

        The guard also keeps a count times a decimal from being fused with a sum, which would round a tie otherwise.
        """
        if isinstance(expr, Block):
            return with_body(expr, self._plain(expr.body, expr.count))
        expr = rebuilt(expr, lambda part: self._plain(part, count))
        if not isinstance(expr, Call):
            return expr
        function, args = expr.function, expr.args
        if function is MULTIPLY_INFINITE and not any(
            self._vanishes(a) and (self._overflows(b) or _is_inexact(b)) for a, b in (args, args[::-1])
        ):
            return Call(MULTIPLY, args)
        blocks = [arg for arg in args if isinstance(arg, Block)]
        if (
            function in (SUM, DOT, PRODUCT)
            and is_uniform(sizes := blocks[0].sizes)
            and 0 < sizes[0] <= min(MOST_UNROLLED, count)
        ):

            def joined(by: Function, parts: list[Expr]) -> Expr:
                return reduce(lambda a, b: call(by, (a, b), count), parts)

            elements = [[self._known(block.element(k)) for block in blocks] for k in range(sizes[0])]
            return joined(MULTIPLY if function is PRODUCT else ADD, [joined(MULTIPLY, parts) for parts in elements])
        return expr

    def _known(self, expr: Expr) -> Expr:
        return self.slots.read(expr.slots) if isinstance(expr, Read) else expr

    def _may(
        self, expr: Expr, flags: Mask, by_value: Callable[[np.ndarray], Mask], by_function: Callable[[Call], bool]
    ) -> bool:
        for part in walk(expr):
            match part:
                case Read(slots) if flags[slots].any() or by_value(self.slots.values[slots]).any():
                    return True
                case Const() | Column() if by_value(constant_values(part, 1)).any():
                    return True
                case Call() if by_function(part):
                    return True
        return False

    def _vanishes(self, expr: Expr) -> bool:
        return self._may(expr, self._may_vanish, lambda x: x == 0, lambda part: part.function.steps_in is not None)

    def _overflows(self, expr: Expr) -> bool:
        def is_singular(part: Call) -> bool:
            is_tame = len(part.args) == 2 and is_constant(part.args[1]) and not self._vanishes(part.args[1])
            return part.function.may_be_infinite and not (part.function.name == "/" and is_tame)

        return self._may(expr, self._may_overflow, np.isinf, is_singular)

    def note(self, *statements: Statement) -> None:
        """Which of their targets can be 0 or infinite."""
        for statement in statements:
            if len(self.names) and isinstance(statement, Definition):
                self._may_vanish[statement.slots] = self._vanishes(statement.value)
                self._may_overflow[statement.slots] = self._overflows(statement.value)
            elif isinstance(statement, RandomVariable):
                self._may_vanish[statement.slots] = statement.distribution.discrete

    def _number(self, statement: Statement, is_eager: bool) -> list[Statement]:
        if isinstance(statement, Definition) and isinstance(statement.target, Block):
            self.note(statement)
            return list(settle_all([statement], self.slots))
        if isinstance(statement, Definition):
            targets, value = statement.slots, statement.value
            if is_constant(value):
                self.slots.set(targets, constant_values(value, statement.count))
                return []
            if isinstance(value, Read):
                self.names[targets] = value.slots
                return []
            if repeats := repeated_rows((value,), statement, 1.0 if is_eager else WORTH_MERGING):
                self.names[targets] = targets[repeats[0]][repeats[1]]
                statement = statement.take(repeats[0])
        self.note(statement)
        return [statement]


def _is_inexact(expr: Expr) -> bool:
    return isinstance(expr, Const) and expr.value % 0.125 != 0


def _recalled(statement: Kind) -> Kind:
    """With its calls made again, since a column may be all 0 or 1 in these rows."""

    def again(expr: Expr) -> Expr:
        return call(expr.function, tuple(map(again, expr.args)), statement.count) if isinstance(expr, Call) else expr

    gives_array = isinstance(statement, Definition) and isinstance(statement.target, Block)
    return statement if gives_array else statement.map(again)
