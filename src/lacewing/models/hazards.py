"""Laws of a lifetime, given draws of their parameters. Times and predictors are arrays of draws by rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from lacewing.common.arrays import Floats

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
        self._edges, self._hazards, self._centre = edges, hazards, centre[:, None]
        self._steps = hazards * np.diff(edges)
        self._log_total = np.log(self._steps.sum(axis=1, keepdims=True))
        self._before = np.cumsum(self._steps, axis=1) - self._steps

    def cumulative(self, eta: Floats, time: Floats) -> Floats:
        k = interval_of(self._edges, time)
        return np.exp(eta - self._centre) * (
            self._before[:, k] + self._hazards[:, k] * np.maximum(time - self._edges[k], 0)
        )

    def time(self, eta: Floats, cumulative: Floats) -> Floats:
        baseline = cumulative * np.exp(self._centre - eta)
        k = np.array([np.searchsorted(own[1:], row) for own, row in zip(self._before, baseline, strict=True)])
        before, hazards = (np.take_along_axis(values, k, axis=1) for values in (self._before, self._hazards))
        return self._edges[k] + (baseline - before) / hazards

    def mean(self, eta: Floats) -> Floats:
        """Of the time lived up to the last edge, past which nothing was seen.

        Each value would take a pass over the intervals, so they are interpolated in a table, to about 5 digits.
        """
        position = (eta - (self._centre - self._log_total + _RISKS[0])) / _RISK_STEP
        inside = np.clip(position, 1, len(_RISKS) - 3)
        cells = inside.astype(int)
        t = inside - cells
        cells += (len(_RISKS) - 3) * np.arange(len(eta))[:, None] - 1
        a, b, c, d = np.moveaxis(self._cubics.take(cells, axis=0), -1, 0)
        log_mean = ((a * t + b) * t + c) * t + d
        return self._edges[0] + np.exp(log_mean - _RISK_STEP * np.maximum(position - inside, 0))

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


def interval_of(edges: Floats, times: Floats) -> np.ndarray:
    """Counted from 0. An interval holds its upper end."""
    return np.searchsorted(edges[1:-1], times)
