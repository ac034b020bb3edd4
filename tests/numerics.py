"""Numerical references that several test folders use."""

import numpy as np


def finite_differences(function, point, step=1e-4):
    """The gradient by a five-point stencil, with steps relative to each coordinate."""
    point = np.array(point, float)
    gradient = np.zeros(len(point))
    for k in range(len(point)):
        h = np.zeros(len(point))
        h[k] = step * max(abs(point[k]), 0.1)
        near = function(point + h) - function(point - h)
        far = function(point + 2 * h) - function(point - 2 * h)
        gradient[k] = (8 * near - far) / (12 * h[k])
    return gradient
