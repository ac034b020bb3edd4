"""The elements of an array, as unknowns of their own."""

from dataclasses import replace

import numpy as np

from lacewing.common.errors import LacewingError
from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import Block, Const, Read, take
from lacewing.graph.functions import SUBTRACT, SUM
from lacewing.graph.slots import Slots
from lacewing.graph.statements import RandomVariable, Statement
from lacewing.library import continuous
from lacewing.library.restriction import any_count, confined


def free_elements(draw: RandomVariable, slots: Slots) -> list[Statement]:
    """The missing elements as unknowns with no density of their own. Where the total is fixed, one is the rest."""
    assert isinstance(draw.target, Block)
    builder, law = ExpressionBuilder(slots, [], draw.count, draw.location), draw.distribution
    owners, targets = draw.outputs()
    is_free = ~slots.known[targets]
    if law.rank > 1:
        cause = f"{slots.label(targets[is_free][0])} is missing, but the rest of its matrix is not"
        raise LacewingError(cause, draw.location, "Give all of the matrix, or none of it.")
    free = RandomVariable(
        count=len(targets), location=draw.location, target=Read(targets), distribution=continuous.flat, args=()
    )
    if law.discrete or law.constraint == "simplex":
        total = draw.args[-1] if law.discrete else Const(1.0)
        last = np.maximum.reduceat(np.where(is_free, np.arange(len(targets)), -1), draw.target.unshared().starts)
        others = Block.packed(slots.read(np.delete(targets, last)), draw.count, (draw.target.sizes - 1,))
        builder.define(Read(targets[last]), builder.call(SUBTRACT, total, builder.call(SUM, others)))
        is_free[last] = False
        if law.discrete:
            free = replace(free, distribution=any_count, args=(take(total, owners),))
        else:
            free = replace(free, distribution=confined(continuous.flat, False), args=(Const(0.0), total))
    return [*builder.statements, *free.where(is_free)]
