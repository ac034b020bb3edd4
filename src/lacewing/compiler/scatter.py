"""Adding adjoints at indices that come from data, as for `effect[group[i]]`.

Two iterations may hit one element, which would stop the loop from vectorising. So the loop only writes its terms
down, and a second loop adds them up.
"""

from collections.abc import Sequence

import numpy as np

from lacewing.compiler import static
from lacewing.compiler.arrays import Array
from lacewing.compiler.builder import Builder
from lacewing.compiler.control import Variable, loop
from lacewing.compiler.ir import Block, Node, Scalar

FEWEST_ITERATIONS = 8
SHORTEST_MEAN_RUN = 12


def can_defer(body: Block, shadow: Node, index: Scalar) -> bool:
    owner = body.owner
    if owner is None or owner.op != "for" or not isinstance(index, Node) or index.static != {owner}:
        return False
    if owner.args[1] < FEWEST_ITERATIONS or shadow.block is body or not static.is_affordable(index):
        return False
    steps = np.diff(static.evaluate(index))
    return bool((steps != steps[0]).any())


class DeferredScatter:
    def __init__(self, builder: Builder, shadow: Node, index: Node, term: Scalar) -> None:
        (owner,) = static.loops_of(index)
        start, count = owner.args
        self.builder = builder
        self.shadow = shadow
        self.shares = owner.attr.shares
        self.indices = np.array(static.evaluate(index))
        with builder.at(builder.depth - 1):
            # All shares use one short buffer, which then stays in the processor's cache.
            self.first = builder.effect("share_start", attr=self.shares, type="int") if self.shares else 0
            self.terms = builder.allocate("float", int(np.diff(self.shares or (0, count)).max()), zeroed=False)
        builder.effect("store", self.terms, owner - start - self.first, term)
        self.starts = np.flatnonzero(np.diff(self.indices, prepend=-1))

    @property
    def has_long_runs(self) -> bool:
        return len(self.indices) >= SHORTEST_MEAN_RUN * len(self.starts)

    def add_term(self, i: Node) -> None:
        index = Array.constant(self.indices).element([i])
        self.builder.effect("accumulate", self.shadow, index, self.builder.load(self.terms, i - self.first))

    def add_runs(self) -> None:
        """Each is summed in a register."""
        builder, count, starts = self.builder, len(self.indices), self.starts
        starts = np.union1d(starts, np.array(self.shares[:-1], int))
        edges, targets = Array.constant(np.append(starts, count)), Array.constant(self.indices[starts])
        with loop(0, len(starts)) as run:
            run.attr.shares = tuple(np.searchsorted(starts, self.shares).tolist())
            total = Variable(0.0)
            with loop(edges.element([run]), edges.element([run + 1])) as i:
                total.add(builder.load(self.terms, i - self.first))
            builder.effect("accumulate", self.shadow, targets.element([run]), total.get())


def finish_scatters(scatters: Sequence[DeferredScatter]) -> None:
    """Build the second loops of one loop. Those with no long runs share one, which is quicker to compile and to run."""
    for scatter in scatters:
        if scatter.has_long_runs:
            scatter.add_runs()
    if others := [scatter for scatter in scatters if not scatter.has_long_runs]:
        with loop(0, len(others[0].indices)) as i:
            i.attr.shares = others[0].shares
            for scatter in others:
                scatter.add_term(i)
