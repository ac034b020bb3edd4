"""What BUGS text means. Where a rule is a matter of convention, the value is the one that JAGS 4.3.1 gives."""

import numpy as np
import pytest
from bugs.other_laws import OF_MODULES, OF_OPENBUGS
from bugs.posteriors import assert_moments, evaluated, fit
from numerics import finite_differences
from scipy import linalg, special, stats

import lacewing as lw
from lacewing.languages.bugs.distributions import LAWS

V, M = np.array([3.0, 1.0, 2.0]), np.array([[2.0, 0.5], [0.5, 1.0]])
A = np.array([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])

VALUES = {
    "-2^2": -4, "2^-1": 0.5, "2^3^2": 512, "1 - 2 - 3": -4, "2 * 3 / 4": 1.5, "!0 + 1": 0, "1 < 2 && 2 < 1 || 1": 1,
    "step(0)": 1, "equals(2, 2)": 1, "ifelse(v > 1, v, 0)": [3, 0, 2], "round(-2.5)": -2, "trunc(-2.7)": -2,
    "0 * log(0)": 0, "pow(-2, 3)": -8, "abs(-v)": V, "logfact(4)": np.log(24), "loggam(0.3)": special.gammaln(0.3),
    "ilogit(0.3)": special.expit(0.3), "logit(0.3)": special.logit(0.3), "phi(0.3)": special.ndtr(0.3),
    "probit(0.3)": special.ndtri(0.3), "cloglog(0.3)": np.log(-np.log(0.7)), "icloglog(0.3)": 1 - np.exp(-np.exp(0.3)),
    "arccos(0.3) + asin(0.3)": np.pi / 2, "arctan(1)": np.pi / 4, "acosh(cosh(2))": 2, "atanh(tanh(0.4))": 0.4,
    "asinh(sinh(2))": 2, "tan(1) - sin(1) / cos(1)": 0, "gammap(2, 1.5)": special.gammainc(2, 1.5),
    "sum(A)": 21, "sum(v, 1, A[1, ])": 13, "prod(v)": 6, "mean(A[, 2])": 3.5, "sd(v)": 1, "max(v, 2.5)": 3,
    "min(A[2, ], 7)": 4, "inprod(v, A[2, ])": 29, "length(A)": 6, "dim(A)": [2, 3], "sort(v)": [1, 2, 3],
    "order(v)": [2, 3, 1], "rank(v)": [3, 1, 2], "rank(v, 3)": 2, "ranked(v, 3)": 3, "v[c(3, 1)]": [2, 3],
    "v[order(v)]": [1, 2, 3], "A[2, 2:3]": [5, 6], "t(A)": A.T, "A %*% v": A @ V, "v %*% v": 14, "M %*% A": M @ A,
    "t(v) %*% t(A)": [A @ V], "inverse(M)": np.linalg.inv(M), "logdet(M)": np.log(1.75), "mexp(M)": linalg.expm(M),
    "interp.lin(2.5, sort(v), v)": 1.5, "dinterval(2, sort(v))": 1, "dround(c(1.26, 0.25, 0.75), 1)": [1.3, 0.2, 0.8],
    "dsum(1, 2)": 3, "dsum(v, v, 1)": 2 * V + 1,
    "c(1, v[2:3])": [1, 1, 2], "c(A)": [1, 4, 2, 5, 3, 6], "rep(v, c(2, 0, 1))": [3, 3, 2], "rep(7, 2)": [7, 7],
    "pnorm(1, 0, 4)": stats.norm.cdf(2), "qgamma(0.3, 2, 4)": stats.gamma.ppf(0.3, 2, scale=0.25),
    "dpois(2, 3)": stats.poisson.pmf(2, 3), "qbin(0.5, 0.3, 10)": 3, "logdensity.exp(2, 3)": np.log(3) - 6,
}  # fmt: skip


@pytest.mark.parametrize("expression", VALUES)
def test_functions_of_data(expression):
    assert evaluated(f"out <- {expression}", {"v": V, "M": M, "A": A}) == pytest.approx(
        np.array(VALUES[expression]), abs=1e-12
    )


def test_functions_of_unknowns_give_what_they_give_of_data():
    expressions = [text for text in VALUES if not text.startswith("rep(v")]
    lines = "\n".join(f"out{k} <- {text}" for k, text in enumerate(expressions))
    text = f"model {{ one ~ dbern(1); v <- v0 * one; M <- M0 * one; A <- A0 * one\n{lines} }}"
    result = lw.fit(
        text, {"v0": V, "M0": M, "A0": A}, monitor=[f"out{k}" for k in range(len(expressions))], draws=4, chains=1
    )
    for k, text in enumerate(expressions):
        assert result[f"out{k}"].values[0, 0] == pytest.approx(np.array(VALUES[text]), abs=1e-12), text


