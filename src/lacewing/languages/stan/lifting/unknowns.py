"""Parameters and missing data as random variables: with the first density that they are given, or else flat."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lacewing.common.arrays import Ints, Mask
from lacewing.common.errors import Location
from lacewing.graph.dependencies import on_cycles
from lacewing.graph.expressions import Block, Const, Expr, Read, distinct_rows, is_constant, take
from lacewing.graph.folding import constant_values
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Factor, RandomVariable, Statement, first_slots
from lacewing.graph.supports import fixed_bounds
from lacewing.languages.stan.builtins.constraints import TRANSFORMS, require_possible_size
from lacewing.languages.stan.lifting.terms import Addend
from lacewing.languages.stan.lowering.declarations import Part
from lacewing.library import continuous, discrete
from lacewing.library.restriction import confined, flat_on, stretched_flat, whole_numbers

OPEN = Const(-math.inf), Const(math.inf)


def declared_variable(part: Part, location: Location, slots: Ints, ends: Sequence[Expr]) -> RandomVariable:
    """Flat, under its declared transform. `ends` are its bounds, or its offset and multiplier, for each slot."""
    declared, shape = part.declared, part.fixed_shape
    if declared.kind in TRANSFORMS:
        transform, inner = TRANSFORMS[declared.kind], shape[len(declared.array_sizes) :]
        require_possible_size(declared.kind, inner, location)
        count = math.prod(shape[: len(declared.array_sizes)]) if len(slots) else 0
        target = Block.packed(Read(slots), count, inner)
        law = flat_on(transform.name, len(inner))
        return RandomVariable(count=count, location=location, target=target, distribution=law, args=())
    law, args = whole_numbers if declared.kind == "int" else continuous.flat, tuple(ends)
    if declared.offset or declared.multiplier:
        law = stretched_flat
    elif args == OPEN:
        args = ()
    else:
        law = confined(law, False)
    return RandomVariable(count=len(slots), location=location, target=Read(slots), distribution=law, args=args)


def in_stans_order(variable: RandomVariable, part: Part) -> RandomVariable:
    """Arrays run row by row, but matrices column by column."""
    if part.declared.kind != "matrix":
        return variable
    return variable.take(np.arange(variable.count).reshape(part.fixed_shape).swapaxes(-1, -2).ravel())


def as_uniform(variable: RandomVariable) -> RandomVariable:
    """Where it is flat between fixed bounds. Strategies know that distribution."""
    if variable.distribution is confined(continuous.flat, False) and all(map(is_constant, variable.args)):
        lower, upper = (constant_values(end, variable.count) for end in variable.args)
        if np.isfinite([lower, upper]).all() and (lower < upper).all():
            return replace(variable, distribution=continuous.uniform)
    return variable


@dataclass
class _Claim:
    """Rows of a factor that have become random variables."""

    addend: Addend
    variable: RandomVariable


class Unknowns:
    def __init__(self, slots: Slots, declared: Sequence[RandomVariable]) -> None:
        self.slots, self.declared = slots, declared
        self.owners, self.rows = np.full(slots.count, -1, np.int32), np.zeros(slots.count, np.int32)
        for position, variable in enumerate(declared):
            rows, own = variable.outputs()
            self.owners[own], self.rows[own] = position, rows
        self.claims: list[_Claim] = []

    def absorb(self, addends: Sequence[Addend], is_open: Mask, others: Sequence[Statement]) -> list[Addend]:
        """Gives the addends that remain. `others` are the definitions, through which a cycle might run."""
        rest, is_open = list[Addend](), is_open & (self.owners >= 0)
        for addend in addends:
            value = addend.factor.value
            if not (addend.is_plain and isinstance(getattr(value, "body", value), Read)):
                rest.append(addend)
                continue
            firsts, is_taken = first_slots(value), np.zeros(addend.factor.count, bool)  # type: ignore[arg-type]
            is_first = np.zeros_like(is_taken)
            is_first[distinct_rows(firsts)[0]] = True
            owners = np.where(is_open[firsts] & is_first, self.owners[firsts], -1)
            for owner in np.unique(owners[owners >= 0]):
                (part,) = addend.where(owners == owner)
                if variable := self._with_prior(self.declared[owner], part.factor, is_open):
                    self.claims.append(_Claim(part, variable))
                    is_taken |= owners == owner
                    is_open[variable.slots] = False
            rest += addend.where(~is_taken)
        return rest + self._release_cycles(others)

    def _with_prior(self, declared: RandomVariable, prior: Factor, is_open: Mask) -> RandomVariable | None:
        law, own, target = prior.distribution, declared.distribution, prior.value
        assert isinstance(target, Read | Block)
        variable = RandomVariable(
            count=prior.count, location=prior.location, target=target, distribution=law, args=prior.args
        )
        if law.discrete != own.discrete or law.constraint != own.constraint:
            return None
        if isinstance(target, Block):
            variable = replace(variable, target=target.unshared())
            slots = variable.slots
            is_whole = (
                is_open[slots].all() and len(np.unique(slots)) == len(slots) and not (declared.args or law.discrete)
            )
            if own.rank:
                is_whole = is_whole and np.array_equal(declared.take(self.rows[first_slots(target)]).slots, slots)
            return variable if is_whole and (self.owners[slots] == self.owners[slots[0]]).all() else None
        if law is discrete.discrete_uniform and not all(map(is_constant, prior.args)):
            return None  # it could go below 0, which no other count with unknown bounds does
        ends = [take(end, self.rows[target.slots]) for end in declared.args]
        if ends and all(map(is_constant, ends)):
            least, greatest = fixed_bounds(law, prior.args, prior.count)
            lower, upper = (constant_values(end, prior.count) for end in ends)
            ends = [] if (lower <= least).all() and (upper >= greatest).all() else ends
        return replace(variable, distribution=confined(law, False), args=(*ends, *prior.args)) if ends else variable

    def _release_cycles(self, others: Sequence[Statement]) -> list[Addend]:
        """Densities that refer to one another are only factors."""
        released: list[Addend] = []
        while True:
            on_cycle = on_cycles([*others, *self.variables()], self.slots.count)
            cyclic = [claim for claim in self.claims if on_cycle[claim.variable.slots].any()]
            if not cyclic:
                return released
            released += [claim.addend for claim in cyclic]
            self.claims = [claim for claim in self.claims if not any(claim is other for other in cyclic)]

    @property
    def claimed(self) -> Mask:
        return self.slots.written_by(claim.variable for claim in self.claims)

    def variables(self) -> list[RandomVariable]:
        claimed = self.claimed
        flat = [part for variable in self.declared for part in variable.where(~variable.writing(claimed))]
        return [*flat, *(claim.variable for claim in self.claims)]
