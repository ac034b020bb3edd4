import numpy as np
import pytest
from results.synthetic import autoregressive, draws_of, fit_of, normal

from lacewing.inference.convergence import judge

APART = np.arange(4)[:, None]


def verdict_of(arrays, **options):
    return judge(draws_of(arrays, **options), 400)


def brief_visit(length=40):
    z = np.zeros((4, 1000))
    z[0, 100 : 100 + length] = 1
    return z


def test_independent_draws_converge():
    verdict = verdict_of({"a": normal(), "r": normal(50, seed=1)})
    assert (verdict.converged, verdict.reasons, verdict.failing, verdict.shortfall) == (True, [], [], 1)
    assert verdict.worst_r_hat < 1.01
    assert verdict.least_ess > 2500


def test_failing_quantities_are_named_worst_first():
    r = normal(300)
    r[:, :, 217] += APART
    verdict = verdict_of({"slow": autoregressive(0.9), "r": r})
    assert verdict.failing == ["r[218]", "slow"]
    assert "disagree about r[218]" in verdict.reasons[0]


def test_shortfall_estimates_the_draws_needed():
    assert judge(draws_of({"a": autoregressive(0.6)}), 4000).shortfall == pytest.approx(4, rel=0.25)


def test_chains_that_differ_only_in_spread_fail():
    assert verdict_of({"a": normal() * (1 + APART)}).failing == ["a"]


@pytest.mark.parametrize("seed", range(3))
def test_the_verdict_fails_exactly_the_rows_that_fail_in_the_summary(seed):
    fit = fit_of({"x": autoregressive(0.75, 150, seed=seed)})
    table = fit.summary()
    failing = table.index[(table.r_hat > 1.01) | (table.ess_bulk < 400) | (table.ess_tail < 400)]
    assert 0 < len(failing) < 150
    assert set(fit.verdict.failing) == set(failing)


def test_constants_are_exempt_but_a_continuous_unknown_must_move():
    arrays = {"c": np.full((4, 1000), 0.1)}
    assert verdict_of(arrays, derived=["c"]).converged
    assert verdict_of(arrays, discrete=["c"], named=["c"]).converged
    verdict = verdict_of(arrays)
    assert (verdict.stuck, verdict.reasons) == (["c"], ["c never moved."])
    assert np.isfinite(verdict.shortfall)


def test_chains_that_each_stand_still_fail():
    arrays = {"z": np.zeros((4, 1000)) + APART % 2}
    assert verdict_of(arrays).failing == verdict_of(arrays, discrete=["z"]).failing == ["z"]


@pytest.mark.parametrize("scale", [1, 1e6])
@pytest.mark.parametrize("constant", [0, 1])
def test_rounding_noise_is_a_constant(scale, constant):
    effects = scale * normal(30) * (1 + APART[:, :, None]) ** 2
    total = (effects - effects.mean(axis=2, keepdims=True)).sum(axis=2) + constant * scale * 100
    assert total.std() > 0
    assert verdict_of({"total": total}, derived=["total"]).converged


def test_a_tiny_quantity_is_not_noise():
    assert verdict_of({"p": 1e-30 * np.exp(normal() + APART)}, derived=["p"]).failing == ["p"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("share", [0.01, 0.6, 1])
def test_undefined_derived_values_neither_crash_nor_fail(bad, share):
    d = normal()
    d[:, : int(share * 1000)] = bad
    fit = fit_of({"a": normal(), "d": d}, derived=["d"])
    assert fit.converged
    assert fit.verdict.undefined == ["d"]
    assert fit.to_json()["summary"]["d"]["mean"] is None
    assert "NaN or infinite" in str(fit)


def test_an_unknown_may_overflow_but_must_be_a_number():
    x = normal()
    assert verdict_of({"x": np.where(x > 1, np.inf, x)}).converged
    assert verdict_of({"x": np.where(x > 3, np.nan, x)}).failing == ["x"]


def test_a_rarely_changing_quantity_is_judged_by_its_probabilities_unless_named():
    arrays = {"z": brief_visit()}
    for kind in ("discrete", "derived"):
        verdict = verdict_of(arrays, **{kind: ["z"]})
        assert (verdict.converged, verdict.rare) == (True, ["z"])
        assert verdict.least_ess > 400
        assert verdict_of(arrays, named=["z"], **{kind: ["z"]}).failing == ["z"]
    assert verdict_of(arrays).failing == ["z"]


def test_uncertain_probabilities_fail():
    assert "probabilities of z" in verdict_of({"z": brief_visit(400)}, discrete=["z"]).reasons[0]


def test_a_slow_walk_over_many_values_fails():
    walk = np.cumsum(np.round(normal() / 4), axis=1) + 30 * APART
    assert verdict_of({"n": walk}, discrete=["n"]).failing == ["n"]


def test_the_log_density_is_always_judged():
    assert verdict_of({"a": normal()}, stats={"lp": normal() + APART}).failing == ["lp"]
    assert verdict_of({"a": normal()}, stats={"lp": np.zeros((4, 1000))}).converged


def test_divergences_fail_above_one_in_a_thousand_and_walls_never():
    def first(count):
        return np.arange(4000).reshape(4, 1000) < count

    assert verdict_of({"a": normal()}, stats={"diverging": first(4)}).converged
    verdict = verdict_of({"a": normal()}, stats={"diverging": first(5)})
    assert (verdict.converged, verdict.too_many_divergences, verdict.failing) == (False, True, [])
    verdict = verdict_of({"a": normal()}, stats={"diverging": first(2), "hit_wall": first(48)})
    assert (verdict.converged, verdict.divergences, verdict.wall_hits) == (True, 2, 48)
    # A thinned draw can hold both, and the wall does not excuse the divergence.
    assert not verdict_of({"a": normal()}, stats={"diverging": first(50), "hit_wall": first(48)}).converged


def test_one_chain():
    assert verdict_of({"a": normal(chains=1)}).converged
    assert "halves" in verdict_of({"a": normal(chains=1) + np.linspace(0, 3, 1000)}).reasons[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("length", [0, 1, 3, 4, 5])
def test_very_short_runs_have_a_verdict_and_a_display(length):
    fit = fit_of({"a": normal(length=length)})
    assert not fit.converged
    assert fit.verdict.shortfall > 1
    assert "Not converged" in str(fit)
