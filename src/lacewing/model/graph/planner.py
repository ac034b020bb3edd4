"""Deciding what samples each unknown. Strategies come in order, and each claims what it can, with its reason."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from lacewing.errors import LacewingError
from lacewing.library import continuous
from lacewing.library.discrete import bernoulli
from lacewing.library.distribution import real_line
from lacewing.model.graph import censoring, conjugacy
from lacewing.model.graph.expressions import Block, Ints, Mask, Read, reads, rows_reading
from lacewing.model.graph.graph import Graph
from lacewing.model.graph.heavy_tails import as_scale_mixture, is_heavy_tailed_effect
from lacewing.model.graph.jumps import behind_jumps, bounding_inputs
from lacewing.model.graph.links import Links, defined_from, needed_for
from lacewing.model.graph.multivariate import as_conditionals, free_elements, is_small_random_effect
from lacewing.model.graph.products import switched
from lacewing.model.graph.slots import Slots
from lacewing.model.graph.statements import Draw, Factor, Statement, Writer, only
from lacewing.model.graph.summing.selection import Summed, choose_summed
from lacewing.model.graph.supports import fixed_bounds
from lacewing.model.plan import Assignment, Plan, SamplerChoice

NUTS, SIMULATED, SUMMED, INTEGRATED = "NUTS", "simulated", "summed out", "integrated out"
ENUMERATION, SLICE, METROPOLIS, GIBBS = STEPS = "enumeration", "slice", "Metropolis", "Gibbs"
MOST_ENUMERATED = 32


@dataclass
class Design:
    """A graph as it is sampled. `statements` has all of it, and `core` the part that the density needs."""

    slots: Slots
    choice: SamplerChoice
    statements: list[Statement]
    core: list[Statement] = field(default_factory=list)
    summed: Summed | None = None
    centred: Ints = field(default_factory=lambda: np.zeros(0, int))
    claims: list[tuple[str, str, Ints]] = field(default_factory=list)  # a method, its reason, and slots
    scores_coordinates: bool = True  # else they add no Jacobian, and `core` has their priors as factors

    def by(self, *methods: str) -> Mask:
        return self.slots.marking(*(slots for method, _, slots in self.claims if method in methods))

    def draws(self, *methods: str) -> list[Draw]:
        marked = self.by(*methods)
        return [part for draw in only(Draw, self.statements) for part in draw.where(draw.writing(marked))]

    def plan(self) -> Plan:
        entries = []
        for variable in self.slots.variables.values():
            for method, reason, slots in self.claims:
                if count := int(((slots >= variable.start) & (slots < variable.span.stop)).sum()):
                    entries.append(Assignment(variable.name, count, method, reason))
        return Plan(entries)


class Planner:
    """`widening` scales the limit on unbounded counts. `as_written` leaves every continuous unknown to NUTS, as it is."""

    def __init__(self, graph: Graph, choice: SamplerChoice, widening: int = 1, as_written: bool = False) -> None:
        self.slots, self.choice, self.widening, self.as_written = graph.slots.copy(), choice, widening, as_written
        self.design = Design(self.slots, choice, censoring.confine(graph.statements, self.slots))

    def run(self) -> Design:
        self._simulate()
        if not self.as_written:
            self._integrate()
        self._split_arrays()
        self._grant_requests()
        if not self.as_written:
            self._step_switches()
            self._step_jumps()
            self._thin_tails()
        self._sum_out()
        self._use_gradients()
        return self.design

    @cached_property
    def links(self) -> Links:
        return Links(self.design.core, self.slots.count)

    def _open(self) -> Mask:
        claimed = self.slots.marking(*(slots for _, _, slots in self.design.claims))
        return self.slots.written_by(only(Draw, self.design.statements)) & ~claimed

    def _claim(self, marked: Mask, method: str, reason: str) -> bool:
        slots = np.flatnonzero(marked & self._open())
        if len(slots):
            self.design.claims.append((method, reason, slots))
        return bool(len(slots))

    def _written(self, test: Callable[[Draw], bool]) -> Mask:
        return self.slots.written_by(draw for draw in only(Draw, self.design.core) if test(draw))

    def _requested(self, draw: Draw) -> str:
        return self.choice.method(self.slots.name(draw.slots[0]))

    def _simulate(self) -> None:
        design = self.design
        has_data = bool(only(Factor, design.statements))

        def must_be_sampled(statement: Draw) -> bool:
            is_named = self.slots.name(statement.slots[0]) in dict(self.choice.by_name)
            is_asked = self._requested(statement) != "auto" and (is_named or not has_data)
            law = statement.distribution
            return law.draw is None or is_asked or (self.as_written and not law.discrete)

        wanted = self.slots.written_by(filter(must_be_sampled, only(Draw, design.statements)))
        needed = needed_for(design.statements, wanted)
        is_unneeded = ~self.slots.written_by(needed)
        rest = [part for s in only(Writer, design.statements) for part in s.where(s.writing(is_unneeded))]
        is_leaf = self.slots.written_by(s for s in needed if censoring.can_integrate(s) and not self.as_written)
        for read in reads(*(expr for statement in needed for expr in statement.inputs)):
            is_leaf[read.slots] = False
        design.core, censored = [], list[Statement]()
        for statement in needed:
            rows = statement.writing(is_leaf) if isinstance(statement, Draw) else np.zeros(statement.count, bool)
            design.core += statement.where(~rows)
            censored += [s for draw in only(Draw, statement.where(rows)) for s in censoring.integrate(draw)]
        design.core += only(Factor, censored)
        design.statements = [*design.core, *rest, *only(Draw, censored)]
        self._claim(self.slots.written_by(censored), SIMULATED, "censored: its CDF is the likelihood, then it is drawn")
        self._claim(self.slots.written_by(rest), SIMULATED, "nothing observed depends on it")

    def _replace_core(self, core: list[Statement], others: Sequence[Statement] = ()) -> None:
        old = set(self.design.core)
        self.design.statements = [*core, *(s for s in self.design.statements if s not in old), *others]
        self.design.core = core
        vars(self).pop("links", None)

    def _integrate(self) -> None:
        for draw in sorted(only(Draw, self.design.core), key=lambda draw: -draw.count):
            if self._requested(draw) == "auto" and conjugacy.may_collapse(draw):
                abrupt = self._following(self._written(lambda draw: draw.distribution.discrete))
                if collapse := conjugacy.collapse(draw, self.links, self.slots, abrupt):
                    self._replace_core(collapse.core, collapse.posterior)
                    reason = "conjugate to the data that depend on it; then drawn exactly"
                    self._claim(self.slots.written_by(collapse.posterior), INTEGRATED, reason)
                    # What lay between it and the counts is now only for the record.
                    links = self.links
                    is_needed = links.ancestors(~links.is_definition)
                    self._replace_core(links.select(is_needed), links.select(~is_needed))

    def _thin_tails(self) -> None:
        is_open, core = self._open(), list[Statement]()
        for draw in self.design.core:
            is_split = isinstance(draw, Draw) and is_heavy_tailed_effect(draw) and is_open[draw.slots].all()
            core += as_scale_mixture(draw, self.slots) if isinstance(draw, Draw) and is_split else [draw]
        if len(core) > len(self.design.core):
            self._replace_core(core)

    def _split_arrays(self) -> None:
        """One-at-a-time updates and centring work on scalars."""
        arrays = [draw for draw in only(Draw, self.design.core) if isinstance(draw.target, Block)]
        if not arrays:
            return
        abrupt = behind_jumps(self.links, self.slots.marking())
        for draw in arrays:
            law, parts = draw.distribution, [draw]
            is_stepped = self._requested(draw) not in ("auto", "nuts") or (
                abrupt[draw.slots].any() and not self.as_written
            )
            if law.discrete or (is_stepped and law.constraint == "none"):
                parts = [draw.as_factor(draw.target), *free_elements(draw, self.slots)]  # type: ignore[list-item]
            elif is_small_random_effect(draw) and not self.as_written:
                parts = as_conditionals(draw, self.slots)  # type: ignore[assignment]
            for statements in (self.design.core, self.design.statements):
                position = statements.index(draw)
                statements[position : position + 1] = parts
        del self.links

    def _grant_requests(self) -> None:
        for draw in only(Draw, self.design.core):
            name, method, marked = self.slots.name(draw.slots[0]), self._requested(draw), self.slots.marking(draw.slots)
            is_discrete, is_array = draw.distribution.discrete, isinstance(draw.target, Block)
            if (
                method != "auto"
                and (is_discrete if method == "nuts" else is_array)
                and name in dict(self.choice.by_name)
            ):
                kind = "is discrete" if is_discrete else "is a constrained array"
                raise LacewingError(f"{method} cannot sample {name}, which {kind}", draw.location)
            if method in ("auto", "nuts") or is_array:
                continue
            if method != "gibbs":
                self._claim(marked, SLICE if method == "slice" else METROPOLIS, "as asked")
            elif is_discrete:
                self._step_discrete(marked, "Gibbs was asked for", most=10_000)
            else:
                self._claim(marked, GIBBS, "as asked: exact where its conditional is normal, gamma or beta, else slice")

    def _step_switches(self) -> None:
        """Such a coefficient is as narrow as the data when on, and as wide as its prior when off. No step size suits both."""
        indicators = self._written(lambda draw: draw.distribution is bernoulli) & self._open()
        if indicators.any():
            coefficients = self._written(
                lambda d: (
                    d.distribution.support is real_line and not d.distribution.rank and self._requested(d) == "auto"
                )
            )
            own, switches = switched(self.links, indicators, coefficients)
            self._claim(self.slots.marking(own), SLICE, "an indicator switches it on and off")
            self._claim(self.slots.marking(switches), ENUMERATION, "it switches a coefficient on and off")

    def _step_jumps(self) -> None:
        movable = self._written(
            lambda draw: (
                isinstance(draw.target, Read) and not draw.distribution.discrete and self._requested(draw) == "auto"
            )
        )
        scalars = self._written(lambda draw: isinstance(draw.target, Read) and not draw.distribution.discrete)
        discrete, is_settled = self._written(lambda draw: draw.distribution.discrete), False
        while not is_settled:
            is_settled = not self._claim(
                behind_jumps(self.links, self.design.by(*STEPS)) & movable, SLICE, "the density has jumps in it"
            )
            moved = self._following(discrete | self.design.by(*STEPS))
            for draw in only(Draw, self.design.core):
                for end in bounding_inputs(draw):
                    for part in draw.where(rows_reading(end, moved, draw.count)):
                        marked = self.slots.marking(part.slots) & scalars
                        is_settled &= not self._claim(
                            marked, SLICE, "its bounds depend on an unknown that moves in steps"
                        )

    def _following(self, sources: Mask) -> Mask:
        return defined_from(self.design.core, sources)

    def _sum_out(self) -> None:
        discrete = self._written(lambda draw: draw.distribution.discrete) & self._open()
        if not discrete.any():
            return
        self.design.summed, refusals = choose_summed(self.design.core, self.slots, discrete, self.widening)
        for slots, reason in refusals:
            self._step_discrete(self.slots.marking(slots), reason)
        if summed := self.design.summed:
            for limit in np.unique(summed.upper[summed.is_cut]):
                marked = self.slots.marking(summed.slots[summed.is_cut & (summed.upper == limit)])
                self._claim(marked, SUMMED, f"up to {limit}, or further if draws come near; then drawn exactly")
            self._claim(self.slots.marking(summed.slots), SUMMED, "few states at a time; then drawn exactly")

    def _step_discrete(self, marked: Mask, reason: str, most: int = MOST_ENUMERATED) -> None:
        few = self.slots.marking()
        for draw in only(Draw, self.design.core):
            for part in draw.where(draw.writing(marked)):
                lower, upper = fixed_bounds(part.distribution, part.args, part.count)
                few[part.slots] = upper - lower < most
        self._claim(marked & few, ENUMERATION, reason)
        self._claim(marked, SLICE, reason)

    def _use_gradients(self) -> None:
        remaining, centred = self._open(), self.slots.marking()
        if not self.as_written:
            smooth, abrupt = self._following(remaining), self._following(self.design.by(SUMMED, *STEPS))
            for draw in only(Draw, self.design.core):
                if draw.distribution.location_scale or draw.distribution is continuous.lognormal:
                    centred[draw.slots] = rows_reading(draw.args[-1], smooth, draw.count) & ~draw.reading(abrupt)
        self.design.centred = np.flatnonzero(centred & remaining)
        self._claim(centred, NUTS, "continuous, with an unknown scale: centred as the data suggest")
        self._claim(remaining, NUTS, "continuous")
