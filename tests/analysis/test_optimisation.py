import numpy as np
import pytest
from analysis.cases import (
    BINOMIAL,
    DESIGN,
    EXAMPLES,
    FEW_SEEDS,
    LINE,
    LINE_COVARIANCE,
    LINE_DATA,
    LINE_MEAN,
    PLANTS_STAN,
    SEEDS,
)
from scipy import optimize, stats

import lacewing as lw

ROW = np.arange(1, 121)
A, B, X = (ROW - 1) % 12 + 1, (ROW - 1) // 12 + 1, np.sin(ROW)
LIFETIMES = np.array([0.4, 1.1, 2.5, 0.9, 3.2])
DEVICES = {
    "stan": (
        """data { vector[5] t; int n; real end; } parameters { real<lower=0> rate; }
           model { rate ~ gamma(3, 2); t ~ exponential(rate); target += n * exponential_lccdf(end | rate); }""",
        {"t": LIFETIMES, "n": 2, "end": 4},
    ),
    "bugs": (
        "model { for (i in 1:7) { t[i] ~ dexp(rate);  over[i] ~ dinterval(t[i], 4) }  rate ~ dgamma(3, 2) }",
        {"t": [*LIFETIMES, None, None], "over": [0] * 5 + [1] * 2},
    ),
}


def test_the_binomial_likelihood_has_its_textbook_peak_and_profile():
    best = lw.Model(BINOMIAL, {"Y": FEW_SEEDS}).optimize("mle")
    assert best["q"] == pytest.approx(0.45625, abs=1e-7)
    assert best.estimates.loc["q", "se"] == pytest.approx(np.sqrt(0.45625 * 0.54375 / 160), rel=1e-5)
    np.testing.assert_allclose(best.profile("q", [0.29, 0.30, 0.31]), [-47.62, -46.38, -45.24], atol=0.005)
    curve = best.profile("q")
    np.testing.assert_allclose(curve, stats.binom.logpmf(FEW_SEEDS[:, None], 8, curve.index).sum(axis=0))
    assert best.plot_profile("q").axes[0].get_xlabel() == "q"
    with pytest.raises(lw.LacewingError, match="outside its range"):
        best.profile("q", [1.5])


@pytest.mark.parametrize("language", LINE)
def test_map_is_ridge_regression_and_mle_is_least_squares(language):
    model, y = lw.Model(LINE[language], LINE_DATA), LINE_DATA["y"]
    ridge, plain = model.optimize("map"), model.optimize("mle")
    np.testing.assert_allclose(ridge.estimates["estimate"][:2], LINE_MEAN, atol=1e-7)
    np.testing.assert_allclose(ridge.covariance, LINE_COVARIANCE, atol=1e-8)
    assert ridge.estimates.loc["mu[1]", "se"] == pytest.approx(np.sqrt(DESIGN[0] @ LINE_COVARIANCE @ DESIGN[0]))
    assert ridge.log_likelihood == pytest.approx(stats.norm.logpdf(y, DESIGN @ LINE_MEAN, 0.5).sum())
    assert ridge.log_posterior - ridge.log_likelihood == pytest.approx(stats.norm.logpdf(LINE_MEAN, 0, 2).sum())
    np.testing.assert_allclose(plain.estimates["estimate"][:2], np.linalg.lstsq(DESIGN, y)[0], atol=1e-7)


@pytest.mark.parametrize("language", DEVICES)
def test_a_mode_has_no_jacobian(language):
    model, exposure = lw.Model(*DEVICES[language]), LIFETIMES.sum() + 2 * 4
    assert model.optimize("map")["rate"] == pytest.approx((3 + 5 - 1) / (2 + exposure), rel=1e-6)
    assert model.optimize("mle")["rate"] == pytest.approx(5 / exposure, rel=1e-6)


