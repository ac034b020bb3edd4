"""What every distribution provides. BUGS and Stan names are tables that map onto these."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Kernel = Callable[..., Any]


def real_line(*parameters: Any) -> tuple[float, float]:
    return -math.inf, math.inf


def from_zero(*parameters: Any) -> tuple[float, float]:
    return 0.0, math.inf


def unit_interval(*parameters: Any) -> tuple[float, float]:
    return 0.0, 1.0


@dataclass(frozen=True, eq=False)
class Distribution:
    """Kernels of `(x, *parameters)`, or of `(rng, *parameters)` for `draw`. Counts may come as floats or integers.

    The log density has all its constants. It is -inf, never an error, outside the support and for parameters
    outside their domain; a draw is then NaN. A multivariate draw is a fresh array.
    """

    name: str
    parameters: tuple[str, ...]
    log_density: Kernel
    draw: Kernel | None = None  # without one, as for an improper density, an unknown is never simulated
    support: Kernel = real_line  # of `(*parameters)`: the least and greatest value, as constants where they are
    log_cdf: Kernel | None = None  # log P(X <= x)
    log_ccdf: Kernel | None = None  # log P(X > x)
    quantile: Kernel | None = None  # of `(probability, *parameters)`, where there is a closed form
    domain: str = ""  # what the parameters must satisfy, for messages: "a positive scale"
    is_valid: Kernel | None = None  # of `(*parameters)`: whether they do; univariate distributions have it
    discrete: bool = False
    location_scale: bool = False  # the last two parameters shift and stretch it
    rank: int = 0  # of x
    parameter_ranks: tuple[int, ...] = ()  # empty where all are scalars
    constraint: str = "none"  # of a multivariate x: the name of one of `transforms`
    mean: Kernel | None = None  # of `(*parameters)`, or the centre of a symmetric law; else it is found from draws

    def rank_of(self, position: int) -> int:
        return self.parameter_ranks[position] if self.parameter_ranks else 0
