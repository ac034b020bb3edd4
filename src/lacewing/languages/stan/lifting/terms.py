"""What a step adds to the log density. A built-in density keeps its distribution, and has a row for each outcome."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lacewing.common.arrays import Ints, Mask
from lacewing.compiler.builder import Module
from lacewing.compiler.intrinsics import select
from lacewing.compiler.ir import Node
from lacewing.graph import functions
from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import Block, Column, Const, Expr, Function, Read, renamed, spread, take
from lacewing.graph.folding import call, constant_values, refold
from lacewing.graph.opaque import OpaqueFunction
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Factor, first_slots
from lacewing.languages.stan import syntax
from lacewing.languages.stan.builtins import families
from lacewing.languages.stan.builtins.distributions import FUNCTIONS, family_of
from lacewing.languages.stan.builtins.families import Family
from lacewing.languages.stan.lifting.expressions import Scope, UnknownShape, first_axis, require_same
from lacewing.languages.stan.lifting.pieces import TAILS, Piece
from lacewing.languages.stan.lifting.slicing import adds_to_target
from lacewing.languages.stan.lifting.variation import Unliftable
from lacewing.languages.stan.lowering.usage import root_name
from lacewing.languages.stan.runtime.context import Context, Site
from lacewing.library.multivariate.common import UNIT_TOLERANCE
from lacewing.library.restriction import confined, stated_likelihood
from lacewing.library.vectors import softmax

_SOFTMAX = Function("softmax", softmax)
_IS_ONE = Function("simplex", lambda total: select(abs(total - 1.0) <= UNIT_TOLERANCE, 0.0, -math.inf))
WITHIN = Function("bounds", lambda x, lower, upper: select((lower <= x) & (x <= upper), 0.0, -math.inf))


@dataclass(frozen=True, eq=False)
class Addend:
    """A factor, times a weight, in the rows where a guard is not 0. Its subjects are -1 where it has no one place."""

    factor: Factor
    piece: Piece | None  # None for a check
    weight: Expr | None = None
    guard: Expr | None = None

    @property
    def is_density(self) -> bool:
        return self.factor.distribution is not stated_likelihood

    @property
    def is_plain(self) -> bool:
        return self.is_density and self.weight is None and self.guard is None

    def where(self, rows: Mask) -> list["Addend"]:
        kept = np.flatnonzero(rows)
        weight, guard = (part and take(part, kept) for part in (self.weight, self.guard))
        return [self] if rows.all() else [Addend(f, self.piece, weight, guard) for f in self.factor.where(rows)]

    def renamed(self, names: Ints) -> "Addend":
        weight, guard = (part and renamed(part, names) for part in (self.weight, self.guard))
        return Addend(self.factor.map(lambda expr: renamed(expr, names)), self.piece, weight, guard)

    def settled(self, slots: Slots) -> list["Addend"]:
        """Without the guard in the rows where the data decide it."""
        if self.guard is None:
            return [self]
        is_open = replace(self.factor, value=self.guard, args=()).reading(~slots.known)
        result = self.where(is_open)
        for part in self.where(~is_open):
            assert part.guard is not None
            holds = constant_values(refold(part.guard, part.factor.count, slots), part.factor.count) != 0
            result += replace(part, guard=None).where(holds)
        return result

    def as_factor(self) -> Factor:
        factor = self.factor
        if self.weight is None and self.guard is None:
            return factor
        term = factor.args[0]
        if self.is_density:
            term = call(functions.density_of(factor.distribution), factor.inputs, factor.count)
        if self.weight is not None:
            term = call(functions.MULTIPLY, (self.weight, term), factor.count)
        if self.guard is not None:
            term = call(functions.IF_ELSE, (self.guard, term, Const(0.0)), factor.count)
        return replace(factor, value=Const(0.0), distribution=stated_likelihood, args=(term,))


def stated(builder: ExpressionBuilder, term: Expr, subjects: Ints | None = None) -> Factor:
    return Factor(
        count=builder.count, location=builder.location, value=Const(0.0), distribution=stated_likelihood, args=(term,),
        subject=np.full(builder.count, -1) if subjects is None else subjects,
    )  # fmt: skip


def density_in(statement: syntax.Statement) -> tuple[syntax.Call, syntax.Expression | None] | None:
    """A built-in density with all its constants, and its weight, where the statement adds just that."""
    value = statement.density if isinstance(statement, syntax.Tilde) else getattr(statement, "value", None)
    pairs: list[tuple[Any, Any]] = [(value, None)]
    if isinstance(value, syntax.Binary) and value.operator == "*" and value.type.is_scalar:
        pairs = [(value.left, value.right), (value.right, value.left)]
    is_plain = (isinstance(c, syntax.Call) and not (c.function or c.roles) and family_of(c.name) for c, _ in pairs)
    return next((pair for pair, is_it in zip(pairs, is_plain, strict=True) if is_it), None)


class Terms:
    def __init__(self, scope: Scope, piece: Piece | None, guard: Expr | None, simplexes: set[str]) -> None:
        self.scope, self.piece, self.guard, self.simplexes = scope, piece, guard, simplexes
        self.addends: list[Addend] = []

    def add(
        self, factor: Factor, owners: Ints | None = None, weight: Expr | None = None, is_check: bool = False
    ) -> None:
        weight, guard = (
            part if part is None or owners is None else take(part, owners) for part in (weight, self.guard)
        )
        piece = None if is_check else self.piece
        transforms = tuple(piece.transforms) if piece and factor.outcome else ()
        factor = replace(factor, role=piece.role if piece else "constraint", transforms=transforms)
        if factor.count:
            self.addends.append(Addend(factor, piece, weight, guard))

    def lift(self) -> list[Addend]:
        scope, statement = self.scope, self.scope.step.statement
        try:
            if found := density_in(statement):
                self._density(*found, getattr(statement, "truncation", None))
                return self.addends
            if (
                isinstance(statement, syntax.Increment)
                and self._adds_nothing_else()
                and self._by_element(statement.value)
            ):
                return self.addends
        except UnknownShape:
            self.addends = []
        if isinstance(statement, syntax.Print) and statement.action == "reject":
            term: Expr = Const(-math.inf)
        elif isinstance(statement, syntax.Tilde) and statement.truncation is None:
            term = scope.value(statement.density)
        elif isinstance(statement, syntax.Increment) and statement.value.type.is_scalar and self._adds_nothing_else():
            term = scope.value(statement.value)
        else:
            code = scope.code([statement])[0]
            law = code.as_distribution(lambda slots: statement.location)
            term = scope.builder.call(OpaqueFunction("statements", law.log_density), Const(0.0), *code.arguments)
        self._add_stated(scope.builder, term, self._places())
        return self.addends

    def _add_stated(self, builder: ExpressionBuilder, term: Expr, places: Any, owners: Ints | None = None) -> None:
        factor = stated(builder, term, places.slots if isinstance(places, Read) else None)
        self.add(replace(factor, outcome=places if isinstance(places, Read) or self._is_one() else None), owners)

    def _is_one(self) -> bool:
        """Whether a container is one observation. A user's density of a whole variable may well hold many."""
        piece = self.piece
        if piece is None or piece.outcome is None or piece.kind == "prior":
            return True
        if piece.density and piece.density.function is None:
            family = family_of(piece.density.name)
            return family is not None and family.distribution.rank == piece.outcome.type.rank
        return isinstance(piece.outcome, syntax.Index) and self.scope.count > 1

    def _by_element(self, value: syntax.Expression) -> bool:
        """A container, or a CDF of containers, adds a term for each element."""
        scope, places = self.scope, None
        stem, _, suffix = getattr(value, "name", "").rpartition("_")
        if value.type.rank:
            terms = scope.value(value)
        elif isinstance(value, syntax.Call) and not value.function and f"_{suffix}" in TAILS and stem != "uniform":
            if (
                not any(argument.type.rank for argument in value.arguments)
                or families.FAMILIES[stem].prepare is not Family.prepare
            ):
                return False
            site = Site(value.location, Context(), value.name)
            tail = Function(value.name, functools.partial(FUNCTIONS[value.name], site), may_be_infinite=True)
            terms, places = scope.each(tail, value.arguments, None), self._places()
        else:
            return False
        assert isinstance(terms, Block)
        owners = spread(terms.sizes)[0]
        own = places.unshared().body if isinstance(places, Block) else places and take(places, owners)
        self._add_stated(scope.builder.with_rows(len(owners)), terms.unshared().body, own, owners)
        return True

    def _adds_nothing_else(self) -> bool:
        return not adds_to_target(self.scope.step.statement.value)  # type: ignore[attr-defined]

    def _places(self) -> Read | Block | None:
        """The slots of the data or the parameter that the piece is of."""
        if self.piece is None or self.piece.outcome is None:
            return None
        try:
            variable, times, offsets, shape = self.scope.place(self.piece.outcome)
        except Unliftable:
            return None
        slots = Read(variable.slots(times, offsets))
        return Block.packed(slots, self.scope.count, shape) if shape else slots

    def _density(
        self, density: syntax.Call, weight: syntax.Expression | None, truncation: syntax.Truncation | None
    ) -> None:
        scope, family = self.scope, family_of(density.name)
        assert family is not None
        law = family.distribution
        outcome, *given = self._arguments(density, family)
        ranks = [law.rank, *(law.rank_of(k) for k in range(len(given)))]
        values, lengths = [outcome, *given], []
        for value, rank in zip(values, ranks, strict=True):
            if isinstance(value, Block) and len(value.shape) > rank:
                lengths.append(value.shape[:1])
                require_same(lengths[0], lengths[-1])
            if isinstance(value, Block) and isinstance(outcome, Block) and law.rank and rank:
                require_same(outcome.shape[-1:], value.shape[-1:])
        owners = spread(np.broadcast_to(lengths[0][0] if lengths else 1, scope.count))[0]
        builder = scope.builder.with_rows(len(owners))

        def by_outcome(value: Expr, rank: int) -> Expr:
            if isinstance(value, Block) and len(value.shape) > rank:
                return first_axis(value)[1]
            return take(value if isinstance(value, Block) or not lengths else scope.builder.stored(value), owners)

        x, *parameters = map(by_outcome, values, ranks)
        args = tuple(_converted(builder, family, parameters))
        if truncation:
            ends = ((truncation.lower, -math.inf), (truncation.upper, math.inf))
            law, args = (
                confined(law, True),
                (*(take(scope.value(e), owners) if e else Const(n) for e, n in ends), *args),
            )
        own: Any = None
        places = self._places()
        if isinstance(places, Block) and len(places.shape) == 2 and not law.rank:
            is_matrix = self.piece and self.piece.outcome and self.piece.outcome.type.base == "matrix"
            places = scope.builder.as_vector(scope.builder.transposed(places) if is_matrix else places)
        if places is not None and len(getattr(places, "shape", ())) == len(getattr(outcome, "shape", ())):
            own = by_outcome(places, law.rank)
        subjects = first_slots(own) if own else np.full(len(owners), -1)
        factor = Factor(
            count=len(owners), location=builder.location, value=x, distribution=law, args=args, subject=subjects
        )
        self.add(replace(factor, outcome=own), owners, scope.value(weight) if weight else None)

    def _arguments(self, density: syntax.Call, family: Family) -> list[Expr]:
        """The outcome, and the parameters as the family prepares them."""
        scope, law, arguments = self.scope, family.distribution, density.arguments
        if density.name.rpartition("_")[0] in families.LINEAR:
            at = 2 if law.name == "binomial" else 1
            covariates, intercept, coefficients = map(scope.value, arguments[at : at + 3])
            predictor = scope.elementwise(functions.ADD, [intercept, scope.product(covariates, coefficients)])
            return [*map(scope.value, arguments[:at]), predictor, *map(scope.value, arguments[at + 3 :])]
        if density.name.startswith("ordered_logistic_glm"):
            outcome, covariates, coefficients, cutpoints = map(scope.value, arguments)
            return [outcome, scope.product(covariates, coefficients), cutpoints]
        if density.name.startswith("categorical_logit_glm") and arguments[1].type.rank == 2:
            outcome, covariates, intercepts, coefficients = map(scope.value, arguments)
            products = scope.product(covariates, coefficients)
            return [outcome, scope.by_rows(functions.ADD, products, intercepts)]
        if density.name.startswith("wiener") and len(arguments) <= 6:
            return [*scope.values(arguments, None), Const(0.0)][:6]
        if not (law.rank or any(law.parameter_ranks)):
            values = scope.values(arguments, None)
        else:
            values = [outcome := scope.value(arguments[0])]
            for k, argument in enumerate(arguments[1:]):
                is_sized = law.rank and argument.type.rank == law.rank_of(k)
                values.append(scope.value(argument, outcome.shape[-1:] * argument.type.rank if is_sized else None))  # type: ignore[union-attr]
        first, last = values[min(1, len(values) - 1)], values[-1]
        if law.name.startswith("lkj") and isinstance(values[0], Block):
            values.append(Column(np.broadcast_to(values[0].shape[-1], scope.count) * 1.0))
        if family.counts_trials:
            values.append(scope.builder.call(functions.SUM, values[0]))
        if family.prepare in (families.factorised, families.square) and isinstance(last, Block):
            require_same(last.shape[:1], last.shape[1:])
            if family.prepare is families.factorised:
                values[-1] = scope.builder.array_call(functions.CHOLESKY, [last], last.shape)
        elif family.prepare is families.by_softmax and isinstance(first, Block):
            values[1] = scope.builder.array_call(_SOFTMAX, [first], first.shape)
        elif family.prepare is families.simplex:
            if root_name(arguments[1]) not in self.simplexes:
                check = scope.builder.call(_IS_ONE, scope.builder.call(functions.SUM, first))
                self.add(stated(scope.builder, check), is_check=True)
        elif family.prepare is not Family.prepare:
            raise UnknownShape
        return values


