"""Relations with ~: factors for what is observed, and draws for what is not."""

import math
from dataclasses import replace

import numpy as np

from lacewing.common.arrays import Mask
from lacewing.common.errors import LacewingError, suggestion
from lacewing.graph.expressions import Block, Const, Expr, Length, Read, take
from lacewing.graph.folding import known_values
from lacewing.graph.free_elements import free_elements
from lacewing.graph.slots import Slots
from lacewing.graph.statements import RandomVariable, Statement, slots_of
from lacewing.languages.bugs import distributions
from lacewing.languages.bugs.dialects import OPENBUGS, Reading
from lacewing.languages.bugs.distributions import Law
from lacewing.languages.bugs.lowering import Lowering, Scope
from lacewing.languages.bugs.observable import OBSERVABLE, Observables
from lacewing.languages.bugs.shapes import conform, describe, require_same, shape_of
from lacewing.languages.bugs.spatial import lower_car_normal
from lacewing.languages.bugs.syntax import Apply, Relation
from lacewing.library import continuous, multivariate
from lacewing.library.multivariate.common import UNIT_TOLERANCE
from lacewing.library.restriction import confined, stated_likelihood

CAR_NORMAL = "car.normal"
ROUNDING_OF_A_SHARE = 0.005


def _call(relation: Relation) -> Apply:
    assert isinstance(relation.value, Apply)
    return relation.value


