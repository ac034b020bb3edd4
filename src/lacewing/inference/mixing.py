"""R-hat and effective sample size of many columns at once.

These are ArviZ's estimators (Vehtari et al. 2021), tested equal to them. ArviZ takes one scalar at a time, which
costs a minute on 10,000 columns. Functions here take a block of series with shape (column, chain, draw).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lacewing.common.arrays import Floats, blocks_of
from lacewing.inference.autocorrelation import autocorrelation_times
from lacewing.inference.ranks import normal_scores
from lacewing.inference.spilling import in_slabs

FEWEST_DRAWS = 4  # a chain; each half needs a variance
TAILS = (0.05, 0.95)
BLOCK_VALUES = 2**18  # a block and its temporaries stay in the processor's cache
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
    chains, length, _ = values.shape
    if values.size > 4 * BLOCK_VALUES:
        np.empty(15 * BLOCK_VALUES)  # once it has freed so much, glibc keeps each block's temporaries for the next
    for first, slab in in_slabs(values):
        for block in blocks_of(slab.shape[2], chains * length, BLOCK_VALUES):
            # Gathering before transposing reads each cache line of a wide table once.
            series = np.ascontiguousarray(slab[:, :, block].astype(float).transpose(2, 0, 1))
            yield slice(first + block.start, first + block.start + len(series)), series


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
                r_hat[at], bulk[at], tail[at] = _rank_diagnostics(
                    series if len(varying) == len(series) else series[varying]
                )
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
    scores, folded, ordered = normal_scores(pooled)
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


def sorted_quantile(ordered: Floats, probability: float) -> Floats:
    """A quantile of each sorted row, rounded as by `np.quantile`."""
    position = probability * (ordered.shape[1] - 1)
    below, above = ordered[:, int(np.floor(position))], ordered[:, int(np.ceil(position))]
    weight, gap = position % 1, above - below
    between = below + gap * weight if weight < 0.5 else above - gap * (1 - weight)
    return np.where(np.isinf(below), below, np.where(np.isinf(above), above, between))


def gelman_rubin(series: Floats) -> Floats:
    """The classic potential scale reduction, of the chains as they are given."""
    length = series.shape[2]
    means = series.mean(axis=2)
    centred = series - means[:, :, None]
    within = np.vecdot(centred, centred).mean(axis=1) / (length - 1)
    return np.sqrt(means.var(axis=1, ddof=1) / within + (length - 1) / length)


def effective_size(halves: NDArray) -> Floats:
    """ESS of the mean of split chains, by Geyer's initial monotone sequence. NaN for a constant."""
    draws = halves.shape[1] * halves.shape[2]
    return draws / np.maximum(autocorrelation_times(halves), 1 / np.log10(draws))
