"""Stan's names and parameters for the distributions, against SciPy's."""

import numpy as np
import pytest
from scipy import integrate, special, stats
from stan.running import assert_density, generated, model

POINT = np.array([1.7, 0.6])

# Stan's arguments and SciPy's distribution, in terms of the parameters a and b, and two outcomes.
CONTINUOUS = {
    "normal(a, b)": lambda a, b: stats.norm(a, b),
    "student_t(4, a, b)": lambda a, b: stats.t(4, a, b),
    "cauchy(a, b)": lambda a, b: stats.cauchy(a, b),
    "double_exponential(a, b)": lambda a, b: stats.laplace(a, b),
    "logistic(a, b)": lambda a, b: stats.logistic(a, b),
    "gumbel(a, b)": lambda a, b: stats.gumbel_r(a, b),
    "skew_normal(a, b, -2)": lambda a, b: stats.skewnorm(-2, a, b),
    "exp_mod_normal(a, b, 2)": lambda a, b: stats.exponnorm(1 / (2 * b), a, b),
    "lognormal(b, a)": lambda a, b: stats.lognorm(a, scale=np.exp(b)),
    "gamma(a, b)": lambda a, b: stats.gamma(a, scale=1 / b),
    "inv_gamma(a, b)": lambda a, b: stats.invgamma(a, scale=b),
    "scaled_inv_chi_square(a, b)": lambda a, b: stats.invgamma(a / 2, scale=a * b * b / 2),
    "exponential(a)": lambda a, b: stats.expon(scale=1 / a),
    "weibull(a, b)": lambda a, b: stats.weibull_min(a, scale=b),
    "frechet(a, b)": lambda a, b: stats.invweibull(a, scale=b),
    "loglogistic(b, a)": lambda a, b: stats.fisk(a, scale=b),
    "pareto_type_2(0.1, b, a)": lambda a, b: stats.lomax(a, 0.1, b),
    "beta_proportion(b, a)": lambda a, b: stats.beta(a * b, a * (1 - b)),
    "uniform(-b, a)": lambda a, b: stats.uniform(-b, a + b),
}
DISCRETE = {
    "binomial(6, b)": lambda a, b: stats.binom(6, b),
    "beta_binomial(6, a, b)": lambda a, b: stats.betabinom(6, a, b),
    "poisson(a)": lambda a, b: stats.poisson(a),
    "neg_binomial(a, b)": lambda a, b: stats.nbinom(a, b / (1 + b)),
    "neg_binomial_2(a, b)": lambda a, b: stats.nbinom(b, b / (a + b)),
    "beta_neg_binomial(3, a, b)": lambda a, b: stats.betanbinom(3, a, b),
    "yule_simon(a)": lambda a, b: stats.yulesimon(a),
    "discrete_range(1, 5)": lambda a, b: stats.randint(1, 6),
}
LAWS = CONTINUOUS | DISCRETE


@pytest.mark.parametrize("call", LAWS)
def test_density_and_tails(call):
    name, arguments = call.split("(", 1)
    is_discrete = call in DISCRETE
    y = np.array([1, 4] if is_discrete else [0.3, 0.8])
    text = f"""data {{ array[2] {"int" if is_discrete else "real"} y; }} parameters {{ real a; real b; }}
        model {{ y ~ {call}; target += 2 * {name}_lcdf(y[1] | {arguments} + 3 * {name}_lccdf(y[2] | {arguments}; }}"""

    def reference(point):
        law = LAWS[call](*point)
        return (law.logpmf if is_discrete else law.logpdf)(y).sum() + 2 * law.logcdf(y[0]) + 3 * law.logsf(y[1])

    assert_density(text, reference, POINT, y=y)


def test_generators_follow_their_distributions():
    """By the Dvoretzky-Kiefer-Wolfowitz bound, which a right generator exceeds once in a million."""
    calls, count = ", ".join(call.replace("(", "_rng(", 1) for call in LAWS), 4000
    text = f"data {{ real a; real b; }} generated quantities {{ array[{len(LAWS)}] real x = {{{calls}}}; }}"
    draws = generated(text, count, a=POINT[0], b=POINT[1])["x"].values[0]
    for (call, law), column in zip(LAWS.items(), draws.T, strict=True):
        at = np.quantile(column, [0.1, 0.3, 0.5, 0.7, 0.9], method="lower")
        distance = np.abs((column[:, None] <= at).mean(axis=0) - law(*POINT).cdf(at)).max()
        assert distance < np.sqrt(np.log(2e6) / (2 * count)), call


X = np.array([[0.5, -1.0], [1.5, 0.2], [-0.3, 0.8]])
COVARIANCE = np.array([[2.0, 0.5], [0.5, 1.0]])


def von_mises_mass(start, stop, mean, concentration):
    return integrate.quad(lambda x: np.exp(concentration * np.cos(x - mean)), start, stop)[0] / (
        2 * np.pi * special.i0(concentration)
    )


def local_level(p):
    """Three observations of a random walk with noise, whose state before the first is standard normal."""
    steps = np.arange(1, 4)
    return stats.multivariate_normal.logpdf(X[:, 0], cov=1 + p[1] * np.minimum.outer(steps, steps) + p[0] * np.eye(3))


def first_passage(time, width, start, drift):
    """The density of leaving through the upper boundary, by Feller's series."""
    k = np.arange(1, 200)
    series = k * np.exp(-((k * np.pi / width) ** 2) * time / 2) * np.sin(k * np.pi * (1 - start))
    return np.pi / width**2 * np.exp(drift * width * (1 - start) - drift**2 * time / 2) * series.sum()


