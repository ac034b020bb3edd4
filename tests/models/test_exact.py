"""Posteriors that are known in closed form, or by summing SciPy's densities over a grid."""

import numpy as np
import pandas as pd
import pytest
from models.simulated import COAL, assert_matches, assert_matches_grid, sample
from scipy import stats
from scipy.special import expit, gammaln, logsumexp

from lacewing import models

FLAT = {"Intercept": "flat", "beta": "flat", "sigma": "1/sigma"}


def test_seeds_have_a_beta_posterior():
    seeds = {"alive": np.repeat(np.arange(9), [1, 2, 1, 3, 6, 6, 1, 0, 0])}
    model = models.regression("alive ~ 1", seeds, family="binomial", trials=8, priors={"probability": "flat"})
    assert_matches(sample(model), "probability", stats.beta(74, 88).mean(), stats.beta(74, 88).std())


def test_flat_priors_give_least_squares():
    rng = np.random.default_rng(1)
    year, arm = rng.integers(1990, 2020, 30), rng.integers(2, size=30)
    y = 0.1 * year + arm + rng.normal(size=30)
    fit = sample(models.regression("y ~ year * arm", {"y": y, "year": year, "arm": arm}, priors=FLAT))
    inverse = np.linalg.pinv(matrix := np.column_stack([np.ones(30), year, arm, year * arm]))
    squares = np.sum((y - matrix @ inverse @ y) ** 2)
    assert_matches(fit, "beta", inverse @ y, np.sqrt(np.diag(inverse @ inverse.T) * squares / (26 - 2)))


def test_given_priors_are_in_the_units_of_the_data():
    rng = np.random.default_rng(2)
    matrix = np.column_stack([np.ones(12), rng.normal(10, 3, 12), rng.normal(-5, 0.1, 12)])
    y, precision = rng.normal(size=12), np.diag([1 / 4, 100, 0])
    priors = {"Intercept": "normal(3, 2)", "beta[a]": "normal(0.2, 0.1)", "b": "flat", "sigma": 1}
    fit = sample(models.regression("y ~ a + b", {"y": y, "a": matrix[:, 1], "b": matrix[:, 2]}, priors=priors))
    covariance = np.linalg.inv(matrix.T @ matrix + precision)
    assert_matches(fit, "beta", covariance @ (matrix.T @ y + precision @ [3, 0.2, 0]), np.sqrt(np.diag(covariance)))
    assert (fit["sigma"] == 1).all()


@pytest.fixture
def collinear():
    rng = np.random.default_rng(3)
    matrix = stats.zscore(rng.normal(size=(15, 1)) + 0.3 * rng.normal(size=(15, 3)), ddof=1)
    return matrix, matrix @ [3, 0, -1] + rng.normal(0, 2, 15)


def test_ridge_and_its_path_are_the_ridge_estimator(collinear):
    matrix, y = collinear
    table = pd.DataFrame(matrix * [1, 100, 1] + 7, columns=list("abc")).assign(y=y)
    model = models.regression("y ~ a + b + c", table, ridge=0.5, priors={"sigma": 2})
    inverses = {penalty: np.linalg.inv(matrix.T @ matrix + penalty * np.eye(3)) for penalty in (0.5, 20)}
    units = np.array([1, 100, 1])
    mean, sd = inverses[0.5] @ matrix.T @ y, 2 * np.sqrt(np.diag(inverses[0.5]))
    assert_matches(sample(model), "beta[2:4]", mean / units, sd / units)
    path = model.shrinkage_path(list(inverses), seed=1)
    assert list(path) == ["a", "b", "c"]
    np.testing.assert_allclose(path, [inverse @ matrix.T @ y for inverse in inverses.values()], atol=0.1)
    assert len(model.plot_path([1, 10], seed=1).axes[0].get_legend().get_texts()) == 3


def test_learned_penalty(collinear):
    matrix, y = collinear
    table = pd.DataFrame(matrix, columns=list("abc")).assign(y=y)
    priors = {"sigma": 2, "ridge.sd": "exponential(1)"}
    fit = sample(models.regression("y ~ 0 + a + b + c", table, ridge="learn", priors=priors), min_ess=1000)
    sds = np.linspace(0.01, 12, 400)
    evidence = [stats.multivariate_normal.logpdf(y, cov=4 * np.eye(15) + sd**2 * matrix @ matrix.T) for sd in sds]
    assert_matches_grid(fit, evidence - sds, **{"ridge.sd": sds})
    np.testing.assert_allclose(fit["penalty"], 4 / fit["ridge.sd"] ** 2)


def test_omega_is_the_share_that_can_have_counts():
    y = np.repeat([0, 1, 2, 3, 4], [70, 8, 10, 7, 5])
    priors = {"mean": "gamma(0.5, 0.01)"}
    fit = sample(models.regression("y ~ 1", {"y": y}, family="zero_inflated_poisson", priors=priors))
    mean, omega = np.ix_(np.linspace(0.5, 4.5, 150), np.linspace(0.1, 0.9, 150))
    rows = sum(np.log(omega * stats.poisson.pmf(count, mean) + (1 - omega) * (count == 0)) for count in y)
    assert_matches_grid(fit, rows + stats.gamma.logpdf(mean, 0.5, scale=100), mean=mean, omega=omega)


