import numpy as np
import pytest
from planning.populations import COUNTS, detected, smooth, transition
from posteriors import assert_mean
from scipy import stats

import lacewing as lw
from lacewing.target.plan import SamplerChoice

SITES, YEARS = 19, 4
Y = np.random.default_rng(1).poisson(np.linspace(0, 5, SITES)[:, None, None], (SITES, YEARS, 2)).astype(float)
Y[3, 1], Y[5, 2:], Y[7, 0, 1] = np.nan, np.nan, np.nan
STEPS = {
    "constant": ("S[i, t] ~ dbin(a, M[i, t])  R[i, t] ~ dpois(b)  N[i, t] <- S[i, t] + R[i, t]", (1, 1, 0)),
    "trend": ("N[i, t] ~ dpois(N[i, t - 1] * c)", (0, 0, 1)),
    "immigration": ("N[i, t] ~ dpois(b + N[i, t - 1] * c)", (0, 1, 1)),
    "autoregressive": (
        """S[i, t] ~ dbin(a, N[i, t - 1])  R[i, t] ~ dpois(N[i, t - 1] * c * 2 / 2)  I[i, t] ~ dpois(b)
        N[i, t] <- S[i, t] + R[i, t] + I[i, t]""",
        (1, 1, 1),
    ),
}
TEXT = """model {
  a ~ dunif(0, 1)  b ~ dunif(0, 1)  c ~ dunif(0, 1)  p ~ dunif(0, 1)  w ~ dnorm(a + b + c, 1)
  for (i in 1:sites) {
    N[i, 1] ~ dpois(3)
    for (t in 2:years) { M[i, t] <- N[i, t - 1]  %s }
    for (t in 1:years) { for (j in 1:2) { y[i, t, j] ~ dbin(p, N[i, t]) } }
  }
}"""


def sites(rates, p, y=Y):
    return [smooth(stats.poisson.pmf(COUNTS, 3), transition(*rates), detected(own, p)) for own in y]


def density_of(model):
    """Of a position, as after warm-up."""
    target = model._target(model._recorded("p")[0], SamplerChoice())
    workspace = target.compiled.workspace()
    target.compiled.call("limits", workspace, np.zeros(target.dimension), np.zeros(1))

    def density(position):
        gradient = np.zeros(len(position))
        return target.compiled.call("density", workspace, np.array(position), gradient), gradient

    return density


def check(model, log_likelihood, points):
    """For unknowns that are all uniform from 0 to 1."""

    def exact(position):
        x = 1 / (1 + np.exp(-position))
        return log_likelihood(*x) + np.log(x * (1 - x)).sum()

    density, steps = density_of(model), 1e-4 * np.eye(len(points[0]))
    for point in np.array(points):
        assert density(point)[0] == pytest.approx(exact(point), abs=1e-3)
    slopes = [(exact(point + step) - exact(point - step)) / 2e-4 for step in steps]
    assert density(point)[1] == pytest.approx(slopes, abs=5e-3)


@pytest.mark.parametrize("form", STEPS)
def test_the_sum_and_its_gradient_match_the_forward_algorithm(form):
    step, used = STEPS[form]
    model = lw.Model(TEXT % step, {"y": Y, "sites": SITES, "years": YEARS, "w": 1})
    assert model.plan().methods("N") <= {"summed out", "simulated"}

    def log_likelihood(a, b, c, p):
        rates = np.multiply((a, b, c), used)
        return stats.norm.logpdf(1, a + b + c) + sum(np.log(evidence) for evidence, _ in sites(rates, p))

    check(model, log_likelihood, [(9, -12, -1, -0.5), (0.3, 0.5, -0.2, 0.1)])


