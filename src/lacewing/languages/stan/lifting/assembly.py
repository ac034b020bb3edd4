"""The graph of a program in which the chosen statements are lifted, and the rest are one opaque factor."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lacewing.common.arrays import Ints
from lacewing.common.errors import LacewingError, Location
from lacewing.graph.expressions import Block, Const, Expr, Read, is_constant, renamed, take
from lacewing.graph.folding import constant_values, settle_all
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, Factor, RandomVariable, Role, Statement, only
from lacewing.languages.stan import syntax
from lacewing.languages.stan.lifting.expressions import Lifting, Scope, require_same
from lacewing.languages.stan.lifting.missing import Missing, fill_voids
from lacewing.languages.stan.lifting.opaque import Code, Input, flags_of_missing
from lacewing.languages.stan.lifting.program import Program
from lacewing.languages.stan.lifting.slicing import assigned, needs, simple_statements, sliced
from lacewing.languages.stan.lifting.steps import Steps
from lacewing.languages.stan.lifting.terms import Addend
from lacewing.languages.stan.lifting.trace import Step, Trace
from lacewing.languages.stan.lifting.unknowns import OPEN, Unknowns, as_uniform, declared_variable, in_stans_order
from lacewing.languages.stan.lifting.variation import Unliftable, Variation
from lacewing.languages.stan.lowering.declarations import Part, parts
from lacewing.languages.stan.runtime.values import map_leaves


def whole_inputs(program: Program, slots: Slots, nodes: Sequence[Any]) -> dict[str, Any]:
    """The unknowns that some code needs, each as one row."""

    def whole(part: Part) -> Input:
        variable = slots.variables[part.name]
        value = slots.read(variable.slots)
        return Input(Block.packed(value, 1, variable.shape) if variable.shape else value, part.declared.kind == "int")

    names = needs(nodes)
    inputs = {d.name: map_leaves(whole, parts(d.name, d.declared)) for d in program.unknowns if d.name in names}
    return inputs | {f"{n}?": flags_of_missing(inputs[n].value, slots) for n in program.incomplete if n in inputs}


class Assembly:
    """`as_written` keeps the parameters flat, and in Stan's order."""

    def __init__(self, program: Program, chosen: Collection[syntax.Statement], as_written: bool) -> None:
        self.block = sliced(program.block, {statement: [statement] for statement in chosen})
        # An assignment that adds to the target must not run on both sides, so then nothing is left opaque.
        self.takes_all = any(assigned(s) and s in program.selection.effects for s, _ in simple_statements(self.block))
        if self.takes_all:
            if program.reads_target:
                raise Unliftable
            chosen = program.selection.effects
            self.block = sliced(program.block, {statement: [statement] for statement in chosen})
        self.program, self.chosen, self.as_written, self.slots = program, chosen, as_written, Slots()
        variation = Variation(self.block, {d.name for d in program.unknowns})
        self.lifting = Lifting(program.constants, variation, self.slots, program.incomplete)
        self.places = {s: piece.outcome for s in chosen if (piece := program.pieces.get(s)) and piece.outcome}
        for part in program.parameters.values():
            self.slots.declare(part.name, part.fixed_shape)
        outcomes = {program.pieces[statement].subject for statement in self.places} | program.causes.keys()
        for name in (name for name in program.constants.values if name in outcomes):
            self._declare_data(name)

    def _declare_data(self, name: str) -> None:
        program = self.program
        values = (
            program.gaps[name].values if name in program.gaps else np.asarray(program.constants.values[name], float)
        )
        variable, flat = self.slots.declare(name, values.shape), values.ravel()
        seen = np.flatnonzero(~np.isnan(flat) | (name not in program.causes))
        self.slots.set(variable.start + seen, flat[seen])

    def lift(self) -> None:
        """It may raise `Unliftable`, or a fault that the ordinary lowering words better."""
        program, lifting = self.program, self.lifting
        steps = Trace(program.constants, lifting.variation, {**self.places}).run(program.unknowns, self.block)
        addends = Steps(lifting, program.pieces, program.simplexes).lift(steps) if steps else []
        lifting.statements[:] = settle_all(only(Definition, lifting.statements), self.slots)
        names = _sources_of_copies(lifting.statements, self.slots)
        lifting.statements[:] = [s.map(lambda expr: renamed(expr, names)) for s in lifting.statements]
        lifting.outcomes[:] = [(renamed(value, names), laws) for value, laws in lifting.outcomes]
        self.addends = [part for addend in addends for part in addend.renamed(names).settled(self.slots)]

    def statements(self) -> list[Statement]:
        program, lifting = self.program, self.lifting
        declared = [self.declared(part, location) for part, location in program.located_parameters]
        rest = self._opaque_factors()
        addends, imputed, end = self.addends, list[RandomVariable](), program.end_of_parameters
        for name, gaps in program.gaps.items():
            missing = Missing(program, lifting, gaps, addends, predicts=not self.as_written)
            opaque = program.selection.reading([name]).difference(self.chosen)
            missing.resolve(self._ends(Part(name, gaps.declaration.declared), end), [*opaque])
            addends, imputed = missing.addends, [*imputed, *missing.declared]
        unknowns = Unknowns(self.slots, [variable for variable in (*declared, *imputed) if variable.count])
        is_open = self.slots.written_by(v for v in declared if v.distribution.discrete or not self.as_written)
        addends = unknowns.absorb(addends, is_open | self.slots.written_by(imputed), lifting.statements)
        variables = unknowns.variables()
        if self.as_written:
            is_gap = self.slots.written_by(imputed)
            variables = [replace(v, location=end) if is_gap[v.slots[0]] else v for v in variables]
        factors = [part for addend in addends for part in _by_outcome(addend, self.slots)]
        result = [*lifting.statements, *map(self._as_sampled, variables), *factors, *rest]
        fill_voids(lifting, result, program.causes)
        predicted = (self.slots.variables[name].start + gaps.positions for name, gaps in program.gaps.items())
        subjects = [*(factor.subject for factor in factors), *(variable.slots for variable in variables), *predicted]
        self.modelled = np.concatenate([np.zeros(0, int), *subjects])
        self.modelled = self.modelled[self.modelled >= 0]
        nowhere = self.slots.allocate(1)
        self.slots.set(nowhere, math.nan)
        return [
            replace(s, subject=np.where(s.subject < 0, nowhere, s.subject)) if isinstance(s, Factor) else s
            for s in result
        ]

    def _as_sampled(self, variable: RandomVariable) -> RandomVariable:
        return variable if self.as_written else as_uniform(variable)

    def _role(self, statement: syntax.Statement) -> Role:
        """Of a statement that is not lifted. Those of one role run together."""
        return "unclassified"

    def _opaque_factors(self) -> list[Factor]:
        program = self.program
        lifted = {name for statement, _ in simple_statements(self.block) for name in assigned(statement)}
        lifted_sources = {name for s in self.chosen for name in program.selection.sources[s]} & program.stepwise
        kept = [s for s in program.selection.effects if s not in self.chosen]
        kept += [] if self.takes_all else program.selection.idle_checks(lifted, lifted_sources)
        roles = {statement: self._role(statement) for statement in kept}
        groups = {role: [s for s in kept if roles[s] == role] for role in roles.values()}
        return [factor for role, own in groups.items() for factor in self._opaque_factor(own, role)]

    def _opaque_factor(self, kept: list[syntax.Statement], role: Role) -> list[Factor]:
        program = self.program
        if not (block := sliced(program.block, {statement: [statement] for statement in kept})):
            return []
        code = Code(program.constants, block, whole_inputs(program, self.slots, block))
        self.lifting.note_outcomes(code, block)

        def locate(slots: Ints) -> Location:
            names = {self.slots.name(slot).partition(".")[0] for slot in slots[:1]}
            return next((s for s in kept if names & program.selection.sources[s]), kept[0]).location

        return [
            Factor(
                count=1, location=kept[0].location, value=Const(0.0), distribution=code.as_distribution(locate),
                args=code.arguments, subject=np.array([-1]), role=role,
            )
        ]  # fmt: skip

    def declared(self, part: Part, location: Location) -> RandomVariable:
        ends = self._ends(part, location)
        variable = declared_variable(part, location, self.slots.variables[part.name].slots, ends)
        if part.declared.kind == "int":
            if not all(map(is_constant, ends)):
                mend = "Give it fixed bounds, and add negative_infinity() to the target where it is out of range."
                raise LacewingError("The bounds of an int parameter must follow from the data.", location, mend)
            if np.greater(*(constant_values(end, variable.count) for end in ends)).any():
                raise LacewingError(f"The bounds of {part.name} leave it no value.", location)
        return in_stans_order(variable, part) if self.as_written else variable

    def _ends(self, part: Part, location: Location) -> list[Expr]:
        """Its bounds, or its offset and multiplier, for each element."""
        declared, ends = part.declared, list[Expr]()
        pairs = zip((declared.lower, declared.upper), OPEN, strict=True)
        if declared.offset or declared.multiplier:
            pairs = zip((declared.offset, declared.multiplier), (Const(0.0), Const(1.0)), strict=True)
        scope = Scope(self.lifting, Step(syntax.Block(location, []), ()))
        for expression, default in pairs:
            value = self._modifier(scope, expression, part) if expression else default
            body, size = (value.unshared().body, value.count) if isinstance(value, Block) else (value, 1)
            rows = np.arange(math.prod(part.fixed_shape)) % max(size, 1)
            ends.append(take(scope.builder.stored(body) if size == 1 else body, rows))
        return ends

    def _modifier(self, scope: Scope, expression: syntax.Expression, part: Part) -> Expr:
        shape = part.fixed_shape[len(part.fixed_shape) - expression.type.rank :]
        try:
            value = scope.value(expression, shape or None)
            require_same(shape, getattr(value, "shape", ()))
        except Unliftable:
            code = Code(self.program.constants, [], whole_inputs(self.program, self.slots, [expression]))
            value = scope.run(code, [expression], [shape])[1]
        return value.unshared() if isinstance(value, Block) else value


def _sources_of_copies(definitions: Sequence[Statement], slots: Slots) -> Ints:
    """For each slot, the one that it is a copy of, or itself. A density of a copy is one of the original."""
    names = np.arange(slots.count, dtype=np.int32)
    for definition in only(Definition, definitions):
        if isinstance(definition.value, Read):
            names[definition.slots] = definition.value.slots
    while not np.array_equal(further := names[names], names):
        names = further
    return names


def _by_outcome(addend: Addend, slots: Slots) -> list[Factor]:
    """Apart, where only some outcomes are known, since strategies look for data."""
    factor = addend.as_factor()
    is_open = replace(factor, args=()).reading(~slots.known)
    return [*factor.where(is_open), *factor.where(~is_open)]
