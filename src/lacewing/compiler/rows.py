"""The iterations of the loops being built, where the data alone decides which of them run."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from lacewing.compiler import static
from lacewing.compiler.builder import current
from lacewing.compiler.ir import Block, Node, Scalar


@dataclass
class Rows:
    """One row for each time that the open block runs during one run of the block at `depth`."""

    depth: int
    loops: list[Node]
    conditions: list[tuple[Node, bool]]  # and the outcome that leads here

    @staticmethod
    def enclosing() -> "Rows":
        """As many of the open blocks as possible, from the innermost outwards."""
        blocks = current().open
        candidates = (Rows._of(depth, blocks[depth + 1 :]) for depth in range(len(blocks)))
        return next(rows for rows in candidates if rows is not None)

    @staticmethod
    def _of(depth: int, blocks: list[Block]) -> "Rows | None":
        rows = Rows(depth, [], [])
        for block in blocks:
            owner = block.owner
            assert owner is not None
            if owner.op == "for" and owner.static is not None:
                rows.loops.append(owner)
            elif owner.op == "if" and rows.settles(owner.args[0]):
                rows.conditions.append((owner.args[0], block is owner.blocks[0]))
            else:
                return None
        return rows if math.prod(rows.shape) <= static.MOST_ITERATIONS else None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(loop.args[1] for loop in self.loops)

    def settles(self, value: Scalar) -> bool:
        """Whether a value is known for each row."""
        return not isinstance(value, Node) or (value.static is not None and value.static.issubset(self.loops))

    def values(self, value: Scalar, fixed: Mapping[Node, int] | None = None) -> np.ndarray:
        """A value that the rows settle, as a vector. `fixed` gives the indices of any other loops."""
        grid = self._grid(value, fixed)
        if not self.conditions:
            return grid.reshape(-1)
        return grid[np.all([self._grid(condition) == outcome for condition, outcome in self.conditions], axis=0)]

    def _grid(self, value: Scalar, fixed: Mapping[Node, int] | None = None) -> np.ndarray:
        if not isinstance(value, Node):
            return np.broadcast_to(value, self.shape)
        return static.spread(value, self.loops, fixed)
