"""BUGS's operators and functions."""

import functools
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lacewing.common.errors import LacewingError
from lacewing.compiler import intrinsics
from lacewing.compiler.algebra import apply
from lacewing.compiler.intrinsics import computed, equal, exp, floor, negation, power
from lacewing.graph import functions
from lacewing.graph.expression_builder import ExpressionBuilder, check_size
from lacewing.graph.expressions import Block, Column, Const, Expr, Function, is_constant, spread, take
from lacewing.graph.folding import constant_values
from lacewing.languages.bugs.dialects import JAGS, OPENBUGS, Reading
from lacewing.languages.bugs.distributions import Law
from lacewing.languages.bugs.rounding import ROUND_TO_DIGITS
from lacewing.languages.bugs.shapes import as_block, conform, elementwise, require_same, shape_of, squeezed
from lacewing.library import links, matrices, special, truncation, vectors
from lacewing.library.distribution import Distribution

EVERY = slice(None)


@dataclass(frozen=True)
class Builtin:
    make: Callable[..., Expr]  # of a builder and the arguments
    counts: Sequence[int]  # of arguments that it takes


ANY_COUNT = range(1, 2**31)


def each(function: Function, count: int = 1) -> Builtin:
    def make(builder: ExpressionBuilder, *args: Expr) -> Expr:
        return elementwise(builder, function.name, args, lambda inner, *scalars: inner.call(function, *scalars))

    return Builtin(make, [count])


def _test(name: str, kernel: Callable[..., Any], count: int = 2) -> Builtin:
    return each(Function(name, kernel, steps_in=EVERY, is_test=True), count)


def _rounding(name: str, kernel: Callable[..., Any]) -> Builtin:
    return each(Function(name, kernel, steps_in=EVERY))


def whole_numbers(builder: ExpressionBuilder, value: Expr, role: str) -> np.ndarray:
    if not is_constant(value):
        mend = "To choose elements by an unknown, multiply them by step() or ifelse()."
        raise LacewingError(f"{role} must follow from the data alone, with no missing value", builder.location, mend)
    numbers = constant_values(value, builder.count)
    rounded = np.rint(numbers)
    with np.errstate(invalid="ignore"):
        is_bad = ~(np.abs(numbers - rounded) < functions.INDEX_TOLERANCE) | (np.abs(numbers) > 2**62)
    if is_bad.any():
        raise LacewingError(f"{role} must be a whole number, not {numbers[np.argmax(is_bad)]:g}", builder.location)
    return rounded.astype(np.int64)


def _range(builder: ExpressionBuilder, *ends: Expr) -> Expr:
    role = "the end of a range"
    first, last = (whole_numbers(builder, conform(builder, end, 0, role), role) for end in ends)
    sizes = np.maximum(last - first + 1, 0)
    check_size(sizes.sum(dtype=float), builder.location)
    owners, offsets = spread(sizes)
    return Block.packed(Column((first[owners] + offsets).astype(float)), builder.count, (sizes,))


def _minus(builder: ExpressionBuilder, *args: Expr) -> Expr:
    return each(functions.SUBTRACT if len(args) == 2 else functions.NEGATE).make(builder, *args)


def _reduction(over: Function, pair: Function | None = None) -> Builtin:
    def make(builder: ExpressionBuilder, *args: Expr) -> Expr:
        parts = [builder.call(over, builder.as_vector(a)) if isinstance(a, Block) or not pair else a for a in args]
        return functools.reduce(lambda a, b: builder.call(pair or over, a, b), parts)

    return Builtin(make, ANY_COUNT if pair else [1])


def _mean(builder: ExpressionBuilder, values: Expr) -> Expr:
    vector = builder.as_vector(values)
    return builder.call(functions.DIVIDE, builder.call(functions.SUM, vector), Column(vector.sizes.astype(float)))


