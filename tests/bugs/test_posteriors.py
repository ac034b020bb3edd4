"""Each way of sampling, against closed forms and quadrature."""

import numpy as np
import pytest
from bugs.posteriors import assert_moments, fit, moments, weighted_moments
from scipy import special, stats

import lacewing as lw

norm = stats.norm


def methods(result, name):
    return result.model.plan().methods(name)


def test_the_plants_example():
    result = lw.fit("examples/plants.bug", "examples/plants.csv", seed=1)
    assert result.converged
    assert_moments(result, "a", 0.046, 0.338)
    assert_moments(result, "s", 3.035, 0.370)


@pytest.mark.parametrize("sampler", ["auto", {"r": "slice"}])
def test_a_seed_gives_the_same_draws_on_one_core_and_on_two(sampler):
    model = lw.Model("examples/plants.bug", "examples/plants.csv")
    one, two = (model.sample(seed=3, draws=200, cores=cores, sampler=sampler) for cores in (1, 2))
    assert np.array_equal(one["r"], two["r"])


@pytest.mark.parametrize("sampler", ["auto", "nuts", "gibbs", "slice", "metropolis"])
def test_conjugate_pairs(sampler):
    text = """model { p ~ dbeta(2, 3); r ~ dbin(p, 10); rate ~ dgamma(2, 1); m ~ dnorm(1, 0.25)
    for (i in 1:3) { n[i] ~ dpois(rate * t[i]); y[i] ~ dnorm(m, 4) } }"""
    result = fit(text, {"r": 7, "n": [3, 0, 5], "t": [1, 0.5, 2], "y": [0.2, 1.4, -0.3]}, sampler=sampler)
    assert_moments(result, "p", stats.beta(9, 6).mean(), stats.beta(9, 6).std())
    assert_moments(result, "rate", 10 / 4.5, np.sqrt(10) / 4.5)
    assert_moments(result, "m", (0.25 + 4 * 1.3) / 12.25, 12.25**-0.5)
    if sampler == "gibbs":
        assert result.summary().ess_bulk.min() > 8500  # the draws are independent
    if sampler == "metropolis":
        assert all(0.3 < rate < 0.6 for rate in result.run.acceptance.values())


def test_gibbs_is_right_where_nothing_is_conjugate():
    result = fit("model { x ~ dnorm(0, 1); y ~ dpois(exp(x)) }", {"y": 4}, sampler="gibbs")
    assert_moments(result, "x", *moments(lambda x: norm.pdf(x) * stats.poisson.pmf(4, np.exp(x)), -5, 5))


def test_gamma_effects_are_integrated_out():
    y, x = np.array([0, 0, 7, 1, 0, 12]), np.array([0, 1, 0, 1, 1, 0])
    text = """model { b ~ dnorm(0, 1); for (i in 1:6) { u[i] ~ dgamma(0.3, 0.2)
    m[i] <- u[i] * exp(b * x[i]); y[i] ~ dpois(2 * m[i]) } }"""
    result = fit(text, {"y": y, "x": x})
    density = lambda b: norm.pdf(b) * stats.nbinom.pmf(y, 0.3, 0.2 / (0.2 + 2 * np.exp(b * x))).prod()  # noqa: E731
    assert methods(result, "u") == {"integrated out"}
    assert_moments(result, "b", *moments(density, -6, 6))
    assert_moments(result, "u[3]", 7.3 / 2.2, np.sqrt(7.3) / 2.2)


def test_an_unknown_with_another_use_is_not_integrated_out():
    result = fit(
        "model { for (i in 1:2) { u[i] ~ dgamma(2, 1); y[i] ~ dpois(u[i]) }\n w ~ dnorm(u[2], 1) }",
        {"y": [1, 4], "w": 1},
    )
    assert methods(result, "u") == {"integrated out", "NUTS"}
    assert_moments(result, "u[1]", 1.5, np.sqrt(3) / 2)
    assert_moments(result, "u[2]", *moments(lambda u: stats.gamma.pdf(u, 6, scale=0.5) * norm.pdf(1, u), 0, 12))


