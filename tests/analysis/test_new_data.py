"""What `predict` keeps of the fit when the data are new."""

import numpy as np
import pytest
from analysis.cases import pooled

import lacewing as lw

X = np.array([3.0, 8, 5, 9, 4, 7, 12, 6])
DATA = {"N": 8, "x": X, "y": 1 + X / 2 + np.sin(X)}
NEW = np.array([13.0, 14, 20])
ROW = np.arange(1, 4)


def bugs(covariate, before="", inside=""):
    rows = f"for (i in 1:N) {{ mu[i] <- b * ({covariate});  y[i] ~ dnorm(mu[i], 1) }}"
    return f"{before and f'data {{ {before} }}'} model {{ {rows}  b ~ dnorm(0, 1)  {inside} }}"


def stan(covariate, before="", functions=""):
    return f"""functions {{ {functions} }} data {{ int N; vector[N] x; vector[N] y; }} transformed data {{ {before} }}
      parameters {{ real b; }} transformed parameters {{ vector[N] mu = b * ({covariate}); }}
      model {{ y ~ normal(mu, 1); b ~ normal(0, 1); }}"""


STANDARD = (NEW - X.mean()) / X.std(ddof=1)
SQUARES = "for (k in 1:N) { d[k] <- (x[k] - m)^2 }  m <- total / N  total <- sum(x)  s <- sqrt(sum(d[1:N]) / (N - 1))"
SUMMARIES = [
    (bugs("(x[i] - mean(x[])) / sd(x[])"), STANDARD),
    (bugs("z[i]", before="z <- (x - mean(x)) / sd(x)"), STANDARD),
    (bugs("(x[i] - m) / s", before=SQUARES), STANDARD),
    (bugs("(x[i] - total / N) / s", inside=SQUARES), STANDARD),
    (bugs("x[i] / max(x)"), NEW / 12),
    (bugs("w[i] - mean(w[])", inside="for (k in 1:length(x)) { w[k] <- log(x[k]) }"), np.log(NEW) - np.log(X).mean()),
    (bugs("x[i] - x[1]"), NEW - 3),
    (bugs("x[i] - ranked(x[], 4)"), NEW - 6),
    (bugs("x[i] + (i - (N + 1) / 2) / N"), NEW + (ROW - 4.5) / 8),
    (bugs("x[i] * sd(y[])"), NEW * DATA["y"].std(ddof=1)),
    (bugs("sum(x[1:i])"), NEW.cumsum()),
    (stan("(x - mean(x)) / sd(x)"), STANDARD),
    (stan("z", "real m = sum(x) / N; real s = sd(x); vector[N] z = (x - m) / s;"), STANDARD),
    (stan("z", "vector[N] z; for (n in 1:N) z[n] = x[n] / max(x);"), NEW / 12),
    (stan("x - m", "real m = 0; for (n in 1:N) m += x[n]; m /= N;"), NEW - X.mean()),
    (stan("w - mean(w)", "vector[N] w = log(x);"), np.log(NEW) - np.log(X).mean()),
    (stan("x * s", "real s = sd(y);"), NEW * DATA["y"].std(ddof=1)),
    (stan("x - x[1]"), NEW - 3),
    (stan("z", "vector[N] z; for (n in 1:N) z[n] = x[n] + (n - N / 2.0);"), NEW + ROW - 4),
    (stan("cumulative_sum(x)"), NEW.cumsum()),
]


@pytest.mark.parametrize(("text", "expected"), SUMMARIES, ids=range(len(SUMMARIES)))
def test_a_summary_of_the_rows_stays_as_fitted(text, expected):
    fit = lw.fit(text, DATA, seed=1, draws=10, warmup=10)
    mu = fit.predict({"N": 3, "x": NEW}, names="mu")["mu"]
    np.testing.assert_allclose(pooled(mu), np.outer(pooled(fit["b"]), expected))


