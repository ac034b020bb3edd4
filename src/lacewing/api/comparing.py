"""Ranking fits by how well they would predict new data."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pandas as pd

from lacewing.analysis import criteria
from lacewing.analysis.folds import Folds
from lacewing.api.model import Fit
from lacewing.common.errors import LacewingError
from lacewing.common.options import Chosen


def compare(
    fits: Mapping[str, Fit], criterion: str = "loo", names: Chosen = None, *, k: int = 10, by: Any = None
) -> pd.DataFrame:
    """A row for each fit, the best first. `elpd_diff` is against the best, and `se_diff` is its standard error.

    `weight` is a fit's share in the mixture that predicts best, by stacking. `k` and `by` are as for `Fit.kfold`.
    The fits must be of the same observations. Notices are in `attrs["notices"]`.
    """
    if criterion not in ("loo", "waic", "kfold"):
        raise LacewingError(f"there is no criterion called {criterion}", mend="Choose loo, waic or kfold.")
    if not isinstance(fits, Mapping) or len(fits) < 2 or not all(isinstance(fit, Fit) for fit in fits.values()):
        raise LacewingError("a comparison needs two or more fits by name", mend='Write compare({"a": a, "b": b}).')
    posteriors = {name: fit._posterior for name, fit in fits.items()}
    if criterion == "kfold":
        folds = _shared_folds(list(fits.values()), k, by)
        table = criteria.compare(
            posteriors, {n: fit._held_out(folds, names, {}) for n, fit in fits.items()}, folds.score
        )
    elif by is not None:
        raise LacewingError("by is for the criterion kfold")
    else:
        parts = {name: posterior.to_reweight().pointwise(names) for name, posterior in posteriors.items()}
        table = criteria.compare(posteriors, parts, criteria.loo if criterion == "loo" else criteria.waic)
    table.attrs["notices"] += [
        f"{name}: The fit has not converged." for name in table.index if not fits[name].converged
    ]
    return table


def _shared_folds(fits: list[Fit], k: int, by: Any) -> Folds:
    """A model without groups may not have kept their column, so any fit can supply it."""
    for fit in fits[:-1]:
        with suppress(LacewingError):
            return fit._folds(k, by, None)
    return fits[-1]._folds(k, by, None)
