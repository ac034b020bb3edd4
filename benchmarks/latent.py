"""Latent Gaussian models at three sizes: the time and the memory that a default run takes to converge."""

import resource
import time
from typing import Any

import numpy as np
from processes import afresh

SERIES = """model {
  x[1] ~ dnorm(0, 0.04)
  for (t in 2:n) { x[t] ~ dnorm(x[t - 1], 1 / s^2) }
  for (t in 1:n) { y[t] ~ dpois(exp(x[t])) }
  s ~ dnorm(0, 1) T(0, ) }"""
MAP = """data { int n; int m; array[2, m] int edge; array[n] int y; }
parameters { real a; vector<lower=0>[2] s; sum_to_zero_vector[n] space; vector[n] area; }
model {
  target += -0.5 * dot_self(space[edge[1]] - space[edge[2]]);
  area ~ std_normal(); s ~ std_normal();
  y ~ poisson_log(a + s[1] * space + s[2] * area); }"""
RATINGS = """model {
  for (i in 1:n) { y[i] ~ dnorm(a + b * x[i] + u[rater[i]] + v[item[i]], 1 / s[3]^2) }
  for (j in 1:raters) { u[j] ~ dnorm(0, 1 / s[1]^2) }
  for (k in 1:items) { v[k] ~ dnorm(0, 1 / s[2]^2) }
  for (k in 1:3) { s[k] ~ dnorm(0, 1) T(0, ) }
  a ~ dnorm(0, 0.01); b ~ dnorm(0, 1) }"""


def series(rng: np.random.Generator, n: int) -> dict[str, Any]:
    """The walk is pulled back gently, so that the counts stay of one size however long it is."""
    from scipy.signal import lfilter

    return {"n": n, "y": rng.poisson(np.exp(2 + lfilter([1], [1, -0.998], rng.normal(0, 0.05, n))))}


def areas(rng: np.random.Generator, n: int) -> dict[str, Any]:
    """A square grid, numbered at random. The cosine transform makes its autoregression diagonal."""
    from scipy.fft import idctn

    side = round(n**0.5)
    cells, line = rng.permutation(side**2).reshape(side, side), 2 - 2 * np.cos(np.pi * np.arange(side) / side)
    edge = np.hstack([[cells[:, :-1].ravel(), cells[:, 1:].ravel()], [cells[:-1].ravel(), cells[1:].ravel()]])
    precisions = line + line[:, None]
    precisions[0, 0] = np.inf
    space, y = idctn(rng.normal(size=cells.shape) / np.sqrt(precisions), norm="ortho"), np.zeros(side**2, int)
    y[cells] = rng.poisson(np.exp(3 + 0.4 * space + rng.normal(0, 0.2, cells.shape)))
    return {"n": side**2, "m": edge.shape[1], "edge": edge + 1, "y": y}


def ratings(rng: np.random.Generator, n: int) -> dict[str, Any]:
    raters, items = n // 20, n // 80
    rater, item, x = rng.integers(raters, size=n), (items * rng.random(n) ** 2).astype(int), rng.normal(size=n)
    y = 3 + 0.2 * x + rng.normal(0, 0.5, raters)[rater] + rng.normal(0, 0.8, items)[item] + rng.normal(size=n)
    return {"n": n, "raters": raters, "items": items, "rater": rater + 1, "item": item + 1, "x": x, "y": y}


CASES = {
    "counts in a series": (SERIES, series, 100_000),
    "areas of a map": (MAP, areas, 10_000),
    "crossed ratings": (RATINGS, ratings, 1_000_000),
}


def measure(name: str, n: int) -> tuple[float, float, int, bool]:
    """CPU seconds from the text to the verdict, with an empty code cache, and peak megabytes."""
    import lacewing

    text, simulate, _ = CASES[name]
    data, began = simulate(np.random.default_rng(1), n), time.process_time()
    fit = lacewing.fit(text, data, monitor="s", cores=1, seed=1, progress=False)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return time.process_time() - began, megabytes, fit.draws.length, fit.converged


def main() -> None:
    print("| Model | CPU s | Peak memory, MB | Draws a chain | Converged |\n|---|--:|--:|--:|---|")
    for name, (*_, largest) in CASES.items():
        for n in (largest // 100, largest // 10, largest):
            seconds, megabytes, draws, converged = afresh(measure, name, n)
            print(f"| {n:,} {name} | {seconds:.1f} | {megabytes:.0f} | {draws:,} | {converged} |", flush=True)
