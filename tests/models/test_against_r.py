"""Posteriors against the estimates of R's packages on public data, which in_r.R wrote.

R 4.5.3, MASS 7.3.66, nnet 7.3.21, mgcv 1.9.4, survival 3.8.12, glmmTMB 1.1.14, metafor 4.8.0, marginaleffects 0.32.0.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pages import ROOT

from lacewing import models

HERE = Path(__file__).parent
IN_R = pd.read_csv(HERE / "in_r.csv")
PENGUINS, SALAMANDERS, ROSSI, HEART, BCG = (
    pd.read_csv(HERE / "data" / f"{name}.csv") for name in ("penguins", "salamanders", "rossi", "heart", "bcg")
)
STREP = pd.read_csv(ROOT / "examples" / "streptomycin.csv")
COUNTED = STREP.value_counts(["outcome", "arm"]).rename("n").reset_index()
BCG["risk"] = np.log(BCG.tpos / (BCG.tpos + BCG.tneg) / (BCG.cpos / (BCG.cpos + BCG.cneg)))
BCG["error"] = np.sqrt(1 / BCG.tpos - 1 / (BCG.tpos + BCG.tneg) + 1 / BCG.cpos - 1 / (BCG.cpos + BCG.cneg))

CASES = {
    **{
        link: ("arrest ~ fin + age + prio", ROSSI, {"family": "bernoulli", "link": link})
        for link in ("logit", "probit", "cloglog")
    },
    "effects": ("arrest ~ fin * age + prio", ROSSI, {"family": "bernoulli"}),
    "gamma": ("mass ~ log(flipper) + species", PENGUINS, {"family": "gamma"}),
    "gaussian log": ("mass ~ flipper + sex", PENGUINS, {"link": "log"}),
    "lognormal": ("mass ~ flipper + sex", PENGUINS, {"family": "lognormal"}),
    "splines": ("mass ~ ns(flipper, 3) + bs(length, 4) + poly(depth, 2)", PENGUINS, {}),
    **{
        f"ordinal {name}": ("outcome ~ arm + condition", STREP, {"family": "ordinal", "link": link})
        for name, link in {"logistic": None, "probit": "probit", "cloglog": "cloglog"}.items()
    },
    "weights": ("outcome ~ arm", COUNTED, {"family": "ordinal", "weights": "n"}),
    "categorical": ("island ~ scale(length) + sex", PENGUINS, {"family": "categorical"}),
    "smooth": ("depth ~ s(flipper) + sex", PENGUINS, {}),
    "smooth by": ("depth ~ s(flipper, by=sex)", PENGUINS, {}),
    "smooth poisson": ("prio ~ s(age)", ROSSI, {"family": "poisson"}),
    "cox": ("Surv(week, arrest) ~ fin + age + prio", ROSSI, {"family": "cox"}),
    "cox changing": ("Surv(start, stop, event) ~ age + surgery + transplant", HEART, {"family": "cox"}),
    "beta": ("I(depth / length) ~ scale(flipper) + species", PENGUINS, {"family": "beta"}),
    "sigma": ("mass ~ flipper + sex", PENGUINS, {"sigma": "species"}),
    "zero inflated": ("count ~ mined + cover", SALAMANDERS, {"family": "zero_inflated_poisson", "omega": "mined"}),
    "mixed": ("count ~ spp + (1|site)", SALAMANDERS, {"family": "negative_binomial"}),
    "zero inflated negative binomial": ("prio ~ age + fin", ROSSI, {"family": "zero_inflated_negative_binomial"}),
    "hurdle poisson": ("count ~ mined + cover", SALAMANDERS, {"family": "hurdle_poisson", "omega": "mined + cover"}),
    "hurdle negative binomial": ("prio ~ age + arrest", ROSSI, {"family": "hurdle_negative_binomial", "omega": "age"}),
    "hurdle lognormal": ("count ~ mined + cover", SALAMANDERS, {"family": "hurdle_lognormal", "omega": "mined"}),
    "common effect": ("risk ~ 1", BCG, {"se": "error"}),
    "meta-analysis": ("risk ~ 1 + (1|trial)", BCG, {"se": "error"}),
}  # fmt: skip
NEW_ROWS = {
    "splines": {"flipper": [160, 200, 240], "length": [30, 45, 62], "depth": 17},
    "smooth": {"flipper": range(180, 231, 10), "sex": "male"},
    "smooth by": {"flipper": [190, 200, 215] * 2, "sex": np.repeat(["female", "male"], 3)},
    "smooth poisson": {"age": range(18, 39, 5)},
}
EFFECTS = {
    "age by fin": {"by": "fin"},
    "fin at age": {"at": {"age": [20, 30]}},
    "age between": {"between": (20, 30)},
    "arm categories": {"categories": True},
}


def gaps(case):
    """For each part, the errors of the posterior means in R's standard errors, and the ratios of the sds to those."""
    formula, table, options = CASES[case]
    make = models.survival if formula.startswith("Surv") else models.regression
    fit = make(formula, table, **options).sample(seed=1, cores=1, chains=2)
    assert fit.converged
    for part, theirs in IN_R[IN_R.case == case].groupby("part"):
        if part == "expected":
            ours = fit.summary(fit.expected(NEW_ROWS[case]))
        else:
            ours = fit.summary(part) if part in fit else fit.effects(part.split()[0], **EFFECTS.get(part, {}))
        assert len(ours) == len(theirs)
        yield (
            part,
            (ours["mean"].values - theirs.estimate.values) / theirs.se.values,
            ours["sd"].values / theirs.se.values,
        )


def test_cox_keeps_a_strong_effect_and_allows_for_ties():
    """The figures are coxph's estimate and its error, by Efron's method. Breslow's gives 0.714 for the ties."""
    rng, found = np.random.default_rng(2), []
    for rows, shape, effect, is_tied in [(2000, 0.3, 1.5, 0), (2000, 6, 2, 0), (60, 2, 1.5, 0), (1000, 1.5, 0.8, 1)]:
        x = rng.normal(size=rows)
        lifetime = (rng.exponential(size=rows) * np.exp(-effect * x)) ** (1 / shape)
        time = np.minimum(lifetime, np.quantile(lifetime, 0.95) * rng.uniform(0.3, 1.5, rows))
        table = {"x": x, "time": np.ceil(4 * time) if is_tied else time, "died": time == lifetime}
        fit = models.survival("Surv(time, died) ~ x", table, family="cox").sample(seed=1, cores=1, chains=1, draws=400)
        found.append(fit["beta"].values.mean())
    errors = (np.array(found) - [1.494, 1.959, 1.708, 0.845]) / [0.036, 0.046, 0.23, 0.042]
    assert np.abs(errors).max() < 0.4, errors


@pytest.mark.parametrize("case", IN_R.case.unique())
def test_estimates_agree(case):
    for part, errors, ratios in gaps(case):
        assert np.abs(errors).max() < 0.35, part
        assert np.abs(ratios - 1).max() < 0.3, part