def test_temporary_emigration_with_poisson_counts():
    text = """model { a ~ dunif(0, 1)  p ~ dunif(0, 1)  for (i in 1:19) { M[i] ~ dpois(6)
      for (t in 1:4) { N[i, t] ~ dbin(a, M[i])  for (j in 1:2) { y[i, t, j] ~ dpois(p * N[i, t]) } } } }"""

    def log_likelihood(a, p):
        by_total = np.nanprod(stats.poisson.pmf(Y[..., None], p * COUNTS), axis=2) @ transition(a).T
        return np.log(by_total.prod(axis=1) @ stats.poisson.pmf(COUNTS, 6)).sum()

    check(lw.Model(text, {"y": Y}), log_likelihood, [(-1.0, 0.4)])


def test_a_stan_program_is_summed_alike():
    text = """data { array[6, 3] int y; }
    parameters { real<lower=0, upper=1> p; array[6] int<lower=0> N; array[6, 2] int<lower=0> S, R; }
    model { for (i in 1:6) {
      N[i] ~ poisson(3);  y[i, 1] ~ binomial(N[i], p);
      S[i, 1] ~ binomial(N[i], 0.6);  S[i, 2] ~ binomial(S[i, 1] + R[i, 1], 0.6);
      for (t in 1:2) { R[i, t] ~ poisson(1.5);  y[i, t + 1] ~ binomial(S[i, t] + R[i, t], p); }
    } }"""
    y = Y[8:14, :3, :1]

    def log_likelihood(p):
        return sum(np.log(evidence) for evidence, _ in sites((0.6, 1.5, 0), p, y))

    check(lw.Model(text, {"y": y[..., 0].astype(int)}), log_likelihood, [(0.2,)])


def test_the_counts_are_drawn_exactly():
    data = {"y": Y, "sites": SITES, "years": YEARS, "a": 0.5, "b": 0.7, "c": 0.3, "p": 0.6}
    fit = lw.Model(TEXT % STEPS["autoregressive"][0], data).sample(draws=1500, chains=1, seed=1)
    exact = sites((0.5, 0.7, 0.3), 0.6)
    for site, year in [(0, 0), (3, 1), (5, 3), (18, 2), (11, 3)]:
        assert_mean(fit["N"].values[:, :, site, year], exact[site][1][year])
    # With nothing seen after it, a year's immigrants and recruits follow their own distributions.
    n, i, r = (fit[name].values[:, :, 5] for name in "NIR")
    assert_mean(i[..., -1], 0.7)
    assert_mean(r[..., -1] - 0.3 * n[..., 2], 0)
    # Where much is seen, they share its total in proportion to their rates.
    n, i, r = (fit[name].values[:, :, 18] for name in "NIR")
    assert_mean(i[..., -2] - (i + r)[..., -2] * 0.7 / (0.7 + 0.3 * n[..., 1]), 0)


def test_counts_far_above_the_data_widen_the_sum():
    text = """model { for (i in 1:2) { N[i, 1] ~ dpois(90)  for (t in 2:3) { N[i, t] ~ dbin(0.9, N[i, t - 1]) }
      y[i] ~ dbin(0.01, N[i, 3]) } }"""
    fit = lw.Model(text, {"y": [1, 2]}).sample(draws=1000, chains=1, seed=1)
    assert_mean(fit["N"].values[:, :, 1, 0], 2 + 90 * (1 - 0.81 * 0.01))


def test_the_draws_do_not_depend_on_how_a_run_is_cut():
    model = lw.Model(TEXT % STEPS["constant"][0], {"y": Y, "sites": SITES, "years": YEARS, "w": 1})
    whole, part = (model.sample(draws=draws, warmup=60, chains=1, seed=2) for draws in (60, 25))
    assert np.array_equal(whole["N"], part.extend(more=35)["N"])


def test_a_refusal_names_its_line():
    step = "N[i, t] ~ dpois(N[i, t - 1] * exp(c - N[i, t - 1] / 9))"
    plan = lw.Model(TEXT % step, {"y": Y, "sites": SITES, "years": YEARS}).plan(explain=True)
    (refusal,) = [each for each in plan.refusals if each.strategy == "open populations"]
    assert (refusal.name, refusal.location.line) == ("N", 5)
