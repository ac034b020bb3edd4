"""NIMBLE's syntax, parameters and functions."""

import numpy as np
import pytest
from bugs.posteriors import assert_moments, fit
from scipy import special, stats

import lacewing as lw

M, V = np.array([[2.0, 0.5], [0.5, 1.0]]), np.array([0.3, -1.0])
X, INVERSE, U = np.array([[1.0, 0.2], [0.2, 3.0]]), np.linalg.inv(M), np.linalg.cholesky(M).T
DATA = {"M": M, "v": V, "U": U, "X": X, "B": [[1, 2], [3, 5]]}


def code(body):
    return f"nimbleCode({{\n{body}\n}})"


def known(text, data=DATA, **options):
    """The values that follow from the data, which needs no compiling of a sampler."""
    slots = lw.Model(text, data, **options).program.graph.slots
    return {name: slots.values[v.span].reshape(v.shape) for name, v in slots.variables.items()}


DENSITIES = {
    "dnorm(1, sd = 2)": stats.norm(1, 2), "dnorm(var = 4, 1)": stats.norm(1, 2),
    "dnorm(tau = 4, mean = 1)": stats.norm(1, 0.5), "dlnorm(1, sd = 2)": stats.lognorm(2, 0, np.e),
    "dlnorm(1, varlog = 4)": stats.lognorm(2, 0, np.e), "dgamma(2, scale = 3)": stats.gamma(2, 0, 3),
    "dgamma(mean = 6, sd = 3)": stats.gamma(4, 0, 1.5), "dbeta(mean = 0.4, sd = 0.2)": stats.beta(2, 3),
    "dexp(scale = 3)": stats.expon(0, 3), "dlaplace(1, scale = 2)": stats.laplace(1, 2),
    "ddexp(1, var = 8)": stats.laplace(1, 2), "dlogis(1, scale = 2)": stats.logistic(1, 2),
    "dinvgamma(2, 3)": stats.invgamma(2, 0, 3), "dinvgamma(2, rate = 4)": stats.invgamma(2, 0, 0.25),
    "dt(1, sigma = 2, df = 5)": stats.t(5, 1, 2), "dt(1, sigma2 = 4, df = 5)": stats.t(5, 1, 2),
    "dunif(mean = 1, sd = 1)": stats.uniform(1 - 3**0.5, 12**0.5), "dweibull(2, scale = 3)": stats.weibull_min(2, 0, 3),
    "dweib(2, rate = 4)": stats.weibull_min(2, 0, 0.25), "dweibull(2, 4)": stats.weibull_min(2, 0, 0.5),
    "T(dnorm(0, sd = 2), 0, )": stats.halfnorm(0, 2), "T(dnorm(0, 1), , 1)": stats.truncnorm(-np.inf, 1),
    "dnorm(0, 1) I(0, Inf)": stats.halfnorm(),
    "dmnorm(v[], cov = M[,])": stats.multivariate_normal(V, M),
    "dmnorm(v[], cholesky = U[,], prec_param = 0)": stats.multivariate_normal(V, M),
    "dmnorm(v[], cholesky = U[,], prec_param = TRUE)": stats.multivariate_normal(V, INVERSE),
    "dmvt(v[], M[,], 5)": stats.multivariate_t(V, INVERSE, 5),
    "dmvt(v[], scale = M[,], df = 5)": stats.multivariate_t(V, M, 5),
    "dmvt(v[], cholesky = U[,], df = 5, prec_param = 0)": stats.multivariate_t(V, M, 5),
    "dmvt(v[], cholesky = U[,], df = 5, prec_param = 1)": stats.multivariate_t(V, INVERSE, 5),
    "dwish(S = M[,], df = 4)": stats.wishart(4, M),
    "dwish(cholesky = U[,], df = 4, scale_param = 1)": stats.wishart(4, M),
    "dwish(cholesky = U[,], df = 4, scale_param = 0)": stats.wishart(4, INVERSE),
    "dinvwish(M[,], 4)": stats.invwishart(4, M), "dinvwishart(R = M[,], df = 4)": stats.invwishart(4, INVERSE),
    "dinvwish(cholesky = U[,], df = 4, scale_param = 1)": stats.invwishart(4, M),
    "dinvwish(cholesky = U[,], df = 4, scale_param = 0)": stats.invwishart(4, INVERSE),
}  # fmt: skip


