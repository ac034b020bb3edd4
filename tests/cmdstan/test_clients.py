"""The folder, as unmodified CmdStanPy uses it."""

import json
import logging
import shutil
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner

from lacewing.cli import app

cmdstanpy = pytest.importorskip("cmdstanpy")
pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="the clients call make")

PROGRAM = """
data { int n; vector[n] y; }
parameters {
#include parts/unknowns.stan
}
model { y ~ normal(mu, 2); }
generated quantities { tuple(int, vector[2]) twice = (n, [mu, 2 * mu]'); }
"""
DATA = {"n": 4, "y": [1, 2, 3, 6]}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    assert CliRunner().invoke(app, ["cmdstan", str(tmp_path / "stand in")]).exit_code == 0
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "stand in"))
    return tmp_path / "stand in"


def test_cmdstanpy_builds_samples_and_summarises(folder, tmp_path, caplog):
    (tmp_path / "shared" / "parts").mkdir(parents=True)
    (tmp_path / "shared" / "parts" / "unknowns.stan").write_text("real mu;")
    (path := tmp_path / "mean.stan").write_text(PROGRAM)
    model = cmdstanpy.CmdStanModel(path, stanc_options={"include-paths": [tmp_path / "shared"]})
    with pytest.raises(RuntimeError, match="does not offer --canonicalize=includes"):
        cmdstanpy.format_stan_file(
            path, canonicalize="includes", stanc_options={"include-paths": [tmp_path / "shared"]}
        )
    shutil.rmtree(tmp_path / "shared")
    fit = model.sample(DATA, chains=2, seed=1, inits=[{"mu": 1}, {}], save_warmup=True, thin=2, show_progress=False)
    assert fit.draws(inc_warmup=True).shape == (1000, 2, 11)
    assert fit.inv_metric.shape == (2, 1)
    np.testing.assert_allclose(fit.twice[7][1], np.array([1, 2]) * fit.mu[7], rtol=1e-6)
    assert fit.summary().loc["mu", ["Mean", "StdDev"]].tolist() == pytest.approx([3, 1], abs=0.15)
    assert "no problems detected" in fit.diagnose()
    assert model.laplace_sample(DATA, draws=10, seed=1).mode.mu == pytest.approx(3)
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]
    with pytest.raises(RuntimeError, match=r"y is declared with size \[4\]"):
        model.sample(DATA | {"y": [1]}, chains=1, show_progress=False)


def test_a_fault_in_a_program_names_its_line_and_no_shell_reads_its_name(folder, tmp_path):
    (path := tmp_path / "a&b`c`.stan").write_text("parameters { real x; }\nmodel { y ~ normal(x, 1); }")
    with pytest.raises(ValueError, match=r"in 'a&b`c`.stan', line 2"):
        cmdstanpy.CmdStanModel(path)


def test_what_cmdstanr_asks_before_it_builds(folder, tmp_path):
    def output(*command):
        return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout

    (path := tmp_path / "m.stan").write_text(
        "data { array[2] tuple(int, matrix[2, 2]) t; } parameters { simplex[3] p; }"
    )
    assert output("make", "-s", "print-STANCFLAGS") == "STANCFLAGS =\n"
    output("bin/stanc", f"--o={tmp_path / 'm.hpp'}", "--standalone-functions", "--name='m_model'", "--O1", path)
    assert (tmp_path / "m.hpp").exists()
    info = json.loads(output("bin/stanc", path, "--info"))
    members = [{"type": "int", "dimensions": 0}, {"type": "real", "dimensions": 2}]
    assert info["inputs"] == {"t": {"type": members, "dimensions": 1}}
    assert info["parameters"] == {"p": {"type": "real", "dimensions": 1}}
    output("make", tmp_path / "m", "STAN_THREADS=TRUE", "STANCFLAGS +=  --name='m_model'")
    assert "STAN_THREADS=true" in output(tmp_path / "m", "info")


def test_only_a_stand_in_is_written_over(folder, tmp_path):
    (tmp_path / "makefile").write_text("CMDSTAN_VERSION := 2.39.0")
    assert [CliRunner().invoke(app, ["cmdstan", str(path)]).exit_code for path in (folder, tmp_path)] == [0, 1]
    assert (tmp_path / "makefile").read_text() == "CMDSTAN_VERSION := 2.39.0"
