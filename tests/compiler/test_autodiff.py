"""Compiled values against plain Python, and compiled gradients against finite differences."""

import importlib.util
import random

import numpy as np
import pytest
from numerics import finite_differences

from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import is_building
from lacewing.compiler.control import add_to_target
from lacewing.compiler.intrinsics import adjoint, backward, copy, detach, exp, external, log, sqrt, zeros
from lacewing.compiler.ir import KernelError
from lacewing.compiler.kernels import kernel
from lacewing.compiler.native import value_and_gradient

SIZE = 5
HEADER = """
import numpy as np
from lacewing.compiler.intrinsics import *
from lacewing.compiler.kernels import kernel
GROUP = np.array([3, 0, 0, 4, 1, 2, 2, 0, 4, 3, 1, 1])
DATA = np.linspace(-1, 2, 12)
@kernel
def program(x, emit):
    a, b, c = x[0], x[1], 0.5
    n = 3 if x[2] > 0 else 2
    v = zeros(5)
    w = copy(x)
"""


class RandomProgram:
    """Loops, branches, jumps and mutation, with values kept bounded so that finite differences are accurate."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = 0

    def index(self, loops):
        options = [str(self.random.randrange(SIZE)), "n"]
        options += [form.format(i) for i in loops for form in ("{} % 5", "GROUP[{}]")] * 2
        return self.random.choice(options)

    def expression(self, loops, depth=2):
        if depth == 0:
            leaves = ["a", "b", "c", "0.7", *(f"{name}[{self.index(loops)}]" for name in "xxvw")]
            return self.random.choice(leaves + [f"log(3 + DATA[{i}])" for i in loops])
        forms = [
            "({} + {})", "({} - {})", "({} * {})", "({} / (2 + {} ** 2))", "exp(-({} - {}) ** 2)",
            "log(1.5 + ({} * {}) ** 2)", "sqrt(2 + {} ** 2 + {} ** 2)", "lgamma(1.5 + ({} + {}) ** 2)",
            "({} if x[3] > 0.1 else {})", "(1.5 + {} ** 2) ** (1 / (1 + {} ** 2))",
        ]  # fmt: skip
        return self.random.choice(forms).format(*(self.expression(loops, depth - 1) for _ in range(2)))

    def bounded(self, loops):
        return f"log1p(({self.expression(loops)} + 0.3) ** 2) / 3"

    def block(self, loops, depth, only_emits=False):
        return [line for _ in range(self.random.randint(1, 3)) for line in self.statement(loops, depth, only_emits)]

    def statement(self, loops, depth, only_emits):
        choose = self.random.choice
        kind = choose(["simple"] * 2 + (["for", "for", "if", "while", "local"] if depth else []))
        self.names += 1
        name = f"k{self.names}"
        only_emits = only_emits or (kind != "simple" and self.random.random() < 0.25)

        def inner(loops):
            return ["    " + line for line in self.block(loops, depth - 1, only_emits)]

        if kind == "for":
            limits = choose(["12", "3", "n", "1, n + 1", "4, 0, -1", *(f"{i} % 3" for i in loops)])
            jump = choose(["", "", "", "continue", "break"])
            guard = [f"    if x[{name} % 5] > 0.6:", f"        {jump}"] if jump else []
            return [f"for {name} in range({limits}):", *inner([*loops, name]), *guard, *inner([*loops, name])]
        if kind == "while":
            return [f"{name} = 0", f"while {name} < n:", *inner([*loops, name]), f"    {name} += 1"]
        if kind == "if":
            return [f"if x[{self.index(loops)}] > 0:", *inner(loops), "else:", *inner(loops)]
        if kind == "local":
            fill = [f"for j{name} in range(len({name})):", f"    {name}[j{name}] += {self.bounded(loops)} * j{name}"]
            return [f"{name} = zeros({choose(['2', 'n', '200'])})", *fill, f"emit({name}[1] * {name}[1])"]
        target = choose(["a", "b", "c", f"v[{self.index(loops)}]", f"w[{self.index(loops)}]"])
        if only_emits or self.random.random() < 0.25:
            return [f"emit({self.bounded(loops)})"]
        return [f"{target} {choose(['=', '=', '+='])} {self.bounded(loops)} / 2"]

    def source(self):
        lines = [*self.block([], 3), *self.block([], 2), "return a * b + c + v[1] * w[2] + v[3] + w[0]"]
        return HEADER + "\n".join("    " + line for line in lines)


@pytest.mark.parametrize("seed", range(40))
def test_random_programs(seed, tmp_path):
    path = tmp_path / "program.py"
    path.write_text(RandomProgram(seed).source())
    spec = importlib.util.spec_from_file_location("program", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)

    def plain(x):
        terms = []
        return module.program(x, terms.append) + sum(terms)

    point = np.random.default_rng(seed).uniform(-1, 1, SIZE)
    value, gradient = value_and_gradient(lambda x: module.program(x, add_to_target), SIZE)(point)
    assert value == pytest.approx(plain(point), rel=1e-11)
    assert gradient == pytest.approx(finite_differences(plain, point, 1e-5), rel=1e-5, abs=1e-6 * (1 + abs(value)))


def test_an_untaken_branch_adds_exactly_zero():
    @kernel
    def guarded(x):
        return (log(x[0]) + sqrt(x[0]) * x[1] if x[0] > 0 else 0.0) + x[1]

    assert value_and_gradient(guarded, 2)([0.0, 2.0])[1].tolist() == [0.0, 1.0]


def test_a_state_of_no_weight_adds_exactly_zero():
    @kernel
    def mixture(x):
        return log(exp(log(x[0]) + x[1]) + exp(x[1]))

    assert value_and_gradient(mixture, 2)([0.0, 2.0])[1].tolist() == [0.0, 1.0]


@pytest.mark.parametrize("groups", [np.arange(300) % 7 * 3 % 5, np.repeat([4, 0, 2], 100)])
def test_adjoints_scatter_to_groups(groups):
    @kernel
    def terms(x):
        for i in range(len(groups)):
            add_to_target(exp(x[groups[i]]))
        return 0.0

    point = np.linspace(-1, 1, SIZE)
    assert value_and_gradient(terms, SIZE)(point)[1] == pytest.approx(np.bincount(groups) * np.exp(point))


def test_a_hand_written_adjoint_runs_in_each_iteration():
    @kernel
    def squares(values):
        inputs, outputs = copy(values), zeros(len(values))
        for k in range(len(values)):
            outputs[k] = detach(inputs[k] ** 2)
        if backward(inputs, outputs):
            for k in range(len(values)):
                adjoint(inputs)[k] += 2 * inputs[k] * adjoint(outputs)[k]
        return outputs

    @kernel
    def repeated(x):
        state = copy(x)
        for _ in range(3):
            state[:] = squares(state)
        return state[0] + 2 * state[1]

    assert value_and_gradient(repeated, 2)([1.1, 0.9])[1] == pytest.approx([8 * 1.1**7, 16 * 0.9**7])


def test_a_missing_derivative_is_an_error():
    with pytest.raises(KernelError, match="sin has no derivative"):
        value_and_gradient(lambda x: external("libm", "sin")(x[0]), 1)


def test_memory_read_and_then_overwritten_is_not_fused():
    @kernel
    def overwritten(x):
        v = copy(x)
        for k in range(2):
            add_to_target(v[k] ** 2)
        v[0] = 3 * x[1]
        assert is_building() and isinstance(v, Array)
        return v[0]

    assert value_and_gradient(overwritten, 2)([1.0, 2.0])[1] == pytest.approx([2.0, 7.0])


def test_a_loop_in_an_untaken_branch_gets_no_tape():
    @kernel
    def guarded_power(x):
        result = x[0]
        if x[1] < 10:
            for _ in range(int(x[1])):
                result = result * x[0]
        return result

    evaluate = value_and_gradient(guarded_power, 2)
    assert evaluate([2.0, 2.0])[1] == pytest.approx([12.0, 0.0])
    assert evaluate([2.0, 1e18])[1] == pytest.approx([1.0, 0.0])
