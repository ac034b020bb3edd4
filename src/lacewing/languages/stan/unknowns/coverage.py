"""Which missing elements the model gives a distribution, and so are unknowns, and what values those can take."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lacewing.common.errors import Location
from lacewing.compiler.arrays import Array, View
from lacewing.compiler.builder import Module, current
from lacewing.compiler.ir import Node, Scalar, is_op
from lacewing.languages.stan import syntax
from lacewing.languages.stan.builtins.distributions import family_of
from lacewing.languages.stan.lifting.unread import Passes, reads
from lacewing.languages.stan.lowering import declarations
from lacewing.languages.stan.lowering.constants import Constants
from lacewing.languages.stan.lowering.context import Context, Outcome
from lacewing.languages.stan.lowering.reading import Gaps
from lacewing.languages.stan.lowering.usage import functions_called, usage
from lacewing.languages.stan.lowering.values import Value, element_type, nest
from lacewing.languages.stan.unknowns.continuous import Coordinates
from lacewing.languages.stan.unknowns.layout import Support, as_declared
from lacewing.languages.stan.unknowns.posterior import Posterior

TAILS = ("_lcdf", "_lccdf", "_cdf")
MASSES = (*TAILS, "Phi", "Phi_approx", "erf", "erfc", "log1m", "log1m_exp", "expm1", "gamma_p", "gamma_q", "inc_beta")


@dataclass
class Findings:
    """Of one variable with gaps. The arrays are flat, and where there are two rows, they are for the two ends."""

    declared: np.ndarray  # its bounds
    support: np.ndarray  # of all its distributions together
    is_cut: np.ndarray  # a declared bound takes from a distribution a share that the parameters can change
    densities: np.ndarray  # how many it has
    is_shifted_only: np.ndarray  # the parameters only move its density along
    location: Location | None = None  # of one of its densities
    normaliser: syntax.Call | None = None  # a mass that the program itself divides its density by


class Survey:
    """Builds the model once, only to see what it does with each missing element."""

    def __init__(
        self, program: syntax.Program, constants: Constants, gaps: list[Gaps], spoiled: dict[str, Gaps]
    ) -> None:
        """`spoiled` has the transformed data in which missing values have left NaN."""
        self.found = {missing.declaration.name: _no_findings(missing, constants) for missing in gaps}
        self.unknown: list[Gaps] = []
        self.supports: dict[str, Support] = {}
        if gaps:
            self._normalisers = dict(_normalisers(program, constants))
            self._run(Posterior(program, constants, as_declared(program, constants, gaps, {})), spoiled)

    def _run(self, posterior: Posterior, spoiled: dict[str, Gaps]) -> None:
        layout, values = posterior.layout, posterior.constants.values
        with Module().function("survey") as builder:
            frame = posterior.frame(Context(on_outcome=self._note))
            position = Array(builder.parameter(0, layout.dimension), (layout.dimension,))
            markers = {name: Array.allocate(values[name].shape) for name in spoiled}
            for unknown in layout.discrete:
                markers[unknown.name] = Array.allocate(unknown.shape, "int")
            for missing in layout.gaps:
                type = element_type(missing.declaration.declared.type)
                markers[missing.declaration.name] = Array.allocate(missing.values.shape, type)
            frame.flow.bindings |= markers
            parameters = [unknown for unknown in layout.continuous if not unknown.gaps]
            replace(posterior, layout=replace(layout, continuous=parameters)).bind_continuous(
                frame, Coordinates(position)
            )
            posterior.run_model(frame)
            self._root, self._gaps = builder.open[0], frame.context.gaps
            for name, missing in spoiled.items():
                if self._first_read(markers[name], np.isnan(values[name])) is not None:
                    raise missing.refusal(f"but the model needs it, by way of {name}")
            for missing in layout.gaps:
                self._settle(missing, markers[missing.declaration.name])
            if integers := [missing for missing in layout.gaps if missing.declaration.declared.kind == "int"]:
                # No integer can stand for NaN there, as a real does.
                frame.context.on_outcome, frame.context.scores = None, False
                frame.run_block(
                    posterior.program.generated_quantities, later=posterior.program.generated_quantities * 2
                )
                for missing in integers:
                    self._require_unread(missing, markers[missing.declaration.name])

    def _first_read(self, marker: Array, is_wanted: np.ndarray) -> int | None:
        flat = is_wanted.reshape(-1)
        found = (
            positions[flat[positions]] for positions in reads(self._root, marker.pointer.memory, flat.size, self._gaps)
        )
        return min((int(hits.min()) for hits in found if len(hits)), default=None) if flat.any() else None

    def _require_unread(self, missing: Gaps, marker: Array) -> np.ndarray:
        """Of the missing elements that have no distribution, which it gives."""
        unread = np.isnan(missing.values).reshape(-1) & (self.found[missing.declaration.name].densities == 0)
        if (position := self._first_read(marker, unread)) is not None:
            raise missing.refusal("and the model does not give it a distribution", position=position)
        return unread

    def _settle(self, missing: Gaps, marker: Array) -> None:
        missing = replace(missing, unread=self._require_unread(missing, marker))
        declaration, positions = missing.declaration, missing.positions
        if not len(positions):
            return
        found = self.found[declaration.name]
        # A bound on data is only a check, unless the program divides the density by the mass within it.
        cuts = [found.normaliser is None and side[positions].any() for side in found.is_cut]
        freed = {side: None for side, is_cut in zip(("lower", "upper"), cuts, strict=True) if is_cut}
        declaration = replace(declaration, declared=replace(declaration.declared, **freed))  # type: ignore[arg-type]
        self.unknown.append(replace(missing, declaration=declaration))
        self.supports[declaration.name] = found.support[0, positions].min(), found.support[1, positions].max()

    def _note(self, outcome: Outcome) -> Scalar:
        if isinstance(outcome.value, View):
            view = outcome.value
            nest(view.shape, lambda *index: self._note_element(outcome, view.element(index)))
        else:
            self._note_element(outcome, outcome.value)
        return outcome.log_density

    def _note_element(self, outcome: Outcome, element: Scalar) -> None:
        if (place := outcome.site.context.place_among_gaps(element)) is None:
            return
        found, law = self.found[place[0].declaration.name], outcome.distribution
        passes = Passes(current().open[-1], outcome.site.context.gaps)
        positions = passes.positions(place[1], place[0].values.size)
        if not np.isnan(place[0].values.reshape(-1)[positions]).any():
            return

        def by_position(value: Scalar, default: float, extreme: np.ufunc) -> np.ndarray:
            values = passes.values(value)
            if values is None or len(values) != len(positions):
                return np.full(len(positions), default if values is None else extreme.reduce(values), float)
            return values

        np.add.at(found.densities, positions, 1)
        found.location = outcome.site.location
        found.normaliser = found.normaliser or self._normalisers.get(found.location)
        is_fixed = [_is_data(parameter, passes) for parameter in (*outcome.parameters, *outcome.truncation)]
        has_location = law is not None and law.location_scale
        found.is_shifted_only[positions] &= law is not None and all(
            is_fixed[:-4] + is_fixed[-3:] if has_location else is_fixed
        )
        is_plain = (
            law is not None
            and not is_op(element, "neg")
            and not (law.rank and (law.discrete or law.constraint != "none"))
        )
        support = law.support(*outcome.parameters) if law and is_plain else (-math.inf, math.inf)
        for side, (sign, wider, tighter) in enumerate(((-1, np.minimum, np.maximum), (1, np.maximum, np.minimum))):
            end = tighter(*(by_position(ends[side], sign * math.inf, wider) for ends in (support, outcome.truncation)))
            wider.at(found.support[side], positions, end)
            if is_plain and not all(is_fixed):
                bound = found.declared[side, positions]
                is_cut = sign * end > sign * bound
                if has_location and all(is_fixed[:-4] + is_fixed[-2:]):  # a cut at the centre takes a fixed share
                    is_cut &= by_position(outcome.parameters[-2], math.nan, wider) != bound
                np.logical_or.at(found.is_cut[side], positions, is_cut)


def _no_findings(missing: Gaps, constants: Constants) -> Findings:
    declaration, shape, size = missing.declaration, missing.values.shape, missing.values.size
    part, declared = declarations.parts_of(declaration)[0], declaration.declared
    ends = constants.compute(
        [declared],
        lambda frame: tuple(
            declarations.modifier(frame, part, *end, shape)
            for end in ((declared.lower, -math.inf), (declared.upper, math.inf))
        ),
    )
    bounds = np.array([np.broadcast_to(end, shape).reshape(-1) for end in ends], float)
    empty = np.repeat([[math.inf], [-math.inf]], size, axis=1)
    return Findings(bounds, empty, np.zeros((2, size), bool), np.zeros(size, int), np.ones(size, bool))


def _is_data(value: Value, passes: Passes) -> bool:
    if isinstance(value, View):
        return isinstance(value, Array) and value.pointer.memory.data is not None
    return not isinstance(value, Node) or value.static is not None or passes.values(value) is not None


def _subtracted(node: syntax.Node) -> list[syntax.Node]:
    def is_negative(factor: syntax.Node) -> bool:
        match factor:
            case syntax.Promotion(operand=inner) | syntax.Binary(operator="*" | "/", left=inner):
                return is_negative(inner)
            case syntax.Literal(value=int() | float() as value):
                return value < 0
        return isinstance(factor, syntax.Unary) and factor.operator == "-"

    match node:
        case syntax.Unary(operator="-", operand=term) | syntax.Binary(operator="-", right=term):
            return [term]
        case syntax.Binary(operator="*" | ".*", left=left, right=right):
            return [term for term, factor in ((left, right), (right, left)) if is_negative(factor)]
    return []


def _normalisers(program: syntax.Program, constants: Constants) -> Iterator[tuple[Location, syntax.Call]]:
    """Each density from which a log mass may be taken: one that is subtracted nearby, and has a parameter in common."""

    def reals(*nodes: syntax.Node) -> set[str]:
        variables = (inner for node in nodes for inner in syntax.walk(node) if isinstance(inner, syntax.Variable))
        return {variable.name for variable in variables if not variable.type.is_discrete} - constants.values.keys()

    block = [*program.transformed_parameters, *program.model]
    for body in (block, *(function.body for function in functions_called(block))):
        nodes = [node for statement in body for node in syntax.walk(statement)]
        subtracted = [term for node in nodes for term in _subtracted(node)]
        masses = [
            node
            for term in subtracted
            for node in syntax.walk(term)
            if isinstance(node, syntax.Call) and node.name.endswith(MASSES)
        ]
        for density in (node for node in nodes if isinstance(node, syntax.Call) and family_of(node.name)):
            outcome, *parameters = density.arguments
            own = {read.name for read in usage(outcome).reads} - {
                i for read in usage(outcome).reads for i in read.indexes
            }
            for mass in masses:
                if reals(mass) & reals(*parameters) and own.isdisjoint(usage(mass).read):
                    yield density.location, mass