def test_dirichlet_shares_with_an_unknown_concentration():
    counts = np.array([[3, 0, 1], [0, 0, 4]])
    text = """model { a ~ dexp(1); for (i in 1:2) { p[i, 1:3] ~ ddirch(rep(a, 3)); y[i, ] ~ dmulti(p[i, ], 4) }
    k ~ dcat(p[1, ]) }"""
    result = fit(text, {"y": counts, "k": 2})
    density = lambda a: np.exp(-a) * stats.dirichlet_multinomial.pmf([[3, 1, 1], [0, 0, 4]], [a] * 3, [5, 4]).prod()  # noqa: E731
    assert_moments(result, "a", *moments(density, 0, 25))
    assert result["p[1,2]"].mean() == pytest.approx(
        moments(density, 0, 25, lambda a: (a + 1) / (3 * a + 5))[0], abs=0.008
    )


@pytest.mark.parametrize("noise", [0.05, 15])
@pytest.mark.parametrize("sampler", ["auto", "nuts"])
def test_a_vague_prior_on_a_variance_gives_no_funnel_bias(noise, sampler):
    y = np.array([2.8, 0.8, -0.3, 0.7, -0.1, 0.1, 1.8, 1.2])
    text = """model { tau ~ dgamma(0.001, 0.001); l <- log(tau); for (i in 1:8) { x[i] ~ dnorm(0, tau)
    y[i] ~ dnorm(x[i], 1 / s^2) } }"""
    result = fit(text, {"y": y, "s": noise}, sampler=sampler)
    density = lambda u: np.exp(0.001 * (u - np.exp(u))) * norm.pdf(y, 0, np.sqrt(np.exp(-u) + noise**2)).prod()  # noqa: E731
    assert result.converged
    assert_moments(result, "l", *moments(density, -15, 12))


@pytest.mark.parametrize(
    ("law", "pdf"),
    [
        ("dt(0, 1 / s^2, 1)", lambda x, s: stats.cauchy.pdf(x, 0, s)),
        ("dt(0, 1 / s^2, 5)", lambda x, s: stats.t.pdf(x, 5, 0, s)),
        ("dlogis(0, 1 / s)", lambda x, s: stats.logistic.pdf(x, 0, s)),
        ("dlnorm(0, 1 / s^2)", lambda x, s: stats.lognorm.pdf(x, s)),
    ],
)
def test_centring_keeps_the_posterior_of_any_family(law, pdf):
    result = fit(f"model {{ s ~ dunif(0.5, 3); x ~ {law}; y ~ dnorm(x, 1) }}", {"y": 3})
    x, s = np.meshgrid(np.linspace(-4, 10, 1400), np.linspace(0.505, 2.995, 250))
    for name, values in (("x", x), ("s", s)):
        assert_moments(result, name, *weighted_moments(values, pdf(x, s) * norm.pdf(3, x)))


@pytest.mark.parametrize("law", ["dmnorm(m, W)", "dmnorm.vcov(m, inverse(W))"])
def test_a_latent_multivariate_normal_with_an_unknown_matrix(law):
    precision, mean = np.array([[2, -0.8, 0.3], [-0.8, 1, 0.2], [0.3, 0.2, 1.5]]), np.array([1, 0, -1])
    result = fit(
        f"model {{ k ~ dgamma(1e6, 1e6); W <- k * P; x ~ {law}; y ~ dnorm(x[1] + x[3], 1) }}",
        {"P": precision, "m": mean, "y": 3},
    )
    covariance = np.linalg.inv(precision + np.outer([1, 0, 1], [1, 0, 1]))
    for k, centre in enumerate(covariance @ (precision @ mean + [3, 0, 3])):
        assert_moments(result, f"x[{k + 1}]", centre, np.sqrt(covariance[k, k]))


