"""The linear predictor of a formula, which regression and survival share."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from lacewing.api.model import Fit
from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.models.coefficients import Ridge, Scale, write_coefficients
from lacewing.models.columns import Columns
from lacewing.models.covariates import Covariates
from lacewing.models.design import Design, Grouping
from lacewing.models.groups import GroupEffects, covariance_root
from lacewing.models.new_rows import by_row, draws_of
from lacewing.models.script import Script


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


def predictor_at(design: Design, fit: Fit, at: Any) -> xr.DataArray:
    """Draws of the linear predictor. Covariates that `at` lacks are typical, and only groups that it names count."""
    rows = design.completed(at)
    named = [] if at is None else design.named_in(Columns(at).frame)
    return by_row(fit, _predictor(design, fit, rows, named, None, ()))


def common_predictor_at(design: Design, fit: Fit, at: Any) -> xr.DataArray:
    """As `predictor_at`, in a group whose effects are zero."""
    return by_row(fit, _predictor(design, fit, design.completed(at), [], None, ()))


def drawn_predictor(
    design: Design, fit: Fit, rows: Columns, rng: np.random.Generator, fresh: Collection[str]
) -> Floats:
    """Draws by rows. A new group draws its effects, as does every group of the effects named in `fresh`."""
    return _predictor(design, fit, rows, design.groupings, rng, fresh)


def effect_names(design: Design) -> list[str]:
    return [f"u{k + 1}" for k in range(len(design.groupings))] if len(design.groupings) != 1 else ["u"]


def _predictor(
    design: Design,
    fit: Fit,
    rows: Columns,
    used: list[Grouping],
    rng: np.random.Generator | None,
    fresh: Collection[str],
) -> Floats:
    total = draws_of(fit, "beta") @ design.at(rows, design.columns).T + design.offset_at(rows)
    for name, grouping in zip(effect_names(design), design.groupings, strict=True):
        if not any(grouping is other for other in used):
            continue
        groups, size = design.groups_at(grouping, rows), len(grouping.columns)
        known = pd.Index([] if name in fresh else grouping.groups.levels).get_indexer(groups.levels)
        effects = np.zeros((len(total), len(known), size))
        if (known >= 0).any():
            effects[:, known >= 0] = draws_of(fit, name).reshape(len(total), -1, size)[:, known[known >= 0]]
        if rng is not None and (known < 0).any():
            effects[:, known < 0] = rng.normal(size=effects[:, known < 0].shape) @ covariance_root(fit, grouping).mT
        for k, column in enumerate(design.at(rows, grouping.columns).T):
            total += effects[:, groups.codes.astype(int) - 1, k] * column
    return total
