"""Diagnosis, the report and the exports, on the sampler's own draws."""

import csv
import os
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest

import lacewing as lw

MARKUP = "<img src=x onerror=document.body.remove()><b>bold"
MIXTURE = """model { for (i in 1:40) { z[i] ~ dcat(c(1, 1));  y[i] ~ dnorm(m[z[i]], 1) }
                     for (j in 1:2) { m[j] ~ dnorm(0, 0.01) } }"""
SEPARATED = "data { vector[4] x; array[4] int y; } parameters { real b; } model { y ~ bernoulli_logit(b * x); }"
FUNNEL = (
    "parameters { real v; vector[9] x; } model { v ~ normal(0, 3); target += -dot_self(x) / exp(v) / 2 - 4.5 * v; }"
)


@pytest.mark.parametrize(
    ("cause", "text", "data", "inits"),
    [
        ("ridge", "model { y ~ dnorm(a + b, 1)  a ~ dflat()  b ~ dflat() }", {"y": 1}, None),
        ("labels", MIXTURE, {"y": np.sin(range(40)) + [4, -4] * 20}, [{"m": [4, -4]}, {"m": [-4, 4]}] * 2),
        ("drift", SEPARATED, {"x": [-2, -1, 1, 2], "y": [0, 0, 1, 1]}, None),
        ("funnel", FUNNEL, None, None),
    ],
    ids=lambda value: value if str(value).isalpha() else "",
)
def test_the_cause_of_bad_mixing_is_named(cause, text, data, inits):
    warmup = 400 if cause == "funnel" else None  # too short for flows, which mend it
    fit = lw.fit(text, data, inits=inits, seed=2, warmup=warmup, draws=1000)
    assert not fit.converged and fit.diagnosis[0].cause == cause


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    file = tmp_path_factory.mktemp("model") / "<u>name.bug"
    file.write_text(f"# </pre>{MARKUP}\nmodel {{ for (j in 1:2) {{ y[j] ~ dnorm(u[j], 1);  u[j] ~ dnorm(0, 1) }} }}")
    model = lw.Model(file, {"y": [1, 2]})
    model.labels = {"u": [[MARKUP, "=1+1"]]}
    return model.sample(seed=1, draws=200)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_markup_stays_text_in_the_report(labelled, tmp_path):
    labelled.report(report := tmp_path / "report.html")
    pages = [report.read_text()]
    if browser := shutil.which("chromium"):
        flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
        flags += [
            "--disable-quic",
            "--disable-component-update",
            "--disable-sync",
            f"--user-data-dir={tmp_path}/profile",
        ]
        flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        pages.append(subprocess.check_output([browser, *flags, "--dump-dom", report.as_uri()], text=True, timeout=120))
    for page in map(Page, pages):
        assert not {"b", "u", "script"} & {tag for tag, _ in page.tags}
        assert all(attributes["src"].startswith("data:") for tag, attributes in page.tags if tag == "img")
        assert all(text in page.text for text in (f"# </pre>{MARKUP}", f"u[{MARKUP}]", "<u>name.bug"))


def test_no_cell_of_a_spreadsheet_is_a_formula(labelled, tmp_path):
    labelled.to_csv(tmp_path / "draws.csv", ["u", {"=1+1": labelled["u[=1+1]"]}])
    with (tmp_path / "draws.csv").open(encoding="utf-8-sig") as file:
        assert next(csv.reader(file))[-2:] == ["u[=1+1]", "'=1+1"]
