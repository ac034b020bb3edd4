"""Univariate continuous distributions."""

from lacewing.library.continuous.bounded import beta, uniform, von_mises
from lacewing.library.continuous.gamma_family import chi_square, f, gamma, generalised_gamma, inverse_gamma
from lacewing.library.continuous.lifetimes import (
    exponential,
    frechet,
    loglogistic,
    lognormal,
    lomax,
    pareto,
    rayleigh,
    weibull,
    weibull_rate,
)
from lacewing.library.continuous.location_scale import cauchy, flat, gumbel, laplace, logistic, normal, student_t
from lacewing.library.continuous.mixture import normal_mixture
from lacewing.library.continuous.noncentral import noncentral_chi_square, noncentral_t
from lacewing.library.continuous.skewed import exp_modified_normal, skew_laplace, skew_normal

__all__ = [
    "beta",
    "cauchy",
    "chi_square",
    "exp_modified_normal",
    "exponential",
    "f",
    "flat",
    "frechet",
    "gamma",
    "generalised_gamma",
    "gumbel",
    "inverse_gamma",
    "laplace",
    "logistic",
    "loglogistic",
    "lognormal",
    "lomax",
    "noncentral_chi_square",
    "noncentral_t",
    "normal",
    "normal_mixture",
    "pareto",
    "rayleigh",
    "skew_laplace",
    "skew_normal",
    "student_t",
    "uniform",
    "von_mises",
    "weibull",
    "weibull_rate",
]
