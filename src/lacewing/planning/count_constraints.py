"""The linear limits that counts set on one another, such as no more survivors than there were, as a linear program.

Its solutions are starts. What is not linear is left free, so where there is no solution the data are impossible.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from lacewing.common.arrays import Floats, Ints, Mask
from lacewing.common.errors import LacewingError
from lacewing.common.wording import listing
from lacewing.graph.dependencies import needed_for
from lacewing.graph.expressions import Call, Expr, Read, is_constant, reads
from lacewing.graph.folding import constant_values
from lacewing.graph.functions import SUBTRACT
from lacewing.graph.linear import Expander
from lacewing.graph.statements import Definition, Factor, Statement, only
from lacewing.library import discrete
from lacewing.library.restriction import Confined, interval
from lacewing.planning.planned_graph import PlannedGraph
from lacewing.planning.summing.selection import separate_priors

LARGEST_AIM = 1e7
TOLERANCE = 1e-6


def _limits(factor: Factor) -> Iterator[tuple[Expr, str]]:
    """What cannot be negative, and the rule in words."""
    law, args = factor.distribution, factor.args
    if isinstance(law, Confined):
        law, args = law.base, args[2:]
    if law is discrete.binomial:
        yield Call(SUBTRACT, (args[0], factor.value)), "cannot exceed its number of trials"
    if law in (discrete.binomial, discrete.poisson):
        yield factor.value, "cannot be negative"
    if law is interval:
        yield Call(SUBTRACT, (factor.value, args[0])), "has a lower limit"
        yield Call(SUBTRACT, (args[1], factor.value)), "has an upper limit"


class CountConstraints:
    """The rows are the limits, which are at least 0, and then the definitions, which are 0."""

    def __init__(self, planned: PlannedGraph, unknowns: Ints, lower: Floats, upper: Floats) -> None:
        self.slots, self.unknowns, self.lower, self.upper = planned.slots.copy(), unknowns, lower, upper
        following = planned.following(self.slots.marking(unknowns))
        self.limits: list[tuple[Factor, str]] = []
        rows: list[tuple[Statement, Expr]] = []
        for factor in only(Factor, separate_priors(planned.core)):
            for part in factor.where(factor.reading(following)):
                for expr, rule in _limits(part):
                    self.limits.append((part, rule))
                    rows.append((part, expr))
        self.edges = np.cumsum([0, *(part.count for part, _ in rows)])
        wanted = self.slots.marking(*(read.slots for _, expr in rows for read in reads(expr))) & following
        for d in only(Definition, needed_for(only(Definition, planned.core), wanted)):
            if isinstance(d.target, Read):
                rows += [(part, Call(SUBTRACT, (part.target, part.value))) for part in d.where(d.writing(following))]
        expander, start = Expander(sum(s.count for s, _ in rows), [], self.slots), 0
        for s, expr in rows:
            row = Definition(count=s.count, location=s.location, target=Read(unknowns[:0]), value=expr)
            expander.add(row, start + np.arange(s.count), np.ones(s.count))
            start += s.count
        terms = expander.terms()
        others = np.setdiff1d(terms.slots, unknowns)
        columns = np.zeros(self.slots.count, int)
        columns[np.append(unknowns, others)] = np.arange(len(unknowns) + len(others))
        is_usable = np.isfinite(expander.constants + np.bincount(terms.sums, terms.weights, start))
        self.constants = np.where(is_usable, expander.constants, 0.0)
        weights = np.where(is_usable[terms.sums], terms.weights, 0.0)
        self.matrix = scipy.sparse.csr_array(
            (weights, (terms.sums, columns[terms.slots])), (start, len(unknowns) + len(others))
        )

    def _solve(self, aim: Floats, extra: Any, ends: Floats) -> Any:
        """With the unknowns at `aim` plus their columns. Further columns, between `ends`, each cost 1 a unit."""
        count, free = self.edges[-1], self.matrix.shape[1] - len(aim)
        matrix = scipy.sparse.hstack([self.matrix[:, len(aim) :], extra], "csr")
        constants = self.constants + self.matrix[:, : len(aim)] @ aim
        bounds = np.vstack([np.tile([-np.inf, np.inf], (free, 1)), ends[:, :2]])
        costs = np.append(np.zeros(free), ends[:, 2])
        result = scipy.optimize.linprog(
            costs, -matrix[:count], constants[:count], matrix[count:], -constants[count:], bounds
        )
        return result, free

    def nearest(self, values: Floats, is_pinned: Mask) -> Floats:
        """Values within the limits, by the least change. They are those given if there are none."""
        aim = np.nan_to_num(values).clip(-LARGEST_AIM, LARGEST_AIM).clip(self.lower, self.upper)
        own, room = self.matrix[:, : len(aim)], np.where(is_pinned, 0.0, [self.upper - aim, aim - self.lower]).ravel()
        if not self.limits:
            return values
        ends = np.column_stack([np.zeros(len(room)), room, np.ones(len(room))])
        result, free = self._solve(aim, scipy.sparse.hstack([own, -own]), ends)
        return np.rint(aim + np.subtract(*result.x[free:].reshape(2, -1))) if result.success else values

    @cached_property
    def conflict(self) -> LacewingError | None:
        """The limits on observations give way as little as they must, and the dual solution names those that bind."""
        is_seen = np.repeat([is_constant(f.value) or not f.is_prior for f, _ in self.limits], np.diff(self.edges))
        if not is_seen.any():
            return None
        seen, size = np.flatnonzero(is_seen), len(self.unknowns)
        slack = scipy.sparse.eye_array(self.matrix.shape[0], format="csc")[:, seen]
        ends = np.vstack([np.column_stack([self.lower, self.upper, np.zeros(size)]), [[0, np.inf, 1]] * len(seen)])
        result, free = self._solve(np.zeros(size), scipy.sparse.hstack([self.matrix[:, :size], slack]), ends)
        if not result.success or result.fun < TOLERANCE:
            return None
        worst, binding = seen[np.argmax(result.x[free + size :])], np.abs(result.ineqlin.marginals) > TOLERANCE
        capped = np.flatnonzero(np.abs(result.upper.marginals[free : free + size]) > TOLERANCE)
        return self._worded(worst, binding & is_seen, binding & ~is_seen, capped, result.fun)

    def _limit(self, row: int) -> tuple[Factor, str]:
        which = int(np.searchsorted(self.edges, row, "right")) - 1
        factor, rule = self.limits[which]
        return factor.take(np.array([row - self.edges[which]])), rule

    def _worded(self, worst: int, seen: Mask, latent: Mask, capped: Ints, excess: float) -> LacewingError:
        (factor, rule), label = self._limit(worst), self.slots.label
        value = f" is {constant_values(factor.value, 1)[0]:g}, but it" if is_constant(factor.value) else ""
        others = [label(self._limit(int(row))[0].subject[0]) for row in np.flatnonzero(seen) if row != worst]
        cause = f"{label(factor.subject[0])}{value} {rule}, and no values of the unknown counts allow that"
        cause += f" together with {listing(others)}" if others else ""
        rules = [f"{label(self.unknowns[k])} is at most {self.upper[k]:g}" for k in capped]
        for k, (limit, own) in enumerate(self.limits):
            if len(rows := np.flatnonzero(latent[self.edges[k] : self.edges[k + 1]])):
                name = label(limit.subject[rows[0]]) if len(rows) == 1 else self.slots.name(limit.subject[rows[0]])
                rules.append(f"{name} {own} (line {limit.location.line})")
        because = f", since {listing(rules)}" if rules else ""
        mend = f"The data are out by at least {excess:g}{because}. Check the data, and whether the model allows for it."
        return LacewingError(cause, factor.location, mend)
