"""The intrinsic conditional autoregression, car.normal."""

from collections.abc import Sequence

import numpy as np
import scipy

from lacewing.common.arrays import Ints
from lacewing.common.errors import LacewingError
from lacewing.compiler.intrinsics import log, sqrt
from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import Block, Column, Const, Expr, Function, Read, is_constant, take
from lacewing.graph.folding import constant_values
from lacewing.graph.statements import Factor, RandomVariable, slots_of
from lacewing.languages.bugs.functions import whole_numbers
from lacewing.languages.bugs.shapes import as_block, conform
from lacewing.library.restriction import stated_likelihood, zero_sum

_SCALED = Function("car.normal", lambda standard, precision: standard * (1.0 / sqrt(precision)))
_PAIR = Function("car.normal", lambda a, b, weight: -0.5 * weight * (a - b) ** 2)
_FREE_LEVELS = Function("car.normal", lambda count, precision: -0.5 * count * log(precision))


def lower_car_normal(builder: ExpressionBuilder, target: Read | Block, args: Sequence[Expr]) -> None:
    """As in OpenBUGS, the effects sum to 0, and an area with no neighbours has none."""
    if len(args) != 4 or not isinstance(target, Block):
        raise LacewingError(
            "car.normal is written as b[1:n] ~ car.normal(adj[], weights[], num[], tau)", builder.location
        )
    if builder.slots.known[slots_of(target)].any():
        raise LacewingError("a node with car.normal cannot be observed", builder.location)
    for row in range(builder.count):
        own = [take(expr, np.array([row])) for expr in (target, *args)]
        _lower_map(builder.with_rows(1), slots_of(own[0]), *own[1:])


def _lower_map(
    builder: ExpressionBuilder, targets: Ints, adjacent: Expr, weights: Expr, counts: Expr, precision: Expr
) -> None:
    def whole(value: Expr, role: str) -> Ints:
        vector = as_block(builder, value, 1, role)
        return whole_numbers(builder.with_rows(vector.count), vector.body, role)

    size, location = len(targets), builder.location
    ends, degrees = whole(adjacent, "a neighbour") - 1, whole(counts, "a number of neighbours")
    given = as_block(builder, weights, 1, "the weights")
    if len(degrees) != size or degrees.min() < 0 or not degrees.sum() == len(ends) == given.count:
        mend = "Give a count for each area. They must add up to the number of neighbours, and of weights."
        raise LacewingError("the sizes of the parameters of car.normal do not match", location, mend)
    if not is_constant(given.body) or not len(ends) or ends.min() < 0 or ends.max() >= size:
        raise LacewingError(f"car.normal needs weights that are data, and neighbours from 1 to {size}", location)
    matrix = scipy.sparse.csr_array(
        (constant_values(given.body, given.count), (np.repeat(np.arange(size), degrees), ends)), (size, size)
    )
    for i, j in list(zip(*(abs(matrix - matrix.T) > 1e-9).nonzero(), strict=True))[:1]:
        raise LacewingError(f"areas {i + 1} and {j + 1} do not give each other the same weight", location)
    linked, precision = np.flatnonzero(degrees), conform(builder, precision, 0, "the precision of car.normal")
    standard = np.zeros(size, np.int32)
    standard[linked] = builder.slots.allocate(len(linked))
    whole_map = Block.packed(Read(standard[linked]), 1, (len(linked),))
    builder.statements.append(
        RandomVariable(count=1, location=location, target=whole_map, distribution=zero_sum, args=())
    )
    builder.slots.set(targets[degrees == 0], 0.0)
    areas = builder.with_rows(len(linked))
    areas.define(Read(targets[linked]), areas.call(_SCALED, whole_map.body, take(precision, 0 * linked)))

    def add_prior(rows: ExpressionBuilder, value: Expr) -> None:
        factor = Factor(
            count=rows.count, location=location, value=Const(0.0), distribution=stated_likelihood, args=(value,),
            subject=np.full(rows.count, targets[0]), role="prior",
        )  # fmt: skip
        builder.statements.append(factor)

    pairs = scipy.sparse.triu(matrix, 1).tocoo()
    edges = builder.with_rows(pairs.nnz)
    add_prior(edges, edges.call(_PAIR, Read(standard[pairs.row]), Read(standard[pairs.col]), Column(pairs.data)))
    # Each further connected part of the map has a level that the precision does not scale.
    if further := scipy.sparse.csgraph.connected_components(matrix)[0] - (size - len(linked)) - 1:
        add_prior(builder, builder.call(_FREE_LEVELS, Const(float(further)), precision))
