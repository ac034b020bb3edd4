from itertools import product

import numpy as np
import pytest
from analysis.cases import (
    BINOMIAL,
    DESIGN,
    EXAMPLES,
    LINE,
    LINE_DATA,
    PLANTS_STAN,
    SEEDS,
    binomial,
    line,
    plants,
    pooled,
)
from scipy import stats
from scipy.special import expit, logsumexp

import lacewing as lw

COUNTS = np.array([0, 0, 0, 1, 4, 0, 2, 0, 3, 0])
INFLATED = {
    "bugs": """model { for (i in 1:10) { z[i] ~ dbern(w);  y[i] ~ dpois(z[i] * m) }  w ~ dunif(0, 1)  m ~ dexp(1) }""",
    "integers": """data { array[10] int y; }
        parameters { real<lower=0, upper=1> w; real<lower=0> m; array[10] int<lower=0, upper=1> z; }
        model { m ~ exponential(1); z ~ bernoulli(w); for (i in 1:10) y[i] ~ poisson(z[i] * m + 1e-300); }""",
    "mixed": """data { array[10] int y; } parameters { real<lower=0, upper=1> w; real<lower=0> m; }
        model { m ~ exponential(1);
                for (i in 1:10) target += log_mix(w, poisson_lpmf(y[i] | m), poisson_lpmf(y[i] | 1e-300)); }""",
    "stated": """data { array[10] int y; } parameters { real<lower=0, upper=1> w; real<lower=0> m; }
        model { m ~ exponential(1);
                for (i in 1:10) target += y[i] == 0 ? log(1 - w + w * exp(-m)) : log(w) + poisson_lpmf(y[i] | m); }
        generated quantities { vector[10] log_lik;
                for (i in 1:10) log_lik[i] = log((1 - w) * (y[i] == 0) + w * exp(poisson_lpmf(y[i] | m))); }""",
}


def seed_probabilities(fit, counts):
    """By the trapezium rule over each plant's effect: a row for each draw."""
    z = np.linspace(-8, 8, 321)
    q = expit(pooled(fit["a"])[:, None] + pooled(fit["s"])[:, None] * z)
    weights = stats.norm.pdf(z) * (z[1] - z[0])
    return np.column_stack([stats.binom.pmf(k, 8, 0.5) * 256 * (q**k * (1 - q) ** (8 - k)) @ weights for k in counts])


@pytest.mark.parametrize("language", LINE)
def test_a_regression_has_the_closed_forms(language):
    fit, y = line(language), LINE_DATA["y"]
    expected = stats.norm.logpdf(y, pooled(fit["mu"]), 0.5)
    np.testing.assert_allclose(pooled(fit.log_likelihood()), expected)
    assert list(fit.log_likelihood()["observation"].values[:2]) == ["y[1]", "y[2]"]
    precision = np.linalg.inv(4 * DESIGN @ DESIGN.T + 0.25 * np.eye(12))
    left_out = stats.norm.logpdf(precision @ y / np.diag(precision), 0, np.diag(precision) ** -0.5)
    np.testing.assert_allclose(fit.loo().pointwise["elpd"], left_out, atol=0.06)
    fitted = logsumexp(expected, axis=0) - np.log(len(expected))
    assert fit.waic().elpd == pytest.approx(np.sum(fitted - expected.var(axis=0, ddof=1)))
    dic = fit.dic()
    assert dic.mean_deviance == pytest.approx(-2 * expected.sum(axis=1).mean())
    assert dic.p_plug_in == pytest.approx(2, abs=0.2) and dic.dic == pytest.approx(dic.mean_deviance + 2, abs=0.5)


def test_the_effect_of_each_plant_is_integrated_out():
    by_stan = lw.fit(PLANTS_STAN, {"N": 100, "Y": SEEDS}, seed=1, draws=100, monitor="a,s")
    for fit in (plants(), by_stan):
        expected = np.log(seed_probabilities(fit, range(9)))[:, SEEDS.astype(int)]
        np.testing.assert_allclose(pooled(fit.log_likelihood()), expected, atol=1e-3)
    conditional = stats.binom.logpmf(SEEDS, 8, pooled(plants()["q"]))
    np.testing.assert_allclose(pooled(plants().log_likelihood(integrate=False)), conditional, atol=1e-6)


def test_loo_agrees_with_exact_refits_and_prefers_the_mixed_model():
    exact = np.zeros(100)
    for count in range(9):  # plants with the same count leave the same data behind
        rest = np.delete(SEEDS, np.argmax(count == SEEDS))
        refit = lw.fit(EXAMPLES / "plants.bug", {"Y": rest}, seed=count, draws=1000, monitor="a,s")
        exact[count == SEEDS] = np.log(seed_probabilities(refit, [count]).mean())
    loo = plants().loo()
    np.testing.assert_allclose(loo.pointwise["elpd"], exact, atol=0.03)
    assert loo.elpd == pytest.approx(exact.sum(), abs=0.5) and not loo.unreliable
    assert len(plants().loo(integrate=False).unreliable) > 20
    table = lw.compare({"binomial": binomial(), "mixed": plants()})
    assert list(table.index) == ["mixed", "binomial"]
    assert table.loc["binomial", "elpd_diff"] < -5 * table.loc["binomial", "se_diff"] < 0


@pytest.mark.parametrize(("fit", "mean", "sd"), [(plants, 222.70, 13.53), (binomial, 762.929, 1.391)])
def test_deviance_agrees_with_jags(fit, mean, sd):
    """The figures are from 80,000 draws of JAGS 4.3.1's deviance monitor."""
    summary = fit().summary(fit().deviance()).loc["deviance"]
    assert summary["mean"] == pytest.approx(mean, abs=4 * summary["mcse_mean"] + 0.01 * sd)
    assert summary["sd"] == pytest.approx(sd, rel=0.15)


