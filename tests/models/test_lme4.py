"""Mixed models against lme4's estimates on well-identified data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from models.simulated import grouped, sample

from lacewing.models import regression

ESTIMATES = pd.read_csv(Path(__file__).with_name("lme4.csv"), comment="#", index_col=["case", "name"]).sort_index()
CASES = {
    "slopes": ("sloped ~ x * soil + (x | site)", "gaussian"),
    "uncorrelated": ("sloped ~ x + (x || site)", "gaussian"),
    "nested": ("nested ~ x + soil + (1 | site / plot)", "gaussian"),
    "crossed": ("count ~ x + soil + offset(log(area)) + (1 | site) + (1 | year)", "poisson"),
    "binomial": ("cbind(alive, 12 - alive) ~ x + soil + (x | site)", "binomial"),
    "bernoulli": ("found ~ x + soil + (1 | site)", "bernoulli"),
}


@pytest.mark.parametrize("case", CASES)
def test_agrees_with_lme4(case):
    formula, family = CASES[case]
    model, theirs = regression(formula, grouped(), family=family), ESTIMATES.loc[case]
    ours = sample(model, chains=2).summary(model.featured)
    assert set(ours.index) == set(theirs.index)
    ours, is_fixed = ours.loc[theirs.index], theirs.se.notna()
    # An sd's posterior is skewed, so its median lies a little above the likelihood's peak.
    np.testing.assert_array_less(np.abs(ours.q50 - theirs.estimate) / ours.sd, np.where(is_fixed, 0.2, 0.45))
    np.testing.assert_allclose(ours.sd[is_fixed], theirs.se[is_fixed], rtol=0.15)
