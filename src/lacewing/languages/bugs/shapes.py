"""BUGS's rules for shapes: an axis of length 1 comes and goes as needed, and a scalar goes with any array."""

from collections.abc import Callable, Sequence

import numpy as np

from lacewing.common.errors import LacewingError
from lacewing.graph.expression_builder import ExpressionBuilder, in_row
from lacewing.graph.expressions import Block, Expr, Length, spread, take

_KINDS = ("a single number", "a vector", "a matrix")


def shape_of(value: Expr) -> tuple[Length, ...]:
    return value.shape if isinstance(value, Block) else ()


def squeezed(shape: tuple[Length, ...]) -> tuple[Length, ...]:
    return tuple(n for n in shape if not (isinstance(n, int) and n == 1))


def describe(shape: tuple[Length, ...], row: int = 0) -> str:
    lengths = [in_row(n, row) for n in shape]
    if len(lengths) < 2:
        return f"a vector of {lengths[0]}" if lengths else _KINDS[0]
    return f"a {' by '.join(map(str, lengths))} {'matrix' if len(lengths) == 2 else 'array'}"


def conform(builder: ExpressionBuilder, value: Expr, rank: int, role: str) -> Expr:
    """The value with the given number of axes."""
    shape = shape_of(value)
    if len(shape) == rank:
        return value
    kept = squeezed(shape)
    if len(kept) > rank or (rank == 2 and len(kept) == 1):
        longest = int(np.argmax(value.sizes)) if isinstance(value, Block) else 0
        mend = "Is an index missing?" if rank < len(kept) else None
        raise LacewingError(f"{role} must be {_KINDS[rank]}, not {describe(shape, longest)}", builder.location, mend)
    vector = builder.as_vector(value)
    if rank == 0:
        return vector.element(0)
    return Block(vector.body, vector.count, vector.starts, kept or (1,) * rank)


def as_block(builder: ExpressionBuilder, value: Expr, rank: int, role: str) -> Block:
    block = conform(builder, value, rank, role)
    assert isinstance(block, Block)
    return block


def require_same(
    builder: ExpressionBuilder, first: tuple[Length, ...], second: tuple[Length, ...], subject: str
) -> None:
    a, b = (first, second) if len(first) == len(second) else (squeezed(first), squeezed(second))
    differs = np.full(builder.count, len(a) != len(b))
    for m, n in zip(a, b, strict=False):
        differs |= m != n
    if differs.any() and not (len(first) == len(second) and _are_equal(squeezed(first), squeezed(second))):
        row = int(np.argmax(differs))
        raise LacewingError(
            f"{subject} do not match: {describe(first, row)} and {describe(second, row)}", builder.location
        )


def _are_equal(first: tuple[Length, ...], second: tuple[Length, ...]) -> bool:
    return len(first) == len(second) and all(np.all(m == n) for m, n in zip(first, second, strict=True))


def elementwise(builder: ExpressionBuilder, name: str, args: Sequence[Expr], make: Callable[..., Expr]) -> Expr:
    """`make(builder, *scalars)`, for each element of the arguments that are arrays."""
    shapes = [shape_of(arg) for arg in args if squeezed(shape_of(arg))]
    args = [arg if squeezed(shape_of(arg)) else conform(builder, arg, 0, name) for arg in args]
    if not shapes:
        return make(builder, *args)
    for shape in shapes[1:]:
        require_same(builder, shapes[0], shape, f"the arguments of {name}")
    sizes = next(arg.sizes for arg in args if isinstance(arg, Block))
    inner = builder.with_rows(int(sizes.sum()))
    owners = spread(sizes)[0]
    scalars = [arg.unshared().body if isinstance(arg, Block) else take(arg, owners) for arg in args]
    return Block.packed(make(inner, *scalars), builder.count, shapes[0])
