"""No fault, and no other run, damages what is on disk."""

import errno
import os
import shutil

import pytest
from long_runs.runs import MEAN, Crash, assert_same, breaking

import lacewing as lw
from lacewing.api import checkpoint
from lacewing.common.errors import NotSaved
from lacewing.inference.run import Run


@pytest.fixture(scope="module")
def model():
    return lw.Model(MEAN, {"y": [1, 2]})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.nc"


def break_off(model, path, **options):
    with breaking(15), pytest.raises(Crash):
        model.sample(seed=1, output=path, **options)


def test_faults_of_the_output_come_before_sampling(model, path, monkeypatch):
    monkeypatch.setattr(Run, "execute", lambda *args: pytest.fail("it sampled"))
    for output, message in [(path / "fit.nc", "does not exist"), (path.parent, "a folder"), (3, "name of a file")]:
        with pytest.raises(lw.LacewingError, match=message):
            model.sample(output=output)
    with pytest.raises(lw.LacewingError, match="GiB"):
        model.sample(output=path, draws=10**9)
    usage = shutil.disk_usage(path.parent)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage._replace(free=1000))
    with pytest.raises(lw.LacewingError, match="MiB free"):
        model.sample(output=path)
    assert not list(path.parent.iterdir())


def test_a_model_that_cannot_start_leaves_nothing(path):
    with pytest.raises(lw.LacewingError, match="No starting values"):
        lw.fit("parameters { real x; } model { target += log(-1 - square(x)); }", output=path)
    assert not list(path.parent.iterdir())


def test_an_earlier_fit_is_replaced_only_by_force_and_only_at_the_end(model, path):
    model.sample(seed=2, output=path)
    earlier = path.read_bytes()
    with pytest.raises(lw.LacewingError, match="already exists"):
        model.sample(output=path)
    break_off(model, path, force=True)
    assert path.read_bytes() == earlier
    assert_same(lw.resume(path), model.sample(seed=1))


def test_an_unfinished_run_is_replaced_only_by_force(model, path):
    break_off(model, path)
    with pytest.raises(lw.LacewingError, match="has not finished"):
        model.sample(output=path)
    assert_same(model.sample(seed=2, output=path, force=True), model.sample(seed=2))


def test_resuming_spares_a_file_that_has_appeared_meanwhile(model, path):
    break_off(model, path)
    path.write_text("precious")
    with pytest.raises(lw.LacewingError, match="already exists"):
        lw.resume(path)
    assert path.read_text() == "precious"
    assert lw.resume(path, force=True).converged


def test_a_run_that_is_still_going_cannot_be_resumed(model, path):
    break_off(model, path)
    with checkpoint.Checkpoint(path), pytest.raises(lw.LacewingError, match="Another run"):
        lw.resume(path)
    assert lw.resume(path).converged


@pytest.mark.parametrize("writes", [5, 39])
def test_a_full_disk_loses_nothing(model, path, writes, monkeypatch, capsys):
    path.write_text("earlier")
    room, fsync = iter(range(writes)), os.fsync

    def fsync_until_full(descriptor):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "full")
        fsync(descriptor)

    with monkeypatch.context() as patch, breaking(None), pytest.raises(NotSaved, match="No space") as caught:
        patch.setattr(checkpoint.Checkpoint, "is_due", True)
        patch.setattr(os, "fsync", fsync_until_full)
        model.sample(seed=1, output=path, force=True)
    assert capsys.readouterr().err.count("The run goes on") == 1
    assert path.read_text() == "earlier"
    assert_same(caught.value.fit, model.sample(seed=1))
    assert_same(lw.resume(path, model=model), caught.value.fit)


@pytest.mark.parametrize("pattern", ["state.npz", "job-*", "draws-*"])
@pytest.mark.parametrize("damage", [lambda x: x[: len(x) // 2], lambda x: x[:200] + b"?" + x[201:], lambda x: b""])
def test_a_damaged_checkpoint_is_refused(model, path, pattern, damage):
    break_off(model, path)
    (file,) = path.with_name("fit.nc.checkpoint").glob(pattern)
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(lw.LacewingError, match="damaged"):
        lw.resume(path)


def test_there_may_be_nothing_to_resume(path):
    with pytest.raises(lw.LacewingError, match="nothing to resume"):
        lw.resume(path)
