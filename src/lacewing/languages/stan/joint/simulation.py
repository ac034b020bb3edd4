"""Running a Stan program forward, by reading its distribution statements as draws."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.compiler.algebra import apply
from lacewing.compiler.arrays import Array, View
from lacewing.compiler.builder import Module
from lacewing.compiler.control import when
from lacewing.compiler.intrinsics import RandomSource, equal, is_finite, maximum, minimum
from lacewing.compiler.ir import Scalar
from lacewing.compiler.jit import Compiled
from lacewing.graph.dependencies import components
from lacewing.languages.stan import syntax
from lacewing.languages.stan.builtins.distributions import Observations, family_of
from lacewing.languages.stan.joint.running import Row, Running, action
from lacewing.languages.stan.lifting.pieces import FLATTENING, Piece, Pieces
from lacewing.languages.stan.lifting.slicing import declared, needs, sliced
from lacewing.languages.stan.lowering.constants import Constants
from lacewing.languages.stan.lowering.context import Context
from lacewing.languages.stan.lowering.declarations import Part, modifier
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.lowering.usage import root_name, usage
from lacewing.languages.stan.lowering.values import Value, copy_into, each, element_of, item, total, unwrapped
from lacewing.languages.stan.targets import staging
from lacewing.languages.stan.types import BASE_RANKS
from lacewing.library import continuous, discrete, multivariate
from lacewing.library.distribution import real_line
from lacewing.library.truncation import draw_between
from lacewing.library.vectors import sort
from lacewing.target.joint import Arrays, call_by_row

GIVEN, WANTED, DRAWN = 0.0, 1.0, 2.0
SORTED = ("ordered", "positive_ordered")
_CONSTRAINT_OF = {
    "simplex": "simplex", "cov_matrix": "covariance", "corr_matrix": "correlation",
    "cholesky_factor_cov": "cholesky_covariance", "cholesky_factor_corr": "cholesky_correlation",
}  # fmt: skip


class Simulation:
    """Statements come in any order, so each variable is drawn by a slice of the program, after those that it needs.

    A row holds the variables' values, and then the state of each element: given, wanted or drawn.
    """

    def __init__(
        self, program: syntax.Program, pieces: Pieces, constants: Constants, values: Arrays, unread: Mapping[str, Any]
    ) -> None:
        """`values` has, for every parameter and outcome, a row for each run, with NaN for what is to be drawn.

        `unread` marks the NaN in the data that is no unknown, and stays.
        """
        self.program, self.pieces, self.constants = program, pieces, constants
        self.declarations = declared([*program.data, *program.transformed_data, *program.parameters])
        roots = dict.fromkeys(name.partition(".")[0] for name in values)
        self.row = Row([constants.with_fixed_sizes(self.declarations[name]) for name in roots])
        self.values = np.hstack([values[name].reshape(len(values[name]), -1) for name in self.row.shapes])
        self.unread = np.hstack(
            [np.broadcast_to(unread.get(n, False), math.prod(s)) for n, s in self.row.shapes.items()]
        )
        self.open = {name.partition(".")[0] for name, array in values.items() if np.isnan(array).any()}

    def run(self, wanted: Sequence[str], rng: np.random.Generator) -> dict[str, Floats]:
        program, names = self.program, [name.partition(".")[0] for name in wanted]
        later = [*program.transformed_parameters, *program.generated_quantities]
        derived = sliced(later, {}, names)
        everything = {**declared(later), **{d.name: d for d in self.row.declarations}}
        output = Row([everything[name] for name in dict.fromkeys(names)])
        stages, module = self._stages({*names, *needs(derived)}), Module()
        with staging(), module.function("simulate") as builder:
            width = self.row.width
            self.cells = Array(builder.parameter(0, 2 * width, writable=True), (2 * width,))
            for group, block in stages:
                self._frame(block).run(block)
                for name in group:
                    self._finish(self._frame([]), name)
            frame = self._frame(derived)
            frame.run_block(derived, later=derived * 2)
            out = Array(builder.parameter(1, output.width, writable=True), (output.width,))
            for name in output.shapes:
                variable, *members = name.split(".")
                value = frame.flow.bindings[variable]
                for member in members:
                    value = value[int(member) - 1]
                copy_into(output.view(out, name), unwrapped(value))
        compiled = Compiled(module)
        inputs = np.hstack([self.values, np.where(np.isnan(self.values) & ~self.unread, WANTED, GIVEN)])
        rows = call_by_row(compiled, "simulate", compiled.workspace(rng), inputs, output.width)
        return {name: rows[:, output.spans[name]].reshape(len(rows), *output.shapes[name]) for name in wanted}

    def _frame(self, block: Sequence[syntax.Statement]) -> Frame:
        context = Context(scores=False, is_strict=True, prints=False)
        nodes = [*block, *(self.declarations[d.name].declared for d in self.row.declarations)]
        return Running(context, self.constants.frame(context, nodes).flow.bindings | self.row.bindings(self.cells))

    def _stages(self, wanted: Collection[str]) -> list[tuple[list[str], list[syntax.Statement]]]:
        """The variables to draw, in groups that each come after those that they need, with their statements."""
        names, edges = sorted(self.open & set(wanted)), []
        for position, name in enumerate(names):  # which grows
            inputs = needs(self._slice([name])) | usage(self.declarations[name].declared).needed
            names += sorted((inputs & self.open) - set(names))
            edges += [(names.index(other), position) for other in inputs & self.open]
        groups = [[names[k] for k in group] for group, _ in components(edges, len(names))]
        return [(group, self._slice(group)) for group in groups]

    def _slice(self, names: Collection[str]) -> list[syntax.Statement]:
        kept: dict[syntax.Statement, list[syntax.Statement]] = {}
        for statement, pieces in self.pieces.by_statement.items():
            for piece in pieces:
                for name in self._concerned(piece).intersection(names):
                    self._verify(piece, name)
                    kept.setdefault(statement, []).append(action(piece.statement, partial(self._draw, piece)))
        return sliced(self.pieces.block, kept)

    def _concerned(self, piece: Piece) -> set[str]:
        """The variables whose distribution a piece may be part of."""
        if piece.subject:
            return {piece.subject}
        sources = self.pieces.sources(piece.statement) | piece.normalises
        if piece.kind == "hidden":
            return sources | piece.deciding
        return set(piece.unknowns) if piece.kind == "prior" else sources & self.pieces.data

    def _verify(self, piece: Piece, name: str) -> None:
        def refuse(reason: str, mend: str | None = None) -> LacewingError:
            mend = mend or "Draw it with an _rng function in the generated quantities."
            return LacewingError(f"{name} cannot be simulated: {reason}.", piece.statement.location, mend)

        family = piece.density and not piece.density.function and family_of(piece.density.name)
        if not piece.density or not family or family.distribution.draw is None:
            raise refuse("this part of its density is not a built-in distribution")
        outcome, *arguments = piece.density.arguments
        while isinstance(outcome, syntax.Promotion) or (
            isinstance(outcome, syntax.Call) and outcome.name in FLATTENING
        ):
            outcome = outcome.operand if isinstance(outcome, syntax.Promotion) else outcome.arguments[0]
        if root_name(outcome) != name:
            raise refuse("the distribution is of a function of it")
        law, declaration = family.distribution, self.declarations[name].declared
        if name not in self.pieces.parameters:
            return
        kind, is_random = declaration.kind, bool(self.pieces.sources(*arguments) & self.pieces.parameters)
        if kind in SORTED and not law.rank and all(argument.type.is_scalar for argument in arguments):
            is_cut = kind == "positive_ordered" and law.support is real_line
        elif _CONSTRAINT_OF.get(kind, "none" if kind in BASE_RANKS else "") != law.constraint:
            raise refuse(f"its distribution does not keep it a {kind}", "Give it a value.")
        else:
            is_cut = bool(declaration.lower or declaration.upper) and law.support is real_line
        if is_cut and is_random and getattr(piece.statement, "truncation", None) is None:
            raise refuse("its bounds cut a distribution that has unknown parameters", "Truncate it with T[,].")

    def _bounds(self, frame: Frame, name: str, place: Scalar) -> list[Scalar]:
        """A parameter's bounds truncate its distribution. Those of data only check it."""
        if name not in self.pieces.parameters:
            return [-math.inf, math.inf]
        declaration, shape = self.declarations[name].declared, self.row.shapes[name]
        offset = place - self.row.spans[name].start
        index = [offset // math.prod(shape[k + 1 :]) % length for k, length in enumerate(shape)]
        least = 0.0 if declaration.kind == "positive_ordered" else -math.inf
        ends = (declaration.lower, least), (declaration.upper, math.inf)
        return [element_of(modifier(frame, Part(name, declaration), *end, shape), index) for end in ends]

    def _state(self, place: Scalar) -> Scalar:
        return self.cells.element([self.row.width + place])

    def _store(self, places: Value, value: Value) -> None:
        def write(*index: Scalar) -> None:
            self.cells.write([element_of(places, index)], element_of(value, index))
            self.cells.write([self.row.width + element_of(places, index)], DRAWN)

        each(places.shape if isinstance(places, View) else (), write, independent=False)

    def _draw(self, piece: Piece, frame: Frame) -> None:
        call, name = piece.density, piece.subject or ""
        family = call and family_of(call.name)
        assert call and family
        site, law, places = frame.call_site(call), family.distribution, self.row.places(frame, call.arguments[0])
        values = [frame.value(argument) for argument in call.arguments]
        if family.counts_trials:  # the observed total is the number of trials
            observed = self.constants.frame(frame.context, [call.arguments[0]]).flow.bindings
            values[0] = frame.nested(frame.flow.bindings | {name: observed[name]}).value(call.arguments[0])
        truncation = getattr(piece.statement, "truncation", None)

        def draw(*index: Scalar) -> None:
            own = item(places, *index) if observations.batch.varies[0] else places
            first = own.element([0] * own.ndim) if law.rank else own
            twice = f"{name} cannot be simulated: an element of it is given more than one distribution."
            site.require(apply("not", equal(self._state(first), DRAWN)), lambda: twice)
            with when(self._is_wanted(own)):
                given = observations.at(*index)[1:]
                if law.rank:
                    size = [own.shape[0]] if law.name.startswith("lkj") else []
                    value = law.draw(RandomSource(), *given, *size)  # type: ignore[misc]
                else:
                    lower, upper = self._bounds(frame, name, own)
                    lower = maximum(lower, frame.value(truncation.lower)) if truncation and truncation.lower else lower
                    upper = minimum(upper, frame.value(truncation.upper)) if truncation and truncation.upper else upper
                    is_free = (lower == -math.inf and upper == math.inf) is True or law.log_cdf is None
                    rng = RandomSource()
                    value = law.draw(rng, *given) if is_free else draw_between(law, rng, lower, upper, *given)  # type: ignore[misc]
                failed = (
                    f"{name} cannot be simulated here: the distribution needs {law.domain or 'valid parameters'}, "
                    "and values that are drawn already."
                )
                sample = value.element([0] * value.ndim) if law.rank else value
                site.require(equal(sample, sample), lambda: failed)
                self._store(own, value)

        with site.locating():
            observations = Observations(site, family, *values)
            each(observations.shape, draw, independent=False, unrolled=1)

    def _is_wanted(self, places: Value) -> Scalar:
        if not isinstance(places, View):
            return equal(self._state(places), WANTED)
        return total(places.shape, lambda *index: self._state(places.element(index))) > 0

    def _finish(self, frame: Frame, name: str) -> None:
        """An element that no statement drew has a flat prior."""
        declaration = self.declarations[name]
        kind, site = declaration.declared.kind, frame.site(declaration)
        cause = f"{name} has no proper distribution to draw from."
        mend = "Give it a proper prior, or a value." if name in self.pieces.parameters else None
        if declaration.declared.members:
            raise site.error(cause, mend)
        places = self.row.places(frame, syntax.Variable(declaration.location, name, type=declaration.declared.type))

        def uniform(*index: Scalar) -> None:
            place = element_of(places, index)
            with when(self._is_wanted(place)):
                ends = self._bounds(frame, name, place)
                is_proper = is_finite(ends[1] - ends[0] + 0.0) if kind in BASE_RANKS else False
                site.require(is_proper, lambda: cause, mend=mend)
                law = discrete.discrete_uniform if kind == "int" else continuous.uniform
                self._store(place, law.draw(RandomSource(), *ends))  # type: ignore[misc]

        def vector(*index: Scalar) -> None:
            own = item(places, *index) if index else places
            if kind == "simplex":
                with when(self._is_wanted(own)):
                    ones = Array.constant(np.ones(shape[-1]))
                    self._store(own, multivariate.dirichlet.draw(RandomSource(), ones))  # type: ignore[misc]
            else:  # independent draws from one distribution, in order, are draws from it given their order
                values = self.row.view(self.cells, name)
                self._store(own, sort(item(values, *index) if index else values))

        shape = self.row.shapes[name]
        if kind == "simplex" and all(piece.subject != name for piece in self.pieces.all):
            each(shape[:-1], vector, independent=False, unrolled=1)
        each(shape, uniform, independent=False, unrolled=1)
        if kind in SORTED:
            each(shape[:-1], vector, independent=False, unrolled=1)
