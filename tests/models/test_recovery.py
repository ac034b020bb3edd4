"""Every family finds the parameters behind simulated data, under its default priors."""

import numpy as np
import pandas as pd
import pytest
from models.simulated import assert_recovers, sample
from scipy import stats
from scipy.special import expit

from lacewing import models

ROWS = 800


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def fitted(model):
    """Also draws the answer, so that every kind of model is seen to have a plot."""
    fit = sample(model, chains=2)
    assert model.plot(fit).axes[0].has_data()
    return fit


@pytest.mark.parametrize(
    ("family", "draw", "own"),
    [
        ("gaussian", lambda rng, eta: rng.normal(eta, 2), {"sigma": 2}),
        ("student_t", lambda rng, eta: eta + 2 * rng.standard_t(3, ROWS), {"sigma": 2, "nu": 3}),
        ("bernoulli", lambda rng, eta: np.where(rng.random(ROWS) < expit(eta), "yes", "no"), {}),
        ("binomial", lambda rng, eta: rng.binomial(9, expit(eta)), {}),
        ("poisson", lambda rng, eta: rng.poisson(np.exp(eta)), {}),
        ("negative_binomial", lambda rng, eta: rng.poisson(np.exp(eta) * rng.gamma(2, 0.5, ROWS)), {"dispersion": 0.5}),
        ("zero_inflated_poisson", lambda rng, eta: rng.poisson(np.exp(eta)) * (rng.random(ROWS) < 0.7), {"omega": 0.7}),
    ],
)
def test_regression(rng, family, draw, own):
    x, arm = rng.normal(size=ROWS), rng.choice(["control", "drug"], ROWS)
    table = {"y": draw(rng, 1 + 0.7 * x - 0.9 * (arm == "drug")), "x": x, "arm": arm}
    fit = fitted(models.regression("y ~ x + arm", table, family=family, trials=9 if family == "binomial" else None))
    assert_recovers(fit, {"beta[Intercept]": 1, "beta[x]": 0.7, "beta[arm=drug]": -0.9} | own)


def test_three_correlated_effects(rng):
    effects = rng.multivariate_normal(np.zeros(3), [[4, 1.2, 0], [1.2, 1, -0.25], [0, -0.25, 0.25]], 120)
    group, (a, b) = np.arange(1200) % 120, rng.normal(1, 1, (2, 1200))
    y = effects[group, 0] + effects[group, 1] * a + effects[group, 2] * b + rng.normal(0, 0.5, 1200)
    fit = fitted(models.regression("y ~ 1 + (a + b | g)", {"y": y, "a": a, "b": b, "g": group}))
    assert_recovers(fit, {"sd[1|g]": 2, "sd[a|g]": 1, "sd[b|g]": 0.5, "cor[1,a|g]": 0.6, "cor[a,b|g]": -0.5})
    assert np.corrcoef(fit["u"].sel(u_dim_1="a").mean(["chain", "draw"]), effects[:, 1])[0, 1] > 0.95


@pytest.mark.parametrize(
    ("family", "errors", "own", "side"),
    [
        ("exponential", stats.gumbel_l(), {}, "right"),
        ("weibull", stats.gumbel_l(scale=0.5), {"sigma": 0.5, "shape": 2}, "right"),
        ("lognormal", stats.norm(scale=0.8), {"sigma": 0.8}, "left"),
    ],
)
def test_survival(rng, family, errors, own, side):
    arm, limit = rng.choice(["a", "b"], 400), rng.uniform(50, 400, 400)
    life = np.exp(5 + 0.8 * (arm == "b") + errors.rvs(400, random_state=rng))
    time = np.minimum(life, limit) if side == "right" else np.maximum(life, limit)
    table = {"time": time, "seen": time == life, "arm": arm}
    model = models.survival(f'Surv(time, seen, type="{side}") ~ arm', table, family=family)
    fit = fitted(model)
    assert_recovers(fit, {"beta[Intercept]": 5, "beta[arm=b]": 0.8} | own)
    curves = model.curves(fit, {"arm": ["a", "b"]}, [0, 200]).mean(["chain", "draw"])
    np.testing.assert_allclose(curves, np.column_stack([[1, 1], errors.sf(np.log(200) - [5, 5.8])]), atol=0.08)


def test_changes_in_measurements(rng):
    table = {"level": np.repeat([10, 14, 11], [40, 30, 50]) + rng.normal(size=120)}
    fit = fitted(models.changepoint("level", table, changes=2))
    assert_recovers(fit, {"mean[1]": 10, "mean[2]": 14, "mean[3]": 11, "sigma": 1})
    np.testing.assert_allclose(fit["change"].median(["chain", "draw"]), [40, 70], atol=2)


