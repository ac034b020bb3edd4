"""Formulas, labels and priors, and the refusal of what cannot be fitted."""

import re

import numpy as np
import pandas as pd
import pytest
from models.simulated import sample
from scipy import stats

import lacewing as lw
from lacewing import models

TABLE = pd.DataFrame({
    "y": [3, 0, 2, 5, 1, 4, 2, 6], "x": [1.0, 2, 4, 3, 5, 8, 6, 7], "f": list("babacbca"), "g": list("nnnnssss"),
    "t": np.arange(2001, 2009), "seen": [1, 0] * 4,
})  # fmt: skip


def changed(column, row, value):
    table = TABLE.astype({column: object})
    table.loc[row - 1, column] = value
    return table


@pytest.mark.parametrize(
    ("terms", "labels"),
    [
        ("x * g", "Intercept x g=s x:g=s"),
        (". - f - seen", "Intercept x g=s t"),
        ("f - 1", "f=a f=b f=c"),
        ("-1 + x", "x"),
        ("g / x", "Intercept g=s g=n:x g=s:x"),
        ("(x + g + t)^2 - x:t", "Intercept x g=s t x:g=s g=s:t"),
        ("x:g + g:x + x", "Intercept x x:g=s"),
        ("f * g", "Intercept f=b f=c g=s f=b:g=s f=c:g=s"),
        ("I(x^2) + log(x) + factor(seen)", "Intercept log(x) factor(seen)=1 I(x^2)"),
    ],
)
def test_terms_expand_as_in_r(terms, labels):
    assert models.regression(f"y ~ {terms}", TABLE).labels["beta"] == [labels.split()]


@pytest.mark.parametrize(
    ("terms", "rank"),  # of R's model.matrix
    [("f:g", 6), ("f:g:h", 18), ("0 + f:g + g:h", 10), ("(f / x) / (z * g)", 15), ("x:f + x:g", 5), ("f + x:f:g", 9)],
)
def test_the_columns_span_what_rs_do_with_none_to_spare(terms, rank):
    rng = np.random.default_rng(1)
    table = {name: rng.normal(size=300) for name in "yxz"}
    table |= {name: rng.choice(list(levels), 300) for name, levels in {"f": "abc", "g": "mn", "h": "pqr"}.items()}
    matrix = models.regression(f"y ~ {terms}", table).data["X"]
    assert matrix.shape[1] == np.linalg.matrix_rank(matrix) == rank


def test_the_values_of_transforms():
    model = models.regression('y ~ 0 + I(-x^2 / 1e1) + scale(x) + I(f == "a") + sin(pi * x / 8) + offset(t)', TABLE)
    x = TABLE.x
    expected = [-(x**2) / 10, (x - x.mean()) / x.std(), TABLE.f == "a", np.sin(np.pi * x / 8)]
    np.testing.assert_allclose(model.data["X"], np.column_stack(expected))
    np.testing.assert_array_equal(model.data["offset"], TABLE.t)


def test_the_first_level_is_the_reference():
    ordered = TABLE.assign(f=pd.Categorical(TABLE.f, ["c", "unused", "a", "b"]))
    assert models.regression("y ~ f", ordered).labels["beta"] == [["Intercept", "f=a", "f=b"]]
    model = models.regression('y ~ C(f, ref="b")', TABLE)
    np.testing.assert_array_equal(model.data["X"][:, 1:], np.column_stack([TABLE.f == "a", TABLE.f == "c"]))


def test_new_rows_are_scaled_as_the_data_were():
    model = models.regression("y ~ scale(x) + f", TABLE)
    fit = sample(model)
    beta = fit["beta"].values
    expected = beta[..., 0] + beta[..., 1] * (10 - TABLE.x.mean()) / TABLE.x.std() + beta[..., 3]
    np.testing.assert_allclose(model.expected(fit, {"x": 10, "f": "c"})[..., 0], expected)
    for rows, message in [({"f": "d"}, "f has no level d"), ({"z": 1}, "no column called z")]:
        with pytest.raises(lw.LacewingError, match=message):
            model.expected(fit, rows)
    with pytest.raises(lw.LacewingError, match="same model"):
        models.regression("y ~ x", TABLE).plot(fit)


