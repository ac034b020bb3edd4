"""Deciding what samples each unknown. Strategies come in order, and each claims what it can, with its reason."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from lacewing.common.arrays import Mask
from lacewing.common.errors import LacewingError
from lacewing.graph.dependencies import Dependencies, defined_from, needed_for
from lacewing.graph.expressions import Block, Read, reads, rows_reading
from lacewing.graph.free_elements import free_elements
from lacewing.graph.graph import Graph
from lacewing.graph.index_guards import guard_indices
from lacewing.graph.products import switched
from lacewing.graph.statements import Factor, RandomVariable, Statement, Writer, only
from lacewing.graph.supports import fixed_bounds
from lacewing.library import continuous
from lacewing.library.discrete import bernoulli
from lacewing.library.distribution import real_line
from lacewing.planning.planned_graph import (
    ENUMERATION,
    GIBBS,
    INTEGRATED,
    METROPOLIS,
    NUTS,
    SIMULATED,
    SLICE,
    STEPS,
    SUMMED,
    PlannedGraph,
)
from lacewing.planning.strategies import censoring, conjugacy, reversal
from lacewing.planning.strategies.heavy_tails import as_scale_mixture, is_heavy_tailed_effect
from lacewing.planning.strategies.jumps import behind_jumps, bounding_inputs
from lacewing.planning.strategies.multivariate import as_conditionals, is_small_random_effect
from lacewing.planning.strategies.tallies import as_chain
from lacewing.planning.summing.selection import choose_summed
from lacewing.planning.unconstraining import Unconstrained, may_underflow
from lacewing.target.plan import SamplerChoice

CONJUGATE = "conjugate to the data that depend on it; then drawn exactly"
MOST_ENUMERATED = 32
MOST_ENUMERATED_ON_REQUEST = 10_000


class Planner:
    """`widening` scales the limit on unbounded counts. `as_written` leaves all that is continuous to NUTS."""

    def __init__(self, graph: Graph, choice: SamplerChoice, widening: int = 1, as_written: bool = False) -> None:
        self.slots, self.choice, self.widening, self.as_written = graph.slots.copy(), choice, widening, as_written
        self.planned = PlannedGraph(self.slots, choice, censoring.confine(graph.statements, self.slots))

    def run(self, guards_indices: bool = False) -> PlannedGraph:
        if guards_indices:
            self.planned.statements, self.planned.guards = guard_indices(self.planned.statements, self.slots)
        self._simulate(self._reverse())
        if not self.as_written:
            self._integrate()
        self._split_arrays()
        self._grant_requests()
        if not self.as_written:
            self._step_switches()
            self._step_jumps()
            self._unconstrain()
            self._thin_tails()
        self._sum_out()
        self._use_gradients()
        return self.planned

    @cached_property
    def dependencies(self) -> Dependencies:
        return Dependencies(self.planned.core, self.slots.count)

    def _open(self) -> Mask:
        claimed = self.slots.marking(*(slots for _, _, slots in self.planned.claims))
        return self.slots.written_by(only(RandomVariable, self.planned.statements)) & ~claimed

    def _claim(self, marked: Mask, method: str, reason: str) -> bool:
        slots = np.flatnonzero(marked & self._open())
        if len(slots):
            self.planned.claims.append((method, reason, slots))
        return bool(len(slots))

    def _written(self, test: Callable[[RandomVariable], bool]) -> Mask:
        return self.slots.written_by(draw for draw in only(RandomVariable, self.planned.core) if test(draw))

    def _requested(self, draw: RandomVariable) -> str:
        return self.choice.method(self.slots.name(draw.slots[0]))

    def _reverse(self) -> Mask:
        planned, reversed_slots = self.planned, []
        for draw in only(RandomVariable, planned.statements):
            is_open = self._requested(draw) == "auto" and draw.count > 1 and not self.as_written
            if is_open and (result := reversal.reverse(draw, planned.statements, self.slots)):
                planned.statements = result[0]
                reversed_slots.append(result[1])
        return self.slots.marking(*reversed_slots)

    def _simulate(self, is_reversed: Mask) -> None:
        planned = self.planned
        has_data = bool(only(Factor, planned.statements))

        def must_be_sampled(statement: RandomVariable) -> bool:
            is_named = self.slots.name(statement.slots[0]) in dict(self.choice.by_name)
            is_asked = self._requested(statement) != "auto" and (is_named or not has_data)
            law = statement.distribution
            return law.draw is None or is_asked or (self.as_written and not law.discrete)

        wanted = self.slots.written_by(
            draw for draw in only(RandomVariable, planned.statements) if must_be_sampled(draw)
        )
        needed = needed_for(planned.statements, wanted)
        is_unneeded = ~self.slots.written_by(needed)
        rest = [part for s in only(Writer, planned.statements) for part in s.where(s.writing(is_unneeded))]
        is_leaf = self.slots.written_by(s for s in needed if censoring.can_integrate(s) and not self.as_written)
        for read in reads(*(expr for statement in needed for expr in statement.inputs)):
            is_leaf[read.slots] = False
        planned.core, censored = [], list[Statement]()
        for statement in needed:
            rows = (
                statement.writing(is_leaf) if isinstance(statement, RandomVariable) else np.zeros(statement.count, bool)
            )
            planned.core += statement.where(~rows)
            censored += [s for draw in only(RandomVariable, statement.where(rows)) for s in censoring.integrate(draw)]
        planned.core += only(Factor, censored)
        planned.statements = [*planned.core, *rest, *only(RandomVariable, censored)]
        self._claim(self.slots.written_by(censored), SIMULATED, "censored: its CDF is the likelihood, then it is drawn")
        self._claim(self.slots.written_by(rest) & is_reversed, INTEGRATED, CONJUGATE)
        self._claim(self.slots.written_by(rest), SIMULATED, "nothing observed depends on it")

    def _replace_core(self, core: list[Statement], others: Sequence[Statement] = ()) -> None:
        old = set(self.planned.core)
        self.planned.statements = [*core, *(s for s in self.planned.statements if s not in old), *others]
        self.planned.core = core
        vars(self).pop("dependencies", None)

    def _integrate(self) -> None:
        for draw in sorted(only(RandomVariable, self.planned.core), key=lambda draw: -draw.count):
            if self._requested(draw) == "auto" and conjugacy.may_collapse(draw):
                abrupt = self._following(self._written(lambda draw: draw.distribution.discrete))
                if collapse := conjugacy.collapse(draw, self.dependencies, self.slots, abrupt):
                    self._replace_core(collapse.core, collapse.posterior)
                    self._claim(self.slots.written_by(collapse.posterior), INTEGRATED, CONJUGATE)
                    # What lay between it and the data is now only for the record.
                    dependencies = self.dependencies
                    is_needed = dependencies.ancestors(~dependencies.is_definition)
                    self._replace_core(dependencies.select(is_needed), dependencies.select(~is_needed))

    def _thin_tails(self) -> None:
        is_open, core = self._open(), list[Statement]()
        for draw in self.planned.core:
            is_split = isinstance(draw, RandomVariable) and is_heavy_tailed_effect(draw) and is_open[draw.slots].all()
            core += as_scale_mixture(draw, self.slots) if isinstance(draw, RandomVariable) and is_split else [draw]
        if len(core) > len(self.planned.core):
            self._replace_core(core)

    def _split_arrays(self) -> None:
        """One-at-a-time updates and centring work on scalars."""
        if not any(isinstance(draw.target, Block) for draw in only(RandomVariable, self.planned.core)):
            return
        abrupt = behind_jumps(self.dependencies, self.slots.marking()) & (not self.as_written)

        def scalars(draw: Statement) -> list[Statement]:
            if not (isinstance(draw, RandomVariable) and isinstance(draw.target, Block)):
                return [draw]
            is_stepped = self._requested(draw) not in ("auto", "nuts") or abrupt[draw.slots].any()
            if draw.distribution.discrete or (is_stepped and draw.distribution.constraint == "none"):
                return [draw.as_factor(draw.target), *free_elements(draw, self.slots)]
            is_effect = is_small_random_effect(draw) and not self.as_written
            return as_conditionals(draw, self.slots) if is_effect else [draw]

        self._replace_core([part for statement in self.planned.core for part in scalars(statement)])

    def _grant_requests(self) -> None:
        for draw in only(RandomVariable, self.planned.core):
            name, method, marked = self.slots.name(draw.slots[0]), self._requested(draw), self.slots.marking(draw.slots)
            is_discrete, is_array = draw.distribution.discrete, isinstance(draw.target, Block)
            is_unfit = is_discrete if method == "nuts" else is_array and method != "auto"
            if is_unfit and name in dict(self.choice.by_name):
                kind = "is discrete" if is_discrete else "is a constrained array"
                raise LacewingError(f"{method} cannot sample {name}, which {kind}", draw.location)
            if method in ("auto", "nuts") or is_array:
                continue
            if method != "gibbs":
                self._claim(marked, SLICE if method == "slice" else METROPOLIS, "as asked")
            elif is_discrete:
                self._step_discrete(marked, "Gibbs was asked for", most=MOST_ENUMERATED_ON_REQUEST)
            else:
                self._claim(marked, GIBBS, "as asked: exact where its conditional is normal, gamma or beta, else slice")

    def _step_switches(self) -> None:
        """Such a coefficient is narrow when on, and as wide as its prior when off. No step size suits both."""
        indicators = self._written(lambda draw: draw.distribution is bernoulli) & self._open()
        if indicators.any():
            real = self._written(lambda draw: draw.distribution.support is real_line)
            own, switches = switched(self.dependencies, indicators, real & self._scalars(left_to_us=True))
            self._claim(self.slots.marking(own), SLICE, "an indicator switches it on and off")
            self._claim(self.slots.marking(switches), ENUMERATION, "it switches a coefficient on and off")

    def _scalars(self, left_to_us: bool) -> Mask:
        """The continuous unknowns that could take one-at-a-time updates."""
        scalars = self._written(lambda draw: isinstance(draw.target, Read) and not draw.distribution.discrete)
        return scalars & self._written(lambda draw: self._requested(draw) == "auto" or not left_to_us)

    def _step_jumps(self) -> None:
        """Stepping one unknown can put a wall in the way of another, so this goes on until nothing changes."""
        discrete, has_changed = self._written(lambda draw: draw.distribution.discrete), True
        while has_changed:
            abrupt = behind_jumps(self.dependencies, self.planned.by(*STEPS)) & self._scalars(left_to_us=True)
            has_changed = self._claim(abrupt, SLICE, "the density has jumps in it")
            moved, dragged = self._following(discrete | self.planned.by(*STEPS)), self.slots.marking()
            for draw in only(RandomVariable, self.planned.core):
                for end in bounding_inputs(draw):
                    dragged[draw.slots[rows_reading(end, moved, draw.count)[draw.outputs()[0]]]] = True
            reason = "its bounds depend on an unknown that moves in steps"
            has_changed |= self._claim(dragged & self._scalars(left_to_us=False), SLICE, reason)

    def _unconstrain(self) -> None:
        sliced, core, planned = self.planned.by(SLICE), list[Statement](), self.planned
        for draw in planned.core:
            is_fit = isinstance(draw, RandomVariable) and isinstance(draw.target, Read) and may_underflow(draw)
            rows = draw.writing(sliced) if isinstance(draw, RandomVariable) and is_fit else np.zeros(draw.count, bool)
            parts = [Unconstrained.of(part, self.slots) for part in only(RandomVariable, draw.where(rows))]
            core += [*draw.where(~rows), *(statement for part in parts for statement in part.statements)]
            planned.unconstrained += parts
            planned.claims += [(SLICE, "", part.free) for part in parts]
        if planned.unconstrained:
            self._replace_core(core)

    def _following(self, sources: Mask) -> Mask:
        return defined_from(self.planned.core, sources)

    def _sum_out(self) -> None:
        discrete = self._written(lambda draw: draw.distribution.discrete) & self._open()
        if not discrete.any():
            return
        self.planned.summed, refusals = choose_summed(self.planned.core, self.slots, discrete, self.widening)
        if refusals and self._sum_with_tallies(discrete):
            refusals = []
        for slots, reason in refusals:
            self._step_discrete(self.slots.marking(slots), reason)
        if summed := self.planned.summed:
            for limit in np.unique(summed.upper[summed.is_cut]):
                marked = self.slots.marking(summed.slots[summed.is_cut & (summed.upper == limit)])
                self._claim(marked, SUMMED, f"up to {limit}, or further if draws come near; then drawn exactly")
            self._claim(self.slots.marking(summed.slots), SUMMED, "few states at a time; then drawn exactly")

    def _sum_with_tallies(self, discrete: Mask) -> bool:
        """Whether limits on counts were all that stood in the way. Their totals would hold a stepped unknown still."""
        if self.choice != SamplerChoice() or self.as_written or self.planned.by(*STEPS).any():
            return False
        dependencies, known = self.dependencies, self.slots.count
        chained = [part for statement in self.planned.core for part in as_chain(statement, dependencies, self.slots)]
        if self.slots.count == known:
            return False
        core = needed_for(chained, self.slots.written_by(only(RandomVariable, chained)))
        candidates = np.append(discrete, ~self.slots.known[known:])
        summed, refusals = choose_summed(core, self.slots, candidates, self.widening)
        if not refusals:
            is_unneeded = ~self.slots.written_by(core)
            self._replace_core(core, [p for s in only(Writer, chained) for p in s.where(s.writing(is_unneeded))])
            self.planned.summed = summed
        return not refusals

    def _step_discrete(self, marked: Mask, reason: str, most: int = MOST_ENUMERATED) -> None:
        few = self.slots.marking()
        for draw in only(RandomVariable, self.planned.core):
            for part in draw.where(draw.writing(marked)):
                lower, upper = fixed_bounds(part.distribution, part.args, part.count)
                few[part.slots] = upper - lower < most
        self._claim(marked & few, ENUMERATION, reason)
        self._claim(marked, SLICE, reason)

    def _use_gradients(self) -> None:
        remaining, centred = self._open(), self.slots.marking()
        if not self.as_written:
            smooth, abrupt = self._following(remaining), self._following(self.planned.by(SUMMED, *STEPS))
            for draw in only(RandomVariable, self.planned.core):
                if draw.distribution.location_scale or draw.distribution is continuous.lognormal:
                    centred[draw.slots] = rows_reading(draw.args[-1], smooth, draw.count) & ~draw.reading(abrupt)
        self.planned.centred = np.flatnonzero(centred & remaining)
        self._claim(centred, NUTS, "continuous, with an unknown scale: centred as the data suggest")
        self._claim(remaining, NUTS, "continuous")
