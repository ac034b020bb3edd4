"""Each univariate distribution with sets of parameters, a SciPy reference, and its compiled form."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from lacewing.compiler.arrays import Array
from lacewing.compiler.autodiff import differentiate
from lacewing.compiler.builder import Module
from lacewing.compiler.control import add_to_target, loop
from lacewing.compiler.intrinsics import RandomSource
from lacewing.compiler.jit import Compiled
from lacewing.library import continuous, discrete
from lacewing.library.distribution import Distribution

DISTRIBUTIONS = {name: getattr(package, name) for package in (continuous, discrete) for name in package.__all__}
FUNCTIONS = ("log_density", "log_cdf", "log_ccdf")
DRAWS = 20_000


class Law(NamedTuple):
    reference: Callable
    cases: list[tuple]
    invalid: tuple
    whole: tuple[int, ...] = ()  # the parameters that are whole numbers


def _listed(probabilities):
    probabilities = np.array(probabilities) / np.sum(probabilities)
    return stats.rv_discrete(values=(np.arange(1, len(probabilities) + 1), probabilities))


def _ordinal(cdf):
    return lambda eta, cutpoints: _listed(np.diff([0, *cdf(cutpoints - eta), 1]))


def _normal_mixture(means, sds, weights):
    class Mixture(stats.rv_continuous):
        def _pdf(self, x):
            return stats.norm.pdf(x[..., None], means, sds) @ weights / weights.sum()

        def _cdf(self, x):
            return stats.norm.cdf(np.asarray(x)[..., None], means, sds) @ weights / weights.sum()

    return Mixture()


def _skew_laplace(location, scale, skewness):
    kappa = np.sqrt(skewness / (1 - skewness))
    return stats.laplace_asymmetric(kappa, location, scale * kappa / (2 * skewness))


def _von_mises(mean, concentration):
    law = stats.vonmises_line(concentration, mean)
    if concentration > 50:  # SciPy's CDF is then a normal approximation
        law.dist._cdf = functools.partial(stats.rv_continuous._cdf, law.dist)
    return law


def _by_formula(pdf, sf):
    """A lifetime that SciPy lacks, as the textbooks write it."""

    def reference(*parameters):
        class Lifetime(stats.rv_continuous):
            def _pdf(self, x):
                return pdf(x, *parameters)

            def _sf(self, x):
                return sf(x, *parameters)

            def _cdf(self, x):
                return 1 - sf(x, *parameters)

        return Lifetime(a=0, xtol=1e-300)()

    return reference


def _by_hazard(hazard, total):
    return _by_formula(lambda *at: hazard(*at) * np.exp(-total(*at)), lambda *at: np.exp(-total(*at)))


SHIFTS = [(0.5, 2.0), (-3.0, 0.1)]
SHAPES = [(0.4, 2.0), (1.0, 0.7), (30.0, 3.0)]
EXTREMES = [(1.0, 2.0, 0.3), (-1.0, 0.5, -0.2), (2.0, 1.0, 0.0)]
CUTPOINTS = np.array([-1.0, 0.2, 2.5])
LAWS = {
    "normal": Law(stats.norm, SHIFTS, (0.0, 0.0)),
    "student_t": Law(stats.t, [(0.7, 0.5, 2.0), (4.0, -1.0, 0.3), (9000.0, 0.0, 1.0)], (0.0, 0.0, 1.0)),
    "cauchy": Law(stats.cauchy, SHIFTS, (0.0, -1.0)),
    "logistic": Law(stats.logistic, SHIFTS, (0.0, -1.0)),
    "laplace": Law(stats.laplace, SHIFTS, (0.0, -1.0)),
    "gumbel": Law(stats.gumbel_r, SHIFTS, (0.0, -1.0)),
    "uniform": Law(lambda a, b: stats.uniform(a, b - a), SHIFTS, (1.0, 1.0)),
    "beta": Law(stats.beta, [*SHAPES, (2.0, 1.0), (3.0, 5000.0)], (0.0, 1.0)),
    "von_mises": Law(_von_mises, [(0.5, 2.0), (-3.0, 0.1), (1.0, 20.0)], (0.0, -1.0)),
    "gamma": Law(lambda a, rate: stats.gamma(a, 0, 1 / rate), [*SHAPES, (5000.0, 2.0)], (1.0, 0.0)),
    "exponential": Law(lambda rate: stats.expon(0, 1 / rate), [(0.3,)], (0.0,)),
    "chi_square": Law(stats.chi2, [(1.0,), (2.0,), (17.5,)], (-1.0,)),
    "inverse_gamma": Law(lambda a, scale: stats.invgamma(a, 0, scale), SHAPES, (1.0, -1.0)),
    "generalised_gamma": Law(
        lambda a, rate, power: stats.gengamma(a, power, 0, 1 / rate),
        [(0.6, 2.0, 1.5), (4.0, 0.3, 0.5)],
        (1.0, 1.0, 0.0),
    ),
    "f": Law(stats.f, [(1.0, 5.0), (2.0, 2.0), (12.5, 40.0)], (1.0, 0.0)),
    "lognormal": Law(lambda mean, sd: stats.lognorm(sd, 0, np.exp(mean)), SHIFTS, (0.0, -1.0)),
    "weibull": Law(lambda a, scale: stats.weibull_min(a, 0, scale), SHAPES, (0.0, 1.0)),
    "weibull_rate": Law(lambda a, rate: stats.weibull_min(a, 0, rate ** (-1 / a)), SHAPES, (1.0, 0.0)),
    "frechet": Law(lambda a, scale: stats.invweibull(a, 0, scale), SHAPES, (0.0, 1.0)),
    "rayleigh": Law(lambda scale: stats.rayleigh(0, scale), [(1.7,)], (0.0,)),
    "loglogistic": Law(lambda scale, a: stats.fisk(a, 0, scale), SHAPES, (0.0, 1.0)),
    "pareto": Law(lambda least, a: stats.pareto(a, 0, least), SHAPES, (0.0, 1.0)),
    "lomax": Law(lambda start, scale, a: stats.lomax(a, start, scale), [(-1.0, 2.0, 3.0)], (0.0, 1.0, 0.0)),
    "noncentral_chi_square": Law(stats.ncx2, [(1.0, 0.5), (4.0, 30.0), (7.5, 900.0)], (1.0, -1.0)),
    "noncentral_t": Law(
        lambda df, delta, scale: stats.nct(df, delta, 0, scale),
        [(1.0, 0.5, 2.0), (4.0, -2.0, 0.5), (3.0, 20.0, 1.0), (5000.0, 1.0, 1.0)],
        (0.0, 1.0, 1.0),
    ),
    "skew_normal": Law(
        lambda at, scale, a: stats.skewnorm(a, at, scale), [(0.5, 2.0, 3.0), (-1.0, 0.5, -20.0)], (0.0, 0.0, 1.0)
    ),
    "exp_modified_normal": Law(
        lambda mean, sd, rate: stats.exponnorm(1 / (sd * rate), mean, sd),
        [(0.5, 2.0, 3.0), (-1.0, 0.5, 0.2)],
        (0.0, 1.0, 0.0),
    ),
    "skew_laplace": Law(_skew_laplace, [(0.5, 2.0, 0.2), (-1.0, 0.5, 0.9)], (0.0, 1.0, 1.0)),
    "normal_mixture": Law(
        _normal_mixture,
        [(CUTPOINTS, np.array([0.5, 1.0, 2.0]), np.array([1.0, 3.0, 2.0]))],
        (CUTPOINTS, np.array([0.5, 0.0, 2.0]), np.ones(3)),
    ),
    "gumbel_of_minima": Law(stats.gumbel_l, SHIFTS[:1], (0.0, -1.0)),
    "generalised_f": Law(stats.f, [(3.0, 5.0, 0.0, 2.0)], (1.0, 1.0, 0.0, 0.0)),
    "generalised_extreme_value": Law(
        lambda at, scale, shape: stats.genextreme(-shape, at, scale), EXTREMES, (0.0, 0.0, 0.1)
    ),
    "generalised_pareto": Law(lambda at, scale, shape: stats.genpareto(shape, at, scale), EXTREMES, (0.0, 0.0, 0.1)),
    "birnbaum_saunders": Law(lambda a, scale: stats.fatiguelife(a, 0, scale), SHAPES[:2], (0.0, 1.0)),
    "inverse_gaussian": Law(lambda mean, a: stats.invgauss(mean / a, 0, a), SHAPES, (0.0, 1.0)),
    "burr": Law(lambda power, a: stats.burr12(a, power), SHAPES[1:], (0.0, 1.0)),
    "gompertz": Law(lambda growth, rate: stats.gompertz(rate / growth, 0, 1 / growth), SHAPES[:2], (0.0, 1.0)),
    "exponential_power": Law(lambda a, rate: stats.exponpow(a, 0, 1 / rate), SHAPES[:2], (0.0, 1.0)),
    "exponentiated_weibull": Law(
        lambda a, rate, power: stats.exponweib(power, a, 0, 1 / rate),
        [(2.0, 0.7, 0.4), (0.8, 2.0, 3.0)],
        (1.0, 1.0, 0.0),
    ),
    "linear_failure_rate": Law(
        _by_hazard(lambda x, a, b: a + b * x, lambda x, a, b: a * x + b * x * x / 2), SHAPES[:1], (0.0, 1.0)
    ),
    "power_weibull": Law(
        _by_hazard(lambda x, a, b: a * b * x ** (a - 1) * (1 + x**a) ** (b - 1), lambda x, a, b: (1 + x**a) ** b - 1),
        SHAPES[:1],
        (0.0, 1.0),
    ),
    "modified_weibull": Law(
        _by_hazard(
            lambda x, a, b, c: a * (b + c * x) * x ** (b - 1) * np.exp(c * x),
            lambda x, a, b, c: a * x**b * np.exp(c * x),
        ),
        [(0.7, 0.6, 0.4)],
        (1.0, 0.0, 1.0),
    ),
    "flexible_weibull": Law(
        _by_hazard(lambda x, a, b: (a + b / x**2) * np.exp(a * x - b / x), lambda x, a, b: np.exp(a * x - b / x)),
        SHAPES[:1],
        (0.0, 1.0),
    ),
    "tilted_weibull": Law(
        _by_formula(
            lambda x, a, b, c: c * stats.weibull_min.pdf(x, a, 0, 1 / b) / (1 - (1 - c) * np.exp(-((b * x) ** a))) ** 2,
            lambda x, a, b, c: c / (np.exp((b * x) ** a) - 1 + c),
        ),
        [(1.5, 0.7, 3.0)],
        (1.0, 1.0, 0.0),
    ),
    "logistic_exponential": Law(
        _by_formula(
            lambda x, a, b: a * b * np.exp(b * x) * np.expm1(b * x) ** (a - 1) / (1 + np.expm1(b * x) ** a) ** 2,
            lambda x, a, b: 1 / (1 + np.expm1(b * x) ** a),
        ),
        [(1.5, 0.7)],
        (0.0, 1.0),
    ),
    "geometric": Law(stats.geom, [(0.3,)], (0.0,)),
    "bernoulli": Law(stats.bernoulli, [(0.3,)], (1.1,)),
    "binomial": Law(stats.binom, [(8, 0.3), (5000, 0.9)], (2.5, 0.5), whole=(0,)),
    "poisson": Law(stats.poisson, [(0.2,), (7.0,), (3000.0,)], (-1.0,)),
    "negative_binomial": Law(stats.nbinom, [(0.5, 0.1), (20.0, 0.7)], (1.0, 0.0)),
    "negative_binomial_mean": Law(
        lambda mean, size: stats.nbinom(size, size / (size + mean)), [(4.0, 0.6), (50.0, 3000.0)], (1.0, 0.0)
    ),
    "beta_binomial": Law(stats.betabinom, [(9, 0.5, 2.0), (200, 30.0, 4000.0)], (3, 0.0, 1.0), whole=(0,)),
    "beta_negative_binomial": Law(stats.betanbinom, [(3.0, 6.0, 2.0), (40.0, 25.0, 30.5)], (1.0, 0.0, 1.0)),
    "hypergeometric": Law(
        lambda good, bad, drawn, odds: stats.nchypergeom_fisher(good + bad, good, drawn, odds),
        [(7, 5, 8, 2.5), (60, 90, 40, 1.0)],
        (2, 2, 5, 1.0),
        whole=(0, 1, 2),
    ),
    "categorical": Law(_listed, [(np.arange(1.0, 11.0),)], (np.arange(-1.0, 9.0),)),
    "discrete_uniform": Law(lambda a, b: stats.randint(a, b + 1), [(-3, 4), (2, 2)], (3, 2), whole=(0, 1)),
    "ordered_cloglog": Law(_ordinal(stats.gumbel_l.cdf), [(0.7, CUTPOINTS), (2.5, CUTPOINTS)], (0.0, -CUTPOINTS)),
    "ordered_logistic": Law(_ordinal(special.expit), [(0.7, CUTPOINTS), (-4.0, CUTPOINTS)], (0.0, -CUTPOINTS)),
    "ordered_probit": Law(_ordinal(special.ndtr), [(0.7, CUTPOINTS), (-1.5, CUTPOINTS)], (0.0, -CUTPOINTS)),
}


class NativeLaw:
    """One module for a distribution. Its functions take x and then the parameters, flattened into a point."""

    def __init__(self, distribution: Distribution, example: tuple):
        size = 1 + len(np.hstack(example))
        starts = np.cumsum([1, *map(np.size, example)]).tolist()

        def parameters(point):
            return [point[k : k + len(v)] if np.ndim(v) else point[k] for k, v in zip(starts, example, strict=False)]

        module = Module()
        for name in FUNCTIONS:
            with module.function(name) as builder:
                point = Array(builder.parameter(0, size), (size,))
                add_to_target(getattr(distribution, name)(point[0], *parameters(point)))
                differentiate(builder, point.pointer, builder.parameter(1, size, writable=True))
        with module.function("draw") as builder:
            point = Array(builder.parameter(0, size), (size,))
            draws = Array(builder.parameter(1, DRAWS, writable=True), (DRAWS,))
            with loop(0, DRAWS) as k:
                draws[k] = distribution.draw(RandomSource(), *parameters(point))
        self.compiled = Compiled(module)
        self.workspace = self.compiled.workspace()

    def with_gradient(self, name, x, *parameters):
        point = np.hstack([x, *parameters]).astype(float)
        gradient = np.zeros(len(point))
        return self.compiled.call(name, self.workspace, point, gradient), gradient

    def value(self, name, x, *parameters):
        return self.with_gradient(name, x, *parameters)[0]

    def draws(self, *parameters):
        draws = np.zeros(DRAWS)
        workspace = self.compiled.workspace(np.random.default_rng(1))
        self.compiled.call("draw", workspace, np.hstack([0.0, *parameters]), draws)
        return draws


@functools.cache
def native_law(name):
    return NativeLaw(DISTRIBUTIONS[name], LAWS[name].cases[0])


def dkw_bound(count, risk=1e-6):
    """By the Dvoretzky-Kiefer-Wolfowitz inequality, an empirical CDF strays further than this with at most the risk."""
    return np.sqrt(np.log(2 / risk) / (2 * count))
