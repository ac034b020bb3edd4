"""Scalar functions and links against mpmath, in value and in every derivative."""

import mpmath as mp
import numpy as np
import pytest

from lacewing.compiler.intrinsics import log, log1p
from lacewing.compiler.native import value_and_gradient
from lacewing.library import links, special

inf, nan = np.inf, np.nan


def gamma_p(a, x):
    return x**a * mp.exp(-x) * mp.hyp1f1(1, a + 1, x, maxterms=10**6) / mp.gamma(a + 1)


def gamma_q(a, x):
    return mp.gammainc(a, x, regularized=True)


def beta_inc(a, b, x):
    return x**a * (1 - x) ** b * mp.hyp2f1(a + b, 1, a + 1, x) / (a * mp.beta(a, b))


def log_of_smaller(p, q):
    """log(p), where p + q = 1, from whichever of the two has more digits to give."""
    return mp.log(p) if p < q else mp.log1p(-q)


def owens_t(h, a):
    with mp.workdps(45):
        return mp.quad(lambda t: mp.exp(-h * h * (1 + t * t) / 2) / (1 + t * t), [0, a], method="gauss-legendre") / (
            2 * mp.pi
        )


REALS = [-700.0, -40.0, -3.0, -0.3, -1e-9, 0.0, 1e-9, 0.4, 2.0, 30.0, 700.0]
MODERATE = [-25.0, -1.2, 0.0, 1e-9, 0.7, 6.0]
UNIT = [1e-12, 0.2, 0.5, 0.99]
GAMMA = [1e-8, 0.3, 1.0, 7.5, 150.0, -0.4, -6.7]
GAMMA_TAILS = [(0.01, 1e-30), (0.5, 0.3), (3.0, 9.0), (1.0, 2.0), (2.5, 900.0), (400.0, 1.0), (900.0, 880.0)]
BETA_TAILS = [
    (0.5, 0.5, 0.3),
    (2.0, 3.0, 0.8),
    (1.0, 1.0, 0.4),
    (300.0, 2.5, 0.01),
    (4.0, 500.0, 0.9),
    (50.0, 70.0, 0.4),
]
BESSEL = [(0.0, 0.3), (2.0, 7.0)]
CASES = {
    links.logistic: (lambda x: mp.sigmoid(x), REALS),
    links.logit: (lambda p: mp.log(p / (1 - p)), UNIT),
    links.softplus: (lambda x: mp.log1p(mp.exp(x)), REALS),
    links.log_logistic: (lambda x: -mp.log1p(mp.exp(-x)), REALS),
    links.log1m_logistic: (lambda x: -mp.log1p(mp.exp(x)), REALS),
    links.normal_cdf: (mp.ncdf, MODERATE),
    links.log_normal_cdf: (lambda x: log_of_smaller(mp.ncdf(x), mp.ncdf(-x)), [-1e8, *REALS, *np.linspace(-9, 9, 40)]),
    links.probit: (lambda p: mp.sqrt(2) * mp.erfinv(2 * p - 1), UNIT),
    links.cloglog: (lambda p: mp.log(-mp.log1p(-p)), UNIT),
    links.inverse_cloglog: (lambda x: -mp.expm1(-mp.exp(x)), REALS[:-2]),
    links.log_inverse_cloglog: (lambda x: mp.log(-mp.expm1(-mp.exp(x))), [-900.0, *REALS[:-2]]),
    special.expm1: (mp.expm1, REALS),
    special.log1m: (lambda x: mp.log1p(-x), UNIT),
    special.log1m_exp: (lambda x: log_of_smaller(-mp.expm1(x), mp.exp(x)), [*REALS[:5], -0.5, -0.7]),
    special.log_add_exp: (lambda a, b: mp.log(mp.exp(a) + mp.exp(b)), [(1.0, 1.0), (-900.0, -903.0), (2.0, 40.0)]),
    special.log_diff_exp: (lambda a, b: mp.log(mp.exp(a) - mp.exp(b)), [(1.0, 0.999), (-900.0, -930.0)]),
    special.xlogy: (lambda x, y: x * mp.log(y), [(0.0, 3.0), (2.0, 0.1)]),
    special.log_gamma: (lambda x: mp.log(abs(mp.gamma(x))), GAMMA),
    special.gamma_function: (mp.gamma, GAMMA),
    special.digamma: (mp.digamma, GAMMA),
    special.trigamma: (lambda x: mp.psi(1, x), GAMMA),
    special.log_factorial: (lambda n: mp.loggamma(n + 1), [0.0, 5.0]),
    special.log_rising: (lambda a, n: mp.log(mp.rf(a, n)), [(0.1, 3.0), (2001.0, 0.5), (1e12, 7.0), (3000.0, 1e6)]),
    special.log_beta: (lambda a, b: mp.log(mp.beta(a, b)), [(2.0, 2.0), (1e-3, 4.0), (1e10, 0.5)]),
    special.log_choose: (lambda n, k: mp.log(mp.binomial(n, k)), [(10.0, 5.0), (7.5, 6.2), (1e12, 3.0), (4.0, 0.0)]),
    special.erf: (mp.erf, MODERATE),
    special.erfc: (mp.erfc, MODERATE[1:]),
    **{getattr(special, f): (getattr(mp, f), MODERATE) for f in ("sin", "cos", "tan", "atan", "sinh", "cosh", "tanh")},
    **{getattr(special, f): (getattr(mp, f), UNIT) for f in ("asin", "acos", "atanh")},
    special.asinh: (mp.asinh, REALS),
    special.acosh: (mp.acosh, [1.001, 50.0]),
    special.atan2: (mp.atan2, [(1.0, -2.0), (-0.5, 0.0)]),
    special.lambert_w0: (mp.lambertw, [-0.3678, -0.2, -1e-9, 0.0, 0.5, 30.0, 1e300]),
    special.log_bessel_i: (lambda v, x: mp.log(mp.besseli(v, x)), [(0.5, 0.1), (300.0, 2.0), (3.0, 900.0)]),
    special.log_scaled_bessel_i0: (lambda x: mp.log(mp.besseli(0, x)) - x, [0.1, 40.0]),
    special.gamma_p: (gamma_p, GAMMA_TAILS[:4]),
    special.gamma_q: (gamma_q, GAMMA_TAILS[:4]),
    special.log_gamma_p: (lambda a, x: log_of_smaller(gamma_p(a, x), gamma_q(a, x)), GAMMA_TAILS),
    special.log_gamma_q: (lambda a, x: log_of_smaller(gamma_q(a, x), gamma_p(a, x)), GAMMA_TAILS),
    special.beta_inc: (beta_inc, BETA_TAILS[:3]),
    special.log_beta_inc: (lambda a, b, x: log_of_smaller(beta_inc(a, b, x), beta_inc(b, a, 1 - x)), BETA_TAILS),
    special.log1m_beta_inc: (lambda a, b, x: log_of_smaller(beta_inc(b, a, 1 - x), beta_inc(a, b, x)), BETA_TAILS),
    special.owens_t: (owens_t, [(0.5, 2.0), (-3.0, -0.4)]),
}


