"""The flattest and steepest directions of a posterior in many dimensions, by Lanczos's method on its gradient.

A few hundred draws cannot tell such directions from chance. Their gradients are enough to size them.
"""

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.inference.chain import Chain

MOST_STEPS, MOST_STORED = 128, 5_000_000
MOST_POINTS = 4  # at which the curvature is taken
NUDGE, NOISE = 1e-4, 1e-9


@np.errstate(all="ignore")
def extreme_directions(chains: list[Chain], scales: Floats) -> Floats:
    """Orthonormal rows, for coordinates that are divided by the scales. The curvature is a mean over the chains."""
    size, chains = len(scales), chains[:MOST_POINTS]

    def gradient(shift: Floats) -> Floats:
        return np.sum([c.evaluate("density", (c.position + shift * scales)[None], size)[1][0] for c in chains], axis=0)

    basis, images = np.zeros((2, min(MOST_STEPS, MOST_STORED // size), size))
    origin, vector, count, generator = gradient(np.zeros(size)), np.zeros(size), 0, np.random.default_rng(0)
    while count < len(basis):
        # The noise leads on where the rows so far span all that the curvature makes of them.
        vector = vector / (np.linalg.norm(vector) or 1.0) + NOISE * generator.standard_normal(size)
        for _ in range(2):  # once is not enough against rounding
            vector = vector - basis[:count] @ vector @ basis[:count]
        basis[count] = vector / np.linalg.norm(vector)
        images[count] = vector = (origin - gradient(NUDGE * basis[count])) * scales
        if not np.isfinite(vector).all():
            break
        count += 1
    projected = basis[:count] @ images[:count].T
    return np.linalg.eigh(projected + projected.T)[1].T @ basis[:count]
