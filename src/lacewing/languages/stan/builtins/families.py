"""Stan's distributions, as names and parameters of the library's."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from lacewing.compiler.arrays import Computed, View
from lacewing.compiler.intrinsics import exp, floor, log1p, maximum, minimum, with_logs
from lacewing.languages.stan.builtins.linear_algebra import cholesky
from lacewing.languages.stan.builtins.operators import elementwise, inner_product, require_square
from lacewing.languages.stan.runtime.context import Site
from lacewing.languages.stan.runtime.values import Value, stored, total
from lacewing.library import continuous, discrete, multivariate
from lacewing.library.distribution import Distribution, from_zero, real_line
from lacewing.library.links import logistic
from lacewing.library.multivariate.common import UNIT_TOLERANCE
from lacewing.library.special import log_add_exp
from lacewing.library.staging import finished
from lacewing.library.truncation import log_mass_between
from lacewing.library.vectors import log_softmax, softmax
from lacewing.library.wiener import wiener

Values = tuple[Value, ...]


@dataclass(frozen=True)
class Family:
    """`prepare` runs once for a call, on whole arguments. `convert` runs for each observation."""

    distribution: Distribution
    convert: Callable[..., Values] = lambda *parameters: parameters
    prepare: Callable[..., Values] = lambda site, *parameters: parameters
    counts_trials: bool = False  # the last parameter is left out, as it is the sum of the outcome
    range_of_tails: Callable[..., Values] | None = None  # where Stan's CDFs are defined, if not on the support

    @property
    def allows_any_outcome(self) -> bool:
        """Whether Stan gives a real outside the support no density. For the rest it rejects the point."""
        return self.distribution in (
            continuous.uniform,
            continuous.pareto,
            continuous.inverse_gamma,
            continuous.weibull,
        )


def factorised(site: Site, *parameters: Value) -> Values:
    return *parameters[:-1], cholesky(site, parameters[-1])


def square(site: Site, *parameters: Value) -> Values:
    require_square(site, parameters[-1])
    return parameters


def simplex(site: Site, weights: View, *rest: Value) -> Values:
    weights = stored(weights)
    whole = total(weights.shape, lambda k: weights.element([k]))
    site.reject_unless(
        abs(whole - 1.0) <= UNIT_TOLERANCE, f"The probabilities in {site.name} add up to {{}}, not 1.".format, whole
    )
    return weights, *rest


def by_softmax(site: Site, logits: View, *rest: Value) -> Values:
    """The probabilities keep their logs, which stay exact where they underflow."""
    logs = finished(log_softmax(logits))
    shares = stored(Computed(logs.shape, lambda k: exp(logs.element([k]))))

    def share(k: Value) -> Value:
        return with_logs(shares.element([k]), logs.element([k]), log1p(-shares.element([k])))

    return Computed(logs.shape, share), *rest


def _linear(before: int) -> Callable[..., Values]:
    """Of a GLM, whose covariates, intercept and coefficients come after so many other parameters."""

    def prepare(site: Site, *parameters: Value) -> Values:
        covariates, intercept, coefficients = parameters[before : before + 3]
        predictor = elementwise(site, lambda a, b: a + b, intercept, inner_product(site, covariates, coefficients))
        return *parameters[:before], predictor, *parameters[before + 3 :]

    return prepare


def _categorical_glm(site: Site, covariates: View, intercepts: View, coefficients: View) -> Values:
    covariates, intercepts, coefficients = stored((covariates, intercepts, coefficients))
    products = inner_product(site, covariates, coefficients)
    site.require_same_shape(intercepts.shape, products.shape[-1:])
    return (Computed(products.shape, lambda *index: intercepts.element(index[-1:]) + products.element(index)),)


def _wiener(site: Site, *parameters: Value) -> Values:
    if len(parameters) > 5:
        raise site.error("wiener with a start or a delay that varies between trials is not supported.")
    return (*parameters, 0.0)[:5]


def _shifted_by_one(base: Distribution) -> Distribution:
    def shifted(kernel: Any) -> Callable[..., Value]:
        return lambda x, *parameters: kernel(x - 1, *parameters)

    return replace(
        base,
        log_density=shifted(base.log_density),
        log_cdf=shifted(base.log_cdf),
        log_ccdf=shifted(base.log_ccdf),
        draw=lambda *given: base.draw(*given) + 1,  # type: ignore[misc]
        support=lambda *parameters: (1.0, math.inf),
    )


def _log_arc(start: Value, stop: Value, mean: Value, concentration: Value) -> Value:
    """The von Mises probability of an arc, which may pass the point opposite the mean."""
    start, stop = (minimum(maximum(end, -math.pi), math.pi) - mean for end in (start, stop))
    turns = math.tau * floor(start / math.tau + 0.5)
    near = log_mass_between(continuous.von_mises, start - turns, stop - turns, 0.0, concentration)
    return log_add_exp(near, continuous.von_mises.log_cdf(stop - turns - math.tau, 0.0, concentration))  # type: ignore[misc]


# Stan's CDF starts at -π whatever the mean, and its density takes an angle on any turn.
_VON_MISES = replace(
    continuous.von_mises,
    support=real_line,
    log_cdf=lambda x, *parameters: _log_arc(-math.pi, x, *parameters),
    log_ccdf=lambda x, *parameters: _log_arc(x, math.pi, *parameters),
)

_SAME_IN_LIBRARY = """beta cauchy chi_square exponential frechet gamma gumbel logistic loglogistic lognormal normal
    rayleigh skew_normal student_t weibull"""

FAMILIES = {
    **{name: Family(getattr(continuous, name)) for name in _SAME_IN_LIBRARY.split()},
    "std_normal": Family(continuous.normal, lambda: (0.0, 1.0)),
    "von_mises": Family(_VON_MISES, range_of_tails=lambda *parameters: (-math.pi, math.pi)),
    "uniform": Family(continuous.uniform, range_of_tails=real_line),
    "pareto": Family(continuous.pareto, range_of_tails=from_zero),
    "double_exponential": Family(continuous.laplace),
    "skew_double_exponential": Family(continuous.skew_laplace),
    "exp_mod_normal": Family(continuous.exp_modified_normal),
    "pareto_type_2": Family(continuous.lomax, range_of_tails=lambda start, *_: (maximum(start, 0.0), math.inf)),
    "beta_proportion": Family(continuous.beta, lambda mean, size: (mean * size, (1.0 - mean) * size)),
    "inv_gamma": Family(continuous.inverse_gamma),
    "inv_chi_square": Family(continuous.inverse_gamma, lambda df: (0.5 * df, 0.5)),
    "scaled_inv_chi_square": Family(continuous.inverse_gamma, lambda df, s: (0.5 * df, 0.5 * df * s * abs(s))),
    "bernoulli": Family(discrete.bernoulli),
    "bernoulli_logit": Family(discrete.bernoulli, lambda x: (logistic(x),)),
    "binomial": Family(discrete.binomial),
    "binomial_logit": Family(discrete.binomial, lambda trials, x: (trials, logistic(x))),
    "beta_binomial": Family(discrete.beta_binomial),
    "hypergeometric": Family(discrete.hypergeometric, lambda drawn, a, b: (a, b, drawn, 1.0)),
    "discrete_range": Family(discrete.discrete_uniform),
    "poisson": Family(discrete.poisson),
    "poisson_log": Family(discrete.poisson, lambda x: (exp(x),)),
    "neg_binomial": Family(discrete.negative_binomial_mean, lambda shape, rate: (shape / rate, shape)),
    "neg_binomial_2": Family(discrete.negative_binomial_mean),
    "neg_binomial_2_log": Family(discrete.negative_binomial_mean, lambda x, dispersion: (exp(x), dispersion)),
    "beta_neg_binomial": Family(discrete.beta_negative_binomial),
    "yule_simon": Family(_shifted_by_one(discrete.beta_negative_binomial), lambda shape: (1.0, shape, 1.0)),
    "wiener": Family(wiener, prepare=_wiener),
    "categorical": Family(discrete.categorical, prepare=simplex),
    "categorical_logit": Family(discrete.categorical, prepare=by_softmax),
    "categorical_logit_glm": Family(discrete.categorical, lambda logits: (softmax(logits),), _categorical_glm),
    "ordered_logistic": Family(discrete.ordered_logistic),
    "ordered_probit": Family(discrete.ordered_probit),
    "ordered_logistic_glm": Family(
        discrete.ordered_logistic, prepare=lambda site, x, beta, cutpoints: (inner_product(site, x, beta), cutpoints)
    ),
    "multinomial": Family(multivariate.multinomial, prepare=simplex, counts_trials=True),
    "multinomial_logit": Family(multivariate.multinomial, prepare=by_softmax, counts_trials=True),
    "dirichlet_multinomial": Family(multivariate.dirichlet_multinomial, counts_trials=True),
    "dirichlet": Family(multivariate.dirichlet),
    "multi_normal": Family(multivariate.multi_normal, prepare=factorised),
    "multi_normal_cholesky": Family(multivariate.multi_normal, prepare=square),
    "multi_normal_prec": Family(multivariate.multi_normal_precision, prepare=factorised),
    "multi_student_t": Family(multivariate.multi_student_t, prepare=factorised),
    "multi_student_t_cholesky": Family(multivariate.multi_student_t, prepare=square),
    "lkj_corr": Family(multivariate.lkj),
    "lkj_corr_cholesky": Family(multivariate.lkj_cholesky),
    "wishart": Family(multivariate.wishart, prepare=factorised),
    "wishart_cholesky": Family(multivariate.wishart_cholesky, prepare=square),
    "inv_wishart": Family(multivariate.inverse_wishart, prepare=factorised),
    "inv_wishart_cholesky": Family(multivariate.inverse_wishart_cholesky, prepare=square),
}
FAMILIES |= {
    "normal_id_glm": replace(FAMILIES["normal"], prepare=_linear(0)),
    "binomial_logit_glm": replace(FAMILIES["binomial_logit"], prepare=_linear(1)),
    **{
        f"{name}_glm": replace(FAMILIES[name], prepare=_linear(0))
        for name in ("bernoulli_logit", "poisson_log", "neg_binomial_2_log")
    },
}
LINEAR = ("normal_id_glm", "binomial_logit_glm", "bernoulli_logit_glm", "poisson_log_glm", "neg_binomial_2_log_glm")
