"""A graph as a `Joint`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, partial

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.data import Dataset
from lacewing.graph import prediction
from lacewing.graph.expressions import is_constant
from lacewing.graph.folding import constant_values
from lacewing.graph.graph import Graph
from lacewing.graph.statements import Factor, RandomVariable, only
from lacewing.library.restriction import interval
from lacewing.planning.codegen.terms import Factorisation
from lacewing.planning.planner import FOR_ANALYSIS, Strategy, plan
from lacewing.planning.strategies import objective
from lacewing.target.joint import Arrays, Censoring, FixedPrior, Outline, Terms, Unknowns
from lacewing.target.plan import SamplerChoice
from lacewing.target.program import Program
from lacewing.target.quantities import Quantity
from lacewing.target.target import Target

BY_GRADIENT = SamplerChoice(default="nuts")  # so that jumps, and a model with no data, are left to gradients too


class GraphJoint:
    """`program_of` takes a graph, and strategies where they are not the usual ones."""

    def __init__(self, graph: Graph, program_of: Callable[..., Program]) -> None:
        self.graph, self._program_of = graph, program_of

    @cached_property
    def outcomes(self) -> Arrays:
        slots = self.graph.slots
        seen = np.where(slots.marking(self.graph.modelled) & slots.known, slots.values, np.nan)
        variables = (slots.variables[name] for name in self.graph.observed)
        return {variable.name: seen[variable.span].reshape(variable.shape) for variable in variables}

    @property
    def censoring(self) -> list[Censoring]:
        slots, statements = self.graph.slots, self.graph.statements
        by_interval = [s for s in only(Factor, statements) if s.distribution is interval and not s.is_prior]
        bounded = [s for s in only(RandomVariable, statements) if not getattr(s.distribution, "is_normalised", True)]
        return [
            *(Censoring(factor.location, is_simulated=True) for factor in by_interval),
            *(
                Censoring(draw.location, is_simulated=False)
                for draw in bounded
                if slots.name(draw.slots[0]) in self.outcomes
            ),
        ]

    @cached_property
    def _factorisation(self) -> Factorisation:
        return Factorisation(plan(self.graph, FOR_ANALYSIS, BY_GRADIENT))

    @property
    def unknowns(self) -> Unknowns:
        return self._factorisation.unknowns

    @property
    def terms(self) -> Terms:
        return self._factorisation.terms

    @cached_property
    def outline(self) -> Outline:
        assert self.graph.outline is not None
        return self.graph.outline()

    def for_new_data(self, data: Dataset) -> tuple[Program, Mapping[str, str]]:
        assert self.graph.for_new_data is not None
        graph, stand_ins = self.graph.for_new_data(data)
        return self._program_of(graph), stand_ins

    def fixed_priors(self) -> list[FixedPrior]:
        found = []
        for draw in only(RandomVariable, self.graph.statements):
            law, variable = draw.distribution, self.graph.slots.variable_at(draw.slots[0])
            if variable and not law.rank and not any(law.parameter_ranks) and all(map(is_constant, draw.args)):
                arguments = [constant_values(arg, draw.count) for arg in draw.args]
                found.append(FixedPrior(variable.name, draw.slots - variable.start, law, arguments, draw.location))
        return found

    def blank_outcomes(self, data: Dataset) -> Arrays:
        return {}  # a node that the data lack is an unknown already

    def simulate(
        self, wanted: Sequence[str], forgotten: Collection[str], given: Arrays, count: int, rng: np.random.Generator
    ) -> dict[str, Floats]:
        graph = self._forgetting([name for name in forgotten if name in self.outcomes])
        spans = (graph.slots.variables[name].span for name in {*self.outcomes, *forgotten})
        censored = graph.slots.marking(*(np.arange(span.start, span.stop) for span in spans))
        return prediction.simulate(graph, wanted, given, censored, count, rng)

    def _forgetting(self, names: list[str]) -> Graph:
        """Observed values are folded into whatever reads them, so the model is lowered again without them."""
        if not names:
            return self.graph
        slots, blanked = self.graph.slots, {}
        for name in names:
            values = slots.values[slots.variables[name].span].reshape(self.outcomes[name].shape)
            blanked[name] = np.where(np.isnan(self.outcomes[name]), values, np.nan)
        assert self.graph.with_values is not None
        try:
            graph = self.graph.with_values(blanked)
        except LacewingError as error:
            cause = f"{', '.join(names)} cannot be simulated, since the model needs the observed values: {error.cause}"
            raise LacewingError(cause, error.location) from None
        for name in set(names) & set(graph.observed):
            cause = f"{name} cannot be simulated, since the model also defines it from data"
            raise LacewingError(cause, mend="Define it in a data block, or give it in the data.")
        return graph

    def objective(self, recorded: list[Quantity], flattened: Collection[str]) -> Target:
        last = Strategy("objective", partial(objective.apply, flattened=flattened))
        return self._program_of(self.graph, [*FOR_ANALYSIS, last]).target(recorded, BY_GRADIENT)
