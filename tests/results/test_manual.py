import pytest
from pages import ROOT, run_page


@pytest.mark.parametrize("page", ["results", "checking", "optimisation"])
def test_the_examples_run(page, tmp_path):
    names = {}
    run_page(ROOT / "docs" / f"{page}.md", tmp_path, names)
    assert "lw" in names
