"""The models that are raced. The plants' and the coal mines' counts are published; all other data are simulated."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

MODELS, EXAMPLES = Path(__file__).with_name("models"), Path(__file__).parents[1] / "examples"


@dataclass(frozen=True)
class Case:
    title: str
    model: Path | str
    data: dict[str, Any]
    judged: list[str]  # the slowest element of these counts
    inits: dict[str, Any] = field(default_factory=dict)  # for JAGS alone


def make_cases() -> list[Case]:
    rng = np.random.default_rng(1)
    seeds = pd.read_csv(EXAMPLES / "plants.csv").Y.to_numpy()
    disasters = pd.read_csv(EXAMPLES / "coal.csv").disasters.to_numpy()
    age = np.arange(6.0) - 2.5
    sizes = rng.normal(50, 5, (40, 1)) + rng.normal(4, 0.5, (40, 1)) * age + rng.normal(0, 2, (40, 6))
    growth = {"animals": 40, "times": 6, "age": age, "y": sizes}
    x = rng.normal(size=(500, 8))
    predictor, covariates = x @ np.linspace(-1, 1, 8), {"n": 500, "p": 8, "x": x}
    cover = rng.normal(size=200)
    counts = rng.poisson(np.exp(0.7 + 0.5 * cover) * (rng.random(200) < 0.6))
    alive = np.cumprod(np.column_stack([np.ones(200), rng.random((200, 7)) < 0.8]), axis=1)
    recapture = {"animals": 200, "years": 8, "seen": alive * (rng.random((200, 8)) < 0.5)}
    detected = rng.binomial(rng.poisson(np.exp(1 + 0.5 * cover[:100]))[:, None], 0.5, (100, 3))
    treated = np.arange(150) % 2
    time = (rng.exponential(size=150) / np.exp(-3 - 0.6 * treated)) ** (1 / 1.5)
    lifetimes = {"n": 150, "treated": treated, "limit": 12, "time": np.where(time > 12, np.nan, time)}
    returns, variance = np.zeros(300), 1.0
    for t in range(300):
        returns[t] = rng.normal(0, np.sqrt(variance))
        variance = 0.2 + 0.3 * returns[t] ** 2 + 0.5 * variance
    mixed = rng.normal(np.where(rng.random(400) < 0.3, 0, 4), 1)
    return [
        Case("binomial GLMM", EXAMPLES / "plants.bug", {"Y": seeds}, ["a", "s"], {"s": 1}),
        Case("growth curves", MODELS / "growth.bug", growth, ["mu", "tau", "tau.between"]),
        Case("linear regression", MODELS / "linear.bug", covariates | {"y": rng.normal(predictor)}, ["a", "b", "tau"]),
        Case("change point", MODELS / "changepoint.bug", {"n": 112, "disasters": disasters}, ["rate", "last"]),
        Case(
            "zero-inflated Poisson",
            MODELS / "zero_inflated.bug",
            {"n": 200, "count": counts, "cover": cover},
            ["share", "a", "b"],
            {"present": np.ones(200)},
        ),
        Case(
            "capture-recapture",
            MODELS / "recapture.bug",
            recapture,
            ["survival", "detection"],
            {"alive": np.ones((200, 8))},
        ),
        Case(
            "N-mixture",
            MODELS / "abundance.bug",
            {"sites": 100, "visits": 3, "count": detected, "cover": cover[:100]},
            ["a", "b", "detection"],
            {"N": detected.max(axis=1) + 1},
        ),
        Case(
            "censored Weibull",
            MODELS / "lifetimes.bug",
            lifetimes | {"censored": 1 * (time > 12)},
            ["shape", "a", "b"],
            {"time": np.where(time > 12, 13, np.nan), "shape": 1},
        ),
        Case("binomial GLMM", MODELS / "plants.stan", {"n": 100, "Y": seeds}, ["a", "s"]),
        Case("growth curves", MODELS / "growth.stan", growth, ["mu", "between", "sigma"]),
        Case(
            "logistic regression",
            MODELS / "logistic.stan",
            covariates | {"success": rng.binomial(1, expit(predictor))},
            ["a", "b"],
        ),
        Case("GARCH", MODELS / "volatility.stan", {"n": 300, "returns": returns}, ["floor_level", "weights"]),
        Case("normal mixture", MODELS / "mixture.stan", {"n": 400, "sizes": mixed}, ["mu", "sigma", "share"]),
    ]
