"""An explained plan says what each strategy refused, and which line caused it."""

from dataclasses import fields, replace

import numpy as np
import pytest
from click.testing import CliRunner

import lacewing as lw
from lacewing.cli import app
from lacewing.common.errors import Location
from lacewing.graph.opaque import Opaque
from lacewing.library.distribution import Distribution
from lacewing.planning.program import GraphProgram

READ_TWICE = """model {
  rate ~ dgamma(2, 1)
  for (i in 1:3) { y[i] ~ dpois(rate) }
  root <- sqrt(rate)
  x ~ dnorm(root, 1)
}"""
COUNTS = {"y": [1, 4, 2], "x": 1.5}

# The text, its data, and the unknown, strategy, line and some words of one refusal.
CASES = {
    "conjugate but read": (READ_TWICE, COUNTS, ("rate", "conjugacy", 5, "conjugate to some data")),
    "not conjugate": (
        "model {\n p ~ dbeta(2, 2)\n y ~ dbin(p * p, 5)\n}",
        {"y": 2},
        ("p", "conjugacy", 3, "other than as the probability"),
    ),
    "conjugate but switched": (
        "model {\n r ~ dgamma(2, 1)\n for (i in 1:3) {\n z[i] ~ dbern(0.5)\n y[i] ~ dpois(r * z[i])\n }\n}",
        {"y": [0, 4, 2]},
        ("r", "conjugacy", 5, "ties it to discrete unknowns"),
    ),
    "too many states": (
        "model {\n for (i in 1:12) {\n z[i] ~ dbern(0.5)\n x[i] ~ dnorm(z[i], 1)\n }\n y ~ dnorm(sum(z), 1)\n}",
        {"x": np.zeros(12), "y": 3.0},
        ("z", "summation", 6, "too many joint states"),
    ),
    "too many links": (
        "model {\n for (i in 1:20) {\n z[i] ~ dbern(0.5)\n for (j in 1:20) { y[i, j] ~ dnorm(z[i] + z[j], 1) }\n }\n}",
        {"y": np.ones((20, 20))},
        ("z", "summation", 4, "linked to too many"),
    ),
    "a jump": (
        "model {\n c ~ dnorm(0, 1)\n x ~ dnorm(c, 1)\n m <- step(c - 1)\n y ~ dnorm(m, 1)\n}",
        {"x": 0.5, "y": 0.5},
        ("c", "jumps", 4, "jump"),
    ),
    "censored but read": (
        "model {\n t ~ dnorm(0, 1)\n k ~ dinterval(t, 0.5)\n y ~ dnorm(t, 1)\n}",
        {"k": 1, "y": 0.5},
        ("t", "censored values", 4, "reads its value"),
    ),
    "observed twice": (
        "model {\n s ~ dunif(0, 5)\n for (i in 1:3) {\n u[i] ~ dnorm(0, s)\n"
        " for (j in 1:2) { y[i, j] ~ dnorm(u[i], 1) }\n }\n}",
        {"y": np.ones((3, 2))},
        ("u", "reversal", 5, "more than one observation"),
    ),
    "an effect in a mixture": (
        "model {\n s ~ dunif(0, 5)\n for (i in 1:3) {\n z[i] ~ dbern(0.5)\n u[i] ~ dnorm(z[i], s)\n"
        " y[i] ~ dpois(exp(u[i]))\n }\n}",
        {"y": [1, 4, 2]},
        ("u", "centring", 5, "summed out"),
    ),
}


@pytest.mark.parametrize(("text", "data", "expected"), CASES.values(), ids=CASES)
def test_a_refusal_names_its_line(text, data, expected):
    name, strategy, line, words = expected
    model = lw.Model(text, data)
    explained = model.plan(explain=True)
    (refusal,) = [each for each in explained.refusals if (each.name, each.strategy) == (name, strategy)]
    assert refusal.location.line == line and words in refusal.reason
    assert str(explained).startswith(f"{model.plan()}\n\n") and model.plan().refusals is None


def test_only_the_elements_that_are_read_are_refused():
    text = "model {\n for (i in 1:3) { r[i] ~ dgamma(2, 1)  y[i] ~ dpois(r[i]) }\n x ~ dnorm(r[2], 1)\n}"
    assert "<model>:3:2: r (1 of 3) is not integrated out" in str(lw.Model(text, COUNTS).plan(explain=True))


def test_what_is_claimed_is_not_refused():
    plan = lw.Model(READ_TWICE, {"y": [1, 4, 2]}).plan(explain=True)
    assert plan.methods("rate") == {"integrated out"} and str(plan).endswith("Nothing was refused.")


def test_a_statement_of_many_lines_is_asked_for_the_one_at_fault():
    model, asked = lw.Model(READ_TWICE, COUNTS), []

    def locate(slots):
        asked.extend(map(graph.slots.label, slots))
        return Location(model.origin, 4)

    graph = model.program.graph
    (block,) = [statement for statement in graph.statements if statement.location.line == 5]
    given = {field.name: getattr(block.distribution, field.name) for field in fields(Distribution)}
    law = Opaque(**given, add_to_density=print, locate=locate)
    statements = [replace(s, distribution=law) if s is block else s for s in graph.statements]
    model.program = GraphProgram(replace(graph, statements=statements))
    assert [refusal.location.line for refusal in model.plan(explain=True).refusals] == [4] and asked == ["root"]


def test_the_command(tmp_path):
    (tmp_path / "m.bug").write_text(READ_TWICE)
    (tmp_path / "d.json").write_text('{"y": [1, 4, 2], "x": 1.5}')
    command = ["check", str(tmp_path / "m.bug"), "--data", str(tmp_path / "d.json")]
    plain, explained = (CliRunner().invoke(app, command + more).stdout for more in ([], ["--explain"]))
    assert explained.startswith(plain) and "m.bug" not in plain
    assert "m.bug:5:3: rate is not integrated out" in explained and "x ~ dnorm(root, 1)" in explained
