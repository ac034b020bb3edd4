"""Recognising products and lines."""

from typing import NamedTuple

import numpy as np

from lacewing.common.arrays import Ints, Mask
from lacewing.graph.dependencies import Dependencies
from lacewing.graph.expressions import Call, Const, Expr, Read, distinct, is_uniform, take, walk
from lacewing.graph.folding import call
from lacewing.graph.functions import ADD, DIVIDE, MULTIPLY, MULTIPLY_INFINITE, NEGATE, RECIPROCAL, SUBTRACT
from lacewing.graph.statements import Definition

DEEPEST = 6


def _is_product(expr: Expr) -> bool:
    return isinstance(expr, Call) and expr.function in (MULTIPLY, MULTIPLY_INFINITE)


def definition_of(read: Read, dependencies: Dependencies) -> Expr | None:
    """What is read, where one statement defines all of it."""
    nodes = dependencies.writer[read.slots]
    if not len(nodes) or nodes.min() < 0:
        return None
    positions = np.searchsorted(dependencies.offsets, nodes, "right") - 1
    source = dependencies.statements[positions[0]]
    if is_uniform(positions) and isinstance(source, Definition) and isinstance(source.target, Read):
        return take(source.value, nodes - dependencies.offsets[positions[0]])
    return None


def multiplied(expr: Expr, dependencies: Dependencies, depth: int = 0) -> list[Expr]:
    """The terms of a product, followed through definitions."""
    if isinstance(expr, Call) and _is_product(expr):
        return [term for arg in expr.args for term in multiplied(arg, dependencies, depth)]
    value = definition_of(expr, dependencies) if isinstance(expr, Read) and depth < DEEPEST else None
    return (
        multiplied(value, dependencies, depth + 1)
        if value and (isinstance(value, Read) or _is_product(value))
        else [expr]
    )


class Line(NamedTuple):
    """An expression as `offset + slope * x`, with x in `slots`."""

    slots: Ints
    slope: Expr
    offset: Expr


def as_line(expr: Expr, count: int, marked: Mask, dependencies: Dependencies, depth: int = 0) -> Line | None:
    """In the first marked slots that it reads. The slope and the offset may read others."""
    if isinstance(expr, Read) and marked[expr.slots].any():
        return Line(expr.slots, Const(1.0), Const(0.0))
    if isinstance(expr, Read) and depth < DEEPEST and (value := definition_of(expr, dependencies)):
        return as_line(value, count, marked, dependencies, depth + 1)
    if isinstance(expr, Call) and expr.function is DIVIDE:
        line = as_line(expr.args[0], count, marked, dependencies, depth)
        return line and Line(line.slots, *(_over(part, expr.args[1], count) for part in line[1:]))
    if not (isinstance(expr, Call) and expr.function in (ADD, SUBTRACT, MULTIPLY, MULTIPLY_INFINITE)):
        return None
    for side, other in ((0, expr.args[1]), (1, expr.args[0])):
        if line := as_line(expr.args[side], count, marked, dependencies, depth):
            if expr.function not in (ADD, SUBTRACT):
                return Line(line.slots, *(call(MULTIPLY, (part, other), count) for part in line[1:]))
            slope = call(NEGATE, (line.slope,), count) if expr.function is SUBTRACT and side else line.slope
            return Line(
                line.slots, slope, call(expr.function, (other, line.offset) if side else (line.offset, other), count)
            )
    return None


def _over(part: Expr, divisor: Expr, count: int) -> Expr:
    return call(MULTIPLY, (part, call(RECIPROCAL, (divisor,), count)), count)


def switched(dependencies: Dependencies, indicators: Mask, coefficients: Mask) -> tuple[Ints, Ints]:
    """The coefficients that are multiplied by an indicator of their own, as in variable selection, and those."""
    pairs = [np.zeros(0, np.int64)]
    for product in (p for s in dependencies.statements for expr in s.inputs for p in walk(expr) if _is_product(p)):
        terms = [term.slots for term in multiplied(product, dependencies) if isinstance(term, Read)]
        for first, second in ((a, b) for a in terms for b in terms):
            rows = coefficients[first] & indicators[second]
            pairs.append((first[rows].astype(np.int64) << 32) + second[rows])
    own, switches = np.divmod(distinct(np.concatenate(pairs)), 2**32)
    is_single = np.bincount(own)[own] == 1
    return own[is_single], switches[is_single]
