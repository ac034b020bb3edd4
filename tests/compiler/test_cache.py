import errno
import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lacewing.compiler import cache

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX owners and permissions")

# The log density at 0 of a standard normal, through the parser's cache and the code's.
DENSITY = """
import lacewing as lw
print(lw.Model("model { x ~ dnorm(0, 1) }").log_density([0.0])[0])
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LACEWING_CACHE_DIR", str(tmp_path))
    return cache.cache_folder()


def assert_runs_at_once(count):
    runs = [subprocess.Popen([sys.executable, "-c", DENSITY], stdout=subprocess.PIPE) for _ in range(count)]
    assert [json.loads(run.communicate()[0]) for run in runs] == [pytest.approx(-0.918938533)] * count


@pytest.mark.parametrize("damage", [lambda b: b[:-1], lambda b: b"", lambda b: b[:-1] + b"?", lambda b: bytes(len(b))])
def test_it_keeps_and_mends(folder, damage):
    assert cache.cached("key", lambda: b"first") == b"first"
    assert cache.cached("key", lambda: b"second") == b"first"
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert cache.cached("key", lambda: b"third") == b"third"
    assert cache.cached("key", lambda: b"fourth") == b"third"


def test_a_file_under_another_name_is_not_used(folder):
    for key in "ab":
        cache.cached(key, key.encode)
    first, second = folder.iterdir()
    first.write_bytes(second.read_bytes())
    assert [cache.cached(key, key.encode) for key in "ab"] == [b"a", b"b"]


def test_the_least_recently_used_go_first(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 3000)
    for key in "abcad":
        cache.cached(key, lambda: bytes(900))
        for path in folder.iterdir():
            os.utime(path, (0, path.stat().st_mtime - 60))
    assert len(list(folder.iterdir())) == 3
    assert [len(cache.cached(key, bytes)) for key in "acdb"] == [900, 900, 900, 0]


def test_writers_that_evict_one_another(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 50_000)
    keys = [str(k % 10) for k in range(1000)]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda key: cache.cached(key, lambda: key.encode() * 10_000), keys))
    assert found == [key.encode() * 10_000 for key in keys]
    assert sum(path.stat().st_size for path in folder.iterdir()) <= 50_000


def test_processes_share_a_cold_cache_and_then_a_damaged_one(folder):
    assert_runs_at_once(2)
    paths = set(folder.iterdir())
    assert len(paths) >= 2
    for path in paths:
        path.write_bytes(path.read_bytes()[:200])
    assert_runs_at_once(1)
    assert {path for path in folder.iterdir() if path.stat().st_size > 200} == paths


def test_a_full_disk_leaves_nothing_behind(folder, monkeypatch):
    def refuse(*paths):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", refuse)
    assert cache.cached("key", lambda: b"made") == b"made"
    assert not list(folder.iterdir())


@posix_only
def test_it_is_private(folder):
    cache.cached("key", bytes)
    assert [path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir())] == [0, 0]


@posix_only
@pytest.mark.parametrize("mode", [0o770, 0o707])
def test_a_folder_that_others_can_write_is_not_read(folder, mode):
    cache.cached("key", lambda: b"planted")
    folder.chmod(mode)
    assert cache.cached("key", lambda: b"made") == b"made"


@posix_only
def test_a_folder_of_another_user_is_not_used(folder, monkeypatch):
    monkeypatch.setattr(os, "getuid", lambda: folder.stat().st_uid + 1)
    assert cache.cache_folder() is None


@posix_only
def test_a_model_runs_without_a_writable_home(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HOME", str(tmp_path / "file" / "home"))
    for name in ("LACEWING_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    assert cache.cache_folder() is None
    assert_runs_at_once(1)


@posix_only
def test_a_user_with_no_home_gets_no_folder_called_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("LACEWING_CACHE_DIR", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    assert cache.cached("key", lambda: b"made") == b"made"
    assert not Path("~").exists()


def test_a_later_process_compiles_nothing_again(folder):
    fit = 'import lacewing as lw; lw.fit("model { x ~ dnorm(0, 1); y ~ dpois(exp(x)) }", {"y": 1}, draws=5, seed=1)'
    kept = []
    for hash_seed in "12":
        subprocess.run([sys.executable, "-c", fit], env=os.environ | {"PYTHONHASHSEED": hash_seed}, check=True)
        kept.append(sorted(folder.iterdir()))
    assert kept[0] == kept[1] != []


@posix_only
def test_those_who_ask_at_once_make_it_once(folder):
    made, all_asking = [], threading.Barrier(4)

    def make():
        made.append(1)
        time.sleep(0.2)
        return b"made"

    def ask(_):
        all_asking.wait()
        return cache.cached("key", make)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, range(4))) == [b"made"] * 4
    assert (len(made), len(list(folder.iterdir()))) == (1, 1)


def test_the_command_fits_a_textbook_model_without_the_slow_imports(tmp_path):
    (tmp_path / "m.bug").write_text("model { for (i in 1:3) { y[i] ~ dpois(m) }; m ~ dgamma(0.001, 0.001) }")
    (tmp_path / "y.csv").write_text("y\n9\n14\n11\n")
    command = [sys.executable, "-X", "importtime", "-m", "lacewing", "fit", "m.bug", "--data", "y.csv", "--seed", "1"]
    lines = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.split()[-1] for line in lines}
    assert "numpy" in imported and not {"scipy.special", "scipy.sparse", "scipy.linalg", "pandas", "xarray"} & imported
