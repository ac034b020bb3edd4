"""NIMBLE's distributions: their parameters by name, and a law for each set of names that may be given."""

from collections.abc import Callable
from typing import Any, NamedTuple

from lacewing.compiler.intrinsics import sqrt
from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import Block, Expr, Function
from lacewing.graph.functions import RECIPROCAL
from lacewing.languages.bugs.distributions import LAWS, Law, factor_of, parameters_by
from lacewing.library import continuous, matrices, multivariate
from lacewing.library.distribution import Distribution

_INVERSE = Function("inverse", matrices.inverse_spd)
ROOT_THREE = 3**0.5


class Family(NamedTuple):
    parameters: str  # in the order that those with no name take
    plain: str  # those of the law that BUGS has under this name
    others: tuple[Law, ...] = ()


def _last_inverted(builder: ExpressionBuilder, *args: Expr) -> tuple[Expr, ...]:
    return *args[:-1], builder.call(RECIPROCAL, args[-1])


def _beta_size(mean: Any, sd: Any) -> Any:
    return mean * (1.0 - mean) / (sd * sd) - 1.0


_by_variance = parameters_by(0, (sqrt, 1))


def _of_matrix(distribution: Distribution, signature: str, factor: Callable[..., Block] = factor_of) -> Law:
    """The library takes any degrees of freedom first, then any mean, and then the factor of the matrix."""
    words = signature.split()
    order = sorted(range(len(words)), key=lambda k: words[k].count("[") + words[k].count(","))

    def translate(builder: ExpressionBuilder, *args: Expr) -> tuple[Expr, ...]:
        return *(args[k] for k in order[:-1]), factor(builder, args[order[-1]])

    return Law(distribution, signature, translate)


def _from_upper(builder: ExpressionBuilder, factor: Block) -> Block:
    return builder.transposed(factor)


def _of_inverse(builder: ExpressionBuilder, matrix: Block) -> Block:
    return factor_of(builder, builder.array_call(_INVERSE, [matrix], matrix.shape))


def _of_inverse_from_upper(builder: ExpressionBuilder, factor: Block) -> Block:
    square = Function("square", lambda upper: matrices.times_transpose(matrices.lower_triangle(upper.T)))
    return _of_inverse(builder, builder.array_call(square, [factor], factor.shape))