@pytest.mark.parametrize("model", [(EXAMPLES / "plants.bug", {"Y": SEEDS}), (PLANTS_STAN, {"N": 100, "Y": SEEDS})])
def test_the_plants_agree_with_lme4(model):
    """lme4 1.1.31's glmer, with nAGQ of 25 and of 1."""
    model = lw.Model(*model)
    best, laplace = model.optimize("marginal"), model.optimize("marginal", points=1)
    assert [best["a"], best.estimates.loc["a", "se"], best["s"]] == pytest.approx([0.04492, 0.32302, 2.91413], abs=1e-4)
    assert best.log_likelihood == pytest.approx(-207.50, abs=0.005)
    assert [laplace["s"], laplace.log_likelihood] == pytest.approx([2.7692, -211.1937], abs=1e-3)
    assert list(best.estimates.index) == ["a", "s"] and len(best.effects) == 100 and best.converged


def test_crossed_effects_agree_with_lme4():
    """glmer(y ~ x + (1|a) + (1|b), family=poisson) in lme4 1.1.31."""
    y = np.floor(np.exp(0.8 + 0.5 * X + 0.7 * np.sin(2.3 * A) + 0.5 * np.cos(1.7 * B)) * (1 + 0.6 * np.sin(5.1 * ROW)))
    text = """model { for (i in 1:120) { y[i] ~ dpois(exp(c + d * x[i] + u[a[i]] + v[b[i]])) }
      for (j in 1:12) { u[j] ~ dnorm(0, 1 / su^2) }  for (j in 1:10) { v[j] ~ dnorm(0, 1 / sv^2) }
      c ~ dnorm(0, 1)  d ~ dnorm(0, 1)  su ~ dexp(1)  sv ~ dexp(1) }"""
    best = lw.Model(text, {"y": y, "x": X, "a": A, "b": B}).optimize("marginal")
    np.testing.assert_allclose(best.estimates["estimate"], [0.481487, 0.560001, 0.593196, 0.477813], atol=1e-4)
    np.testing.assert_allclose(best.estimates["se"][:2], [0.24292, 0.091905], rtol=2e-3)
    assert best.log_likelihood == pytest.approx(-206.19818, abs=1e-4) and "do not separate" in best.notices[-1]


def test_correlated_slopes_agree_with_lme4():
    """lmer(y ~ x + (1 + x|a), REML=FALSE) in lme4 1.1.31."""
    y = 10 + 2 * X + 3 * np.sin(2.3 * A) + (np.cos(1.1 * A) + 0.5 * np.sin(2.3 * A)) * X + np.sin(5.1 * ROW)
    program = """data { vector[120] y; vector[120] x; array[120] int a; }
      parameters { vector[2] m; vector<lower=0>[2] t; cholesky_factor_corr[2] L; real<lower=0> s; matrix[2, 12] z; }
      model { matrix[2, 12] u = diag_pre_multiply(t, L) * z;
              to_vector(z) ~ std_normal(); t ~ exponential(1); L ~ lkj_corr_cholesky(2);
              for (i in 1:120) y[i] ~ normal(m[1] + u[1, a[i]] + (m[2] + u[2, a[i]]) * x[i], s); }"""
    best = lw.Model(program, {"y": y, "x": X, "a": A}).optimize("marginal")
    found = [best[label] for label in ("m[1]", "m[2]", "t[1]", "t[2]", "L[2,1]", "s")]
    np.testing.assert_allclose(found, [10.167276, 2.060080, 2.086964, 0.726610, 0.415883, 0.775201], atol=2e-4)
    assert best.log_likelihood == pytest.approx(-174.643934, abs=1e-4)


