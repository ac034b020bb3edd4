"""Fits that releases saved, with two chains of 150 draws. `save_fits.py` has their models."""

import gzip
import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
from long_runs.runs import Crash, assert_same, breaking
from posteriors import assert_follows
from scipy import stats

import lacewing as lw
from lacewing.inference.agreement import disagree
from lacewing.inference.warmup import Warmup

FOLDER = Path(__file__).with_name("saved_by_0_1_0")
MU = stats.norm(1, 0.2**0.5)
EXACT = {"bugs": {"mu": MU, "p": stats.beta(15, 27)}, "stan": {"mu": MU, "share[1]": stats.beta(3, 3)}}
NAMES = ["bugs", "stan", "regression"]


@pytest.fixture
def saved(tmp_path):
    def unzipped(name, folder=FOLDER):
        (path := tmp_path / f"{name}.nc").write_bytes(gzip.decompress((folder / f"{name}.nc.gz").read_bytes()))
        return path

    return unzipped


def deviance_of(name, fit):
    def column(label):
        return fit[label].values[..., None]

    data = fit.run.data
    if name == "regression":
        beta = fit["beta"].values
        return -2 * stats.norm.logpdf(
            data["y"], beta[..., :1] + beta[..., 1:] * (data["y"] > 2.5), column("sigma")
        ).sum(2)
    if name == "bugs":
        counts = stats.binom.logpmf(data["k"], 10, column("p"))
    else:
        counts = np.log(fit["share"].values[..., [0, 0, 2]])
    return -2 * (stats.norm.logpdf(data["y"], column("mu")).sum(2) + counts.sum(2))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("release", "format"), [("0_1_0", 1), ("0_2_0", 2)])
def test_it_opens_whole_and_scores_and_reports(release, format, name, saved, tmp_path):
    fit = lw.load(path := saved(name, FOLDER.with_name(f"saved_by_{release}")))
    with xr.open_datatree(path, engine="h5netcdf") as tree:
        assert tree.attrs["lacewing_format"] == format
        for group in ("posterior", "sample_stats", "observed_data"):
            xr.testing.assert_equal(fit.to_arviz()[group].to_dataset(), tree[group].to_dataset())
    assert fit.run.seed == 1 and fit.run.plan
    deviance = deviance_of(name, fit)
    np.testing.assert_allclose(fit.deviance(), deviance)
    assert deviance.mean() < fit.dic().dic < deviance.mean() + 6
    assert deviance.mean() < -2 * fit.loo().elpd < deviance.mean() + 8
    fit.report(tmp_path / "report.html")
    assert all(label in (tmp_path / "report.html").read_text() for label in fit.table.labels)


def test_a_ready_made_fit_of_0_2_0_predicts_for_a_table(saved):
    fit = lw.load(saved("regression", FOLDER.with_name("saved_by_0_2_0")))
    np.testing.assert_allclose(fit.expected({"g": ["b"]})[..., 0], fit["beta"].values.sum(axis=2))


@pytest.mark.parametrize("name", NAMES)
def test_it_extends(name, saved, tmp_path):
    old = lw.load(path := saved(name))
    fit = lw.resume(path, 1000)
    assert fit.converged and fit.draws.length == fit.run.options["draws"] == 1150
    assert sum("another version" in notice for notice in fit.run.notices) == 1
    assert fit.table.labels == old.table.labels
    np.testing.assert_array_equal(fit.draws.values[:, :150], old.draws.values)
    np.testing.assert_equal({key: fit.draws.stats[key][:, :150] for key in old.draws.stats}, old.draws.stats)
    for label, law in EXACT.get(name, {}).items():
        assert_follows(fit[label][:, 150:], law)
    np.testing.assert_allclose(fit.deviance(), deviance_of(name, fit))
    assert fit.loo().elpd == pytest.approx(old.loo().elpd, abs=1)
    fit.report(tmp_path / "report.html")
    assert "another version" in (tmp_path / "report.html").read_text()

    with h5py.File(path) as file:
        assert file.attrs["lacewing_format"] == 2
    again = lw.load(path).extend(draws=1300)
    assert_same(again, old.extend(1150))
    assert again.draws.seams == (150,) and again.run.notices == fit.run.notices


def test_it_is_still_known_as_old_when_saved_again(saved, tmp_path):
    lw.load(saved("stan")).save(tmp_path / "copy.nc")
    fit = lw.load(tmp_path / "copy.nc").extend()
    assert fit.converged and fit.draws.seams == (150,)


def test_goals_count_the_old_draws(saved):
    old = lw.load(saved("bugs"))
    assert old.extend(1).draws.length == 151
    with pytest.raises(lw.LacewingError, match="150 already"):
        old.extend(draws=150)
    part = replace(old.draws, values=old.draws.values[:, :60], stats={k: x[:, :60] for k, x in old.draws.stats.items()})
    assert lw.Fit(part, replace(old.run, interrupted=True)).extend().draws.length == 150


