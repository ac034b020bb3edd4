"""What is known of a distribution's support before sampling."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Module
from lacewing.compiler.intrinsics import maximum, minimum
from lacewing.compiler.ir import Node
from lacewing.graph.expressions import Block, Const, Expr, Function, is_constant, with_body
from lacewing.graph.folding import call, constant_values
from lacewing.graph.functions import bound_of
from lacewing.library.distribution import Distribution

_TIGHTER = Function("max", maximum), Function("min", minimum)


@functools.cache
def bounding_parameters(distribution: Distribution, side: int) -> frozenset[int]:
    """The parameters whose values decide one end of the support, found by tracing."""
    module = Module()
    with module.function("probe") as builder:
        memories = [builder.pointer(module.slot(np.dtype(float))) for _ in distribution.parameters]
        shapes = [(2,) * distribution.rank_of(k) for k in range(len(memories))]
        args = [Array(m, shape) if shape else builder.load(m) for m, shape in zip(memories, shapes, strict=True)]
        pending, seen = [distribution.support(*args)[side]], set()
    while pending:
        node = pending.pop()
        if isinstance(node, Node) and node not in seen:
            if node.op == "alloc":  # the trail goes through a variable
                return frozenset(range(len(memories)))
            seen.add(node)
            pending += node.args
    return frozenset(k for k, memory in enumerate(memories) if memory in seen)


def bound(distribution: Distribution, args: tuple[Expr, ...], count: int, side: int) -> Expr:
    """The lower (0) or upper (1) end of the support, as an expression that reads no more than it must."""
    used = bounding_parameters(distribution, side)
    blank = [with_body(arg, Const(1.0)) if isinstance(arg, Block) else Const(1.0) for arg in args]
    return call(
        bound_of(distribution, side), tuple(args[k] if k in used else blank[k] for k in range(len(args))), count
    )


def tighter(ends: Sequence[Expr], others: Sequence[Expr], count: int) -> list[Expr]:
    """The greater of two lower bounds, and the lesser of two upper ones."""
    return [call(choice, (a, b), count) for choice, a, b in zip(_TIGHTER, ends, others, strict=False)]


def fixed_bounds(distribution: Distribution, args: tuple[Expr, ...], count: int) -> tuple[Floats, Floats]:
    """Bounds that hold whatever the unknowns are."""
    widest = (0.0 if distribution.discrete else -math.inf, math.inf)
    ends = [bound(distribution, args, count, side) for side in (0, 1)]
    lower, upper = (
        constant_values(end if is_constant(end) else Const(far), count) for end, far in zip(ends, widest, strict=True)
    )
    return lower, upper
