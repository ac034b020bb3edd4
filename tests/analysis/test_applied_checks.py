"""Refitted cross-validation, stacking, R², sensitivity and plots of replications, against closed forms and ArviZ."""

from functools import cache

import numpy as np
import pytest
from arviz_stats.base import array_stats
from matplotlib.text import Text
from scipy import stats

import lacewing as lw
from lacewing.analysis.stacking import stacking_weights
from lacewing.results.plots import bare_figures

RNG = np.random.default_rng(1)
X, GROUP = RNG.normal(size=40), np.arange(40) % 4 + 1
Y = 1.5 * X + RNG.normal(size=40)
BRIEF = {"seed": 1, "cores": 1, "chains": 2, "draws": 500}


@cache
def line(prior="dnorm(0, 0.01)"):
    text = f"model {{ b ~ {prior}\n for (i in 1:40) {{ y[i] ~ dnorm(b * x[i], 1) }} }}"
    return lw.fit(text, {"x": X, "y": Y, "group": GROUP}, **BRIEF)


def test_kfold_by_group_is_the_closed_form():
    score = line().kfold(4, by="group")
    exact = np.empty(40)
    for group in range(1, 5):
        out = group == GROUP
        variance = 1 / (0.01 + X[~out] @ X[~out])
        exact[out] = stats.norm.logpdf(
            Y[out], variance * (X[~out] @ Y[~out]) * X[out], np.sqrt(1 + variance * X[out] ** 2)
        )
    np.testing.assert_allclose(score.pointwise["elpd"], exact, atol=0.04)
    assert score.se == pytest.approx(2 * np.bincount(GROUP - 1, exact).std(), rel=0.05)
    assert (score.pointwise["fold"].groupby(GROUP).nunique() == 1).all()


@pytest.mark.parametrize("response", ["Surv(t, died)", "Surv(start, t, died)"])
def test_kfold_forgets_a_censored_lifetime(response):
    t, died, start = np.array([1.0, 2, 1, 3, 2, 9]), np.array([1, 1, 1, 1, 0, 0]), np.array([0, 0, 0.5, 0, 0, 1])
    table, priors = {"t": t, "died": died, "start": start, "g": [1, 2, 1, 2, 1, 2]}, {"rate": "gamma(5, 10)"}
    fit = lw.models.survival(f"{response} ~ 1", table, family="exponential", priors=priors).sample(**BRIEF)
    exposure = t - start * ("start" in response)
    shape, rate = 5 + died[::2].sum(), 10 + exposure[::2].sum()
    assert fit.kfold(2, by="g").pointwise["elpd"]["y[6]"] == pytest.approx(
        -shape * np.log1p(exposure[5] / rate), abs=0.2
    )


def test_a_censored_outcome_of_any_other_model_is_refused():
    text = "model { m ~ dnorm(0, 1)\n for (i in 1:3) { y[i] ~ dnorm(m, 1) C(limit[i], ) } }"
    with pytest.raises(lw.LacewingError, match="y cannot be left out"):
        lw.fit(text, {"y": [None, None, 1], "limit": [2, 2, None]}, **BRIEF).kfold(2)


def test_stacking_finds_the_best_mixture():
    elpd = np.array([[0, -np.inf, -1]] * 3 + [[-np.inf, 0, -1]]) - 2000.0
    np.testing.assert_allclose(stacking_weights(elpd), [0.75, 0.25, 0], atol=1e-5)
    table = lw.compare({"wrong": line("dnorm(0, 400)"), "right": line()})
    assert table["weight"].sum() == pytest.approx(1) and table["weight"]["right"] > 0.9


def test_r2_is_arvizs():
    fit = lw.models.regression("y ~ x", {"x": X, "y": Y}).sample(**BRIEF)
    np.testing.assert_allclose(
        fit.r2().values.ravel(), array_stats.residual_r2(Y, fit.expected().values.reshape(-1, 40))
    )
    exact = array_stats.residual_r2(Y, np.outer(line()["b"], X))
    np.testing.assert_allclose(line().r2().values.ravel(), exact)


