"""The priors of the coefficients `beta` of a model matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.common.wording import listing
from lacewing.models.matrix import Column, standardise
from lacewing.models.priors import FLAT, REAL, Form, Stated, normal
from lacewing.models.script import Script, comment, loop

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


@dataclass(frozen=True)
class Ridge:
    """`penalty` is None where it is learned. `variance` is BUGS for the errors' variance, where there is one."""

    penalty: float | None
    variance: str

    @classmethod
    def read(cls, option: object, variance: str) -> "Ridge":
        if isinstance(option, Real) and not isinstance(option, bool) and 0 < float(option) < np.inf:
            return cls(float(option), variance)
        if option != "learn":
            raise LacewingError(f'ridge must be a positive penalty or "learn", not {option!r}')
        return cls(None, variance)


def write_coefficients(
    script: Script, columns: Sequence[Column], rows: int, scale: Scale, ridge: Ridge | None = None
) -> None:
    """A default prior is put on a standardised coefficient `b`, and a given one on `beta` itself."""
    priors, labels = script.priors, [column.label for column in columns]
    if len(set(labels)) < len(labels):
        raise LacewingError(f"two coefficients are called {max(labels, key=labels.count)}", mend="Rename a column.")
    names = [_names(column) for column in columns]
    forms = [() if column.parts else scale.forms for column in columns]
    given = [priors.given([*own, *(form.name for form in other)]) for own, other in zip(names, forms, strict=True)]
    # A flat prior is the same in either basis, and the standardised one is easier to sample.
    kept = [
        bool(entry and (entry[1].law != FLAT or entry[0] not in own)) for entry, own in zip(given, names, strict=True)
    ]
    basis = standardise(columns, rows, kept)
    is_shrunk = [bool(ridge) and not (entry or base) for entry, base in zip(given, basis.is_baseline, strict=True)]
    is_plain = np.array_equal(basis.to_units, np.eye(len(columns)))
    node = "beta" if is_plain else "b"

    lines = []
    for j, is_baseline in enumerate(basis.is_baseline):
        meaning = "" if given[j] or is_plain else "at average covariates" if is_baseline else "per sd of the column"
        default = normal(scale.centre if is_baseline else 0, BREADTH * scale.spread)
        if not is_shrunk[j]:
            lines.append(priors.state(f"{node}[{j + 1}]", default, REAL, meaning, names[j], forms[j]))
    if ridge:
        lines += _ridge(script, node, [j for j, shrunk in enumerate(is_shrunk) if shrunk], labels, scale, ridge)
    elif not basis.is_determined:
        script.notices.append(
            "Some columns of the model follow from the others, so only priors tell their effects apart."
        )

    script.report("beta", labels)
    if is_plain:
        script.write(comment("Coefficients"), *lines)
        return
    script.give("to.units", basis.to_units, "turns standardised coefficients into those of the columns as they are")
    script.label("b", labels)
    script.write(
        comment("Coefficients: b of the standardised columns, and beta in the units of the data"),
        *lines,
        *_in_units(basis.to_units),
    )


def _in_units(to_units: Floats) -> list[str]:
    """Only lower-order terms, which come first, depend on other coefficients than their own."""
    size, mixed = len(to_units), int(np.flatnonzero(np.count_nonzero(to_units, axis=1) > 1).max(initial=-1)) + 1
    lines = []
    for first, last, line in [
        (1, mixed, "beta[{0}] <- inprod(to.units[{0}, ], b[])"),
        (mixed + 1, size, "beta[{0}] <- to.units[{0}, {0}] * b[{0}]"),
    ]:
        if first <= last:
            lines.append(line.format(first) if first == last else loop(f"j in {first}:{last}", line.format("j")))
    return lines


def _names(column: Column) -> list[str]:
    short = [] if column.label in _TAKEN else [column.label]
    return [f"beta[{column.label}]", *short, *(["beta"] if column.parts else [])]


def _ridge(script: Script, node: str, shrunk: list[int], labels: list[str], scale: Scale, ridge: Ridge) -> list[str]:
    if not shrunk:
        raise LacewingError("ridge has no coefficient to shrink", mend="Add covariates, or remove their priors.")
    if ridge.penalty is None:
        precision = "1 / ridge.sd^2"
        lines = [
            script.priors.sd("ridge.sd", scale.spread, "the sd of the shrunk coefficients"),
            f"penalty <- {ridge.variance} / ridge.sd^2",
        ]
        script.report("penalty")
    else:
        precision, lines = "penalty" if ridge.variance == "1" else f"penalty / {ridge.variance}", []
        script.give("penalty", ridge.penalty, "the ridge penalty")
    sd = "ridge.sd" if ridge.penalty is None else f"sqrt({ridge.variance} / {ridge.penalty:g})"
    script.priors.table["beta"] = Stated(f"normal(0, {sd})", "per sd of each column", False)
    script.give(
        "shrunk", np.array(shrunk) + 1, f"which coefficients are shrunk: {listing([labels[j] for j in shrunk], 8)}"
    )
    return [loop(f"j in 1:{len(shrunk)}", f"{node}[shrunk[j]] ~ dnorm(0, {precision})"), *lines]
