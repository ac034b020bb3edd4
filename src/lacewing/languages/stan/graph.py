"""Stan text and data to a checked graph."""

import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lacewing.common.arrays import Floats, Ints
from lacewing.common.errors import LacewingError, Source
from lacewing.compiler.arrays import Array, Computed, View
from lacewing.compiler.control import Variable
from lacewing.data import Dataset, load_data
from lacewing.graph.checks import check
from lacewing.graph.expressions import Block, Call, Read
from lacewing.graph.graph import Graph
from lacewing.graph.likelihood import with_role
from lacewing.graph.opaque import OpaqueFunction
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, Factor, Statement, only
from lacewing.languages.stan import checker, syntax
from lacewing.languages.stan.builtins.constraints import TRANSFORMS
from lacewing.languages.stan.builtins.reshaping import flattened
from lacewing.languages.stan.lifting.assembly import Assembly, whole_inputs
from lacewing.languages.stan.lifting.forward import Forward
from lacewing.languages.stan.lifting.opaque import Code, end_to_end, staging
from lacewing.languages.stan.lifting.outcomes import laws_of_outcomes
from lacewing.languages.stan.lifting.pieces import TAILS
from lacewing.languages.stan.lifting.program import Program, checks_of
from lacewing.languages.stan.lifting.slicing import declared, sliced
from lacewing.languages.stan.lifting.variation import Unliftable
from lacewing.languages.stan.lifting.whole import Whole, for_analysis, is_tangled, liftable
from lacewing.languages.stan.lowering.constants import Constants
from lacewing.languages.stan.lowering.declarations import Part, parts, parts_of
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.lowering.interpreter import Interpreter
from lacewing.languages.stan.lowering.reading import read_data
from lacewing.languages.stan.lowering.usage import builtins_called
from lacewing.languages.stan.new_data import NewData, outline
from lacewing.languages.stan.parser import parse
from lacewing.languages.stan.runtime.context import Context
from lacewing.languages.stan.runtime.values import Value, from_numpy, map_leaves, shape_of, unwrapped
from lacewing.target.joint import Arrays, Censoring
from lacewing.target.quantities import Quantity
from lacewing.target.summaries import replaced


def load(source: Source, data: Dataset, seed: int) -> "StanGraph":
    tree = checker.check(parse(source))
    with staging():
        return for_sampling(Program(tree, data, seed))


def for_sampling(program: Program) -> "StanGraph":
    selection = program.selection
    priors = selection.priors()
    likelihoods = selection.conjugate(priors) | selection.censored()
    return _lifted(program, {*priors, *likelihoods, *selection.reading(program.stepwise)})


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


def _whole(program: Program) -> "StanGraph":
    """Hidden terms gain nothing from being lifted, unless they read what must be summed or imputed."""
    needed, kinds = program.selection.reading(program.stepwise), {s: p.kind for s, p in program.pieces.items()}
    chosen = [s for s in program.selection.effects if s in needed or kinds.get(s) != "hidden"]
    if program.reads_target:
        chosen, needed = [s for s in chosen if s in kinds], set()

    def lifted(statements: Collection[syntax.Statement]) -> StanGraph:
        (whole := Whole(program, statements)).lift()
        check(graph := _graph_of(StanGraph, whole, whole.statements()), ())
        return graph

    for choose in (
        lambda: chosen,
        lambda: needed if is_tangled(program) else liftable(program, chosen),
        lambda: needed,
    ):
        with suppress(Unliftable, LacewingError):
            return lifted(choose())
    return lifted(())


def _forward(fitted: Program, blanked: Arrays, imputed: Mapping[str, Ints]) -> "StanGraph":
    program = for_analysis(fitted.with_gaps(blanked))
    chosen = [statement for statement, piece in program.pieces.items() if piece.outcome]
    try:
        (whole := Whole(program, chosen)).lift()
    except (Unliftable, LacewingError):
        (whole := Whole(program, liftable(program, chosen))).lift()
    seen = {**fitted.constants.values, **{name: gaps.values for name, gaps in fitted.gaps.items()}}
    return _graph_of(ForwardGraph, whole, Forward(whole, seen, imputed).statements())


