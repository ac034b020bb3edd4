"""Set-up time, gradient time and memory of large models, beside stanli and beside smaller ones.

All use NUTS, as stanli does. Each figure is the best of a few fresh processes, taken in turns so that a busy machine
treats all alike.
"""

import resource
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from processes import afresh

ROUNDS = 3
TIMING_SECONDS = 1.0

PROGRAMS = {
    "plants": """
        data { int n; array[n] int seeds; }
        parameters { real a; vector[n] r; real<lower=0> s; }
        model { a ~ normal(0, 100); r ~ normal(0, s); seeds ~ binomial_logit(8, a + r); }""",
    "logistic GLMM": """
        data { int n; int groups; matrix[n, 3] x; array[n] int group; array[n] int y; }
        parameters { real a; vector[3] b; vector[groups] u; real<lower=0> s; }
        model { s ~ normal(0, 2); u ~ normal(0, s); y ~ bernoulli_logit(a + x * b + u[group]); }""",
    "hidden Markov": """
        data { int n; vector[n] z; }
        parameters { array[2] simplex[2] moves; ordered[2] mu; }
        model {
          matrix[2, n] emissions;
          for (t in 1:n) for (k in 1:2) emissions[k, t] = normal_lpdf(z[t] | mu[k], 1);
          target += hmm_marginal(emissions, [moves[1]', moves[2]'], [0.5, 0.5]');
        }""",
    "recursion": """
        data { int n; vector[n] z; }
        parameters { real<lower=0, upper=1> rate; }
        model {
          real level = 0;
          for (t in 1:n) { z[t] ~ normal(level, 1); level += rate * (z[t] - level); }
        }""",
}

IN_BUGS = {
    "plants": """model {
        for (i in 1:n) { r[i] ~ dnorm(0, 1 / s^2); logit(q[i]) <- a + r[i]; seeds[i] ~ dbin(q[i], 8) }
        a ~ dnorm(0, 1.0E-4); s ~ dunif(0, 1.0E+4) }""",
    "logistic GLMM": """model {
        for (i in 1:n) { logit(p[i]) <- a + inprod(x[i, ], b) + u[group[i]]; y[i] ~ dbern(p[i]) }
        for (j in 1:groups) { u[j] ~ dnorm(0, 1 / s^2) }
        for (k in 1:3) { b[k] ~ dflat() }
        a ~ dflat(); s ~ dnorm(0, 0.25) T(0, ) }""",
    "hidden Markov": """model {
        for (k in 1:2) { mu[k] ~ dnorm(k, 1); moves[k, 1:2] ~ ddirch(c(1, 1)) }
        state[1] ~ dcat(c(1, 1))
        for (t in 2:n) { state[t] ~ dcat(moves[state[t - 1], ]) }
        for (t in 1:n) { z[t] ~ dnorm(mu[state[t]], 1) } }""",
    "recursion": """model {
        rate ~ dunif(0, 1); level[1] <- 0
        for (t in 1:n) { z[t] ~ dnorm(level[t], 1); level[t + 1] <- level[t] + rate * (z[t] - level[t]) } }""",
}
TEXTS = {"stanli": PROGRAMS, "Stan": PROGRAMS, "BUGS": IN_BUGS}


class Figures(NamedTuple):
    set_up: float
    gradient: float
    megabytes: float


