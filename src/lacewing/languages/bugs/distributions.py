"""BUGS's names and parameters for the library's distributions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import truediv
from typing import Any

from lacewing.common.errors import LacewingError
from lacewing.compiler.intrinsics import computed, maximum, minimum, sqrt
from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import Block, Const, Expr, Function, Length, is_constant
from lacewing.graph.functions import CHOLESKY, CHOOSE, MULTIPLY, RECIPROCAL, SUBTRACT, SUM
from lacewing.languages.bugs.dialects import Reading
from lacewing.languages.bugs.shapes import conform, require_same, shape_of
from lacewing.library import continuous, discrete, matrices, multivariate
from lacewing.library.distribution import Distribution
from lacewing.library.restriction import confined, stated_likelihood
from lacewing.library.wiener import signed_wiener

_SD = Function("sd", lambda precision: 1.0 / sqrt(precision), may_be_infinite=True)
_SDS = Function("sd", lambda precisions: computed(precisions.shape, lambda k: 1.0 / sqrt(precisions[k])))
_FINITE_DF = Function("df", lambda df: minimum(df, 1e15))
_ROOT = Function("sqrt", sqrt)


class Signature:
    signature: str  # names the parameters, with [] after a vector and [,] after a matrix

    @property
    def parameters(self) -> list[str]:
        return self.signature.split()

    @property
    def names(self) -> list[str]:
        return [word.partition("[")[0] for word in self.parameters]

    @property
    def ranks(self) -> list[int]:
        return [2 if word.endswith("[,]") else int(word.endswith("[]")) for word in self.parameters]

    def conformed(self, builder: ExpressionBuilder, name: str, args: Sequence[Expr]) -> list[Expr]:
        if len(args) != len(self.parameters):
            cause = f"{name} takes {len(self.parameters)} parameters, not {len(args)}"
            raise LacewingError(cause, builder.location, f"Write {name}({', '.join(self.parameters)}).")
        roles = [f"the {word} of {name}" for word in self.names]
        return [conform(builder, *entry) for entry in zip(args, self.ranks, roles, strict=True)]


@dataclass(frozen=True)
class Law(Signature):
    distribution: Distribution
    signature: str
    translate: Callable[..., tuple[Any, ...]] = lambda builder, *args: args

    def arguments(
        self, builder: ExpressionBuilder, name: str, args: Sequence[Expr]
    ) -> tuple[tuple[Expr, ...], tuple[Length, ...]]:
        """The library's parameters, and the shape of a value."""
        given = self.conformed(builder, name, args)
        shapes = [shape_of(arg) for arg in given if isinstance(arg, Block)]
        for shape in shapes:
            require_same(builder, shapes[0][:1] * len(shape), shape, f"the sizes of the parameters of {name}")
        return tuple(self.translate(builder, *given)), shapes[0][:1] * self.distribution.rank if shapes else ()


def factor_of(builder: ExpressionBuilder, matrix: Block) -> Block:
    return builder.array_call(CHOLESKY, [matrix], matrix.shape)


def parameters_by(*parts: int | float | tuple[Any, ...]) -> Callable[..., tuple[Expr, ...]]:
    """Each of the library's parameters: the position of an argument, a fixed float, or a function with positions."""
    functions = {part: Function("parameter", part[0]) for part in parts if isinstance(part, tuple)}

    def one(builder: ExpressionBuilder, part: Any, args: Sequence[Expr]) -> Expr:
        if isinstance(part, tuple):
            return builder.call(functions[part], *(args[k] for k in part[1:]))
        return args[part] if isinstance(part, int) else Const(part)

    return lambda builder, *args: tuple(one(builder, part, args) for part in parts)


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
    return mean, factor_of(builder, matrix)


def _next_state(builder: ExpressionBuilder, state: Expr, time: Expr, intensities: Block) -> tuple[Expr]:
    require_same(builder, intensities.shape[:1], intensities.shape[1:], "the rows and columns of the intensities")
    moves = builder.array_call(_TRANSITIONS, [intensities, time], intensities.shape)
    return (builder.array_call(_ROW, [moves, state], moves.shape[:1]),)


