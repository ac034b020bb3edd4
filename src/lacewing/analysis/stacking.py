"""The mixture of several models that would best predict the observations (Yao, Vehtari, Simpson and Gelman 2018)."""

import numpy as np
import scipy  # its subpackages load on first use

from lacewing.common.arrays import Floats


def stacking_weights(elpd: Floats) -> Floats:
    """`elpd` is observations by models. ArviZ's own fails where a density underflows, as that of a long block does."""
    densities, count = np.exp(elpd - elpd.max(axis=1, keepdims=True)), elpd.shape[1]

    def loss(weights: Floats) -> tuple[float, Floats]:
        """Its least value has weights that sum to 1, with no constraint to that end."""
        mixed = densities @ weights + 1e-100
        return float(weights.sum() - np.log(mixed).mean()), 1 - (densities / mixed[:, None]).mean(axis=0)

    options = {"ftol": 1e-15, "gtol": 1e-10}
    found = scipy.optimize.minimize(
        loss, np.full(count, 1 / count), jac=True, bounds=[(1e-12, None)] * count, options=options
    )
    return np.asarray(np.round(found.x / found.x.sum(), 9))
