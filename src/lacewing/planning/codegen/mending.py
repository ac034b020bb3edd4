"""Changing the discrete and stepped unknowns of a start until nothing is impossible."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.compiler.workspace import Workspace
from lacewing.planning.codegen.compilation import Compilation
from lacewing.planning.codegen.linked_counts import LinkedCompilation
from lacewing.planning.count_constraints import CountConstraints

MOST_REPAIR_SWEEPS, QUICK_REPAIR_SWEEPS = 40, 3


@dataclass
class Mender:
    compilation: Compilation

    def start_counts(self, workspace: Workspace, position: Floats, failures: int) -> None:
        """Linked counts are simulated forward from their scores, and then mended. Warm-up does the rest."""
        compilation, sweeps = self.compilation, self.compilation.sweeps
        assert isinstance(compilation, LinkedCompilation) and sweeps
        before, is_pinned = sweeps.values(workspace), sweeps.pinned(workspace)
        compilation.set_counts(workspace, position)
        simulated = np.nan_to_num(sweeps.values(workspace), posinf=0.0)
        sweeps.place(workspace, np.where(is_pinned | (failures % 4 == 3), before, simulated), is_pinned)
        if not self.repair(workspace, position, QUICK_REPAIR_SWEEPS, greedy_sweeps=0) and failures:
            self.meet_constraints(workspace)
            self.repair(workspace, position, min(QUICK_REPAIR_SWEEPS * failures, MOST_REPAIR_SWEEPS), greedy_sweeps=0)
        if not compilation.settle(workspace, position, keeps_counts=bool(is_pinned.any())):
            position[-1] = np.nan  # the stand-in has a density even so

    def meet_constraints(self, workspace: Workspace) -> None:
        sweeps = self.compilation.sweeps
        assert sweeps
        if conflict := self.constraints.conflict:
            raise conflict
        values, is_pinned = sweeps.values(workspace), sweeps.pinned(workspace)
        values[sweeps.discrete] = self.constraints.nearest(values[sweeps.discrete], is_pinned[sweeps.discrete])
        sweeps.place(workspace, values, is_pinned)

    @cached_property
    def constraints(self) -> CountConstraints:
        sweeps = self.compilation.sweeps
        assert sweeps
        upper = sweeps.upper.copy()
        if summed := self.compilation.planned.summed:
            upper[len(sweeps.stepped) :][summed.is_cut] = np.inf
        parts = (part[sweeps.discrete] for part in (sweeps.unknowns, sweeps.lower, upper))
        return CountConstraints(self.compilation.planned, *parts)

    def repair(self, workspace: Workspace, position: Floats, most: int, greedy_sweeps: int) -> bool:
        """Whether nothing impossible is left."""
        for sweep in range(most):
            moves_all = np.array([sweep < greedy_sweeps], float)
            if not self.compilation.compiled.call("repair", workspace, position, moves_all) > 0:
                return True
        return False
