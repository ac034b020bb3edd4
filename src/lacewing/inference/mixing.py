"""R-hat and effective sample size of many columns at once.

These are ArviZ's estimators (Vehtari et al. 2021), tested equal to them. ArviZ takes one scalar at a time, which
costs a minute on 10,000 columns. Functions here take a block of series with shape (column, chain, draw).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from lacewing.common.arrays import Floats

FEWEST_DRAWS = 4  # a chain; each half needs a variance
TAILS = (0.05, 0.95)
BLOCK_VALUES = 2**16  # a block and its temporaries stay in the processor's cache
DIRECT_LAGS = (12, 48)  # autocorrelations of good chains die early, and a few dot products beat an FFT
LARGEST = np.finfo(float).max / 4

# What rounding leaves of a constant: relative to its size, around zero, and around zero where the few
# significant bits show that large terms cancelled.
RELATIVE_NOISE, NOISE_AT_ZERO, CANCELLATION_NOISE = 1e-13, 1e-11, 1e-6


@dataclass(frozen=True)
class Mixing:
    """Diagnostics by column, NaN where they are undefined."""

    r_hat: Floats
    ess_bulk: Floats
    ess_tail: Floats
    constant: NDArray[np.bool_]
    undefined: NDArray[np.bool_]  # NaN in some draw or, if derived, infinite


def blocks(values: Floats) -> Iterator[tuple[slice, Floats]]:
    """Cut (chain, draw, column) values into contiguous blocks of series, each with the columns that it holds."""
    chains, length, width = values.shape
    step = max(1, BLOCK_VALUES // max(1, chains * length))
    for start in range(0, width, step):
        columns = slice(start, start + step)
        # Gathering before transposing reads each cache line of a wide table once.
        yield columns, np.ascontiguousarray(values[:, :, columns].astype(float).transpose(2, 0, 1))


def measure(values: Floats, unknown: NDArray[np.bool_]) -> Mixing:
    """Diagnose each column of (chain, draw, column) values. Only derived columns are forgiven rounding noise."""
    width = values.shape[2]
    r_hat, bulk, tail = np.full((3, width), np.nan)
    constant, undefined = np.zeros((2, width), bool)
    if values.shape[1] < FEWEST_DRAWS:
        return Mixing(r_hat, bulk, tail, constant, undefined)
    with np.errstate(all="ignore"):
        for columns, series in blocks(values):
            low, high = series.min(axis=(1, 2)), series.max(axis=(1, 2))
            infinite = np.isinf(low) | np.isinf(high)
            derived = ~unknown[columns]
            undefined[columns] = np.isnan(low) | (infinite & derived)
            constant[columns] = (low == high) | (derived & ~infinite & _is_noise(series, low, high))
            varying = np.flatnonzero(~constant[columns] & ~undefined[columns])
            if infinite.any():
                series = series.clip(-LARGEST, LARGEST)  # ranks survive, and differences stay defined
            if len(varying):
                at = columns.start + varying
                r_hat[at], bulk[at], tail[at] = _rank_diagnostics(series[varying])
    return Mixing(r_hat, bulk, tail, constant, undefined)


def _is_noise(series: Floats, low: Floats, high: Floats) -> NDArray[np.bool_]:
    size = np.maximum(-low, high)
    around_zero = (low <= 0) & (high >= 0)
    noise = (high - low <= RELATIVE_NOISE * size) | (around_zero & (size <= NOISE_AT_ZERO))
    for column in np.flatnonzero(around_zero & ~noise & (size <= CANCELLATION_NOISE)):
        noise[column] = np.array_equal(series[column], series[column].astype(np.float32))
    return noise


def _rank_diagnostics(series: Floats) -> tuple[Floats, Floats, Floats]:
    """Rank-normalised split R-hat, bulk ESS and tail ESS."""
    halves = split(series)
    pooled = halves.reshape(len(series), -1)
    scores, ordered = _normal_scores(pooled)
    folded, _ = _normal_scores(np.abs(pooled - sorted_quantile(ordered, 0.5, midpoint=True)[:, None]))
    scores, folded = scores.reshape(halves.shape), folded.reshape(halves.shape)
    r_hat = np.fmax(gelman_rubin(scores), gelman_rubin(folded))

    if halves.size != series.size:  # the middle draw of an odd chain counts towards quantiles
        ordered = np.sort(series.reshape(len(series), -1))
    lower, upper = (effective_size(halves <= sorted_quantile(ordered, p)[:, None, None]) for p in TAILS)
    # A tail that holds every draw, as with 0/1 values, says nothing. ArviZ counts it as independent draws.
    tail = np.where(np.isnan(upper), np.minimum(lower, pooled.shape[1]), np.fmin(lower, upper))
    return r_hat, effective_size(scores), tail


def split(series: NDArray) -> NDArray:
    """Treat the halves of each chain as chains, so that a drift shows as disagreement."""
    width, chains, length = series.shape
    if length % 2:
        series = np.delete(series, length // 2, axis=2)
    return series.reshape(width, 2 * chains, length // 2)


def sorted_quantile(ordered: Floats, probability: float, midpoint: bool = False) -> Floats:
    """A quantile of each sorted row, rounded as by `np.quantile` or, with `midpoint`, by `np.median`."""
    position = probability * (ordered.shape[1] - 1)
    below, above = ordered[:, int(np.floor(position))], ordered[:, int(np.ceil(position))]
    if midpoint:
        return (below + above) / 2
    weight, gap = position % 1, above - below
    between = below + gap * weight if weight < 0.5 else above - gap * (1 - weight)
    return np.where(np.isinf(below), below, np.where(np.isinf(above), above, between))


@lru_cache(maxsize=2)
def _score_table(count: int) -> Floats:
    """Normal scores of the ranks 1, 1.5, 2, ... count; ties give the halves."""
    shares = (np.arange(2, count + 2) / 2 - 3 / 8) / (count + 1 / 4)
    lower = np.fromiter(map(NormalDist().inv_cdf, shares.tolist()), float, count)  # SciPy is slow to import
    return np.append(lower, -lower[-2::-1])


def _normal_scores(rows: Floats) -> tuple[Floats, Floats]:
    """The normal score of each value's rank in its row, and the rows sorted."""
    width, count = rows.shape
    table = _score_table(count)
    order = np.argsort(rows)
    order += np.arange(width)[:, None] * count
    ordered = rows.take(order)
    by_rank = np.tile(table[::2], width)

    repeats = np.zeros(rows.shape, bool)
    np.equal(ordered[:, 1:], ordered[:, :-1], out=repeats[:, 1:])
    if len(tied := np.flatnonzero(repeats)):
        starts = np.flatnonzero(np.diff(tied, prepend=-1) > 1)
        lengths = np.diff(starts, append=len(tied))
        first = tied[starts] - 1
        shared = table[2 * (first % count) + lengths]
        by_rank[first] = shared
        by_rank[tied] = np.repeat(shared, lengths)

    scores = np.empty(rows.size)
    scores[order.ravel()] = by_rank
    return scores.reshape(rows.shape), ordered


