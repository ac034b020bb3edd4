"""A run that is broken off, or extended, has the draws of an unbroken one."""

import numpy as np
import pytest
from long_runs.runs import CASES, MEAN, Crash, assert_same, breaking, model_of, sample, unbroken

import lacewing as lw

MIXED = "effects, summed and stepped"


def test_the_cases_take_the_turns_that_they_are_named_for():
    assert all(method in unbroken(MIXED).run.plan.lower() for method in ("summed out", "metropolis", "nuts"))
    assert unbroken("divergences").run.options["target_accept"] > 0.8
    assert unbroken("widened count").run.state["run"]["widenings"] > 0
    assert unbroken("slow mixing").run.state["run"]["lengthened"]


@pytest.mark.parametrize("name", CASES)
def test_a_run_that_breaks_off_again_and_again_ends_as_an_unbroken_one(name, tmp_path):
    path, breaks, fit = tmp_path / "fit.nc", 1, None
    with breaking(2), pytest.raises(Crash):
        sample(name, output=path)
    while fit is None:
        try:
            with breaking(2 + (breaks // 6) ** 5):
                fit = lw.resume(path, model=model_of(name))
        except Crash:
            breaks += 1
    assert breaks > 6
    assert_same(fit, unbroken(name))
    assert fit.run.notices == unbroken(name).run.notices
    assert_same(lw.load(path), fit)
    assert [file.name for file in tmp_path.iterdir()] == ["fit.nc"]


def test_ctrl_c_keeps_the_draws_so_far_and_the_run_can_go_on(tmp_path):
    with breaking(30, KeyboardInterrupt):
        part = sample(MIXED, output=tmp_path / "fit.nc")
    length = part.draws.values.shape[1]
    assert part.run.interrupted and 0 < length < 1000
    np.testing.assert_array_equal(part.draws.values, unbroken(MIXED).draws.values[:, :length])
    assert_same(part.extend(), unbroken(MIXED))
    assert_same(lw.resume(tmp_path / "fit.nc"), unbroken(MIXED))
    assert not lw.load(tmp_path / "fit.nc").run.interrupted


def test_ctrl_c_in_warm_up_leaves_a_checkpoint(tmp_path):
    with breaking(3, KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        sample("widened count", output=tmp_path / "fit.nc")
    with pytest.raises(lw.LacewingError, match=r"(?s)has not finished.*resume"):
        lw.load(tmp_path / "fit.nc")
    assert_same(lw.resume(tmp_path / "fit.nc"), unbroken("widened count"))


@pytest.mark.parametrize("name", [MIXED, "divergences", "widened count"])
@pytest.mark.parametrize("first", [300, 1000])
def test_an_extended_fit_equals_a_longer_run(name, first):
    short = sample(name, draws=first)
    before = short.draws.values.copy()
    assert_same(short.extend(200).extend(draws=2100), unbroken(name, draws=2100))
    np.testing.assert_array_equal(short.draws.values, before)


@pytest.mark.parametrize("name", [MIXED, "widened count"])
def test_a_loaded_fit_can_be_extended(name, tmp_path):
    sample(name, draws=1000).save(tmp_path / "fit.nc")
    assert_same(lw.load(tmp_path / "fit.nc").extend(1100), unbroken(name, draws=2100))


def test_a_fit_goes_on_until_converged():
    model = lw.Model(MEAN, {"y": [1, 2]})
    assert_same(model.sample(seed=1, draws=50).extend(), model.sample(seed=1))
    assert_same(model.sample(seed=1).extend(min_ess=6000), model.sample(seed=1, min_ess=6000))


def test_a_ready_made_model_keeps_its_labels(tmp_path):
    model = lw.models.regression("y ~ g", {"y": [1.0, 2, 4, 3, 5, 8], "g": list("aabbcc")})
    model.sample(seed=1, draws=50, output=tmp_path / "fit.nc")
    assert lw.resume(tmp_path / "fit.nc", 50).summary().equals(model.sample(seed=1, draws=100).summary())


def test_included_files_are_not_needed_again(tmp_path):
    (tmp_path / "prior.stan").write_text("x ~ normal(3, 1);")
    (tmp_path / "model.stan").write_text("parameters { real x; } model {\n#include prior.stan\n}")
    expected = lw.fit(tmp_path / "model.stan", seed=1, draws=100)
    lw.fit(tmp_path / "model.stan", seed=1, draws=50, output=tmp_path / "fit.nc")
    (tmp_path / "prior.stan").unlink()
    assert_same(lw.resume(tmp_path / "fit.nc", draws=100), expected)


def test_another_posterior_is_never_joined_on(tmp_path):
    @lw.kernel
    def double(x: float) -> float:
        return 2 * x

    @lw.kernel
    def triple(x: float) -> float:
        return 3 * x

    text, path = "model { x ~ dnorm(0, 1); y ~ dnorm(f(x), 1) }", tmp_path / "fit.nc"
    model = lw.Model(text, {"y": 1}, extensions={"f": double})
    model.sample(seed=1, draws=50, output=path)
    for other, message in [
        (None, "needs extensions"),
        (model.with_data({"y": 2}), "data differ.* in y"),
        (lw.Model(MEAN, {"y": [1]}), "text is not"),
        (lw.Model(text, {"y": 1}, extensions={"f": triple}), "does not fit this model"),
    ]:
        with pytest.raises(lw.LacewingError, match=message):
            lw.resume(path, 50, model=other)
    assert_same(lw.resume(path, 50, model=model), model.sample(seed=1, draws=100))


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ({"draws": 10}, "already"),
        ({"more": 0}, "whole"),
        ({"more": 5, "draws": 2000}, "both"),
        ({"more": 10**8}, "GiB"),
    ],
)
def test_an_impossible_goal_is_refused(goal, message):
    with pytest.raises(lw.LacewingError, match=message):
        unbroken("widened count").extend(**goal)


def test_a_derived_fit_cannot_be_extended():
    fit = unbroken("widened count")
    with pytest.raises(lw.LacewingError, match="cannot be extended"):
        fit.derive(twice=2 * fit["N"]).extend(10)
