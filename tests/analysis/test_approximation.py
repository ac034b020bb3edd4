import json

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import optimize, stats

import lacewing as lw
from lacewing.analysis.approximation.climbing import LogDensity, Rules, Status, newton, quasi_newton
from lacewing.cli import app

METHODS = ["laplace", "pathfinder"]


@pytest.mark.parametrize("method", METHODS)
def test_a_regression_on_very_different_scales(method):
    rng = np.random.default_rng(1)
    x = np.column_stack([np.ones(40), rng.normal(3000, 1000, 40), rng.normal(0, 0.01, 40)])
    y = x @ [1, 0.002, 50] + rng.normal(size=40)
    text = "data { matrix[40, 3] x; vector[40] y; } parameters { vector[3] b; } model { y ~ normal(x * b, 1); }"
    fit = lw.Model(text, {"x": x, "y": y}).approximate(method, 4000, seed=1)
    covariance = np.linalg.inv(x.T @ x)
    scores = np.linalg.solve(np.linalg.cholesky(covariance), (fit["b"].values[0] - covariance @ x.T @ y).T)
    assert fit.converged
    np.testing.assert_allclose(scores.mean(axis=1), 0, atol=0.08)
    np.testing.assert_allclose(np.cov(scores), np.eye(3), atol=0.1)


@pytest.mark.parametrize("method", METHODS)
def test_the_weights_correct_a_skewed_posterior_with_a_summed_count(method):
    """n - y is Poisson with the mean 0.9 rate, which lies far beyond the first limit on n."""
    model = lw.Model("model { rate ~ dgamma(8, 0.02); n ~ dpois(rate); y ~ dbin(0.01, n) }", {"y": 6})
    fit = model.approximate(method, 2000, seed=2)
    exact = stats.gamma(14, scale=1 / 0.03)
    assert fit.converged
    assert stats.kstest(fit["rate"].values[0], exact.cdf).statistic < 0.04
    assert fit["n"].mean().item() == pytest.approx(6 + 0.99 * exact.mean(), rel=0.03)


def test_modes_get_their_mass_however_often_they_are_found():
    text = "parameters { real x; } model { target += log_mix(0.8, normal_lpdf(x | -1, 0.1), normal_lpdf(x | 1, 0.1)); }"
    fit = lw.Model(text).approximate("pathfinder", 2000, seed=1, inits=[{"x": x} for x in (-2, 0.5, 1.5, 2)])
    assert (fit["x"] < 0).mean().item() == pytest.approx(0.8, abs=0.03)


def test_a_poor_approximation_says_so_wherever_it_goes(tmp_path):
    (path := tmp_path / "m.stan").write_text("parameters { vector[20] x; } model { x ~ cauchy(0, 1); }")
    result = CliRunner().invoke(app, ["approximate", str(path), "--seed=1", "--json", f"--output={tmp_path / 'f.nc'}"])
    shown, fit = json.loads(result.stdout), lw.load(tmp_path / "f.nc")
    assert (result.exit_code, shown["converged"], shown["approximation"]) == (3, False, "laplace")
    assert shown["pareto_k"] == fit.run.pareto_k > 0.7
    assert "approximate" in fit.to_text()
    assert not fit.derive(z=fit["x[1]"]).converged
    with pytest.raises(lw.LacewingError, match="approximation cannot be extended"):
        fit.extend(10)


def test_what_has_no_approximation_is_refused():
    flat = lw.Model("parameters { real a; real b; } model { a + b ~ normal(0, 1); }")
    with pytest.raises(lw.LacewingError, match="no Laplace approximation"):
        flat.approximate(seed=1)
    with pytest.raises(lw.LacewingError, match="no method called advi"):
        flat.approximate("advi")


def density_of(text):
    return LogDensity(lw.Model(text).program.as_written([]), np.random.default_rng(0))


def test_each_climber_finds_the_peak_of_rosenbrocks_function():
    density = density_of(
        "parameters { vector[6] x; } model { target += -100 * square(x[2:] - square(x[:5])) - square(1 - x[:5]); }"
    )
    start = density.at(np.linspace(0.1, 2, 6))
    np.testing.assert_allclose(density.curvature(start.position), optimize.rosen_hess(start.position), 1e-5, 1e-5)
    for iterates in [quasi_newton(density, start, Rules(history_size=size)) for size in (5, None)] + [
        newton(density, start, 100)
    ]:
        *_, (point, status) = iterates
        assert Status.CLIMBING < status < Status.OUT_OF_ITERATIONS
        np.testing.assert_allclose(point.position, 1, atol=1e-3)


def test_a_wall_is_not_taken_for_a_peak():
    density = density_of("parameters { real x; } model { target += x < 1 ? x : negative_infinity(); }")
    start = density.at(np.zeros(1))
    for *_, (_, status) in (quasi_newton(density, start, Rules()), newton(density, start, 100)):
        assert status == Status.LINE_SEARCH_FAILED
