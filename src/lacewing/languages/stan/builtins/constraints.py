"""The transforms of the constrained types, for declarations and as the functions x_constrain, x_jacobian and so on."""

import math
from collections.abc import Callable
from functools import partial

from lacewing.common.errors import LacewingError, Location
from lacewing.compiler.arrays import Computed, View
from lacewing.compiler.ir import Scalar
from lacewing.languages.stan.builtins.operators import elementwise
from lacewing.languages.stan.builtins.reshaping import flattened
from lacewing.languages.stan.runtime.context import Site
from lacewing.languages.stan.runtime.values import Value, over_leading_axes, stored, total, transposed
from lacewing.library import transforms

TRANSFORMS = {
    "simplex": transforms.simplex,
    "unit_vector": transforms.unit_vector,
    "sum_to_zero_vector": transforms.sum_to_zero,
    "sum_to_zero_matrix": transforms.sum_to_zero_matrix,
    "ordered": transforms.ordered,
    "positive_ordered": transforms.positive_ordered,
    "cov_matrix": transforms.covariance,
    "corr_matrix": transforms.correlation,
    "cholesky_factor_cov": transforms.cholesky_covariance,
    "cholesky_factor_corr": transforms.cholesky_correlation,
    "row_stochastic_matrix": transforms.row_stochastic,
    "column_stochastic_matrix": transforms.column_stochastic,
}


def require_possible_size(kind: str, shape: tuple[int, ...], location: Location) -> None:
    is_empty = kind in ("simplex", "unit_vector") and shape == (0,)
    if is_empty or TRANSFORMS[kind].free_size(shape) < 0 or (kind == "cholesky_factor_cov" and shape[0] < shape[1]):
        raise LacewingError(f"A {kind} cannot have the size {list(shape)}.", location)


# Each way, and the two arguments from those that the function takes.
_OF_SCALARS = {
    "lower_bound": (transforms.bounded, transforms.unbounded, lambda lower: (lower, math.inf)),
    "upper_bound": (transforms.bounded, transforms.unbounded, lambda upper: (-math.inf, upper)),
    "lower_upper_bound": (transforms.bounded, transforms.unbounded, lambda *bounds: bounds),
    "offset_multiplier": (transforms.affine, transforms.unaffine, lambda *both: both),
}

# The declared type, and how much larger than the free vector or matrix the value is.
_OF_CONTAINERS: dict[str, tuple[str, tuple[int, ...] | None]] = {
    "ordered": ("ordered", (0,)),
    "positive_ordered": ("positive_ordered", (0,)),
    "unit_vector": ("unit_vector", (0,)),
    "simplex": ("simplex", (1,)),
    "sum_to_zero": ("sum_to_zero_matrix", (1, 1)),
    "stochastic_column": ("column_stochastic_matrix", (1, 0)),
    "stochastic_row": ("row_stochastic_matrix", (0, 1)),
    **{kind: (kind, None) for kind in ("cholesky_factor_corr", "cholesky_factor_cov", "corr_matrix", "cov_matrix")},
}


def _of_scalars(family: str, action: str, site: Site, value: Value, *given: Value) -> Value:
    forward, backward, arguments = _OF_SCALARS[family]
    values = (stored(value), *arguments(*stored(given)))
    if action == "unconstrain":
        return elementwise(site, backward, *values)
    if action == "jacobian":
        terms = elementwise(site, lambda *each: forward(*each)[1], *values)
        site.context.add_jacobian(total(terms.shape, lambda *i: terms.element(i)) if isinstance(terms, View) else terms)
    return elementwise(site, lambda *each: forward(*each)[0], *values)


def _of_containers(family: str, action: str, site: Site, value: View, *sizes: Scalar) -> View:
    kind, growth = _OF_CONTAINERS[family]
    transform = TRANSFORMS[kind]

    def constrain(free: View) -> View:
        shape = (
            (sizes[0], sizes[-1])
            if growth is None
            else tuple(n + more for n, more in zip(free.shape, growth, strict=False))
        )
        site.require_same_shape((free.size,), (transform.free_size(shape),))
        result, log_jacobian = transform.constrain(stored(flattened(transposed(free))), shape)
        if action == "jacobian":
            site.context.add_jacobian(log_jacobian)
        return result

    def unconstrain(given: View) -> View:
        free = transform.unconstrain(stored(given))
        if growth is None or given.ndim == 1:
            return free
        rows, columns = (n - more for n, more in zip(given.shape, growth, strict=True))
        return Computed((rows, columns), lambda i, j: free.element([j * rows + i]))

    return over_leading_axes(
        unconstrain if action == "unconstrain" else constrain, value, site.types[0].array_dimensions
    )


FUNCTIONS: dict[str, Callable[..., Value]] = {
    f"{family}_{action}": partial(function, family, action)
    for function, families in ((_of_scalars, _OF_SCALARS), (_of_containers, _OF_CONTAINERS))
    for family in families
    for action in ("constrain", "jacobian", "unconstrain")
}
