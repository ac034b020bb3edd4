"""A selection model: the chance that a response is seen may depend on its value."""

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.models.columns import Columns, refuse_rows
from lacewing.models.design import Design
from lacewing.models.families import spread_of
from lacewing.models.matrix import Column
from lacewing.models.priors import Prior, normal, number, rounded
from lacewing.models.script import Script, comment, loop
from lacewing.models.syntax import parse_terms


def write_selection(script: Script, name: str, y: Floats, covariates: bool | str, table: Columns) -> None:
    seen = ~np.isnan(y)
    if seen.all():
        raise LacewingError(f"a selection model needs missing responses, and {name} has none")
    columns = [] if covariates is True else _columns(str(covariates), table)
    values = [y, *(column.values(len(y)) for column in columns)]
    labels = [Column(()).label, name, *(column.label for column in columns)]
    if len(set(labels)) < len(labels):
        raise LacewingError(f"the selection model always has {name}", mend="List only the other covariates.")
    script.give("seen", seen, f"1 where {name} was observed")
    centre = number(rounded(float(np.nanmean(y)), spread_of(y)))
    terms = f"selection[1] + selection[2] * (y[i] - {centre})".replace("- -", "+ ")
    if columns:
        matrix = np.column_stack(values[1:])
        script.give("W", matrix - matrix.mean(axis=0), f"centred columns: {', '.join(labels[2:])}")
        terms += f" + inprod(W[i, ], selection[3:{len(labels)}])"
    defaults = [Prior("logistic", (0, 1)), *(normal(0, 1.5 / spread_of(column)) for column in values)]
    meanings = ["log odds of being seen, at average values", *["log odds per unit"] * len(values)]
    script.write(
        comment("Selection: whether a response is seen may depend on its value"),
        loop("i in 1:N", f"seen[i] ~ dbern(ilogit({terms}))"),
        *(
            script.priors.state(f"selection[{k}]", default, meaning=meaning, names=[f"selection[{label}]"])
            for k, (label, default, meaning) in enumerate(zip(labels, defaults, meanings, strict=True), 1)
        ),
    )
    script.report("selection", labels)
    script.notices.append(
        "The data say little about how missingness depends on unseen values, so the answer rests on the family and "
        f"on the prior of selection[{name}]. Compare fits with that fixed at several values."
    )


def _columns(terms: str, table: Columns) -> list[Column]:
    design = Design(parse_terms(terms), table)
    if design.groupings or design.smooths or design.offset is not None:
        raise LacewingError("a selection model takes no groups, smooths or offset")
    for covariate in design.covariates.values():
        refuse_rows(np.isnan(covariate.values), covariate.label, "a selection model's covariates must be known")
    return [column for column in design.columns if column.parts]
