import json
import subprocess
import sys

import pytest
from analysis.cases import BINOMIAL, EXAMPLES, FEW_SEEDS, binomial, plants
from click.testing import CliRunner

from lacewing.cli import app

PLANTS = [EXAMPLES / "plants.bug", "--data", EXAMPLES / "plants.csv"]


def run(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)


def test_optimize_prints_estimates_and_a_profile(tmp_path):
    result = run("optimize", *PLANTS, "--method", "marginal", "--points", 1, "--json")
    printed = json.loads(result.stdout)
    assert result.exit_code == 0 and "Laplace" in result.stderr
    assert printed["estimates"]["s"]["estimate"] == pytest.approx(2.769, abs=1e-3)
    assert printed["log_likelihood"] == pytest.approx(-211.19, abs=0.01)
    (tmp_path / "m.bug").write_text(BINOMIAL)
    (tmp_path / "d.json").write_text(json.dumps({"Y": FEW_SEEDS.tolist()}))
    command = ["optimize", tmp_path / "m.bug", "--data", tmp_path / "d.json", "--profile", "q", "--values"]
    assert "0.45625" in (text := run(*command, "0.3").stdout) and "-46.37" in text
    assert json.loads(run(*command, "0.29,0.31", "--json").stdout)["profile"]["values"] == [0.29, 0.31]
    assert run(*command, "low").exit_code == 1 and run("optimize", *PLANTS, "--method", "best").exit_code == 2


def test_optimize_ends_with_3_where_there_is_no_peak(tmp_path):
    (tmp_path / "m.bug").write_text("model { y ~ dnorm(a + b, 1)  a ~ dnorm(0, 1)  b ~ dnorm(0, 1) }")
    (tmp_path / "d.json").write_text('{"y": 1}')
    result = run("optimize", tmp_path / "m.bug", "--data", tmp_path / "d.json", "--json")
    assert result.exit_code == 3 and json.loads(result.stdout)["estimates"]["a"]["se"] is None


def test_compare_ranks_saved_fits(tmp_path):
    plain, mixed = tmp_path / "plain.nc", tmp_path / "mixed.nc"
    binomial().save(plain)
    plants().save(mixed)
    result = run("compare", plain, mixed, "--json")
    fits = json.loads(result.stdout)["fits"]
    assert result.exit_code == 0 and list(fits) == [str(mixed), str(plain)]
    assert fits[str(mixed)]["elpd_loo"] == pytest.approx(plants().loo().elpd)
    assert run("compare", plain).exit_code == 2 and run("compare", plain, tmp_path / "none.nc").exit_code == 1


def test_a_bad_destination_is_refused_before_the_model_is_read(tmp_path):
    result = run("fit", tmp_path / "none.bug", "--output", tmp_path / "no" / "fit.nc")
    assert result.exit_code == 1 and "Cannot write" in result.stderr


def test_a_plain_fit_imports_no_slow_library():
    script = "import sys, lacewing as lw; print(lw.fit(*sys.argv[1:], draws=200)); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, PLANTS[0], PLANTS[2]], text=True).split()
    assert not {"arviz_stats", "xarray", "matplotlib", "scipy.stats", "scipy.optimize"} & set(loaded)
