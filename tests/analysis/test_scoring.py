"""What LOO and maximum likelihood count as the likelihood."""

from itertools import product

import numpy as np
import pytest
from analysis.cases import pooled
from scipy import optimize, stats

import lacewing as lw

RNG = np.random.default_rng(1)
X, POSITIVE = RNG.normal(size=12), RNG.lognormal(1, 0.5, 12)
Y = X + RNG.normal(size=12)
COUNTS = np.array([1, 1, 2, 1, 3, 1, 2, 1, 1, 4])


@pytest.mark.parametrize(
    "text",
    [
        """model { for (i in 1:12) { x[i] ~ dnorm(m, 1);  w[i] ~ dnorm(x[i], 1);  y[i] ~ dnorm(b * x[i] + w[i], 1) }
                   m ~ dnorm(0, 1)  b ~ dnorm(0, 1) }""",
        """data { vector[12] x; vector[12] w; vector[12] y; } parameters { real m; real b; }
           model { x ~ normal(m, 1); w ~ normal(x, 1); y ~ normal(b * x + w, 1); }""",
    ],
)
def test_the_response_is_scored_given_the_covariates_that_were_seen(text):
    w = X + np.sin(np.arange(12))
    fit = lw.fit(text, {"x": [None, *X[1:]], "w": [*w[:11], None], "y": Y}, seed=1, draws=25)
    m, b = pooled(fit["m"]), pooled(fit["b"])
    expected = stats.norm.logpdf(Y, np.outer(b, X) + w)
    expected[:, 0] = stats.norm.logpdf(Y[0], b * (m + w[0]) / 2 + w[0], np.sqrt(1 + b**2 / 2))
    expected[:, 11] = stats.norm.logpdf(Y[11], (b + 1) * X[11], np.sqrt(2))
    found = fit.log_likelihood().sel(observation=[f"y[{i}]" for i in range(1, 13)])
    np.testing.assert_allclose(pooled(found), expected, atol=1e-6)
    assert len(fit.loo().pointwise) == 12 and "Covariates with gaps are not scored" in fit.loo().notices[0]
    np.testing.assert_allclose(pooled(fit.log_likelihood("x")), stats.norm.logpdf(X[1:], m[:, None]))


def test_a_regression_with_a_gap_compares_with_one_that_lacks_the_covariate():
    table = {"x": [np.nan, *X[1:]], "y": Y}
    fits = {formula: lw.models.regression(formula, table).sample(seed=1, draws=100) for formula in ("y ~ x", "y ~ 1")}
    assert lw.compare(fits).loc["y ~ x", "elpd_loo"] == pytest.approx(fits["y ~ x"].loo("y").elpd)


def test_states_that_are_known_in_part_stay_in_the_score():
    text = "model { for (i in 1:4) { z[i] ~ dbern(w);  y[i] ~ dbin(z[i] * 0.5, 3) }  w ~ dunif(0, 1) }"
    fit = lw.fit(text, {"y": [0, 2, 1, 0], "z": [None, 1, 1, None]}, seed=1, draws=25)
    w = pooled(fit["w"])
    np.testing.assert_allclose(pooled(fit.log_likelihood()).sum(1), 2 * np.log((1 - w + w / 8) * w * 3 / 8))


def test_an_integer_with_no_statement_is_uniform():
    text = """data { vector[12] y; } parameters { real m; array[12] int<lower=0, upper=1> z; }
              model { for (i in 1:12) y[i] ~ normal(m + z[i], 1); }"""
    fit = lw.fit(text, {"y": Y}, seed=1, draws=25)
    m = pooled(fit["m"])[:, None]
    np.testing.assert_allclose(
        pooled(fit.log_likelihood()), np.log(stats.norm.pdf(Y, m) / 2 + stats.norm.pdf(Y, m + 1) / 2)
    )


