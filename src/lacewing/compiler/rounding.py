"""Telling a value that is lost to overflow, underflow or cancellation from one that does not exist.

Rounded towards zero, an overflow stays finite. Rounded up, an underflow stays positive, and rounded down, a sum that
is nearly 1 stays below 1. But a negative scale or a probability above 1 is what it is under any rounding.
"""

from collections.abc import Callable

from lacewing.compiler.builder import current
from lacewing.compiler.control import Variable, loop
from lacewing.compiler.intrinsics import is_finite, maximum, select
from lacewing.compiler.ir import Scalar

TO_NEAREST, MODES = 1, 4  # LLVM's numbers, which are the same on every processor


def best_under_any_rounding(evaluate: Callable[[], Scalar]) -> Scalar:
    """The greatest finite result, else -inf. `evaluate` must only call a compiled function that writes memory."""
    best = Variable(-float("inf"))
    with loop(0, MODES) as mode:
        current().effect("set_rounding", mode)
        value = evaluate()
        current().effect("set_rounding", TO_NEAREST)
        best.set(select(is_finite(value), maximum(best.get(), value), best.get()))
    return best.get()
