"""What the analyses of a fit take."""

from functools import cached_property
from typing import TYPE_CHECKING

from lacewing.common.errors import LacewingError
from lacewing.common.options import Chosen, names_among
from lacewing.data import Dataset
from lacewing.graph.cuts import stages_of
from lacewing.planning.program import GraphProgram
from lacewing.results.record import RunRecord
from lacewing.results.table import Table

if TYPE_CHECKING:
    from lacewing.analysis.pointwise import Likelihood, Pointwise


class Posterior:
    """A program with the data that it was given, and the draws and record of a run."""

    def __init__(self, program: GraphProgram, data: Dataset, table: Table, run: RunRecord) -> None:
        self.program, self.data, self.table, self.run = program, data, table, run
        self._pointwise_by_kind: dict[tuple[bool, frozenset[str]], Pointwise] = {}

    @cached_property
    def likelihood(self) -> "Likelihood":
        from lacewing.analysis.pointwise import Likelihood  # with SciPy's sparse matrices, which are slow to import

        return Likelihood(self.program.joint, self.table)

    def to_reweight(self) -> "Posterior":
        """Itself, if weights on its draws can stand in for a refit."""
        if stages := stages_of(self.program.graph):
            cause = "a model with a cut has no one density by which to reweight its draws"
            raise LacewingError(cause, stages.location, "Fit it again instead, as kfold does.")
        return self

    def pointwise(self, names: Chosen, integrate: bool = True) -> "Pointwise":
        chosen = names_among(names, self.likelihood.structure.observations.variables, "an observed outcome")
        if (kind := (integrate, frozenset(chosen or ()))) not in self._pointwise_by_kind:
            self._pointwise_by_kind[kind] = self.likelihood.pointwise(chosen, integrate)
        return self._pointwise_by_kind[kind]
