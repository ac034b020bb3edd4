"""The sum over trees of counts as one compiled function, which the density, warm-up and the record all call."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Module
from lacewing.compiler.control import add_to_target
from lacewing.compiler.intrinsics import (
    RandomSource,
    Rng,
    Vector,
    call_sibling,
    copy,
    detach,
    with_partials,
    zeros,
)
from lacewing.compiler.ir import Memory
from lacewing.compiler.kernels import kernel
from lacewing.graph.expressions import Block, Function
from lacewing.library.count_links import LANES
from lacewing.library.count_trees import PARAMETERS, Forest, draw_counts, log_likelihood
from lacewing.library.distribution import Distribution

EVALUATE, DRAW, TUNE, STOP_TUNING = range(4)
IS_TUNED, HAS_FILLED = FLAGS = range(2)  # the second: since warm-up, some count has had mass at the capacity
FALL_OF_LIMIT = 0.1  # of its excess, in each iteration of warm-up
COST_OF_ENTRY = 3


@dataclass
class TreeSums:
    """In warm-up each row has a limit that follows its mass. After it, an evaluation goes further where it must."""

    forest: Forest
    limits: Floats
    table: Block  # of the parameters

    @property
    def cost(self) -> float:
        """In the units of `Compiled.costs`, which cannot see the limits."""
        return float(COST_OF_ENTRY * LANES * np.sum(self.limits**2))

    def emit(self, module: Module) -> Memory:
        """A function of the table followed by a task, and of room for as many results. Gives the flags."""
        limits, flags, size = module.state(self.limits.copy()), module.state(np.zeros(len(FLAGS))), self.table.count
        shape = len(self.forest.parents), len(PARAMETERS), LANES
        module.styles["count_trees"] = "lanes"
        with module.function("count_trees") as builder:
            request, results = builder.parameter(0, size + 1), builder.parameter(1, size, writable=True)
            parts: list[Any] = [Array.constant(x) if isinstance(x, np.ndarray) else x for x in self.forest]
            state = Array(builder.pointer(limits), self.limits.shape), Array(builder.pointer(flags), (len(FLAGS),))
            drawn = Array(results, (2, shape[0], LANES))
            task: Any = builder.load(request, size)
            add_to_target(
                _serve(
                    RandomSource(), Forest(*parts), task, Array(request, shape), Array(results, shape), drawn, *state
                )
            )
        return flags


@kernel(checked=False)
def _serve(
    rng: Rng, forest: Forest, task: float, given: Any, slopes: Any, drawn: Any, limits: Vector, flags: Vector
) -> float:
    if task >= TUNE:
        flags[IS_TUNED] = float(task == STOP_TUNING)
    if task == STOP_TUNING:
        return 0.0
    needed, capacity = copy(limits), forest.ratios.shape[1]
    result = log_likelihood(forest, given, needed, slopes, flags[IS_TUNED] > 0 or task == DRAW)
    for row in range(len(limits)):
        flags[HAS_FILLED] = flags[IS_TUNED] * max(flags[HAS_FILLED], float(needed[row] >= capacity))
        if task == TUNE:
            wanted = 1.03 * needed[row] + 1.0
            limits[row] = min(max(wanted, limits[row] + FALL_OF_LIMIT * (wanted - limits[row])), capacity)
    if task == DRAW:
        draw_counts(rng, forest, given, needed, drawn)
    return result


@kernel(checked=False)
def ask(task: float, table: Vector) -> tuple[float, Vector]:
    request, results = zeros(len(table) + 1), zeros(len(table))
    for k in range(len(table)):
        request[k] = detach(table[k])
    request[len(table)] = task
    return call_sibling("count_trees", request, results), results


@kernel(checked=False)
def _sum(table: Vector) -> float:
    total, slopes = ask(EVALUATE, table)
    for k in range(len(table)):
        total += with_partials(0.0, (table[k], slopes[k]))
    return total


SUM_OVER_TREES = Function("sum over counts", _sum, may_be_infinite=True)
POSTERIOR_COUNTS = Distribution(
    "counts", ("rates",), lambda *_: 0.0, lambda rng, table: ask(DRAW, table)[1], rank=1, parameter_ranks=(1,)
)