def test_a_smooth_change_in_overdispersed_counts(rng):
    days, people = pd.date_range("2020-01-01", periods=366), rng.uniform(500, 2000, 366)
    rate = 0.02 + 0.1 * expit((np.arange(366) - 183) / 18.3)
    table = {"day": days.astype(str), "cases": rng.poisson(people * rate * rng.gamma(10, 0.1, 366)), "people": people}
    fit = fitted(models.changepoint("cases", table, time="day", exposure="people", smooth=True))
    assert_recovers(
        fit, {"change": 2020.5, "width": 0.05, "rate[before]": 0.02, "rate[after]": 0.12, "dispersion": 0.1}
    )


def test_intensities(rng):
    year = np.arange(1900, 2000)
    table = {"year": year, "events": rng.poisson(np.exp(2 + 0.02 * (year - 1950)))}
    fit = fitted(models.intensity("events", table, time="year", trend="linear"))
    assert_recovers(fit, {"beta[year]": 0.02, "intensity[1950]": np.exp(2)})
    rate = np.exp(2 + np.sin(year / 8))
    fit = fitted(models.intensity("events", table | {"events": rng.poisson(rate)}, time="year"))
    assert_recovers(fit, {f"intensity[{year[t]}]": rate[t] for t in range(5, 100, 10)})


@pytest.mark.parametrize(("family", "df"), [("gaussian", np.inf), ("student_t", 4)])
def test_a_growth_curve_with_gaps(rng, family, df):
    ages, shape = np.array([1, 2, 5]), np.array([[1, 0.6, 0.6], [0.6, 1, 1], [0.6, 1, 4]])
    y = stats.multivariate_t(10 * (1 - np.exp(-0.4 * ages)), shape, df).rvs(250, random_state=rng)
    table = pd.DataFrame(np.where(rng.random(y.shape) < 0.05, np.nan, y), columns=list("abc"))
    curve, priors = "top * (1 - exp(-speed * time))", {"top": "normal(0, 30)", "speed": "lognormal(0, 1)"}
    fit = fitted(models.multivariate(list("abc"), table, times=ages, mean=curve, family=family, priors=priors))
    truth = {"theta[top]": 10, "theta[speed]": 0.4, "sigma[c]": 2, "cor[a,b]": 0.6, "Sigma[b,c]": 1}
    assert_recovers(fit, truth | ({"nu": 4} if df == 4 else {}))


@pytest.mark.parametrize("family", ["gaussian", "student_t"])
def test_a_monthly_autoregression_with_a_gap(rng, family):
    errors, y = rng.normal(size=500) if family == "gaussian" else rng.standard_t(4, 500), np.zeros(500)
    for t in range(3, 500):
        y[t] = 0.9 * y[t - 1] - 0.6 * y[t - 2] + 0.3 * y[t - 3] + 2 * errors[t]
    table = pd.DataFrame({"y": y + 50, "month": pd.date_range("1980-01-31", periods=500, freq="ME")}).drop(
        range(12, 18)
    )
    fit = fitted(models.autoregression("y", table, time="month", order=3, family=family))
    assert_recovers(
        fit, {"phi[1]": 0.9, "phi[2]": -0.6, "phi[3]": 0.3, "mean": 50, "sigma": 2, "y[1981-02-28]": y[13] + 50}
    )


def test_covariates_missing_at_random(rng):
    """They go missing with a high response, which biases a fit to the complete rows."""
    z = rng.normal(size=ROWS)
    x, is_wet = 5 + z + rng.normal(size=ROWS), rng.random(ROWS) < expit(z)
    y = 1 + 0.8 * x - z + is_wet * (2 + 0.5 * z) + rng.normal(size=ROWS)
    table = pd.DataFrame({"y": y, "x": x, "z": z, "soil": np.where(is_wet, "wet", "dry")})
    for name in ("x", "soil"):
        table[name] = table[name].mask(rng.random(ROWS) < 0.6 * (y > 6.5))
    model = models.regression("y ~ x + z * soil", table)
    fit = fitted(model)
    assert_recovers(fit, {"beta[x]": 0.8, "beta[z]": -1, "beta[soil=wet]": 2, "beta[z:soil=wet]": 0.5, "sigma": 1})
    assert sum("missing at random" in notice for notice in model.notices) == 2
    imputed = fit["x1"].mean(["chain", "draw"])
    assert abs(imputed.mean() - x[table.x.isna()].mean()) < 0.2 < imputed.mean() - table.x.mean()


def test_a_selection_model_undoes_the_loss_of_high_responses(rng):
    x = rng.normal(size=ROWS)
    y = 3 + x + rng.normal(size=ROWS)
    table = {"y": np.where(rng.random(ROWS) < expit(1 - 1.5 * (y - 3)), y, np.nan), "x": x}
    assert_recovers(fitted(models.regression("y ~ x", table, selection=True)), {"beta[1]": 3, "selection[y]": -1.5})
    assert sample(models.regression("y ~ x", table))["beta[Intercept]"].quantile(0.999) < 3
