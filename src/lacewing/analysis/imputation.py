"""Multiple imputation: the data, completed by draws of what is missing."""

import numpy as np

from lacewing.analysis import points
from lacewing.analysis.posterior import Posterior
from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.common.options import whole
from lacewing.target.joint import Elements


def impute(fit: Posterior, count: int) -> list[dict[str, Floats]]:
    """For each of so many draws, the arrays that have gaps."""
    total = points.draw_count(fit.table)
    rows = points.spaced(total, whole("the number of imputations", count, 1, total))
    filled = {}
    for quantity in fit.program.quantities:
        name = quantity.name
        if name not in fit.data or not (is_gap := np.isnan(fit.data[name]).ravel()[quantity.elements]).any():
            continue
        gaps = Elements.of({name: quantity.elements[is_gap]}, {name: quantity.shape})
        is_lacking = points.columns_of(fit.table, gaps) < 0
        for k in np.flatnonzero(is_lacking & quantity.unknown[is_gap])[:1]:
            cause = f"imputation needs draws of {gaps.label(k)}, which the fit did not record"
            raise LacewingError(cause, mend=f"Sample again with {name} in monitor.")
        if not is_lacking.all():
            filled[name] = points.whole_array(fit.table, name, rows).reshape(len(rows), *fit.data[name].shape)
    if not filled:
        raise LacewingError("there is nothing to impute: no value that the model gives a distribution is missing")
    return [{name: draws[k] for name, draws in filled.items()} for k in range(len(rows))]
