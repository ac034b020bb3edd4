"""A missing outcome leaves the fit of the observed ones as it is, or is refused. NaN that is never read is harmless."""

import numpy as np
import pytest
from posteriors import assert_follows, assert_mean
from scipy import special, stats
from stan.running import model

import lacewing as lw

Y, COUNTS, W = [0.3, None, 1.1, 0.0, None, 0.6], [1, None, 3, 0, None, 2], [1, 2, 1, 3, 0.5, 1]
PROGRAM = """
    functions {{
      real hurdle_lpdf(real y, real p, real mu) {{ return y == 0 ? log(p) : log1m(p) + lognormal_lpdf(y | mu, 1); }}
      real own_hurdle_lpdf(real y, real p, real s) {{ return y == 0 ? log(p) : log1m(p) - log(s) - y / s; }}
      real floored_lpdf(real y, real mu) {{ return y <= 0 ? normal_lcdf(0 | mu, 1) : normal_lpdf(y | mu, 1); }}
      real weighted_lpdf(array[] real y, vector w, real s) {{
        real sum = 0; for (i in 1:6) sum += w[i] * normal_lpdf(y[i] | 0, s); return sum;
      }}
      real waiting_lpdf(real y, real s) {{ return -log(s) - y / s; }}
      real waits_lpdf(array[] real y, real s) {{ real sum = 0; for (x in y) sum += waiting_lpdf(x | s); return sum; }}
    }}
    data {{ array[6] {} y; vector[6] w; }}
    parameters {{ real mu; real<lower=0> s; real<lower=0, upper=1> p; }}
    model {{ mu ~ normal(0, 1); s ~ lognormal(0, 0.5); {} }}"""


def text(type, block):
    return PROGRAM.format(type, f"for (i in 1:6) {{ {block} }}" if "[i]" in block else block)


def program(type, block):
    return model(text(type, block), y=COUNTS if type.startswith("int") else Y, w=W)


@pytest.mark.parametrize(
    ("type", "block"),
    [
        ("real", "target += w[i] * normal_lpdf(y[i] | mu, s);"),
        ("int", "real term = poisson_lpmf(y[i] | s); target += term * w[i];"),
        ("real", "target += p * normal_lpdf(y | mu, 1);"),
        ("real<lower=0>", "target += w[i] * waiting_lpdf(y[i] | s);"),
        ("real", "y ~ normal(mu, 1); y ~ normal(p, 1);"),
        ("real", "target += w[i] * log_mix(p, normal_lpdf(y[i] | mu, 1), normal_lpdf(y[i] | 0, 1));"),
        ("real", "if (y[i] == 0) target += log(p); else target += log1m(p) + gamma_lpdf(y[i] | 2, s);"),
        ("real<lower=0>", "(y[i] > 0) ~ bernoulli(p); if (y[i] > 0) y[i] ~ lognormal(mu, s);"),
        ("real", "if (y[i] >= 1.1) target += normal_lccdf(1.1 | mu, s); else y[i] ~ normal(mu, s);"),
        ("real", "if (y[i] < mu) y[i] ~ normal(mu, s); else y[i] ~ cauchy(mu, s);"),
        ("real", "y[i] ~ hurdle(p, mu);"),
        ("real<lower=0>", "y[i] ~ own_hurdle(p, s);"),
        ("real<lower=0>", "y[i] ~ floored(mu);"),
        ("real", "log1p(y[i]) ~ normal(mu, s);"),
    ],
)
def test_terms_that_may_not_add_up_to_one_are_left_out(type, block):
    seen = [0, 2, 3, 5]
    y, w = np.array(COUNTS if type == "int" else Y)[seen].tolist(), np.array(W)[seen]
    complete = model(text(type, block).replace("6", "4"), y=y, w=w)
    point = [0.4, -0.2, 0.3]
    assert program(type, block).log_density(point)[1] == pytest.approx(complete.log_density(point)[1])


