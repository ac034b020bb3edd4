"""Deciding what samples each unknown. Strategies come in order, and each claims what it can, or says why not."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lacewing.common.errors import Location
from lacewing.graph.expressions import reads
from lacewing.graph.graph import Graph
from lacewing.graph.opaque import Opaque
from lacewing.graph.statements import Factor
from lacewing.planning.planned_graph import Obstacle, PlannedGraph
from lacewing.planning.strategies import (
    censored_values,
    censoring,
    centring,
    conjugacy,
    coupled_states,
    gradients,
    guards,
    heavy_tails,
    histories,
    inverses,
    jumps,
    latent_gaussian,
    linked_counts,
    multivariate,
    open_populations,
    pruning,
    requests,
    reversal,
    simulation,
    summation,
    switches,
    tallies,
    underflow,
)
from lacewing.target.plan import Refusal, SamplerChoice


class Strategy(NamedTuple):
    name: str
    apply: Callable[[PlannedGraph], PlannedGraph]


STRATEGIES = [
    Strategy("censoring", censoring.apply),
    Strategy("guards", guards.apply),
    Strategy("reversal", reversal.apply),
    Strategy("pruning", pruning.apply),
    Strategy("censored values", censored_values.apply),
    Strategy("simulation", simulation.apply),
    Strategy("conjugacy", conjugacy.apply),
    Strategy("inverses", inverses.apply),
    Strategy("multivariate", multivariate.apply),
    Strategy("requests", requests.apply),
    Strategy("switches", switches.apply),
    Strategy("jumps", jumps.apply),
    Strategy("underflow", underflow.apply),
    Strategy("heavy tails", heavy_tails.apply),
    Strategy("tallies", tallies.apply),
    Strategy("histories", histories.apply),
    Strategy("open populations", open_populations.apply),
    Strategy("linked counts", linked_counts.apply),
    Strategy("summation", summation.apply),
    Strategy("coupled states", coupled_states.apply),
    Strategy("latent Gaussian", latent_gaussian.apply),
    Strategy("centring", centring.apply),
    Strategy("gradients", gradients.apply),
]


def named(*names: str) -> list[Strategy]:
    by_name = {strategy.name: strategy for strategy in STRATEGIES}
    return [by_name[name] for name in names]


# NUTS comes early, and what it has claimed is left as it is.
AS_WRITTEN = named("censoring", "gradients", "pruning", "simulation", "multivariate", "summation")
# For the optimiser and for the density term by term, which need the model's own unknowns, and no others.
FOR_ANALYSIS = named(
    "censoring", "pruning", "censored values", "simulation", "multivariate", "jumps", "summation", "gradients"
)


def plan(graph: Graph, strategies: Sequence[Strategy], choice: SamplerChoice, widening: int = 1) -> PlannedGraph:
    planned = _unplanned(graph, choice, widening)
    for strategy in strategies:
        planned = strategy.apply(planned)
    return replace(planned, memo=[])


def refusals(graph: Graph, strategies: Sequence[Strategy], choice: SamplerChoice, widening: int) -> list[Refusal]:
    """Plans again, this time looking for what stands in each strategy's way."""
    planned, counts = _unplanned(graph, choice, widening), Counter[Refusal]()
    for strategy in strategies:
        planned = strategy.apply(replace(planned, obstacles=[]))
        for obstacle in planned.obstacles or ():
            for name, variable in planned.slots.variables.items():
                if count := variable.count_of(obstacle.slots):
                    where = _location(obstacle, planned)
                    counts[Refusal(strategy.name, name, 0, obstacle.denied, obstacle.reason, where)] += count
    return [replace(refusal, count=count) for refusal, count in counts.items()]


def _unplanned(graph: Graph, choice: SamplerChoice, widening: int) -> PlannedGraph:
    return PlannedGraph(graph.slots.copy(), choice, graph.statements, graph.statements, widening)


def _location(obstacle: Obstacle, planned: PlannedGraph) -> Location:
    """A statement that stands for many lines is asked which of them reads the unknowns."""
    statement = obstacle.statement
    if isinstance(statement, Factor) and isinstance(statement.distribution, Opaque):
        marked = planned.following(planned.slots.marking(obstacle.slots))
        read = [own.slots[marked[own.slots]] for own in reads(*statement.inputs)]
        return statement.distribution.locate(np.concatenate(read))
    return statement.location
