"""Which elements of the data a program comes to. NaN does no harm in the others."""

import copy
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from lacewing.common.errors import LacewingError
from lacewing.compiler.ir import Block, Memory, Node, Scalar, is_op
from lacewing.compiler.operations import IDENTITIES, OPERATIONS
from lacewing.compiler.static import MOST_ITERATIONS
from lacewing.languages.stan import syntax
from lacewing.languages.stan.lowering.constants import Constants
from lacewing.languages.stan.lowering.reading import Gaps, refuse_gaps
from lacewing.languages.stan.lowering.usage import usage
from lacewing.languages.stan.lowering.values import leaves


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


def run_transformed_data(block: Sequence[syntax.Statement], constants: Constants, gaps: list[Gaps]) -> dict[str, Gaps]:
    """Missing values may do no more than leave NaN in reals. Gives those variables, each with a cause.

    What they do is seen by running the block again with other values in their place.
    """
    used = [missing for missing in gaps if any(missing.declaration.name in usage(s).read for s in block)]
    before = copy.deepcopy(constants) if used else constants
    spoiled: dict[str, Gaps] = {}

    def refuse(causes: list[Gaps]) -> None:
        refuse_gaps(causes, [*block], "but the transformed data block needs it")

    def run(own: Constants, causes: list[Gaps]) -> None:
        try:
            own.run_block(block)
        except LacewingError:
            refuse(causes)
            raise

    run(constants, used)
    for missing in used:
        for filler in (np.nanmin(values := np.append(missing.values, 1)), np.nanmax(values) + 1):
            other = copy.deepcopy(before)
            other.keep(missing.declaration, np.nan_to_num(missing.values, nan=filler))
            run(other, [missing])
            for name in constants.values.keys() - before.values.keys():
                for ours, theirs in zip(leaves(constants.values[name]), leaves(other.values[name]), strict=True):
                    if np.array_equal(ours, theirs, equal_nan=True):
                        continue
                    is_array = ours is constants.values[name] and ours.shape == theirs.shape
                    if not (is_array and np.all(np.isnan(ours) | (ours == theirs))):
                        refuse([missing])
                    spoiled[name] = missing
    return spoiled
