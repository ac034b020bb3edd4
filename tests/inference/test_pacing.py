"""Draws that take more or less work than one tree of NUTS, and the metric in many dimensions."""

import numpy as np
import pytest
from posteriors import assert_follows
from scipy import stats

import lacewing as lw
from lacewing.inference import first_check
from lacewing.inference.chain import DIVERGING, Chain
from lacewing.inference.curvature import extreme_directions
from lacewing.inference.run import Run

BANANA = "parameters { real x; real y; } model { x ~ std_normal(); y ~ normal(x^2, 0.6); }"
LOGS = "parameters { vector<lower=0>[60] x; } model { x ~ gamma(9, 1); }"


@pytest.fixture
def costly(monkeypatch):
    monkeypatch.setattr(first_check, "LEAST_COST", 0)


def controls(fit):
    return fit.run.state["run"]["chains"][0]["controls"]


def test_a_cheap_model_that_mixes_slowly_repeats_its_transitions():
    fit = lw.fit(BANANA, sampler="nuts", draws=1000, seed=1)
    assert controls(fit)["repeats"] > 0
    assert fit.converged
    assert_follows(fit["x"], stats.norm())
    assert_follows(fit["y"] - fit["x"] ** 2, stats.norm(0, 0.6))


def test_a_cheap_model_that_mixes_well_is_left_alone():
    fit = lw.fit(LOGS, sampler="nuts", seed=1)
    assert (controls(fit)["repeats"], controls(fit)["halved"], fit.draws.length) == (0, 0, 1000)


def test_a_costly_model_halves_its_trees_and_stops_early(costly):
    fit = lw.fit(LOGS, sampler="nuts", monitor="x[1:3]", seed=1)
    assert controls(fit)["halved"] > 0.3 and not fit.draws.stats["reached_max_treedepth"].any()
    assert fit.converged and fit.draws.length < 1000
    longer = fit.extend(4000)
    for k in (1, 2, 3):
        assert_follows(longer[f"x[{k}]"], stats.gamma(9))


def test_one_divergence_at_an_early_check_brings_more_draws_and_no_verdict_against(costly, monkeypatch):
    def diverging_once(run, *args, extend=Run._extend):
        extend(run, *args)
        run.stats[0, 0, DIVERGING] = 1

    monkeypatch.setattr(Run, "_extend", diverging_once)
    fit = lw.fit(LOGS, sampler="nuts", monitor="x[1]", seed=1)
    assert fit.converged and 250 <= fit.draws.length <= 1000 and fit.run.options["target_accept"] == 0.8


def test_flat_directions_among_many_are_found_from_the_gradient():
    flat = np.linalg.qr(np.random.default_rng(1).normal(size=(1500, 3)))[0]
    text = """data { matrix[1500, 3] V; } parameters { vector[1500] x; }
    model { target += -0.5 * (dot_self(x) - dot_self([0.9, 0.8, 0.7]' .* (V' * x))); }"""
    chain = Chain(lw.Model(text, {"V": flat})._as_written, np.random.SeedSequence(1), 5)
    found = extreme_directions([chain], np.ones(1500))
    np.testing.assert_allclose(np.abs(found[:3] @ flat), np.eye(3), atol=1e-4)
    np.testing.assert_allclose(
        found @ found.T, np.eye(len(found)), atol=1e-12
    )  # or the metric's kernels would be wrong
