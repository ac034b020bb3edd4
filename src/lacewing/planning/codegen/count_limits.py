"""Whether the limits on summed counts leave out part of the posterior."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.compiler.batches import call_rows
from lacewing.compiler.workspace import Workspace
from lacewing.graph.dependencies import defined_from
from lacewing.planning.codegen.compilation import Compilation
from lacewing.planning.codegen.starts import Starter
from lacewing.planning.planned_graph import STEPS, SUMMED
from lacewing.planning.summing.evaluation import Evaluation

WIDENING = 3  # of the limits, each time
MOST_LEFT_OUT = 1e-3  # as a share of the mass, or of the draws
SIMULATED_COUNTS, MOST_SIMULATIONS = 200_000, 2000
PROBES = 8


@dataclass
class CountLimits:
    compilation: Compilation
    evaluation: Evaluation
    starter: Starter
    widened_by: Callable[[int], Compilation]

    def widenings_needed(self, workspaces: list[Workspace], positions: Sequence[Floats]) -> int:
        near, draws = np.sum([workspace.arrays[self.evaluation.near_cut] for workspace in workspaces], axis=0)
        if near > MOST_LEFT_OUT * draws:
            return 1
        chains = list(zip(workspaces, positions, strict=False))
        if not chains or not self._may_have_far_mode:
            return 0
        reach = max(self._reach(*chain) for chain in chains)
        if reach <= 1:
            return 0
        steps = int(np.ceil(np.log(min(1.5 * reach, 1e9)) / np.log(WIDENING)))
        wider = self.widened_by(steps)
        if self.compilation.sweeps or wider.sweeps:  # the densities then hold for one state of the stepped unknowns
            return steps
        return steps if np.mean([self._gain(wider, *chain) for chain in chains]) > MOST_LEFT_OUT else 0

    def is_at_limit(self, workspace: Workspace, position: Floats) -> bool:
        near_cut, points = workspace.arrays[self.evaluation.near_cut], np.tile(position, (PROBES, 1))
        near_cut[:] = 0
        call_rows(self.compilation.compiled, "draw_summed", workspace, points, 0)
        return bool(near_cut[0] > near_cut[1] / 2)

    @property
    def _may_have_far_mode(self) -> bool:
        """Given the parameters, a count with one mode cannot have mass beyond its limit and none near it."""
        planned, summed = self.compilation.planned, self.evaluation.summed
        counts = planned.slots.marking(summed.slots[summed.is_cut])
        from_counts = defined_from(planned.core, counts)
        from_others = defined_from(planned.core, planned.by(SUMMED, *STEPS) & ~counts)
        for statement in planned.core:
            law = getattr(statement, "distribution", None)
            rows = statement.reading(from_counts)
            if counts[statement.slots].any() and (rows.any() or statement.reading(from_others).any()):
                return True
            if rows.any() and (law is None or law.name != "binomial" or statement.reading(from_others)[rows].any()):
                return True
        return False

    def _reach(self, workspace: Workspace, position: Floats) -> float:
        """The largest count that the priors give at these parameters, as a multiple of its limit."""
        summed, sweeps = self.evaluation.summed, self.compilation.sweeps
        values = sweeps.values(workspace) if sweeps else summed.lower
        rows = np.tile(np.append(position, values), (np.clip(SIMULATED_COUNTS // len(values), 2, MOST_SIMULATIONS), 1))
        drawn = self.starter.dispersal.draw(workspace, rows, holds_position=True)[:, -len(summed.slots) :]
        return float((drawn / np.maximum(summed.upper, 1))[:, summed.is_cut].max())

    def _gain(self, wider: Compilation, workspace: Workspace, position: Floats) -> float:
        """The log of the factor by which wider limits raise the density."""
        own = wider.compiled.workspace()
        if wider.sites is not None and self.compilation.sites is not None:
            own.arrays[wider.sites][:] = workspace.arrays[self.compilation.sites]
        pairs = (wider.compiled, own), (self.compilation.compiled, workspace)
        more, less = (compiled.call("density", each, position, np.zeros(len(position))) for compiled, each in pairs)
        return more - less
