"""Users' own distributions and functions."""

import math

import numpy as np
import pytest
from bugs.posteriors import assert_moments, fit, moments
from scipy import stats

import lacewing as lw


@lw.kernel
def log_density(x: float, location: float) -> float:
    return x - location - math.exp(x - location)


@lw.kernel
def log_survival(x: float, location: float) -> float:
    return -math.exp(x - location)


@lw.kernel
def draw(rng, location: float) -> float:
    return location + math.log(rng.standard_exponential())


@lw.kernel
def polynomial(coefficients, x: float) -> float:
    total = 0.0
    for k in range(len(coefficients)):
        total = total * x + coefficients[k]
    return total


def minima(**parts):
    return {"dmin": lw.Distribution("minima", ("location",), log_density, **parts)}


@pytest.mark.parametrize("parts", [{}, {"log_ccdf": log_survival}, {"log_ccdf": log_survival, "draw": draw}], ids=len)
def test_censoring_is_right_with_whatever_is_given(parts):
    text = "model { m ~ dnorm(0, 1); y ~ dmin(m); above ~ dmin(m) C(1, ); below ~ dmin(m) C(, 0) }"
    law = stats.gumbel_l
    expected = moments(lambda m: stats.norm.pdf(m) * law.pdf(0.5, m) * law.sf(1, m) * law.cdf(0, m), -4, 6)
    assert_moments(fit(text, {"y": 0.5}, extensions=minima(**parts)), "m", *expected)


def test_truncation_needs_a_cdf_and_uses_it():
    text = "model { m ~ dflat(); y ~ dmin(m) T(0, 2) }"
    value = lw.Model(text, {"y": 1}, extensions=minima(log_ccdf=log_survival)).log_density([0.3])[0]
    assert value == pytest.approx(stats.gumbel_l.logpdf(1, 0.3) - np.log(np.diff(stats.gumbel_l.cdf([0, 2], 0.3))[0]))
    with pytest.raises(lw.LacewingError, match="needs a CDF"):
        lw.Model(text, {"y": 1}, extensions=minima())


def test_a_function_of_an_array_gets_its_gradient():
    model = lw.Model(
        "model { x ~ dflat(); y ~ dloglik(poly(c(2, x, 5), x)) }", {"y": 0}, extensions={"poly": polynomial}
    )
    value, gradient = model.log_density([1.5])
    assert (value, *gradient) == pytest.approx((3 * 1.5**2 + 5, 9))


def test_a_kernel_that_cannot_be_compiled_is_a_fault_with_its_line():
    @lw.kernel
    def wrong(x: float) -> float:
        return {"a": x}["a"]

    with pytest.raises(lw.LacewingError, match=r"(?s)kernels cannot contain.*wrong, line"):
        lw.Model("model { x ~ dnorm(0, 1); y ~ dnorm(f(x), 1) }", {"y": 0}, extensions={"f": wrong}).check()


@pytest.mark.parametrize("call", ["f(x, x, x)", "f(x, 1)"])
def test_a_kernel_that_is_called_wrongly_is_a_fault(call):
    with pytest.raises(lw.LacewingError, match="<model>:1"):
        lw.Model(f"model {{ x ~ dnorm(0, 1); y ~ dnorm({call}, 1) }}", {"y": 0}, extensions={"f": polynomial}).check()
