"""Draws that are too many for the memory give the same results from a file."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import lacewing as lw
from lacewing.api.checkpoint import Checkpoint
from lacewing.common import limits
from lacewing.inference import spilling

MODEL = """model {
  m ~ dnorm(0, 1)
  for (i in 1:5) { k[i] ~ dpois(3); for (j in 1:i) { x[i, j] ~ dnorm(m, 1) } }
  for (i in 1:3) { for (j in 1:4) { z[i, j] <- i * m + j } }
}"""
OPTIONS = {"seed": 1, "cores": 1, "monitor": "m,k,x,z", "min_ess": 5000}


@pytest.fixture(scope="module")
def model():
    return lw.Model(MODEL)


@pytest.fixture(scope="module")
def in_memory(model):
    return model.sample(**OPTIONS)


@pytest.fixture
def little_memory(monkeypatch, in_memory):
    monkeypatch.setattr(limits, "DRAW_BYTES", 200_000)
    monkeypatch.setattr(spilling, "MOST_IN_MEMORY", 900_000)
    monkeypatch.setattr(spilling, "SLICE_BYTES", 30_000)


@pytest.mark.usefixtures("little_memory")
def test_the_verdict_the_summary_and_the_file_are_the_same(model, in_memory, tmp_path):
    with pytest.raises(lw.LacewingError, match="With output="):
        model.sample(**OPTIONS)
    fit = model.sample(**OPTIONS, output=tmp_path / "fit.nc")
    assert fit.draws.length > 1000 and [path.name for path in tmp_path.iterdir()] == ["fit.nc"]
    for each in (fit, lw.load(tmp_path / "fit.nc")):
        assert spilling.is_spilled(each.draws.values) and each.verdict == in_memory.verdict
        np.testing.assert_array_equal(each.draws.values, in_memory.draws.values)
        pd.testing.assert_frame_equal(each.summary(), in_memory.summary())
    in_memory.save(tmp_path / "whole.nc")
    with xr.open_datatree(tmp_path / "fit.nc") as streamed, xr.open_datatree(tmp_path / "whole.nc") as whole:
        xr.testing.assert_identical(streamed["posterior"], whole["posterior"])
        assert streamed["posterior"]["k"].dtype == whole["posterior"]["k"].dtype == np.int64


@pytest.mark.usefixtures("little_memory")
def test_a_run_resumes_from_its_checkpoint(model, in_memory, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("lacewing.api.storage.write", lambda *args: None)
        patch.setattr(Checkpoint, "give_up", lambda self: None)
        model.sample(**OPTIONS, output=tmp_path / "fit.nc")
    fit = lw.resume(tmp_path / "fit.nc", more=10)
    assert spilling.is_spilled(fit.draws.values)
    np.testing.assert_array_equal(fit.draws.values[:, :-10], in_memory.draws.values)