def test_overdispersed_plants():
    counts = np.bincount(alive := pd.read_csv(COAL.with_name("plants.csv")).Y)
    priors = {"Intercept": "normal(0, 100)", "sd": "uniform(0, 10000)"}
    table = {"alive": alive, "plant": alive.index}
    fit = sample(models.regression("alive ~ 1 + (1|plant)", table, family="binomial", trials=8, priors=priors))
    (a, sd), z = np.ix_(np.linspace(-1.6, 1.6, 40), np.linspace(1.7, 5.5, 50)), np.linspace(-6, 6, 200)
    chances = expit(a[..., None] + sd[..., None] * z)
    rows = sum(n * np.log(stats.binom.pmf(k, 8, chances) @ stats.norm.pdf(z)) for k, n in enumerate(counts))
    assert_matches_grid(fit, rows, beta=a, sd=sd)


def test_censored_exponential_lifetimes_have_a_gamma_posterior():
    lives = np.random.default_rng(4).exponential(6, 40)
    table = {"years": [*np.minimum(lives, 8), np.nan], "failed": [*(lives < 8), np.nan]}
    fit = sample(
        models.survival("Surv(years, failed) ~ 1", table, family="exponential", priors={"rate": "gamma(1, 1)"})
    )
    exact = stats.gamma(1 + np.sum(lives < 8), scale=1 / (1 + np.minimum(lives, 8).sum()))
    assert_matches(fit, "rate", exact.mean(), exact.std())
    assert fit["y"].isel(y_dim_0=slice(-1)).min() > 8 > fit["y[41]"].min()


@pytest.mark.parametrize(("family", "errors"), [("weibull", stats.gumbel_l), ("lognormal", stats.norm)])
def test_every_kind_of_censoring(family, errors):
    lives = np.exp(3 + 0.6 * errors.rvs(size=40, random_state=5))
    lower, upper = lives.copy(), lives.copy()
    lower[:15], upper[:15] = np.floor(lives[:15] / 10) * 10, np.ceil(lives[:15] / 10) * 10
    lower[lives > 30], upper[lives > 30] = 30, np.inf
    lower[lives < 10], upper[lives < 10] = 0, 10
    table = pd.DataFrame({"lo": lower, "hi": upper}).replace([0, np.inf], np.nan)
    priors = {"Intercept": "flat", "sigma": "1/sigma"}
    model = models.survival('Surv(lo, hi, type="interval2") ~ 1', table, family=family, priors=priors)
    fit = sample(model)
    mu, sigma = np.ix_(np.linspace(2.2, 3.9, 120), np.linspace(0.25, 1.6, 120))
    law, density = errors(mu, sigma), -np.log(sigma)
    with np.errstate(divide="ignore"):
        for low, high in np.log([lower, upper]).T:
            density = density + (law.logpdf(low) if low == high else np.log(law.cdf(high) - law.cdf(low)))
    assert_matches_grid(
        fit.derive(alive=model.curves(fit, times=[20])), density, beta=mu, sigma=sigma, alive=law.sf(np.log(20))
    )


def coal_evidence(first, last):
    """Of the years first to last - 1, counted from 0, having one rate with a Gamma(2, 1) prior; and that rate's law."""
    sums = np.concatenate([[0], np.cumsum(pd.read_csv(COAL).disasters)])
    shape, rate = 2 + sums[last] - sums[first], 1 + np.abs(last - first)
    return gammaln(np.abs(shape)) - shape * np.log(rate), shape, rate


def test_one_change_in_the_coal_counts():
    shuffled = pd.read_csv(COAL).sample(frac=1, random_state=1)
    model = models.changepoint("disasters", shuffled, time="year", priors={"rate": "gamma(2, 1)"})
    fit, k = sample(model), np.arange(1, 112)
    (before, shape, rate), (after, *_) = coal_evidence(0, k), coal_evidence(k, 112)
    weights = np.exp(before + after - logsumexp(before + after))
    np.testing.assert_allclose(model.dates(fit).loc[1850 + k, "change"], weights, atol=0.03)
    mean = weights @ (shape / rate)
    assert_matches(fit, "rate[before]", mean, np.sqrt(weights @ (shape * (shape + 1) / rate**2) - mean**2))
    assert_matches_grid(fit, before + after, change=1850 + k)


def test_two_changes_in_the_coal_counts():
    model = models.changepoint("disasters", COAL, time="year", changes=2, priors={"rate": "gamma(2, 1)"})
    first, second = np.triu_indices(111, 1) + np.ones((2, 1), int)
    density = coal_evidence(0, first)[0] + coal_evidence(first, second)[0] + coal_evidence(second, 112)[0]
    weights, dates = np.exp(density - logsumexp(density)), model.dates(sample(model))
    for column, positions in zip(dates, [first, second], strict=True):
        np.testing.assert_allclose(dates[column].cumsum(), np.bincount(positions - 1, weights, 112).cumsum(), atol=0.06)


