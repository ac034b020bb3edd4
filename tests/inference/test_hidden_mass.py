"""Mass that a chain would not reach is found, or else the verdict says that it is missing."""

import itertools

import numpy as np
import pytest
from posteriors import assert_mean
from scipy import special, stats

import lacewing as lw
from lacewing.inference.run import Run


def fitted(model, data=None, seed=1, **options):
    return lw.fit(model, data, seed=seed, **options)


def assert_right(fit, **means):
    assert fit.converged, fit.verdict.reasons
    for name, mean in means.items():
        assert_mean(fit[name].values, mean)


def grid_mean(grid, log_density):
    return np.average(grid, weights=special.softmax(log_density))


def assert_fails(fit, words):
    assert not fit.converged
    assert words in " ".join(fit.verdict.reasons)


OVERFLOWING = {
    "a ratio of exponentials": "model { b ~ dnorm(0, 1e-6)  e <- exp(b)  y ~ dbern(e / (2 + e)) }",
    "in Stan": """data { int y; } parameters { real b; }
        model { b ~ normal(0, 1000); y ~ bernoulli(exp(b) / (2 + exp(b))); }""",
    "in a slice": "model { b ~ dnorm(0, 1e-6)  e <- exp(b)  y ~ dbern(step(b) * e / (2 + e)) }",
    "cancellation": "model { b ~ dnorm(0, 1e-3)  e <- exp(b)  q <- 1 - e / (2 + e)  y ~ dbern(q / (q + q * q)) }",
    "an improper scale": """data { real y; } parameters { real<lower=0> s; vector[3] u; }
        model { target += -log(s) - s; u ~ normal(0, s); y ~ normal(u, 2); }""",
    "a simulated order": "model { for (k in 1:2) { g[k] ~ dgamma(0.001, 1) }  first <- g[1] > g[2]  y ~ dbern(0.5) }",
    "a simulated log": "model { p ~ dbeta(0.01, 0.01)  l <- logit(p)  y ~ dbern(0.5) }",
}


@pytest.mark.parametrize("name", OVERFLOWING)
def test_overflow_is_no_wall(name):
    fit = fitted(OVERFLOWING[name], {"y": 1}, max_depth=6)
    assert_fails(fit, "overflow")
    assert "overflow" in {finding.cause for finding in fit.diagnosis}


@pytest.mark.parametrize("link", ["exp(b) / (1 + exp(b))", "1 / (1 + exp(-b))", "exp(b - log(exp(b) + 1))"])
def test_a_link_written_by_hand_does_not_overflow(link):
    grid = np.linspace(-50, 6000, 200_001)
    exact = grid_mean(grid, stats.norm.logpdf(grid, 0, 900) + 3 * special.log_expit(grid))
    assert_right(fitted(f"model {{ b ~ dnorm(0, 1 / 900^2)  y ~ dbin({link}, 3) }}", {"y": 3}), b=exact)


def test_a_real_wall_is_no_overflow():
    fit = fitted("model { p ~ dnorm(0.5, 1)  y ~ dbin(p, 4) }", {"y": 4})
    grid = np.linspace(1e-6, 1, 20_001)
    assert_right(fit, p=grid_mean(grid, stats.norm.logpdf(grid, 0.5) + 4 * np.log(grid)))
    assert fit.verdict.wall_hits > 100


def test_underflow_that_changes_nothing_is_no_alarm():
    fit = fitted("model { g ~ dgamma(0.002, 1)  large <- step(g - 1e-20)  sd <- 1 / sqrt(g) }", monitor="large,sd")
    assert_right(fit, large=stats.gamma.sf(1e-20, 0.002))


@pytest.mark.parametrize(
    ("prior", "law", "cut"),
    [("dgamma(0.002, 1)", stats.gamma(0.002), 1e-100), ("dbeta(0.5, 0.01)", stats.beta(0.5, 0.01), 0.999)],
)
def test_a_stepped_unknown_keeps_its_mass_beyond_the_doubles(prior, law, cut):
    fit = fitted(f"model {{ x ~ {prior}  above <- step(x - {cut})  y ~ dbern(0.5 - 0.3 * above) }}", {"y": 1})
    assert_right(fit, above=0.2 * law.sf(cut) / (0.2 * law.sf(cut) + 0.5 * law.cdf(cut)))


def test_an_init_reaches_an_unknown_that_is_stepped_by_its_log():
    text = "model { x ~ dgamma(0.01, 0.01)  y ~ dbern(step(x - 500) * step(501 - x)) }"
    assert fitted(text, {"y": 1}, inits={"x": 500.5}, warmup=0, draws=10)["x"].values.min() >= 500


