"""What holds for every univariate distribution, checked against SciPy."""

import functools

import numpy as np
import pytest
from library.laws import DISTRIBUTIONS, DRAWS, FUNCTIONS, LAWS, dkw_bound, native_law
from numerics import finite_differences

from lacewing.compiler.kernels import kernel
from lacewing.compiler.native import value_and_gradient

LEVELS = np.array([1e-5, 0.013, 0.31, 0.62, 0.97, 1 - 1e-5])

pytestmark = [pytest.mark.parametrize("name", LAWS), pytest.mark.filterwarnings("ignore::RuntimeWarning")]


@functools.cache
def cases(name):
    """Parameters, their reference, and points from all over it."""
    references = [LAWS[name].reference(*parameters) for parameters in LAWS[name].cases]
    return [(p, law, np.unique(law.ppf(LEVELS))) for p, law in zip(LAWS[name].cases, references, strict=True)]


def test_values_are_scipys(name):
    for parameters, law, points in cases(name):
        log_density = law.logpmf if DISTRIBUTIONS[name].discrete else law.logpdf
        for function, reference in zip(FUNCTIONS, (log_density, law.logcdf, law.logsf), strict=True):
            values = np.array([native_law(name).value(function, x, *parameters) for x in points])
            assert np.exp(values) == pytest.approx(np.exp(reference(points)), rel=1e-8, abs=1e-11), function


def test_a_stated_mean_is_scipys(name):
    for parameters, law, _ in cases(name) if DISTRIBUTIONS[name].mean else []:
        expected = law.mean() if np.isfinite(law.mean()) else law.median()
        assert DISTRIBUTIONS[name].mean(*parameters) == pytest.approx(expected, rel=1e-9, abs=1e-12)


def test_plain_python_equals_compiled(name):
    parameters, _, points = cases(name)[0]
    for function in FUNCTIONS:
        plain = getattr(DISTRIBUTIONS[name], function)(float(points[1]), *parameters)
        assert plain == pytest.approx(native_law(name).value(function, points[1], *parameters), rel=1e-11)
    first = DISTRIBUTIONS[name].draw(np.random.default_rng(1), *parameters)
    assert first == pytest.approx(native_law(name).draws(*parameters)[0])


@pytest.mark.parametrize("function", FUNCTIONS)
def test_gradients_match_finite_differences(name, function):
    law, distribution = native_law(name), DISTRIBUTIONS[name]
    fixed = [0, *(k + 1 for k in LAWS[name].whole)] if distribution.discrete else []
    for parameters, reference, points in cases(name):
        for x in points:
            point = np.hstack([x, *parameters]).astype(float)
            value, gradient = law.with_gradient(function, *point)
            assert np.isfinite(gradient).all()
            # Steps are relative, and stay well inside the support.
            room = 1.0 if distribution.discrete else min(1.0, *np.abs(np.subtract(reference.support(), x) / x))
            if value == -np.inf or room < 1e-3:
                continue
            steps = np.where(point == 0, 1.0, point) * 1e-2 * room
            steps[fixed] = 0.0
            expected = finite_differences(
                lambda move, point=point, steps=steps: law.value(function, *(point + steps * move)), 0 * point, 1e-2
            )
            assert gradient * steps == pytest.approx(expected, rel=1e-5, abs=5e-8), point


def test_loops_over_data_with_constant_or_unknown_parameters(name):
    distribution, (parameters, _, points) = DISTRIBUTIONS[name], cases(name)[0]
    data = points[:-1].astype(int) if distribution.discrete and len(points) > 1 else points

    @kernel
    def total(point):
        last = point if distribution.rank_of(-1) else point[0]
        result = distribution.log_cdf(data[0], *parameters)
        for x in data:
            result += distribution.log_density(x, *parameters[:-1], last) + distribution.log_cdf(x, *parameters)
        return result

    size = np.size(parameters[-1])
    value, gradient = value_and_gradient(total, size)(parameters[-1])
    densities, slopes = zip(*(native_law(name).with_gradient("log_density", x, *parameters) for x in data), strict=True)
    tails = [native_law(name).value("log_cdf", x, *parameters) for x in (data[0], *data)]
    assert [value, *gradient] == pytest.approx([sum(densities) + sum(tails), *sum(slopes)[-size:]])


def test_draws_follow_the_cdf(name):
    for parameters, law, _ in cases(name):
        draws = np.sort(native_law(name).draws(*parameters))
        points = draws[:: DRAWS // 40]
        empirical = np.searchsorted(draws, points, "right") / DRAWS
        assert np.abs(empirical - law.cdf(points)).max() < dkw_bound(DRAWS)


def test_support_and_beyond(name):
    distribution, law = DISTRIBUTIONS[name], native_law(name)
    for parameters, reference, _ in cases(name):
        least, greatest = distribution.support(*parameters)
        assert (least, greatest) == pytest.approx(reference.support())
        for x, tails in ((least - 1, (-np.inf, 0)), (-np.inf, (-np.inf, 0)), (greatest + 1, (0, -np.inf))):
            for function, expected in zip(FUNCTIONS[1:], tails, strict=True):
                value, gradient = law.with_gradient(function, x, *parameters)
                assert value == expected
                assert not gradient.any()
            assert law.value("log_density", x, *parameters) == -np.inf or name == "von_mises"
        if distribution.discrete:
            assert law.value("log_density", least + 0.5, *parameters) == -np.inf
            assert law.value("log_cdf", least + 0.5, *parameters) == law.value("log_cdf", least, *parameters)
        elif np.isfinite(least):
            at, nearer, near = (law.value("log_density", least + gap, *parameters) for gap in (0, 1e-100, 1e-50))
            assert at == pytest.approx(np.inf if nearer > near + 1 else -np.inf if nearer < near - 1 else nearer)


def test_invalid_parameters_give_no_density_and_no_draw(name):
    law, invalid = native_law(name), LAWS[name].invalid
    assert DISTRIBUTIONS[name].domain
    assert law.value("log_density", 1.0, *invalid) == DISTRIBUTIONS[name].log_density(1.0, *invalid) == -np.inf
    assert np.isnan(law.value("log_cdf", 1.0, *invalid))
    assert np.isnan(law.draws(*invalid)).all()


def test_nan_never_gives_a_number(name):
    parameters, _, points = cases(name)[0]
    point = np.hstack([points[0], *parameters]).astype(float)
    for k in range(len(point)):
        spoiled = np.where(np.arange(len(point)) == k, np.nan, point)
        assert not any(native_law(name).value(function, *spoiled) > -np.inf for function in FUNCTIONS)
        assert k == 0 or np.isnan(native_law(name).draws(*spoiled[1:])).all()


def test_quantiles_invert_the_cdf(name):
    quantile = DISTRIBUTIONS[name].quantile
    for parameters, _, points in cases(name) if quantile else ():
        assert [quantile(level, *parameters) for level in LEVELS] == pytest.approx(points, rel=1e-9)
