"""What a run produces, as plain arrays."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from lacewing.target.quantities import Quantity


@dataclass
class Draws:
    """Recorded values and sampler statistics of all chains.

    The columns of `values` are the recorded elements of `quantities`, in order. `stats` uses ArviZ's names, each
    with shape (chain, draw): always `lp` and `overflowed` (was stopped by the limits of floating point, not by
    the model), and under NUTS also `diverging`, `energy`, `tree_depth`, `n_steps`,
    `step_size`, `acceptance_rate`, `reached_max_treedepth` and `hit_wall` (left the support, which is no divergence).
    """

    quantities: list[Quantity]
    values: NDArray[np.float64]  # (chain, draw, column)
    stats: dict[str, NDArray] = field(default_factory=dict)
