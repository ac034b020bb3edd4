"""Every ready-made model and family. The table sets the default priors, which then stay fixed."""

from functools import partial

import numpy as np
import pandas as pd

from lacewing import models

_random, ROWS = np.random.RandomState(1), 12
TABLE = pd.DataFrame({
    "x": _random.normal(size=ROWS), "g": np.arange(ROWS) % 4, "t": np.arange(ROWS) + 1.0,
    "y": _random.normal(size=ROWS), "w": _random.normal(size=ROWS), "count": _random.poisson(3, ROWS),
    "found": np.arange(ROWS) % 2, "days": _random.gamma(2, size=ROWS), "died": np.arange(ROWS) % 3 > 0,
})  # fmt: skip
GAPS = TABLE.assign(y=TABLE.y.mask(TABLE.t.isin([4, 9])), x=TABLE.x.mask(TABLE.t == 2))

# On the log scale, the default priors' tails give counts of many millions, and lifetimes that overflow.
MODEST = {"beta": "normal(0, 0.5)", "Intercept": "normal(1, 0.5)"}
SHARES = {"beta": "normal(0, 0.2)", "Intercept": "normal(0, 0.3)", "phi": "gamma(10, 1)"}
DISPERSION = {"dispersion": "gamma(2, 4)"}


def _regression(formula, family="gaussian", table=TABLE, **options):
    return partial(models.regression, formula, table, family=family, **options)


READY_MADE = {
    "regression gaussian": _regression("y ~ x"),
    "regression student_t": _regression("y ~ x", "student_t"),
    "regression bernoulli": _regression("found ~ x", "bernoulli"),
    "regression binomial": _regression("count ~ x + (1|g)", "binomial", trials=12),
    "regression poisson": _regression("count ~ x + (1|g)", "poisson", priors=MODEST | {"sd": "normal(0, 0.7)"}),
    "regression negative_binomial": _regression("count ~ x", "negative_binomial", priors=MODEST | DISPERSION),
    "regression zero_inflated_poisson": _regression("count ~ x", "zero_inflated_poisson", priors=MODEST),
    "regression gamma": _regression("days ~ x", "gamma", priors=MODEST | {"shape": "gamma(4, 1)"}),
    "regression beta": _regression("I(t / 13) ~ x", "beta", link="probit", priors=SHARES),
    "regression ordinal": _regression("g ~ x", "ordinal"),
    "regression ordinal cloglog": _regression("g ~ x", "ordinal", link="cloglog"),
    "regression categorical": _regression("g ~ x", "categorical"),
    **{
        f"regression {family}": _regression("count ~ x", family, omega="w", priors=MODEST | more)
        for family, more in {
            "zero_inflated_negative_binomial": DISPERSION,
            "hurdle_poisson": {},
            "hurdle_negative_binomial": DISPERSION,
            "hurdle_lognormal": {},
        }.items()
    },
    "regression sigma": _regression("y ~ x", sigma="w", priors={"beta.sigma": "normal(0, 0.5)"}),
    "regression meta-analysis": _regression("y ~ 1 + (1|t)", se="days"),
    "regression smooth": _regression("y ~ s(x, k=6)"),
    "regression horseshoe": _regression("y ~ x + w + t", horseshoe=True),
    "regression correlated slopes": _regression("y ~ x + (x|g)"),
    "regression ridge": _regression("y ~ x + w", ridge="learn"),
    "regression imputation": _regression("y ~ x + w", table=GAPS),
    "regression selection": _regression("y ~ w", table=GAPS, selection=True),
    **{
        f"survival {family}": partial(models.survival, "Surv(days, died) ~ x", TABLE, family=family, priors=priors)
        for family, priors in {
            "exponential": MODEST,
            "weibull": MODEST | {"sigma": "lognormal(0, 0.3)"},
            "lognormal": MODEST | {"sigma": "lognormal(0, 0.3)"},
        }.items()
    },
    "changepoint poisson": partial(models.changepoint, "count", TABLE, family="poisson"),
    "changepoint negative_binomial": partial(
        models.changepoint, "count", TABLE, family="negative_binomial", priors=DISPERSION
    ),
    "changepoint gaussian, twice": partial(models.changepoint, "y", TABLE, changes=2),
    "changepoint student_t, smooth": partial(models.changepoint, "y", TABLE, family="student_t", smooth=True),
    "intensity gp": partial(models.intensity, "count", TABLE, basis=6, priors={"amplitude": "normal(0, 1)"}),
    "intensity linear": partial(
        models.intensity, "count", TABLE, trend="linear", family="negative_binomial", priors=DISPERSION
    ),
    "multivariate gaussian": partial(models.multivariate, ["y", "w", "x"], GAPS),
    "multivariate student_t": partial(models.multivariate, ["y", "w"], TABLE, family="student_t", times=[1, 2]),
    "multivariate inverse_wishart": partial(models.multivariate, ["y", "w"], GAPS, covariance="inverse_wishart"),
    "autoregression gaussian": partial(models.autoregression, "y", GAPS, order=2, forecast=2),
    "autoregression student_t": partial(models.autoregression, "y", GAPS, family="student_t"),
}