def _inner_product(builder: ExpressionBuilder, first: Expr, second: Expr) -> Expr:
    require_same(builder, shape_of(first), shape_of(second), "the arguments of inprod")
    return builder.call(functions.DOT, builder.as_vector(first), builder.as_vector(second))


def _matrix_product(builder: ExpressionBuilder, left: Expr, right: Expr) -> Expr:
    """A vector is a row on the left and a column on the right."""
    a, b = (as_block(builder, x, 2 if len(shape_of(x)) >= 2 else 1, "an argument of %*%") for x in (left, right))
    if len(a.shape) == 1 and len(b.shape) == 2 and np.all(b.shape[0] == 1) and np.any(a.shape[0] != 1):
        a = Block(a.body, a.count, a.starts, (a.shape[0], 1))
    require_same(builder, a.shape[-1:], b.shape[:1], "the inner sizes of %*%")
    shape = (*a.shape[:-1], *b.shape[1:])
    if not squeezed(shape):
        return builder.call(functions.DOT, builder.as_vector(a), builder.as_vector(b))
    function = {(2, 2): _PRODUCT, (2, 1): _TIMES_VECTOR, (1, 2): _VECTOR_TIMES}[len(a.shape), len(b.shape)]
    return builder.array_call(function, [a, b], shape)


_PRODUCT = Function("%*%", matrices.multiply)
_TIMES_VECTOR = Function("%*%", matrices.multiply_vector)
_VECTOR_TIMES = Function("%*%", lambda vector, matrix: matrices.multiply_vector(matrix.T, vector))


def _transpose(builder: ExpressionBuilder, value: Expr) -> Expr:
    if len(shape_of(value)) < 2:
        vector = builder.as_vector(value)
        return Block(vector.body, vector.count, vector.starts, (1, vector.shape[0]))
    return builder.transposed(as_block(builder, value, 2, "the argument of t"))


def square(builder: ExpressionBuilder, value: Expr, name: str) -> Block:
    matrix = as_block(builder, value, 2, f"the argument of {name}")
    require_same(builder, matrix.shape[:1], matrix.shape[1:], f"the rows and columns of the argument of {name}")
    return matrix


def of_square(function: Function, gives: int) -> Builtin:
    def make(builder: ExpressionBuilder, value: Expr) -> Expr:
        matrix = square(builder, value, function.name)
        return builder.array_call(function, [matrix], matrix.shape[:gives]) if gives else builder.call(function, matrix)

    return Builtin(make, [1])


def _of_vector(function: Function) -> Builtin:
    def make(builder: ExpressionBuilder, value: Expr) -> Expr:
        vector = as_block(builder, value, 1, f"the argument of {function.name}")
        return builder.array_call(function, [vector], vector.shape)

    return Builtin(make, [1])


_SORT = _of_vector(Function("sort", vectors.sort))
_RANK = _of_vector(Function("rank", lambda x: vectors.order(vectors.order(x)), steps_in=EVERY))
_COUNT_UP_TO = Function(
    "rank", lambda x, limit: vectors.total(computed(x.shape, lambda k: x[k] <= limit)), steps_in=EVERY
)
_INTERVAL = Function("dinterval", vectors.interval_of, steps_in=EVERY)
# A table can wiggle, and gradients would then keep to one dip of it.
_INTERPOLATE = Function("interp.lin", vectors.interpolate, steps_in=slice(0, 1))


def _element(builder: ExpressionBuilder, vector: Expr, position: Expr) -> Expr:
    return builder.call(functions.CHOOSE, vector, conform(builder, position, 0, "the position"))


def _rank(builder: ExpressionBuilder, values: Expr, position: Expr | None = None) -> Expr:
    """With a position it is OpenBUGS's: how many elements are no greater than that one."""
    if position is None:
        return _RANK.make(builder, values)
    vector = as_block(builder, values, 1, "the first argument of rank")
    return builder.call(_COUNT_UP_TO, vector, _element(builder, vector, position))


