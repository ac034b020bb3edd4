"""Univariate distributions where floats give out: far tails, degenerate parameters, huge and tiny shapes."""

import mpmath as mp
import numpy as np
import pytest
from library.laws import DISTRIBUTIONS, dkw_bound, native_law
from numerics import finite_differences
from scipy import special, stats

from lacewing.compiler.arrays import Array
from lacewing.compiler.autodiff import differentiate
from lacewing.compiler.builder import Module
from lacewing.compiler.control import add_to_target, loop
from lacewing.compiler.intrinsics import exp, log, log1p
from lacewing.compiler.jit import Compiled
from lacewing.compiler.kernels import kernel
from lacewing.compiler.native import native, value_and_gradient
from lacewing.library import continuous, discrete, links

inf = np.inf


def log_integral_of_density(name, x, parameters, sign):
    """A tail, by a fine trapezoid rule in the log of the distance from x. Densities are tested on their own."""
    law = native_law(name)
    end = DISTRIBUTIONS[name].support(*parameters)[sign > 0]
    s = np.arange(-45, 45, 0.1)
    if np.isfinite(end):
        points, log_slopes = end + (x - end) * special.expit(s), np.log(abs(end - x)) - s - 2 * np.logaddexp(0, -s)
    else:
        points, log_slopes = x + sign * np.exp(s), s
    return special.logsumexp([law.value("log_density", at, *parameters) for at in points] + log_slopes, b=0.1)


def log_sum_of_density(name, x, parameters, sign):
    points = x + 1 + np.arange(1500) if sign > 0 else np.arange(x + 1)
    return special.logsumexp([native_law(name).value("log_density", at, *parameters) for at in points])


@pytest.mark.parametrize(
    ("name", "parameters", "low", "high"),
    [
        ("normal", (1.0, 2.0), -300.0, 500.0),
        ("student_t", (200.0, 1.0, 2.0), -3e4, 1e5),
        ("student_t", (1e9, 1.0, 2.0), -100.0, 9.0),
        ("cauchy", (1.0, 2.0), -1e7, 1e7),
        ("logistic", (1.0, 2.0), -3000.0, 3000.0),
        ("laplace", (1.0, 2.0), -3000.0, 3000.0),
        ("gumbel", (1.0, 2.0), -15.0, 3000.0),
        ("beta", (300.0, 400.0), 0.001, 0.99),
        ("von_mises", (0.3, 600.0), -2.0, 0.6),
        ("gamma", (300.0, 2.0), 0.5, 2000.0),
        ("exponential", (2.0,), 1e-200, 900.0),
        ("inverse_gamma", (300.0, 2.0), 0.001, 5.0),
        ("generalised_gamma", (30.0, 2.0, 3.0), 1e-5, 8.0),
        ("f", (200.0, 300.0), 1e-5, 1e4),
        ("lognormal", (1.0, 0.2), 1e-5, 1e5),
        ("weibull", (40.0, 2.0), 1e-10, 2.5),
        ("frechet", (40.0, 2.0), 1.6, 1e10),
        ("rayleigh", (2.0,), 1e-200, 100.0),
        ("loglogistic", (2.0, 40.0), 1e-10, 1e10),
        ("noncentral_chi_square", (3.0, 2000.0), 5.0, 9000.0),
        ("noncentral_t", (30.0, 3.0, 2.0), -1e4, 1e4),
        ("noncentral_t", (2.0, 45.0, 1.0), 0.5, 3000.0),
        ("skew_normal", (1.0, 2.0, 5.0), -20.0, 100.0),
        ("skew_normal", (1.0, 2.0, 5.0), -0.5, 10.0),
        ("exp_modified_normal", (1.0, 2.0, 3.0), -100.0, 400.0),
        ("skew_laplace", (1.0, 2.0, 0.3), -3000.0, 4000.0),
        ("poisson", (1000.0,), 10.0, 4000.0),
        ("binomial", (4000, 0.4), 10.0, 3500.0),
        ("negative_binomial", (900.0, 0.3), 5.0, 9000.0),
        ("negative_binomial_mean", (900.0, 1e10), 5.0, 1000.0),
        ("beta_binomial", (3000, 900.0, 800.0), 5.0, 2990.0),
        ("beta_negative_binomial", (200.5, 300.0, 400.0), 3.0, 2000.0),
    ],
)
def test_far_tails_and_their_gradients(name, parameters, low, high):
    law, is_discrete = native_law(name), DISTRIBUTIONS[name].discrete
    reference = log_sum_of_density if is_discrete else log_integral_of_density
    for function, x, sign in (("log_cdf", low, -1), ("log_ccdf", high, 1)):
        value, gradient = law.with_gradient(function, x, *parameters)
        assert value == pytest.approx(reference(name, x, parameters, sign), rel=1e-9)
        point = np.array([x, *parameters], float)
        steps = point * [not is_discrete, *(isinstance(parameter, float) for parameter in parameters)]
        expected = finite_differences(
            lambda move, at=point, steps=steps, function=function: law.value(function, *(at + steps * move)),
            0 * point,
            1e-3,
        )
        assert gradient * steps == pytest.approx(expected, rel=1e-6, abs=1e-4 if max(point) > 1e8 else 1e-7)


