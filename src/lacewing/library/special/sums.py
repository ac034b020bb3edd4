"""Sums and integrals of positive terms, each given as a function for its log. All can be differentiated."""

from collections.abc import Callable
from math import inf

from lacewing.compiler.intrinsics import detach, exp, floor, log, sqrt
from lacewing.compiler.kernels import kernel
from lacewing.library.special.logs import log_add_exp

LogTerm = Callable[[float], float]

NODES_EACH_SIDE = 150
NODE_SPACING = 0.045


@kernel
def log_sum(log_term: LogTerm, first: float, last: float) -> float:
    """Over the whole numbers from `first` to `last`, both included."""
    total = -inf
    for k in range(int(last - first + 1)):
        total = log_add_exp(total, log_term(first + k))
    return total


@kernel
def log_sum_around(log_term: LogTerm, peak: float) -> float:
    """Over 0, 1, 2 ..., for terms that fall off from near `peak` at least as fast as Poisson probabilities do.

    The terms of a wide peak are so smooth that a sample of them gives the sum, which bounds the work.
    """
    peak = detach(peak) if peak < 1e30 else 1e30
    reach = 10.0 * sqrt(peak) + 20.0
    stride = max(1.0, floor(0.25 * sqrt(peak)))
    first = max(0.0, floor(peak - reach))
    return log_sum(lambda k: log_term(first + stride * k), 0.0, floor((peak + reach - first) / stride)) + log(stride)


@kernel
def log_integral(log_integrand: LogTerm, centre: float, width: float) -> float:
    """Over the real line, for a smooth integrand that has its finest detail, of about the width, near the centre.

    This is the trapezoid rule in u, where the variable is centre + width sinh(u). It reaches out to 400 widths.
    """
    centre, width = detach(centre), detach(width)
    total = -inf
    for k in range(-NODES_EACH_SIDE, NODES_EACH_SIDE + 1):
        rising, falling = 0.5 * exp(NODE_SPACING * k), 0.5 * exp(-NODE_SPACING * k)
        total = log_add_exp(total, log_integrand(centre + width * (rising - falling)) + log(rising + falling))
    return total + log(NODE_SPACING * width)
