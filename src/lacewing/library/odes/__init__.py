"""Ordinary differential equations.

The solvers give a row for each of the times, which ascend from the start, and all NaN on failure. Gradients come from
the compiler's reverse sweep through the steps, whose sizes it takes as fixed.
"""

from lacewing.library.odes.blocks import solve_in_blocks
from lacewing.library.odes.dormand_prince import solve_nonstiff
from lacewing.library.odes.radau import solve_stiff

__all__ = ["solve_in_blocks", "solve_nonstiff", "solve_stiff"]