def student_t(x, df):
    return mp.log(mp.rf(df / 2, 0.5) / mp.sqrt(df * mp.pi)) - (df + 1) / 2 * mp.log1p(x * x / df)


def negative_binomial_mean(x, mean, size):
    return mp.log(mp.rf(size, x) / mp.factorial(x)) + x * mp.log(mean / (mean + size)) - size * mp.log1p(mean / size)


@pytest.mark.parametrize("huge", [1500.0, 5000.0, 1e8, 1e15])
def test_huge_shapes_lose_no_digits(huge):
    with mp.workdps(60):
        for name, point, position, reference in (
            ("student_t", (2.5, huge, 0.0, 1.0), 1, lambda df: student_t(2.5, df)),
            ("negative_binomial_mean", (7.0, 4.0, huge), 2, lambda size: negative_binomial_mean(7, 4, size)),
        ):
            value, gradient = native_law(name).with_gradient("log_density", *point)
            assert value == pytest.approx(float(reference(mp.mpf(huge))), abs=1e-11)
            assert huge * gradient[position] == pytest.approx(float(huge * mp.diff(reference, huge)), abs=1e-10)


@pytest.mark.parametrize(
    ("name", "parameters", "certain"),
    [
        ("poisson", (0.0,), 0),
        ("bernoulli", (0.0,), 0),
        ("bernoulli", (1.0,), 1),
        ("binomial", (0, 0.3), 0),
        ("binomial", (5, 0.0), 0),
        ("binomial", (5, 1.0), 5),
        ("negative_binomial", (3.0, 1.0), 0),
        ("negative_binomial", (0.0, 0.5), 0),
        ("negative_binomial_mean", (0.0, 2.0), 0),
        ("beta_binomial", (0, 1.0, 2.0), 0),
        ("hypergeometric", (3, 0, 2, 1.5), 2),
        ("categorical", (np.eye(10)[3],), 4),
    ],
)
def test_degenerate_laws(name, parameters, certain):
    law = native_law(name)
    value, gradient = law.with_gradient("log_density", certain, *parameters)
    assert value == pytest.approx(0.0, abs=1e-13)
    assert np.isfinite(gradient[1:]).all()
    assert [law.value("log_density", certain + step, *parameters) for step in (-1, 1, 1e18)] == [-inf] * 3
    assert [law.value("log_cdf", certain + step, *parameters) for step in (-1, 0, 1)] == [-inf, 0, 0]
    assert (law.draws(*parameters) == certain).all()


VAGUE_GAMMA = 0.001 * np.log(0.001) - special.gammaln(0.001)