@pytest.mark.parametrize(
    "text",
    [
        """model { for (j in 1:2) { m[j] <- mean(X[, j]) }  b ~ dnorm(0, 1)
             for (i in 1:8) { mu[i] <- b * (X[i, 1] - m[1] + sum(X[i, ]) - m[2]);  y[i] ~ dnorm(mu[i], 1) } }""",
        """data { matrix[8, 2] X; vector[8] y; }
           transformed data { vector[2] m; matrix[8, 2] C;
                              for (j in 1:2) { m[j] = mean(X[, j]); C[, j] = X[, j] - m[j]; } }
           parameters { real b; }
           transformed parameters { vector[8] mu; for (i in 1:8) mu[i] = b * (C[i, 1] + sum(X[i]) - m[2]); }
           model { y ~ normal(mu, 1); }""",
    ],
)
def test_columns_are_summarised_as_fitted_and_rows_afresh(text):
    old = np.column_stack([X, X**2])
    fit, new = lw.fit(text, {"X": old, "y": DATA["y"]}, seed=1, draws=10, warmup=10), old + 5
    expected = new[:, 0] + new.sum(axis=1) - old.mean(axis=0).sum()
    np.testing.assert_allclose(pooled(fit.predict({"X": new}, names="mu")["mu"]), np.outer(pooled(fit["b"]), expected))


@pytest.mark.parametrize(
    "text",
    [
        "model { mu <- b * sum(x);  y ~ dpois(mu)  b ~ dexp(1) }",
        """data { vector[3] x; int y; } parameters { real<lower=0> b; }
           transformed parameters { real mu = b * sum(x); } model { y ~ poisson(mu); }""",
    ],
)
def test_a_total_that_is_the_covariate_follows_the_new_data(text):
    fit = lw.fit(text, {"x": X[:3], "y": 4}, seed=1, draws=10, warmup=10)
    np.testing.assert_allclose(fit.predict({"x": NEW}, names="mu")["mu"], 47 * fit["b"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (bugs("rank(x[], i)"), "rank"),
        (stan("scaled(x)", functions="vector scaled(vector v) { return v / sd(v); }"), "scaled"),
        (stan("z", "vector[N] z = x; z = z - mean(z);"), "mean"),
        (stan("x * b - mean(x * b)"), "mean"),
    ],
)
def test_a_summary_that_cannot_be_kept_is_named(text, cause):
    with pytest.raises(lw.LacewingError, match=f"{cause} reads all rows"):
        lw.fit(text, DATA, seed=1, draws=10, warmup=10).predict({"N": 3, "x": NEW})


def test_a_covariate_with_gaps_is_used_and_not_simulated():
    text = bugs("x[i] - mean(x[])", inside="for (k in 1:N) { x[k] ~ dnorm(6, 0.1) }")
    fit = lw.fit(text, DATA | {"x": [None, *X[1:]]}, seed=1, draws=300)
    b, centre = pooled(fit["b"])[:, None], (pooled(fit["x"]) + X[1:].sum()) / 8
    assert pooled(fit.predict({"N": 3, "x": NEW})["y"]).mean(0) == pytest.approx((b * (NEW - centre)).mean(0), abs=0.1)
    assert pooled(fit.predict()["y"]).mean(0)[1:] == pytest.approx((b * (X[1:] - centre)).mean(0), abs=0.1)


def test_a_new_group_leaves_the_centre_of_the_effects():
    text = """model { for (i in 1:length(g)) { mu[i] <- u[g[i]] - mean(u[]);  y[i] ~ dnorm(mu[i], 1) }
                      for (j in 1:max(g)) { u[j] ~ dnorm(0, 1) } }"""
    fit = lw.fit(text, {"g": [1, 2, 3, 3], "y": [1, 2, 3, 4]}, seed=1, draws=10, warmup=10)
    u = pooled(fit["u"])
    for groups in ([1, 2], [1, 5]):
        np.testing.assert_allclose(pooled(fit.predict({"g": groups}, names="mu")["mu"])[:, 0], u[:, 0] - u.mean(axis=1))


