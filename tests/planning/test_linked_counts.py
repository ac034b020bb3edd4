import numpy as np
import pytest
from planning.populations import COUNTS, smooth, transition
from posteriors import assert_mean
from scipy import stats

import lacewing as lw
from lacewing.inference.chain import DEPTH, STATS, Chain
from lacewing.library import smooth_counts
from lacewing.target.plan import SamplerChoice

LAWS = [
    *((smooth_counts.poisson, (rate,), stats.poisson(rate)) for rate in (1e-4, 0.03, 0.5, 3.0, 40.5, 3e4)),
    *(
        (smooth_counts.binomial, (float(n), p), stats.binom(n, p))
        for n in (1, 2, 7, 61, 30_000)
        for p in (1e-4, 0.1, 0.5, 0.97)
    ),
    (smooth_counts.uniform, (9.0,), stats.randint(0, 10)),
]
DECLINE = """model {
  phi ~ dunif(0, 1)  N[1] ~ dcat(rep(1, 12))
  for (t in 2:7) { S[t] ~ dbin(phi, N[t - 1])  R[t] ~ dpois(0.3 * N[t - 1])  N[t] <- S[t] + R[t] }
  for (t in 1:7) { y[t] ~ dnorm(N[t], 1)  seen[t] ~ dbin(0.6, N[t]) }
}"""
DATA = {"y": [7.2, 4.1, 4.4, 1.6, 1.2, -0.3, 0.4], "seen": [4, 3, 2, 2, 0, 0, 0]}
COHORT = """model {
  p ~ dbeta(8, 2)  left[1] <- eggs
  for (t in 1:12) {
    hatched[t] ~ dbin(0.2, left[t])
    left[t + 1] <- left[t] - hatched[t]
    trapped[t] ~ dbin(p, hatched[t])
  }
}"""


@pytest.mark.parametrize(("law", "given", "exact"), LAWS)
def test_the_cells_tile_the_line_and_have_nearly_the_right_mass(law, given, exact):
    near = np.round(exact.mean() + exact.std() * np.linspace(-30, 30, 41))
    values = np.unique(np.clip([*range(12), *near, *(near + 1)], *exact.support()))
    low, high, middle = np.array([smooth_counts.cell_of(law, float(x), *given) for x in values]).T
    assert (low < middle).all() and (middle < high).all() and (high[:-1] <= low[1:]).all()
    assert (high[:-1] == low[1:])[np.diff(values) == 1].all()
    assert [smooth_counts.count_at(law, float(score), *given) for score in middle] == values.tolist()
    assert stats.norm.cdf(high) == pytest.approx(exact.cdf(values), abs=0.012)


def test_a_population_that_dies_out_has_its_exact_posterior():
    likelihoods = np.array(
        [stats.norm.pdf(y, COUNTS) * stats.binom.pmf(k, COUNTS, 0.6) for y, k in zip(*DATA.values(), strict=True)]
    )
    grid, first = np.linspace(0.0125, 0.9875, 40), (COUNTS >= 1) & (COUNTS <= 12)
    weights, means = map(
        np.array, zip(*(smooth(first, transition(phi, 0, 0.3), likelihoods) for phi in grid), strict=True)
    )
    model = lw.Model(DECLINE, DATA)
    assert model.plan().methods("S") == {"moved jointly"}
    fit = model.sample(draws=8000, chains=1, seed=1)
    assert_mean(fit["phi"], np.average(grid, weights=weights))
    for year in range(7):
        assert_mean(fit["N"].values[..., year], np.average(means[:, year], weights=weights))
    part = model.sample(draws=30, chains=1, seed=1).extend(more=20)
    assert np.array_equal(part["N"], fit["N"][:, :50])


def test_counts_of_thirty_thousand_move_with_their_rates():
    text = """data { int y; } parameters { real<lower=0> rate; real<lower=0, upper=1> p; int<lower=0> n, m; }
    model { rate ~ gamma(25, 25 / 6e4);  n ~ poisson(rate);  m ~ binomial(n, 0.5);  y ~ binomial(m, p); }"""
    fit = lw.Model(text, {"y": 9000}).sample(draws=2000, chains=1, seed=1)
    # The chance of y is the gamma tail of the rate over the rate, so the rate loses one from its shape.
    assert_mean(fit["rate"], 6e4 * 24 / 25)
    assert_mean(fit["m"], 3e4 * 24 / 25)
    assert_mean((fit["m"] - 9000 - fit["rate"] / 2 * (1 - fit["p"])) ** 2 / (fit["rate"] / 2 * (1 - fit["p"])), 1)


def test_a_start_is_found_where_the_data_leave_no_room():
    trapped = [0] * 8 + [100, 100, 100, 100]
    fit = lw.Model(COHORT, {"eggs": 400, "trapped": trapped}).sample(warmup=20, draws=20, chains=1, seed=1)
    assert (fit["hatched"].values == trapped).all()


def test_impossible_data_are_named_with_their_constraint():
    model = lw.Model(COHORT, {"eggs": 400, "trapped": [0] * 8 + [100, 100, 100, 103]})
    with pytest.raises(lw.LacewingError) as caught:
        model.check()
    error = caught.value
    assert error.location.line == 6
    assert all(f"trapped[{t}]" in error.cause for t in (9, 10, 11, 12)) and "trapped[8]" not in error.cause
    assert "out by at least 3, since hatched" in error.mend and "number of trials (line 4)" in error.mend


def test_a_count_that_must_be_whole_is_left_to_single_updates():
    plan = lw.Model(DECLINE.replace("dnorm(N[t], 1)", "dnorm(step(N[t] - 3), 1)"), DATA).plan(explain=True)
    assert plan.methods("S") == {"slice"}
    assert {each.location.line for each in plan.refusals if each.strategy == "linked counts"} == {4}


def test_trees_that_run_on_past_their_turns_keep_the_posterior():
    model = lw.Model("model { x ~ dgamma(2, 1)  y ~ dpois(x * x) }", {"y": 3})
    chain = Chain(model._target(model._recorded("x")[0], SamplerChoice()), np.random.SeedSequence(1), 10)
    chain.controls.adapted, chain.controls.least_depth = -1, 3
    statistics, values = np.zeros((20_000, len(STATS))), np.zeros((20_000, 1))
    chain.advance(statistics, values, None, 1)
    assert np.median(statistics[:, DEPTH]) == 3
    x = np.linspace(0, 8, 400)
    for power in (1, 4):
        assert_mean(values.T**power, np.average(x**power, weights=x**7 * np.exp(-x - x * x)))


def test_single_updates_take_over_where_no_proposal_would_be_accepted():
    text = """model { rate ~ dgamma(2, 0.1)  for (i in 1:30) { a[i] ~ dpois(rate)  b[i] ~ dpois(5)  c[i] ~ dpois(5)
      y[i] ~ dnorm(a[i] + b[i] + c[i], 100) } }"""
    model = lw.Model(text, {"y": np.arange(15.0, 45)})
    assert model.plan().methods("a") == {"moved jointly"}
    fit = model.sample(draws=20, warmup=200, chains=1, seed=1)
    assert model.plan().methods("a") == {"slice"}
    assert (sum(fit[name].values for name in "abc") == np.arange(15, 45)).all()
