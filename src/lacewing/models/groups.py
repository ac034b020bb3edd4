"""Effects that vary by group: `u`, with their sds `sd` and correlations `cor`."""

from itertools import combinations

import numpy as np

from lacewing.api.model import Fit
from lacewing.common.arrays import Floats
from lacewing.models.correlations import lkj_covariance
from lacewing.models.covariates import Covariates
from lacewing.models.design import Grouping
from lacewing.models.matrix import Column, standardise
from lacewing.models.priors import forms_of_sd
from lacewing.models.script import Script, comment, in_role, loop


class GroupEffects:
    """Writes the effects of groupings, which share the vectors `sd` and `cor`."""

    def __init__(self, script: Script, covariates: Covariates) -> None:
        self._script, self._covariates = script, covariates
        self._sds: list[str] = []
        self._correlations: list[str] = []

    def report(self) -> None:
        for name, labels in [("sd", self._sds), ("cor", self._correlations)]:
            if labels:
                self._script.report(name, labels)

    def write(self, grouping: Grouping, spread: float) -> str:
        """Gives their share of the linear predictor of row i."""
        tag = grouping.node.removeprefix("u")
        script, columns, levels = self._script, grouping.columns, grouping.groups.levels
        script.give(f"group{tag}", grouping.groups.codes, f"{grouping.name}, numbered from 1 to G{tag}")
        script.give(f"G{tag}", len(levels))
        axes = [[f"{grouping.name}={level}" for level in levels]]
        axes += [[column.label for column in columns]] if len(columns) > 1 else []
        script.record(f"u{tag}", *axes)
        sds = self._new_sds(grouping)
        if len(columns) == 1 and not columns[0].parts:
            ((sd, names),) = sds
            script.write(
                comment(in_role(grouping.role, f"Intercepts by {grouping.name}")),
                loop(f"g in 1:G{tag}", f"u{tag}[g] ~ dnorm(0, 1 / {sd}^2)"),
                script.priors.sd(sd, spread, "", names),
            )
            return f"u{tag}[group{tag}[i]]"

        # As with the coefficients, default priors are put on the effects of standardised columns.
        kept = [bool(script.priors.given([*names, *(f.name for f in forms_of_sd(names[0]))])) for _, names in sds]
        to_units = standardise(columns, self._covariates.rows, kept).to_units
        self._covariates.give_matrix(f"Z{tag}", columns)
        script.give(f"to.u{tag}", to_units.squeeze(), f"turns the standardised effects v{tag} into u{tag}")
        script.label(f"v{tag}", *axes)
        script.label(f"scale{tag}", [column.label for column in columns])
        priors = [
            script.priors.sd(f"scale{tag}[{k + 1}]", spread, "" if kept[k] else "standardised", names)
            for k, (_, names) in enumerate(sds)
        ]
        if len(columns) > 1:
            self._write_correlated(grouping, tag, [sd for sd, _ in sds], priors)
            return f"inprod(Z{tag}[i, ], u{tag}[group{tag}[i], ])"
        script.write(
            comment(f"Slopes of {columns[0].label} by {grouping.name}"),
            loop(f"g in 1:G{tag}", f"v{tag}[g] ~ dnorm(0, 1 / scale{tag}[1]^2)", f"u{tag}[g] <- to.u{tag} * v{tag}[g]"),
            *priors,
            f"{sds[0][0]} <- to.u{tag} * scale{tag}[1]",
        )
        return f"Z{tag}[i, 1] * u{tag}[group{tag}[i]]"

    def _write_correlated(self, grouping: Grouping, tag: str, sds: list[str], priors: list[str]) -> None:
        script, columns, size = self._script, grouping.columns, len(grouping.columns)
        script.give(f"zero{tag}", np.zeros(size))
        derived = [f"{sd} <- sqrt(U{tag}[{k}, {k}])" for k, sd in enumerate(sds, 1)]
        for a, b in combinations(range(size), 2):
            self._correlations.append(_label(grouping, columns[a], columns[b]))
            derived.append(f"cor[{len(self._correlations)}] <- U{tag}[{a + 1}, {b + 1}] / ({sds[a]} * {sds[b]})")
        script.write(
            comment(f"{', '.join(column.label for column in columns)} by {grouping.name}, correlated"),
            loop(
                f"g in 1:G{tag}",
                f"v{tag}[g, 1:{size}] ~ dmnorm.vcov(zero{tag}[], V{tag}[, ])",
                loop(f"k in 1:{size}", f"u{tag}[g, k] <- inprod(to.u{tag}[k, ], v{tag}[g, ])"),
            ),
            *priors,
            *lkj_covariance(script, f"V{tag}", f"scale{tag}", size, tag),
            f"U{tag} <- to.u{tag} %*% V{tag} %*% t(to.u{tag})",
            *derived,
        )

    def _new_sds(self, grouping: Grouping) -> list[tuple[str, list[str]]]:
        """For each column, its element of `sd` and the names of that element's prior."""
        found = []
        for column in grouping.columns:
            self._sds.append(_label(grouping, column))
            found.append((f"sd[{len(self._sds)}]", [f"sd[{self._sds[-1]}]", "sd"]))
        return found


def covariance_root(fit: Fit, grouping: Grouping) -> Floats:
    """For each draw, the lower Cholesky factor of the covariance of a group's effects."""
    columns = grouping.columns
    sds = np.column_stack([fit[f"sd[{_label(grouping, column)}]"].values.ravel() for column in columns])
    correlations = np.tile(np.eye(len(columns)), (len(sds), 1, 1))
    for a, b in combinations(range(len(columns)), 2):
        label = _label(grouping, columns[a], columns[b])
        correlations[:, a, b] = correlations[:, b, a] = fit[f"cor[{label}]"].values.ravel()
    return sds[:, :, None] * np.linalg.cholesky(correlations)


def _label(grouping: Grouping, *columns: Column) -> str:
    """As a formula has it."""
    terms = ",".join(column.label if column.parts else "1" for column in columns)
    return in_role(grouping.role, f"{terms}|{grouping.name}")