DENSITIES = {
    "dbeta(2, 3)": (0.3, stats.beta(2, 3)), "dchisqr(3)": (2, stats.chi2(3)), "ddexp(1, 2)": (0, stats.laplace(1, 0.5)),
    "dexp(2)": (1, stats.expon(scale=0.5)), "df(3, 5)": (2, stats.f(3, 5)),
    "dgamma(2, 3)": (1, stats.gamma(2, scale=1 / 3)),
    "dgen.gamma(2, 3, 1.5)": (0.5, stats.gengamma(2, 1.5, scale=1 / 3)), "dgumbel(1, 2)": (0, stats.gumbel_r(1, 0.5)),
    "dlnorm(1, 4)": (2, stats.lognorm(0.5, scale=np.e)), "dlogis(1, 2)": (0, stats.logistic(1, 0.5)),
    "dnchisqr(3, 2)": (2, stats.ncx2(3, 2)), "dnorm(1, 4)": (0, stats.norm(1, 0.5)),
    "dnt(1, 4, 5)": (0.7, stats.nct(5, 2, scale=0.5)), "dpar(3, 2)": (4, stats.pareto(3, scale=2)),
    "dt(1, 4, 5)": (0, stats.t(5, 1, 0.5)), "dunif(1, 4)": (2, stats.uniform(1, 3)),
    "dweib(2, 3)": (1, stats.weibull_min(2, scale=3**-0.5)), "dbern(0.3)": (1, stats.bernoulli(0.3)),
    "dbetabin(2, 3, 7)": (2, stats.betabinom(7, 2, 3)), "dbin(0.3, 7)": (2, stats.binom(7, 0.3)),
    "dcat(v)": (3, stats.rv_discrete(values=([1, 2, 3], V / 6))), "dnegbin(0.3, 4)": (2, stats.nbinom(4, 0.3)),
    "dhyper(5, 7, 6, 2)": (2, stats.nchypergeom_fisher(12, 5, 6, 2)), "dpois(3)": (2, stats.poisson(3)),
    "ddirch(v)": ([0.2, 0.3, 0.5], stats.dirichlet(V)), "dmulti(v, 4)": ([1, 0, 3], stats.multinomial(4, V / 6)),
    "dmnorm(v[1:2], M)": ([1, 2], stats.multivariate_normal(V[:2], np.linalg.inv(M))),
    "dmnorm.vcov(v[1:2], M)": ([1, 2], stats.multivariate_normal(V[:2], M)),
    "dmt(v[1:2], M, 5)": ([1, 2], stats.multivariate_t(V[:2], np.linalg.inv(M), 5)),
    "dwish(M, 4)": ([[1, 0.2], [0.2, 3]], stats.wishart(4, np.linalg.inv(M))),
}  # fmt: skip


@pytest.mark.parametrize("law", DENSITIES)
def test_distributions_take_their_parameters_as_jags_does(law):
    x, reference = DENSITIES[law]
    expected = reference.logpmf(x) if hasattr(reference, "logpmf") else reference.logpdf(x)
    assert lw.Model(f"model {{ x ~ {law} }}", {"x": x, "v": V, "M": M}).log_density([])[0] == pytest.approx(expected)


def test_every_distribution_is_checked():
    checked = {LAWS.get(law.partition("(")[0]) for law in (*DENSITIES, *OF_OPENBUGS, *OF_MODULES, "df of 4")}
    assert {name for name, law in LAWS.items() if law not in checked} == {"dflat", "dloglik", "dnormmix", "dsample"}


def test_dnormmix_and_dsample():
    result = fit("model { x ~ dnormmix(c(0, 4), c(1, 4), c(3, 1)); s ~ dsample(c(1, 1, 2), 1) }")
    assert_moments(result, "x", 1, np.sqrt(0.75 + 0.25 * 16.25 - 1))
    assert_moments(result, "s[3]", 0.5, 0.5)


def test_statements_come_in_any_order_and_recursions_run_either_way():
    body = "out <- f[1] + g[4]; for (i in 1:3) { f[i] <- f[i + 1] * 2; g[i + 1] <- g[i] + f[i] }\n f[4] <- 1; g[1] <- 0"
    assert evaluated(body) == 22
    assert evaluated(body.replace("f[4] <- 1", "f[4] ~ dbern(1)")) == 22


def test_a_reversed_range_is_an_empty_loop():
    assert evaluated("for (i in 1:3) { for (j in (i + 1):3) { x[i, j] <- j } }\n out <- x[1, 2] + x[2, 3]") == 5