def _graph_of(kind: "type[StanGraph]", whole: Whole, statements: list[Statement]) -> "StanGraph":
    graph = kind(whole.slots, statements, whole.observed, modelled=whole.observations(), program=whole.program)
    graph.parameters = whole.program.parameters.keys()
    graph.counts = {piece.subject or "" for piece in whole.of_data if piece.is_of_counts}
    return graph


@dataclass(kw_only=True)
class StanGraph(Graph):
    program: Program

    def __post_init__(self) -> None:
        self.outline, self.for_new_data = partial(outline, self.program.tree, self.program.analysis), self._for_new_data

    def _for_new_data(self, data: Dataset) -> tuple[Graph, Mapping[str, str]]:
        """It is only run forward, so its blank outcomes need not be fit to impute."""
        program = self.program
        with staging():
            kept = NewData(program.written, program.constants, replaced(program.data, data), program.gaps)
            return _forward(Program(kept.program, load_data([data, kept.values]), program.seed), {}, {}), {}

    def as_written(self) -> Graph:
        with staging():
            return _lifted(self.program, self.program.selection.reading(self.program.stepwise), as_written=True)

    def whole(self) -> Graph:
        """The program's own `log_lik` is lifted too, where the terms are not all those of single observations."""
        with staging():
            graph = _whole(for_analysis(self.program))
            factors = only(Factor, graph.statements)
            is_lumped = any(f.role == "likelihood" and f.outcome is None for f in factors)
            if is_lumped or with_role("unclassified", factors):
                program = for_analysis(self.program, states_likelihood=True)
                return _whole(program) if any(p.kind == "stated" for p in program.pieces.values()) else graph
            return graph

    def forward(self, blanked: Arrays) -> Graph:
        imputed = {q.name: q.elements for q in self.quantities() if q.name in self.program.gaps}
        with staging():
            return _forward(self.program, blanked, imputed)

    def censoring(self) -> list[Censoring]:
        terms = (piece.statement for piece in self.program.analysis.all if piece.kind != "prior")
        tails = (s for s in terms if any(getattr(node, "name", "").endswith(TAILS) for node in syntax.walk(s)))
        return [Censoring(statement.location, is_simulated=False) for statement in tails]

    def blank_outcomes(self, data: Dataset) -> Arrays:
        blanks, written = dict[str, Floats](), self.program.written
        for position, declaration in enumerate(written.data):
            if declaration.name in self.observed and declaration.name not in data:
                with staging():
                    read_data(
                        replace(written, data=written.data[:position]),
                        load_data([data, blanks]),
                        earlier := Constants(),
                    )
                    blanks[declaration.name] = np.full(
                        parts_of(earlier.with_fixed_sizes(declaration))[0].fixed_shape, np.nan
                    )
        return blanks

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
        return self._definition(slots, transformed, [*generated, *checks_of(generated)], [*own[0], *own[1]])

    def _definition(
        self, slots: Slots, first: list[syntax.Statement], rest: list[syntax.Statement], wanted: Sequence[Quantity]
    ) -> list[Statement]:
        block = [*first, *rest]
        code = Code(self.program.constants, block, whole_inputs(self.program, slots, block))

        def kernel(_: Value, *values: Value) -> View:
            with staging():
                frame = code.frame(Context(scores=False, is_strict=True), values)
                frame.run_block(first, later=rest * 2)
                frame.run_block(rest)
                results = [0.0, *(_chosen(quantity, frame) for quantity in wanted)]
            return end_to_end(results, [*map(shape_of, results)])

        # A slot that is never known keeps the call from being worked out ahead, since it may draw.
        never_known, unused = slots.allocate(1), slots.allocate(1)
        places = np.concatenate(
            [unused, *(slots.declare(q.name, q.shape).start + q.elements for q in wanted)], dtype=np.int32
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
            context = Context(running=Variable(0.0), diagnosing=True, prints=False)
            Interpreter(context, bindings).run_block(program.block)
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


class ForwardGraph(StanGraph):
    """Definitions and draws, with no density."""

    def whole(self) -> Graph:
        return self

    def derive(self, slots: Slots, recorded: Sequence[Quantity]) -> list[Statement]:
        """Only what these need is run, since the rest may read what cannot be drawn."""
        names = [quantity.name.partition(".")[0] for quantity in recorded]
        return self._definition(slots, [], sliced([s for own in self._output_blocks for s in own], {}, names), recorded)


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
