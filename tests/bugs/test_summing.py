"""Each pattern of summing out, against enumeration of every joint state with SciPy's densities."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from bugs.posteriors import assert_moments, fit, moments, weighted_moments
from scipy import special, stats

import lacewing as lw

bern, binom, pois, norm = stats.bernoulli.pmf, stats.binom.pmf, stats.poisson.pmf, stats.norm.pdf


@dataclass
class Pattern:
    """`joint(a, b, state)` is the density of the data and the state, given two probabilities."""

    body: str
    data: dict
    states: dict
    joint: object

    def weights(self, a, b):
        states = list(itertools.product(*self.states.values()))
        return np.array(states), np.array([self.joint(a, b, np.array(state)) for state in states])


def binary(*labels):
    return dict.fromkeys(labels, (0, 1))


def seen(y, p):
    return np.prod(bern(y, p)[~np.isnan(y)])


def survival(a, b, z):
    alive = np.column_stack([[1, 1], z.reshape(2, 3)])
    return np.prod(bern(alive[:, 1:], a * alive[:, :-1])) * np.prod(bern([[0, 1, 0], [0, 0, 0]], b * alive[:, 1:]))


def three_states(a, b, z):
    moves = np.array([[a, 1 - a, 0], [0.2, b, 1], [0, 0, 1]])
    path = np.append(1, z) - 1
    return np.prod((moves / moves.sum(axis=1, keepdims=True))[path[:-1], path[1:]]) * np.prod(
        norm([1.2, 2.1, 1.4, 3], z, 1)
    )


PATTERNS = {
    "zero inflation": Pattern(
        "for (i in 1:4) { z[i] ~ dbern(a); y[i] ~ dpois(z[i] * 4 * b) }",
        {"y": [0, 3, 0, 1]},
        binary("z[1]", "z[2]", "z[3]", "z[4]"),
        lambda a, b, z: np.prod(bern(z, a) * pois([0, 3, 0, 1], 4 * b * z)),
    ),
    "occupancy with a missed visit": Pattern(
        """for (i in 1:3) { z[i] ~ dbern(a); for (j in 1:2) { logit(p[i, j]) <- logit(b) + x[j]
        y[i, j] ~ dbern(z[i] * p[i, j]) } }""",
        {"y": [[0, 0], [1, None], [None, 0]], "x": [-0.5, 1]},
        binary("z[1]", "z[2]", "z[3]"),
        lambda a, b, z: (
            np.prod(bern(z, a))
            * seen(
                np.array([[0, 0], [1, np.nan], [np.nan, 0]]),
                np.outer(z, special.expit(special.logit(b) + np.array([-0.5, 1]))),
            )
        ),
    ),
    "mixture by a computed index": Pattern(
        """w[1] <- a; w[2] <- 0.5; w[3] <- 1
        for (k in 1:3) { m[k] <- k * b } for (i in 1:3) { z[i] ~ dcat(w); y[i] ~ dnorm(m[z[i]], 4) }""",
        {"y": [0.3, 2.0, 1.1]},
        dict.fromkeys(("z[1]", "z[2]", "z[3]"), (1, 2, 3)),
        lambda a, b, z: np.prod(np.array([a, 0.5, 1])[z - 1] / (a + 1.5) * norm([0.3, 2, 1.1], z * b, 0.5)),
    ),
    "capture and recapture": Pattern(
        """for (i in 1:2) { z[i, 1] <- 1; for (t in 2:4) { z[i, t] ~ dbern(a * z[i, t - 1])
        y[i, t] ~ dbern(b * z[i, t]) } }""",
        {"y": [[1, 0, 1, 0], [1, 0, 0, 0]]},
        binary(*(f"z[{i},{t}]" for i in (1, 2) for t in (2, 3, 4))),
        survival,
    ),
    "hidden chain with three states": Pattern(
        """P[1, 1:3] <- c(a, 1 - a, 0); P[2, 1:3] <- c(0.2, b, 1); P[3, 1:3] <- c(0, 0, 1); z[1] <- 1
        for (t in 2:5) { z[t] ~ dcat(P[z[t - 1], ]); y[t - 1] ~ dnorm(z[t], 1) }""",
        {"y": [1.2, 2.1, 1.4, 3]},
        dict.fromkeys(("z[2]", "z[3]", "z[4]", "z[5]"), (1, 2, 3)),
        three_states,
    ),
    "change point": Pattern(
        "k ~ dcat(rep(1, 5)); for (i in 1:6) { y[i] ~ dpois(ifelse(i <= k, 9 * a, 2 * b)) }",
        {"y": [4, 2, 5, 1, 0, 2]},
        {"k": range(1, 6)},
        lambda a, b, k: 0.2 * np.prod(pois([4, 2, 5, 1, 0, 2], np.where(np.arange(1, 7) <= k, 9 * a, 2 * b))),
    ),
    "unbounded counts": Pattern(
        "for (i in 1:2) { N[i] ~ dpois(5 * a); for (j in 1:2) { y[i, j] ~ dbin(b, N[i]) } }",
        {"y": [[1, 2], [0, 0]]},
        dict.fromkeys(("N[1]", "N[2]"), range(24)),
        lambda a, b, n: np.prod(pois(n, 5 * a)) * np.prod(binom([[1, 2], [0, 0]], n[:, None], b)),
    ),
    "a loop of unknowns": Pattern(
        "for (i in 1:4) { z[i] ~ dbern(a); y[i] ~ dbern(ifelse(z[i] == z[other[i]], b, 0.1)) }",
        {"y": [1, 0, 1, 1], "other": [2, 3, 4, 1]},
        binary("z[1]", "z[2]", "z[3]", "z[4]"),
        lambda a, b, z: np.prod(bern(z, a) * bern([1, 0, 1, 1], np.where(z == np.roll(z, -1), b, 0.1))),
    ),
    "a recursion on the unknowns": Pattern(
        "s[1] <- b; for (t in 1:3) { z[t] ~ dbern(a); s[t + 1] <- 0.5 * s[t] + z[t]; y[t] ~ dnorm(s[t + 1], 1) }",
        {"y": [0.2, 1.9, 0.7]},
        binary("z[1]", "z[2]", "z[3]"),
        lambda a, b, z: np.prod(
            bern(z, a) * norm([0.2, 1.9, 0.7], np.convolve(np.append(b, z), 0.5 ** np.arange(4))[1:4], 1)
        ),
    ),
    "a count of counts": Pattern(
        "n ~ dbin(a, 4); m ~ dbin(b, n); y ~ dpois(m + 0.5)",
        {"y": 2},
        {"n": range(5), "m": range(5)},
        lambda a, b, s: binom(s[0], 4, a) * binom(s[1], s[0], b) * pois(2, s[1] + 0.5),
    ),
    "an observed sum": Pattern(
        "u ~ dpois(3 * a); v ~ dbin(b, 6); total ~ dsum(u, v)",
        {"total": 5},
        {"u": range(6), "v": range(7)},
        lambda a, b, s: pois(s[0], 3 * a) * binom(s[1], 6, b) * (s.sum() == 5),
    ),
    "a latent multinomial": Pattern(
        "n[1:3] ~ dmulti(c(a, b, 1), 3); y ~ dpois(n[1] + 2 * n[3] + 0.1)",
        {"y": 4},
        dict.fromkeys(("n[1]", "n[2]", "n[3]"), range(4)),
        lambda a, b, n: stats.multinomial.pmf(n, 3, np.array([a, b, 1]) / (a + b + 1)) * pois(4, n[0] + 2 * n[2] + 0.1),
    ),
    "a missing discrete covariate": Pattern(
        "for (i in 1:3) { x[i] ~ dbern(a); y[i] ~ dnorm(3 * b * x[i], 1) }",
        {"x": [1, None, None], "y": [1.5, 0.1, 2]},
        binary("x[2]", "x[3]"),
        lambda a, b, x: np.prod(bern([1, *x], a) * norm([1.5, 0.1, 2], 3 * b * np.append(1, x), 1)),
    ),
}


@pytest.mark.parametrize("name", PATTERNS)
def test_density_and_gradient_are_those_of_the_whole_sum(name):
    pattern = PATTERNS[name]
    model = lw.Model(f"model {{ a ~ dunif(0, 1)\n b ~ dunif(0, 1)\n {pattern.body} }}", pattern.data)

    def exact(u):
        p = special.expit(u)
        return np.log(pattern.weights(*p)[1].sum() * np.prod(p * (1 - p)))

    point, steps = np.array([0.4, -0.7]), 1e-5 * np.eye(2)
    value, gradient = model.log_density(point)
    assert value == pytest.approx(exact(point), abs=1e-9)
    assert gradient == pytest.approx([(exact(point + h) - exact(point - h)) / 2e-5 for h in steps], abs=1e-6)


@pytest.mark.parametrize("sampler", ["auto", "gibbs", "slice", "metropolis"])
@pytest.mark.parametrize("name", PATTERNS)
def test_draws_follow_the_exact_conditional(name, sampler):
    pattern = PATTERNS[name]
    result = fit(f"model {{ {pattern.body} }}", {**pattern.data, "a": 0.6, "b": 0.35}, sampler=sampler, draws=6000)
    assert ("summed out" in result.run.plan) == (sampler == "auto")
    states, weights = pattern.weights(0.6, 0.35)
    for label, values in zip(pattern.states, states.T, strict=True):
        mean, sd = weighted_moments(values, weights)
        if sd > 1e-6:
            assert_moments(result, label, mean, sd)
        else:
            assert (result[label] == round(mean)).all()
    pairs = result[next(iter(pattern.states))].values * result[label].values
    mean, sd = weighted_moments(states[:, 0] * states[:, -1], weights)
    assert abs(pairs.mean() - mean) <= 0.12 * sd + 1e-9


def test_a_long_chain_agrees_with_the_forward_algorithm():
    y = np.random.default_rng(1).normal(0.5, 1, 700)
    model = lw.Model(
        """model { stay ~ dunif(0, 1); z[1] ~ dbern(0.5)
        for (t in 2:length(y)) { z[t] ~ dbern(z[t - 1] * stay + (1 - z[t - 1]) * 0.2) }
        for (t in 1:length(y)) { y[t] ~ dnorm(z[t], 1) } }""",
        {"y": y},
    )
    stay = special.expit(1.0)
    ahead, total = np.array([0.5, 0.5]), np.log(stay * (1 - stay))
    for value in y:
        joint = ahead * norm(value, [0, 1], 1)
        total += np.log(joint.sum())
        ahead = joint / joint.sum() @ [[0.8, 0.2], [1 - stay, stay]]
    assert model.log_density([1.0])[0] == pytest.approx(total, abs=1e-8)


@pytest.mark.parametrize("rate", [200, 30_000])
def test_the_limit_on_a_count_grows_until_the_draws_stay_clear_of_it(rate):
    result = fit(f"model {{ N ~ dpois({rate}); y ~ dbin({2 / rate}, N) }}", {"y": 3})
    assert_moments(result, "N", 3 + rate - 2, np.sqrt(rate - 2))


def test_a_count_that_must_exceed_the_first_limit_is_found():
    result = fit("model { N ~ dpois(90); ok ~ dbern(step(N - 100)) }", {"ok": 1})
    counts = np.arange(100, 200)
    assert_moments(result, "N", *weighted_moments(counts, pois(counts, 90)))


def test_a_prior_can_depend_on_a_summed_unknown():
    result = fit("model { z ~ dbern(0.3); x ~ dgamma(2 + 3 * z, 1); y ~ dnorm(x, 1) }", {"y": 4})
    slab = lambda x: 0.3 * stats.gamma.pdf(x, 5)  # noqa: E731
    assert result.model.plan().methods("z") == {"summed out"}
    assert_moments(result, "x", *moments(lambda x: (slab(x) + 0.7 * stats.gamma.pdf(x, 2)) * norm(4, x, 1), 0, 15))


def test_unknowns_that_are_all_tied_together_are_updated_one_at_a_time():
    result = fit("model { for (i in 1:20) { z[i] ~ dbern(0.3) }\n n <- sum(z); y ~ dpois(n + 1) }", {"y": 12})
    assert result.model.plan().methods("z") == {"enumeration"}
    counts = np.arange(21)
    assert_moments(result, "n", *weighted_moments(counts, binom(counts, 20, 0.3) * pois(12, counts + 1)))


@pytest.mark.parametrize(("cuts", "seen", "least", "most"), [([0], 1, 1, 12), ([1, 3], 1, 2, 3), ([2], 0, 0, 2)])
def test_a_limit_on_a_count_of_indicators_is_summed_with_them(cuts, seen, least, most):
    y = np.linspace(-2, 1, 12)
    text = """model { p ~ dunif(0, 1); for (i in 1:12) { z[i] ~ dbern(p); y[i] ~ dnorm(2 * z[i], 1) }
    n <- sum(z); seen ~ dinterval(n, cuts) }"""
    result = fit(text, {"y": y, "cuts": cuts, "seen": seen})
    states = np.array([z for z in itertools.product((0, 1), repeat=12) if least <= sum(z) <= most])
    counts = states.sum(axis=1)
    weights = special.beta(counts + 1, 13 - counts) * norm(y, 2 * states).prod(axis=1)
    assert result.model.plan().methods("z") == {"summed out"}
    assert_moments(result, "n", *weighted_moments(counts, weights))
    assert_moments(result, "z[12]", *weighted_moments(states[:, -1], weights))


@pytest.mark.parametrize("is_by_trap", [False, True])
def test_many_terms_of_one_state_are_added_up_before_the_sum_over_states(is_by_trap):
    rng = np.random.default_rng(1)
    distance, y = rng.uniform(0, 3, (60, 25)), rng.binomial(3, 0.05, (60, 25)) * (np.arange(60) < 20)[:, None]
    loops = ["for (i in 1:60)", "for (j in 1:25)"][:: -1 if is_by_trap else 1]
    text = f"""model {{ a ~ dnorm(0, 1)  for (i in 1:60) {{ z[i] ~ dbern(0.4) }}
      {loops[0]} {{ {loops[1]} {{ y[i, j] ~ dbin(z[i] * ilogit(a - distance[i, j]), 3) }} }} }}"""

    def exact(a):
        seen = binom(y, 3, special.expit(a - distance)).prod(axis=1)
        return np.log(0.4 * seen + 0.6 * ~y.any(axis=1)).sum() + stats.norm.logpdf(a)

    value, gradient = lw.Model(text, {"y": y, "distance": distance}).log_density([-2.0])
    assert (value, gradient[0]) == pytest.approx((exact(-2), (exact(-2 + 1e-6) - exact(-2 - 1e-6)) / 2e-6), rel=1e-6)
