"""A graph as a `Program`: what can be recorded, the plan, and the compiled target."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.compiler.workspace import Workspace
from lacewing.graph.deviance import with_deviance
from lacewing.graph.explanation import explain_point
from lacewing.graph.graph import Graph
from lacewing.planning import planner
from lacewing.planning.codegen.compilation import Compilation
from lacewing.planning.codegen.count_limits import WIDENING, CountLimits
from lacewing.planning.codegen.starts import Starter
from lacewing.planning.planned_graph import NUTS, STEPS, SUMMED, PlannedGraph
from lacewing.planning.planner import AS_WRITTEN, STRATEGIES, Strategy
from lacewing.target.plan import Plan, Refusal, SamplerChoice
from lacewing.target.program import Joint
from lacewing.target.quantities import DEVIANCE, Quantity
from lacewing.target.target import UPDATE, Stepped, Target


class GraphProgram:
    def __init__(self, graph: Graph, strategies: Sequence[Strategy] = STRATEGIES) -> None:
        self.strategies = strategies
        self.graph, self.observed, self.notices = graph, graph.observed, graph.notices
        self.draws_data = graph.draws_data
        self._plans: dict[tuple[SamplerChoice, int], PlannedGraph] = {}
        self._compilations: dict[tuple[object, ...], Compilation] = {}
        self._widenings: dict[SamplerChoice, int] = {}  # of the latest target, for the plan

    @cached_property
    def quantities(self) -> list[Quantity]:
        return self.graph.quantities()

    @cached_property
    def joint(self) -> Joint:
        from lacewing.planning.joint import GraphJoint

        if old := getattr(self.graph, "program", None):
            from lacewing.languages.stan.old_program import StanProgram

            return StanProgram(old.written, old.data, old.seed).joint

        return GraphJoint(self.graph, GraphProgram)

    def _planned(self, sampler: SamplerChoice, widening: int) -> PlannedGraph:
        if (sampler, widening) not in self._plans:
            self._plans[sampler, widening] = planner.plan(self.graph, self.strategies, sampler, widening)
        return self._plans[sampler, widening]

    def plan(self, sampler: SamplerChoice) -> Plan:
        planned = self._planned(sampler, WIDENING ** self._widenings.get(sampler, 0))
        return planned.plan(self.graph.modelled, self.observed)

    def refusals(self, sampler: SamplerChoice) -> list[Refusal]:
        return planner.refusals(self.graph, self.strategies, sampler, WIDENING ** self._widenings.get(sampler, 0))

    def target(self, recorded: list[Quantity], sampler: SamplerChoice, widenings: int = 0) -> Target:
        named = {*self.graph.slots.variables, *(quantity.name for quantity in self.quantities)}
        if DEVIANCE.name in {quantity.name for quantity in recorded} - named:
            extended = GraphProgram(with_deviance(self.graph.whole()), self.strategies)
            extended._widenings = self._widenings
            return extended.target(recorded, sampler, widenings)
        self._widenings[sampler] = widenings
        compilation = self._compilation(recorded, sampler, widenings)
        target, evaluation = self._target(compilation), compilation.evaluation
        target.widenings = widenings
        if evaluation and evaluation.summed.is_cut.any():
            if evaluation.circuit.total_constant == -np.inf:
                return self.target(recorded, sampler, widenings + 1)
            assert isinstance(target.start, Starter)
            limits = CountLimits(
                compilation,
                evaluation,
                target.start,
                lambda more: self._compilation(recorded, sampler, widenings + more),
            )

            def outgrown(workspaces: list[Workspace], positions: Sequence[Floats]) -> Target | None:
                more = limits.widenings_needed(workspaces, positions)
                return self.target(recorded, sampler, widenings + more) if more else None

            target.outgrown, target.is_at_limit = outgrown, limits.is_at_limit
            target.widened = partial(self.target, recorded, sampler)
        return target

    def _compilation(self, recorded: list[Quantity], sampler: SamplerChoice, widenings: int) -> Compilation:
        key = sampler, widenings, *((quantity.name, quantity.elements.tobytes()) for quantity in recorded)
        if key not in self._compilations:
            self._compilations[key] = _compile(self.graph, self._planned(sampler, WIDENING**widenings), recorded)
        return self._compilations[key]

    def as_written(self, recorded: list[Quantity]) -> Target:
        graph = self.graph.as_written()
        planned = planner.plan(graph, AS_WRITTEN, SamplerChoice())
        for draw in planned.draws(*STEPS):
            cause = f"{planned.slots.name(draw.slots[0])} is discrete and cannot be summed out, so there is no gradient"
            raise LacewingError(cause, draw.location)
        return self._target(_compile(graph, planned, recorded))

    def _target(self, compilation: Compilation) -> Target:
        layout, sweeps, storage = compilation.layout, compilation.sweeps, compilation.storage
        subjects = np.append(layout.subjects, sweeps.stepped) if sweeps else layout.subjects
        starter = Starter(compilation)
        target = Target(
            compilation.compiled,
            layout.dimension,
            lambda k: compilation.planned.label(int(subjects[k])),
            starter,
            lambda workspace, position: self._explain(compilation, workspace, position),
            effects=layout.effects,
            sites=compilation.sites,
            extent=starter.extent,
            scatter=starter.scatter,
        )
        if sweeps:
            positions = storage.positions(sweeps.stepped).astype(np.int64)
            target.stepped = Stepped(storage.memory, positions, sweeps.discrete[: len(positions)], sweeps.blocked)
            target.transitions, target.acceptance = [UPDATE], sweeps.acceptance
        return target

    def _explain(self, compilation: Compilation, workspace: Workspace, position: Floats) -> LacewingError:
        planned = compilation.planned
        if planned.summed and not compilation.sweeps:
            # Summed unknowns have no values to show, so the least bad ones are searched for.
            names = sorted({planned.slots.name(draw.slots[0]) for draw in planned.draws(SUMMED)})
            unguarded = [strategy for strategy in STRATEGIES if strategy.name != "guards"]
            planned = planner.plan(self.graph, unguarded, SamplerChoice(tuple((name, "slice") for name in names)))
            compilation = Compilation(planned, np.zeros(0, np.int32))
            workspace, position = (
                compilation.compiled.workspace(np.random.default_rng(0)),
                np.zeros(compilation.layout.dimension),
            )
            Starter(compilation)(workspace, position, {}, 0)
        compilation.compiled.call("effects", workspace, position, np.zeros(3 * compilation.effect_count))
        is_set = planned.slots.written_by(planned.draws(NUTS, *STEPS, SUMMED))
        values = planned.slots.values.copy()
        values[is_set] = workspace.arrays[compilation.storage.memory][
            compilation.storage.positions(np.flatnonzero(is_set))
        ]
        return self.graph.explain(values) or explain_point(planned.core, planned.slots, values, is_set)


def _compile(graph: Graph, planned: PlannedGraph, recorded: list[Quantity]) -> Compilation:
    slots = planned.slots.copy()
    slots.variables = dict(slots.variables)
    derived = graph.derive(slots, recorded)
    columns = [slots.variables[quantity.name].start + quantity.elements for quantity in recorded]
    planned = replace(planned, slots=slots, statements=[*planned.statements, *derived])
    return Compilation(planned, np.concatenate([np.zeros(0, np.int32), *columns], dtype=np.int32), derived)
