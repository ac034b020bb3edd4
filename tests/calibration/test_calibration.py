import numpy as np
import pytest
from calibration import suite
from calibration.strategies import STRATEGIES
from scipy import stats

import lacewing as lw
from lacewing.analysis.uniformity import Calibration
from lacewing.compiler.intrinsics import Rng
from lacewing.library import moves
from lacewing.library.moves import Density, Support

QUICK = {"chains": 1, "cores": 1, "warmup": 150, "draws": 600}
MEAN = "model { m ~ dnorm(0, 1)  for (i in 1:6) { y[i] ~ dnorm(m, 1) } }"


@pytest.mark.parametrize("name", STRATEGIES)
def test_each_case_takes_the_strategy_that_it_is_named_for(name):
    case = STRATEGIES[name]
    plan = case.model().plan(case.sampler)
    assert all(method in plan.methods(unknown) for unknown, method in case.methods.items()), plan


@pytest.mark.parametrize("name", ["beta and binomial", "summed indicators", "Stan missing measurements"])
def test_a_few_strategies_are_calibrated(name):
    result = suite.calibrate(name, 20, **QUICK)
    assert result.calibrated, result
    assert "log likelihood" in result.ranks


@lw.kernel
def too_eager(rng: Rng, density: Density, x: float, support: Support, step: float) -> bool:
    """Metropolis's update with a test ten times too lenient, which tempers the posterior."""
    move = step * rng.standard_normal()
    if density(x) - 10.0 * rng.standard_exponential() < density(x + move):
        return True
    density(x)
    return False


def test_a_broken_update_is_caught(monkeypatch):
    def calibrate():
        return lw.calibrate(lw.Model(MEAN, {"y": [None] * 6}), 30, seed=1, sampler="metropolis", **QUICK)

    assert calibrate().calibrated
    monkeypatch.setattr(moves, "metropolis_step", too_eager)
    result = calibrate()
    assert not result.calibrated
    assert "The posterior is too wide for m" in str(result)
    assert result.plot("m").axes[0].get_title() == "m: too wide"


def test_the_log_likelihood_shows_draws_that_ignore_the_data():
    """Outcomes that are unrelated to the truth leave its own ranks nearly uniform, if they say little."""
    rng = np.random.default_rng(1)
    model = lw.Model("model { for (i in 1:20) { m[i] ~ dnorm(0, 1)  y[i] ~ dnorm(m[i], 0.5) } }", {"y": np.zeros(20)})
    runs = [lw.Simulation({"m": rng.normal(size=20)}, {"y": rng.normal(0, 3**0.5, 20)}) for _ in range(20)]
    assert lw.calibrate(model, runs, seed=1, **QUICK).failing[0] == "log likelihood"


def test_a_data_set_that_cannot_be_fitted_leaves_it_undecided():
    model = lw.Model("model { p ~ dbeta(2, 2)  y ~ dbin(p, 5) }")
    runs = [*model.simulate_many(20, names="y", seed=1), lw.Simulation({"p": 0.5}, {"y": 6})]
    result = lw.calibrate(model, runs, seed=1, **QUICK)
    assert (result.calibrated, result.failing, len(result.failures), len(result.ranks)) == (False, [], 1, 20)
    assert str(result).startswith("Undecided")


def judged(scores, rng, alpha=0.01):
    ranks = rng.binomial(99, stats.norm.cdf(scores))
    return Calibration.of([f"x[{k}]" for k in range(ranks.shape[1])], ranks, rng, alpha, 0, [])


@pytest.mark.parametrize(
    ("mean", "sd", "fault"), [(-0.6, 1, "too high"), (0.6, 1, "too low"), (0, 1.5, "too narrow"), (0, 0.6, "too wide")]
)
def test_the_verdict_names_the_fault(mean, sd, fault):
    rng = np.random.default_rng(1)
    assert list(judged(rng.normal([0, mean], [1, sd], (200, 2)), rng).summary().fault) == ["", fault]


def test_false_alarms_are_no_commoner_than_alpha():
    rng = np.random.default_rng(1)
    alarms = sum(not judged(rng.normal(size=(20, 2)), rng, alpha=0.1).calibrated for _ in range(200))
    assert 0 < alarms <= stats.binom.ppf(0.99, 200, 0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"simulations": 5}, "simulations must be"),
        ({"alpha": 2}, "alpha must be"),
        ({"names": "mm"}, "mm is not an unknown"),
        ({"chain": 2}, "no option called chain"),
        ({"draws": 10}, "at least 99 draws"),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises(lw.LacewingError, match=message):
        lw.calibrate(lw.Model(MEAN, {"y": np.zeros(6)}), **{"simulations": 20} | options)
