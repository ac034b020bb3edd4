"""Statements mean what they would if run one by one, however the compiler fuses, delays or reduces them."""

import numpy as np
import pytest
from scipy import special, stats
from stan.running import assert_density, generated, model

SIZES = [3, 40]  # short loops are unrolled, and long ones are vectorised or reduced to sufficient statistics
PROGRAM = """
functions {{
  real first_above(vector x, real limit) {{ for (i in 1:rows(x)) if (x[i] > limit) return i * x[i]; return 0; }}
  real power(real x, int n) {{ return n == 0 ? 1 : x * power(x, n - 1); }}
  vector halved(vector x, int n) {{ if (n == 0) return x; return halved(x .* x / 2, n - 1); }}
  real size_of(real x) {{ return 1; }}
  real size_of(vector x) {{ return rows(x); }}
  tuple(real, vector) centred(vector x) {{ return (mean(x), x - mean(x)); }}
  real bump_lpdf(real x, real width) {{ return -abs(x) / width; }}
  void shrink_lp(vector x) {{ target += -dot_self(x); }}
}}
data {{ int N; vector[N] y; array[N] int g; }}
parameters {{ vector[N] p; }}
model {{ vector[N] u = p; {} }}
"""


def recursion(p, y, g):
    u = p.copy()
    for i in range(1, len(u)):
        u[i] = np.tanh(u[i - 1]) * p[i] + y[i]
    return u @ y


def scattered(p, y, g):
    u = p.copy()
    u[g] = p * y
    return u @ u


def until_large(p, y, g):
    total, steps = 0.0, 0
    while total < 5:
        total += 0.3 + p[steps % len(p)] ** 2
        steps += 1
    return total


BODIES = {
    "for (i in 2:N) u[i] = tanh(u[i - 1]) * p[i] + y[i]; target += u' * y;": recursion,
    "u[2:N] = u[1:N - 1]; target += u' * y;": lambda p, y, g: np.append(p[0], p[:-1]) @ y,
    "u[g] = u .* y; target += dot_self(u);": scattered,
    "vector[N] v = exp(u); u[1] = 0; target += v + u;": lambda p, y, g: np.exp(p).sum() + p[1:].sum(),
    "for (i in 1:N) u[i] = sin(mean(p[g])); target += u .* y;": lambda p, y, g: np.sin(p[g].mean()) * y.sum(),
    "matrix[N, N] m = p * y'; m = m'; target += m[2] * p;": lambda p, y, g: y[1] * p @ p,
    "for (x in p) { if (x < 0) continue; target += x ^ 3; }": lambda p, y, g: np.sum(p[p >= 0] ** 3),
    "for (i in 1:N) { if (i > 2) break; target += square(p[i]); }": lambda p, y, g: p[:2] @ p[:2],
    "real t = 0; int k = 0; while (t < 5) { t += 0.3 + p[k % N + 1] ^ 2; k += 1; } target += t;": until_large,
    "target += first_above(p, 0.1);": lambda p, y, g: (np.argmax(p > 0.1) + 1) * p[p > 0.1][0],
    "target += power(p[1], 5) + sum(halved(p, 2));": lambda p, y, g: p[0] ** 5 + np.sum(p**4 / 8),
    "target += size_of(p) * p[1] + size_of(p[2]);": lambda p, y, g: len(p) * p[0] + 1,
    "real c; (c, u) = centred(p); target += c * u[1];": lambda p, y, g: p.mean() * (p[0] - p.mean()),
    "p[1] ~ bump(2); shrink_lp(p); target += target() / 2;": lambda p, y, g: -1.5 * (abs(p[0]) / 2 + p @ p),
    "for (i in 1:N) target += log_sum_exp(cumulative_sum(segment(p, g[i], g[i])));": lambda p, y, g: sum(
        special.logsumexp(np.cumsum(p[k : 2 * k + 1])) for k in g
    ),
    "target += (p[1] > 9 ? y : exp(p));": lambda p, y, g: np.exp(p).sum(),
    "y ~ normal(p[g] + p[3] * y, exp(p[1]));": lambda p, y, g: stats.norm.logpdf(
        y, p[g] + p[2] * y, np.exp(p[0])
    ).sum(),
    "for (i in 1:N) if (y[i] > 0) y[i] ~ normal(p[2], 2);": lambda p, y, g: stats.norm.logpdf(y[y > 0], p[1], 2).sum(),
    "for (i in 1:N) g[i] ~ poisson_log(p[g[i]]);": lambda p, y, g: stats.poisson.logpmf(g + 1, np.exp(p[g])).sum(),
    "u[1] <- p[2]; # old syntax\n increment_log_prob(normal_log(u, 0, 1));": lambda p, y, g: stats.norm.logpdf(
        [p[1], *p[1:]]
    ).sum(),
}


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("body", BODIES)
def test_statements(body, size):
    rng = np.random.default_rng(size)
    y, g, point = rng.normal(size=size), rng.integers(2, size=size), rng.uniform(-1, 1, size)
    point[2] = 0.5
    assert_density(PROGRAM.format(body), lambda p: BODIES[body](p, y, g), point, N=size, y=y, g=g + 1)


def test_bounds_and_affine_maps_add_their_jacobians():
    text = """parameters { real<lower=1> a; real<lower=0, upper=a> b; real<offset=b, multiplier=a> c; }
              model { target += a + b * c; }"""

    def reference(x):
        a, share = 1 + np.exp(x[0]), special.expit(x[1])
        return a + a * share * (a * share + a * x[2]) + x[0] + np.log(a * share * (1 - share)) + np.log(a)

    assert_density(text, reference, [0.3, -0.6, 1.1])


def test_jacobian_statements_count_in_the_density():
    text = (
        "parameters { real u; } transformed parameters { real x = exp(u); jacobian += u; } model { x ~ gamma(2, 1); }"
    )
    assert_density(text, lambda u: stats.gamma.logpdf(np.exp(u[0]), 2) + u[0], [0.4])


def test_a_root_of_what_has_underflowed_leaves_the_gradient_finite():
    value, gradient = model("parameters { real x; } model { target += sqrt(2 * exp(-x ^ 2)) - x; }").log_density([40.0])
    assert (value, gradient[0]) == (-40, -1)


def test_print_writes_to_standard_error(capsys):
    generated('transformed data { print("v = ", [1.5, 2], ", n = ", 3); } generated quantities { int k = 1; }')
    assert "v = [1.5,2], n = 3\n" in capsys.readouterr().err


def test_a_variable_can_have_the_name_of_a_function():
    fit = generated("""functions { real twice(real x) { return 2 * x; } }
        transformed data { real four = twice(2); } generated quantities { real twice = four + 1; }""")
    assert fit["twice"] == 5
