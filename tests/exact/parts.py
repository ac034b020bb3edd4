"""The parts of a random model. Each calls on one strategy, and has one unknown that is held against its exact law.

A part hangs from a number t between 0.1 and 0.9. In its text, $t stands for t, and @ for a suffix to its own names.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import special, stats

POINTS = 64
norm, poisson, binom = stats.norm.pdf, stats.poisson.pmf, stats.binom.pmf


@dataclass
class Stan:
    data: str
    parameters: str
    model: str


@dataclass
class Part:
    bugs: str
    stan: Stan | None
    data: dict
    table: Callable  # of a column of t: the unknown's values, and their joint weights with the part's data
    unknown: str = "x@"
    sampler: dict = field(default_factory=dict)


def nodes(lower, upper, points=POINTS):
    """Gauss-Legendre points and weights."""
    x, weights = special.roots_legendre(points)
    return lower + (upper - lower) * (x + 1) / 2, weights * (upper - lower) / 2


def integral(density, *edges):
    """A table by quadrature, between edges at which the density may jump. The edges may be functions of t."""

    def table(t):
        ends = [edge(t) if callable(edge) else edge + 0 * t for edge in edges]
        x, weights = map(np.hstack, zip(*itertools.starmap(nodes, itertools.pairwise(ends)), strict=True))
        return x, weights * density(t, x)

    return table


def enumerated(mass, values):
    return lambda t: (np.asarray(values, float) + 0 * t, mass(t, np.asarray(values)))


def number(rng, lower, upper, size=None):
    return np.round(rng.uniform(lower, upper, size), 2).tolist()


def simulated(rng):
    y, scale = number(rng, -1, 3), number(rng, 1, 3)
    return Part(
        f"for (i in 1:2) {{ y@[i] ~ dnorm({scale} * $t, 1) }}",
        Stan("array[2] real y@;", "", f"y@ ~ normal({scale} * $t, 1);"),
        {"y@": [y, None]},
        integral(lambda t, x: norm(y, scale * t) * norm(x, scale * t), -7, 10),
        "y@[2]",
    )


def integrated_out(rng):
    y, shape = rng.integers(0, 6, 3), int(rng.integers(1, 4))
    if rng.random() < 0.5:
        prior, likelihood = f"dgamma({shape}, 3 * $t)", "dpois(x@)"
        stan = Stan("array[3] int y@;", "real<lower=0> x@;", f"x@ ~ gamma({shape}, 3 * $t); y@ ~ poisson(x@);")
        table = integral(
            lambda t, x: stats.gamma.pdf(x, shape, scale=1 / (3 * t)) * x ** y.sum() * np.exp(-3 * x), 0, 20
        )
    else:
        y[0] = 3  # so that the density vanishes smoothly at both ends
        prior, likelihood = f"dbeta({shape}, 4 * $t)", "dbin(x@, 7)"
        stan = Stan(
            "array[3] int y@;", "real<lower=0, upper=1> x@;", f"x@ ~ beta({shape}, 4 * $t); y@ ~ binomial(7, x@);"
        )
        table = integral(lambda t, x: stats.beta.pdf(x, shape, 4 * t) * binom(y.sum(), 21, x), 0, 1)
    return Part(f"x@ ~ {prior}; for (i in 1:3) {{ y@[i] ~ {likelihood} }}", stan, {"y@": y.tolist()}, table)


def jump(rng):
    y, edge = number(rng, -1, 3), number(rng, -0.5, 1.5)
    if rng.random() < 0.5:
        return Part(
            f"x@ ~ dnorm(2 * $t, 1); y@ ~ dnorm(1.5 * step(x@ - {edge}), 1)",
            Stan("real y@;", "real x@;", f"x@ ~ normal(2 * $t, 1); y@ ~ normal(1.5 * step(x@ - {edge}), 1);"),
            {"y@": y},
            integral(lambda t, x: norm(x, 2 * t) * norm(y, 1.5 * (x >= edge)), -7, edge, 9),
        )
    y = abs(y) + 0.1
    return Part(
        "x@ ~ dgamma(3, 1 + $t); y@ ~ dunif(0, x@)",
        Stan("real y@;", "real<lower=y@> x@;", "x@ ~ gamma(3, 1 + $t); y@ ~ uniform(0, x@);"),
        {"y@": y},
        integral(lambda t, x: stats.gamma.pdf(x, 3, scale=1 / (1 + t)) / x, y, 30),
    )


def _by_last(weights, states):
    """The weights of 0 and 1 for the last of some indicators."""
    return weights @ (states[:, -1:] == [0, 1])


def mixture(rng):
    y, gap = number(rng, -1, 3, 3), number(rng, 0.5, 2)
    z = np.array(list(itertools.product((0, 1), repeat=3)))
    likelihood = norm(y, gap * z).prod(axis=1)
    return Part(
        f"for (i in 1:3) {{ z@[i] ~ dbern($t); y@[i] ~ dnorm({gap} * z@[i], 1) }}",
        Stan(
            "vector[3] y@;",
            "array[3] int<lower=0, upper=1> z@;",
            f"for (i in 1:3) {{ z@[i] ~ bernoulli($t); y@[i] ~ normal({gap} * z@[i], 1); }}",
        ),
        {"y@": y},
        enumerated(lambda t, _: _by_last(t ** z.sum(1) * (1 - t) ** (3 - z.sum(1)) * likelihood, z), (0, 1)),
        "z@[3]",
    )


def chain(rng):
    length, revival = int(rng.integers(3, 7)), rng.choice([0, 0.3]).item()
    y, z = number(rng, -0.5, 2, length), np.array(list(itertools.product((0, 1), repeat=length)))
    before, after = z[:, :-1], z[:, 1:]
    fixed = norm(y, 1.5 * z).prod(1) * np.where(before, 1, np.where(after, revival, 1 - revival)).prod(1)
    stays, leaves = (before * after).sum(1), (before * (1 - after)).sum(1)
    chance = f"z@[i - 1] * $t + (1 - z@[i - 1]) * {revival}"
    return Part(
        f"z@[1] ~ dbern(0.5); for (i in 2:{length}) {{ z@[i] ~ dbern({chance}) }}\n"
        f"for (i in 1:{length}) {{ y@[i] ~ dnorm(1.5 * z@[i], 1) }}",
        Stan(
            f"vector[{length}] y@;",
            f"array[{length}] int<lower=0, upper=1> z@;",
            f"z@[1] ~ bernoulli(0.5); for (i in 2:{length}) z@[i] ~ bernoulli({chance});\n"
            f"for (i in 1:{length}) y@[i] ~ normal(1.5 * z@[i], 1);",
        ),
        {"y@": y},
        enumerated(lambda t, _: _by_last(t**stays * (1 - t) ** leaves * fixed, z), (0, 1)),
        f"z@[{length}]",
    )


def count(rng):
    mean, chance = int(rng.choice([4, 15, 50])), number(rng, 0.05, 0.6)
    y, most = rng.binomial(rng.poisson(mean / 2), chance, 2), 2 * mean + 25
    return Part(
        f"x@ ~ dpois({mean} * $t); for (i in 1:2) {{ y@[i] ~ dbin({chance}, x@) }}",
        Stan(
            "array[2] int y@;",
            f"int<lower=max(y@), upper={most}> x@;",
            f"x@ ~ poisson({mean} * $t); y@ ~ binomial(x@, {chance});",
        ),
        {"y@": y.tolist()},
        enumerated(
            lambda t, n: poisson(n, mean * t) * binom(y[0], n, chance) * binom(y[1], n, chance), range(most + 1)
        ),
    )


def linked_indicators(rng):
    y = number(rng, 1, 7)
    others = np.arange(8)

    def mass(t, last):
        return binom(last, 1, t) * (binom(others, 7, t) @ norm(y, others[:, None] + last))

    return Part(
        "for (i in 1:8) { z@[i] ~ dbern($t) }\ny@ ~ dnorm(sum(z@), 1)",
        Stan("real y@;", "array[8] int<lower=0, upper=1> z@;", "z@ ~ bernoulli($t); y@ ~ normal(sum(z@), 1);"),
        {"y@": y},
        enumerated(mass, (0, 1)),
        "z@[8]",
    )


def open_population(rng):
    y, arrivals = rng.integers(0, 6, 2).tolist(), number(rng, 0.2, 2)
    n = np.arange(30)

    def mass(t, totals):
        """Survivors of a Poisson count are Poisson too, and so are those of the part of it that was not seen."""
        seen = binom(n, y[0], t[..., None])
        unseen = poisson(totals[:, None] - n, (2 * t + arrivals)[..., None])
        return (seen * unseen).sum(axis=-1) * binom(y[1], totals, 0.5)

    return Part(
        f"n@ ~ dpois(4); s@ ~ dbin($t, n@); r@ ~ dpois({arrivals}); x@ <- s@ + r@\n"
        "y@[1] ~ dbin(0.5, n@); y@[2] ~ dbin(0.5, x@)",
        None,
        {"y@": y},
        enumerated(mass, range(30)),
    )


def linked_counts(rng):
    mean, noise = int(rng.choice([1, 6, 40])), number(rng, 0.7, 3)
    y = round(rng.poisson(mean) + noise * rng.normal(), 1)

    def mass(t, last):
        others = np.arange(4 * mean + 20)
        return poisson(last, mean * t) * (poisson(others, 2 * mean * t) @ norm(y, others[:, None] + last, noise))

    return Part(
        f"for (i in 1:3) {{ x@[i] ~ dpois({mean} * $t) }}\ny@ ~ dnorm(sum(x@), {noise**-2})",
        Stan("real y@;", "array[3] int<lower=0> x@;", f"x@ ~ poisson({mean} * $t); y@ ~ normal(sum(x@), {noise});"),
        {"y@": y},
        enumerated(mass, range(2 * mean + 14)),
        "x@[3]",
    )


def _on_request(method):
    def part(rng):
        y = number(rng, -1, 3)
        if rng.random() < 0.5:
            bugs, stan, likelihood = "dnorm(x@, 1)", "normal(x@, 1)", lambda x: norm(y, x)
        else:
            bugs, stan, likelihood = "dlogis(x@, 2)", "logistic(x@, 0.5)", lambda x: stats.logistic.pdf(y, x, 0.5)
        return Part(
            f"x@ ~ dnorm(2 * $t, 1); y@ ~ {bugs}",
            Stan("real y@;", "real x@;", f"x@ ~ normal(2 * $t, 1); y@ ~ {stan};") if method != "gibbs" else None,
            {"y@": y},
            integral(lambda t, x: norm(x, 2 * t) * likelihood(x), -5, 7),
            sampler={"x@": method},
        )

    return part


def effects(rng):
    noise = rng.choice([0.25, 1, 2]).item()
    y = np.round(rng.normal(1, 1, (3, 1)) + rng.normal(0, noise, (3, 2)), 2)

    def density(t, scale):
        return np.exp(-scale) * np.prod([norm(m, 2 * t, np.hypot(scale, noise / 2**0.5)) for m in y.mean(1)], axis=0)

    return Part(
        "x@ ~ dexp(1); for (j in 1:3) { u@[j] ~ dnorm(2 * $t, 1 / x@^2)\n"
        f"for (i in 1:2) {{ y@[j, i] ~ dnorm(u@[j], {noise**-2}) }} }}",
        Stan(
            "array[3] vector[2] y@;",
            "real<lower=0> x@; vector[3] u@;",
            f"x@ ~ exponential(1); u@ ~ normal(2 * $t, x@); for (j in 1:3) y@[j] ~ normal(u@[j], {noise});",
        ),
        {"y@": y.tolist()},
        integral(density, 0, 2, 22),
    )


def censoring(rng):
    lower = number(rng, 0.2, 1.5)
    upper = round(lower + number(rng, 0.3, 3), 2)
    form = rng.integers(3)
    seen = [f"C({lower}, {upper})", f"; k@ ~ dinterval(x@[2], c({lower}, {upper}))", "; k@ ~ dround(x@[2], 0)"][form]
    lower, upper = (1.5, 2.5) if form == 2 else (lower, upper)
    y = number(rng, 0.1, 2)
    return Part(
        f"x@[1] ~ dweib(2, $t); x@[2] ~ dweib(2, $t) {seen}",
        Stan("", f"array[2] real<lower={lower}, upper={upper}> x@;", f"[{y}, x@[2]]' ~ weibull(2, inv_sqrt($t));"),
        {"x@": [y, None]} | ({"k@": int(form)} if form else {}),
        integral(lambda t, x: t**2 * x * np.exp(-t * (x**2 + y**2)), lower, upper),
        "x@[2]",
    )


def truncation(rng):
    lower, y, n = number(rng, -1, 2), number(rng, -1, 3), int(rng.integers(1, 5))
    upper = round(lower + number(rng, 0.5, 4), 2)

    def density(t, x):
        kept = special.ndtr(upper - 3 * t) - special.ndtr(lower - 3 * t)
        return norm(x, 3 * t) / kept * norm(y, x) * poisson(n, 3 * t) / -np.expm1(-3 * t)

    return Part(
        f"x@ ~ dnorm(3 * $t, 1) T({lower}, {upper}); y@ ~ dnorm(x@, 1); n@ ~ dpois(3 * $t) T(1, )",
        Stan(
            "real y@; int n@;",
            f"real<lower={lower}, upper={upper}> x@;",
            f"x@ ~ normal(3 * $t, 1) T[{lower}, {upper}]; y@ ~ normal(x@, 1); n@ ~ poisson(3 * $t) T[1, ];",
        ),
        {"y@": y, "n@": n},
        integral(density, lower, upper),
    )


def observed_sum(rng):
    total, slope = int(rng.integers(2, 12)), rng.choice([0, 0.5]).item()
    if rng.random() < 0.5:
        return Part(
            f"x@ ~ dpois(6 * $t); w@ ~ dpois(2 + {slope} * x@); total@ ~ dsum(x@, w@)",
            Stan(
                "int total@;",
                "int<lower=0, upper=total@> x@;",
                f"x@ ~ poisson(6 * $t); total@ - x@ ~ poisson(2 + {slope} * x@);",
            ),
            {"total@": total},
            enumerated(lambda t, x: poisson(x, 6 * t) * poisson(total - x, 2 + slope * x), range(total + 1)),
        )
    return Part(
        f"x@ ~ dgamma(2, $t); w@ ~ dgamma(3, 1 + {slope} * x@); total@ ~ dsum(x@, w@)",
        Stan(
            "real total@;",
            "real<lower=0, upper=total@> x@;",
            f"x@ ~ gamma(2, $t); total@ - x@ ~ gamma(3, 1 + {slope} * x@);",
        ),
        {"total@": total},
        integral(
            lambda t, x: t**2 * x * np.exp(-t * x) * stats.gamma.pdf(total - x, 3, scale=1 / (1 + slope * x)), 0, total
        ),
    )


@dataclass
class Strategy:
    make: Callable  # a part, of a random generator
    shown_by: str  # a pattern for the plan's lines on that part


STRATEGIES = {
    "simulated": Strategy(simulated, "y@ simulated"),
    "integrated out": Strategy(integrated_out, "x@ integrated out"),
    "slice": Strategy(jump, "x@ slice the density has jumps"),
    "summed out": Strategy(mixture, "z@ summed out"),
    "chain of states": Strategy(chain, "z@ summed out"),
    "unbounded count": Strategy(count, "x@ summed out up to"),
    "enumeration": Strategy(linked_indicators, "z@ enumeration"),
    "open population": Strategy(open_population, "s@ (summed out|moved jointly|slice)"),
    "linked counts": Strategy(linked_counts, "x@ moved jointly"),
    "Gibbs": Strategy(_on_request("gibbs"), "x@ Gibbs"),
    "Metropolis": Strategy(_on_request("metropolis"), "x@ Metropolis"),
    "centring": Strategy(effects, "u@ NUTS .*centred"),
    "censoring": Strategy(censoring, "x@ simulated .*censored"),
    "truncation": Strategy(truncation, "x@ NUTS"),
    "observed sum": Strategy(observed_sum, "[xw]@ .* follows from"),
}
