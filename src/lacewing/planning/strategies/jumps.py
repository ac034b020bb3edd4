"""Finding the continuous unknowns in which the density has jumps. Gradients cannot see those."""

from collections.abc import Iterator

import numpy as np

from lacewing.common.arrays import Mask
from lacewing.graph.dependencies import Dependencies
from lacewing.graph.expressions import Call, Expr, reads, walk
from lacewing.graph.statements import Factor, RandomVariable, Statement
from lacewing.graph.supports import bounding_parameters, fixed_bounds


def bounding_inputs(statement: RandomVariable | Factor) -> list[Expr]:
    law = statement.distribution
    return [statement.args[k] for k in bounding_parameters(law, 0) | bounding_parameters(law, 1)]


def _abrupt_inputs(statement: Statement, stepped: Mask) -> Iterator[Expr]:
    for expr in statement.inputs:
        for part in walk(expr):
            if isinstance(part, Call) and part.function.steps_in:
                yield from part.args[part.function.steps_in]
    if isinstance(statement, Factor):
        yield from bounding_inputs(statement)
        has_ends = (
            bounding_inputs(statement)
            or np.isfinite(fixed_bounds(statement.distribution, statement.args, statement.count)).any()
        )
        if has_ends and statement.distribution.rank == 0:
            yield statement.value
    elif isinstance(statement, RandomVariable):
        # NUTS's own unknowns move along with their bounds.
        for draw in statement.where(statement.writing(stepped) | statement.distribution.discrete):
            yield from bounding_inputs(draw)


def behind_jumps(dependencies: Dependencies, stepped: Mask) -> Mask:
    """The slots that reach a step, a computed index or the end of a support."""
    marked = np.zeros(len(stepped), bool)
    for statement in dependencies.statements:
        for read in reads(*_abrupt_inputs(statement, stepped)):
            marked[read.slots] = True
    if not marked.any():
        return marked
    writers = dependencies.writers_of(marked)
    return dependencies.slots_of(
        writers | dependencies.ancestors(writers & dependencies.is_definition, dependencies.is_definition)
    )
