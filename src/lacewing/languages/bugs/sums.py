"""Observed sums, as linear equations. Each is solved for one unknown, its pivot, whose density becomes a factor."""

import math
from dataclasses import replace

import numpy as np
import scipy

from lacewing.common.arrays import Floats, Ints, Mask
from lacewing.common.errors import LacewingError
from lacewing.graph.dependencies import Dependencies, defined_from
from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import Block, Call, Column, Const, Expr, Read, rebuilt
from lacewing.graph.free_elements import free_elements
from lacewing.graph.functions import SUBTRACT
from lacewing.graph.linear import Expander, weighted_sums
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, Factor, RandomVariable, Statement, only
from lacewing.graph.supports import bounding_parameters, fixed_bounds
from lacewing.library import continuous
from lacewing.library.restriction import any_count, confined, interval

TOLERANCE = 1.5e-8  # as in JAGS


def _margin(seen: Floats) -> Floats:
    return TOLERANCE + 1e-12 * np.abs(seen)


def margins_of(seen: Floats) -> tuple[Expr, Expr]:
    """The ends of the interval that counts as equal to what was seen."""
    return Column(seen - _margin(seen)), Column(seen + _margin(seen))


def impose_sums(sums: list[Definition], statements: list[Statement], slots: Slots) -> list[Statement]:
    """The statements, given that the value of each of the sums equals its observed target."""
    equations = _Equations(sums, _with_scalar_terms(sums, statements, slots), slots)
    equations.bound_terms()
    equations.solve()
    return _without_cycles(equations.rewritten(), equations.unknowns, slots)


def _with_scalar_terms(sums: list[Definition], statements: list[Statement], slots: Slots) -> list[Statement]:
    """An array that is drawn as a whole, such as a row of counts, becomes its elements and a factor."""
    dependencies = Dependencies([*statements, *sums], slots.count)
    is_term = dependencies.slots_of(
        dependencies.ancestors(dependencies.nodes(lambda s: s in sums), dependencies.is_definition)
    )
    result: list[Statement] = []
    for draw in statements:
        if isinstance(draw, RandomVariable) and isinstance(draw.target, Block) and draw.distribution.rank == 1:
            result += draw.where(~draw.writing(is_term))
            for part in draw.where(draw.writing(is_term)):
                is_whole = part.distribution.constraint == "sum_to_zero"
                result += [part] if is_whole else [part.as_factor(part.target), *free_elements(part, slots)]
        else:
            result.append(draw)
    return result


def _without_steps(expr: Expr) -> Expr:
    """What a function sees only in steps cannot make its value vary smoothly."""
    if isinstance(expr, Call) and (stepped := expr.function.steps_in):
        args = list(expr.args)
        args[stepped] = [Const(0.0)] * len(args[stepped])
        expr = Call(expr.function, tuple(args))
    return rebuilt(expr, _without_steps)


