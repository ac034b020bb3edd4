import numpy as np
import pytest
from analysis.cases import DISASTERS
from posteriors import assert_follows
from scipy import stats
from scipy.special import gammaln, softmax

import lacewing as lw

COAL = """model {
  for (t in 1:112) { y[t] ~ dpois(ifelse(t <= k, early, late)) }
  k ~ dcat(rep(1, 111))
  early ~ dgamma(1, 0.5)
  late ~ dgamma(1, 0.5)
}"""


@pytest.mark.parametrize("sampler", ["auto", {"early": "gibbs", "late": "gibbs", "k": "metropolis"}])
def test_each_plan_gives_the_exact_posterior_of_the_coal_mines(sampler):
    k, before = np.arange(1, 112), np.cumsum(DISASTERS)[:-1]
    shapes, rates = 1 + np.array([before, DISASTERS.sum() - before]), 0.5 + np.array([k, 112 - k])
    weights = softmax((gammaln(shapes) - shapes * np.log(rates)).sum(axis=0))
    fit = lw.fit(COAL, {"y": DISASTERS}, sampler=sampler, seed=1, min_ess=2000, keep_warmup=True)
    summary = fit.summary(["early", "late", "k"], classic_r_hat=True)
    assert fit.converged and (summary["r_hat_classic"] < 1.01).all()
    assert (np.abs(summary["mean"] - np.vstack([shapes / rates, k]) @ weights) < 4 * summary["mcse_mean"]).all()
    np.testing.assert_allclose(
        np.bincount(fit["k"].values.ravel(), minlength=112)[1:] / fit["k"].size, weights, atol=0.03
    )
    assert "warmup_posterior" in fit.to_arviz()
    if sampler != "auto":
        assert list(fit.run.acceptance) == ["k"] and 0.1 < fit.run.acceptance["k"] < 0.9


POOLED = """
data { vector[4] y; }
parameters { real<lower=0> rate; real m; vector[2] u; real<lower=0.5, upper=2> s; int<lower=0, upper=1> z; }
model { rate ~ gamma(3, 2); m ~ normal(0, 1); y ~ normal(m, 1); u ~ normal(0, s); z ~ bernoulli(0.3); }
"""


@pytest.mark.parametrize("sampler", ["metropolis", "gibbs", {"rate": "metropolis:1.5", "s": "slice"}], ids=str)
def test_a_stan_program_takes_them_too(sampler):
    fit = lw.fit(POOLED, {"y": [1, 2, 0, 2]}, sampler=sampler, seed=1, min_ess=1500, inits={"rate": 1})
    assert fit.converged
    assert_follows(fit["rate"], stats.gamma(3, scale=0.5))
    assert_follows(fit["m"], stats.norm(1, 5**-0.5))
    assert_follows(fit["s"], stats.uniform(0.5, 1.5))
    assert_follows(fit["u[2]"] / fit["s"], stats.norm())
    assert set(fit.run.acceptance) == (
        {"rate"} if isinstance(sampler, dict) else set() if sampler == "gibbs" else {"m"}
    )
    assert ("NUTS" in fit.run.plan) == isinstance(sampler, dict)