def gelman_rubin(series: Floats) -> Floats:
    """The classic potential scale reduction, of the chains as they are given."""
    length = series.shape[2]
    means = series.mean(axis=2)
    centred = series - means[:, :, None]
    within = np.vecdot(centred, centred).mean(axis=1) / (length - 1)
    return np.sqrt(means.var(axis=1, ddof=1) / within + (length - 1) / length)


def effective_size(halves: NDArray) -> Floats:
    """ESS of the mean of split chains, by Geyer's initial monotone sequence. NaN for a constant."""
    width, chains, length = halves.shape
    centred = halves.astype(float)
    means = centred.mean(axis=2)
    centred -= means[:, :, None]
    between = means.var(axis=1, ddof=1)
    all_lags = 2 * max(1, (length - 1) // 2)

    time = np.full(width, np.nan)
    pending = np.arange(width)
    for lags in [*(few for few in DIRECT_LAGS if few < all_lags), all_lags]:
        covariance = _autocovariance(centred, lags)
        variance = covariance[:, :1]
        with np.errstate(all="ignore"):
            correlation = 1 - (variance * length / (length - 1) - covariance) / (variance + between[pending, None])
        time[pending], ended = _autocorrelation_time(correlation)
        if ended.all():
            break
        pending, centred = pending[~ended], centred[~ended]
    return chains * length / np.maximum(time, 1 / np.log10(chains * length))


def _autocovariance(centred: Floats, lags: int) -> Floats:
    """Averaged over chains, with shape (column, lag)."""
    _, chains, length = centred.shape
    if lags <= DIRECT_LAGS[-1]:
        padded = np.zeros((len(centred), chains, length + lags))  # zeros keep one chain from meeting the next
        padded[:, :, :length] = centred
        joined = padded.reshape(len(centred), -1)
        shifted = np.lib.stride_tricks.sliding_window_view(joined, joined.shape[1] - lags, axis=1)
        sums = np.vecdot(shifted[:, :1], shifted[:, :lags])
    else:
        size = 1 << (2 * length - 1).bit_length()
        spectrum = np.fft.rfft(centred, size)
        sums = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).sum(axis=1), size)[:, :lags]
    return sums / (chains * length)


def _autocorrelation_time(correlation: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """Sum pairs of autocorrelations while they are positive, and say whether they ended within these lags."""
    rows = np.arange(len(correlation))
    correlation[:, 0] = 1
    pairs = correlation[:, ::2] + correlation[:, 1::2]
    spent = ~(pairs > 0)
    ended = np.asarray(spent.any(axis=1))
    last = np.where(ended, spent.argmax(axis=1), pairs.shape[1] - 1)
    total = np.sum(np.minimum.accumulate(pairs, axis=1), axis=1, where=np.arange(pairs.shape[1]) < last[:, None])
    even = correlation[rows, 2 * last]
    remainder = np.where(pairs[rows, last] >= 0, even, np.maximum(even, 0))
    return np.where(np.isnan(pairs[:, 0]), np.nan, 2 * total - 1 + remainder), ended
