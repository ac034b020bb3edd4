"""Relations with ~: factors for what is observed, and draws for what is not."""

import math
from dataclasses import replace

import numpy as np

from lacewing.common.arrays import Mask
from lacewing.common.errors import LacewingError, suggestion
from lacewing.graph.expressions import Block, Const, Expr, Length, Read, settled, take
from lacewing.graph.folding import known_values
from lacewing.graph.free_elements import free_elements
from lacewing.graph.slots import Slots
from lacewing.graph.statements import RandomVariable, Statement, slots_of
from lacewing.languages.bugs import distributions
from lacewing.languages.bugs.dialects import JAGS, NIMBLE, OPENBUGS, Reading
from lacewing.languages.bugs.distributions import Law
from lacewing.languages.bugs.functions import whole_numbers
from lacewing.languages.bugs.kriging import PREDICTIONS, prediction
from lacewing.languages.bugs.lowering import Lowering, Scope, refuse_keywords
from lacewing.languages.bugs.node_functions import Sources
from lacewing.languages.bugs.observable import OBSERVABLE, Observables
from lacewing.languages.bugs.shapes import conform, describe, require_same, shape_of, squeezed
from lacewing.languages.bugs.spatial import FIELDS
from lacewing.languages.bugs.syntax import Apply, Bounds, Name, Relation
from lacewing.library import continuous, discrete, fractional, multivariate
from lacewing.library.distribution import Distribution
from lacewing.library.multivariate.common import UNIT_TOLERANCE
from lacewing.library.restriction import confined, stated_likelihood

UPPER_LKJ = "dlkj_corr_cholesky"  # NIMBLE's factor is the transpose of the library's
_SPECIAL = (*OBSERVABLE, *FIELDS, *PREDICTIONS, UPPER_LKJ)
_FRACTIONAL = {discrete.binomial: fractional.binomial, discrete.poisson: fractional.poisson}
ROUNDING_OF_A_SHARE = 0.005


def _call(relation: Relation) -> Apply:
    assert isinstance(relation.value, Apply)
    return relation.value


def _cannot_be_bounded(bounds: Bounds, call: Apply) -> LacewingError:
    cause = f"{bounds.kind}(,) cannot be used with {call.name}"
    return LacewingError(cause, call.location, "Bound single elements with dinterval instead.")