def _interpolate(builder: ExpressionBuilder, x: Expr, *points: Expr) -> Expr:
    xs, ys = (as_block(builder, vector, 1, "the points of interp.lin") for vector in points)
    require_same(builder, xs.shape, ys.shape, "the points of interp.lin")
    if is_constant(xs):
        numbers, is_start = constant_values(xs.body, xs.count), np.isin(np.arange(1, xs.count), xs.starts)
        for k in np.flatnonzero((np.diff(numbers) < 0) & ~is_start)[:1]:
            cause = f"the points of interp.lin must increase, but {numbers[k + 1]:g} follows {numbers[k]:g}"
            raise LacewingError(cause, builder.location, "Sort the table by its first vector.")
    return builder.call(_INTERPOLATE, conform(builder, x, 0, "the first argument of interp.lin"), xs, ys)


def _interval_number(builder: ExpressionBuilder, x: Expr, cuts: Expr) -> Expr:
    x, cuts = conform(builder, x, 0, "the first argument of dinterval"), conform(builder, cuts, 1, "the cut points")
    return builder.call(_INTERVAL, x, cuts)


def _in_column_order(builder: ExpressionBuilder, value: Expr) -> Expr:
    return builder.transposed(value) if isinstance(value, Block) and len(value.shape) > 1 else value


def _repeat(builder: ExpressionBuilder, values: Expr, times: Expr) -> Expr:
    """One count repeats the whole vector, as in R. A vector of counts repeats each element."""
    vector = builder.as_vector(_in_column_order(builder, values)).unshared()
    by_element = bool(squeezed(shape_of(times)))
    if by_element:
        require_same(builder, vector.shape, shape_of(times), "the arguments of rep")
    given = builder.as_vector(times).unshared()
    counts = whole_numbers(builder.with_rows(given.count), given.body, "the count of rep")
    if (counts < 0).any():
        raise LacewingError("the count of rep cannot be negative", builder.location)
    weights = counts if by_element else np.repeat(counts, vector.sizes)
    sizes = np.bincount(spread(vector.sizes)[0], weights, builder.count)
    check_size(sizes.sum(), builder.location)
    owners, offsets = spread(sizes.astype(int))
    rows = spread(counts)[0] if by_element else vector.starts[owners] + offsets % vector.sizes[owners]
    return Block.packed(take(vector.body, rows), builder.count, (sizes.astype(int),))


def _dimensions(builder: ExpressionBuilder, value: Expr) -> Expr:
    lengths = [np.broadcast_to(n, builder.count) for n in shape_of(value) or (1,)]
    return Block.packed(Column(np.column_stack(lengths).ravel().astype(float)), builder.count, (len(lengths),))


def _length(builder: ExpressionBuilder, value: Expr) -> Expr:
    return Column(value.sizes.astype(float)) if isinstance(value, Block) else Const(1.0)


def _add_all(builder: ExpressionBuilder, *args: Expr) -> Expr:
    return elementwise(
        builder,
        "dsum",
        args,
        lambda inner, *terms: functools.reduce(functools.partial(inner.call, functions.ADD), terms),
    )


def _cut(builder: ExpressionBuilder, value: Expr) -> Expr:
    """It gets slots of its own, so that the graph can be parted there."""
    return elementwise(builder, "cut", [value], lambda inner, x: inner.stored(inner.call(functions.CUT, x)))


def _equal_within(tolerance: float) -> Builtin:
    return _test("equals", lambda a, b: apply("lt", abs(a - b), tolerance))


_EQUALS = {JAGS: _equal_within(16 * sys.float_info.epsilon), OPENBUGS: _equal_within(1e-6)}


