"""Faults that only the data or a run reveals, and the limits on sizes, loops and recursion."""

import _thread
import threading

import numpy as np
import pytest
from stan.running import fault, generated, model

SAMPLED = "parameters { real x; } model { x ~ normal(0, 1); %s }"


@pytest.mark.parametrize(
    ("text", "data", "words"),
    [
        ("data { array[2] real<lower=0> y; }", {"y": [1, -2]}, "y[2] is -2, but is declared to be at least 0"),
        ("data { simplex[2] y; }", {"y": [0.5, 0.6]}, "y is not a valid simplex"),
        ("data { vector[3] y; }", {"y": [1, 2]}, "declared with size [3], but has size [2]"),
        ("data { int n; }", {"n": 1.5}, "n is 1.5, but is declared to be an int"),
        ("data { int count; }", {"cuont": 1}, "The data has no count"),
        ("data { array[2] int g; }" + SAMPLED % "target += [x, x][g];", {"g": [1, 3]}, "index 3, at position 2"),
        ("data { array[2] int y; }" + SAMPLED % "y ~ poisson(exp(x));", {"y": [1, -1]}, "y[2] is -1"),
        ("data { real s; }" + SAMPLED % "1 ~ normal(x, s);", {"s": -1}, "positive"),
        (
            SAMPLED % "vector[2] v = [x, x, x]'; target += v;",
            {},
            "size of v is [2], but it is assigned a value of size [3]",
        ),
        (SAMPLED % 'reject("never ", 3);', {}, "never 3"),
        (SAMPLED % 'if (x > -100) fatal_error("stop here");', {}, "stop here"),
        ("generated quantities { real<lower=0> z = -1; }", {}, "z is -1"),
        ("generated quantities { int z = poisson_rng(-1); }", {}, "poisson_rng needs"),
        ("data { int n; } generated quantities { int z = 1 / n; }", {"n": 0}, "divided by zero"),
        ("data { vector[2] y; }" + SAMPLED % "1 ~ normal(y[1] * x, 1);", {"y": [None, 1]}, "y[1] is missing"),
        (
            "data { vector[2] y; } transformed data { real m = mean(y); } model { target += m; }",
            {"y": [1, None]},
            "y[2] is missing",
        ),
    ],
)
def test_a_fault_names_its_place_and_element(text, data, words):
    error = fault(text, **data)
    assert words in error.cause
    assert error.location is not None


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("functions { real f(real x) { return f(x) + 1; } }" + SAMPLED % "target += f(x);", "nested more than"),
        ("functions { int f(int n) { return f(n + 1); } } transformed data { int k = f(1); }", "nested more than"),
        ("parameters { matrix[100000, 100000] m; }", "limit"),
        ("transformed data { array[2000000000, 2000000000, 4] real a; }", "limit"),
        (SAMPLED % "target += sum(rep_matrix(x, 2000000000, 2000000000));", "limit"),
        (SAMPLED % "for (i in 1:1000000) for (j in 1:1000000) target += x * i * j;", "limit"),
        (SAMPLED % f"target += {'(' * 5000}x{')' * 5000};", "nested"),
        (
            "functions { real f0(real x) { return x; }"
            + "".join(f"real f{k + 1}(real x) {{ return f{k}(x) + f{k}(x + 1); }}" for k in range(40))
            + "}"
            + SAMPLED % "target += f40(x);",
            "expand to more than",
        ),
    ],
    ids=["recursion", "data recursion", "parameter", "array", "result", "loops", "brackets", "inlining"],
)
def test_what_would_never_end_is_refused(text, words):
    assert words in fault(text).cause


@pytest.mark.parametrize(
    "text",
    [
        'transformed data { print("looping"); int k = 0; while (k >= 0) k = 1; }',
        SAMPLED % 'print("looping"); while (x < 1e9) target += 1;',
        'generated quantities { real z = 0; print("looping"); while (z < 1) z = uniform_rng(0, 0.5); }',
    ],
)
def test_an_endless_while_can_be_interrupted(text, monkeypatch):
    class Interrupter:
        """Stands in for standard error, and presses Ctrl-C soon after the loop has begun."""

        timer = threading.Timer(0.05, _thread.interrupt_main)

        def write(self, line):
            if "looping" in line and self.timer.ident is None:
                self.timer.start()

        def isatty(self):
            return False

    monkeypatch.setattr("sys.stderr", Interrupter())
    with pytest.raises(KeyboardInterrupt):
        generated(text)


def test_a_transformed_parameter_outside_its_bounds_rejects_only_that_point():
    bounded = model("parameters { real x; } transformed parameters { real<upper=1> z = 2 * x; } model { target += z; }")
    assert bounded.log_density([0.6])[0] == -np.inf
    assert bounded.log_density([0.4])[0] == 0.8
