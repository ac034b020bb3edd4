"""An outcome beside the values that a fitted model draws for it."""

from dataclasses import dataclass, field

import numpy as np

from lacewing.common.arrays import Floats, Ints, Mask

MOST_CHECKED = 5000  # observations


def sampled_remark(count: int) -> str:
    return f"These are {count:,} observations, sampled from all."


@dataclass(frozen=True)
class Axis:
    """A value for each observation, to plot against. Where there are `levels`, values are their positions from 0."""

    name: str
    values: Floats
    levels: list[str] | None = None


@dataclass(frozen=True)
class Replications:
    title: str  # in the user's words
    observed: Floats
    replicated: Floats  # draws by observations
    variable: str  # the program's name for the outcome
    positions: Ints  # of the observations in it
    weights: Floats | float = 1.0  # how many times the likelihood counts each position
    levels: dict[float, str] = field(default_factory=dict)  # the names of the values, if they are categories
    is_drawn: Mask | None = None  # censored observations, for which a value within their limits has been drawn
    remark: str = ""

    def quantiles(self, log_weights: Floats | None = None) -> Floats:
        """Where each observation falls among its replications, from 0 to 1. Ties are broken at random."""
        count = len(self.replicated)
        weights = np.full((count, 1), 1 / count) if log_weights is None else np.exp(log_weights)
        below, tied = (
            (weights * each).sum(axis=0) for each in (self.replicated < self.observed, self.replicated == self.observed)
        )
        # The observation is one more draw, which keeps it from the ends.
        return (count * below + np.random.default_rng(0).random(len(below)) * (count * tied + 1)) / (count + 1)
