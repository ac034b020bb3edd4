"""What the R package relies on. Its own tests are run by .ci/r."""

import re

import numpy as np
import pytest
from pages import ROOT
from results.synthetic import fit_of, normal

import lacewing as lw
from lacewing.common.versions import VERSION
from lacewing.r import PROTOCOL, layouts, requests
from lacewing.r.transport import from_r, to_r

SLOW = {"sampler": "metropolis:0.3", "chains": 2, "progress": False}


def script(text, data, iterations=1000, **options):
    return {"model": lw.Model(text, data), "iterations": iterations, "entropy": np.ones(1), "options": options}


def length(iterations, thin=1):
    return {"iterations": iterations, "burnin": 0, "thin": thin}


def test_the_two_sides_have_one_version():
    assert f"PROTOCOL <- {PROTOCOL}L" in (ROOT / "r/R/python.R").read_text()
    (version,) = re.findall(r"^\d+\.\d+\.\d+", VERSION)
    assert f"Version: {version}\n" in (ROOT / "r/DESCRIPTION").read_text()


def test_arrays_cross_by_columns():
    array = np.array([[1, 2, 3], [4, np.nan, 6]])
    sent = to_r(array)
    np.testing.assert_array_equal(np.frombuffer(sent[".doubles"]), [1, 4, 2, np.nan, 3, 6])
    np.testing.assert_array_equal(from_r(sent | {".dim": np.array([2.0, 3.0]).tobytes()}), array)


def test_an_array_with_gaps_in_each_layout():
    array = normal(3, 2)
    array[:, :, 0] = array[:, :, 2, 1] = np.nan
    found = layouts.positions(fit_of({"z": normal(), "A": array}).table, ["z", "A", "A[2,]"])
    assert found["labels"] == ["z", "A[2,1]", "A[3,1]", "A[2,2]"] and found["sorted"].tolist() == [2, 3, 4, 1]
    np.testing.assert_array_equal(found["padded"]["A"], [[np.nan, np.nan], [2, 4], [3, np.nan]])
    np.testing.assert_array_equal(found["compact"]["A"], [[2, 4], [3, np.nan]])
    np.testing.assert_array_equal(found["blocks"]["A[2,]"], [2, 4])


def test_a_slow_run_goes_on_as_far_as_the_script_allows_and_keeps_what_it_asks():
    model = "model { x ~ dnorm(0, 1); y ~ dnorm(x, 1) }", {"y": 0}
    found = requests.sample(["x"], [length(100_000, 1000)], True, **script(*model, 100_000, **SLOW))
    (view,) = found["views"]
    assert found["converged"] and view["draws"].shape == (100, 2, 1) and view["summary"]["n.eff"] > 100
    assert not requests.sample(["x"], [length(10)], False, **script(*model, 10, **SLOW, min_ess=4000))["converged"]


def test_the_least_and_most_draws():
    model = lw.Model("model { x ~ dnorm(0, 1); y ~ dnorm(x, 1) }", {"y": 0})
    assert model.sample(min_draws=1234, seed=1).draws.length == 1234
    short = model.sample(max_draws=1500, seed=1, **SLOW)
    assert short.draws.length == 1500 and not short.converged and short.extend().converged


# With a normal mean of posterior variance v, each pD is v, and each optimism is twice the variance without that value.
@pytest.mark.parametrize(("kind", "expected"), [("pD", 1 / 11), ("popt", 2 / 10)])
def test_penalties_of_a_normal_mean(kind, expected):
    text = "model { mu ~ dnorm(0, 1); for (i in 1:10) { y[i] ~ dnorm(mu, 1) } }"
    y = np.linspace(-1, 1, 10)
    found = requests.penalised_deviance(length(20_000), kind, **script(text, {"y": y}, chains=2))
    np.testing.assert_allclose(found["penalty"], expected, rtol=0.15)
    np.testing.assert_allclose(found["deviance"], np.log(2 * np.pi) + y**2 + 1 / 11, atol=0.02)


def test_the_penalty_of_a_multivariate_observation():
    text = "model { mu[1:2] ~ dmnorm(zero, I); for (i in 1:3) { y[i, ] ~ dmnorm(mu, I) } }"
    data = {"y": np.ones((3, 2)), "zero": np.zeros(2), "I": np.eye(2)}
    found = requests.penalised_deviance(length(10_000), "pD", **script(text, data, chains=2))
    np.testing.assert_allclose(found["penalty"], [2 / 4] * 3, rtol=0.1)