class Stochastic:
    def __init__(
        self, lowering: Lowering, slots: Slots, statements: list[Statement], reading: Reading, sources: Sources
    ) -> None:
        self.lowering, self.slots, self.statements, self.reading = lowering, slots, statements, reading
        self.observables, self.sources = Observables(lowering, slots, statements), sources

    def _special(self, call: Apply) -> str:
        """The name of what is not in the table of laws, where the user's own come first."""
        return call.name if call.name in _SPECIAL and call.name not in self.lowering.laws else ""

    def _law(self, call: Apply) -> Law:
        laws = self.lowering.laws
        if law := laws.get(f"{call.name} of {len(call.args)}") or laws.get(call.name):
            refuse_keywords(call)
            return law
        if call.name in distributions.LEFT_OUT:
            raise LacewingError(f"lacewing does not have the distribution {call.name}", call.location)
        mend = suggestion(call.name, [*(name for name in laws if " " not in name and "(" not in name), *_SPECIAL])
        if call.name in self.lowering.builtins:
            mend = "To define a node by a function, write <- in place of ~."
        mend = (
            mend or "A distribution of your own, such as a nimbleFunction, is written in Python and put in extensions."
        )
        raise LacewingError(f"there is no distribution called {call.name}", call.location, mend)

    def may_give_array(self, relation: Relation) -> bool:
        if special := self._special(call := _call(relation)):
            return special in (*FIELDS, "dsum", "spatial.pred", UPPER_LKJ)
        return self._law(call).distribution.rank > 0

    def shape(self, relation: Relation, scope: Scope) -> tuple[Length, ...]:
        if (special := self._special(call := _call(relation))) == "dsum":
            return shape_of(self.lowering.value(call, scope))
        if special in FIELDS:
            return FIELDS[special].shape(scope.at(call).builder, special, self._values(call, scope))
        return self._applied(call, scope)[2]

    def _values(self, call: Apply, scope: Scope) -> list[Expr]:
        return [self.lowering.value(arg, scope) for arg in call.args]

    def _applied(self, call: Apply, scope: Scope) -> tuple[Distribution, tuple[Expr, ...], tuple[Length, ...]]:
        """The library's distribution, its parameters, and the shape of a value."""
        builder, special = scope.at(call).builder, self._special(call)
        if not special:
            law = self._law(call)
            return law.distribution, *law.arguments(builder, call.name, self._values(call, scope))
        refuse_keywords(call)
        if special == UPPER_LKJ:
            parameters, _ = Law(multivariate.lkj_cholesky, "eta p").arguments(
                builder, special, self._values(call, scope)
            )
            size = settled(np.maximum(whole_numbers(builder, parameters[1], f"the p of {special}"), 0))
            return multivariate.lkj_cholesky, parameters, (size, size)
        if special not in PREDICTIONS:
            raise LacewingError(f"lacewing does not have the density of {special} as a function", call.location)
        if len(call.args) != 4 or not isinstance(call.args[3], Name):
            raise LacewingError(f"{special} is written as {special}(mean, x, y, S[])", call.location)
        (_, relation, own), *others = self.sources(call.args[3], scope)
        if others:
            raise LacewingError(f"the nodes that {special} predicts from must share one relation", call.location)
        process = _call(relation)
        return prediction(builder, special, self._values(call, scope), process.name, self._values(process, own))

    def law_of(self, relation: Relation, scope: Scope) -> tuple[Distribution, tuple[Expr, ...]]:
        """With any truncation, but without censoring, which is no part of a distribution."""
        law, args, _ = self._applied(_call(relation), scope)
        if relation.bounds and relation.bounds.kind == "T" and not law.rank:
            return confined(law, True), (*self._ends(relation.bounds, scope), *args)
        return law, args

    def lower(self, relation: Relation, scope: Scope, target: Read | Block) -> None:
        call, builder = _call(relation), scope.builder
        for slot in slots_of(target)[
            (self.slots.known[slots_of(target)] & np.isnan(self.slots.values[slots_of(target)]))
        ][:1]:
            raise LacewingError(f"{self.slots.label(slot)} works out as not a number", builder.location)
        if (special := self._special(call)) in (*OBSERVABLE, *FIELDS):
            refuse_keywords(call)
            if relation.bounds:
                raise _cannot_be_bounded(relation.bounds, call)
            if special in FIELDS:
                FIELDS[special].lower(scope.at(call).builder, special, target, self._values(call, scope))
            else:
                self.observables.lower(call, scope, target)
            return
        distribution, parameters, shape = self._applied(call, scope)
        if not shape and isinstance(target, Block) and (target.sizes != 1).any():
            cause = (
                f"{call.name} gives a single number, not {describe(target.shape, int(np.argmax(target.sizes != 1)))}"
            )
            raise LacewingError(cause, builder.location, "Put the relation in a for loop.")
        require_same(builder, shape_of(target), shape, f"the sizes of {relation.target.name} and of {call.name}")
        target = Block.packed(Read(slots_of(target)), builder.count, shape) if shape else Read(slots_of(target))
        if special == UPPER_LKJ and isinstance(target, Block):
            target = builder.transposed(target)
        draw = RandomVariable(
            count=builder.count, location=builder.location, target=target, distribution=distribution, args=parameters
        )
        if not shape:
            self._lower_scalar(draw, relation, scope)
        elif relation.bounds:
            self._lower_bounded_array(draw, relation.bounds, call, scope)
        else:
            self._lower_array(draw)

    def _ends(self, bounds: Bounds, scope: Scope, rank: int | None = 0) -> list[Expr]:
        ends = [
            Const(far) if end is None else self.lowering.value(end, scope)
            for end, far in ((bounds.lower, -math.inf), (bounds.upper, math.inf))
        ]
        return ends if rank is None else [conform(scope.builder, end, rank, "a bound") for end in ends]

    def _lower_scalar(self, draw: RandomVariable, relation: Relation, scope: Scope) -> None:
        is_observed = self.slots.known[draw.slots]
        if draw.distribution is stated_likelihood and not is_observed.all():
            cause = f"{self.slots.label(draw.slots[np.argmin(is_observed)])} has dloglik, so it must be given as data"
            raise LacewingError(cause, draw.location, "Any value will do, such as 0.")
        if not (bounds := relation.bounds):
            self._observe(draw, is_observed & ~self._observe_fractions(draw, is_observed))
            self.statements += draw.where(~is_observed)
            return
        ends = self._ends(bounds, scope)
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
        """I(,) is censoring in OpenBUGS, and truncation in NIMBLE. So it is in JAGS, where the parameters are fixed."""
        reading, is_fixed = self.reading, ~draw.reading(~self.slots.known)
        if not is_fixed.all():
            reading.allowing.discard(JAGS)
            cause = "I(,) can be read in two ways: it is T(,) in NIMBLE, but C(,) in OpenBUGS"
            reading.doubt(cause, draw.location, "Write T(,) or C(,)", earlier=OPENBUGS, apart=NIMBLE)
        differs = is_fixed & replace(draw, args=tuple(ends)).reading(~self.slots.known)
        if not draw.distribution.log_cdf:
            return np.zeros(draw.count, bool)
        if differs.any():
            cause = "I(,) with an unknown bound can be read in two ways: it is T(,) in JAGS, but C(,) in OpenBUGS"
            reading.doubt(cause, draw.location, "Write T(,) or C(,)", earlier=OPENBUGS)
        return (differs & (not reading.is_openbugs)) | (reading.dialect == NIMBLE)

    def _observe_fractions(self, draw: RandomVariable, is_observed: Mask) -> Mask:
        """OpenBUGS takes counts that are not whole as they are. Gives the rows that it has dealt with."""
        rows = np.zeros(draw.count, bool)
        if draw.distribution in _FRACTIONAL and is_observed.any():
            counts = [self.slots.values[draw.slots], *(known_values(n, draw.count, self.slots) for n in draw.args[:-1])]
            rows = is_observed & np.any([values > np.floor(values) for values in counts], axis=0)
            self.reading.has_fractional_counts |= bool(rows.any())
            rows &= self.reading.allows_fractional_counts
            self._observe(replace(draw, distribution=_FRACTIONAL[draw.distribution]), rows)
        return rows

    def _lower_bounded_array(self, draw: RandomVariable, bounds: Bounds, call: Apply, scope: Scope) -> None:
        """Each missing element moves between its own bounds, under the joint density."""
        if draw.distribution.constraint != "none" or draw.distribution.discrete:
            raise _cannot_be_bounded(bounds, call)
        assert isinstance(draw.target, Block)
        (owners, targets), ends = draw.outputs(), self._ends(bounds, scope, None)
        is_truncated = bounds.kind == "T" or (bounds.kind == "I" and self.reading.dialect == NIMBLE)
        if is_truncated and replace(draw, args=(*ends, *draw.args)).reading(~self.slots.known).any():
            cause = f"{call.name} can be truncated only where its parameters and bounds are fixed"
            raise LacewingError(cause, call.location, "For values that were seen to lie within bounds, write C(,).")
        for k, end in enumerate(ends):
            if squeezed(shape_of(end)):
                require_same(
                    scope.builder, draw.target.shape, shape_of(end), f"the sizes of {call.name} and of a bound"
                )
                ends[k] = scope.builder.as_vector(end).unshared().body
            else:
                ends[k] = take(conform(scope.builder, end, 0, "a bound"), owners)
        elements = RandomVariable(
            count=len(targets), location=draw.location, target=Read(targets),
            distribution=confined(continuous.flat, False), args=tuple(ends),
        )  # fmt: skip
        is_observed = draw.writing(self.slots.known)
        self._observe(draw, is_observed)
        self.statements += [part.as_factor(part.target) for part in draw.where(~is_observed)]
        self.statements += elements.where(~self.slots.known[targets])
        for part in elements.where(self.slots.known[targets] & is_truncated):
            self.statements.append(part.as_factor(self.slots.resolve(part.target)))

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
