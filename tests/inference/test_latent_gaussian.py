"""Latent Gaussian models, written in many ways, against posteriors that follow from dense algebra and quadrature."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from calibration.strategies import EDGES, ITEM, LAPLACIAN, LATENT, RATER
from long_runs.runs import assert_same
from posteriors import assert_mean
from scipy import optimize, special, stats

import lacewing as lw
from lacewing.analysis import objective
from lacewing.analysis.sparse_integral import SparseIntegral
from lacewing.inference import latent_warmup
from lacewing.inference.latent.proposal import DEGREES, Normal, Proposal
from lacewing.planning.latent import finding

T, RNG = 64, np.random.default_rng(1)
STEPS = np.minimum.outer(np.arange(T), np.arange(T)) + 1.0  # the covariance of a walk from 0
Y = np.cumsum(RNG.normal(0, 0.4, T)) + RNG.normal(size=T)
COUNTS = RNG.poisson(np.exp(np.cumsum(RNG.normal(0, 0.25, T)) - 1))
SCALES = np.exp(np.linspace(-6, 2, 161))
OPTIONS = {"seed": 1, "cores": 1, "draws": 1000}


def bugs(body):
    """Each model has a signal f, which is `a` and `s` times some effects."""
    seen = "for (i in 1:length(y)) { y[i] ~ dnorm(f[i], 1) }"
    return f"model {{ a ~ dnorm(0, 1)  s ~ dlnorm(-1, 1)  {body}  {seen} }}"


def stan(signal, prior, effects="vector[64] x;", data=""):
    return f"""data {{ vector[64] y; {data} }} parameters {{ real a; real<lower=0> s; {effects} }}
        transformed parameters {{ vector[64] f = a + {signal}; }}
        model {{ a ~ std_normal(); s ~ lognormal(-1, 1); {prior} y ~ normal(f, 1); }}"""


BOTH = np.hstack([EDGES, EDGES[::-1]])
NEIGHBOURS = {"adj": BOTH[1, np.argsort(BOTH[0], kind="stable")] + 1, "num": np.bincount(BOTH[0]), "w": np.ones(224)}
PAIRS = "target += -0.5 * dot_self(x[edge[1]] - x[edge[2]]);"
EDGE, MATRIX = "array[2, 112] int edge;", "matrix[64, 64] K;"
WRITTEN = {
    "centred": (
        bugs("f[1] ~ dnorm(a, 1 / s^2)  for (t in 2:64) { f[t] ~ dnorm(f[t - 1], 1 / s^2) }"),
        {},
        STEPS,
    ),
    "recursion": (
        bugs(
            """f[1] <- a + s * x[1]  for (t in 2:64) { f[t] <- f[t - 1] + s * x[t] }
            for (t in 1:64) { x[t] ~ dnorm(0, 1) }"""
        ),
        {},
        STEPS,
    ),
    "double sum": (
        stan("cumulative_sum(cumulative_sum(s * x)) / 20", "x ~ std_normal();"),
        {},
        np.tril(np.ones((T, T))) @ STEPS @ np.triu(np.ones((T, T))) / 400,
    ),
    "dense": (
        bugs("for (t in 1:64) { m[t] <- a }  f[1:64] ~ dmnorm(m, inverse(s^2 * K + 0.1 * I))"),
        {"K": STEPS, "I": np.eye(T)},
        (STEPS, 0.1 * np.eye(T)),
    ),
    "dense factor": (
        stan("cholesky_decompose(add_diag(s^2 * K, 0.1)) * x", "x ~ std_normal();", data=MATRIX),
        {"K": STEPS},
        (STEPS, 0.1 * np.eye(T)),
    ),
    "quadratic form": (
        stan("x", "target += -64 * log(s) - 0.5 * dot_product(x, K * x) / s^2;", data=MATRIX),
        {"K": LAPLACIAN + np.eye(T)},
        np.linalg.inv(LAPLACIAN + np.eye(T)),
    ),
    "car.normal": (
        bugs("x[1:64] ~ car.normal(adj, w, num, 1 / s^2)  for (i in 1:64) { f[i] <- a + x[i] }"),
        NEIGHBOURS,
        np.linalg.pinv(LAPLACIAN, hermitian=True),
    ),
    "soft sum": (
        stan("s * x[1:64]", PAIRS + "x[65] ~ std_normal(); sum(x) - x[65] ~ normal(0, 0.1);", "vector[65] x;", EDGE),
        {"edge": EDGES + 1},
        np.linalg.inv(LAPLACIAN + 100),
    ),
}


def assert_exact(fit, y, varying, fixed=0.0):
    """The signal has covariance s² `varying` + `fixed`, and 1 from `a`."""
    fixed = fixed + np.ones_like(varying)
    heights, means, variances = [], [], []
    for s in SCALES[::4]:
        signal = s**2 * varying + fixed
        gains = np.linalg.solve(signal + np.eye(len(y)), np.column_stack([y, signal[9]]))
        heights.append(-0.5 * (np.linalg.slogdet(signal + np.eye(len(y)))[1] + y @ gains[:, 0] + (np.log(s) + 1) ** 2))
        means.append(signal[9] @ gains[:, 0])
        variances.append(signal[9, 9] - signal[9] @ gains[:, 1])
    weights, f = special.softmax(heights), np.asarray(fit["f[10]"])
    assert_moments(np.log(fit["s"]), weights, np.log(SCALES[::4]))
    assert_moments(f, weights, np.array(means), np.array(variances))


def assert_moments(draws, weights, means, variances=0.0):
    assert_mean(draws, mean := weights @ means)
    assert_mean((np.asarray(draws) - mean) ** 2, weights @ ((means - mean) ** 2 + variances))


@pytest.mark.parametrize("name", WRITTEN)
def test_a_normal_block_is_found_and_drawn_exactly(name):
    text, data, covariance = WRITTEN[name]
    fit = lw.Model(text, data | {"y": Y}).sample(monitor=["s", "f"], **OPTIONS | {"draws": 400})
    assert "drawn exactly, by a sparse Cholesky factor" in fit.run.plan
    assert fit.draws.stats["acceptance_rate"].min() > 0.999  # so the precision that was found is the model's
    assert_exact(fit, Y, *(covariance if isinstance(covariance, tuple) else [covariance]))


def test_a_series_stays_sparse_however_it_is_written():
    for name in ("centred", "recursion", "double sum"):
        model = lw.Model(WRITTEN[name][0], {"y": Y})
        assert len(model._target([], model._choice("auto")).latent.pattern.rows) < 6 * T


def test_crossed_effects_need_no_dense_factor(monkeypatch):
    monkeypatch.setattr(finding, "LEAST_COST", 0)
    text = """model { a ~ dnorm(0, 1)  s ~ dlnorm(-1, 1)
        for (j in 1:260) { u[j] ~ dnorm(0, 1 / s^2)  v[j] ~ dnorm(0, 1) }
        for (i in 1:1600) { y[i] ~ dnorm(a + u[rater[i]] + v[item[i]], 1) } }"""
    design = np.column_stack([np.ones(1600), np.eye(260)[RATER], np.eye(260)[ITEM]])
    y = design @ RNG.normal(0, np.repeat([1, 0.3, 1], [1, 260, 260])) + RNG.normal(size=1600)
    fit = lw.Model(text, {"rater": RATER + 1, "item": ITEM + 1, "y": y}).sample(monitor=["s", "a"], **OPTIONS)
    assert "one pass over crossed effects" in fit.run.plan
    scales, gram, heights, means, variances = np.linspace(0.02, 0.6, 20), design.T @ design, [], [], []
    for s in scales:
        precision = gram + np.diag(np.repeat([1, s**-2, 1], [1, 260, 260]))
        solved = np.linalg.solve(precision, np.column_stack([y @ design, np.eye(521)[0]]))
        fitted = y @ design @ solved[:, 0] - np.linalg.slogdet(precision)[1]
        heights.append(0.5 * fitted - 260 * np.log(s) + stats.lognorm.logpdf(s, 1, scale=np.exp(-1)))
        means.append(solved[0, 0])
        variances.append(solved[0, 1])
    assert_moments(fit["s"], special.softmax(heights), scales)
    assert_moments(fit["a"], special.softmax(heights), np.array(means), np.array(variances))


@cache
def counts_model():
    return lw.Model(f"model {{ {LATENT['latent sparse counts'].text} }}", {"y": COUNTS})


def assert_follows_the_filter(fit):
    """The forward algorithm on a fine grid of states gives the likelihood of s, and the last state."""
    x, scales, heights, lasts = np.linspace(-9, 5, 561), np.exp(np.linspace(-3.6, 0.4, 25)), [], []
    likelihoods = stats.poisson.pmf(COUNTS[:, None], np.exp(x))
    for s in scales:
        moves, belief = special.softmax(-0.5 * ((x - x[:, None]) / s) ** 2, axis=1), stats.norm.pdf(x, -1.5, 0.5)
        for t in range(T):
            belief = (belief @ moves if t else belief) * likelihoods[t]
        heights.append(np.log(belief.sum()) - 2 * (np.log(s) + 1.8) ** 2)
        lasts.append(belief / belief.sum())
    assert_moments(np.log(fit["s"]), special.softmax(heights), np.log(scales))
    assert_moments(fit["x[64]"], special.softmax(heights) @ lasts, x)


def test_sparse_counts_follow_the_exact_posterior_and_end_early():
    fit = counts_model().sample(seed=1, cores=1, monitor="s")
    assert fit.converged and fit.draws.length < 1000 and "nearly normal" in fit.run.plan
    assert_same(counts_model().sample(seed=1, monitor="s", draws=50).extend(), fit)
    assert_follows_the_filter(counts_model().sample(**OPTIONS | {"draws": 4000}))


def test_a_poor_approximation_gives_way_to_nuts(monkeypatch):
    monkeypatch.setattr(latent_warmup, "MOST_COST_OVER_NUTS", 0.0)
    model = lw.Model(counts_model().source, counts_model().data)
    fit = model.sample(**OPTIONS)
    assert "centred" in fit.run.plan and "found the normal approximation poor" in str(model.plan(explain=True))
    assert_follows_the_filter(fit)
    assert_same(fit.extend(50), model.sample(**OPTIONS | {"draws": 1050}))


WALK = "x[1] ~ std_normal(); x[2:64] ~ normal(x[1:63], s);"
UNSUITED = {
    "two signs": WRITTEN["centred"][0].replace("dnorm(f[i], 1)", "dnorm(f[i]^2, 1)"),
    "a far mode": stan("x", f"{WALK} target += log_sum_exp(-square(c), -square(c - 9));", "vector[64] x; real c;"),
    "improper": stan("x + c", WALK.replace("x[1] ~ std_normal();", ""), "vector[64] x; real c;"),
}


@pytest.mark.parametrize("name", UNSUITED)
def test_effects_with_several_modes_or_none_are_left_to_nuts(name):
    model = lw.Model(UNSUITED[name], {"y": np.full(T, 9.0) + Y / 10})
    assert any(entry.method == "latent Gaussian" for entry in model.plan().assignments)
    assert "latent Gaussian" not in model.sample(seed=1, draws=20, warmup=50).run.plan


def test_chains_cross_between_modes_of_the_hyperparameters():
    text = bugs("b ~ dnorm(0.1, 1)  x[1] ~ dnorm(0, 1)  for (t in 2:64) { x[t] ~ dnorm(x[t - 1], 1) }")
    text = text.replace("f[i], 1", "b * x[i], 1")
    fit = lw.Model(text, {"y": Y}).sample(monitor="b", **OPTIONS)
    b = np.linspace(-1.5, 1.5, 100)
    heights = [stats.multivariate_normal.logpdf(Y, cov=own**2 * STEPS + np.eye(T)) - (own - 0.1) ** 2 / 2 for own in b]
    assert fit.converged
    assert_mean(np.asarray(fit["b"]) > 0, special.softmax(heights)[b > 0].sum())


def test_a_run_gives_the_same_draws_however_it_is_cut(tmp_path):
    model, options = counts_model(), OPTIONS | {"draws": 120}
    whole = model.sample(**options)
    model.sample(**options | {"draws": 50}).save(tmp_path / "short.nc")
    assert_same(lw.load(tmp_path / "short.nc").extend(70), whole)
    assert_same(model.sample(**options | {"cores": 2}), whole)
    with ThreadPoolExecutor(2) as executor:
        assert_same(model.sample(executor=executor, **options), whole)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("dnorm(f[i], 1)", "dnorm(f[i] * f[65 - i], 1)", "a function of several effects"),
        ("y[i] ~ dnorm(f[i], 1)", "z[i] ~ dbern(0.5)  y[i] ~ dt(f[i] + z[i], 1, 5)", "summed out"),
        ("dnorm(f[t - 1], 1 / s^2)", "dt(a, 1 / s^2, 9)", "NUTS is quicker"),
    ],
)
def test_a_refusal_is_explained(old, new, reason):
    plan = lw.Model(WRITTEN["centred"][0].replace(old, new), {"y": Y}).plan(explain=True)
    assert any(reason in refusal.reason for refusal in plan.refusals if refusal.strategy == "latent Gaussian"), plan


def test_a_branch_on_an_effect_is_refused():
    text = stan("x", WALK + "if (x[9] > -3) x[1] ~ normal(0, 1); else x[1] ~ normal(-9, 0.1);")
    assert "branches on an effect" in str(lw.Model(text, {"y": Y}).plan(explain=True))


def test_nuts_can_be_asked_for():
    assert counts_model().plan("nuts").methods("x") == {"NUTS"}


def test_the_proposal_has_the_density_of_its_draws():
    parts = [
        Normal(0.7, np.zeros(2), np.array([[1, 0.8], [0.8, 1]])),
        Normal(0.3, np.array([3.0, 1]), np.diag([0.1, 2])),
    ]
    proposal, draws = Proposal.of(parts, parts), np.zeros((4000, 2))
    laws = [stats.multivariate_t(m, f @ f.T, DEGREES) for m, f in zip(proposal.means, proposal.factors, strict=True)]
    for row in draws:
        proposal.draw(RNG, row, 0.0)
    exact = np.log(proposal.weights @ [law.pdf(draws[:50]) for law in laws])
    assert np.ptp(exact - [proposal.log_density(row) for row in draws[:50]]) < 1e-9
    weights = stats.multivariate_normal.pdf(draws, [1, 0]) / (proposal.weights @ [law.pdf(draws) for law in laws])
    assert_mean(weights.reshape(4, -1), 1.0)


@pytest.mark.parametrize("name", ["centred", "double sum"])
def test_the_marginal_likelihood_of_a_normal_block_is_exact(name):
    text, data, covariance = WRITTEN[name]
    best = lw.Model(text, data | {"y": Y}).optimize("marginal", effects="x" if name == "double sum" else "f")

    def depth(values):
        return -stats.multivariate_normal.logpdf(Y - values[0], cov=values[1] ** 2 * covariance + np.eye(T))

    exact = optimize.minimize(depth, [0, 0.5], tol=1e-9)
    assert isinstance(best._objective.integral, SparseIntegral) and best.converged
    assert (best["a"], best["s"], best.log_likelihood) == pytest.approx(
        (exact.x[0], abs(exact.x[1]), -exact.fun), abs=1e-4
    )


@pytest.mark.parametrize("law", ["dpois(exp(x[t]))", "dt(x[t], 1, 3)"])  # the second is not log-concave
def test_laplace_by_the_factor_is_laplace_by_differences(law, monkeypatch):
    model = lw.Model(counts_model().source.replace("dpois(exp(x[t]))", law), {"y": Y if "dt" in law else COUNTS})
    best = model.optimize("marginal", inits={"s": 0.3})
    monkeypatch.setattr(objective, "LARGE_BLOCK", 1000)
    slow = model.optimize("marginal", inits={"s": best["s"]})
    assert isinstance(best._objective.integral, SparseIntegral)
    assert best.log_likelihood == pytest.approx(slow.log_likelihood, abs=1e-4)
    np.testing.assert_allclose(best.estimates, slow.estimates, rtol=1e-2)
    np.testing.assert_allclose(best.effects, slow.effects, atol=1e-3)


def test_a_crossed_variance_of_zero_is_at_the_edge():
    text = """model { a ~ dflat()  for (k in 1:3) { s[k] ~ dunif(0, 9) }
        for (j in 1:30) { u[j] ~ dnorm(0, 1 / s[1]^2)  v[j] ~ dnorm(0, 1 / s[2]^2)
          for (k in 1:30) { y[j, k] ~ dnorm(a + u[j] + v[k], 1 / s[3]^2) } } }"""
    noise = np.random.default_rng(2).normal(size=(30, 31))
    y = noise[:, :1] + noise[:, 1:] - noise[:, 1:].mean(axis=0)
    best = lw.Model(text, {"y": y}).optimize("marginal")
    assert best.converged and any("edge" in notice and "s[2]" in notice for notice in best.notices)
    assert best["s[3]"] == pytest.approx(np.sqrt(y.var(axis=1, ddof=1).mean()), rel=1e-4)


@pytest.mark.parametrize(("seed", "length"), [(1, 60), (4, 240)])
def test_a_walk_whose_sd_is_estimated_at_zero_is_at_the_edge(seed, length):
    text = """model { x[1] ~ dnorm(0, 0.01)  for (t in 2:length(y)) { x[t] ~ dnorm(x[t - 1], 1 / s^2) }
      for (t in 1:length(y)) { y[t] ~ dnorm(x[t], 1 / r^2) }  s ~ dnorm(0, 1) T(0, )  r ~ dexp(1) }"""
    y = np.random.default_rng(seed).normal(seed**2, 1, length)
    best = lw.Model(text, {"y": y}).optimize("marginal")
    assert best.converged and best["s"] < 1e-3 and any("edge" in notice for notice in best.notices)
    assert best["r"] == pytest.approx(y.std(ddof=1), rel=1e-3)