def equals_in(reading: Reading) -> Builtin:
    """Each dialect allows for rounding, by its own margin. Only of data can it be seen whether that matters."""

    def make(builder: ExpressionBuilder, *args: Expr) -> Expr:
        if reading.is_named:
            return _EQUALS[reading.dialect].make(builder, *args)
        values = {dialect: builtin.make(builder, *args) for dialect, builtin in _EQUALS.items()}
        if is_constant(values[JAGS]):
            vectors = [builder.as_vector(value) for value in values.values()]
            strict, lax = (constant_values(vector.body, vector.count) for vector in vectors)
            if (strict != lax).any():
                cause = "these values differ by less than 1e-6, so they are equal in OpenBUGS, but not in JAGS"
                reading.doubt(cause, builder.location)
                return values[reading.dialect]
        return values[JAGS]

    return Builtin(make, [2])


_SMOOTH: dict[str, Callable[..., Any]] = {
    "arccos": special.acos, "arccosh": special.acosh, "arcsin": special.asin, "arcsinh": special.asinh,
    "arctan": special.atan, "cos": special.cos, "cosh": special.cosh, "sin": special.sin, "sinh": special.sinh,
    "tan": special.tan, "tanh": special.tanh, "sqrt": intrinsics.sqrt, "abs": abs,
}  # fmt: skip
_UNBOUNDED = {
    "arctanh": special.atanh, "cloglog": links.cloglog, "logit": links.logit, "probit": links.probit,
    "logfact": special.log_factorial, "loggam": special.log_gamma,
}  # fmt: skip
_INVERSE_LINKS = {"ilogit": links.logistic, "phi": links.normal_cdf, "icloglog": links.inverse_cloglog}

BUILTINS: dict[str, Builtin] = {
    "+": each(functions.ADD, 2),
    "-": Builtin(_minus, [1, 2]),
    "*": each(functions.MULTIPLY_INFINITE, 2),
    "/": each(functions.DIVIDE, 2),
    "^": each(Function("pow", power), 2),
    ":": Builtin(_range, [2]),
    "%*%": Builtin(_matrix_product, [2]),
    "<": _test("<", lambda a, b: apply("lt", a, b)),
    "<=": _test("<=", lambda a, b: apply("le", a, b)),
    ">": _test(">", lambda a, b: apply("lt", b, a)),
    ">=": _test(">=", lambda a, b: apply("le", b, a)),
    "==": _test("==", equal),
    "!=": _test("!=", lambda a, b: negation(equal(a, b))),
    "&&": _test("&&", lambda a, b: apply("and", a, b)),
    "||": _test("||", lambda a, b: apply("or", a, b)),
    "!": _test("!", negation, 1),
    "step": each(functions.STEP),
    "round": _rounding("round", lambda x: floor(x + 0.5)),
    "trunc": _rounding("trunc", intrinsics.trunc),
    "dround": each(ROUND_TO_DIGITS, 2),
    "dconstraint": _test("dconstraint", lambda x: negation(equal(x, 0)), 1),
    "cut": Builtin(_cut, [1]),
    "dsum": Builtin(_add_all, ANY_COUNT),
    "ifelse": each(functions.IF_ELSE, 3),
    "exp": each(functions.EXP),
    "log": each(functions.LOG),
    "gammap": each(Function("gammap", special.gamma_p), 2),
    **{name: each(Function(name, kernel)) for name, kernel in _SMOOTH.items()},
    **{name: each(Function(name, kernel, may_be_infinite=True)) for name, kernel in _UNBOUNDED.items()},
    **{name: each(Function(name, kernel, is_link=True)) for name, kernel in _INVERSE_LINKS.items()},
    "sum": _reduction(functions.SUM, functions.ADD),
    "prod": _reduction(functions.PRODUCT, functions.MULTIPLY),
    "max": _reduction(Function("max", vectors.largest, reduces_by=np.maximum), Function("max", intrinsics.maximum)),
    "min": _reduction(Function("min", vectors.smallest, reduces_by=np.minimum), Function("min", intrinsics.minimum)),
    "sd": _reduction(Function("sd", vectors.sd)),
    "mean": Builtin(_mean, [1]),
    "inprod": Builtin(_inner_product, [2]),
    "interp.lin": Builtin(_interpolate, [3]),
    "dinterval": Builtin(_interval_number, [2]),
    "logdet": of_square(Function("logdet", matrices.log_determinant_spd), 0),
    "eigen.vals": of_square(Function("eigen.vals", matrices.symmetric_eigenvalues), 1),
    "inverse": of_square(Function("inverse", matrices.inverse_spd), 2),
    "inverse.lu": of_square(Function("inverse.lu", matrices.inverse), 2),
    "mexp": of_square(Function("mexp", matrices.matrix_exponential), 2),
    "t": Builtin(_transpose, [1]),
    "sort": _SORT,
    "order": _of_vector(Function("order", vectors.order, steps_in=EVERY)),
    "rank": Builtin(_rank, [1, 2]),
    "ranked": Builtin(lambda builder, values, position: _element(builder, _SORT.make(builder, values), position), [2]),
    "c": Builtin(
        lambda builder, *args: builder.concatenated([_in_column_order(builder, arg) for arg in args]), ANY_COUNT
    ),
    "rep": Builtin(_repeat, [2]),
    "length": Builtin(_length, [1]),
    "dim": Builtin(_dimensions, [1]),
}
_ALIASES = {"pow": "^", "inprod2": "inprod", "inverse.chol": "inverse"}
_ALIASES |= {f"a{name}": f"arc{name}" for name in ("cos", "cosh", "sin", "sinh", "tan", "tanh")}
BUILTINS |= {alias: BUILTINS[name] for alias, name in _ALIASES.items()}

