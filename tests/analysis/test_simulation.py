import numpy as np
import pytest
from analysis.cases import DESIGN, EXAMPLES, LINE, LINE_COVARIANCE, LINE_DATA, pooled
from scipy import stats

import lacewing as lw

SERIES = {
    "bugs": "model { for (t in 2:5) { y[t] ~ dnorm(rho * y[t - 1], 1) }  rho ~ dunif(0, 1) }",
    "stan": """data { vector[5] y; } parameters { real<lower=0, upper=1> rho; }
               model { for (t in 2:5) y[t] ~ normal(rho * y[t - 1], 1); }""",
    "vectorised": """data { vector[5] y; } parameters { real<lower=0, upper=1> rho; }
                     model { y[2:5] ~ normal(rho * y[1:4], 1); }""",
}


def follows(draws, law):
    return stats.kstest(np.ravel(draws), law.cdf).pvalue > 1e-4


@pytest.mark.parametrize("language", LINE)
def test_joint_draws_are_draws_from_the_posteriors_of_their_data(language):
    runs = lw.Model(LINE[language], LINE_DATA).simulate_many(2000, seed=1)
    b, y = np.array([run.values["b"] for run in runs]), np.array([run.data["y"] for run in runs])
    assert follows(b, stats.norm(0, 2))
    errors = b - 4 * y @ DESIGN @ LINE_COVARIANCE
    assert follows(errors / np.sqrt(np.diag(LINE_COVARIANCE)), stats.norm)
    np.testing.assert_array_equal(runs[0].data["x"], LINE_DATA["x"])


@pytest.mark.parametrize("language", SERIES)
def test_a_series_grows_from_its_own_simulated_past(language):
    model = lw.Model(SERIES[language], {"y": [8, 100, 100, 100, 100]})
    y = pooled(model.sample_prior(3000, given={"rho": 0.5}, seed=1)["y"])
    assert (y[:, 0] == 8).all()
    assert follows(y[:, 1:] - 0.5 * y[:, :-1], stats.norm)
    assert follows(model.sample_prior(2000, seed=1)["rho"], stats.uniform)


def test_stan_statements_are_drawn_in_order_of_need_and_within_their_bounds():
    program = """
    data { array[3] int y; }
    parameters {
      vector[3] r; real<lower=0> s; simplex[3] w; ordered[2] c; real t; matrix[2, 3] z; cholesky_factor_corr[2] L;
      int<lower=1, upper=3> k;
    }
    model {
      for (i in 1:3) { y[i] ~ poisson_log(r[i]); target += normal_lpdf(r[i] | 0, s); }
      s ~ normal(0, 0.5); c ~ normal(0, 1); t ~ normal(0, 1) T[1, ]; k ~ categorical(w);
      to_vector(z) ~ normal([1, 2, 3, 4, 5, 6]', 0.01); L ~ lkj_corr_cholesky(1);
    }"""
    draws = lw.Model(program, {"y": [1, 2, 3]}).sample_prior(3000, seed=1)
    s, r, y, w, k = (pooled(draws[name]) for name in "srywk")
    assert follows(s, stats.halfnorm(0, 0.5)) and follows(r / s[:, None], stats.norm)
    assert follows(draws["t"], stats.truncnorm(1, np.inf)) and follows(w[:, 0], stats.beta(1, 2))
    assert follows(stats.norm.cdf(pooled(draws["c"])[:, 0]), stats.beta(1, 2))
    assert follows(pooled(draws["L"])[:, 1, 0], stats.uniform(-1, 2))
    assert np.mean((y - np.exp(r)) ** 2 / np.exp(r)) == pytest.approx(1, abs=0.1)
    assert w[np.arange(3000), k.astype(int) - 1].mean() == pytest.approx(0.5, abs=0.02)
    np.testing.assert_allclose(pooled(draws["z"]).mean(axis=0), [[1, 3, 5], [2, 4, 6]], atol=0.01)


def test_simulated_data_keep_their_gaps_and_can_be_fitted():
    model = lw.Model(EXAMPLES / "plants.bug", {"Y": [np.nan, *[0] * 399]})
    run = model.simulate({"a": 0.5, "s": 1.5}, seed=1)
    assert np.isnan(run.data["Y"][0]) and run.values["Y"][0] in range(9) and run.values["a"] == 0.5
    found = model.with_data(run.data).optimize("marginal").estimates
    assert (np.abs(found.loc[["a", "s"], "estimate"] - [0.5, 1.5]) < 4 * found.loc[["a", "s"], "se"]).all()
    np.testing.assert_array_equal(model.simulate({"a": 0.5, "s": 1.5}, seed=1).data["Y"], run.data["Y"])


def test_a_model_that_has_no_data_yet_makes_some():
    model = lw.Model("model { for (i in 1:N) { y[i] ~ dpois(m) }  m ~ dexp(1) }", {"N": 2000})
    run = model.simulate({"m": 3}, names="y", seed=1)
    assert run.data["y"].mean() == pytest.approx(3, abs=0.15) and list(run.values) == ["m"]
    blank = lw.Model(LINE["stan"], LINE_DATA | {"y": np.full(12, np.nan)})
    assert np.isfinite(blank.simulate(seed=1).data["y"]).all()


def test_censoring_is_simulated_with_the_values():
    text = "model { for (i in 1:3) { t[i] ~ dexp(m);  over[i] ~ dinterval(t[i], 1) }  m ~ dunif(1, 2) }"
    draws = lw.Model(text, {"t": [0.5, 0.2, np.nan], "over": [0, 0, 1]}).sample_prior(500, seed=1)
    np.testing.assert_array_equal(draws["over"].values, draws["t"].values > 1)
    assert follows(draws["t"] * draws["m"], stats.expon)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model { y ~ dnorm(m, 1)  m ~ dflat() }", "m has no proper distribution"),
        ("model { y ~ dnorm(m, 1)  m ~ dnorm(c, 1) I(0,)  c ~ dnorm(0, 1) }", "Write T"),
        ("data { real y; } parameters { real m; } model { y ~ normal(m, 1); }", "m has no proper distribution"),
        (
            "data { real y; } parameters { real m; } model { m ~ normal(0, 1); m ~ normal(1, 1); y ~ normal(m, 1); }",
            "more than one distribution",
        ),
        (
            "data { real y; } parameters { real m; } model { m ~ normal(0, 1); log(y) ~ normal(m, 1); }",
            "function of it",
        ),
        (
            "data { real y; } parameters { real m; } model { m ~ normal(0, 1); y ~ normal(m, 1); target += -m^2; }",
            "not a built-in distribution",
        ),
        (
            "data { real y; } parameters { real m; } model { m ~ normal(0, 1); target += normal_lccdf(y | m, 1); }",
            "censors",
        ),
    ],
)
def test_what_cannot_be_simulated_is_refused(text, message):
    with pytest.raises(lw.LacewingError, match=message):
        lw.Model(text, {"y": 1}).simulate(seed=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"given": {"c": 1}}, "c is not an unknown"), ({"given": {"b": [1, 2, 3]}}, "shape"), ({"draws": 0}, "whole"),
     ({"names": "yy"}, "Did you mean|Choose from"), ({"seed": -1}, "seed"), ({"draws": 10**9}, "GiB")],
)  # fmt: skip
def test_bad_options_are_refused(options, message):
    with pytest.raises(lw.LacewingError, match=message):
        lw.Model(LINE["bugs"], LINE_DATA).sample_prior(**options)
