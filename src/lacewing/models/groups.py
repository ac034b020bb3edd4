"""Effects that vary by group: `u`, with their sds `sd` and correlations `cor`."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from lacewing.models.correlations import lkj_covariance
from lacewing.models.covariates import Covariates
from lacewing.models.design import Grouping
from lacewing.models.matrix import INTERCEPT, standardise
from lacewing.models.priors import forms_of_sd
from lacewing.models.script import Script, comment, loop


class GroupEffects:
    """Writes the effects of each grouping. `terms` are their shares of the linear predictor of row i."""

    def __init__(self, script: Script, groupings: Sequence[Grouping], covariates: Covariates, spread: float) -> None:
        self._script, self._covariates, self._spread = script, covariates, spread
        self._sds: list[str] = []
        self._correlations: list[str] = []
        self.terms: list[str] = []
        for position, grouping in enumerate(groupings, 1):
            self._write(grouping, str(position) if len(groupings) > 1 else "")

    def report(self) -> None:
        for name, labels in [("sd", self._sds), ("cor", self._correlations)]:
            if labels:
                self._script.report(name, labels)

    def _write(self, grouping: Grouping, tag: str) -> None:
        script, columns, levels = self._script, grouping.columns, grouping.groups.levels
        script.give(f"group{tag}", grouping.groups.codes, f"{grouping.name}, numbered from 1 to G{tag}")
        script.give(f"G{tag}", len(levels))
        groups, effect = [f"{grouping.name}={level}" for level in levels], f"u{tag}[group{tag}[i]"
        script.record(f"u{tag}")
        if len(columns) > 1 or columns[0].parts:
            self._covariates.give_matrix(f"Z{tag}", columns)
        if len(columns) > 1:
            self.terms.append(f"inprod(Z{tag}[i, ], {effect}, ])")
            for name in ("u", "v"):
                script.label(name + tag, groups, [column.label for column in columns])
            self._write_correlated(grouping, tag)
            return
        self.terms.append(f"Z{tag}[i, 1] * {effect}]" if columns[0].parts else f"{effect}]")
        script.label(f"u{tag}", groups)
        size = np.sqrt(np.mean(columns[0].filled(self._covariates.rows) ** 2)) or 1.0
        ((sd, names),) = self._new_sds(grouping)
        script.write(
            comment(f"{columns[0].label} by {grouping.name}"),
            loop(f"g in 1:G{tag}", f"u{tag}[g] ~ dnorm(0, 1 / {sd}^2)"),
            script.priors.sd(sd, self._spread / size, "", names),
        )

    def _write_correlated(self, grouping: Grouping, tag: str) -> None:
        script, columns, size = self._script, grouping.columns, len(grouping.columns)
        sds = self._new_sds(grouping)
        kept = [bool(script.priors.given([*names, *(f.name for f in forms_of_sd(names[0]))])) for _, names in sds]
        to_units, scale, raw = f"to.units.u{tag}", f"scale{tag}", f"U{tag}"
        basis = standardise(columns, self._covariates.rows, kept)
        script.give(to_units, basis.to_units, f"turns the standardised effects v{tag} into u{tag}")
        script.give(f"zero{tag}", np.zeros(size))
        script.label(scale, [column.label for column in columns])
        derived = [f"{sd} <- sqrt({raw}[{k}, {k}])" for k, (sd, _) in enumerate(sds, 1)]
        for a, b in combinations(range(size), 2):
            self._correlations.append(f"{columns[a].label},{columns[b].label}|{grouping.name}")
            derived.append(f"cor[{len(self._correlations)}] <- {raw}[{a + 1}, {b + 1}] / ({sds[a][0]} * {sds[b][0]})")
        script.write(
            comment(f"{', '.join(column.label for column in columns)} by {grouping.name}, correlated"),
            loop(
                f"g in 1:G{tag}",
                f"v{tag}[g, 1:{size}] ~ dmnorm.vcov(zero{tag}[], V{tag}[, ])",
                loop(f"k in 1:{size}", f"u{tag}[g, k] <- inprod({to_units}[k, ], v{tag}[g, ])"),
            ),
            *(
                script.priors.sd(f"{scale}[{k + 1}]", self._spread, "" if kept[k] else "standardised", names)
                for k, (_, names) in enumerate(sds)
            ),
            *lkj_covariance(script, f"V{tag}", scale, size, tag),
            f"{raw} <- {to_units} %*% V{tag} %*% t({to_units})",
            *derived,
        )

    def _new_sds(self, grouping: Grouping) -> list[tuple[str, list[str]]]:
        """For each column, its element of `sd` and the names of that element's prior."""
        found = []
        for column in grouping.columns:
            self._sds.append(f"{'1' if column.label == INTERCEPT else column.label}|{grouping.name}")
            found.append((f"sd[{len(self._sds)}]", [f"sd[{self._sds[-1]}]", "sd"]))
        return found
