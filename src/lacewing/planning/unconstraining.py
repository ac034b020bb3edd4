"""Stepping an unknown on the log or logit scale, where its mass can lie nearer to a bound than a double can."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from lacewing.common.arrays import Floats, Ints
from lacewing.compiler.intrinsics import Rng
from lacewing.compiler.kernels import kernel
from lacewing.graph.expressions import Block, Call, Function, Read, is_constant
from lacewing.graph.folding import constant_values
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, RandomVariable, Statement
from lacewing.library import continuous, multivariate
from lacewing.library.distribution import Distribution
from lacewing.library.transforms import bounded, unbounded

# For a law: which parameters are the power of its density at a bound, and from what size the bound is out of reach.
_SHAPES: dict[Distribution, tuple[slice, float]] = {
    continuous.gamma: (slice(0, 1), 0.02),
    continuous.chi_square: (slice(0, 1), 0.04),
    continuous.generalised_gamma: (slice(0, 3, 2), 0.15),
    continuous.weibull: (slice(0, 1), 0.02),
    continuous.beta: (slice(0, 2), 0.4),
    multivariate.dirichlet: (slice(0, 1), 0.4),
}


def may_underflow(draw: RandomVariable) -> bool:
    """Whether its values can round to an end of their support."""
    shapes, least = _SHAPES.get(draw.distribution) or (slice(0, 0), 0.0)
    bodies = [arg.body if isinstance(arg, Block) else arg for arg in list(draw.args)[shapes]]
    return any(not is_constant(body) or (constant_values(body, 1) < least).any() for body in bodies)


@functools.cache
def _unconstrained(law: Distribution) -> tuple[Distribution, Function]:
    """The law of the log or logit, and the way back. The compiler keeps the logs within the density exact."""
    lower, upper = law.support()

    @kernel
    def log_density(free: float, *given: float) -> float:
        x, log_jacobian = bounded(free, lower, upper)
        return law.log_density(x, *given) + log_jacobian

    @kernel
    def draw(rng: Rng, *given: float) -> float:
        return unbounded(law.draw(rng, *given), lower, upper)  # type: ignore[misc]

    back = Function("constrain", lambda free: bounded(free, lower, upper)[0], is_link=True)
    return Distribution(law.name, law.parameters, log_density, draw, domain=law.domain), back


@dataclass
class Unconstrained:
    """The unknowns in `slots` are defined from those in `free`."""

    slots: Ints
    free: Ints
    is_share: bool
    statements: list[Statement]

    @staticmethod
    def of(draw: RandomVariable, slots: Slots) -> "Unconstrained":
        (law, back), free = _unconstrained(draw.distribution), Read(slots.allocate(draw.count))
        value = Definition(count=draw.count, location=draw.location, target=draw.target, value=Call(back, (free,)))
        statements: list[Statement] = [replace(draw, target=free, distribution=law), value]
        return Unconstrained(draw.slots, free.slots, draw.distribution.support()[1] == 1, statements)

    @np.errstate(all="ignore")
    def free_values(self, values: Floats) -> Floats:
        free = np.log(values) - (np.log1p(-values) if self.is_share else 0)
        return np.where(np.isfinite(free), free, np.nan)
