"""Maps from unconstrained numbers to constrained values. They and their Jacobians are those of Stan 2.37."""

from lacewing.library.transforms.factors import cholesky_correlation, cholesky_covariance, correlation, covariance
from lacewing.library.transforms.scalars import affine, bounded, unaffine, unbounded
from lacewing.library.transforms.sequences import ordered, positive_ordered, unit_vector
from lacewing.library.transforms.sums import (
    column_stochastic,
    less_its_mean,
    row_stochastic,
    simplex,
    sum_to_zero,
    sum_to_zero_matrix,
)
from lacewing.library.transforms.transform import Transform

__all__ = [
    "Transform",
    "affine",
    "bounded",
    "cholesky_correlation",
    "cholesky_covariance",
    "column_stochastic",
    "correlation",
    "covariance",
    "less_its_mean",
    "ordered",
    "positive_ordered",
    "row_stochastic",
    "simplex",
    "sum_to_zero",
    "sum_to_zero_matrix",
    "unaffine",
    "unbounded",
    "unit_vector",
]
