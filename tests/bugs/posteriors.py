"""Judging a fit against a known answer."""

import numpy as np
from scipy import integrate

import lacewing as lw


def fit(text, data=None, **options):
    return lw.fit(text, data, **{"seed": 1, "draws": 2500, "cores": 1, **options})


def assert_moments(result, label, mean, sd):
    """The mean within 4.5 Monte Carlo errors, and the sd within 10%."""
    row = result.summary().loc[label]
    assert row.ess_bulk > 300, label
    assert abs(row["mean"] - mean) < 4.5 * sd / np.sqrt(row.ess_bulk), (label, row["mean"], mean)
    assert abs(row.sd / sd - 1) < 0.1, (label, row.sd, sd)


def moments(density, lower, upper, of=lambda x: x, points=None):
    """The mean and sd under an unnormalised density, by quadrature."""
    peak = max(density(x) for x in np.linspace(lower, upper, 401)[1:-1])
    total, first, second = (
        integrate.quad(lambda x, k=k: of(x) ** k * density(x) / peak, lower, upper, points=points, limit=200)[0]
        for k in range(3)
    )
    return first / total, np.sqrt(second / total - (first / total) ** 2)


def weighted_moments(values, weights):
    mean = np.average(values, weights=weights)
    return mean, np.sqrt(np.average((np.asarray(values) - mean) ** 2, weights=weights))


def evaluated(body, data=None):
    """The values that a model with no unknowns gives to `out`."""
    result = lw.fit(f"model {{ {body} }}", data, monitor="out", draws=4, chains=1, seed=1)
    return result["out"].values[0, 0]
