"""The constants of the Radau IIA method, worked out from its definition as collocation at Radau's points."""

import numpy as np
from numpy.polynomial import Legendre

STAGES = 5  # of order 9

NODES = np.sort((Legendre.basis(STAGES, [0, 1]) - Legendre.basis(STAGES - 1, [0, 1])).roots().real)
NODES[-1] = 1.0

_POWERS = np.arange(1, STAGES + 1)
_VALUES = NODES[:, None] ** _POWERS
_SLOPES = _POWERS * NODES[:, None] ** (_POWERS - 1)

# From the changes of state at the nodes to the coefficients of θ, θ², ... in the polynomial through them.
TO_POLYNOMIAL = np.linalg.inv(_VALUES)
# From the slopes at the nodes to the changes of state there, in a step of 1.
TABLEAU = np.linalg.solve(_SLOPES.T, _VALUES.T).T.copy()


def _diagonalise() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The real eigenvalue, then one of each conjugate pair, and real maps to and from their complex coordinates."""
    values, vectors = np.linalg.eig(TABLEAU)
    kept = np.argsort(values.imag)[STAGES // 2 :]
    rows = np.linalg.inv(vectors)[kept]
    columns = vectors.T[kept] * np.where(values[kept].imag > 0, 2, 1)[:, None]  # a pair adds twice its real part
    return (
        np.stack([values[kept].real, values[kept].imag], axis=1),
        np.stack([rows.real, rows.imag], axis=1),
        np.stack([columns.real, -columns.imag], axis=1),
    )


# The second axis of each is for real and imaginary parts.
EIGENVALUES, TO_MODES, FROM_MODES = _diagonalise()
MODES = len(EIGENVALUES)
