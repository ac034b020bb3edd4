"""What the newer families and terms read, write and refuse. Nothing here is sampled."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import lacewing as lw
from lacewing import models
from lacewing.models.hazards import Piecewise
from lacewing.models.smooths import ThinPlate

RNG = np.random.default_rng(1)
TABLE = pd.DataFrame(
    {"x": RNG.normal(size=12), "g": list("abc") * 4, "y": RNG.gamma(2, size=12), "k": np.arange(12) % 4}
)
TABLE = TABLE.assign(start=TABLE.y * (TABLE.k > 1) / 3, died=TABLE.k != 2, gappy=TABLE.x.mask(TABLE.index == 4))


@pytest.mark.parametrize(
    ("response", "levels"),
    [
        ("y", ["2 fair", "3 good", "4 best"]),
        ("y", ["grade 2", "grade 9", "grade 10"]),
        ("y", ["-1", "0", "1"]),
        ("y", ["stage I", "stage II", "stage III", "stage IV"]),
        ('ordered(y, levels=c("low", "unused", "mid", "high"))', ["low", "mid", "high"]),
    ],
)
def test_the_order_of_categories(response, levels):
    model = models.regression(f"{response} ~ 1", {"y": levels[::-1]}, family="ordinal")
    assert model.data["y"].tolist() == list(range(len(levels), 0, -1))


@pytest.mark.parametrize(
    "levels", [["low", "mid", "high"], ["L", "M", "H"], ["2 weeks", "6 days"], ["<5", "5-9", ">9"]]
)
def test_an_order_is_not_guessed(levels):
    with pytest.raises(lw.LacewingError, match="order of the levels of y is not known"):
        models.regression("y ~ 1", {"y": levels}, family="ordinal")
    models.regression("y ~ 1", {"y": pd.Categorical(levels, levels)}, family="ordinal")


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"family": "beta"}, "between 0 and 1"),
        ("y ~ x", {"family": "gamma", "link": "probit"}, "cannot have the link probit"),
        ("k ~ x", {"family": "poisson", "sigma": "x"}, "has no sigma"),
        ("k ~ x", {"family": "poisson", "se": "y"}, "known standard errors are for"),
        ("y ~ x", {"se": "k"}, "k is 0 in row 1"),
        ("y ~ k", {"weights": "x"}, "a weight must be"),
        ("y ~ gappy", {"weights": "y"}, "cannot share one imputed value"),
        ("y ~ x", {"sigma": "z"}, "no column called z"),
        ("y ~ x", {"ridge": 1, "horseshoe": True}, "two priors"),
        ("k ~ 1", {"family": "ordinal", "horseshoe": True}, "no coefficient to shrink"),
        ("y ~ s(g)", {}, "a smooth needs numbers"),
        ("y ~ s(gappy)", {}, "gappy is missing in row 5"),
        ("y ~ s(k, k=8)", {}, "needs 8 distinct values"),
        ("y ~ s(x):g", {}, "cannot be part of another term"),
        ("y ~ s(x) + s(x)", {}, "twice"),
        ("y ~ s(x, k)", {}, "cannot read"),
        ("y ~ ns(x)", {}, "cannot read"),
        ("y ~ poly(k, 4)", {}, "more distinct values"),
        ("I(y * 1e90 * 1e90) ~ x", {}, "too large"),
        ("y ~ poly(I(x * 1e90), 5, raw=TRUE)", {}, "too large"),
        ("Surv(1e308, died) ~ x", {}, "too large"),
        ("y ~ poly(exp(-100 * k), 2)", {}, "cannot be told apart"),
        ("y ~ bs(x, knots=c(-9, 0))", {}, "not inside its values"),
        ("Surv(y, I(y / 2), died) ~ x", {}, "must be later than y"),
        ('Surv(y, died, type="left") ~ x', {"family": "cox"}, "on the right only"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(lw.LacewingError, match=message):
        (models.survival if "Surv" in formula else models.regression)(formula, TABLE, **options)


def test_labels_and_priors_of_further_predictors():
    priors = {"beta.sigma": "normal(0, 1)", "sd[sigma~1|g]": "exponential(1)"}
    model = models.regression("y ~ s(x, by=g) + (1|k)", TABLE, sigma="gappy + (1|g)", priors=priors)
    assert model.labels["beta"] == [["Intercept", "g=b", "g=c", "g=a:s(x)", "g=b:s(x)", "g=c:s(x)"]]
    assert model.labels["sd"] == [["1|k", "sigma~1|g"]]
    assert [name for name, stated in model.priors.items() if not stated.is_default] == [
        "beta.sigma[gappy]",
        "sd[sigma~1|g]",
    ]
    assert models.regression("y ~ x + s(x)", TABLE).labels["beta"] == [["Intercept", "x"]]
    assert pickle.loads(pickle.dumps(model))._family.link is model._family.link


def test_a_smooth_is_free_of_units_and_goes_on_as_a_line():
    x = RNG.gamma(2, size=300)
    bends = ThinPlate("x", x, None).at(x)
    np.testing.assert_allclose(ThinPlate("x", 2000 + x / 365, None).at(2000 + x / 365), bends, atol=1e-6)
    products = (columns := np.column_stack([np.ones(300), x - x.mean(), bends])).T @ columns
    np.testing.assert_allclose(products, np.diag(np.diag(products)), atol=1e-6)
    np.testing.assert_allclose(np.diff(ThinPlate("x", x, None).at(x.max() + np.arange(3)), 2, axis=0), 0, atol=1e-7)


@pytest.mark.parametrize(
    ("family", "law"),
    [
        ("weibull", lambda scale: stats.weibull_min(1 / 0.8, scale=scale)),
        ("lognormal", lambda scale: stats.lognorm(0.8, scale=scale)),
    ],
)
def test_late_entry_conditions_on_having_survived(family, law):
    model = models.survival(
        "Surv(start, y, died) ~ 1", TABLE, family=family, priors={"sigma": 0.8, "Intercept": "flat"}
    )
    own = law(np.exp(0.3))
    expected = np.where(TABLE.died, own.logpdf(TABLE.y), own.logsf(TABLE.y)) - own.logsf(TABLE.start)
    assert model.log_density([0.3])[0] == pytest.approx(expected.sum())


def test_a_piecewise_hazard():
    law = Piecewise(np.array([0.5, 1, 4, 9]), np.array([[0.7, 0.05, 0.2]]), np.array([1.0]))
    eta, times = np.array([[-20, -1.3, 0.4, 3.1, 15]]), np.array([0.6, 1, 3, 8, 12])
    np.testing.assert_allclose(law.cumulative(np.ones((1, 1)), times)[0], [0.07, 0.35, 0.45, 1.3, 2.1])
    np.testing.assert_allclose(law.time(eta, law.cumulative(eta, times))[0], times)
    for own, mean in zip(eta[0], law.mean(eta)[0], strict=True):
        surviving = lambda time, own=own: np.exp(-law.cumulative(np.array([[own]]), np.array([time])).item())  # noqa: E731
        assert mean == pytest.approx(integrate.quad(surviving, 0, 9, points=[0.5, 1, 4])[0], rel=1e-4)


def test_densities_that_are_worked_out_by_value():
    """With many rows, the part that only the observed value decides is shared among them."""
    x, y = RNG.normal(size=120), RNG.integers(4, size=120)
    fixed = {"x": "flat", "Intercept": 0.2, "dispersion": 0.5}
    counts = models.regression("y ~ x", {"x": x, "y": y}, family="negative_binomial", priors=fixed)
    mean = np.exp(0.2 + 0.3 * x * counts.data["to.units"][1, 1])
    assert counts.log_density([0.3])[0] == pytest.approx(stats.nbinom.logpmf(y, 2, 2 / (2 + mean)).sum())
    text = "model { a ~ dflat()\n for (i in 1:120) { y[i] ~ dordered.logit(a * x[i], c(-1, a, 2)) } }"
    grades = lw.Model(text, {"x": x, "y": y + 1})
    chances = np.diff(stats.logistic.cdf([-np.inf, -1, 0.3, 2, np.inf], 0.3 * x[:, None]))
    assert grades.log_density([0.3])[0] == pytest.approx(np.log(chances[np.arange(120), y]).sum())
    assert grades.log_density([2.5])[0] == -np.inf