@pytest.mark.parametrize("rounds", [0, 3, 25])
def test_an_extension_that_breaks_off_is_resumed(rounds, saved):
    old = lw.load(path := saved("stan"))
    with breaking(rounds), pytest.raises(Crash):
        lw.resume(path, 1500)
    assert_same(lw.resume(path), old.extend(1500))


@pytest.mark.parametrize(("name", "bounded"), [("bugs", "p"), ("stan", "share[1]")])
def test_chains_start_from_the_last_values_where_those_allow(name, bounded, saved, monkeypatch):
    old, starts, plan = lw.load(saved(name)), [], Warmup.plan

    def noting_starts(warmup, *args, **options):
        width = old.draws.values.shape[2]
        starts[:] = [chain.evaluate("record", chain.position[None], width)[1][0] for chain in warmup.chains]
        plan(warmup, *args, **options)

    monkeypatch.setattr(Warmup, "plan", noting_starts)
    old.draws.values[1, -1, old.table.labels.index(bounded)] = 1.5
    old.extend(10)
    np.testing.assert_allclose(starts[0], old.draws.values[0, -1])
    assert 0 < starts[1][old.table.labels.index(bounded)] < 1


def test_log_densities_are_judged_on_each_side_apart(saved):
    old = lw.load(saved("bugs"))
    old.draws.stats["lp"] -= 100
    fit = old.extend(1000)
    assert fit.converged and fit.derive(twice=2 * fit["mu"]).converged
    wanting_more = lw.Fit(fit.draws, replace(fit.run, options={"min_ess": 10**5}))
    assert [finding.cause for finding in wanting_more.diagnosis] == ["slow"]  # and not a short warm-up
    fit.draws.stats["lp"][0, 150:] += 5
    assert lw.Fit(fit.draws, fit.run).verdict.failing == ["lp"]


@pytest.mark.parametrize(("shift", "scale"), [(0.3, 1), (0, 0.4)])
def test_old_draws_of_another_posterior_fail_the_verdict_however_many_follow(shift, scale, saved, tmp_path):
    old = lw.load(saved("bugs"))
    mu = old.draws.values[..., old.table.labels.index("mu")]
    mu[:] = 1 + shift + scale * (mu - 1)
    assert old.extend(min_ess=10**5).draws.length == 1150  # more would not help
    old.extend(30_000, output=tmp_path / "long.nc")
    fit = lw.load(tmp_path / "long.nc")
    assert fit.verdict.worst_r_hat < 1.01 and not fit.converged and fit.verdict.failing == ["mu"]
    assert "another version of lacewing made disagree with the new ones about mu" in fit.verdict.reasons[0]
    assert [finding.cause for finding in fit.diagnosis] == ["version"]
    assert not fit.derive(twice=2 * fit["p"]).converged


def test_a_mode_that_the_release_missed_is_found_and_fails_the_verdict(saved):
    fit = lw.load(saved("missed_mode")).extend()
    assert fit["x"][:, :150].max() < 5 and fit["x"][:, 150:].min() > 50
    assert not fit.converged and fit.verdict.changed == ["x"]


@pytest.mark.parametrize("new", [1, 10, 1000])
def test_chance_is_no_disagreement(new):
    rng = np.random.default_rng(1)
    slow = rng.normal(size=(4, 1000 + new, 100))
    for k in range(1, slow.shape[1]):
        slow[:, k] = 0.9 * slow[:, k - 1] * (k != 1000) + slow[:, k] * (1 if k == 1000 else 0.19**0.5)
    rounded = np.where(slow > 0, 0.3, 0.1)
    rounded[:, 1000:] *= 1 + 2e-16
    values = np.concatenate([slow, slow > 3, rounded], axis=2)
    assert not disagree(values, slice(0, 1000), slice(1000, None)).any()


def test_discrete_constant_and_undefined_values_can_disagree():
    uniform = np.random.default_rng(1).random((4, 1000))
    old = np.stack([uniform < 0.98, uniform < 0.02, 0 * uniform, np.where(uniform < 0.5, np.nan, uniform)], axis=2)
    new = np.stack([uniform < 2, uniform < 0, 0 * uniform + 1, uniform], axis=2)
    assert disagree(np.hstack([old, new]), slice(0, 1000), slice(1000, None)).all()


def test_state_of_this_version_that_does_not_fit_is_an_error(saved):
    fit = lw.load(saved("stan")).extend(20)
    fit.run.state["run"]["chains"][1]["arrays"][0] = np.zeros(9)
    with pytest.raises(lw.LacewingError, match="does not fit this model"):
        fit.extend(20)
    fit.run.state["job"]["version"] = "0.1.9"
    assert fit.extend(20).draws.seams == (150, 170)


def test_an_unfinished_checkpoint_is_refused_and_kept(tmp_path):
    folder = shutil.copytree(FOLDER / "unfinished.nc.checkpoint", tmp_path / "fit.nc.checkpoint")
    before = {file: file.read_bytes() for file in folder.iterdir()}
    with pytest.raises(lw.LacewingError, match=r"(?s)begun by lacewing 0\.1\.0.*Resume it with that version"):
        lw.resume(tmp_path / "fit.nc")
    assert before == {file: file.read_bytes() for file in before}
