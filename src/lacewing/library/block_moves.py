"""An exact draw of a whole chain of discrete states given all else, by forward filtering and backward sampling.

Each term of the density is a table, whose entry is linear in the states. So a term that sees many states through their
sum costs one look-up, like any other.
"""

from math import inf
from typing import NamedTuple

from lacewing.compiler.intrinsics import Matrix, Rng, Vector, exp, zeros
from lacewing.compiler.kernels import kernel
from lacewing.library.weights import draw_position


class Chains(NamedTuple):
    """States are numbered through the chains in order. A *use* is a table that involves a state."""

    edges: Vector  # of the chains, in states
    use_edges: (
        Matrix  # by state: where its uses begin that are its own, shared with the state before, and with the next
    )
    tables: Vector  # this and the next two are by use
    strides: Vector
    strides_before: Vector
    origins: Vector  # by table: its entry where all states are 0
    values: tuple[int, ...]  # that a state can have
    longest: int


@kernel(checked=False)
def _filter(
    chains: Chains, k: int, states: Vector, entries: Vector, log_weight: Vector, before: Vector, joint: Matrix
) -> float:
    """Writes the weights of the state before and this one, given the terms so far. Gives their total."""
    own, top, total = zeros(len(chains.values)), -inf, 0.0
    for use in range(chains.use_edges[k, 0], chains.use_edges[k, 1]):
        origin = entries[chains.tables[use]] - chains.strides[use] * states[k]
        for b in chains.values:
            own[b] = own[b] + log_weight[origin + chains.strides[use] * b]
    for a in chains.values:
        joint[a] = own
    for use in range(chains.use_edges[k, 1], chains.use_edges[k, 2]):
        stride, stride_before = chains.strides[use], chains.strides_before[use]
        origin = entries[chains.tables[use]] - stride * states[k] - stride_before * states[k - 1]
        for a in chains.values:
            for b in chains.values:
                joint[a, b] = joint[a, b] + log_weight[origin + stride_before * a + stride * b]
    for a in chains.values:
        for b in chains.values:
            top = max(top, joint[a, b] if before[a] > 0 else -inf)
    for a in chains.values:
        for b in chains.values:
            joint[a, b] = before[a] * exp(joint[a, b] - top) if before[a] > 0 and joint[a, b] > -inf else 0.0
            total += joint[a, b]
    return total


@kernel(checked=False)
def _shift(chains: Chains, k: int, change: int, entries: Vector) -> None:
    for use in range(chains.use_edges[k, 0], chains.use_edges[k, 3]):
        entries[chains.tables[use]] = entries[chains.tables[use]] + chains.strides[use] * change


@kernel(checked=False)
def redraw_chains(rng: Rng, chains: Chains, log_weight: Vector, states: Vector) -> None:
    """Each chain in turn. `log_weight` is by entry, and the states count from 0."""
    size = len(chains.values)
    entries, joint, weights = zeros(len(chains.origins), int), zeros((chains.longest, size, size)), zeros(size)
    entries[:] = chains.origins
    for k in range(len(states)):
        if states[k] > 0:
            _shift(chains, k, states[k], entries)
    for chain in range(len(chains.edges) - 1):
        first, count, is_possible = chains.edges[chain], chains.edges[chain + 1] - chains.edges[chain], True
        for a in chains.values:
            weights[a] = float(a == 0)
        for place in range(count):
            total = _filter(chains, first + place, states, entries, log_weight, weights, joint[place])
            is_possible, weights[:] = is_possible and 0 < total < inf, 0.0
            for a in chains.values:
                for b in chains.values:
                    weights[b] = weights[b] + joint[place, a, b] / total
        for place in range(count - 1 if is_possible else -1, -1, -1):
            state = draw_position(rng, weights)
            weights[:] = joint[place, :, state]
            if state != states[first + place]:
                _shift(chains, first + place, state - states[first + place], entries)
                states[first + place] = state
