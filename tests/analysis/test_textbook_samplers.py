import numpy as np
import pytest
from analysis.cases import DISASTERS, LINE, LINE_DATA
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


def test_a_stan_program_says_that_its_reals_need_nuts():
    with pytest.raises(lw.LacewingError, match="sampled only by NUTS"):
        lw.fit(LINE["stan"], LINE_DATA, sampler="metropolis:0.1")
