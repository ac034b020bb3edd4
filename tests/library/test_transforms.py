import numpy as np
import pytest
from library.compiled_arrays import check_compiled
from numerics import finite_differences

from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Module
from lacewing.compiler.intrinsics import exp, log
from lacewing.compiler.native import value_and_gradient
from lacewing.library import transforms
from lacewing.library.links import logistic
from lacewing.library.multivariate import dirichlet


def on_and_below(x):
    return x[np.tril_indices(len(x), 0, x.shape[1])]


def below(x):
    return x[np.tril_indices(len(x), -1)]


def is_correlation(x):
    return np.allclose(np.diag(x), 1) and np.linalg.eigvalsh(x)[0] > 0


# A shape, a test of the constraint, and the elements that the density is with respect to (None: no Jacobian).
CASES = {
    "simplex": ((5,), lambda x: np.isclose(x.sum(), 1) and x.min() > 0, lambda x: x[:-1]),
    "ordered": ((5,), lambda x: np.diff(x).min() > 0, np.ravel),
    "positive_ordered": ((5,), lambda x: np.diff(x, prepend=0).min() > 0, np.ravel),
    "sum_to_zero": ((5,), lambda x: np.isclose(x.sum(), 0), None),
    "sum_to_zero_matrix": ((3, 4), lambda x: np.allclose(x.sum(0), 0) and np.allclose(x.sum(1), 0), None),
    "row_stochastic": ((3, 4), lambda x: np.allclose(x.sum(1), 1), lambda x: x[:, :-1].ravel()),
    "column_stochastic": ((3, 4), lambda x: np.allclose(x.sum(0), 1), lambda x: x[:-1].ravel()),
    "covariance": ((4, 4), lambda x: (x == x.T).all() and np.linalg.eigvalsh(x)[0] > 0, on_and_below),
    "correlation": ((4, 4), lambda x: (x == x.T).all() and is_correlation(x), below),
    "cholesky_covariance": ((5, 3), lambda x: (x == np.tril(x)).all() and np.diag(x).min() > 0, on_and_below),
    "cholesky_correlation": ((4, 4), lambda x: (x == np.tril(x)).all() and is_correlation(x @ x.T), below),
}
# From stanli 0.24.
STAN = {
    "simplex": -8.195862826541546,
    "ordered": -8.268315609884928,
    "positive_ordered": -8.194795900946088,
    "unit_vector": -0.005403124115688218,
    "sum_to_zero": 0.8559054187432329,
    "sum_to_zero_matrix": -0.6109101136946431,
    "covariance": 11.583249899530129,
    "correlation": -6.346892535914513,
    "cholesky_covariance": -3.0563828553474823,
    "cholesky_correlation": -5.558131502018263,
}


def free_point(transform, shape):
    return np.sin(np.arange(1.0, transform.free_size(shape) + 1))


@pytest.mark.parametrize("name", CASES)
def test_constraint_round_trip_and_jacobian(name):
    transform, (shape, holds, coordinates) = getattr(transforms, name), CASES[name]
    u = free_point(transform, shape)
    x, log_jacobian = transform.constrain(u, shape)
    assert x.shape == shape and holds(x)
    assert transform.unconstrain(x) == pytest.approx(u)
    if coordinates:
        columns = [
            coordinates(transform.constrain(u + h, shape)[0] - transform.constrain(u - h, shape)[0]) / 2e-6
            for h in 1e-6 * np.eye(len(u))
        ]
        assert log_jacobian == pytest.approx(np.linalg.slogdet(columns)[1], abs=1e-7)
    else:
        assert log_jacobian == 0 and np.linalg.norm(x) == pytest.approx(np.linalg.norm(u))


@pytest.mark.parametrize("name", [*CASES, "unit_vector"])
def test_size_one(name):
    transform = getattr(transforms, name)
    shape = (1,) * len(CASES.get(name, CASES["simplex"])[0])
    x, log_jacobian = transform.constrain(free_point(transform, shape), shape)
    assert np.isfinite([x.item(), log_jacobian]).all() and len(transform.unconstrain(x)) == transform.free_size(shape)


@pytest.mark.parametrize("name", [*CASES, "unit_vector"])
def test_compiled(name):
    transform, shape = getattr(transforms, name), CASES.get(name, CASES["simplex"])[0]

    def there_and_back(u):
        x, log_jacobian = transform.constrain(u, shape)
        return x, log_jacobian, transform.unconstrain(x)

    check_compiled(there_and_back, free_point(transform, shape))


@pytest.mark.parametrize("name", ["simplex", "covariance", "correlation"])
def test_compiled_as_loops(name):
    transform, shape = getattr(transforms, name), (8,) * len(CASES[name][0])
    check_compiled(lambda u: transform.constrain(u, shape), free_point(transform, shape))


@pytest.mark.parametrize("name", STAN)
def test_the_layout_is_stans(name):
    """Against the density and Jacobian of a program whose target is the sum of cos(k) x[k], in row-major order."""
    transform, shape = getattr(transforms, name), CASES.get(name, CASES["simplex"])[0]
    x, log_jacobian = transform.constrain(free_point(transform, shape), shape)
    assert x.ravel() @ np.cos(np.arange(x.size)) + log_jacobian == pytest.approx(STAN[name], rel=1e-10)


@pytest.mark.parametrize(("lower", "upper"), [(-np.inf, np.inf), (1.0, np.inf), (-np.inf, 2.0), (-1.0, 3.0)])
def test_bounds(lower, upper):
    x, log_jacobian = transforms.bounded(0.7, lower, upper)
    (slope,) = finite_differences(lambda u: transforms.bounded(u[0], lower, upper)[0], [0.7])
    assert lower < x < upper and log_jacobian == pytest.approx(np.log(abs(slope)), abs=1e-9)
    assert transforms.unbounded(x, lower, upper) == pytest.approx(0.7)
    value, gradient = value_and_gradient(lambda p: sum(transforms.bounded(p[0], p[1], p[2])), 3)([0.7, lower, upper])
    assert value == pytest.approx(x + log_jacobian) and np.isfinite(gradient).all()


def test_the_usual_bounds_add_nothing():
    with Module().function("main") as builder:
        u = Array(builder.parameter(0, 1), (1,))[0]
        assert transforms.bounded(u, 0.0, np.inf) == (exp(u), u)
        assert transforms.bounded(u, 0, 1)[0] is logistic(u)
        assert log(transforms.bounded(u, 0, np.inf)[0]) is u


def test_a_dirichlet_sees_logs_of_shares_that_underflow():
    alpha = np.full(5, 0.001)
    density = value_and_gradient(lambda u: dirichlet.log_density(transforms.simplex.constrain(u, (5,))[0], alpha), 4)
    value, gradient = density([2000.0, 0.0, 0.0, 0.0])
    assert np.isfinite(value) and gradient[0] == pytest.approx(0.999 * 5 / np.sqrt(2))


def test_correlations_near_one_keep_their_digits():
    factor, log_jacobian = transforms.cholesky_correlation.constrain(np.array([30.0]), (2, 2))
    assert factor[1, 1] == pytest.approx(1 / np.cosh(30), rel=1e-12, abs=0) and np.isfinite(log_jacobian)
    assert transforms.cholesky_correlation.unconstrain(factor) == pytest.approx([30])