def test_names_and_levels_stay_text_and_survive_saving(tmp_path):
    odd = ["}\nsigma <- 1 #", "$\\frac{$ */ \r\u2028 {"]
    table = TABLE.rename(columns={"x": "dose\n(mg) }", "g": "site"}).assign(f=np.tile(odd, 4))
    model = models.regression("y ~ `dose\n(mg) }` + f + (1|site)", table)
    plain = models.regression("y ~ x + f + (1|g)", TABLE.assign(f=np.tile(["b", "a"], 4)))
    assert re.sub("#.*", "", model.source) == re.sub("#.*", "", plain.source)
    model.sample(seed=1, draws=100).save(tmp_path / "fit.nc")
    fit = lw.load(tmp_path / "fit.nc")
    assert {"beta[dose\n(mg) }]", f"beta[f={odd[0]}]", "sd[1|site]", "u[site=n]"} <= set(fit.summary().index)
    model.plot(fit).savefig(tmp_path / "plot.png")


def test_the_program_runs_by_itself():
    model = models.regression("y ~ x", TABLE, family="poisson")
    np.testing.assert_array_equal(lw.fit(model.source, model.data, seed=1)["beta"], sample(model)["beta"])


def test_priors_are_printed_and_replaced_one_by_one():
    model = models.regression("y ~ x + t + (1|g)", TABLE, priors={"x": "laplace(0, 2)", "sd[1|g]": "normal(0, 3)"})
    assert [(name, row.prior, row.is_default) for name, row in sorted(model.priors.items())] == [
        ("beta[Intercept]", "normal(2.9, 4.7)", True),
        ("beta[t]", "normal(0, 4.7)", True),
        ("beta[x]", "laplace(0, 2)", False),
        ("sd[1|g]", "normal(0, 3) above 0", False),
        ("sigma", "student_t(3, 0, 1.9) above 0", True),
    ]
    assert "laplace(0, 2)" in repr(model)


