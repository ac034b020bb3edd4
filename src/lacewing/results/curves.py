"""The curves that plots draw of one chain. They are tested against ArviZ's, whose import outlasts a whole report."""

import numpy as np

from lacewing.common.arrays import Floats

BINS = 512


def density(values: Floats) -> tuple[Floats, Floats]:
    """A Gaussian kernel estimate with Scott's bandwidth, reflected at the least and greatest value, and its grid."""
    low, width = values.min(), np.ptp(values)
    shares = (values - low) / width
    heights, edges = np.histogram(shares, BINS, (0, 1), density=True)
    weights = np.exp(-0.5 * (np.arange(-BINS, BINS + 1) / (BINS * 1.06 * shares.std() * len(values) ** -0.2)) ** 2)
    smooth = np.convolve(np.pad(heights, BINS, "symmetric"), weights / weights.sum(), "valid")
    return low + width * (edges[:-1] + edges[1:]) / 2, smooth / width


def autocorrelations(values: Floats, lags: int) -> Floats:
    """From lag 0."""
    centred = (values - values.mean()) / np.ptp(values)
    sums = np.fft.irfft(np.abs(np.fft.rfft(centred, 2 * len(values))) ** 2)[: min(lags + 1, len(values))]
    return sums / sums[0]
