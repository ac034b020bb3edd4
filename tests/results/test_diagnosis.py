import numpy as np
import pytest
from results.synthetic import autoregressive, fit_of, normal
from scipy import stats

pytestmark = pytest.mark.filterwarnings("error")

SEEDS = range(3)
SIDES = np.array([1, -1, 1, -1])[:, None]


def causes(fit):
    return [finding.cause for finding in fit.diagnosis]


def test_a_converged_run_has_no_diagnosis():
    x = normal()
    assert causes(fit_of({"a": x, "b": x + normal(seed=1) / 100})) == []


@pytest.mark.parametrize("seed", SEEDS)
def test_slow_mixing_is_given_no_grander_cause(seed):
    fit = fit_of({"a": autoregressive(0.95, seed=seed), "r": autoregressive(0.95, 3, seed=seed + 9)})
    assert causes(fit) == ["slow"]
    assert "draws a chain may be enough" in str(fit)


@pytest.mark.parametrize(("power", "neck"), [(1, "small"), (-2, "large")])
def test_funnel_of_an_sd_or_a_precision(power, neck):
    sd = np.exp(autoregressive(0.5))
    arrays = {"mu": normal(seed=2), "tau": sd**power, "theta": sd[:, :, None] * normal(8, seed=1)}
    (finding,) = fit_of(arrays, stats={"diverging": sd < 0.1}).diagnosis
    assert (finding.cause, finding.quantities) == ("funnel", ["tau", "theta"])
    assert f"tau is {neck}, and the divergences gather" in finding.evidence


@pytest.mark.parametrize("seed", SEEDS)
def test_ridge(seed):
    along = autoregressive(0.97, seed=seed)
    (finding,) = fit_of({"c": normal(seed=7), "a": along, "b": normal(seed=8) / 50 - along}).diagnosis
    assert (finding.cause, sorted(finding.quantities)) == ("ridge", ["a", "b"])
    assert "improper" not in finding.evidence


def test_ridge_between_an_intercept_and_its_effects():
    along = autoregressive(0.97)
    fit = fit_of({"a": along, "r": normal(30, seed=1) - along[:, :, None]})
    assert [(finding.cause, finding.quantities) for finding in fit.diagnosis] == [("ridge", ["a", "r"])]


def test_an_unidentified_pair_may_be_improper():
    walk = np.cumsum(normal(), axis=1)
    (finding,) = fit_of({"a": walk, "b": normal(seed=1) / 10 - walk}).diagnosis
    assert finding.cause == "ridge"
    assert "improper" in finding.evidence


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("transform", [np.positive, np.abs, lambda walk: np.exp(np.abs(walk))])
def test_drift(seed, transform):
    assert causes(fit_of({"b": transform(np.cumsum(normal(seed=seed), axis=1))})) == ["drift"]


@pytest.mark.parametrize("swapped", [SIDES, np.sign(np.arange(1000) - 300.5)])
def test_switched_labels_between_or_within_chains(swapped):
    mu = normal(2) / 5 + swapped[..., None] * np.array([-2, 2])
    (finding,) = fit_of({"mu": mu}).diagnosis
    assert (finding.cause, finding.quantities) == ("labels", ["mu[1]", "mu[2]"])


@pytest.mark.parametrize("weights", [[1, 1], [0.2, 0.2], [0.1] * 4, [0.5] * 3, [20, 20], [3, 1, 1]])
def test_a_slow_simplex_has_no_labels_to_switch(weights):
    parts = stats.gamma.ppf(stats.norm.cdf(autoregressive(0.9, len(weights))), weights)
    found = causes(fit_of({"p": parts / parts.sum(axis=2, keepdims=True)}))
    assert found and "labels" not in found


def test_the_weights_of_a_mixture_switch_labels():
    first = 0.5 + 0.2 * SIDES + normal() / 30
    assert causes(fit_of({"p": np.stack([first, 1 - first], axis=2)})) == ["labels"]


def test_separate_modes_with_their_heights():
    low = np.array([0, 0, 1, 0])[:, None]
    (finding,) = fit_of({"x": normal() + 10 * low}, stats={"lp": normal(seed=1) - 40 * low}).diagnosis
    assert finding.cause == "modes"
    assert "chain 3 is 39.9 below" in finding.evidence


def test_short_warmup():
    transient = 30 * np.exp(-np.arange(1000) / 60)
    assert causes(fit_of({"x": normal() + transient}, stats={"lp": normal(seed=1) - transient})) == ["warmup"]


def test_stuck_discrete_and_hidden_quantities():
    assert causes(fit_of({"x": SIDES * np.ones(1000)})) == ["stuck"]
    assert causes(fit_of({"z": SIDES * np.ones(1000)}, discrete=["z"])) == ["discrete"]
    assert "unmonitored" in str(fit_of({"x": normal()}, stats={"lp": autoregressive(0.95)}))


def test_divergences_are_located_only_where_they_gather():
    arrays = {"a": normal(), "b": normal(seed=1)}
    assert fit_of(arrays, stats={"diverging": arrays["b"] > 2}).diagnosis[0].quantities == ["b"]
    assert fit_of(arrays, stats={"diverging": normal(seed=2) > 2}).diagnosis[0].quantities == []


def test_saturated_tree_depth():
    assert "depth" in causes(fit_of({"a": autoregressive(0.95)}, stats={"reached_max_treedepth": normal() > 0}))