def test_a_smooth_change_in_the_coal_counts():
    priors = {"rate[before]": 3.2, "rate[after]": 0.9, "width": "normal(0, 2)"}
    fit, coal = (
        sample(models.changepoint("disasters", COAL, time="year", smooth=True, priors=priors)),
        pd.read_csv(COAL),
    )
    change, width = np.ix_(np.arange(1875.05, 1905, 0.1), np.arange(0.05, 9, 0.1))
    rows = sum(stats.poisson.logpmf(y, 3.2 - 2.3 * expit((year - change) / width)) for year, y in coal.to_numpy())
    assert_matches_grid(fit, rows + stats.norm.logpdf(width, 0, 2), change=change, width=width)


def test_a_growth_line_under_an_inverse_wishart_prior():
    rng, ages = np.random.default_rng(6), np.array([8, 8.5, 9, 9.5])
    y = 30 + 2 * ages + rng.normal(0, 2, (20, 1)) + rng.normal(0, 0.6, (20, 4))
    long = {"length": y.ravel(), "age": np.tile(ages, 20), "child": np.repeat(np.arange(20), 4)}
    priors = {"Intercept": "flat", "age": "flat", "Sigma": "inverse_wishart(4, 1)"}
    fit = sample(
        models.multivariate("length", long, time="age", subject="child", covariance="inverse_wishart", priors=priors)
    )
    # With Sigma integrated out, the line is Student's t about the generalised least-squares fit.
    line, weight = np.column_stack([np.ones(4), ages]), np.linalg.inv(np.eye(4) + 19 * np.cov(y.T))
    spread = np.linalg.inv(line.T @ weight @ line)
    residual = y.mean(axis=0) - line @ (best := spread @ line.T @ weight @ y.mean(axis=0))
    assert_matches(fit, "beta", best, np.sqrt(np.diag(spread) * (1 / 20 + residual @ weight @ residual) / (22 - 2)))


def test_correlations_without_evidence_keep_their_lkj_prior():
    table = pd.DataFrame(np.where(np.eye(4), 1, np.nan), columns=list("abcd"))
    fit = sample(models.multivariate(list("abcd"), table, priors={"cor": "lkj(2)", "sigma": 1, "mu": 0}))
    assert_matches(fit, "cor", np.zeros(6), np.full(6, 2 * stats.beta(3, 3).std()))


def test_autoregression_with_a_gap_and_a_forecast():
    rng, y = np.random.default_rng(7), np.full(60, 20.0)
    for t in range(1, 60):
        y[t] = 20 + 0.6 * (y[t - 1] - 20) + rng.normal(0, 5)
    table = pd.DataFrame({"year": np.arange(1900, 1960), "y": y}).drop(30)
    priors = {"mean": 20, "phi": "normal(0.5, 0.45)", "1/sigma^2": "gamma(0.3, 1)"}
    model = models.autoregression("y", table, time="year", forecast=2, priors=priors)
    fit, (phi, tau) = sample(model), np.ix_(np.linspace(-0.1, 1.2, 150), np.linspace(0.01, 0.11, 150))
    y, sigma = y - 20, tau**-0.5
    density = stats.norm.logpdf(phi, 0.5, 0.45) + stats.gamma.logpdf(tau, 0.3)
    density += sum(stats.norm.logpdf(y[t], phi * y[t - 1], sigma) for t in range(1, 60) if t not in (30, 31))
    density += stats.norm.logpdf(y[31], phi**2 * y[29], sigma * np.sqrt(1 + phi**2))
    assert_matches_grid(fit, density, phi=phi, sigma=sigma)
    weights = np.exp(density - logsumexp(density))
    for name, mean, variance in [
        ("y[1930]", phi * (y[29] + y[31]) / (1 + phi**2), sigma**2 / (1 + phi**2)),
        ("y[1961]", phi**2 * y[59], sigma**2 * (1 + phi**2)),
    ]:
        centre = np.sum(weights * mean)
        assert_matches(fit, name, 20 + centre, np.sqrt(np.sum(weights * (variance + (mean - centre) ** 2))))
    assert list(model.forecast(fit).index) == [1960, 1961]


def test_the_process_has_a_matern_covariance():
    table = {"n": [0] * 81, "at.risk": [1e-30] * 81}  # too little exposure to tell anything
    priors = {"Intercept": 0, "amplitude": 0.5, "lengthscale": 5}
    logs = np.log(sample(models.intensity("n", table, exposure="at.risk", priors=priors))["intensity"]).values
    lags = np.array([2, 5, 10, 20])
    apart = np.sqrt(3) * lags / 5
    variogram = np.var(logs[..., 30 + lags] - logs[..., [30]], axis=(0, 1)) / 2
    np.testing.assert_allclose(variogram, 0.25 * (1 - (1 + apart) * np.exp(-apart)), rtol=0.1)
