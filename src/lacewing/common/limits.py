"""Sizes past which input is refused. docs/limits.md states them for users."""

MODEL_CHARACTERS = 1_000_000
FILE_SECTIONS = 1000  # lists, tables and blocks that share a file with a model
NESTING = 100  # brackets, blocks and calls inside one another
FUNCTION_STEPS = 20_000  # operations in a function that a BUGS model gives to ode, integral or solution
CUT_STAGES = 8
DIMENSIONS = 32  # of one array: what all of NumPy can handle
ARRAY_ELEMENTS = 100_000_000  # of one array, and iterations of one loop nest
DRAW_BYTES = 4 * 2**30  # of stored draws, over all chains
