"""A whole model."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from lacewing.common.arrays import Floats, Ints
from lacewing.common.errors import LacewingError
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Factor, RandomVariable, Statement, only
from lacewing.library.restriction import interval
from lacewing.target.joint import Arrays, Censoring, Outline
from lacewing.target.quantities import Quantity

if TYPE_CHECKING:
    from lacewing.data import Dataset


@dataclass
class Graph:
    """Definitions, random variables and factors, in any order. A language with opaque parts overrides the methods."""

    slots: Slots
    statements: list[Statement]
    observed: list[str]  # the names that have a distribution and some data
    notices: list[str] = field(default_factory=list)
    modelled: Ints = field(default_factory=lambda: np.zeros(0, int))  # the slots that have a distribution
    draws_data: bool = False
    with_values: "Callable[[Mapping[str, Floats]], Graph] | None" = None  # the same model, with some data replaced
    outline: Callable[[], Outline] | None = None
    for_new_data: "Callable[[Dataset], tuple[Graph, Mapping[str, str]]] | None" = None  # see `GraphProgram`
    parameters: Collection[str] = ()  # the names that the analyses keep as unknowns, even if no data depend on them
    counts: Collection[str] = ()  # outcomes whose terms are probabilities, though their distributions may not say so

    def quantities(self) -> list[Quantity]:
        """Unknowns come before what is derived, and single numbers before arrays."""
        slots, draws = self.slots, only(RandomVariable, self.statements)
        is_defined, is_unknown = slots.known | slots.written_by(self.statements), slots.written_by(draws)
        is_discrete = slots.written_by(draw for draw in draws if draw.distribution.discrete)
        found = []
        for variable in slots.variables.values():
            if len(elements := np.flatnonzero(is_defined[variable.span])):
                discrete, unknown, fixed = (
                    mask[variable.span][elements] for mask in (is_discrete, is_unknown, slots.known)
                )
                found.append(Quantity(variable.name, variable.shape, elements, discrete, unknown, fixed=fixed))
        return sorted(
            found, key=lambda quantity: (len(quantity.elements) > 1, not quantity.unknown.any(), quantity.name)
        )

    def derive(self, slots: Slots, recorded: Sequence[Quantity]) -> list[Statement]:
        """Declare and define those of the recorded quantities that have no slots until they are wanted."""
        return []

    def as_written(self) -> "Graph":
        """With the coordinates that the language itself would have."""
        return self

    def whole(self) -> "Graph":
        """With no more left opaque than must be."""
        return self

    def forward(self, blanked: Arrays) -> "Graph":
        """For simulation, with these data in place of its own. They are folded in, so it is lowered again."""
        return self.with_values(blanked) if blanked and self.with_values else self

    def blank_outcomes(self, data: "Dataset") -> Arrays:
        """Missing values for each outcome that other data lack, unless such a name is an unknown already."""
        return {}

    def censoring(self) -> list[Censoring]:
        by_interval = [s for s in only(Factor, self.statements) if s.distribution is interval and not s.is_prior]
        draws = (s for s in only(RandomVariable, self.statements) if not getattr(s.distribution, "is_normalised", True))
        bounded = [draw for draw in draws if self.slots.name(draw.slots[0]) in self.observed]
        return [Censoring(s.location, is_simulated=isinstance(s, Factor)) for s in (*by_interval, *bounded)]

    def explain(self, values: Floats) -> LacewingError | None:
        """Why the density is not finite where the slots have these values, if the language can say it better."""
        return None
