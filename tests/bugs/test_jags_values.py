"""Ties, bounds and extreme values. The numbers here and in jags_values.csv are those that JAGS 4.3.1 gives."""

import csv
from pathlib import Path

import numpy as np
import pytest
from bugs.posteriors import assert_moments, fit

import lacewing as lw


def test_functions_and_operators():
    with Path(__file__).with_name("jags_values.csv").open() as file:
        values = {row["expression"]: float(row["value"]) for row in csv.DictReader(file)}
    lines = "\n".join(f"out[{k}] <- {text}" for k, text in enumerate(values, 1))
    found = lw.fit(f"model {{ {lines} }}", language="jags", monitor="out", draws=4, chains=1)["out"].values[0, 0]
    assert dict(zip(values, found, strict=True)) == pytest.approx(values, rel=1e-7, abs=1e-300)


@pytest.mark.parametrize(
    ("law", "x", "expected"),
    [
        ("dnorm(1, 4) T(30, )", 30, 4.753887236),
        ("dpois(3) T(1, 4)", 1, -1.634130525),
        ("dpois(3) T(60, )", 60, -0.05038784769),
        ("dbin(0.3, 7) T(, 2.5)", 2, -0.7114963192),
        ("dnegbin(0.3, 4) T(4, 4)", 4, 1.33226763e-15),
        ("dgamma(0.5, 2) T(1, 2.5)", 2.5, -2.558889559),
        ("dbeta(2, 0.5) T(0.2, 0.9)", 0.2, -1.141837935),
        ("dpar(2, 1) T(0, 2.5)", 1, 0.8675005677),
        ("dexp(2) T(, 1)", 0, 0.8385606384),
        ("dunif(0, 3)", 3, -1.098612289),
        ("ddirch(c(2, 3))", [0.333, 0.666], 0.5723626439),
    ],
)
def test_observations_at_the_edges(law, x, expected):
    assert lw.Model(f"model {{ x ~ {law} }}", {"x": x}).log_density([])[0] == pytest.approx(expected)


@pytest.mark.parametrize("sampler", ["auto", "slice"])
def test_a_tie_falls_the_same_way_under_any_sampler(sampler):
    text = "model { k ~ dcat(rep(1, 20)); y ~ dbern(0.5 * (k * 0.1 + 0.2 <= 0.9) * (1 - equals(k * 0.2, 0.6))) }"
    assert np.unique(fit(text, {"y": 1}, sampler=sampler)["k"]).tolist() == [1, 2, 4, 5, 6]


@pytest.mark.parametrize("sampler", ["auto", "gibbs"])
def test_an_unknown_0_times_infinity_is_0(sampler):
    text = "model { z ~ dbern(0.5); m ~ dnorm(0, 1); power <- z * log(p); y ~ dnorm(m + exp(power), 1) }"
    result = fit(text, {"y": 1, "p": 0}, sampler={"z": sampler})
    share = 1 / (1 + np.exp(0.25))
    assert_moments(result, "z", share, np.sqrt(share * (1 - share)))
    assert np.unique(result["power"]).tolist() == [-np.inf, 0]


def test_a_cohort_of_none_needs_no_weights():
    text = "model { p ~ dunif(0, 1); for (i in 1:2) { y[i, ] ~ dmulti(w[i] * c(p, 1 - p), n[i]) } }"
    result = fit(text, {"y": [[2, 1], [0, 0]], "n": [3, 0], "w": [1, 0]})
    assert_moments(result, "p", 0.6, 0.2)


def test_a_table_that_is_out_of_order_is_refused():
    with pytest.raises(lw.LacewingError, match=r"points of interp\.lin must increase, but 2 follows 3"):
        lw.Model("model { x ~ dunif(1, 3); y <- interp.lin(x, c(3, 2, 1), c(1, 4, 9)) }")
