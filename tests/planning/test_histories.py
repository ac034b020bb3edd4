"""Indicators that depend on their whole past, or on their neighbours', against a sum over all their states."""

import itertools

import numpy as np
import pytest
from posteriors import assert_mean
from scipy import special

import lacewing as lw

SEEN = [0, 0, 0, 1, 0, 1, 0, 0, 0]
NOT_YET = {
    "product": "out[t] <- prod(1 - z[1:t])",
    "sum": "out[t] <- equals(sum(z[1:t]), 0)",
    "recursion": "before[t + 1] <- before[t] * (1 - z[t])  out[t] <- before[t + 1]",
}


def chance(z, p):
    return np.where(z, p, 1 - p).reshape(len(z), -1).prod(axis=1)


@pytest.mark.parametrize("form", NOT_YET)
def test_entering_once_is_summed_as_a_chain(form):
    text = f"""model {{ z[1] ~ dbern(0.2)  before[1] <- 1
      for (t in 1:8) {{ {NOT_YET[form]}  z[t + 1] ~ dbern(0.7 * z[t] + 0.3 * out[t]) }}
      for (t in 1:9) {{ y[t] ~ dbern(0.4 * z[t]) }} }}"""
    z = np.array(list(itertools.product((0, 1), repeat=9)))
    entering = 0.7 * z[:, :-1] + 0.3 * (1 - z[:, :-1]).cumprod(axis=1)
    weights = chance(z[:, 0], 0.2) * chance(z[:, 1:], entering) * chance(SEEN + 0 * z, 0.4 * z)
    model = lw.Model(text, {"y": SEEN})
    assert model.plan().methods("z") == {"summed out"}
    fit = model.sample(draws=4000, chains=1, seed=1)
    for t in (0, 1, 2, 6, 8):
        assert_mean(fit["z"].values[..., t], np.average(z[:, t], weights=weights))


def test_coupled_series_are_drawn_in_blocks():
    text = """model { b ~ dunif(-0.5, 1)
      for (i in 1:7) { z[i, 1] ~ dbern(0.3)  z[i, 2] ~ dbern(ilogit(2.5 * z[i, 1] - 2 + b * sum(z[, 1])))
        for (t in 1:2) { y[i, t] ~ dbern(0.5 * z[i, t]) } } }"""
    y = np.array([[1, 0], [0, 1], [0, 1], [0, 0], [0, 0], [1, 1], [0, 0]])
    z, grid = np.array(list(itertools.product((0, 1), repeat=14))).reshape(-1, 7, 2), np.linspace(-0.475, 0.975, 30)
    first, second = z[..., 0], z[..., 1]
    later = [chance(second, special.expit(2.5 * first - 2 + b * first.sum(axis=1, keepdims=True))) for b in grid]
    weights = later * chance(first, 0.3) * chance(y + 0 * z, 0.5 * z)
    model = lw.Model(text, {"y": y})
    assert model.plan().methods("z") == {"block updates"}
    fit = model.sample(draws=10_000, chains=1, seed=1)
    assert_mean(fit["b"], np.average(grid, weights=weights.sum(axis=1)))
    for site, year in [(0, 1), (1, 0), (3, 0), (6, 1)]:
        assert_mean(fit["z"].values[..., site, year], np.average(z[:, site, year], weights=weights.sum(axis=0)))
