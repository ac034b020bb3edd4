"""Calling a compiled function on each row of an array, with no Python in between."""

import numpy as np

from lacewing.common.waiting import interruptibly
from lacewing.compiler.intrinsics import Matrix, Vector, call_function
from lacewing.compiler.jit import Compiled
from lacewing.compiler.kernels import kernel
from lacewing.compiler.native import native
from lacewing.compiler.workspace import Field, Workspace

_FATAL, _STOP = int(Field.FATAL), int(Field.STOP)


@kernel(checked=False)
def _each_row(function: int, workspace: int, words: Vector, inputs: Matrix, outputs: Matrix, results: Vector) -> None:
    for k in range(len(inputs)):
        if not (words[_FATAL] or words[_STOP]):
            results[k] = call_function(function, workspace, inputs[k], outputs[k])


def call_rows(
    compiled: Compiled, name: str, workspace: Workspace, inputs: np.ndarray, width: int, unwritten: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """The function's results, and a row of its output for each."""
    results, shape = np.zeros(len(inputs)), (len(inputs), width)
    outputs = np.full(shape, unwritten) if unwritten else np.zeros(shape)  # fresh pages need no filling
    rows = np.ascontiguousarray(inputs)

    def run() -> None:
        native(_each_row, brief=True)(
            compiled.addresses[name], workspace.address, workspace.words, rows, outputs, results
        )

    if compiled.is_slow(name, len(rows)):
        with workspace.stopping_on_error():
            interruptibly(run)
    else:
        run()
    workspace.raise_failure(fatal_only=True)
    return results, outputs