# Known from the dialects and their add-ons.
LEFT_OUT = (
    "prior.p.value", "p.valueM", "replicate.prior", "replicate.postM", "eigen", "svd", "nimEigen", "nimSvd",
    "matrix", "array", "nimMatrix", "nimArray", "numeric", "nimNumeric", "seq", "nimSeq", "which", "LINPRED",
)  # fmt: skip
_PREFIXES = ("logdensity.", "logcdf.", "logccdf.", "d", "p", "q")


@functools.cache
def function_of(distribution: Distribution, prefix: str) -> Function:
    if prefix == "logdensity.":
        return functions.density_of(distribution)
    kernels: dict[str, Any] = {
        "d": lambda *args: exp(distribution.log_density(*args)),
        "p": lambda *args: exp(distribution.log_cdf(*args)),  # type: ignore[misc]
        "logcdf.": distribution.log_cdf,
        "logccdf.": distribution.log_ccdf,
        "q": lambda *args: truncation.quantile(distribution, *args),
    }
    steps_in = None if not distribution.discrete else EVERY if prefix == "q" else slice(0, 1)
    return Function(prefix + distribution.name, kernels[prefix], steps_in, may_be_infinite="." in prefix)


def function_of_law(name: str, laws: dict[str, Law]) -> Builtin | None:
    """A density, CDF or quantile, as in dnorm(x, ...), logdensity.norm, pnorm and qnorm."""
    name = "logdensity.wiener" if name == "dlogwiener" else name
    prefix = next((prefix for prefix in _PREFIXES if name.startswith(prefix)), "")
    law = laws.get("d" + name.removeprefix(prefix))
    if law is None or not prefix or (prefix not in ("logdensity.", "d") and not law.distribution.log_cdf):
        return None

    def at(builder: ExpressionBuilder, x: Expr, *args: Expr) -> Expr:
        parameters, shape = law.arguments(builder, name, args)
        x = conform(builder, x, len(shape), f"the first argument of {name}")
        require_same(builder, shape_of(x), shape, f"the arguments of {name}")
        return builder.call(function_of(law.distribution, prefix), x, *parameters)

    make = at if any(law.ranks) else lambda builder, *args: elementwise(builder, name, args, at)
    return Builtin(make, [len(law.parameters) + 1])
