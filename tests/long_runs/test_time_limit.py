"""`max_time`, under a clock that moves only when a test says so, and Ctrl-C while other threads are busy."""

import json
import re
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner
from long_runs.runs import MEAN, assert_same, breaking, model_of, sample, unbroken

import lacewing as lw
from lacewing.api import sampling
from lacewing.cli import app
from lacewing.common.waiting import watching
from lacewing.compiler import jit
from lacewing.inference import pool, progress, run, starts

CASE = "effects, summed and stepped"


@contextmanager
def time_up(when):
    """Ten minutes pass once the run's latest snapshot meets the condition."""
    skipped, save = [0], run.Run._save

    def save_and_wait(self):
        save(self)
        skipped[0] = skipped[0] or 600 * when(self)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run.Run, "_save", save_and_wait)
        patch.setattr(pool.Pool, "_next_round", lambda self, seconds: 70)
        patch.setattr(run, "time", SimpleNamespace(monotonic=lambda: began + skipped[0]))
        began = time.monotonic()
        yield


def test_the_draws_are_the_first_of_the_whole_run():
    with time_up(lambda run: run.length >= 100):
        part = sample(CASE, max_time=500)
    assert part.run.timed_out and not part.run.interrupted and 100 <= part.draws.length < 200
    np.testing.assert_array_equal(part.draws.values, unbroken(CASE).draws.values[:, : part.draws.length])
    assert not part.converged and part.diagnosis[-1].cause == "time" and "max_time" in str(part)
    assert_same(part.extend(), unbroken(CASE))


@pytest.mark.parametrize(("warmed", "has_draws"), [(50, True), (0, False)])
def test_time_that_runs_out_before_sampling(warmed, has_draws, tmp_path):
    with time_up(lambda run: run.warmup_length >= warmed):
        part = sample(CASE, max_time=500, output=tmp_path / "fit.nc")
    assert bool(part.draws.length) == has_draws
    assert not part.converged and any("warm" in reason for reason in part.verdict.reasons)
    assert "Not converged" in str(part) and json.dumps(part.to_json(), allow_nan=False)
    assert_same(lw.resume(tmp_path / "fit.nc"), unbroken(CASE))


def test_enough_draws_pass_and_a_limit_that_is_not_reached_changes_nothing():
    with time_up(lambda run: run.length >= 2000):
        part = lw.fit(MEAN, {"y": [1]}, draws=100_000, max_time=500, seed=1)
    assert part.converged and part.run.timed_out
    assert_same(sample(CASE, max_time=1e6), unbroken(CASE))


@pytest.mark.parametrize("seconds", [0, -1, float("nan"), "1 min", True])
def test_a_limit_is_a_positive_number(seconds):
    with pytest.raises(lw.LacewingError, match="max_time must be"):
        sample(CASE, max_time=seconds)


def test_the_command(tmp_path):
    (tmp_path / "m.bug").write_text("model { x ~ dnorm(0, 1); y ~ dnorm(x, 1) }")
    result = CliRunner().invoke(app, ["fit", str(tmp_path / "m.bug"), "--max-time", "1e-6", "--json"])
    assert result.exit_code == 3 and json.loads(result.stdout)["draws"] == 0
    assert re.fullmatch(r"lacewing \d\S+\n", CliRunner().invoke(app, ["--version"]).stdout)


def test_check_prints_the_plan_though_no_start_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr(starts, "MOST_ATTEMPTS", 2)
    (tmp_path / "m.bug").write_text("model { x ~ dunif(0, 1); y ~ dunif(0, x) }")
    (tmp_path / "d.json").write_text('{"y": 2}')
    result = CliRunner().invoke(app, ["check", str(tmp_path / "m.bug"), "--data", str(tmp_path / "d.json")])
    assert result.exit_code == 1 and "method" in result.stdout and "No starting values" in result.stderr


def test_a_log_gets_the_phase_the_worst_quantity_and_the_time_left(monkeypatch, capsys):
    sample("slow mixing", draws=10)
    assert not capsys.readouterr().err
    monkeypatch.setattr(progress, "FIRST_LINE_SECONDS", 0)
    monkeypatch.setattr(progress, "MOST_LINE_SECONDS", 0)
    with breaking(-1, size=500):
        sample("slow mixing")
    told = capsys.readouterr().err
    assert re.search(
        r"^\[\d+ s\] warm-up: \d+ of \d+ draws; worst: mu \(R-hat [\d.]+\); at least \d+ s left$", told, re.M
    )
    assert re.search(
        r"sampling: [\d,]+ of [\d,]+ draws; worst: \w+ \(.*ESS down to \d+ of 400\); about \d+ s left", told
    )
    assert "\x1b" not in told and "\r" not in told
    sample("slow mixing", draws=10, progress=False)
    assert not capsys.readouterr().err


@pytest.mark.parametrize(("owner", "name"), [(jit, "_object_code"), (run, "find_start")])
def test_ctrl_c_does_not_wait_for_work_that_cannot_be_stopped(owner, name, monkeypatch):
    began, released = threading.Event(), threading.Event()

    def work(*args):
        began.set()
        released.wait(60)
        ended.append(name)
        raise KeyboardInterrupt

    def press():
        if began.is_set():
            raise KeyboardInterrupt

    ended = []
    monkeypatch.setattr(owner, name, work)
    monkeypatch.setattr(jit, "cached", lambda key, make: make())
    with pytest.raises(KeyboardInterrupt), watching(press):
        lw.fit(MEAN, {"y": [1]})
    assert not ended
    released.set()


@pytest.mark.parametrize(("owner", "name"), [(run, "judge"), (sampling, "overwhelming_priors")])
def test_ctrl_c_after_the_last_draw_keeps_them_all(owner, name, monkeypatch):
    def press(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr(owner, name, press)
    fit = model_of("slow mixing").sample(seed=1)
    assert fit.run.interrupted and fit.draws.length == 1000 and fit.converged


def test_a_slow_unknown_that_is_not_monitored_is_named():
    text = "model { a ~ dnorm(0, 1); b ~ dnorm(a, 1); y ~ dnorm(b, 1) }"
    fit = lw.fit(text, {"y": 1}, monitor="b", sampler={"a": "metropolis:0.02"}, draws=1000, seed=1)
    assert (fit.diagnosis[-1].cause, fit.diagnosis[-1].quantities) == ("unmonitored", ["a"])
