"""Multiple imputation: the data, completed by draws of what is missing."""

from typing import TYPE_CHECKING, Any

import numpy as np

from lacewing.analysis import points
from lacewing.common.errors import LacewingError
from lacewing.common.options import whole
from lacewing.target.joint import Elements

if TYPE_CHECKING:
    from lacewing.api.fit import Fit


def impute(fit: "Fit", count: int) -> list[Any]:
    model, total = fit.model, points.draw_count(fit.table)
    rows = points.spaced(total, whole("the number of imputations", count, 1, total))
    filled = {}
    for quantity in model.program.quantities:
        name = quantity.name
        if name not in model.data or not (is_gap := np.isnan(model.data[name]).ravel()[quantity.elements]).any():
            continue
        gaps = Elements.of({name: quantity.elements[is_gap]}, {name: quantity.shape})
        is_lacking = points.columns_of(fit.table, gaps) < 0
        for k in np.flatnonzero(is_lacking & quantity.unknown[is_gap])[:1]:
            cause = f"imputation needs draws of {gaps.label(k)}, which the fit did not record"
            raise LacewingError(cause, mend=f"Sample again with {name} in monitor.")
        if not is_lacking.all():
            filled[name] = points.whole_array(fit.table, name, rows).reshape(len(rows), *model.data[name].shape)
    if not filled:
        raise LacewingError("there is nothing to impute: no value that the model gives a distribution is missing")
    return [model.completed({name: draws[k] for name, draws in filled.items()}) for k in range(len(rows))]
