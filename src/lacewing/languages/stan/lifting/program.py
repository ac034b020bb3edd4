"""A checked Stan program with its data read, and its transformed data computed."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lacewing.common.errors import Location, without_folders
from lacewing.data import Dataset
from lacewing.languages.stan import syntax
from lacewing.languages.stan.lifting.pieces import Piece, Pieces
from lacewing.languages.stan.lifting.selection import Selection
from lacewing.languages.stan.lifting.slicing import declared, rewritten
from lacewing.languages.stan.lowering import declarations
from lacewing.languages.stan.lowering.constants import Constants
from lacewing.languages.stan.lowering.declarations import parts_of
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.lowering.reading import Gaps, read_data, refuse_gaps, run_transformed_data
from lacewing.languages.stan.lowering.usage import calls_builtin, functions_called
from lacewing.languages.stan.proportionality import with_roles
from lacewing.languages.stan.runtime.values import leaves
from lacewing.target.joint import Arrays


class Program:
    """`block` is all that the density runs: the transformed parameters, their checks, and the model."""

    def __init__(self, written: syntax.Program, data: Dataset, seed: int) -> None:
        self.written, self.data, self.seed = written, data, seed
        self.notices = [f"{without_folders(str(notice.location))}: {notice.text}" for notice in written.notices]
        self.constants = Constants(seed)
        self.gaps = {gaps.declaration.name: gaps for gaps in read_data(written, data, self.constants)}
        spoiled = run_transformed_data(written.transformed_data, self.constants, list(self.gaps.values()))
        self.causes = self.gaps | spoiled  # for each variable that has NaN, the missing data that put it there
        sized: dict[str, Any] = {
            name: self._with_fixed_sizes(getattr(written, name))
            for name in ("parameters", "transformed_parameters", "generated_quantities")
        }
        self.tree = tree = with_roles(replace(written, **sized), list(self.gaps))
        self.located_parameters = [(part, d.location) for d in tree.parameters for part in parts_of(d)]
        self.parameters = {part.name: part for part, _ in self.located_parameters}
        constants = declared([*tree.data, *tree.transformed_data])
        self.unknowns = [*tree.parameters, *(self.constants.with_fixed_sizes(constants[name]) for name in self.causes)]
        integers = {d.name for d in tree.parameters if any(part.declared.kind == "int" for part in parts_of(d))}
        self.stepwise = integers | self.causes.keys()  # what gradients alone cannot sample, or should not
        self.simplexes = {
            name
            for name, declaration in declared([*tree.data, *tree.parameters, *tree.transformed_parameters]).items()
            if declaration.declared.kind == "simplex"
        }
        self.sort(tree)

    def sort(self, tree: syntax.Program, ending: Sequence[syntax.Statement] = ()) -> None:
        """Make the block, and sort its terms. The `ending` works out a stated likelihood, and adds it last."""
        self.block = [*tree.transformed_parameters, *checks_of(tree.transformed_parameters), *tree.model]
        nodes = (node for root in (*self.block, *functions_called(self.block)) for node in syntax.walk(root))
        self.incomplete = [*self.gaps] if any("incomplete" in getattr(node, "roles", ()) for node in nodes) else []
        self.analysis, self.reads_target = Pieces(tree), calls_builtin(self.block, "target")
        by_statement = {} if self.reads_target else self.analysis.by_statement
        self.pieces = {piece.statement: piece for own in by_statement.values() for piece in own}
        self.block = rewritten(
            self.block, lambda s: [p.statement for p in by_statement[s]] if s in by_statement else [s]
        )
        if self.reads_target:
            self.block = [*jacobians_of(tree.parameters, 1), *self.block, *jacobians_of(tree.parameters, -1)]
        self.block += ending
        self.pieces |= {total: Piece(total, "stated") for total in ending[-1:]}
        sizes = {
            name: np.size(values) for name, values in self.constants.values.items() if not isinstance(values, tuple)
        }
        whole = {d.name: parts_of(d)[0] for d in tree.parameters}
        self.selection = Selection(self.block, self.analysis, self.pieces, whole, sizes)

    def with_gaps(self, blanked: Arrays) -> "Program":
        """With these values for some of the data. What the transformed data made of the old ones stays."""
        twin, constants = copy.copy(self), declared([*self.tree.data, *self.tree.transformed_data])
        gaps = {name: Gaps(self.constants.with_fixed_sizes(constants[name]), own) for name, own in blanked.items()}
        twin.gaps, twin.causes = self.gaps | gaps, self.causes | gaps
        twin.unknowns = [*self.unknowns, *(own.declaration for name, own in gaps.items() if name not in self.causes)]
        return twin

    def _with_fixed_sizes(self, block: list) -> list:
        sizes = [
            size for declaration in declared(block).values() for part in parts_of(declaration) for size in part.sizes
        ]
        refuse_gaps(list(self.gaps.values()), [*sizes], "but a size needs it")
        return [self.constants.with_fixed_sizes(s) if isinstance(s, syntax.Declaration) else s for s in block]

    @property
    def end_of_parameters(self) -> Location:
        """The coordinates of missing data come after those of the parameters."""
        return next((statement.location for statement in self.tree.model), self.tree.location)


def jacobians_of(parameters: list[syntax.Declaration], sign: int) -> list[syntax.Statement]:
    """Stan's `target()` starts from the log Jacobian. The graph adds its own, so this one is taken away again."""

    def add(frame: Frame, variable: syntax.Variable, type: syntax.DeclaredType) -> None:
        own = parts_of(syntax.Declaration(variable.location, variable.name, type))
        for part, value in zip(own, leaves(frame.value(variable)), strict=True):
            frame.context.add(sign * declarations.log_jacobian(frame, part, value))

    return [_action(declaration, add) for declaration in parameters]


def _action(declaration: syntax.Declaration, run: Callable[..., None]) -> syntax.Statement:
    variable = syntax.Variable(declaration.location, declaration.name, type=declaration.declared.type)
    return syntax.Action(declaration.location, [variable, declaration.declared], run)


def checks_of(block: list[syntax.Statement]) -> list[syntax.Statement]:
    """That the block's own variables meet their constraints."""

    def check(frame: Frame, variable: syntax.Variable, type: syntax.DeclaredType) -> None:
        declarations.validate(frame, syntax.Declaration(variable.location, variable.name, type))

    return [_action(d, check) for d in declared(block).values() if declarations.is_constrained(d.declared)]
