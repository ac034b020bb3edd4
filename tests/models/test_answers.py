"""Predictions, effects, plots and the report, from fresh fits and loaded ones."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import lacewing as lw
from lacewing.cli import app

RNG, ROWS = np.random.default_rng(1), 150
TABLE = pd.DataFrame(
    {"x": RNG.normal(size=ROWS), "arm": np.resize(["=drug", "<b>"], ROWS), "site": np.arange(ROWS) % 5}
)
TABLE = TABLE.assign(
    day=pd.date_range("2020-01-01", periods=ROWS, freq="W").strftime("%Y-%m-%d"),
    dose=[f"{value:.1f} mg" for value in RNG.uniform(1, 9, ROWS)],
    grade=2 * np.digitize(TABLE.x + RNG.logistic(size=ROWS), [-1, 1]),
    count=RNG.negative_binomial(2, 2 / (2 + np.exp(1 + TABLE.x / 2))) * (RNG.random(ROWS) < 0.8),
    days=RNG.exponential(np.exp(-TABLE.x / 2)),
    died=RNG.random(ROWS) < 0.8,
    unused=np.arange(ROWS) % 2,
)
BRIEF = {"seed": 1, "cores": 1, "chains": 2, "draws": 250}


@cache
def trial():
    return lw.models.regression("grade ~ x + arm + dose + s(day, k=4) + (1|site)", TABLE, family="ordinal").sample(
        **BRIEF
    )


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    trial().save(path := tmp_path_factory.mktemp("answers") / "fit.nc")
    return path


@pytest.mark.parametrize(
    "options",
    [{"family": "hurdle_negative_binomial", "omega": "x"}, {"family": "hurdle_lognormal", "sigma": "arm"}],
    ids=lambda options: options["family"],
)
def test_predictions_have_the_expected_mean(options):
    fit = lw.models.regression("count ~ x", TABLE, **options).sample(**BRIEF)
    assert fit.predict(TABLE)["y"].values.mean() == pytest.approx(fit.expected().values.mean(), rel=0.02)


def test_an_ordinal_response_keeps_its_own_numbers():
    fit = trial()
    chances = fit.expected(TABLE, categories=True)
    assert chances.category.values.tolist() == ["0", "2", "4"]
    np.testing.assert_allclose(chances.values @ [0, 2, 4], fit.expected(TABLE))
    for drawn in (fit.predict(TABLE)["y"], fit.predict()["y"]):
        np.testing.assert_allclose(
            [(drawn == k).mean() for k in (0, 2, 4)], chances.mean(["chain", "draw", "row"]), atol=0.01
        )


def test_effects_are_differences_of_expected_values_on_a_loaded_fit(saved):
    fit, rows = lw.load(saved), TABLE[:20]
    gaps = (trial().expected(rows.assign(arm="=drug")) - trial().expected(rows.assign(arm="<b>"))).mean("row")
    found = fit.effects("arm", at=rows)
    assert found.index.tolist() == ["arm: =drug - <b>"]
    np.testing.assert_allclose(found.iloc[0, :3], [gaps.mean(), gaps.std(ddof=1), gaps.quantile(0.025)])
    assert [fit.effects(name).index[0] for name in ("dose", "day")] == ["dose, per mg", "day, per year"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "age"}, "age is not a covariate"),
        ({"name": "x", "at": {"arm": "other"}}, "arm has no level other"),
        ({"name": "x", "at": TABLE.drop(columns="dose")}, "no column called dose"),
        ({"name": "x", "by": "unused"}, "unused has no values"),
        ({"name": "arm", "at": {"arm": "<b>"}}, "at cannot fix them"),
        ({"name": "x", "time": 3}, "time is for survival"),
    ],
)
def test_a_fault_in_the_question_is_named(saved, arguments, message):
    with pytest.raises(lw.LacewingError, match=message):
        lw.load(saved).effects(**arguments)


def test_the_commands(saved, tmp_path):
    TABLE[:2].to_csv(tmp_path / "new.csv", index=False)
    run = lambda *words: CliRunner().invoke(app, list(map(str, words)))  # noqa: E731
    found = json.loads(run("predict", saved, "--data", tmp_path / "new.csv", "--json").stdout)["summary"]
    assert found["y[2]"]["P(4)"] == (trial().predict(TABLE[:2])["y"][..., 1] == 4).mean()
    words = ["effects", saved, "x", "--by", "arm", "--at", "dose=2,8", "--json", "--output", tmp_path / "effects.csv"]
    found = json.loads(run(*words).stdout)["summary"]
    expected = trial().effects("x", "arm", {"dose": [2, 8]})
    assert found["x, dose=8, arm=<b>"]["mean"] == pytest.approx(expected.loc[("x", 8, "<b>"), "mean"])
    assert ",'=drug," in (tmp_path / "effects.csv").read_text()


def test_plots_and_tables_use_the_tables_words():
    fit = trial()
    assert fit.plot.effects("dose", "arm").axes[0].get_xlabel() == "dose (mg)"
    assert "2021" in [label.get_text() for label in fit.plot.smooths().axes[0].get_xticklabels()]
    assert fit.plot.groups().axes[0].get_ylabel() == "site"
    row = fit.coefficients().loc["arm: =drug vs <b>"]
    assert row["ratio"] == pytest.approx(np.exp(fit["beta[arm==drug]"].mean()))
    assert "cumulative ordinal regression with the logit link" in fit.methods()
    assert ("DID NOT CONVERGE" in fit.methods()) != fit.converged


def test_a_cox_model_from_fit_to_report(tmp_path):
    fit = lw.models.survival("Surv(days, died) ~ arm", TABLE, family="cox").sample(**BRIEF)
    lifetimes = fit.predict()["y"].values
    assert (lifetimes > 1).mean() == pytest.approx(fit.expected(time=1).values.mean(), abs=0.01)
    assert np.minimum(lifetimes, TABLE.days.max()).mean() == pytest.approx(fit.expected().values.mean(), rel=0.02)
    fit.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.index("Survival by arm") < page.index("proportional hazards") < page.index("Hazard ratio")
    assert "<b>" not in page and "left out" not in page


def test_the_horseshoe_shrinks_what_does_not_matter():
    columns = pd.DataFrame(RNG.normal(size=(60, 20))).add_prefix("v")
    fit = lw.models.regression("y ~ .", columns.assign(y=2 * columns.v0 + RNG.normal(size=60)), horseshoe=True).sample(
        **BRIEF
    )
    means = fit.summary("beta")["mean"].to_numpy()
    assert means[1] == pytest.approx(2, abs=0.35)
    assert np.abs(means[2:]).mean() < 0.05  # least squares would give about 0.13