def compiled(function, count):
    return value_and_gradient(lambda point: function(*(point[k] for k in range(count))), count)


def exact_gradient(reference, point):
    """Central differences, with so many digits that the step can be tiny."""
    steps = np.diag([mp.mpf(1e-15) * (abs(x) or 1) for x in point])
    return [float((reference(*(point + h)) - reference(*(point - h))) / (2 * h.sum())) for h in steps]


@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_values_and_derivatives(function):
    reference, points = CASES[function]
    native = compiled(function, np.size(points[0]))
    with mp.workdps(60):
        for point in map(np.atleast_1d, points):
            exact = np.array([mp.mpf(x) for x in point])
            value, gradient = native(point)
            assert [value, function(*point)] == pytest.approx([float(reference(*exact))] * 2, rel=1e-12, abs=1e-300)
            assert gradient == pytest.approx(exact_gradient(reference, exact), rel=1e-9, abs=1e-40), point
    for k in range(len(point)):
        assert np.isnan(native(np.where(np.arange(len(point)) == k, nan, point))[0])


@pytest.mark.parametrize("kind", "jyik")
def test_bessel_functions(kind):
    function, reference = getattr(special, f"bessel_{kind}"), getattr(mp, f"bessel{kind}")
    for order, x in BESSEL:
        value, gradient = compiled(lambda x, order=order: function(order, x), 1)([x])
        slope = mp.diff(lambda x, order=order: reference(order, x), x)
        assert [value, *gradient] == pytest.approx([float(reference(order, x)), float(slope)], rel=1e-12)


@pytest.mark.parametrize(
    ("function", "point", "value", "gradient"),
    [
        (special.xlogy, (0.0, 0.0), 0.0, (0, 0)),
        (special.log_add_exp, (-inf, -inf), -inf, (0, 0)),
        (special.log_add_exp, (-inf, 2.0), 2.0, (0, 1)),
        (special.log_diff_exp, (2.0, -inf), 2.0, (1, 0)),
        (special.log_diff_exp, (-inf, -inf), -inf, (1, 0)),
        (special.log_choose, (3.0, 4.0), -inf, (0, 0)),
        (special.log_gamma_q, (2.0, 0.0), 0.0, (0, 0)),
        (special.log_gamma_p, (2.0, inf), 0.0, (0, 0)),
        (special.log_beta_inc, (2.0, 3.0, 1.0), 0.0, (0, 0, 0)),
        (links.logistic, (inf,), 1.0, (0,)),
        (links.log_normal_cdf, (inf,), 0.0, (0,)),
        (links.log_inverse_cloglog, (800.0,), 0.0, (0,)),
    ],
)
def test_edges(function, point, value, gradient):
    got = compiled(function, len(point))(point)
    assert (got[0], *got[1]) == (value, *gradient)
    assert function(*point) == value


@pytest.mark.parametrize(
    ("link", "x", "log_p", "log_q"),
    [
        (links.logistic, -900.0, -900.0, 0.0),
        (links.logistic, 900.0, 0.0, -900.0),
        (links.normal_cdf, 50.0, 0.0, float(mp.log(mp.ncdf(-50)))),
        (links.inverse_cloglog, -900.0, -900.0, 0.0),
        (links.inverse_cloglog, 10.0, 0.0, -np.exp(10)),
    ],
)
def test_inverse_links_hand_on_exact_logs(link, x, log_p, log_q):
    value, gradient = compiled(lambda x: log(link(x)) + 2 * log(1 - link(x)) + 4 * log1p(-link(x)), 1)([x])
    assert value == pytest.approx(log_p + 6 * log_q, rel=1e-13)
    assert np.isfinite(gradient).all()