def test_two_of_many_are_swapped():
    y = np.array([3.1, 3.0, 2.9, *np.zeros(27)])
    text = "model { for (i in 1:30) { z[i] ~ dbern(0.5)  y[i] ~ dnorm(6 * z[i], 1) }  one ~ dbern(equals(sum(z), 2)) }"
    weights = special.softmax([6 * (y[i] + y[j]) for i, j in itertools.combinations(range(3), 2)])
    fit = fitted(text, {"y": y, "one": 1}, monitor="z[1:3]")
    assert_right(fit, **{"z[1]": weights[0] + weights[1], "z[3]": weights[1] + weights[2]})


def test_a_permutation_is_sampled():
    text = """model {
      for (i in 1:4) { r[i] ~ dcat(p[])  y[i] ~ dnorm(r[i], 1)  for (k in 1:4) { at[k, i] <- equals(r[i], k) } }
      for (k in 1:4) { one[k] ~ dbern(equals(sum(at[k, ]), 1)) }
    }"""
    y, orders = np.array([1.5, 1.0, 3.0, 3.2]), np.array(list(itertools.permutations(range(1, 5))))
    exact = special.softmax(-0.5 * ((orders - y) ** 2).sum(axis=1)) @ orders
    assert_right(fitted(text, {"y": y, "p": [1] * 4, "one": [1] * 4}), **{"r[1]": exact[0], "r[4]": exact[3]})


def test_an_indicator_moves_with_the_range_that_it_chooses():
    text = "model { k ~ dcat(p[])  x ~ dunif(10 * k, 10 * k + k)  y ~ dnorm(x, 0.01) }"
    k = np.arange(1, 4)
    weights = (stats.norm.cdf(11 * k, 18, 10) - stats.norm.cdf(10 * k, 18, 10)) / k
    assert_right(fitted(text, {"p": [1, 1, 1], "y": 18}), k=np.average(k, weights=weights))


def test_an_unknown_that_no_update_can_move_fails():
    """Only 0 or all 12 may be on. Each chain would choose the second, though the first has a fifth of the mass."""
    text = """model {
      for (i in 1:12) { z[i] ~ dbern(0.53) }
      one ~ dbern(equals(sum(z), 0) + equals(sum(z), 12))
      m ~ dnorm(0, 1)
      y ~ dnorm(m, 1)
    }"""
    assert_fails(fitted(text, {"one": 1, "y": 0}, monitor="m"), "No update can move z[")


def test_a_constant_posterior_passes():
    text = "model { for (i in 1:12) { z[i] ~ dbern(p) }  p ~ dbeta(1, 1)  y ~ dbin(0.5, sum(z)) }"
    assert_right(fitted(text, {"y": 12}), p=13 / 14)


TWO_MODES = {
    "mirror": "model { b ~ dnorm(20, 1e-4)  y ~ dnorm(abs(b) / 20, 400) }",
    "mirror in Stan": """data { real y; } parameters { real b; }
        model { b ~ normal(1, 50); y ~ normal((b - 20)^2 / 400, 0.01); }""",
    "product": "model { a ~ dnorm(5, 0.01)  b ~ dnorm(5, 0.01)  y ~ dnorm(a * b / 50, 400)  d <- a - b }",
    "mixture prior": "model { b ~ dnormmix(c(0, 900), c(1, 1), c(1, 1))  y ~ dnorm(b, 1e-8) }",
    "mixture prior in Stan": """parameters { real b; }
        model { target += log_mix(0.9, normal_lpdf(b | 0, 1), normal_lpdf(b | 70, 1)); }""",
    "beside many effects": """parameters { real b; vector[200] u; }
        model { target += log_mix(0.5, normal_lpdf(b | 0, 1), normal_lpdf(b | 12, 1)); u + 1 ~ logistic(0, 1); }""",
    "scales": """model { wide ~ dbern(0.7)  for (j in 1:25) { b[j] ~ dnorm(0, ifelse(wide, 1, 1e4)) }
        y ~ dpois(exp(sum(b) / 99)) }""",
}


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("name", TWO_MODES)
def test_modes_of_like_mass_fail_the_verdict(name, seed):
    assert_fails(fitted(TWO_MODES[name], {"y": 1}, seed, draws=500), "chains disagree")