@pytest.mark.parametrize(
    ("formula", "table", "options", "message"),
    [
        ("y ~ xx", TABLE, {}, "no column called xx"),
        ("y ~ x + (1|g)", changed("g", 3, None), {}, "g is missing in row 3"),
        ("y ~ x", changed("y", 4, -1), {"family": "poisson"}, "y is -1 in row 4"),
        ("y ~ x", changed("y", 2, 0.5), {"family": "poisson"}, "y is 0.5 in row 2"),
        ("y ~ x", changed("x", 5, "n/k"), {}, "x is 'n/k' in row 5"),
        ("y ~ x", changed("x", 5, np.inf), {}, "x is inf in row 5"),
        ("y ~ log(y)", TABLE, {}, r"y is 0 in row 2, but log\(y\)"),
        ("y ~ offset(x)", changed("x", 6, None), {}, "x is missing in row 6"),
        ("y ~ x + log(x)", changed("x", 6, None), {}, "x is missing in row 6"),
        ("y ~ x", TABLE, {"family": "binomial", "trials": 5}, "y is 6 in row 8"),
        ("y ~ x", TABLE, {"family": "binomial"}, "number of trials"),
        ("y ~ x", TABLE, {"family": "bernoulli"}, "y is 3 in row 1"),
        ("f ~ x", TABLE, {}, "f is 'b' in row 1"),
        ("y ~ x", TABLE.assign(x=1), {}, "x does not vary"),
        ("y ~ x", TABLE.assign(y=1), {}, "same value in every row"),
        ("y ~ x", TABLE[:0], {}, "no rows"),
        ("y ~ x", {"y": [1, 2], "x": [1]}, {}, "not a table"),
        ("y ~ x", TABLE, {"family": "tweedie"}, "no family called tweedie"),
        ("y ~ x", TABLE, {"ridge": -1}, "positive penalty"),
        ("y ~ x", TABLE, {"selection": True}, "needs missing responses"),
        ("y ~ print(x)", TABLE, {}, "cannot call print"),
        ("y ~ np.log(x)", TABLE, {}, "cannot call np.log"),
        ("y ~ x^2", TABLE, {}, "inside I"),
        ("y ~ x t", TABLE, {}, "1:7: t is not expected"),
        ("y ~ `x", TABLE, {}, "` is not expected"),
        ("y ~ (x", TABLE, {}, "ends too early"),
        ("y ~ " + "-" * 3000 + "x", TABLE, {}, "too deeply nested"),
        ("y ~ " + " * ".join(f"I(x + {k})" for k in range(40)), TABLE, {}, "more than 2,000 coefficients"),
        ("x + t", TABLE, {}, "no response"),
        ("y ~ (1|g) + (x|g)", TABLE, {}, r"Intercept\|g twice"),
        ("y ~ x", TABLE, {"priors": {"sigm": 1}}, "Did you mean sigma"),
        ("y ~ x", TABLE, {"priors": {"sigma": 0}}, "cannot be fixed at 0"),
        ("y ~ x", TABLE, {"priors": {"sigma": 1, "sigma^2": 1}}, "two priors"),
        ("y ~ x", TABLE, {"priors": {"x": "normal(0, -1)"}}, "sd must be positive"),
        ("y ~ x", TABLE, {"priors": {"x": "normal(0, sigma)"}}, "cannot read the prior"),
        ("y ~ x", TABLE, {"priors": {"x": "1/sigma"}}, "for a positive parameter"),
    ],
)
def test_regression_refuses(formula, table, options, message):
    with pytest.raises(lw.LacewingError, match=message):
        models.regression(formula, table, **options)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: models.survival("Surv(x, y) ~ 1", TABLE), "y is 3 in row 1"),
        (lambda: models.survival("y ~ 1", TABLE), "y is 0 in row 2"),
        (lambda: models.survival('Surv(x, y, type="interval2") ~ 1', TABLE), "y is 0 in row 2"),
        (lambda: models.survival("Surv(x, t, seen, y) ~ 1", TABLE), "cannot read the response"),
        (lambda: models.changepoint("y", changed("y", 7, -2), time="t"), "y is -2 in row 7"),
        (lambda: models.changepoint("y", changed("t", 7, None), time="t"), "t is missing in row 7"),
        (lambda: models.changepoint("y", TABLE, changes=8), "from 1 to 7"),
        (lambda: models.intensity("y", TABLE, exposure="seen"), "seen is 0 in row 2"),
        (lambda: models.autoregression("y", changed("t", 3, 2002), time="t"), "t is 2002 again in row 3"),
        (lambda: models.autoregression("y", changed("t", 8, 2009.5), time="t"), "t is 2009.5 in row 8"),
        (lambda: models.multivariate("y", TABLE, time="seen", subject="g"), "seen is 1 again in row 3"),
        (lambda: models.multivariate(["y", "x"], TABLE, times=[1, 2], mean="a * time"), "a in the mean curve"),
        (lambda: models.multivariate(["y", "x"], TABLE, times=[1, 2], mean="open(time)"), "cannot hold open"),
    ],
)
def test_other_models_refuse(build, message):
    with pytest.raises(lw.LacewingError, match=message):
        build()


def test_the_steps_under_a_survival_curve_are_kaplan_and_meiers():
    model = models.survival("Surv(x, seen) ~ 1", TABLE)
    times, surviving = model.plot(sample(model)).axes[0].lines[-1].get_data()
    expected = stats.ecdf(stats.CensoredData.right_censored(TABLE.x, TABLE.seen == 0)).sf
    np.testing.assert_allclose(surviving, expected.evaluate(times), atol=1e-6)


def test_imputation_completes_the_users_table():
    table = TABLE.assign(
        y=TABLE.y.mask(TABLE.t == 2002), x=TABLE.x.mask(TABLE.t == 2004), g=TABLE.g.mask(TABLE.t == 2008)
    )
    for completed in sample(models.regression("y ~ log(x) + g", table, family="poisson")).impute(3):
        pd.testing.assert_frame_equal(completed[table.columns].where(table.notna()), table)
        assert completed.y[1].is_integer() and completed.g[7] in ("n", "s")
        np.testing.assert_allclose(completed["log(x)"].drop(3), np.log(table.x.drop(3)))
        assert completed["log(x)"].notna().all()


def test_imputed_values_find_their_rows():
    level = np.tile([1000.0, 0], 10) + np.random.default_rng(1).normal(size=20)
    table = pd.DataFrame({"v": level, "visit": np.tile([2, 1], 10), "who": np.repeat(np.arange(10)[::-1], 2)})
    model = models.multivariate(
        "v", table.assign(v=table.v.mask(table.index.isin([2, 7]))), time="visit", subject="who", mean="free"
    )
    np.testing.assert_allclose(sample(model).impute(1)[0].v, level, atol=20)
