"""BUGS's names and parameters for the library's distributions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from lacewing.common.errors import LacewingError
from lacewing.compiler.intrinsics import computed, minimum, sqrt
from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import Block, Expr, Function, Length, is_constant
from lacewing.graph.functions import CHOLESKY, MULTIPLY, RECIPROCAL, SUBTRACT
from lacewing.languages.bugs.dialects import Reading
from lacewing.languages.bugs.shapes import conform, require_same, shape_of
from lacewing.library import continuous, discrete, multivariate
from lacewing.library.distribution import Distribution
from lacewing.library.restriction import stated_likelihood

_SD = Function("sd", lambda precision: 1.0 / sqrt(precision), may_be_infinite=True)
_SDS = Function("sd", lambda precisions: computed(precisions.shape, lambda k: 1.0 / sqrt(precisions[k])))
_FINITE_DF = Function("df", lambda df: minimum(df, 1e15))
_ROOT = Function("sqrt", sqrt)


@dataclass(frozen=True)
class Law:
    """`signature` names the parameters, with [] after a vector and [,] after a matrix."""

    distribution: Distribution
    signature: str
    translate: Callable[..., tuple[Any, ...]] = lambda builder, *args: args

    @property
    def parameters(self) -> list[str]:
        return self.signature.split()

    @property
    def ranks(self) -> list[int]:
        return [2 if word.endswith("[,]") else int(word.endswith("[]")) for word in self.parameters]

    def check_count(self, builder: ExpressionBuilder, name: str, args: Sequence[Expr]) -> None:
        if len(args) != len(self.parameters):
            cause = f"{name} takes {len(self.parameters)} parameters, not {len(args)}"
            raise LacewingError(cause, builder.location, f"Write {name}({', '.join(self.parameters)}).")

    def arguments(
        self, builder: ExpressionBuilder, name: str, args: Sequence[Expr]
    ) -> tuple[tuple[Expr, ...], tuple[Length, ...]]:
        """The library's parameters, and the shape of a value."""
        self.check_count(builder, name, args)
        roles = [f"the {word.partition('[')[0]} of {name}" for word in self.parameters]
        given = [conform(builder, *entry) for entry in zip(args, self.ranks, roles, strict=True)]
        shapes = [shape_of(arg) for arg in given if isinstance(arg, Block)]
        for shape in shapes:
            require_same(builder, shapes[0][:1] * len(shape), shape, f"the sizes of the parameters of {name}")
        return tuple(self.translate(builder, *given)), shapes[0][:1] * self.distribution.rank if shapes else ()


def _factor(builder: ExpressionBuilder, matrix: Block) -> Block:
    return builder.array_call(CHOLESKY, [matrix], matrix.shape)


def _by_precision(builder: ExpressionBuilder, mean: Expr, precision: Expr) -> tuple[Expr, Expr]:
    return mean, builder.call(_SD, precision)


def _by_rate(builder: ExpressionBuilder, location: Expr, rate: Expr) -> tuple[Expr, Expr]:
    return location, builder.call(RECIPROCAL, rate)


def _swapped(builder: ExpressionBuilder, first: Expr, second: Expr) -> tuple[Expr, Expr]:
    return second, first


def _student_t(builder: ExpressionBuilder, mean: Expr, precision: Expr, df: Expr) -> tuple[Expr, Expr, Expr]:
    """Infinite degrees of freedom give the normal."""
    return builder.call(_FINITE_DF, df) if is_constant(df) else df, *_by_precision(builder, mean, precision)


def _noncentral_t(builder: ExpressionBuilder, mean: Expr, precision: Expr, df: Expr) -> tuple[Expr, Expr, Expr]:
    return df, builder.call(MULTIPLY, mean, builder.call(_ROOT, precision)), builder.call(_SD, precision)


def _by_factor(builder: ExpressionBuilder, mean: Expr, matrix: Block) -> tuple[Expr, Expr]:
    return mean, _factor(builder, matrix)


