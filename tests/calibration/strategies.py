"""A small model for each way in which the planner samples. Zeros and ones in an outcome only mark what is observed."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import lacewing as lw

X = np.linspace(-1.5, 1.5, 8)
SEEN, GAPS = np.ones(8), np.array([1, 1, np.nan, 1, 1, np.nan, np.nan, 1])


@dataclass(frozen=True)
class Case:
    text: str
    data: dict
    methods: dict[str, str]  # what the plan must say, so that the case goes on testing what it is named for
    sampler: str | dict = "auto"
    simulate: Callable[[np.random.Generator], lw.Simulation] | None = None

    def model(self) -> lw.Model:
        return lw.Model(self.text if "parameters" in self.text else f"model {{ {self.text} }}", self.data)


def censored_lifetimes(rng):
    rate = rng.gamma(3, 1 / 3)
    t = rng.weibull(1.5, 8) / rate ** (1 / 1.5)
    return lw.Simulation({"rate": rate}, {"t": np.where(t > 1, np.nan, t), "limit": np.where(t > 1, 1, np.nan)})


NORMAL = "m ~ dnorm(0, 1)  tau ~ dgamma(3, 3)  for (i in 1:8) { y[i] ~ dnorm(m, tau) }"
THINNED = "n ~ dbin(0.5, 60)  p ~ dbeta(6, 6)  for (i in 1:3) { y[i] ~ dbin(p, n) }"
OCCUPANCY = "psi ~ dbeta(2, 2)  p ~ dbeta(2, 2)  for (i in 1:8) { z[i] ~ dbern(psi)  y[i] ~ dbin(z[i] * p, 4) }"

BUGS = {
    "simulated": Case(NORMAL, {"y": GAPS}, {"y": "simulated", "m": "NUTS"}),
    "censored by dinterval": Case(
        "m ~ dnorm(0, 1)  for (i in 1:8) { t[i] ~ dnorm(m, 1)  k[i] ~ dinterval(t[i], c(-0.5, 1)) }",
        {"k": SEEN},
        {"t": "simulated"},
    ),
    "censored by bounds": Case(
        "rate ~ dgamma(3, 3)  for (i in 1:8) { t[i] ~ dweib(1.5, rate) C(limit[i], ) }",
        {"t": GAPS, "limit": SEEN},
        {"t": "simulated"},
        simulate=censored_lifetimes,
    ),
    "truncated": Case(
        "m ~ dnorm(0, 1) T(-1, )  for (i in 1:8) { y[i] ~ dnorm(m, 1) T(0, 2) }", {"y": SEEN}, {"m": "NUTS"}
    ),
    "gamma and Poisson": Case(
        "a ~ dgamma(4, 2)  for (i in 1:8) { r[i] ~ dgamma(a, 1)  y[i] ~ dpois(r[i] * (2 + x[i])) }",
        {"y": SEEN, "x": X},
        {"r": "integrated out", "a": "NUTS"},
    ),
    "beta and binomial": Case(
        "a ~ dgamma(4, 2)  for (i in 1:4) { p[i] ~ dbeta(a, 2)  y[i] ~ dbin(p[i], 7)  w[i] ~ dbern(p[i]) }",
        {"y": SEEN[:4], "w": SEEN[:4]},
        {"p": "integrated out"},
    ),
    "Dirichlet and counts": Case(
        "a ~ dgamma(6, 3)  p ~ ddirch(a * c(1, 2, 1))  y ~ dmulti(p, 9)  for (i in 1:3) { k[i] ~ dcat(p) }",
        {"y": [3, 3, 3], "k": [1, 1, 1]},
        {"p": "integrated out"},
    ),
    "Wishart and normal": Case(
        "P ~ dwish(R, 4)  for (j in 1:2) { m[j] ~ dnorm(0, 1) }  for (i in 1:4) { y[i, 1:2] ~ dmnorm(m, P) }",
        {"y": np.ones((4, 2)), "R": [[2, 0.5], [0.5, 1]]},
        {"P": "integrated out"},
    ),
    "normal and normal": Case(
        """m ~ dnorm(0, 1)  s ~ dgamma(3, 3)  b ~ dnorm(1, 1)
        for (i in 1:8) { r[i] ~ dnorm(m, 1 / s^2)  y[i] ~ dnorm(x[i] - b * r[i], 3) }""",
        {"y": GAPS, "x": X},
        {"r": "integrated out"},
    ),
    "normal states of a series": Case(
        """q ~ dgamma(4, 2)  tau ~ dgamma(4, 1)  r[1] ~ dnorm(0, 1)
        for (t in 2:8) { r[t] ~ dnorm(0.8 * r[t - 1], q) }  for (t in 1:8) { y[t] ~ dnorm(r[t], tau) }""",
        {"y": GAPS},
        {"r": "NUTS"},
    ),
    "jump": Case(
        "c ~ dunif(-2, 2)  b ~ dnorm(1, 1)  for (i in 1:8) { y[i] ~ dnorm(b * step(x[i] - c), 2) }",
        {"y": SEEN, "x": X},
        {"c": "slice", "b": "NUTS"},
    ),
    "end of a support": Case(
        "top ~ dgamma(4, 2)  for (i in 1:3) { y[i] ~ dunif(0, top) }", {"y": SEEN[:3]}, {"top": "slice"}
    ),
    "switch": Case(
        "on ~ dbern(0.5)  b ~ dnorm(0, 1)  a ~ dnorm(0, 1)  for (i in 1:8) { y[i] ~ dnorm(a + on * b * x[i], 1) }",
        {"y": SEEN, "x": X},
        {"b": "slice", "on": "enumeration"},
    ),
    "summed indicators": Case(OCCUPANCY, {"y": SEEN}, {"z": "summed out"}),
    "summed mixture": Case(
        """w ~ ddirch(c(3, 3))  m[1] ~ dnorm(-2, 2)  m[2] ~ dnorm(2, 2)
        for (i in 1:8) { z[i] ~ dcat(w)  y[i] ~ dnorm(m[z[i]], 0.5) }""",
        {"y": GAPS},
        {"z": "summed out"},
    ),
    "summed Markov chain": Case(
        """p[1] ~ dbeta(2, 5)  p[2] ~ dbeta(5, 2)  m ~ dnorm(2, 4)  z[1] ~ dbern(0.5)
        for (t in 2:8) { z[t] ~ dbern(p[z[t - 1] + 1]) }  for (t in 1:8) { y[t] ~ dnorm(m * z[t], 1) }""",
        {"y": GAPS},
        {"z": "summed out"},
    ),
    "summed change point": Case(
        """k ~ dcat(rep(1, 7))  r[1] ~ dgamma(6, 1)  r[2] ~ dgamma(2, 1)
        for (i in 1:8) { y[i] ~ dpois(r[1 + (i > k)]) }""",
        {"y": SEEN},
        {"k": "summed out"},
    ),
    "summed bounded count": Case(THINNED, {"y": SEEN[:3]}, {"n": "summed out"}),
    "summed unbounded counts": Case(
        """rate ~ dgamma(4, 0.3)  p ~ dbeta(2, 5)
        for (i in 1:3) { n[i] ~ dpois(rate)  for (j in 1:2) { y[i, j] ~ dbin(p, n[i]) } }""",
        {"y": np.ones((3, 2))},
        {"n": "summed out"},
    ),
    "enumeration": Case(
        "p ~ dbeta(2, 2)  for (i in 1:12) { z[i] ~ dbern(p) }  y ~ dnorm(inprod(z, 1:12) / 6, 1)",
        {"y": 1},
        {"z": "enumeration"},
    ),
    "slice of counts": Case(
        "r ~ dgamma(20, 1)  for (i in 1:3) { n[i] ~ dnegbin(0.5, r) }  y ~ dnorm(sum(n), 0.05)",
        {"y": 1},
        {"n": "slice"},
    ),
    "linked counts near extinction": Case(
        """phi ~ dbeta(3, 3)  rho ~ dgamma(4, 8)  p ~ dbeta(6, 3)  N[1] ~ dcat(rep(1, 8))
        for (t in 2:5) { S[t] ~ dbin(phi, N[t - 1])  R[t] ~ dpois(rho * N[t - 1])  N[t] <- S[t] + R[t] }
        for (t in 2:5) { y[t - 1] ~ dnorm(N[t], 0.5)  young[t - 1] ~ dbin(p, R[t]) }""",
        {"y": SEEN[:4], "young": SEEN[:4]},
        {"S": "moved jointly", "R": "moved jointly", "N": "moved jointly"},
    ),
    "linked counts in thousands": Case(
        """rate ~ dgamma(30, 30)  p ~ dbeta(20, 20)  S[1] <- 30000  I[1] <- 3000
        for (t in 1:4) {
          ill[t] ~ dbin(1 - exp(-rate * I[t] / 33000), S[t])  well[t] ~ dbin(0.4, I[t])
          S[t + 1] <- S[t] - ill[t]  I[t + 1] <- I[t] + ill[t] - well[t]  y[t] ~ dbin(p, ill[t])
        }""",
        {"y": 1500 * SEEN[:4]},
        {"ill": "moved jointly"},
    ),
    "summed histories": Case(
        """phi ~ dbeta(3, 3)  enter ~ dbeta(2, 5)  p ~ dbeta(4, 3)
        for (i in 1:3) {
          z[i, 1] ~ dbern(enter)
          for (t in 2:7) { z[i, t] ~ dbern(phi * z[i, t - 1] + enter * prod(1 - z[i, 1:(t - 1)])) }
          for (t in 1:7) { y[i, t] ~ dbern(p * z[i, t]) }
        }""",
        {"y": np.ones((3, 7))},
        {"z": "summed out"},
    ),
    "block updates": Case(
        """a ~ dnorm(-1.5, 2)  b ~ dnorm(0.5, 9)  p ~ dbeta(4, 3)
        for (i in 1:7) {
          z[i, 1] ~ dbern(0.3)
          for (t in 2:3) { z[i, t] ~ dbern(ilogit(a + 2 * z[i, t - 1] + b * sum(z[, t - 1]))) }
          for (t in 1:3) { y[i, t] ~ dbern(p * z[i, t]) }
        }""",
        {"y": np.ones((7, 3))},
        {"z": "block updates"},
    ),
    "open population": Case(
        """rate ~ dgamma(4, 2)  phi ~ dbeta(3, 3)  gamma ~ dgamma(1, 2)  p ~ dbeta(4, 4)
        for (i in 1:2) {
          N[i, 1] ~ dpois(rate)
          for (t in 2:3) { S[i, t] ~ dbin(phi, N[i, t - 1])  R[i, t] ~ dpois(gamma)  N[i, t] <- S[i, t] + R[i, t] }
          for (t in 1:3) { for (j in 1:2) { y[i, t, j] ~ dbin(p, N[i, t]) } }
        }""",
        {"y": np.ones((2, 3, 2))},
        {"S": "summed out", "R": "summed out"},
    ),
    "Gibbs": Case(
        NORMAL + " p ~ dbeta(2, 3)  k ~ dbin(p, 6)  b ~ dnorm(0, 1)  w ~ dpois(exp(b))",
        {"y": SEEN, "k": 1, "w": 1},
        {"m": "Gibbs", "tau": "Gibbs", "p": "Gibbs", "b": "Gibbs"},
        "gibbs",
    ),
    "Gibbs with indicators": Case(OCCUPANCY, {"y": SEEN}, {"z": "enumeration", "psi": "Gibbs"}, "gibbs"),
    "slice on request": Case(NORMAL, {"y": SEEN}, {"m": "slice", "tau": "slice"}, "slice"),
    "Metropolis": Case(NORMAL, {"y": SEEN}, {"m": "Metropolis", "tau": "Metropolis"}, "metropolis"),
    "Metropolis on a count": Case(THINNED, {"y": SEEN[:3]}, {"n": "Metropolis", "p": "NUTS"}, {"n": "metropolis"}),
    "centring": Case(
        """m ~ dnorm(0, 1)  s ~ dexp(1)
        for (i in 1:8) { r[i] ~ dnorm(m, 1 / s^2)  y[i] ~ dlogis(r[i], exp(1.5 * x[i])) }""",
        {"y": SEEN, "x": X},
        {"r": "NUTS"},
    ),
    "heavy-tailed effects": Case(
        "s ~ dgamma(4, 4)  for (i in 1:4) { r[i] ~ dt(0, 1 / s^2, 2)  y[i] ~ dbin(ilogit(r[i]), 9) }",
        {"y": SEEN[:4]},
        {"r": "NUTS"},
    ),
    "correlated effects": Case(
        """P ~ dwish(R, 5)
        for (i in 1:3) { u[i, 1:2] ~ dmnorm(c(0, 0), P)  for (j in 1:2) { y[i, j] ~ dnorm(u[i, j], 2) } }""",
        {"y": np.ones((3, 2)), "R": [[4, 1], [1, 3]]},
        {"u": "NUTS", "P": "NUTS"},
    ),
    "missing covariate": Case(
        "b ~ dnorm(1, 4)  for (i in 1:8) { x[i] ~ dnorm(0, 1)  y[i] ~ dnorm(b * x[i], 1) }",
        {"y": SEEN, "x": GAPS},
        {"x": "NUTS"},
    ),
    "missing part of a vector": Case(
        "for (j in 1:2) { m[j] ~ dnorm(0, 1) }  for (i in 1:4) { y[i, 1:2] ~ dmnorm(m, P) }",
        {"y": GAPS.reshape(4, 2), "P": [[2, -1.2], [-1.2, 1]]},
        {"m": "NUTS"},
    ),
}

STAN = {
    "Stan centring": Case(
        """data { vector[8] y; vector[8] x; } parameters { real m; real<lower=0> s; vector[8] r; }
        model { m ~ normal(0, 1); s ~ normal(0, 1); r ~ normal(m, s); y ~ logistic(r, exp(1.5 * x)); }""",
        {"y": SEEN, "x": X},
        {"r": "NUTS"},
    ),
    "Stan funnel, by flows": Case(
        """data { vector[8] y; } parameters { real m; real<lower=0> s; vector[8] z; }
        model { m ~ normal(0, 1); s ~ lognormal(0, 0.7); z ~ std_normal(); y ~ logistic(m + s * z, 0.15); }""",
        {"y": SEEN},
        {"z": "NUTS"},
    ),
    "Stan constraints": Case(
        """data { array[3] int k; array[4] vector[2] y; }
        parameters { simplex[3] p; cholesky_factor_corr[2] L; real<lower=-1, upper=2> m; }
        model { k ~ multinomial(p); L ~ lkj_corr_cholesky(2); y ~ multi_normal_cholesky([m, 0]', L); }""",
        {"k": [3, 3, 3], "y": np.ones((4, 2))},
        {"p": "NUTS"},
    ),
    "Stan integer summed jointly": Case(
        """data { array[8] int y; } parameters { int<lower=1, upper=7> k; real<lower=0> a; real<lower=0> b; }
        model { a ~ gamma(6, 1); b ~ gamma(2, 1); for (i in 1:8) y[i] ~ poisson(i <= k ? a : b); }""",
        {"y": SEEN},
        {"k": "summed out"},
    ),
    "Stan integers summed by element": Case(
        """data { vector[12] y; } parameters { array[12] int<lower=0, upper=1> z; real<lower=0, upper=1> p; real m; }
        model { m ~ normal(2, 0.5); for (i in 1:12) { z[i] ~ bernoulli(p); y[i] ~ normal(m * z[i], 1); } }""",
        {"y": np.ones(12)},
        {"z": "summed out"},
    ),
    "Stan integers by enumeration": Case(
        """data { real y; } parameters { array[12] int<lower=0, upper=1> z; real<lower=0, upper=1> p; }
        model { p ~ beta(2, 2); z ~ bernoulli(p); y ~ normal(sum(z), 1.5); }""",
        {"y": 1},
        {"z": "enumeration"},
    ),
    "Stan missing measurements": Case(
        """data { vector[8] y; } parameters { real<lower=-1, upper=1> rho; }
        model { y[1] ~ normal(0, 1); for (t in 2:8) y[t] ~ normal(rho * y[t - 1], 1); }""",
        {"y": GAPS},
        {"y": "NUTS"},
    ),
    "Stan missing integers": Case(
        """data { array[8] int<lower=0, upper=1> x; vector[8] y; } parameters { real b; real<lower=0, upper=1> p; }
        model { b ~ normal(1, 1); x ~ bernoulli(p); for (i in 1:8) y[i] ~ normal(b * x[i], 1); }""",
        {"x": GAPS, "y": SEEN},
        {"x": "summed out"},
    ),
}

