"""print, reject and fatal_error."""

import ctypes
import itertools
import math
import sys
from collections.abc import Iterator, Sequence

import numpy as np

from lacewing.compiler.arrays import Array, View
from lacewing.compiler.builder import current
from lacewing.compiler.control import MOST_DETAILS
from lacewing.compiler.ir import Scalar, type_of
from lacewing.compiler.linking import Signature
from lacewing.languages.stan import syntax
from lacewing.languages.stan.lowering.frame import Frame
from lacewing.languages.stan.runtime.values import Value, copy_into, is_tiny, item, shape_of


def execute(frame: Frame, statement: syntax.Print) -> None:
    pieces = [piece for argument in statement.arguments for piece in _pieces(frame.value(argument))]
    if statement.action == "print":
        if frame.context.prints:
            _print(pieces)
        return
    pieces = [part for piece in pieces for part in _spelled_out(piece)]
    details = [piece for piece in pieces if not isinstance(piece, str)]

    def describe(*values: object) -> str:
        rest = iter(values)
        return "".join(piece if isinstance(piece, str) else str(next(rest)) for piece in pieces)

    frame.site(statement).require(False, describe, *details, fatal=statement.action == "fatal_error")


def _joined(opening: str, parts: Sequence[Value], closing: str) -> list[Value]:
    return [opening, *[piece for part in parts for piece in (",", part)][1:], closing]


def _pieces(value: Value) -> Iterator[Value]:
    if isinstance(value, tuple):
        for part in _joined("(", value, ")"):
            yield from _pieces(part)
    else:
        yield value


def _spelled_out(value: Value) -> Iterator[str | Scalar]:
    """A failure has room for only a few numbers."""
    if not isinstance(value, View):
        yield value
    elif not is_tiny(value.shape, MOST_DETAILS):
        yield "[...]"
    else:
        for part in _joined("[", [item(value, k) for k in range(value.shape[0])], "]"):
            yield from _spelled_out(part)


def _print(pieces: list[Value]) -> None:
    """Lay out each piece as its rank, its sizes and its elements, and hand them to Python."""
    values = [
        Array.constant(np.frombuffer(piece.encode(), np.uint8).astype(float)) if isinstance(piece, str) else piece
        for piece in pieces
    ]
    lengths = [1 + len(shape_of(value)) + math.prod(shape_of(value)) for value in values]
    starts = list(itertools.accumulate(lengths, initial=0))
    buffer = Array.allocate((starts[-1],), zeroed=False)
    for piece, value, start in zip(pieces, values, starts, strict=False):
        shape = shape_of(value)
        is_integer = not isinstance(value, View) and type_of(value) == "int"
        header = [_TEXT if isinstance(piece, str) else _INTEGER if is_integer else len(shape), *shape]
        for k, number in enumerate(header):
            buffer.write([start + k], number)
        copy_into(Array(buffer.pointer, shape, start + len(header)), value)
    builder = current()
    address = Array.constant(np.array([_WRITE_ADDRESS])).element([0])  # as data, so that cached code holds none
    builder.effect("call", address, starts[-1], buffer.address(), buffer.address(), type="float")


_TEXT, _INTEGER = -1, -2


def _shown(values: np.ndarray) -> str:
    return f"[{','.join(map(_shown, values))}]" if values.ndim else f"{values:.6g}"


@Signature
def _write(length: int | None, address: int, _: int) -> float:
    numbers = np.array((ctypes.c_double * (length or 0)).from_address(address))
    line = ""
    while len(numbers):
        kind = int(numbers[0])
        start = 1 + {_TEXT: 1, _INTEGER: 0}.get(kind, kind)
        shape = tuple(numbers[1:start].astype(int))
        values, numbers = np.split(numbers[start:], [math.prod(shape)])
        if kind == _TEXT:
            line += values.astype(np.uint8).tobytes().decode()
        else:
            line += f"{values[0]:.0f}" if kind == _INTEGER else _shown(values.reshape(shape))
    print(line, file=sys.stderr)
    return 0.0


_WRITE_ADDRESS = ctypes.cast(_write, ctypes.c_void_p).value
