"""Models whose runs take each of the engine's turns, and ways to break a run off."""

import itertools
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pytest

import lacewing as lw
from lacewing.inference import pool
from lacewing.inference.run import Run

MEAN = "model { mu ~ dnorm(0, 0.01); for (i in 1:length(y)) { y[i] ~ dnorm(mu, 1) } }"


@dataclass
class Case:
    text: str
    data: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)


CASES = {
    "effects, summed and stepped": Case(
        """model { tau ~ dexp(1); m ~ dnorm(0, 1)
             for (i in 1:5) { u[i] ~ dnorm(m, 1 / tau^2); z[i] ~ dbern(0.7); y[i] ~ dpois(0.1 + z[i] * exp(u[i])) }
             w ~ dnorm(m, 1); v ~ dt(w, 1, 4); new ~ dnorm(m, 1) }""",
        {"y": [0, 1, 4, 2, 7], "v": 1},
        {"sampler": {"w": "metropolis"}, "keep_warmup": True, "inits": {"tau": 1}, "thin": 2},
    ),
    "divergences": Case(
        "parameters { real x; } model { target += -square(x) / 2 - 1e14 * square(fmax(x - 2, 0)); }",
        options={"draws": 1200},
    ),
    "widened count": Case("model { N ~ dpois(200); y ~ dbin(0.01, N) }", {"y": 3}),
    "latent Gaussian": Case(
        """model { s ~ dexp(1); x[1] ~ dnorm(0, 1); for (t in 2:60) { x[t] ~ dnorm(x[t - 1], 1 / s^2) }
             for (t in 1:60) { y[t] ~ dpois(exp(x[t])) } }""",
        {"y": np.arange(60) % 20 // 3},
        {"monitor": "s", "draws": 700},
    ),
    "slow mixing": Case(MEAN, {"y": [1, 2]}, {"sampler": "metropolis:0.1"}),
}


@cache
def model_of(name):
    return lw.Model(CASES[name].text, CASES[name].data)


def sample(name, **options):
    return model_of(name).sample(**{"seed": 1, **CASES[name].options, **options})


unbroken = cache(sample)


def assert_same(fit, expected):
    for ours, theirs in ((fit.draws, expected.draws), (fit.run.warmup, expected.run.warmup)):
        assert (ours is None) == (theirs is None)
        if ours is not None:
            np.testing.assert_array_equal(ours.values, theirs.values)
            np.testing.assert_equal(ours.stats, theirs.stats)
    for name in ("acceptance", "plan", "interrupted"):
        assert getattr(fit.run, name) == getattr(expected.run, name)
    assert fit.run.options["warmup"] == expected.run.options["warmup"]
    assert fit.verdict.reasons == expected.verdict.reasons


class Crash(BaseException):
    pass


@contextmanager
def breaking(rounds, error=Crash, size=70):
    """Rounds have at most `size` transitions. The error comes when the chains have moved on from the last snapshot."""
    count, save = itertools.count(), Run._save

    def save_or_break(run):
        if run.chains and next(count) == rounds:
            raise error
        save(run)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pool.Pool, "_next_round", lambda self, seconds: size)
        patch.setattr(Run, "_save", save_or_break)
        yield