@pytest.mark.parametrize(
    ("function", "value", "slope"),
    [
        (lambda u: continuous.gamma.log_density(exp(u), 0.001, 0.001), VAGUE_GAMMA + 0.999 * 2000, -0.999),
        (lambda u: continuous.inverse_gamma.log_density(exp(-u), 0.001, 0.001), VAGUE_GAMMA - 1.001 * 2000, 1.001),
        (lambda u: continuous.gamma.log_cdf(exp(u), 0.001, 1.0), -2 - special.gammaln(1.001), 0.001),
        (lambda u: continuous.beta.log_density(links.logistic(u), 0.5, 1.0), 1000 - np.log(2), -0.5),
        (lambda u: continuous.beta.log_density(links.logistic(-u), 1.0, 0.5), 1000 - np.log(2), -0.5),
        (lambda u: continuous.beta.log_cdf(links.logistic(u), 0.5, 1.0), -1000, 0.5),
        (lambda u: discrete.poisson.log_density(2, exp(u)), -4000 - np.log(2), 2),
        (lambda u: discrete.binomial.log_density(3, 3, links.logistic(u)), -6000, 3),
        (lambda u: discrete.bernoulli.log_density(0, links.logistic(-u)), -2000, 1),
        (lambda u: discrete.negative_binomial_mean.log_density(1, exp(u), 2.0), -2000, 1),
        (lambda u: discrete.ordered_logistic.log_density(3, u, np.array([-1.0, 0.0])), -2000, 1),
    ],
)
def test_values_that_underflow_keep_their_logs(function, value, slope):
    got, gradient = value_and_gradient(lambda point: function(point[0]), 1)([-2000.0])
    assert [got, *gradient] == pytest.approx([value, slope], rel=1e-12)


def test_draws_with_tiny_shapes_keep_their_logs():
    @kernel
    def fill(rng, logs, shape):
        for k in range(logs.shape[1]):
            logs[0, k] = log(continuous.gamma.draw(rng, shape, 1.0))
            logs[1, k] = log(continuous.beta.draw(rng, shape, 1.0))
            logs[2, k] = log1p(-continuous.beta.draw(rng, 1.0, shape))

    logs = np.zeros((3, 20_000))
    native(fill)(np.random.default_rng(2), logs, 1e-4)
    for row in logs:  # in each case, a power of the draw is uniform
        assert stats.kstest(np.exp(1e-4 * row), "uniform").statistic < dkw_bound(len(row))
    assert np.isin(native_law("beta").draws(1e-8, 1e-8), (0, 1)).all()


def test_huge_rates_are_drawn():
    assert native_law("poisson").draws(1e25) == pytest.approx(1e25)


def test_counts_may_be_integers_and_the_flat_density_is_zero():
    for name, args in (("binomial", (3, 8, 0.4)), ("poisson", (3, 2)), ("hypergeometric", (3, 7, 5, 6, 1))):
        distribution = DISTRIBUTIONS[name]
        for function in ("log_density", "log_cdf"):
            expected = native_law(name).value(function, *args)
            assert getattr(distribution, function)(*args) == pytest.approx(expected)
            assert native(getattr(distribution, function))(*args) == pytest.approx(expected)
    assert continuous.flat.log_density(3.0) == 0


@pytest.mark.parametrize("link", [links.logistic, links.normal_cdf, links.inverse_cloglog])
def test_binomial_regressions_vectorise(link):
    size, module = 1000, Module()
    trials = np.arange(size) % 9
    with module.function("main") as builder:
        eta = Array(builder.parameter(0, size), (size,))
        with loop(0, size) as k:
            n, x = Array.constant(trials)[k], Array.constant(trials // 3)[k]
            add_to_target(discrete.binomial.log_density(x, n, link(eta[k])))
        differentiate(builder, eta.pointer, builder.parameter(1, size, writable=True))
    compiled = Compiled(module)
    assert any(packed in compiled.machine_assembly() for packed in ("divpd", ".2d"))
    if link is links.logistic:
        operations = [node.op for node in module.functions["main"].walk()]
        costly = [op for op in operations if op in ("exp", "log", "log1p", "log1p_unit", "div", "lgamma", "if")]
        assert sorted(costly) == ["div", "exp", "log1p_unit"]