def test_ragged_arrays_may_be_padded_with_missing_values():
    out = evaluated("for (i in 1:2) { out[i] <- mean(y[i, 1:n[i]]) }", {"y": [[1, 2, 6], [5, None, None]], "n": [3, 1]})
    assert list(out) == [3, 5]


def test_a_name_can_be_several_things():
    body = """T <- 2; c <- c(1, 5); mean <- mean(c); phi <- phi(0); i[1] <- 1; for (i in 2:T) { i[i] <- i }
    out <- mean + phi + i[2]"""
    assert evaluated(body) == 5.5


def test_links_dotted_names_declarations_and_a_data_block():
    text = """var x.raw[2], p[2];
    data { for (i in 1:2) { x.std[i] = (x.raw[i] - mean(x.raw)) / sd(x.raw) } }
    model { /* a comment */ for (i in 1:2) { logit(p[i]) <- x.std[i] } }"""
    result = lw.fit(text, {"x.raw": [1, 3], "spare": 0}, monitor="p", draws=4)
    assert result["p"].values[0, 0] == pytest.approx(special.expit([-(0.5**0.5), 0.5**0.5]))
    assert any("spare" in notice for notice in result.run.notices)


def test_a_data_block_can_simulate_data():
    text = """data { for (i in 1:400) { y[i] ~ dnorm(5, 1) } }\n model { m ~ dflat()
    for (i in 1:400) { y[i] ~ dnorm(m, 1) } }"""
    assert fit(text)["m"].mean() == pytest.approx(5, abs=0.2)


def test_the_draws_of_a_data_block_follow_the_seed():
    model = lw.Model("data { y ~ dnorm(0, 1) }\n model { m ~ dnorm(y, 1); shown <- y }")
    first, again, other = (model.sample(seed=seed, draws=4, monitor="shown")["shown"].max() for seed in (1, 1, 2))
    assert first == again != other


def test_a_node_with_a_definition_and_a_distribution_is_transformed_data():
    result = fit(
        "model { m ~ dflat(); for (i in 1:3) { z[i] <- log(y[i]); z[i] ~ dnorm(m, 1) } }", {"y": [1, None, np.e]}
    )
    assert_moments(result, "m", 0.5, 0.5**0.5)
    assert_moments(result, "z[2]", 0.5, 1.5**0.5)


def test_a_range_takes_the_reading_under_which_the_model_is_valid():
    data = {"v": V, "n": 3}
    assert evaluated("out <- sum(v[1:n-1])", data) == 4
    assert evaluated("for (i in 1:n-1) { x[i + 1] <- i }\n out <- x[1] + x[3]", data) == 2
    text = "model { for (i in 2:n-1) { x[i] <- 1 }\n out <- x[2] }"
    with pytest.raises(lw.LacewingError, match="two ways"):
        lw.Model(text, data)
    sizes = [len(lw.fit(text, data, language=name, monitor="x", draws=4).summary()) for name in ("jags", "openbugs")]
    assert sizes == [2, 1]


def test_files_may_have_carriage_returns_and_comments_in_any_encoding(tmp_path):
    (tmp_path / "m.txt").write_bytes("# määrä\rmodel {\r x ~ dnorm(0, 1) # µ\r\n}\x1a".encode("latin-1"))
    assert lw.Model(tmp_path / "m.txt").plan().methods("x") == {"simulated"}


def test_a_prediction_that_needs_a_missing_covariate_is_left_out():
    result = fit(
        "model { b ~ dnorm(0, 1); for (i in 1:2) { y[i] ~ dnorm(b * x[i], 1) } }", {"y": [1, None], "x": [1, None]}
    )
    assert list(result.summary().index) == ["b"]
    assert any("x[2]" in notice for notice in result.run.notices)


def test_a_long_recursion_on_data_can_set_a_range():
    body = "ends[1] <- 0; for (i in 1:500) { ends[i + 1] <- ends[i] + i }\n out <- length(1:ends[501])"
    assert evaluated(body) == 500 * 501 / 2


def test_sums_and_products_over_overlapping_ranges():
    text = """model { for (i in 1:9) { x[i] ~ dflat() }
    for (i in 1:9) { for (j in i:9) { y[i, j] ~ dloglik(j * prod(x[(i + 1):j]) + sum(x[i:(j - 1)])^2) } } }"""

    def exact(x):
        return sum((j + 1) * x[i + 1 : j + 1].prod() + x[i:j].sum() ** 2 for i in range(9) for j in range(i, 9))

    point = np.linspace(-1.2, 1.2, 9)
    value, gradient = lw.Model(text, {"y": np.zeros((9, 9))}).log_density(point)
    assert value == pytest.approx(exact(point))
    assert gradient == pytest.approx(finite_differences(exact, point))