STATEMENTS = {
    "{1, 0, 1} ~ bernoulli_logit_glm(X, 0.2, p)": lambda p: stats.bernoulli.logpmf(
        [1, 0, 1], special.expit(0.2 + X @ p)
    ).sum(),
    "{1, 0, 3} ~ poisson_log_glm(X, X[:, 1], p)": lambda p: stats.poisson.logpmf(
        [1, 0, 3], np.exp(X[:, 0] + X @ p)
    ).sum(),
    "X[:, 2] ~ normal_id_glm(X, 1, p, p[2])": lambda p: stats.norm.logpdf(X[:, 1], 1 + X @ p, p[1]).sum(),
    "{1, 3} ~ categorical_logit(X * p)": lambda p: special.log_softmax(X @ p)[[0, 2]].sum(),
    "2 ~ ordered_logistic(0.4, reverse(p))": lambda p: np.log(special.expit(p[0] - 0.4) - special.expit(p[1] - 0.4)),
    "{2, 0, 3} ~ multinomial(softmax(X * p))": lambda p: stats.multinomial.logpmf([2, 0, 3], 5, special.softmax(X @ p)),
    "[0.3, 0.7]' ~ dirichlet(p)": lambda p: stats.dirichlet.logpdf([0.3, 0.7], p),
    "{X[1], X[2]} ~ multi_normal(p, p[1] * S)": lambda p: stats.multivariate_normal.logpdf(
        X[:2], p, p[0] * COVARIANCE
    ).sum(),
    "p ~ multi_student_t(5, X[1], S)": lambda p: stats.multivariate_t.logpdf(p, X[0], COVARIANCE, 5),
    "S ~ inv_wishart(2 + p[1], diag_matrix(p))": lambda p: stats.invwishart.logpdf(COVARIANCE, 2 + p[0], np.diag(p)),
    "X[:, 1] ~ normal(p[1], p[2]) T[-1, 2]": lambda p: stats.truncnorm.logpdf(
        X[:, 0], (-1 - p[0]) / p[1], (2 - p[0]) / p[1], *p
    ).sum(),
    "3 ~ poisson(p[1]) T[2, ]": lambda p: stats.poisson.logpmf(3, p[0]) - stats.poisson.logsf(1, p[0]),
    "target += von_mises_lcdf(-2 | p[1], p[2]) + 2 * von_mises_lccdf(-3 | p[1], p[2])": lambda p: (
        np.log(von_mises_mass(-np.pi, -2, *p)) + 2 * np.log(von_mises_mass(-3, np.pi, *p))
    ),
    "target += 2 * von_mises_lpdf(-p[1] | p[1], p[2])": lambda p: 2 * stats.vonmises.logpdf(2 * p[0], p[1]),
    "to_matrix(X[:, 1]') ~ gaussian_dlm_obs([[1]], [[1]], [[p[1]]], [[p[2]]], [0]', [[1]])": local_level,
    "0.9 ~ wiener(p[1], 0.2, p[2], -0.5)": lambda p: np.log(first_passage(0.7, *p, -0.5)),
}


@pytest.mark.parametrize("statement", STATEMENTS)
def test_statements(statement):
    text = f"data {{ matrix[3, 2] X; matrix[2, 2] S; }} parameters {{ vector[2] p; }} model {{ {statement}; }}"
    assert_density(text, STATEMENTS[statement], POINT, X=X, S=COVARIANCE)


def test_a_category_whose_probability_underflows_keeps_its_log():
    text = "parameters { vector[2] p; } model { 1 ~ categorical_logit([0, 1000 * p[1], p[2]]'); }"
    assert_density(text, lambda p: -special.logsumexp([0, 1000 * p[0], p[1]]), POINT)


def test_a_mixture_does_not_absorb_an_argument_outside_its_domain():
    mixture = model("parameters { real s; } model { target += log_mix(0.5, normal_lpdf(1 | 0, s), -1); }")
    assert mixture.log_density([-1.0])[0] == -np.inf
    assert mixture.log_density([1.0])[0] == pytest.approx(np.log(0.5 * stats.norm.pdf(1) + 0.5 * np.exp(-1)))


@pytest.mark.parametrize(
    ("statement", "inside", "outside"),
    [
        ("target += gamma_lccdf(x | 2, 1)", 0.5, -0.5),
        ("target += beta_cdf(x | 2, 3)", 0.5, 1.5),
        ("target += pareto_lccdf(x | 1, 2)", 0.5, -0.5),
        ("target += pareto_type_2_lccdf(1 | x, 1, 2)", 0.5, 1.5),
        ("target += von_mises_lcdf(x | 0, 1)", 3, 4),
        ("2 ~ lognormal(0, 1) T[x, ]", 0.5, -0.5),
        ("target += log_sum_exp(lchoose(x, 3), 0)", 2.5, 1.5),
        ("target += log_mix([x, 0.2, 0.3], [-1, -2, -3])", 0.5, 1.5),
    ],
)
def test_points_that_stan_rejects(statement, inside, outside):
    program = model(f"parameters {{ real x; }} model {{ {statement}; }}")
    assert np.isfinite(program.log_density([inside])[0]) and program.log_density([outside])[0] == -np.inf


def test_the_tails_of_uniform_outside_its_range_are_stans():
    program = model(
        "parameters { real b; } model { target += uniform_lccdf({1, 2} | 0, b) + 3 * uniform_cdf(2 | 0, b); }"
    )
    assert program.log_density([4.0])[0] == pytest.approx(np.log(0.75 * 0.5) + 1.5)
    assert program.log_density([1.5])[0] == 0
