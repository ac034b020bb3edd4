"""docs/api.md has every public name, argument and option."""

import dataclasses
import inspect
import re

import pytest
from pages import ROOT

import lacewing as lw
from lacewing import data
from lacewing.analysis.checks import Check
from lacewing.analysis.criteria import Score
from lacewing.analysis.optimum import Optimum
from lacewing.analysis.uniformity import Calibration
from lacewing.api.fit_plots import FitPlots
from lacewing.api.problem import Problem
from lacewing.cli import app
from lacewing.inference.convergence import Verdict
from lacewing.inference.settings import Settings
from lacewing.models.formula_model import FormulaModel
from lacewing.models.ready import ReadyModel
from lacewing.results.plots import Plots
from lacewing.results.record import RunRecord
from lacewing.results.results import Results

PAGE = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"(?ms)^## (.*?)\n(.*?)(?=^## |\Z)", PAGE))
CLASSES = [lw.Model, lw.Fit, lw.Distribution, Plots, Verdict, RunRecord, Optimum, Check, Score, Calibration]
BASES = {lw.Model: [Problem], lw.Fit: [Results], Plots: [FitPlots]}


def entry(name, member):
    if not inspect.isfunction(member):
        return f"`{name}"
    parameters = [p for p in inspect.signature(member).parameters.values() if p.name != "self"]
    return f"`{name}({', '.join('**' * (p.kind is p.VAR_KEYWORD) + p.name for p in parameters)})`"


def entries_of(kind):
    """Static methods are the package's own constructors."""
    found = {name: member for base in [*BASES.get(kind, ()), kind] for name, member in vars(base).items()}
    members = {name: member for name, member in found.items() if not isinstance(member, staticmethod)}
    members |= {field.name: None for field in dataclasses.fields(kind)} if dataclasses.is_dataclass(kind) else {}
    return [entry(name, member) for name, member in members.items() if not name.startswith("_")]


def missing(entries, section):
    assert entries
    return [text for text in entries if not re.search(re.escape(text) + r"(?!\w)", SECTIONS[section])]


@pytest.mark.parametrize("module", [lw, lw.models, data], ids=lambda module: module.__name__)
def test_names(module):
    assert not missing([entry(name, getattr(module, name)) for name in module.__all__], module.__name__)


@pytest.mark.parametrize("kind", CLASSES, ids=lambda kind: kind.__name__)
def test_members(kind):
    assert not missing(entries_of(kind), kind.__name__)


def test_methods_of_ready_made_models():
    entries = [
        text for base in (ReadyModel, FormulaModel) for kind in base.__subclasses__() for text in entries_of(kind)
    ]
    assert not missing(entries, "lacewing.models")


def test_options_of_a_run():
    assert not missing([f"`{field.name}`" for field in dataclasses.fields(Settings)], "Options of a run")


@pytest.mark.parametrize(("name", "command"), app.commands.items())
def test_commands(name, command):
    (row,) = re.findall(rf"`lacewing {name}\b.*", SECTIONS["Command line"])
    options = {option for parameter in command.params for option in parameter.opts if option.startswith("--")}
    assert options == set(re.findall(r"--[\w-]+", row))


def test_the_stated_limits_are_those_in_force():
    from lacewing.common import limits
    from lacewing.compiler.cache import MOST_BYTES

    page = (ROOT / "docs" / "limits.md").read_text(encoding="utf-8")
    stated = [limits.MODEL_CHARACTERS, limits.NESTING, limits.DIMENSIONS, limits.ARRAY_ELEMENTS]
    for text in [*(f"| {limit:,} " for limit in stated), f"{limits.DRAW_BYTES >> 30} GiB", f"{MOST_BYTES >> 20} MiB"]:
        assert text in page
