"""The least and greatest values that expressions can take, as far as their arithmetic is simple."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.graph import functions
from lacewing.graph.dependencies import in_order
from lacewing.graph.expressions import Block, Call, Expr, Function, Read, is_constant
from lacewing.graph.folding import constant_values
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, RandomVariable, Statement
from lacewing.graph.supports import fixed_bounds


class Span(NamedTuple):
    """By row. The ends are NaN unless the value is surely a whole number."""

    lower: Floats
    upper: Floats


class WholeNumbers:
    def __init__(self, statements: list[Statement], slots: Slots) -> None:
        self.ends = np.tile(_if_whole(np.where(slots.known, slots.values, np.nan)), (2, 1))
        groups = [group for group, _ in in_order(statements, slots.count)]
        for statement in (
            s for group in groups for s in sorted(group, key=lambda s: not isinstance(s, RandomVariable))
        ):
            if (
                isinstance(statement, RandomVariable)
                and statement.distribution.discrete
                and isinstance(statement.target, Read)
            ):
                self.ends[:, statement.slots] = fixed_bounds(statement.distribution, statement.args, statement.count)
            elif isinstance(statement, Definition) and isinstance(statement.target, Read):
                self.ends[:, statement.slots] = self.span(statement.value, statement.count)

    @np.errstate(invalid="ignore")
    def span(self, expr: Expr, count: int) -> Span:
        if isinstance(expr, Read):
            return Span(*self.ends[:, expr.slots])
        if is_constant(expr) and not isinstance(expr, Block):
            return Span(*[_if_whole(constant_values(expr, count))] * 2)
        function, args = (expr.function, expr.args) if isinstance(expr, Call) else (None, ())
        if function and function.is_test:
            return Span(np.zeros(count), np.ones(count))
        if function in (functions.SUM, functions.CHOOSE) and isinstance(args[0], Block) and args[0].sizes.all():
            block = args[0].unshared()
            lower, upper = self.span(block.body, block.count)
            least, most = (np.add, np.add) if function is functions.SUM else (np.minimum, np.maximum)
            return Span(least.reduceat(lower, block.starts), most.reduceat(upper, block.starts))
        if function in _RULES:
            corners = np.array(_RULES[function](*(self.span(arg, count) for arg in args)))
            return Span(corners.min(axis=0), corners.max(axis=0))
        return Span(*np.full((2, count), np.nan))


def _if_whole(values: Floats) -> Floats:
    return np.where(values == np.floor(values), values, np.nan)


_RULES: dict[Function, Callable[..., list[Floats]]] = {
    functions.ADD: lambda a, b: [a.lower + b.lower, a.upper + b.upper],
    functions.SUBTRACT: lambda a, b: [a.lower - b.upper, a.upper - b.lower],
    functions.NEGATE: lambda a: [-a.lower, -a.upper],
    functions.MULTIPLY: lambda a, b: [x * y for x in a for y in b],
    functions.MULTIPLY_INFINITE: lambda a, b: [x * y for x in a for y in b],
    functions.IF_ELSE: lambda _, a, b: [*a, *b],
}