CELLS = np.arange(64).reshape(8, 8)
EDGES = np.hstack([[CELLS[:, :-1].ravel(), CELLS[:, 1:].ravel()], [CELLS[:-1].ravel(), CELLS[1:].ravel()]])
LAPLACIAN = np.diag(np.bincount(EDGES.ravel())).astype(float)
LAPLACIAN[EDGES[0], EDGES[1]] = LAPLACIAN[EDGES[1], EDGES[0]] = -1
RATER, ITEM = np.random.default_rng(1).integers(260, size=(2, 1600))
WALK = "s ~ dlnorm(-1.5, 2)  x[1] ~ dnorm(START, 4)  for (t in 2:64) { x[t] ~ dnorm(x[t - 1], 1 / s^2) }"
IN_BLOCK = {"x": "latent Gaussian", "s": "hyperparameter"}


def counts_on_a_map(rng):
    values, vectors = np.linalg.eigh(LAPLACIAN)
    a, s = rng.normal(-0.5, 0.5), rng.lognormal(-0.5, 0.5)
    x = vectors[:, 1:] @ (rng.normal(size=63) / np.sqrt(values[1:]))
    return lw.Simulation({"a": a, "s": s, "x": x}, {"edge": EDGES + 1, "y": rng.poisson(np.exp(a + s * x))})


