"""Sampled posteriors against exact ones: constrained types, and all that goes beyond Stan."""

from pathlib import Path

import numpy as np
import pytest
from posteriors import assert_follows, assert_mean
from scipy import special, stats
from stan.running import model

from lacewing.languages.stan.signatures.functions import UNSUPPORTED

MANUAL = (Path(__file__).parents[2] / "docs" / "stan.md").read_text()


@pytest.mark.parametrize("sampler", ["nuts", "auto"])
def test_constrained_types_have_the_right_measure(sampler):
    fit = model("""
        parameters {
          simplex[3] p; positive_ordered[2] t; sum_to_zero_vector[4] z; unit_vector[3] u;
          corr_matrix[3] R; cholesky_factor_corr[2] L; cov_matrix[2] S; cholesky_factor_cov[2] C; simplex[1] one;
        }
        model {
          p ~ dirichlet([1, 2, 3]); t ~ exponential(1); z ~ normal(0, 1); R ~ lkj_corr(2); L ~ lkj_corr_cholesky(3);
          S ~ wishart(5, identity_matrix(2)); C ~ wishart_cholesky(4, identity_matrix(2));
        }""").sample(seed=1, sampler=dict.fromkeys("pRLSC", sampler))
    assert fit.converged, "elements that their type fixes are not stuck"
    assert_follows(fit["p[2]"], stats.beta(2, 4))
    assert_follows(fit["t[1]"], stats.expon(scale=0.5))
    assert_follows(fit["z[4]"], stats.norm(0, np.sqrt(0.75)))
    assert_follows(fit["u[3]"], stats.uniform(-1, 2))
    assert_follows(fit["R[2,3]"], stats.beta(2.5, 2.5, -1, 2))
    assert_follows(fit["L[2,1]"], stats.beta(3, 3, -1, 2))
    assert_follows(fit["S[2,2]"], stats.chi2(5))
    assert_follows(fit["C[2,2]"], stats.chi(3))


def test_a_gap_in_an_autoregression_is_imputed_from_both_sides():
    series = model(
        "data { real y[4]; } model { for (t in 2:4) y[t] ~ normal(0.5 * y[t - 1], 2); }", y=[1.0, 3.0, None, 6.0]
    )
    assert "missing" in str(series.plan())
    assert_follows(series.sample(seed=1)["y[3]"], stats.norm(0.5 * (3 + 6) / 1.25, 2 / np.sqrt(1.25)))


def test_missing_counts_and_lifetimes_follow_their_predictive_distributions():
    fit = model(
        """data { array[3] int n; vector[2] t; } parameters { real<lower=0> rate; }
           model { rate ~ gamma(2, 1); n ~ poisson(rate); t ~ exponential(rate); }""",
        n=[3, None, 5],
        t=[None, 0.5],
    ).sample(seed=1)
    assert_follows(fit["rate"], stats.gamma(11, scale=1 / 3.5))
    assert_follows(fit["t[1]"], stats.lomax(11, scale=3.5))
    assert_mean(fit["n[2]"] <= 2, stats.nbinom.cdf(2, 11, 3.5 / 4.5))


@pytest.mark.parametrize("sampler", ["auto", {"k": "gibbs"}])
def test_a_change_point(sampler):
    y = np.random.default_rng(1).poisson([4] * 10 + [2] * 14)
    text = """data { int n; array[n] int y; }
        parameters { int<lower=1, upper=n - 1> k; real<lower=0> early; real<lower=0> late; }
        model { early ~ exponential(1); late ~ exponential(1);
                for (i in 1:n) y[i] ~ poisson(i <= k ? early : late); }"""
    fit = model(text, n=len(y), y=y).sample(seed=1, sampler=sampler)
    k = np.arange(1, len(y))
    shapes, rates = 1 + np.array([y.cumsum()[:-1], y.sum() - y.cumsum()[:-1]]), 1 + np.array([k, len(y) - k])
    weights = special.softmax((special.gammaln(shapes) - shapes * np.log(rates)).sum(axis=0))
    assert_mean(fit["k"], weights @ k)
    assert_mean(fit["k"] == k[weights.argmax()], weights.max())
    assert_mean(fit["early"], weights @ (shapes / rates)[0])


def test_mixture_indicators_are_summed_out_one_by_one():
    y = np.random.default_rng(2).normal([0] * 20 + [2] * 10)
    mixture = model(
        """data { vector[30] y; } parameters { real<lower=0, upper=1> p; array[30] int<lower=0, upper=1> z; }
           model { z ~ bernoulli(p); for (i in 1:30) y[i] ~ normal(2 * z[i], 1); }""",
        y=y,
    )
    assert "summed out" in str(mixture.plan())
    fit, p = mixture.sample(seed=1), np.linspace(0.0005, 0.9995, 1000)[:, None]
    upper, lower = p * stats.norm.pdf(y, 2), (1 - p) * stats.norm.pdf(y)
    weights = special.softmax(np.log(upper + lower).sum(axis=1))
    assert_mean(fit["p"], weights @ p[:, 0])
    assert_mean(fit["z[21]"], weights @ (upper / (upper + lower))[:, 20])


def test_a_uniform_prior_bounds_its_parameter():
    fit = model("parameters { real x; } model { x ~ uniform(1000, 1001); }").sample(seed=1, sampler="nuts")
    assert_follows(fit["x"], stats.uniform(1000, 1))


@pytest.mark.parametrize("noise", [0.05, 10.0])
def test_centring_suits_both_sharp_and_vague_data(noise):
    y = np.random.default_rng(3).normal(0, np.hypot(1, noise), 10)
    hierarchy = model(
        """data { vector[10] y; real noise; } parameters { real<lower=0> tau; vector[10] theta; }
           model { tau ~ normal(0, 2); theta ~ normal(0, tau); for (k in 1:2) y ~ normal(theta, sqrt(2) * noise); }""",
        y=y,
        noise=noise,
    )
    fit, tau = hierarchy.sample(seed=1, draws=1000), np.linspace(0.001, 10, 5000)
    likelihood = stats.norm.logpdf(y[:, None], 0, np.hypot(tau, noise)).sum(axis=0)
    weights = special.softmax(likelihood + stats.norm.logpdf(tau, 0, 2))
    assert fit.verdict.least_ess > 700 and not fit.verdict.divergences
    assert_mean(fit["tau"], weights @ tau)
    assert_mean(fit["theta[1]"], weights @ (y[0] * tau**2 / (tau**2 + noise**2)))


def test_inits_are_on_the_declared_scale():
    peaks = model("parameters { real<lower=0> x; } model { target += -50 * square(abs(x - 20) - 10); }")
    fit = peaks.sample(seed=1, chains=2, draws=10, inits=[{"x": 10}, {"x": 30}])
    assert fit["x"].mean("draw").values == pytest.approx([10, 30], abs=0.5)


def test_the_manual_lists_all_that_is_refused():
    assert [name for name in UNSUPPORTED if f"`{name}`" not in MANUAL] == []
