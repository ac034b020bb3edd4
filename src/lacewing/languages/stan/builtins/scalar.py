"""Functions of scalars, most of which apply to each element of a container."""

import math
import sys
from collections.abc import Callable

import numpy as np

from lacewing.compiler import intrinsics
from lacewing.compiler.algebra import apply, convert
from lacewing.compiler.intrinsics import equal, exp, external, is_nan, log, select, sqrt, trunc, with_partials
from lacewing.compiler.ir import Scalar
from lacewing.compiler.kernels import kernel
from lacewing.languages.stan.builtins.operators import elementwise
from lacewing.languages.stan.runtime.context import Site
from lacewing.languages.stan.runtime.values import Value, may_vary, total
from lacewing.library import links, special

LARGEST_INT = 2**31 - 1


def _reciprocal(x: Scalar) -> Scalar:
    return apply("div", 1.0, x)


def _cbrt(x: Scalar) -> Scalar:
    root = external("special", "cbrt")(x)
    return with_partials(root, (x, _reciprocal(3.0 * root * root)))


def _normal_log_quantile(log_p: Scalar) -> Scalar:
    x = external("special", "ndtri_exp")(log_p)
    return with_partials(x, (log_p, math.sqrt(2 * math.pi) * exp(log_p + 0.5 * x * x)))


@kernel
def _rising_factorial(x: float, n: int) -> float:
    result = 1.0 if n >= 0 else math.nan
    for k in range(n):
        result *= x + k
    return result


def _falling_factorial(x: Scalar, n: Scalar) -> Scalar:
    return _rising_factorial(x - n + 1.0, n)


def log_multigamma(n: Scalar, x: Scalar) -> Scalar:
    return 0.25 * n * (n - 1) * math.log(math.pi) + total((n,), lambda k: special.log_gamma(x - 0.5 * k))


def _choose(n: Scalar, k: Scalar) -> Scalar:
    logarithm = special.log_choose(convert(n, "float"), convert(k, "float"))
    return convert(select(k > n, 0.0, intrinsics.round_half_away(exp(logarithm))), "int")


def _only_where(function: Callable[..., Scalar], holds: Callable[..., Scalar]) -> Callable[..., Scalar]:
    """Stan rejects parameters elsewhere, though the function has a value."""
    return lambda *x: function(*x) + (select(holds(*x), 0.0, math.nan) if any(map(may_vary, x)) else 0.0)


def log_mix(weight: Scalar, first: Scalar, second: Scalar) -> Scalar:
    return special.log_add_exp(log(weight) + first, special.log1m(weight) + second)


_CONSTANTS = {
    "pi": math.pi,
    "e": math.e,
    "sqrt2": math.sqrt(2),
    "log2": math.log(2),
    "log10": math.log(10),
    "not_a_number": math.nan,
    "positive_infinity": math.inf,
    "negative_infinity": -math.inf,
    "machine_precision": sys.float_info.epsilon,
}

_SAME_IN_LIBRARY = """acos acosh asin asinh atan atan2 atanh cos cosh sin sinh tan tanh expm1 log1m log1m_exp
    log_diff_exp erf erfc digamma trigamma lambert_w0 gamma_p gamma_q owens_t"""

OF_SCALARS: dict[str, Callable[..., Scalar]] = {
    **{name: getattr(special, name) for name in _SAME_IN_LIBRARY.split()},
    **{name: getattr(intrinsics, name) for name in ("exp", "log", "log1p", "sqrt", "floor", "ceil", "trunc")},
    "round": intrinsics.round_half_away,
    "abs": abs,
    "fabs": abs,
    "pow": intrinsics.power,
    "cbrt": _cbrt,
    "square": lambda x: x * x,
    "inv": _reciprocal,
    "inv_sqrt": lambda x: _reciprocal(sqrt(x)),
    "inv_square": lambda x: _reciprocal(x * x),
    "exp2": lambda x: intrinsics.power(2.0, x),
    "log2": lambda x: log(x) / math.log(2),
    "log10": lambda x: log(x) / math.log(10),
    "ldexp": lambda x, n: x * intrinsics.power(2.0, convert(n, "float")),
    "hypot": lambda x, y: sqrt(x * x + y * y),
    "fma": lambda x, y, z: x * y + z,
    "fdim": lambda x, y: select(x <= y, 0.0, x - y),
    "fmin": lambda x, y: select(apply("or", x < y, is_nan(y)), x, y),
    "fmax": lambda x, y: select(apply("or", x > y, is_nan(y)), x, y),
    "fmod": lambda x, y: x - y * trunc(x / y),
    "step": lambda x: select(x < 0, 0.0, 1.0),
    "int_step": lambda x: convert(x > 0, "int"),
    "is_nan": lambda x: convert(is_nan(x), "int"),
    "is_inf": lambda x: convert(equal(abs(x), math.inf), "int"),
    "logit": links.logit,
    "inv_logit": links.logistic,
    "log_inv_logit": links.log_logistic,
    "log1m_inv_logit": links.log1m_logistic,
    "log1p_exp": links.softplus,
    "log_inv_logit_diff": lambda x, y: links.log_logistic(x) + links.log1m_logistic(y) + special.log1m_exp(y - x),
    "inv_cloglog": links.inverse_cloglog,
    "binary_log_loss": lambda y, p: -select(equal(y, 0), special.log1m(p), log(p)),
    "Phi": links.normal_cdf,
    "Phi_approx": lambda x: links.logistic(0.07056 * x * x * x + 1.5976 * x),
    "inv_Phi": links.probit,
    "std_normal_qf": links.probit,
    "std_normal_log_qf": _normal_log_quantile,
    "inv_erfc": lambda x: -links.probit(0.5 * x) / math.sqrt(2),
    "tgamma": special.gamma_function,
    "lgamma": special.log_gamma,
    "lmgamma": log_multigamma,
    "lbeta": special.log_beta,
    "beta": lambda a, b: exp(special.log_beta(a, b)),
    "inc_beta": special.beta_inc,
    "lchoose": _only_where(special.log_choose, lambda n, k: (n >= -1) & (k >= -1) & (k <= n + 1)),
    "choose": _choose,
    "lmultiply": special.xlogy,
    "rising_factorial": _rising_factorial,
    "falling_factorial": _falling_factorial,
    "log_rising_factorial": special.log_rising,
    "log_falling_factorial": _only_where(lambda x, n: special.log_rising(x - n + 1.0, n), lambda x, n: x > 0),
    "bessel_first_kind": special.bessel_j,
    "bessel_second_kind": special.bessel_y,
    "modified_bessel_first_kind": special.bessel_i,
    "modified_bessel_second_kind": special.bessel_k,
    "log_modified_bessel_first_kind": special.log_bessel_i,
    "hypergeometric_1F0": _only_where(lambda a, z: intrinsics.power(1.0 - z, -a), lambda a, z: abs(z) < 1),
}


def _entry(name: str) -> Callable[..., Value]:
    def call(site: Site, *values: Value) -> Value:
        return elementwise(site, OF_SCALARS[name], *values) if values else np.float64(_CONSTANTS[name])

    return call


def _to_int(site: Site, value: Value) -> Value:
    def truncated(x: Scalar) -> Scalar:
        site.require(abs(x) <= LARGEST_INT, "to_int is given {}, which no int can hold.".format, x)
        return convert(x, "int")

    return elementwise(site, truncated, value)


def _target(site: Site) -> Scalar:
    return np.float64(0.0) if site.context.running is None else site.context.running.get()


FUNCTIONS = {name: _entry(name) for name in (*_CONSTANTS, *OF_SCALARS)} | {"to_int": _to_int, "target": _target}
