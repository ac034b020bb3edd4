"""Whole models pass the verifier around every pass, and damaged functions do not."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import lacewing as lw
from lacewing.compiler import verifier
from lacewing.compiler.builder import Module
from lacewing.compiler.control import add_to_target, loop
from lacewing.compiler.ir import Node
from lacewing.compiler.native import value_and_gradient
from lacewing.compiler.passes import remove_dead_code, tabulate
from lacewing.compiler.verifier import InvalidIR, verify

ROOT = Path(__file__).parents[2]
MODELS = {
    case.model.name: (case.model, case.data) for case in runpy.run_path(ROOT / "benchmarks/cases.py")["make_cases"]()
}
MODELS |= {path.parent.name: (path, path.with_name("data.json")) for path in ROOT.glob("fuzz/seeds/models/*/model.*")}


@pytest.fixture
def stages(monkeypatch):
    seen = set()
    monkeypatch.setattr(verifier, "verify", lambda root, when: (seen.add(when), verify(root, when)))
    return seen


@pytest.mark.parametrize("name", sorted(MODELS))
def test_models_are_well_formed_after_every_pass(name, stages):
    lw.Model(*MODELS[name]).sample(chains=1, warmup=0, draws=1, seed=1)
    assert {"before remove_dead_code", "after remove_dead_code", "after tabulate"} <= stages
    if MODELS[name][0].suffix == ".stan":
        assert {"after merge_repeated_iterations", "after differentiate", "after differentiate_in_shares"} <= stages


def test_nothing_is_verified_unless_asked_for(monkeypatch, stages):
    monkeypatch.delenv("LACEWING_VERIFY_IR")
    assert value_and_gradient(lambda x: x[0] * x[0], 1)([3.0])[0] == 9
    assert not stages


class Function:
    """Adds up x[0] * sqrt(data[i]), with the roots in a table."""

    def __init__(self):
        module = Module()
        with module.function("main") as builder:
            self.point, data = builder.parameter(0, 1), builder.pointer(module.constant(np.arange(4.0)))
            self.scratch = builder.allocate("float")
            self.write = builder.effect("store", self.scratch, 0, 1.0)
            self.read = builder.load(self.scratch)
            self.x = builder.load(self.point)
            with loop(0, 4) as self.index:
                self.table = builder.load(data, self.index) ** 0.5
                self.product = self.x * self.table
                add_to_target(self.product)
        self.root, self.data = module.functions["main"], data
        tabulate(module, self.root)

    def add(self, op, *args, type=None):
        self.root.body.append(Node(op, args, type))
        self.root.body[-1].block = self.root

    def write_after_a_pure_load(self):
        self.scratch.memory.frozen, self.read.attr = self.root, "pure"
        self.add("store", self.scratch, 0, 2.0)


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (lambda f: f.add("jump"), "no known operation"),
        (lambda f: f.root.body.append(f.x), "listed twice"),
        (lambda f: f.root.body.remove(f.x), "not defined here"),
        (lambda f: f.root.body.reverse(), "not defined here"),
        (lambda f: f.add("target", f.product), "not defined here"),
        (lambda f: f.add("neg", f.index, type="int"), "not defined here"),
        (lambda f: f.add("add", f.x, type="float"), "number or types"),
        (lambda f: f.add("add", f.x, 1, type="float"), "number or types"),
        (lambda f: f.add("lt", f.x, 1.0, type="float"), "number or types"),
        (lambda f: f.add("store", f.scratch, 0, 1), "number or types"),
        (lambda f: f.add("if", True), "number or types"),
        (lambda f: setattr(f.product, "block", f.root), "not linked"),
        (lambda f: setattr(f.product, "static", f.index.static), "following from the data"),
        (lambda f: f.add("store", f.data, 0, 1.0), "read-only"),
        (lambda f: setattr(f.write, "args", (f.point, 0, 1.0)), "read-only"),
        (Function.write_after_a_pure_load, "read-only"),
        (lambda f: setattr(f.read, "attr", "pure"), "memory can change"),
        (lambda f: setattr(f.index, "args", (0, 5)), "one row for each"),
    ],
)
def test_damage_is_caught(damage, fault):
    function = Function()
    verify(function.root)
    damage(function)
    with pytest.raises(InvalidIR, match=fault):
        verify(function.root)


def test_the_pass_and_the_node_are_named():
    function = Function()
    function.add("target", 1)
    with pytest.raises(InvalidIR, match=r"(?s)^before remove_dead_code, `target` has .*\ntarget 1 <--$"):
        remove_dead_code(function.root, keep_derivatives=False)
