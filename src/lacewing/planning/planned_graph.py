"""What the planner decided."""

from dataclasses import dataclass, field

import numpy as np

from lacewing.common.arrays import Ints, Mask
from lacewing.graph.dependencies import defined_from
from lacewing.graph.index_guards import Guard
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, RandomVariable, Statement, only
from lacewing.planning.summing.selection import Summed
from lacewing.planning.unconstraining import Unconstrained
from lacewing.target.plan import Assignment, Plan, SamplerChoice

NUTS, SIMULATED, SUMMED, INTEGRATED = "NUTS", "simulated", "summed out", "integrated out"
ENUMERATION, SLICE, METROPOLIS, GIBBS = STEPS = "enumeration", "slice", "Metropolis", "Gibbs"


@dataclass
class PlannedGraph:
    """A graph as it is sampled. `statements` has all of it, and `core` the part that the density needs."""

    slots: Slots
    choice: SamplerChoice
    statements: list[Statement]
    core: list[Statement] = field(default_factory=list)
    summed: Summed | None = None
    centred: Ints = field(default_factory=lambda: np.zeros(0, int))
    claims: list[tuple[str, str, Ints]] = field(default_factory=list)  # a method, its reason, and slots
    guards: list[Guard] = field(default_factory=list)
    unconstrained: list[Unconstrained] = field(default_factory=list)
    scores_coordinates: bool = True  # else they add no Jacobian, and `core` has their priors as factors

    def by(self, *methods: str) -> Mask:
        return self.slots.marking(*(slots for method, _, slots in self.claims if method in methods))

    def draws(self, *methods: str) -> list[RandomVariable]:
        marked = self.by(*methods)
        return [part for draw in only(RandomVariable, self.statements) for part in draw.where(draw.writing(marked))]

    def label(self, slot: int) -> str:
        for part in self.unconstrained:
            for place in np.flatnonzero(part.free == slot):
                slot = int(part.slots[place])
        return self.slots.label(slot)

    def _implied(self, modelled: Ints) -> list[tuple[str, str, Ints]]:
        """Unknowns that are defined from others, as a spatial effect is from its standard score."""
        left = (
            self.slots.marking(modelled) & ~self.slots.known & self.slots.written_by(only(Definition, self.statements))
        )
        left[np.concatenate([np.zeros(0, int), *(slots for _, _, slots in self.claims)])] = False
        implied = []
        for method, _, slots in sorted(self.claims, key=lambda claim: bool(self.slots.name(claim[2].max()))):
            if left.any() and (found := left & defined_from(self.statements, self.slots.marking(slots))).any():
                implied.append((method, "it follows from unknowns that take this method", np.flatnonzero(found)))
                left &= ~found
        return implied

    def plan(self, modelled: Ints) -> Plan:
        entries, claims = [], [*self.claims, *self._implied(modelled)]
        for variable in self.slots.variables.values():
            for method, reason, slots in claims:
                if count := int(((slots >= variable.start) & (slots < variable.span.stop)).sum()):
                    entries.append(Assignment(variable.name, count, method, reason))
        return Plan(entries)
