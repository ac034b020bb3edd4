"""A system whose state jumps, and whose equations change, at the start of each block of time, as with doses."""

from collections.abc import Callable

from lacewing.compiler.intrinsics import Matrix, Vector, zeros
from lacewing.compiler.kernels import kernel
from lacewing.library.matrices.forms import spoil_unless
from lacewing.library.odes.dormand_prince import solve_nonstiff
from lacewing.library.odes.stepping import Derivative, is_well_posed

SAME_TIME = 1e-10


@kernel(checked=False)
def solve_in_blocks(
    derivative_in: Callable[[int], Derivative],
    jumps: Callable[[int, float, Vector], Matrix],
    n: int,
    origins: Vector,
    times: Vector,
    tolerance: float,
    most_steps: int,
) -> Matrix:
    """The first row of `jumps(block, t, state)` is the initial state. A time at an origin sees the jump there."""
    count, last = len(times), len(origins) - 1
    solution, state, stops = zeros((count, n)), zeros(n), zeros(count + 1)
    for i in range(n):
        state[i] = 1.0  # for the later rows of the first jumps, which may divide by it
    for block in range(len(origins)):
        start, added = origins[block], jumps(max(block - 1, 0), origins[block], state)
        for i in range(n):
            state[i] = added[block, i] + (state[i] if block > 0 else 0.0)
        end = max(start, origins[min(block + 1, last)] if block < last else times[count - 1])
        for k in range(count):
            stops[k] = start if times[k] < start else end if times[k] > end else times[k]
        stops[count] = end
        part = solve_nonstiff(derivative_in(block), state, start, stops, tolerance, tolerance, most_steps)
        for i in range(n):
            state[i] = part[count, i]
            for k in range(count):
                if times[k] > start - SAME_TIME:
                    solution[k, i] = part[k, i]
    is_ordered = is_well_posed(origins[0], origins, 1.0, 1.0) and is_well_posed(origins[0], times, 1.0, 1.0)
    return spoil_unless(is_ordered, solution)
