"""Set-up time, gradient time and memory of large Stan models, beside stanli (`pip install stanli`).

Run `python benchmarks/stan_scaling.py`. Each figure comes from a fresh process with an empty cache, and is the best
of a few such processes, taken in turns so that a busy machine treats all alike.
"""

import os
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, NamedTuple

import numpy as np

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
    from lacewing.model.plan import SamplerChoice

    target = lacewing.Model(program, data).program.target([], SamplerChoice.parse("auto"))
    workspace, point, gradient = target.compiled.workspace(), np.full(target.dimension, 0.1), np.zeros(target.dimension)
    return lambda: target.compiled.call("density", workspace, point, gradient)


def measure(engine: str, name: str, n: int) -> Figures:
    load(engine, "parameters { real x; } model { x ~ normal(0, 1); }", {})  # pays for the imports
    data, began = simulate(name, n), time.process_time()
    take_gradient = load(engine, PROGRAMS[name], data)
    set_up, times = time.process_time() - began, []
    while sum(times) < TIMING_SECONDS:
        began = time.process_time()
        take_gradient()
        times.append(time.process_time() - began)
    return Figures(set_up, float(np.quantile(times, 0.1)), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def sampling_seconds(name: str, n: int, chains: int, cores: int) -> tuple[float]:
    """Wall time of a short run, after one that pays for compiling."""
    import lacewing

    model, options = lacewing.Model(PROGRAMS[name], simulate(name, n)), {"chains": chains, "monitor": "s", "seed": 1}
    model.sample(warmup=0, draws=1, max_depth=1, **options)
    return (model.sample(warmup=20, draws=60, max_depth=5, cores=cores, **options).run.seconds,)


def best_of(function: Callable[..., Any], *cases: tuple[Any, ...]) -> np.ndarray:
    def afresh(case: tuple[Any, ...]) -> Any:
        with tempfile.TemporaryDirectory() as cache:
            os.environ["LACEWING_CACHE_DIR"] = cache
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                return process.submit(function, *case).result()

    return np.min([[afresh(case) for case in cases] for _ in range(ROUNDS)], axis=0)


def compare(*cases: tuple[str, str, int]) -> None:
    rows = best_of(measure, *cases)
    for (engine, name, n), (set_up, gradient, megabytes) in zip(cases, rows, strict=True):
        print(f"{name:14} {n:9,} {engine:9} {set_up:8.2f} s {1e6 * gradient:9,.0f} µs {megabytes:6.0f} MB")
    print("{:34} {:8.1f} x {:9.1f} x  {:6.1f} x".format("ratio", *rows[1] / rows[0]), end="\n\n", flush=True)


def main() -> None:
    print(f"{'':34} {'set-up':>10} {'gradient':>12} {'memory':>9}")
    for name, n in (("plants", 10_000), ("logistic GLMM", 1_000_000)):
        compare(("lacewing", name, n), ("stanli", name, n))
    for name in ("logistic GLMM", "hidden Markov", "recursion"):
        compare(("lacewing", name, 100_000), ("lacewing", name, 1_000_000))
    for name, n, chains in (("plants", 10_000, 4), ("logistic GLMM", 1_000_000, 1)):
        (one,), (two,) = best_of(sampling_seconds, *((name, n, chains, cores) for cores in (1, 2)))
        print(f"{name}, {chains} chain(s): {one:.2f} s on one core, {two:.2f} s on two, {one / two:.2f} x")


if __name__ == "__main__":
    main()