# Rounding can leave an impossible move a little below 0.
_ROW = Function(
    "dmstate",
    lambda moves, state: computed(moves.shape[:1], lambda k: maximum(CHOOSE.kernel(moves, state, k + 1.0), 0.0)),
    steps_in=slice(1, 2),
)
_TRANSITIONS = Function(
    "dmstate", lambda rates, time: matrices.matrix_exponential(computed(rates.shape, lambda i, j: rates[i, j] * time))
)
_BY_SD = (lambda precision: 1.0 / sqrt(precision), 3)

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
        lambda builder, mean, precision, df: (df, mean, factor_of(builder, precision)),
    ),
    "dmulti": Law(multivariate.multinomial, "weights[] size"),
    "dsample": Law(multivariate.sample_without_replacement, "weights[] size"),
    "dwish": Law(
        multivariate.wishart_rate, "matrix[,] df", lambda builder, matrix, df: (df, factor_of(builder, matrix))
    ),
}
# OpenBUGS's own, and its reliability module.
LAWS |= {
    "df of 4": Law(continuous.generalised_f, "df1 df2 location precision", parameters_by(0, 1, 2, _BY_SD)),
    "dgev": Law(continuous.generalised_extreme_value, "location scale shape"),
    "dgpar": Law(continuous.generalised_pareto, "threshold scale shape"),
    "dgeom": Law(discrete.geometric, "probability"),
    "dgeom0": Law(discrete.negative_binomial, "probability", parameters_by(1.0, 0)),
    "dpois.conv": Law(discrete.poisson, "means[]", lambda builder, means: (builder.call(SUM, means),)),
    "dbs": Law(continuous.birnbaum_saunders, "shape scale"),
    "dburrX": Law(continuous.exponentiated_weibull, "power rate", parameters_by(2.0, 1, 0)),
    "dburrXII": Law(continuous.burr, "power shape"),
    "dexp.power": Law(continuous.exponential_power, "shape rate"),
    "dexp.weib": Law(continuous.exponentiated_weibull, "shape power", parameters_by(0, 1.0, 1)),
    "dext.exp": Law(continuous.tilted_weibull, "tilt rate", parameters_by(1.0, 1, 0)),
    "dext.weib": Law(continuous.tilted_weibull, "shape tilt", parameters_by(0, 1.0, 1)),
    "dflex.weib": Law(continuous.flexible_weibull, "late early"),
    "dgen.exp": Law(continuous.exponentiated_weibull, "power rate", parameters_by(1.0, 1, 0)),
    "dgp.weib": Law(continuous.power_weibull, "shape power"),
    "dgpz": Law(continuous.gompertz, "growth rate"),
    "dinv.gauss": Law(continuous.inverse_gaussian, "mean shape"),
    "dinv.weib": Law(continuous.frechet, "shape scale"),
    "dlin.fr": Law(continuous.linear_failure_rate, "rate slope"),
    "dlogistic.exp": Law(continuous.logistic_exponential, "shape rate"),
    "dlog.logis": Law(continuous.loglogistic, "shape scale", _swapped),
    "dlog.weib": Law(continuous.gumbel_of_minima, "location scale"),
    "dweib.modified": Law(continuous.modified_weibull, "rate shape growth"),
}
# JAGS's modules glm, msm, wiener and runjags.
LAWS |= {
    "dscaled.gamma": Law(
        continuous.generalised_f, "scale df", parameters_by(1, 1.0, 0.0, (lambda s: 1 / (s * abs(s)), 0))
    ),
    "dscaled.wishart": Law(multivariate.scaled_wishart, "scales[] df"),
    "dmstate": Law(discrete.categorical, "state time intensities[,]", _next_state),
    "dwiener": Law(signed_wiener, "separation delay bias drift"),
    "dwieners": Law(
        signed_wiener, "separation delay bias drift sd", parameters_by((truediv, 0, 4), 1, 2, (truediv, 3, 4))
    ),
    "dpar2": Law(continuous.lomax, "shape scale location", parameters_by(2, 1, 0)),
    "dlomax": Law(continuous.lomax, "shape scale", parameters_by(0.0, 1, 0)),
    "dmouch": Law(continuous.lomax, "scale", parameters_by(0.0, 0, 1.0)),
    "dgenpar": Law(continuous.generalised_pareto, "scale location shape", parameters_by(1, 0, 2)),
    "dhalfcauchy": Law(confined(continuous.cauchy, True), "scale", parameters_by(0.0, math.inf, 0.0, 0)),
}
_ALIASES = {
    "dbinom": "dbin", "dchisq": "dchisqr", "ddirich": "ddirch", "dggamma": "dgen.gamma", "dnbinom": "dnegbin",
    "dnchisq": "dnchisqr", "dweibull": "dweib", "dpar1": "dpar", "pois.conv": "dpois.conv",
}  # fmt: skip
LAWS |= {alias: LAWS[name] for alias, name in _ALIASES.items()}


def hypergeometric_in(reading: Reading) -> Law:
    def translate(builder: ExpressionBuilder, white: Expr, second: Expr, third: Expr, odds: Expr) -> tuple[Expr, ...]:
        meanings = "(white, black, drawn, odds) in JAGS, but (white, drawn, total, odds) in OpenBUGS"
        reading.doubt(f"dhyper can be read in two ways: it takes {meanings}", builder.location)
        if not reading.is_openbugs:
            return white, second, third, odds
        return white, builder.call(SUBTRACT, third, white), second, odds

    signature = "white drawn total odds" if reading.is_openbugs else "white black drawn odds"
    return Law(discrete.hypergeometric, signature, translate)


# Known from the dialects and their add-ons.
LEFT_OUT = (
    "dvonmises", "drw1", "dpar3", "dpar4", "dweib3", "mv.car.uncon", "spatial.matern", "dCRP", "dsqrtinvgamma",
    "FORLOOP",
)  # fmt: skip
