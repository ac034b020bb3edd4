"""Conditional autoregressions. Each has a term for each pair of neighbours, so that it stays as sparse as its map."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from lacewing.common.arrays import Ints
from lacewing.common.errors import LacewingError
from lacewing.compiler.intrinsics import log, log1p, sqrt
from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import Block, Column, Const, Expr, Function, Length, Read, take
from lacewing.graph.functions import ADD, DOT, MULTIPLY
from lacewing.graph.statements import Factor, RandomVariable, slots_of
from lacewing.languages.bugs.distributions import Signature, factor_of
from lacewing.languages.bugs.functions import whole_numbers
from lacewing.languages.bugs.maps import is_left_out, proper_map, symmetric, weights_of
from lacewing.languages.bugs.shapes import require_same, shape_of
from lacewing.library import continuous, matrices
from lacewing.library.restriction import stated_likelihood, zero_sum

_SCALED = Function("car.normal", lambda standard, precision: standard * (1.0 / sqrt(precision)))
_PAIR = Function("car.normal", lambda a, b, weight: -0.5 * weight * (a - b) ** 2)
_FREE_LEVELS = Function("car.normal", lambda count, precision: -0.5 * count * log(precision))
_ABSOLUTE_PAIR = Function("car.l1", lambda a, b, weight: -weight * abs(a - b))
_SQUARE = Function("car.l1", lambda rate: rate * rate)
_STRETCH = Function("mv.car", lambda factor: matrices.solve_upper(factor.T, matrices.identity(factor.shape[0])))
_FREE_VECTORS = Function("mv.car", lambda count, factor: -count * matrices.log_diagonal_sum(factor))
_PRODUCT = Function("car.proper", lambda a, mean_a, b, mean_b, weight: weight * (a - mean_a) * (b - mean_b))
_DETERMINANT = Function("car.proper", lambda dependence, eigenvalue: 0.5 * log1p(-dependence * eigenvalue))


@dataclass(frozen=True)
class Field(Signature):
    """`lower_row` takes a builder with one row, the slots of the node, and the arguments."""

    signature: str
    lower_row: Callable[..., None]
    is_proper: bool = False

    def shape(self, builder: ExpressionBuilder, name: str, args: Sequence[Expr]) -> tuple[Length, ...]:
        given = self.conformed(builder, name, args)
        return *shape_of(given[-1])[1:], *shape_of(given[self.names.index("num")])

    def lower(self, builder: ExpressionBuilder, name: str, target: Read | Block, args: Sequence[Expr]) -> None:
        require_same(builder, shape_of(target), self.shape(builder, name, args), f"the sizes of the node and of {name}")
        if not self.is_proper and builder.slots.known[slots_of(target)].any():
            raise LacewingError(f"a node with {name} cannot be observed", builder.location)
        given = self.conformed(builder, name, args)
        for row in range(builder.count):
            own = [take(expr, np.array([row])) for expr in (target, *given)]
            self.lower_row(builder.with_rows(1), slots_of(own[0]), *own[1:])


def _add_terms(builder: ExpressionBuilder, subjects: Ints | int, value: Expr, is_prior: bool = True) -> None:
    factor = Factor(
        count=builder.count, location=builder.location, value=Const(0.0), distribution=stated_likelihood,
        args=(value,), subject=np.full(builder.count, subjects), role="prior" if is_prior else "likelihood",
    )  # fmt: skip
    builder.statements += factor.where(np.ones(builder.count, bool))


def _standard_field(
    builder: ExpressionBuilder, matrix: "scipy.sparse.csr_array", members: Ints, subject: int, pair: Function = _PAIR
) -> Block:
    """An intrinsic field of precision 1, which sums to 0 over the given areas."""
    standard = np.zeros(matrix.shape[0], np.int32)
    standard[members] = builder.slots.allocate(len(members))
    whole_map = Block.packed(Read(standard[members]), 1, (len(members),))
    builder.statements.append(
        RandomVariable(count=1, location=builder.location, target=whole_map, distribution=zero_sum, args=())
    )
    pairs = scipy.sparse.triu(matrix, 1).tocoo()
    edges = builder.with_rows(pairs.nnz)
    _add_terms(
        edges, subject, edges.call(pair, Read(standard[pairs.row]), Read(standard[pairs.col]), Column(pairs.data))
    )
    return whole_map


def _linked_map(builder: ExpressionBuilder, name: str, *neighbours: Expr) -> tuple["scipy.sparse.csr_array", Ints, int]:
    """The weights, the areas that have neighbours, and how many parts they fall into beyond the first.

    Each such part has a level that the precision does not scale.
    """
    matrix = weights_of(builder, name, *neighbours)
    linked, matrix = np.flatnonzero(np.diff(matrix.indptr)), symmetric(builder, matrix)
    parts = scipy.sparse.csgraph.connected_components(matrix)[0] - (matrix.shape[0] - len(linked))
    return matrix, linked, parts - 1


def _scale(
    builder: ExpressionBuilder, targets: Ints, standard: Block, precision: Expr, further: int, level: Expr
) -> None:
    areas, first = builder.with_rows(len(targets)), np.zeros(len(targets), int)
    areas.define(
        Read(targets), areas.call(ADD, areas.call(_SCALED, standard.body, take(precision, first)), take(level, first))
    )
    if further:
        _add_terms(builder, targets[0], builder.call(_FREE_LEVELS, Const(float(further)), precision))


def _intrinsic(name: str, pair: Function) -> Field:
    """As in OpenBUGS, the effects sum to 0, and an area with no neighbours has none."""

    def lower(
        builder: ExpressionBuilder, targets: Ints, adjacent: Expr, weights: Expr, counts: Expr, tau: Expr
    ) -> None:
        matrix, linked, further = _linked_map(builder, name, adjacent, weights, counts)
        builder.slots.set(np.delete(targets, linked), 0.0)
        standard = _standard_field(builder, matrix, linked, targets[0], pair)
        precision = tau if pair is _PAIR else builder.call(_SQUARE, tau)
        _scale(builder, targets[linked], standard, precision, further, Const(0.0))

    return Field("adj[] weights[] num[] tau", lower)


def _as_in_nimble(builder: ExpressionBuilder, targets: Ints, *args: Expr) -> None:
    """An area with no neighbours has a flat prior. So has the level of all, unless it is asked to be 0."""
    *neighbours, precision, constraints, is_centred = args
    matrix, linked, further = _linked_map(builder, "dcar_normal", *neighbours)
    further += len(targets) - len(linked)
    if not is_left_out(constraints):
        further = int(whole_numbers(builder, constraints, "the c of dcar_normal")[0]) - 1
    level: Expr = Const(0.0)
    if not whole_numbers(builder, is_centred, "zero_mean")[0]:
        level = Read(builder.slots.allocate(1))
        builder.statements.append(
            RandomVariable(count=1, location=builder.location, target=level, distribution=continuous.flat, args=())
        )
    standard = _standard_field(builder, matrix, np.arange(len(targets)), targets[0])
    _scale(builder, targets, standard, precision, further, level)


def _multivariate(
    builder: ExpressionBuilder, targets: Ints, adjacent: Expr, weights: Expr, counts: Expr, omega: Block
) -> None:
    """A row for each outcome and a column for each area: independent fields, mixed by the factor of the precision."""
    require_same(builder, omega.shape[:1], omega.shape[1:], "the rows and columns of the omega of mv.car")
    matrix, linked, further = _linked_map(builder, "mv.car", adjacent, weights, counts)
    grid, factor = targets.reshape(-1, matrix.shape[0]), factor_of(builder, omega)
    builder.slots.set(np.delete(grid, linked, axis=1).ravel(), 0.0)
    fields = np.array([slots_of(_standard_field(builder, matrix, linked, row[0])) for row in grid])
    size, stretch = len(grid), builder.array_call(_STRETCH, [factor], factor.shape)
    outcomes, areas = (index.ravel() for index in np.indices(fields.shape))
    mixing = Block(stretch.body, stretch.count, outcomes * size, (size,))
    mixed = Block(Read(fields.T.ravel()), fields.size, areas * size, (size,))
    elements = builder.with_rows(fields.size)
    elements.define(Read(grid[:, linked].ravel()), elements.call(DOT, mixing, mixed))
    if further:
        _add_terms(builder, targets[0], builder.call(_FREE_VECTORS, Const(float(further)), factor))


def _proper(builder: ExpressionBuilder, targets: Ints, mean: Block, *args: Expr) -> None:
    """The diagonal of the precision is a normal for each area, which can be centred like any effect."""
    *given, precision, dependence = args
    matrix, variances, eigenvalues = proper_map(builder, "car.proper", *given)
    require_same(builder, mean.shape, (len(targets),), "the sizes of the node and of the mean of car.proper")
    slots, areas, first = builder.slots, builder.with_rows(len(targets)), np.zeros(len(targets), int)
    sds = areas.call(_SCALED, Column(np.sqrt(variances)), take(precision, first))
    draw = RandomVariable(
        count=areas.count, location=builder.location, target=Read(targets), distribution=continuous.normal,
        args=(mean.body, sds),
    )  # fmt: skip
    is_seen = slots.known[targets]
    for part in draw.where(is_seen):  # with the other terms, they make one observation
        factor = part.as_factor(slots.resolve(part.target), "likelihood")
        builder.statements.append(replace(factor, subject=np.full(part.count, targets[is_seen][0])))
    builder.statements += draw.where(~is_seen)
    pairs = scipy.sparse.triu(matrix, 1).tocoo()
    edges, is_prior = builder.with_rows(pairs.nnz), not is_seen.any()
    ends = [part for end in (pairs.row, pairs.col) for part in (slots.read(targets[end]), take(mean.body, end))]
    strength = take(builder.stored(builder.call(MULTIPLY, precision, dependence)), 0 * pairs.row)
    products = edges.call(_PRODUCT, *ends, edges.call(MULTIPLY, strength, Column(pairs.data)))
    _add_terms(edges, targets[pairs.row] if is_prior else targets[is_seen][0], products, is_prior)
    determinant = areas.call(_DETERMINANT, take(dependence, first), Column(eigenvalues))
    _add_terms(areas, targets if is_prior else targets[is_seen][0], determinant, is_prior)


FIELDS = {
    "car.normal": _intrinsic("car.normal", _PAIR),
    "car.l1": _intrinsic("car.l1", _ABSOLUTE_PAIR),
    "dcar_normal": Field("adj[] weights[] num[] tau c zero_mean", _as_in_nimble),
    "mv.car": Field("adj[] weights[] num[] omega[,]", _multivariate),
    "car.proper": Field("mean[] C[] adj[] num[] M[] tau gamma", _proper, is_proper=True),
}
