"""The neighbours and weights that conditional autoregressions are given, as sparse matrices."""

import numpy as np
import scipy

from lacewing.common.arrays import Floats, Ints
from lacewing.common.errors import LacewingError
from lacewing.graph.expression_builder import ExpressionBuilder, check_size
from lacewing.graph.expressions import Column, Const, Expr, is_constant, take
from lacewing.graph.folding import constant_values
from lacewing.languages.bugs.functions import Builtin, whole_numbers
from lacewing.languages.bugs.shapes import as_block

ROUNDING = 1e-4  # relative; normalised weights come in files with a few digits


def is_left_out(value: Expr) -> bool:
    """NIMBLE's optional parameters are then NaN."""
    return isinstance(body := getattr(value, "body", value), Const) and np.isnan(body.value)


def _whole(builder: ExpressionBuilder, value: Expr, role: str) -> Ints:
    vector = as_block(builder, value, 1, role)
    return whole_numbers(builder.with_rows(vector.count), vector.body, role)


def _data(builder: ExpressionBuilder, name: str, value: Expr, size: int) -> Floats:
    vector = as_block(builder, value, 1, "the weights")
    if vector.count != size:
        mend = "Give a count for each area. They must add up to the number of neighbours, and of weights."
        raise LacewingError(f"the sizes of the parameters of {name} do not match", builder.location, mend)
    if not is_constant(vector.body) or not np.isfinite(values := constant_values(vector.body, size)).all():
        raise LacewingError(f"{name} needs weights that are data", builder.location)
    return values


def weights_of(
    builder: ExpressionBuilder, name: str, adjacent: Expr, weights: Expr, counts: Expr
) -> "scipy.sparse.csr_array":
    """For one row. Weights that are left out are 1."""
    ends, degrees = _whole(builder, adjacent, "a neighbour") - 1, _whole(builder, counts, "a number of neighbours")
    size, total = len(degrees), int(degrees.sum()) if degrees.min(initial=0) >= 0 else -1
    _data(builder, name, adjacent, total)
    given = np.ones(total) if is_left_out(weights) else _data(builder, name, weights, total)
    if not len(ends) or ends.min() < 0 or ends.max() >= size:
        raise LacewingError(f"{name} needs neighbours from 1 to {size}", builder.location)
    owners = np.repeat(np.arange(size), degrees)
    for area in owners[owners == ends][:1]:
        raise LacewingError(f"area {area + 1} is given as its own neighbour", builder.location)
    return scipy.sparse.csr_array((given, (owners, ends)), (size, size))


def symmetric(builder: ExpressionBuilder, matrix: "scipy.sparse.csr_array", rule: str = "") -> "scipy.sparse.csr_array":
    excess = abs(matrix - matrix.T) - ROUNDING * abs(matrix + matrix.T)
    for i, j in list(zip(*(excess > 0).nonzero(), strict=True))[:1]:
        cause = f"areas {i + 1} and {j + 1} do not give each other the same weight"
        raise LacewingError(cause, builder.location, rule or None)
    return (matrix + matrix.T) / 2


def proper_map(
    builder: ExpressionBuilder, name: str, weights: Expr, adjacent: Expr, counts: Expr, variances: Expr
) -> tuple["scipy.sparse.csr_array", Floats, Floats]:
    """The symmetric C / M, the variances M, and the eigenvalues of C in ascending order."""
    matrix = weights_of(builder, name, adjacent, weights, counts)
    check_size(matrix.shape[0] ** 2, builder.location)
    if is_left_out(variances):
        for area in np.flatnonzero((degrees := matrix.sum(axis=1)) == 0)[:1]:
            raise LacewingError(f"area {area + 1} has no neighbours, so {name} needs C and M", builder.location)
        given = 1 / degrees
    else:
        if (given := _data(builder, name, variances, matrix.shape[0])).min() <= 0:
            raise LacewingError(f"the variances M of {name} must be positive", builder.location)
        matrix = symmetric(builder, scipy.sparse.diags_array(1 / given) @ matrix, "C[i,j] M[j] must equal C[j,i] M[i].")
    roots = scipy.sparse.diags_array(np.sqrt(given))
    return matrix, given, np.linalg.eigvalsh((roots @ matrix @ roots).toarray())


def _bound(name: str, position: int) -> Builtin:
    def make(builder: ExpressionBuilder, *args: Expr) -> Expr:
        rows = ([take(arg, np.array([row])) for arg in args] for row in range(builder.count))
        with np.errstate(divide="ignore"):
            return Column(np.array([1 / proper_map(builder.with_rows(1), name, *row)[2][position] for row in rows]))

    return Builtin(make, [4])


BOUNDS = {
    name: _bound(name, position)
    for name, position in (("min.bound", 0), ("max.bound", -1), ("carMinBound", 0), ("carMaxBound", -1))
}