def test_each_parameterisation_has_its_density():
    points = [X if "wish" in law else [1.0, 2.0] if law.startswith("dm") else 0.7 for law in DENSITIES]
    body = "\n".join(f"x{k} ~ {law}" for k, law in enumerate(DENSITIES))
    model = lw.Model(code(body), DATA | {f"x{k}": x for k, x in enumerate(points)})
    expected = sum(law.logpdf(x) for law, x in zip(DENSITIES.values(), points, strict=True))
    assert model.log_density([])[0] == pytest.approx(expected, rel=1e-12)


VALUES = {
    "pnorm(1, 0, 4)": stats.norm.cdf(0.25), "pnorm(1)": stats.norm.cdf(1), "plogis(2)": special.expit(2),
    "pnorm(3, sd = 2, lower.tail = FALSE, log.p = TRUE)": stats.norm.logsf(1.5),
    "qnorm(0.1, 1, 2, lower.tail = F)": stats.norm.isf(0.1, 1, 2), "dnorm(1, 0, 2, 1)": stats.norm.logpdf(1, 0, 2),
    "dbinom(2, 7, 0.3)": stats.binom.pmf(2, 7, 0.3), "dnbinom(2, 7, 0.3, log = TRUE)": stats.nbinom.logpmf(2, 7, 0.3),
    "dweibull(1, 2, 3)": stats.weibull_min.pdf(1, 2, 0, 3), "dt(1, 5)": stats.t.pdf(1, 5),
    "dgamma(1, 2, scale = 3)": stats.gamma.pdf(1, 2, 0, 3), "ddexp(1, 0, 2)": stats.laplace.pdf(1, 0, 2),
    "nimble::expit(1L)": special.expit(1), "-7 %% 3": 2, "7 %/% 2": 3, "round(-2.5)": -3, "ceiling(1.2)": 2,
    "1 < 2 & 2 < 1 | TRUE": 1, "factorial(4) + cube(2)": 32, "pmax(v[], 0)": [0.3, 0], "var(v[])": np.var(V, ddof=1),
    "any(v[] > 0) + 2 * all(v[] > 0)": 1, "besselK(1.5, 2, 1)": special.kve(2, 1.5), "equals(1, 1 + 1e-15)": 0,
    "rep(v[], each = 2)": np.repeat(V, 2), "(v[] %*% M[,] %*% v[])[1, 1]": V @ M @ V, "(B[,] %*% v[])[2, 1]": -4.1,
    "(v[] %*% B[,])[1, ]": [-2.7, -4.4], "B[1, 1:2, drop = FALSE]": [[1, 2]],
    "asCol(v[]) %*% asRow(v[])": np.outer(V, V),
    "diag(2)": np.eye(2), "diag(v[])": np.diag(V), "diag(B[,])": [1, 5], "chol(M[,])": U, "det(B[,])": -1,
    "inverse(B[,])": [[-5, 2], [3, -1]], "solve(M[,], v[])": INVERSE @ V, "backsolve(U[,], v[])": np.linalg.solve(U, V),
    "forwardsolve(t(U[,]), v[])": np.linalg.solve(U.T, V), "stick_breaking(c(0.5, 0.2))": [0.5, 0.1, 0.4],
}  # fmt: skip


def test_functions():
    values = known(code("\n".join(f"out{k} <- {text}" for k, text in enumerate(VALUES))))
    for k, (text, expected) in enumerate(VALUES.items()):
        assert values[f"out{k}"] == pytest.approx(np.array(expected)), text


