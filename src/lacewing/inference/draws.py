"""What a run produces, as plain arrays."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from lacewing.inference.mixing import Mixing, measure
from lacewing.target.quantities import Quantity


@dataclass
class Draws:
    """Recorded values and sampler statistics of all chains.

    The columns of `values` are the recorded elements of `quantities`, in order. `stats` uses ArviZ's names, each
    with shape (chain, draw): always `lp` and `overflowed` (was stopped by the limits of floating point, not by
    the model), and under NUTS also `diverging`, `energy`, `tree_depth`, `n_steps`,
    `step_size`, `acceptance_rate`, `reached_max_treedepth` and `hit_wall` (left the support, which is no divergence).

    At each of the `seams`, new chains took over from those of another version of lacewing, whose `lp` is on another
    scale. A statistic that only one side has is 0 on the other.
    """

    quantities: list[Quantity]
    values: NDArray[np.float64]  # (chain, draw, column)
    stats: dict[str, NDArray] = field(default_factory=dict)
    seams: tuple[int, ...] = ()

    @property
    def length(self) -> int:
        return self.values.shape[1]

    @cached_property
    def mixing(self) -> Mixing:
        return measure(self.values, np.concatenate([np.zeros(0, bool), *(q.unknown for q in self.quantities)]))

    @property
    def spans(self) -> list[slice]:
        """The draws between seams."""
        return [slice(*ends) for ends in pairwise([0, *self.seams, self.length])]

    def statistic(self, name: str) -> NDArray:
        return self.stats[name] if name in self.stats else np.zeros(self.values.shape[:2], bool)

    def followed_by(self, later: "Draws") -> "Draws":
        stats = {name: np.hstack([self.statistic(name), later.statistic(name)]) for name in self.stats | later.stats}
        return Draws(later.quantities, np.hstack([self.values, later.values]), stats, (*self.seams, self.length))

    def inherited(self) -> "Draws | None":
        """Those before the last seam."""
        if not self.seams:
            return None
        stats = {name: array[:, : self.seams[-1]] for name, array in self.stats.items()}
        return Draws(self.quantities, self.values[:, : self.seams[-1]], stats, self.seams[:-1])
