"""Finding out whether what is recorded depends on how far below the least double a draw lay."""

from lacewing.common.arrays import Ints
from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Builder
from lacewing.compiler.control import Variable, add_to_target, when
from lacewing.compiler.intrinsics import RandomSource, equal, floor, is_nan, select
from lacewing.compiler.kernels import kernel
from lacewing.graph.emission import each_row
from lacewing.graph.expressions import Read
from lacewing.graph.frames import Frame, Storage
from lacewing.graph.simulation import run_forward
from lacewing.graph.statements import Statement

TINY, HUGE = 1e-300, 1e100
BELOW_ONE = 2.0**-53


@kernel
def _differ(a: float, b: float) -> bool:
    if is_nan(a) or is_nan(b):
        return not (is_nan(a) and is_nan(b))
    return not (a == b or abs(a - b) <= 1e-6 * (1.0 + abs(b)) or min(a, b) > HUGE or max(a, b) < -HUGE)


def emit_perturbation(
    builder: Builder, storage: Storage, sources: Ints, following: list[Statement], recorded: Ints
) -> None:
    """A function of a row just recorded. It gives 1 if other values as close to the bounds would record another."""
    row, frame, is_lost = Array(builder.parameter(0, len(recorded)), (len(recorded),)), Frame(storage), Variable(False)
    with each_row(len(sources)) as cursor:
        x = frame.load(sources, cursor)
        with when((x < TINY) | equal(x, 1.0)):
            chance = RandomSource().random()
            frame.store(Read(sources), cursor, select(x < TINY, TINY * chance, 1.0 - BELOW_ONE * floor(1 + 8 * chance)))
            is_lost.set(True)
    with when(is_lost.get()):
        frame = Frame(storage)
        frame.floor = builder.depth
        run_forward(frame, following)
        with each_row(len(recorded)) as cursor:
            add_to_target(select(_differ(row.element([cursor.row]), frame.load(recorded, cursor)), 1.0, 0.0))
