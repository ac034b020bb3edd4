import numpy as np
import pandas as pd
import pytest
from analysis.cases import (
    BINOMIAL,
    DESIGN,
    FEW_SEEDS,
    LINE,
    LINE_COVARIANCE,
    LINE_DATA,
    LINE_MEAN,
    binomial,
    line,
    plants,
    pooled,
)

import lacewing as lw

GROUPS = {
    "bugs": """model { for (i in 1:N) { y[i] ~ dnorm(u[g[i]], 100) }
                       for (j in 1:J) { u[j] ~ dnorm(m, 1) }  m ~ dnorm(0, 1) }""",
    "stan": """data { int N; int J; array[N] int g; vector[N] y; } parameters { real m; vector[J] u; }
               model { y ~ normal(u[g], 0.1); u ~ normal(m, 1); m ~ normal(0, 1); }""",
}


def assert_predicts_the_line(draws, design, noise):
    sd = np.sqrt(np.diag(design @ LINE_COVARIANCE @ design.T) + noise**2)
    np.testing.assert_allclose((pooled(draws).mean(axis=0) - design @ LINE_MEAN) / sd, 0, atol=0.09)
    np.testing.assert_allclose(pooled(draws).std(axis=0), sd, rtol=0.07)


@pytest.mark.parametrize("language", LINE)
def test_predictions_have_their_closed_form(language, tmp_path):
    line(language).save(tmp_path / "line.nc")
    fit, new = lw.load(tmp_path / "line.nc"), np.array([[1, 0], [1, 5], [1, -20]])
    assert_predicts_the_line(fit.predict()["y"], DESIGN, 0.5)
    assert fit.predict().equals(line(language).predict()) and not fit.predict().equals(fit.predict(seed=2))
    both = fit.predict({"N": 3, "x": new[:, 1]}, names="mu,y")
    assert_predicts_the_line(both["y"], new, 0.5)
    np.testing.assert_allclose(pooled(both["mu"]), pooled(fit["b"]) @ new.T)
    assert_predicts_the_line(fit.predict({"N": 3, "x": new[:, 1], "y": [9, 9, 9]})["y"], new, 0.5)
    with pytest.raises(lw.LacewingError, match=r"number of rows|declared with size"):
        fit.predict({"x": np.arange(20)})


@pytest.mark.parametrize("language", GROUPS)
def test_a_known_group_keeps_its_effect_and_a_new_one_draws_its_own(language):
    fit = lw.fit(GROUPS[language], {"N": 4, "J": 2, "g": [1, 1, 2, 2], "y": [3, 3, -1, -1]}, seed=1, draws=1000)
    y = pooled(fit.predict({"N": 2, "J": 3, "g": [1, 3]})["y"])
    np.testing.assert_allclose(y.mean(axis=0), [3, 2 / 3], atol=0.08)
    np.testing.assert_allclose(y.std(axis=0), np.sqrt([0.015, 1.01 + 1 / 3]), rtol=0.06)
    np.testing.assert_allclose(pooled(fit.predict(redraw="u")["y"]).mean(axis=0), 2 / 3, atol=0.08)


def test_generated_quantities_are_worked_out_for_new_data():
    program = LINE["stan"] + "generated quantities { vector[N] error = y - mu; real again = normal_rng(mu[1], 0.5); }"
    fit = lw.fit(program, LINE_DATA, seed=1, draws=1000)
    new = fit.predict({"N": 1, "x": [5], "y": [3]}, names=["error", "again"])
    np.testing.assert_allclose(pooled(new["error"])[:, 0], 3 - pooled(fit["b"]) @ [1, 5])
    assert_predicts_the_line(new["again"], np.array([[1, 5]]), 0.5)


def test_new_plants_do_not_inherit_the_effects_of_old_ones():
    new = pooled(plants().predict({"Y": [np.nan] * 100})["Y"]).mean(axis=0)
    assert np.ptp(new) < 0.4 and np.ptp(pooled(plants().predict()["Y"]).mean(axis=0)) > 6


def test_a_forecast_goes_on_from_the_last_state():
    text = """model { x[1] ~ dnorm(0, 0.01)
                      for (t in 2:length(y)) { x[t] ~ dnorm(x[t - 1], 1) }
                      for (t in 1:length(y)) { y[t] ~ dnorm(x[t], 100) } }"""
    fit = lw.fit(text, {"y": [1, 2, 7]}, seed=1, draws=1000)
    y = pooled(fit.predict({"y": [1, 2, 7, None, None]})["y"])
    np.testing.assert_allclose(y.mean(axis=0), [1, 2, 7, 6.95, 6.95], atol=0.1)
    np.testing.assert_allclose(y.var(axis=0), [0, 0, 0, 1.02, 2.02], rtol=0.1)


def test_what_was_not_recorded_is_not_drawn_from_the_prior_instead():
    fit = lw.fit(LINE["bugs"], LINE_DATA, monitor="b[1]", seed=1, draws=100)
    for analysis in (fit.predict, fit.loo, fit.deviance):
        with pytest.raises(lw.LacewingError, match=r"needs draws of b\[2\]"):
            analysis()


