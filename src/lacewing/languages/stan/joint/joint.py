"""The `Joint` protocol, for a Stan program."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.compiler.ir import Scalar
from lacewing.data import Dataset, load_data
from lacewing.languages.stan import syntax
from lacewing.languages.stan.builtins.distributions import family_of
from lacewing.languages.stan.joint.new_data import NewData, outline
from lacewing.languages.stan.joint.running import Row
from lacewing.languages.stan.joint.survey import modelled
from lacewing.languages.stan.joint.terms import Factorisation
from lacewing.languages.stan.lifting.pieces import TAILS, Piece, Pieces
from lacewing.languages.stan.lifting.slicing import declared
from lacewing.languages.stan.lowering.constants import Constants
from lacewing.languages.stan.lowering.declarations import Part, modifier
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.lowering.reading import read_data
from lacewing.languages.stan.lowering.usage import usage
from lacewing.languages.stan.old_program import StanProgram
from lacewing.languages.stan.targets import staging
from lacewing.languages.stan.types import BASE_RANKS
from lacewing.languages.stan.unknowns.continuous import Continuous, fixed_support
from lacewing.languages.stan.unknowns.priors import Prior, find_priors
from lacewing.target.joint import Arrays, Censoring, Elements, FixedPrior, Outline, Terms, Unknowns
from lacewing.target.quantities import Quantity
from lacewing.target.scales import SCALES
from lacewing.target.summaries import replaced
from lacewing.target.target import Target


class StanJoint:
    def __init__(self, owner: StanProgram) -> None:
        self.owner, self.program, self.constants, self.layout = owner, owner.tree, owner.constants, owner.layout
        self.gaps = {missing.declaration.name: missing for missing in owner.gaps}

    @cached_property
    def _pieces(self) -> Pieces:
        return Pieces(self.program)

    @cached_property
    def _inputs(self) -> Row:
        return Row([*self.program.parameters, *(missing.declaration for missing in self.gaps.values())])

    @cached_property
    def outcomes(self) -> Arrays:
        names = dict.fromkeys(p.subject for p in self._pieces.all if p.kind == "likelihood" and p.subject)
        declarations = declared([*self.program.data, *self.program.transformed_data])
        with staging():
            row = Row([self.constants.with_fixed_sizes(declarations[name]) for name in names])
            is_modelled = modelled(row, self._pieces, self.constants, self._inputs)
        return {
            name: np.where(is_modelled[span].reshape(row.shapes[name]), self._data(name), np.nan)
            for name, span in row.spans.items()
        }

    @property
    def censoring(self) -> list[Censoring]:
        def has_tail(piece: Piece) -> bool:
            return any(getattr(node, "name", "").endswith(TAILS) for node in syntax.walk(piece.statement))

        pieces = (piece for piece in self._pieces.all if piece.kind != "prior" and has_tail(piece))
        return [Censoring(piece.statement.location, is_simulated=False) for piece in pieces]

    def _data(self, name: str) -> Floats:
        return self.gaps[name].values if name in self.gaps else np.asarray(self.constants.values[name], float)

    @cached_property
    def _priors(self) -> dict[str, Prior]:
        plain = [u for u in self.layout.continuous if u.gaps is None and u.declaration.declared.kind in BASE_RANKS]
        with staging():
            return find_priors(self.program, {u.part.name: u.shape for u in plain if u.size}, self.constants)

    @cached_property
    def unknowns(self) -> Unknowns:
        positions, ends = {}, [np.zeros((2, 0))]
        for real in self.layout.continuous:
            positions[real.part.name] = real.gaps.positions if real.gaps else np.arange(math.prod(real.shape))
            ends.append(self._bounds(real)[:, positions[real.part.name]])
        for integer in self.layout.discrete:
            positions[integer.name] = integer.positions
            bounds = np.array([integer.lower, integer.upper], float)
            ends.append(np.where(np.abs(bounds) < 2**30, bounds, np.copysign(np.inf, bounds)))
        elements = Elements.of(positions, self._inputs.shapes)
        is_discrete = np.isin(elements.names, [integer.name for integer in self.layout.discrete])
        return Unknowns(elements, is_discrete, *np.hstack(ends))

    def _bounds(self, real: Continuous) -> Floats:
        declared, size = real.part.declared, math.prod(real.shape)
        if declared.kind not in BASE_RANKS or not self._is_fixed(declared.lower, declared.upper):
            return np.full((2, size), np.nan)
        prior = self._priors.get(real.part.name)
        least, greatest = fixed_support(prior.distribution) if prior else real.support

        def end(expression: syntax.Expression | None, default: float) -> Floats:
            with staging():
                values = self.constants.compute(
                    [declared], lambda f: modifier(f, real.part, expression, default, real.shape)
                )
            return np.broadcast_to(values, real.shape).ravel()

        return np.array(
            [np.maximum(end(declared.lower, -np.inf), least), np.minimum(end(declared.upper, np.inf), greatest)]
        )

    def _is_fixed(self, *expressions: syntax.Expression | None) -> bool:
        return all(usage(e).needed <= self.constants.values.keys() - self.gaps.keys() for e in expressions if e)

    @cached_property
    def terms(self) -> Terms:
        inputs, elements = self._inputs, self.unknowns.elements
        starts = np.array([inputs.spans[name].start for name in elements.names.tolist()], int)
        filled = np.zeros(inputs.width)
        for name, missing in self.gaps.items():
            filled[inputs.spans[name]] = missing.values.ravel()

        def expand(points: Floats) -> Floats:
            rows = np.tile(filled, (len(points), 1))
            rows[:, starts + elements.positions] = points
            return rows

        return self._on_own_scale(self._factorisation().terms(expand))

    def _on_own_scale(self, terms: Terms) -> Terms:
        """With the Jacobian of each observation that is modelled as in `log(y) ~ normal(m, s)`."""
        jacobian = np.zeros(len(terms.subjects))
        for piece in self._pieces.all:
            name, own = piece.subject or "", terms.subjects.names == piece.subject
            if piece.kind != "likelihood" or not piece.transforms or not own.any():
                continue
            if not set(piece.transforms) <= SCALES.keys():
                cause = f"{name} cannot be scored on its own scale, since the Jacobian of this transform is not known."
                mend = "Make the transformed outcome in transformed data."
                return replace(terms, inseparable=LacewingError(cause, piece.statement.location, mend))
            values, declaration = (
                self.outcomes[name].ravel(),
                declared([*self.program.data, *self.program.transformed_data])[name],
            )
            with staging():
                row = Row([self.constants.with_fixed_sizes(declaration)])
                is_own = modelled(row, self._pieces, self.constants, self._inputs, piece) & ~np.isnan(values)
                for scale in map(SCALES.__getitem__, piece.transforms):
                    jacobian[own] += np.where(is_own, scale.log_slope(values), 0.0)
                    values = scale.of(values)
        masses = (p for p in self._pieces.all if p.subject and p.is_of_counts)
        return replace(terms, jacobian=jacobian, counts={piece.subject or "" for piece in masses})

    @cached_property
    def outline(self) -> Outline:
        return outline(self.program, self._pieces)

    def for_new_data(self, data: Dataset) -> tuple[StanProgram, Mapping[str, str]]:
        with staging():
            kept = NewData(self.owner.written, self.constants, replaced(self.owner.data, data), self.gaps)
            return StanProgram(kept.program, load_data([data, kept.values]), self.owner.seed), {}

    def _factorisation(self) -> Factorisation:
        return Factorisation(self.program, self._pieces, self.constants, self._inputs, self.outcomes)

    def deviance(self) -> Callable[[Frame], Scalar]:
        """Gives the deviance in a frame that binds the unknowns."""
        return self._factorisation().deviance

    def fixed_priors(self) -> list[FixedPrior]:
        found = []
        for name, prior in self._priors.items():
            arguments, family, shape = prior.call.arguments[1:], family_of(prior.call.name), self._inputs.shapes[name]
            if family and not prior.loops and self._is_fixed(*arguments) and all(map(_needs_no_code, arguments)):
                with staging():
                    values = self.constants.compute(arguments, lambda f, given=arguments: tuple(map(f.value, given)))  # type: ignore[misc]
                    given = [np.broadcast_to(value, shape).ravel() for value in family.convert(*values)]
                found.append(
                    FixedPrior(name, np.arange(math.prod(shape)), prior.distribution, given, prior.call.location)
                )
        return found

    def blank_outcomes(self, data: Dataset) -> Arrays:
        blanks: dict[str, Floats] = {}
        for position, declaration in enumerate(self.program.data):
            if declaration.name in self.outcomes and declaration.name not in data:
                earlier = Constants()
                with staging():
                    read_data(
                        replace(self.program, data=self.program.data[:position]), load_data([data, blanks]), earlier
                    )
                    sized = earlier.with_fixed_sizes(declaration)
                blanks[sized.name] = np.full(Part(sized.name, sized.declared).fixed_shape, np.nan)
        return blanks

    def simulate(
        self, wanted: Sequence[str], forgotten: Collection[str], given: Arrays, count: int, rng: np.random.Generator
    ) -> dict[str, Floats]:
        from lacewing.languages.stan.joint.simulation import Simulation

        values = {}
        for name, shape in {**self._inputs.shapes, **{n: v.shape for n, v in self.outcomes.items()}}.items():
            values[name] = np.broadcast_to(given.get(name, np.nan), (count, *shape))
            if name in self.outcomes or name in self.gaps:
                seen = self._data(name)
                if name in forgotten and name in self.outcomes:
                    seen = np.where(np.isnan(self.outcomes[name]), seen, np.nan)
                values[name] = np.where(np.isnan(seen), values[name], seen)
        unread = {name: np.isnan(self._data(name)).ravel() for name in self.outcomes}
        unread |= {name: np.asarray(missing.unread) for name, missing in self.gaps.items()}
        return Simulation(self.program, self._pieces, self.constants, values, unread).run(wanted, rng)

    def objective(self, recorded: list[Quantity], flattened: Collection[str]) -> Target:
        from lacewing.languages.stan.joint.objective import compile_objective

        return compile_objective(
            self.program, self._pieces, self.constants, self.owner.fitted_layout, recorded, flattened
        )


def _needs_no_code(argument: syntax.Expression) -> bool:
    return not any(getattr(node, "function", None) for node in syntax.walk(argument))
