"""What a run promises: repeatable draws, an honest verdict, and the options' meanings."""

import numpy as np
import pytest

import lacewing as lw


@pytest.fixture(scope="module")
def hierarchy():
    return lw.Model(
        """data { array[6] int y; } parameters { real<lower=0> tau; vector[6] u; int<lower=0, upper=2000> n; }
           model { tau ~ normal(0, 1); u ~ normal(0, tau); y ~ poisson_log(u); n ~ poisson(1 + tau); }
           generated quantities { real u_new = normal_rng(0, tau); }""",
        {"y": [0, 1, 4, 2, 0, 7]},
    )


@pytest.fixture(scope="module")
def two_modes():
    return lw.Model(
        """parameters { real x; real z; }
           model { target += log_mix(0.4, normal_lpdf(x | -1, 0.02), normal_lpdf(x | 1, 0.02)); z ~ normal(0, 1); }"""
    )


def test_a_seed_fixes_the_draws_on_any_number_of_cores(hierarchy):
    one, two, other = (hierarchy.sample(seed=seed, cores=cores).draws for seed, cores in ((5, 1), (5, 2), (6, 2)))
    np.testing.assert_array_equal(one.values, two.values)
    assert not np.array_equal(one.values[:, :10], other.values[:, :10])


def test_what_is_monitored_does_not_steer_the_chains(two_modes):
    whole, part = (two_modes.sample(seed=1, draws=50, monitor=names) for names in (None, "z"))
    np.testing.assert_array_equal(whole["z"], part["z"])


def test_a_run_goes_on_until_it_has_the_effective_draws_asked_for(hierarchy):
    fit = hierarchy.sample(seed=1, min_ess=5000)
    assert fit.converged and fit.verdict.least_ess >= 5000


def test_lengths_are_as_given(hierarchy):
    fit = hierarchy.sample(seed=1, chains=3, draws=70, warmup=150, thin=2, keep_warmup=True)
    assert fit["tau"].shape == (3, 70)
    assert fit.run.warmup.values.shape[:2] == (3, 150)


def test_chains_in_comparable_modes_have_not_converged(two_modes):
    fit = two_modes.sample(seed=1, inits=[{"x": -1}, {"x": -1}, {"x": 1}, {"x": 1}])
    assert not fit.converged and "x" in fit.verdict.failing
    assert np.sign(fit["x"].mean("draw")).values.tolist() == [-1, -1, 1, 1]


def test_disagreement_outside_monitor_is_noticed(two_modes):
    fit = two_modes.sample(seed=1, draws=200, monitor="z", inits=[{"x": -1}, {"x": -1}, {"x": 1}, {"x": 1}])
    assert any("not monitored: x" in notice for notice in fit.run.notices)


def test_a_chain_in_a_negligible_mode_is_restarted_with_a_notice():
    text = """parameters { real x; }
              model { target += log_sum_exp(normal_lpdf(x | -1, 0.02) - 60, normal_lpdf(x | 1, 0.02)); }"""
    fit = lw.fit(text, seed=1, inits=[{"x": 1}, {"x": -1}, {"x": 1}, {"x": 1}])
    assert fit.converged and fit["x"].min() > 0
    assert any("Chain 2 was restarted" in notice for notice in fit.run.notices)


def test_an_improper_posterior_has_not_converged():
    assert not lw.fit("parameters { real a; real b; } model { a + b ~ normal(0, 1); }", seed=1, max_depth=4).converged
