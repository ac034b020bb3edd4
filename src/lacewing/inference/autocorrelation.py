"""Integrated autocorrelation times, by Geyer's initial monotone sequence."""

from collections.abc import Callable
from math import inf, nan

import numpy as np
from numpy.typing import NDArray

from lacewing.common.arrays import Floats
from lacewing.compiler.intrinsics import Matrix, Vector, is_nan
from lacewing.compiler.kernels import kernel
from lacewing.compiler.native import native

DIRECT_PAIRS = 64  # of lags; autocorrelations of good chains die early, and a few dot products beat an FFT
UNFINISHED = -inf


def autocorrelation_times(series: NDArray) -> Floats:
    """Of each column of (column, chain, draw) series. NaN for a constant."""
    centred, (width, chains, length) = np.array(series, float, order="C"), series.shape
    between, times = np.empty((2, width))
    if length < 2:
        return np.full(width, nan)
    native(_directly, brief=True)(centred, np.empty(chains), between, times)
    if len(pending := np.flatnonzero(times == UNFINISHED)):
        size, found = 1 << (2 * length - 1).bit_length(), np.empty(len(pending))
        spectrum = np.fft.rfft(centred[pending], size)
        sums = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).sum(axis=1), size)
        native(_from_table, brief=True)(np.ascontiguousarray(sums / (chains * length)), length, between[pending], found)
        times[pending] = found
    return times


@kernel(checked=False)
def _directly(series: Matrix, means: Vector, between: Vector, times: Vector) -> None:
    """Centres each chain in place, and gives the variance between them."""
    _, chains, length = series.shape
    for column in range(len(series)):
        own, mean, squares = series[column], 0.0, 0.0
        for chain in range(chains):
            total = 0.0
            for k in range(length):
                total += own[chain, k]
            for k in range(length):
                own[chain, k] -= total / length
            means[chain] = total / length
            mean += total / length
        for chain in range(chains):
            squares += (means[chain] - mean / chains) ** 2
        between[column] = squares / (chains - 1)
        times[column] = _time(lambda lag: _autocovariance(own, lag), length, between[column], DIRECT_PAIRS)  # noqa: B023


@kernel(checked=False)
def _from_table(covariances: Matrix, length: int, between: Vector, times: Vector) -> None:
    for column in range(len(covariances)):
        times[column] = _time(lambda lag: covariances[column, lag], length, between[column], length)  # noqa: B023


@kernel(checked=False)
def _autocovariance(centred: Matrix, lag: int) -> float:
    mean = 0.0
    for chain in range(len(centred)):
        total = 0.0
        for k in range(centred.shape[1] - lag):
            total += centred[chain, k] * centred[chain, k + lag]
        mean += total
    return mean / centred.size


@kernel(checked=False)
def _time(covariance: Callable[[int], float], length: int, between: float, most_pairs: int) -> float:
    """Sum pairs of autocorrelations while they are positive."""
    variance, pairs = covariance(0), max(1, (length - 1) // 2)
    within, total, least = variance * length / (length - 1), 0.0, inf
    for pair in range(min(pairs, most_pairs)):
        even = 1.0 if pair == 0 else 1 - (within - covariance(2 * pair)) / (variance + between)
        both = even + (1 - (within - covariance(2 * pair + 1)) / (variance + between))
        if is_nan(both):
            return nan
        if not both > 0 or pair == pairs - 1:
            return 2 * total - 1 + (even if both >= 0 else max(even, 0.0))
        least = min(least, both)
        total = total + least
    return UNFINISHED
