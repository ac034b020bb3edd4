"""Moves along funnels."""

import numpy as np
import pytest
from posteriors import assert_follows
from scipy import stats

import lacewing as lw
from lacewing.inference.chain import STATS, Chain
from lacewing.inference.flows import Flows, fit_flows

FUNNEL = """parameters { real v; vector[7] x; }
model { v ~ normal(0, 1.5); target += -0.5 * dot_self(x) / exp(2 * v) - 7 * v; }"""


def test_the_flow_of_a_funnel_scales_its_effects_with_their_sd():
    rng = np.random.default_rng(1)
    v, z = rng.normal(0, 1.5, (400, 1)), rng.normal(size=(400, 7))
    gradients = np.hstack([-v / 1.5**2 + np.sum(z**2 - 1, axis=1, keepdims=True), -z / np.exp(v)])
    rates, drifts = fit_flows(np.hstack([v, z * np.exp(v)]), gradients, np.array([0]), 8)
    assert drifts[0, 0] == pytest.approx(1.5, rel=0.2)
    np.testing.assert_allclose(rates[0] / drifts[0, 0], [0, *[1] * 7], atol=0.1)


def test_any_flows_keep_the_posterior():
    """NUTS's step is too short to move the chain, so the flows alone must get it right."""
    text = "parameters { real x; real y; } model { x ~ logistic(1, 1); y ~ gumbel(0.5 * x, 1); }"
    chain = Chain(lw.Model(text, {})._as_written, np.random.SeedSequence(1), 1)
    rates, drifts = np.zeros((2, 3, 4))
    rates[:, :2], drifts[:, :2] = [[0, 0.4], [-0.3, 0], [0.2, -0.2]], [[1.5, 0.5], [0.2, 1], [0, 0.3]]
    chain.flows, chain.controls.step, chain.controls.adapted = Flows(rates, drifts), 1e-9, -1
    draws = np.zeros((100_000, 2))
    chain.advance(np.zeros((len(draws), len(STATS))), None, draws, 1)
    assert_follows(draws[None, :, 0], stats.logistic(1))
    assert_follows(draws[None, :, 1] - 0.5 * draws[None, :, 0], stats.gumbel_r())


@pytest.mark.parametrize("warmup", [None, 1000])
def test_a_funnel_that_the_planner_cannot_see_is_sampled_well(warmup):
    fit = lw.fit(FUNNEL, draws=1000, warmup=warmup, keep_warmup=True, seed=1)
    assert len(fit.run.state["run"]["chains"][0]["flows"][0]) and fit.converged
    assert warmup in (None, fit.run.warmup.length)
    assert_follows(fit["v"], stats.norm(0, 1.5))
    assert_follows(fit["x[1]"] / np.exp(fit["v"]), stats.norm())
    longer = lw.fit(FUNNEL, draws=1100, warmup=warmup, seed=1)
    np.testing.assert_array_equal(fit.extend(100)["v"], longer["v"])


def test_a_saved_run_goes_on_with_its_flows(tmp_path):
    model = lw.Model(FUNNEL)
    model.sample(seed=1, draws=300).save(tmp_path / "fit.nc")
    assert (lw.load(tmp_path / "fit.nc").extend(draws=400)["v"] == model.sample(seed=1, draws=400)["v"]).all()
