"""Matching a dataset to the data block."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lacewing.common.errors import LacewingError, Location, element_label, suggestion
from lacewing.data import Dataset
from lacewing.languages.stan import syntax
from lacewing.languages.stan.builtins.scalar import LARGEST_INT
from lacewing.languages.stan.lowering import declarations
from lacewing.languages.stan.lowering.constants import Constants
from lacewing.languages.stan.lowering.declarations import Part
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.lowering.usage import calls_builtin, root_name, usage
from lacewing.languages.stan.runtime.context import show_shape
from lacewing.languages.stan.runtime.values import Value, from_numpy, leaves, map_leaves
from lacewing.languages.stan.types import BASE_RANKS


@dataclass
class Gaps:
    """A data variable with missing elements, which are NaN in `values`."""

    declaration: syntax.Declaration
    values: np.ndarray

    @property
    def positions(self) -> np.ndarray:
        return np.flatnonzero(np.isnan(self.values))

    def label(self, position: int) -> str:
        return element_label(self.declaration.name, np.unravel_index(position, self.values.shape))  # type: ignore[arg-type]

    def refusal(self, reason: str, location: Location | None = None, position: int | None = None) -> LacewingError:
        element = self.label(self.positions[0] if position is None else position)
        mend = "Supply the value, drop its row, or give it a distribution in the model block."
        return LacewingError(f"{element} is missing, {reason}.", location or self.declaration.location, mend)


def read_data(program: syntax.Program, dataset: Dataset, constants: Constants) -> list[Gaps]:
    gaps: list[Gaps] = []
    tested = _tested_for_nan(program)
    for written in program.data:
        refuse_gaps(gaps, [written.declared], "but a declaration needs it")
        declaration = constants.with_fixed_sizes(written)
        parts = declarations.parts(declaration.name, declaration.declared)
        value = map_leaves(lambda part: read_part(part, declaration.location, dataset), parts)  # noqa: B023
        if declarations.is_constrained(declaration.declared):
            _validate(constants, declaration, value)
        for part, values in zip(leaves(parts), leaves(value), strict=True):
            if np.isnan(values).any() and (part.declared.kind == "int" or declaration.name not in tested):
                gaps.append(Gaps(syntax.Declaration(declaration.location, part.name, part.declared), values))
                if part.declared.kind not in BASE_RANKS or declaration.declared.members:
                    raise gaps[-1].refusal(f"but part of a {declaration.declared.kind} cannot be imputed")
                value = np.nan_to_num(values) if part.declared.kind == "int" else values
        constants.keep(declaration, value)
    return gaps


def refuse_gaps(gaps: list[Gaps], nodes: list[syntax.Node], reason: str) -> None:
    for missing in gaps:
        for node in nodes:
            if missing.declaration.name in usage(node).read:
                uses = (inner for inner in syntax.walk(node) if isinstance(inner, syntax.Variable))
                raise missing.refusal(
                    reason, next(use.location for use in uses if use.name == missing.declaration.name)
                )


def _tested_for_nan(program: syntax.Program) -> set[str | None]:
    """A program that asks is_nan of a variable, or passes it to a function that may, expects NaN in it."""

    def is_test(node: syntax.Node) -> bool:
        if not isinstance(node, syntax.Call):
            return False
        return node.name == "is_nan" or (node.function is not None and calls_builtin([node], "is_nan"))

    return {root_name(argument) for node in syntax.walk(program) if is_test(node) for argument in node.arguments}  # type: ignore[attr-defined]


def _validate(constants: Constants, declaration: syntax.Declaration, value: Value) -> None:
    def stage(frame: Frame) -> Value:
        frame.flow.bindings[declaration.name] = map_leaves(from_numpy, value)
        declarations.validate(frame, declaration, allow_missing=True)
        return ()

    constants.compute([declaration.declared], stage)


def read_part(part: Part, location: Location, dataset: Dataset, origin: str = "the data") -> np.ndarray:
    name, shape = part.name, part.fixed_shape
    if name in dataset.unreadable:
        raise dataset.unreadable[name]
    if name not in dataset:
        if math.prod(shape) == 0:
            return np.zeros(shape)
        raise LacewingError(f"The data has no {name}.", location, suggestion(name, dataset) or "Add it to the data.")
    values = dataset[name]
    # R drops dimensions of length 1, and JSON cannot show those inside an empty array.
    is_squeezed = [size for size in values.shape if size != 1] == [size for size in shape if size != 1]
    if not (is_squeezed or values.size == math.prod(shape) == 0):
        declared, given = (f"size {show_shape(sizes)}" if sizes else "no dimensions" for sizes in (shape, values.shape))
        mend = "Transpose it." if len(shape) == 2 and values.shape == shape[::-1] else None
        raise LacewingError(f"{name} is declared with {declared}, but has {given} in {origin}.", location, mend)
    values = values.reshape(shape)
    if part.declared.kind == "int":
        faults = ~np.isnan(values) & ((np.floor(values) != values) | (np.abs(values) > LARGEST_INT))
        if faults.any():
            index = tuple(np.argwhere(faults)[0])
            cause = f"{element_label(name, index)} is {values[index]:.15g}, but is declared to be an int."
            raise LacewingError(cause, location, "Declare it as real, or correct the data.")
    return values


def run_transformed_data(block: Sequence[syntax.Statement], constants: Constants, gaps: list[Gaps]) -> dict[str, Gaps]:
    """Missing values may do no more than leave NaN in reals. Gives those variables, each with a cause.

    What they do is seen by running the block again with other values in their place.
    """
    used = [missing for missing in gaps if any(missing.declaration.name in usage(s).read for s in block)]
    before = copy.deepcopy(constants) if used else constants
    spoiled: dict[str, Gaps] = {}

    def refuse(causes: list[Gaps]) -> None:
        refuse_gaps(causes, [*block], "but the transformed data block needs it")

    def run(own: Constants, causes: list[Gaps]) -> None:
        try:
            own.run_block(block)
        except LacewingError:
            refuse(causes)
            raise

    run(constants, used)
    for missing in used:
        for filler in (np.nanmin(values := np.append(missing.values, 1)), np.nanmax(values) + 1):
            other = copy.deepcopy(before)
            other.keep(missing.declaration, np.nan_to_num(missing.values, nan=filler))
            run(other, [missing])
            for name in constants.values.keys() - before.values.keys():
                for ours, theirs in zip(leaves(constants.values[name]), leaves(other.values[name]), strict=True):
                    if np.array_equal(ours, theirs, equal_nan=True):
                        continue
                    is_array = ours is constants.values[name] and ours.shape == theirs.shape
                    if not (is_array and np.all(np.isnan(ours) | (ours == theirs))):
                        refuse([missing])
                    spoiled[name] = missing
    return spoiled
