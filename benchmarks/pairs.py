"""Ten models, each written as a BUGS user and as a Stan user would, with the same posterior. The data are simulated."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit


class Pair(NamedTuple):
    bugs: str
    stan: str
    data: dict[str, Any]
    judged: list[str]


def mixture(rng: np.random.Generator, n: int) -> Pair:
    bugs = """model {
        share ~ dbeta(2, 2); mu[1] ~ dnorm(0, 1); mu[2] ~ dnorm(4, 1); sigma ~ dexp(1)
        for (i in 1:n) { z[i] ~ dbern(share); y[i] ~ dnorm(mu[z[i] + 1], 1 / sigma^2) } }"""
    stan = """
        data { int n; vector[n] y; }
        parameters { real<lower=0, upper=1> share; vector[2] mu; real<lower=0> sigma;
                     array[n] int<lower=0, upper=1> z; }
        model {
          share ~ beta(2, 2); mu ~ normal([0, 4], 1); sigma ~ exponential(1); z ~ bernoulli(share);
          for (i in 1:n) y[i] ~ normal(mu[z[i] + 1], sigma);
        }"""
    return Pair(bugs, stan, {"n": n, "y": rng.normal(4 * (rng.random(n) < 0.7))}, ["share", "mu", "sigma"])


def hidden_markov(rng: np.random.Generator, n: int) -> Pair:
    bugs = """model {
        for (k in 1:2) { moves[k, 1:2] ~ ddirch(c(2, 2)); mu[k] ~ dnorm(3 * k, 1) }
        state[1] ~ dcat(c(0.5, 0.5))
        for (t in 2:n) { state[t] ~ dcat(moves[state[t - 1], ]) }
        for (t in 1:n) { y[t] ~ dnorm(mu[state[t]], 1) } }"""
    stan = """
        data { int n; vector[n] y; }
        parameters { array[2] simplex[2] moves; vector[2] mu; array[n] int<lower=1, upper=2> state; }
        model {
          for (k in 1:2) { moves[k] ~ dirichlet([2, 2]'); mu[k] ~ normal(3 * k, 1); }
          state[1] ~ categorical([0.5, 0.5]');
          for (t in 2:n) state[t] ~ categorical(moves[state[t - 1]]);
          y ~ normal(mu[state], 1);
        }"""
    state = np.cumsum(rng.random(n) < 0.15) % 2
    return Pair(bugs, stan, {"n": n, "y": rng.normal(3 + 3 * state)}, ["moves", "mu"])


def n_mixture(rng: np.random.Generator, n: int) -> Pair:
    bugs = """model {
        a ~ dnorm(0, 0.25); b ~ dnorm(0, 0.25); p ~ dunif(0, 1)
        for (i in 1:n) { N[i] ~ dpois(exp(a + b * x[i])); for (j in 1:3) { y[i, j] ~ dbin(p, N[i]) } } }"""
    stan = """
        data { int n; vector[n] x; array[n, 3] int y; }
        parameters { real a; real b; real<lower=0, upper=1> p; array[n] int<lower=0> N; }
        model {
          a ~ normal(0, 2); b ~ normal(0, 2); N ~ poisson_log(a + b * x);
          for (i in 1:n) y[i] ~ binomial(N[i], p);
        }"""
    x = rng.normal(size=n)
    y = rng.binomial(rng.poisson(np.exp(1 + 0.5 * x))[:, None], 0.6, (n, 3))
    return Pair(bugs, stan, {"n": n, "x": x, "y": y}, ["a", "b", "p"])


def occupancy(rng: np.random.Generator, n: int) -> Pair:
    bugs = """model {
        a ~ dnorm(0, 0.25); b ~ dnorm(0, 0.25); p ~ dunif(0, 1)
        for (i in 1:n) {
          logit(psi[i]) <- a + b * x[i]; z[i] ~ dbern(psi[i])
          for (j in 1:4) { y[i, j] ~ dbern(z[i] * p) }
        } }"""
    stan = """
        data { int n; vector[n] x; array[n, 4] int y; }
        parameters { real a; real b; real<lower=0, upper=1> p; array[n] int<lower=0, upper=1> z; }
        model {
          a ~ normal(0, 2); b ~ normal(0, 2); z ~ bernoulli_logit(a + b * x);
          for (i in 1:n) y[i] ~ bernoulli(z[i] * p);
        }"""
    x = rng.normal(size=n)
    y = rng.binomial(1, 0.4 * (rng.random(n) < expit(0.5 + x))[:, None], (n, 4))
    return Pair(bugs, stan, {"n": n, "x": x, "y": y}, ["a", "b", "p"])


def change_point(rng: np.random.Generator, n: int) -> Pair:
    bugs = """model {
        early ~ dexp(0.2); late ~ dexp(0.2); last ~ dcat(rep(1, n))
        for (t in 1:n) { y[t] ~ dpois(ifelse(t <= last, early, late)) } }"""
    stan = """
        data { int n; array[n] int y; }
        parameters { real<lower=0> early; real<lower=0> late; int<lower=1, upper=n> last; }
        model {
          early ~ exponential(0.2); late ~ exponential(0.2);
          for (t in 1:n) y[t] ~ poisson(t <= last ? early : late);
        }"""
    y = rng.poisson(np.where(np.arange(n) < 0.4 * n, 4, 1))
    return Pair(bugs, stan, {"n": n, "y": y}, ["early", "late", "last"])


def conjugate_hierarchy(rng: np.random.Generator, n: int) -> Pair:
    bugs = """model {
        shape ~ dexp(0.5); rate ~ dgamma(1, 1)
        for (i in 1:n) { theta[i] ~ dgamma(shape, rate); y[i] ~ dpois(theta[i] * exposure[i]) } }"""
    stan = """
        data { int n; vector[n] exposure; array[n] int y; }
        parameters { real<lower=0> shape; real<lower=0> rate; vector<lower=0>[n] theta; }
        model {
          shape ~ exponential(0.5); rate ~ gamma(1, 1);
          theta ~ gamma(shape, rate); y ~ poisson(theta .* exposure);
        }"""
    exposure = rng.uniform(1, 20, n)
    y = rng.poisson(rng.gamma(2, 0.5, n) * exposure)
    return Pair(bugs, stan, {"n": n, "exposure": exposure, "y": y}, ["shape", "rate"])


def glmm(rng: np.random.Generator, n: int) -> Pair:
    bugs = """model {
        a ~ dnorm(0, 0.25); b ~ dnorm(0, 0.25); s ~ dexp(1)
        for (j in 1:groups) { u[j] ~ dnorm(0, 1 / s^2) }
        for (i in 1:n) { logit(p[i]) <- a + b * x[i] + u[group[i]]; y[i] ~ dbern(p[i]) } }"""
    stan = """
        data { int n; int groups; vector[n] x; array[n] int group; array[n] int y; }
        parameters { real a; real b; real<lower=0> s; vector[groups] u; }
        model {
          a ~ normal(0, 2); b ~ normal(0, 2); s ~ exponential(1); u ~ normal(0, s);
          y ~ bernoulli_logit(a + b * x + u[group]);
        }"""
    x, group = rng.normal(size=4 * n), np.arange(4 * n) % (n // 5)
    y = rng.binomial(1, expit(x + rng.normal(size=n // 5)[group]))
    return Pair(bugs, stan, {"n": 4 * n, "groups": n // 5, "x": x, "group": group + 1, "y": y}, ["a", "b", "s"])


def censored(rng: np.random.Generator, n: int) -> Pair:
    bugs = """model {
        a ~ dnorm(0, 0.25); b ~ dnorm(0, 0.25); sigma ~ dexp(1)
        for (i in 1:n) { y[i] ~ dlnorm(a + b * x[i], 1 / sigma^2); is_late[i] ~ dinterval(y[i], limit) } }"""
    stan = """
        data { int n; vector[n] x; vector[n] y; array[n] int is_late; real limit; }
        parameters { real a; real b; real<lower=0> sigma; }
        model {
          a ~ normal(0, 2); b ~ normal(0, 2); sigma ~ exponential(1);
          for (i in 1:n)
            if (is_late[i]) target += lognormal_lccdf(limit | a + b * x[i], sigma);
            else y[i] ~ lognormal(a + b * x[i], sigma);
        }"""
    x = rng.normal(size=n)
    y = rng.lognormal(1 + 0.5 * x)
    data = {"n": n, "x": x, "y": np.where(y > 5, np.nan, y), "is_late": 1 * (y > 5), "limit": 5}
    return Pair(bugs, stan, data, ["a", "b", "sigma"])


def missing_covariates(rng: np.random.Generator, n: int) -> Pair:
    bugs = """model {
        a ~ dnorm(0, 0.25); b ~ dnorm(0, 0.25); c ~ dnorm(0, 0.25); m ~ dnorm(0, 1); share ~ dunif(0, 1)
        for (i in 1:n) {
          x[i] ~ dnorm(m, 1); smokes[i] ~ dbern(share); y[i] ~ dpois(exp(a + b * x[i] + c * smokes[i]))
        } }"""
    stan = """
        data { int n; vector[n] x; array[n] int<lower=0, upper=1> smokes; array[n] int y; }
        parameters { real a; real b; real c; real m; real<lower=0, upper=1> share; }
        model {
          a ~ normal(0, 2); b ~ normal(0, 2); c ~ normal(0, 2); m ~ normal(0, 1);
          x ~ normal(m, 1); smokes ~ bernoulli(share); y ~ poisson_log(a + b * x + c * to_vector(smokes));
        }"""
    x, smokes = rng.normal(size=n), rng.binomial(1, 0.3, n)
    y, is_lost = rng.poisson(np.exp(1 + 0.4 * x + 0.5 * smokes)), rng.random((2, n)) < 0.15
    data = {"n": n, "x": np.where(is_lost[0], np.nan, x), "smokes": np.where(is_lost[1], np.nan, smokes), "y": y}
    return Pair(bugs, stan, data, ["a", "b", "c", "m", "share"])


def state_space(rng: np.random.Generator, n: int) -> Pair:
    bugs = """model {
        step ~ dexp(1); noise ~ dexp(1); level[1] ~ dnorm(0, 0.01)
        for (t in 2:n) { level[t] ~ dnorm(level[t - 1], 1 / step^2) }
        for (t in 1:n) { y[t] ~ dnorm(level[t], 1 / noise^2) } }"""
    stan = """
        data { int n; vector[n] y; }
        parameters { real<lower=0> step; real<lower=0> noise; vector[n] level; }
        model {
          step ~ exponential(1); noise ~ exponential(1); level[1] ~ normal(0, 10);
          level[2:n] ~ normal(level[1:n - 1], step); y ~ normal(level, noise);
        }"""
    return Pair(bugs, stan, {"n": n, "y": rng.normal(np.cumsum(rng.normal(0, 0.5, n)))}, ["step", "noise"])


MAKERS = {
    "mixture": mixture,
    "hidden Markov chain": hidden_markov,
    "N-mixture": n_mixture,
    "occupancy": occupancy,
    "change point": change_point,
    "conjugate hierarchy": conjugate_hierarchy,
    "GLMM": glmm,
    "censored": censored,
    "missing covariates": missing_covariates,
    "state space": state_space,
}


def make_pairs(n: int) -> dict[str, Pair]:
    return {title: make(np.random.default_rng(1), n) for title, make in MAKERS.items()}
