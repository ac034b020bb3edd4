"""The priors of the coefficients `beta` of a model matrix."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.common.wording import listing
from lacewing.models.matrix import Column, standardise
from lacewing.models.priors import FLAT, REAL, Form, normal
from lacewing.models.script import Script, comment, loop
from lacewing.models.shrinkage import Horseshoe, Shrinkage

BREADTH = 2.5  # a default prior's sd, in units of the linear predictor's spread
# A coefficient's prior can be given under its column's name, unless a parameter of some model has that name.
_TAKEN = (
    "beta",
    "cor",
    "covariates",
    "dispersion",
    "mean",
    "nu",
    "omega",
    "probability",
    "rate",
    "sd",
    "shape",
    "sigma",
    "Sigma",
)


@dataclass(frozen=True)
class Scale:
    """Where the linear predictor lies, roughly, and the forms in which its intercept can be given."""

    centre: float
    spread: float
    forms: Sequence[Form] = ()
    between_groups: float = BREADTH  # the scale of the default prior of an sd


def write_coefficients(
    script: Script,
    columns: Sequence[Column],
    rows: int,
    scale: Scale,
    shrinkage: Shrinkage | None = None,
    *,
    suffix: str = "",
    categories: Sequence[str] = (),
    drops_intercept: bool = False,
) -> None:
    """A default prior is put on a standardised coefficient `b`, and a given one on `beta` itself.

    `suffix` ends those names. With `categories` they have a row for each. An intercept that is dropped, for cutpoints
    or a baseline hazard to take its place, still centres the other columns.
    """
    priors, labels, beta = script.priors, [column.label for column in columns], f"beta{suffix}"
    if len(set(labels)) < len(labels):
        raise LacewingError(f"two coefficients are called {max(labels, key=labels.count)}", mend="Rename a column.")
    first = int(drops_intercept)
    stated = [*priors.table, *(("tau", "slab") if isinstance(shrinkage, Horseshoe) else ())]
    names = [list[str]()] * first + [_names(column, beta, stated) for column in columns[first:]]
    forms = [() if column.parts or first else scale.forms for column in columns]
    given = [priors.given([*own, *(form.name for form in other)]) for own, other in zip(names, forms, strict=True)]
    # A flat prior is the same in either basis, and the standardised one is easier to sample.
    kept = [
        bool(entry and (entry[1].law != FLAT or entry[0] not in own)) for entry, own in zip(given, names, strict=True)
    ]
    basis = standardise(columns, rows, kept)
    to_units, labels = basis.to_units[first:, first:], labels[first:]
    is_plain = np.array_equal(to_units, np.eye(len(labels)))
    node, lead = beta if is_plain else f"b{suffix}", "c, " if categories else ""

    axes = [categories, labels] if categories else [labels]
    script.report(beta, *axes)

    lines, shared, shrunk = [], list[str](), []
    for j, is_baseline in list(enumerate(basis.is_baseline))[first:]:
        meaning = "" if given[j] or is_plain else "at average covariates" if is_baseline else "per sd of the column"
        breadth = BREADTH * (2 if categories and is_baseline else 1)  # one centre serves common and rare categories
        default = normal(scale.centre if is_baseline else 0, breadth * scale.spread)
        if shrinkage and not (given[j] or is_baseline):
            shrunk.append(j - first)
        else:
            lines.append(priors.state(f"{node}[{lead}{j + 1 - first}]", default, REAL, meaning, names[j], forms[j]))
    if shrinkage:
        verify_shrunk(shrinkage, len(shrunk))
        each, shared = shrinkage.write(script, scale.spread, f"{node}[{lead}shrunk[j]]", f"{lead}j")
        which = listing([labels[j] for j in shrunk], 8)
        script.give("shrunk", np.array(shrunk) + 1, f"which coefficients are shrunk: {which}")
        lines.append(loop(f"j in 1:{len(shrunk)}", *each))
    elif not basis.is_determined:
        script.notices.append(
            "Some columns of the model follow from the others, so only priors tell their effects apart."
        )

    heading, in_units = f"Coefficients{suffix.replace('.', ' of ')}", []
    if not is_plain:
        meaning = "turns standardised coefficients into those of the columns as they are"
        script.give(f"to.units{suffix}", to_units, meaning)
        script.label(node, *axes)
        heading += f": {node} of the standardised columns, and {beta} in the units of the data"
        in_units = _in_units(to_units, suffix, lead)
    body = (
        [loop(f"c in 1:{len(categories)}", *lines, *in_units), *shared] if categories else [*lines, *shared, *in_units]
    )
    script.write(comment(heading), *body)


def verify_shrunk(shrinkage: Shrinkage | None, count: int) -> None:
    if shrinkage and not count:
        mend = "Add covariates, or remove their priors."
        raise LacewingError(f"{shrinkage.name} has no coefficient to shrink", mend=mend)


def _in_units(to_units: Floats, suffix: str, lead: str) -> list[str]:
    """Only lower-order terms, which come first, depend on other coefficients than their own."""
    size, mixed = len(to_units), int(np.flatnonzero(np.count_nonzero(to_units, axis=1) > 1).max(initial=-1)) + 1
    lines = []
    for first, last, line in [
        (1, mixed, f"beta{suffix}[{lead}{{0}}] <- inprod(to.units{suffix}[{{0}}, ], b{suffix}[{lead}])"),
        (mixed + 1, size, f"beta{suffix}[{lead}{{0}}] <- to.units{suffix}[{{0}}, {{0}}] * b{suffix}[{lead}{{0}}]"),
    ]:
        if first <= last:
            lines.append(line.format(first) if first == last else loop(f"j in {first}:{last}", line.format("j")))
    return lines


def _names(column: Column, beta: str, stated: Collection[str]) -> list[str]:
    short = [] if beta != "beta" or column.label in (*_TAKEN, *stated) else [column.label]
    return [f"{beta}[{column.label}]", *short, *([beta] if column.parts else [])]
