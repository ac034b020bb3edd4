"""The linear predictors of a model: of its mean, and of any sigma, omega or categories."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from lacewing.api.model import Fit
from lacewing.common.arrays import Floats, Ints, Mask, blocks_of
from lacewing.common.errors import LacewingError
from lacewing.models.coefficients import BREADTH, Scale, verify_shrunk, write_coefficients
from lacewing.models.columns import Columns, Factor
from lacewing.models.covariates import Covariates
from lacewing.models.design import Design, Grouping
from lacewing.models.figures import MOST_CURVES
from lacewing.models.groups import GroupEffects, covariance_root
from lacewing.models.matrix import Column
from lacewing.models.new_rows import draws_of
from lacewing.models.script import Script
from lacewing.models.shrinkage import Shrinkage
from lacewing.models.smooths import Smooth, write_smooths


@dataclass(frozen=True)
class Formula:
    """A right-hand side, and what it is for. `parameter` is sigma or omega, or empty for the mean."""

    design: Design
    scale: Scale
    parameter: str = ""
    shrinkage: Shrinkage | None = None
    categories: Sequence[str] = ()  # each has a predictor of its own
    drops_intercept: bool = False  # the coefficients then act about average covariates, where their sum is `centre`

    @property
    def suffix(self) -> str:
        return f".{self.parameter}" if self.parameter else ""

    @property
    def columns(self) -> list[Column]:
        return self.design.columns[self.drops_intercept :]

    @property
    def means(self) -> Floats:
        return np.array([column.filled(len(self.design.table)).mean() for column in self.columns])


@dataclass(frozen=True)
class Linear:
    """Draws of a predictor, held in factors, since draws by rows may not fit in memory."""

    coefficients: Floats  # draws by columns
    matrix: Floats  # rows by columns
    effects: list[tuple[Floats, Ints, Floats]]  # draws by groups, each row's group, and what multiplies its effect

    def at(self, rows: Ints | slice = slice(None)) -> Floats:
        total = self.coefficients @ self.matrix[rows].T
        for draws, groups, column in self.effects:
            own, factors = groups[rows], column[rows]
            for block in blocks_of(*total.shape):
                total[block] += draws[block].take(own, axis=1) * factors
        return total

    def averaged(self) -> "Linear":
        """With one draw, which is the mean of them all."""
        effects = [(draws.mean(axis=0)[None], groups, column) for draws, groups, column in self.effects]
        return Linear(self.coefficients.mean(axis=0)[None], self.matrix, effects)

    def summed(self, rows: Ints, weights: Floats) -> Floats:
        """`at(rows) @ weights`."""
        total = self.coefficients @ (weights @ self.matrix[rows])
        for draws, groups, column in self.effects:
            total += draws @ np.bincount(groups[rows], weights * column[rows], draws.shape[1])
        return total


@dataclass
class Predictor:
    formula: Formula
    role: str
    category: int | None
    groupings: list[Grouping] = field(default_factory=list)
    smooths: list[Smooth] = field(default_factory=list)
    terms: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        """BUGS, for row i."""
        return " + ".join(self.terms) or "0"

    def coefficients(self, fit: Fit) -> Floats:
        if not self.formula.columns:
            return np.zeros((fit.draws.values[:, :, 0].size, 0))
        draws = draws_of(fit, f"beta{self.formula.suffix}")
        return draws if self.category is None else draws[:, self.category]

    def linear(
        self, fit: Fit, rows: Columns, groups: bool, rng: np.random.Generator | None, fresh: Collection[str]
    ) -> Linear:
        design, beta = self.formula.design, self.coefficients(fit)
        coefficients = [beta, np.ones((len(beta), 1)), *(draws_of(fit, smooth.node) for smooth in self.smooths)]
        matrices = [design.at(rows, self.formula.columns), design.offset_at(rows)[:, None]]
        matrices += [smooth.matrix(*design.at(rows, [smooth.x, smooth.by]).T) for smooth in self.smooths]
        effects = []
        for grouping in self.groupings if groups else ():
            if rng is None and not all(name in rows for name in design.group_columns(grouping)):
                continue
            found, size = design.groups_at(grouping, rows), len(grouping.columns)
            known = pd.Index([] if grouping.node in fresh else grouping.groups.levels).get_indexer(
                pd.Index(found.levels)
            )
            own = np.zeros((len(beta), len(known), size))
            if (known >= 0).any():
                own[:, known >= 0] = draws_of(fit, grouping.node).reshape(len(beta), -1, size)[:, known[known >= 0]]
            if rng is not None and (known < 0).any():
                own[:, known < 0] = rng.normal(size=own[:, known < 0].shape) @ covariance_root(fit, grouping).mT
            for k, column in enumerate(design.at(rows, grouping.columns).T):
                effects.append((own[:, :, k].copy(), found.codes.astype(int) - 1, column))
        return Linear(np.hstack(coefficients), np.hstack(matrices), effects)


class Predictors:
    """Writes the effects of some formulas, and their priors. Results named so far follow the coefficients."""

    def __init__(self, script: Script, formulas: Sequence[Formula]) -> None:
        self.design, self.table = formulas[0].design, formulas[0].design.table
        self.each = [
            Predictor(formula, role, k if formula.categories else None)
            for formula in formulas
            for k, role in enumerate(formula.categories or [formula.parameter])
        ]
        self._number()
        rows, earlier = len(self.table), script.reported
        script.reported = []
        script.give("N", rows)
        covariates = Covariates(script, list(self.design.covariates.values()), rows)
        for formula in formulas:
            self._write_common(script, formula, covariates)
        script.reported += earlier
        smooths = [(own, smooth) for own in self.each for smooth in own.smooths]
        terms = write_smooths(script, [(s, BREADTH * own.formula.scale.spread) for own, s in smooths], rows)
        for (own, _), term in zip(smooths, terms, strict=True):
            own.terms.append(term)
        effects = GroupEffects(script, covariates)
        for own in self.each:
            own.terms += [effects.write(grouping, own.formula.scale.between_groups) for grouping in own.groupings]
        effects.report()
        covariates.write_models()
        for formula in (formula for formula in formulas if formula.design.offset is not None):
            script.give(f"offset{formula.suffix}", formula.design.offset, "a known part of the linear predictor")

    def _number(self) -> None:
        """The effects of groups are u, or u1, u2 and so on where there are several, and those of smooths are w."""
        groupings = [(own, each) for own in self.each for each in own.formula.design.groupings]
        for k, (own, grouping) in enumerate(groupings, 1):
            own.groupings.append(replace(grouping, role=own.role, node=f"u{k}" if len(groupings) > 1 else "u"))
        smooths = [(own, each) for own in self.each for each in own.formula.design.smooths]
        for k, (own, smooth) in enumerate(smooths, 1):
            own.smooths.append(replace(smooth, role=own.role, node=f"w{k}" if len(smooths) > 1 else "w"))

    def _write_common(self, script: Script, formula: Formula, covariates: Covariates) -> None:
        design, columns, suffix = formula.design, formula.columns, formula.suffix
        if not design.columns:
            mend = "To fix the intercept, give it a number as its prior."
            raise LacewingError("the formula has no coefficient", mend=mend)
        verify_shrunk(formula.shrinkage, len(columns))
        has_covariates = any(column.parts for column in columns)
        if has_covariates:
            covariates.give_matrix(f"X{suffix}", columns)
        if columns:
            write_coefficients(
                script, design.columns, len(self.table), formula.scale, formula.shrinkage,
                suffix=suffix, categories=formula.categories, drops_intercept=formula.drops_intercept,
            )  # fmt: skip
        if formula.drops_intercept and columns:
            script.give("X.mean", formula.means, "the mean of each column")
            script.write("centre <- inprod(X.mean[], beta[])")
        for own in (own for own in self.each if own.formula is formula):
            lead = "" if own.category is None else f"{own.category + 1}, "
            if columns:
                own.terms.append(
                    f"inprod(X{suffix}[i, ], beta{suffix}[{lead}])" if has_covariates else f"beta{suffix}[{lead}1]"
                )
            if design.offset is not None:
                own.terms.append(f"offset{suffix}[i]")

    @property
    def groupings(self) -> list[Grouping]:
        return [grouping for own in self.each for grouping in own.groupings]

    @property
    def inputs(self) -> list[str]:
        """The table's columns behind all terms, but for those that only name groups."""
        return list(dict.fromkeys(n for own in self.each for n in own.formula.design.inputs_of(own.groupings)))

    @property
    def group_columns(self) -> list[str]:
        return list(
            dict.fromkeys(n for own in self.each for g in own.groupings for n in own.formula.design.group_columns(g))
        )

    @property
    def covariates(self) -> list[str]:
        """The inputs that are more than an offset."""
        return [name for name in self.inputs if any(name in c.inputs for c in self.design.covariates.values())]

    @property
    def is_complete(self) -> Mask:
        """The fitted rows that have all their covariates."""
        gaps = [np.isnan(covariate.values) for covariate in self.design.covariates.values()]
        return ~np.any([np.zeros(len(self.table), bool), *gaps], axis=0)

    def has_levels(self, name: str) -> bool:
        """Whether a column is a factor, or numbers with two values, which are as well shown as one."""
        return self.design.is_categorical(name) or self.table.series(name).nunique() == 2

    def factor(self, name: str) -> Factor:
        """With its levels in the order of the formula."""
        return self.table.factor(name).recoded(self.design.levels_of(name))

    def values_of(self, name: str, levels: Sequence[Any]) -> list[Any]:
        """The table's own value for each level."""
        factor = self.table.factor(name)
        return [self.table.series(name).iloc[np.argmax(factor.codes == factor.levels.index(k) + 1)] for k in levels]

    def partner_of(self, x: str | None) -> str | None:
        """A factor with few levels, to give a curve each. One whose effect changes with x comes first."""
        columns = [column for own in self.each for column in own.formula.columns]
        terms = [{name for part in column.parts for name in part.covariate.inputs} for column in columns]
        few = [
            c for c in self.covariates if c != x and self.has_levels(c) and len(self.factor(c).levels) <= MOST_CURVES
        ]
        return min(
            few,
            key=lambda c: (not any({x, c} <= term for term in terms), not self.design.is_categorical(c)),
            default=None,
        )

    def completed(self, rows: Any) -> Columns:
        """New rows, with each input that they leave out at its mean or its commonest level."""
        frame, inputs = Columns(rows).frame if rows is not None else pd.DataFrame(index=[0]), self.inputs
        for name in frame.columns.difference(self.table.frame.columns) if set(inputs) - set(frame) else ():
            self.table.series(name)  # a slip in a name would leave a covariate at its mean
        typical = {name: self._typical(name) for name in inputs if name not in frame}
        frame = pd.concat([frame, pd.DataFrame(typical, index=frame.index)], axis=1)
        return Columns(frame if len(frame.columns) else frame.assign(row=1))

    def _typical(self, name: str) -> Any:
        is_categorical = self.design.is_categorical(name)
        return self.table.series(name).mode().iloc[0] if is_categorical else np.nanmean(self.table.numbers(name))

    def at(
        self,
        fit: Fit,
        rows: Columns,
        rng: np.random.Generator | None = None,
        fresh: Collection[str] = (),
        groups: bool = True,
    ) -> list[Linear]:
        """With `rng`, a new group draws its effects, as does every group of the effects named in `fresh`.

        Without it, only the fitted groups that the rows name have any.
        """
        rows.fitted = self.table
        return [own.linear(fit, rows, groups, rng, fresh) for own in self.each]