LATENT = {
    "latent normal series": Case(
        WALK.replace("START", "0") + "  r ~ dlnorm(-1, 2)  for (t in 1:64) { y[t] ~ dnorm(x[t], 1 / r^2) }",
        {"y": np.ones(64)},
        IN_BLOCK,
    ),
    "latent sparse counts": Case(
        WALK.replace("START", "-1.5").replace("-1.5, 2", "-1.8, 4") + "  for (t in 1:64) { y[t] ~ dpois(exp(x[t])) }",
        {"y": np.ones(64)},
        IN_BLOCK,
    ),
    "latent binary recursion": Case(
        """s ~ dlnorm(-0.5, 2)  rho ~ dunif(0, 1)  h[1] <- s * x[1]
        for (t in 2:64) { h[t] <- rho * h[t - 1] + s * x[t] }
        for (t in 1:64) { x[t] ~ dnorm(0, 1)  y[t] ~ dbern(ilogit(h[t])) }""",
        {"y": np.ones(64)},
        IN_BLOCK,
    ),
    "latent map": Case(
        """data { array[2, 112] int edge; array[64] int y; }
        parameters { real a; real<lower=0> s; sum_to_zero_vector[64] x; }
        model { a ~ normal(-0.5, 0.5); s ~ lognormal(-0.5, 0.5); target += -0.5 * dot_self(x[edge[1]] - x[edge[2]]);
          y ~ poisson_log(a + s * x); }""",
        {"edge": EDGES + 1, "y": np.ones(64, int)},
        IN_BLOCK,
        simulate=counts_on_a_map,
    ),
    "latent crossed binary": Case(
        """a ~ dnorm(0, 4)  s ~ dlnorm(-0.5, 6)  r ~ dlnorm(-0.5, 6)
        for (j in 1:260) { x[j] ~ dnorm(0, 1 / s^2)  v[j] ~ dnorm(0, 1 / r^2) }
        for (i in 1:1600) { y[i] ~ dbern(ilogit(a + x[rater[i]] + v[item[i]])) }""",
        {"rater": RATER + 1, "item": ITEM + 1, "y": np.ones(1600)},
        IN_BLOCK,
    ),
}

STRATEGIES = BUGS | STAN | LATENT
