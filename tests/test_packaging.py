"""The wheel holds the package and nothing else, and the source archive can rebuild and test it."""

import tarfile
import zipfile

from hatchling import build
from pages import ROOT

SOURCE = ROOT / "src"


def test_the_wheel(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    with zipfile.ZipFile(tmp_path / build.build_wheel(str(tmp_path))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    wanted = (path for suffix in ("py", "lark", "html", "typed") for path in SOURCE.rglob(f"*.{suffix}"))
    assert held == {path.relative_to(SOURCE).as_posix() for path in wanted}
    assert {"lacewing/py.typed", "lacewing/languages/stan/grammar.lark"} < held


def test_the_source_archive(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    with tarfile.open(tmp_path / build.build_sdist(str(tmp_path))) as archive:
        names = archive.getnames()
    top = {name.split("/")[1] for name in names}
    assert {"src", "tests", "fuzz", "docs", "examples", "pyproject.toml", "LICENSE", "README.md"} <= top
    assert {name for name in top if name.startswith(".")} <= {".gitignore"}
    assert not [name for name in names if "__pycache__" in name]
