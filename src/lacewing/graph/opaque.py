"""A part of a model that can be run, but not looked into."""

from collections.abc import Callable
from dataclasses import dataclass

from lacewing.common.arrays import Ints
from lacewing.common.errors import Location
from lacewing.graph.expressions import Call, Function, walk
from lacewing.graph.statements import Factor
from lacewing.library.distribution import Distribution, Kernel


@dataclass(frozen=True, eq=False, kw_only=True)
class Opaque(Distribution):
    """The distribution of a factor that stands for statements. Its parameters are all that they read; x is not used."""

    add_to_density: Kernel  # of `(*parameters)`: adds each term by itself, so that its loop needs no tape
    locate: Callable[[Ints], Location]  # where some of these slots are first read


@dataclass(frozen=True, eq=False)
class OpaqueFunction(Function):
    """It need not read every element of the arrays that it is given."""


def is_opaque(factor: Factor) -> bool:
    calls = (part for expr in factor.inputs for part in walk(expr) if isinstance(part, Call))
    return isinstance(factor.distribution, Opaque) or any(isinstance(c.function, OpaqueFunction) for c in calls)
