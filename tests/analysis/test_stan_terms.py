"""The analyses of Stan programs whose terms are not each one plain density."""

import numpy as np
import pytest
from analysis.cases import pooled
from scipy import stats
from scipy.special import expit, softmax

import lacewing as lw

Y = np.array([0.3, -1.2, 2.0, 0.9, 1.4, -0.1])
LOG_LIK = "generated quantities { vector[6] log_lik; for (i in 1:6) log_lik[i] = normal_lpdf(y[i] | %s, 1); }"


def model(statements, parameters="real m;", before="", after="", y=Y):
    text = f"functions {{ {before} }} data {{ vector[6] y; }} parameters {{ {parameters} }} model {{ {statements} }}"
    return lw.Model(text + after, {"y": y})


def brief(model, **options):
    return model.sample(seed=1, draws=25, warmup=30, cores=1, **options)


def test_each_element_of_a_vectorised_tail_is_an_observation_in_its_place():
    fit = brief(model("y[3:6] ~ normal(m, 1); target += normal_lccdf(y[1:2] | m, 1);"))
    law = stats.norm(pooled(fit["m"])[:, None])
    np.testing.assert_allclose(pooled(fit.log_likelihood()), np.hstack([law.logsf(Y[:2]), law.logpdf(Y[2:])]))


def test_both_sides_of_a_branch_make_one_observation_and_one_draw():
    statements = "z ~ bernoulli(0.3); for (i in 1:6) { if (z[i]) y[i] ~ normal(m + 9, 1); else y[i] ~ normal(m, 1); }"
    mixture = model(statements, "real m; array[6] int<lower=0, upper=1> z;")
    fit = brief(mixture)
    m = pooled(fit["m"])[:, None]
    np.testing.assert_allclose(
        pooled(fit.log_likelihood(integrate=False)), stats.norm.logpdf(Y, m + 9 * pooled(fit["z"]))
    )
    draws = mixture.sample_prior(500, given={"m": 0}, seed=1)
    assert stats.kstest(np.ravel(draws["y"].values - 9 * draws["z"].values), "norm").pvalue > 1e-4


def test_effects_are_integrated_out_of_a_stated_likelihood():
    statements = "u ~ normal(m, 2); target += -0.5 * dot_self(y - u);"
    fit = brief(model(statements, "real m; vector[6] u;", after=LOG_LIK % "u[i]"), monitor="m,u,log_lik,deviance")
    np.testing.assert_allclose(pooled(fit.log_likelihood()), stats.norm.logpdf(Y, pooled(fit["m"])[:, None], 5**0.5))
    np.testing.assert_allclose(pooled(fit["deviance"]), -2 * pooled(fit["log_lik"]).sum(axis=1))


def test_effects_stay_apart_through_a_users_product_of_matrices():
    before = "matrix scaled(matrix z, vector s, matrix L) { return (diag_pre_multiply(s, L) * z)'; }"
    statements = """matrix[6, 2] u = scaled(z, s, L); to_vector(z) ~ std_normal(); s ~ gamma(9, 9);
                    y ~ normal(col(u, 2), 1);"""
    fit = brief(model(statements, "vector<lower=0>[2] s; cholesky_factor_corr[2] L; matrix[2, 6] z;", before))
    expected = stats.norm.logpdf(Y, 0, np.hypot(1, pooled(fit["s"])[:, 1:]))
    np.testing.assert_allclose(pooled(fit.log_likelihood()), expected, atol=1e-6)


def test_categorical_regressions_have_a_term_for_each_row():
    text = """data { matrix[6, 1] x; array[6] int a; array[6] int b; }
      parameters { matrix[1, 3] B; vector[3] c; vector[1] d; }
      model { a ~ categorical_logit_glm(x, c, B); b ~ ordered_logistic_glm(x, d, [0]');
              B[1] ~ std_normal(); c ~ std_normal(); d ~ std_normal(); }"""
    a, b = np.array([1, 2, 3, 3, 2, 1]), np.array([1, 1, 2, 2, 1, 2])
    fit = brief(lw.Model(text, {"x": Y[:, None], "a": a, "b": b}))
    shares = softmax(pooled(fit["c"])[:, None] + Y[:, None] * pooled(fit["B"]), axis=2)[:, np.arange(6), a - 1]
    expected = np.hstack([shares, expit((2 * b - 3) * Y * pooled(fit["d"]))])
    np.testing.assert_allclose(pooled(fit.log_likelihood()), np.log(expected))


