"""Finding a computed index that can leave its array. Sampling would silently shun such values."""

import numpy as np

from lacewing.errors import LacewingError
from lacewing.library.discrete import categorical
from lacewing.model.graph.expressions import Block, Call, Expr, Floats, Read, is_constant, take, walk
from lacewing.model.graph.folding import constant_values, known_values
from lacewing.model.graph.functions import ADD, CHOOSE, SUBTRACT
from lacewing.model.graph.graph import Graph
from lacewing.model.graph.links import in_order
from lacewing.model.graph.statements import Definition, Draw, Statement
from lacewing.model.graph.supports import fixed_bounds


def check_computed_indices(graph: Graph) -> None:
    """It is sure of an index that is a discrete unknown, shifted by data, and judges no other."""
    chosen = [(s, call) for s in graph.statements for expr in s.inputs for call in walk(expr) if _is_choice(call)]
    if not chosen:
        return
    reach = np.where(graph.slots.known, graph.slots.values, np.nan) * np.ones((2, 1))
    for group, _ in in_order(graph.statements, graph.slots.count):
        for statement in group:
            if isinstance(statement, Draw) and statement.distribution.discrete and isinstance(statement.target, Read):
                reach[:, statement.slots] = _support(statement, graph)
            elif isinstance(statement, Definition) and isinstance(statement.target, Read):
                reach[:, statement.slots] = _reach(statement.value, statement.count, reach)
    for statement, call in chosen:
        assert isinstance(call, Call)
        _check_choice(graph, statement, call, reach)


def _is_choice(expr: Expr) -> bool:
    return isinstance(expr, Call) and expr.function is CHOOSE


def _support(draw: Draw, graph: Graph) -> Floats:
    """NaN at an end that other unknowns, or a weight of 0, may move."""
    lower, upper = fixed_bounds(draw.distribution, draw.args, draw.count)
    if draw.distribution is categorical and isinstance(weights := draw.args[0], Block):
        last = weights.element(weights.sizes - 1)
        is_computed = isinstance(last, Call)
        upper = np.where((known_values(last, draw.count, graph.slots) == 0) | is_computed, np.nan, upper)
        first = known_values(weights.element(0), draw.count, graph.slots)
        lower = np.where((first == 0) | is_computed, np.nan, lower)
    return np.array([lower, np.where(np.isinf(upper), np.nan, upper)])


def _reach(expr: Expr, count: int, reach: Floats) -> Floats:
    if isinstance(expr, Read):
        return reach[:, expr.slots]
    if isinstance(expr, Call) and expr.function in (ADD, SUBTRACT) and any(map(is_constant, expr.args)):
        a, b = (_reach(arg, count, reach) for arg in expr.args)
        return a + b if expr.function is ADD else a - b[::-1]
    is_fixed = is_constant(expr) and not isinstance(expr, Block)
    return np.broadcast_to(constant_values(expr, count) if is_fixed else np.nan, (2, count))


def _check_choice(graph: Graph, statement: Statement, call: Call, reach: Floats) -> None:
    options = call.args[0]
    assert isinstance(options, Block)
    for index, size in zip(call.args[1:], options.shape, strict=True):
        lower, upper = _reach(index, len(options.starts), reach)
        for row in np.flatnonzero((lower < 1) | (upper > size))[:1]:
            own = take(index, np.array([row]))
            subject = f"the index {graph.slots.label(own.slots[0])}" if isinstance(own, Read) else "an index"
            value, most = lower[row] if lower[row] < 1 else upper[row], np.broadcast_to(size, len(lower))[row]
            mend = "Indices start at 1, so add 1 to an indicator." if value == 0 else None
            raise LacewingError(
                f"{subject} can be {value:g}, but it must be from 1 to {most}", statement.location, mend
            )
