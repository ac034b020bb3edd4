"""The columns of a model matrix, and the change of basis that frees their priors from units and origins."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.models.columns import Factor

INTERCEPT = "Intercept"
ROUNDING = 1e-13  # of a column's size: a smaller spread is no spread


@dataclass(frozen=True, eq=False)
class Covariate:
    """Numbers, or the codes of a factor's levels. `inputs` are the table's columns that it was computed from."""

    label: str
    values: Floats
    levels: list[str] | None = None
    inputs: tuple[str, ...] = ()

    @classmethod
    def of(cls, label: str, values: Floats | Factor, inputs: Sequence[str] = ()) -> "Covariate":
        numbers, levels = (values.codes, values.levels) if isinstance(values, Factor) else (values, None)
        if len(np.unique(numbers[~np.isnan(numbers)])) < 2:
            raise LacewingError(f"{label} does not vary, so its effect cannot be estimated", mend="Leave it out.")
        return cls(label, numbers, levels, tuple(inputs))

    @property
    def has_gaps(self) -> bool:
        return bool(np.isnan(self.values).any())


@dataclass(frozen=True)
class Part:
    """A power of a covariate, or the indicator of a level, which counts from 1."""

    name: str
    covariate: Covariate
    power: int = 1
    level: int = 0

    def at(self, level: int) -> "Part":
        return replace(self, level=level)

    @property
    def label(self) -> str:
        levels = self.covariate.levels
        return f"{self.name}={levels[self.level - 1]}" if levels else self.name

    def of(self, values: Floats) -> Floats:
        return np.where(np.isnan(values), np.nan, values == self.level) if self.level else values**self.power


@dataclass(frozen=True)
class Expansion:
    """The columns of a spline or polynomial, which enter a term as a factor's levels do."""

    covariates: tuple[Covariate, ...]

    def at(self, position: int) -> Part:
        return Part(self.covariates[position - 1].label, self.covariates[position - 1])


@dataclass(frozen=True)
class Column:
    """A product of parts. The intercept has none."""

    parts: tuple[Part, ...]

    @classmethod
    def of(cls, covariate: Covariate, level: int = 0) -> "Column":
        return cls((Part(covariate.label, covariate, level=level),))

    @property
    def label(self) -> str:
        return ":".join(part.label for part in self.parts) or INTERCEPT

    @property
    def powers(self) -> Counter[Covariate]:
        return Counter(part.covariate for part in self.parts for _ in range(part.power))

    @property
    def degree(self) -> int:
        return self.powers.total()

    @property
    def has_gaps(self) -> bool:
        return any(part.covariate.has_gaps for part in self.parts)

    def values(self, rows: int, new: Mapping[Covariate, Floats] | None = None) -> Floats:
        factors = [part.of(new[part.covariate] if new else part.covariate.values) for part in self.parts]
        return np.prod([np.ones(rows), *factors], axis=0)

    def filled(self, rows: int) -> Floats:
        """The values with each missing part at its mean, for judging scales."""
        factors = [part.of(part.covariate.values) for part in self.parts]
        return np.prod([np.ones(rows), *(np.where(np.isnan(f), np.nanmean(f), f) for f in factors)], axis=0)


@dataclass(frozen=True)
class Basis:
    """Coefficients in the units of the data are `to_units @ standardised`."""

    to_units: Floats
    is_baseline: list[bool]  # by column: the intercept, or a level of the factor that stands in for it
    is_determined: bool  # no column follows from the others


def standardise(columns: Sequence[Column], rows: int, kept: Sequence[bool]) -> Basis:
    """Take from each column what its lower-order terms explain, and scale the rest to an sd of 1.

    Centring alone would not do: in `year * group` the effect of the group is that in the year 0, and in
    `year + I(year^2)` so is the slope. The coefficients of `kept` columns stay as they are.
    """
    raw = np.column_stack([column.filled(rows) for column in columns])
    powers, baseline = [column.powers for column in columns], _baseline(columns, raw)
    standard, to_units = raw.copy(), np.eye(len(columns))
    for j in sorted(range(len(columns)), key=lambda j: not baseline[j]):
        if baseline[j]:
            continue
        margins = [k for k in range(len(columns)) if baseline[k] or (k < j and powers[k] < powers[j])]
        spread = np.linalg.norm(raw[:, j] - standard[:, margins] @ _projection(standard[:, margins], raw[:, j]))
        size = np.linalg.norm(raw[:, j])
        spread = (spread if spread > ROUNDING * size else size or 1.0) / np.sqrt(max(rows - 1, 1))
        free = [k for k in margins if not kept[k]]
        weights, unit = _projection(standard[:, free], raw[:, j]), 1.0 if kept[j] else spread
        standard[:, j] = (raw[:, j] - standard[:, free] @ weights) / unit
        to_units[:, j] = (to_units[:, j] - to_units[:, free] @ weights) / unit
    return Basis(to_units, baseline, np.linalg.matrix_rank(_normalised(standard)[0], rtol=1e-10) == len(columns))


def _baseline(columns: Sequence[Column], raw: Floats) -> list[bool]:
    for column in columns:
        alike = [other.powers == column.powers for other in columns]
        if all(part.level for part in column.parts) and np.allclose(raw[:, alike].sum(axis=1), 1):
            return alike
    return [False] * len(columns)


def _normalised(matrix: Floats) -> tuple[Floats, Floats]:
    sizes = np.linalg.norm(matrix, axis=0)
    sizes[sizes == 0] = 1
    return matrix / sizes, sizes


def _projection(onto: Floats, values: Floats) -> Floats:
    directions, sizes = _normalised(onto)
    return np.linalg.lstsq(directions, values)[0] / sizes
