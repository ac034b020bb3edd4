"""Which elements of the data a program comes to. NaN does no harm in the others."""

from collections.abc import Iterator, Mapping

import numpy as np

from lacewing.compiler.ir import Block, Memory, Node, Scalar, is_op
from lacewing.compiler.operations import IDENTITIES, OPERATIONS
from lacewing.compiler.static import MOST_ITERATIONS
from lacewing.languages.stan.lowering.reading import Gaps


class Passes:
    """A row for each time that a block may run. Unlike `Rows`, it follows loops whose lengths vary with the data."""

    def __init__(self, block: Block, gaps: Mapping[Memory, Gaps]) -> None:
        self.gaps = gaps
        self.count, self.indices = 1, dict[Node, np.ndarray]()
        nest = [block]
        while nest[0].parent is not None:
            nest.insert(0, nest[0].parent)
        for inner in nest[1:]:
            owner = inner.owner
            if owner is not None and owner.op == "if" and (holds := self.values(owner.args[0])) is not None:
                self._repeat(holds == (inner is owner.blocks[0]))
            elif owner is not None and owner.op == "for":
                start, length = map(self.values, owner.args[:2])
                if start is not None and length is not None and (length := length.clip(0)).sum() <= MOST_ITERATIONS:
                    self._repeat(length)
                    self.indices[owner] = np.arange(self.count) + np.repeat(start + length - length.cumsum(), length)

    def _repeat(self, times: np.ndarray) -> None:
        self.count = int(times.sum())
        self.indices = {loop: np.repeat(index, times) for loop, index in self.indices.items()}

    def values(self, value: Scalar) -> np.ndarray | None:
        """By row, where the data settle them."""
        with np.errstate(all="ignore"):
            found = self._compute(value, dict(self.indices))
        return None if found is None else np.broadcast_to(found, self.count)

    def _compute(self, value: Scalar, known: dict[Node, np.ndarray | None]) -> np.ndarray | None:
        if not isinstance(value, Node):
            return np.asarray(value)
        if value not in known:
            known[value] = None
            if value.op == "load":
                known[value] = self._load(value.args[0].memory, self._compute(value.args[1], known))
            elif value.op in IDENTITIES:
                known[value] = self._compute(value.args[0], known)
            elif value.op in OPERATIONS:
                arguments = [self._compute(argument, known) for argument in value.args]
                if all(argument is not None for argument in arguments):
                    known[value] = np.asarray(OPERATIONS[value.op].compute(*arguments))
        return known[value]

    def _load(self, memory: Memory, index: np.ndarray | None) -> np.ndarray | None:
        data = self.gaps[memory].values if memory in self.gaps else memory.data
        if data is None or index is None or not data.size:
            return None
        loaded = data.take(index, mode="clip")
        return None if memory in self.gaps and np.isnan(loaded).any() else loaded.astype(memory.element)

    def positions(self, index: Scalar, size: int) -> np.ndarray:
        """All, where the data do not settle an index."""
        found = self.values(index)
        return np.arange(size if self.count else 0) if found is None else found[(found >= 0) & (found < size)]


def reads(root: Block, memory: Memory, size: int, gaps: Mapping[Memory, Gaps]) -> Iterator[np.ndarray]:
    """The positions that each operation may read."""
    for node in root.walk():
        if any(isinstance(arg, Node) and arg.type == "pointer" and arg.memory is memory for arg in node.args):
            yield Passes(node.block, gaps).positions(node.args[1], size) if is_op(node, "load") else np.arange(size)
