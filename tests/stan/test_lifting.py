"""Lifting a statement into the graph changes nothing but what the planner can see."""

import numpy as np
import pytest
from posteriors import assert_follows, assert_mean
from scipy import special, stats
from stan.running import model

from lacewing.graph.opaque import Opaque
from lacewing.languages.stan.lifting.selection import Selection

PROGRAM = """
    functions {{
      vector twice(vector v) {{ return 2 * v; }}
      void pull_lp(real x) {{ x ~ normal(1, 2); }}
    }}
    data {{ vector[4] y; array[4] int g; matrix[4, 2] X; }}
    parameters {{ vector[2] b; real<lower=0> s; array[2] vector[2] u; }}
    model {{ {} }}"""
DATA = {"y": [0.3, -1.0, 2.0, 0.5], "g": [2, 1, 1, 2], "X": np.arange(8).reshape(4, 2) / 4}


@pytest.mark.parametrize(
    "block",
    [
        "y ~ normal(X * b + b[g], s) T[-3, ]; u ~ multi_normal(b, [[s, 0], [0, 1]]);",
        "real level = b[1]; for (t in 1:4) { y[t] ~ cauchy(level, s); level += b[2] * (y[t] - level); }",
        "int k = 0; while (k < 7 %/% 2) { k += 1; if (g[k] == 2) continue; y[k] ~ logistic(u[g[k], 2], s); }",
        "vector[4] m = y; for (i in 2:4) if (b[1] > y[i]) m[i] = m[i - 1] * s; target += normal_lpdf(m | 0, 1);",
        "for (row in u) target += 0.5 * normal_lpdf(twice(row) | b, 1); pull_lp(s);",
        "real x = s; while (x < 20) x *= 2; y[1:2] ~ normal(x * u[:, 1][1], 3);",
        "for (i in 1:4) { vector[i] part = y[:i] * s; target += -sum(part .* part) + (i > 2 ? b[i - 2] : 0); }",
        "g ~ categorical_logit(b); target += log_mix(inv_logit(s), normal_lpdf(y | 0, 1), normal_lpdf(y | b[1], 1));",
    ],
)
def test_the_lifted_density_is_the_opaque_one(block, monkeypatch):
    point = np.random.default_rng(1).normal(size=7)
    value, gradient = model(PROGRAM.format(block), **DATA).log_density(point)
    monkeypatch.setattr(Selection, "reading", lambda selection, _: set(selection.effects))
    lifted = model(PROGRAM.format(block), **DATA)
    statements = lifted.program.graph.as_written().statements
    assert not any(isinstance(getattr(statement, "distribution", None), Opaque) for statement in statements)
    assert lifted.log_density(point)[0] == pytest.approx(value)
    assert lifted.log_density(point)[1] == pytest.approx(gradient)


def test_the_sides_of_a_censored_likelihood_are_lifted():
    censored = model(
        """data { vector[4] y; } parameters { real m; }
        model { for (i in 1:4) if (y[i] < 1) y[i] ~ normal(m, 1); else target += normal_lccdf(1 | m, 1); }""",
        y=DATA["y"],
    )
    assert not any(isinstance(getattr(s, "distribution", None), Opaque) for s in censored.program.graph.statements)
    m = np.linspace(-4, 4, 801)
    weights = special.softmax(stats.norm.logpdf([[0.3], [-1.0], [0.5]], m).sum(axis=0) + stats.norm.logsf(1, m))
    assert_mean(censored.sample(seed=1)["m"], weights @ m)


def test_unknowns_may_index_an_array_all_at_once():
    text = """data {{ array[3] vector[2] y; }} parameters {{ array[2] vector[2] m; array[3] int<lower=1, upper=2> z; }}
        model {{ {} }}"""
    y, point = [[0.1, 0.5], [2.0, -1.0], [1.0, 1.5]], [0.2, 0.4, 1.5, -0.3]
    expected = special.logsumexp(stats.norm.logpdf(np.array(y)[:, None], np.reshape(point, (2, 2))).sum(2), 1).sum()
    for block in (
        "y ~ multi_normal(m[z], identity_matrix(2));",
        "for (k in 1:2) y[:, k] ~ normal(m[z, k], 1);",
    ):
        assert model(text.format(block), y=y).log_density(point)[0] == pytest.approx(expected)


def test_a_count_needs_no_upper_bound():
    """Given 7 seen, the unseen are Poisson."""
    thinned = model("parameters { int<lower=0> N; } model { N ~ poisson(30); 7 ~ binomial(N, 0.4); }")
    assert thinned.plan().methods("N") == {"summed out"}
    assert_mean(thinned.sample(seed=1)["N"], 7 + 30 * 0.6)


@pytest.mark.parametrize("bounds", ["", "<lower=-40>", "<upper=50>"])
def test_an_integer_may_have_a_density_written_out(bounds):
    fit = model(f"parameters {{ int{bounds} k; }} model {{ target += -square(k + 2) / 18.0; }}").sample(seed=1)
    assert_mean(fit["k"], -2)
    assert_follows(fit["k"] + np.random.default_rng(1).uniform(-0.5, 0.5, fit["k"].shape), stats.norm(-2, 3.014))