def test_a_wishart_precision_is_integrated_out():
    y, rate = np.array([[1, 0.5], [-0.4, -1], [2, 1.1], [0.3, -0.2]]), np.array([[1, 0.2], [0.2, 2]])
    text = "model { m ~ dnorm(0, 1); W ~ dwish(R, 3); for (i in 1:4) { y[i, ] ~ dmnorm(c(m, 2 * m), W) } }"
    result = fit(text, {"y": y, "R": rate})
    scatter = lambda m: rate + (y - [m, 2 * m]).T @ (y - [m, 2 * m])  # noqa: E731
    density = lambda m: norm.pdf(m) * np.linalg.det(scatter(m)) ** -3.5  # noqa: E731
    assert methods(result, "W") == {"integrated out"}
    assert_moments(result, "m", *moments(density, -5, 5))
    expected = moments(density, -5, 5, lambda m: 7 * np.linalg.inv(scatter(m))[0, 1])[0]
    assert result["W[1,2]"].mean() == pytest.approx(expected, abs=0.05)


def test_a_coefficient_that_an_indicator_switches():
    text = "model { on ~ dbern(0.5); b ~ dnorm(0, 0.01); for (i in 1:9) { y[i] ~ dnorm(on * b, 1) } }"
    result = fit(text, {"y": np.full(9, 0.9)}, draws=10_000)
    odds = norm.pdf(0.9, 0, np.sqrt(100 + 1 / 9)) / norm.pdf(0.9, 0, 1 / 3)
    assert methods(result, "b") == {"slice"}
    assert_moments(result, "on", *weighted_moments([0, 1], [1, odds]))


@pytest.mark.parametrize("sampler", ["auto", "nuts"])
def test_a_wishart_precision(sampler):
    y, rate = np.array([[1, 0.5], [-0.4, -1], [2, 1.1], [0.3, -0.2]]), np.array([[1, 0.2], [0.2, 2]])
    result = fit(
        "model { W ~ dwish(R, 3); for (i in 1:4) { y[i, ] ~ dmnorm(c(0, 0), W) } }",
        {"y": y, "R": rate},
        sampler=sampler,
    )
    exact = stats.wishart(7, np.linalg.inv(rate + y.T @ y))
    for i, j in ((0, 0), (0, 1), (1, 1)):
        assert_moments(result, f"W[{i + 1},{j + 1}]", exact.mean()[i, j], np.sqrt(exact.var()[i, j]))


def test_bounds_that_depend_on_other_unknowns():
    result = fit("model { a ~ dunif(0, 1); b ~ dunif(0, a); y ~ dbin(b, 5) }", {"y": 2})
    assert_moments(result, "b", *moments(lambda b: -np.log(b) * stats.binom.pmf(2, 5, b), 0, 1))


def test_bounds_that_depend_on_a_discrete_unknown():
    result = fit("model { z ~ dbern(0.5); b ~ dunif(0, 1 + z); y ~ dnorm(b, 1) }", {"y": 1.5})
    assert_moments(result, "b", *moments(lambda b: (0.5 + (b < 1)) * norm.pdf(1.5, b), 0, 2, points=[1]))


def test_bounds_that_refer_to_one_another_only_order_the_unknowns():
    result = fit("model { a ~ dunif(0, b); b ~ dunif(a, 1) }")
    assert_moments(result, "a", 1 / 3, np.sqrt(1 / 18))


def test_a_density_with_a_jump():
    result = fit("model { x ~ dnorm(0, 1); y ~ dnorm(2 * step(x - 0.5), 1) }", {"y": 1.8})
    assert methods(result, "x") == {"slice"}
    assert_moments(result, "x", *moments(lambda x: norm.pdf(x) * norm.pdf(1.8, 2 * (x >= 0.5)), -6, 6, points=[0.5]))


def test_an_unknown_end_of_the_support():
    result = fit("model { top ~ dpar(3, 1); for (i in 1:3) { y[i] ~ dunif(0, top) } }", {"y": [0.4, 4, 2]})
    assert result["top"].mean() == pytest.approx(stats.pareto(6, scale=4).mean(), abs=0.06)


