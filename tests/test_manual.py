"""The manual's examples run, and its links lead somewhere. The ready-made models' pages have tests of their own."""

import re

import pytest
from pages import ROOT, run_page

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]
WITH_EXAMPLES = [
    "README.md",
    "docs/long-runs.md",
    "docs/dialects.md",
    "docs/latent-gaussian.md",
    "docs/populations.md",
    "docs/approximations.md",
    *(f"docs/{name}.md" for name in ("bugs", "from-jags", "stan", "data", "results", "checking", "optimisation")),
]


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_the_examples_run(page, tmp_path):
    names = {}
    run_page(ROOT / page, tmp_path, names)
    assert "lw" in names


def test_links_lead_to_files():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\(([\w./-]+)(?:#[\w-]*)?\)", page.read_text("utf-8"))
    ]
    assert len(links) > 20
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