def test_the_plain_binomial_fails_on_the_overdispersed_plants():
    plain = binomial().predictive_check({"variance": np.var, "zeros": lambda y: (y == 0).sum()})
    assert plain.failing == ["variance", "zeros"] and plain.p_values["variance"] == 0
    assert "fails to reproduce the variance and zeros of Y" in repr(plain)
    assert plain.summary().loc["variance", "q50"] == pytest.approx(8 * 0.504 * 0.496, rel=0.03)
    assert len(plain.plot().axes) == 2
    for redraw in (None, "r"):
        assert 0.1 < plants().predictive_check(np.var, redraw=redraw).p_values["var"] < 0.9


def test_a_prior_predictive_check_has_its_closed_form():
    check = lw.Model(BINOMIAL, {"Y": FEW_SEEDS}).predictive_check(lambda y: y[0], draws=4000, seed=1)
    assert check.p_values["statistic"] == pytest.approx(8.5 / 9, abs=0.02)  # each count is equally likely
    with pytest.raises(lw.LacewingError, match="one finite number"):
        binomial().predictive_check(np.sort)


def test_arviz_gets_predictions_and_log_likelihoods():
    import arviz_stats

    tree = binomial().to_arviz(predictive=True, log_likelihood=True)
    assert tree["posterior_predictive"]["Y"].dims == tree["posterior"]["q"].dims + tree["observed_data"]["Y"].dims
    assert arviz_stats.loo(tree).elpd == pytest.approx(binomial().loo().elpd, abs=0.01)


@pytest.mark.parametrize("language", LINE)
def test_imputations_come_in_the_form_of_the_data(language, tmp_path):
    frame = pd.DataFrame({"x": LINE_DATA["x"], "y": LINE_DATA["y"], "site": "north"}, index=range(100, 112))
    frame.loc[111, "y"] = np.nan
    fit = lw.fit(LINE[language], [frame, {"N": 12}], seed=1, draws=500)
    expected, frame["y"] = frame.copy(), 0.0
    copies = fit.impute(400)
    pd.testing.assert_frame_equal(copies[0][0].iloc[:11], expected.iloc[:11])
    assert copies[0][1] == {"N": 12}
    filled = np.array([completed.loc[111, "y"] for completed, _ in copies])
    covariance = np.linalg.inv(4 * DESIGN[:11].T @ DESIGN[:11] + 0.25 * np.eye(2))
    assert filled.mean() == pytest.approx(DESIGN[11] @ covariance @ (4 * DESIGN[:11].T @ LINE_DATA["y"][:11]), abs=0.12)
    assert filled.var() == pytest.approx(0.25 + DESIGN[11] @ covariance @ DESIGN[11], rel=0.3)
    fit.save(tmp_path / "fit.nc")
    assert lw.load(tmp_path / "fit.nc").impute(400)[0]["y"][11] == filled[0]
    for analysed, count, message in ((fit, 0, "whole number"), (line(language), 5, "nothing to impute")):
        with pytest.raises(lw.LacewingError, match=message):
            analysed.impute(count)


def test_a_table_file_is_imputed_as_a_frame(tmp_path):
    (tmp_path / "seeds.csv").write_text("Y,plot\n3,a\nNA,b\n5,c\n")
    (completed,) = lw.fit(BINOMIAL, tmp_path / "seeds.csv", seed=1, draws=100).impute(1)
    assert list(completed["plot"]) == ["a", "b", "c"] and completed["Y"][1] in range(9)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("model { m ~ dnorm(0, 10)  for (i in 1:4) { y[i] ~ dnorm(m, 1) } }", "For an sd of 10, write dnorm(0, 0.01)"),
        ("model { m ~ dgamma(100, 100)  for (i in 1:4) { y[i] ~ dnorm(m, 1) } }", "far into its tail"),
        ("data { vector[4] y; } parameters { real m; } model { m ~ normal(0, 0.3); y ~ normal(m, 1); }", "sd 0.3,"),
        ("model { m ~ dnorm(0, 0.01)  for (i in 1:4) { y[i] ~ dnorm(m, 1) } }", None),
        ("model { m ~ dnorm(20, 1000)  for (i in 1:4) { y[i] ~ dnorm(m, 1) } }", None),  # strong, but not in conflict
        ("model { m ~ dnorm(0, 1)  for (i in 1:4) { y[i] ~ dnorm(m, 10000) } }", None),  # in conflict, but too weak
        ("model { m ~ dgamma(0.001, 0.001)  for (i in 1:4) { y[i] ~ dnorm(20, m) } }", None),
    ],
)
def test_a_prior_that_overwhelms_the_data_is_noticed(text, expected):
    notices = lw.fit(text, {"y": [18.5, 21, 20.2, 19.9]}, seed=1, draws=500).run.notices
    assert [expected in notice for notice in notices if "overwhelms" in notice] == ([True] if expected else [])


def test_two_modes_are_no_conflict_with_the_prior():
    inits = [{"m": m} for m in (1.5, 1.5, 1.5, -1)]
    fit = lw.fit("model { m ~ dnorm(0, 1)  y ~ dnorm(m^2 - m / 2, 400) }", {"y": 1.5}, inits=inits, seed=1, draws=500)
    assert fit["m"].min() < 0 and not any("overwhelms" in notice for notice in fit.run.notices)