def test_a_mode_far_out_in_a_wide_range_is_found():
    text = "model { x ~ dunif(0, 20000); y ~ dnorm(x / 1000 + 0.3 * cos(x / 20) * exp(-x / 500), 100) }"
    assert_moments(fit(text, {"y": 14}), "x", 14000, 100)


def test_truncation_is_normalised_and_censoring_is_not():
    text = "model {{ m ~ dnorm(0, 1); y ~ dnorm(m, 1) {}(1, ) }}"
    assert_moments(
        fit(text.format("T"), {"y": 1.5}),
        "m",
        *moments(lambda m: norm.pdf(m) * norm.pdf(1.5, m) / norm.sf(1, m), -7, 7),
    )
    assert_moments(fit(text.format("T")), "m", 0, 1)
    for kind in "CI":
        assert_moments(fit(text.format(kind)), "m", *moments(lambda m: norm.pdf(m) * norm.sf(1, m), -7, 7))
        assert_moments(fit(text.format(kind), {"y": 1.5}), "m", 0.75, np.sqrt(0.5))


def test_dinterval_censors_by_the_cdf():
    text = "model { r ~ dgamma(1, 1); for (i in 1:4) { t[i] ~ dexp(r); k[i] ~ dinterval(t[i], c(1, 3)) } }"
    result = fit(text, {"t": [None, None, None, 2.5], "k": [0, 1, 2, 1]})

    def density(r):
        return np.exp(-r) * -np.expm1(-r) * (np.exp(-r) - np.exp(-3 * r)) * np.exp(-3 * r) * r * np.exp(-2.5 * r)

    assert methods(result, "t") == {"simulated"}
    assert_moments(result, "r", *moments(density, 0, 6))
    assert result["t[1]"].max() <= 1 < result["t[2]"].min() < result["t[2]"].max() <= 3 < result["t[3]"].min()


def test_the_interval_of_a_count_is_open_below():
    result = fit("model { n ~ dpois(3); k ~ dinterval(n, c(2, 5)) }", {"k": 1})
    assert_moments(result, "n", *weighted_moments([3, 4, 5], stats.poisson.pmf([3, 4, 5], 3)))


def test_a_censored_value_with_a_child_and_a_rounded_one():
    result = fit("model { x ~ dnorm(0, 1); r ~ dround(x, 0); y ~ dnorm(x, 1) }", {"r": 1, "y": 3})
    assert_moments(result, "x", *moments(lambda x: norm.pdf(x) * norm.pdf(3, x), 0.5, 1.5))


def test_unknown_cut_points():
    result = fit(
        "model { cut ~ dnorm(0, 1); for (i in 1:3) { z[i] ~ dnorm(0, 1); y[i] ~ dinterval(z[i], cut) } }",
        {"y": [1, 1, 0]},
    )
    assert_moments(result, "cut", *moments(lambda c: norm.pdf(c) * norm.sf(c) ** 2 * norm.cdf(c), -6, 6))


def test_an_observed_sum_of_continuous_unknowns():
    result = fit("model { a ~ dnorm(0, 1); b ~ dnorm(1, 0.25); s ~ dsum(a, b) }", {"s": 6})
    assert_moments(result, "a", 1, np.sqrt(0.8))
    assert np.allclose(result["a"] + result["b"], 6)


def test_a_gap_in_a_series():
    result = fit("model { for (t in 2:4) { y[t] ~ dnorm(0.5 * y[t - 1], 1) } }", {"y": [2, None, 1, None]})
    assert_moments(result, "y[2]", 1.2, np.sqrt(0.8))
    assert_moments(result, "y[4]", 0.5, 1)


def test_partly_missing_multivariate_nodes():
    text = "model { y ~ dmnorm.vcov(c(0, 0), S); n ~ dmulti(c(1, 2, 1), 9); p ~ ddirch(c(2, 3, 4)) }"
    result = fit(text, {"y": [1, None], "S": [[1, 0.6], [0.6, 1]], "n": [3, None, None], "p": [None, 0.5, None]})
    assert_moments(result, "y[2]", 0.6, 0.8)
    assert_moments(result, "n[2]", 4, np.sqrt(4 / 3))
    assert_moments(result, "p[1]", 0.5 * stats.beta(2, 4).mean(), 0.5 * stats.beta(2, 4).std())


