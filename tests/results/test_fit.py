import json
import subprocess
import sys

import numpy as np
import pytest
from arviz_stats.base import array_stats
from results.synthetic import draws_of, fit_of, normal
from scipy import stats

from lacewing.api.model import Fit
from lacewing.common.errors import LacewingError
from lacewing.inference.convergence import judge

BETA, S = normal(6, seed=1) + np.arange(6), normal(2, 3, seed=2)


@pytest.fixture(scope="module")
def fit():
    k = np.random.default_rng(3).choice([1, 2, 5], size=(4, 1000), p=[0.2, 0.5, 0.3])
    arrays = {"sigma": np.exp(normal()), "beta": BETA, "S": S, "k": k, "c": np.full((4, 1000), 0.1)}
    return fit_of(arrays, derived=["c"], discrete=["k"])


def test_building_and_saving_a_fit_import_nothing_heavy(tmp_path):
    code = """
import sys, numpy as np
from lacewing.inference.draws import Draws
from lacewing.api.model import Fit
from lacewing.results.record import RunRecord
Fit(Draws([], np.zeros((4, 10, 0))), RunRecord("m", "", "jags", {}, [], 1, "", {}, [], 0.0)).save(sys.argv[1])
assert not {"xarray", "pandas", "arviz_stats", "matplotlib", "jinja2"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code, tmp_path / "fit.nc"], check=True)


def test_a_given_verdict_is_used(fit):
    assert fit.converged
    assert not Fit(fit.draws, fit.run, verdict=judge(fit.draws, 10**6)).converged


def test_summary_agrees_with_numpy(fit):
    table = fit.summary()
    assert list(table) == ["mean", "sd", "q2.5", "q50", "q97.5", "mcse_mean", "ess_bulk", "ess_tail", "r_hat"]
    x = S[:, :, 1, 0]
    expected = [x.mean(), x.std(ddof=1), *np.quantile(x, [0.025, 0.5, 0.975])]
    np.testing.assert_allclose(table.loc["S[2,1]"].iloc[:5], expected)
    assert table.loc["c"].iloc[:5].tolist() == [0.1, 0, 0.1, 0.1, 0.1]


def test_summary_options(fit):
    assert list(fit.summary(["k", "beta[2:3]", "beta[3]"], level=0.9).index) == ["k", "beta[2]", "beta[3]"]
    assert {"q5", "q95"} < set(fit.summary("k", level=0.9))
    row = fit.summary("sigma", level=0.8, interval="hdi").iloc[0]
    np.testing.assert_array_equal(row[["hdi80_low", "hdi80_high"]], array_stats.hdi(fit["sigma"].values.ravel(), 0.8))
    for options in [{"level": 95}, {"interval": "widest"}, {"names": []}, {"names": 3}]:
        with pytest.raises(LacewingError):
            fit.summary(**options)


def test_extreme_values_keep_their_sd():
    table = fit_of({"huge": 1e200 * normal(), "tiny": 1e-200 * normal()}).summary()
    np.testing.assert_allclose(table.sd, np.array([1e200, 1e-200]) * normal().std(ddof=1))


def test_indexing_counts_from_one(fit):
    assert fit["beta"].dims == ("chain", "draw", "beta_dim_0")
    assert fit["beta[2]"].dims == ("chain", "draw")
    assert fit["beta[2:4]"].beta_dim_0.values.tolist() == [2, 3, 4]
    np.testing.assert_array_equal(fit["beta"].sel(beta_dim_0=2), BETA[:, :, 1])
    np.testing.assert_array_equal(fit["S[1, 2]"], S[:, :, 0, 1])
    np.testing.assert_array_equal(fit["S[,2]"], S[:, :, :, 1])
    assert fit["k"].dtype == np.int64


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("Sigma", "Did you mean sigma"),
        ("beta[0]", "from 1 to 6"),
        ("beta[5:7]", "from 1 to 6"),
        ("S[1]", "2 indices"),
        ("beta[x]", "not an index"),
    ],
)
def test_a_bad_key_says_why(fit, key, message):
    assert key not in fit
    with pytest.raises(LacewingError, match=message):
        fit[key]


def test_changing_a_result_leaves_the_fit_alone(fit):
    fit["beta"].values[:] = 0
    table = fit.summary()
    table.iloc[:] = 0
    assert fit["beta"].std() > 0
    assert fit.summary().sd.max() > 0


def test_arrays_hold_the_recorded_indices():
    y = np.full((4, 10, 6), np.nan)
    y[:, :, [1, 4]] = normal(2, length=10)
    fit = fit_of({"y": y})
    assert fit["y"].y_dim_0.values.tolist() == [2, 5]
    with pytest.raises(LacewingError, match="not recorded"):
        fit["y[3]"]


def test_levels_name_rows_coordinates_and_failures():
    effect = normal(3)
    effect[0, :, 1] += 5
    fit = fit_of({"effect": effect}, labels={"effect": [["north", "south, far", "1"]]})
    assert list(fit.summary().index) == ["effect[north]", "effect[south, far]", "effect[1]"]
    np.testing.assert_array_equal(fit["effect[south, far]"], fit["effect"].sel(effect_dim_0="south, far"))
    np.testing.assert_array_equal(fit["effect[1]"], effect[:, :, 2])
    assert "disagree about effect[south, far]" in str(fit)


def test_json_is_strict(fit):
    result = json.loads(json.dumps(fit.to_json(), allow_nan=False))
    assert result["converged"] is True
    assert result["summary"]["c"]["r_hat"] is None
    assert result["summary"]["beta[3]"] == fit.summary().loc["beta[3]"].to_dict()


def test_arviz_reads_the_tree():
    import arviz_stats

    data = {"y": np.arange(3.0), "N": np.array(3.0)}
    fit = fit_of({"beta": BETA}, data=data, observed=["y"], warmup=draws_of({"beta": BETA[:, :7]}))
    tree = fit.to_arviz()
    assert (list(tree["observed_data"].data_vars), list(tree["constant_data"].data_vars)) == (["y"], ["N"])
    assert tree["warmup_posterior"].sizes["draw"] == 7
    np.testing.assert_allclose(arviz_stats.rhat(tree)["beta"], fit.summary().r_hat)


def test_long_displays_are_cut_but_keep_scalars_and_failures():
    r = normal(400)
    r[0, :, 333] += 3
    fit = fit_of({"r": r, "last": normal()}, notices=["a notice"], acceptance={"last": 0.44}, interrupted=True)
    text = str(fit)
    assert len(text.splitlines()) < 50
    assert next(line for line in text.splitlines() if line.startswith("r[334]")).endswith("!")
    for expected in ["last", "371 more", "Not converged", "a notice", "44%", "interrupted"]:
        assert expected in text
        assert expected in fit._repr_html_()


def test_derived_quantities_summarise_like_any_other(fit):
    square = fit["sigma"] ** 2
    assert fit.summary(square).loc["f(sigma)", "mean"] == pytest.approx(float(square.mean()))
    assert fit.summary(fit["beta[2:3]"]).equals(fit.summary("beta[2:3]"))
    more = fit.derive(gap=fit["beta[3]"] - fit["beta[1]"], twice=2 * fit["beta[4:5]"])
    assert more.summary("gap").iloc[0, :2].tolist() == pytest.approx([2, np.sqrt(2)], abs=0.07)
    np.testing.assert_array_equal(more["twice[5]"], 2 * BETA[:, :, 4])
    assert "gap" not in fit
    for arrays in [{"sigma": square}, {"reduced": square.mean("draw")}, {"plain": square.values}]:
        with pytest.raises(LacewingError):
            fit.derive(arrays)


def test_probability_of_a_statement(fit):
    table = fit.probability(fit["beta[1:3]"] > 0)
    exact = stats.norm.cdf([0, 1, 2])
    assert np.all(np.abs(table.probability - exact) < 4 * table.mcse)
    np.testing.assert_allclose(table.mcse, np.sqrt(exact * (1 - exact) / 4000), rtol=0.2)
    with pytest.raises(LacewingError, match="true or false"):
        fit.probability("beta")


def test_probabilities_of_values_and_ranks(fit):
    assert fit.probabilities("k").loc["k"].to_dict() == pytest.approx({1: 0.2, 2: 0.5, 5: 0.3}, abs=0.03)
    table = fit.probabilities(fit.ranks("beta[1:2]"))
    assert table.loc["rank(beta)[1]", 1] == pytest.approx(stats.norm.cdf(np.sqrt(0.5)), abs=0.03)
    with pytest.raises(LacewingError, match="not whole"):
        fit.probabilities("sigma")
