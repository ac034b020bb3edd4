"""Pareto-smoothed importance sampling (Vehtari et al. 2024), for many sets of weights at once.

The weights and shapes are ArviZ's, tested equal to them. ArviZ takes one set at a time, in over a millisecond.
"""

import math

import numpy as np

from lacewing.common.arrays import Floats, Ints
from lacewing.compiler.intrinsics import Matrix, Vector, exp, is_finite, log, log1p, sqrt, zeros
from lacewing.compiler.kernels import kernel
from lacewing.compiler.native import native
from lacewing.inference.mixing import effective_size, split
from lacewing.library.special import expm1

SHORTEST_TAIL = 5
PRIOR_SHAPE, PRIOR_WEIGHT = 0.5, 10
TINY = float(np.finfo(float).tiny)


def smoothed(log_ratios: Floats, efficiency: Floats | float = 1.0) -> tuple[Floats, Floats]:
    """The normalised log weights and Pareto's k of each row of finite ratios.

    k is 0 where the largest ratios are all equal, and infinite where they are too few or too tied to be fitted.
    """
    weights = log_ratios - log_ratios.max(axis=1, keepdims=True)
    lengths = _tail_lengths(weights.shape[1], np.broadcast_to(efficiency, len(weights)))
    largest = np.argsort(-weights)[:, : lengths.max() + 1]
    tails, shapes = np.take_along_axis(weights, largest, 1), np.empty(len(weights))
    native(_smooth_tails, brief=True)(tails, lengths, shapes)
    np.put_along_axis(weights, largest, tails, 1)
    return weights - np.log(np.exp(weights).sum(axis=1, keepdims=True)), shapes


def log_mean(log_likelihood: Floats) -> Floats:
    """Of the likelihood, for series of shape (observation, chain, draw)."""
    return _scaled(log_likelihood)[0]


def log_mean_and_efficiency(log_likelihood: Floats) -> tuple[Floats, Floats]:
    """Efficiency is the likelihood's ESS for each draw."""
    means, scaled = _scaled(log_likelihood)
    efficiency = effective_size(split(scaled)) / scaled[0].size
    return means, np.where(np.isnan(efficiency), 1.0, efficiency)


def _scaled(log_likelihood: Floats) -> tuple[Floats, Floats]:
    rows = log_likelihood.reshape(len(log_likelihood), -1)
    tops, scaled = rows.max(axis=1), np.empty(rows.shape)
    native(_exponentiate, brief=True)(rows, tops, scaled)
    return tops + np.log(scaled.mean(axis=1)), scaled.reshape(log_likelihood.shape)


def left_out(log_likelihood: Floats, efficiency: Floats) -> tuple[Floats, Floats]:
    """The log mean likelihood of each row under the `smoothed` weights that leave it out, and Pareto's k.

    Outside the tail a weight times its likelihood is a constant, so only the tail need be put in order.
    """
    lengths = _tail_lengths(log_likelihood.shape[1], efficiency)
    longest = int(lengths.max())
    rows = np.partition(log_likelihood, longest)
    rows[:, :longest].sort()
    tails = rows[:, :1] - rows[:, : longest + 1]
    elpd, shapes = np.empty((2, len(rows)))
    native(_smooth_tails, brief=True)(tails, lengths, shapes)
    native(_weighted_log_means, brief=True)(rows, tails, elpd)
    return elpd, shapes


def _tail_lengths(draws: int, efficiency: Floats) -> Ints:
    return np.where(draws * efficiency > 225, 3 * (draws / efficiency) ** 0.5, draws / 5).astype(np.int64)


@kernel(checked=False)
def _exponentiate(rows: Matrix, tops: Vector, results: Matrix) -> None:
    """Several times as fast as NumPy's exp, on processors without AVX-512."""
    for i in range(len(rows)):
        top = tops[i]
        for j in range(rows.shape[1]):
            results[i, j] = exp(rows[i, j] - top)


@kernel(checked=False)
def _weighted_log_means(rows: Matrix, tails: Matrix, results: Vector) -> None:
    """Each row starts with its least values, whose log weights are in `tails`. The rest keep their raw weights."""
    draws, known = rows.shape[1], tails.shape[1]
    for i in range(len(rows)):
        least, total, peak = rows[i, 0], 0.0, 0.0
        for j in range(known, draws):
            total += exp(least - rows[i, j])
        for j in range(known):
            peak = max(peak, tails[i, j] + (rows[i, j] - least))
        weighted = (draws - known) * exp(-peak)
        for j in range(known):
            total += exp(tails[i, j])
            weighted += exp(tails[i, j] + (rows[i, j] - least) - peak)
        results[i] = least + peak + log(weighted / total)


@kernel(checked=False)
def _smooth_tails(tails: Matrix, lengths: Vector, shapes: Vector) -> None:
    """In place. A row holds log weights that fall from 0: those of its tail, and at least one more."""
    excess, quantiles = zeros(tails.shape[1]), zeros(tails.shape[1])
    for i in range(len(tails)):
        count = lengths[i]
        if count < SHORTEST_TAIL:
            shapes[i] = math.inf
        elif -tails[i, count - 1] < TINY:
            shapes[i] = 0.0
        else:
            for j in range(count + 1):  # in one loop, so that equal values are rounded alike
                excess[j] = exp(tails[i, j])
            cutoff = excess[count]
            for j in range(count):
                excess[j] -= cutoff
            shape, scale = _fit_pareto(excess[:count])
            is_fitted = is_finite(shape) and scale > 0
            if is_fitted:
                for j in range(count):
                    quantiles[j] = -log((j + 0.5) / count)
                for j in range(count):
                    quantiles[j] = quantiles[j] if shape == 0 else expm1(shape * quantiles[j]) / shape
                for j in range(count):
                    tails[i, j] = min(log(cutoff + scale * quantiles[j]), 0.0)
            shapes[i] = shape if is_fitted else math.inf


@kernel(checked=False)
def _fit_pareto(excess: Vector) -> tuple[float, float]:
    """The shape and scale of a generalised Pareto distribution, by Zhang and Stephens (2009). The values fall."""
    count = len(excess)
    points, quartile = 30 + int(sqrt(float(count))), excess[count - int(count / 4 + 0.5)]
    peak, total, weighted = -math.inf, 0.0, 0.0
    for k in range(points):
        rate = (1 - sqrt(points / (k + 0.5))) / (3 * quartile) + 1 / excess[0]
        shape = _mean_log(excess, rate)
        height = count * (log(-rate / shape) - shape - 1)
        higher = max(peak, height)
        total = total * exp(peak - higher) + exp(height - higher)
        weighted = weighted * exp(peak - higher) + exp(height - higher) * rate
        peak = higher
    rate = weighted / total
    shape = _mean_log(excess, rate)
    return (count * shape + PRIOR_WEIGHT * PRIOR_SHAPE) / (count + PRIOR_WEIGHT), -shape / rate


@kernel(checked=False)
def _mean_log(excess: Vector, rate: float) -> float:
    total = 0.0
    for j in range(len(excess)):
        total += log1p(-rate * excess[j])
    return total / len(excess)