@pytest.mark.parametrize(
    ("form", "language", "z"),
    [
        ("model { @ }", None, 2),
        ("model { @ }", "nimble", 0.25),
        ("f <- function() { @ }", None, 2),
        ("model { @; x ~ dnorm(0, sd = 1) }", None, 0.25),
        ("{ @; x <- ifelse(1, 2, 3) }", None, 2),
    ],
)
def test_the_text_decides_what_pnorm_takes(form, language, z):
    assert known(form.replace("@", "p <- pnorm(1, 0, 4)"), {}, language=language)["p"] == pytest.approx(special.ndtr(z))


@pytest.mark.parametrize(
    "text",
    [
        "{ p <- pnorm(1, 0, 4) }",
        "model { p <- pnorm(1, 0, 4); q <- expit(1) }",
        "model { p <- pnorm(1, 0, 4); x ~ dnorm(0, sd = ifelse(1, 2, 3)) }",
        "{ m ~ dnorm(0, 1); x ~ dnorm(m, 1) I(0, ) }",
        "{ s[1:2] ~ car.normal(c[], w[], w[], 1) }",
    ],
)
def test_it_asks_where_the_text_does_not_decide(text):
    with pytest.raises(lw.LacewingError, match=r"(?s)two ways.*language to jags, openbugs or nimble"):
        lw.Model(text, {"c": [2, 1], "w": [1, 1]})


def test_branches_are_chosen_by_the_data():
    text = code("for (i in 1:2) if (k == 1) x[i] <- absent else if (k > 1) { x[i] <- i } else x[i] <- 0")
    assert [known(text, {"k": k})["x"].tolist() for k in (0, 2)] == [[0, 0], [1, 2]]
    assert not lw.Model(text, {"k": 0}).notices


def test_links_constraints_and_flat_halves():
    result = fit(
        code("""log(a) ~ dnorm(0, sd = 0.3)
        low ~ dnorm(0, 1); high ~ dnorm(0, 1); ordered ~ dconstraint(low < high & high < 50)
        u ~ dunif(-1, 1); outer ~ dconstraint(u > 0.5 | u < -0.5); size <- abs(u)
        k ~ dbin(0.5, 2); positive ~ dconstraint(k > 0)
        r ~ dhalfflat(); n ~ dpois(r)
        R[1:3, 1:3] ~ dlkj_corr_cholesky(2, 3); C[1:3, 1:3] <- t(R[,]) %*% R[,]"""),
        {"ordered": 1, "outer": 1, "positive": 1, "n": 3},
        draws=1000,
    )
    assert_moments(result, "log_a", 0, 0.3)
    assert_moments(result, "a", *np.sqrt([np.exp(0.09), np.exp(0.09) * np.expm1(0.09)]))
    assert_moments(result, "high", 1 / np.sqrt(np.pi), np.sqrt(1 - 1 / np.pi))
    assert_moments(result, "size", 0.75, 0.5 / 12**0.5)
    assert_moments(result, "k", 4 / 3, 2**0.5 / 3)
    assert_moments(result, "r", 4, 2)
    assert_moments(result, "C[2,3]", 0, 6**-0.5)
    assert not result["R"][..., 1, 0].any()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("x ~ dnorm(0, prec = 1)", "dnorm has no parameter called prec"),
        ("x ~ dnorm(0, 1, sd = 1)", r"cannot be given by \(sd, mean, tau\).*\(mean, sd\)"),
        ("x ~ dpar(shape = 1, 2)", "dpar takes no argument by name"),
        ("x <- mean(v[], na.rm = TRUE)", "mean takes no argument by name, such as na.rm"),
        ("x ~ dnorm(0, )", "argument 2 of dnorm is empty"),
        ("x ~ dnorm(0, 1); ok ~ dconstraint(x > 0)", "ok has dconstraint, so it must be given in the data"),
        ("for (i in 1:2) if (i > 1) x[i] <- 1", "i is not data"),
        ("x <- if (k) 1 else 2", "if only chooses among statements"),
        ("if (kind == 'a') x <- 1", "does not have text in a model"),
        ("x[1:2] <- eigen(M[,])$values", "does not have the function eigen"),
        ("x[1:2] <- LINPRED(~ v[1:2])", "does not have NIMBLE's macro LINPRED"),
        ("x <- 1 %in% v[]", "does not have R's %in%"),
        ("print(x)", r"print\(\) cannot stand alone"),
        ("x ~ dmine(size = 2)", "no distribution called dmine"),
        ("x <- pnorm(1, log.p = k)", "log.p must be written as TRUE"),
    ],
)
def test_what_is_not_there_is_refused_by_name(body, message):
    with pytest.raises(lw.LacewingError, match=f"(?s)^<model>:2:.*{message}"):
        lw.Model(code(body), DATA)


