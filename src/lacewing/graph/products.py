"""Recognising products."""

import numpy as np

from lacewing.common.arrays import Ints, Mask
from lacewing.graph.dependencies import Dependencies
from lacewing.graph.expressions import Call, Expr, Read, distinct, is_uniform, take, walk
from lacewing.graph.functions import MULTIPLY, MULTIPLY_INFINITE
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
