import mpmath as mp
import numpy as np
import pytest
from library.laws import LAWS, dkw_bound
from numerics import finite_differences
from scipy import special, stats

from lacewing.compiler.kernels import kernel
from lacewing.compiler.native import native, value_and_gradient
from lacewing.library.continuous import flat, gamma, normal, student_t
from lacewing.library.discrete import binomial, categorical, poisson
from lacewing.library.truncation import draw_between, log_mass_between, quantile

inf, nan = np.inf, np.nan
WEIGHTS = np.array([1.0, 1e-9, 0.0, 3e-9, 2.0])


@kernel
def fill(distribution, rng, draws, lower, upper, parameters):
    for k in range(len(draws)):
        draws[k] = draw_between(distribution, rng, lower, upper, *parameters)


def draws_between(distribution, lower, upper, *parameters, count=4000):
    draws = np.zeros(count)
    native(fill)(distribution, np.random.default_rng(3), draws, float(lower), float(upper), parameters)
    return draws


def test_normal_masses_and_gradients():
    evaluate = value_and_gradient(lambda p: log_mass_between(normal, p[0], p[1], p[2], p[3]), 4)
    for lower, upper in [(-1, 2), (200, 201), (-201, -200), (-inf, -90), (90, inf), (-inf, inf), (3, 3.01)]:
        value, gradient = evaluate([lower, upper, 0.5, 2.0])
        a, b = (lower - 0.5) / 2, (upper - 0.5) / 2
        assert value == pytest.approx(float(mp.log(mp.ncdf(-a) - mp.ncdf(-b) if a > 0 else mp.ncdf(b) - mp.ncdf(a))))
        point = np.array([lower, upper, 0.5, 2.0])
        expected = finite_differences(lambda move, point=point: evaluate(point + move)[0], np.zeros(4))
        assert gradient == pytest.approx(expected, rel=1e-6, abs=1e-7)
    assert evaluate([2, 1, 0, 1])[0] == -inf
    assert np.isnan(evaluate([nan, 1, 0, 1])[0])


def test_a_half_t_has_a_slope_where_its_location_is_the_bound():
    _, gradient = value_and_gradient(lambda p: log_mass_between(student_t, 0.0, inf, 3.0, p[0], 1.0), 1)([0.0])
    assert gradient == pytest.approx([2 * stats.t.pdf(0, 3)])


@pytest.mark.parametrize(("lower", "upper"), [(1, inf), (2, 2), (1.5, 4.5), (-inf, 0), (300, 320), (-3, inf)])
def test_discrete_bounds_are_inclusive(lower, upper):
    counts = np.arange(400)
    expected = special.logsumexp(stats.poisson.logpmf(counts[(lower <= counts) & (counts <= upper)], 2.5))
    assert log_mass_between(poisson, lower, upper, 2.5) == pytest.approx(expected)
    assert native(log_mass_between)(poisson, float(lower), float(upper), 2.5) == pytest.approx(expected)


def test_constant_bounds_that_cut_nothing_cost_nothing():
    def constant(point):
        masses = [log_mass_between(gamma, 0, inf, point[0], 1.0), log_mass_between(flat, point[0], 3.0)]
        assert masses == [0, 0]
        assert log_mass_between(normal, -inf, 1.0, point[0], 1.0) is normal.log_cdf(1.0, point[0], 1.0)
        return point[0]

    value_and_gradient(constant, 1)


@pytest.mark.parametrize(
    ("distribution", "parameters", "ranges"),
    [
        (normal, (0.0, 1.0), [(-1, 2), (1.5, inf), (500, inf), (-inf, -40), (-1e-3, 2e-3), (-31, -30.99)]),
        (gamma, (3.0, 2.0), [(900, inf), (-inf, 1e-100), (4, 5)]),
        (poisson, (2.5,), [(1, inf), (300, inf), (8.5, 10), (0, 0)]),
        (binomial, (900.0, 0.5), [(-inf, 20), (890, inf)]),
        (categorical, (WEIGHTS,), [(2, 4)]),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_draws_follow_the_truncated_cdf(distribution, parameters, ranges):
    log_mass = native(log_mass_between)
    for lower, upper in np.array(ranges, float):
        draws = np.sort(draws_between(distribution, lower, upper, *parameters))
        assert lower <= draws[0] <= draws[-1] <= upper
        points = draws[::100]
        logs = np.array([log_mass(distribution, lower, x, *parameters) for x in (*points, upper)])
        empirical = np.searchsorted(draws, points, "right") / len(draws)
        assert np.abs(empirical - np.exp(logs[:-1] - logs[-1])).max() < dkw_bound(len(draws))


@pytest.mark.parametrize(
    ("distribution", "args"),
    [
        (normal, (2, 1, 0.0, 1.0)),
        (normal, (nan, 1, 0.0, 1.0)),
        (normal, (0, nan, 0.0, 1.0)),
        (normal, (0, 1, nan, 1.0)),
        (gamma, (-2, -1, 3.0, 2.0)),
        (poisson, (1, inf, 0.0)),
        (poisson, (1.2, 1.8, 2.0)),
        (binomial, (11, 12, 10.0, 0.5)),
        (categorical, (3, 3, WEIGHTS)),
    ],
)
def test_a_range_without_mass_gives_nan(distribution, args):
    assert np.isnan(draws_between(distribution, *args, count=5)).all()


@pytest.mark.parametrize("distribution", [normal, gamma, student_t, poisson, binomial], ids=lambda d: d.name)
def test_quantiles(distribution):
    parameters = tuple(map(float, LAWS[distribution.name].cases[0]))
    reference, search = LAWS[distribution.name].reference(*parameters), native(quantile)
    levels = [1e-30, 0.01, 0.4, 0.77, 1 - 1e-9]
    found = [search(distribution, level, *parameters) for level in (0.0, *levels, 1.0)]
    assert found == pytest.approx([reference.support()[0], *reference.ppf(levels), reference.support()[1]], rel=1e-8)
    assert quantile(distribution, 0.4, *parameters) == pytest.approx(found[3])
    assert np.isnan([search(distribution, 1.5, *parameters), search(distribution, 0.0, *parameters[:-1], -1.0)]).all()
    if distribution.discrete:
        assert [search(distribution, reference.cdf(k), *parameters) for k in range(4)] == [0, 1, 2, 3]


def test_a_searched_quantile_has_derivatives():
    evaluate = value_and_gradient(lambda p: quantile(gamma, p[0], p[1], p[2]), 3)
    for point in ([0.1, 2.5, 3.0], [0.9, 0.5, 3.0]):
        assert evaluate(point)[1] == pytest.approx(finite_differences(lambda p: evaluate(p)[0], point), rel=1e-7)