def forward(initial, emissions, moves):
    """A history's probability, given for each time the chance of what was seen in each state."""
    for emission, move in zip(emissions, moves, strict=False):
        initial = (initial * emission) @ move
    return initial.sum()


def test_nimble_ecology_sums_over_its_states():
    rng = np.random.default_rng(1)
    obs, moves = (rng.dirichlet(np.ones(n), (3, 2)).transpose(1, 2, 0) for n in (3, 2))
    p, phi, start = np.array([0.9, 0.3, 0.6, 0.5]), np.array([0.8, 0.7, 0.4]), np.array([0.3, 0.7])
    visits = np.array([[0, 0], [1, 0], [np.nan, 0]])
    data = {"obs": obs, "moves": moves, "p": p, "phi": phi, "start": start, "P": rng.random((3, 2)), "visits": visits}
    data |= {"h": [9, 2, 3, 1], "g": [1, 3, 3], "seen": [0, 1, 0, 0], "occ": [0, None, 0], "n": [2, 4]}
    text = code("""h[2:4] ~ dDHMMo(start[], obs[,,], moves[1:2, 1:2, 1:2], len = 3, checkRowSums = 0)
        g[1:3] ~ dHMM(init = start[1:2], probTrans = moves[, , 1], probObs = obs[, , 1], len = 3)
        seen[2:4] ~ dCJS_vv(phi[2:3], p[2:4], len = 3)
        occ[1:3] ~ dOcc_s(0.6, 0.2, 3)
        n[1:2] ~ dNmixture_v(5, p[2:3], Nmin = -1, Nmax = 7, len = 2)
        visits[1:3, 1:2] ~ dDynOcc_vsm(0.6, phi[1:2], 0.1, P[,], from[], to[])""")
    missed = [[1, np.prod(1 - data["P"][0])], [0, data["P"][1, 0] * (1 - data["P"][1, 1])], [1, 1 - data["P"][2, 1]]]
    totals = np.arange(8)
    expected = [
        forward(start, obs[:, [1, 2, 0], [0, 1, 2]].T, moves.transpose(2, 0, 1)),
        forward(start, obs[:, [0, 2, 2], 0].T, [moves[..., 0]] * 3),
        0.3 + 0.7 * 0.4 * (0.6 + 0.4 * 0.5),
        0.4 + 0.6 * 0.8**2,
        stats.poisson.pmf(totals, 5) @ (stats.binom.pmf(2, totals, 0.3) * stats.binom.pmf(4, totals, 0.6)),
        forward(np.array([0.4, 0.6]), missed, [[[0.9, 0.1], [1 - stays, stays]] for stays in phi]),
    ]
    model = lw.Model(text, data | {"from": [1, 1, 2], "to": [2, 2, 2]})
    assert model.log_density([])[0] == pytest.approx(np.log(expected).sum())
