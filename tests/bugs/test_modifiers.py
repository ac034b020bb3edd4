"""Distributions with extra zeros or a weight, against SciPy."""

import numpy as np
import pytest
from scipy import stats

import lacewing as lw

SHARE, Y = 0.7, np.array([0.0, 1, 4, 0, 2])
BASES = {
    "dpois": ("exp(a)", lambda a: stats.poisson(np.exp(a))),
    "dnegbin": ("1 / (1 + exp(a)), 2.5", lambda a: stats.nbinom(2.5, 1 / (1 + np.exp(a)))),
    "dlnorm": ("a, 4", lambda a: stats.lognorm(0.5, scale=np.exp(a))),
}
NAMES = ["dpois.inflated", "dnegbin.inflated", "dpois.hurdle", "dnegbin.hurdle", "dlnorm.hurdle"]


def density(name, a, y):
    base = BASES[name.split(".")[0]][1](a)
    own = base.pdf(y) if name.startswith("dlnorm") else base.pmf(y)
    if name.endswith("hurdle"):
        return np.where(y == 0, 1 - SHARE, SHARE * own / base.sf(0))
    return (1 - SHARE) * (y == 0) + SHARE * own


@pytest.mark.parametrize("name", NAMES)
def test_density_gradient_and_draws(name):
    args, reference = BASES[name.split(".")[0]]
    text = f"model {{ a ~ dflat()\n for (i in 1:5) {{ y[i] ~ {name}.weighted({args}, {SHARE}, w[i]) }} }}"
    weights = np.array([1, 2.5, 3, 0, 1])
    model = lw.Model(text, {"y": Y, "w": weights})
    value, gradient = model.log_density([0.3])
    low, middle, high = (weights @ np.log(density(name, 0.3 + step, Y)) for step in (-1e-5, 0, 1e-5))
    assert value == pytest.approx(middle)
    assert gradient[0] == pytest.approx((high - low) / 2e-5, rel=1e-6)

    draws, base = model.sample_prior(4000, given={"a": 0.3}, seed=1)["y"].values, reference(0.3)
    assert (draws == 0).mean() == pytest.approx(density(name, 0.3, np.zeros(1))[0], abs=0.015)
    assert draws.mean() == pytest.approx(SHARE * base.mean() / (base.sf(0) if "hurdle" in name else 1), rel=0.04)


@pytest.mark.parametrize("name", NAMES[:4])
def test_distribution_function(name):
    call = f"p{name[1:]}(2, {BASES[name.split('.')[0]][0]}, {SHARE})"
    found = lw.Model(f"model {{ a ~ dnorm(0, 1)\n p <- {call} }}").sample_prior(1, names="p", given={"a": 0.3})["p"]
    assert found.item() == pytest.approx(density(name, 0.3, np.arange(3)).sum())
