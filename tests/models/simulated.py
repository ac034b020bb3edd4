"""Simulated tables, and comparisons of a fit with a known answer. Run as a script, it prints `grouped` as CSV."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

COAL = Path(__file__).parents[2] / "examples" / "coal.csv"
STANDARD_ERRORS = 4.5


def grouped() -> pd.DataFrame:
    """60 sites of 30 rows, crossed with 25 years. RandomState's stream is frozen, so recorded fits stay valid."""
    random, rows = np.random.RandomState(6), 1800
    site, year = np.repeat(np.arange(60), 30), random.randint(25, size=rows)
    x, soil, area = random.normal(1, 1, rows), random.choice(["clay", "loam", "sand"], rows), random.uniform(1, 3, rows)
    first, second = random.normal(size=(2, 60))
    intercept, slope = 0.8 * first[site], (0.2 * first + 0.45 * second)[site]
    by_year, plot = random.normal(0, 0.5, 25)[year], np.tile(np.repeat(np.arange(5), 6), 60)
    by_plot = random.normal(0, 0.6, (60, 5))[site, plot]
    common = -0.3 + 0.5 * x + 0.4 * (soil == "sand") + intercept
    return pd.DataFrame({
        "site": site, "year": year, "plot": plot, "x": x, "soil": soil, "area": area,
        "sloped": common + slope * x + random.normal(0, 0.7, rows),
        "nested": common + by_plot + random.normal(0, 0.7, rows),
        "count": random.poisson(area * np.exp(common + by_year)),
        "alive": random.binomial(12, expit(common + slope * x)),
        "found": random.binomial(1, expit(common)),
    })  # fmt: skip


def sample(model, **options):
    fit = model.sample(**{"seed": 1, "progress": False} | options)
    assert fit.converged, fit.verdict.reasons
    return fit


def assert_matches(fit, name, mean, sd):
    """The posterior has this exact mean and sd, to within Monte Carlo error."""
    summary = fit.summary(name)
    error = np.ravel(sd) / np.sqrt(summary.ess_bulk.clip(upper=fit.draws.values[:, :, 0].size))
    np.testing.assert_array_less(np.abs(summary["mean"] - np.ravel(mean)), STANDARD_ERRORS * error)
    np.testing.assert_allclose(summary.sd, np.ravel(sd), rtol=0.12)


def assert_matches_grid(fit, log_density, **axes):
    """`axes` are arrays that broadcast against the log density, under the names of the fit's quantities."""
    weights = np.exp(log_density - log_density.max())
    weights /= weights.sum()
    for name, values in axes.items():
        mean = (weights * values).sum()
        assert_matches(fit, name, mean, np.sqrt((weights * (values - mean) ** 2).sum()))


def assert_recovers(fit, truth, precision=0.3):
    """Each true value is within 3.5 posterior sds, and the posterior is narrow enough for that to mean something."""
    for name, value in truth.items():
        row = fit.summary(name).iloc[0]
        assert abs(row["mean"] - value) < 3.5 * row.sd, (name, row["mean"], row.sd)
        assert row.sd < precision * abs(value), (name, row.sd)


if __name__ == "__main__":
    print(grouped().to_csv(index=False), end="")
