"""A Stan program's density term by term, as a function of the values of its unknowns."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from lacewing.common.arrays import Floats, Mask
from lacewing.common.errors import LacewingError
from lacewing.compiler.arrays import Array, View
from lacewing.compiler.builder import Module
from lacewing.compiler.control import Variable
from lacewing.compiler.intrinsics import is_nan, minimum, select
from lacewing.compiler.ir import Scalar
from lacewing.compiler.jit import Compiled
from lacewing.languages.stan import syntax
from lacewing.languages.stan.builtins.distributions import Observations
from lacewing.languages.stan.builtins.families import FAMILIES
from lacewing.languages.stan.joint.running import Row, Running, action
from lacewing.languages.stan.lifting.pieces import Piece, Pieces
from lacewing.languages.stan.lifting.slicing import declared, sliced
from lacewing.languages.stan.lowering import statements
from lacewing.languages.stan.lowering.constants import Constants
from lacewing.languages.stan.lowering.context import Context
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.lowering.values import Value, copy_into, each, item, total
from lacewing.languages.stan.targets import staging
from lacewing.library.truncation import log_mass_between
from lacewing.target.joint import Arrays, Elements, Terms, call_by_row

LOG_LIK = "log_lik"
_KERNELS = {"lcdf": "log_cdf", "lccdf": "log_ccdf"}


def hidden_likelihood(piece: Piece) -> LacewingError:
    return LacewingError(
        "This statement hides which terms of the density are likelihood.",
        piece.statement.location,
        f"Give each observation's log likelihood in a generated quantity called {LOG_LIK}.",
    )


def stated_likelihood(program: syntax.Program) -> list[syntax.Statement]:
    """The statements that work out the program's own `log_lik`, if it has one."""
    block = [*program.transformed_parameters, *program.generated_quantities]
    return sliced(block, {}, [LOG_LIK]) if LOG_LIK in declared(block) else []


