"""Adding adjoints at indices that come from data, as for `effect[group[i]]`.

Two iterations may hit one element, which would stop the loop from vectorising. So the loop only writes its terms
down, and a second loop adds them up.
"""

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

    def finish(self) -> None:
        """Build the second loop. Where the indices come in long runs, each run is summed in a register."""
        builder, count = self.builder, len(self.indices)
        starts = np.flatnonzero(np.diff(self.indices, prepend=-1))
        if count < SHORTEST_MEAN_RUN * len(starts):
            with loop(0, count) as i:
                i.attr.shares = self.shares
                index = Array.constant(self.indices).element([i])
                builder.effect("accumulate", self.shadow, index, builder.load(self.terms, i - self.first))
            return
        starts = np.union1d(starts, np.array(self.shares[:-1], int))
        edges, targets = Array.constant(np.append(starts, count)), Array.constant(self.indices[starts])
        with loop(0, len(starts)) as run:
            run.attr.shares = tuple(np.searchsorted(starts, self.shares).tolist())
            total = Variable(0.0)
            with loop(edges.element([run]), edges.element([run + 1])) as i:
                total.add(builder.load(self.terms, i - self.first))
            builder.effect("accumulate", self.shadow, targets.element([run]), total.get())
