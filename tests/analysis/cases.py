"""Models, data and fits that several tests share."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import lacewing as lw

EXAMPLES = Path(__file__).parents[2] / "examples"
SEEDS = pd.read_csv(EXAMPLES / "plants.csv")["Y"].to_numpy(float)
# Seeds that survive out of 8, on 20 plants (Kubo 2012).
FEW_SEEDS = np.repeat(np.arange(9), [1, 2, 1, 3, 6, 6, 1, 0, 0])
# British coal-mining disasters a year, from 1851 to 1962.
_BY_YEAR = "45410434063340263354531441553425223421321111130010110031"
_BY_YEAR += "03220111010100021000110223112111124200014000100000100100"
DISASTERS = np.array(list(_BY_YEAR), float)

BINOMIAL = "model { for (i in 1:length(Y)) { Y[i] ~ dbin(q, 8) }  q ~ dunif(0, 1) }"
PLANTS_STAN = """
data { int N; array[N] int Y; }
parameters { real a; real<lower=0> s; vector[N] z; }
transformed parameters { vector[N] r = s * z; }
model { Y ~ binomial_logit(8, a + r); z ~ std_normal(); a ~ normal(0, 100); }
"""
LINE = {
    "bugs": """model {
      for (i in 1:N) { mu[i] <- b[1] + b[2] * x[i];  y[i] ~ dnorm(mu[i], 4) }
      for (j in 1:2) { b[j] ~ dnorm(0, 0.25) }
    }""",
    "stan": """
      data { int N; vector[N] x; vector[N] y; }
      parameters { vector[2] b; }
      transformed parameters { vector[N] mu = b[1] + b[2] * x; }
      model { y ~ normal(mu, 0.5); b ~ normal(0, 2); }
    """,
}
X = np.linspace(-1, 1, 12)
LINE_DATA = {"N": 12, "x": X, "y": 1 + 2 * X + 0.6 * np.sin(5.1 * np.arange(12))}
DESIGN = np.column_stack([np.ones(12), X])
LINE_COVARIANCE = np.linalg.inv(4 * DESIGN.T @ DESIGN + 0.25 * np.eye(2))
LINE_MEAN = LINE_COVARIANCE @ (4 * DESIGN.T @ LINE_DATA["y"])


@cache
def plants():
    return lw.fit(EXAMPLES / "plants.bug", EXAMPLES / "plants.csv", seed=1, draws=1000)


@cache
def binomial():
    return lw.fit(BINOMIAL, {"Y": SEEDS}, seed=1, draws=1000)


@cache
def line(language):
    return lw.fit(LINE[language], LINE_DATA, seed=1, draws=1000)


def pooled(array):
    return array.values.reshape(-1, *array.shape[2:])
