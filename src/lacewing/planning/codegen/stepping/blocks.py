"""Code for the block updates of coupled chains of states."""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from lacewing.compiler.algebra import convert
from lacewing.compiler.arrays import Array, Computed
from lacewing.compiler.intrinsics import RandomSource, equal, negation, select
from lacewing.compiler.ir import Scalar
from lacewing.graph.dependencies import needed_for
from lacewing.graph.emission import each_row
from lacewing.graph.expressions import Read, distinct_rows
from lacewing.graph.frames import Frame, Storage
from lacewing.graph.simulation import run_forward
from lacewing.graph.statements import Definition, only
from lacewing.library.block_moves import Chains, redraw_chains
from lacewing.planning.codegen.fusion import fuse
from lacewing.planning.simplifier import Simplifier
from lacewing.planning.state_chains import StateChains
from lacewing.planning.summing.circuit import entry_keys
from lacewing.planning.summing.evaluation import constant_rows, row_sum
from lacewing.planning.summing.replication import Replication


def emit_blocks(
    found: StateChains, storage: Storage, numbers: np.ndarray, note: Callable[[Scalar, Scalar], None]
) -> None:
    """Work out each distinct entry of the tables, and redraw every chain. `note` gets each number, and if it moved."""
    slots, frame, simplifier = storage.slots, Frame(storage), Simplifier(storage.slots)
    replication = Replication(found.statements, found.variables, simplifier)
    untouched, weights = simplifier.run(replication.untouched()), replication.run()
    definitions = needed_for(only(Definition, [*untouched, *replication.definitions]), slots.marking(weights.leaves))
    run_forward(frame, fuse(definitions, slots, weights.leaves))
    leaves = Array.allocate((len(weights.leaves) + 1,))
    with each_row(len(weights.leaves)) as cursor:
        leaves.write([cursor.row], frame.value(Read(weights.leaves), cursor))
    firsts, kinds = distinct_rows(entry_keys(weights.constants, weights.matrix))
    rows, constants = constant_rows(weights.matrix[firsts]), Array.constant(weights.constants[firsts])
    values, states = Array.allocate(firsts.shape, zeroed=False), Array.allocate(found.slots.shape, "int", zeroed=False)
    with each_row(len(firsts)) as cursor:
        value = row_sum(rows, cursor.row, constants.element([cursor.row]), leaves)
        values.write([cursor.row], select(value > -inf, value, -inf))
    with each_row(len(found.slots)) as cursor:
        states.write([cursor.row], convert(frame.load(found.slots, cursor), "int") - found.least)
    parts: list[Any] = [Array.constant(part) if isinstance(part, np.ndarray) else part for part in found.chains]
    log_weight = Computed(kinds.shape, lambda entry: values.element([Array.constant(kinds).element([entry])]))
    redraw_chains(RandomSource(), Chains(*parts), log_weight, states)
    with each_row(len(found.slots)) as cursor:
        state = convert(states.element([cursor.row]) + found.least, "float")
        note(cursor.pick(numbers), negation(equal(state, frame.load(found.slots, cursor))))
        frame.store(Read(found.slots), cursor, state)
