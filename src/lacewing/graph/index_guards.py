"""A computed index that might leave its array, or land in a gap.

To reject such a state would cut the prior short without a word. So the array is extended by its nearest element, and
a draw from the extension stops the run, as JAGS stops. If no draw is, then the edge does not matter.
"""

from dataclasses import dataclass, replace

import numpy as np

from lacewing.common.arrays import Ints
from lacewing.common.errors import LacewingError, Location
from lacewing.compiler.intrinsics import maximum, minimum, round_half_away
from lacewing.graph.expressions import Block, Call, Column, Expr, Function, Read, rebuilt, walk
from lacewing.graph.functions import CHOOSE
from lacewing.graph.intervals import WholeNumbers
from lacewing.graph.slots import Slots
from lacewing.graph.statements import Definition, Statement

_NEAREST = Function(
    "a computed index", lambda index, size: minimum(maximum(round_half_away(index), 1.0), size), steps_in=slice(0, 1)
)


@dataclass(frozen=True)
class Guard:
    flags: Ints  # slots that hold 1 where the index is sound
    location: Location

    def error(self) -> LacewingError:
        cause = "in some draws an index here is outside its array, or chooses an element that has no value"
        mend = "Lengthen the array, or truncate the unknown with T(,) so that the index stays inside it."
        return LacewingError(cause, self.location, mend)


def guard_indices(statements: list[Statement], slots: Slots) -> tuple[list[Statement], list[Guard]]:
    """The statements, with definitions of the guards' flags among them."""
    if not any(_is_choice(part) for s in statements for expr in s.inputs for part in walk(expr)):
        return statements, []
    numbers, is_void = WholeNumbers(statements, slots), ~slots.known & ~slots.written_by(statements)
    result, guards = list[Statement](), list[Guard]()

    def guarded(expr: Expr, location: Location) -> Expr:
        expr = rebuilt(expr, lambda part: guarded(part, location))
        if not (isinstance(expr, Call) and _is_choice(expr)):
            return expr
        options, *indices = expr.args
        assert isinstance(options, Block)
        count, body = len(options.starts), options.body
        sizes = [np.broadcast_to(size, count).astype(float) for size in options.shape]
        spans = [numbers.span(index, count) for index in indices]
        has_value = ~is_void[body.slots] if isinstance(body, Read) else np.ones(options.count, bool)
        if has_value.all() and all(((s.lower >= 1) & (s.upper <= n)).all() for s, n in zip(spans, sizes, strict=True)):
            return expr
        flags, is_sound = (
            slots.allocate(count),
            Call(CHOOSE, (replace(options, body=Column(has_value.astype(float))), *indices)),
        )
        result.append(Definition(count=count, location=location, target=Read(flags), value=is_sound))
        guards.append(Guard(flags, location))
        if isinstance(body, Read) and has_value.any():
            filled = np.flatnonzero(has_value)[np.maximum(np.cumsum(has_value) - 1, 0)]
            options = replace(options, body=Read(body.slots[filled]))
        return Call(CHOOSE, (options, *(Call(_NEAREST, (i, Column(n))) for i, n in zip(indices, sizes, strict=True))))

    changed = [statement.map(lambda expr, s=statement: guarded(expr, s.location)) for statement in statements]  # type: ignore[misc]
    return ([*changed, *result], guards) if guards else (statements, [])


def _is_choice(expr: Expr) -> bool:
    return isinstance(expr, Call) and expr.function is CHOOSE
