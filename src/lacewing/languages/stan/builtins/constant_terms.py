"""The terms that Stan Math leaves out of an unnormalised density, as of Stan 2.39.

A term is listed under the positions of the arguments that must all be fixed for it to go, from 0 for the outcome. It is
a function of one observation's arguments, as `Family.prepare` leaves them. Which terms go is not a matter of algebra:
`lognormal` keeps its 2π, for one. Where every argument is fixed, the whole density goes.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from lacewing.compiler.algebra import apply
from lacewing.compiler.arrays import View
from lacewing.compiler.intrinsics import equal, log, select
from lacewing.compiler.ir import Node, Scalar, is_op
from lacewing.languages.stan.builtins.scalar import log_multigamma
from lacewing.languages.stan.runtime.context import Site
from lacewing.languages.stan.runtime.values import Value, total
from lacewing.library import matrices, multivariate
from lacewing.library.matrices import log_diagonal_sum
from lacewing.library.special import log1m, log_beta, log_choose, log_factorial, log_gamma, log_scaled_bessel_i0, xlogy

Terms = dict[str, Any]

LOG_2, LOG_PI, LOG_ROOT_TAU = math.log(2), math.log(math.pi), 0.5 * math.log(math.tau)
NEVER_DROPPED = ("ordered_probit",)


def _sum(x: View, term: Callable[[Scalar], Scalar] = lambda element: element) -> Scalar:
    return total(x.shape, lambda *index: term(x.element(index)))


def _scaled(constant: float, position: int = 2, more: Terms | None = None) -> Terms:
    return {"": lambda *_: constant, str(position): lambda *values: -log(values[position]), **(more or {})}


def _student(nu: Scalar, size: Scalar) -> Scalar:
    return log_gamma(0.5 * (nu + size)) - log_gamma(0.5 * nu) - 0.5 * size * log(nu)


def _chi_square(y: Scalar, nu: Scalar) -> Scalar:
    return -0.5 * nu * LOG_2 - log_gamma(0.5 * nu)


def _orderings(n: Scalar, size: Scalar) -> Scalar:
    return log_choose(n + size - 1.0, n)


def _squared_ratio(numerator: View, denominator: View) -> Scalar:
    """tr(B⁻¹ A), from the Cholesky factors of A and B."""
    return _sum(matrices.solve_lower(denominator, numerator), lambda x: x * x)


def _wishart_norm(y: View, nu: Scalar, factor: View) -> Scalar:
    return -0.5 * nu * y.shape[0] * LOG_2 - log_multigamma(y.shape[0], 0.5 * nu)


def _lkj_norm(size: Scalar, shape: Scalar) -> Scalar:
    return multivariate.lkj.log_density(matrices.identity(size), shape)


def _lognormal_sds(covariance: View, mu: View, sigma: View, shape: Scalar) -> Scalar:
    def term(k: Scalar) -> Scalar:
        return (
            -LOG_ROOT_TAU - 0.5 * ((0.5 * log(covariance.element([k, k])) - mu.element([k])) / sigma.element([k])) ** 2
        )

    return total(mu.shape, term)


_TRIALS: Terms = {"01": lambda n, trials, *_: log_choose(trials, n)}
_COUNT: Terms = {"0": lambda n, *_: -log_factorial(n)}
_MULTINOMIAL: Terms = {"0": lambda n, p, trials: log_factorial(trials) - _sum(n, log_factorial)}
_LKJ: Terms = {"1": lambda y, shape: _lkj_norm(y.shape[0], shape)}
_FACTOR_OF_WISHART: Terms = {"1": lambda y, nu, factor: y.shape[0] * LOG_2 + _wishart_norm(y, nu, factor)}
_MULTI_NORMAL: Terms = {
    "": lambda y, *_: -y.shape[0] * LOG_ROOT_TAU,
    "2": lambda y, mu, factor: -log_diagonal_sum(factor),
}
_MULTI_STUDENT: Terms = {
    "": lambda y, *_: -0.5 * y.shape[0] * LOG_PI,
    "1": lambda y, nu, *_: _student(nu, y.shape[0]),
    "3": lambda y, nu, mu, factor: -log_diagonal_sum(factor),
}

TERMS: dict[str, Terms] = {
    "std_normal": {"": lambda y: -LOG_ROOT_TAU},
    "normal": _scaled(-LOG_ROOT_TAU),
    "normal_id_glm": {"": lambda *_: -LOG_ROOT_TAU, "4": lambda y, mu, sigma: -log(sigma)},
    "skew_normal": _scaled(-LOG_ROOT_TAU, more={"012": lambda y, mu, sigma, _: -0.5 * ((y - mu) / sigma) ** 2}),
    "exp_mod_normal": {"": lambda *_: -LOG_2, "3": lambda y, mu, sigma, rate: log(rate)},
    "student_t": _scaled(-0.5 * LOG_PI, 3, more={"1": lambda y, nu, *_: _student(nu, 1)}),
    "cauchy": _scaled(-LOG_PI),
    "double_exponential": _scaled(-LOG_2),
    "skew_double_exponential": _scaled(LOG_2, more={"3": lambda y, mu, sigma, tau: log(tau) + log1m(tau)}),
    "logistic": _scaled(0.0),
    "gumbel": _scaled(0.0),
    "lognormal": _scaled(0.0, more={"0": lambda y, *_: -log(y)}),
    "chi_square": {"1": _chi_square, "0": lambda y, nu: -0.5 * y},
    "inv_chi_square": {"1": _chi_square, "0": lambda y, nu: -0.5 / y},
    "scaled_inv_chi_square": {
        "1": lambda y, nu, s: 0.5 * nu * log(0.5 * nu) - log_gamma(0.5 * nu),
        "12": lambda y, nu, s: nu * log(s),
        "01": lambda y, nu, s: -(0.5 * nu + 1.0) * log(y),
    },
    "exponential": {"1": lambda y, rate: log(rate)},
    "gamma": {
        "1": lambda y, a, b: -log_gamma(a),
        "12": lambda y, a, b: a * log(b),
        "01": lambda y, a, b: xlogy(a - 1.0, y),
        "02": lambda y, a, b: -b * y,
    },
    "inv_gamma": {
        "1": lambda y, a, b: -log_gamma(a),
        "12": lambda y, a, b: a * log(b),
        "01": lambda y, a, b: -(a + 1.0) * log(y),
        "02": lambda y, a, b: -b / y,
    },
    "weibull": {
        "1": lambda y, a, s: log(a),
        "01": lambda y, a, s: xlogy(a - 1.0, y),
        "12": lambda y, a, s: -a * log(s),
    },
    "frechet": {
        "1": lambda y, a, s: log(a),
        "01": lambda y, a, s: -(a + 1.0) * log(y),
        "12": lambda y, a, s: a * log(s),
    },
    "rayleigh": {"1": lambda y, sigma: -2.0 * log(sigma), "0": lambda y, sigma: log(y)},
    "loglogistic": {"12": lambda y, scale, shape: log(shape) - shape * log(scale)},
    "pareto": {
        "2": lambda y, least, a: log(a),
        "02": lambda y, least, a: -(a + 1.0) * log(y),
        "12": lambda y, least, a: a * log(least),
    },
    "pareto_type_2": _scaled(0.0, more={"3": lambda y, mu, scale, shape: log(shape)}),
    "beta": {
        "1": lambda y, a, b: -log_gamma(a),
        "2": lambda y, a, b: -log_gamma(b),
        "12": lambda y, a, b: log_gamma(a + b),
        "01": lambda y, a, b: xlogy(a - 1.0, y),
        "02": lambda y, a, b: xlogy(b - 1.0, 1.0 - y),
    },
    "beta_proportion": {
        "2": lambda y, mu, size: log_gamma(size),
        "12": lambda y, mu, size: -log_beta(mu * size, (1.0 - mu) * size) - log_gamma(size),
    },
    "von_mises": {"": lambda *_: -2.0 * LOG_ROOT_TAU, "2": lambda y, mu, kappa: -log_scaled_bessel_i0(kappa) - kappa},
    "uniform": {"12": lambda y, lower, upper: -log(upper - lower)},
    **dict.fromkeys(("binomial", "binomial_logit", "binomial_logit_glm", "beta_binomial"), _TRIALS),
    **dict.fromkeys(("poisson", "poisson_log", "poisson_log_glm", "beta_neg_binomial"), _COUNT),
    "yule_simon": {"0": lambda n, shape: log_factorial(n - 1)},
    "neg_binomial": {"01": lambda n, shape, rate: _orderings(n, shape)},
    "neg_binomial_2": {"02": lambda n, mu, size: _orderings(n, size), "01": lambda n, mu, size: xlogy(n, mu)},
    "neg_binomial_2_log": {"02": lambda n, eta, size: _orderings(n, size), "01": lambda n, eta, size: n * eta},
    "neg_binomial_2_log_glm": {
        **_COUNT,
        "04": lambda n, eta, size: size * log(size) - log_gamma(size) + log_gamma(n + size),
        "0123": lambda n, eta, size: n * eta,
    },
    **dict.fromkeys(("multinomial", "multinomial_logit"), _MULTINOMIAL),
    "dirichlet_multinomial": {
        "0": lambda n, a, trials: _log_unless_zero(trials) - _sum(n, _log_unless_zero),
    },
    "dirichlet": {"1": lambda p, a: log_gamma(_sum(a)) - _sum(a, log_gamma)},
    "multi_normal": _MULTI_NORMAL,
    "multi_normal_cholesky": _MULTI_NORMAL,
    "multi_normal_prec": {**_MULTI_NORMAL, "2": lambda y, mu, factor: log_diagonal_sum(factor)},
    "multi_student_t": _MULTI_STUDENT,
    "multi_student_t_cholesky": _MULTI_STUDENT,
    "lkj_corr": _LKJ,
    "lkj_corr_cholesky": _LKJ,
    "wishart": {
        "1": _wishart_norm,
        "12": lambda y, nu, factor: -nu * log_diagonal_sum(factor),
        "02": lambda y, nu, factor: -0.5 * _squared_ratio(matrices.cholesky(y), factor),
        "01": lambda y, nu, factor: 0.5 * (nu - y.shape[0] - 1.0) * matrices.log_determinant_spd(y),
    },
    "inv_wishart": {
        "1": lambda y, nu, factor: -log_multigamma(y.shape[0], 0.5 * nu),
        "12": lambda y, nu, factor: nu * (log_diagonal_sum(factor) - 0.5 * y.shape[0] * LOG_2),
        "02": lambda y, nu, factor: -0.5 * _squared_ratio(factor, matrices.cholesky(y)),
    },
    "wishart_cholesky": _FACTOR_OF_WISHART,
    "inv_wishart_cholesky": _FACTOR_OF_WISHART,
    "multi_gp": {
        "": lambda y, *_: -y.size * LOG_ROOT_TAU,
        "1": lambda y, kernel, w: -0.5 * y.shape[0] * matrices.log_determinant_spd(kernel),
        "2": lambda y, kernel, w: 0.5 * y.shape[1] * _sum(w, log),
    },
    "gaussian_dlm_obs": {"": lambda y, *_: -y.size * LOG_ROOT_TAU},
    "lkj_cov": {
        "0": lambda y, *_: -0.5 * log_diagonal_sum(y),
        "2": lambda y, mu, sigma, shape: -_sum(sigma, log),
        "012": _lognormal_sds,
        "3": lambda y, mu, sigma, shape: _lkj_norm(y.shape[0], shape),
        "03": lambda y, mu, sigma, shape: (shape - 1.0) * (matrices.log_determinant_spd(y) - log_diagonal_sum(y)),
    },
}
TERMS["multi_gp_cholesky"] = {**TERMS["multi_gp"], "1": lambda y, factor, w: -y.shape[0] * log_diagonal_sum(factor)}


def _log_unless_zero(n: Scalar) -> Scalar:
    return select(equal(n, 0), 0.0, log(n))


def without_constants(site: Site, log_density: Scalar, values: Sequence[Value]) -> Scalar:
    """As the roles of the call's arguments have it. A missing outcome keeps its whole density."""
    family, is_fixed = site.name.rpartition("_")[0], [role != "varying" for role in site.roles]
    if not site.roles or family in NEVER_DROPPED:
        return log_density
    if all(is_fixed):
        kept: Scalar = 0.0
    else:
        terms = (term for positions, term in TERMS.get(family, {}).items() if all(is_fixed[int(k)] for k in positions))
        dropped = sum((term(*values) for term in terms), start=0.0)
        cause = (
            f"The terms that Stan leaves out of {family} here are infinite, since a value is at the edge of its range."
        )
        site.require(apply("not", equal(dropped, -math.inf)) if site.roles[0] == "fixed" else True, lambda: cause)
        kept = select(log_density > -math.inf, log_density - dropped, log_density)
    return select(_count_missing(site, values[0]) > 0, log_density, kept) if site.roles[0] == "incomplete" else kept


def _count_missing(site: Site, outcome: Value) -> Scalar:
    if isinstance(outcome, View):
        return total(outcome.shape, lambda *index: _count_missing(site, outcome.element(index)), "int")
    missing = site.context.missing
    while outcome not in missing and is_op(outcome, "int_to_float", "neg"):
        outcome = outcome.args[0]
    if outcome not in missing and is_op(outcome, "load") and outcome.args[0].memory in missing:
        return missing[outcome.args[0].memory].element([outcome.args[1]])
    return missing.get(outcome, int(isinstance(outcome, Node) and outcome.static is None))
