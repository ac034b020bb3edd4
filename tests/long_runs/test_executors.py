"""Pickled models, and chains and fits on executors."""

import multiprocessing
import os
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import psutil
import pytest
from calibration.ready_made import READY_MADE
from click.testing import CliRunner
from distributed import Client, LocalCluster
from long_runs.runs import MEAN, assert_same, breaking, sample, unbroken

import lacewing as lw
from lacewing.api.executors import chains
from lacewing.cli import app

MIXED = "effects, summed and stepped"
NOTEBOOK = """
import math
import lacewing as lw

@lw.kernel
def gap(x, location):
    return x - location

@lw.kernel
def log_density(x, location):
    return gap(x, location) - math.exp(gap(x, location))

extensions = {"dmin": lw.Distribution("minima", ("location",), log_density)}
"""


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(processes=True, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("name", READY_MADE)
def test_a_ready_made_model_pickles(name):
    model = READY_MADE[name]()
    again = pickle.loads(pickle.dumps(model))
    assert type(again) is type(model) and "program" not in vars(again)
    assert (again.source, repr(again), again.labels) == (model.source, repr(model), model.labels)
    np.testing.assert_equal(dict(again.data), dict(model.data))


def test_a_pickled_fit_and_its_model_still_work():
    fit = READY_MADE["regression imputation"]().sample(seed=1, draws=50)
    again = pickle.loads(pickle.dumps(fit))
    assert_same(again.extend(20), fit.extend(20))
    assert again.impute(1)[0].equals(fit.impute(1)[0])
    assert again.model.plot(again).axes


def test_draws_on_dask_equal_local_draws(client):
    options = {"chains": 2, "draws": 200}
    fit = sample("widened count", executor=client, **options)
    assert fit.run.state["run"]["widenings"] > 0
    assert_same(fit, sample("widened count", **options))


def test_latent_chains_are_the_same_on_workers(client):
    assert_same(sample("latent Gaussian", executor=client), unbroken("latent Gaussian"))


def test_a_large_model_is_sent_on_request(client, monkeypatch):
    monkeypatch.setattr(chains, "SMALL_BYTES", 0)
    assert_same(sample(MIXED, draws=100).extend(50, executor=client), sample(MIXED, draws=150))


def test_extensions_travel_without_their_source(client, tmp_path):
    names, script = {"__name__": "notebook"}, tmp_path / "notebook.py"
    script.write_text(NOTEBOOK)
    exec(compile(NOTEBOOK, script, "exec"), names)
    model = lw.Model("model { m ~ dnorm(0, 1); y ~ dmin(m) }", {"y": 1}, extensions=names["extensions"])
    expected = model.sample(seed=1, chains=1)
    script.unlink()
    assert_same(model.sample(seed=1, chains=1, executor=client), expected)


def test_the_command_line_takes_a_scheduler(client, tmp_path):
    (tmp_path / "count.bug").write_text("model { x ~ dnorm(0, 1); y ~ dt(x, 1, 3) }")
    (tmp_path / "data.json").write_text('{"y": 1}')
    command = ["fit", str(tmp_path / "count.bug"), "--data", str(tmp_path / "data.json"), "--seed=1", "--chains=2"]
    local, remote = (CliRunner().invoke(app, command + x) for x in ([], ["--scheduler", client.scheduler.address]))
    assert remote.exit_code == 0 and remote.stdout == local.stdout


def test_a_fault_in_the_model_comes_back_from_a_worker(client):
    text = 'parameters { real x; } model { x ~ normal(0, 1); } generated quantities { if (x > 1) fatal_error("far"); }'
    with pytest.raises(lw.LacewingError, match=r"<model>:1.*far"):
        lw.fit(text, seed=1, executor=client)


def test_one_failed_fit_loses_no_other(client, tmp_path, capsys):
    text = "model { p ~ dbeta(1, 1); y ~ dbin(p, 10) }"
    data_sets = [{"y": 2}, {"y": 11}, tmp_path / "absent.csv", {"y": 2}]
    local, remote = (lw.fit_many(text, data_sets, seed=1, executor=executor) for executor in (None, client))
    assert [type(each) for each in remote] == [lw.Fit, lw.LacewingError, lw.LacewingError, lw.Fit]
    assert "2 of 4 fits failed" in capsys.readouterr().err and str(remote[1]) == str(local[1])
    for k in (0, 3):
        assert_same(remote[k], local[k])
        assert_same(remote[k], lw.fit(text, data_sets[k], seed=remote[k].run.seed))
    assert remote[0].run.seed != remote[3].run.seed
    assert remote[0].predict(seed=1)["y"].mean() == pytest.approx(2.5, abs=0.2)


def test_calibration_is_the_same_on_an_executor(client):
    model = lw.Model("model { p ~ dbeta(2, 2); y ~ dbin(p, 10) }", {"y": 2})
    local, remote = (
        lw.calibrate(model, 20, seed=1, chains=1, warmup=50, draws=100, executor=executor)
        for executor in (None, client)
    )
    np.testing.assert_array_equal(remote.ranks, local.ranks)


def test_a_worker_that_is_killed_changes_no_draw(client, tmp_path, monkeypatch):
    flag = tmp_path / "killed"

    def draw_or_die(order, state, *rest):
        result = chains.draw_round(order, state, *rest)  # the worker's own
        if state["controls"]["adapted"] < 0:
            with suppress(FileExistsError):
                flag.touch(exist_ok=False)
                psutil.Process().kill()
        return result

    monkeypatch.setattr(chains, "draw_round", draw_or_die)
    before = set(client.run(os.getpid).values())
    fit = sample(MIXED, executor=client, output=tmp_path / "fit.nc")
    assert flag.exists() and not all(map(psutil.pid_exists, before))
    assert_same(fit, unbroken(MIXED))
    assert_same(lw.load(tmp_path / "fit.nc"), fit)


def test_a_broken_process_pool_leaves_a_run_that_can_be_resumed(tmp_path, monkeypatch):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
        worker, advance = psutil.Process(processes.submit(os.getpid).result()), chains.RemotePool.advance

        def kill_in_sampling(pool, own, rows, thin):
            if rows.positions is None:
                worker.kill()
            advance(pool, own, rows, thin)

        monkeypatch.setattr(chains.RemotePool, "advance", kill_in_sampling)
        with pytest.raises(lw.LacewingError, match="BrokenProcessPool"):
            sample(MIXED, executor=processes, output=tmp_path / "fit.nc")
    assert_same(lw.resume(tmp_path / "fit.nc"), unbroken(MIXED))


def test_models_are_fitted_on_threads():
    models = [lw.Model(MEAN, {"y": y}) for y in ([1, 2], [5, 6, 7], [9])]
    with ThreadPoolExecutor(3) as threads:
        fits = lw.fit_many(models, seed=1, executor=threads)
    for model, fit in zip(models, fits, strict=True):
        assert fit.model is model
        assert_same(fit, model.sample(seed=fit.run.seed))


def test_ctrl_c_keeps_the_fits_that_have_finished():
    with breaking(15, KeyboardInterrupt, size=1000):
        first, second = lw.fit_many(MEAN, [{"y": [1]}, {"y": [2]}], seed=1)
    assert first.converged and "interrupted" in second.cause


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lw.fit_many(MEAN, {"y": [1]}), "must be a list"),
        (lambda: lw.fit_many(MEAN), "list of data sets"),
        (lambda: lw.fit_many(MEAN, [{"y": [1]}], chain=2), "Did you mean chains"),
        (lambda: lw.fit_many(MEAN, [{"y": [1]}], output="fit.nc"), "single fit"),
        (lambda: lw.fit(MEAN, {"y": [1]}, executor=4), "must be a concurrent.futures executor"),
        (lambda: lw.fit(MEAN, {"y": [1]}, scheduler="nonsense://"), "cannot reach"),
    ],
)
def test_wrong_arguments_are_refused(call, message):
    with pytest.raises(lw.LacewingError, match=message):
        call()
