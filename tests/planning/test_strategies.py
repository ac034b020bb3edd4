"""The planner is a list, to which a strategy is added with no other change."""

import numpy as np
import pytest
from scipy import optimize, stats

import lacewing as lw
from lacewing.graph.statements import Factor, RandomVariable, only
from lacewing.library.continuous import gamma, normal
from lacewing.planning.planned_graph import GIBBS, Obstacle
from lacewing.planning.planner import STRATEGIES, Strategy, plan
from lacewing.planning.program import GraphProgram
from lacewing.target.plan import SamplerChoice

Y = np.array([-3, -1, 0.5, 2, 4, 7])
PRECISION = "model {\n tau ~ dgamma(3, 2)\n for (i in 1:6) { y[i] ~ dnorm(0, tau) }\n x ~ dexp(tau)\n}"


def precisions(planned):
    """Gibbs for a gamma unknown that only normal observations read."""
    others = [factor for factor in only(Factor, planned.core) if factor.distribution is not normal]
    for draw in only(RandomVariable, planned.core):
        if draw.distribution is not gamma:
            continue
        if readers := planned.readers(draw.slots, others):
            obstacle = Obstacle(draw.slots, "drawn by Gibbs", "this observation is not normal", readers[0])
            planned = planned.refuse(lambda obstacle=obstacle: [obstacle])
        else:
            planned = planned.claim(planned.slots.marking(draw.slots), GIBBS, "a precision")
    return planned


def with_precisions(data):
    model, strategies = lw.Model(PRECISION, data), list(STRATEGIES)
    strategies.insert(-2, Strategy("precisions", precisions))
    model.program = GraphProgram(model.program.graph, strategies)
    return model


def test_a_new_strategy_samples_what_it_claims():
    model, exact = with_precisions({"y": Y}), stats.gamma(3 + len(Y) / 2, scale=1 / (2 + Y @ Y / 2))
    assert model.plan().methods("tau") == {"Gibbs"}
    draws = model.sample(seed=1, draws=1000)["tau"].values.ravel()
    assert stats.kstest(draws, exact.cdf).pvalue > 0.01


def test_a_new_strategy_refuses_with_its_line():
    explained = with_precisions({"y": Y, "x": 2.0}).plan(explain=True)
    assert explained.methods("tau") == {"NUTS"}
    assert "<model>:4:2: tau is not drawn by Gibbs: this observation is not normal [precisions]" in str(explained)


def test_refusals_are_not_looked_for_unless_asked():
    costly = Strategy("costly", lambda planned: planned.refuse(lambda: pytest.fail("it looked")))
    planned = plan(lw.Model(PRECISION, {"y": Y}).program.graph, [costly, *STRATEGIES], SamplerChoice())
    assert planned.claims and planned.obstacles is None


def test_a_strategy_leaves_the_graph_that_it_was_given():
    text = """model { s ~ dunif(0, 5)  r ~ dgamma(2, 1)  k ~ dpois(r)
        for (i in 1:6) { z[i] ~ dbern(0.5)  u[i] ~ dt(0, s, 1)  y[i] ~ dnorm(u[i] + z[i], 1) } }"""
    planned = plan(lw.Model(text, {"y": Y, "k": 2}).program.graph, [], SamplerChoice())
    for strategy in STRATEGIES:
        given, before = planned, (list(planned.core), list(planned.statements), len(planned.claims))
        planned = strategy.apply(given)
        assert (given.core, given.statements, len(given.claims)) == before
    assert not planned.unclaimed.any()


def test_analyses_see_a_heavy_tailed_effect_as_it_is_written():
    text = "model { s ~ dlnorm(1, 25)  for (i in 1:6) { u[i] ~ dt(0, 1 / s^2, 1)  y[i] ~ dnorm(u[i], 1) } }"

    def cost(x):
        prior = stats.lognorm.logpdf(x[0], 0.2, scale=np.e) + stats.cauchy.logpdf(x[1:], 0, x[0]).sum()
        return -prior - stats.norm.logpdf(Y, x[1:]).sum()

    exact, mode = optimize.minimize(cost, [2.7, *Y]), lw.Model(text, {"y": Y}).optimize("map")
    assert mode.estimates["estimate"].to_numpy() == pytest.approx(exact.x, abs=1e-3)
    assert mode.log_posterior == pytest.approx(-exact.fun)
    assert mode.log_likelihood == pytest.approx(stats.norm.logpdf(Y, exact.x[1:]).sum(), abs=1e-3)
