import mpmath
import numpy as np
import pytest
from scipy import special

from lacewing.compiler import intrinsics
from lacewing.compiler.kernels import kernel
from lacewing.compiler.native import native

RNG = np.random.default_rng(1)
EVERY_SCALE = np.exp(RNG.uniform(-744, 709, 1500))
EDGES = [0.0, -0.0, np.inf, -np.inf, np.nan, 5e-324, 2.0**-1022, 1.0, -1.0, 709.78, 709.79, -745.1, -745.2, 1.79e308]


@kernel
def fill(function, points, results):
    for k in range(len(points)):
        results[k] = function(points[k])


def in_a_vector_loop(name, points):
    results = np.zeros(len(points))
    native(fill)(getattr(intrinsics, name), np.array(points), results)
    return results


@pytest.mark.parametrize(
    ("name", "exact", "points"),
    [
        ("exp", mpmath.exp, [*RNG.uniform(-745, 709, 1500), *RNG.normal(size=1500)]),
        ("log", mpmath.log, [*EVERY_SCALE, *RNG.uniform(0.5, 2, 1500)]),
        ("log1p", mpmath.log1p, [*EVERY_SCALE, *RNG.uniform(-1, 2, 1500)]),
        ("log1p_unit", mpmath.log1p, [*EVERY_SCALE[EVERY_SCALE < 1], *RNG.uniform(0, 1, 1500)]),
    ],
)
def test_within_two_ulps(name, exact, points):
    with mpmath.workdps(40):
        errors = [
            abs(exact(x) - y) / np.spacing(abs(y)) for x, y in zip(points, in_a_vector_loop(name, points), strict=True)
        ]
    assert max(errors) <= 2


@pytest.mark.parametrize("name", ["exp", "log", "log1p"])
def test_edges(name):
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(in_a_vector_loop(name, EDGES), getattr(np, name)(EDGES), rtol=5e-16)


@pytest.mark.parametrize(("name", "exact"), [("lgamma", special.gammaln), ("digamma", special.psi)])
def test_gamma_functions(name, exact):
    points = [
        *EVERY_SCALE[(EVERY_SCALE > 1e-300) & (EVERY_SCALE < 1e300)],
        *RNG.uniform(0, 20, 3000),
        0,
        np.inf,
        np.nan,
    ]
    np.testing.assert_allclose(in_a_vector_loop(name, points), exact(points), rtol=1e-14, atol=1e-14)


def test_a_single_log_gamma_is_right_in_its_table_and_beyond():
    single = native(intrinsics.lgamma)
    for x in (0.0, 1.0, 2.0, 3.0, 7.5, 170.0, 8191.0, 8192.0, 8195.0, 2.0**63, 2.0**70, np.inf, np.nan):
        assert single(x) == pytest.approx(special.gammaln(x), rel=1e-14, nan_ok=True)
    assert np.isnan(single(-8189.0))
