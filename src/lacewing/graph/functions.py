"""The functions that rewrites need to recognise."""

import functools
import math
from typing import Any

import numpy as np

from lacewing.compiler.algebra import apply, convert
from lacewing.compiler.intrinsics import equal, is_nan, minimum, select
from lacewing.compiler.ir import Scalar
from lacewing.graph.expressions import Function
from lacewing.library import links, matrices, vectors
from lacewing.library.distribution import Distribution


def _product_with_zero(a: Scalar, b: Scalar) -> Scalar:
    """0 times infinity is 0, so that y * log(p) means what its author meant."""
    product = apply("mul", a, b)
    return select(apply("and", is_nan(product), apply("or", equal(a, 0), equal(b, 0))), 0.0, product)


def _choose(options: Any, *indices: Scalar) -> Scalar:
    """The element at indices from 1 that are known only at run time. NaN where there is none."""
    valid: Scalar = True
    positions = []
    for index, size in zip(indices, options.shape, strict=True):
        position = convert(index + 0.5, "int") - 1
        fits = apply("and", apply("and", position >= 0, position < size), abs(index - (position + 1)) < INDEX_TOLERANCE)
        valid = apply("and", valid, fits)
        positions.append(select(fits, position, 0))
    return select(valid, options.element(positions), math.nan)


INDEX_TOLERANCE = 1e-8

ADD = Function("+", lambda a, b: apply("add", a, b))
SUBTRACT = Function("-", lambda a, b: apply("sub", a, b))
MULTIPLY = Function("*", lambda a, b: apply("mul", a, b))
MULTIPLY_INFINITE = Function("*", _product_with_zero)
DIVIDE = Function("/", lambda a, b: apply("div", a, b), may_be_infinite=True)
NEGATE = Function("-", lambda a: apply("neg", a))
LOG = Function("log", lambda x: apply("log", x), may_be_infinite=True, takes_log=True)
EXP = Function("exp", lambda x: apply("exp", x), is_link=True)
INVERSE_LOGIT = Function("ilogit", links.logistic, is_link=True)
SOFTPLUS = Function("log", links.softplus)
FLOOR = Function("floor", lambda x: apply("floor", x), steps_in=slice(None))
RECIPROCAL = Function("/", lambda x: apply("div", 1.0, x), may_be_infinite=True)
STEP = Function("step", lambda x: apply("le", 0.0, x), steps_in=slice(None), is_test=True)
IF_ELSE = Function("ifelse", select, steps_in=slice(0, 1))
CHOOSE = Function("a computed index", _choose, steps_in=slice(1, None))
CUT = Function("cut", lambda x: x)  # no evidence passes back through it
SUM = Function("sum", vectors.total, reduces_by=np.add)
CAPPED_SUM = Function("sum", lambda total, term, cap: minimum(total + term, cap))
DOT = Function("inprod", vectors.dot)
CHOLESKY = Function("cholesky", matrices.cholesky)
PRODUCT = Function("prod", vectors.product, reduces_by=np.multiply)


@functools.cache
def density_of(distribution: Distribution) -> Function:
    return Function(distribution.name, distribution.log_density, may_be_infinite=True, takes_log=True)


@functools.cache
def bound_of(distribution: Distribution, side: int) -> Function:
    """The lower (0) or upper (1) end of the support, as a function of the parameters."""
    return Function("bound", lambda *args: convert(distribution.support(*args)[side], "float"), may_be_infinite=True)


@functools.cache
def validity_of(distribution: Distribution) -> Function:
    assert distribution.is_valid is not None
    return Function("validity", distribution.is_valid)
