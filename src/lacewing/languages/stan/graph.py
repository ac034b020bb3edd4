"""Stan text and data to a checked graph."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError, Source
from lacewing.compiler.arrays import Array, Computed, View
from lacewing.compiler.control import Variable
from lacewing.data import Dataset
from lacewing.graph.checks import check
from lacewing.graph.expressions import Block, Call, Read
from lacewing.graph.graph import Graph
from lacewing.graph.opaque import OpaqueFunction
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, Statement
from lacewing.languages.stan import checker, syntax
from lacewing.languages.stan.builtins.constraints import TRANSFORMS
from lacewing.languages.stan.builtins.reshaping import flattened
from lacewing.languages.stan.lifting.assembly import Assembly, whole_inputs
from lacewing.languages.stan.lifting.opaque import Code, end_to_end, staging
from lacewing.languages.stan.lifting.outcomes import laws_of_outcomes
from lacewing.languages.stan.lifting.slicing import declared
from lacewing.languages.stan.lifting.variation import Unliftable
from lacewing.languages.stan.lowering.context import Context
from lacewing.languages.stan.lowering.declarations import Part, parts, parts_of
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.lowering.usage import builtins_called
from lacewing.languages.stan.lowering.values import Value, from_numpy, map_leaves, shape_of, unwrapped
from lacewing.languages.stan.parser import parse
from lacewing.languages.stan.program import Program, checks_of
from lacewing.target.quantities import Quantity


def load(source: Source, data: Dataset, seed: int) -> "StanGraph":
    tree = checker.check(parse(source))
    with staging():
        return for_sampling(Program(tree, data, seed))


def for_sampling(program: Program) -> "StanGraph":
    selection = program.selection
    priors = selection.priors()
    return _lifted(program, {*priors, *selection.conjugate(priors), *selection.reading(program.stepwise)})


def _lifted(program: Program, chosen: Collection[syntax.Statement], as_written: bool = False) -> "StanGraph":
    """Where lifting fails, all stays opaque. That is as right, and its faults come in Stan's own terms."""
    assembly = Assembly(program, () if program.reads_target else chosen, as_written)
    try:
        assembly.lift()
    except (Unliftable, LacewingError):
        return _lifted(program, (), as_written)
    outcomes = laws_of_outcomes(program.tree.model)
    observed = [declaration.name for declaration in program.tree.data if declaration.name in outcomes]
    statements, notices = assembly.statements(), [*program.notices, *assembly.lifting.notices]
    graph = StanGraph(assembly.slots, statements, observed, notices, assembly.modelled, program=program)
    graph.draws_data = any(name.endswith("_rng") for name in builtins_called(program.tree.transformed_data))
    try:
        check(graph, ())
    except LacewingError:
        if not assembly.chosen:
            raise
        return _lifted(program, (), as_written)
    return graph