class Factorisation:
    """A row has a term for each element of each variable that has a distribution, and then two for the rest."""

    def __init__(
        self, program: syntax.Program, pieces: Pieces, constants: Constants, inputs: Row, data: Arrays
    ) -> None:
        """`inputs` lays out the parameters and the data that have gaps. `data` has the outcomes."""
        self.pieces, self.constants, self.inputs = pieces, constants, inputs
        hidden = [piece for piece in pieces.all if piece.kind == "hidden"]
        lumped = [piece for piece in pieces.all if piece.kind == "likelihood" and not _is_of_elements(piece)]
        self.stated = stated_likelihood(program) if hidden or lumped else []
        if hidden and not self.stated:
            raise hidden_likelihood(hidden[0])
        self.inseparable = hidden_likelihood(lumped[0]) if lumped and not self.stated else None
        self.used = [piece for piece in pieces.all if piece.kind == "prior" or not self.stated]
        known = declared([*program.data, *program.transformed_data, *program.parameters, *self.stated])
        names = dict.fromkeys(piece.subject for piece in self.used if piece.subject and _is_of_elements(piece))
        names |= {LOG_LIK: None} if self.stated else {}
        self.row = Row([constants.with_fixed_sizes(known[name]) for name in names if name])
        self.is_observed = np.zeros(self.row.width, bool)
        for name, span in self.row.spans.items():
            self.is_observed[span] = ~np.isnan(data[name]).ravel() if name in data else name not in pieces.parameters

    def terms(self, expand: Callable[[Floats], Floats]) -> Terms:
        """`expand` turns points into rows of inputs."""
        compiled, row = self._compile(), self.row

        def evaluate(points: Floats) -> Floats:
            return call_by_row(compiled, "terms", compiled.workspace(), expand(points), row.width + 2)

        positions = {name: np.arange(math.prod(shape)) for name, shape in row.shapes.items()} | {"": np.zeros(2, int)}
        return Terms(evaluate, Elements.of(positions, row.shapes), self._is_likelihood, inseparable=self.inseparable)

    @property
    def _is_likelihood(self) -> Mask:
        return np.append(self.is_observed, [False, True])

    def deviance(self, frame: Frame) -> Scalar:
        self.out = Array.allocate((self.row.width + 2,))
        self._emit({d.name: frame.flow.bindings[d.name] for d in self.inputs.declarations})
        places = Array.constant(np.flatnonzero(self._is_likelihood))
        return -2.0 * total(places.shape, lambda k: self.out.element([places.element([k])]))

    def _compile(self) -> Compiled:
        module = Module()
        with staging(), module.function("terms") as builder:
            point = Array(builder.parameter(0, self.inputs.width), (self.inputs.width,))
            self.out = Array(builder.parameter(1, self.row.width + 2, writable=True), (self.row.width + 2,))
            self._emit(self.inputs.bindings(point))
        return Compiled(module)

    def _emit(self, unknowns: dict[str, Value]) -> None:
        kept = {
            statement: [action(piece.statement, partial(self._add, piece)) for piece in pieces if piece in self.used]
            for statement, pieces in self.pieces.by_statement.items()
            if isinstance(statement, syntax.Tilde | syntax.Increment)
        }
        block = sliced(self.pieces.block, {s: new for s, new in kept.items() if new})
        self._frame(block, unknowns).run(block)
        if self.stated:
            frame = self._frame(self.stated, unknowns)
            frame.run_block(self.stated, later=self.stated * 2)
            copy_into(self.row.view(self.out, LOG_LIK), frame.flow.bindings[LOG_LIK])

    def _frame(self, block: Sequence[syntax.Statement], unknowns: dict[str, Value]) -> Frame:
        context = Context(scores=False, prints=False)
        return Running(context, self.constants.frame(context, block).flow.bindings | unknowns)

    def _add(self, piece: Piece, frame: Frame) -> None:
        call = piece.density
        if not piece.outcome or not _is_of_elements(piece):
            self._write(self.row.width + (piece.kind == "likelihood"), _total(frame, piece.statement))
        elif call is None or call.function:
            self._write(self._first(self.row.places(frame, piece.outcome)), _total(frame, piece.statement))
        else:
            self._add_each(frame, call, getattr(piece.statement, "truncation", None))

    def _add_each(self, frame: Frame, call: syntax.Call, truncation: syntax.Truncation | None) -> None:
        stem, _, suffix = call.name.rpartition("_")
        site, family, places = frame.call_site(call), FAMILIES[stem], self.row.places(frame, call.arguments[0])
        law = family.distribution

        def add(*index: Scalar) -> None:
            x, *given = observations.at(*index)
            term = getattr(law, _KERNELS.get(suffix, "log_density"))(x, *given)
            if truncation:
                lower = frame.value(truncation.lower) if truncation.lower else -math.inf
                upper = frame.value(truncation.upper) if truncation.upper else math.inf
                term = select(
                    (x >= lower) & (x <= upper), term - log_mass_between(law, lower, upper, *given), -math.inf
                )
            self._write(self._first(item(places, *index) if observations.batch.varies[0] else places), term)

        with site.locating():
            observations = Observations(site, family, *map(frame.value, call.arguments))
            each(observations.shape, add, independent=False, unrolled=1)

    def _first(self, places: Value) -> Scalar:
        """The term of several elements is that of the first, or of the first that was observed."""
        if not isinstance(places, View):
            return places
        width = self.row.width
        keys, least = Array.constant(np.arange(width) + width * ~self.is_observed), Variable(2 * width - 1)
        each(places.shape, lambda *i: least.set(minimum(least.get(), keys.element([places.element(i)]))), False, 1)
        return least.get() % width

    def _write(self, place: Scalar, term: Scalar) -> None:
        self.out.write([place], self.out.element([place]) + select(is_nan(term), -math.inf, term))


def _is_of_elements(piece: Piece) -> bool:
    """A user's density of a whole container, or a mixture of such, may well hold many observations."""
    is_built_in = piece.density is not None and piece.density.function is None
    if piece.outcome is None:
        return False
    return (
        is_built_in or piece.outcome.type.is_scalar or isinstance(piece.outcome, syntax.Index) or piece.kind == "prior"
    )


def _total(frame: Frame, statement: syntax.Statement) -> Scalar:
    running = Variable(0.0)
    statements.execute(Frame(replace(frame.context, scores=True, running=running), frame.flow.bindings), statement)
    return running.get()