def test_a_weighted_outcome_is_predicted_without_its_weight():
    fit = program("real", "target += w[i] * normal_lpdf(y[i] | 1, 2);").sample(seed=1)
    assert_follows(fit["y[2]"], stats.norm(1, 2))


def test_a_notice_names_what_is_not_imputed():
    assert "y[2] and 1 more: not imputed" in program("real", "y[i] ~ hurdle(p, mu);").notices[0]


@pytest.mark.parametrize(
    ("block", "words"),
    [
        ("y ~ weighted(w, s);", "weighted"),
        ("vector[6] terms; for (k in 1:6) terms[k] = normal_lpdf(y[k] | mu, s); target += w' * terms;", "weighted"),
        ("if (i > 1) target += w[i] * normal_lpdf(y[i] | y[i - 1], s);", "weighted"),
        ("y[i] ~ hurdle(p, mu); w[i] ~ normal(y[i], s);", "a value apart"),
        ("target += w[i] * normal_lpdf(y[i] | mu, s); if (target() > 0) target += 1;", "weighted"),
        ("target += normal_lpdf(y[i] | mu, s) - normal_lccdf(0 | mu, s);", "subtracts a mass"),
    ],
)
def test_such_terms_are_refused_where_other_data_share_them(block, words):
    with pytest.raises(lw.LacewingError, match=rf"y\[2\] is missing, .*{words}"):
        program("real", block).plan()


@pytest.mark.parametrize(
    ("type", "block"),
    [
        ("real", "target += w[i] * normal_lpdf(y[i] | mu, 2);"),
        ("real", "target += (i == 1 ? 2 : 1) * normal_lpdf(y[i] | mu, s);"),
        ("real", "target += log_mix(p, normal_lpdf(y[i] | mu, s), student_t_lpdf(y[i] | 3, 0, 1));"),
        ("real", "if (mu > 0) target += normal_lpdf(y[i] | mu, s); else target += cauchy_lpdf(y[i] | mu, s);"),
        ("real", "log1p(y[i]) ~ normal(mu, s); target += -log1p(y[i]);"),
        ("real", "if (i > 1) y[i] - y[i - 1] ~ normal(mu, s);"),
        ("real", "y[i] ~ normal(i > 1 && y[i - 1] > 0.5 ? mu : -mu, s);"),
        ("real", "y ~ normal(mu, s); w ~ normal(mu * to_vector(y), 1);"),
        ("real", "y ~ normal(mu, s) T[0, ];"),
        ("real", "to_vector(y) ~ multi_normal(mu * w, s * identity_matrix(6));"),
        ("real<lower=0>", "y ~ waits(s);"),
        ("int", "if (y[i] == 0) 1 ~ bernoulli(p); else { 0 ~ bernoulli(p); y[i] ~ poisson(s) T[1, ]; }"),
        ("int", "target += y[i] ? log1m(p) + poisson_lpmf(y[i] | s) - poisson_lccdf(0 | s) : log(p);"),
        ("int", "target += y[i] ? log1m(p) + poisson_lpmf(y[i] | s) : log_mix(p, 0, poisson_lpmf(0 | s));"),
    ],
)
def test_terms_that_do_are_imputed(type, block):
    assert program(type, block).plan().methods("y")


GRID = np.linspace(0.005, 8, 1600)[:, None]