@dataclass(kw_only=True)
class StanGraph(Graph):
    program: Program

    def as_written(self) -> Graph:
        with staging():
            return _lifted(self.program, self.program.selection.reading(self.program.stepwise), as_written=True)

    def whole(self) -> Graph:
        with staging():
            return _lifted(self.program, self.program.selection.effects)

    def quantities(self) -> list[Quantity]:
        """In the order of their declarations, with what is imputed after the parameters."""
        program, is_modelled = self.program, self.slots.written_by(self.statements)
        found = [_quantity(part, True) for part in program.parameters.values()]
        for name, gaps in program.gaps.items():
            elements = np.flatnonzero(is_modelled[self.slots.variables[name].span])
            found.append(_quantity(Part(name, gaps.declaration.declared), True, elements))
        found += [_quantity(part, False) for block in self._output_blocks for part in _parts_in(block)]
        return [quantity for quantity in found if len(quantity.elements)]

    @property
    def _output_blocks(self) -> tuple[list[syntax.Statement], list[syntax.Statement]]:
        return self.program.tree.transformed_parameters, self.program.tree.generated_quantities

    def derive(self, slots: Slots, recorded: Sequence[Quantity]) -> list[Statement]:
        """The transformed parameters and generated quantities, as one opaque definition."""
        transformed, generated = self._output_blocks
        own = [
            [q for q in recorded if q.name in {part.name for part in _parts_in(block)}] for block in self._output_blocks
        ]
        # Generated quantities that only print or reject are run too.
        generated = generated if own[1] or (recorded and not declared(generated)) else []
        if not (own[0] or generated):
            return []
        block, wanted = [*transformed, *generated, *checks_of(generated)], [*own[0], *own[1]]
        code = Code(self.program.constants, block, whole_inputs(self.program, slots, block))

        def kernel(_: Value, *values: Value) -> View:
            with staging():
                frame = code.frame(Context(scores=False, is_strict=True), values)
                frame.run_block(transformed, later=generated * 2)
                frame.run_block(block[len(transformed) :])
                results = [0.0, *(_chosen(quantity, frame) for quantity in wanted)]
            return end_to_end(results, [*map(shape_of, results)])

        # A slot that is never known keeps the call from being worked out ahead, since it may draw.
        never_known, first = slots.allocate(1), slots.allocate(1)
        places = np.concatenate(
            [first, *(slots.declare(q.name, q.shape).start + q.elements for q in wanted)], dtype=np.int32
        )
        value = Call(OpaqueFunction("generated quantities", kernel), (Read(never_known), *code.arguments))
        target = Block.packed(Read(places), 1, (len(places),))
        return [Definition(count=1, location=block[0].location, target=target, value=value)]

    def explain(self, values: Floats) -> LacewingError | None:
        """Run the program with every term checked."""
        program = self.program

        def given(part: Part) -> Value:
            variable = self.slots.variables[part.name]
            own = values[variable.span].reshape(variable.shape)
            return from_numpy(np.nan_to_num(own).astype(np.int64) if part.declared.kind == "int" else own.copy())

        def stage(frame: Frame) -> Value:
            bindings = frame.flow.bindings | {
                d.name: map_leaves(given, parts(d.name, d.declared)) for d in program.unknowns
            }
            Frame(Context(running=Variable(0.0), diagnosing=True, prints=False), bindings).run_block(program.block)
            return ()

        try:
            program.constants.compute(program.block, stage)
        except LacewingError as error:
            for gaps in (
                g for name, g in program.causes.items() if np.isnan(values[self.slots.variables[name].span]).any()
            ):
                return gaps.refusal(
                    f"and has no distribution, which may be the cause of this: {error.cause[:-1]}", error.location
                )
            return error
        cause = "Each term of the log density is finite, but the gradient or a parameter's transform is not."
        return LacewingError(cause, mend="Look for a lower bound above an upper one, or for a root, power or log of 0.")


def _parts_in(block: Sequence[syntax.Statement]) -> list[Part]:
    return [part for declaration in declared(block).values() for part in parts_of(declaration)]


def _chosen(quantity: Quantity, frame: Frame) -> Value:
    variable, *positions = quantity.name.split(".")
    value = frame.flow.bindings[variable]
    for position in positions:
        value = value[int(position) - 1]
    if len(quantity.elements) == math.prod(quantity.shape):
        return unwrapped(value)
    flat, elements = flattened(value), Array.constant(quantity.elements)
    return Computed(elements.shape, lambda k: flat.element([elements.element([k])]))


def _quantity(part: Part, is_unknown: bool, elements: Any = None) -> Quantity:
    elements = np.arange(math.prod(part.fixed_shape)) if elements is None else elements
    discrete = np.full(len(elements), is_unknown and part.declared.kind == "int")
    unknown = np.broadcast_to(is_unknown & _can_vary(part), part.fixed_shape).reshape(-1)[elements]
    return Quantity(part.name, part.fixed_shape, elements, discrete, unknown)


def _can_vary(part: Part) -> np.ndarray:
    """False for the elements that their type fixes, such as a correlation matrix's diagonal, which are not stuck."""
    kind, shape = part.declared.kind, part.fixed_shape[len(part.declared.array_sizes) :]
    if kind in ("corr_matrix", "cholesky_factor_corr", "cholesky_factor_cov"):
        row, column = np.indices(shape, sparse=True)
        return row != column if kind == "corr_matrix" else (column <= row) & ((row > 0) | kind.endswith("cov"))
    return np.array(kind not in TRANSFORMS or TRANSFORMS[kind].free_size(shape) > 0)