class _Equations:
    """matrix @ unknowns = totals. An unknown here is a drawn slot, or a part of a sum that is not linear."""

    def __init__(self, sums: list[Definition], statements: list[Statement], slots: Slots) -> None:
        self.sums, self.slots = sums, slots
        self.subjects = np.concatenate([total.slots for total in sums])
        self.sources = np.repeat(np.arange(len(sums)), [total.count for total in sums])
        expander = Expander(len(self.subjects), statements, slots)
        for k, total in enumerate(sums):
            expander.add(total, np.flatnonzero(self.sources == k), np.ones(total.count))
        terms = expander.terms()
        self.statements = [*statements, *expander.stored]
        self.unknowns, columns = np.unique(terms.slots, return_inverse=True)
        shape = len(self.subjects), len(self.unknowns)
        self.matrix = scipy.sparse.csr_array((terms.weights, (terms.sums, columns)), shape)
        self.totals = slots.values[self.subjects] - expander.constants
        self.pivots = np.full(len(self.subjects), -1)
        self._classify()

    def _classify(self) -> None:
        slots, draws = self.slots, only(RandomVariable, self.statements)
        scalars = [draw for draw in draws if isinstance(draw.target, Read)]
        dependencies, is_drawn = Dependencies(self.statements, slots.count), slots.written_by(scalars)
        # One that also enters through a part that is not linear would be defined from itself.
        opaque = dependencies.writers_of(self.unknowns) & dependencies.is_definition
        self.can_pivot = (
            is_drawn & ~dependencies.slots_of(dependencies.ancestors(opaque, dependencies.is_definition))
        )[self.unknowns]
        smooth = [definition.map(_without_steps) for definition in only(Definition, self.statements)]
        reals = slots.written_by(draw for draw in draws if not draw.distribution.discrete)
        self.is_real = defined_from(smooth, reals)[self.unknowns]
        self.levels = (
            dependencies.levels()[dependencies.writer[self.unknowns]]
            if dependencies.size
            else np.zeros(len(self.unknowns))
        )
        ends = np.array([np.full(slots.count, -np.inf), np.full(slots.count, np.inf)])
        for draw in scalars:
            ends[:, draw.slots] = fixed_bounds(draw.distribution, draw.args, draw.count)
        self.lower, self.upper = ends[:, self.unknowns]

    def bound_terms(self) -> None:
        """No term exceeds what the least values of the others leave, so a count needs no guessed limit."""
        entries, reach = self.matrix.tocoo(), np.full(self.slots.count, np.inf)
        least = np.where(entries.data > 0, self.lower[entries.col], self.upper[entries.col]) * entries.data
        slack = (self.totals - np.bincount(entries.row, least, len(self.totals)))[entries.row]
        is_bounded = (entries.data > 0) & np.isfinite(slack)
        rows, columns, weights = (part[is_bounded] for part in (entries.row, entries.col, entries.data))
        for row in rows[slack[is_bounded] < -_margin(self.totals[rows])][:1]:
            raise self._refusal(row, "which is less than its terms can add up to")
        room = slack[is_bounded] + np.where(self.is_real[columns], 0, _margin(self.totals[rows]))
        np.minimum.at(reach, self.unknowns[columns], self.lower[columns] + room / weights)
        reach[self.unknowns[reach[self.unknowns] >= self.upper]] = np.inf
        self.upper, self.reach = np.minimum(self.upper, reach[self.unknowns]), reach

    def solve(self) -> None:
        """Gaussian elimination, in all the sums at once that do not share unknowns."""
        is_open = np.ones(len(self.totals), bool)
        while len(rows := np.flatnonzero(is_open)):
            part = self.matrix[rows]
            pivots, is_taken = self._best_pivots(part)
            if not is_taken.any():
                linked = scipy.sparse.block_array([[None, part], [part.T, None]])
                groups = scipy.sparse.csgraph.connected_components(linked, directed=False)[1]
                # The least total goes first, so that the cell that takes up every change has the greatest margins.
                order = np.argsort(np.abs(self.slots.values[self.subjects[rows]]), kind="stable")
                order = order[pivots[order] >= 0]
                is_taken[order[np.unique(groups[order], return_index=True)[1]]] = True
            if not is_taken.any():
                break
            self.pivots[rows[is_taken]], is_open[rows[is_taken]] = pivots[is_taken], False
            self._eliminate(rows[is_taken], is_open)

    def _best_pivots(self, part: "scipy.sparse.csr_array") -> tuple[Ints, Mask]:
        """For each row: its pivot or -1, and whether that is in no other row.

        Only a real term can take up what a real sum leaves. A term comes before its parents, which would otherwise
        depend on it. A wide term leaves the others most room to move.
        """
        entries = part.tocoo()
        rows, columns = entries.row, entries.col
        is_own, is_real = np.bincount(columns)[columns] == 1, self.is_real[columns]
        is_real_sum = np.bincount(rows, is_real, part.shape[0])[rows] > 0
        is_fit = self.can_pivot[columns] & np.where(is_real_sum, is_real, np.abs(entries.data) == 1)
        order = np.lexsort((columns, (self.upper - self.lower)[columns], self.levels[columns], is_own))
        order = order[is_fit[order]]
        best = np.full(part.shape[0], -1)
        np.maximum.at(best, rows[order], np.arange(len(order)))
        return np.hstack([columns[order], -1])[best], np.append(is_own[order], False)[best]

    def _eliminate(self, rows: Ints, is_open: Mask) -> None:
        scales = np.ones(len(self.totals))
        scales[rows] = 1 / self.matrix[rows, self.pivots[rows]]
        matrix, totals = scipy.sparse.diags_array(scales) @ self.matrix, scales * self.totals
        multiples = scipy.sparse.diags_array(is_open * 1.0) @ matrix[:, self.pivots[rows]]
        self.matrix, self.totals = matrix - multiples @ matrix[rows], totals - multiples @ totals[rows]
        self.matrix.data[np.abs(self.matrix.data) < 1e-12 * np.abs(self.matrix.data).max(initial=0)] = 0
        self.matrix.eliminate_zeros()

    def _refusal(self, row: int, fault: str, mend: str | None = None) -> LacewingError:
        subject = self.subjects[row]
        cause = f"{self.slots.label(subject)} is {self.slots.values[subject]:g}, {fault}"
        return LacewingError(cause, self.sums[self.sources[row]].location, mend)

    def rewritten(self) -> list[Statement]:
        is_solved, is_empty = self.pivots >= 0, np.diff(self.matrix.indptr) == 0
        for row in np.flatnonzero(is_empty & (np.abs(self.totals) > _margin(self.slots.values[self.subjects])))[:1]:
            given = self.slots.values[self.subjects[row]] - self.totals[row]
            raise self._refusal(row, f"but its terms, with any other observed sums of them, make it {given:g}")
        for row in np.flatnonzero(~is_solved & (abs(self.matrix) @ self.is_real > 0))[:1]:
            mend = "One of its real terms must be an unknown with a distribution, or a fixed multiple of one."
            raise self._refusal(row, "an observed sum with no term to adjust", mend)
        solved = np.flatnonzero(is_solved)
        own = scipy.sparse.csr_array((np.ones(len(solved)), (solved, self.pivots[solved])), self.matrix.shape)
        others = self.matrix - own
        others.data[np.abs(others.data) < 1e-12] = 0
        others.eliminate_zeros()
        is_pivot = self.slots.marking(self.unknowns[self.pivots[solved]])
        result = [part for statement in self.statements for part in self._restated(statement, is_pivot)]
        for k, total in enumerate(self.sums):
            if len(rows := np.flatnonzero((self.sources == k) & is_solved)):
                builder = ExpressionBuilder(self.slots, result, len(rows), total.location)
                rest = builder.call(
                    SUBTRACT, Column(self.totals[rows]), weighted_sums(builder, others[rows], self.unknowns)
                )
                builder.define(Read(self.unknowns[self.pivots[rows]]), rest)
            if len(rows := np.flatnonzero((self.sources == k) & ~is_solved & ~is_empty)):
                value = weighted_sums(
                    ExpressionBuilder(self.slots, result, len(rows), total.location), others[rows], self.unknowns
                )
                factor = Factor(
                    count=len(rows), location=total.location, value=value, distribution=interval,
                    args=margins_of(self.totals[rows]), subject=self.subjects[rows],
                )  # fmt: skip
                result.append(factor)
        return result

    def _restated(self, draw: Statement, is_pivot: Mask) -> list[Statement]:
        if not (isinstance(draw, RandomVariable) and isinstance(draw.target, Read)):
            return [draw]
        law, is_own = draw.distribution, is_pivot[draw.slots]
        # A limit that follows an unknown number of trials says more than a fixed one.
        follows = replace(draw, args=tuple(draw.args[k] for k in bounding_parameters(law, 1))).reading(
            ~self.slots.known
        )
        is_bounded = np.isfinite(self.reach[draw.slots]) & ~is_own & ~follows
        return [
            *draw.where(~is_own & ~is_bounded),
            *(part.as_factor(part.target) for part in draw.where(is_own)),
            *(
                replace(
                    p, distribution=confined(law, False), args=(Const(-math.inf), Column(self.reach[p.slots]), *p.args)
                )
                for p in draw.where(is_bounded)
            ),
        ]


def _without_cycles(statements: list[Statement], terms: Ints, slots: Slots) -> list[Statement]:
    """A term whose distribution depends on a pivot of its own sum is left free, with that distribution as a factor."""
    dependencies = Dependencies(statements, slots.count)
    is_tied = (
        dependencies.slots_of(dependencies.cycles() >= 0) & slots.marking(terms)
        if dependencies.size
        else slots.marking()
    )
    result: list[Statement] = []
    for draw in statements:
        if not (isinstance(draw, RandomVariable) and isinstance(draw.target, Read)):
            result.append(draw)
            continue
        result += draw.where(~is_tied[draw.slots])
        for part in draw.where(is_tied[draw.slots]):
            ends = tuple(map(Column, fixed_bounds(part.distribution, part.args, part.count)))
            law, args = (
                (any_count, ends[1:]) if part.distribution.discrete else (confined(continuous.flat, False), ends)
            )
            result += [replace(part, distribution=law, args=args), part.as_factor(part.target)]
    return result
