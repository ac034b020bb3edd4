"""Distributions of vectors and matrices.

A matrix parameter is a lower Cholesky factor, so that a front end can factorise once for many observations.
"""

from lacewing.library.multivariate.correlations import lkj, lkj_cholesky
from lacewing.library.multivariate.elliptical import (
    multi_normal,
    multi_normal_precision,
    multi_student_t,
    multi_student_t_precision,
)
from lacewing.library.multivariate.scatter import (
    inverse_wishart,
    inverse_wishart_cholesky,
    scaled_wishart,
    wishart,
    wishart_cholesky,
    wishart_rate,
)
from lacewing.library.multivariate.shares import dirichlet, dirichlet_multinomial, dirichlet_of_rounded, multinomial
from lacewing.library.multivariate.subsets import sample_without_replacement

__all__ = [
    "dirichlet",
    "dirichlet_multinomial",
    "dirichlet_of_rounded",
    "inverse_wishart",
    "inverse_wishart_cholesky",
    "lkj",
    "lkj_cholesky",
    "multi_normal",
    "multi_normal_precision",
    "multi_student_t",
    "multi_student_t_precision",
    "multinomial",
    "sample_without_replacement",
    "scaled_wishart",
    "wishart",
    "wishart_cholesky",
    "wishart_rate",
]
