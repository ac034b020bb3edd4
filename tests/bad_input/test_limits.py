"""Enormous and endless models are refused with their cause, in a process whose memory is capped."""

import re

import pytest
from mutation import FITTED, REFUSED, Specimen, Worker

DEEP = 10_000
ONES = ",".join("1" * 100)


def bugs(text):
    return Specimen("bugs", f"model {{ {text} }}", {"y": 1})


def stan(model, before=""):
    return Specimen("stan", f"{before} parameters {{ real x; }} model {{ {model} }}", {})


def calls(count):
    chain = " ".join(f"real f{k + 1}(real x) {{ return f{k}(x) + 1; }}" for k in range(count))
    return stan(f"x ~ normal(f{count}(0.0), 1);", f"functions {{ real f0(real x) {{ return x; }} {chain} }}")


def sums_in_sums(depth):
    return "(" * depth + "x" + (" + x" * 15 + ")") * depth


TOO_MUCH = {
    "BUGS loop": (bugs("for (i in 1:1e12) { x[i] ~ dnorm(0, 1) }"), "limit"),
    "BUGS loops": (bugs("for (i in 1:1e5) { for (j in 1:1e5) { x[i, j] ~ dnorm(0, 1) } }"), "limit"),
    "BUGS index": (bugs("x[90000, 90000] ~ dnorm(0, 1)"), "limit"),
    "BUGS empty array": (bugs("x[1e12, 0] ~ dnorm(0, 1)  y ~ dnorm(sum(x), 1)"), "limit"),
    "BUGS rep": (bugs("x ~ dnorm(sum(rep(1, 1e12)), 1)"), "limit"),
    "BUGS ranges": (bugs("a <- rep(1, 1e5)  for (i in 1:1e5) { x[i] ~ dnorm(sum(a[1:i]), 1) }"), "limit"),
    "BUGS dimensions": (bugs(f"x[{ONES}] ~ dnorm(0, 1)"), "32 dimensions"),
    "BUGS brackets": (bugs(f"x ~ dnorm({'(' * DEEP}0{')' * DEEP}, 1)"), "nested"),
    "BUGS signs": (bugs(f"x ~ dnorm({'-' * 2000}1, 1)"), "nested"),
    "BUGS powers": (bugs(f"x ~ dnorm({'1^' * 2000}1, 1)"), "nested"),
    "BUGS sums": (bugs(f"x ~ dnorm(0, 1)  y ~ dnorm({sums_in_sums(90)}, 1)"), "nested"),
    "BUGS cycle": (bugs("a <- b  b <- a  y ~ dnorm(a, 1)"), "itself|cycle"),
    "BUGS text": (bugs("x ~ dnorm(0, 1) " * 70_000), "characters"),
    "Stan real bound": (stan("for (i in 1:1e12) x ~ normal(0, 1);"), "int"),
    "Stan loop": (stan("for (i in 1:2000000000) x ~ normal(i, 1);"), "limit"),
    "Stan loops": (stan("for (i in 1:1000000) for (j in 1:1000000) x ~ normal(i, j);"), "limit"),
    "Stan array": (stan("x ~ normal(sum(rep_matrix(x, 100000, 100000)), 1);"), "limit"),
    "Stan dimensions": (stan(f"array[{ONES}] real a;"), "32 dimensions"),
    "Stan brackets": (stan(f"x ~ normal({'(' * DEEP}0{')' * DEEP}, 1);"), "nested"),
    "Stan blocks": (stan("{" * DEEP + "}" * DEEP), "nested"),
    "Stan branches": (stan("if (x > 0) " * 1000 + "x ~ normal(0, 1);"), "nested"),
    "Stan sums": (stan(f"x ~ normal({sums_in_sums(90)}, 1);"), "nested"),
    "Stan calls": (calls(300), "chain of calls"),
    "Stan recursion": (
        stan("x ~ normal(f(x), 1);", "functions { real f(real x) { return f(x) + 1; } }"),
        "calls of f are nested",
    ),
    "Stan recursion on data": (
        stan("x ~ normal(k, 1);", "functions { int f(int n) { return f(n + 1); } } transformed data { int k = f(1); }"),
        "calls of f are nested",
    ),
}

WITHIN_LIMITS = {
    "BUGS calls": bugs(f"x ~ dnorm(0, 1)  y ~ dnorm({'sin(' * 95}x{')' * 95}, 1)"),
    "BUGS definitions": bugs(
        "y ~ dnorm(a300, 1)  a0 ~ dnorm(0, 1) " + " ".join(f"a{k + 1} <- a{k} + 1" for k in reversed(range(300)))
    ),
    "Stan calls": calls(30),
}


@pytest.fixture(scope="module")
def worker():
    worker = Worker(patience=300)
    yield worker
    worker.close()


@pytest.mark.parametrize("name", TOO_MUCH)
def test_it_is_refused(worker, name):
    specimen, cause = TOO_MUCH[name]
    outcome = worker.outcome(specimen)
    assert outcome.kind == REFUSED, outcome.text
    assert re.search(cause, outcome.text.partition("\n")[0])


@pytest.mark.parametrize("name", WITHIN_LIMITS)
def test_it_is_fitted(worker, name):
    outcome = worker.outcome(WITHIN_LIMITS[name])
    assert outcome.kind == FITTED, outcome.text