def _converted(builder: ExpressionBuilder, family: Family, parameters: Sequence[Expr]) -> list[Expr]:
    if family is families.FAMILIES["categorical_logit_glm"] and isinstance(logits := parameters[0], Block):
        return [builder.array_call(_SOFTMAX, [logits], logits.shape)]
    if family.convert is Family.convert:
        return list(parameters)
    return [
        builder.call(how[0], *(parameters[k] for k in how[1]))
        if isinstance(how, tuple)
        else parameters[how]
        if isinstance(how, int)
        else Const(how)
        for how in _conversions(family, len(parameters))
    ]


@functools.cache
def _conversions(family: Family, count: int) -> list[Any]:
    """For each of the library's parameters: the position of Stan's, a constant, or a function and its positions."""
    module = Module()
    with module.function("probe") as builder:
        given = [builder.load(builder.parameter(0, count), k) for k in range(count)]
        results = family.convert(*given)
    found: list[Any] = []
    for k, result in enumerate(results):
        if not isinstance(result, Node):
            found.append(float(result))
        elif result in given:
            found.append(given.index(result))
        elif result.op == "exp" and result.args[0] in given:
            found.append((functions.EXP, [given.index(result.args[0])]))
        elif result.op == "with_logs":
            found.append((functions.INVERSE_LOGIT, [count - 1]))
        else:
            found.append((Function("a parameter", lambda *values, k=k: family.convert(*values)[k]), range(count)))
    return found
