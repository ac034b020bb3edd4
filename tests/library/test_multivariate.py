import itertools

import numpy as np
import pytest
from library.compiled_arrays import check_compiled, random_covariance, symmetrised
from scipy import integrate, stats

from lacewing.compiler.intrinsics import computed
from lacewing.compiler.kernels import kernel
from lacewing.compiler.native import native
from lacewing.library import multivariate, transforms
from lacewing.library.matrices import cholesky
from lacewing.library.multivariate import (
    dirichlet,
    dirichlet_multinomial,
    lkj,
    lkj_cholesky,
    multinomial,
    sample_without_replacement,
)

DF, DRAWS = 24.5, 20_000


def parameters_and_reference(name, n):
    matrix, mean = random_covariance(n), np.arange(n) / 3
    scale = np.linalg.inv(matrix) if name.endswith(("precision", "rate")) else matrix
    factor = np.linalg.cholesky(matrix)
    if name.startswith("multi_normal"):
        return (mean, factor), stats.multivariate_normal(mean, scale)
    if name.startswith("multi_student_t"):
        return (DF, mean, factor), stats.multivariate_t(mean, scale, DF)
    return (DF, factor), (stats.invwishart if name.startswith("inverse") else stats.wishart)(DF, scale)


ELLIPTICAL = ["multi_normal", "multi_normal_precision", "multi_student_t", "multi_student_t_precision"]
SCATTER = ["wishart", "wishart_rate", "inverse_wishart"]
WEIGHTS = np.array([0.5, 2.0, 0.0, 1.0, 3.5])


@kernel
def fill(draws, draw, rng, parameters):
    for k in range(len(draws)):
        draws[k] = draw(rng, *parameters)


def draws_of(distribution, shape, *parameters):
    draws = np.zeros((DRAWS, *shape))
    native(fill)(draws, distribution.draw, np.random.default_rng(1), parameters)
    return draws


def assert_mean(draws, expected):
    assert (abs(draws.mean(0) - expected) <= 4.5 * draws.std(0) / np.sqrt(len(draws)) + 1e-12).all()


@pytest.mark.parametrize("name", ELLIPTICAL + SCATTER)
def test_density_is_scipys(name):
    for n in (2, 5, 20):
        parameters, reference = parameters_and_reference(name, n)
        x = reference.rvs(random_state=1)
        assert getattr(multivariate, name).log_density(x, *parameters) == pytest.approx(reference.logpdf(x))


@pytest.mark.parametrize(("n", "sizes"), [(2, "fixed"), (4, "run-time")])
@pytest.mark.parametrize("name", ELLIPTICAL + SCATTER)
def test_gradient(name, n, sizes):
    parameters, reference = parameters_and_reference(name, n)

    def density(x, *parameters):
        return getattr(multivariate, name).log_density(symmetrised(x) if name in SCATTER else x, *parameters)

    check_compiled(density, reference.rvs(random_state=1), *parameters, sizes=sizes)


@pytest.mark.parametrize("name", ELLIPTICAL)
def test_elliptical_draws(name):
    parameters, reference = parameters_and_reference(name, 3)
    deviations = draws_of(getattr(multivariate, name), (3,), *parameters) - parameters[-2]
    assert_mean(deviations, 0)
    covariance = reference.cov if "normal" in name else reference.shape * DF / (DF - 2)
    assert_mean(deviations[:, :, None] * deviations[:, None, :], covariance)


@pytest.mark.parametrize("name", SCATTER)
def test_wishart_draws(name):
    parameters, reference = parameters_and_reference(name, 3)
    draws = draws_of(getattr(multivariate, name), (3, 3), *parameters)
    assert_mean(draws, reference.mean())
    assert_mean((draws - reference.mean()) ** 2, reference.var() if name != "inverse_wishart" else variance(reference))


def variance(inverse_wishart):
    scale, free = inverse_wishart.scale, DF - 3
    diagonals = np.outer(np.diag(scale), np.diag(scale))
    return ((free + 1) * scale**2 + (free - 1) * diagonals) / (free * (free - 1) ** 2 * (free - 3))


@pytest.mark.parametrize("name", ["wishart", "inverse_wishart"])
def test_wishart_factors(name):
    of_matrix, of_factor = getattr(multivariate, name), getattr(multivariate, f"{name}_cholesky")
    parameters, _ = parameters_and_reference(name, 3)
    factor = of_factor.draw(np.random.default_rng(2), *parameters)
    assert factor == pytest.approx(cholesky(of_matrix.draw(np.random.default_rng(2), *parameters)))
    u = transforms.cholesky_covariance.unconstrain(factor)
    x, log_jacobian = transforms.covariance.constrain(u, (3, 3))
    by_factor = of_factor.log_density(factor, *parameters) + transforms.cholesky_covariance.constrain(u, (3, 3))[1]
    assert by_factor == pytest.approx(of_matrix.log_density(x, *parameters) + log_jacobian)
    assert of_factor.log_density(x, *parameters) == -np.inf


@pytest.mark.parametrize("name", ELLIPTICAL + SCATTER)
def test_bad_parameters(name):
    distribution, (parameters, reference) = getattr(multivariate, name), parameters_and_reference(name, 3)
    x, cases = reference.rvs(random_state=1), [(*parameters[:-1], parameters[-1] * bad) for bad in (0, -1, np.nan)]
    if "normal" not in name:
        cases += [(df, *parameters[1:]) for df in (0.0, -1.0, np.nan)]
    for case in cases:
        assert distribution.log_density(x, *case) == -np.inf
        assert np.isnan(distribution.draw(np.random.default_rng(0), *case)).all()
    assert distribution.log_density(x * np.nan, *parameters) == -np.inf


