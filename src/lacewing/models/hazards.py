"""Laws of a lifetime, given draws of their parameters. Times and predictors are arrays of draws by rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.compiler.intrinsics import Matrix, Vector, exp
from lacewing.compiler.kernels import kernel
from lacewing.compiler.native import native

# Logs of the whole cumulative hazard. Below them all outlive the study, and above them none outlive its first interval.
_RISK_STEP = 0.25
_RISKS = np.arange(-12, 10, _RISK_STEP)


class LifetimeLaw(Protocol):
    def cumulative(self, eta: Floats, time: Floats) -> Floats:
        """The cumulative hazard, which is minus the log of the probability of outliving the time."""

    def time(self, eta: Floats, cumulative: Floats) -> Floats:
        """Its inverse."""

    def mean(self, eta: Floats) -> Floats: ...


@dataclass(frozen=True)
class Weibull:
    sigma: Floats | float

    @np.errstate(divide="ignore", over="ignore")
    def cumulative(self, eta: Floats, time: Floats) -> Floats:
        return np.exp((np.log(time) - eta) / self.sigma)

    def time(self, eta: Floats, cumulative: Floats) -> Floats:
        return np.exp(eta) * cumulative**self.sigma

    def mean(self, eta: Floats) -> Floats:
        from scipy.special import gamma

        return np.exp(eta) * gamma(1 + self.sigma)


@dataclass(frozen=True)
class LogNormal:
    sigma: Floats

    @np.errstate(divide="ignore")
    def cumulative(self, eta: Floats, time: Floats) -> Floats:
        from scipy.special import log_ndtr

        return -log_ndtr((eta - np.log(time)) / self.sigma)

    def time(self, eta: Floats, cumulative: Floats) -> Floats:
        from scipy.special import ndtri_exp

        return np.exp(eta - self.sigma * ndtri_exp(-cumulative))

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta + self.sigma**2 / 2)


class Piecewise:
    """Proportional hazards over a baseline that is constant between `edges`. The last hazard goes on past them."""

    def __init__(self, edges: Floats, hazards: Floats, centre: Floats) -> None:
        self._edges, self._hazards, self._centre = map(np.ascontiguousarray, (edges, hazards, centre[:, None]))
        self._steps = self._hazards * np.diff(edges)
        self._log_total = np.log(self._steps.sum(axis=1, keepdims=True))
        self._before = np.cumsum(self._steps, axis=1) - self._steps

    def cumulative(self, eta: Floats, time: Floats) -> Floats:
        k = interval_of(self._edges, time)
        return np.exp(eta - self._centre) * (
            self._before[:, k] + self._hazards[:, k] * np.maximum(time - self._edges[k], 0)
        )

    def time(self, eta: Floats, cumulative: Floats) -> Floats:
        times = np.array(np.broadcast_to(cumulative, eta.shape), order="C")
        native(_invert)(self._edges, self._before, self._hazards, self._centre, np.ascontiguousarray(eta), times)
        return times

    def mean(self, eta: Floats) -> Floats:
        """Of the time lived up to the last edge, past which nothing was seen.

        Each value would take a pass over the intervals, so they are interpolated in a table, to about 5 digits.
        """
        means, origins = np.array(eta, order="C"), self._centre - self._log_total + _RISKS[0]
        native(_interpolate, brief=True)(self._cubics.reshape(len(eta), -1, 4), origins, means)
        return self._edges[0] + np.exp(means, out=means)

    @cached_property
    def _cubics(self) -> Floats:
        """Through each four neighbouring values of the log mean, from the highest power down."""
        ratio = np.exp(_RISKS - self._log_total)
        total, alive = np.zeros_like(ratio), np.ones_like(ratio)
        for step, hazard in zip(self._steps.T, self._hazards.T, strict=True):
            dying = alive * np.expm1(ratio * -step[:, None])
            total -= dying / hazard[:, None]
            alive += dying
        windows = np.lib.stride_tricks.sliding_window_view(np.log(total / ratio), 4, axis=1)
        return windows.reshape(-1, 4) @ np.linalg.inv(np.vander([-1.0, 0, 1, 2])).T


@kernel(checked=False)
def _invert(edges: Vector, before: Matrix, hazards: Matrix, centre: Matrix, eta: Matrix, values: Matrix) -> None:
    """Cumulative hazards become times. The search has no branch to mispredict."""
    for draw in range(len(eta)):
        for row in range(eta.shape[1]):
            values[draw, row] = values[draw, row] * exp(centre[draw, 0] - eta[draw, row])
        for row in range(eta.shape[1]):
            k, left = 0, before.shape[1]
            while left > 1:
                k, left = k + left // 2 * int(before[draw, k + left // 2] < values[draw, row]), left - left // 2
            values[draw, row] = edges[k] + (values[draw, row] - before[draw, k]) / hazards[draw, k]


@kernel(checked=False)
def _interpolate(cubics: Matrix, origins: Matrix, values: Matrix) -> None:
    """Predictors become log means."""
    for draw in range(len(values)):
        for row in range(values.shape[1]):
            position = (values[draw, row] - origins[draw, 0]) * (1 / _RISK_STEP)
            inside = min(position, len(_RISKS) - 3.0) if position > 1 else 1.0
            cubic, t = cubics[draw, int(inside) - 1], inside - int(inside)
            beyond = _RISK_STEP * (0.0 if position < inside else position - inside)
            values[draw, row] = ((cubic[0] * t + cubic[1]) * t + cubic[2]) * t + cubic[3] - beyond


def interval_of(edges: Floats, times: Floats) -> np.ndarray:
    """Counted from 0. An interval holds its upper end."""
    return np.searchsorted(edges[1:-1], times)
