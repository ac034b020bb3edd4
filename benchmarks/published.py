"""Published models with their data, as they are printed and in the form that suits Hamiltonian samplers best.

The second form is a log density on unconstrained numbers, with discrete and conjugate unknowns removed by hand. It is
written once, for any `Arrays`. The peers' environments import this file, so it needs NumPy alone.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

EXAMPLES = Path(__file__).parents[1] / "examples"


class Arrays(NamedTuple):
    exp: Callable
    log: Callable
    softplus: Callable
    lgamma: Callable
    logsumexp: Callable


class Published(NamedTuple):
    texts: list[str]  # as printed, and then any other forms for Gibbs samplers to try
    data: dict[str, Any]
    inits: dict[str, Any]  # for JAGS and NIMBLE
    judged: list[str]
    size: int
    density: Callable[[Any, Arrays], Any]
    reported: Callable[[np.ndarray], list[np.ndarray]]  # the judged, from the unconstrained


def _column(file: str, name: str) -> np.ndarray:
    return np.genfromtxt(EXAMPLES / file, delimiter=",", names=True)[name]


def _log_gamma(log_x: Any, shape: float, rate: float, m: Arrays) -> Any:
    return shape * log_x - rate * m.exp(log_x)


def _log_binomial(y: np.ndarray, trials: Any, logit: Any, m: Arrays) -> Any:
    return (logit * y - m.softplus(logit) * trials).sum()


def plants() -> Published:
    """Kubo (2012)."""
    y = _column("plants.csv", "Y")

    def density(x: Any, m: Arrays) -> Any:
        prior = -0.5e-4 * x[0] ** 2 + (1 - len(y)) * x[1] - 0.5 * ((x[2:] - x[0]) ** 2).sum() * m.exp(-2 * x[1])
        return prior + _log_binomial(y, 8, x[2:], m)

    text = """for (i in 1:100) {{ {0} \n Y[i] ~ dbin(q[i], 8) }}
        a ~ dnorm(0, 1.0E-4) \n s ~ dunif(0, 1.0E+4) \n tau <- 1 / (s * s)"""
    forms = "logit(q[i]) <- a + r[i] \n r[i] ~ dnorm(0, tau)", "logit(q[i]) <- r[i] \n r[i] ~ dnorm(a, tau)"
    texts = [text.format(form) for form in forms]
    return Published(texts, {"Y": y}, {"a": 0, "s": 1}, ["a", "s"], 102, density, lambda x: [x[0], np.exp(x[1])])


def coal() -> Published:
    """The change point of Carlin, Gelfand and Smith (1992)."""
    y = _column("coal.csv", "disasters")
    before, years = np.cumsum(y)[:-1], np.arange(1.0, len(y))

    def density(x: Any, m: Arrays) -> Any:
        given_last = x[0] * before + x[1] * (y.sum() - before) - m.exp(x[0]) * years - m.exp(x[1]) * (len(y) - years)
        return m.logsumexp(given_last) + _log_gamma(x, 1, 0.5, m).sum()

    priors = "\n last ~ dcat(weight[1:111]) \n early ~ dgamma(1, 0.5) \n late ~ dgamma(1, 0.5)"
    printed = "for (t in 1:112) { y[t] ~ dpois(early + step(t - last - 1) * (late - early)) }"
    by_totals = """for (t in 1:112) { totals[t] <- sum(y[1:t]) } \n k <- totals[last]
        zero ~ dpois(1000 - k * log(early) - (totals[112] - k) * log(late) + early * last + late * (112 - last))"""
    data, inits = {"y": y, "weight": np.full(111, 1 / 111), "zero": 0}, {"last": 50, "early": 2, "late": 2}
    texts = [printed + priors, by_totals + priors]
    return Published(texts, data, inits, ["early", "late"], 2, density, lambda x: list(np.exp(x)))


def schools() -> Published:
    """Rubin (1981)."""
    y, sd = np.array([28, 8, -3, 7, -1, 1, 18, 12.0]), np.array([15, 10, 16, 11, 9, 11, 10, 18.0])

    def density(x: Any, m: Arrays) -> Any:
        variance, share = (100 * m.exp(-m.softplus(-x[1]))) ** 2 + sd**2, x[1] - 2 * m.softplus(x[1])
        return share - 0.5e-6 * x[0] ** 2 - 0.5 * (m.log(variance) + (x[0] - y) ** 2 / variance).sum()

    text = "for (j in 1:8) {{ {0} }} \n mu ~ dnorm(0, 1.0E-6) \n s ~ dunif(0, 100)"
    forms = (
        "theta[j] ~ dnorm(mu, 1 / (s * s)) \n y[j] ~ dnorm(theta[j], 1 / (se[j] * se[j]))",
        "y[j] ~ dnorm(mu, 1 / (s * s + se[j] * se[j]))",
    )
    texts, data = [text.format(form) for form in forms], {"y": y, "se": sd}
    return Published(
        texts, data, {"mu": 0, "s": 5}, ["mu", "s"], 2, density, lambda x: [x[0], 100 / (1 + np.exp(-x[1]))]
    )


def pumps() -> Published:
    """George, Makov and Smith (1993)."""
    y = np.array([5, 1, 5, 14, 3, 19, 1, 1, 4, 22.0])
    hours = np.array([94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5])

    def density(x: Any, m: Arrays) -> Any:
        a, b = m.exp(x[0]), m.exp(x[1])
        each = m.lgamma(a + y) - m.lgamma(a) + a * x[1] - (a + y) * m.log(b + hours)
        return each.sum() + _log_gamma(x[0], 1, 1, m) + _log_gamma(x[1], 0.1, 1, m)

    text = """for (i in 1:10) { rate[i] ~ dgamma(a, b) \n y[i] ~ dpois(rate[i] * hours[i]) }
        a ~ dexp(1) \n b ~ dgamma(0.1, 1)"""
    data = {"y": y, "hours": hours}
    return Published([text], data, {"a": 1, "b": 1}, ["a", "b"], 2, density, lambda x: list(np.exp(x)))


def seeds() -> Published:
    """Crowder (1978), with a uniform prior on the sd."""
    y = np.array([10, 23, 23, 26, 17, 5, 53, 55, 32, 46, 10, 8, 10, 8, 23, 0, 3, 22, 15, 32, 3.0])
    n = np.array([39, 62, 81, 51, 39, 6, 74, 72, 51, 79, 13, 16, 30, 28, 45, 4, 12, 41, 30, 51, 7.0])
    seed, root = np.repeat([0.0, 1], [11, 10]), np.repeat([0.0, 1, 0, 1], [5, 6, 5, 5])

    def density(x: Any, m: Arrays) -> Any:
        logit = x[0] + x[1] * seed + x[2] * root + x[3] * (seed * root) + 10 * m.exp(-m.softplus(-x[4])) * x[5:]
        prior = x[4] - 2 * m.softplus(x[4]) - 0.5e-6 * (x[:4] ** 2).sum() - 0.5 * (x[5:] ** 2).sum()
        return prior + _log_binomial(y, n, logit, m)

    text = """for (i in 1:21) {{
          y[i] ~ dbin(p[i], n[i])
          logit(p[i]) <- a + b * seed[i] + d * root[i] + e * seed[i] * root[i] + {0}
        }}
        a ~ dnorm(0, 1.0E-6) \n b ~ dnorm(0, 1.0E-6) \n d ~ dnorm(0, 1.0E-6) \n e ~ dnorm(0, 1.0E-6)
        s ~ dunif(0, 10)"""
    texts = [text.format(form) for form in ("u[i] \n u[i] ~ dnorm(0, 1 / (s * s))", "s * u[i] \n u[i] ~ dnorm(0, 1)")]
    data, inits = {"y": y, "n": n, "seed": seed, "root": root}, dict.fromkeys("abde", 0) | {"s": 1}
    return Published(texts, data, inits, list("abdes"), 26, density, lambda x: [*x[:4], 10 / (1 + np.exp(-x[4]))])


MODELS = {model.__name__: model for model in (plants, coal, schools, pumps, seeds)}