@pytest.mark.parametrize("form", INFLATED)
def test_indicators_are_summed_out(form):
    model = lw.Model(INFLATED[form], {"y": COUNTS})
    fit = model.sample(seed=1, draws=50)
    w, m = pooled(fit["w"])[:, None], pooled(fit["m"])[:, None]
    np.testing.assert_allclose(
        pooled(fit.log_likelihood()), np.log((1 - w) * (COUNTS == 0) + w * stats.poisson.pmf(COUNTS, m))
    )
    best = model.optimize()
    assert best["m"] / (1 - np.exp(-best["m"])) == pytest.approx(2.5) and best["w"] * best["m"] == pytest.approx(1)


def test_a_chain_of_states_makes_a_block():
    text = """model {
      for (i in 1:4) { z[i, 1] ~ dbern(0.3)
        for (t in 2:3) { z[i, t] ~ dbern(ifelse(z[i, t - 1], stay, 0.2)) }
        for (t in 1:3) { y[i, t] ~ dnorm(2 * z[i, t], 1) } }
      stay ~ dunif(0, 1) }"""
    y = np.sin(np.arange(12).reshape(4, 3)) * 2
    fit = lw.fit(text, {"y": y}, seed=1, draws=100)
    stay, total = pooled(fit["stay"])[:, None], 0
    for z in product([0, 1], repeat=3):
        moves = [stats.bernoulli.pmf(z[t], stay if z[t - 1] else 0.2 + 0 * stay) for t in (1, 2)]
        total += stats.bernoulli.pmf(z[0], 0.3) * moves[0] * moves[1] * stats.norm.pdf(y, 2 * np.array(z)).prod(axis=1)
    np.testing.assert_allclose(pooled(fit.log_likelihood()), np.log(total))
    assert fit.log_likelihood()["observation"].values[1] == "y[2,1] and 2 more"
    plain = lw.fit(
        "model { for (i in 1:4) { for (t in 1:3) { y[i, t] ~ dnorm(m, 1) } }  m ~ dnorm(0, 1) }",
        {"y": y},
        seed=1,
        draws=100,
    )
    by_row = stats.norm.logpdf(y, pooled(plain["m"])[:, None, None]).sum(axis=2)
    expected = np.sum(logsumexp(by_row, axis=0) - np.log(400) - by_row.var(axis=0, ddof=1))
    assert lw.compare({"chain": fit, "plain": plain}, "waic").loc["plain", "elpd_waic"] == pytest.approx(expected)


def test_an_unbounded_count_is_summed_out():
    text = "model { for (i in 1:4) { n[i] ~ dpois(m);  y[i] ~ dbin(0.4, n[i]) }  m ~ dgamma(2, 0.2) }"
    fit = lw.fit(text, {"y": [3, 7, 0, 5]}, seed=1, draws=50)
    expected = stats.poisson.logpmf([3, 7, 0, 5], 0.4 * pooled(fit["m"])[:, None])
    np.testing.assert_allclose(pooled(fit.log_likelihood()), expected, atol=1e-8)


def test_censored_truncated_and_partly_missing_observations():
    text = """model { for (i in 1:2) { t[i] ~ dexp(m);  over[i] ~ dinterval(t[i], 3) }
                      u ~ dnorm(m, 1) T(0,)
                      v[1:2] ~ dmnorm(c(m, m), P[,])
                      m ~ dexp(1) }"""
    data = {"t": [1, None], "over": [0, 1], "u": 0.5, "v": [None, 2], "P": [[2, 1], [1, 2]]}
    fit = lw.fit(text, data, seed=1, draws=50)
    m = pooled(fit["m"])
    np.testing.assert_allclose(
        np.sort(pooled(fit.log_likelihood("t")), axis=1), np.sort([np.log(m) - m, -3 * m], axis=0).T
    )
    np.testing.assert_allclose(pooled(fit.log_likelihood("u"))[:, 0], stats.truncnorm.logpdf(0.5, -m, np.inf, m))
    np.testing.assert_allclose(
        pooled(fit.log_likelihood("v"))[:, 0], stats.norm.logpdf(2, m, (2 / 3) ** 0.5), atol=1e-6
    )


def test_mass_that_a_bound_cuts_from_an_effect_is_not_likelihood():
    program = """data { vector[3] y; } parameters { real<lower=0> s; vector<lower=0>[3] r; }
                 model { s ~ lognormal(0, 0.2); r ~ normal(0, s); y ~ normal(r, 1); }"""
    fit, y = lw.fit(program, {"y": [0.5, 1, 2]}, seed=1, draws=50), np.array([0.5, 1, 2])
    s = pooled(fit["s"])[:, None]
    np.testing.assert_allclose(pooled(fit.log_likelihood()), stats.skewnorm.logpdf(y, s, 0, np.hypot(s, 1)), atol=5e-3)


def test_a_hidden_likelihood_is_refused_with_the_reason():
    model = lw.Model(INFLATED["stated"].partition("generated")[0], {"y": COUNTS})
    fit = model.sample(seed=1, draws=50)
    for analysis in (fit.loo, fit.dic, model.optimize):
        with pytest.raises(lw.LacewingError, match=r"(?s):3:\d+: This statement hides .*log_lik"):
            analysis()
    assert model.optimize("map").to_json()["log_likelihood"] is None


def test_fits_of_different_data_are_not_compared():
    for data, message in ((SEEDS[:50], "100 observations"), (8 - SEEDS, "different values")):
        with pytest.raises(lw.LacewingError, match=message):
            lw.compare({"a": binomial(), "b": lw.fit(BINOMIAL, {"Y": data}, seed=1, draws=100)})
