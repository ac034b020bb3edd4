"""A checked model with its data, in any language: what can be recorded, the plan, and the compiled target."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.compiler.workspace import Workspace
from lacewing.data import Dataset
from lacewing.graph.deviance import with_deviance
from lacewing.graph.explanation import explain_point
from lacewing.graph.graph import Graph
from lacewing.planning import planner
from lacewing.planning.codegen.compilation import Compilation
from lacewing.planning.codegen.count_limits import WIDENING, CountLimits
from lacewing.planning.codegen.linked_counts import LinkedCompilation
from lacewing.planning.codegen.starts import Starter
from lacewing.planning.joint import BY_GRADIENT, Joint
from lacewing.planning.planned_graph import COORDINATES, LINKED, STEPS, SUMMED, PlannedGraph
from lacewing.planning.planner import AS_WRITTEN, STRATEGIES, Strategy
from lacewing.planning.strategies import latent_gaussian, objective
from lacewing.planning.strategies.linked_counts import GIVEN_UP
from lacewing.planning.summing.tree_sums import HAS_FILLED
from lacewing.target.plan import Plan, Refusal, SamplerChoice
from lacewing.target.quantities import DEVIANCE, Quantity
from lacewing.target.target import Stepped, Target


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
        """For prediction, comparison and optimisation."""
        return Joint(self.graph)

    def for_new_data(self, data: Dataset) -> tuple["GraphProgram", Mapping[str, str]]:
        """The program with other data, in which a summary of the rows, such as a covariate's mean, stays as fitted.

        A summary of unknowns reads stand-ins, which come with the name of the fitted variable whose draws they need.
        """
        assert self.graph.for_new_data is not None
        graph, stand_ins = self.graph.for_new_data(data)
        return GraphProgram(graph), stand_ins

    def objective(self, recorded: list[Quantity], flattened: Collection[str], effects: Collection[str] = ()) -> Target:
        """The density with no Jacobian, discrete unknowns summed out, and flat priors for the `flattened` names.

        What a position stands for does not depend on `flattened`. Any `effects` are its latent block, if they can be.
        """
        last = [Strategy("objective", partial(objective.apply, flattened=flattened))]
        last += [Strategy("block", partial(latent_gaussian.for_integral, effects=effects))] * bool(effects)
        return GraphProgram(self.joint.graph, [*self.joint.strategies, *last]).target(recorded, BY_GRADIENT)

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
        """Compile for sampling. A row holds the elements of `recorded`, in order."""
        named = {*self.graph.slots.variables, *(quantity.name for quantity in self.quantities)}
        if DEVIANCE.name in {quantity.name for quantity in recorded} - named:
            extended = GraphProgram(with_deviance(self.joint.graph), self.strategies)
            extended._widenings = self._widenings
            return extended.target(recorded, sampler, widenings)
        self._widenings[sampler] = widenings
        compilation = self._compilation(recorded, sampler, widenings)
        target, evaluation = self._target(compilation), compilation.evaluation
        target.widenings = widenings
        checks: list[Callable[[list[Workspace], Sequence[Floats]], int]] = []  # each gives the widenings that are due
        if compilation.tree_flags is not None or isinstance(compilation, LinkedCompilation):
            checks.append(lambda workspaces, _: _widenings_for(compilation, workspaces))
            target.is_unfit = lambda workspaces: _widenings_for(compilation, workspaces) > 0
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
            checks.append(limits.widenings_needed)
            target.is_at_limit = limits.is_at_limit

        def outgrown(workspaces: list[Workspace], positions: Sequence[Floats]) -> Target | None:
            more = next(filter(None, (check(workspaces, positions) for check in checks)), 0)
            return self.target(recorded, sampler, widenings + more) if more else None

        if checks or target.latent:
            target.outgrown, target.widened = outgrown, partial(self.target, recorded, sampler)
        return target

    def _compilation(self, recorded: list[Quantity], sampler: SamplerChoice, widenings: int) -> Compilation:
        key = sampler, widenings, *((quantity.name, quantity.elements.tobytes()) for quantity in recorded)
        if key not in self._compilations:
            self._compilations[key] = _compile(self.graph, self._planned(sampler, WIDENING**widenings), recorded)
        return self._compilations[key]

    def as_written(self, recorded: list[Quantity]) -> Target:
        """Compile the density as it is written, under Stan's transforms and in Stan's order, with no centring."""
        strategies = [*AS_WRITTEN, Strategy("no steps", _refuse_steps)]
        return GraphProgram(self.graph.as_written(), strategies).target(recorded, SamplerChoice())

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
            latent=compilation.planned.latent,
            transitions=compilation.transitions,
            has_slow_directions=isinstance(compilation, LinkedCompilation),
            extent=starter.extent,
            scatter=starter.scatter,
        )
        if sweeps:
            positions = storage.positions(sweeps.stepped).astype(np.int64)
            target.stepped = Stepped(storage.memory, positions, sweeps.discrete[: len(positions)], sweeps.blocked)
            target.acceptance = sweeps.acceptance
        return target

    def _explain(self, compilation: Compilation, workspace: Workspace, position: Floats) -> LacewingError:
        planned = compilation.planned
        if planned.summed and not (compilation.sweeps and compilation.sweeps.reads_summed):
            # Summed unknowns have no values to show, so the least bad ones are searched for.
            names = sorted({planned.slots.name(draw.slots[0]) for draw in planned.draws(SUMMED)})
            unguarded = [strategy for strategy in STRATEGIES if strategy.name != "guards"]
            planned = planner.plan(self.graph, unguarded, SamplerChoice(tuple((name, "slice") for name in names)))
            compilation = Compilation(planned, np.zeros(0, np.int32))
            workspace, position = (
                compilation.compiled.workspace(np.random.default_rng(0)),
                np.zeros(compilation.layout.dimension),
            )
            if conflict := (starter := Starter(compilation)).mender.constraints.conflict:
                return conflict
            starter(workspace, position, {}, 0)
        compilation.compiled.call("effects", workspace, position, np.zeros(3 * compilation.effect_count))
        is_set = planned.slots.written_by(planned.draws(*COORDINATES, *STEPS, SUMMED))
        values = planned.slots.values.copy()
        values[is_set] = workspace.arrays[compilation.storage.memory][
            compilation.storage.positions(np.flatnonzero(is_set))
        ]
        return self.graph.explain(values) or explain_point(planned.core, planned.slots, values, is_set)


def _widenings_for(compilation: Compilation, workspaces: list[Workspace]) -> int:
    if isinstance(compilation, LinkedCompilation) and compilation.is_rejected(workspaces):
        return round(math.log(GIVEN_UP, WIDENING))
    flags = compilation.tree_flags
    return int(flags is not None and any(workspace.arrays[flags][HAS_FILLED] for workspace in workspaces))


def _refuse_steps(planned: PlannedGraph) -> PlannedGraph:
    for draw in planned.draws(*STEPS):
        cause = f"{planned.slots.name(draw.slots[0])} is discrete and cannot be summed out, so there is no gradient"
        raise LacewingError(cause, draw.location)
    return planned


def _compile(graph: Graph, planned: PlannedGraph, recorded: list[Quantity]) -> Compilation:
    slots = planned.slots.copy()
    derived = graph.derive(slots, recorded)
    columns = [slots.variables[quantity.name].start + quantity.elements for quantity in recorded]
    planned = replace(planned, slots=slots, statements=[*planned.statements, *derived])
    kind = LinkedCompilation if planned.by(LINKED).any() else Compilation
    return kind(planned, np.concatenate([np.zeros(0, np.int32), *columns], dtype=np.int32), derived)
