"""Ranking fits by how well they would predict new data."""

from collections.abc import Mapping

import pandas as pd

from lacewing.analysis import criteria
from lacewing.api.model import Fit
from lacewing.common.errors import LacewingError
from lacewing.common.options import Chosen


def compare(fits: Mapping[str, Fit], criterion: str = "loo", names: Chosen = None) -> pd.DataFrame:
    """A row for each fit, the best first. `elpd_diff` is against the best, and `se_diff` is its standard error.

    The fits must be of the same observations. Notices are in `attrs["notices"]`.
    """
    if criterion not in ("loo", "waic"):
        raise LacewingError(f"there is no criterion called {criterion}", mend="Choose loo or waic.")
    if not isinstance(fits, Mapping) or len(fits) < 2 or not all(isinstance(fit, Fit) for fit in fits.values()):
        raise LacewingError("a comparison needs two or more fits by name", mend='Write compare({"a": a, "b": b}).')
    table = criteria.compare({name: fit._posterior for name, fit in fits.items()}, criterion, names)
    table.attrs["notices"] += [
        f"{name}: The fit has not converged." for name in table.index if not fits[name].converged
    ]
    return table
