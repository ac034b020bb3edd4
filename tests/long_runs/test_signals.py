"""Real processes, stopped by real signals. LACEWING_KILLS sets how many are killed."""

import json
import os
import random
import signal
import subprocess
import sys
import time

import pytest
from click.testing import CliRunner
from long_runs.runs import assert_same
from pages import ROOT

import lacewing as lw
from lacewing.cli import app
from lacewing.results.files import has_checkpoint

FILES = [str(ROOT / "examples" / name) for name in ("plants.bug", "plants.csv")]
OPTIONS = {"seed": 1, "draws": 1500, "thin": 5, "monitor": "a,s"}
# Checkpoints follow one another without a pause, so that a kill often meets one half written.
HASTY = """
from lacewing.cli import commands as cli
from lacewing.inference import run
from lacewing.api import checkpoint
run.ROUND_SECONDS, checkpoint.Checkpoint.is_due = 0.005, True
cli.app()
"""


@pytest.fixture(scope="module")
def expected():
    return lw.fit(*FILES, **OPTIONS)


def start(path):
    options = [f"--{name}={value}" for name, value in OPTIONS.items()]
    command = [sys.executable, "-c", HASTY, "fit", FILES[0], "--data", FILES[1], "--output", path, "--json", *options]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)


def streamed_bytes(path):
    try:
        return sum(file.stat().st_size for file in path.parent.glob("*.checkpoint/draws-*"))
    except FileNotFoundError:
        return 0


def resume(path):
    result = CliRunner().invoke(app, ["resume", str(path)])
    assert result.exit_code == 0, result.output
    return lw.load(path)


@pytest.mark.parametrize("attempt", range(int(os.environ.get("LACEWING_KILLS", 1))))
def test_a_killed_run_is_resumed_to_the_same_draws(expected, tmp_path, attempt):
    path = tmp_path / "fit.nc"
    with start(path) as process:
        wait_until(lambda: has_checkpoint(path), process)
        if random.random() < 0.6:  # in sampling, and else about the warm-up
            wanted = random.uniform(1, 400_000)
            wait_until(lambda: streamed_bytes(path) > wanted, process)
        time.sleep(random.uniform(0, 0.1))
        process.kill()
    assert_same(resume(path), expected)


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_prints_and_saves_the_draws_so_far(expected, tmp_path):
    path = tmp_path / "fit.nc"
    with start(path) as process:
        wait_until(lambda: streamed_bytes(path) > 20_000, process)
        process.send_signal(signal.SIGINT)
        printed, told = process.communicate()
    assert json.loads(printed)["interrupted"] and "lacewing resume" in told and "Traceback" not in told
    assert 0 < lw.load(path).draws.values.shape[1] < OPTIONS["draws"]
    assert_same(resume(path), expected)
