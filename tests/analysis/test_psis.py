"""Pareto smoothing against ArviZ's, and scores that are worked out in parts against those of the whole."""

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import stats
from scipy.special import logsumexp

import lacewing as lw
from lacewing.analysis import pointwise, psis


def log_likelihoods(draws):
    """Light and heavy tails, tiny and vast spreads, and repeated draws."""
    rng = np.random.default_rng(draws)
    z = rng.normal(size=(6, draws))
    rows = [-(z[0] ** 2) * scale for scale in (1e-6, 0.1, 0.5, 3, 40)]
    return np.array([*rows, z[1] - 900, rng.random(draws), z[2].round(2), -np.abs(rng.standard_t(3, draws))])


@pytest.mark.parametrize("draws", [100, 403, 4000])
def test_weights_and_shapes_are_arviz_s(draws):
    values = log_likelihoods(draws)
    efficiency = np.linspace(0.04, 1.6, len(values))
    expected = [array_stats.psislw(row, r_eff=own) for row, own in zip(values, efficiency, strict=True)]
    weights, shapes = map(np.array, zip(*expected, strict=True))
    found = psis.smoothed(-values, efficiency)
    is_tied = np.arange(len(values))[:, None] == 7  # so that the order of their weights is arbitrary
    np.testing.assert_allclose(*(np.where(is_tied, np.sort(each), each) for each in (found[0], weights)), atol=1e-7)
    np.testing.assert_allclose(found[1], shapes, atol=1e-7)
    np.testing.assert_allclose(psis.left_out(values, efficiency), [logsumexp(weights + values, 1), shapes], atol=1e-7)


def test_a_tail_that_cannot_be_fitted_is_left_as_it_is():
    flat, two_values, tied = np.zeros((3, 1000))
    two_values[:500], tied[:20] = -1, -np.arange(1, 21)
    values = np.array([flat, two_values, tied])
    weights, shapes = psis.smoothed(-values)
    np.testing.assert_allclose(weights, -values - logsumexp(-values, 1, keepdims=True))
    assert shapes.tolist() == [0, 0, np.inf]
    np.testing.assert_allclose(psis.left_out(values, np.ones(3)), [logsumexp(weights + values, 1), shapes], atol=1e-12)
    assert psis.smoothed(np.arange(3.0)[None])[1] == np.inf


MODELS = {
    "bugs": """model {
      mu[1] <- a
      for (i in 2:N) { mu[i] <- 0.5 * mu[i - 1] + b * x[i] }
      for (i in 1:N) { y[i] ~ dlnorm(mu[i], 1) }
      a ~ dnorm(0, 1); b ~ dnorm(0, 1)
    }""",
    "stan": """data { int N; vector[N] x; vector[N] y; } parameters { real a; real b; }
    model {
      a ~ normal(0, 1); b ~ normal(0, 1);
      for (i in 1:N) { if (x[i] > 0) log(y[i]) ~ normal(a + b * x[i], 1); else log(y[i]) ~ normal(a, 2); }
    }""",
}


def test_parts_give_the_scores_of_the_whole(monkeypatch):
    x, z = np.random.default_rng(1).normal(size=(2, 23))
    data = {"N": 23, "x": x, "y": np.exp(x + z)}
    fits = {name: lw.fit(text, data, monitor="a,b", draws=100, seed=1, cores=1) for name, text in MODELS.items()}

    def scores():
        fresh = {name: lw.Fit(fit.draws, fit.run, fit.model) for name, fit in fits.items()}
        return [lw.compare(fresh), fresh["bugs"].loo().pointwise, fresh["stan"].waic().pointwise], fresh

    whole, _ = scores()
    monkeypatch.setattr(pointwise, "PART_VALUES", (4000, 4000))
    in_parts, fresh = scores()
    for ours, theirs in zip(in_parts, whole, strict=True):
        pd.testing.assert_frame_equal(ours, theirs, atol=1e-7)
    a, b = (fits["stan"][name].values[..., None] for name in "ab")
    exact = stats.lognorm.logpdf(data["y"], np.where(x > 0, 1, 2), scale=np.exp(a + b * x * (x > 0)))
    np.testing.assert_allclose(fresh["stan"].log_likelihood(), exact)