@pytest.mark.parametrize("name", ["mirror", "product", "scales"])
def test_one_chain_is_told_of_another_mode(name):
    assert_fails(fitted(TWO_MODES[name], {"y": 1}, chains=1), "another mode")


FAR_MODE = {
    "bugs": "model { m ~ dnorm(0, 1e-8)  for (i in 1:9) { y[i] ~ dt(m, 1, 3) } }",
    "stan": "data { vector[9] y; } parameters { real m; } model { y ~ student_t(3, m, 1); }",
}


@pytest.mark.parametrize("language", FAR_MODE)
def test_the_heavier_mode_is_found_far_from_the_starts(language):
    y, grid = np.array([-0.3, 0.1, 0.4, *(-2500 + np.linspace(-1, 1, 6))]), np.linspace(-2520, -2480, 4001)
    exact = grid_mean(grid, stats.t.logpdf(y[:, None], 3, grid).sum(axis=0))
    assert_right(fitted(FAR_MODE[language], {"y": y}), m=exact)


def test_a_high_mode_of_no_mass_is_left():
    text = """parameters { vector[10] b; }
    model { target += log_sum_exp(-22 + normal_lpdf(b | 0, 0.01), normal_lpdf(b | 3, 1)); }"""
    assert_right(fitted(text), **{"b[1]": 3.0})


@pytest.mark.parametrize(("size", "chance"), [(150, 0.5), (400, 0.002), (30_000, 0.5)])
def test_a_count_is_followed_beyond_a_valley(size, chance):
    text = f"model {{ z ~ dbern({chance})  n ~ dpois(2 + {size} * z)  y ~ dbin({3 / size}, n) }}"
    weights = np.array([1 - chance, chance]) * stats.poisson.pmf(2, np.array([2, 2 + size]) * 3 / size)
    fit = fitted(text, {"y": 2})
    assert fit.converged
    assert float(fit["z"].mean()) == pytest.approx(weights[1] / weights.sum(), abs=0.03)


def test_a_count_is_followed_where_its_detection_is_unknown():
    text = (
        "model { n ~ dnegbin(0.002, 1)  low ~ dbern(0.5)  for (j in 1:3) { y[j] ~ dbin(ifelse(low, 0.005, 0.8), n) } }"
    )
    n, y = np.arange(8000), np.array([3, 2, 3])
    weights = [stats.nbinom.pmf(n, 1, 0.002) @ stats.binom.pmf(y[:, None], n, p).prod(axis=0) for p in (0.8, 0.005)]
    fit = fitted(text, {"y": y}, draws=1000)
    assert not fit.converged or float(fit["low"].mean()) == pytest.approx(weights[1] / sum(weights), abs=0.02)


@pytest.mark.parametrize(
    "text",
    [
        "model { k ~ dnegbin(0.3, 2)\n y ~ dnorm(v[k + 1], 1) }",
        "model { x ~ dexp(0.5)\n y ~ dnorm(v[trunc(x) + 1], 1) }",
        "model { m ~ dnorm(0, 1)  y ~ dnorm(m, 1)  k ~ dpois(exp(m))\n next <- v[k + 1] }",
        "model { for (i in 1:9) { z[i] ~ dbern(0.5) }  k <- round(sum(z) * 1.0001)\n y ~ dnorm(v[k + 1], 1) }",
    ],
)
def test_an_index_that_leaves_its_array_stops_the_run(text):
    with pytest.raises(lw.LacewingError, match="index") as raised:
        fitted(text, {"y": 2, "v": [0, 1, 2, 2.5]})
    assert raised.value.location.line == 2


def test_an_index_that_stays_inside_its_array_runs():
    v, k = np.arange(40.0), np.arange(40)
    exact = grid_mean(k, stats.poisson.logpmf(k, 30) + stats.norm.logpdf(12, v, 1))
    assert_right(fitted("model { k ~ dpois(30)  y ~ dnorm(v[k + 1], 1) }", {"y": 12, "v": v}), k=exact)


def test_after_an_interruption_a_count_that_is_cut_short_fails(monkeypatch):
    extend = Run._extend

    def interrupted(run, pool, length):
        extend(run, pool, length)
        raise KeyboardInterrupt

    monkeypatch.setattr(Run, "_extend", interrupted)
    fit = fitted("model { n ~ dpois(30)  y ~ dbin(0.1, n) }", {"y": 3}, warmup=100)
    assert_fails(fit, "limit on a count")
    assert_fails(fit.derive(twice=2 * fit["n"]), "limit on a count")
