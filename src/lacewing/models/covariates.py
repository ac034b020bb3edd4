"""Covariates as a program's data, with a model for each that has missing values."""

from collections.abc import Sequence

import numpy as np

from lacewing.common.wording import listing
from lacewing.models.columns import refuse_rows
from lacewing.models.imputed import Origin
from lacewing.models.matrix import Column, Covariate, Part
from lacewing.models.priors import normal, number, rounded
from lacewing.models.script import Script, comment, loop

MOST_LISTED = 12


class Covariates:
    """An incomplete covariate is regressed on the complete ones, and on the incomplete ones before it.

    The product of those regressions is a joint model, which is valid where values are missing at random.
    """

    def __init__(self, script: Script, covariates: Sequence[Covariate], rows: int) -> None:
        self._script, self._all, self.rows = script, covariates, rows
        self.nodes = {c: f"x{k}" for k, c in enumerate((c for c in covariates if c.has_gaps), 1)}
        self._computed: list[str] = []
        for covariate in self.nodes:
            for other in self.nodes:
                if other is not covariate and set(other.inputs) & set(covariate.inputs):
                    fault = f"it cannot be imputed in step with {other.label}"
                    mend = "Use the column in one form. Its whole powers, as in I(x^2), and interactions are fine."
                    refuse_rows(np.isnan(covariate.values) & np.isnan(other.values), covariate.label, fault, mend=mend)

    def give_matrix(self, name: str, columns: Sequence[Column]) -> None:
        """Columns with gaps are left empty in the data, and computed by the program."""
        matrix = np.column_stack([column.values(self.rows) for column in columns])
        self._script.give(name, matrix, f"columns: {listing([column.label for column in columns], MOST_LISTED)}")
        for j, column in enumerate(columns):
            if not column.has_gaps:
                continue
            matrix[:, j] = np.nan
            factors = [self._expression(part) for part in column.parts if part.covariate.has_gaps]
            if known := Column(tuple(part for part in column.parts if not part.covariate.has_gaps)).parts:
                self._script.give(f"{name}.{j + 1}", Column(known).values(self.rows), Column(known).label)
                factors.append(f"{name}.{j + 1}[i]")
            self._computed.append(f"{name}[i, {j + 1}] <- {' * '.join(factors)}")

    def write_models(self) -> None:
        if not self.nodes:
            return
        script = self._script
        predictors = [np.ones(self.rows)]
        labels = [Column(()).label]
        for covariate in self._all:
            for column in [] if covariate.has_gaps else _main_effect(covariate):
                values = column.values(self.rows)
                predictors.append((values - values.mean()) / values.std())
                labels.append(column.label)
        rows, priors = [], []
        for position, (covariate, node) in enumerate(self.nodes.items(), 1):
            model, prior = self._model(covariate, node, labels)
            rows.append(model)
            priors.append(prior)
            for column in _main_effect(covariate) if position < len(self.nodes) else []:
                centre, spread = _moments(column.values(self.rows))
                predictors.append(np.full(self.rows, np.nan))
                labels.append(column.label)
                rows.append(f"C[i, {len(labels)}] <- ({self._expression(column.parts[0])} - {centre}) / {spread}")
        script.give("C", np.column_stack(predictors), f"standardised columns: {listing(labels, MOST_LISTED)}")
        script.write(
            comment("Covariates with gaps, taken as missing at random: each is regressed on those before it"),
            loop("i in 1:N", *rows, *self._computed),
            *priors,
        )

    def _model(self, covariate: Covariate, node: str, labels: list[str]) -> tuple[str, str]:
        """The lines for row i, and the priors."""
        script, values, width = self._script, covariate.values, len(labels)
        levels = f": {', '.join(covariate.levels)}" if covariate.levels else ""
        script.give(node, values, f"{covariate.label}{levels}")
        script.record(node, [f"{covariate.label}:{row + 1}" for row in range(self.rows)])
        script.origins.append(Origin(node, covariate.label, levels=dict(enumerate(covariate.levels or [], 1)) or None))
        weights = f"{node}.b"
        linear = f"inprod(C[i, 1:{width}], {weights}[{'l, ' if covariate.levels else ''}])"
        element = f"{weights}[l, k]" if covariate.levels else f"{weights}[k]"
        meaning = "standardised coefficients in the models of covariates"
        prior = loop(
            f"k in 1:{width}", script.priors.state(element, normal(0, 2.5), meaning=meaning, names=["covariates"])
        )
        if covariate.levels:
            kind, others = "multinomial logistic", f"l in 2:{len(covariate.levels)}"
            odds = loop(others, f"log({node}.odds[i, l]) <- {linear}")
            model, prior = f"{node}[i] ~ dcat({node}.odds[i, ])\n{node}.odds[i, 1] <- 1\n{odds}", loop(others, prior)
            script.label(weights, covariate.levels, labels)
        elif np.isin(values[~np.isnan(values)], (0, 1)).all():
            kind, model = "logistic", f"{node}[i] ~ dbern(ilogit({linear}))"
        else:
            centre, spread = _moments(values)
            kind, model = "normal", f"{node}[i] ~ dnorm({centre} + {spread} * {linear}, 1 / {node}.sigma^2)"
            prior += "\n" + script.priors.sd(f"{node}.sigma", float(spread), f"residual sd of {covariate.label}")
        if not covariate.levels:
            script.label(weights, labels)
        script.notices.append(
            f"{covariate.label} is missing in {np.isnan(values).sum():,} of {self.rows:,} rows. It is imputed as "
            f"{node} by a {kind} regression on the other covariates, assuming that it is missing at random."
        )
        return model, prior

    def _expression(self, part: Part) -> str:
        node = f"{self.nodes[part.covariate]}[i]"
        return f"equals({node}, {part.level})" if part.level else f"{node}^{part.power}" if part.power > 1 else node


def _main_effect(covariate: Covariate) -> list[Column]:
    return [Column.of(covariate, level) for level in (range(2, len(covariate.levels) + 1) if covariate.levels else [0])]


def _moments(values: np.ndarray) -> tuple[str, str]:
    spread = float(np.nanstd(values))
    return number(rounded(float(np.nanmean(values)), spread)), number(rounded(spread))