def test_gamma_effects_give_the_negative_binomial_and_its_profile():
    y = np.array([0, 1, 1, 2, 3, 5, 8, 13, 0, 4])
    text = "model { for (i in 1:10) { y[i] ~ dpois(r[i]);  r[i] ~ dgamma(k, k / m) }  k ~ dexp(1)  m ~ dexp(1) }"
    best = lw.Model(text, {"y": y}).optimize("mle")

    def loss(k, m=3.7):
        return -stats.nbinom.logpmf(y, k, k / (k + m)).sum()

    exact = optimize.minimize_scalar(loss, (0.5, 1, 5))
    assert [best["k"], best["m"], best.log_likelihood] == pytest.approx([exact.x, 3.7, -exact.fun], abs=2e-3)
    assert best.profile("m", [6]).iloc[0] == pytest.approx(
        -optimize.minimize_scalar(loss, (0.3, 0.8, 5), args=(6,)).fun, abs=2e-3
    )


def test_states_are_summed_out_within_the_integral_over_effects():
    text = """model { for (g in 1:8) { u[g] ~ dnorm(m, 1 / s^2)
                for (i in 1:4) { z[g, i] ~ dbern(0.8);  y[g, i] ~ dpois(z[g, i] * exp(u[g])) } }
              m ~ dnorm(0, 1)  s ~ dexp(1) }"""
    y = np.floor(np.exp(1 + np.sin(np.arange(8)))[:, None] * [1, 1.3, 0, 0.8])
    best, z = lw.Model(text, {"y": y}).optimize("marginal"), np.linspace(-8, 8, 801)
    each = 0.2 * (y == 0)[..., None] + 0.8 * stats.poisson.pmf(y[..., None], np.exp(best["m"] + best["s"] * z))
    assert best.log_likelihood == pytest.approx(np.log(each.prod(axis=1) @ stats.norm.pdf(z) * 0.02).sum(), abs=1e-5)


@pytest.mark.parametrize(("scale", "shift"), [(1e6, 0), (1e-6, 0), (1, 2000)])
def test_units_change_no_estimate(scale, shift):
    program = """data { vector[12] x; vector[12] y; } parameters { real a; real b; real<lower=0> s; }
                 model { y ~ normal(a + b * x, s); }"""
    x, y = LINE_DATA["x"] * scale + shift, LINE_DATA["y"]
    best, exact = lw.Model(program, {"x": x, "y": y}).optimize(), stats.linregress(x, y)
    assert best.converged
    np.testing.assert_allclose(best.estimates.loc["b"], [exact.slope, exact.stderr * np.sqrt(10 / 12)], rtol=1e-3)


@pytest.mark.parametrize(
    "statement", ["y ~ bernoulli_logit(a + b * x)", "x ~ normal(a + b, 1)", "x + 0 * x ~ normal(1 + a * b, 1)"]
)
def test_a_likelihood_with_no_single_peak_has_not_converged(statement):
    program = f"data {{ vector[4] x; array[4] int y; }} parameters {{ real a; real b; }} model {{ {statement}; }}"
    best = lw.Model(program, {"x": [-2, -1, 1, 2], "y": [0, 0, 1, 1]}).optimize()
    assert not best.converged and best.estimates["se"].isna().all()


def test_a_variance_of_zero_is_an_edge_and_not_a_failure():
    best = lw.Model(EXAMPLES / "plants.bug", {"Y": [4, 4, 3, 5, 4, 4]}).optimize("marginal")
    assert best.converged and best["s"] < 1e-2 and np.isnan(best.estimates.loc["s", "se"])
    assert best.estimates.loc["a", "se"] == pytest.approx(12**-0.5, rel=1e-3)
    assert any("edge" in notice for notice in best.notices)


def test_a_jump_in_an_effect_is_refused():
    text = "model { for (i in 1:2) { x[i] ~ dnorm(m, 1);  over[i] ~ dinterval(exp(x[i]), 500) }  m ~ dnorm(0, 1) }"
    with pytest.raises(lw.LacewingError, match="x cannot be integrated out"):
        lw.Model(text, {"x": [1, None], "over": [0, 1]}).optimize()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"method": "ml"}, "no method"), ({"points": 0}, "whole number"), ({"effects": "u"}, "u is not a continuous")],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(lw.LacewingError, match=message):
        lw.Model(BINOMIAL, {"Y": FEW_SEEDS}).optimize(**options)
