"""What the planner has decided so far, and the means by which a strategy decides more."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from lacewing.common.arrays import Ints, Mask
from lacewing.graph.dependencies import Dependencies, defined_from
from lacewing.graph.expressions import Read
from lacewing.graph.index_guards import Guard
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, RandomVariable, Statement, only
from lacewing.planning.state_chains import StateChains
from lacewing.planning.summing.selection import Summed
from lacewing.planning.summing.tree_sums import TreeSums
from lacewing.planning.unconstraining import Unconstrained
from lacewing.target.plan import Assignment, Plan, SamplerChoice

if TYPE_CHECKING:
    from lacewing.target.latent import LatentBlock

NUTS, SIMULATED, SUMMED, INTEGRATED = "NUTS", "simulated", "summed out", "integrated out"
ENUMERATION, SLICE, METROPOLIS, GIBBS = "enumeration", "slice", "Metropolis", "Gibbs"
BLOCKS, LINKED = "block updates", "moved jointly"
STEPS = (
    ENUMERATION,
    SLICE,
    METROPOLIS,
    GIBBS,
    BLOCKS,
    LINKED,
)  # the methods whose unknowns a chain holds beside its position
LATENT, HYPERPARAMETER = "latent Gaussian", "hyperparameter"
COORDINATES = NUTS, LATENT, HYPERPARAMETER  # the methods whose unknowns make up the position
CONJUGATE = "conjugate to the data that depend on it; then drawn exactly"


class Obstacle(NamedTuple):
    """A strategy's refusal of the unknowns in `slots`, because of a statement."""

    slots: Ints
    denied: str  # completes "x is not ..."
    reason: str
    statement: Statement


@dataclass(frozen=True)
class PlannedGraph:
    """A graph as it is sampled. `statements` has all of it, and `core` the part that the density needs.

    Graphs that follow from one another share `slots`, to which a strategy may only add.
    """

    slots: Slots
    choice: SamplerChoice
    statements: list[Statement]
    core: list[Statement]
    widening: int = 1  # scales the limit on unbounded counts
    summed: Summed | None = None
    latent: "LatentBlock | None" = None
    state_chains: StateChains | None = None
    tree_sums: TreeSums | None = None
    centred: Ints = field(default_factory=lambda: np.zeros(0, int))
    conditioned: Ints = field(default_factory=lambda: np.zeros(0, int))  # rewritten to be given their observations
    claims: list[tuple[str, str, Ints]] = field(default_factory=list)  # a method, its reason, and slots
    guards: list[Guard] = field(default_factory=list)
    unconstrained: list[Unconstrained] = field(default_factory=list)
    scores_coordinates: bool = True  # else they add no Jacobian, and `core` has their priors as factors
    obstacles: list[Obstacle] | None = None  # None where nobody asks
    memo: list[Dependencies] = field(default_factory=list, repr=False)  # shared, so that strategies reuse it

    @property
    def dependencies(self) -> Dependencies:
        """Within the core."""
        if not (self.memo and self.memo[0].statements is self.core and len(self.memo[0].writer) == self.slots.count):
            self.memo[:] = [Dependencies(self.core, self.slots.count)]
        return self.memo[0]

    @property
    def unclaimed(self) -> Mask:
        claimed = self.slots.marking(*(slots for _, _, slots in self.claims))
        return self.slots.written_by(only(RandomVariable, self.statements)) & ~claimed

    def unknowns(self, test: Callable[[RandomVariable], bool]) -> Mask:
        """Those of the core that pass a test."""
        return self.slots.written_by(draw for draw in only(RandomVariable, self.core) if test(draw))

    @property
    def discrete(self) -> Mask:
        return self.unknowns(lambda draw: draw.distribution.discrete)

    @property
    def real_scalars(self) -> Mask:
        """The continuous unknowns that could take one-at-a-time updates."""
        return self.unknowns(lambda draw: isinstance(draw.target, Read) and not draw.distribution.discrete)

    def requested(self, draw: RandomVariable) -> str:
        return self.choice.method(self.slots.name(draw.slots[0]))

    def is_auto(self, draw: RandomVariable) -> bool:
        return self.requested(draw) == "auto"

    def following(self, sources: Mask) -> Mask:
        return defined_from(self.core, sources)

    def readers(self, slots: Ints, statements: Iterable[Statement]) -> list[Statement]:
        """The statements that read these slots, directly or through definitions."""
        marked = self.following(self.slots.marking(slots))
        return [statement for statement in statements if statement.reading(marked).any()]

    def beside(self, marked: Mask) -> Mask:
        """The slots that share a term of the density with the marked ones."""
        dependencies = self.dependencies
        terms = dependencies.descendants(dependencies.writers_of(marked), dependencies.is_definition)
        terms &= ~dependencies.is_definition
        return dependencies.slots_of(dependencies.ancestors(terms, dependencies.is_definition))

    def claim(self, marked: Mask, method: str, reason: str) -> Self:
        """The graph in which a method has those of the marked unknowns that nothing had claimed."""
        slots = np.flatnonzero(marked & self.unclaimed)
        return replace(self, claims=[*self.claims, (method, reason, slots)]) if len(slots) else self

    def refuse(self, find: Callable[[], Iterable[Obstacle]]) -> Self:
        """The graph with further refusals. They are looked for only when a plan is explained, so may be costly."""
        return self if self.obstacles is None else replace(self, obstacles=[*self.obstacles, *find()])

    def with_core(self, core: list[Statement], others: Sequence[Statement] = ()) -> Self:
        """The graph with another core, and with `others` added outside it."""
        old = set(self.core)
        self.memo.clear()
        return replace(self, core=core, statements=[*core, *(s for s in self.statements if s not in old), *others])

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

    def plan(self, modelled: Ints, observed: Collection[str]) -> Plan:
        entries, claims = [], [*self.claims, *self._implied(modelled)]
        for variable in self.slots.variables.values():
            for method, reason, slots in claims:
                if count := variable.count_of(slots):
                    entries.append(
                        Assignment(variable.name, count, method, "missing; " * (variable.name in observed) + reason)
                    )
        return Plan(entries)
