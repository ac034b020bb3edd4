"""No output replaces an input, and a fault of the machine gives a plain message."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import lacewing as lw
from lacewing.cli import app

INPUTS = {
    "m.stan": "#include part.stan\nparameters { real mu; vector[3] b; } model { y ~ normal(mu, 1); b ~ std_normal(); }",
    "part.stan": "data { vector[3] y; }  // Größe",
    "d_1.csv": "y\n1\n3\n4\n",
    "inits.json": '{"mu": 0}',
}
SHORT = {"seed": 1, "draws": 20, "warmup": 50, "chains": 2}


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in INPUTS.items():
        Path(name).write_text(text, encoding="utf-16")
    yield
    assert {name: (tmp_path / name).read_text(encoding="utf-16") for name in INPUTS} == INPUTS


def sample(**options):
    return lw.fit("m.stan", "d_1.csv", inits="inits.json", **SHORT | options)


def test_python_spares_the_inputs(monkeypatch):
    fit = sample(output="fit.nc")
    loaded = lw.load("fit.nc")
    Path("other").mkdir()
    Path("other/soft").symlink_to("../d_1.csv")
    os.link("m.stan", "other/hard")
    writers = [fit.save, fit.report, fit.to_csv, loaded.save, loaded.derive(twice=2 * fit["mu"]).to_csv]
    writers += [lambda path, force, go=go: go(output=path, force=force) for go in (sample, fit.extend, loaded.extend)]
    cases = [(write, path) for write in writers for path in [*INPUTS, "other/soft", "other/hard"]]
    for write, path in [*cases, (fit.to_stan_csv, "d.csv"), (loaded.report, "fit.nc"), (loaded.to_csv, "fit.nc")]:
        with pytest.raises(lw.LacewingError, match="replace the input"):
            write(path, force=True)
    assert loaded.extend(5, output="fit.nc", force=True).draws.values.shape[1] == 25
    monkeypatch.chdir("other")
    with pytest.raises(lw.LacewingError, match="replace the input"):
        lw.models.regression("y ~ 1", "soft").sample(output="../d_1.csv", force=True)


def test_a_saved_fit_names_no_folder(tmp_path):
    folder = tmp_path / "private study"
    folder.mkdir()
    files = {
        "m.stan": "#include outer.stan\nparameters { real mu; } model { y ~ normal(mu, 3 / 2); }",
        "outer.stan": "#include inner.stan",
        "inner.stan": "data { vector[3] y; }",
        "d.csv": "y,x\n1,1\n,\n3,5\n4,2\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    models = [lw.Model(folder / "m.stan", folder / "d.csv"), lw.models.regression("y ~ 1", folder / "d.csv")]
    for model, saved in zip(models, ["stan.nc", "ready.nc"], strict=True):
        assert any(notice.startswith("In d.csv") for notice in model.sample(output=saved, **SHORT).run.notices)
        assert b"private" not in Path(saved).read_bytes()
    assert any(notice.startswith("m.stan:2") for notice in lw.load("stan.nc").run.notices)
    (folder / "inner.stan").unlink()
    (folder / "d.csv").unlink()
    (folder / "d.csv").write_text("as an editor saves it")
    with pytest.raises(lw.LacewingError, match="replace the input"):
        lw.load("stan.nc").extend(5).save(folder / "d.csv", force=True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fit m.stan --data d_1.csv --output part.stan", "replace the input"),
        ("model regression y~1 --data d_1.csv --show --save-data d_1.csv", "replace the input"),
        ("model regression y~1 --data d_1.csv --output a.png --plot a.png", "different files"),
    ],
)
def test_commands_spare_the_inputs(words, message):
    result = CliRunner().invoke(app, [*words.split(), "--force"])
    assert (result.exit_code, message in result.stderr) == (1, True)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("words", ["--help", "model regression y~1 --data d_1.csv --show"])
def test_output_that_cannot_be_printed(words):
    reader, pipe = os.pipe()
    os.close(reader)
    for stream, message in [(os.open("/dev/full", os.O_WRONLY), "No space"), (pipe, "pipe was closed")]:
        command = [sys.executable, "-m", "lacewing", *words.split()]
        result = subprocess.run(command, stdout=stream, stderr=subprocess.PIPE, text=True)
        os.close(stream)
        assert (result.returncode, message in result.stderr, result.stderr.count("\n")) == (1, True, 1)


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("can't start new thread")])
def test_lack_of_memory(monkeypatch, error):
    def fail(*args):
        raise error

    monkeypatch.setattr(lw.Model, "check", fail)
    result = CliRunner().invoke(app, ["check", "m.stan", "--data", "d_1.csv"])
    assert (result.exit_code, "not enough memory" in result.stderr) == (1, True)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_cmdstanpy_reads_the_export():
    cmdstanpy = pytest.importorskip("cmdstanpy")
    fit = sample(monitor="mu,b[2:3]", thin=2)
    read = cmdstanpy.from_csv(list(map(str, fit.to_stan_csv("output.csv"))))
    np.testing.assert_array_equal(read.stan_variable("mu"), fit["mu"].values.ravel())
    np.testing.assert_array_equal(read.stan_variable("b")[:, 1], fit["b[2]"].values.ravel())
    assert np.isnan(read.stan_variable("b")[:, 0]).all()