def simulate(name: str, n: int) -> dict[str, Any]:
    rng = np.random.default_rng(1)
    if name == "plants":
        return {"n": n, "seeds": rng.binomial(8, 1 / (1 + np.exp(-3 * rng.normal(size=n))))}
    if name != "logistic GLMM":
        return {"n": n, "z": rng.normal(size=n)}
    x, group = rng.normal(size=(n, 3)), rng.integers(n // 100, size=n)
    y = rng.logistic(size=n) < x @ [1, 0.5, -0.5] + rng.normal(size=n // 100)[group]
    return {"n": n, "groups": n // 100, "x": x, "group": group + 1, "y": y.astype(int)}


def load(engine: str, program: str, data: dict[str, Any]) -> Callable[[], object]:
    """Get ready to sample. Gives a function that takes one gradient."""
    if engine == "stanli":
        import stanli

        peer = stanli.Model(stan_code=program, data=data, fast_math=True)
        origin = np.full(peer.n_unconstrained, 0.1)
        return lambda: peer.log_prob_grad(origin)
    import lacewing
    from lacewing.target.plan import SamplerChoice

    target = lacewing.Model(program, data).program.target([], SamplerChoice.parse("nuts"))
    workspace, point, gradient = target.compiled.workspace(), np.full(target.dimension, 0.1), np.zeros(target.dimension)
    return lambda: target.compiled.call("density", workspace, point, gradient)


def measure(engine: str, name: str, n: int) -> Figures:
    load(engine, TEXTS[engine]["plants"], simulate("plants", 1))  # pays for the imports
    data, began = simulate(name, n), time.process_time()
    take_gradient = load(engine, TEXTS[engine][name], data)
    set_up, times = time.process_time() - began, []
    while sum(times) < TIMING_SECONDS:
        began = time.process_time()
        take_gradient()
        times.append(time.process_time() - began)
    return Figures(set_up, float(np.quantile(times, 0.1)), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def sampling_seconds(engine: str, name: str, n: int, chains: int, cores: int) -> tuple[float]:
    """Wall time of a run, after one that pays for compiling. That on a million rows is cut short."""
    import lacewing

    model, options = (
        lacewing.Model(TEXTS[engine][name], simulate(name, n)),
        {"chains": chains, "monitor": "s", "seed": 1, "sampler": "nuts"},
    )
    model.sample(warmup=0, draws=1, max_depth=1, **options)
    length = {"warmup": 20, "draws": 60, "max_depth": 5} if n >= 1_000_000 else {"draws": 1000}
    return (model.sample(cores=cores, **length, **options).run.seconds,)


def best_of(function: Callable[..., Any], *cases: tuple[Any, ...]) -> np.ndarray:
    return np.min([[afresh(function, *case) for case in cases] for _ in range(ROUNDS)], axis=0)


def main() -> None:
    print("| Model | Engine | Set-up, s | Gradient, µs | Peak memory, MB | Gradient speed, × stanli's |")
    print("|---|---|--:|--:|--:|--:|")
    for name, n in (("plants", 10_000), ("logistic GLMM", 1_000_000)):
        rows = best_of(measure, *((engine, name, n) for engine in TEXTS))
        for engine, (set_up, gradient, megabytes) in zip(TEXTS, rows, strict=True):
            figures = f"{set_up:.2f} | {1e6 * gradient:,.0f} | {megabytes:.0f} | {rows[0, 1] / gradient:.1f}"
            print(f"| {name}, {n:,} rows | {engine} | {figures} |", flush=True)
    print("\n| Ten times the rows | Language | Set-up | Gradient | Memory |\n|---|---|--:|--:|--:|")
    for name, n in (("logistic GLMM", 100_000), ("hidden Markov", 10_000), ("recursion", 10_000)):
        for engine in ("Stan", "BUGS"):
            small, large = best_of(measure, (engine, name, n), (engine, name, 10 * n))
            print(f"| {name}, from {n:,} | {engine} |", *(f"{ratio:.1f}× |" for ratio in large / small), flush=True)
    print("\n| Model | Language | Chains | One core, s | Two cores, s | Ratio |\n|---|---|--:|--:|--:|--:|")
    for name, n, chains in (("plants", 10_000, 4), ("logistic GLMM", 1_000_000, 1)):
        for engine in ("Stan", "BUGS"):
            (one,), (two,) = best_of(sampling_seconds, *((engine, name, n, chains, cores) for cores in (1, 2)))
            print(f"| {name}, {n:,} rows | {engine} | {chains} | {one:.2f} | {two:.2f} | {one / two:.2f} |", flush=True)