LAWS: dict[str, Law] = {
    "dbeta": Law(continuous.beta, "a b"),
    "dchisqr": Law(continuous.chi_square, "df"),
    "ddexp": Law(continuous.laplace, "mean rate", _by_rate),
    "dexp": Law(continuous.exponential, "rate"),
    "df": Law(continuous.f, "df1 df2"),
    "dflat": Law(continuous.flat, ""),
    "dgamma": Law(continuous.gamma, "shape rate"),
    "dgen.gamma": Law(continuous.generalised_gamma, "shape rate power"),
    "dgumbel": Law(continuous.gumbel, "location rate", _by_rate),
    "dlnorm": Law(continuous.lognormal, "mean precision", _by_precision),
    "dlogis": Law(continuous.logistic, "mean rate", _by_rate),
    "dloglik": Law(stated_likelihood, "loglik"),
    "dnchisqr": Law(continuous.noncentral_chi_square, "df noncentrality"),
    "dnorm": Law(continuous.normal, "mean precision", _by_precision),
    "dnormmix": Law(
        continuous.normal_mixture,
        "means[] precisions[] weights[]",
        lambda builder, means, precisions, weights: (
            means,
            builder.array_call(_SDS, [precisions], means.shape),
            weights,
        ),
    ),
    "dnt": Law(continuous.noncentral_t, "mean precision df", _noncentral_t),
    "dpar": Law(continuous.pareto, "shape minimum", _swapped),
    "dt": Law(continuous.student_t, "mean precision df", _student_t),
    "dunif": Law(continuous.uniform, "lower upper"),
    "dweib": Law(continuous.weibull_rate, "shape rate"),
    "dbern": Law(discrete.bernoulli, "probability"),
    "dbetabin": Law(discrete.beta_binomial, "a b size", lambda builder, a, b, size: (size, a, b)),
    "dbin": Law(discrete.binomial, "probability size", _swapped),
    "dcat": Law(discrete.categorical, "weights[]"),
    "dnegbin": Law(discrete.negative_binomial, "probability size", _swapped),
    "dordered.logit": Law(discrete.ordered_logistic, "predictor cutpoints[]"),
    "dordered.probit": Law(discrete.ordered_probit, "predictor cutpoints[]"),
    "dordered.cloglog": Law(discrete.ordered_cloglog, "predictor cutpoints[]"),
    "dpois": Law(discrete.poisson, "mean"),
    "ddirch": Law(multivariate.dirichlet, "concentrations[]"),
    "dmnorm": Law(multivariate.multi_normal_precision, "mean[] precision[,]", _by_factor),
    "dmnorm.vcov": Law(multivariate.multi_normal, "mean[] covariance[,]", _by_factor),
    "dmt": Law(
        multivariate.multi_student_t_precision,
        "mean[] precision[,] df",
        lambda builder, mean, precision, df: (df, mean, _factor(builder, precision)),
    ),
    "dmulti": Law(multivariate.multinomial, "weights[] size"),
    "dsample": Law(multivariate.sample_without_replacement, "weights[] size"),
    "dwish": Law(multivariate.wishart_rate, "matrix[,] df", lambda builder, matrix, df: (df, _factor(builder, matrix))),
}
_ALIASES = {
    "dbinom": "dbin", "dchisq": "dchisqr", "ddirich": "ddirch", "dggamma": "dgen.gamma", "dnbinom": "dnegbin",
    "dnchisq": "dnchisqr", "dweibull": "dweib",
}  # fmt: skip
LAWS |= {alias: LAWS[name] for alias, name in _ALIASES.items()}


def hypergeometric_in(reading: Reading) -> Law:
    def translate(builder: ExpressionBuilder, white: Expr, second: Expr, third: Expr, odds: Expr) -> tuple[Expr, ...]:
        meanings = "(white, black, drawn, odds) in JAGS, but (white, drawn, total, odds) in OpenBUGS"
        reading.doubt(f"dhyper can be read in two ways: it takes {meanings}", builder.location)
        if reading.is_jags:
            return white, second, third, odds
        return white, builder.call(SUBTRACT, third, white), second, odds

    signature = "white black drawn odds" if reading.is_jags else "white drawn total odds"
    return Law(discrete.hypergeometric, signature, translate)


# Known from JAGS's other modules or from OpenBUGS.
LEFT_OUT = (
    "dmstate", "dscaled.gamma", "dscaled.wishart", "dgev", "dgpar", "dgeom",
    "dgeom0", "dinv.gauss", "dwiener", "dvonmises", "car.l1", "car.proper", "mv.car", "spatial.exp", "spatial.disc",
    "spatial.pred", "spatial.unipred", "dpois.conv", "dbs", "dburrX", "dburrXII", "dexp.power", "dgpz", "dlog.logis",
    "dexp.weib", "dext.exp", "dext.weib", "dflex.weib", "dgen.exp", "dgp.weib", "dinv.weib", "dlin.fr", "dlog.weib",
    "dlogistic.exp", "dweib.modified", "dweib3",
)  # fmt: skip
