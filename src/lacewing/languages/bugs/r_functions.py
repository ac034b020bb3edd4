"""The functions that NIMBLE takes from R."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lacewing.compiler import intrinsics
from lacewing.compiler.algebra import apply
from lacewing.compiler.intrinsics import Matrix, Vector, computed, copy, exp, floor, select, zeros
from lacewing.compiler.kernels import kernel
from lacewing.graph import functions
from lacewing.graph.expression_builder import ExpressionBuilder, check_size
from lacewing.graph.expressions import Block, Column, Const, Expr, Function, spread, take
from lacewing.languages.bugs.functions import BUILTINS, EVERY, Builtin, each, of_square, square, whole_numbers
from lacewing.languages.bugs.shapes import as_block, require_same, shape_of, squeezed
from lacewing.library import matrices, special, vectors


def _stepping(name: str, function: Callable[..., Any], count: int = 1) -> Builtin:
    return each(Function(name, function, steps_in=EVERY), count)


def _applied(name: str, builder: ExpressionBuilder, *args: Expr) -> Expr:
    return BUILTINS[name].make(builder, *args)


def _counted(builder: ExpressionBuilder, values: Expr, test: str) -> Expr:
    return _applied("sum", builder, _applied(test, builder, values, Const(0.0)))


def _with_shape(is_row: bool) -> Builtin:
    def make(builder: ExpressionBuilder, values: Expr) -> Expr:
        vector = as_block(builder, values, 1, "the argument")
        return Block(vector.body, vector.count, vector.starts, (1, *vector.shape) if is_row else (*vector.shape, 1))

    return Builtin(make, [1])


def _diagonal(builder: ExpressionBuilder, value: Expr) -> Expr:
    """Of a matrix. Of a vector it is the matrix with that diagonal, and of a number the identity of that size."""
    if len(shape_of(value)) == 2 and len(squeezed(shape_of(value))) != 1:
        matrix = square(builder, value, "diag")
        sizes = np.broadcast_to(matrix.shape[0], builder.count)
        owners, places = spread(sizes)
        return Block.packed(
            take(matrix.body, matrix.starts[owners] + places * (sizes[owners] + 1)), len(sizes), (sizes,)
        )
    vector = as_block(builder, value, 1, "the argument of diag") if isinstance(value, Block) else None
    sizes = vector.sizes if vector else np.maximum(whole_numbers(builder, value, "the size of diag"), 0)
    check_size((sizes.astype(float) ** 2).sum(), builder.location)
    owners, places = spread(sizes**2)
    rows, columns = np.divmod(places, sizes[owners])
    body: Expr = Column((rows == columns) * 1.0)
    if vector:
        elements = take(vector.body, vector.starts[owners] + rows)
        body = builder.with_rows(len(owners)).call(functions.IF_ELSE, body, elements, Const(0.0))
    return Block.packed(body, builder.count, (sizes, sizes))


def _solver(name: str, solve: Callable[..., Any]) -> Callable[..., Expr]:
    function = Function(name, solve)

    def make(builder: ExpressionBuilder, left: Expr, right: Expr | None = None) -> Expr:
        if right is None:
            return _INVERSE.make(builder, left)
        matrix = square(builder, left, name)
        known = as_block(builder, right, min(max(len(shape_of(right)), 1), 2), f"the second argument of {name}")
        require_same(builder, matrix.shape[:1], known.shape[:1], f"the arguments of {name}")
        return builder.array_call(function, [matrix, known], known.shape)

    return make


@kernel
def _inverse(a: Matrix) -> Matrix:
    """Exactly symmetric where the matrix is symmetric, so that it can be a precision however ill-conditioned."""
    result, is_symmetric = copy(matrices.inverse(a)), matrices.is_symmetric(a)
    return copy(computed(a.shape, lambda i, j: select(is_symmetric, 0.5 * (result[i, j] + result[j, i]), result[i, j])))


@kernel
def _broken_stick(shares: Vector) -> Vector:
    pieces, rest = zeros(len(shares) + 1), 1.0
    for k in range(len(shares)):
        pieces[k] = rest * shares[k]
        rest = rest * (1.0 - shares[k])
    pieces[len(shares)] = rest
    return pieces


def _stick_breaking(builder: ExpressionBuilder, shares: Expr) -> Expr:
    vector = as_block(builder, shares, 1, "the argument of stick_breaking")
    return builder.array_call(_STICK, [vector], (vector.shape[0] + 1,))


def _bessel_k(builder: ExpressionBuilder, x: Expr, order: Expr, is_scaled: Expr | None = None) -> Expr:
    return _BESSEL_K.make(builder, x, order, Const(0.0) if is_scaled is None else is_scaled)


_VARIANCE = Function("var", vectors.variance)
_STICK = Function("stick_breaking", _broken_stick)
_INVERSE = of_square(Function("inverse", _inverse), 2)
_BESSEL_K = each(Function("besselK", lambda x, order, is_scaled: special.bessel_k(order, x) * exp(is_scaled * x)), 3)
_SAME = {
    "&": "&&", "|": "||", "expit": "ilogit", "iprobit": "phi", "lgamma": "loggam", "lfactorial": "logfact",
    "pow_int": "pow",
}  # fmt: skip

R_FUNCTIONS = {
    **{name: BUILTINS[other] for name, other in _SAME.items()},
    "%%": _stepping("%%", lambda a, b: a - b * floor(a / b), 2),
    "%/%": _stepping("%/%", lambda a, b: floor(a / b), 2),
    "floor": each(functions.FLOOR),
    "ceiling": _stepping("ceiling", intrinsics.ceil),
    "cube": each(Function("cube", lambda x: x * x * x)),
    "log1p": each(Function("log1p", intrinsics.log1p, may_be_infinite=True)),
    "gamma": each(Function("gamma", special.gamma_function, may_be_infinite=True)),
    "factorial": each(Function("factorial", lambda x: special.gamma_function(x + 1.0), may_be_infinite=True)),
    "besselK": Builtin(_bessel_k, [2, 3]),
    "pmax": each(Function("max", intrinsics.maximum), 2),
    "pmin": each(Function("min", intrinsics.minimum), 2),
    "var": Builtin(lambda builder, x: builder.call(_VARIANCE, builder.as_vector(x)), [1]),
    "any": Builtin(lambda builder, x: _applied(">", builder, _counted(builder, x, "!="), Const(0.0)), [1]),
    "all": Builtin(lambda builder, x: _applied("==", builder, _counted(builder, x, "=="), Const(0.0)), [1]),
    "asRow": _with_shape(is_row=True),
    "asCol": _with_shape(is_row=False),
    "diag": Builtin(_diagonal, [1]),
    "chol": of_square(Function("chol", lambda a: matrices.cholesky(a).T), 2),
    "det": of_square(Function("det", matrices.determinant), 0),
    "solve": Builtin(_solver("solve", matrices.solve), [1, 2]),
    "forwardsolve": Builtin(_solver("forwardsolve", matrices.solve_lower), [2]),
    "backsolve": Builtin(_solver("backsolve", matrices.solve_upper), [2]),
    "stick_breaking": Builtin(_stick_breaking, [1]),
}

# What NIMBLE means by names that the other dialects have too.
AS_IN_NIMBLE = {
    "equals": BUILTINS["=="],
    "round": _stepping("round", lambda x: select(apply("lt", x, 0.0), -floor(0.5 - x), floor(x + 0.5))),
    "inverse": _INVERSE,
    "logdet": of_square(Function("logdet", matrices.log_abs_determinant), 0),
}