def test_lkj_is_normalised():
    def density(r):
        return np.exp(lkj.log_density(np.array([[1, r], [r, 1]]), 2.5))

    assert integrate.quad(density, -1, 1)[0] == pytest.approx(1)
    volumes = {3: np.pi**2 / 2, 4: 32 * np.pi**2 / 27}
    assert [lkj.log_density(np.eye(n), 1.0) for n in volumes] == pytest.approx(-np.log([*volumes.values()]))


def test_lkj_of_a_factor_differs_by_the_jacobian():
    factor = lkj_cholesky.draw(np.random.default_rng(0), 1.7, 4)
    log_jacobian = np.log(np.diag(factor)) @ [3, 2, 1, 0]
    assert lkj_cholesky.log_density(factor, 1.7) == pytest.approx(
        lkj.log_density(factor @ factor.T, 1.7) + log_jacobian
    )
    assert lkj_cholesky.log_density(2 * factor, 1.7) == lkj.log_density(2 * np.eye(4), 1.7) == -np.inf
    assert (
        lkj_cholesky.log_density(factor, 0.0) == -np.inf and np.isnan(lkj.draw(np.random.default_rng(0), 0.0, 2)).all()
    )


@pytest.mark.parametrize("distribution", [lkj, lkj_cholesky])
def test_lkj_gradient(distribution):
    transform = getattr(transforms, distribution.constraint)
    check_compiled(lambda u, eta: distribution.log_density(transform.constrain(u, (4, 4))[0], eta), np.cos(range(6)), 2)


def test_lkj_draws():
    draws = draws_of(lkj, (4, 4), 0.7, 4)
    assert_mean(draws, np.eye(4))
    assert_mean(draws**2, np.where(np.eye(4), 1, 1 / (2 * 0.7 + 3)))


def test_dirichlet_with_a_structural_zero():
    x, used = np.array([0.1, 0.2, 0.0, 0.3, 0.4]), WEIGHTS > 0
    assert dirichlet.log_density(x, WEIGHTS) == pytest.approx(stats.dirichlet.logpdf(x[used], WEIGHTS[used]))
    for outside in (np.full(5, 0.2), 2 * x, np.array([0.5, 0.5, 0.0, -0.5, 0.5])):
        assert dirichlet.log_density(outside, WEIGHTS) == -np.inf
    assert dirichlet.log_density(x, -WEIGHTS) == dirichlet.log_density(x, 0 * WEIGHTS) == -np.inf
    assert dirichlet.log_density(np.array([0.0, 1.0]), np.array([1.0, 2.0])) == pytest.approx(np.log(2))
    check_compiled(
        lambda u, a: dirichlet.log_density(transforms.simplex.constrain(u, (4,))[0], a), x[:3], WEIGHTS[used]
    )


@pytest.mark.parametrize("scale", [1.0, 1e-5])
def test_dirichlet_draws(scale):
    draws, means = draws_of(dirichlet, (5,), scale * WEIGHTS), WEIGHTS / WEIGHTS.sum()
    assert_mean(draws, means)
    assert_mean((draws - means) ** 2, means * (1 - means) / (scale * WEIGHTS.sum() + 1))


def subset_probability(x):
    subsets = itertools.combinations(WEIGHTS, 3)
    return np.prod(WEIGHTS**x) / sum(map(np.prod, subsets)) * (x.max() == 1)


COUNTS = {
    multinomial: lambda x: stats.multinomial.pmf(x, 3, WEIGHTS / WEIGHTS.sum()),
    dirichlet_multinomial: lambda x: stats.dirichlet_multinomial.pmf(x, WEIGHTS + 1e-300, 3),
    sample_without_replacement: subset_probability,
}
each_of_counts = pytest.mark.parametrize("distribution", COUNTS, ids=lambda distribution: distribution.name)


@each_of_counts
def test_probabilities_and_draws_of_every_outcome(distribution):
    draws = draws_of(distribution, (5,), WEIGHTS, 3.0)
    for x in (np.array(x) for x in itertools.product(range(4), repeat=5) if sum(x) == 3):
        probability = COUNTS[distribution](x)
        assert np.exp(distribution.log_density(x, WEIGHTS, 3)) == pytest.approx(probability)
        assert abs((draws == x).all(axis=1).mean() - probability) <= 4.5 * np.sqrt(probability / DRAWS)


@each_of_counts
def test_impossible_counts(distribution):
    x = np.array([1.0, 1.0, 0.0, 0.0, 1.0])
    for outside in (2 * x, np.array([2.0, 1, 0, -1, 1]), np.array([0.5, 0.5, 0, 1, 1])):
        assert distribution.log_density(outside, WEIGHTS, 3.0) == -np.inf
    for case in [(WEIGHTS - 0.1, 3.0), (0 * WEIGHTS, 3.0), (WEIGHTS, 2.5), (WEIGHTS, -1.0), (WEIGHTS, np.nan)]:
        assert distribution.log_density(x, *case) == -np.inf
        assert np.isnan(distribution.draw(np.random.default_rng(0), *case)).all()


@each_of_counts
def test_gradient_beside_a_weight_of_zero(distribution):
    x, used = np.array([1, 1, 0, 0, 1]), (WEIGHTS > 0) * 1.0

    @kernel
    def density(weights):
        return distribution.log_density(x, computed(5, lambda k: weights[k] * used[k]), 3)

    check_compiled(density, WEIGHTS + 0.1)