@pytest.mark.parametrize(
    ("type", "block", "log_likelihood"),
    [
        ("real<lower=0>", "y ~ normal(s, 2);", lambda y: stats.norm.logpdf(y, GRID, 2)),
        ("real<lower=0, upper=1.2>", "y ~ exponential(1 / s);", lambda y: stats.expon.logpdf(y, scale=GRID)),
        ("int<upper=3>", "y ~ poisson(s);", lambda y: stats.poisson.logpmf(y, GRID)),
        ("real<lower=0>", "y[i] ~ waiting(s);", lambda y: stats.expon.logpdf(y, scale=GRID)),
        (
            "real<lower=0>",
            "y ~ normal(s, 2); target += -6 * log(Phi(s / 2));",
            lambda y: stats.norm.logpdf(y, GRID, 2) - stats.norm.logcdf(GRID / 2),
        ),
    ],
)
def test_a_declared_bound_does_not_move_the_fit(type, block, log_likelihood):
    y = [value for value in (COUNTS if type.startswith("int") else Y) if value is not None]
    weights = special.softmax(log_likelihood(y).sum(axis=1) + stats.lognorm.logpdf(GRID[:, 0], 0.5))
    assert_mean(program(type, block).sample(seed=1, draws=3000)["s"], weights @ GRID[:, 0])


def test_a_half_normal_is_imputed_on_its_own_side():
    assert program("real<lower=0>", "y ~ normal(0, s);").sample(seed=1, draws=100)["y[2]"].min() > 0


UNREAD = """
    data {{ array[4] int seen; array[2] int at; array[2] int length; vector[4] x; array[4] int g; matrix[2, 2] X; }}
    transformed data {{ {} }} parameters {{ real b; }} model {{ {} }}"""
DATA = {
    "seen": [1, 0, 1, 0],
    "at": [1, 3],
    "length": [1, 1],
    "x": [1, None, 2, None],
    "g": [1, None, 3, None],
    "X": [[1, None], [2, None]],
}


@pytest.mark.parametrize(
    ("transformed", "block"),
    [
        ("", "for (i in 1:4) if (seen[i]) 1 ~ normal(b * x[g[i]], 1);"),
        ("", "for (i in 1:4) { if (!seen[i]) continue; 1 ~ normal(b * x[i], 1); }"),
        ("", "1 ~ normal(b * x[at], 1);"),
        ("", "for (i in 1:2) for (j in 1:length[i]) 1 ~ normal(b * X[i, j], 1);"),
        ("vector[4] twice = 2 * x;", "1 ~ normal(b * twice[at] / 2, 1);"),
        (
            "vector[2] kept; int k = 0; for (i in 1:4) if (seen[i]) { k += 1; kept[k] = x[g[i]]; }",
            "1 ~ normal(b * kept, 1);",
        ),
    ],
)
def test_nan_that_is_never_read_is_accepted(transformed, block):
    assert model(UNREAD.format(transformed, block), **DATA).log_density([0.5])[1] == pytest.approx([3 - 5 * 0.5])


@pytest.mark.parametrize(
    ("transformed", "block"),
    [
        ("", "for (i in 1:4) if (!seen[i]) 1 ~ normal(b * x[i], 1);"),
        ("", "b ~ normal(0, 1); if (b > 5) b ~ normal(x[2], 1);"),
        ("", "b ~ normal(x[1 + (b > 0)], 1);"),
        ("real centre = mean(x);", "b ~ normal(centre, 1);"),
        ("int count = sum(g);", "b ~ normal(count, 1);"),
    ],
)
def test_nan_that_may_be_read_is_refused(transformed, block):
    with pytest.raises(lw.LacewingError, match=r"[xg]\[2\] is missing"):
        model(UNREAD.format(transformed, block), **DATA)


def test_padding_is_told_from_gaps():
    ragged = model(
        """data { array[40] int n; array[40, 3] real y; } parameters { real m; }
           model { for (i in 1:40) for (j in 1:n[i]) y[i, j] ~ normal(m, 1); }""",
        n=[2] + [1] * 39,
        y=[[1.0, None, None]] * 40,
    )
    fit = ragged.sample(seed=1)
    assert fit.converged and ragged.dimension == 2
    assert_follows(fit["y[1,2]"], stats.norm(1, np.sqrt(1 + 1 / 40)))
    assert np.isfinite(fit.predict()["y"][0, 0]).sum() == 41