@pytest.mark.parametrize(
    "text",
    [
        "data { v <- log(y) } model { for (i in 1:N) { v[i] ~ dnorm(b * x[i], 100) }  b ~ dnorm(0, 1) }",
        """data { int N; vector[N] x; vector[N] y; } transformed data { vector[N] v = log(y); }
           parameters { real b; } model { v ~ normal(b * x, 0.1); }""",
    ],
)
def test_an_outcome_that_is_worked_out_from_data_is_predicted(text):
    fit = lw.fit(text, DATA, seed=1, draws=200)
    predicted = fit.predict({"N": 3, "x": NEW, "y": [1, 1, 1]})["v"]
    assert pooled(predicted).mean(0) == pytest.approx(pooled(fit["b"]).mean() * NEW, abs=0.03)


SITES = {
    "bugs": """model { for (s in 1:S) { z[s] ~ dbern(w[s]) }
                       for (i in 1:N) { y[i] ~ dbern(z[site[i]] * 0.7) } }""",
    "stan": """data { int S; int N; vector[S] w; array[N] int site; array[N] int y; }
               parameters { array[S] int<lower=0, upper=1> z; }
               model { z ~ bernoulli(w); for (i in 1:N) y[i] ~ bernoulli(z[site[i]] * 0.7); }""",
}
VISITS = {"S": 4, "w": [0.5] * 4, "N": 7, "site": [1, 1, 2, 2, 3, 3, 4], "y": [0, 0, 0, 1, 1, 1, 1]}
UNSEEN = 0.7 * 0.09 / 1.09


@pytest.mark.parametrize(("language", "known"), [("bugs", {}), ("stan", {}), ("bugs", {"z": [None, 1, 1, 1]})])
def test_a_site_keeps_its_state_until_its_covariates_change(language, known):
    fit = lw.fit(SITES[language], VISITS | known, seed=1, draws=1000)
    new = {"N": 3, "site": [1, 4, 5], "S": 5, "w": [0.5] * 5}
    assert pooled(fit.predict(new)["y"]).mean(0) == pytest.approx([UNSEEN, 0.7, 0.35], abs=0.03)
    new["w"][3] = 0.1
    assert pooled(fit.predict(new)["y"]).mean(0) == pytest.approx([UNSEEN, 0.07, 0.35], abs=0.03)


def test_further_visits_keep_the_states_and_other_sites_do_not():
    text = "model { for (s in 1:S) { z[s] ~ dbern(0.5)  for (j in 1:J) { y[s, j] ~ dbern(z[s] * 0.7) } } }"
    fit = lw.fit(text, {"S": 3, "J": 2, "y": [[0, 0], [0, 1], [1, 1]]}, seed=1, draws=1000)
    assert pooled(fit.predict({"J": 1})["y"]).mean(0).ravel() == pytest.approx([UNSEEN, 0.7, 0.7], abs=0.03)
    assert pooled(fit.predict({"S": 2})["y"]).mean(0) == pytest.approx(0.35, abs=0.03)


def test_a_group_of_one_observation_keeps_its_effect():
    text = """model { for (i in 1:N) { y[i] ~ dnorm(u[g[i]], 100) }
                      for (j in 1:3) { u[j] ~ dnorm(m, 0.01) }  m ~ dnorm(0, 1) }"""
    fit = lw.fit(text, {"N": 3, "g": [1, 2, 3], "y": [5, -5, 0]}, seed=1, draws=200)
    assert pooled(fit.predict({"g": [2, 2, 1]})["y"]).mean(0) == pytest.approx([-5, -5, 5], abs=0.05)


def test_fitted_values_do_not_stand_in_for_a_slip_or_a_forgotten_column():
    fit = lw.fit(bugs("x[i] + w[i]"), DATA | {"w": X}, seed=1, draws=10, warmup=10)
    for new, cause in [({"N": 3, "x": NEW}, "lack w"), ({"N": 3, "X": NEW}, "called X"), ({"age": NEW}, "called age")]:
        with pytest.raises(lw.LacewingError, match=cause):
            fit.predict(new)
