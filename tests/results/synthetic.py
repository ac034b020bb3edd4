"""Draws with known properties, in place of a sampler's."""

import numpy as np
from scipy.signal import lfilter

from lacewing.api.model import Fit
from lacewing.inference.draws import Draws
from lacewing.results.record import RunRecord
from lacewing.target.quantities import Quantity


def normal(*shape, seed=0, chains=4, length=1000):
    return np.random.default_rng(seed).normal(size=(chains, length, *shape))


def autoregressive(rho, *shape, **options):
    """Standard normal chains, whose ESS is (1 - rho) / (1 + rho) of their length."""
    noise = normal(*shape, **options)
    noise[:, 1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], noise, axis=1)


def draws_of(arrays, derived=(), discrete=(), named=(), stats=None):
    """Elements of an array that are NaN throughout are gaps."""
    quantities, columns = [], []
    for name, array in arrays.items():
        chains, length, *shape = array.shape
        flat = np.asarray(array, float).reshape(chains, length, int(np.prod(shape)))
        elements = np.flatnonzero(~np.isnan(flat).all(axis=(0, 1))) if shape and length else np.arange(flat.shape[2])
        is_discrete, is_unknown = np.full(len(elements), name in discrete), np.full(len(elements), name not in derived)
        quantities.append(Quantity(name, tuple(shape), elements, is_discrete, is_unknown, name in named))
        columns.append(flat[:, :, elements])
    lp = normal(seed=99, chains=chains, length=length)
    return Draws(quantities, np.concatenate(columns, axis=2), {"lp": lp, **(stats or {})})


def fit_of(arrays, derived=(), discrete=(), named=(), stats=None, **record):
    defaults = {
        "model_name": "model.bug",
        "model_text": "model {\n  a ~ dnorm(0, 1)\n}",
        "language": "jags",
        "data": {},
        "observed": [],
        "seed": 1,
        "plan": "a: NUTS",
        "options": {"min_ess": 400, "chains": 4, "thin": 1, "warmup": 500},
        "notices": [],
        "seconds": 0.5,
    }
    return Fit(draws_of(arrays, derived, discrete, named, stats), RunRecord(**defaults | record))
