"""`lacewing model …`."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner
from models.simulated import COAL, grouped

import lacewing as lw
from lacewing.cli import app


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="module")
def plots(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "plots.csv"
    grouped()[:120].to_csv(path, index=False)
    return path


def test_the_coal_mines_became_safer_near_1889(tmp_path):
    files = ["--output", tmp_path / "fit.nc", "--plot", tmp_path / "coal.png"]
    result = run("model", "changepoint", "disasters", "--time", "year", "--data", COAL, "--seed", 1, *files)
    means = {words[0]: float(words[1]) for words in map(str.split, result.stdout.splitlines()[3:6])}
    assert result.exit_code == 0
    assert means["change"] == pytest.approx(1889.1, abs=0.3)
    assert means["rate[before]"] == pytest.approx(3.13, abs=0.03)
    assert means["rate[after]"] == pytest.approx(0.89, abs=0.015)
    assert "gamma(0.5, 0.3)" in result.stderr
    assert run("summary", tmp_path / "fit.nc").stdout == result.stdout
    assert (tmp_path / "coal.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("words", "line"),
    [
        (["regression", "count ~ x + (1|plot)", "--family", "poisson"], "y[i] ~ dpois(mu[i])"),
        (["regression", "alive ~ soil", "--family=binomial", "--trials=12", "--prior=soil=sand=0.5"], "b[3] <- 0.5"),
        (["regression", "nested ~ x", "--ridge", "learn", "--prior", "sigma ~ exponential(2)"], "sigma ~ dexp(2)"),
        (["survival", "Surv(area, found) ~ x", "--family", "lognormal"], "dlnorm"),
        (["changepoint", "count", "--smooth", "--exposure", "area"], "exposure[i] * intensity[i]"),
        (["intensity", "count", "--time", "year", "--basis", "12"], "k in 1:12"),
        (["multivariate", "sloped", "nested", "--times", "1,2.5"], "beta[2] * time[j]"),
        (["autoregression", "nested", "--order", "2", "--forecast", "3"], "y[i - 2]"),
    ],
)
def test_show_prints_the_program(plots, words, line):
    result = run("model", *words, "--data", plots, "--show")
    assert result.exit_code == 0
    assert line in result.stdout
    assert result.stdout.endswith("}\n")


def test_the_printed_program_and_saved_data_give_the_same_fit(plots, tmp_path):
    command = ["model", "survival", "Surv(area, found) ~ x", "--data", plots]
    (tmp_path / "own.bug").write_text(run(*command, "--show", "--save-data", tmp_path / "own.json").stdout)
    ready = json.loads(run(*command, "--json", "--seed", 1).stdout)["summary"]["beta[x]"]
    own = lw.fit(tmp_path / "own.bug", tmp_path / "own.json", seed=1).summary().loc["beta[2]"]
    assert abs(own["mean"] - ready["mean"]) < 6 * own.mcse_mean


def test_faults_have_their_exit_codes(tmp_path):
    path = tmp_path / "counts.csv"
    path.write_text("n,x\n1,2\n-3,4\n2,oops\n4,5\n")
    for words, code, message in [
        (["n ~ 1", "--family", "poisson"], 1, "n is -3 in row 2"),
        (["n ~ x"], 1, "counts.csv:4"),
        (["n ~ exec(n)"], 1, "cannot call exec"),
        (["n ~ 1", "--output", path], 1, "replace the input"),
        (["n ~ 1", "--prior", "sigma"], 2, "NAME=PRIOR"),
        (["n ~ 1", "--draws", "20", "--json"], 3, "Not converged"),
    ]:
        result = run("model", "regression", *words, "--data", path)
        assert (result.exit_code, message in result.stderr) == (code, True), result.stderr


def test_the_commands_import_nothing_heavy():
    code = "import sys, lacewing.cli; print(sorted({'numpy', 'pandas', 'llvmlite'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
