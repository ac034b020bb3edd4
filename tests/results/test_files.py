import csv
from dataclasses import asdict, replace

import h5netcdf
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from results.synthetic import draws_of, fit_of, normal

from lacewing.api.model import load
from lacewing.common.errors import LacewingError
from lacewing.results.files import atomically

SHORT = {"chains": 2, "length": 20}


@pytest.fixture(scope="module")
def small():
    return fit_of({"a": normal(**SHORT), "S.inv": normal(2, 2, seed=1, **SHORT)})


@pytest.fixture(scope="module")
def saved(small, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "fit.nc"
    small.save(path)
    return path.read_bytes()


def test_the_whole_fit_round_trips(tmp_path):
    triangle = np.where(np.tri(3), normal(3, 3, **SHORT), np.nan)
    scattered = np.where(np.eye(110), normal(110, 110, **SHORT), np.nan)
    odd = ["tau.y", "draw", "a/b", "a_b", "σ² (all)", "L_dim_0", "."]
    arrays = {name: normal(seed=seed, **SHORT) for seed, name in enumerate(odd)}
    arrays |= {"L": triangle, "scattered": scattered, "k": np.round(normal(2, **SHORT)), "empty": normal(0, **SHORT)}
    fit = fit_of(
        arrays,
        derived=["tau.y"],
        discrete=["k"],
        named=["L"],
        stats={"diverging": normal(**SHORT) > 1, "hit_wall": normal(**SHORT) > 1.5},
        model_text="# é \0 \n" * 20_000,
        data={"y.obs": np.array([1, np.nan]), "N": np.array(2.0), "chain": np.ones((2, 3)), "none": np.zeros(0)},
        observed=["y.obs"],
        seed=2**100,
        notices=["one"],
        acceptance={"k[1]": 0.4},
        warmup=draws_of({"draw": normal(chains=2, length=5)}),
        labels={"L": [["é", "=b", "c"], None]},
        interrupted=True,
    )
    fit.save(tmp_path / "fit.nc")
    loaded = load(tmp_path / "fit.nc")
    loaded.run.loaded_from = None
    for part in ("draws", "run", "verdict"):
        np.testing.assert_equal(asdict(getattr(loaded, part)), asdict(getattr(fit, part)))
    assert str(loaded) == str(fit)
    assert loaded["scattered"].shape == (2, 20, 110)
    with xr.open_datatree(tmp_path / "fit.nc", engine="h5netcdf") as tree:
        for name, group in fit.to_arviz().children.items():
            xr.testing.assert_identical(tree[name].to_dataset(), group.to_dataset())
            assert {key: own.dtype for key, own in tree[name].items()} == {key: own.dtype for key, own in group.items()}


def test_a_fit_with_no_draws_round_trips(tmp_path):
    fit_of({"a": normal(3, length=0)}).save(tmp_path / "fit.nc")
    assert load(tmp_path / "fit.nc").draws.values.shape == (4, 0, 3)


def test_arviz_opens_the_file(small, saved, tmp_path):
    from arviz_base import convert_to_datatree

    (tmp_path / "fit.nc").write_bytes(saved)
    with convert_to_datatree(str(tmp_path / "fit.nc")) as tree:
        xr.testing.assert_equal(tree["posterior"]["S.inv"], small["S.inv"])
        assert "numpy" in tree.attrs["versions"]


@pytest.mark.parametrize("method", ["save", "to_csv"])
def test_a_file_is_replaced_only_by_force(small, tmp_path, method):
    path = tmp_path / "out"
    path.write_text("earlier")
    with pytest.raises(LacewingError, match="already exists"):
        getattr(small, method)(path)
    assert path.read_text() == "earlier"
    getattr(small, method)(path, force=True)
    assert path.stat().st_size > 1000
    assert list(tmp_path.iterdir()) == [path]


def test_a_full_disk_leaves_the_earlier_file(small, saved, tmp_path):
    resource = pytest.importorskip("resource")
    path = tmp_path / "fit.nc"
    path.write_text("earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(saved) // 2, limits[1]))
    try:
        with pytest.raises(LacewingError, match="Cannot write"):
            small.save(path, force=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_a_file_that_appears_during_the_write_is_kept(tmp_path):
    path = tmp_path / "fit.nc"
    with pytest.raises(LacewingError, match="already exists"), atomically(path, force=False) as scratch:
        scratch.write_text("ours")
        path.write_text("theirs")
    assert path.read_text() == "theirs"


def test_bad_paths_are_refused(small, tmp_path):
    with pytest.raises(LacewingError, match="does not exist"):
        small.save(tmp_path / "absent" / "fit.nc")
    with pytest.raises(LacewingError, match="a folder"):
        small.save(tmp_path, force=True)
    with pytest.raises(LacewingError, match="no such file"):
        load(tmp_path / "fit.nc")


def test_damaged_files_are_refused(small, saved, tmp_path):
    one_draw = small.draws.values[0, 3, 0].tobytes()
    for number, content in enumerate([b"", b"a,b\n1,2\n", saved[: len(saved) // 2], saved.replace(one_draw, bytes(8))]):
        (tmp_path / f"{number}.nc").write_bytes(content)
        with pytest.raises(LacewingError, match="damaged"):
            load(tmp_path / f"{number}.nc")


def test_foreign_and_newer_files_are_refused(small, saved, tmp_path):
    small.to_arviz().to_netcdf(tmp_path / "foreign.nc", engine="h5netcdf")
    with pytest.raises(LacewingError, match="not a fit"):
        load(tmp_path / "foreign.nc")
    (tmp_path / "newer.nc").write_bytes(saved)
    with h5netcdf.File(tmp_path / "newer.nc", "a") as file:
        file.attrs["lacewing_format"] = 99
    with pytest.raises(LacewingError, match="Upgrade"):
        load(tmp_path / "newer.nc")


def test_frame_and_csv_hold_the_draws(tmp_path):
    x = normal(2, **SHORT)
    fit = fit_of({"x": x, "k": np.round(normal(**SHORT)), "z": normal(**SHORT)}, discrete=["k"])
    frame = fit.to_dataframe(stats=True)
    assert list(frame) == ["x[1]", "x[2]", "k", "z", "lp__"]
    assert frame.loc[(2, 5), "x[1]"] == x[1, 4, 0]
    assert frame.k.dtype == np.int64
    fit.to_csv(tmp_path / "draws.csv", stats=True)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "draws.csv", index_col=[0, 1]), frame)


def test_labels_stay_text_in_a_spreadsheet(tmp_path):
    fit = fit_of({name: normal(**SHORT) for name in ["=1+1", "+a", "-b", "@c", "d;=2", "e-f"]})
    fit.to_csv(tmp_path / "draws.csv")
    header = next(csv.reader((tmp_path / "draws.csv").read_text().splitlines()))
    assert header[2:] == ["'=1+1", "'+a", "'-b", "'@c", "d;'=2", "e-f"]


def test_stan_csv_is_column_major_with_a_file_for_each_chain(small, tmp_path):
    paths = type(small)(small.draws, replace(small.run, model_name="two\nlines")).to_stan_csv(tmp_path / "out.csv")
    assert [path.name for path in paths] == ["out_1.csv", "out_2.csv"]
    frame = pd.read_csv(paths[1], comment="#")
    assert list(frame)[7:] == ["a", "S_inv.1.1", "S_inv.2.1", "S_inv.1.2", "S_inv.2.2"]
    np.testing.assert_allclose(frame["S_inv.2.1"], small["S.inv[2,1]"][1])
    np.testing.assert_allclose(frame["lp__"], small.draws.stats["lp"][1])
