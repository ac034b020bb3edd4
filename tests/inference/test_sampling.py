"""The sampler against exact posteriors of awkward shapes."""

import numpy as np
import pytest
from posteriors import assert_follows, assert_mean
from scipy import stats

import lacewing as lw


def sample(parameters, density, **options):
    """A bare prior would be simulated, unless NUTS is asked for."""
    return lw.fit(f"parameters {{ {parameters} }} model {{ {density} }}", **{"seed": 1, "sampler": "nuts"} | options)


def gradients_per_effective_draw(fit):
    return fit.draws.stats["n_steps"].sum() / fit.verdict.least_ess


def test_scales_and_correlations_are_learnt():
    sds = np.logspace(-4, 4, 6)
    covariance = np.outer(sds, sds) * (0.999 + 0.001 * np.eye(6))
    text = "data { matrix[6, 6] S; vector[6] m; } parameters { vector[6] x; } model { x ~ multi_normal(m, S); }"
    fit = lw.fit(text, {"S": covariance, "m": 3 * sds}, seed=1, sampler="nuts")
    assert fit.converged
    assert gradients_per_effective_draw(fit) < 20
    for k in (0, 5):
        assert_follows(fit[f"x[{k + 1}]"], stats.norm(3 * sds[k], sds[k]))


def test_many_dimensions():
    fit = sample("vector[300] x;", "x ~ normal(0, linspaced_vector(300, 1, 30));", draws=500)
    assert_follows(((fit["x"].values / np.linspace(1, 30, 300)) ** 2).sum(axis=2), stats.chi2(300))


def test_skewed_and_heavy_tails():
    fit = sample("real<lower=0> g; real t;", "g ~ gamma(0.1, 1); t ~ student_t(2, 0, 1);", draws=20_000)
    assert_follows(fit["g"], stats.gamma(0.1), (0.005, 0.5, 0.995))
    assert_follows(fit["t"], stats.t(2), (0.005, 0.5, 0.995))


def test_the_neck_of_a_funnel_is_reached_without_divergences():
    """The density is spelt out, so that no centring helps."""
    density = "v ~ normal(0, 2); target += -0.5 * dot_self(x) * exp(-v) - 1.5 * v;"
    fit = sample("real v; vector[3] x;", density, draws=40_000, target_accept=0.8, monitor="v")
    assert fit.verdict.divergences < 10
    assert_follows(fit["v"], stats.norm(0, 2), (0.005, 0.05, 0.5, 0.95))


def test_a_wall_is_no_divergence():
    fit = sample("real x;", 'x ~ normal(0, 1); if (x < 0) reject("negative");', draws=5000)
    assert fit.converged and fit.verdict.wall_hits and not fit.verdict.divergences
    assert_follows(fit["x"], stats.halfnorm())


def test_a_flat_density_between_walls():
    fit = sample("real x;", 'if (abs(x) > 1) reject("outside");', draws=5000)
    assert_follows(fit["x"], stats.uniform(-1, 2))


def test_a_jump_in_the_density_is_crossed():
    fit = sample("real x;", "x ~ normal(0, 1); if (x > 0) target += -4;", draws=20_000)
    assert_mean(fit["x"] > 0, 1 / (1 + np.exp(4)))


@pytest.mark.parametrize("seed", range(6))
def test_a_wide_basin_of_negligible_mass_does_not_hold_the_chains(seed):
    """Most starts lie in the basin of the lesser mode, so for some seeds all four chains fall into it."""
    density = "target += log_sum_exp(normal_lpdf(x | -0.5, 0.1) - 40, normal_lpdf(x | 2.5, 0.1));"
    assert sample("real x;", density, seed=seed, draws=100)["x"].min() > 1.5
