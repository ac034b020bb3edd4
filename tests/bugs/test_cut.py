"""cut() gives the two-stage distribution."""

import numpy as np
import pytest
from bugs.posteriors import assert_moments, fit, weighted_moments
from scipy import stats

import lacewing as lw

# The second stage is 10 times as sharp as the first, so a chain that lagged behind its input would show it.
SUM = """model {
  a ~ dnorm(0, 1); x ~ dnorm(a, 1)
  b ~ dnorm(0, 1); y ~ dnorm(cut(a) + b, 199)
  total <- a + b
}"""
DATA = {"x": 1, "y": 3}


@pytest.fixture(scope="module")
def staged():
    return fit(SUM, DATA, draws=300, monitor="a,b,total,deviance")


def test_the_second_stage_follows_each_draw_of_the_first(staged):
    assert_moments(staged, "a", 0.5, 0.5**0.5)
    scores = (staged["b"] - 0.995 * (3 - staged["a"])).values.ravel() * 200**0.5
    assert stats.kstest(scores, "norm").pvalue > 1e-3
    assert staged["total"].values == pytest.approx((staged["a"] + staged["b"]).values)
    seen = stats.norm.logpdf(1, staged["a"]) + stats.norm.logpdf(3, staged["total"], 199**-0.5)
    assert staged["deviance"].values == pytest.approx(-2 * seen)
    assert "stage 2" in staged.run.plan and not staged.run.doubts


def test_the_seed_fixes_the_draws_however_the_run_is_cut_up(staged, tmp_path):
    staged.model.sample(seed=1, draws=20, cores=2, monitor="a,b,total,deviance", output=tmp_path / "fit.nc")
    longer = lw.load(tmp_path / "fit.nc").extend(20, cores=1)
    np.testing.assert_array_equal(longer["b"], staged["b"][:, :40])


def test_three_stages_with_counts_and_a_support_that_moves():
    text = """model {
      k ~ dbin(0.5, 6); p ~ dbeta(20, 20)
      n ~ dpois(2 + 3 * cut(k)); seen ~ dbin(0.5, n)
      u ~ dunif(0, 9); below ~ dunif(0, u + cut(n))
    }"""
    result = fit(text, {"seen": 4, "below": 10}, draws=250)
    k, n = np.arange(7)[:, None], np.arange(4, 60)
    weights = (stats.binom.pmf(k, 6, 0.5) * stats.poisson.pmf(n - 4, 1 + 1.5 * k)).sum(axis=0)
    assert_moments(result, "k", 3, 1.5**0.5)
    assert_moments(result, "n", *weighted_moments(n, weights))
    drawn, u = result["n"].values.ravel(), result["u"].values.ravel()
    least = np.maximum(drawn, 10)
    assert stats.kstest(np.log((u + drawn) / least) / np.log((9 + drawn) / least), "uniform").pvalue > 1e-3


def test_data_that_read_only_a_cut_inform_nothing():
    assert_moments(fit("model { a ~ dnorm(0, 1); y ~ dunif(0, exp(cut(a))) }", {"y": 2}, draws=500), "a", 0, 1)


def test_a_cut_that_holds_back_nothing_leaves_an_ordinary_model():
    model = lw.Model("model { a ~ dnorm(0, 1); x ~ dnorm(a, 1); new ~ dnorm(cut(a), 1) }", {"x": 1})
    assert model.dimension == 2 and "stage" not in str(model.plan())


def test_modes_that_the_second_stage_cannot_weigh_fail_the_verdict():
    text = "model { a ~ dnorm(0, 100); b ~ dnorm(0, 1); y ~ dnorm(cut(a) + b * b, 100) }"
    assert "do not settle" in fit(text, {"y": 4}, draws=10).run.doubts[0]


def test_what_has_no_meaning_is_refused(staged):
    shared = "model { a ~ dnorm(0, 1); s ~ dexp(1); x ~ dnorm(a, s); y ~ dnorm(cut(a), s) }"
    with pytest.raises(lw.LacewingError, match=r"(?s)share unknowns that are not cut.*Of a, s"):
        lw.Model(shared, DATA)
    with pytest.raises(lw.LacewingError, match="limit of 8 stages"):
        lw.Model(
            "model { m[1] <- 0; for (t in 2:20) { m[t] ~ dnorm(cut(m[t-1]), 1); y[t] ~ dnorm(m[t], 1) } }",
            {"y": [0] * 20},
        )
    for analysis in (staged.model.optimize, staged.loo, staged.waic, staged.sensitivity):
        with pytest.raises(lw.LacewingError, match="no one density"):
            analysis()
