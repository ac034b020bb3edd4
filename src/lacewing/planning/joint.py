"""The joint distribution of a model's unknowns and data, as prediction, comparison and optimisation need it."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from lacewing.common.arrays import Floats, Ints, Mask
from lacewing.common.errors import LacewingError
from lacewing.graph import prediction
from lacewing.graph.expressions import is_constant
from lacewing.graph.folding import constant_values
from lacewing.graph.graph import Graph
from lacewing.graph.statements import RandomVariable, only
from lacewing.library.restriction import Confined
from lacewing.planning.codegen.terms import Factorisation
from lacewing.planning.planned_graph import NUTS, PlannedGraph
from lacewing.planning.planner import FOR_ANALYSIS, Strategy, plan
from lacewing.target.joint import Arrays, Censoring, FixedPrior, Outline, Terms, Unknowns
from lacewing.target.plan import SamplerChoice

BY_GRADIENT = SamplerChoice(default="nuts")  # so that jumps, and a model with no data, are left to gradients too


class Joint:
    def __init__(self, sampled: Graph) -> None:
        self.sampled = sampled

    @cached_property
    def graph(self) -> Graph:
        return self.sampled.whole()

    @property
    def strategies(self) -> list[Strategy]:
        def keep(planned: PlannedGraph) -> PlannedGraph:
            kept = planned.slots.marking(*(planned.slots.variables[name].slots for name in self.graph.parameters))
            return planned.claim(kept & ~planned.discrete, NUTS, "a parameter")

        return [Strategy("parameters", keep), *FOR_ANALYSIS]

    @cached_property
    def outcomes(self) -> Arrays:
        """The observed values of each variable that has a distribution, and NaN for its other elements."""
        slots = self.graph.slots
        seen = np.where(slots.marking(self.graph.modelled) & slots.known, slots.values, np.nan)
        variables = (slots.variables[name] for name in self.graph.observed)
        return {variable.name: seen[variable.span].reshape(variable.shape) for variable in variables}

    @property
    def censoring(self) -> list[Censoring]:
        return self.sampled.censoring()

    @cached_property
    def _factorisation(self) -> Factorisation:
        return Factorisation(plan(self.graph, self.strategies, BY_GRADIENT), self.graph.counts)

    @property
    def unknowns(self) -> Unknowns:
        return self._factorisation.unknowns

    @property
    def terms(self) -> Terms:
        return self._factorisation.terms

    @cached_property
    def outline(self) -> Outline:
        assert self.sampled.outline is not None
        return self.sampled.outline()

    def fixed_priors(self) -> list[FixedPrior]:
        """Lifts and compiles nothing, since every fit asks."""
        found = []
        for draw in only(RandomVariable, self.sampled.statements):
            law, args, variable = draw.distribution, draw.args, self.sampled.slots.variable_at(draw.slots[0])
            if isinstance(law, Confined) and not law.is_normalised:
                law, args = law.base, args[2:]
            if variable and not law.rank and not any(law.parameter_ranks) and all(map(is_constant, args)):
                arguments = [constant_values(arg, draw.count) for arg in args]
                found.append(FixedPrior(variable.name, draw.slots - variable.start, law, arguments, draw.location))
        return found

    def simulate(
        self, wanted: Sequence[str], forgotten: Collection[str], given: Arrays, count: int, rng: np.random.Generator
    ) -> dict[str, Floats]:
        """Run the model forward `count` times. Each array has a first axis of that length.

        The `forgotten` outcomes are drawn afresh, and the others keep their observed values and condition nothing.
        An unknown is drawn from its distribution wherever `given` lacks it or holds NaN.
        """
        graph = self._forgetting([name for name in forgotten if name in self.outcomes])
        return prediction.simulate(graph, wanted, given, self._censored(graph, forgotten), count, rng)

    def replicator(
        self, name: str, positions: Ints, given: Arrays, count: int, rng: np.random.Generator, fitted: bool = False
    ) -> prediction.Simulator:
        """Draws some observed elements of an outcome afresh, or works out their `fitted` means."""
        graph = self._forgetting([name])
        outputs = graph.slots.variables[name].slots[positions]
        if fitted:
            graph, outputs = prediction.with_fitted(graph, outputs, self.outcomes[name].ravel()[positions])
        censored = self._censored(graph) | graph.slots.marking(outputs)
        return prediction.Simulator(graph, outputs, given, censored, count, rng)

    def _censored(self, graph: Graph, forgotten: Collection[str] = ()) -> Mask:
        return graph.slots.marking(*(graph.slots.variables[name].slots for name in {*self.outcomes, *forgotten}))

    def _forgetting(self, names: list[str]) -> Graph:
        slots, blanked = self.graph.slots, {}
        for name in names:
            values = slots.values[slots.variables[name].span].reshape(self.outcomes[name].shape)
            blanked[name] = np.where(np.isnan(self.outcomes[name]), values, np.nan)
        try:
            graph = self.graph.forward(blanked)
        except LacewingError as error:
            cause = f"{', '.join(names)} cannot be simulated, since the model needs the observed values: {error.cause}"
            raise LacewingError(cause, error.location) if names else error from None
        is_seen = graph.slots.marking(graph.modelled) & graph.slots.known
        for name in (
            name for name in names if name in graph.observed and is_seen[graph.slots.variables[name].span].any()
        ):
            cause = f"{name} cannot be simulated, since the model also defines it from data"
            raise LacewingError(cause, mend="Define it in a data block, or give it in the data.")
        return graph
