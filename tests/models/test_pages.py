"""The course and the manual of the ready-made models run, and show the programs and figures that they make."""

import re

import pytest
from pages import ROOT, run_page

import lacewing as lw

PAGES = [
    *sorted((ROOT / "docs" / "course").glob("[0-9]*.md")),
    *(ROOT / "docs" / name for name in ("models.md", "analysis.md")),
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page(page, tmp_path):
    names = {}
    outputs = run_page(page, tmp_path, names)
    programs = [output for output in outputs if output.language == "bugs"]
    assert programs
    assert [program.shown for program in programs] == [program.printed for program in programs]
    fits = {name: value.converged for name, value in names.items() if isinstance(value, lw.Fit)}
    assert all(converged or name == "hasty" for name, converged in fits.items()), fits
    shown = set(re.findall(r"\]\(figures/(.+?)\)", page.read_text(encoding="utf-8")))
    assert shown == {figure.name for figure in (tmp_path / "figures").iterdir()}
    assert all((page.parent / "figures" / name).exists() for name in shown)