@pytest.mark.parametrize(
    "text",
    [
        """model { z[1] ~ dbern(0.5)  for (t in 2:7) { z[t] ~ dbern(ifelse(z[t - 1], 0.8, 0.3)) }
                   for (t in 1:7) { y[t] ~ dpois(m * z[t]) }  m ~ dexp(0.3) }""",
        """data { array[7] int y; } parameters { real<lower=0> m; array[7] int<lower=0, upper=1> z; }
           model { z[1] ~ bernoulli(0.5); for (t in 2:7) z[t] ~ bernoulli(z[t - 1] ? 0.8 : 0.3);
                   for (t in 1:7) y[t] ~ poisson(m * z[t] + 1e-300); m ~ exponential(0.3); }""",
    ],
)
def test_each_point_of_a_hidden_markov_series_is_scored_given_the_rest(text):
    y, paths = np.array([0, 3, 4, 0, 0, 2, 0]), np.array(list(product([0, 1], repeat=7)))
    fit = lw.fit(text, {"y": y}, seed=1, draws=25)
    prior = stats.bernoulli.pmf(paths[:, 1:], np.where(paths[:, :-1], 0.8, 0.3)).prod(axis=1)
    masses = stats.poisson.pmf(y, pooled(fit["m"])[:, None, None] * paths)
    without = np.column_stack([np.delete(masses, t, axis=2).prod(axis=2) @ prior for t in range(7)])
    np.testing.assert_allclose(
        pooled(fit.log_likelihood()), np.log((masses.prod(axis=2) @ prior)[:, None] / without), atol=1e-9
    )


def test_states_with_too_many_joint_values_are_refused():
    text = """model { for (t in 1:12) { z[t] ~ dbin(q[t], 80);  y[t] ~ dnorm(z[t], 1) }
                      q[1] <- 0.5  for (t in 2:12) { q[t] <- (z[t - 1] + 1) / 82 } }"""
    with pytest.raises(lw.LacewingError, match="own state in z"):
        lw.fit(text, {"y": 40 + Y}, seed=1, draws=25, warmup=10).loo()


def test_a_transformed_outcome_is_scored_on_its_own_scale():
    program = """data { vector[12] y; } parameters { real m; }
                 model { log(y[1:11]) ~ normal(m, 1); target += normal_lccdf(log(y[12]) | m, 1); }"""
    fit = lw.fit(program, {"y": POSITIVE}, seed=1, draws=25)
    law = stats.lognorm(1, scale=np.exp(pooled(fit["m"]))[:, None])
    np.testing.assert_allclose(
        pooled(fit.log_likelihood()), np.hstack([law.logpdf(POSITIVE[:11]), law.logsf(POSITIVE[11:])])
    )
    with pytest.raises(lw.LacewingError, match="Jacobian"):
        lw.fit(program.replace("log(y[1:11])", "asinh(y[1:11])"), {"y": POSITIVE}, seed=1, draws=25).loo()


@pytest.mark.parametrize(
    ("outcome", "log_slope"), [("log(y)", -np.log(POSITIVE)), ("scale(y)", -np.log(POSITIVE.std(ddof=1)))]
)
def test_fits_of_a_transformed_outcome_are_compared_on_one_scale(outcome, log_slope):
    fits = {
        name: lw.models.regression(f"{name} ~ 1", {"y": POSITIVE}).sample(seed=1, draws=100) for name in ("y", outcome)
    }
    elpd = lw.compare(fits)["elpd_loo"]
    assert elpd["y"] == pytest.approx(fits["y"].loo().elpd)
    assert elpd[outcome] == pytest.approx((fits[outcome].loo().pointwise["elpd"] + log_slope).sum())


def counts_model(statements):
    text = f"data {{ int N; array[N] int y; }} parameters {{ real<lower=0> rate; }} model {{ {statements} }}"
    return lw.Model(text, {"N": 10, "y": COUNTS})


