"""A long normal vector whose precision is the inverse of a matrix, as one with that covariance.

That is how BUGS states a Gaussian process. It saves the inverse and a second factor, which is most of the work.
"""

from dataclasses import replace

import numpy as np

from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import Block, Call, Expr, Read
from lacewing.graph.functions import CHOLESKY
from lacewing.graph.statements import Definition, Factor, RandomVariable, Statement, only, slots_of
from lacewing.library import matrices, multivariate
from lacewing.planning.planned_graph import PlannedGraph

SHORTEST = 12


def apply(planned: PlannedGraph) -> PlannedGraph:
    core: list[Statement] = []
    for statement in planned.core:
        if isinstance(statement, RandomVariable | Factor) and (covariance := _covariance(statement, planned)):
            builder = ExpressionBuilder(planned.slots, core, 1, statement.location)
            args = statement.args[0], builder.array_call(CHOLESKY, [covariance], covariance.shape)
            statement = replace(statement, distribution=multivariate.multi_normal, args=args)
        core.append(statement)
    return planned.with_core(core) if len(core) > len(planned.core) else planned


def _covariance(statement: RandomVariable | Factor, planned: PlannedGraph) -> Block | None:
    if statement.distribution is not multivariate.multi_normal_precision or statement.count > 1:
        return None
    return _argument(_argument(statement.args[1], matrices.cholesky, planned), matrices.inverse_spd, planned)


def _argument(matrix: Expr | None, kernel: object, planned: PlannedGraph) -> Block | None:
    """What the matrix is this function of."""
    if isinstance(matrix, Block) and isinstance(matrix.body, Read) and matrix.count >= SHORTEST**2:
        for definition in only(Definition, planned.core):
            match definition.value:
                case Call(function, (Block() as argument,)) if function.kernel is kernel and definition.count == 1:
                    if np.array_equal(slots_of(definition.target), slots_of(matrix)):
                        return argument
    return None
