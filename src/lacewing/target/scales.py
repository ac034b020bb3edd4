"""The scales on which a continuous outcome is commonly modelled, and the Jacobians that bring a density back."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy  # its subpackages load on first use

from lacewing.common.arrays import Floats


class Scale(NamedTuple):
    of: Callable[[Floats], Floats]
    log_slope: Callable[[Floats], Floats]  # of its absolute value


SCALES = {
    "-": Scale(np.negative, np.zeros_like),
    "log": Scale(np.log, lambda y: -np.log(y)),
    "log2": Scale(np.log2, lambda y: -np.log(y * np.log(2))),
    "log10": Scale(np.log10, lambda y: -np.log(y * np.log(10))),
    "log1p": Scale(np.log1p, lambda y: -np.log1p(y)),
    "exp": Scale(np.exp, np.positive),
    "sqrt": Scale(np.sqrt, lambda y: -np.log(4 * y) / 2),
    "cbrt": Scale(np.cbrt, lambda y: -np.log(27 * y**2) / 3),
    "inv": Scale(np.reciprocal, lambda y: -np.log(y**2)),
    "logit": Scale(lambda y: scipy.special.logit(y), lambda y: -np.log(y * (1 - y))),
    "inv_Phi": Scale(lambda y: scipy.special.ndtri(y), lambda y: (scipy.special.ndtri(y) ** 2 + np.log(2 * np.pi)) / 2),
}
FEWEST_VALUES = 5  # distinct ones: a line fits fewer by chance


def log_jacobian(plain: Floats, transformed: Floats) -> Floats | None:
    """Of each value, where the transformed ones are measurements that lie on a line in one of the scales."""
    if len(np.unique(plain)) < FEWEST_VALUES or (transformed == np.round(transformed)).all():
        return None
    centred = transformed - transformed.mean()
    for scale in SCALES.values():
        with np.errstate(all="ignore"):
            along = scale.of(plain) - scale.of(plain).mean()
            slope = along @ centred / (along @ along)
            result = np.log(np.abs(slope)) + scale.log_slope(plain)
            if np.abs(centred - slope * along).max() < 1e-9 * np.abs(transformed).max() and np.isfinite(result).all():
                return result
    return None
