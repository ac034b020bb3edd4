"""The response of a regression, with the columns that go with it: trials, weights and standard errors."""

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.models.categories import Categories
from lacewing.models.columns import Columns, Factor, refuse_rows
from lacewing.models.families import Family, Values
from lacewing.models.imputed import Origin
from lacewing.models.syntax import Node, split_call, text_of
from lacewing.models.transforms import Evaluator


class Outcome:
    """`y` is as the program has it. `levels` name its values, where it stands for text."""

    def __init__(
        self,
        node: Node,
        evaluator: Evaluator,
        family: Family,
        trials: str | int | None,
        weights: str | None,
        se: str | None,
    ) -> None:
        self._node, self._trials, self._se = node, trials, se
        callee, args, _ = split_call(node)
        is_paired, is_binomial = callee == "cbind" and len(args) == 2, "trials" in family.law
        if is_paired + (trials is not None) != is_binomial:
            mend = "Give that family either trials, a column or a number, or the response cbind(successes, failures)."
            raise LacewingError("the family binomial, and no other, needs the number of trials, once", mend=mend)
        for option, column in (("weights", weights), ("se", se)):
            if not isinstance(column, str | None):
                raise LacewingError(f"{option} is the name of a column, not {type(column).__name__}")
        if se is not None and family.values is not Values.REAL:
            raise LacewingError("known standard errors are for the families gaussian and student_t")
        self._is_binomial, self.name = is_binomial, text_of(args[0] if is_paired else node)
        self.categories: Categories | None = None
        self.levels: dict[int, str] | None = None
        self.notices: list[str] = []
        if family.values is Values.CATEGORY:
            self._read_categories(evaluator, family.is_ordinal)
        elif family.law.startswith("dbern") and isinstance(values := evaluator.values(node), Factor):
            self._read_successes(values)
        else:
            self.y = evaluator.numbers(args[0] if is_paired else node)
        self.known = self.known_at(evaluator)
        family.verify(self.name, self.y, self.known.get("trials"))
        self.is_weighted, self.weights = weights is not None, np.ones(len(self.y))
        if weights is not None:
            self.weights = evaluator.table.numbers(weights)
            refuse_rows(~(self.weights >= 0), weights, "a weight must be known, and 0 or more", self.weights)
            if not self.weights[~np.isnan(self.y)].any():
                raise LacewingError(f"{weights} is 0 wherever {self.name} is known")

    def _read_categories(self, evaluator: Evaluator, is_ordered: bool) -> None:
        self.categories = found = Categories.read(self._node, evaluator, is_ordered)
        self.name, self.y, self.levels = found.name, found.factor.codes, dict(enumerate(found.levels, 1))
        if is_ordered:
            self.notices.append(f"{self.name} is in the order {' < '.join(found.levels)}.")
        else:
            self.notices.append(f"The coefficients are log odds of each {self.name} against {found.levels[0]}.")

    def _read_successes(self, values: Factor) -> None:
        name, levels = self.name, values.levels
        if len(levels) != 2:
            cause = f"{name} has {len(levels)} levels, but a Bernoulli response has two"
            raise LacewingError(cause, mend=f'Name the success, as in {name} == "{"".join(levels[:1])}".')
        self.notices.append(f"{name} counts as 1 where it is {levels[1]}, and 0 where {levels[0]}.")
        self.y, self.levels = values.codes - 1, dict(enumerate(levels))

    @property
    def origin(self) -> Origin:
        return Origin("y", self.name, levels=self.levels)

    @property
    def on_mean_scale(self) -> Floats:
        """The response as a share of its trials, or as its category's score."""
        if self.categories:
            return self.in_own_terms(self.y)
        trials = self.known.get("trials")
        return self.y if trials is None else self.y / np.where(trials > 0, trials, np.nan)

    def in_own_terms(self, y: Floats) -> Floats:
        """Categories that are numbers are given as those, and not by their positions."""
        return np.append(np.nan, self.categories.scores)[np.nan_to_num(y).astype(int)] if self.categories else y

    def known_at(self, evaluator: Evaluator) -> dict[str, Floats]:
        """The trials and standard errors of the fitted rows or of new ones, under the program's names."""
        known = {"trials": self._read_trials(evaluator)} if self._is_binomial else {}
        if self._se is not None:
            known["se"] = errors = evaluator.table.numbers(self._se)
            refuse_rows(~(errors > 0), self._se, "a standard error must be known, and above 0", errors)
        return known

    def _read_trials(self, evaluator: Evaluator) -> Floats:
        trials = self._trials
        if trials is None:
            successes, failures = split_call(self._node)[1]
            source, totals = f"{text_of(successes)} + {text_of(failures)}", evaluator.numbers(failures)
            refuse_rows(totals < 0, text_of(failures), "a count cannot be negative", totals)
            totals = totals + evaluator.numbers(successes)
        else:
            source = trials if isinstance(trials, str) else "trials"
            table = evaluator.table if isinstance(trials, str) else Columns({source: [trials] * len(evaluator.table)})
            totals = table.numbers(source)
        refuse_rows(~(totals >= 0) | (totals != np.round(totals)), source, "the trials must be a known count", totals)
        return totals