class Stochastic:
    def __init__(self, lowering: Lowering, slots: Slots, statements: list[Statement], reading: Reading) -> None:
        self.lowering, self.slots, self.statements, self.reading = lowering, slots, statements, reading
        self.observables = Observables(lowering, slots, statements)

    def _law(self, call: Apply) -> Law:
        if call.name in self.lowering.laws:
            return self.lowering.laws[call.name]
        if call.name in distributions.LEFT_OUT:
            raise LacewingError(f"lacewing does not have the distribution {call.name}", call.location)
        known = [*self.lowering.laws, *OBSERVABLE, CAR_NORMAL]
        mend = (
            "To define a node by a function, write <- in place of ~." if call.name in self.lowering.builtins else None
        )
        raise LacewingError(
            f"there is no distribution called {call.name}", call.location, mend or suggestion(call.name, known)
        )

    def may_give_array(self, relation: Relation) -> bool:
        call = _call(relation)
        return call.name in (CAR_NORMAL, "dsum") or (
            call.name not in OBSERVABLE and self._law(call).distribution.rank > 0
        )

    def shape(self, relation: Relation, scope: Scope) -> tuple[Length, ...]:
        call = _call(relation)
        if call.name == "dsum":
            return shape_of(self.lowering.value(call, scope))
        args = [self.lowering.value(arg, scope) for arg in call.args]
        if call.name == CAR_NORMAL:
            return shape_of(args[-2]) if len(args) > 1 else ()
        return self._law(call).arguments(scope.at(call).builder, call.name, args)[1]

    def lower(self, relation: Relation, scope: Scope, target: Read | Block) -> None:
        call, builder = _call(relation), scope.builder
        for slot in slots_of(target)[
            (self.slots.known[slots_of(target)] & np.isnan(self.slots.values[slots_of(target)]))
        ][:1]:
            raise LacewingError(f"{self.slots.label(slot)} works out as not a number", builder.location)
        is_plain = call.name not in (*OBSERVABLE, CAR_NORMAL)
        if relation.bounds and not (is_plain and self._law(call).distribution.rank == 0):
            cause = f"{relation.bounds.kind}(,) cannot be used with {call.name}"
            raise LacewingError(cause, call.location, "Bound single elements with dinterval instead.")
        if call.name in OBSERVABLE:
            self.observables.lower(call, scope, target)
            return
        args = [self.lowering.value(arg, scope) for arg in call.args]
        if call.name == CAR_NORMAL:
            lower_car_normal(scope.at(call).builder, target, args)
            return
        law = self._law(call)
        parameters, shape = law.arguments(scope.at(call).builder, call.name, args)
        if not shape and isinstance(target, Block) and (target.sizes != 1).any():
            cause = (
                f"{call.name} gives a single number, not {describe(target.shape, int(np.argmax(target.sizes != 1)))}"
            )
            raise LacewingError(cause, builder.location, "Put the relation in a for loop.")
        require_same(builder, shape_of(target), shape, f"the sizes of {relation.target.name} and of {call.name}")
        target = Block.packed(Read(slots_of(target)), builder.count, shape) if shape else Read(slots_of(target))
        draw = RandomVariable(
            count=builder.count,
            location=builder.location,
            target=target,
            distribution=law.distribution,
            args=parameters,
        )
        if shape:
            self._lower_array(draw)
        else:
            self._lower_scalar(draw, relation, scope)

    def _lower_scalar(self, draw: RandomVariable, relation: Relation, scope: Scope) -> None:
        is_observed = self.slots.known[draw.slots]
        if draw.distribution is stated_likelihood and not is_observed.all():
            cause = f"{self.slots.label(draw.slots[np.argmin(is_observed)])} has dloglik, so it must be given as data"
            raise LacewingError(cause, draw.location, "Any value will do, such as 0.")
        if not (bounds := relation.bounds):
            self._observe(draw, is_observed)
            self.statements += draw.where(~is_observed)
            return
        ends = [
            Const(far) if end is None else conform(scope.builder, self.lowering.value(end, scope), 0, "a bound")
            for end, far in ((bounds.lower, -math.inf), (bounds.upper, math.inf))
        ]
        is_truncated = (
            self._truncated_by_i(draw, ends) if bounds.kind == "I" else np.full(draw.count, bounds.kind == "T")
        )
        if is_truncated.any() and draw.distribution is not continuous.flat and not draw.distribution.log_cdf:
            raise LacewingError(f"T(,) needs a CDF, and {_call(relation).name} has none", draw.location)
        truncated, censored = (
            replace(draw, distribution=confined(draw.distribution, is_normalised), args=(*ends, *draw.args))
            for is_normalised in (True, False)
        )
        self._observe(truncated, is_truncated & is_observed)
        self._observe(draw, ~is_truncated & is_observed)  # censoring says nothing more of a value that was seen
        self.statements += [
            *truncated.where(is_truncated & ~is_observed),
            *censored.where(~is_truncated & ~is_observed),
        ]

    def _truncated_by_i(self, draw: RandomVariable, ends: list[Expr]) -> Mask:
        """I(,) is censoring in OpenBUGS. JAGS takes it as truncation, but only where the parameters are fixed."""
        is_fixed = ~draw.reading(~self.slots.known)
        if not is_fixed.all():
            self.reading.signs.add(OPENBUGS)
        differs = is_fixed & replace(draw, args=tuple(ends)).reading(~self.slots.known)
        if not differs.any() or not draw.distribution.log_cdf:
            return np.zeros(draw.count, bool)
        cause = "I(,) with an unknown bound can be read in two ways: it is T(,) in JAGS, but C(,) in OpenBUGS"
        self.reading.doubt(cause, draw.location, "Write T(,) or C(,)", earlier=OPENBUGS)
        return differs & self.reading.is_jags

    def _observe(self, draw: RandomVariable, rows: Mask) -> None:
        self.statements += [part.as_factor(self.slots.resolve(part.target), "likelihood") for part in draw.where(rows)]

    def _lower_array(self, draw: RandomVariable) -> None:
        is_missing = draw.writing(~self.slots.known)
        is_observed = draw.writing(self.slots.known)
        is_rounded = self._has_rounded_shares(draw)
        self._observe(draw, is_observed & ~is_rounded)
        self._observe(replace(draw, distribution=multivariate.dirichlet_of_rounded), is_rounded)
        for part in draw.where(~is_observed):
            self.statements += self._without_zeros(part) if draw.distribution is multivariate.dirichlet else [part]
        for part in draw.where(is_observed & is_missing):
            self.statements += free_elements(part, self.slots)

    def _has_rounded_shares(self, draw: RandomVariable) -> Mask:
        """Shares are often recorded to two or three digits. JAGS and OpenBUGS take them as they are."""
        if draw.distribution is not multivariate.dirichlet:
            return np.zeros(draw.count, bool)
        owners, targets = draw.outputs()
        miss = np.abs(np.bincount(owners, self.slots.values[targets], draw.count) - 1)
        return (miss > UNIT_TOLERANCE) & (miss <= ROUNDING_OF_A_SHARE * np.bincount(owners) + UNIT_TOLERANCE)

    def _without_zeros(self, draw: RandomVariable) -> list[RandomVariable]:
        """A concentration of 0 fixes a share at 0."""
        assert isinstance(draw.args[0], Block) and isinstance(draw.target, Block)
        alpha, (owners, targets) = draw.args[0].unshared(), draw.outputs()
        is_kept = known_values(alpha.body, alpha.count, self.slots) != 0
        sizes = np.bincount(owners[is_kept], minlength=draw.count)
        if not sizes.all():
            raise LacewingError("the concentrations of ddirch are all 0", draw.location)
        if is_kept.all() and sizes.min() > 1:
            return [draw]
        self.slots.set(targets[~is_kept], 0.0)
        self.slots.set(targets[is_kept & (sizes == 1)[owners]], 1.0)
        bodies = Read(targets[is_kept]), take(alpha.body, np.flatnonzero(is_kept))
        target, kept = (Block.packed(body, draw.count, (sizes,)) for body in bodies)
        return replace(draw, target=target, args=(kept,)).where(sizes > 1)

    def finish(self) -> None:
        self.observables.finish()
