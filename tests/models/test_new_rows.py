"""Prediction for a new table, from a fresh fit and from a loaded one."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import special

import lacewing as lw

RNG = np.random.default_rng(1)
TABLE = pd.DataFrame(
    {
        "x": RNG.normal(10, 2, 96),
        "soil": pd.Categorical(np.resize(["clay", "sand", "peat"], 96), ["sand", "clay", "peat"]),
        "plot": np.repeat(list("abcdefgh"), 12),
        "n": RNG.integers(5, 9, 96),
        "day": pd.date_range("2020-01-01", periods=96),
        "owner": "a private name",
    }
)
TABLE["y"] = TABLE["x"] * np.repeat(RNG.normal(1, 0.3, 8), 12) + RNG.normal(0, 0.5, 96)
TABLE["k"] = RNG.binomial(TABLE["n"], np.where(TABLE.index < 50, 0.2, 0.7))
NEW = pd.DataFrame({"x": [7.0, 13, 13], "soil": ["peat", "sand", "sand"], "plot": ["c", "new", "new"], "n": [2, 50, 9]})
NEW["day"] = ["2020-01-05", "2020-03-01", "2020-04-05"]


def pooled(array):
    return array.values.reshape(-1, *array.shape[2:])


@cache
def mixed():
    return lw.models.regression("y ~ scale(x) + soil + (x|plot)", TABLE).sample(seed=1, draws=500)


def test_known_groups_keep_their_effects_and_new_groups_draw_theirs():
    fit = mixed()
    z = (NEW["x"] - TABLE["x"].mean()) / TABLE["x"].std()
    common = pooled(fit["beta"]) @ np.array([[1, 1, 1], z, [0, 0, 0], [1, 0, 0]])
    known = common + np.outer(pooled(fit["u"])[:, 2] @ [1, 7], [1, 0, 0])
    np.testing.assert_allclose(pooled(fit.expected(NEW)), known)
    np.testing.assert_allclose(pooled(fit.model.expected(fit, NEW.drop(columns="plot"))), common)
    mu, y = map(pooled, fit.predict(NEW, names="mu,y").values())
    np.testing.assert_allclose(mu[:, 0], known[:, 0])
    np.testing.assert_array_equal(mu[:, 1], mu[:, 2])
    (first, slope), cor = pooled(fit["sd"]).T, pooled(fit["cor"])[:, 0]
    spread = np.sqrt(first**2 + (13 * slope) ** 2 + 26 * cor * first * slope)
    assert ((mu - common)[:, 1] / spread).std() == pytest.approx(1, abs=0.06)
    assert ((y - mu) / pooled(fit["sigma"])[:, None]).std() == pytest.approx(1, abs=0.04)
    assert pooled(fit.predict(NEW, names="mu", redraw="u")["mu"])[:, 0].std() > 5 * mu[:, 0].std()


def test_a_loaded_fit_reads_a_table_file_and_holds_no_unused_column(tmp_path):
    mixed().save(tmp_path / "fit.nc")
    NEW.to_csv(tmp_path / "new.csv", index=False)
    loaded = lw.load(tmp_path / "fit.nc")
    assert loaded.predict(tmp_path / "new.csv").equals(mixed().predict(NEW))
    assert loaded.extend(5).expected(NEW)[:, :500].equals(mixed().expected(NEW))
    assert b"private name" not in (tmp_path / "fit.nc").read_bytes()


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        (NEW.assign(soil="chalk"), "soil has no level chalk"),
        (NEW.drop(columns="x"), "no column called x"),
        (NEW.drop(columns="plot"), "no column called plot"),
        (NEW.assign(x=[1, None, 2]), "missing in row 2"),
    ],
)
def test_a_fault_in_the_table_is_named(new, cause):
    with pytest.raises(lw.LacewingError, match=cause):
        mixed().predict(new)


def test_the_programs_own_names_still_serve():
    fit = lw.models.regression("y ~ x", TABLE).sample(seed=1, draws=50)
    own = fit.predict({"N": 1, "X": [[1, 7]]}, names="mu")["mu"]
    np.testing.assert_allclose(own, fit.predict({"x": [7]}, names="mu")["mu"])


@pytest.mark.parametrize(
    ("kind", "first", "options", "mean"),
    [
        ("regression", "k ~ x", {"family": "binomial", "trials": "n"}, lambda fit, eta: special.expit(eta)),
        (
            "regression",
            "k ~ x + offset(log(n))",
            {"family": "zero_inflated_poisson"},
            lambda fit, eta: np.exp(eta) * NEW["n"].to_numpy() * pooled(fit["omega"])[:, None],
        ),
        ("survival", "y ~ x", {}, lambda fit, eta: np.exp(eta) * special.gamma(1 + pooled(fit["sigma"]))[:, None]),
    ],
)
def test_other_families_predict_their_means(kind, first, options, mean):
    fit = getattr(lw.models, kind)(first, TABLE, **options).sample(seed=1, draws=500)
    expected = mean(fit, pooled(fit["beta"]) @ np.array([[1, 1, 1], NEW["x"]]))
    np.testing.assert_allclose(pooled(fit.expected(NEW)), expected)
    trials = NEW["n"].to_numpy() if "trials" in options else 1
    np.testing.assert_allclose(pooled(fit.predict(NEW)["y"]).mean(0), expected.mean(0) * trials, rtol=0.1)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("changepoint", {"changes": 2}),
        ("changepoint", {"smooth": True}),
        ("intensity", {"basis": 5}),
        ("intensity", {"trend": "linear"}),
    ],
)
def test_a_series_predicts_along_its_curve(kind, options, tmp_path):
    model = getattr(lw.models, kind)("k", TABLE, time="day", exposure="n", **options)
    model.sample(seed=1, draws=250, output=tmp_path / "fit.nc")
    fit = lw.load(tmp_path / "fit.nc")
    expected = pooled(fit["intensity"])[:, [4, 60, 95]] * NEW["n"].to_numpy()
    np.testing.assert_allclose(pooled(fit.expected(NEW)), expected)
    np.testing.assert_allclose(pooled(fit.predict(NEW)["y"]).mean(0), expected.mean(0), rtol=0.15)