# A `cholesky` is upper triangular. It is renamed by its flag, to that of a scale or of an inverse scale.
FAMILIES = {
    "dbern": Family("prob", "prob"),
    "dbin": Family("prob size", "prob size"),
    "dcat": Family("prob", "prob"),
    "dnegbin": Family("prob size", "prob size"),
    "dpois": Family("lambda", "lambda"),
    "dconstraint": Family("cond", "cond"),
    "dinterval": Family("t c", "t c"),
    "dchisqr": Family("df", "df"),
    "ddirch": Family("alpha", "alpha"),
    "dmulti": Family("prob size", "prob size"),
    "dlkj_corr_cholesky": Family("eta p", "eta p"),
    "dbeta": Family("shape1 shape2 mean sd", "shape1 shape2", (
        Law(continuous.beta, "mean sd", parameters_by(
            (lambda mean, sd: mean * _beta_size(mean, sd), 0, 1),
            (lambda mean, sd: (1.0 - mean) * _beta_size(mean, sd), 0, 1),
        )),
    )),
    "ddexp": Family("location rate scale var", "location rate", (
        Law(continuous.laplace, "location scale"),
        Law(continuous.laplace, "location var", parameters_by(0, (lambda var: sqrt(0.5 * var), 1))),
    )),
    "dexp": Family("rate scale", "rate", (Law(continuous.exponential, "scale", _last_inverted),)),
    "dgamma": Family("shape rate scale mean sd", "shape rate", (
        Law(continuous.gamma, "shape scale", _last_inverted),
        Law(continuous.gamma, "mean sd", parameters_by(
            (lambda mean, sd: (mean / sd) ** 2, 0, 1), (lambda mean, sd: mean / (sd * sd), 0, 1)
        )),
    )),
    "dinvgamma": Family("shape scale rate", "shape scale", (
        Law(continuous.inverse_gamma, "shape rate", _last_inverted),
    )),
    "dlnorm": Family("meanlog taulog sdlog varlog", "meanlog taulog", (
        Law(continuous.lognormal, "meanlog sdlog"),
        Law(continuous.lognormal, "meanlog varlog", _by_variance),
    )),
    "dlogis": Family("location rate scale", "location rate", (Law(continuous.logistic, "location scale"),)),
    "dnorm": Family("mean tau sd var", "mean tau", (
        Law(continuous.normal, "mean sd"),
        Law(continuous.normal, "mean var", _by_variance),
    )),
    "dt": Family("mu tau df sigma sigma2", "mu tau df", (
        Law(continuous.student_t, "mu df sigma", parameters_by(1, 0, 2)),
        Law(continuous.student_t, "mu df sigma2", parameters_by(1, 0, (sqrt, 2))),
    )),
    "dunif": Family("min max mean sd", "min max", (
        Law(continuous.uniform, "mean sd", parameters_by(
            (lambda mean, sd: mean - ROOT_THREE * sd, 0, 1), (lambda mean, sd: mean + ROOT_THREE * sd, 0, 1)
        )),
    )),
    "dweib": Family("shape lambda scale rate", "shape lambda", (
        Law(continuous.weibull, "shape scale"),
        Law(continuous.weibull, "shape rate", _last_inverted),
    )),
    "dmnorm": Family("mean prec cov cholesky prec_param", "mean prec", (
        _of_matrix(multivariate.multi_normal, "mean[] cov[,]"),
        _of_matrix(multivariate.multi_normal, "mean[] scale_cholesky[,]", _from_upper),
        _of_matrix(multivariate.multi_normal_precision, "mean[] inverse_cholesky[,]", _from_upper),
    )),
    "dmvt": Family("mu prec df scale cholesky prec_param", "mu prec df", (
        _of_matrix(multivariate.multi_student_t, "mu[] df scale[,]"),
        _of_matrix(multivariate.multi_student_t, "mu[] df scale_cholesky[,]", _from_upper),
        _of_matrix(multivariate.multi_student_t_precision, "mu[] df inverse_cholesky[,]", _from_upper),
    )),
    "dwish": Family("R df S cholesky scale_param", "R df", (
        _of_matrix(multivariate.wishart, "df S[,]"),
        _of_matrix(multivariate.wishart, "df scale_cholesky[,]", _from_upper),
        _of_matrix(multivariate.wishart_rate, "df inverse_cholesky[,]", _from_upper),
    )),
    "dinvwish": Family("S df R cholesky scale_param", "S df", (
        _of_matrix(multivariate.inverse_wishart, "df R[,]", _of_inverse),
        _of_matrix(multivariate.inverse_wishart, "df scale_cholesky[,]", _from_upper),
        _of_matrix(multivariate.inverse_wishart, "df inverse_cholesky[,]", _of_inverse_from_upper),
    )),
}  # fmt: skip
ALIASES = {
    "dbinom": "dbin", "dnbinom": "dnegbin", "dchisq": "dchisqr", "dlaplace": "ddexp", "dweibull": "dweib",
    "ddirich": "ddirch", "dmultinom": "dmulti", "dwishart": "dwish", "dinvwishart": "dinvwish",
}  # fmt: skip


def entry_of(name: str, law: Law) -> str:
    """The name of another parameterisation in the table of laws. No text can spell it."""
    return f"{name}({', '.join(law.names)})"


NIMBLE_LAWS = {
    "dinvgamma": Law(continuous.inverse_gamma, "shape scale"),
    "dinvwish": _of_matrix(multivariate.inverse_wishart, "S[,] df"),
    "dmvt": LAWS["dmt"],
    **{entry_of(name, law): law for name, family in FAMILIES.items() for law in family.others},
}
NIMBLE_LAWS |= {alias: (LAWS | NIMBLE_LAWS)[name] for alias, name in ALIASES.items()}
