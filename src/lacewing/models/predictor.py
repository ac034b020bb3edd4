"""The linear predictor of a formula, which regression and survival share."""

import numpy as np
import xarray as xr

from lacewing.errors import LacewingError
from lacewing.models.coefficients import Ridge, Scale, write_coefficients
from lacewing.models.columns import Columns
from lacewing.models.covariates import Covariates
from lacewing.models.design import Design
from lacewing.models.groups import GroupEffects
from lacewing.models.script import Script
from lacewing.results import Fit


def write_predictor(script: Script, design: Design, scale: Scale, ridge: Ridge | None = None) -> str:
    """Write the effects and their priors, and return the predictor of row i. Results named so far follow `beta`."""
    if not design.columns:
        raise LacewingError(
            "the formula has no coefficient", mend="To fix the intercept, give it a number as its prior."
        )
    rows, earlier = len(design.table), script.reported
    script.reported = []
    script.give("N", rows)
    covariates = Covariates(script, list(design.covariates.values()), rows)
    if len(design.columns) == 1 and not design.columns[0].parts:
        terms = ["beta[1]"]
    else:
        terms = ["inprod(X[i, ], beta[])"]
        covariates.give_matrix("X", design.columns)
    write_coefficients(script, design.columns, rows, scale, ridge)
    script.reported += earlier
    effects = GroupEffects(script, design.groupings, covariates, scale.between_groups)
    effects.report()
    covariates.write_models()
    if design.offset is not None:
        script.give("offset", design.offset, "a known part of the linear predictor")
        terms.append("offset[i]")
    return " + ".join([*terms, *effects.terms])


def predictor_at(design: Design, fit: Fit, rows: Columns) -> xr.DataArray:
    """Draws of the linear predictor for new rows, in a group whose effects are zero."""
    matrix, offset = design.at(rows)
    beta = fit["beta"]
    coords = {"chain": beta.chain, "draw": beta.draw, "row": np.arange(1, len(rows) + 1)}
    return xr.DataArray(beta.values @ matrix.T + offset, coords, list(coords))