@pytest.mark.parametrize(
    "statements",
    [
        "y ~ poisson(rate); target += -10 * log1m_exp(-rate); rate ~ exponential(1);",
        "y ~ poisson(rate); target += -N * poisson_lccdf(0 | rate); target += -log(rate);",
        "for (i in 1:10) { y[i] ~ poisson(rate); target += -log1m_exp(-rate); }",
    ],
)
def test_a_normaliser_belongs_to_the_likelihood(statements):
    rate = optimize.brentq(lambda rate: rate / -np.expm1(-rate) - COUNTS.mean(), 0.1, 5)
    height = stats.poisson.logpmf(COUNTS, rate).sum() - 10 * np.log(-np.expm1(-rate))
    best = counts_model(statements).optimize("mle")
    assert (best["rate"], best.log_likelihood) == pytest.approx((rate, height), abs=1e-4)
    with pytest.raises(lw.LacewingError, match="y cannot be simulated"):
        counts_model(statements).sample_prior(names="y", given={"rate": 1})


def test_a_prior_written_by_hand_is_left_out_and_a_doubtful_addend_is_refused():
    best = counts_model("y ~ poisson(rate); target += -0.5 * log(rate) - square(rate);").optimize("mle")
    assert best["rate"] == pytest.approx(COUNTS.mean())
    with pytest.raises(lw.LacewingError, match="hides which terms"):
        counts_model("y ~ poisson(rate); target += -10 * log(1 - exp(-rate));").optimize("mle")


@pytest.mark.parametrize(
    ("seen", "mass"),
    [
        ("dbern(step(t[i] - 30))", lambda m: np.exp(-30 * m)),
        ("dinterval(log(t[i]), log(30))", lambda m: np.exp(-30 * m)),
        ("dbern(0.2 + 0.8 * step(t[i] - 30))", lambda m: 0.2 + 0.8 * np.exp(-30 * m)),
        ("dbern(step(t[i] - 30) * step(45 - t[i]))", lambda m: np.exp(-30 * m) - np.exp(-45 * m)),
    ],
)
def test_censoring_by_a_jump_has_its_mass(seen, mass):
    text = f"model {{ for (i in 1:3) {{ t[i] ~ dexp(m);  over[i] ~ {seen} }}  m ~ dgamma(10, 200) }}"
    data = {"t": [None, 10, 20], "over": [1, 0, 0]}
    fit = lw.fit(text, data, inits={"t": [35, None, None]}, seed=1, draws=25)
    found = fit.log_likelihood().sel(observation="over[1]")
    np.testing.assert_allclose(pooled(found), np.log(mass(pooled(fit["m"]))), atol=0.01)


def test_probabilities_are_not_ranked_against_narrow_densities():
    def fits(y, family):
        return {
            f: lw.models.regression("y ~ 1", {"y": y}, family=f).sample(seed=1, draws=50) for f in (family, "gaussian")
        }

    with pytest.raises(lw.LacewingError, match="probabilities"):
        lw.compare(fits([1, 1, *[0] * 18], "bernoulli"))
    assert len(lw.compare(fits(3 * COUNTS, "poisson"))) == 2


def test_censored_visits_that_share_a_state_have_their_joint_mass():
    text = """model { for (s in 1:3) { z[s] ~ dbern(0.6) }  m ~ dgamma(10, 100)
      for (i in 1:7) { t[i] ~ dexp(m);  over[i] ~ dbern(z[site[i]] * step(t[i] - most[i]) + 1 - z[site[i]]) }
      for (i in 1:9) { other[i] ~ dexp(m) } }"""
    data = {"site": [1, 1, 2, 3, 3, 3, 3], "t": [None] * 3 + [1] * 4, "over": [1] * 3 + [0] * 4, "other": [9] * 9}
    fit = lw.fit(text, data | {"most": [5, 12, 8, 9, 9, 9, 9]}, seed=1, draws=10)
    found = fit.log_likelihood().sel(observation=["over[1] and 1 more", "over[3]"])
    np.testing.assert_allclose(
        pooled(found), np.log(0.4 + 0.6 * np.exp(-np.outer(pooled(fit["m"]), [17, 8]))), atol=0.01
    )
