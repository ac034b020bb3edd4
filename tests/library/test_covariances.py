import numpy as np
import pytest
from library.compiled_arrays import check_compiled
from scipy.spatial.distance import cdist

from lacewing.library import covariances

POINTS = np.random.default_rng(0).normal(size=(6, 2))
CORRELATIONS = {
    "gp_exp_quad_cov": lambda r: np.exp(-(r**2) / 2),
    "gp_exponential_cov": lambda r: np.exp(-r),
    "gp_matern32_cov": lambda r: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r),
    "gp_matern52_cov": lambda r: (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r),
}


@pytest.mark.parametrize("length", [0.8, np.array([0.8, 1.9])])
@pytest.mark.parametrize("name", CORRELATIONS)
def test_stationary_with_points_that_coincide(name, length):
    def reference(x, sigma, length):
        return sigma**2 * CORRELATIONS[name](cdist(x / length, x[:4] / length))

    function = getattr(covariances, name)
    check_compiled(lambda x, *rest: function(x, x[:4], *rest), POINTS, 1.3, length, reference=reference)
    assert np.isnan(function(POINTS, POINTS, 1.3, -length)).all()


def test_periodic():
    def reference(x, y, sigma, length, period):
        return sigma**2 * np.exp(-2 * np.sin(np.pi * cdist(x, y) / period) ** 2 / length**2)

    check_compiled(covariances.gp_periodic_cov, POINTS[:4], POINTS[4:], 1.3, 0.8, 2.1, reference=reference)


def test_dot_product():
    check_compiled(covariances.gp_dot_prod_cov, POINTS, POINTS[:3], 1.3, reference=lambda x, y, s: s**2 + x @ y.T)
