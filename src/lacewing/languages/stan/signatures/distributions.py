"""Signatures of the distributions, and of the functions that come with each. `matching` explains the notation."""

from collections.abc import Iterator
from typing import NamedTuple


class Distribution(NamedTuple):
    discrete: bool
    density: str  # overloads, with the outcome first
    generator: str | None = None
    has_cdf: bool = False


# Vectorised over all their arguments, by their number of real parameters.
CONTINUOUS = {
    0: "std_normal",
    1: "chi_square exponential inv_chi_square rayleigh",
    2: """beta beta_proportion cauchy double_exponential frechet gamma gumbel inv_gamma logistic loglogistic lognormal
          normal pareto scaled_inv_chi_square uniform von_mises weibull""",
    3: "exp_mod_normal pareto_type_2 skew_double_exponential skew_normal student_t",
}
DISCRETE = {
    "reals": "bernoulli bernoulli_logit poisson poisson_log yule_simon",
    "reals, reals": "neg_binomial neg_binomial_2 neg_binomial_2_log",
    "reals, reals, reals": "beta_neg_binomial",
    "ints, reals": "binomial binomial_logit",
    "ints, reals, reals": "beta_binomial",
    "ints, ints": "discrete_range",
}
WITHOUT_CDF = ("bernoulli_logit", "binomial_logit", "poisson_log", "neg_binomial_2_log")

PREDICTOR = "matrix|row_vector, real|vector, vector"  # of a GLM: the covariates, intercept and coefficients
LOCATION_DRAWS = "vector|row_vector, matrix -> vector; {0}vector[]|row_vector[], matrix -> vector[]"

# The density's parameters, and the generator's overloads.
OTHER_DISCRETE = {
    "categorical categorical_logit": ("ints, vector", "vector -> int"),
    "ordered_logistic ordered_probit": ("ints, real|vector, vector|vector[]", "real, vector -> int"),
    "hypergeometric": ("int, int, int, int", "int, int, int -> int"),
    "multinomial multinomial_logit dirichlet_multinomial": ("int[], vector", "vector, int -> int[]"),
    "bernoulli_logit_glm": (f"ints, {PREDICTOR}", "matrix|row_vector, L, vector|row_vector|real[] -> int[]"),
    "binomial_logit_glm": (f"ints, ints, {PREDICTOR}", None),
    "poisson_log_glm": (f"ints, {PREDICTOR}", None),
    "neg_binomial_2_log_glm": (f"ints, {PREDICTOR}, real|vector", None),
    "categorical_logit_glm": ("ints, matrix|row_vector, vector, matrix", None),
    "ordered_logistic_glm": ("ints, matrix|row_vector, vector, vector", None),
}
OTHER_CONTINUOUS = {
    "normal_id_glm": (f"real|vector, {PREDICTOR}, real|vector", None),
    "multi_normal multi_normal_prec multi_normal_cholesky": ("vectors, vectors, matrix", LOCATION_DRAWS.format("")),
    "multi_student_t multi_student_t_cholesky": (
        "vectors, real, vectors, matrix",
        "real, " + LOCATION_DRAWS.format("real, "),
    ),
    "multi_gp multi_gp_cholesky": ("matrix, matrix, vector", None),
    "gaussian_dlm_obs": ("matrix, matrix, matrix, matrix|vector, matrix, vector, matrix", None),
    "dirichlet": ("vectors, vectors", "vector -> vector"),
    "lkj_corr lkj_corr_cholesky": ("matrix, real", "int, real -> matrix"),
    "lkj_cov": ("matrix, vector, vector, real", None),
    "wishart inv_wishart wishart_cholesky inv_wishart_cholesky": ("matrix, real, matrix", "real, matrix -> matrix"),
    "wiener": ("reals, reals, reals, reals, reals {reals} {reals} {reals} {reals}", None),
}


def _distributions() -> Iterator[tuple[str, Distribution]]:
    for count, names in CONTINUOUS.items():
        parameters = ", ".join(["reals"] * count)
        for name in names.split():
            yield name, Distribution(False, f"reals, {parameters} -> real", f"{parameters} -> real*", True)
    for parameters, names in DISCRETE.items():
        for name in names.split():
            yield (
                name,
                Distribution(True, f"ints, {parameters} -> real", f"{parameters} -> int*", name not in WITHOUT_CDF),
            )
    for discrete, table in ((True, OTHER_DISCRETE), (False, OTHER_CONTINUOUS)):
        for names, (density, generator) in table.items():
            for name in names.split():
                yield name, Distribution(discrete, f"{density} -> real", generator)


DISTRIBUTIONS = dict(_distributions())


def _functions() -> Iterator[tuple[str, str]]:
    for name, distribution in DISTRIBUTIONS.items():
        suffixes = ["lpmf", "lupmf"] if distribution.discrete else ["lpdf", "lupdf"]
        if distribution.has_cdf:
            suffixes += ["cdf", "lcdf", "lccdf"]
        for suffix in suffixes:
            yield f"{name}_{suffix}", distribution.density
        if distribution.generator:
            yield f"{name}_rng", distribution.generator


def _old_names() -> Iterator[tuple[str, str]]:
    for name, distribution in DISTRIBUTIONS.items():
        yield f"{name}_log", f"{name}_lpmf" if distribution.discrete else f"{name}_lpdf"
        if distribution.has_cdf:
            yield f"{name}_cdf_log", f"{name}_lcdf"
            yield f"{name}_ccdf_log", f"{name}_lccdf"


DISTRIBUTION_FUNCTIONS = dict(_functions())
OLD_DISTRIBUTION_FUNCTIONS = dict(_old_names())