def test_structural_zeros_of_a_dirichlet():
    result = fit("model { p ~ ddirch(c(1, 0, 2)); y ~ dbin(p[1] + p[2], 4) }", {"y": 3}, monitor="p")
    assert (result["p[2]"] == 0).all()
    assert_moments(result, "p[1]", stats.beta(4, 3).mean(), stats.beta(4, 3).std())


def test_the_zeros_and_ones_tricks_and_dloglik():
    text = """model { for (k in 1:3) { x[k] ~ dflat() }
    zero ~ dpois(10 + (x[1] - 2)^2 / 2); one ~ dbern(exp(-(x[2] - 2)^2 / 2) / 10); any ~ dloglik(-(x[3] - 2)^2 / 2) }"""
    result = fit(text, {"zero": 0, "one": 1, "any": 0})
    for k in (1, 2, 3):
        assert_moments(result, f"x[{k}]", 2, 1)


def test_car_normal_on_a_path_with_an_island():
    data = {"adj": [2, 1, 3, 2], "num": [1, 2, 1, 0], "y": [1, 0, -2, 5]}
    result = fit(
        "model { b[1:4] ~ car.normal(adj, rep(1, 4), num, 2); for (i in 1:4) { y[i] ~ dnorm(b[i], 1) } }",
        data,
        monitor="b",
    )
    prior = np.linalg.pinv(2 * np.array([[1, -1, 0], [-1, 2, -1], [0, -1, 1]]))
    covariance = prior - prior @ np.linalg.solve(prior + np.eye(3), prior)
    assert (result["b[4]"] == 0).all()
    assert_moments(result, "b[1]", (covariance @ [1, 0, -2])[0], np.sqrt(covariance[0, 0]))


def test_rows_that_differ_only_in_the_order_of_their_data_are_not_merged():
    x, w = np.tile([0, 1, 0, 1], 10), np.tile([0, 0, 1, 1], 10)
    model = lw.Model(
        "model { b ~ dflat(); for (i in 1:40) { y[i] ~ dlogis(x[i] + w[i] * exp(b * x[i]), 1) } }",
        {"y": w, "x": x, "w": w},
    )
    assert model.log_density([0.3])[0] == pytest.approx(stats.logistic.logpdf(w, x + w * np.exp(0.3 * x)).sum())


def test_a_logit_link_stays_exact_in_the_tails():
    model = lw.Model(
        "model { b ~ dflat(); for (i in 1:2) { logit(p[i]) <- b * x[i]; y[i] ~ dbern(p[i]) } }",
        {"y": [0, 1], "x": [1, 2]},
    )
    assert model.log_density([500.0])[0] == pytest.approx(special.log_expit(-500.0))


def test_chains_that_are_stuck_in_different_modes_do_not_converge():
    result = lw.fit(
        "model { x ~ dnorm(0, 0.01); y ~ dnorm(x * x, 100) }", {"y": 9}, seed=1, inits=[{"x": 3}, {"x": -3}] * 2
    )
    assert not result.converged
    assert "x" in result.verdict.failing


def test_inits_may_be_partial_and_are_checked():
    text = "model { s ~ dunif(0, 9); for (i in 1:2) { x[i] ~ dnorm(0, 1 / s^2); y[i] ~ dnorm(abs(x[i]), 400) } }"
    result = fit(text, {"y": [5, 5]}, inits={"x": [-5, None], "other": 1}, draws=100, chains=2)
    assert result["x[1]"].max() < 0
    assert any("other" in notice for notice in result.run.notices)
    with pytest.raises(lw.LacewingError, match="the init of s is 12"):
        fit(text, {"y": [5, 5]}, inits={"s": 12})