@pytest.mark.parametrize(
    "text",
    [
        "model { b ~ dnorm(0, 1)\n for (i in 2:40) { y[i] ~ dnorm(b * y[i - 1], 1) } }",
        """data { vector[40] y; } parameters { real b; }
        model { b ~ std_normal(); for (i in 2:40) y[i] ~ normal(b * y[i - 1], 1); }""",
    ],
    ids=["bugs", "stan"],
)
def test_r2_of_a_series_is_of_each_value_given_the_last(text):
    y = np.cumsum(Y)
    fit = lw.fit(text, {"y": y}, **BRIEF)
    np.testing.assert_allclose(fit.r2().values.ravel(), array_stats.residual_r2(y[1:], np.outer(fit["b"], y[:-1])))


def test_r2_of_vectors_with_gaps():
    y = np.where(np.arange(40) == 7, np.nan, Y).reshape(20, 2)
    text = "model { b ~ dnorm(0, 1)\n for (i in 1:20) { y[i, 1:2] ~ dmnorm(b * x[i, ], P) } }"
    fit, is_seen = lw.fit(text, {"y": y, "x": X.reshape(20, 2), "P": np.eye(2)}, **BRIEF), ~np.isnan(y.ravel())
    exact = array_stats.residual_r2(Y[is_seen], np.outer(fit["b"], X[is_seen]))
    np.testing.assert_allclose(fit.r2().values.ravel(), exact)


def test_r2_of_a_law_with_no_stated_mean():
    text = "model { b ~ dnorm(0, 1)\n for (i in 1:40) { y[i] ~ dnorm(b * x[i], 1) T(-4, ) } }"
    fit = lw.fit(text, {"x": X, "y": np.maximum(Y, -3.9)}, **BRIEF)
    centres = np.outer(fit["b"], X)
    exact = array_stats.residual_r2(
        np.maximum(Y, -3.9), centres + stats.norm.pdf(centres + 4) / stats.norm.cdf(centres + 4)
    )
    assert fit.r2().mean() == pytest.approx(exact.mean(), abs=0.005)


def test_checks_need_no_room_for_all_replications(monkeypatch):
    expected = line().predictive_check(seed=1).p_values
    monkeypatch.setattr("lacewing.common.limits.DRAW_BYTES", 100_000)
    monkeypatch.setattr("lacewing.analysis.replicating.MOST_CHECKED", 25)
    assert line().predictive_check(seed=1).p_values == expected
    with bare_figures():
        for kind in ("intervals", "loo_pit"):
            texts = line().plot.check(kind).findobj(Text)
            assert any("These are 25 observations" in text.get_text() for text in texts)


def test_sensitivity_tells_a_weak_prior_from_a_conflict():
    weak, strong = line().sensitivity().loc["b"], line("dnorm(0, 400)").sensitivity().loc["b"]
    assert weak["prior"] < 0.01 < 0.05 < weak["likelihood"] and not weak["diagnosis"]
    assert strong["diagnosis"] == "prior and data conflict"


def test_plots_of_replications_show_a_misfit():
    def strays(fit):
        axes = fit.plot.check("loo_pit").axes[0]
        return np.abs(axes.lines[0].get_ydata()).max() > axes.collections[0].get_paths()[0].vertices[:, 1].max()

    with bare_figures():
        assert not strays(line())
        assert strays(lw.Fit(line().draws, line().run, line().model.with_data({"x": X, "y": Y + 2})))
        at, residuals = line("dnorm(0, 400)").plot.check("residuals", x="x").axes[0].lines[1].get_data()
        assert np.corrcoef(at, residuals)[0, 1] > 0.6
        assert [line().plot.check(kind).axes[0].has_data() for kind in (None, "intervals")] == [True, True]
        with pytest.raises(lw.LacewingError, match="no bars"):
            line().plot.check("bars")


def test_latent_states_are_no_part_of_the_prior():
    fit = lw.models.regression("y ~ 1", {"y": [0, 0, 3, 5, 4] * 8}, family="zero_inflated_poisson").sample(**BRIEF)
    found = fit.sensitivity().loc["omega"]
    assert found["prior"] < 0.01 and 0.05 < found["likelihood"] < 0.15
