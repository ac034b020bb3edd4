"""The program of a model with cuts, which is sampled stage by stage."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from lacewing.common.arrays import Floats, Ints
from lacewing.common.errors import LacewingError
from lacewing.compiler.workspace import Workspace
from lacewing.graph.cuts import Stages, stages_of
from lacewing.graph.deviance import with_deviance
from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import Read, reads
from lacewing.graph.graph import Graph
from lacewing.graph.statements import RandomVariable, only
from lacewing.inference.chain import STATS
from lacewing.inference.run import Run
from lacewing.inference.settings import Settings
from lacewing.inference.stages import MOST_PROBES, LaterStages, Stage
from lacewing.planning.codegen.compilation import Compilation
from lacewing.planning.planner import STRATEGIES
from lacewing.planning.program import GraphProgram
from lacewing.target.plan import Plan, Refusal, SamplerChoice
from lacewing.target.quantities import DEVIANCE, Quantity
from lacewing.target.target import Target

ROW = "the row of a stage"
PILOT_DRAWS, TRIAL_INPUTS = 100, 12
TOO_WIDE_TO_SUM = 16  # widenings. No one limit on a count would suit all inputs, so it takes updates instead.


def program_of(graph: Graph) -> GraphProgram:
    return StagedProgram(graph, stages) if (stages := stages_of(graph)) else GraphProgram(graph)


_TUNED_TO_ONE_POSTERIOR = "latent Gaussian", "open populations", "linked counts"


class _Part(GraphProgram):
    """One stage. It records a row of the given slots, and reads its inputs as it would stepped unknowns."""

    def __init__(
        self, graph: Graph, stages: Stages, level: int, row: Ints, inputs: Ints, values: Floats | float
    ) -> None:
        slots, statements, self.inputs = graph.slots.copy(), list(stages.statements[level]), inputs
        slots.variables, self.is_later = dict(slots.variables), level > 0
        slots.values[inputs] = values
        span = slots.declare(ROW, row.shape).span
        copies = Read(np.arange(span.start, span.stop, dtype=np.int32))
        ExpressionBuilder(slots, statements, len(row), stages.location).define(copies, slots.read(row))
        strategies = [each for each in STRATEGIES if not (self.is_later and each.name in _TUNED_TO_ONE_POSTERIOR)]
        super().__init__(replace(graph, slots=slots, statements=statements), strategies)  # a later one needs NUTS
        self.row = Quantity(ROW, row.shape, np.arange(len(row)), np.zeros(len(row), bool), np.zeros(len(row), bool))

    def settled(self, sampler: SamplerChoice) -> "_Part":
        if self.is_later and (summed := self._planned(sampler, 1).summed) and summed.is_cut.any():
            self._widenings[sampler] = TOO_WIDE_TO_SUM
        return self

    def _target(self, compilation: Compilation) -> Target:
        self._memory, self._positions = compilation.storage.memory, compilation.storage.positions(self.inputs)
        return super()._target(compilation)

    def place(self, workspace: Workspace, values: Floats) -> None:
        workspace.arrays[self._memory][self._positions] = values


class StagedProgram(GraphProgram):
    def __init__(self, graph: Graph, stages: Stages) -> None:
        super().__init__(graph)
        self.stages = stages

    def _parts(self, sampler: SamplerChoice) -> list[_Part]:
        nothing = np.zeros(0, np.int32)
        levels = range(len(self.stages.statements))
        return [_Part(self.graph, self.stages, k, nothing, nothing, 0.0).settled(sampler) for k in levels]

    def plan(self, sampler: SamplerChoice) -> Plan:
        return Plan([
            replace(entry, reason=f"stage {k}: {entry.reason}")
            for k, part in enumerate(self._parts(sampler), 1)
            for entry in part.plan(sampler).assignments
        ])  # fmt: skip

    def refusals(self, sampler: SamplerChoice) -> list[Refusal]:
        return [refusal for part in self._parts(sampler) for refusal in part.refusals(sampler)]

    def _no_density(self) -> LacewingError:
        mend = "Sample it, or remove the cut to let all data inform all unknowns."
        return LacewingError(
            "a model with a cut has no one density to evaluate or maximise", self.stages.location, mend
        )

    def objective(self, recorded: list[Quantity], flattened: Collection[str], effects: Collection[str] = ()) -> Target:
        raise self._no_density()

    def as_written(self, recorded: list[Quantity]) -> Target:
        raise self._no_density()

    def target(self, recorded: list[Quantity], sampler: SamplerChoice, widenings: int = 0) -> Target:
        variables = self.graph.slots.variables
        if DEVIANCE.name in {quantity.name for quantity in recorded} - variables.keys():
            return program_of(with_deviance(self.graph)).target(recorded, sampler, widenings)
        wanted = np.concatenate([np.zeros(0, int), *(variables[q.name].start + q.elements for q in recorded)])
        rows = self._rows(wanted.astype(np.int32))
        first = _Part(self.graph, self.stages, 0, rows[0], rows[0][:0], 0.0)
        target = first.target([first.row], sampler, widenings)
        if len(rows) == 1:
            return target
        inputs = _pilot(target, first.row).draws.values.reshape(-1, len(rows[0]))
        stages, doubts = [], list[str]()
        for level in range(1, len(rows)):
            stages.append(stage := self._stage(level, rows, sampler, inputs, doubts))
            if level + 1 < len(rows):
                chain = stage.new_chain(np.random.default_rng(0))
                chain.controls.target_accept = stage.tuned[0].controls.target_accept
                inputs = np.array([stage.draw(chain, row, np.zeros(len(STATS))) for row in inputs[::4]])
        return _followed_by(target, LaterStages(len(rows[0]), stages, doubts))

    def _rows(self, wanted: Ints) -> list[Ints]:
        """What each stage hands on."""
        slots, rows, needed = self.graph.slots, [wanted], self.graph.slots.marking(wanted)
        for statements in self.stages.statements[:0:-1]:
            needed |= slots.marking(*(read.slots for statement in statements for read in reads(*statement.inputs)))
            needed &= ~slots.written_by(statements) & ~slots.known
            rows.insert(0, np.flatnonzero(needed).astype(np.int32))
        return rows

    def _stage(self, level: int, rows: list[Ints], sampler: SamplerChoice, inputs: Floats, doubts: list[str]) -> Stage:
        """It is tuned at the most central of the pilot's inputs, and tried at the most remote."""
        with np.errstate(all="ignore"):
            scores = np.nan_to_num(np.abs(inputs - np.median(inputs, axis=0)) / inputs.std(axis=0))
        order = np.argsort(scores.max(axis=1), kind="stable")
        unknowns = self.graph.slots.written_by(only(RandomVariable, self.stages.statements[level]))
        probes = _some(np.flatnonzero(unknowns), self.graph)
        row = np.concatenate([rows[level], probes, rows[level - 1]], dtype=np.int32)  # so that each input is stored
        part = _Part(self.graph, self.stages, level, row, rows[level - 1], inputs[order[0]]).settled(sampler)
        target = part.target([part.row], sampler, part._widenings.get(sampler, 0))
        kept, probed = np.split(np.arange(len(rows[level]) + len(probes)), [len(rows[level])])
        stage = Stage(target, part.place, kept, probed, len(row))
        run = _pilot(target, part.row)
        stage.tuned = run.chains
        spread = np.linspace(0, len(order) - 1, TRIAL_INPUTS // 2).astype(int)
        trials = inputs[[*order[-TRIAL_INPUTS // 2 :], *order[spread[:-1]]]]
        if not stage.choose_length(trials, np.random.default_rng(0)) or not stage.has_one_mode() or run.doubts:
            doubts.append(
                f"The chains of stage {level + 1}, after the cut, do not settle for one draw of the stage before."
            )
        return stage


def _some(unknowns: Ints, graph: Graph) -> Ints:
    """Evenly spread over each variable, so that no hyperparameter is lost among many effects."""
    starts = np.array([variable.start for variable in graph.slots.variables.values()])
    groups = np.split(unknowns, np.unique(np.searchsorted(unknowns, starts))[1:])
    share = max(MOST_PROBES // len(groups), 1)
    return np.concatenate([group[:: -(-len(group) // share) or 1] for group in groups])


def _pilot(target: Target, row: Quantity) -> Run:
    """With a seed of its own, so that a run that is resumed, or is on another machine, is tuned alike."""
    settings = Settings(seed=0, cores=1, draws=PILOT_DRAWS, progress=False)
    run = Run(target, [row], settings, [{}] * settings.chains)
    run.execute()
    if run.interrupted:
        raise KeyboardInterrupt
    return run


def _followed_by(target: Target, later: LaterStages) -> Target:
    """The first stage may be replaced by one with wider limits on its counts."""
    widened, outgrown = target.widened, target.outgrown
    return replace(
        target,
        later=later,
        widened=widened and (lambda count: _followed_by(widened(count), later)),
        outgrown=lambda *args: (wider := outgrown(*args)) and _followed_by(wider, later),
    )