@pytest.mark.parametrize("prior", ["dnorm(0, 1.0E-6)", "dnorm(0, 1.0E12) T(0, )"])
def test_a_start_is_found_for_a_huge_covariate(prior):
    result = fit(f"model {{ b ~ {prior}; y ~ dpois(exp(b * 1.0E6)); u <- b * 1.0E6 }}", {"y": 9})
    weight = (lambda u: norm.pdf(u) * (u > 0)) if "T" in prior else (lambda u: 1)
    assert_moments(result, "u", *moments(lambda u: weight(u) * stats.poisson.pmf(9, np.exp(u)), -1, 4))


def test_a_start_is_found_for_populations_that_cannot_come_back_from_zero():
    counts = np.zeros((30, 12))
    counts[:, -1] = 3
    text = """model { for (i in 1:30) { N[i, 1] ~ dpois(2); for (t in 2:12) { N[i, t] ~ dpois(N[i, t - 1] * g) }
    for (t in 1:12) { y[i, t] ~ dbin(0.3, N[i, t]) } }\n g ~ dunif(0.5, 2) }"""
    assert fit(text, {"y": counts}, sampler={"N": "slice"}, draws=5, warmup=5, chains=2)["N"].min() >= 1


def test_effects_that_an_intercept_can_stand_in_for_are_still_centred():
    text = """model { a ~ dnorm(0, 1.0E-4); s ~ dunif(0, 50)
    for (j in 1:6) { u[j] ~ dnorm(0, 1 / s^2); y[j] ~ dnorm(a + u[j], 1.0E4) } }"""
    y = np.array([3, -1, 8, 2, -6, 4])
    result = fit(text, {"y": y}, sampler="nuts")
    assert result.draws.stats["n_steps"].mean() < 25
    density = lambda s: stats.multivariate_normal.pdf(y, cov=1e4 + (s**2 + 1e-4) * np.eye(6))  # noqa: E731
    assert result["s"].median() == pytest.approx(moments(density, 0.5, 50)[0], rel=0.2)


def test_a_random_walk_seen_through_noise_that_may_be_tiny():
    y = np.array([0.3, 1.1, 2.4, 2.0, np.nan, 3.9, 3.1, 1.8, 2.2, 0.5])
    text = """model { noise ~ dunif(0, 3); x[1] <- 0
    for (t in 1:10) { x[t + 1] ~ dnorm(x[t], 4); m[t] <- 1 - x[t + 1] * 2; y[t] ~ dnorm(m[t], 1 / noise^2) } }"""
    result, times = fit(text, {"y": y}), np.flatnonzero(~np.isnan(y)) + 1
    covariance = lambda s: np.minimum.outer(times, times) + s**2 * np.eye(9)  # noqa: E731
    density = lambda s: stats.multivariate_normal.pdf(y[times - 1] - 1, cov=covariance(s))  # noqa: E731
    assert result.converged
    assert_moments(result, "noise", *moments(density, 0, 3))
    smoothed = lambda s: 1 + np.minimum(times, 3) @ np.linalg.solve(covariance(s), y[times - 1] - 1)  # noqa: E731
    assert result["m[3]"].mean() == pytest.approx(moments(density, 0, 3, smoothed)[0], abs=0.03)


def test_a_normal_effect_that_also_sets_its_noise_is_left_as_it_is():
    text = "model { for (i in 1:2) { x[i] ~ dnorm(0, 1); y[i] ~ dnorm(x[i], exp(x[i])) } }"
    density = lambda x: norm.pdf(x) * norm.pdf(1, x, np.exp(-x / 2))  # noqa: E731
    assert_moments(fit(text, {"y": [1, 0]}), "x[1]", *moments(density, -6, 6))


@pytest.mark.parametrize("log_sd", [5.0, 12.0, 30.0, 200.0])
def test_a_very_wide_truncated_normal_is_uniform(log_sd):
    model = lw.Model("model { u ~ dflat(); y ~ dnorm(0.8, exp(-2 * u)) T(0, 1) }", {"y": 0.3})
    value, gradient = model.log_density([log_sd])
    assert (value, *gradient) == pytest.approx((0, 0), abs=1e-4)