def test_a_missing_outcome_of_a_mixture_is_not_scored():
    statements = "for (i in 1:6) target += log_mix(0.5, normal_lpdf(y[i] | m, 1), normal_lpdf(y[i] | m, 2));"
    fit = brief(model(statements, y=[None, *Y[1:]]))
    m = pooled(fit["m"])[:, None]
    expected = np.log(stats.norm.pdf(Y[1:], m) / 2 + stats.norm.pdf(Y[1:], m, 2) / 2)
    np.testing.assert_allclose(pooled(fit.log_likelihood()), expected)


def test_a_term_that_cannot_be_lifted_still_has_its_role():
    paired = model("p.1 ~ normal(5, 0.1); y ~ normal(p.1, p.2);", "tuple(real, real<lower=0>) p;", after=LOG_LIK % "0")
    assert paired.optimize("mle")["p.1"] == pytest.approx(Y.mean())
    with pytest.raises(lw.LacewingError, match="y cannot be simulated"):
        paired.sample_prior(names="y", given={"p.1": 0, "p.2": 1})


def test_a_mode_is_of_all_parameters_and_has_no_jacobian_of_any_kind():
    statements = "y ~ normal(m, 1); u ~ normal(m + 1, 1); w ~ beta(3, 2);"
    best = model(statements, "real<lower=-9, upper=9> m; real u; real<lower=0, upper=1> w;").optimize("map")
    assert [best["m"], best["u"], best["w"]] == pytest.approx([Y.mean(), Y.mean() + 1, 2 / 3], abs=1e-6)
    height = stats.norm.logpdf([*Y, Y.mean()], Y.mean()).sum() + stats.beta.logpdf(2 / 3, 3, 2)
    assert best.log_posterior == pytest.approx(height)
    text = """data { vector[6] y; } parameters { real v; } transformed parameters { real s = exp(v); jacobian += v; }
              model { y ~ normal(0, s); }"""
    assert lw.Model(text, {"y": Y}).optimize("map")["s"] == pytest.approx(np.sqrt(np.mean(Y**2)))


def test_a_multinomial_is_drawn_with_its_observed_total():
    text = "data { array[2, 3] int y; } parameters { simplex[3] p; } model { for (i in 1:2) y[i] ~ multinomial(p); }"
    draws = lw.Model(text, {"y": [[1, 2, 3], [0, 0, 4]]}).sample_prior(50, seed=1)
    assert (pooled(draws["y"]).sum(axis=2) == [6, 4]).all() and pooled(draws["y"]).std(axis=0).all()


@pytest.mark.parametrize(
    ("statements", "parameters", "cause"),
    [
        ("c[1] ~ normal(0, 1); c[2] ~ normal(3, 1); y ~ normal(c[1], 1);", "ordered[2] c;", "keep it in order"),
        ("m ~ normal(0, 1); y ~ normal(m + mean(y), 1);", "real m;", "its own value"),
        ("for (i in 1:6) if (z) y[i] ~ normal(0, 1);", "int<lower=0, upper=1> z;", "one side of a branch"),
        ("m ~ normal(0, 1); target += 2 * normal_lpdf(y | m, 1);", "real m;", "no outcomes"),
    ],
)
def test_a_density_that_is_no_recipe_is_not_simulated(statements, parameters, cause):
    with pytest.raises(lw.LacewingError, match=cause):
        model(statements, parameters).simulate(seed=1)


def test_an_assignment_that_adds_to_the_target_counts_once():
    before = "real pulled_lp(real m) { m ~ normal(3, 0.5); return m; }"
    start, extra = "real a = pulled_lp(m); real idle = log1p(exp(a));", "int<lower=0, upper=0> z;"
    for statement, parameters in (("y ~ normal(a, 1);", "real m;"), ("y ~ normal(a + z, 1);", f"real m; {extra}")):
        pulled = model(start + statement, parameters, before)
        assert pulled.log_density([0.0])[1] == pytest.approx([12 + Y.sum()])
        assert pulled.optimize("map")["m"] == pytest.approx((12 + Y.sum()) / 10)


def test_printing_the_target_hides_nothing():
    assert model("m ~ normal(5, 1); y ~ normal(m, 1); print(target());").optimize()["m"] == pytest.approx(Y.mean())
