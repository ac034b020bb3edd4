"""Neither the unit nor the origin of a column changes a conclusion."""

import numpy as np
import pandas as pd
import pytest
from models.simulated import COAL, STANDARD_ERRORS, grouped, sample

from lacewing import models

CHANGES = pytest.mark.parametrize(("unit", "origin"), [(1e6, 0), (1e-6, 0), (1, 2000)])


def assert_same(fit, arrays, other_fit, other_arrays):
    first, second = (
        f.summary(dict(zip("abcdef", a, strict=False))) for f, a in [(fit, arrays), (other_fit, other_arrays)]
    )
    error = np.hypot(first.mcse_mean, second.mcse_mean)
    np.testing.assert_array_less(np.abs(first["mean"] - second["mean"]), STANDARD_ERRORS * error)
    np.testing.assert_allclose(first.sd, second.sd, rtol=0.15)


@pytest.fixture(scope="module")
def table():
    """Small, so that priors matter."""
    return grouped().query("site < 12").iloc[::4].assign(days=lambda rows: np.exp(rows.nested))


@CHANGES
@pytest.mark.parametrize(
    ("formula", "family"),
    [("count ~ x * soil + I(x^2) + (x|site)", "poisson"), ("nested ~ 0 + soil + soil:x", "gaussian")],
)
def test_regression(table, formula, family, unit, origin):
    results = []
    for a, b in [(1, 0), (unit, origin)]:
        model = models.regression(formula, table.assign(x=a * table.x + b), family=family)
        fit = sample(model)
        means = model.expected(fit, {"x": a * np.array([0, 1, 2]) + b, "soil": ["clay", "loam", "sand"]})
        results += [fit, [np.log(means), a * fit["sd[x|site]"]] if family == "poisson" else [means, fit["sigma"]]]
    assert_same(*results)


@CHANGES
def test_the_response_and_a_slope_of_its_own(table, unit, origin):
    results = []
    for a, b in [(1, 0), (unit, origin)]:
        fit = sample(
            models.regression("sloped ~ x + (x || site)", table.assign(sloped=a * table.sloped + b, x=table.x / a))
        )
        results += [fit, [(fit["beta[1]"] - b) / a, fit["beta[x]"] / a**2, fit["sd[x|site]"] / a**2, fit["sigma"] / a]]
    assert_same(*results)


@CHANGES
def test_survival_with_an_incomplete_covariate(table, unit, origin):
    results, x = [], table.x.mask(np.arange(len(table)) % 7 == 0)
    for a, b in [(1, 0), (unit, origin)]:
        model = models.survival("Surv(days, found) ~ x", table.assign(x=a * x + b, days=a * table.days))
        fit = sample(model)
        results += [fit, [a * fit["beta[x]"], fit["shape"], model.curves(fit, {"x": [a + b]}, [3 * a])]]
    assert_same(*results)


@pytest.mark.parametrize(
    ("build", "options"),
    [(models.changepoint, {}), (models.intensity, {"trend": "linear"}), (models.intensity, {"trend": "gp"})],
)
def test_counts_through_time(build, options):
    results, coal = [], pd.read_csv(COAL)
    for years in [coal.year, (coal.year - 1850) * 1e6]:
        fit = sample(build("disasters", coal.assign(year=years), time="year", **options))
        results += [fit, [fit["intensity"][..., [10, 39, 80]]]]
    assert_same(*results)
